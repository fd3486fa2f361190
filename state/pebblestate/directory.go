package pebblestate

// The files on the disk. There are two kinds. A table holds records in order of key, in Pebble's format, and never
// changes once it is written. The file COMMIT says which tables make up the last commit, and a commit replaces it by a
// rename. So whatever else a crash leaves behind is a table that COMMIT does not name, and is deleted.

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	commitName = "COMMIT"
	draftName  = "COMMIT.new"
	lockName   = "LOCK" // only on systems that cannot lock a directory
)

// A directory is the files of one DB.
type directory struct {
	disk     vfs.FS
	path     string // absolute
	readOnly bool

	lastTable atomic.Uint64 // the highest number in use
	strays    []uint64      // tables that a crash left behind
	sweeping  sync.WaitGroup

	mu        sync.Mutex // held during a commit
	committed *image     // what COMMIT says
	replaced  []*image   // what COMMIT could say after a loss of power, as the directory could not be synced
}

// A table is a file that is deleted when the last of its holders lets go. They are Pebble, the journal and images.
type table struct {
	dir     *directory
	number  uint64
	size    atomic.Int64
	holders atomic.Int32

	// These two belong to directory.mu.
	synced  bool
	syncErr error
}

func tableName(number uint64) string { return fmt.Sprintf("table-%08d.sst", number) }

func tableNumber(name string) (uint64, bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, "table-"), ".sst"), 10, 63)
	return number, err == nil && name == tableName(number)
}

func (d *directory) file(name string) string { return d.disk.PathJoin(d.path, name) }

func (t *table) path() string { return t.dir.file(tableName(t.number)) }

func (t *table) hold() *table {
	t.holders.Add(1)
	return t
}

func (t *table) release() {
	if t.holders.Add(-1) == 0 {
		_ = t.dir.disk.Remove(t.path()) // If it stays, the next Open deletes it.
	}
}

// check makes sure that the file is there and has its size. Its bytes are checked when they are read.
func (t *table) check() error {
	info, err := t.dir.disk.Stat(t.path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return corrupt("the file %s is missing", tableName(t.number))
	case err == nil && info.Size() != t.size.Load():
		return corrupt("the file %s has %d bytes, not %d", tableName(t.number), info.Size(), t.size.Load())
	}
	return err
}

// newTable creates a table, which the caller holds.
func (d *directory) newTable() (*table, vfs.File, error) {
	t := (&table{dir: d, number: d.lastTable.Add(1)}).hold()
	f, err := d.disk.Create(t.path(), vfs.WriteCategoryUnspecified)
	if err != nil {
		t.release()
		return nil, nil, err
	}
	return t, f, nil
}

// load reads COMMIT, or writes the first one if the directory is empty.
func (d *directory) load() error {
	tables, committed, err := d.survey()
	if err != nil {
		return err
	}
	if !committed {
		return d.publish(new(image))
	}
	f, err := d.disk.Open(d.file(commitName))
	if err != nil {
		return err
	}
	data, err := io.ReadAll(f)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	d.committed, err = decodeImage(d, data)
	if errors.Is(err, ErrForeign) && len(tables) > 0 {
		return corrupt("the file %s is cut or overwritten", commitName)
	} else if err != nil {
		return err
	}
	named := map[uint64]bool{}
	for t := range d.committed.tables {
		if err := t.check(); err != nil {
			return err
		}
		named[t.number] = true
	}
	for _, number := range tables {
		d.lastTable.Store(max(d.lastTable.Load(), number))
		if !named[number] {
			d.strays = append(d.strays, number)
		}
	}
	return nil
}

// sweep deletes the strays. It does so in the background, as there may be any number of them.
func (d *directory) sweep() {
	if d.readOnly || len(d.strays) == 0 {
		return
	}
	d.sweeping.Add(1)
	go func() {
		defer d.sweeping.Done()
		// The last process may have died between its rename and its sync. A loss of power would then bring back
		// the commit before, which needs the strays.
		if d.syncDirectory(d.path) != nil {
			return
		}
		for _, number := range d.strays {
			_ = d.disk.Remove(d.file(tableName(number)))
		}
	}()
}

// publish makes an image the last commit. Even if it fails, that may have happened: d.committed tells.
func (d *directory) publish(im *image) error {
	// A table is synced only here, so the many that are merged into others between two commits never are.
	fresh := false
	for t := range im.tables {
		fresh = fresh || !t.synced
		if err := t.sync(); err != nil {
			return err
		}
	}
	if err := d.writeDraft(im.encode()); err != nil {
		return err
	}
	if fresh {
		if err := d.syncDirectory(d.path); err != nil {
			return err
		}
		for t := range im.tables {
			t.synced = true
		}
	}
	if err := d.disk.Rename(d.file(draftName), d.file(commitName)); err != nil {
		return err
	}
	if d.committed != nil {
		d.replaced = append(d.replaced, d.committed)
	}
	d.committed = im.hold()
	if err := d.syncDirectory(d.path); err != nil {
		return err
	}
	for _, old := range d.replaced {
		old.release()
	}
	d.replaced = nil
	return nil
}

func (t *table) sync() error {
	if err := t.check(); err != nil || t.synced {
		return err
	}
	// A system may drop the bytes that it failed to write, and report success the next time. So there is no next time.
	if t.syncErr != nil {
		return t.syncErr
	}
	f, err := t.dir.disk.OpenReadWrite(t.path(), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	t.syncErr = errors.Join(f.Sync(), f.Close())
	return t.syncErr
}

func (d *directory) writeDraft(data []byte) error {
	f, err := d.disk.Create(d.file(draftName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func (d *directory) syncDirectory(path string) error {
	f, err := d.disk.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
