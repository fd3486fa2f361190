package engine

import (
	"math"
	"math/bits"
	"time"

	"github.com/streamjoin/streamjoin/internal/verdict"
	"github.com/streamjoin/streamjoin/window"
)

// counts are an Engine's counts of events.
type counts struct {
	verdicts [2][verdict.Overflow + 1]int64
	lateness *[2]Lateness // nil until an event is late
}

// count counts an event at t, which has just been judged.
func (e *Engine) count(side window.Side, v verdict.Verdict, t window.Time) {
	e.counts.verdicts[side&1][v]++
	if v == verdict.Late {
		e.countLate(side, t)
	}
}

func (e *Engine) countLate(side window.Side, t window.Time) {
	if e.call.Watermark() == window.Max { // no grace would have saved it
		return
	}
	if e.counts.lateness == nil {
		e.counts.lateness = new([2]Lateness)
	}
	l, d := &e.counts.lateness[side], Distance(t, e.call.Frontier())
	l.Count++
	l.Max = max(l.Max, d)
	l.Histogram[latenessBucket(d)]++
}

// Counts is what join.Stats says of a join as a whole.
type Counts struct {
	Results            int64
	Keys, Rows, Timers int
	Watermark          window.Time
}

// Counts returns the counts, in constant time.
func (e *Engine) Counts() Counts {
	if e.def == nil {
		return Counts{Watermark: e.fired}
	}
	counts := Counts{e.call.Emitted, e.space.Len(), e.call.Added, e.space.Timers(), e.call.Watermark()}
	if e.cfg.Lookup { // its keys wait for the drain alone
		counts.Timers = 0
	}
	return counts
}

// Verdicts returns the numbers of an input's events, by verdict.
func (e *Engine) Verdicts(side window.Side) *[verdict.Overflow + 1]int64 {
	return &e.counts.verdicts[side]
}

// Lateness is the inside of a join.Lateness.
type Lateness struct {
	Count     int64
	Max       time.Duration
	Histogram Histogram
}

// Lateness returns how late an input's late events have been, or nil if no event has been late.
func (e *Engine) Lateness(side window.Side) *Lateness {
	if e.counts.lateness == nil || side > window.Right {
		return nil
	}
	return &e.counts.lateness[side]
}

// A Histogram counts durations, in a few buckets for each power of two.
type Histogram [64 << latenessBits]int64

const latenessBits = 2

func latenessBucket(d time.Duration) int {
	shift := max(bits.Len64(uint64(d))-1-latenessBits, 0)
	return shift<<latenessBits + int(d>>shift)
}

// Quantile returns an upper bound of a share q of the durations, given their number and the longest of them.
func (h *Histogram) Quantile(q float64, count int64, longest time.Duration) time.Duration {
	wanted, seen := int64(math.Ceil(q*float64(count))), int64(0)
	for bucket, n := range h[:latenessBucket(longest)] {
		seen += n
		if seen >= wanted {
			shift := max(bucket>>latenessBits-1, 0)
			return time.Duration(bucket-shift<<latenessBits+1)<<shift - 1 // the last duration in the bucket
		}
	}
	return longest
}

// Distance returns how far from is before to: 0 if it is not, and at most Forever.
func Distance(from, to window.Time) time.Duration {
	if from >= to {
		return 0
	}
	return time.Duration(min(uint64(to-from), uint64(window.Forever)))
}
