package operator

import (
	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// This file reads the states of format version 1. There, a list is a 1 before each item and a 0 at the end.

func (o *onLines[L, R]) DecodeV1(r *wire.Reader, state State) {
	s := (*Lines[L, R])(state)
	decodeLineV1(r, &s.left, o.left.codec)
	decodeLineV1(r, &s.right, o.right.codec)
}

func decodeLineV1[T any](r *wire.Reader, line *timeline.Line[T], codec *timeline.Codec[T]) {
	for t := window.Time(0); r.Bool(); {
		t += window.Time(r.Int())
		r.Require(t != window.Min && t != window.Max)
		codec.Get(r, line.Insert(t, r.Bool()))
	}
}

// DecodeV1 reads a list of spans, each with its own copy of its rows. Those have no times, except under CoGroup,
// so they are given the start of their span. Spans that overlap keep their copies until they close.
func (o *groups[L, R]) DecodeV1(r *wire.Reader, state State) {
	s := (*Groups[L, R])(state)
	var c Context
	for r.Bool() {
		span := readSpan(r)
		where := ownedByPane
		if o.Merges {
			where = sharedByPanes
		} else if r.Err == nil && s.onGrid(span) {
			where = onGrid
		}
		for r.Bool() {
			o.open(&c, s, span, where)
			decodeRowV1(r, o.kind, o.left.codec, span, where, &s.left, func() *offRows[L] { return &s.off.left })
		}
		for r.Bool() {
			o.open(&c, s, span, where)
			decodeRowV1(r, o.kind, o.right.codec, span, where, &s.right, func() *offRows[R] { return &s.off.right })
		}
	}
}

func decodeRowV1[T any](r *wire.Reader, kind Kind, codec *timeline.Codec[T], span window.Span, where place, grid *timeline.Line[T], off func() *offRows[T]) {
	var row T
	t := max(span.Start, window.Min+1)
	if kind == CoGroup {
		t = decodeTimedV1(r, codec, &row)
	} else {
		codec.Get(r, &row)
	}
	r.Require(span.Contains(t))
	switch where {
	case onGrid:
		*grid.Insert(t, false) = row
	case sharedByPanes:
		*off().shared.Insert(t, false) = row
	case ownedByPane:
		*off().owned.Insert(span.End, false) = owned[T]{span.Start, t, row}
	}
}

// decodeTimedV1 reads a row of CoGroup, which is one value that holds both the time and the row.
func decodeTimedV1[T any](r *wire.Reader, codec *timeline.Codec[T], row *T) window.Time {
	t, data, err := wire.SplitTimed(r.Bytes())
	r.Fail(err)
	if r.Err == nil {
		var framed wire.Writer
		framed.Bytes(data)
		inner := wire.Reader{Buf: framed.Buf, Version: r.Version, Layouts: r.Layouts, LeftOut: data == nil}
		codec.Get(&inner, row)
		r.Fail(inner.Err)
	}
	return window.Time(t)
}

func (o *folds[L, R, A]) DecodeV1(r *wire.Reader, state State) {
	s := (*Folds[A])(state)
	for r.Bool() {
		span := readSpan(r)
		p := s.panes.Insert(span.End, false)
		p.start = span.Start
		o.acc.Get(r, &p.content)
	}
}

func (o *bare[L, R, A]) DecodeV1(r *wire.Reader, state State) { o.acc.Get(r, (*A)(state)) }
