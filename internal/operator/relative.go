package operator

import (
	"math/bits"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/window"
)

// relative is the operator of the shape Relative. An event meets the rows of the other side that lie in its span,
// and then waits for later partners until that span closes.
type relative[L, R any] struct{ onLines[L, R] }

func (o *relative[L, R]) Left(c *Call[L, R], state State, row *L) Outcome {
	s := (*Lines[L, R])(state)
	return addRelative(o.Config, &c.Context, &o.left, &o.right, &s.left, &s.right, c.Emit, row)
}

func (o *relative[L, R]) Right(c *Call[L, R], state State, row *R) Outcome {
	s := (*Lines[L, R])(state)
	return addRelative(o.Config, &c.Context, &o.right, &o.left, &s.right, &s.left, c.EmitMirrored, row)
}

func addRelative[A, B any](cfg *Config, c *Context, me *half[A, B], other *half[B, A], mine *timeline.Line[A], theirs *timeline.Line[B], emit emitter[A, B], a *A) Outcome {
	if cfg.MaxRows > 0 && cfg.overflows(mine.Len()+theirs.Len(), 1) {
		return Full
	}
	t, span, met := c.Time, c.Spans[0], false
	var items []timeline.Item[B]
	which, usual := uint32(0), me.pairs
	if usual {
		items, which, usual = theirs.Within(span, other.alone)
	}
	if usual {
		// This is the walk below for the usual case, without its call for each row.
		for ; which != 0; which &= which - 1 {
			i := bits.TrailingZeros32(which)
			b := &items[i]
			if !me.passes(a, &b.Value) {
				continue
			}
			met = true
			leftSpan := span
			if me.side == window.Right {
				leftSpan = cfg.spanOf(c, window.Left, b.At)
			}
			emit(max(t, b.At), leftSpan, a, &b.Value)
			if other.alone {
				theirs.Mark(i)
			}
		}
	} else if span.End > span.Start {
		theirs.Walk(span.Start, span.End-1, func(b *timeline.Item[B], _ bool) timeline.Step {
			if !me.passes(a, &b.Value) {
				return timeline.Next
			}
			met = true
			leftSpan := span
			if me.side == window.Right {
				leftSpan = cfg.spanOf(c, window.Left, b.At)
			}
			switch {
			case me.once:
				if me.semi {
					emit(t, leftSpan, a, nil)
				}
				return timeline.Stop
			case other.once:
				if other.semi {
					emit(b.At, leftSpan, nil, &b.Value)
				}
				c.Added--
				return timeline.Remove
			}
			emit(max(t, b.At), leftSpan, a, &b.Value)
			if other.alone {
				return timeline.Mark
			}
			return timeline.Next
		})
	}
	switch due := cfg.closes(c, me.side, t, span); {
	case met && me.once:
	case due > c.watermark:
		*mine.Insert(t, met && me.alone) = *a
		c.Added++
		if me.alone && !met {
			c.wake(due, t)
		} else {
			c.cleanUp(me.slack.dropTime(c, due))
		}
	case me.alone && !met: // its span is closed already
		emit(t, span, a, nil)
	}
	return Changed.with(Empty, mine.Empty() && theirs.Empty())
}

func (o *relative[L, R]) Fire(c *Call[L, R], state State, now window.Time) Outcome {
	s := (*Lines[L, R])(state)
	had := c.Added
	closeRelative(o.Config, &c.Context, &o.left, &s.left, c.Emit, now)
	closeRelative(o.Config, &c.Context, &o.right, &s.right, c.EmitMirrored, now)
	return Outcome(0).with(Changed, c.Added != had).with(Empty, s.empty())
}

// closeRelative drops a side's rows that are due by now. Later rows are never due earlier, so it stops at the first that is not.
func closeRelative[A, B any](cfg *Config, c *Context, me *half[A, B], line *timeline.Line[A], emit emitter[A, B], now window.Time) {
	if last, ok := cfg.lastDropped(c, me.side, me.slack, now); ok && !me.alone {
		c.Added -= line.DropThrough(last)
		return
	}
	line.Walk(window.Min, window.Max, func(a *timeline.Item[A], met bool) timeline.Step {
		span := cfg.spanOf(c, me.side, a.At)
		if me.slack.dropTime(c, cfg.closes(c, me.side, a.At, span)) > now {
			return timeline.Stop
		}
		if me.alone && !met {
			emit(a.At, span, &a.Value, nil)
		}
		c.Added--
		return timeline.Remove
	})
}

func (o *relative[L, R]) Due(c *Call[L, R], state State) window.Time {
	s := (*Lines[L, R])(state)
	return min(firstDrop(o.Config, &c.Context, &o.left, &s.left), firstDrop(o.Config, &c.Context, &o.right, &s.right))
}

// firstDrop returns when the first row of a side is dropped, or Max if there is none.
func firstDrop[A, B any](cfg *Config, c *Context, me *half[A, B], line *timeline.Line[A]) window.Time {
	first := line.First()
	if first == nil {
		return window.Max
	}
	return me.slack.dropTime(c, cfg.closes(c, me.side, first.At, cfg.spanOf(c, me.side, first.At)))
}

func (o *relative[L, R]) Inspect(call *Call[L, R], state State, visit func(Held)) {
	s := (*Lines[L, R])(state)
	c := &call.Context
	inspectLine(o.Config, c, window.Left, o.left.alone, &s.left, func(t window.Time, span window.Span) window.Time { return o.closes(c, window.Left, t, span) }, visit)
	inspectLine(o.Config, c, window.Right, o.right.alone, &s.right, func(t window.Time, span window.Span) window.Time { return o.closes(c, window.Right, t, span) }, visit)
}
