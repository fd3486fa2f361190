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
func NewFolds[L, R, A any](cfg *Config, f Folder[L, R, A]) Operator[L, R] {
	acc := f.Stored.codec()
	return &folds[L, R, A]{cfg, f, acc, paneCodec(acc)}
}

func (*folds[L, R, A]) Traits() Traits {
	var s Folds[A]
	return Traits{Type: reflect.TypeOf(s), Layout: FoldsLayout, Reports: true, Pointers: []uintptr{unsafe.Offsetof(s.panes)}}
}

func (o *folds[L, R, A]) Left(c *Call[L, R], state State, row *L) Outcome {
	s := (*Folds[A])(state)
	for _, span := range c.Spans {
		acc, _ := openPane(o.Config, &c.Context, &s.panes, span, o.f.Merge, true)
		o.f.Left(acc, *row)
	}
	return Changed
}

func (o *folds[L, R, A]) Right(c *Call[L, R], state State, row *R) Outcome {
	s := (*Folds[A])(state)
	for _, span := range c.Spans {
		acc, _ := openPane(o.Config, &c.Context, &s.panes, span, o.f.Merge, true)
		o.f.Right(acc, *row)
	}
	return Changed
}

func (o *folds[L, R, A]) Fire(c *Call[L, R], state State, now window.Time) (outcome Outcome) {
	s := (*Folds[A])(state)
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

func (o *folds[L, R, A]) Due(_ *Call[L, R], state State) window.Time {
	s := (*Folds[A])(state)
	return s.panes.First().At.Add(o.Grace)
}

func (o *folds[L, R, A]) Inspect(_ *Call[L, R], state State, visit func(Held)) {
	s := (*Folds[A])(state)
	s.panes.Walk(window.Min, window.Max, func(p *timeline.Item[pane[A]], _ bool) timeline.Step {
		visit(Held{Span: spanOfPane(p), Closes: p.At.Add(o.Grace), Reports: true, Folded: true, Value: p.Value.content})
		return timeline.Next
	})
}

func (*folds[L, R, A]) Empty(state State) bool { return (*Folds[A])(state).panes.Empty() }
func (*folds[L, R, A]) Rows(State) int         { return 0 }
func (o *folds[L, R, A]) Heap(state State) int { return (*Folds[A])(state).panes.Heap(o.panes) }

func (o *folds[L, R, A]) Encode(w *wire.Writer, state State, open timeline.Opener) {
	s := (*Folds[A])(state)
	s.panes.Encode(w, o.panes, open)
}

func (o *folds[L, R, A]) Decode(r *wire.Reader, state State, open timeline.Opener) {
	s := (*Folds[A])(state)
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
func NewBare[L, R, A any](cfg *Config, f Folder[L, R, A]) Operator[L, R] {
	return &bare[L, R, A]{cfg, f, f.Stored.codec()}
}

func (*bare[L, R, A]) Traits() Traits {
	return Traits{Type: reflect.TypeFor[A](), Layout: BareLayout, Reports: true}
}

func (o *bare[L, R, A]) Left(c *Call[L, R], state State, row *L) Outcome {
	acc := (*A)(state)
	o.f.Left(acc, *row)
	c.wake(c.Spans[0].End.Add(o.Grace), c.Anchor)
	return Changed
}

func (o *bare[L, R, A]) Right(c *Call[L, R], state State, row *R) Outcome {
	acc := (*A)(state)
	o.f.Right(acc, *row)
	c.wake(c.Spans[0].End.Add(o.Grace), c.Anchor)
	return Changed
}

// span returns the key's span, which needs no event.
func (o *bare[L, R, A]) span(c *Context) window.Span {
	if o.wait > 0 {
		return window.Span{Start: window.Min, End: c.Anchor.Add(o.wait)}
	}
	spans := o.assign(c, window.Event{Time: c.Anchor, Anchor: c.Anchor})
	if len(spans) == 0 {
		return window.Span{Start: c.Anchor, End: c.Anchor}
	}
	return spans[0]
}

func (o *bare[L, R, A]) Fire(c *Call[L, R], state State, _ window.Time) Outcome {
	acc := (*A)(state)
	if !o.Empty(state) {
		c.EmitWhole(c.Anchor, o.span(&c.Context), acc)
	}
	var zero A
	*acc = zero
	return Changed | Empty
}

func (o *bare[L, R, A]) Due(c *Call[L, R], _ State) window.Time {
	return o.span(&c.Context).End.Add(o.Grace)
}

func (o *bare[L, R, A]) Inspect(c *Call[L, R], state State, visit func(Held)) {
	acc := (*A)(state)
	visit(Held{Span: o.span(&c.Context), Closes: o.Due(c, state), Reports: true, Folded: true, Value: *acc})
}

// Empty reports whether the accumulator is zero. A key with such a one still exists until its timer fires.
func (*bare[L, R, A]) Empty(state State) bool { return reflect.ValueOf((*A)(state)).Elem().IsZero() }
func (*bare[L, R, A]) Rows(State) int         { return 0 }

func (o *bare[L, R, A]) Heap(state State) int {
	acc := (*A)(state)
	if o.acc.Heap == nil {
		return 0
	}
	return o.acc.Heap(acc)
}

func (o *bare[L, R, A]) Encode(w *wire.Writer, state State, _ timeline.Opener) {
	o.acc.Put(w, (*A)(state))
}
func (o *bare[L, R, A]) Decode(r *wire.Reader, state State, _ timeline.Opener) {
	o.acc.Get(r, (*A)(state))
}
