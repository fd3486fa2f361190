package pebblestate

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

var kills = flag.Int("kills", 10, "how often TestKill kills its process")

const victimDir = "PEBBLESTATE_TEST_VICTIM"

// A process commits round after round, with the next round staged meanwhile, and is killed at random moments.
func TestKill(t *testing.T) {
	const size = 1600
	if dir := os.Getenv(victimDir); dir != "" {
		db := mustOpen(t, dir, tiny)
		value, err := db.Get(t.Context(), nil, []byte("round"))
		ok(t, err)
		n := 0
		_, _ = fmt.Sscan(string(value), &n)
		ok(t, db.Stage(t.Context(), round(n+1, size)))
		fmt.Println(n)
		for n++; ; n++ {
			f, err := db.Freeze(t.Context())
			ok(t, err)
			ok(t, db.Stage(t.Context(), round(n+1, size)))
			ok(t, f.Commit(t.Context()))
			fmt.Println(n)
		}
	}
	var dir string
	random := rand.New(rand.NewPCG(1, 2))
	for i := range *kills {
		if i%10 == 0 { // Checking takes longer as the history grows.
			dir = t.TempDir()
		}
		victim := exec.Command(os.Args[0], "-test.run=^TestKill$")
		victim.Env = append(os.Environ(), victimDir+"="+dir)
		out, err := victim.StdoutPipe()
		ok(t, err)
		ok(t, victim.Start())
		durable := -1
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if durable < 0 {
				time.AfterFunc(time.Duration(random.IntN(50_000))*time.Microsecond, func() { _ = victim.Process.Kill() })
			}
			if _, err := fmt.Sscan(lines.Text(), &durable); err != nil {
				t.Errorf("the process said: %s", lines.Text())
			}
		}
		_ = victim.Wait()
		db := mustOpen(t, dir, &Options{ReadOnly: true}) // What the kill left behind stays for the next process.
		wantRound(t, db, durable, durable+1, size)
		ok(t, db.Close())
	}
}

// Before each write, sync, rename and delete, the disk is copied as a loss of power could leave it.
func TestLossOfPower(t *testing.T) {
	const size = 64
	type crash struct {
		disk    *vfs.MemFS
		durable int
	}
	var (
		mu      sync.Mutex
		crashes []crash
		durable int
	)
	disk, random := vfs.NewCrashableMem(), rand.New(rand.NewPCG(1, 2))
	db, err := openOn(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			mu.Lock()
			defer mu.Unlock()
			kept := vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}
			crashes = append(crashes, crash{disk.CrashClone(kept), durable})
		}
		return nil
	})))
	ok(t, err)
	for n := 1; n <= 16; n++ {
		ok(t, commitStaged(t, db, round(n, size)))
		mu.Lock()
		durable = n
		mu.Unlock()
	}
	ok(t, db.Close())
	for _, c := range crashes {
		db, err := openOn(c.disk)
		ok(t, err)
		wantRound(t, db, c.durable, c.durable+1, size)
		ok(t, db.Close())
	}
}

// A fillingDisk refuses writes once it has taken so many, until room is set again.
type fillingDisk struct{ room atomic.Int64 }

func (d *fillingDisk) wrap(disk vfs.FS) vfs.FS {
	return errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpRemove && op.Kind != errorfs.OpFileClose && d.room.Add(-1) < 0 {
			return &os.PathError{Op: "write", Path: op.Path, Err: syscall.ENOSPC}
		}
		return nil
	}))
}

func wantFull(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, syscall.ENOSPC) || errors.Is(err, ErrCorrupt) {
		t.Fatalf("got %v, want the error of a full disk", err)
	}
}

// Wherever the disk fills up, the error says so and nothing that was committed is lost. Then there is room again.
func TestFullDisk(t *testing.T) {
	const size = 64
	for room := range int64(70) {
		var filling fillingDisk
		filling.room.Store(room)
		disk, n := vfs.NewMem(), 0
		db, err := openOn(filling.wrap(disk))
		for err == nil {
			n++
			err = commitStaged(t, db, round(n, size))
		}
		wantFull(t, err)
		filling.room.Store(1 << 40)
		first := n - 1
		if db != nil {
			err := commitStaged(t, db, nil)
			if errors.Is(err, syscall.ENOSPC) { // A table that could not be synced is not trusted again.
				ok(t, db.Revert(t.Context()))
				err = commitStaged(t, db, round(n, size))
			}
			ok(t, errors.Join(err, db.Close()))
			first = n
		}
		db, err = openOn(disk)
		ok(t, err)
		wantRound(t, db, first, n, size)
		ok(t, db.Close())
	}
}

// A join that never commits learns of a full disk from Stage, and can still read.
func TestFullDiskStopsStage(t *testing.T) {
	var filling fillingDisk
	filling.room.Store(40)
	db, err := openOn(filling.wrap(vfs.NewMem()))
	ok(t, err)
	n := 0
	for ; err == nil; n++ {
		err = db.Stage(t.Context(), round(n+1, 64))
	}
	wantFull(t, err)
	if got, err := db.Get(t.Context(), nil, []byte("round")); err != nil || string(got) != fmt.Sprint(n-1) {
		t.Errorf("Get gave %q and %v, want round %d", got, err, n-1)
	}
	ok(t, db.Close())
}

// There is room for staged tables but not for the large ones of compactions. Commits must not wait for those.
func TestCommitsOutliveFailedCompactions(t *testing.T) {
	disk := &smallFiles{FS: vfs.NewMem()}
	db, err := openOn(disk)
	ok(t, err)
	n := 0
	for behind := 0; behind < 4 && n < 1000; {
		n++
		ok(t, commitStaged(t, db, round(n, 64)))
		if workOf(db).engine.db.Metrics().Levels[0].Sublevels >= waitAtLayers {
			behind++
		}
	}
	if disk.refused.Load() == 0 {
		t.Error("no compaction failed")
	}
	wantRound(t, db, n, n, 64)
	ok(t, db.Close())
}

// smallFiles refuses to write more than 16 kB at once to a table.
type smallFiles struct {
	vfs.FS
	refused atomic.Int64
}

func (s *smallFiles) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := s.FS.Create(name, category)
	if err != nil || name == "/"+draftName {
		return f, err
	}
	return smallFile{f, &s.refused}, nil
}

type smallFile struct {
	vfs.File
	refused *atomic.Int64
}

func (f smallFile) Write(p []byte) (int, error) {
	if len(p) > 16_000 {
		f.refused.Add(1)
		return 0, &os.PathError{Op: "write", Err: syscall.ENOSPC}
	}
	return f.File.Write(p)
}
