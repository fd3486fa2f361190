package operator

import (
	"reflect"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// lookup is the operator of the shape Current. A key's state is a Line of one item, the right row that came last.
// It asks for no timers, so a host keeps nothing at all for a key that has been deleted.
type lookup struct {
	*Config
	halves
}

// AddsNothing reports whether an event leaves a key that has no state without any. It then needs no room.
func (cfg *Config) AddsNothing(side window.Side, row Row) bool {
	return cfg.Lookup && (side == window.Left || cfg.isDelete(row))
}

func (o *lookup) Add(c *Call, s State, side window.Side, row Row) Outcome {
	line := (*timeline.Line)(s)
	if side == window.Left {
		var value Row
		if item := line.First(); item != nil {
			value = item.Value()
		}
		o.left.emitPicked(c, c.Time, c.Spans[0], row, value)
		return Outcome(0).with(Empty, line.Empty())
	}
	outcome := o.clear(c, line)
	if o.isDelete(row) {
		return outcome
	}
	line.Add(o.right.rows, c.Time, false, row)
	c.Added++
	return Changed
}

func (o *lookup) clear(c *Call, line *timeline.Line) Outcome {
	dropped := line.DropThrough(o.right.rows, window.Max)
	c.Added -= dropped
	return Empty.with(Changed, dropped > 0)
}

// Fire goes by the watermark and not by now, so that no stray timer can cost a key its value.
func (o *lookup) Fire(c *Call, s State, _ window.Time) Outcome {
	if c.watermark == window.Max {
		return o.clear(c, (*timeline.Line)(s))
	}
	return Outcome(0).with(Empty, o.Empty(s))
}

func (*lookup) Due(*Call, State) window.Time { return window.Max }

func (*lookup) Inspect(_ *Call, s State, visit func(Held)) {
	if item := (*timeline.Line)(s).First(); item != nil {
		always := window.Span{Start: window.Min, End: window.Max}
		visit(Held{Side: window.Right, Time: item.At, Span: always, Closes: window.Max, Value: item.Value()})
	}
}

func (o *lookup) Traits() Traits {
	room := o.right.rows.Room(0)
	room.Array = reflect.ArrayOf(1, room.Array.Elem())
	return Traits{
		Type: reflect.TypeFor[timeline.Line](), Layout: LookupLayout,
		Pointers: []uintptr{0}, Rooms: []timeline.Room{room},
	}
}

func (*lookup) Empty(s State) bool { return (*timeline.Line)(s).Empty() }
func (*lookup) Rows(s State) int   { return (*timeline.Line)(s).Len() }
func (o *lookup) Heap(s State) int { return (*timeline.Line)(s).Heap(o.right.rows) }

func (o *lookup) Encode(w *wire.Writer, s State, _ timeline.Opener) {
	(*timeline.Line)(s).Encode(w, o.right.rows, nil)
}

func (o *lookup) Decode(r *wire.Reader, s State, _ timeline.Opener) {
	(*timeline.Line)(s).Decode(r, o.right.rows, nil)
	r.Require(o.Rows(s) <= 1)
}

// DecodeV1 fails, as version 1 had no such state.
func (*lookup) DecodeV1(r *wire.Reader, _ State) { r.Fail(wire.ErrCorrupt) }
