package jointest

import (
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// CheckWindow tests w against the contract of its [window.Shape] for events from one time up to, but not
// including, another. It returns an error for the first breach, with the times that show it.
//
// It tries some thousands of times spread over the range, and then the times on both sides of the bounds of
// their spans, where faults gather. So a year is fine for a window of hours or days; for a finer one, also
// check short ranges around the moments that matter, such as a change of the clocks.
func CheckWindow(w window.Window, from, to time.Time) error {
	if w == nil {
		return errors.New("jointest: the window is nil")
	}
	c := windowCheck{w: w, first: max(window.At(from), window.Min+1), last: window.At(to).Sub(1)}
	if c.first > c.last {
		return fmt.Errorf("jointest: the range from %v to %v holds no event time", from, to)
	}
	if err := c.run(); err != nil {
		return fmt.Errorf("jointest: %T breaks the contract of shape %v: %w", w, c.shape, err)
	}
	return nil
}

// spreadTimes is how many times are spread over the range, and spanBudget is how many spans the whole check may gather.
const (
	spreadTimes = 1 << 13
	spanBudget  = 1 << 16
)

type windowCheck struct {
	w           window.Window
	shape       window.Shape
	first, last window.Time
	spans       map[window.Time][2][]window.Span // for each time tried, by side
}

var sides = [...]window.Side{window.Left, window.Right}

func (c *windowCheck) run() error {
	c.shape, c.spans = c.w.Shape(), map[window.Time][2][]window.Span{}
	if err := c.w.Validate(); err != nil {
		return fmt.Errorf("its Validate fails: %w", err)
	}
	check := map[window.Shape]func(window.Event, window.Span) error{
		window.Buckets: c.bucket, window.PerKey: c.perKey, window.Merging: c.merging,
		window.Relative: c.relative, window.Latest: c.picking, window.Earliest: c.picking, window.Closest: c.picking,
		window.Versions: c.versions, window.Current: c.current,
	}[c.shape]
	if check == nil {
		return errors.New("there is no such shape")
	}
	if c.w.Lag() < 0 {
		return fmt.Errorf("its Lag %v is negative", c.w.Lag())
	}
	if err := c.retention(); err != nil {
		return err
	}
	if err := c.gather(); err != nil {
		return err
	}
	times := slices.Sorted(maps.Keys(c.spans))
	for _, t := range times {
		for _, side := range sides {
			e, spans := c.event(side, t), c.spans[t][side]
			if again := c.w.Assign(nil, e); !slices.Equal(spans, again) {
				return fmt.Errorf("its Assign is not pure: a %v event at %v got %v, and later %v",
					side, t, spans, again)
			}
			for _, span := range spans {
				if err := check(e, span); err != nil {
					return fmt.Errorf("a %v event at %v has the span %v, %w", side, t, span, err)
				}
			}
		}
	}
	if got := c.w.Shape(); got != c.shape {
		return fmt.Errorf("its Shape changed to %v", got)
	}
	switch {
	case c.shape == window.Buckets:
		return c.bucketsAreWhole(times)
	case c.spansArePartners():
		return c.boundsNeverFall(times)
	}
	return nil
}

// spansArePartners reports whether, under the window's shape, an event's span is the times that its partners may have.
func (c *windowCheck) spansArePartners() bool {
	return !slices.Contains([]window.Shape{window.Buckets, window.PerKey, window.Merging}, c.shape)
}

// retention checks the method that a window of the shape Versions must have.
func (c *windowCheck) retention() error {
	w, ok := c.w.(interface{ Retention() time.Duration })
	switch {
	case c.shape != window.Versions:
		return nil
	case !ok:
		return errors.New("it has no method Retention() time.Duration")
	case w.Retention() <= 0:
		return fmt.Errorf("its Retention %v is not positive", w.Retention())
	}
	return nil
}

// event returns an event at t. Under PerKey the anchor decides the span, so t serves as that too.
func (c *windowCheck) event(side window.Side, t window.Time) window.Event {
	if c.shape == window.PerKey {
		return window.Event{Side: side, Time: t, Anchor: t}
	}
	return window.Event{Side: side, Time: t}
}

// gather chooses the times to try, and puts their spans in c.spans. It steps through the range by the golden ratio, so
// that the times are evenly spread wherever it stops: a window with very many spans uses up the budget early. After
// each such time it tries the times on both sides of the bounds of one of its spans.
func (c *windowCheck) gather() error {
	width := uint64(c.last - c.first) // wraps to the right value
	budget := spanBudget
	for i := uint64(0); i < spreadTimes && budget > 0; i++ {
		const golden = 0x9E3779B97F4A7C15
		offset, _ := bits.Mul64(i*golden, width+1)
		at := c.first + window.Time(offset)
		if i == 1 {
			at = c.last
		}
		for queue := []window.Time{at}; len(queue) > 0; queue = queue[1:] {
			t := queue[0]
			if _, done := c.spans[t]; done || t < c.first || t > c.last {
				continue
			}
			var both [2][]window.Span
			for _, side := range sides {
				spans, err := c.assign(c.event(side, t))
				if err != nil {
					return fmt.Errorf("for a %v event at %v, %w", side, t, err)
				}
				both[side] = spans
				budget -= len(spans)
				if t == at && len(spans) > 0 {
					s := spans[i%uint64(len(spans))]
					queue = append(queue, s.Start.Sub(1), s.Start, s.End.Sub(1), s.End)
				}
			}
			c.spans[t] = both
		}
	}
	return nil
}

func (c *windowCheck) assign(e window.Event) ([]window.Span, error) {
	mark := window.Span{Start: 2, End: 1}
	got := c.w.Assign([]window.Span{mark}, e)
	if len(got) == 0 || got[0] != mark {
		return nil, errors.New("its Assign does not append to dst")
	}
	got = got[1:]
	switch {
	case len(got) > 1 && c.shape != window.Buckets:
		return nil, fmt.Errorf("its Assign gives %d spans, but only buckets may be several", len(got))
	case len(got) == 0 && c.spansArePartners():
		return nil, errors.New("its Assign gives no span, but every time must have one")
	}
	return got, nil
}

func (c *windowCheck) bucket(e window.Event, s window.Span) error {
	if !s.Contains(e.Time) {
		return errors.New("which does not contain it")
	}
	return nil
}

// bucketsAreWhole checks that each span is given once to every time that was tried in it, on both sides.
func (c *windowCheck) bucketsAreWhole(times []window.Time) error {
	type use struct {
		span window.Span
		at   window.Event
	}
	given := map[use]int{}
	for _, t := range times {
		for _, side := range sides {
			for _, s := range c.spans[t][side] {
				given[use{s, c.event(side, t)}]++
			}
		}
	}
	done := map[window.Span]bool{}
	for _, t := range times {
		for _, s := range slices.Concat(c.spans[t][window.Left], c.spans[t][window.Right]) {
			i, _ := slices.BinarySearch(times, s.Start)
			for ; !done[s] && i < len(times) && times[i] < s.End; i++ {
				for _, side := range sides {
					if n := given[use{s, c.event(side, times[i])}]; n != 1 {
						return fmt.Errorf("an event at %v has the span %v, "+
							"but a %v event at %v is given it %d times, not once", t, s, side, times[i], n)
					}
				}
			}
			done[s] = true
		}
	}
	return nil
}

func (c *windowCheck) perKey(e window.Event, s window.Span) error {
	for _, t := range []window.Time{c.first, s.Start.Sub(1), s.Start, s.End.Sub(1), s.End, c.last} {
		for _, side := range sides {
			other := window.Event{Side: side, Time: min(max(t, window.Min+1), window.Max-1), Anchor: e.Anchor}
			if got := c.w.Assign(nil, other); !slices.Equal(got, []window.Span{s}) {
				return fmt.Errorf("with that time as its anchor, but a %v event at %v with the same anchor has %v",
					side, other.Time, got)
			}
		}
	}
	return c.withinLag(e, s)
}

// withinLag checks that a result which has e's time, and comes when s closes, is no later than Lag says.
// The output watermark relies on that.
func (c *windowCheck) withinLag(e window.Event, s window.Span) error {
	if s.End.Sub(1) > e.Time.Add(c.w.Lag()) {
		return fmt.Errorf("so its result trails End - 1 by more than the Lag of %v", c.w.Lag())
	}
	return nil
}

func (c *windowCheck) merging(e window.Event, s window.Span) error {
	if s.Start != e.Time {
		return errors.New("which does not start at it")
	}
	return c.bucket(e, s)
}

func (c *windowCheck) relative(e window.Event, s window.Span) error {
	if err := c.symmetric(e, s); err != nil {
		return err
	}
	return c.withinLag(e, s)
}

// picking checks a span of a window under which a left event picks one right event. Only left events give
// results, so only their spans must be within the lag. A Lag of Forever goes with spans that have no end.
func (c *windowCheck) picking(e window.Event, s window.Span) error {
	if e.Side == window.Right || c.w.Lag() == window.Forever {
		return c.symmetric(e, s)
	}
	return c.relative(e, s)
}

func (c *windowCheck) versions(e window.Event, s window.Span) error {
	if e.Side == window.Left && s != (window.Span{Start: window.Min, End: e.Time + 1}) {
		return errors.New("which is not all times up to its own")
	}
	return c.symmetric(e, s)
}

func (c *windowCheck) current(_ window.Event, s window.Span) error {
	if s != (window.Span{Start: window.Min, End: window.Max}) {
		return errors.New("which is not all of time")
	}
	return nil
}

// symmetric checks that s contains a partner exactly when the partner's span contains e. It tries only the times at the
// bounds of s. That is enough, because boundsNeverFall checks that spans only move forward with time.
func (c *windowCheck) symmetric(e window.Event, s window.Span) error {
	for _, t := range []window.Time{s.Start.Sub(1), s.Start, s.End.Sub(1), s.End} {
		partner := c.event(window.Right-e.Side, min(max(t, c.first), c.last))
		spans, err := c.assign(partner)
		if err != nil {
			return fmt.Errorf("but for a %v event at %v, %w", partner.Side, partner.Time, err)
		}
		if spans[0].Contains(e.Time) != s.Contains(partner.Time) {
			return fmt.Errorf("and a %v event at %v has %v, which is not symmetric: only one contains the other event",
				partner.Side, partner.Time, spans[0])
		}
	}
	return nil
}

func (c *windowCheck) boundsNeverFall(times []window.Time) error {
	for i, t := range times[1:] {
		for _, side := range sides {
			if a, b := c.spans[times[i]][side][0], c.spans[t][side][0]; b.Start < a.Start || b.End < a.End {
				return fmt.Errorf("a bound falls: a %v event at %v has the span %v, and a later one at %v has %v",
					side, times[i], a, t, b)
			}
		}
	}
	return nil
}
