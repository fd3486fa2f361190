package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

func liveMB() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // a sync.Pool empties in two
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc) / 1e6
}

func BenchmarkMoreEvents(b *testing.B) {
	for _, n := range []int64{2_000_000, 20_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			w := workload.Steady(n)
			for b.Loop() {
				w.Feed(newPairs(innerJoin(intervalWindow), new(workload.Sum), false))
			}
			perEvent(b, len(w.Events))

			base, d := liveMB(), newPairs(innerJoin(intervalWindow), new(workload.Sum), false)
			for i, watermark := range w.Watermarks {
				d.Push(w.Events[i*workload.Batch:][:workload.Batch])
				d.Advance(watermark)
			}
			b.ReportMetric(liveMB()-base, "MB-at-end")
			runtime.KeepAlive([]any{w, d})
		})
	}
}

// inOrders runs a benchmark on n pairs of events, with no watermark before the end. Pair i has the time i.
func inOrders(b *testing.B, w join.Window, n int, key func(i int) uint64) {
	for _, order := range []string{"ascending", "descending", "random"} {
		b.Run(fmt.Sprint(order, "/", n), func(b *testing.B) {
			var events []workload.Row
			for i := range 2 * n {
				events = append(events, workload.Row{Key: key(i / 2), Time: int64(i / 2), Side: uint8(i % 2)})
			}
			switch order {
			case "descending":
				slices.Reverse(events)
			case "random":
				rand.New(rand.NewPCG(1, 2)).Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
			}
			for b.Loop() {
				var sum workload.Sum
				d := newPairs(innerJoin(w), &sum, false)
				for batch := range slices.Chunk(events, workload.Batch) {
					d.Push(batch)
				}
				if d.Advance(workload.End); sum.Count != uint64(n) {
					b.Fatalf("got %d pairs, want %d", sum.Count, n)
				}
			}
			perEvent(b, len(events))
		})
	}
}

func BenchmarkMoreKeys(b *testing.B) {
	for _, n := range []int{100_000, 1_000_000} {
		inOrders(b, intervalWindow, n, func(i int) uint64 { return uint64(i) })
	}
}

// Each row of the one key has one partner, and under Tumbling and Session each pair has a span of its own.
func BenchmarkMoreRows(b *testing.B) {
	for _, w := range []join.Window{
		window.Interval{}, window.Tumbling{Size: time.Millisecond}, window.Session{Gap: time.Millisecond},
		window.AsOf{}, window.First{Upper: window.Forever}, window.Nearest{Lower: -window.Forever, Upper: window.Forever}, window.Table{},
	} {
		b.Run(w.Shape().String(), func(b *testing.B) {
			for _, n := range []int{50_000, 500_000} {
				inOrders(b, w, n, func(int) uint64 { return 0 })
			}
		})
	}
}

// A thousand keys stay open, and a burst of a million closes.
func BenchmarkBurst(b *testing.B) {
	const burst, lasting, later = 1_000_000, 1_000, 3_600_000
	for _, w := range []join.Window{intervalWindow, tumblingWindow} {
		b.Run(w.Shape().String(), func(b *testing.B) {
			for b.Loop() {
				base, d := liveMB(), newPairs(innerJoin(w), new(workload.Sum), false)
				for key := range uint64(burst + lasting) {
					_, err := d.runner.Left(context.Background(), key, window.UnixMilli(int64(key/burst*later+key%1000)), key)
					check(err)
				}
				b.ReportMetric(liveMB()-base, "MB-in-burst")
				d.Advance(later)
				b.ReportMetric(liveMB()-base, "MB-after")
				if keys := d.runner.Stats().Keys; keys != lasting {
					b.Fatalf("%d keys are left, want %d", keys, lasting)
				}
			}
		})
	}
}
