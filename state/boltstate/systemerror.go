package boltstate

import (
	"errors"
	"strings"
	"syscall"
)

// A systemError is an error of bbolt's, together with the system's error that it quotes.
type systemError struct {
	error
	errno syscall.Errno
}

func (e systemError) Unwrap() []error { return []error{e.error, e.errno} }

// withSystemError returns err in a form in which errors.Is finds the system's error, such as syscall.ENOSPC.
// When bbolt fails to grow, sync or map the file, it keeps only the text of that error, at the end of its own.
func withSystemError(err error) error {
	var errno syscall.Errno
	if err == nil || errors.As(err, &errno) {
		return err
	}
	const highest = 1500 // Windows numbers its errors of disks and quotas up to about here.
	text := err.Error()
	for errno = 1; errno <= highest; errno++ {
		if strings.HasSuffix(text, ": "+errno.Error()) {
			return systemError{err, errno}
		}
	}
	return err
}
