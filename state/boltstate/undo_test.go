package boltstate_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
)

// A countdown is a context that ends once it has been asked so many times. A commit asks before each transaction.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

// largeCommits returns a state, and a change of it that takes several transactions. That replaces, deletes and adds
// values both small and large, and leaves some alone.
func largeCommits() (first, second []state.Record) {
	sizes := []int{30, 7000, 0, 40_000, 500}
	for n := range 1000 {
		first = append(first, span(n, n+1, sizes[n%5])...)
	}
	for n := 3; n < 1800; n += 1 + n%7/6 {
		second = append(second, span(n, n+1, sizes[n/3%5]*2)...)
	}
	return first, second
}

func TestLargeCommitIsAtomic(t *testing.T) {
	first, second := largeCommits()
	for transactions := 1; ; transactions++ {
		path := tempFile(t)
		b := open(t, path)
		must(t, b.Commit(t.Context(), first))
		err := b.Commit(&countdown{t.Context(), transactions}, second)
		must(t, b.Close())
		if err == nil {
			wantContents(t, path, first, second)
			if transactions < 4 {
				t.Errorf("the commit took only %d transactions", transactions)
			}
			return
		}
		if !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		wantContents(t, path, first)

		// The next commit takes the unfinished one back, and is stopped in the middle of that too.
		b = open(t, path)
		if err := b.Commit(&countdown{t.Context(), 1}, manifest); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		must(t, b.Close())
		wantContents(t, path, first)
		b = open(t, path)
		must(t, b.Commit(t.Context(), manifest))
		must(t, b.Close())
		wantContents(t, path, first, manifest)
	}
}

// testdata/v2.db was left in the middle of a commit that replaced, deleted and added records of sample.
func TestVersion2StillOpens(t *testing.T) {
	path := openGolden(t, "v2.db")

	edit(t, path, func(tx *bbolt.Tx) error { return tx.Bucket([]byte("undo")).DeleteBucket(serial(0)) })
	if _, err := contents(path); !errors.Is(err, boltstate.ErrCorrupt) || !strings.Contains(err.Error(), "missing") {
		t.Errorf("without a note: %v", err)
	}
}
