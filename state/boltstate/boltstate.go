// Package boltstate keeps a join's checkpoints in one local file, on go.etcd.io/bbolt.
//
//	backend, err := boltstate.Open("state.db")
//	if err != nil {
//		return err
//	}
//	defer backend.Close()
//	checkpointer, err := join.Restore(ctx, backend, &position, runner)
//
// A commit is atomic, and on the disk when it returns, so the process may be killed at any moment.
// One process at a time can write to the file. [OpenReadOnly] looks into a file without changing it.
// docs/backends.md has the limits, and docs/format.md the layout.
package boltstate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/state"
)

var (
	// ErrLocked means that another process, or another Backend of this one, has the file open.
	ErrLocked = errors.New("the file is in use by another process")
	// ErrCorrupt means that the file is cut, damaged or not a checkpoint file. It is left as it was.
	ErrCorrupt = errors.New("the file is damaged or not a checkpoint")
)

// A Backend is a [state.Backend] in a file. It is not safe for concurrent use.
type Backend struct {
	path string // absolute
	db   *bbolt.DB
	info fs.FileInfo // of the file as we last left it
}

// Open opens and locks the checkpoint file at path, in a directory that exists. It creates the file,
// readable by its owner alone, if there is none. A file of no bytes counts as cut, and is refused.
func Open(path string) (*Backend, error) {
	b := &Backend{path: path}
	if err := b.openToWrite(); err != nil {
		return nil, b.wrap("open", err)
	}
	return b, nil
}

// OpenReadOnly opens the checkpoint file at path only to read it, for looking into a checkpoint or copying it.
// It creates and changes nothing, and needs no permission to write. The Backend's Commit fails.
//
// Several readers can have the file open at once, but a reader and a writer cannot: whichever comes second
// gets [ErrLocked]. A missing file is an error that matches [fs.ErrNotExist].
func OpenReadOnly(path string) (*Backend, error) {
	b := &Backend{path: path}
	if err := b.openToRead(); err != nil {
		return nil, b.wrap("open", err)
	}
	return b, nil
}

func (b *Backend) openToRead() error {
	path, err := filepath.Abs(b.path)
	if err != nil {
		return err
	}
	b.path = path
	b.info, err = os.Stat(path)
	if err != nil {
		return err
	}
	b.db, err = openChecked(path, b.info)
	return err
}

// openToWrite opens the file to read first, so that one which is refused has not been written to.
func (b *Backend) openToWrite() error {
	err := b.openToRead()
	if errors.Is(err, fs.ErrNotExist) {
		if err := create(b.path); err != nil {
			return err
		}
		err = b.openToRead()
	}
	if err != nil {
		return err
	}
	if err := b.db.Close(); err != nil {
		return err
	}
	b.db, err = openDB(b.path, false)
	return err
}

// Close unlocks the file. It writes nothing, and may be called again.
func (b *Backend) Close() error { return b.wrap("close", b.db.Close()) }

// Load implements [state.Backend]. It checks the checksums as it goes, and fails with [ErrCorrupt].
func (b *Backend) Load(ctx context.Context, visit func(state.Record) error) error {
	var stopped error
	err := b.transact(ctx, false, func(t *tree) error {
		return t.load(ctx, func(r state.Record) error {
			stopped = visit(r)
			return stopped
		})
	})
	if stopped != nil {
		return stopped
	}
	return b.wrap("load", err)
}

// Commit implements [state.Backend]. If the disk is full or a limit on the file's size is reached, the last
// commit stands, and errors.Is finds the system's error, such as syscall.ENOSPC, in the one that is returned.
func (b *Backend) Commit(ctx context.Context, records []state.Record) error {
	if b.db.IsReadOnly() {
		return b.wrap("commit to", errors.New("the file was opened read-only"))
	}
	if err := commit.Check(records); err != nil {
		return b.wrap("commit to", err)
	}
	return b.wrap("commit to", b.commit(ctx, records))
}

func (b *Backend) transact(ctx context.Context, write bool, f func(*tree) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// bbolt reads the file through memory that is mapped to it, so a page that has been cut off would crash
	// the process. And a commit to a file that has been removed or replaced would be lost at the next start.
	info, err := os.Stat(b.path)
	if err != nil {
		return err
	}
	if !os.SameFile(info, b.info) || info.Size() < b.info.Size() {
		return corrupt("it was cut or replaced while open")
	}
	defer func() {
		if info, err := os.Stat(b.path); err == nil && os.SameFile(info, b.info) {
			b.info = info
		}
	}()
	run := b.db.View
	if write {
		run = b.db.Update
	}
	return run(func(tx *bbolt.Tx) error {
		t, err := openTree(tx)
		if err != nil {
			return err
		}
		return f(t)
	})
}

func (b *Backend) wrap(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("boltstate: %s %s: %w", verb, b.path, withSystemError(err))
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}
