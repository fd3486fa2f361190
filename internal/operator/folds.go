package operator

import (
	"reflect"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// A Folder is what the operators need of a fold with the accumulator A.
type Folder[L, R, A any] struct {
	Left   func(*A, L)
	Right  func(*A, R)
	Merge  func(earlier, later A) A // nil unless spans merge
	Stored Stored[A]
}

// Folds is a key's state under a fold: an accumulator for each open span.
type Folds[A any] struct{ panes timeline.Line[pane[A]] }

type folds[L, R, A any] struct {
	*Config
	f     Folder[L, R, A]
	acc   *timeline.Codec[A]
	panes *timeline.Codec[pane[A]]
}

// NewFolds returns the operator of a fold under a grouping shape that is not anchored.
func NewFolds[L, R, A any](cfg *Config, f Folder[L, R, A]) Operator[L, R, Folds[A]] {
	acc := f.Stored.codec()
	return &folds[L, R, A]{cfg, f, acc, paneCodec(acc)}
}

func (*folds[L, R, A]) Traits() Traits {
	var s Folds[A]
	return Traits{Layout: FoldsLayout, Reports: true, Pointers: []uintptr{unsafe.Offsetof(s.panes)}}
}

func (o *folds[L, R, A]) Left(c *Call[L, R], s *Folds[A], row *L) Outcome {
	for _, span := range c.Spans {
		acc, _ := openPane(o.Config, &c.Context, &s.panes, span, o.f.Merge, true)
		o.f.Left(acc, *row)
	}
	return Changed
}

func (o *folds[L, R, A]) Right(c *Call[L, R], s *Folds[A], row *R) Outcome {
	for _, span := range c.Spans {
		acc, _ := openPane(o.Config, &c.Context, &s.panes, span, o.f.Merge, true)
		o.f.Right(acc, *row)
	}
	return Changed
}

func (o *folds[L, R, A]) Fire(c *Call[L, R], s *Folds[A], now window.Time) (outcome Outcome) {
	s.panes.Walk(window.Min, window.Max, func(p *timeline.Item[pane[A]], _ bool) timeline.Step {
		if p.At.Add(o.Grace) > now {
			return timeline.Stop
		}
		span := spanOfPane(p)
		c.EmitWhole(o.resultTime(&c.Context, span), span, &p.Value.content)
		outcome = Changed
		return timeline.Remove
	})
	return outcome.with(Empty, s.panes.Empty())
}

func (o *folds[L, R, A]) Due(_ *Call[L, R], s *Folds[A]) window.Time {
	return s.panes.First().At.Add(o.Grace)
}

func (o *folds[L, R, A]) Inspect(_ *Call[L, R], s *Folds[A], visit func(Held)) {
	s.panes.Walk(window.Min, window.Max, func(p *timeline.Item[pane[A]], _ bool) timeline.Step {
		visit(Held{Span: spanOfPane(p), Closes: p.At.Add(o.Grace), Reports: true, Folded: true, Value: p.Value.content})
		return timeline.Next
	})
}

func (*folds[L, R, A]) Empty(s *Folds[A]) bool { return s.panes.Empty() }
func (*folds[L, R, A]) Rows(*Folds[A]) int     { return 0 }
func (o *folds[L, R, A]) Heap(s *Folds[A]) int { return s.panes.Heap(o.panes) }

func (o *folds[L, R, A]) Encode(w *wire.Writer, s *Folds[A], open timeline.Opener) {
	s.panes.Encode(w, o.panes, open)
}

func (o *folds[L, R, A]) Decode(r *wire.Reader, s *Folds[A], open timeline.Opener) {
	s.panes.Decode(r, o.panes, open)
}

// bare is the operator of a fold under an anchored shape. A key's state is nothing but the accumulator, so that it can be
// a row of a table that was there before the join. It has no room for a time, so any timer closes it.
type bare[L, R, A any] struct {
	*Config
	f   Folder[L, R, A]
	acc *timeline.Codec[A]
}

// NewBare returns the operator of a fold under an anchored shape.
func NewBare[L, R, A any](cfg *Config, f Folder[L, R, A]) Operator[L, R, A] {
	return &bare[L, R, A]{cfg, f, f.Stored.codec()}
}

func (*bare[L, R, A]) Traits() Traits { return Traits{Layout: BareLayout, Reports: true} }

func (o *bare[L, R, A]) Left(c *Call[L, R], acc *A, row *L) Outcome {
	o.f.Left(acc, *row)
	c.wake(c.Spans[0].End.Add(o.Grace), c.Anchor)
	return Changed
}

func (o *bare[L, R, A]) Right(c *Call[L, R], acc *A, row *R) Outcome {
	o.f.Right(acc, *row)
	c.wake(c.Spans[0].End.Add(o.Grace), c.Anchor)
	return Changed
}

// span returns the key's span, which needs no event.
func (o *bare[L, R, A]) span(c *Context) window.Span {
	spans := o.assign(c, window.Event{Time: c.Anchor, Anchor: c.Anchor})
	if len(spans) == 0 {
		return window.Span{Start: c.Anchor, End: c.Anchor}
	}
	return spans[0]
}

func (o *bare[L, R, A]) Fire(c *Call[L, R], acc *A, _ window.Time) Outcome {
	if !o.Empty(acc) {
		c.EmitWhole(c.Anchor, o.span(&c.Context), acc)
	}
	var zero A
	*acc = zero
	return Changed | Empty
}

func (o *bare[L, R, A]) Due(c *Call[L, R], _ *A) window.Time {
	return o.span(&c.Context).End.Add(o.Grace)
}

func (o *bare[L, R, A]) Inspect(c *Call[L, R], acc *A, visit func(Held)) {
	visit(Held{Span: o.span(&c.Context), Closes: o.Due(c, acc), Reports: true, Folded: true, Value: *acc})
}

// Empty reports whether the accumulator is zero. A key with such a one still exists until its timer fires.
func (*bare[L, R, A]) Empty(acc *A) bool { return reflect.ValueOf(acc).Elem().IsZero() }
func (*bare[L, R, A]) Rows(*A) int       { return 0 }

func (o *bare[L, R, A]) Heap(acc *A) int {
	if o.acc.Heap == nil {
		return 0
	}
	return o.acc.Heap(acc)
}

func (o *bare[L, R, A]) Encode(w *wire.Writer, acc *A, _ timeline.Opener) { o.acc.Put(w, acc) }
func (o *bare[L, R, A]) Decode(r *wire.Reader, acc *A, _ timeline.Opener) { o.acc.Get(r, acc) }
