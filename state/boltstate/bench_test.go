package boltstate_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/streamjoin/streamjoin/state"
)

// BenchmarkTurnover commits what a busy join does in a second: its oldest keys go and as many come.
func BenchmarkTurnover(b *testing.B) {
	const step, held = 110_000, 220_000
	db := open(b, tempFile(b))
	must(b, db.Commit(b.Context(), span(0, held, 100)))
	records := slices.Concat(manifest, span(0, step, 0), span(0, step, 100))
	for n := 0; b.Loop(); n += step {
		for i := range step {
			binary.BigEndian.PutUint64(records[1+i].Key[1:], uint64(n+i))
			binary.BigEndian.PutUint64(records[1+step+i].Key[1:], uint64(n+held+i))
		}
		must(b, db.Commit(b.Context(), records))
	}
}

func benchHeld(b *testing.B, run func(b *testing.B, path string, held int)) {
	for _, held := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint("held=", held), func(b *testing.B) {
			path := tempFile(b)
			db := open(b, path)
			must(b, db.Commit(b.Context(), span(0, held, 100)))
			must(b, db.Close())
			run(b, path, held)
		})
	}
}

// BenchmarkScattered changes 1,000 records from all over the file.
func BenchmarkScattered(b *testing.B) {
	benchHeld(b, func(b *testing.B, path string, held int) {
		db, rng := open(b, path), rand.New(rand.NewPCG(1, 2))
		must(b, db.Load(b.Context(), func(state.Record) error { return nil }))
		records := slices.Concat(manifest, span(0, 1000, 100))
		for b.Loop() {
			for i := range 1000 {
				records[1+i].Key = serial(i*(held/1000) + rng.IntN(held/1000))
			}
			must(b, db.Commit(b.Context(), records))
		}
	})
}

func BenchmarkOpenAndLoad(b *testing.B) {
	benchHeld(b, func(b *testing.B, path string, _ int) {
		for b.Loop() {
			db := open(b, path)
			must(b, db.Load(b.Context(), func(state.Record) error { return nil }))
			must(b, db.Close())
		}
	})
}

// BenchmarkRandomKeys commits what a join with random keys does: the oldest tenth of its records go, and as many
// come, all over the file. It reports sizes as multiples of the bytes of the records that are held or written.
func BenchmarkRandomKeys(b *testing.B) {
	for _, c := range []struct{ key, value, held int }{
		{16, 20, 300_000}, {24, 100, 200_000}, {255, 100, 60_000}, {24, 3000, 10_000}, {24, 64 << 10, 1000},
	} {
		b.Run(fmt.Sprintf("key=%d/value=%d", c.key, c.value), func(b *testing.B) {
			path, step := tempFile(b), c.held/10
			db, value := open(b, path), make([]byte, c.value)
			turnOver := func(round int) []state.Record {
				records := randomKeys(round, step, c.key, value)
				if round >= 10 {
					records = append(records, randomKeys(round-10, step, c.key, nil)...)
				}
				slices.SortFunc(records, func(a, b state.Record) int { return bytes.Compare(a.Key, b.Key) })
				return records
			}
			round := 0
			for ; round < 40; round++ { // until the file has aged
				must(b, db.Commit(b.Context(), turnOver(round)))
			}
			var allocated uint64
			for ; b.Loop(); round++ {
				b.StopTimer()
				records := turnOver(round)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				b.StartTimer()
				must(b, db.Commit(b.Context(), records))
				runtime.ReadMemStats(&after)
				allocated += after.TotalAlloc - before.TotalAlloc
			}
			info, err := os.Stat(path)
			must(b, err)
			b.ReportMetric(float64(info.Size())/float64(c.held*(c.key+c.value)), "file/held")
			b.ReportMetric(float64(allocated)/float64(b.N*step*(2*c.key+c.value)), "alloc/written")
		})
	}
}

// randomKeys returns n records, which have the same keys whenever the seed is the same.
func randomKeys(seed, n, keySize int, value []byte) []state.Record {
	random := rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)})
	records := make([]state.Record, n)
	for i := range records {
		records[i] = state.Record{Key: make([]byte, keySize), Value: value}
		_, _ = random.Read(records[i].Key) // It never fails.
	}
	return records
}
