package operator

import (
	"math/bits"
	"reflect"
	"time"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/window"
)

// groups is the operator of the grouping shapes, for the rules that keep rows. A span loses no row until it closes,
// except a left one that Semi is done with. So closing can look for the rows with no partner, and they need no mark.
type groups struct {
	*Config
	halves
	tallies *timeline.Type // of the panes
	kind    Kind
	hops    window.Hopping // the window, if it is one
	// waits says that no result comes before a span closes. A session's results name its span, which can still grow.
	waits   bool
	reports bool
}

func newGroups(cfg *Config, h halves, kind Kind) *groups {
	o := &groups{Config: cfg, halves: h, kind: kind}
	o.tallies = timeline.TypeOf[paneValue[tally]]().With(paneCodec(timeline.Codec{Put: putTally, Get: getTally}))
	switch w := cfg.Window.(type) {
	case window.Hopping:
		o.hops = w
	case *window.Hopping:
		o.hops = *w
	}
	o.waits = cfg.Merges || kind == Anti || kind == CoGroup
	o.reports = o.waits || h.left.alone || h.right.alone
	return o
}

func (o *groups) Traits() Traits {
	t := Traits{Type: reflect.TypeFor[groupState](), Layout: GroupsLayout, Reports: o.reports}
	if !o.tumbles {
		t.Pointers = append(t.Pointers, unsafe.Offsetof(groupState{}.off))
	}
	if !o.Merges {
		t.Pointers = append(t.Pointers, linePointers()...)
	}
	if !o.Merges && o.hops.Step == 0 {
		t.Rooms = o.rooms()
	}
	return t
}

func (*groups) Empty(s State) bool { return (*groupState)(s).empty() }
func (*groups) Rows(s State) int   { return (*groupState)(s).rows() }

// current returns a state, whose span it has made longer if Deadline.Wait has grown since the rows came. The key would
// otherwise have two spans, and give results for each. A host that lists timers keeps the old span, as its timer is
// set.
func (o *groups) current(c *Call, state State) *groupState {
	s := (*groupState)(state)
	if o.wait > 0 && s.off == nil && !c.ListsTimers && s.grid.Start == window.Min {
		s.grid.End = max(s.grid.End, c.Anchor.Add(o.wait))
	}
	return s
}

func (o *groups) Add(c *Call, state State, side window.Side, row Row) Outcome {
	s, me := o.current(c, state), o.of(side)
	if o.MaxRows > 0 && o.overflows(s.rows(), len(c.Spans)) {
		return Full.with(Empty, s.empty())
	}
	// A usual event gives its pairs at once, on a Runner, and lies on the grid of a key that has no other spans.
	span := c.Spans[0]
	if o.waits || !me.pairs || c.ListsTimers || len(c.Spans) != 1 || s.off != nil || span != s.grid && !s.onGrid(span) {
		return o.addAny(c, s, me, row)
	}
	s.grid = span
	mine, theirs := s.of(side)
	items, which, few := theirs.Within(me.other.rows, span, false)
	if !few {
		return o.addAny(c, s, me, row)
	}
	for at := o.resultTime(c, span); which != 0; which &= which - 1 {
		if left, right := me.inOrder(row, items.At(bits.TrailingZeros32(which)).Value()); me.passes(left, right) {
			c.emit(at, span, left, right)
		}
	}
	mine.Add(me.rows, c.Time, false, row)
	c.Added++
	c.Wake = span.End.Add(o.Grace)
	return Changed
}

func (o *groups) addAny(c *Call, s *groupState, me *half, row Row) Outcome {
	if o.Anchored {
		s.stretch(&c.Spans[0])
	}
	unshared := o.unshare(c, s)
	where, kept := o.placeOf(s, me, c.Spans), false
	for _, span := range c.Spans {
		switch {
		case o.waits:
		case me.other.once:
			o.release(c, s, span, row)
		default:
			partners := s.members(me.other, span, o.paneFor(s, span))
			if meet(c, o.resultTime(c, span), row, &partners) && me.once {
				continue
			}
		}
		kept = true
		o.open(c, s, span, where)
		if where == ownedByPane {
			me.rows.Set(s.insert(me, where, span, c.Time), row)
		}
	}
	if !kept {
		return Outcome(0).with(Changed, unshared) // it has met a right row, so the state is not empty
	}
	if where != ownedByPane {
		me.rows.Set(s.insert(me, where, window.Span{}, c.Time), row)
	}
	return Changed
}

// placeOf returns where a row with these spans is to lie.
func (o *groups) placeOf(s *groupState, me *half, spans []window.Span) place {
	switch {
	case o.Merges:
		return sharedByPanes
	case len(spans) == 1 && s.onGrid(spans[0]):
		return onGrid
	case len(spans) == 1 || o.hops.Step == 0: // of a user's window, nothing would say when it has changed
		return ownedByPane
	case me.semi && me.where != nil:
		// Such a row can be done with in one span and wait in another. Only a copy for each can say so cheaply.
		return ownedByPane
	}
	return sharedByPanes
}

// unshare gives each pane its own copies of the shared rows, when the window has changed since they came. Otherwise
// spans of the old and the new window would find each other's rows, which they have never been paired with.
// It reports whether it has changed the state.
func (o *groups) unshare(c *Call, s *groupState) bool {
	if s.off == nil || s.off.hops == o.hops {
		return false
	}
	if s.paused != nil { // its bookmark would not hold once the rows have moved
		span, p, _ := s.firstToClose()
		o.close(c, s, span, p)
		o.unshare(c, s)
		return true
	}
	off := s.off
	off.panes.Walk(o.tallies, window.Min, window.Max, func(item *timeline.Item, _ bool) timeline.Step {
		p := paneOf(item)
		if !p.tally().shares {
			return timeline.Next
		}
		rights := s.members(o.right, p.span(), p)
		for _, me := range o.both() {
			off.sides[me.side].shared.Walk(me.rows, p.start, p.end-1, func(it *timeline.Item, _ bool) timeline.Step {
				if !me.semi || !rights.anyPasses(it.Value()) {
					me.rows.Set(s.insert(me, ownedByPane, p.span(), it.At), it.Value())
				}
				return timeline.Next
			})
		}
		p.tally().shares = false
		return timeline.Changed
	})
	for _, me := range o.both() {
		off.sides[me.side].shared.DropThrough(me.rows, window.Max)
	}
	off.hops, off.longest = o.hops, 0
	return true
}

// paneFor returns the pane of a span, or nil. The caller must not change it.
func (o *groups) paneFor(s *groupState, span window.Span) *pane {
	if s.off == nil {
		return nil
	}
	return panes{&s.off.panes, o.tallies}.find(span, timeline.Next)
}

// open counts one more row in a span, and asks for the span's timer if it is new.
func (o *groups) open(c *Call, s *groupState, span window.Span, where place) {
	c.Added++
	if where == onGrid {
		s.grid = span
		if !c.ListsTimers || !holdsAny(&s.left, o.left, span) && !holdsAny(&s.right, o.right, span) {
			o.wakeFor(c, span, o.reports)
		}
		return
	}
	if s.off == nil {
		s.off = &offGrid{hops: o.hops}
	}
	p := panes{&s.off.panes, o.tallies}.open(o.Config, c, span, mergeTallies, o.reports)
	p.tally().rows++
	s.off.rows++
	if where == sharedByPanes {
		p.tally().shares, s.off.longest = true, max(s.off.longest, length(p.span()))
	}
}

func holdsAny(line *timeline.Line, me *half, span window.Span) bool {
	first := line.Ceil(me.rows, span.Start)
	return first != nil && first.At < span.End
}

// meet gives the pairs of a row with its partners, or its result under Semi, and reports whether any partner passed.
func meet(c *Call, at window.Time, row Row, partners *members) (met bool) {
	me := partners.other
	partners.each(func(_ window.Time, partner Row, _ place) timeline.Step {
		left, right := me.inOrder(row, partner)
		if !me.passes(left, right) {
			return timeline.Next
		}
		met = true
		if me.pairs {
			c.emit(at, partners.span, left, right)
		} else if me.semi {
			c.emit(at, partners.span, left, nil)
		}
		if !me.pairs || c.Stopped {
			return timeline.Stop
		}
		return timeline.Next
	})
	return met
}

// release gives the results of a span's left rows for which a new right row is the first partner under Semi.
func (o *groups) release(c *Call, s *groupState, span window.Span, row Row) {
	p, fromPane := o.paneFor(s, span), 0
	lefts, earlier := s.members(o.left, span, p), s.members(o.right, span, p)
	lefts.each(func(_ window.Time, left Row, where place) timeline.Step {
		if where == sharedByPanes && earlier.anyPasses(left) { // it stays for its other spans
			if o.left.where == nil { // then that partner has released all the others too
				return timeline.Stop
			}
			return timeline.Next
		}
		if !o.left.passes(left, row) {
			return timeline.Next
		}
		c.emit(o.resultTime(c, span), span, left, nil)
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
		panes{&s.off.panes, o.tallies}.find(span, timeline.Changed).tally().rows -= fromPane
		s.off.rows -= fromPane
		c.Added -= fromPane
	}
}

func (o *groups) Due(c *Call, s State) window.Time {
	span, _, _ := o.current(c, s).firstToClose()
	return span.End.Add(o.Grace)
}

func (o *groups) Inspect(c *Call, s State, visit func(Held)) {
	o.inspect(o.current(c, s), o.left, o.waits || o.left.alone, visit)
	o.inspect((*groupState)(s), o.right, o.waits && o.kind != Anti || o.right.alone, visit)
}

// inspect shows the rows of a side. A shared row is shown once, with the last of its spans.
func (o *groups) inspect(s *groupState, me *half, reports bool, visit func(Held)) {
	var sooner time.Duration
	show := func(t window.Time, span window.Span, row Row) timeline.Step {
		visit(Held{
			Side: me.side, Time: t, Span: span, Value: row,
			Closes: span.End.Add(o.Grace), Sooner: sooner, Reports: reports,
		})
		return timeline.Next
	}
	grid, _ := s.of(me.side)
	grid.Walk(me.rows, window.Min, window.Max, func(item *timeline.Item, _ bool) timeline.Step {
		return show(item.At, s.cell(item.At), item.Value())
	})
	if s.off == nil {
		return
	}
	off := &s.off.sides[me.side]
	off.owned.Walk(me.owned, window.Min, window.Max, func(item *timeline.Item, _ bool) timeline.Step {
		owned := ownedOf(item)
		return show(owned.time, owned.span(), owned.row())
	})
	off.shared.Walk(me.rows, window.Min, window.Max, func(item *timeline.Item, _ bool) timeline.Step {
		var last window.Span
		sooner = 0
		through := item.At + window.Time(min(s.off.longest, length(window.Span{Start: item.At, End: window.Max})))
		s.off.panes.Walk(o.tallies, item.At+1, through, func(p *timeline.Item, _ bool) timeline.Step {
			if span := paneOf(p).span(); span.Contains(item.At) && paneOf(p).tally().shares {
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
		return show(item.At, last, item.Value())
	})
}
