// Package memback is a [state.Backend] in memory, for tests and examples. It outlives a "crash": hand
// the same value to the next run.
package memback

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/state"
)

// A Fault says how a commit fails.
type Fault int

// The ways in which a commit can end.
const (
	None   Fault = iota // it succeeds
	Before              // it fails and changes nothing
	After               // it is applied and then fails, as when a reply is lost
)

// ErrInjected is the error of a commit that a [Fault] has failed.
var ErrInjected = errors.New("memback: injected failure")

// A Backend keeps its records in a map. The zero value is empty and ready.
type Backend struct {
	Data    map[string][]byte // the records, which a test may read and damage
	Fail    Fault             // how the next commit ends; Commit sets it back to None
	Written int               // how many records, deletes included, all commits have applied
}

// Load implements [state.Backend].
func (b *Backend) Load(ctx context.Context, visit func(state.Record) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(b.Data)) {
		r := state.Record{Key: []byte(key), Value: bytes.Clone(b.Data[key])}
		if err := visit(r); err != nil {
			return err
		}
		// A caller that keeps the slices should find out here, and not on a real backend.
		clear(r.Key)
		clear(r.Value)
	}
	return nil
}

// Commit implements [state.Backend].
func (b *Backend) Commit(ctx context.Context, records []state.Record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := commit.Check(records); err != nil {
		return fmt.Errorf("memback: %w", err)
	}
	fault := b.Fail
	b.Fail = None
	if fault == Before {
		return ErrInjected
	}
	if b.Data == nil {
		b.Data = map[string][]byte{}
	}
	for _, r := range records {
		if len(r.Value) == 0 {
			delete(b.Data, string(r.Key))
		} else {
			b.Data[string(r.Key)] = bytes.Clone(r.Value)
		}
	}
	b.Written += len(records)
	if fault == After {
		return ErrInjected
	}
	return nil
}
