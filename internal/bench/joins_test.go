package main

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

type pairRule = join.Rule[uint64, uint64, uint64, pairRow]

func orZero(p *uint64) uint64 {
	if p == nil {
		return 0
	}
	return *p
}

func perEvent(b *testing.B, events int) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(events), "ns/event")
}

// The other windows and rules, on the events of the workload interval.
func BenchmarkJoins(b *testing.B) {
	type at = join.At[uint64]
	inner := join.Inner(func(_ at, l, r uint64) pairRow { return pairRow{l, r} })
	left := join.LeftOuter(func(_ at, l uint64, r *uint64) pairRow { return pairRow{l, orZero(r)} })
	full := join.FullOuter(func(_ at, l, r *uint64) pairRow { return pairRow{orZero(l), orZero(r)} })
	hopping := func(spans time.Duration) join.Window {
		return window.Hopping{Size: tumblingWindow.Size, Step: tumblingWindow.Size / spans}
	}
	const reach = 5 * time.Second // every window that picks one row has this width
	session, asOf := window.Session{Gap: 2500 * time.Millisecond}, window.AsOf{Tolerance: reach}
	w := workload.Interval()
	for _, c := range []struct {
		name   string
		window join.Window
		rule   pairRule
	}{
		{"tumbling/inner", tumblingWindow, inner},
		{"tumbling/left", tumblingWindow, left},
		{"tumbling/full", tumblingWindow, full},
		{"hopping2/inner", hopping(2), inner},
		{"hopping5/inner", hopping(5), inner},
		{"hopping2/full", hopping(2), full},
		{"session/inner", session, inner},
		{"session/full", session, full},
		{"interval/inner", intervalWindow, inner},
		{"interval/left", intervalWindow, left},
		{"interval/full", intervalWindow, full},
		{"asof/inner", asOf, inner},
		{"asof/left", asOf, left},
		{"last/inner", window.Last{Lower: -reach}, inner},
		{"last/left", window.Last{Lower: -reach}, left},
		{"last-ahead/left", window.Last{Lower: -reach / 2, Upper: reach / 2}, left},
		{"first/inner", window.First{Upper: reach}, inner},
		{"first/left", window.First{Upper: reach}, left},
		{"first-behind/left", window.First{Lower: -reach}, left},
		{"nearest/inner", window.Nearest{Lower: -reach / 2, Upper: reach / 2}, inner},
		{"nearest/left", window.Nearest{Lower: -reach / 2, Upper: reach / 2}, left},
		{"asof-forever/left", window.AsOf{Tolerance: window.Forever}, left},
		{"table/inner", window.Table{History: reach}, inner},
		{"table/left", window.Table{History: reach}, left},
		{"table-deletes/left", window.Table{History: reach}, left.Deletes(func(r uint64) bool { return r%4 == 0 })},
	} {
		b.Run(c.name, func(b *testing.B) {
			j := join.Must(join.New(c.window, c.rule, nil))
			for b.Loop() {
				w.Feed(newPairs(j, new(workload.Sum), false))
			}
			perEvent(b, len(w.Events))
		})
	}
}

// One join on Runners that each read their own partition, as behind a queue that is partitioned by key.
func BenchmarkShards(b *testing.B) {
	w, j := workload.Interval(), innerJoin(intervalWindow)
	for _, n := range []int{1, 2} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			batches := partition(w, j, n)
			for b.Loop() {
				var wg sync.WaitGroup
				sums := make([]struct {
					workload.Sum
					_ [128]byte // each in its own cache line
				}, n)
				for shard := range n {
					wg.Add(1)
					go func() {
						defer wg.Done()
						d := newPairs(j, &sums[shard].Sum, false)
						for i, events := range batches[shard] {
							d.Push(events)
							d.Advance(w.Watermarks[i])
						}
						check(d.runner.Drain(context.Background()))
					}()
				}
				wg.Wait()
				var total workload.Sum
				for _, s := range sums {
					total.Count, total.Checksum = total.Count+s.Count, total.Checksum+s.Checksum
				}
				if total != w.Want {
					b.Fatalf("got %+v, want %+v", total, w.Want)
				}
			}
			perEvent(b, len(w.Events))
		})
	}
}

// partition returns the events by shard and batch.
func partition(w *workload.Workload[workload.Row], j *join.Join[uint64, uint64, uint64, pairRow], n int) [][][]workload.Row {
	shardOf, err := j.Sharder(n)
	check(err)
	batches := make([][][]workload.Row, n)
	for shard := range batches {
		batches[shard] = make([][]workload.Row, len(w.Watermarks))
	}
	for i, e := range w.Events {
		batch := &batches[shardOf(e.Key)][i/workload.Batch]
		*batch = append(*batch, e)
	}
	return batches
}

func BenchmarkSharder(b *testing.B) {
	shardOf, err := innerJoin(intervalWindow).Sharder(2)
	check(err)
	for key := uint64(0); b.Loop(); key++ {
		shardOf(key)
	}
}
