package boltstate_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.etcd.io/bbolt"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/state/statetest"
)

func open(tb testing.TB, path string) *boltstate.Backend {
	tb.Helper()
	b, err := boltstate.Open(path)
	must(tb, err)
	tb.Cleanup(func() { must(tb, b.Close()) })
	return b
}

func must(tb rapid.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func tempFile(tb testing.TB) string { return filepath.Join(tb.TempDir(), "state.db") }

func serial(n int) []byte { return binary.BigEndian.AppendUint64([]byte{1}, uint64(n)) }

// span returns the records from up to to, each with size bytes. A size of 0 deletes them.
func span(from, to, size int) []state.Record {
	var records []state.Record
	for n := from; n < to; n++ {
		records = append(records, state.Record{Key: serial(n), Value: slices.Repeat([]byte{byte(n)}, size)})
	}
	return records
}

var manifest = []state.Record{{Key: []byte{0}, Value: make([]byte, 200)}}

// contents opens the file and returns its records.
func contents(path string) (map[string][]byte, error) {
	b, err := boltstate.Open(path)
	if err != nil {
		return nil, err
	}
	got := map[string][]byte{}
	err = b.Load(context.Background(), func(r state.Record) error {
		got[string(r.Key)] = bytes.Clone(r.Value)
		return nil
	})
	return got, errors.Join(err, b.Close())
}

func wantContents(tb rapid.TB, path string, commits ...[]state.Record) {
	tb.Helper()
	var want memback.Backend
	for _, records := range commits {
		must(tb, want.Commit(context.Background(), records))
	}
	got, err := contents(path)
	must(tb, err)
	if d := cmp.Diff(want.Data, got, cmp.Comparer(bytes.Equal)); d != "" {
		tb.Fatalf("records (-want +got):\n%s", d)
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// sample makes a file with branches, free pages and a large value.
func sample() [][]state.Record {
	return [][]state.Record{span(0, 150, 100), span(150, 151, 9000), slices.Concat(manifest, span(20, 60, 0))}
}

func sampleFile(t *testing.T) string {
	path := tempFile(t)
	b := open(t, path)
	for _, records := range sample() {
		must(t, b.Commit(t.Context(), records))
	}
	must(t, b.Close())
	return path
}

func edit(t *testing.T, path string, f func(*bbolt.Tx) error) {
	t.Helper()
	db, err := bbolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, errors.Join(db.Update(f), db.Close()))
}

func TestContract(t *testing.T) {
	statetest.Backend(t, func(t *testing.T) statetest.Opener {
		path := tempFile(t)
		return func() (state.Backend, error) { return boltstate.Open(path) }
	})
}

// Runs of records grow, split and empty whole pages. Open must accept whatever tree bbolt makes of that.
func TestRunsOfRecords(t *testing.T) {
	path := tempFile(t)
	rapid.Check(t, func(t *rapid.T) {
		must(t, os.RemoveAll(path))
		b, err := boltstate.Open(path)
		must(t, err)
		var commits [][]state.Record
		for range rapid.IntRange(1, 5).Draw(t, "commits") {
			var records []state.Record
			for at := 0; at < 1500; {
				size := rapid.SampledFrom([]int{-1, 0, 0, 1, 100, 1000, 8192, 8193}).Draw(t, "size")
				end := at + 1 + rapid.IntRange(0, 1200).Draw(t, "length")
				if size >= 0 {
					records = append(records, span(at, min(end, at+20_000/(size+1)), size)...)
				}
				at = end + 100
			}
			must(t, b.Commit(t.Context(), records))
			commits = append(commits, records)
		}
		must(t, b.Close())
		wantContents(t, path, commits...)
	})
}

// openGolden copies a file that a release wrote, checks that it holds the sample, and returns the path of the copy.
func openGolden(t *testing.T, name string) string {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		t.Skip("bbolt's files are in native byte order")
	}
	path := tempFile(t)
	must(t, os.WriteFile(path, readFile(t, "testdata/"+name), 0o600))
	wantContents(t, path, sample()...)
	return path
}

func TestVersion1StillOpens(t *testing.T) {
	openGolden(t, "v1.db")
}

// compacted does what the command "bbolt compact" does on a machine with this page size.
func compacted(t *testing.T, path string, pageSize int) string {
	src, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	must(t, err)
	path = tempFile(t)
	dst, err := bbolt.Open(path, 0o600, &bbolt.Options{PageSize: pageSize})
	must(t, err)
	must(t, errors.Join(bbolt.Compact(dst, src, 4096), src.Close(), dst.Close()))
	return path
}

func TestCompactedFileOpensWithAnyPageSize(t *testing.T) {
	for _, pageSize := range []int{1 << 10, 4 << 10, 8 << 10, 16 << 10, 64 << 10} {
		path := compacted(t, sampleFile(t), pageSize)
		wantContents(t, path, sample()...)

		b, more := open(t, path), slices.Concat(span(0, 100, 0), span(140, 2000, 100), span(2000, 2002, 70_000))
		must(t, b.Commit(t.Context(), more))
		must(t, b.Close())
		wantContents(t, path, append(sample(), more)...)

		for _, size := range []int{3 * pageSize, 2*pageSize - 1, pageSize + 100, pageSize} {
			must(t, os.Truncate(path, int64(size)))
			if _, err := contents(path); !errors.Is(err, boltstate.ErrCorrupt) {
				t.Errorf("pages of %d bytes, cut to %d: %v", pageSize, size, err)
			}
		}
	}
}

func TestReadOnly(t *testing.T) {
	absent := tempFile(t)
	_, err := boltstate.OpenReadOnly(absent)
	if _, statErr := os.Stat(absent); !errors.Is(err, fs.ErrNotExist) || statErr == nil {
		t.Errorf("a missing file: %v; it was created: %t", err, statErr == nil)
	}

	path := sampleFile(t)
	before := readFile(t, path)
	var readers []*boltstate.Backend
	for range 2 {
		b, err := boltstate.OpenReadOnly(path)
		must(t, err)
		readers = append(readers, b)
	}
	if _, err := boltstate.Open(path); !errors.Is(err, boltstate.ErrLocked) {
		t.Errorf("a writer beside readers: %v", err)
	}
	for _, b := range readers {
		records := 0
		must(t, b.Load(t.Context(), func(state.Record) error { records++; return nil }))
		if err := b.Commit(t.Context(), manifest); records != 112 || err == nil || !strings.Contains(err.Error(), "read-only") {
			t.Errorf("Load gave %d records, and Commit the error %v", records, err)
		}
		must(t, b.Close())
	}
	if !bytes.Equal(readFile(t, path), before) {
		t.Error("the file was changed")
	}
}

func TestDamageIsRefusedOrHarmless(t *testing.T) {
	path := sampleFile(t)
	sound := readFile(t, path)
	want, err := contents(path)
	must(t, err)
	refused := 0
	try := func(what string, at int, data []byte) {
		must(t, os.WriteFile(path, data, 0o600))
		got, err := contents(path)
		switch {
		case errors.Is(err, boltstate.ErrCorrupt) || err != nil && strings.Contains(err.Error(), "newer"):
			refused++
		case err != nil || !maps.EqualFunc(got, want, bytes.Equal):
			t.Fatalf("%s at %d: %d of %d records and error %v", what, at, len(got), len(want), err)
		}
		if !bytes.Equal(readFile(t, path), data) {
			t.Fatalf("%s at %d: the file was changed", what, at)
		}
	}
	rng := rand.New(rand.NewPCG(1, 2))
	used := len(bytes.TrimRight(sound, "\x00"))
	for page := 0; page < used; page += 4096 {
		try("a cut", page, sound[:page])
		try("a cut", page+100, sound[:page+100])
		data := bytes.Clone(sound)
		clear(data[page:][:4096])
		try("a page of zeros", page, data)
		for i := range 48 {
			at := page + i // The heads and first elements are what bbolt trusts.
			if i >= 32 {
				at = page + rng.IntN(4096>>(i%5))
			}
			copy(data, sound)
			data[at] ^= 1 << rng.IntN(8)
			try("a flipped bit", at, data)
		}
	}
	if refused < 100 {
		t.Errorf("only %d damaged files were refused", refused)
	}
}

func TestRefusedFiles(t *testing.T) {
	write := func(data []byte) func(*testing.T, string) {
		return func(t *testing.T, path string) { must(t, os.WriteFile(path, data, 0o600)) }
	}
	change := func(f func(*bbolt.Tx) error) func(*testing.T, string) {
		return func(t *testing.T, path string) { edit(t, path, f) }
	}
	for _, c := range []struct {
		name, want string
		prepare    func(*testing.T, string)
	}{
		{"no bytes", "only 0 bytes", write(nil)},
		{"text", "not a checkpoint", write(bytes.Repeat([]byte("id,time\n"), 5000))},
		{"zeros", "not a checkpoint", write(make([]byte, 1<<16))},
		{"another database", "other contents", change(func(tx *bbolt.Tx) error { return tx.DeleteBucket([]byte("streamjoin")) })},
		{"newer", "version 3, newer", change(func(tx *bbolt.Tx) error {
			return tx.Bucket([]byte("streamjoin")).Put([]byte("version"), []byte{0, 0, 0, 3})
		})},
		{"lost block", "missing or stale", change(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("blocks")).Delete(serial(150)) })},
		{"lost value", "wrong checksum", change(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("large")).DeleteBucket(serial(150)) })},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := sampleFile(t)
			c.prepare(t, path)
			before := readFile(t, path)
			_, err := contents(path)
			if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, boltstate.ErrCorrupt) == (c.name == "newer") {
				t.Errorf("got error %v, want one with %q", err, c.want)
			}
			if !bytes.Equal(readFile(t, path), before) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestBadCalls(t *testing.T) {
	if _, err := boltstate.Open(t.TempDir()); !errors.Is(err, boltstate.ErrCorrupt) {
		t.Errorf("Open of a directory: %v", err)
	}
	if _, err := boltstate.Open(filepath.Join(t.TempDir(), "absent", "state.db")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Open in a missing directory: %v", err)
	}
	path := sampleFile(t)
	b := open(t, path)
	for _, records := range [][]state.Record{
		{{}}, {{Key: make([]byte, 256)}}, slices.Concat(manifest, manifest), slices.Concat(span(0, 1, 1), manifest),
	} {
		if err := b.Commit(t.Context(), records); err == nil || !strings.Contains(err.Error(), "of record") {
			t.Errorf("Commit of bad keys: %v", err)
		}
	}
	must(t, b.Close())
	if b.Commit(t.Context(), span(0, 1, 1)) == nil {
		t.Error("Commit after Close succeeded")
	}
	wantContents(t, path, sample()...)
}

func TestRoomIsUsedAgain(t *testing.T) {
	path := tempFile(t)
	b := open(t, path)
	for n := 0; n < 40_000; n += 1000 {
		must(t, b.Commit(t.Context(), slices.Concat(span(n, n+1000, 0), span(n+1000, n+2000, 100))))
	}
	must(t, b.Close())
	if size := len(readFile(t, path)); size > 1<<20 {
		t.Errorf("110 kB of records take %d bytes", size)
	}
}
