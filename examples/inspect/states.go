package main

import (
	"fmt"
	"reflect"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/engine"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// A stateReader decodes the states of one join with the library's own operator. In place of the user's
// types it has wire.Raw, which takes any value's bytes.
type stateReader struct {
	op     operator.Operator
	shape  operator.Shape
	traits operator.Traits
}

func newStateReader(j *checkpoint.Join) (*stateReader, error) {
	cfg := &operator.Config{Shape: operator.ShapeOf(window.Shape(j.Shape)), History: window.Forever}
	kind, known := operator.KindNamed(j.Rule)
	if !known || cfg.Family == 0 || !kind.Fits(cfg.Family) {
		return nil, fmt.Errorf("%s has the shape %v and the rule %q, which this release does not know",
			j.Label(), window.Shape(j.Shape), j.Rule)
	}
	raw := operator.RowsOf[wire.Raw]()
	rule := &operator.Rule{Kind: kind, Rows: [2]operator.RowType{raw, raw}, Fold: operator.FolderOf[wire.Raw]()}
	rule.Sum = &operator.Aggregator{Type: raw.Type}
	s := &stateReader{op: operator.New(cfg, rule, nil), shape: cfg.Shape}
	s.traits = s.op.Traits()
	return s, nil
}

// read decodes a key's state and every value in it, and calls visit for each.
func (s *stateReader) read(k *checkpoint.StoredKey, visit func(item)) (err error) {
	state := reflect.New(s.traits.Type).UnsafePointer()
	if k.Version == 1 {
		err = operator.DecodeV1(s.op, k.State, nil, state)
	} else if k.Records > 0 {
		r := wire.Reader{Buf: k.State, Version: k.Version}
		s.op.Decode(&r, state, k.Import)
		r.Require(len(k.Pages) == 0)
		err = r.End()
	}
	if err == nil {
		_, err = engine.AddLoose(s.op, state, k.Birth, k.Loose)
	}
	if err != nil {
		return err
	}
	s.op.Inspect(new(operator.Call), state, func(h operator.Held) {
		it, itemErr := s.itemOf(h, k.Version)
		if itemErr != nil {
			err = itemErr
		}
		visit(it)
	})
	return err
}

func (s *stateReader) itemOf(h operator.Held, version int) (it item, err error) {
	data := *(*wire.Raw)(h.Value)
	it.Kind = h.Side.String()
	if h.Folded {
		it.Kind = "accumulator"
	}
	grouping := s.shape.Family == operator.Grouping
	if !h.Folded && (version > 1 || !grouping) { // in spans, version 1 kept no times
		it.Time = h.Time.String()
	}
	if grouping && s.traits.Layout != operator.BareLayout { // other spans follow from the window, which is not stored
		it.Start, it.End = h.Span.Start.String(), h.Span.End.String()
	}
	if len(data) > 0 { // version 1 left out a CoGroup's zero row
		it.Value, err = wire.Generic(data)
	}
	return it, err
}
