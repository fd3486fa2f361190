package feed

import (
	"context"
	"reflect"
	"slices"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/window"
)

// A Batch is the events that a source has at hand. Their keys are known before the first is joined, so that the
// joins can fetch their states meanwhile.
type Batch struct {
	Times []window.Time // its length is the number of events

	keys, rows       unsafe.Pointer
	keySize, rowSize uintptr
	event            stage.Event
}

// NewBatch returns an empty Batch with room for n of an input's events, at most [stage.MaxLookahead].
func NewBatch(in *stage.Input, n int) *Batch {
	array := func(t reflect.Type) unsafe.Pointer {
		return reflect.MakeSlice(reflect.SliceOf(t), n, n).UnsafePointer()
	}
	return &Batch{
		Times: make([]window.Time, 0, n), keys: array(in.KeyType), rows: array(in.RowType),
		keySize: in.KeyType.Size(), rowSize: in.RowType.Size(),
	}
}

// Key returns the place of an event's key.
func (b *Batch) Key(i int) unsafe.Pointer { return unsafe.Add(b.keys, uintptr(i)*b.keySize) }

// Row returns the place of an event's row.
func (b *Batch) Row(i int) unsafe.Pointer { return unsafe.Add(b.rows, uintptr(i)*b.rowSize) }

// Show tells the edges of the events' keys. They must not be shown another Batch until this one is used up.
func (b *Batch) Show(edges []*stage.Edge) {
	for _, e := range edges {
		e.Look(b.keys, len(b.Times))
	}
}

// Event returns an event, which is valid until the next call.
func (b *Batch) Event(i int) *stage.Event {
	b.event.Key, b.event.Row, b.event.Time, b.event.Index = b.Key(i), b.Row(i), b.Times[i], i
	return &b.event
}

// Counts reports whether the time of an event may move its source's watermark. It may not if a join that reads
// the source refuses it as no time at all, or as too far ahead.
func Counts(t window.Time, edges []*stage.Edge) bool {
	for _, e := range edges {
		if e.To.Filters && !e.Timeless && t >= e.To.Join.Admits().End {
			return false
		}
	}
	return t != window.Min && t != window.Max
}

// Timeless reports whether an event is only a change to a Lookup's table, so that its time must move no watermark.
func Timeless(ev *stage.Event, edges []*stage.Edge) bool {
	timeless := func(e *stage.Edge) bool { return e.Timeless }
	timed := func(e *stage.Edge) bool { return !e.Timeless }
	if !slices.ContainsFunc(edges, timeless) {
		return false
	}
	if !slices.ContainsFunc(edges, timed) {
		return true
	}
	change := false // the source is shared, and each edge's Where says whose event this is
	for _, e := range edges {
		if e.Keep == nil || e.Keep(ev.Row) {
			if !e.Timeless {
				return false
			}
			change = true
		}
	}
	return change
}

// Raise gives a source's watermark to its edges, and acts on it.
func Raise(ctx context.Context, edges []*stage.Edge, w window.Time) error {
	for _, e := range edges {
		if !e.Abandoned {
			e.Watermark = w
		}
	}
	for _, e := range edges {
		if !e.Abandoned {
			if err := e.To.Raise(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}
