package join

import (
	"time"

	"github.com/streamjoin/streamjoin/internal/engine"
	"github.com/streamjoin/streamjoin/window"
)

// Stats is a Runner's counts at one moment. Those of verdicts and results start at 0 in each process.
type Stats struct {
	Left, Right InputStats
	Results     int64 // emitted
	// Keys are those held now. On a disk, a row that was stored without reading its key counts as one more, so there
	// this is an upper bound. It is exact if Options.MaxKeys or Options.MaxRows is set.
	Keys   int
	Rows   int // held now, counted as for Options.MaxRows
	Timers int // pending: one for each key, and at most as many that are out of date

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
func (r *Runner[L, R, K, Out]) Stats() Stats { return statsOf(&r.core.engine) }

func statsOf(e *engine.Engine) Stats {
	input := func(side window.Side) InputStats {
		n := e.Verdicts(side)
		return InputStats{Verdicts{n[Accepted], n[Late], n[Future], n[Outside], n[Overflow]}, e.Input(side)}
	}
	n := e.Counts()
	return Stats{
		Left: input(window.Left), Right: input(window.Right), Results: n.Results, Keys: n.Keys, Rows: n.Rows,
		Timers: n.Timers, Watermark: n.Watermark, OutputWatermark: e.OutputWatermark(),
	}
}

// Lateness says how late the late events of one input were: how much more disorder, or grace, would have
// saved them. For a table's versions it is the History that would have. Events that come after a drain are not in it.
type Lateness struct {
	Count int64
	Max   time.Duration

	histogram engine.Histogram
}

// Merge adds the late events of another Runner, such as another shard's.
func (l *Lateness) Merge(other Lateness) {
	l.Count, l.Max = l.Count+other.Count, max(l.Max, other.Max)
	for bucket, n := range other.histogram {
		l.histogram[bucket] += n
	}
}

// Quantile returns how much more disorder or grace would have saved a share q of the late events, such as 0.99.
// It is at most a quarter too high, and never too low. It is 0 if no event was late.
func (l Lateness) Quantile(q float64) time.Duration {
	return l.histogram.Quantile(q, l.Count, l.Max)
}

// Lateness returns how late the late events of an input have been since the Runner was made. Like
// [Runner.Stats], it takes constant time.
func (r *Runner[L, R, K, Out]) Lateness(side window.Side) Lateness {
	return latenessOf(r.core.engine.Lateness(side))
}

func latenessOf(l *engine.Lateness) Lateness {
	if l == nil {
		return Lateness{}
	}
	return Lateness{l.Count, l.Max, l.Histogram}
}
