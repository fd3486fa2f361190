package feed

import (
	"context"
	"fmt"
	"reflect"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/internal/verdict"
	"github.com/streamjoin/streamjoin/internal/wire"
)

// StorageCheck returns the test that an event of an edge can be stored. One that cannot be must not be joined: it would
// fail the next commit, and again after each restart. It returns nil if every value of the edge's types can be.
func StorageCheck(e *stage.Edge) func(*stage.Event) error {
	var key, row *wire.Type
	if t, err := wire.NewKey(e.KeyType, e.To.Codecs); err == nil && t.CanFail() {
		key = t
	}
	if t, err := wire.New(e.RowType, e.To.Codecs); err == nil && t.CanFail() && e.To.Stores[e.Side] {
		row = t
	}
	if key == nil && row == nil {
		return nil
	}
	var scratch []byte
	return func(ev *stage.Event) (err error) {
		if key != nil {
			scratch, err = key.Append(scratch[:0], ev.Key)
		}
		if row != nil && err == nil {
			scratch, err = row.Append(scratch[:0], ev.Row)
		}
		return err
	}
}

// guardStorage makes an edge reject the events that cannot be stored.
func (l *Loop) guardStorage(e *stage.Edge) {
	check := StorageCheck(e)
	if check == nil {
		return
	}
	e.Divert = func(ctx context.Context, ev *stage.Event) (bool, error) {
		err := check(ev)
		switch {
		case err == nil:
			return false, nil
		case e.OnRejected == nil:
			return true, fmt.Errorf("join: an event of %s, with key %v at %v, cannot be stored; see Input.OnRejected: "+
				"%w",
				e.Name, e.KeyOf(ev), ev.Time, err)
		}
		e.Unjoined[verdict.Outside]++
		return true, e.Reject(ctx, ev, verdict.Outside)
	}
}

// IsText reports whether a type of key is a string, or a struct that has one. Its zero value is then what a decoder
// gives for a missing field, and rows that lack their keys must not meet under it.
func IsText(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if IsText(field.Type) {
				return true
			}
		}
	}
	return t.Kind() == reflect.String
}
