package join

import (
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// An inputClock knows how far in event time one input of a run has come, whatever the input's types.
type inputClock struct {
	inputTiming
	kind     inputKind
	source   runSource
	upstream *runStage // the join whose results the input is, or nil

	// watermark is what the join is told: Max once the input has ended, the other inputs' while it is idle,
	// and otherwise own, which follows from the input's events.
	watermark, own   window.Time
	earliest, latest window.Time // of its events
	ceiling          window.Time // the latest time that FutureGuard allowed when it last looked at the clock; Max with no guard

	// paced says that the input is read when it is the one furthest behind, and is waited for then.
	// All are, except the slices and channels of a table under FollowStream.
	paced bool
	// plain says that the input is not shared, and has no Where or KeyBy.
	plain bool
	// ended says that no more events come, or that the join needs none.
	ended bool

	quiet          time.Duration // how long the run has waited since the input's last event
	idle, caughtUp bool
	unjudged       bool // it has given an event since caughtUp was set
}

func newInputClock(kind inputKind, timing inputTiming) inputClock {
	c := inputClock{
		inputTiming: timing, kind: kind, caughtUp: !timing.mustCatchUp,
		watermark: window.Min, own: window.Min, earliest: window.Max, latest: window.Min, ceiling: window.Max,
	}
	if timing.guarded {
		c.ceiling = window.Min
	}
	return c
}

// note moves the clock for an event at t, and returns false if t fails the input's FutureGuard. future is the time
// from which the join's own filter will call events future. Neither kind of event raises the watermark.
func (c *inputClock) note(t, future window.Time) bool {
	tame := t <= c.ceiling || !c.isWild(t)
	if t > c.latest && t < future && tame {
		c.latest = t
		c.own = max(c.own, t.Sub(c.disorder)) // the clock of a Live input may have taken it further
		c.watermark = c.own
	}
	if t < c.earliest && t != window.Min {
		c.earliest = t
	}
	if c.idleAfter > 0 {
		c.idle, c.quiet, c.watermark, c.unjudged = false, 0, c.own, c.mustCatchUp
	}
	return tame
}

// judge decides whether an input that has given events has caught up. The run calls it at each flush, which comes
// right after the reading and before any wait, and so spares a look at the wall clock for each event.
func (c *inputClock) judge() {
	if c.unjudged {
		c.unjudged, c.caughtUp = false, c.latest >= window.At(time.Now()).Sub(c.within)
	}
}

// isWild reports whether a time fails the input's FutureGuard. Max has the verdict Outside instead.
func (c *inputClock) isWild(t window.Time) bool {
	if t <= c.ceiling || t == window.Max {
		return false
	}
	c.ceiling = window.At(time.Now()).Add(c.maxAhead)
	return t > c.ceiling
}

func (c *inputClock) end() { c.ended, c.idle, c.watermark = true, false, window.Max }

// follows reports whether the input takes its watermark from the others.
func (c *inputClock) follows() bool { return c.idle && !c.live }

// untilDue returns how much longer the run must wait before the input is idle or, if it is Live and idle already,
// before its watermark follows the clock again. It returns Forever if no wait leads to either.
func (c *inputClock) untilDue() time.Duration {
	if c.idleAfter == 0 || c.ended || !c.caughtUp || c.follows() {
		return window.Forever
	}
	return c.idleAfter - c.quiet
}

// sleep makes the input idle. Its channel was found empty after the moment now.
func (c *inputClock) sleep(now time.Time) {
	c.idle, c.quiet = true, 0
	if c.live {
		c.own = max(c.own, window.At(now).Sub(c.disorder))
		c.watermark = c.own
	}
}

// leadOf returns the watermark that idle inputs follow: that of the slowest active input or, if
// all are idle or have ended, the highest that any has reached by its own events.
func leadOf(clocks []*inputClock) window.Time {
	slowest, highest := window.Max, window.Min
	for _, c := range clocks {
		highest = max(highest, c.own)
		if !c.ended && !c.follows() {
			slowest = min(slowest, c.own)
		}
	}
	return min(slowest, highest)
}
