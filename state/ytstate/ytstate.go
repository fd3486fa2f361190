// Package ytstate keeps a join's checkpoints in a sorted dynamic table of YTsaurus.
//
//	backend, err := ytstate.Open(ctx, client, "//home/me/state") // client is a yt.Client
//	if err != nil {
//		return err
//	}
//	checkpointer, err := join.Restore(ctx, backend, &position, runner)
//
// A commit of any size is atomic.
// The table has one writer, which is the last to have loaded it. An earlier one is fenced off: it gets
// [ErrFenced] and can change nothing. [OpenReadOnly] reads a table without disturbing its writer.
//
// A cluster moves tablets and restarts proxies as a matter of routine. Every call waits for that to pass,
// for up to ten minutes or until its context ends. docs/backends.md has the limits, and docs/format.md the layout.
//
// The package is tested with the real HTTP client against a test double of the proxy. It has not run
// on a cluster.
package ytstate

import (
	"errors"
	"fmt"

	"go.ytsaurus.tech/yt/go/ypath"
	"go.ytsaurus.tech/yt/go/yt"
)

var (
	// ErrFenced means that another writer has loaded the table, and goes on from its last commit. This
	// one should stop: no further Commit of it can succeed.
	ErrFenced = errors.New("another writer has taken over the table")
	// ErrCorrupt means that the table is not a checkpoint table, or that something else has changed its rows.
	ErrCorrupt = errors.New("the table is damaged or not a checkpoint")
)

// limits are the sizes of requests, which keep well within a cluster's defaults. Tests lower them.
type limits struct {
	partBytes  int // the most bytes of a value in one row; a longer value is cut into parts
	batchRows  int // the most rows in a transaction, besides the head and a row of the log
	batchBytes int // the size of a batch, which may go over it by one row
	pageRows   int // the most rows in a select
}

// A cluster lets all the versions of one row weigh 512 MiB. With parts of 8 KiB, the versions that the pacer allows
// come to under a quarter of that. A select can be limited only in rows, so a page has as many as fill a batch if
// each of them is a whole part.
func defaultLimits() limits {
	return limits{partBytes: 8 << 10, batchRows: 50_000, batchBytes: 8 << 20, pageRows: 1 << 10}
}

// A Backend is a state.Backend in a table. It is not safe for concurrent use, and needs no closing.
type Backend struct {
	client   yt.Client
	path     ypath.Path
	readOnly bool
	limits   limits
	patience patience
	pacer    pacer

	answered   bool   // a proxy has answered, so a network error is not down to a wrong address
	writer     string // our name in the head, which is new with each Load
	loaded     bool   // the last Load was whole, so parts is complete
	logIsEmpty bool   // the log has no rows, and no transaction of ours is still on its way
	// parts has an entry for each value that may take more than one row, which is at least the number of its
	// rows. As we are the only writer, this tells us which rows to delete without reading the old value.
	parts map[string]int
}

func (b *Backend) wrap(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("ytstate: %s %s: %w", verb, b.path, err)
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}
