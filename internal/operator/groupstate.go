package operator

import (
	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/window"
)

// Groups is a key's state under the grouping shapes, for the rules that keep rows.
//
// Most such keys need only a grid: spans of one length that follow each other without a gap, as those of Tumbling do. A row's
// time then says which span it is in, so the spans need not be listed. Any other span is a pane in an offGrid.
type Groups[L, R any] struct {
	left  timeline.Line[L]
	right timeline.Line[R]
	grid  window.Span // any one span of the grid; it has no meaning while the grid has no rows
	off   *offGrid[L, R]
}

// offGrid has the spans that are not on a key's grid, and their rows.
type offGrid[L, R any] struct {
	panes   timeline.Line[pane[tally]]
	rows    int    // the sum of theirs
	longest uint64 // the length of the longest span that has had a shared row
	// hops is the window under which the shared rows came. It is zero for sessions.
	hops  window.Hopping
	left  offRows[L]
	right offRows[R]
}

// A tally is the content of a pane of an offGrid.
type tally struct {
	rows   int
	shares bool // the shared rows that its span contains are its own
}

func mergeTallies(a, b tally) tally { return tally{a.rows + b.rows, a.shares || b.shares} }

// offRows are the rows of one side that are not on the grid.
type offRows[T any] struct {
	// shared rows belong to every sharing pane that contains their time. So under Hopping a row is stored once,
	// however many spans it has, and sessions merge without moving any.
	shared timeline.Line[T]
	// owned rows belong to a single pane, and lie at its End.
	owned timeline.Line[owned[T]]
}

type owned[T any] struct {
	start, time window.Time // of the pane, and of the row
	row         T
}

func length(span window.Span) uint64 { return uint64(span.End - span.Start) } // unsigned, any length fits

func (s *Groups[L, R]) gridEmpty() bool { return s.left.Empty() && s.right.Empty() }
func (s *Groups[L, R]) empty() bool     { return s.off == nil && s.gridEmpty() }

func (s *Groups[L, R]) rows() int {
	rows := s.left.Len() + s.right.Len()
	if s.off != nil {
		rows += s.off.rows
	}
	return rows
}

// cell returns the span of the grid that contains t.
func (s *Groups[L, R]) cell(t window.Time) window.Span {
	if s.grid.Contains(t) {
		return s.grid
	}
	size := length(s.grid)
	var age uint64 // of t in its span
	switch back := uint64(s.grid.Start - t - 1); {
	case t >= s.grid.Start:
		age = uint64(t-s.grid.Start) % size
	case back < size:
		age = size - 1 - back
	default:
		age = size - 1 - back%size
	}
	toEnd := min(size-age, length(window.Span{Start: t, End: window.Max}))
	return window.Span{Start: t - window.Time(age), End: t + window.Time(toEnd)}
}

// onGrid reports whether a span is one of the grid's. An empty grid takes any span, and starts again from it.
func (s *Groups[L, R]) onGrid(span window.Span) bool {
	return span == s.grid || s.gridEmpty() || length(span) == length(s.grid) &&
		(span.Start == s.grid.End || span.End == s.grid.Start || s.cell(span.Start) == span) // the neighbours need no division
}

// firstToClose returns the open span that ends first, if there is one, and its pane's tally, if it has a pane.
func (s *Groups[L, R]) firstToClose() (span window.Span, t *tally, ok bool) {
	earliest := window.Max
	if l := s.left.First(); l != nil {
		earliest = l.At
	}
	if r := s.right.First(); r != nil {
		earliest = min(earliest, r.At)
	}
	if earliest != window.Max {
		span, ok = s.cell(earliest), true
	}
	if s.off != nil {
		if p := s.off.panes.First(); !ok || p.At <= span.End {
			return spanOfPane(p), &p.Value.content, true
		}
	}
	return span, nil, ok
}

// members are the rows of one side in one span, wherever they lie.
type members[T any] struct {
	span   window.Span
	grid   *timeline.Line[T] // nil if the span is not on the grid
	off    *offRows[T]       // nil if the span has no pane
	shares bool
}

// members returns the rows of a span. t is the tally of its pane, or nil.
func (s *Groups[L, R]) members(span window.Span, t *tally) (members[L], members[R]) {
	left, right := members[L]{span: span}, members[R]{span: span}
	if s.onGrid(span) {
		left.grid, right.grid = &s.left, &s.right
	}
	if t != nil {
		left.off, right.off = &s.off.left, &s.off.right
		left.shares, right.shares = t.shares, t.shares
	}
	return left, right
}

// A place says where a member lies.
type place uint8

const (
	onGrid place = iota
	ownedByPane
	sharedByPanes
)

// each calls f for the rows until it returns timeline.Stop. f may return timeline.Remove for a row that is not shared.
func (m *members[T]) each(f func(t window.Time, row *T, where place) timeline.Step) {
	var last timeline.Step
	inTimeOrder := func(line *timeline.Line[T], where place) {
		line.Walk(m.span.Start, m.span.End-1, func(item *timeline.Item[T], _ bool) timeline.Step {
			last = f(item.At, &item.Value, where)
			return last
		})
	}
	if m.off != nil {
		m.off.owned.Walk(m.span.End, m.span.End, func(item *timeline.Item[owned[T]], _ bool) timeline.Step {
			if item.Value.start != m.span.Start {
				return timeline.Next
			}
			last = f(item.Value.time, &item.Value.row, ownedByPane)
			return last
		})
	}
	if m.grid != nil && last&timeline.Stop == 0 {
		inTimeOrder(m.grid, onGrid)
	}
	if m.shares && last&timeline.Stop == 0 {
		inTimeOrder(&m.off.shared, sharedByPanes)
	}
}

func (m *members[T]) any() (found bool) {
	m.each(func(window.Time, *T, place) timeline.Step {
		found = true
		return timeline.Stop
	})
	return found
}

// drop removes the span that firstToClose has returned, and returns the number of rows that it counted.
func (s *Groups[L, R]) drop(span window.Span, hasPane, merges bool) (rows int) {
	if !hasPane || s.onGrid(span) { // no span of the grid ends earlier, so its rows are the first
		rows = s.left.DropThrough(span.End-1) + s.right.DropThrough(span.End-1)
	}
	if !hasPane {
		return rows
	}
	off := s.off
	off.panes.Walk(window.Min, window.Max, func(p *timeline.Item[pane[tally]], _ bool) timeline.Step {
		rows += p.Value.content.rows
		off.rows -= p.Value.content.rows
		return timeline.Remove | timeline.Stop
	})
	unshared := window.Max // no open pane contains this time or an earlier one
	switch next := off.panes.First(); {
	case next == nil:
		s.off = nil
	case merges:
		unshared = span.End - 1
	case off.longest < length(window.Span{Start: window.Min, End: next.At}):
		unshared = next.At - window.Time(off.longest) - 1
	default:
		unshared = window.Min
	}
	// Rows are removed even when the whole offGrid goes, since that is what deletes their pages.
	off.left.drop(span, unshared)
	off.right.drop(span, unshared)
	return rows
}

func (o *offRows[T]) drop(span window.Span, unshared window.Time) {
	o.shared.DropThrough(unshared)
	o.owned.Walk(span.End, span.End, func(item *timeline.Item[owned[T]], _ bool) timeline.Step {
		if item.Value.start != span.Start {
			return timeline.Next
		}
		return timeline.Remove
	})
}
