package pebblestate

import (
	"sync"
	"testing"
)

func TestSharedOptionsAreOneBudget(t *testing.T) {
	const stores, rounds, size = 4, 9, 4000
	alone := mustOpen(t, t.TempDir(), &Options{Memory: 3 << 20}).CacheBytes()
	opts := (&Options{Memory: 3 << 20}).Shared()
	var dbs []*DB
	for range stores {
		dbs = append(dbs, mustOpen(t, t.TempDir(), opts))
	}
	var wg sync.WaitGroup
	for i, db := range dbs {
		if got := db.CacheBytes(); got > alone/stores || got < alone/stores/2 {
			t.Errorf("one of %d stores has %d bytes, and a store by itself %d", stores, got, alone)
		}
		wg.Go(func() {
			for n := 1; n <= rounds+i; n++ {
				if err := commitStaged(t, db, round(n, size)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	// The stores have tables of the same numbers in one cache, and each outlives those that were opened before it.
	for i, db := range dbs {
		wantRound(t, db, rounds+i, rounds+i, size)
		if got := db.CacheBytes(); got > alone/(stores-i) || got < alone/(stores-i)/2 {
			t.Errorf("one of the last %d stores has %d bytes, and a store by itself %d", stores-i, got, alone)
		}
		ok(t, db.Close())
	}
	wantRound(t, mustOpen(t, dbs[0].dir.path, opts), rounds, rounds, size)
}

func TestNilOptionsCanBeShared(t *testing.T) {
	opts := (*Options)(nil).Shared()
	mustOpen(t, t.TempDir(), opts)
	if got := mustOpen(t, t.TempDir(), opts.Shared()).CacheBytes(); got > defaultMemory/3/2 || got < defaultMemory/3/3 {
		t.Errorf("one of two stores has %d bytes", got)
	}
}
