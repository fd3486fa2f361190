package flowjoin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// Check returns an error that names whatever would keep a join from running in Flow: an option that Flow cannot
// honour, a type that cannot be stored, or a field that does not fit the column that flow.NewYSONStream declares for
// it, as a time.Time does not. It needs no SDK and no spec, so a test can call it, or a companion when it starts.
func Check[L, R any, K comparable, Out any](j *join.Join[L, R, K, Out]) error {
	h, err := newHost(Streams{}, storage{kind: inBytes}, Fixed(j))
	if err == nil {
		err = h.checkInferredColumns()
	}
	if err != nil {
		return fmt.Errorf("flowjoin: %w", err)
	}
	return nil
}

func (h *host[L, R, K, Out]) checkInferredColumns() error {
	key := inferColumns(h.key, byKind)
	if h.key.typ == nil {
		key = inferredSchema{{Name: "key"}}
	}
	_, keyErr := h.keyReader(key)
	left, right := h.events[window.Left].table, h.events[window.Right].table
	return cmp.Or(keyErr,
		left.fits(inferColumns(left, asSDK), reads, "the left stream"),
		right.fits(inferColumns(right, asSDK), reads, "the right stream"),
		h.output.fits(inferColumns(h.output, asSDK), writes, "the output stream"))
}

// checkStreams compares the join's types with all of its streams, whether or not the call has messages from them. A
// mismatch thus fails the first batch, and not some batch hours later. Every batch is checked, because a new spec can
// come with any.
func (l *layout) checkStreams(w worker, inputs []input, trustSchemas bool) error {
	schemas := map[string]columnSet{} // of the streams that the call has messages from
	for i := range inputs {
		in := &inputs[i]
		_, known := l.sideOf[in.stream]
		switch {
		case in.row == nil && l.Timer != "" && in.stream != "" && in.stream != l.Timer:
			return fmt.Errorf("unknown timer stream %q: the join's is %q", in.stream, l.Timer)
		case in.row == nil:
		case !known:
			return fmt.Errorf("unknown stream %q: the join's inputs are %q", in.stream, slices.Concat(l.inputs[:]...))
		case schemas[in.stream] == nil:
			schemas[in.stream] = in.row.columns()
		}
	}
	if trustSchemas {
		return nil
	}
	return cmp.Or(
		l.events[window.Left].check(w, l.inputs[window.Left], schemas),
		l.events[window.Right].check(w, l.inputs[window.Right], schemas),
		checkOutput(w, l.Output, l.output), checkOutput(w, l.Rejected, l.rejection))
}

// check compares an event type with the streams of its side. It asks the worker for each schema that it is not given.
func (e eventType) check(w worker, streams []string, schemas map[string]columnSet) error {
	var all []columnSet
	for _, id := range streams {
		s := schemas[id]
		if s == nil {
			declared, err := w.columns(id)
			_, hasWatermark := w.watermark(id)
			if err != nil && !hasWatermark {
				// The join would wait for this stream's watermark for ever.
				return fmt.Errorf("the input %q is not in the computation's spec: %w", id, err)
			} else if err != nil {
				continue // its messages will bring its schema
			}
			s = declared
		}
		needed := e.table
		if len(streams) > 1 {
			needed = e.without(func(c column) bool { return c.pointer && !has(s, c.name) })
		}
		if err := needed.fits(s, reads, "stream "+id); err != nil {
			return err
		}
		all = append(all, s)
	}
	for _, c := range e.columns {
		if len(all) == len(streams) && !slices.ContainsFunc(all, func(s columnSet) bool { return has(s, c.name) }) {
			return fmt.Errorf("none of the streams %q has a column %q, which %v needs", streams, c.name, e.typ)
		}
	}
	return nil
}

func checkOutput(w worker, stream string, needs table) error {
	if stream == "" {
		return nil
	}
	columns, err := w.columns(stream)
	if err != nil {
		return err
	}
	return needs.fits(columns, writes, "stream "+stream)
}

// fits returns an error if a field has no column in s, where the SDK would leave it zero in silence, or
// has a column of the wrong type. The error starts with the owner, which is whatever s is the schema of.
func (tab table) fits(s columnSet, a access, owner string) error {
	for _, c := range tab.columns {
		if !has(s, c.name) {
			return fmt.Errorf("%s has no column %q, which %v needs; it has %q", owner, c.name, tab.typ, names(s))
		}
		if t := typeOfColumn(s, c.name); !t.takes(c.typ, a) {
			return fmt.Errorf("%s: %w", owner, t.mismatch(tab.typ, c))
		}
	}
	return nil
}

func has(s columnSet, column string) bool {
	_, ok := s.FindColumn(column)
	return ok
}

func names(s columnSet) []string {
	all := make([]string, s.Len())
	for i := range all {
		all[i], _ = s.ColumnName(i)
	}
	return all
}
