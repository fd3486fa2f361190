package operator

import (
	"time"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// groupCodecs are the codecs of the Lines in an offGrid.
type groupCodecs[L, R any] struct {
	panes    *timeline.Codec[pane[tally]]
	leftOff  offCodec[L]
	rightOff offCodec[R]
}

type offCodec[T any] struct {
	shared *timeline.Codec[T]
	owned  *timeline.Codec[owned[T]]
}

func newGroupCodecs[L, R any](left *timeline.Codec[L], right *timeline.Codec[R]) groupCodecs[L, R] {
	count := &timeline.Codec[tally]{
		Put: func(w *wire.Writer, t *tally) {
			w.Uint(uint64(t.rows))
			w.Bool(t.shares)
		},
		Get: func(r *wire.Reader, t *tally) { *t = tally{rows: int(r.Uint()), shares: r.Bool()} },
	}
	return groupCodecs[L, R]{paneCodec(count), newOffCodec(left), newOffCodec(right)}
}

func newOffCodec[T any](row *timeline.Codec[T]) offCodec[T] {
	c := &timeline.Codec[owned[T]]{
		Put: func(w *wire.Writer, o *owned[T]) {
			w.Int(int64(o.start))
			w.Uint(uint64(o.time - o.start))
			row.Put(w, &o.row)
		},
		Get: func(r *wire.Reader, o *owned[T]) {
			o.start = window.Time(r.Int())
			o.time = o.start + window.Time(r.Uint())
			row.Get(r, &o.row)
		},
	}
	if row.Heap != nil {
		c.Heap = func(o *owned[T]) int { return row.Heap(&o.row) }
	}
	return offCodec[T]{row, c}
}

func (c offCodec[T]) encode(w *wire.Writer, rows *offRows[T], open timeline.Opener) {
	rows.shared.Encode(w, c.shared, open)
	rows.owned.Encode(w, c.owned, open)
}

func (c offCodec[T]) decode(r *wire.Reader, rows *offRows[T], open timeline.Opener) {
	rows.shared.Decode(r, c.shared, open)
	rows.owned.Decode(r, c.owned, open)
}

func (c offCodec[T]) heap(rows *offRows[T]) int {
	return rows.shared.Heap(c.shared) + rows.owned.Heap(c.owned)
}

func (o *groups[L, R]) Heap(state State) int {
	s := (*Groups[L, R])(state)
	size := s.left.Heap(o.left.codec) + s.right.Heap(o.right.codec)
	if off := s.off; off != nil {
		size += int(unsafe.Sizeof(*off)) + off.panes.Heap(o.panes) + o.leftOff.heap(&off.left) + o.rightOff.heap(&off.right)
	}
	return size
}

func (o *groups[L, R]) Encode(w *wire.Writer, state State, open timeline.Opener) {
	s := (*Groups[L, R])(state)
	s.left.Encode(w, o.left.codec, open)
	s.right.Encode(w, o.right.codec, open)
	if !s.gridEmpty() {
		w.Int(int64(s.grid.End))
		w.Uint(length(s.grid))
	}
	w.Bool(s.off != nil)
	if off := s.off; off != nil {
		w.Uint(uint64(off.rows))
		w.Uint(off.longest)
		w.Int(int64(off.hops.Size))
		w.Int(int64(off.hops.Step))
		w.Int(int64(off.hops.Offset))
		off.panes.Encode(w, o.panes, open)
		o.leftOff.encode(w, &off.left, open)
		o.rightOff.encode(w, &off.right, open)
	}
}

func (o *groups[L, R]) Decode(r *wire.Reader, state State, open timeline.Opener) {
	s := (*Groups[L, R])(state)
	s.left.Decode(r, o.left.codec, open)
	s.right.Decode(r, o.right.codec, open)
	if !s.gridEmpty() {
		s.grid = readSpan(r)
	}
	if r.Bool() {
		off := &offGrid[L, R]{rows: int(r.Uint()), longest: r.Uint()}
		off.hops = window.Hopping{Size: time.Duration(r.Int()), Step: time.Duration(r.Int()), Offset: time.Duration(r.Int())}
		off.panes.Decode(r, o.panes, open)
		o.leftOff.decode(r, &off.left, open)
		o.rightOff.decode(r, &off.right, open)
		r.Require(!off.panes.Empty())
		s.off = off
	}
}

// readSpan reads an End and a length.
func readSpan(r *wire.Reader) window.Span {
	end := window.Time(r.Int())
	span := window.Span{Start: end - window.Time(r.Uint()), End: end}
	r.Require(span.Start < span.End)
	return span
}
