package main

// What the process has used. The figures from /proc are those of Linux, and are 0 elsewhere.

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"
)

func mb(bytes int64) float64     { return float64(bytes) / 1e6 }
func ms(d time.Duration) float64 { return d.Seconds() * 1e3 }

// procField returns the number that stands so many words after the last of a marker in a file of /proc/self.
func procField(file, marker string, word int) int64 {
	data, _ := os.ReadFile("/proc/self/" + file)
	at := strings.LastIndex(string(data), marker)
	if at < 0 {
		return 0
	}
	return must(strconv.ParseInt(strings.Fields(string(data[at+len(marker):]))[word], 10, 64))
}

func peakRSS() int64      { return procField("status", "VmHWM:", 0) << 10 }
func bytesWritten() int64 { return procField("io", "wchar:", 0) }

// cpuTime is the time of all threads, in user mode and in the kernel.
func cpuTime() time.Duration {
	return time.Duration(procField("stat", ")", 11)+procField("stat", ")", 12)) * 10 * time.Millisecond
}

// liveHeap collects garbage, and returns the bytes that were in use.
func liveHeap() int64 {
	runtime.GC()
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// watchHeap returns the largest live heap that one collection after another finds while f runs.
func watchHeap(f func()) (peak int64) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	for {
		peak = max(peak, liveHeap())
		select {
		case <-done:
			return peak
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// diskUse is the size of a file, or of the files in a directory.
func diskUse(path string) (size int64) {
	check(filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if info, err := entry.Info(); err == nil { // The file may have been deleted since it was listed.
			size += info.Size()
		}
		return nil
	}))
	return size
}
