package operator

import (
	"reflect"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// lines is each side's rows, in time order. It is a key's whole state under the relative and the picking shapes.
// There a row's mark says that it has met a partner. The partner may be dropped first, so closing cannot look for it.
type lines struct{ left, right timeline.Line }

// of returns the Line of a side, and that of the other.
func (s *lines) of(side window.Side) (mine, theirs *timeline.Line) {
	if side == window.Left {
		return &s.left, &s.right
	}
	return &s.right, &s.left
}

func (s *lines) empty() bool { return s.left.Empty() && s.right.Empty() }
func (s *lines) rows() int   { return s.left.Len() + s.right.Len() }

func (s *lines) heap(h halves) int { return s.left.Heap(h.left.rows) + s.right.Heap(h.right.rows) }

func (s *lines) encode(w *wire.Writer, h halves, open timeline.Opener) {
	s.left.Encode(w, h.left.rows, open)
	s.right.Encode(w, h.right.rows, open)
}

func (s *lines) decode(r *wire.Reader, h halves, open timeline.Opener) {
	s.left.Decode(r, h.left.rows, open)
	s.right.Decode(r, h.right.rows, open)
}

// linePointers and rooms are the [Traits] of a state that begins with its lines.
func linePointers() []uintptr {
	return []uintptr{unsafe.Offsetof(lines{}.left), unsafe.Offsetof(lines{}.right)}
}

func (h halves) rooms() []timeline.Room {
	return []timeline.Room{h.left.rows.Room(linePointers()[0]), h.right.rows.Room(linePointers()[1])}
}

// onLines has what the two operators on lines share.
type onLines struct {
	*Config
	halves
	reports bool
}

func (o *onLines) Traits() Traits {
	return Traits{
		Type: reflect.TypeFor[lines](), Layout: LinesLayout, Reports: o.reports, Lazy: true,
		Pointers: linePointers(), Rooms: o.rooms(),
	}
}

func (*onLines) Empty(s State) bool { return (*lines)(s).empty() }
func (*onLines) Rows(s State) int   { return (*lines)(s).rows() }
func (o *onLines) Heap(s State) int { return (*lines)(s).heap(o.halves) }

func (o *onLines) Encode(w *wire.Writer, s State, open timeline.Opener) {
	(*lines)(s).encode(w, o.halves, open)
}

func (o *onLines) Decode(r *wire.Reader, s State, open timeline.Opener) {
	(*lines)(s).decode(r, o.halves, open)
}

// inspect shows a side's rows, each as closing with its span.
func (o *onLines) inspect(c *Call, s *lines, me *half, reports bool, visit func(Held)) {
	line, _ := s.of(me.side)
	line.Walk(me.rows, window.Min, window.Max, func(item *timeline.Item, met bool) timeline.Step {
		span := o.spanOf(c, me.side, item.At)
		visit(Held{
			Side: me.side, Time: item.At, Span: span, Closes: o.closes(c, me.side, item.At, span),
			Met: met, Reports: reports && !met, Value: item.Value(),
		})
		return timeline.Next
	})
}
