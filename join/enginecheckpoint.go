package join

import (
	"context"
	"fmt"
	"reflect"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/keyspace"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// This file moves an engine's states into and out of a checkpoint, and serves Inspect and Usage.

func (e *engine[L, R, K, Out]) canCache() bool { return e.store == nil }

func (e *engine[L, R, K, Out]) attach(seat checkpoint.Seat, shardOf func(K) int) {
	e.keys.Attach(seat, e.keyKind.wire, shardOf)
	e.call.Added = int(seat.Rows)
	if e.space.OnDisk() {
		e.direct, e.leftHeap, e.rightHeap = false, wire.HeapSize(reflect.TypeFor[L]()), wire.HeapSize(reflect.TypeFor[R]())
	}
}

func (e *engine[L, R, K, Out]) restore(ctx context.Context, stored *checkpoint.StoredKey, moved bool) (err error) {
	defer timeline.Recover(&err)
	e.begin(ctx)
	return e.space.Restore(stored, moved)
}

func (e *engine[L, R, K, Out]) resume(ctx context.Context) error {
	e.begin(ctx)
	return e.space.Resume()
}

func (e *engine[L, R, K, Out]) flush(ctx context.Context) ([]state.Record, checkpoint.Progress, error) {
	e.begin(ctx)
	records, progress, err := e.space.Flush()
	progress.Rows = int64(e.call.Added)
	return records, progress, err
}

// Encode implements keyspace.Model.
func (e *engine[L, R, K, Out]) Encode(w *wire.Writer, entry *keyspace.Entry, open timeline.Opener) {
	s, err := e.stateOf(entry)
	if err != nil {
		w.Fail(err)
		return
	}
	e.op.Encode(w, s, open)
}

// Restore implements keyspace.Model.
func (e *engine[L, R, K, Out]) Restore(entry *keyspace.Entry, stored *checkpoint.StoredKey, open timeline.Opener) (due window.Time, err error) {
	c, s := e.call, e.space.State(entry)
	var v loaded
	if e.store != nil {
		v, err = e.loadStored(keyspace.Key[K](entry), false, true)
		if err != nil {
			return 0, err
		}
		s = v.value.State
	}
	if stored.Version == 1 {
		err = operator.DecodeV1(e.op, stored.State, stored.Layouts, s)
	} else {
		r := wire.Reader{Buf: stored.State, Version: stored.Version}
		e.op.Decode(&r, s, open)
		err = r.End()
	}
	if err != nil {
		return 0, fmt.Errorf("key %v: %w", *keyspace.Key[K](entry), err)
	}
	if !e.values.bare && e.op.Empty(s) {
		return 0, fmt.Errorf("the key %v is empty: %w", *keyspace.Key[K](entry), wire.ErrCorrupt)
	}
	c.turnTo(keyspace.Key[K](entry))
	c.Added += e.op.Rows(s)
	due = e.op.Due(&c.Call, s)
	if e.store != nil {
		err = save(c.ctx, e.store, keyspace.Key[K](entry), v.asStored, operator.Changed)
	}
	return due, err
}

func (e *engine[L, R, K, Out]) inspect(ctx context.Context, key *K, visit func(operator.Held)) (err error) {
	if !e.keyKind.prepare(key) {
		return nil
	}
	defer timeline.Recover(&err)
	e.begin(ctx)
	ref, entry, err := e.keys.Open(key, e.keys.Hash(key))
	if err != nil {
		return err
	}
	if entry.Vacant() {
		e.space.Remove(ref, entry)
		return nil
	}
	s, err := e.stateOf(entry)
	if err != nil {
		return err
	}
	e.call.turnTo(key)
	e.op.Inspect(&e.call.Call, s, visit)
	return e.space.Relieve()
}

func (e *engine[L, R, K, Out]) measure(ctx context.Context, visit func(key *K, bytes int64)) error {
	e.begin(ctx)
	return e.keys.Measure(func(entry *keyspace.Entry) (int, error) {
		s, err := e.stateOf(entry)
		if err != nil {
			return 0, err
		}
		return e.op.Heap(s), nil
	}, visit)
}
