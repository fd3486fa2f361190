// Package watermark deals with progress in event time. A watermark W is a promise that no more events
// are earlier than W. A [Tracker] derives one from the events of many partitions, a [Filter] says which
// events still count when the promise is broken, and a [Queue] holds timers until the watermark passes them.
//
// Join.Run and kafkajoin track watermarks by themselves. In a loop of your own, it looks like this:
//
//	tracker, err := watermark.NewTracker(time.Minute, "orders", "payments") // events are up to a minute out of order
//	for ... {
//		verdict, err := runner.Left(ctx, key, t, order)
//		_, err = tracker.Observe("orders", t)
//		err = runner.Advance(ctx, tracker.Watermark())
//	}
//
// To take stragglers for five more minutes, give the join &join.Options{Filter: watermark.Strict(5 * time.Minute)}.
package watermark

import (
	"errors"
	"fmt"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// A Filter says which event times a join accepts. Whatever it says, the join also refuses as late any event
// that could contradict a result which it has already given. A Filter's answers depend only on its arguments,
// and it may be called from several goroutines at once.
type Filter interface {
	// Admits returns the times that are accepted at a watermark. An earlier event gets the verdict late,
	// and a later one the verdict future.
	Admits(watermark window.Time) window.Span
	// Grace is how long a span stays open after the watermark has passed its end. It is not negative,
	// and never changes.
	Grace() time.Duration
	// Validate returns an error that names a bad setting.
	Validate() error
}

// Strict returns the filter that calls an event late when it is more than grace behind the watermark.
// Strict(0) is a join's default.
func Strict(grace time.Duration) Filter { return lateFilter{grace: grace} }

// WhileOpen returns a filter that refuses nothing itself, so an event is late only if it could contradict
// a result. Under Tumbling, Hopping and Deadline it loses fewer events than [Strict], because an event
// counts until one of its spans closes.
func WhileOpen(grace time.Duration) Filter { return lateFilter{grace: grace, whileOpen: true} }

type lateFilter struct {
	grace     time.Duration
	whileOpen bool
}

func (f lateFilter) Admits(watermark window.Time) window.Span {
	if f.whileOpen {
		return window.Span{Start: window.Min, End: window.Max}
	}
	return window.Span{Start: watermark.Sub(f.grace), End: window.Max}
}

func (f lateFilter) Grace() time.Duration { return f.grace }

func (f lateFilter) Validate() error { return notNegative("grace", f.grace) }

// FutureGuard returns a filter that acts like f, and also gives the verdict future to an event that is more
// than maxAhead past the watermark. This keeps a wild timestamp from staying in the state for years. While the
// watermark is Min there is nothing to compare with, so no event is future. Choose maxAhead longer than
// any real pause in the events, and longer than one input may run ahead of the other.
func FutureGuard(f Filter, maxAhead time.Duration) Filter { return futureGuard{f, maxAhead} }

type futureGuard struct {
	Filter
	maxAhead time.Duration
}

func (g futureGuard) Admits(watermark window.Time) window.Span {
	span := g.Filter.Admits(watermark)
	if watermark != window.Min {
		span.End = min(span.End, watermark.Add(g.maxAhead).Add(1))
	}
	return span
}

func (g futureGuard) Validate() error {
	if g.Filter == nil {
		return errors.New("watermark: FutureGuard's filter is nil")
	}
	return errors.Join(g.Filter.Validate(), notNegative("FutureGuard's maxAhead", g.maxAhead))
}

func notNegative(name string, d time.Duration) error {
	if d < 0 {
		return fmt.Errorf("watermark: %s is %v, and must not be negative", name, d)
	}
	return nil
}
