package flowjoin

import "github.com/streamjoin/streamjoin/join"

// Stats counts what a [Function] has done in this process. A batch that Flow discards and repeats counts twice.
type Stats struct {
	Left, Right join.Verdicts
	Results     int64 // sent to Streams.Output
	Oversized   int64 // results of timers that were too large for a message, and became a [Rejection]
	Timers      int64 // set
	Malformed   int64 // messages that could not be decoded or stored, and became a [Rejection]
}

// The counters hold the counts of Stats in arrays, which a verdict can index.
type counters struct {
	verdicts                              [2][join.Overflow + 1]int64
	results, oversized, timers, malformed int64
}

func (t *counters) add(more counters) {
	for side := range more.verdicts {
		for v, n := range more.verdicts[side] {
			t.verdicts[side][v] += n
		}
	}
	t.results += more.results
	t.oversized += more.oversized
	t.timers += more.timers
	t.malformed += more.malformed
}

func (t *counters) stats() Stats {
	side := func(n [join.Overflow + 1]int64) join.Verdicts {
		return join.Verdicts{
			Accepted: n[join.Accepted], Late: n[join.Late], Future: n[join.Future],
			Outside: n[join.Outside], Overflow: n[join.Overflow],
		}
	}
	return Stats{side(t.verdicts[0]), side(t.verdicts[1]), t.results, t.oversized, t.timers, t.malformed}
}
