package main

import (
	"context"
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/window"
)

// The four workloads with a commit each second: a Runner in memory with boltstate, and one on pebblestate, whose default
// cache holds all their state.
func BenchmarkFitsTheCache(b *testing.B) {
	b.Run("waitclick", func(b *testing.B) {
		onBoth(b, workload.WaitClick(), func() *adDriver { return newWaitClick(new(workload.Sum), false) },
			func(key *adKey, millis int64) { key.Time += millis })
	})
	for _, c := range []struct {
		name     string
		generate func() *workload.Workload[workload.Row]
		window   join.Window
	}{{"interval", workload.Interval, intervalWindow}, {"tumbling", workload.Tumbling, tumblingWindow}, {"hotkey", workload.HotKey, hotKeyWindow}} {
		b.Run(c.name, func(b *testing.B) {
			onBoth(b, c.generate(), func() *pairDriver { return newPairs(innerJoin(c.window), new(workload.Sum), false) }, func(*uint64, int64) {})
		})
	}
}

// onBoth plays a workload over and over for five seconds on each backend, each pass later in event time than the last.
func onBoth[E, L, R any, K comparable, Out any](b *testing.B, w *workload.Workload[E], start func() *driver[E, L, R, K, Out], shiftKey func(*K, int64)) {
	const passLength = 300_000
	for _, name := range []string{"memory", "pebble"} {
		b.Run(name, func(b *testing.B) {
			events := 0
			for b.Loop() {
				d, backend := start(), openBackend(name, filepath.Join(b.TempDir(), "state"))
				checkpoints, err := join.Restore(context.Background(), backend, new(int64), d.runner)
				check(err)
				var shift int64
				convert := d.convert
				d.convert = func(dst *join.Event[L, R, K], e *E) {
					convert(dst, e)
					shiftKey(&dst.Key, shift)
					dst.Time = dst.Time.Add(time.Duration(shift) * time.Millisecond)
				}
				d.clock = func(millis int64) window.Time { return window.UnixMilli(millis + shift) }
				commitEachSecond(checkpoints, 5, func(n int) {
					i := n % len(w.Watermarks)
					shift = int64(n/len(w.Watermarks)) * passLength
					d.Push(w.Events[i*workload.Batch:][:workload.Batch])
					d.Advance(w.Watermarks[i])
					events += workload.Batch
				})
				check(backend.(io.Closer).Close())
			}
			b.ReportMetric(float64(events)/b.Elapsed().Seconds()/1e6, "Mevents/s")
		})
	}
}

func openBackend(name, path string) (backend state.Backend) {
	var err error
	if name == "pebble" {
		backend, err = pebblestate.Open(path, nil)
	} else {
		backend, err = boltstate.Open(path)
	}
	check(err)
	return backend
}

// commitEachSecond calls step with rising numbers until it has made so many commits. Each is written while the steps go on,
// and the next one waits for it.
func commitEachSecond(checkpoints *join.Checkpointer[int64], commits int, step func(n int)) {
	tick, written := time.NewTicker(time.Second), make(chan error, 1)
	defer tick.Stop()
	written <- nil
	for n := 0; commits > 0; n++ {
		step(n)
		select {
		case <-tick.C:
			check(<-written)
			snapshot, err := checkpoints.Prepare(context.Background(), int64(n))
			check(err)
			go func() { written <- snapshot.Write(context.Background()) }()
			commits--
		default:
		}
	}
	check(<-written)
}
