package operator

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/window"
)

// This file closes the spans of a groupState.

func (o *groups) Fire(c *Call, state State, now window.Time) (outcome Outcome) {
	s := o.current(c, state)
	for {
		span, p, ok := s.firstToClose()
		if !ok || span.End.Add(o.Grace) > now || outcome == Changed && c.Pauses() {
			return outcome.with(Empty, !ok)
		}
		o.close(c, s, span, p)
		outcome = Changed
	}
}

// close gives the results of the span that firstToClose has returned and removes it, unless c pauses part-way.
func (o *groups) close(c *Call, s *groupState, span window.Span, p *pane) {
	if !o.reports || o.report(c, s, span, p) {
		s.paused = nil
		c.Added -= o.drop(s, span, p != nil)
	}
}

// A pass is one of the walks over a span's rows that give its results. They come in this order.
type pass uint8

const (
	leftWithPartners pass = iota
	leftAlone
	rightAlone
)

// A bookmark is the last row whose results are out. Rows cannot simply be removed as they are reported, because
// a later pass, or another span, may still need them.
type bookmark struct {
	pass  pass
	where place
	at    window.Time // of the row, or Min for an owned one, as those are not in order of time
	count int         // the rows that are done, of those that have the same pass, place and time
}

// report gives the results that a span has when it closes, and reports whether it has come to their end.
func (o *groups) report(c *Call, s *groupState, span window.Span, p *pane) (done bool) {
	at := o.resultTime(c, span)
	lefts, rights := s.members(o.left, span, p), s.members(o.right, span, p)
	if o.kind == CoGroup {
		c.group = [2][]Row{lefts.appendInTimeOrder(c.group[0]), rights.appendInTimeOrder(c.group[1])}
		c.emit(at, span, unsafe.Pointer(&c.group[0]), unsafe.Pointer(&c.group[1]))
		c.group = [2][]Row{emptied(c.group[0]), emptied(c.group[1])}
		return true
	}
	if o.waits && o.kind != Anti {
		if !s.reportEach(c, leftWithPartners, &lefts, func(left Row) { meet(c, at, left, &rights) }) {
			return false
		}
	}
	return s.reportAlone(c, leftAlone, at, &lefts, &rights) && s.reportAlone(c, rightAlone, at, &rights, &lefts)
}

func (s *groupState) reportAlone(c *Call, pass pass, at window.Time, rows, partners *members) (done bool) {
	if !rows.alone || rows.where == nil && partners.any() {
		return true
	}
	return s.reportEach(c, pass, rows, func(row Row) {
		if rows.where == nil || !partners.anyPasses(row) {
			rows.emitAlone(c, at, rows.span, row)
		}
	})
}

// reportEach calls report for the rows that come after the state's bookmark. If c pauses, it sets a new one.
func (s *groupState) reportEach(c *Call, pass pass, rows *members, report func(Row)) (done bool) {
	start := bookmark{pass: pass, at: window.Min}
	switch {
	case s.paused == nil || s.paused.pass < pass:
	case s.paused.pass > pass:
		return true
	default:
		start = *s.paused
	}
	here, skip := bookmark{pass, start.where, start.at, 0}, start.count
	rows.eachFrom(start.where, start.at, func(t window.Time, row Row, where place) timeline.Step {
		if where == ownedByPane {
			t = window.Min
		}
		if where != here.where || t != here.at {
			here, skip = bookmark{pass, where, t, 0}, 0
		}
		here.count++
		if here.count <= skip {
			return timeline.Next
		}
		report(row)
		if c.Pauses() {
			s.paused = new(here)
			return timeline.Stop
		}
		return timeline.Next
	})
	return !c.Paused
}

// appendInTimeOrder appends the members to the empty rows, in order of time and then of arrival.
func (m *members) appendInTimeOrder(rows []Row) []Row {
	last, sorted := window.Min, true
	m.each(func(t window.Time, row Row, _ place) timeline.Step {
		rows, last, sorted = append(rows, row), t, sorted && last <= t
		return timeline.Next
	})
	if sorted {
		return rows
	}
	type timed struct {
		at  window.Time
		row Row
	}
	order := make([]timed, 0, len(rows))
	m.each(func(t window.Time, row Row, _ place) timeline.Step {
		order = append(order, timed{t, row})
		return timeline.Next
	})
	slices.SortStableFunc(order, func(a, b timed) int { return cmp.Compare(a.at, b.at) })
	for i := range order {
		rows[i] = order[i].row
	}
	return rows
}

// emptied returns a scratch slice for its next use. One that has grown large is let go.
func emptied(rows []Row) []Row {
	if cap(rows) > 4096 {
		return nil
	}
	clear(rows)
	return rows[:0]
}

// drop removes the span that firstToClose has returned, and returns the number of rows that it counted.
func (o *groups) drop(s *groupState, span window.Span, hasPane bool) (rows int) {
	if !hasPane || s.onGrid(span) { // no span of the grid ends earlier, so its rows are the first
		rows = s.left.DropThrough(o.left.rows, span.End-1) + s.right.DropThrough(o.right.rows, span.End-1)
	}
	if !hasPane {
		return rows
	}
	off := s.off
	off.panes.Walk(o.tallies, window.Min, window.Max, func(item *timeline.Item, _ bool) timeline.Step {
		rows += paneOf(item).tally().rows
		off.rows -= paneOf(item).tally().rows
		return timeline.Remove | timeline.Stop
	})
	unshared := window.Max // no open pane contains this time or an earlier one
	switch next := off.panes.First(); {
	case next == nil:
		s.off = nil
	case o.Merges:
		unshared = span.End - 1
	case off.longest < length(window.Span{Start: window.Min, End: next.At}):
		unshared = next.At - window.Time(off.longest) - 1
	default:
		unshared = window.Min
	}
	// Rows are removed even when the whole offGrid goes, since that is what deletes their pages.
	for _, me := range o.both() {
		off.sides[me.side].shared.DropThrough(me.rows, unshared)
		off.sides[me.side].owned.Walk(me.owned, span.End, span.End, func(item *timeline.Item, _ bool) timeline.Step {
			if ownedOf(item).start != span.Start {
				return timeline.Next
			}
			return timeline.Remove
		})
	}
	return rows
}
