package pebblestate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/streamjoin/streamjoin/state"
)

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

func (d *directory) wrap(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("pebblestate: %s %s: %w", verb, d.path, err)
}

// damage classifies an error of reading tables. Unless the system refused the read, the bytes were wrong.
func damage(err error) error {
	var refused *fs.PathError
	switch {
	case err == nil, errors.Is(err, ErrCorrupt):
		return err
	case errors.As(err, &refused) && !errors.Is(err, fs.ErrNotExist):
		return refused
	}
	return fmt.Errorf("%w: %w", ErrCorrupt, err)
}

// visiting calls walk with a visit that also watches the context. It wraps walk's own errors, and not the caller's.
func (d *directory) visiting(
	ctx context.Context, visit func(state.Record) error, walk func(func(state.Record) error) error,
) error {
	stopped := ctx.Err()
	if stopped != nil {
		return stopped
	}
	visited := 0
	err := walk(func(r state.Record) error {
		visited++
		stopped = visit(r)
		if stopped == nil && visited%256 == 0 {
			stopped = ctx.Err()
		}
		return stopped
	})
	if stopped != nil {
		return stopped
	}
	return d.wrap("read", err)
}
