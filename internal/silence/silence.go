// Package silence decides when a source of events is idle, for watermark.Tracker, for Run and for Kafka.
package silence

import "time"

// A Watch times the silence of one source. The zero Watch is that of a source that is not idle.
type Watch struct {
	since  time.Time // when the source was first found empty after its last event
	silent bool
	idle   bool
}

// Break ends the silence: the source has given an event, or may have one.
func (w *Watch) Break() { w.silent, w.idle = false, false }

// Empty notes that the source had nothing to read at the time now, and reports whether it is idle. It is once it has
// been found empty, and nothing else, for the allowed time. An allowance of 0 makes nothing idle.
//
// Only such a call makes a source idle, so a reader that stalls cannot mistake its own silence for the source's.
func (w *Watch) Empty(now time.Time, allowed time.Duration) bool {
	if !w.silent {
		w.silent, w.since = true, now
	}
	w.idle = w.idle || allowed > 0 && w.For(now) >= allowed
	return w.idle
}

// MakeIdle makes the source idle until its next event.
func (w *Watch) MakeIdle() { w.idle = true }

// Silent reports whether the source has been found empty since its last event.
func (w *Watch) Silent() bool { return w.silent }

// Idle reports whether the watermark may go on without the source.
func (w *Watch) Idle() bool { return w.idle }

// For returns how long the source has been silent at the time now.
func (w *Watch) For(now time.Time) time.Duration {
	if !w.silent {
		return 0
	}
	return now.Sub(w.since)
}
