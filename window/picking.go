package window

import (
	"fmt"
	"time"
)

// Last lets a left event at l meet one right event: the latest with Lower <= r - l <= Upper and, of equal
// times, the last to arrive. The bounds may have any sign, and -[Forever] and Forever mean no limit.
// A result's time is l, and it comes once the watermark has passed l + Upper.
type Last struct{ Lower, Upper time.Duration }

// Assign appends the times that e's partners may have.
func (w Last) Assign(dst []Span, e Event) []Span { return append(dst, candidates(e, w.Lower, w.Upper)) }

// Shape returns [Latest].
func (Last) Shape() Shape { return Latest }

// Lag returns max(Upper, 0).
func (w Last) Lag() time.Duration { return max(w.Upper, 0) }

// Validate requires -Forever <= Lower <= Upper.
func (w Last) Validate() error { return validBounds("Last", w.Lower, w.Upper) }

// First lets a left event at l meet one right event: the earliest with Lower <= r - l <= Upper and, of equal
// times, the first to arrive. The bounds may have any sign, and -[Forever] and Forever mean no limit.
// A result's time is l, and it comes once the watermark has passed that right event, or else l + Upper.
type First struct{ Lower, Upper time.Duration }

// Assign appends the times that e's partners may have.
func (w First) Assign(dst []Span, e Event) []Span {
	return append(dst, candidates(e, w.Lower, w.Upper))
}

// Shape returns [Earliest].
func (First) Shape() Shape { return Earliest }

// Lag returns max(Upper, 0).
func (w First) Lag() time.Duration { return max(w.Upper, 0) }

// Validate requires -Forever <= Lower <= Upper.
func (w First) Validate() error { return validBounds("First", w.Lower, w.Upper) }

// Nearest lets a left event at l meet one right event: of those with Lower <= r - l <= Upper, the one
// at the least distance from l and, of two as far, the earlier. Of equal times it takes the last to arrive if
// r <= l, and the first otherwise. The bounds may have any sign, and -[Forever] and Forever mean no limit.
// A result's time is l, and it comes once the watermark has passed a candidate with r >= l, or else l + Upper.
type Nearest struct{ Lower, Upper time.Duration }

// Assign appends the times that e's partners may have.
func (w Nearest) Assign(dst []Span, e Event) []Span {
	return append(dst, candidates(e, w.Lower, w.Upper))
}

// Shape returns [Closest].
func (Nearest) Shape() Shape { return Closest }

// Lag returns max(Upper, 0).
func (w Nearest) Lag() time.Duration { return max(w.Upper, 0) }

// Validate requires -Forever <= Lower <= Upper.
func (w Nearest) Validate() error { return validBounds("Nearest", w.Lower, w.Upper) }

// Lookup joins a stream, on the left, to the present contents of a table, whose changes come on the right. A right
// event replaces its key's row in the order of arrival, and its time is ignored. If the rule's Deletes is true for it,
// it removes the key. A left event meets its key's row at once, and its result has its time. The join's watermark is
// the left input's alone.
//
// So the results depend on the order of arrival. For the row as it was at the left event's time, use [Table].
type Lookup struct{}

// Assign appends all of time.
func (Lookup) Assign(dst []Span, _ Event) []Span { return append(dst, Span{Start: Min, End: Max}) }

// Shape returns [Current].
func (Lookup) Shape() Shape { return Current }

// Lag returns 0.
func (Lookup) Lag() time.Duration { return 0 }

// Validate returns nil.
func (Lookup) Validate() error { return nil }

// Table joins a stream, on the left, to the changes of a table, on the right. Each right event is a version of
// its key's row. A left event at l meets the latest version with r <= l and, of equal times, the last to arrive.
// A result's time is l.
//
// Unlike [AsOf], Table takes a version that comes after the watermark has passed it. Such a version counts from
// then on: it never undoes a newer one, and corrects no result. The rule's Deletes says which versions end a key.
type Table struct {
	// History is how far behind the watermark, less the grace, a version may be and still count. It is also
	// how long a deleted key is remembered, so that an older version cannot revive it. [Forever] is no limit. So is 0,
	// but a join whose rule has Deletes refuses that, as it would keep each deleted key without having been asked to.
	History time.Duration
}

// Assign appends the times that e's partners may have.
func (Table) Assign(dst []Span, e Event) []Span { return append(dst, candidates(e, -Forever, 0)) }

// Shape returns [Versions].
func (Table) Shape() Shape { return Versions }

// Lag returns 0.
func (Table) Lag() time.Duration { return 0 }

// Retention returns History, or [Forever] if that is 0. A join asks it of every window of the shape [Versions].
func (w Table) Retention() time.Duration {
	if w.History == 0 {
		return Forever
	}
	return w.History
}

// Validate requires that History is not negative.
func (w Table) Validate() error {
	if w.History < 0 {
		return fmt.Errorf("window: Table.History is %v, and must not be negative", w.History)
	}
	return nil
}

// candidates is Interval's span, except that a bound of -Forever or Forever is no bound.
func candidates(e Event, lower, upper time.Duration) Span {
	from, to := lower, upper
	if e.Side == Right {
		from, to = -upper, -lower
	}
	span := Span{Start: e.Time.Add(from), End: after(e.Time, to)}
	if from == -Forever {
		span.Start = Min
	}
	if to == Forever {
		span.End = Max
	}
	return span
}

func validBounds(name string, lower, upper time.Duration) error {
	if lower > upper {
		return fmt.Errorf("window: %s.Lower %v exceeds Upper %v", name, lower, upper)
	}
	if lower < -Forever {
		return fmt.Errorf("window: %s.Lower %v has no opposite; the least is -window.Forever", name, lower)
	}
	return nil
}
