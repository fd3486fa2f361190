package operator

import (
	"math/bits"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/window"
)

// relative is the operator of the shape Relative. An event meets the rows of the other side that lie in its span,
// and then waits for later partners until that span closes.
type relative struct{ onLines }

func newRelative(cfg *Config, h halves) *relative {
	for _, me := range h.both() {
		// A row of Semi goes as it closes too. Under a longer window it could still give a result at its own time,
		// which the watermark of the results has passed.
		if !me.alone && !me.semi {
			me.slack = cfg.slackOf(me.side)
		}
	}
	return &relative{onLines{cfg, h, h.left.alone || h.right.alone}}
}

func (o *relative) Add(c *Call, state State, side window.Side, row Row) Outcome {
	s, me := (*lines)(state), o.of(side)
	if o.MaxRows > 0 && o.overflows(s.rows(), 1) {
		return Full
	}
	mine, theirs := s.of(side)
	t, span, met := c.Time, c.Spans[0], false
	var items timeline.Array
	which, usual := uint32(0), me.pairs
	if usual {
		items, which, usual = theirs.Within(me.other.rows, span, me.other.alone)
	}
	if !usual {
		met = o.meet(c, me, row, theirs)
	}
	for ; which != 0; which &= which - 1 { // this is meet for the usual case, without its call for each row
		i := bits.TrailingZeros32(which)
		partner := items.At(i)
		left, right := me.inOrder(row, partner.Value())
		if !me.passes(left, right) {
			continue
		}
		met = true
		leftSpan := span
		if side == window.Right {
			leftSpan = o.spanOf(c, window.Left, partner.At)
		}
		c.emit(max(t, partner.At), leftSpan, left, right)
		if me.other.alone {
			theirs.Mark(i)
		}
	}
	outcome := Changed
	switch due := o.closes(c, side, t, span); {
	case met && me.once:
	case due > c.watermark:
		outcome = outcome.with(FirstToReport, me.firstToReport(mine, theirs))
		mine.Add(me.rows, t, met && me.alone, row)
		c.Added++
		if me.alone && !met {
			c.wake(due, t)
		} else {
			c.cleanUp(me.slack.dropTime(c, due))
		}
	case me.alone && !met: // its span is closed already
		me.emitAlone(c, t, span, row)
	}
	return outcome.with(Empty, s.empty())
}

// firstToReport reports whether a new row of this side is [FirstToReport].
func (h *half) firstToReport(mine, theirs *timeline.Line) bool {
	return h.alone && mine.Empty() && (!h.other.alone || theirs.Empty())
}

// meet gives the results of an event's row with its partners, and reports whether it has any.
func (o *relative) meet(c *Call, me *half, row Row, theirs *timeline.Line) (met bool) {
	t, span, other := c.Time, c.Spans[0], me.other
	if span.End <= span.Start {
		return false
	}
	theirs.Walk(other.rows, span.Start, span.End-1, func(partner *timeline.Item, _ bool) timeline.Step {
		left, right := me.inOrder(row, partner.Value())
		if !me.passes(left, right) {
			return timeline.Next
		}
		met = true
		leftSpan := span
		if me.side == window.Right {
			leftSpan = o.spanOf(c, window.Left, partner.At)
		}
		switch {
		case me.once:
			if me.semi {
				c.emit(t, leftSpan, left, nil)
			}
			return timeline.Stop
		case other.once:
			if other.semi {
				c.emit(partner.At, leftSpan, left, nil)
			}
			c.Added--
			return timeline.Remove
		}
		c.emit(max(t, partner.At), leftSpan, left, right)
		if other.alone {
			return timeline.Mark
		}
		return timeline.Next
	})
	return met
}

func (o *relative) Fire(c *Call, state State, now window.Time) Outcome {
	s, had := (*lines)(state), c.Added
	o.close(c, o.left, &s.left, now)
	if !c.Paused {
		o.close(c, o.right, &s.right, now)
	}
	return Outcome(0).with(Changed, c.Added != had).with(Empty, s.empty())
}

// close drops a side's rows that are due by now. Later rows are never due earlier, so it stops at the first that is
// not.
func (o *relative) close(c *Call, me *half, line *timeline.Line, now window.Time) {
	if last, ok := o.lastDropped(c, me.side, me.slack, now); ok && !me.alone {
		c.Added -= line.DropThrough(me.rows, last)
		return
	}
	line.Walk(me.rows, window.Min, window.Max, func(item *timeline.Item, met bool) timeline.Step {
		span := o.spanOf(c, me.side, item.At)
		if me.slack.dropTime(c, o.closes(c, me.side, item.At, span)) > now {
			return timeline.Stop
		}
		if me.alone && !met {
			me.emitAlone(c, item.At, span, item.Value())
		}
		c.Added--
		return c.closed()
	})
}

func (o *relative) Due(c *Call, state State) window.Time {
	s := (*lines)(state)
	return min(o.firstDrop(c, o.left, &s.left), o.firstDrop(c, o.right, &s.right))
}

// firstDrop returns when the first row of a side is dropped, or Max if there is none.
func (o *relative) firstDrop(c *Call, me *half, line *timeline.Line) window.Time {
	first := line.First()
	if first == nil {
		return window.Max
	}
	return me.slack.dropTime(c, o.closes(c, me.side, first.At, o.spanOf(c, me.side, first.At)))
}

func (o *relative) Inspect(c *Call, s State, visit func(Held)) {
	for _, me := range o.both() {
		o.inspect(c, (*lines)(s), me, me.alone, visit)
	}
}
