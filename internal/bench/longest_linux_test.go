package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
	"github.com/streamjoin/streamjoin/window"
)

// threadTime returns the processor time that the calling thread has used.
func threadTime() time.Duration {
	const clockThreadCPUTime = 3
	var ts syscall.Timespec
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockThreadCPUTime, uintptr(unsafe.Pointer(&ts)), 0); errno != 0 {
		check(errno)
	}
	return time.Duration(ts.Nano())
}

// The longest single call while a Runner grows to ten million keys.
//
// "wall-ms" is by the clock, and so includes the time for which the thread did not run. "cpu-ms" leaves that out: it is
// the lesser of a call's time by the clock and the processor time of the 64 calls around it. With the collector on, both
// include the marking that it makes an allocating call do. So the call's own work is "cpu-ms" with the collector off.
func BenchmarkLongestCall(b *testing.B) {
	const keys, block = 10_000_000, 64
	for _, collector := range []string{"off", "on"} {
		b.Run("collector-"+collector, func(b *testing.B) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			if collector == "off" {
				defer debug.SetGCPercent(debug.SetGCPercent(-1))
			}
			var wall, cpu time.Duration
			for b.Loop() {
				runtime.GC()
				runner := newPairs(innerJoin(intervalWindow), new(workload.Sum), true).runner
				for first := uint64(0); first < keys; first += block {
					longest, used := time.Duration(0), threadTime()
					for key := first; key < first+block; key++ {
						began := time.Now()
						_, err := runner.Left(context.Background(), key, window.UnixMilli(int64(key/40)), key)
						longest = max(longest, time.Since(began))
						check(err)
					}
					wall, cpu = max(wall, longest), max(cpu, min(longest, threadTime()-used))
				}
				if got := runner.Stats().Keys; got != keys {
					b.Fatalf("the Runner holds %d keys, want %d", got, keys)
				}
			}
			perEvent(b, keys)
			b.ReportMetric(wall.Seconds()*1e3, "wall-ms")
			b.ReportMetric(cpu.Seconds()*1e3, "cpu-ms")
		})
	}
}
