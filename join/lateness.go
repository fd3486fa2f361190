package join

import (
	"math"
	"math/bits"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// Lateness says how late the late events of one input were: how much more disorder, or grace, would have
// saved them. For a table's versions it is the History that would have. Events that come after a drain are not in it.
type Lateness struct {
	Count int64
	Max   time.Duration

	// counts is a histogram with a few buckets for each power of two.
	counts [64 << latenessBits]int64
}

const latenessBits = 2

func latenessBucket(d time.Duration) int {
	shift := max(bits.Len64(uint64(d))-1-latenessBits, 0)
	return shift<<latenessBits + int(d>>shift)
}

func (l *Lateness) add(d time.Duration) {
	l.Count++
	l.Max = max(l.Max, d)
	l.counts[latenessBucket(d)]++
}

// Merge adds the late events of another Runner, such as another shard's.
func (l *Lateness) Merge(other Lateness) {
	l.Count, l.Max = l.Count+other.Count, max(l.Max, other.Max)
	for bucket, n := range other.counts {
		l.counts[bucket] += n
	}
}

// Quantile returns how much more disorder or grace would have saved a share q of the late events, such as 0.99.
// It is at most a quarter too high, and never too low. It is 0 if no event was late.
func (l Lateness) Quantile(q float64) time.Duration {
	wanted, seen := int64(math.Ceil(q*float64(l.Count))), int64(0)
	for bucket, n := range l.counts[:latenessBucket(l.Max)] {
		seen += n
		if seen >= wanted {
			shift := max(bucket>>latenessBits-1, 0)
			return time.Duration(bucket-shift<<latenessBits+1)<<shift - 1 // the last duration in the bucket
		}
	}
	return l.Max
}

// Lateness returns how late the late events of an input have been since the Runner was made. Like
// [Runner.Stats], it takes constant time.
func (r *Runner[L, R, K, Out]) Lateness(side window.Side) Lateness {
	if r.verdicts.lateness == nil || side > window.Right {
		return Lateness{}
	}
	return r.verdicts.lateness[side]
}

// distance returns how far from is before to: 0 if it is not, and at most Forever.
func distance(from, to window.Time) time.Duration {
	if from >= to {
		return 0
	}
	return time.Duration(min(uint64(to-from), uint64(window.Forever)))
}
