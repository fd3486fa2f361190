package operator

import (
	"reflect"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// Lines is a key's state under the relative and the picking shapes: each side's rows, in time order.
// A row's mark says that it has met a partner. The partner may be dropped first, so closing cannot look for it again.
type Lines[L, R any] struct {
	left  timeline.Line[L]
	right timeline.Line[R]
}

// onLines has what the two operators on Lines share.
type onLines[L, R any] struct {
	*Config
	halves[L, R]
	reports bool
}

// NewLines returns the operator of a rule under a relative or a picking shape.
func NewLines[L, R any](cfg *Config, rule Rule[L, R]) Operator[L, R] {
	o := onLines[L, R]{Config: cfg, halves: rule.halves()}
	if cfg.Family == Picking {
		o.reports, o.right.slack = true, cfg.slackOf(window.Right)
		return newPicking(o, rule.Deletes)
	}
	o.reports = o.left.alone || o.right.alone
	if !o.left.alone {
		o.left.slack = cfg.slackOf(window.Left)
	}
	if !o.right.alone {
		o.right.slack = cfg.slackOf(window.Right)
	}
	return &relative[L, R]{o}
}

func (o *onLines[L, R]) Traits() Traits {
	var s Lines[L, R]
	return Traits{
		Type: reflect.TypeOf(s), Layout: LinesLayout, Reports: o.reports, Lazy: true, Pointers: []uintptr{unsafe.Offsetof(s.left), unsafe.Offsetof(s.right)},
		Rooms: []timeline.Room{timeline.RoomFor[L](unsafe.Offsetof(s.left)), timeline.RoomFor[R](unsafe.Offsetof(s.right))},
	}
}

func (s *Lines[L, R]) empty() bool { return s.left.Empty() && s.right.Empty() }
func (s *Lines[L, R]) rows() int   { return s.left.Len() + s.right.Len() }

func (*onLines[L, R]) Empty(state State) bool { return (*Lines[L, R])(state).empty() }
func (*onLines[L, R]) Rows(state State) int   { return (*Lines[L, R])(state).rows() }

func (o *onLines[L, R]) Heap(state State) int {
	s := (*Lines[L, R])(state)
	return s.left.Heap(o.left.codec) + s.right.Heap(o.right.codec)
}

func (o *onLines[L, R]) Encode(w *wire.Writer, state State, open timeline.Opener) {
	s := (*Lines[L, R])(state)
	s.left.Encode(w, o.left.codec, open)
	s.right.Encode(w, o.right.codec, open)
}

func (o *onLines[L, R]) Decode(r *wire.Reader, state State, open timeline.Opener) {
	s := (*Lines[L, R])(state)
	s.left.Decode(r, o.left.codec, open)
	s.right.Decode(r, o.right.codec, open)
}

// inspectLine shows a side's rows. closes says when the row at a time, with a span, closes.
func inspectLine[T any](cfg *Config, c *Context, side window.Side, reports bool, line *timeline.Line[T], closes func(window.Time, window.Span) window.Time, visit func(Held)) {
	line.Walk(window.Min, window.Max, func(item *timeline.Item[T], met bool) timeline.Step {
		span := cfg.spanOf(c, side, item.At)
		visit(Held{Side: side, Time: item.At, Span: span, Closes: closes(item.At, span), Met: met, Reports: reports && !met, Value: &item.Value})
		return timeline.Next
	})
}
