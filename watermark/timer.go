package watermark

import (
	"context"

	"github.com/streamjoin/streamjoin/window"
)

// A Timer asks for a call of Join.OnTimer.
type Timer struct {
	// At is the watermark at which the timer is due. One at Max is due only at the end of
	// the input, so a host whose input never ends may drop it.
	At window.Time
	// Hold is the earliest time that the timer's results may have. A host that derives its output
	// watermark from timers keeps it at or below Hold until then. It is Max if the timer only cleans up.
	Hold window.Time
}

// A Scheduler takes a join's timers. Its host then calls Join.OnTimer with the key, and a time from At
// up to the watermark. It may merge a key's timers, repeat them, round them up or deliver them late,
// but must not lose one.
type Scheduler[K comparable] interface {
	// Schedule sets a timer. An error is a failure of the host.
	Schedule(ctx context.Context, key K, t Timer) error
}

// A TimerQueue is a [Scheduler] that also hands its timers back, as a join.Runner needs. [Queue] is one.
// A Runner keeps one timer for each key in it, and is its only user.
type TimerQueue[K comparable] interface {
	Scheduler[K]
	// Pop removes all timers of the earliest time, if the watermark has reached it, and appends them to dst in any
	// order.
	Pop(dst []Due[K], watermark window.Time) []Due[K]
	// DeleteFunc removes the timers for which del returns true. A Runner calls it once most timers are out of date.
	DeleteFunc(del func(Due[K]) bool)
}
