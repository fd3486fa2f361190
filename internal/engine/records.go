package engine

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

// This file moves an Engine's states into and out of a checkpoint's records.

// A member is an Engine as a checkpoint.Runner.
type member struct{ *Engine }

func (m member) CanCache() bool { return m.call.store == nil }

func (m member) Attach(assigned checkpoint.Assignment) {
	m.closed.Frontier = window.Time(assigned.Closed)
	if assigned.OpenFrom != nil {
		m.closed.OpenFrom = window.Time(*assigned.OpenFrom)
	}
	m.inputs = [2]window.Time{window.Time(assigned.Left), window.Time(assigned.Right)}
	m.call.SetWatermark(m.cfg, m.watermark(), m.closed)
	m.call.Added = int(assigned.Rows)
	shardOf, _ := m.def.Keys.Sharder(assigned.Shards) // claim has checked the key's type
	m.space.Attach(assigned, m.def.Keys.stored.Wire, shardOf)
	if m.space.OnDisk() {
		m.direct = false
		if m.def.Rule.Kind == operator.Aggregate {
			m.call.Shelf = operator.NewShelf(max(m.space.Budget()/4, 4<<20))
		}
		for side, rows := range m.def.Rule.Rows {
			m.rowBytes[side] = bytesOfRow(rows.Type)
		}
	}
}

// bytesOfRow returns an estimate of what a row adds to memory. Arrays grow by doubling, hence twice its size.
func bytesOfRow(t reflect.Type) func(operator.Row) int {
	size, heap := 2*int(t.Size()), wire.HeapSize(t)
	if heap == nil {
		return func(operator.Row) int { return size }
	}
	return func(row operator.Row) int { return size + heap(row) }
}

func (m member) Restore(ctx context.Context, key *checkpoint.StoredKey, moved bool) error {
	return m.guard(ctx, func() error { return m.space.Restore(key, moved) })
}

func (m member) Resume(ctx context.Context) error {
	if err := m.guard(ctx, m.space.Resume); err != nil {
		return err
	}
	// Some timers may be due already, if a close was paused or the window is shorter. They fire at the next Advance.
	m.fired = m.call.Watermark()
	if m.space.Len() > 0 {
		m.fired = min(m.fired, m.space.Earliest().Sub(1))
	}
	return nil
}

func (m member) Flush(ctx context.Context) (records []state.Record, p checkpoint.Progress, err error) {
	if !m.ready {
		return nil, p, m.Err()
	}
	err = m.guard(ctx, func() (err error) {
		records, p, err = m.space.Flush()
		return err
	})
	m.end(m.space.Broken()) // after any other error the Engine goes on
	closed := m.cfg.Closed(m.call.Watermark(), m.closed)
	p.Left, p.Right = int64(m.inputs[window.Left]), int64(m.inputs[window.Right])
	p.Closed, p.Rows = int64(closed.Frontier), int64(m.call.Added)
	if m.cfg.Anchored {
		p.OpenFrom = new(int64(closed.OpenFrom))
	}
	return records, p, err
}

// Heap implements keyspace.Model.
func (e *model) Heap(entry *keyspace.Entry) int { return e.op.Heap(e.space.State(entry)) }

// Encode implements keyspace.Model.
func (e *model) Encode(w *wire.Writer, entry *keyspace.Entry, open timeline.Opener) {
	s, err := (*Engine)(e).stateOf(entry)
	if err != nil {
		w.Fail(err)
		return
	}
	e.op.Encode(w, s, open)
}

// Decode implements keyspace.Model.
func (e *model) Decode(r *wire.Reader, entry *keyspace.Entry, open timeline.Opener) {
	e.op.Decode(r, e.space.State(entry), open)
}

// Restore implements keyspace.Model.
func (e *model) Restore(
	entry *keyspace.Entry, stored *checkpoint.StoredKey, open timeline.Opener,
) (turn checkpoint.Turn, err error) {
	c, s := e.call, e.space.State(entry)
	var v loaded
	if c.store != nil {
		v, err = c.load(entry.Key(), absent, true)
		if err != nil {
			return turn, err
		}
		s = v.State
	}
	if stored.Version == 1 {
		err = operator.DecodeV1(e.op, stored.State, stored.Layouts, s)
	} else if stored.Records > 0 {
		r := wire.Reader{Buf: stored.State, Version: stored.Version}
		e.op.Decode(&r, s, open)
		err = r.End()
	}
	if err == nil {
		turn.Birth, err = AddLoose(e.op, s, stored.Birth, stored.Loose)
	}
	if err != nil {
		return turn, fmt.Errorf("key %v: %w", e.def.Keys.Copy(entry.Key()), err)
	}
	if !e.def.bare && e.op.Empty(s) {
		return turn, fmt.Errorf("the key %v is empty: %w", e.def.Keys.Copy(entry.Key()), wire.ErrCorrupt)
	}
	c.setKey(entry.Key())
	c.Added += e.op.Rows(s)
	turn.Due = e.op.Due(&c.Call, s)
	if c.store != nil {
		err = c.save(v, operator.Changed)
	}
	return turn, err
}
