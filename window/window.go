// Package window defines event time, and which events of a key may meet.
//
//   - [Tumbling]: both in one of a row of equal buckets, such as the same hour.
//   - [Hopping]: the same, with buckets that overlap.
//   - [Session]: both in one burst of the key's activity.
//   - [Deadline]: both before a deadline that follows from the key.
//   - [Interval]: one within a set distance of the other.
//   - [AsOf]: a left event and the latest right event at or before it.
//   - [Last], [First], [Nearest]: a left event and one right event within a set distance of it.
//   - [Lookup]: a left event and a table's row as it is now.
//   - [Table]: a left event and the version of a table's row that held at its time.
//
// A window is a value that you give to join.New. An event's [Time] comes from [At], [Unix] or [UnixMilli]:
//
//	j, err := join.New(window.Interval{Upper: 15 * time.Minute}, rule, nil)
//	...
//	verdict, err := runner.Left(ctx, order.ID, window.At(order.Placed), order)
//
// Implement [Window] for any other, such as a local calendar day, and check it with package jointest.
package window

import (
	"fmt"
	"time"
)

// A Window says where in time an event looks for partners. It holds no state, and
// may be called from several goroutines at once.
type Window interface {
	// Assign appends the spans of e to dst. It is pure. A bound that would pass
	// Min or Max is clamped to it. An event with no span is outside the window.
	// Each Shape says what else the spans must satisfy.
	Assign(dst []Span, e Event) []Span
	// Shape says how a join reads the spans. It never changes.
	Shape() Shape
	// Lag is the most by which a result's time trails its span's End - 1.
	Lag() time.Duration
	// Validate returns an error that names a bad setting.
	Validate() error
}

// An Event is what a window knows of an event.
type Event struct {
	Side   Side
	Time   Time
	Anchor Time // read from the key; set only under the shape PerKey
}

// A Side is one of a join's two inputs.
type Side uint8

// The two sides. They may index an array.
const (
	Left Side = iota
	Right
)

// String returns "left" or "right".
func (s Side) String() string {
	switch s {
	case Left:
		return "left"
	case Right:
		return "right"
	}
	return fmt.Sprintf("Side(%d)", uint8(s))
}

// A Shape is a way to read a window's spans. The set is closed: a join has one mechanism for each.
type Shape uint8

// The shapes. Only Buckets may give an event more than one span. Their values are stored with state.
const (
	// Buckets: events meet once in each span that they share. A span contains the event's
	// time, and every time in the span is given that span, on either side.
	Buckets Shape = iota + 1
	// PerKey: a key has one span, which follows from its anchor alone. An event whose time
	// it does not contain is outside the window. Results take the anchor as their time.
	PerKey
	// Merging: a span starts at its event, and spans that overlap become one.
	Merging
	// Relative: a span is the times that the event's partners may have. It is symmetric:
	// l's span contains r exactly when r's contains l. Every time has a span, and neither
	// bound falls as the time grows.
	Relative
	// Latest: as Relative, but a left event meets only the latest right event in its span.
	Latest
	// Earliest: as Relative, but a left event meets only the earliest right event in its span.
	Earliest
	// Closest: as Relative, but a left event meets only the right event in its span that is nearest to it.
	Closest
	// Versions: as Latest, with a left event's span being all times up to its own, and with right events
	// that may come after the watermark. The window has the method Retention, as [Table] does.
	Versions
	// Current: every span is all of time, and a left event meets the right event that arrived last before it.
	Current
)

// String returns the shape's name in lower case.
func (s Shape) String() string {
	if s < Buckets || s > Current {
		return fmt.Sprintf("Shape(%d)", uint8(s))
	}
	names := [...]string{
		"buckets", "per-key", "merging", "relative", "latest", "earliest", "closest", "versions", "current",
	}
	return names[s-Buckets]
}

func positive(field string, d time.Duration) error {
	if d <= 0 {
		return fmt.Errorf("window: %s is %v, and must be positive", field, d)
	}
	return nil
}
