//go:build unix

// Command aggregate times join.Aggregate on one core: each trade gets the count, the low and the VWAP of the quotes
// in the time up to it. polars_job.py is the same job in Polars, and must print the same sums.
package main

import (
	"context"
	"fmt"
	"log"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

const events, rounds = 1_000_000, 5 // on each side

type row struct{ at, price, size int64 }

type stats struct{ count, low, value, size int64 }

func (s *stats) add(quote row) {
	if s.count == 0 {
		s.low = quote.price
	}
	*s = s.merge(stats{1, quote.price, quote.price * quote.size, quote.size})
}

func (s stats) merge(t stats) stats {
	return stats{s.count + t.count, min(s.low, t.low), s.value + t.value, s.size + t.size}
}

func main() {
	runtime.GOMAXPROCS(1)
	var trades, quotes []row
	for i := range int64(events) { // one of each in every millisecond
		noise := i * 2654435761 % (1 << 32)
		quotes = append(quotes, row{i*1e6 + noise%500_000, 1000 + noise%997, 1 + noise%89})
		trades = append(trades, row{at: i*1e6 + 500_000 + noise%499_979})
	}
	for _, inRange := range []time.Duration{100, 1000, 100_000} {
		var took []time.Duration
		var sums stats
		for range rounds {
			start := cpuTime()
			sums = run(inRange*time.Millisecond, trades, quotes)
			took = append(took, cpuTime()-start)
		}
		slices.Sort(took)
		fmt.Printf("%d rows in range: %.2f s; sums %d %d %d\n",
			inRange, took[rounds/2].Seconds(), sums.count, sums.low, sums.value)
	}
}

// run returns the sums of the trades' counts, lows and VWAPs.
func run(back time.Duration, trades, quotes []row) (sums stats) {
	stamp := func(r row) (int, window.Time) { return 0, window.Time(r.at) }
	result := func(_ join.At[int], _ row, s stats) (stats, bool) { return s, true }
	j := join.Must(join.New(window.Interval{Lower: -back}, join.Aggregate((*stats).add, stats.merge, result), nil))
	for s, err := range j.Run(context.Background(), join.Slice(trades, stamp), join.Slice(quotes, stamp)) {
		if err != nil {
			log.Fatal(err)
		}
		sums = stats{count: sums.count + s.count, low: sums.low + s.low, value: sums.value + s.value/s.size}
	}
	return sums
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
