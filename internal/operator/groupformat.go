package operator

import (
	"time"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

func putTally(w *wire.Writer, v timeline.Value) {
	w.Uint(uint64((*tally)(v).rows))
	w.Bool((*tally)(v).shares)
}

func getTally(r *wire.Reader, v timeline.Value) {
	*(*tally)(v) = tally{rows: int(r.Uint()), shares: r.Bool()}
}

// ownedCodec returns the codec of an ownedRow.
func ownedCodec(row timeline.Codec) timeline.Codec {
	c := timeline.Codec{
		Put: func(w *wire.Writer, v timeline.Value) {
			o := (*ownedTimes)(v)
			w.Int(int64(o.start))
			w.Uint(uint64(o.time - o.start))
			row.Put(w, afterTimes(v, 2))
		},
		Get: func(r *wire.Reader, v timeline.Value) {
			o := (*ownedTimes)(v)
			o.start = window.Time(r.Int())
			o.time = o.start + window.Time(r.Uint())
			row.Get(r, afterTimes(v, 2))
		},
	}
	if row.Heap != nil {
		c.Heap = func(v timeline.Value) int { return row.Heap(afterTimes(v, 2)) }
	}
	return c
}

func (o *groups) Heap(state State) int {
	s := (*groupState)(state)
	size := s.heap(o.halves)
	if off := s.off; off != nil {
		size += int(unsafe.Sizeof(*off)) + off.panes.Heap(o.tallies)
		for _, me := range o.both() {
			size += off.sides[me.side].shared.Heap(me.rows) + off.sides[me.side].owned.Heap(me.owned)
		}
	}
	return size
}

// The flags that say which optional parts of a groupState follow.
const (
	hasOffGrid = 1 << iota
	hasBookmark
)

func (o *groups) Encode(w *wire.Writer, state State, open timeline.Opener) {
	s := (*groupState)(state)
	s.encode(w, o.halves, open)
	if !s.lines.empty() {
		w.Int(int64(s.grid.End))
		w.Uint(length(s.grid))
	}
	var flags uint64
	if s.off != nil {
		flags |= hasOffGrid
	}
	if s.paused != nil {
		flags |= hasBookmark
	}
	w.Uint(flags)
	if off := s.off; off != nil {
		w.Uint(uint64(off.rows))
		w.Uint(off.longest)
		w.Int(int64(off.hops.Size))
		w.Int(int64(off.hops.Step))
		w.Int(int64(off.hops.Offset))
		off.panes.Encode(w, o.tallies, open)
		for _, me := range o.both() {
			off.sides[me.side].shared.Encode(w, me.rows, open)
			off.sides[me.side].owned.Encode(w, me.owned, open)
		}
	}
	if b := s.paused; b != nil {
		w.Uint(uint64(b.pass))
		w.Uint(uint64(b.where))
		w.Int(int64(b.at))
		w.Uint(uint64(b.count))
	}
}

func (o *groups) Decode(r *wire.Reader, state State, open timeline.Opener) {
	s := (*groupState)(state)
	s.decode(r, o.halves, open)
	if !s.lines.empty() {
		s.grid = readSpan(r)
	}
	flags := r.Uint()
	r.Require(flags <= hasOffGrid|hasBookmark)
	if flags&hasOffGrid != 0 {
		off := &offGrid{rows: int(r.Uint()), longest: r.Uint()}
		off.hops.Size, off.hops.Step = time.Duration(r.Int()), time.Duration(r.Int())
		off.hops.Offset = time.Duration(r.Int())
		off.panes.Decode(r, o.tallies, open)
		for _, me := range o.both() {
			off.sides[me.side].shared.Decode(r, me.rows, open)
			off.sides[me.side].owned.Decode(r, me.owned, open)
		}
		r.Require(!off.panes.Empty())
		s.off = off
	}
	if flags&hasBookmark != 0 {
		s.paused = &bookmark{pass(r.Uint()), place(r.Uint()), window.Time(r.Int()), int(r.Uint())}
		r.Require(s.paused.pass <= rightAlone && s.paused.where <= sharedByPanes && !s.empty())
	}
}

// readSpan reads an End and a length.
func readSpan(r *wire.Reader) window.Span {
	end := window.Time(r.Int())
	span := window.Span{Start: end - window.Time(r.Uint()), End: end}
	r.Require(span.Start < span.End)
	return span
}
