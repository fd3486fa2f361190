package join

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/engine"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state"
)

// A Checkpointer commits the state of some Runners together with a position P, such as queue offsets.
// Get one from [Restore].
type Checkpointer[P any] struct{ core checkpointer }

// Restore loads the last commit from the backend into new Runners, and its position into *position. If nothing was
// ever committed it changes neither. Go on reading from that position: the results since the commit come again.
// A position is any plain data, such as a struct of offsets and a Tracker's latest times. It is stored
// with the first Runner's Options.Codecs.
//
// If the backend is a [state.Disk], as that of package pebblestate is, the keys stay there and the Runners keep only a
// cache. Restore then reads no key, unless the window, the grace, a limit or the number of shards has changed. A Runner
// with a store of your own makes all Runners of its checkpoint use the disk as a plain backend.
//
// A window's sizes and the grace may differ from those of the commit, and a row's struct may have gained fields.
// Restore refuses a newer format, another shape or rule, a stored join that no [Part] takes, corrupt data, and types
// that would not come back whole. It never changes what is committed: a checkpoint of an older format is rewritten by
// the next commit. After an error, the Runners are of no further use.
func Restore[P any](
	ctx context.Context, backend state.Backend, position *P, runners ...Part,
) (*Checkpointer[P], error) {
	c, err := restore(ctx, backend, position, runners)
	if err != nil {
		return nil, err
	}
	return &Checkpointer[P]{c}, nil
}

// checkpointer is a Checkpointer with a position of any type.
type checkpointer struct {
	committer *checkpoint.Committer
	position  *wire.Type
}

func restore(ctx context.Context, backend state.Backend, position any, runners []Part) (c checkpointer, err error) {
	if engine.IsNil(backend) || engine.IsNil(position) || slices.ContainsFunc(runners, isNil) {
		return c, errors.New("join: restore: the backend, the position or a Runner is nil")
	}
	parts := make([]engine.Part, len(runners))
	for i, r := range runners {
		parts[i] = engine.Part(r.part())
	}
	c.committer, c.position, err = engine.Restore(ctx, backend, position, parts)
	return c, err
}

// Commit atomically writes what has changed since the last commit, the watermarks and the position. Call it
// between the Runners' calls, when the results so far are safe with their sink. If it fails, the commit
// may or may not have happened; the Runners go on, and it can be tried again. A Runner that has failed never commits.
//
// It is [Checkpointer.Prepare] and [Snapshot.Write] in a row. Call those yourself to let the join go on during the
// write.
func (c *Checkpointer[P]) Commit(ctx context.Context, position P) error {
	s, err := c.Prepare(ctx, position)
	if err != nil {
		return err
	}
	return s.Write(ctx)
}

// Prepare is the short first step of a commit. It encodes what has changed, and must be called between the Runners'
// calls. The Runners may go on as soon as it returns, even while earlier Snapshots are still being written.
//
// It fails, and names the key, if a value would not come back equal. The last commit then stands.
func (c *Checkpointer[P]) Prepare(ctx context.Context, position P) (*Snapshot, error) {
	if c == nil {
		c = new(Checkpointer[P])
	}
	return c.core.prepare(ctx, unsafe.Pointer(&position))
}

func (c checkpointer) prepare(ctx context.Context, position unsafe.Pointer) (*Snapshot, error) {
	if c.committer == nil {
		return nil, errors.New("join: commit: the Checkpointer did not come from Restore")
	}
	data, err := c.position.Append(nil, position)
	if err != nil {
		return nil, fmt.Errorf("join: commit: encode position: %w", err)
	}
	s, err := c.committer.Prepare(ctx, data)
	if err != nil {
		return nil, fmt.Errorf("join: commit: %w", err)
	}
	return &Snapshot{s}, nil
}

// A Snapshot is a commit that has been prepared and is still to be written. Its methods may be called from any
// goroutine. Nothing is lost if a write fails or is left out, because the next Snapshot then has this one's changes
// too.
type Snapshot struct{ snapshot *checkpoint.Snapshot }

// Write commits the Snapshot to the backend, and returns nil once it, or a later one, is durable. After an error the
// commit may or may not have happened, and Write may be called again until a later Snapshot's write has begun.
func (s *Snapshot) Write(ctx context.Context) error { return s.write(ctx, nil) }

// WriteWith is [Snapshot.Write] for a caller who stores the records in a transaction of their own, such as together
// with the results. store takes the place of the backend's Commit. It must apply the records in order, an empty Value
// being a deletion, and return nil only once they are durable. The backend's Load must give them back at the next
// [Restore].
//
// A record is valid until the next one is yielded, and its value has at most 64 KiB. If the backend is a [state.Disk],
// that is committed too, after store has returned nil.
func (s *Snapshot) WriteWith(ctx context.Context, store func(records iter.Seq2[state.Record, error]) error) error {
	if store == nil {
		return errors.New("join: commit: the function given to WriteWith is nil")
	}
	return s.write(ctx, store)
}

func (s *Snapshot) write(ctx context.Context, store checkpoint.Store) error {
	if s == nil || s.snapshot == nil {
		return errors.New("join: commit: the Snapshot did not come from Prepare")
	}
	if err := s.snapshot.Write(ctx, store); err != nil {
		return fmt.Errorf("join: commit: %w", err)
	}
	return nil
}
