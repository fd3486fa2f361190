package main

// Costs that must grow no faster than the job.

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/window"
)

// gain has 100 keys gain a row of 1,000 bytes in each of 40 commits, and counts what a changelog would get.
func gain(path string) {
	const keys, commits, size = 100, 40, 1000
	j := restore(open(path), windows[*windowName])
	defer j.close()
	var wrote []float64
	var all float64
	for n := range commits {
		for key := range keys {
			j.add(key, int64(n), size)
		}
		bytes := 0
		check(must(j.checkpoints.Prepare(ctx, 0)).WriteWith(ctx, func(records iter.Seq2[state.Record, error]) error {
			for r, err := range records {
				check(err)
				bytes += len(r.Key) + len(r.Value)
			}
			return nil
		}))
		wrote = append(wrote, float64(bytes)/(keys*size))
		all += wrote[n]
	}
	fmt.Printf("gain %s times_the_rows=%.2f worst_commit=%.2f\n", *backend, all/commits, slices.Max(wrote))
}

// large gives three keys 50 rows of 1 MB each, and then a left row that meets them all.
func large(path string) {
	const keys, rows, size = 3, 150, 1_000_000
	j := restore(open(path), windows[*windowName])
	defer j.close()
	for n := range rows {
		j.add(n%keys, int64(n), size)
		if n%30 == 29 {
			j.commit()
		}
	}
	for key := range keys {
		must(j.Left(ctx, keyName(key), window.UnixMilli(rows), "a purchase"))
	}
	check(j.Drain(ctx))
	j.commit()
	fmt.Printf("large %s results=%d peak_rss_MB=%.0f\n", *backend, j.results.Count, mb(peakRSS()))
}

// load gives each of -keys keys one row of 100 bytes, with a commit after each 50,000.
func load(path string) {
	began := cpuTime()
	j := restore(open(path), windows[*windowName])
	for key := range *keyCount {
		row := strings.Repeat(keyName(key), 7)[:100]
		must(j.Right(ctx, keyName(key), window.UnixMilli(int64(key)), row))
		if key%50_000 == 49_999 {
			j.commit()
		}
	}
	j.commit()
	j.close()
	cpu := cpuTime() - began
	fmt.Printf("load %s cpu_s=%.2f cpu_us/key=%.1f peak_rss_MB=%.0f\n",
		*backend, cpu.Seconds(), cpu.Seconds()*1e6/float64(*keyCount), mb(peakRSS()))
}

// stores has 150 stores share one Memory, as the tasks of a Kafka worker do, and fills them with 60 MB of rows in all.
func stores(path string) {
	const count, commits, rows = 150, 8, 50
	opts := (&pebblestate.Options{Memory: *memory << 20}).Shared()
	var jobs []*job
	for n := range count {
		jobs = append(jobs, restore(must(pebblestate.Open(filepath.Join(path, strconv.Itoa(n)), opts)), day))
	}
	var tasks sync.WaitGroup
	var running atomic.Int32
	running.Store(count)
	for _, j := range jobs {
		tasks.Go(func() {
			defer running.Add(-1)
			for n := range commits * rows {
				j.add(n, int64(n), 1000)
				if n%rows == rows-1 {
					j.commit()
				}
			}
		})
	}
	files := 0
	for ; running.Load() > 0; time.Sleep(5 * time.Millisecond) {
		files = max(files, len(must(os.ReadDir("/proc/self/fd"))))
	}
	tasks.Wait()
	fmt.Printf("stores peak_rss_MB=%.0f peak_files=%d goroutines=%d\n", mb(peakRSS()), files, runtime.NumGoroutine())
	for _, j := range jobs {
		j.close()
	}
}

var windows = map[string]window.Window{
	"interval": day,
	"tumbling": window.Tumbling{Size: 24 * time.Hour},
	"hopping":  window.Hopping{Size: 24 * time.Hour, Step: 12 * time.Hour},
	"session":  window.Session{Gap: time.Hour},
	"table":    window.Table{History: window.Forever},
}
