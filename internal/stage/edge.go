package stage

import (
	"context"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/verdict"
	"github.com/streamjoin/streamjoin/window"
)

// An Event is a row on its way along an edge.
type Event struct {
	Key, Row unsafe.Pointer
	Time     window.Time
	// Made and Span are a result's own time and span, before it was stamped.
	Made window.Time
	Span window.Span
	// Index is the event's place among the keys that its edge's Lookahead was last shown, if the edge has one.
	Index int
}

// An Edge leads the events of a source, or the results of a stage, to one side of a stage or to a sink.
type Edge struct {
	*Input
	Name string // such as "the left input", for errors
	From *Stage // nil for a source
	To   *Stage // nil for a sink
	Side window.Side
	// Timeless says that the edge leads to a Lookup's table, where the times of events mean nothing.
	Timeless bool

	// Watermark is that of the events that this graph gives to the edge. Where several graphs share the keys, as
	// Kafka's tasks do, Others is the lowest watermark of the events that the others send. Otherwise it is Max.
	Watermark, Others window.Time
	// Abandoned says that no join needs the edge's events any more.
	Abandoned bool
	// Unjoined counts, by verdict, the events that the host has refused before they reached the join.
	Unjoined [verdict.Overflow + 1]int64

	// Divert, if not nil, is shown each event that passes the edge's filter, and reports whether it has taken that off
	// the edge's hands. A sink's takes all.
	Divert func(context.Context, *Event) (bool, error)
	// Reject, if not nil, is given the events that are not accepted, in place of [Edge.Refuse].
	Reject func(context.Context, *Event, verdict.Verdict) error

	ahead   Lookahead
	rekeyed Event // the event with the key from KeyBy
}

// NewEdge returns an edge that leads nowhere yet.
func NewEdge(in *Input, name string) *Edge {
	e := &Edge{Input: in, Name: name, Watermark: window.Min, Others: window.Max}
	if in.KeyBy != nil {
		e.rekeyed.Key = reflect.New(in.KeyType).UnsafePointer()
	}
	return e
}

// Connect puts the edge between two stages. from is nil for a source, and to for a sink.
func (e *Edge) Connect(from, to *Stage, side window.Side) {
	e.From, e.To, e.Side = from, to, side
	if from != nil {
		from.Out = append(from.Out, e)
	}
	if to != nil {
		to.In[side] = append(to.In[side], e)
		e.Timeless = to.Spec != nil && to.Lookup && side == window.Right
	}
}

// Look tells the edge the keys of its source's next events. Each Event must then have its Index among them.
func (e *Edge) Look(keys unsafe.Pointer, n int) {
	if e.KeyBy != nil || e.To == nil {
		return
	}
	if e.ahead == nil {
		e.ahead = e.To.Join.NewLookahead()
	}
	e.ahead.Look(keys, e.KeyType.Size(), n)
}

// Select returns the event as the edge's join is to see it, or nil if the edge leaves it out.
func (e *Edge) Select(ev *Event) *Event {
	switch {
	case e.Abandoned || e.Keep != nil && !e.Keep(ev.Row):
		return nil
	case e.KeyBy == nil:
		return ev
	}
	key := e.rekeyed.Key
	e.KeyBy(ev.Row, key)
	e.rekeyed = *ev
	e.rekeyed.Key = key
	return &e.rekeyed
}

// Give takes an event along the edge.
func (e *Edge) Give(ctx context.Context, ev *Event) error {
	if e.Abandoned || e.Keep != nil || e.KeyBy != nil {
		if ev = e.Select(ev); ev == nil {
			return nil
		}
	}
	if e.From != nil && e.To != nil && ev.Time < ev.Made.Sub(e.Earlier) && !e.Timeless {
		return e.tooEarly(ev)
	}
	if e.Divert != nil {
		if taken, err := e.Divert(ctx, ev); taken || err != nil {
			return err
		}
	}
	return e.take(ctx, ev, e.ahead)
}

// Deliver joins an event that another graph's edge has selected and sent.
func (e *Edge) Deliver(ctx context.Context, ev *Event) error { return e.take(ctx, ev, nil) }

func (e *Edge) take(ctx context.Context, ev *Event, ahead Lookahead) (err error) {
	var v verdict.Verdict
	e.To.busy = true
	if ahead != nil {
		v, err = ahead.Take(ctx, ev.Index, e.Side, ev.Time, ev.Row)
	} else {
		v, err = e.To.Join.Take(ctx, e.Side, ev.Key, ev.Time, ev.Row)
	}
	e.To.busy = false
	switch {
	case err != nil || v == verdict.Accepted:
		return err
	case e.Reject != nil:
		return e.Reject(ctx, ev, v)
	}
	return e.Refuse(ev, v)
}

// Refuse gives an event that was not accepted to the input's handler, or else returns the error that ends the run.
func (e *Edge) Refuse(ev *Event, v verdict.Verdict) error {
	if e.OnRejected != nil {
		return e.OnRejected(ev.Row, v)
	}
	if e.Kind == Link {
		return fmt.Errorf("join: the next Runner rejected the %v event with key %v at %v as %v; see Link.OnRejected",
			e.Side, e.KeyOf(ev), ev.Time, v)
	}
	see := "Input.OnRejected"
	switch {
	case v != verdict.Late || e.From != nil:
	case e.To.Join.ResultWatermark() == window.Max:
		return fmt.Errorf("join: %s has an event with key %v at %v, but an earlier run has read the inputs to their "+
			"ends and closed everything; to join more, start with new checkpoints", e.Name, e.KeyOf(ev), ev.Time)
	case e.To.Table && e.Side == window.Right:
		see = "Table.History, Input.Snapshot and " + see
	default:
		see = "Input.Disorder and " + see
	}
	return fmt.Errorf("join: the %v event%s with key %v at %v was rejected as %v; see %s",
		e.Side, e.To.Place, e.KeyOf(ev), ev.Time, v, see)
}

// KeyOf returns a copy of an event's key.
func (in *Input) KeyOf(ev *Event) any { return reflect.NewAt(in.KeyType, ev.Key).Elem().Interface() }

// tooEarly returns the error for a result that was stamped further before its own time than the edge allows.
// It is an error even if the next join would still take the result: whether it would depends on how the inputs
// happen to interleave, and a mistake in the program should show on the first run.
func (e *Edge) tooEarly(ev *Event) error {
	owner := "Input"
	if e.Kind == Link {
		owner = "Link"
	}
	return fmt.Errorf("join: a result at %v was stamped for %s with key %v and the time %v, which is %v earlier, "+
		"but %s.Earlier allows %v", ev.Made, e.Name, e.KeyOf(ev), ev.Time, ev.Made.UTC().Sub(ev.Time.UTC()), owner,
		e.Earlier)
}
