package pebblestate

// Finding, creating and locking the directory.

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// lockWait is long enough for a process that has just been killed to let go of the directory.
const lockWait = 250 * time.Millisecond

// claim locks the directory at path, which it creates if need be.
func claim(path string, readOnly bool) (*directory, io.Closer, error) {
	if path == "" {
		return nil, nil, errors.New("the name of the directory is empty")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, nil, err
	}
	dir := &directory{disk: privateFS{vfs.Default}, path: path, readOnly: readOnly}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !readOnly:
		err = dir.create(path)
	case err == nil && !info.IsDir():
		err = fmt.Errorf("%w: it is a file", ErrForeign)
	}
	if err != nil {
		return nil, nil, err
	}
	for deadline := time.Now().Add(lockWait); ; time.Sleep(lockWait / 10) {
		lock, err := tryLock(dir)
		if !errors.Is(err, ErrLocked) || time.Now().After(deadline) {
			return dir, lock, err
		}
	}
}

// create makes a directory and its parents. It syncs the parent of each, or a loss of power could take them away again.
func (d *directory) create(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != path {
		if err := d.create(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	_ = d.syncDirectory(parent) // We may not be allowed to open the parent.
	return nil
}

// survey lists the tables in the directory, and tells whether it has a commit. It refuses a directory that has none
// and is not empty either.
func (d *directory) survey() (tables []uint64, committed bool, err error) {
	names, err := d.disk.List(d.path)
	if err != nil {
		return nil, false, err
	}
	slices.Sort(names)
	var others []string
	for _, name := range names {
		if number, ok := tableNumber(name); ok {
			tables = append(tables, number)
		} else if name == commitName {
			committed = true
		} else if name != draftName && name != lockName && name != "lost+found" {
			others = append(others, name)
		}
	}
	switch {
	case committed:
	case len(tables) > 0: // The first commit, which is empty, is made before any table.
		err = corrupt("the file %s is missing", commitName)
	case len(others) > 0:
		err = fmt.Errorf("%w: it has no file %s, and is not empty, as it holds %q", ErrForeign, commitName, others[0])
	case d.readOnly:
		err = fmt.Errorf("%w: it is empty", ErrForeign)
	}
	return tables, committed, err
}

// A privateFS creates files that only their owner can read.
type privateFS struct{ vfs.FS }

func (p privateFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	if err := f.Close(); err != nil {
		return nil, err
	}
	return p.OpenReadWrite(name, category)
}
