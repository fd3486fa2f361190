//go:build !(darwin || dragonfly || freebsd || linux || netbsd || openbsd)

package pebblestate

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// tryLock locks an empty file in the directory. Readers, too, have it to themselves.
func tryLock(d *directory) (io.Closer, error) {
	// The file must not be left in a directory that is not ours.
	if _, _, err := d.survey(); err != nil {
		return nil, err
	}
	lock, err := d.disk.Lock(d.file(lockName))
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w (%w)", ErrLocked, err)
	}
	return lock, err
}
