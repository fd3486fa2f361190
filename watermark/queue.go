package watermark

import (
	"context"

	"github.com/streamjoin/streamjoin/internal/radix"
	"github.com/streamjoin/streamjoin/window"
)

// A Queue is a [TimerQueue] in memory. Scheduling and popping take constant time, amortised. It takes no
// notice of Hold. The zero Queue is empty; it is for one goroutine at a time.
type Queue[K comparable] struct{ timers radix.Queue[K] }

// A Due is a timer in a queue: its key, and the watermark at which it is due.
type Due[K comparable] struct {
	Key K
	At  window.Time
}

// Len returns the number of pending timers.
func (q *Queue[K]) Len() int { return q.timers.Len() }

// Schedule adds a timer, and never fails. One earlier than a timer already popped is put off to that one's time.
func (q *Queue[K]) Schedule(_ context.Context, key K, t Timer) error {
	q.timers.Push(key, t.At)
	return nil
}

// Next returns the time of the earliest timer, if there is one.
func (q *Queue[K]) Next() (window.Time, bool) { return q.timers.Next() }

// Pop removes the timers of the earliest time, if the watermark has reached it, and appends
// them to dst in the order they were scheduled. Call it until it appends nothing.
func (q *Queue[K]) Pop(dst []Due[K], watermark window.Time) []Due[K] {
	q.timers.Pop(watermark, func(key K, at window.Time) { dst = append(dst, Due[K]{key, at}) })
	return dst
}

// DeleteFunc removes the timers for which del returns true, and keeps the order of the others.
func (q *Queue[K]) DeleteFunc(del func(Due[K]) bool) {
	q.timers.DeleteFunc(func(key K, at window.Time) bool { return del(Due[K]{key, at}) })
}
