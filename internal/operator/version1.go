package operator

import (
	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// This file reads the states of format version 1. There, a list is a 1 before each item and a 0 at the end.

func (o *onLines) DecodeV1(r *wire.Reader, s State) {
	for _, me := range o.both() {
		line, _ := (*lines)(s).of(me.side)
		for t := window.Time(0); r.Bool(); {
			t += window.Time(r.Int())
			r.Require(t != window.Min && t != window.Max)
			me.rows.Get(r, line.Insert(me.rows, t, r.Bool()).Value())
		}
	}
}

// DecodeV1 reads a list of spans, each with its own copy of its rows. Those have no times, except under CoGroup,
// so they are given the start of their span. Spans that overlap keep their copies until they close.
func (o *groups) DecodeV1(r *wire.Reader, state State) {
	s := (*groupState)(state)
	var c Call
	for r.Bool() {
		span := readSpan(r)
		where := ownedByPane
		if o.Merges {
			where = sharedByPanes
		} else if r.Err == nil && s.onGrid(span) {
			where = onGrid
		}
		for _, me := range o.both() {
			for r.Bool() {
				o.open(&c, s, span, where)
				t, row := max(span.Start, window.Min+1), r
				if o.kind == CoGroup {
					t, row = readTimedV1(r)
				}
				r.Require(span.Contains(t))
				me.rows.Get(row, s.insert(me, where, span, t))
				r.Fail(row.Err)
			}
		}
	}
}

// readTimedV1 reads a row of CoGroup, which is one value that holds both the time and the row. It returns the time,
// and a reader of the row.
func readTimedV1(r *wire.Reader) (window.Time, *wire.Reader) {
	t, data, err := wire.SplitTimed(r.Bytes())
	r.Fail(err)
	var framed wire.Writer
	framed.Bytes(data)
	return window.Time(t), &wire.Reader{Buf: framed.Buf, Version: r.Version, Layouts: r.Layouts, LeftOut: data == nil}
}

func (o *folds) DecodeV1(r *wire.Reader, s State) {
	for r.Bool() {
		span := readSpan(r)
		p := paneOf((*timeline.Line)(s).Insert(o.panes, span.End, false))
		p.start = span.Start
		o.acc.Get(r, p.content())
	}
}

func (o *bare) DecodeV1(r *wire.Reader, acc State) { o.acc.Get(r, acc) }
