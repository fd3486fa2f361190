package join

import (
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/window"
)

// Stats is a Runner's counts at one moment. Those of verdicts and results start at 0 in each process.
type Stats struct {
	Left, Right InputStats
	Results     int64 // emitted
	Keys        int   // held now
	Rows        int   // held now, counted as for Options.MaxRows
	Timers      int   // pending: one for each key, and at most as many that are out of date

	Watermark       window.Time // the join's: the lower of the inputs', or the left's under Options.FollowStream
	OutputWatermark window.Time
}

// InputStats is the part of [Stats] for one input.
type InputStats struct {
	Verdicts
	Watermark window.Time
}

// Verdicts counts events by their [Verdict].
type Verdicts struct{ Accepted, Late, Future, Outside, Overflow int64 }

// Stats returns the counts, in constant time. To export them from another goroutine, have the
// Runner's own goroutine store a copy in an atomic.Pointer.
func (r *Runner[L, R, K, Out]) Stats() Stats {
	input := func(side window.Side) InputStats {
		n := &r.verdicts.bySide[side]
		return InputStats{Verdicts{n[Accepted], n[Late], n[Future], n[Outside], n[Overflow]}, r.inputs[side]}
	}
	s := Stats{Left: input(window.Left), Right: input(window.Right), Watermark: r.fired, OutputWatermark: r.OutputWatermark()}
	if r.engine != nil {
		s.Results, s.Rows, s.Watermark = r.call.emitted, r.call.Added, r.call.Watermark()
		s.Keys, s.Timers, _ = r.engine.counts()
	}
	return s
}

// verdictCounts are a Runner's counts of events.
type verdictCounts struct {
	bySide   [2][Overflow + 1]int64
	lateness *[2]Lateness // nil until an event is late
}

// add counts an event at t, which c has judged.
func (v *verdictCounts) add(c *operator.Call, side window.Side, verdict Verdict, t window.Time) {
	v.bySide[side][verdict]++
	if verdict == Late {
		v.addLate(c, side, t)
	}
}

func (v *verdictCounts) addLate(c *operator.Call, side window.Side, t window.Time) {
	if c.Watermark() == window.Max { // no grace would have saved it
		return
	}
	if v.lateness == nil {
		v.lateness = new([2]Lateness)
	}
	v.lateness[side].add(distance(t, c.Frontier()))
}
