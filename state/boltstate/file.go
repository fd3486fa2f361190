package boltstate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	// lockWait is long enough for a process that has just been killed to let go of the file.
	lockWait = 250 * time.Millisecond
	// newPageSize is that of the files that we create. A file that bbolt's own command has compacted
	// has the page size of the machine on which that ran.
	newPageSize = 4096
)

func openDB(path string, readOnly bool) (*bbolt.DB, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait, ReadOnly: readOnly, PageSize: newPageSize})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrLocked
	}
	return db, err
}

// create builds an empty checkpoint under another name and then gives it its own. So no crash or full
// disk leaves half a file at path, and any file there that lacks our buckets can be refused.
func create(path string) error {
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, ".boltstate-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name()) //nolint:errcheck // A stray empty checkpoint does no harm.
	if err := f.Close(); err != nil {
		return err
	}
	db, err := openDB(f.Name(), false)
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(createTree), db.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link cannot replace a file that a rival has just made.
	if os.Link(f.Name(), path) != nil {
		if _, err := os.Lstat(path); err == nil {
			return nil
		}
		if err := os.Rename(f.Name(), path); err != nil { // The file system has no links.
			return err
		}
	}
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync() // Not every system can sync a directory.
		_ = d.Close()
	}
	return nil
}

// openChecked opens the file read-only. It refuses one that bbolt cannot safely work on, or that is not ours.
func openChecked(path string, info fs.FileInfo) (*bbolt.DB, error) {
	if !info.Mode().IsRegular() {
		return nil, corrupt("it is not a regular file")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // It was only read.
	pageSize, err := readPageSize(f, info.Size())
	if err != nil {
		return nil, err
	}
	// Read-only, bbolt looks at no more than the two headers. Its lock keeps writers out while we check the rest.
	db, err := openDB(path, true)
	if errors.Is(err, bolterrors.ErrInvalid) || errors.Is(err, bolterrors.ErrChecksum) ||
		errors.Is(err, bolterrors.ErrVersionMismatch) {
		return nil, corrupt("%v", err)
	} else if err != nil {
		return nil, err
	}
	err = checkPages(f, pageSize)
	if err == nil {
		err = db.View(func(tx *bbolt.Tx) error {
			_, err := openTree(tx)
			return err
		})
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}
