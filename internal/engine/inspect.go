package engine

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/keyspace"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/window"
)

// A KeySize is the size of one key's state. The Key is a copy.
type KeySize struct {
	Key   Key
	Bytes int64
}

// Usage is join.Runner.Usage.
func (e *Engine) Usage(ctx context.Context, n int) (total int64, largest []KeySize, err error) {
	if n < 0 {
		return 0, nil, fmt.Errorf("join: cannot list %d keys", n)
	}
	if !e.ready {
		return 0, nil, e.Err()
	}
	var least int64 // what a key must exceed to be among the largest
	trim := func() {
		slices.SortStableFunc(largest, func(a, b KeySize) int { return cmp.Compare(b.Bytes, a.Bytes) })
		largest = largest[:min(n, len(largest))]
	}
	visit := func(key Key, bytes int64) {
		total += bytes
		if n == 0 || bytes <= least {
			return
		}
		copied := e.def.Keys.New()
		e.def.Keys.Set(copied, key)
		largest = append(largest, KeySize{copied, bytes})
		if len(largest)/2 >= n {
			trim()
			least = largest[n-1].Bytes
		}
	}
	err = e.guard(ctx, func() error { return e.space.Measure(e.heapOf, visit) })
	e.end(e.space.Broken()) // any other failure has changed no state, and does not end the Engine
	if err != nil {
		return 0, nil, fmt.Errorf("join: measure state: %w", err)
	}
	trim()
	return total, largest, nil
}

func (e *Engine) heapOf(entry *keyspace.Entry) (int, error) {
	s, err := e.stateOf(entry)
	if err != nil {
		return 0, err
	}
	return e.op.Heap(s), nil
}

// A KeyState is the inside of a join.KeyState.
type KeyState struct {
	// Rows, by side, and Folds are the first of each. Their Values point to copies.
	Rows        [2][]operator.Held
	Folds       []operator.Held
	RowCounts   [2]int
	Due         window.Time
	GivesResult bool
	Waits       []window.Side // the inputs whose watermarks are short of Due
}

// inspectLimit keeps the answer for a hot key small.
const inspectLimit = 1000

// Inspect is join.Runner.Inspect.
func (e *Engine) Inspect(ctx context.Context, key Key) (*KeyState, error) {
	s := &KeyState{Due: window.Max}
	if err := e.do(ctx, func() error { return e.inspect(key, s) }); err != nil {
		return nil, err
	}
	return s, nil
}

func (e *Engine) inspect(key Key, s *KeyState) error {
	key = e.call.lookupKey(key)
	if key == nil {
		return nil
	}
	ref, entry, err := e.space.Open(key, e.space.Hash(key))
	if err != nil {
		return err
	}
	if entry.Vacant() {
		e.space.Remove(ref, entry)
		return nil
	}
	state, err := e.stateOf(entry)
	if err != nil {
		return err
	}
	e.call.setKey(key)
	e.op.Inspect(&e.call.Call, state, func(h operator.Held) {
		if h.Folded {
			s.add(h, e.cfg.Types[0].Type)
		} else {
			s.add(h, e.def.Rule.Rows[h.Side].Type)
		}
	})
	for side, w := range e.inputs {
		if ignored := window.Side(side) == window.Right && e.def.Settings.FollowStream; w < s.Due && !ignored {
			s.Waits = append(s.Waits, window.Side(side))
		}
	}
	return e.space.Evict()
}

// add takes a row or an accumulator, which is of the type t.
func (s *KeyState) add(h operator.Held, t reflect.Type) {
	list := &s.Folds
	if !h.Folded {
		list = &s.Rows[h.Side]
		s.RowCounts[h.Side]++
	}
	if len(*list) < inspectLimit {
		copied := reflect.New(t)
		copied.Elem().Set(reflect.NewAt(t, h.Value).Elem())
		h.Value = copied.UnsafePointer()
		*list = append(*list, h)
	}
	due := h.Closes.Sub(h.Sooner)
	if h.Reports && !s.GivesResult || h.Reports == s.GivesResult && due < s.Due {
		s.Due, s.GivesResult = due, h.Reports
	}
}

// Accumulator returns a copy of the accumulator of a fold.
func (e *Engine) Accumulator(acc unsafe.Pointer) any {
	return reflect.NewAt(e.cfg.Types[0].Type, acc).Elem().Interface()
}
