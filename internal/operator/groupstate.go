package operator

import (
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/window"
)

// A groupState is a key's state under the grouping shapes, for the rules that keep rows.
//
// Most such keys need only a grid: spans of one length that follow each other without a gap, as those of Tumbling do.
// A row's time then says which span it is in, so the spans need not be listed. Any other span is a pane in an offGrid.
type groupState struct {
	lines             // the rows on the grid
	grid  window.Span // any one span of the grid; it has no meaning while the grid has no rows
	off   *offGrid
	// paused says how far the span that ends first has been reported. It is nil unless a close has paused within that.
	paused *bookmark
}

// offGrid has the spans that are not on a key's grid, and their rows.
type offGrid struct {
	panes   timeline.Line // their contents are tallies
	rows    int           // the sum of theirs
	longest uint64        // the length of the longest span that has had a shared row
	// hops is the window under which the shared rows came. It is zero for sessions.
	hops  window.Hopping
	sides [2]offRows
}

// A tally is the content of a pane of an offGrid.
type tally struct {
	rows   int
	shares bool // the shared rows that its span contains are its own
}

func (p *pane) tally() *tally { return (*tally)(p.content()) }

func mergeTallies(earlier, later timeline.Value) {
	a, b := (*tally)(earlier), (*tally)(later)
	*a = tally{a.rows + b.rows, a.shares || b.shares}
}

// offRows are the rows of one side that are not on the grid.
type offRows struct {
	// shared rows belong to every sharing pane that contains their time. So under Hopping a row is stored once,
	// however many spans it has, and sessions merge without moving any.
	shared timeline.Line
	// owned rows belong to a single pane, and lie at its End.
	owned timeline.Line
}

// An ownedItem is an item of offRows.owned. Its row follows it in memory.
type ownedItem struct {
	pane
	time window.Time // of the row
}

// An ownedRow is the value of an ownedItem.
type ownedRow[T any] struct {
	_     [0]func() // spares the compiler a function that compares them
	Times ownedTimes
	Row   T
}

type ownedTimes struct{ start, time window.Time }

func ownedOf(item *timeline.Item) *ownedItem { return (*ownedItem)(unsafe.Pointer(item)) }

func (o *ownedItem) row() Row { return unsafe.Add(unsafe.Pointer(o), unsafe.Sizeof(*o)) }

// A place says where a row lies. A span's rows are visited in this order.
type place uint8

const (
	ownedByPane place = iota
	onGrid
	sharedByPanes
)

// insert adds a zero row of a side at t. An owned one belongs to the span.
func (s *groupState) insert(me *half, where place, span window.Span, t window.Time) Row {
	switch where {
	case onGrid:
		line, _ := s.of(me.side)
		return line.Insert(me.rows, t, false).Value()
	case sharedByPanes:
		return s.off.sides[me.side].shared.Insert(me.rows, t, false).Value()
	}
	item := ownedOf(s.off.sides[me.side].owned.Insert(me.owned, span.End, false))
	item.start, item.time = span.Start, t
	return item.row()
}

func length(span window.Span) uint64 { return uint64(span.End - span.Start) } // unsigned, any length fits

func (s *groupState) empty() bool { return s.off == nil && s.lines.empty() }

func (s *groupState) rows() int {
	if s.off != nil {
		return s.lines.rows() + s.off.rows
	}
	return s.lines.rows()
}

// cell returns the span of the grid that contains t.
func (s *groupState) cell(t window.Time) window.Span {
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
func (s *groupState) onGrid(span window.Span) bool {
	// A neighbour is known without a division.
	return span == s.grid || s.lines.empty() || length(span) == length(s.grid) &&
		(span.Start == s.grid.End || span.End == s.grid.Start || s.cell(span.Start) == span)
}

// stretch makes one span of an event's and the one that its key has open, for a window that gives a key only one.
// The two differ if the window has changed since the key opened, and each would then give results of its own.
func (s *groupState) stretch(span *window.Span) {
	if *span != s.grid && !s.lines.empty() && s.paused == nil {
		s.grid = window.Span{Start: min(s.grid.Start, span.Start), End: max(s.grid.End, span.End)}
		*span = s.grid
	}
}

// firstToClose returns the open span that ends first, if there is one, and its pane, if it has one.
func (s *groupState) firstToClose() (span window.Span, p *pane, ok bool) {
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
		if p := paneOf(s.off.panes.First()); !ok || p.end <= span.End {
			return p.span(), p, true
		}
	}
	return span, nil, ok
}

// members are the rows of one side in one span, wherever they lie.
type members struct {
	*half
	span   window.Span
	grid   *timeline.Line // nil if the span is not on the grid
	off    *offRows       // nil if the span has no pane
	shares bool
}

// members returns a side's rows in a span. p is the span's pane, or nil.
func (s *groupState) members(me *half, span window.Span, p *pane) members {
	m := members{half: me, span: span}
	if s.onGrid(span) {
		m.grid, _ = s.of(me.side)
	}
	if p != nil {
		m.off, m.shares = &s.off.sides[me.side&1], p.tally().shares
	}
	return m
}

// A visitor is shown a member. It may return timeline.Stop and, for a row that is not shared, timeline.Remove.
type visitor = func(t window.Time, row Row, where place) timeline.Step

func (m *members) each(f visitor) { m.eachFrom(ownedByPane, window.Min, f) }

// eachFrom leaves out the rows of the places before first, and those of that place that lie before a time.
func (m *members) eachFrom(first place, from window.Time, f visitor) {
	var last timeline.Step
	inTimeOrder := func(line *timeline.Line, where place) {
		start := m.span.Start
		if where == first {
			start = max(start, from)
		}
		line.Walk(m.rows, start, m.span.End-1, func(item *timeline.Item, _ bool) timeline.Step {
			last = f(item.At, item.Value(), where)
			return last
		})
	}
	if m.off != nil && first == ownedByPane {
		m.off.owned.Walk(m.owned, m.span.End, m.span.End, func(item *timeline.Item, _ bool) timeline.Step {
			owned := ownedOf(item)
			if owned.start != m.span.Start {
				return timeline.Next
			}
			last = f(owned.time, owned.row(), ownedByPane)
			return last
		})
	}
	if m.grid != nil && first <= onGrid && last&timeline.Stop == 0 {
		inTimeOrder(m.grid, onGrid)
	}
	if m.shares && last&timeline.Stop == 0 {
		inTimeOrder(&m.off.shared, sharedByPanes)
	}
}

func (m *members) any() (found bool) {
	m.each(func(window.Time, Row, place) timeline.Step {
		found = true
		return timeline.Stop
	})
	return found
}

// anyPasses reports whether any of the members may meet a row of the other side.
func (m *members) anyPasses(row Row) (met bool) {
	m.each(func(_ window.Time, member Row, _ place) timeline.Step {
		met = m.passes(m.inOrder(member, row))
		if met {
			return timeline.Stop
		}
		return timeline.Next
	})
	return met
}
