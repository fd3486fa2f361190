package operator

import (
	"cmp"
	"math/bits"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/window"
)

// groups is the operator of the grouping shapes, for the rules that keep rows. A span loses no row until it closes,
// except a left one that Semi is done with. So closing can look for the rows with no partner, and they need no mark.
type groups[L, R any] struct {
	*Config
	halves[L, R]
	groupCodecs[L, R]
	kind Kind
	hops window.Hopping // the window, if it is one
	// waits says that no result comes before a span closes. A session's results name its span, which can still grow.
	waits   bool
	reports bool
}

// A Group is the rows of a span that CoGroup closes, in order of time and then of arrival.
type Group[L, R any] struct {
	Left  []L
	Right []R
}

// NewGroups returns the operator of a rule other than a fold under a grouping shape.
func NewGroups[L, R any](cfg *Config, rule Rule[L, R]) Operator[L, R] {
	o := &groups[L, R]{Config: cfg, halves: rule.halves(), kind: rule.Kind}
	o.groupCodecs = newGroupCodecs(o.left.codec, o.right.codec)
	switch w := cfg.Window.(type) {
	case window.Hopping:
		o.hops = w
	case *window.Hopping:
		o.hops = *w
	}
	o.waits = cfg.Merges || rule.Kind == Anti || rule.Kind == CoGroup
	o.reports = o.waits || o.left.alone || o.right.alone
	return o
}

func (o *groups[L, R]) Traits() Traits {
	var s Groups[L, R]
	t := Traits{Type: reflect.TypeOf(s), Layout: GroupsLayout, Reports: o.reports}
	if !o.tumbles {
		t.Pointers = append(t.Pointers, unsafe.Offsetof(s.off))
	}
	if !o.Merges {
		t.Pointers = append(t.Pointers, unsafe.Offsetof(s.left), unsafe.Offsetof(s.right))
	}
	if !o.Merges && o.hops.Step == 0 {
		t.Rooms = []timeline.Room{timeline.RoomFor[L](unsafe.Offsetof(s.left)), timeline.RoomFor[R](unsafe.Offsetof(s.right))}
	}
	return t
}

func (*groups[L, R]) Empty(state State) bool { return (*Groups[L, R])(state).empty() }
func (*groups[L, R]) Rows(state State) int   { return (*Groups[L, R])(state).rows() }

// usual reports whether the event in c gives its pairs at once, on a Runner, and lies on the grid of a key that has no
// other spans. If so it moves the grid to that span.
func (o *groups[L, R]) usual(c *Context, s *Groups[L, R]) bool {
	if o.waits || !o.left.pairs || c.ListsTimers || len(c.Spans) != 1 || s.off != nil || !s.onGrid(c.Spans[0]) {
		return false
	}
	s.grid = c.Spans[0]
	return true
}

// addOnGrid is Left or Right for a usual event, in a plain loop. It does nothing, and returns false, if the partners are too many for that.
func addOnGrid[A, B any](cfg *Config, c *Context, me *half[A, B], mine *timeline.Line[A], theirs *timeline.Line[B], emit emitter[A, B], a *A) bool {
	span := c.Spans[0]
	items, which, ok := theirs.Within(span, false)
	if !ok {
		return false
	}
	for at := cfg.resultTime(c, span); which != 0; which &= which - 1 {
		if b := &items[bits.TrailingZeros32(which)].Value; me.passes(a, b) {
			emit(at, span, a, b)
		}
	}
	*mine.Insert(c.Time, false) = *a
	c.Added++
	c.Wake = span.End.Add(cfg.Grace)
	return true
}

// placeFor returns where the row of the event in c is to lie.
func (o *groups[L, R]) placeFor(c *Context, s *Groups[L, R], side window.Side) place {
	switch {
	case o.Merges:
		return sharedByPanes
	case len(c.Spans) == 1 && s.onGrid(c.Spans[0]):
		return onGrid
	case len(c.Spans) == 1 || o.hops.Step == 0: // of a user's window, nothing would say when it has changed
		return ownedByPane
	case side == window.Left && o.left.semi && o.left.where != nil:
		// Such a row can be done with in one span and wait in another. Only a copy for each can say so cheaply.
		return ownedByPane
	}
	return sharedByPanes
}

// unshare gives each pane its own copies of the shared rows, when the window has changed since they came. Otherwise
// spans of the old and the new window would find each other's rows, which they have never been paired with.
// It reports whether it has changed the state.
func (o *groups[L, R]) unshare(s *Groups[L, R]) bool {
	off := s.off
	if off == nil || off.hops == o.hops {
		return false
	}
	off.panes.Walk(window.Min, window.Max, func(p *timeline.Item[pane[tally]], _ bool) timeline.Step {
		if !p.Value.content.shares {
			return timeline.Next
		}
		span := spanOfPane(p)
		_, rights := s.members(span, &p.Value.content)
		off.left.copyShared(span, func(l *L) bool { return !o.left.semi || !hasPartner(&o.left, l, &rights) })
		off.right.copyShared(span, func(*R) bool { return true })
		p.Value.content.shares = false
		return timeline.Changed
	})
	off.left.shared.DropThrough(window.Max)
	off.right.shared.DropThrough(window.Max)
	off.hops, off.longest = o.hops, 0
	return true
}

func (o *offRows[T]) copyShared(span window.Span, wanted func(*T) bool) {
	o.shared.Walk(span.Start, span.End-1, func(item *timeline.Item[T], _ bool) timeline.Step {
		if wanted(&item.Value) {
			*o.owned.Insert(span.End, false) = owned[T]{span.Start, item.At, item.Value}
		}
		return timeline.Next
	})
}

func (o *groups[L, R]) Left(call *Call[L, R], state State, row *L) Outcome {
	s := (*Groups[L, R])(state)
	c := &call.Context
	if o.MaxRows > 0 && o.overflows(s.rows(), len(c.Spans)) {
		return Full.with(Empty, s.empty())
	}
	if o.usual(c, s) && addOnGrid(o.Config, c, &o.left, &s.left, &s.right, call.Emit, row) {
		return Changed
	}
	unshared := o.unshare(s)
	where, kept := o.placeFor(c, s, window.Left), false
	for _, span := range c.Spans {
		if !o.waits {
			_, partners := s.members(span, s.tallyOf(span))
			if meet(c, &o.left, call.Emit, o.resultTime(c, span), row, &partners) && o.left.once {
				continue
			}
		}
		kept = true
		o.open(c, s, span, where)
		if where == ownedByPane {
			*s.off.left.owned.Insert(span.End, false) = owned[L]{span.Start, c.Time, *row}
		}
	}
	switch {
	case !kept:
		return Outcome(0).with(Changed, unshared) // it has met a right row, so the state is not empty
	case where == onGrid:
		*s.left.Insert(c.Time, false) = *row
	case where == sharedByPanes:
		*s.off.left.shared.Insert(c.Time, false) = *row
	}
	return Changed
}

func (o *groups[L, R]) Right(call *Call[L, R], state State, row *R) Outcome {
	s := (*Groups[L, R])(state)
	c := &call.Context
	if o.MaxRows > 0 && o.overflows(s.rows(), len(c.Spans)) {
		return Full.with(Empty, s.empty())
	}
	if o.usual(c, s) && addOnGrid(o.Config, c, &o.right, &s.right, &s.left, call.EmitMirrored, row) {
		return Changed
	}
	o.unshare(s)
	where := o.placeFor(c, s, window.Right)
	for _, span := range c.Spans {
		o.open(c, s, span, where)
		if !o.waits {
			partners, earlier := s.members(span, s.tallyOf(span))
			if o.left.once {
				o.release(call, s, row, &partners, &earlier)
			} else {
				meet(c, &o.right, call.EmitMirrored, o.resultTime(c, span), row, &partners)
			}
		}
		if where == ownedByPane {
			*s.off.right.owned.Insert(span.End, false) = owned[R]{span.Start, c.Time, *row}
		}
	}
	switch where {
	case onGrid:
		*s.right.Insert(c.Time, false) = *row
	case sharedByPanes:
		*s.off.right.shared.Insert(c.Time, false) = *row
	}
	return Changed
}

func (s *Groups[L, R]) tallyOf(span window.Span) *tally {
	if s.off == nil {
		return nil
	}
	return findPane(&s.off.panes, span, timeline.Next)
}

// open counts one more row in a span, and asks for the span's timer if it is new.
func (o *groups[L, R]) open(c *Context, s *Groups[L, R], span window.Span, where place) {
	c.Added++
	if where == onGrid {
		s.grid = span
		if !c.ListsTimers || !holdsAny(&s.left, span) && !holdsAny(&s.right, span) {
			o.wakeFor(c, span, o.reports)
		}
		return
	}
	if s.off == nil {
		s.off = &offGrid[L, R]{hops: o.hops}
	}
	t, span := openPane(o.Config, c, &s.off.panes, span, mergeTallies, o.reports)
	t.rows++
	s.off.rows++
	if where == sharedByPanes {
		t.shares, s.off.longest = true, max(s.off.longest, length(span))
	}
}

func holdsAny[T any](line *timeline.Line[T], span window.Span) bool {
	first := line.Ceil(span.Start)
	return first != nil && first.At < span.End
}

// meet gives the pairs of a row with its partners, or its result under Semi, and reports whether any partner passed.
func meet[A, B any](c *Context, me *half[A, B], emit emitter[A, B], at window.Time, a *A, partners *members[B]) (met bool) {
	partners.each(func(_ window.Time, b *B, _ place) timeline.Step {
		if !me.passes(a, b) {
			return timeline.Next
		}
		met = true
		if me.pairs {
			emit(at, partners.span, a, b)
		} else if me.semi {
			emit(at, partners.span, a, nil)
		}
		if !me.pairs || c.Stopped {
			return timeline.Stop
		}
		return timeline.Next
	})
	return met
}

// hasPartner reports whether any of the partners passes with a row.
func hasPartner[A, B any](me *half[A, B], a *A, partners *members[B]) (met bool) {
	partners.each(func(_ window.Time, b *B, _ place) timeline.Step {
		met = me.passes(a, b)
		if met {
			return timeline.Stop
		}
		return timeline.Next
	})
	return met
}

// release gives the results of the left rows for which a new right row is the first partner under Semi.
func (o *groups[L, R]) release(c *Call[L, R], s *Groups[L, R], row *R, lefts *members[L], earlier *members[R]) {
	span, fromPane := lefts.span, 0
	lefts.each(func(_ window.Time, l *L, where place) timeline.Step {
		if where == sharedByPanes && hasPartner(&o.left, l, earlier) { // it stays for its other spans
			if o.left.where == nil { // then that partner has released all the others too
				return timeline.Stop
			}
			return timeline.Next
		}
		if !o.left.passes(l, row) {
			return timeline.Next
		}
		c.Emit(o.resultTime(&c.Context, span), span, l, nil)
		if where == onGrid {
			c.Added--
		} else {
			fromPane++
		}
		if where == sharedByPanes {
			return timeline.Next
		}
		return timeline.Remove
	})
	if fromPane > 0 {
		findPane(&s.off.panes, span, timeline.Changed).rows -= fromPane
		s.off.rows -= fromPane
		c.Added -= fromPane
	}
}

func (o *groups[L, R]) Fire(c *Call[L, R], state State, now window.Time) (outcome Outcome) {
	s := (*Groups[L, R])(state)
	for {
		span, t, ok := s.firstToClose()
		if !ok || span.End.Add(o.Grace) > now {
			return outcome.with(Empty, !ok)
		}
		if o.reports {
			o.report(c, s, span, t)
		}
		c.Added -= s.drop(span, t != nil, o.Merges)
		outcome = Changed
	}
}

// report gives the results that a span has when it closes.
func (o *groups[L, R]) report(call *Call[L, R], s *Groups[L, R], span window.Span, t *tally) {
	c := &call.Context
	at := o.resultTime(c, span)
	lefts, rights := s.members(span, t)
	if o.kind == CoGroup {
		call.EmitWhole(at, span, &Group[L, R]{inTimeOrder(&lefts), inTimeOrder(&rights)})
		return
	}
	if o.waits && o.kind != Anti {
		lefts.each(func(_ window.Time, l *L, _ place) timeline.Step {
			meet(c, &o.left, call.Emit, at, l, &rights)
			return timeline.Next
		})
	}
	reportAlone(&o.left, call.Emit, at, &lefts, &rights)
	reportAlone(&o.right, call.EmitMirrored, at, &rights, &lefts)
}

func reportAlone[A, B any](me *half[A, B], emit emitter[A, B], at window.Time, rows *members[A], partners *members[B]) {
	if !me.alone || me.where == nil && partners.any() {
		return
	}
	rows.each(func(_ window.Time, a *A, _ place) timeline.Step {
		if me.where == nil || !hasPartner(me, a, partners) {
			emit(at, rows.span, a, nil)
		}
		return timeline.Next
	})
}

// inTimeOrder returns the rows in a new slice, which the rule may keep.
func inTimeOrder[T any](m *members[T]) (rows []T) {
	var room [8]placed
	order, sorted := room[:0], true
	m.each(func(t window.Time, row *T, _ place) timeline.Step {
		sorted = sorted && (len(order) == 0 || order[len(order)-1].at <= t)
		order, rows = append(order, placed{t, len(rows)}), append(rows, *row)
		return timeline.Next
	})
	if sorted {
		return rows
	}
	sortPlaced(order)
	ordered := make([]T, len(rows))
	for i, p := range order {
		ordered[i] = rows[p.index]
	}
	return ordered
}

// A placed stands for a row while it is sorted, so that the sort is compiled once and not for each type of row.
type placed struct {
	at    window.Time
	index int
}

//go:noinline
func sortPlaced(order []placed) {
	slices.SortStableFunc(order, func(a, b placed) int { return cmp.Compare(a.at, b.at) })
}

func (o *groups[L, R]) Due(_ *Call[L, R], state State) window.Time {
	s := (*Groups[L, R])(state)
	span, _, _ := s.firstToClose()
	return span.End.Add(o.Grace)
}

func (o *groups[L, R]) Inspect(_ *Call[L, R], state State, visit func(Held)) {
	s := (*Groups[L, R])(state)
	var left *offRows[L]
	var right *offRows[R]
	if s.off != nil {
		left, right = &s.off.left, &s.off.right
	}
	inspectSide(o.Config, s, window.Left, o.waits || o.left.alone, &s.left, left, visit)
	inspectSide(o.Config, s, window.Right, o.waits && o.kind != Anti || o.right.alone, &s.right, right, visit)
}

// inspectSide shows the rows of a side. A shared row is shown once, with the last of its spans.
func inspectSide[T, L, R any](cfg *Config, s *Groups[L, R], side window.Side, reports bool, grid *timeline.Line[T], off *offRows[T], visit func(Held)) {
	var sooner time.Duration
	show := func(t window.Time, span window.Span, row *T) timeline.Step {
		visit(Held{Side: side, Time: t, Span: span, Closes: span.End.Add(cfg.Grace), Sooner: sooner, Reports: reports, Value: row})
		return timeline.Next
	}
	grid.Walk(window.Min, window.Max, func(item *timeline.Item[T], _ bool) timeline.Step {
		return show(item.At, s.cell(item.At), &item.Value)
	})
	if off == nil {
		return
	}
	off.owned.Walk(window.Min, window.Max, func(item *timeline.Item[owned[T]], _ bool) timeline.Step {
		return show(item.Value.time, window.Span{Start: item.Value.start, End: item.At}, &item.Value.row)
	})
	off.shared.Walk(window.Min, window.Max, func(item *timeline.Item[T], _ bool) timeline.Step {
		var last window.Span
		sooner = 0
		through := item.At + window.Time(min(s.off.longest, length(window.Span{Start: item.At, End: window.Max})))
		s.off.panes.Walk(item.At+1, through, func(p *timeline.Item[pane[tally]], _ bool) timeline.Step {
			if span := spanOfPane(p); span.Contains(item.At) && p.Value.content.shares {
				if last != (window.Span{}) {
					sooner += time.Duration(span.End - last.End)
				}
				last = span
			}
			return timeline.Next
		})
		if last == (window.Span{}) { // its spans have closed, and it goes with the next that does
			return timeline.Next
		}
		return show(item.At, last, &item.Value)
	})
}
