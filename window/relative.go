package window

import (
	"fmt"
	"time"
)

// Interval lets a left event at l meet a right event at r when Lower <= r - l <= Upper. The bounds may
// have any sign, and a Lower of 1 means strictly after. A pair's time is the later of the two; a row that is reported
// alone keeps its own.
type Interval struct{ Lower, Upper time.Duration }

// Assign appends the times that e's partners may have.
func (w Interval) Assign(dst []Span, e Event) []Span {
	from, to := w.Lower, w.Upper
	if e.Side == Right {
		from, to = -to, -from
	}
	return append(dst, Span{Start: e.Time.Add(from), End: after(e.Time, to)})
}

// after returns t + d + 1, clamped once.
func after(t Time, d time.Duration) Time {
	if d == Forever {
		return t.Add(d).Add(1)
	}
	return t.Add(d + 1)
}

// Shape returns [Relative].
func (Interval) Shape() Shape { return Relative }

// Lag returns max(Upper, -Lower, 0).
func (w Interval) Lag() time.Duration { return max(w.Upper, -w.Lower, 0) }

// Validate requires -Forever <= Lower <= Upper.
func (w Interval) Validate() error { return validBounds("Interval", w.Lower, w.Upper) }

// AsOf lets a left event at l meet one right event: the latest with l - Tolerance <= r <= l and, of
// equal times, the last to arrive. Tolerance may be [Forever]. A result's time is l.
type AsOf struct{ Tolerance time.Duration }

// Assign appends the times that e's partners may have.
func (w AsOf) Assign(dst []Span, e Event) []Span { return append(dst, candidates(e, -w.Tolerance, 0)) }

// Shape returns [Latest].
func (AsOf) Shape() Shape { return Latest }

// Lag returns 0.
func (AsOf) Lag() time.Duration { return 0 }

// Validate requires that Tolerance is not negative.
func (w AsOf) Validate() error {
	if w.Tolerance < 0 {
		return fmt.Errorf("window: AsOf.Tolerance is %v, and must not be negative", w.Tolerance)
	}
	return nil
}
