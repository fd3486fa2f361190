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

	// paced says that the input is read when it is the one furthest behind, and is waited for then.
	// All are, except the slices and channels of a table under FollowStream.
	paced bool
	// ended says that no more events come, or that the join needs none.
	ended bool

	quiet          time.Duration // how long the run has waited since the input's last event
	idle, caughtUp bool
}

func newInputClock(kind inputKind, timing inputTiming) inputClock {
	return inputClock{
		inputTiming: timing, kind: kind, caughtUp: !timing.mustCatchUp,
		watermark: window.Min, own: window.Min, earliest: window.Max, latest: window.Min,
	}
}

// observe notes the time of an event that is not in the future.
func (c *inputClock) observe(t window.Time) {
	if t > c.latest {
		c.latest = t
		c.own = max(c.own, t.Sub(c.disorder)) // the clock of a Live input may have taken it further
		c.watermark = max(c.watermark, c.own)
	}
	if t < c.earliest && t != window.Min {
		c.earliest = t
	}
}

// wake notes that a channel with IdleAfter has given an event.
func (c *inputClock) wake() {
	c.idle, c.quiet, c.watermark = false, 0, c.own
	if c.mustCatchUp {
		c.caughtUp = c.latest >= window.At(time.Now()).Sub(c.within)
	}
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
