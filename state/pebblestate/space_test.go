package pebblestate

import (
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/google/go-cmp/cmp"

	"github.com/streamjoin/streamjoin/state"
)

// committedSize is the bytes of the tables that the last commit names.
func committedSize(db *DB) (size int64) {
	for t := range db.dir.committed.tables {
		size += t.size.Load()
	}
	return size
}

func TestDeletingFreesTheDisk(t *testing.T) {
	for _, keep := range []int{0, 5} {
		dir := t.TempDir()
		db := mustOpen(t, dir, tiny)
		ok(t, db.Commit(t.Context(), numbered(0, 20_000, 200)))
		ok(t, db.Commit(t.Context(), numbered(keep, 20_000, 0)))
		size := diskUse(t, dir)
		ok(t, db.Close())
		got, err := load(t, mustOpen(t, dir, tiny))
		if err != nil || len(got) != keep || size > 32<<10 {
			t.Errorf("%d records in %d bytes (%v), want %d in a few kB", len(got), size, err, keep)
		}
	}
}

func TestSmallCommitWritesLittle(t *testing.T) {
	db := mustOpen(t, t.TempDir(), tiny)
	ok(t, db.Commit(t.Context(), numbered(0, 2000, 200)))
	before := committedSize(db)
	ok(t, db.Commit(t.Context(), numbered(7, 8, 100)))
	if grown := committedSize(db) - before; grown > 4<<10 || len(db.dir.committed.tail) == 0 {
		t.Errorf("the tables grew by %d bytes, and the tail has %d", grown, len(db.dir.committed.tail))
	}
}

func TestManySmallCommitsLeaveFewFiles(t *testing.T) {
	disk := vfs.NewMem()
	db, err := start(&directory{disk: disk, path: "/"}, nopLock, newPool(ownFiles), budget{batch: 1 << 20, blocks: 1 << 20})
	ok(t, err)
	for n := range 4 * maxTailTables {
		ok(t, commitStaged(t, db, numbered(n, n+1, 10)))
	}
	ok(t, db.Close())
	if names, err := disk.List("/"); err != nil || len(names) > maxTailTables+10 {
		t.Errorf("%d files (%v), want little more than a full tail", len(names), err)
	}
}

// Without commits the journal stays small. Changes then compares images, and covers changes that the caller may have stored.
func TestJournalIsBounded(t *testing.T) {
	ctx := t.Context()
	db, err := openOn(vfs.NewMem())
	ok(t, err)
	defer func() { ok(t, db.Close()) }()
	ok(t, db.Commit(ctx, numbered(0, 10, 1)))
	stored, err := load(t, db)
	ok(t, err)
	store := func(records []state.Record) {
		ok(t, db.Stage(ctx, records))
		f, err := db.Freeze(ctx)
		ok(t, err)
		ok(t, f.Changes(ctx, applyTo(stored)))
	}
	store(numbered(5, 15, 2)) // The caller's transaction succeeds, but its reply is lost.
	for n := range 300 {
		ok(t, db.Stage(ctx, numbered(100, 110, 1000+n)))
	}
	store(append(numbered(5, 10, 1), numbered(10, 15, 0)...))

	w := workOf(db)
	w.mu.Lock()
	size, start, committed := w.journal.size, w.journal.start, w.committed
	w.mu.Unlock()
	if size > 1<<20 || start <= committed {
		t.Errorf("the journal has %d bytes, from step %d", size, start)
	}
	want := map[string]string{}
	ok(t, db.Scan(ctx, nil, nil, applyTo(want)))
	if diff := cmp.Diff(want, stored); diff != "" {
		t.Errorf("-want +stored:\n%.2000s", diff)
	}
}

func TestRevertDeletesWhatWasStaged(t *testing.T) {
	dir := directoryOf(t, sample(t))
	db := mustOpen(t, dir, tiny)
	for n := range 10 {
		ok(t, db.Stage(t.Context(), numbered(n, n+100, 4000)))
	}
	ok(t, db.Revert(t.Context()))
	ok(t, db.Close())
	wantFiles(t, dir, sample(t))
}

// A crash can leave a commit whose tables are all waiting for compaction. Open must not wait for it, and it must still happen.
func TestOpenDoesNotWaitForCompaction(t *testing.T) {
	disk := vfs.NewMem()
	db, err := openOn(&smallFiles{FS: disk})
	ok(t, err)
	n := 0
	for workOf(db).engine.db.Metrics().Levels[0].Sublevels < compactAtLayers {
		n++
		ok(t, commitStaged(t, db, round(n, 64)))
	}
	ok(t, db.Close())

	opened, compacting := make(chan struct{}), make(chan struct{})
	began := sync.OnceFunc(func() { close(compacting) })
	db, err = openOn(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate {
			began()
			<-opened
		}
		return nil
	})))
	close(opened)
	ok(t, err)
	<-compacting
	wantRound(t, db, n, n, 64)
	ok(t, db.Close())
}
