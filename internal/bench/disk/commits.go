package main

// What single commits and restores cost.

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// rounds is how many commits a median is taken of.
const rounds = 7

var day = window.Interval{Lower: -24 * time.Hour}

// add gives a key a right row of so many bytes. With no left rows, it is only stored.
func (j *job) add(key int, millis int64, size int) {
	row := make([]byte, size)
	for i := range row {
		row[i] = 'a' + byte(rand.N(26))
	}
	must(j.Right(ctx, keyName(key), window.UnixMilli(millis), string(row)))
}

func keyName(key int) string { return fmt.Sprintf("%016x", uint64(key)*0x9e3779b97f4a7c15) }

func median[T int64 | time.Duration](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}

// pause changes the same 100,000 keys before each commit. Each has one row of 100 bytes when it is committed.
func pause(path string) {
	j := restore(open(path), window.Interval{Lower: -time.Second})
	defer j.close()
	var pauses, wholes []time.Duration
	for round := range int64(rounds) {
		for key := range 100_000 {
			j.add(key, round*10_000, 100)
		}
		check(j.Advance(ctx, window.UnixMilli(round*10_000)))
		began := time.Now()
		snapshot := must(j.checkpoints.Prepare(ctx, 0))
		pauses = append(pauses, time.Since(began))
		check(snapshot.Write(ctx))
		wholes = append(wholes, time.Since(began))
	}
	fmt.Printf("pause %s pause_ms=%.1f commit_ms=%.1f\n", *backend, ms(median(pauses)), ms(median(wholes)))
}

func oneRow(path string) {
	const rows, size = 1_000_000, 40
	j := restore(open(path), day)
	defer j.close()
	for n := range int64(rows) {
		j.add(0, n, size)
	}
	j.commit()
	time.Sleep(3 * time.Second) // Pebble's compaction of those rows would count as bytes of the next commits.
	var took []time.Duration
	var wrote []int64
	for n := range int64(rounds) {
		j.add(0, rows+n, size)
		began, before := time.Now(), bytesWritten()
		j.commit()
		took, wrote = append(took, time.Since(began)), append(wrote, bytesWritten()-before)
	}
	fmt.Printf("onerow %s commit_ms=%.1f written_kB=%.1f peak_rss_MB=%.0f\n", *backend, ms(median(took)), float64(median(wrote))/1e3, mb(peakRSS()))
}

// hopping has 2,000 keys with 20 rows of 1,000 bytes each, and every row is in 24 spans.
func hopping(path string) {
	w := window.Hopping{Size: 24 * time.Hour, Step: time.Hour}
	base := liveHeap()
	j := restore(open(path), w)
	for n := range 40_000 {
		j.add(n%2000, int64(n), 1000)
	}
	running := liveHeap() - base
	j.commit()
	j.close()

	base = liveHeap()
	j = restore(open(path), w)
	defer j.close()
	fmt.Printf("hopping %s heap_MB=%.1f restored_heap_MB=%.1f disk_MB=%.1f\n", *backend, mb(running), mb(liveHeap()-base), mb(diskUse(path)))
	runtime.KeepAlive(j)
}

// heavy commits 60,000 keys of four rows of 1,100 bytes, 264 MB in all.
func heavy(path string) {
	const keys, rows, size = 60_000, 4, 1100
	j := restore(open(path), day)
	defer j.close()
	for n := range keys * rows {
		j.add(n/rows, int64(n), size)
	}
	before := liveHeap()
	peak := watchHeap(j.commit)
	fmt.Printf("heavy %s heap_MB=%.0f held_by_commit_MB=%.0f times_its_bytes=%.2f peak_rss_MB=%.0f\n",
		*backend, mb(before), mb(peak-before), float64(peak-before)/(keys*rows*size), mb(peakRSS()))
}
