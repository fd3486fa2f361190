package pebblestate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/state"
)

var record = flag.String("record", "", "write the sample state to this new directory")

const sampleRounds, sampleSize = 8, 40

// testdata/v1 has a table of Pebble's and a tail of two. It must open in every later release, so it never changes.
func sample(t *testing.T) map[string][]byte { return files(t, "testdata/v1") }

// looseRound is a round whose keys are those of loose rows, which the tables' filters know by their prefixes.
func looseRound(n int) []state.Record {
	records := round(n, sampleSize)
	for i, r := range records {
		name := []byte{commit.StateKind, 0, 1, r.Key[len(r.Key)-1]}
		records[i].Key = slices.Concat(name, commit.LooseMark[:], r.Key)
	}
	return records
}

// testdata/v2 has those rounds, and never changes either.
func TestSampleOfVersion2Opens(t *testing.T) {
	if *record != "" {
		dir, lock, err := claim(*record, false)
		ok(t, err)
		db, err := start(dir, lock, newPool(ownFiles), budget{batch: 8 << 10, blocks: 1 << 20})
		ok(t, err)
		for n := 1; n <= sampleRounds; n++ {
			ok(t, commitStaged(t, db, looseRound(n)))
		}
		ok(t, db.Close())
	}
	db, want, got := mustOpen(t, directoryOf(t, files(t, "testdata/v2")), nil), map[string]string{}, map[string]string{}
	for n := 1; n <= sampleRounds; n++ {
		for _, r := range looseRound(n) {
			ok(t, applyTo(want)(r))
		}
	}
	for id := range 128 {
		name := []byte{commit.StateKind, 0, 1, byte(id)}
		ok(t, db.Scan(t.Context(), name, commit.AppendPrefixEnd(nil, name), applyTo(got)))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the records (-want +got):\n%s", diff)
	}
}

func TestSampleOpens(t *testing.T) {
	db := mustOpen(t, directoryOf(t, sample(t)), nil)
	wantRound(t, db, sampleRounds, sampleRounds, sampleSize)
	ok(t, commitStaged(t, db, round(sampleRounds+1, sampleSize)))
	wantRound(t, db, sampleRounds+1, sampleRounds+1, sampleSize)
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error that is %v and has %q", err, kind, text)
	}
}

func wantFiles(t *testing.T, dir string, want map[string][]byte) {
	t.Helper()
	got := files(t, dir)
	delete(got, lockName)
	if !maps.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("the directory was changed")
	}
}

// Damage is reported with the file's name, by Open or by the read that meets it, and never gives wrong records.
func TestDamage(t *testing.T) {
	for name, whole := range sample(t) {
		damages := map[string][]byte{"missing": nil, "empty": {}, "cut": whole[:len(whole)-1], "longer": append(bytes.Clone(whole), 0),
			"zeroed": make([]byte, len(whole))}
		for at := len(whole) - 1; at >= 0; at -= 5 + (len(whole)-at)/4 {
			flipped := bytes.Clone(whole)
			flipped[at] ^= 0x10
			damages[fmt.Sprint("flipped at ", at)] = flipped
		}
		for how, data := range damages {
			t.Run(name+" "+how, func(t *testing.T) {
				all := sample(t)
				all[name] = data
				if data == nil {
					delete(all, name)
				}
				dir := directoryOf(t, all)
				db, err := Open(dir, tiny)
				if err == nil {
					err = readEverything(t, db, after(sampleRounds, sampleSize))
					ok(t, db.Close())
				}
				// Some bytes, such as those of a table's statistics, are not needed for reading.
				if err != nil || name == commitName || !strings.HasPrefix(how, "flipped") {
					wantError(t, err, ErrCorrupt, name)
				}
				wantFiles(t, dir, all)
			})
		}
	}
}

// readEverything fails the test if a read succeeds with a wrong answer.
func readEverything(t *testing.T, db *DB, want map[string]string) error {
	for key, value := range want {
		if got, err := db.Get(t.Context(), nil, []byte(key)); err != nil {
			return err
		} else if string(got) != value {
			t.Errorf("key %q has %q, want %q", key, got, value)
		}
	}
	got, err := load(t, db)
	if diff := cmp.Diff(want, got); err == nil && diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	return err
}

func TestCommitNoticesDeletedTable(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be deleted")
	}
	dir := t.TempDir()
	db := mustOpen(t, dir, tiny)
	ok(t, db.Commit(t.Context(), numbered(0, 10, 10)))
	ok(t, os.Remove(filepath.Join(dir, tableName(1))))
	wantError(t, db.Commit(t.Context(), numbered(10, 20, 10)), ErrCorrupt, tableName(1)+" is missing")
}

func TestLaterLayoutIsRefused(t *testing.T) {
	data := append([]byte(magic), layoutVersion+1)
	data = binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	_, err := Open(directoryOf(t, map[string][]byte{commitName: data}), nil)
	wantError(t, err, nil, "layout version 3")
}

func TestForeignDirectories(t *testing.T) {
	plain := t.TempDir()
	other, err := pebble.Open(plain, &pebble.Options{Logger: logger{new(engine)}})
	ok(t, err)
	ok(t, errors.Join(other.Set([]byte("k"), []byte("v"), nil), other.Flush(), other.Close()))
	ok(t, os.Remove(filepath.Join(plain, lockName)))
	notes := directoryOf(t, map[string][]byte{"notes.txt": []byte("mine")})
	for _, dir := range []string{plain, notes, directoryOf(t, map[string][]byte{commitName: []byte("fix the build")})} {
		before := files(t, dir)
		_, err := Open(dir, nil)
		wantError(t, err, ErrForeign, dir)
		wantFiles(t, dir, before)
	}
	_, err = Open(filepath.Join(notes, "notes.txt"), nil)
	wantError(t, err, ErrForeign, "it is a file")
}

func TestOpenCreatesAndTidies(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b", "100%d*")
	db := mustOpen(t, dir, nil)
	ok(t, errors.Join(db.Commit(t.Context(), numbered(0, 1, 1)), db.Close()))
	for _, name := range []string{".", commitName, tableName(1)} {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil || info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s: %v, %v; want it private", name, info, err)
		}
	}
	ok(t, os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o600))
	want := files(t, dir)
	delete(want, lockName)
	ok(t, os.WriteFile(filepath.Join(dir, tableName(2)), []byte("left by a crash"), 0o600))
	ok(t, mustOpen(t, dir, nil).Close())
	wantFiles(t, dir, want)
}

func TestBadSettings(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	_, err := Open(dir, &Options{Memory: -1})
	wantError(t, err, nil, "Options.Memory is -1")
	_, err = Open("", nil)
	wantError(t, err, nil, "empty")
	_, err = Open(dir, &Options{ReadOnly: true})
	wantError(t, err, fs.ErrNotExist, dir)
	_, err = Open(filepath.Dir(dir), &Options{ReadOnly: true})
	wantError(t, err, ErrForeign, "it is empty")

	db := mustOpen(t, dir, &Options{Memory: 1<<63 - 1})
	wantError(t, db.Stage(t.Context(), []state.Record{{}}), nil, "has 0 bytes")
	ok(t, db.Commit(t.Context(), numbered(0, 1, 1)))
}

func TestLock(t *testing.T) {
	dir := t.TempDir()
	db := mustOpen(t, dir, nil)
	for _, opts := range []*Options{nil, {ReadOnly: true}} {
		_, err := Open(dir, opts)
		wantError(t, err, ErrLocked, dir)
	}
	ok(t, db.Close())
	mustOpen(t, dir, nil)
}

func TestReadOnly(t *testing.T) {
	all := sample(t)
	all[tableName(99)] = []byte("left by a crash")
	dir := directoryOf(t, all)
	db := mustOpen(t, dir, &Options{Memory: 1, ReadOnly: true})
	for range 3 {
		ok(t, db.Stage(t.Context(), numbered(0, 100, 4000)))
	}
	if got, err := db.Get(t.Context(), nil, []byte("00000001")); len(got) != 4000 {
		t.Errorf("a staged record has %d bytes (%v), want 4000", len(got), err)
	}
	wantError(t, db.Commit(t.Context(), nil), nil, "read-only")
	wantRound(t, db, sampleRounds, sampleRounds, sampleSize)
	ok(t, db.Close())
	wantFiles(t, dir, all)
}

func TestUseAfterRevertOrClose(t *testing.T) {
	ctx, db := t.Context(), mustOpen(t, t.TempDir(), nil)
	f, err := db.Freeze(ctx)
	ok(t, errors.Join(err, db.Revert(ctx)))
	wantError(t, f.Commit(ctx), nil, "reverted")

	f, err = db.Freeze(ctx)
	ok(t, errors.Join(err, db.Close()))
	_, getErr := db.Get(ctx, nil, []byte("k"))
	_, freezeErr := db.Freeze(ctx)
	for _, err := range []error{getErr, freezeErr, db.Scan(ctx, nil, nil, nil), db.Stage(ctx, nil), db.Revert(ctx),
		db.Load(ctx, nil), db.Commit(ctx, nil), f.Commit(ctx), f.Changes(ctx, nil)} {
		wantError(t, err, nil, "closed")
	}
}

func TestFatalfBreaksOnlyTheWorkingRecords(t *testing.T) {
	db := mustOpen(t, directoryOf(t, sample(t)), nil)
	workOf(db).engine.opts.Logger.Fatalf("invariant %d", 7)
	wantError(t, commitStaged(t, db, round(1, 8)), ErrCorrupt, "invariant 7")
	wantRound(t, db, sampleRounds, sampleRounds, sampleSize)
}
