package operator

import (
	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/window"
)

// A pick says which of the right rows in its span, its candidates, a left row meets.
type pick uint8

const (
	pickLatest pick = iota
	pickEarliest
	pickClosest
	pickAll // for Aggregate
)

// replaces reports whether a right row can make an earlier one needless.
func (p pick) replaces() bool { return p == pickLatest || p == pickClosest }

// picking is the operator of the shapes in which a left row meets one right row.
//
// A left row waits until it is settled: until no better candidate can come. A later left row never settles
// earlier, so only the first has to be watched. A right row goes for one of three reasons:
//
//   - It has expired: no left row that waits or that may still come has it as a candidate.
//   - It is superseded: each of those left rows would prefer a later right row.
//   - It is a table's delete, and every older version would be late.
type picking struct {
	onLines
	// onlyFirst says that every left row would pick the earliest right row of all, so no other is kept.
	onlyFirst bool
	// settleAll takes the place of settle under pickAll.
	settleAll func(c *Call, s *lines, t window.Time, span window.Span, row Row)
}

func newPicking(cfg *Config, h halves) *picking {
	h.right.slack = cfg.slackOf(window.Right)
	unbounded := cfg.spanOf(new(Call), window.Left, window.Max-1).Start == window.Min
	return &picking{onLines: onLines{cfg, h, true}, onlyFirst: cfg.pick == pickEarliest && unbounded}
}

func (o *picking) Add(c *Call, state State, side window.Side, row Row) Outcome {
	s := (*lines)(state)
	if o.overflows(s.rows(), 1) {
		return Full
	}
	if side == window.Right {
		return o.addRight(c, s, row)
	}
	t, span := c.Time, c.Spans[0]
	due := o.settles(c, s, t, span)
	if due <= c.watermark {
		o.settle(c, s, t, span, row)
		return Outcome(0).with(Empty, s.empty())
	}
	s.left.Add(o.left.rows, t, false, row)
	c.Added++
	c.wake(due, t)
	return Changed
}

// settles returns the watermark at which the left row at t is settled, by the right rows that have come so far.
func (o *picking) settles(c *Call, s *lines, t window.Time, span window.Span) window.Time {
	if o.pick == pickEarliest || o.pick == pickClosest {
		from := span.Start
		if o.pick == pickClosest {
			from = max(from, t)
		}
		if r := s.right.Ceil(o.right.rows, from); r != nil && r.At < span.End {
			return o.passed(r.At)
		}
	}
	return o.closes(c, window.Left, t, span)
}

// passed returns the watermark from which an event at t would be late.
func (o *picking) passed(t window.Time) window.Time { return t.Add(1).Add(o.Grace) }

// settle gives the result of a left row.
func (o *picking) settle(c *Call, s *lines, t window.Time, span window.Span, row Row) {
	if o.pick == pickAll {
		o.settleAll(c, s, t, span, row)
		return
	}
	var picked Row
	if r := o.choose(s, t, span); r != nil && !o.isDelete(r.Value()) {
		picked = r.Value()
	}
	o.left.emitPicked(c, t, span, row, picked)
}

// choose returns the right row that the left row at t picks, or nil.
func (o *picking) choose(s *lines, t window.Time, span window.Span) *timeline.Item {
	candidate := func(r *timeline.Item) *timeline.Item {
		if r == nil || !span.Contains(r.At) {
			return nil
		}
		return r
	}
	switch o.pick {
	case pickLatest:
		return candidate(s.right.Floor(o.right.rows, span.End.Sub(1)))
	case pickEarliest:
		return candidate(s.right.Ceil(o.right.rows, span.Start))
	}
	below := candidate(s.right.Floor(o.right.rows, min(t, span.End.Sub(1))))
	above := candidate(s.right.Ceil(o.right.rows, max(t+1, span.Start)))
	if below == nil || above != nil && uint64(above.At-t) < uint64(t-below.At) { // unsigned, any distance fits
		return above
	}
	return below
}

func (o *picking) addRight(c *Call, s *lines, row Row) Outcome {
	t, span := c.Time, c.Spans[0]
	waiting := s.left.Ceil(o.left.rows, span.Start) // the first left row that has this one as a candidate
	if waiting != nil && waiting.At >= span.End {
		waiting = nil
	}
	expires := o.closes(c, window.Right, t, span)
	if expires <= c.watermark && waiting == nil {
		return Outcome(0).with(Empty, s.empty())
	}
	if first := s.right.First(); o.onlyFirst && first != nil {
		if first.At <= t {
			return 0
		}
		c.Added -= s.right.DropThrough(o.right.rows, window.Max)
	}
	if waiting != nil && (o.pick == pickEarliest || o.pick == pickClosest && waiting.At <= t) {
		c.wake(o.passed(t), waiting.At)
	}
	supersedes := o.supersedes(t, span)
	if supersedes <= c.watermark {
		// Only a table's version can be so old. If the host's timers are behind, left rows that were
		// settled before it came are still here, and they must not see it.
		o.settleDue(c, s, c.watermark)
	}
	s.right.Add(o.right.rows, t, false, row)
	c.Added++
	o.watch(c, s, row, supersedes, expires)
	if supersedes <= c.watermark {
		o.dropRight(c, s, c.watermark)
		c.Wake = min(c.Wake, o.Due(c, State(s))) // the next version may be the one that has a predecessor now
	}
	return Changed.with(Empty, s.empty())
}

// watch asks for the timers that drop a new right row, and the rows before it.
func (o *picking) watch(c *Call, s *lines, row Row, supersedes, expires window.Time) {
	// Where timers are listed, a row that comes later but lies earlier relies on this timer too.
	if o.pick.replaces() && supersedes > c.watermark && (c.ListsTimers || s.right.Len() > 1) {
		c.cleanUp(supersedes)
	}
	// A row that has expired already goes with the left row that needs it.
	if drop := o.right.slack.dropTime(c, expires); drop > c.watermark {
		c.cleanUp(drop)
	}
	if forgotten := o.forgets(c.Time, row); forgotten > c.watermark && forgotten != window.Max {
		c.cleanUp(forgotten)
	}
}

// supersedes returns the watermark from which no left row picks a right row before the one at t, if the pick replaces.
func (o *picking) supersedes(t window.Time, span window.Span) window.Time {
	return o.passed(max(t, span.Start))
}

// forgets returns the watermark at which a table forgets the version at t. It is Max unless that is a delete.
func (o *picking) forgets(t window.Time, row Row) window.Time {
	if o.History == window.Forever || !o.isDelete(row) {
		return window.Max
	}
	return t.Add(o.History).Add(o.Grace)
}

func (o *picking) Fire(c *Call, state State, now window.Time) Outcome {
	s := (*lines)(state)
	had := c.Added
	o.settleDue(c, s, now)
	if !c.Paused { // the left rows that are still to be settled need their right rows
		o.dropRight(c, s, now)
	}
	return Outcome(0).with(Changed, c.Added != had).with(Empty, s.empty())
}

func (o *picking) settleDue(c *Call, s *lines, now window.Time) {
	s.left.Walk(o.left.rows, window.Min, window.Max, func(l *timeline.Item, _ bool) timeline.Step {
		span := o.spanOf(c, window.Left, l.At)
		if o.settles(c, s, l.At, span) > now {
			return timeline.Stop
		}
		o.settle(c, s, l.At, span, l.Value())
		c.Added--
		return c.closed()
	})
}

// dropRight drops the right rows that nothing needs at now. The left rows that are due by then have been settled.
func (o *picking) dropRight(c *Call, s *lines, now window.Time) {
	superseded := -1
	if o.pick.replaces() && s.right.Len() > 1 {
		s.right.Walk(o.right.rows, window.Min, window.Max, func(r *timeline.Item, _ bool) timeline.Step {
			if o.supersedes(r.At, o.spanOf(c, window.Right, r.At)) > now {
				return timeline.Stop
			}
			superseded++
			return timeline.Next
		})
	}
	if o.onlyFirst && s.right.Len() > 1 { // they were kept by an earlier run, whose window had a lower limit
		first, at := o.right.rows.New(), s.right.First().At
		o.right.rows.Set(first.Value(), s.right.First().Value())
		c.Added -= s.right.DropThrough(o.right.rows, window.Max) - 1
		s.right.Add(o.right.rows, at, false, first.Value())
	}
	needed := o.neededFrom(c, s)
	s.right.Walk(o.right.rows, window.Min, window.Max, func(r *timeline.Item, _ bool) timeline.Step {
		if superseded <= 0 && o.ends(c, r, needed) > now {
			return timeline.Stop
		}
		superseded--
		c.Added--
		return timeline.Remove
	})
}

// neededFrom returns the earliest time that a waiting left row has in its span, or Max if none waits.
func (o *picking) neededFrom(c *Call, s *lines) window.Time {
	if l := s.left.First(); l != nil {
		return o.spanOf(c, window.Left, l.At).Start
	}
	return window.Max
}

// ends returns when the first right row expires or is forgotten.
func (o *picking) ends(c *Call, r *timeline.Item, needed window.Time) window.Time {
	if o.Versioned || r.At >= needed { // a left row that picks a delete has no partner, and has none without it
		return o.forgets(r.At, r.Value())
	}
	return o.right.slack.dropTime(c, o.closes(c, window.Right, r.At, o.spanOf(c, window.Right, r.At)))
}

func (o *picking) Due(c *Call, state State) window.Time {
	s := (*lines)(state)
	due, needed := window.Max, window.Max
	if l := s.left.First(); l != nil {
		span := o.spanOf(c, window.Left, l.At)
		due, needed = o.settles(c, s, l.At, span), span.Start
	}
	first := true
	s.right.Walk(o.right.rows, window.Min, window.Max, func(r *timeline.Item, _ bool) timeline.Step {
		if first {
			due, first = min(due, o.ends(c, r, needed)), false
			return timeline.Next
		}
		if o.pick.replaces() || o.onlyFirst {
			due = min(due, o.supersedes(r.At, o.spanOf(c, window.Right, r.At)))
		}
		return timeline.Stop
	})
	return due
}

func (o *picking) Inspect(c *Call, state State, visit func(Held)) {
	s := (*lines)(state)
	o.inspect(c, s, o.left, true, func(h Held) {
		h.Closes = o.settles(c, s, h.Time, h.Span)
		visit(h)
	})
	o.inspect(c, s, o.right, false, func(h Held) {
		h.Closes = min(h.Closes, o.forgets(h.Time, h.Value))
		if next := s.right.Ceil(o.right.rows, h.Time+1); next != nil && o.pick.replaces() {
			h.Closes = min(h.Closes, o.supersedes(next.At, o.spanOf(c, window.Right, next.At)))
		}
		visit(h)
	})
}
