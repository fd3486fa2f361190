package operator

import (
	"reflect"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// folds is the operator of a fold under a grouping shape that is not anchored. A key's state is a Line with a pane
// for each open span, whose content is the accumulator.
type folds struct {
	*Config
	f     *Folder
	acc   timeline.Codec
	panes *timeline.Type
}

func (*folds) Traits() Traits {
	return Traits{Type: reflect.TypeFor[timeline.Line](), Layout: FoldsLayout, Reports: true, Pointers: []uintptr{0}}
}

func (o *folds) Add(c *Call, s State, side window.Side, row Row) Outcome {
	for _, span := range c.Spans {
		p := panes{(*timeline.Line)(s), o.panes}.open(o.Config, c, span, o.f.Merge, true)
		o.f.Add[side&1](p.content(), row)
	}
	return Changed
}

func (o *folds) Fire(c *Call, s State, now window.Time) (outcome Outcome) {
	(*timeline.Line)(s).Walk(o.panes, window.Min, window.Max, func(item *timeline.Item, _ bool) timeline.Step {
		p := paneOf(item)
		if p.end.Add(o.Grace) > now {
			return timeline.Stop
		}
		c.emit(o.resultTime(c, p.span()), p.span(), p.content(), nil)
		outcome = Changed
		return c.closed()
	})
	return outcome.with(Empty, o.Empty(s))
}

func (o *folds) Due(_ *Call, s State) window.Time { return (*timeline.Line)(s).First().At.Add(o.Grace) }

func (o *folds) Inspect(_ *Call, s State, visit func(Held)) {
	(*timeline.Line)(s).Walk(o.panes, window.Min, window.Max, func(item *timeline.Item, _ bool) timeline.Step {
		p := paneOf(item)
		visit(Held{Span: p.span(), Closes: p.end.Add(o.Grace), Reports: true, Folded: true, Value: p.content()})
		return timeline.Next
	})
}

func (*folds) Empty(s State) bool { return (*timeline.Line)(s).Empty() }
func (*folds) Rows(State) int     { return 0 }
func (o *folds) Heap(s State) int { return (*timeline.Line)(s).Heap(o.panes) }

func (o *folds) Encode(w *wire.Writer, s State, open timeline.Opener) {
	(*timeline.Line)(s).Encode(w, o.panes, open)
}

func (o *folds) Decode(r *wire.Reader, s State, open timeline.Opener) {
	(*timeline.Line)(s).Decode(r, o.panes, open)
}

// bare is the operator of a fold under an anchored shape. A key's state is nothing but the accumulator, so that it can
// be a row of a table that was there before the join. It has no room for a time, so any timer closes it.
type bare struct {
	*Config
	f   *Folder
	acc timeline.Codec
}

func (o *bare) Traits() Traits { return Traits{Type: o.f.typ, Layout: BareLayout, Reports: true} }

func (o *bare) Add(c *Call, acc State, side window.Side, row Row) Outcome {
	o.f.Add[side&1](acc, row)
	c.wake(c.Spans[0].End.Add(o.Grace), c.Anchor)
	return Changed
}

// span returns the key's span, which needs no event.
func (o *bare) span(c *Call) window.Span {
	if o.wait > 0 {
		return window.Span{Start: window.Min, End: c.Anchor.Add(o.wait)}
	}
	spans := o.assign(c, window.Event{Time: c.Anchor, Anchor: c.Anchor})
	if len(spans) == 0 {
		return window.Span{Start: c.Anchor, End: c.Anchor}
	}
	return spans[0]
}

func (o *bare) Fire(c *Call, acc State, _ window.Time) Outcome {
	if !o.Empty(acc) {
		c.emit(c.Anchor, o.span(c), acc, nil)
	}
	o.f.clear(acc)
	return Changed | Empty
}

func (o *bare) Due(c *Call, _ State) window.Time { return o.span(c).End.Add(o.Grace) }

func (o *bare) Inspect(c *Call, acc State, visit func(Held)) {
	visit(Held{Span: o.span(c), Closes: o.Due(c, acc), Reports: true, Folded: true, Value: acc})
}

// Empty reports whether the accumulator is zero. A key with such a one still exists until its timer fires.
func (o *bare) Empty(acc State) bool { return o.f.isZero(acc) }
func (*bare) Rows(State) int         { return 0 }

func (o *bare) Heap(acc State) int {
	if o.acc.Heap == nil {
		return 0
	}
	return o.acc.Heap(acc)
}

func (o *bare) Encode(w *wire.Writer, acc State, _ timeline.Opener) { o.acc.Put(w, acc) }
func (o *bare) Decode(r *wire.Reader, acc State, _ timeline.Opener) { o.acc.Get(r, acc) }
