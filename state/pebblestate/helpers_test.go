package pebblestate

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"

	"github.com/streamjoin/streamjoin/state"
)

// tiny makes the buffers as small as they get.
var tiny = &Options{Memory: 1}

var nopLock = io.NopCloser(nil)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t testing.TB, dir string, opts *Options) *DB {
	t.Helper()
	db, err := Open(dir, opts)
	ok(t, err)
	t.Cleanup(func() { ok(t, db.Close()) })
	return db
}

// openOn opens the root of a file system that the test controls, with batches so small that a few records reach Pebble.
func openOn(disk vfs.FS) (*DB, error) {
	return start(&directory{disk: disk, path: "/"}, nopLock, newPool(ownFiles), budget{runners: 1, batch: 8 << 10, blocks: 512 << 10})
}

// round returns the changes of one round of a history that any process can make again. Every third round is large, and the
// key "round" has the round's number.
func round(n, size int) []state.Record {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	records := []state.Record{{Key: []byte("round"), Value: fmt.Append(nil, n)}}
	count := 3
	if n%3 == 0 {
		count = 60
	}
	for range count {
		r := state.Record{Key: fmt.Append(nil, "key ", random.IntN(200))}
		for range random.IntN(4) * size / 8 {
			r.Value = fmt.Appendf(r.Value, "%08x", random.Uint32())
		}
		records = append(records, r)
	}
	return records
}

// after returns the records that the rounds from 1 to n leave.
func after(n, size int) map[string]string {
	all := map[string]string{}
	for i := 1; i <= n; i++ {
		for _, r := range round(i, size) {
			_ = applyTo(all)(r)
		}
	}
	return all
}

func applyTo(all map[string]string) func(state.Record) error {
	return func(r state.Record) error {
		all[string(r.Key)] = string(r.Value)
		if len(r.Value) == 0 {
			delete(all, string(r.Key))
		}
		return nil
	}
}

func commitStaged(t testing.TB, db *DB, records []state.Record) error {
	if err := db.Stage(t.Context(), records); err != nil {
		return err
	}
	f, err := db.Freeze(t.Context())
	if err != nil {
		return err
	}
	return f.Commit(t.Context())
}

func load(t testing.TB, db *DB) (map[string]string, error) {
	all := map[string]string{}
	return all, db.Load(t.Context(), applyTo(all))
}

// wantRound checks that the committed records are exactly those after some round from first to last, and returns which.
func wantRound(t testing.TB, db *DB, first, last, size int) (n int) {
	t.Helper()
	got, err := load(t, db)
	ok(t, err)
	_, _ = fmt.Sscan(got["round"], &n) // With no record it is round 0.
	if n < first || n > last {
		t.Fatalf("the last commit is that of round %d, want %d to %d", n, first, last)
	}
	if diff := cmp.Diff(after(n, size), got); diff != "" {
		t.Fatalf("the records of round %d (-want +got):\n%.2000s", n, diff)
	}
	return n
}

// numbered returns records with the keys from from up to to, and values of a size.
func numbered(from, to, size int) (records []state.Record) {
	for n := from; n < to; n++ {
		records = append(records, state.Record{Key: fmt.Appendf(nil, "%08d", n), Value: bytes.Repeat([]byte{byte(n)}, size)})
	}
	return records
}

// files returns the content of each file in a directory.
func files(t testing.TB, dir string) map[string][]byte {
	t.Helper()
	entries, err := os.ReadDir(dir)
	ok(t, err)
	all := map[string][]byte{}
	for _, entry := range entries {
		if data, err := os.ReadFile(filepath.Join(dir, entry.Name())); err == nil { // It may have been deleted since.
			all[entry.Name()] = data
		}
	}
	return all
}

func diskUse(t testing.TB, dir string) (size int) {
	for _, data := range files(t, dir) {
		size += len(data)
	}
	return size
}

// directoryOf returns a new directory with these files.
func directoryOf(t testing.TB, all map[string][]byte) string {
	dir := t.TempDir()
	for name, data := range all {
		ok(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}
