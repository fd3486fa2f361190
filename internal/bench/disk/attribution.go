package main

import (
	"fmt"
	"time"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

var attributionWindow = window.Interval{Lower: -workload.AttributionWindow * time.Millisecond}

func attribution(path string) {
	w := workload.NewAttribution(*memory << 20 * *times)
	w.Events = w.Events * *percent / 100
	began, beganCPU := time.Now(), cpuTime()
	j := restore(open(path), attributionWindow)
	commits := play(j, w, time.Second)
	elapsed, cpu, rss := time.Since(began), cpuTime()-beganCPU, peakRSS()
	j.close()
	fmt.Printf("attribution %s %.0f %d %016x cpu_us/event=%.1f commits=%d peak_rss_MB=%.0f disk_MB=%.0f",
		*backend, float64(w.Events)/elapsed.Seconds(), j.results.Count, j.results.Checksum,
		cpu.Seconds()*1e6/float64(w.Events), commits, mb(rss), mb(diskUse(path)))

	began = time.Now()
	j = restore(open(path), attributionWindow)
	check(j.Push(ctx, []join.Event[string, string, string]{event(w.Next())}))
	fmt.Printf(" first_event_ms=%.1f", ms(time.Since(began)))

	if *drain {
		began = time.Now()
		check(j.Drain(ctx))
		j.commit()
		fmt.Printf(" drain_s=%.1f drained_rss_MB=%.0f drained_disk_kB=%.1f", time.Since(began).Seconds(), mb(peakRSS()), float64(diskUse(path))/1e3)
	}
	fmt.Println()
	j.close()
}

// play feeds the job the whole workload. It starts a commit each period, unless the last one is still being written, and
// ends with one more. Making the events is part of the time, as it is for Flink.
func play(j *job, w *workload.Attribution, period time.Duration) (commits int) {
	written := make(chan error, 1)
	written <- nil
	events := make([]join.Event[string, string, string], workload.Batch)
	due := time.Now().Add(period)
	for fed := int64(0); fed < w.Events; fed += workload.Batch {
		for i := range events {
			events[i] = event(w.Next())
		}
		check(j.Push(ctx, events))
		check(j.Advance(ctx, window.UnixMilli(w.Watermark())))
		if now := time.Now(); !now.Before(due) && len(written) > 0 {
			check(<-written)
			snapshot := must(j.checkpoints.Prepare(ctx, fed))
			go func() { written <- snapshot.Write(ctx) }()
			due = now.Add(period)
			commits++
		}
	}
	check(<-written)
	j.commit()
	return commits + 1
}

func event(t workload.Touch) join.Event[string, string, string] {
	e := join.Event[string, string, string]{Side: window.Right, Key: t.User, Time: window.UnixMilli(t.Time), Right: t.Row}
	if t.Purchase {
		e.Side, e.Left, e.Right = window.Left, t.Row, ""
	}
	return e
}
