//go:build darwin || dragonfly || freebsd || linux || netbsd || openbsd

package pebblestate

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// tryLock locks the directory itself. That needs no file, so a reader writes nothing and a user has none to delete.
func tryLock(d *directory) (io.Closer, error) {
	f, err := os.Open(d.path)
	if err != nil {
		return nil, err
	}
	how := syscall.LOCK_EX
	if d.readOnly {
		how = syscall.LOCK_SH
	}
	err = syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB)
	if err == nil {
		return f, nil
	}
	_ = f.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, ErrLocked
	}
	return nil, &fs.PathError{Op: "lock", Path: d.path, Err: err}
}
