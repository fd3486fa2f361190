package join

import (
	"context"

	"github.com/streamjoin/streamjoin/internal/engine"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// This file lets the engine, which has keys only by their addresses, call a user's store and timer queue.

// A typedStore is an engine.Store.
type typedStore[K comparable] struct {
	store    StateStore[K]
	expected []K
}

func (s *typedStore[K]) Load(ctx context.Context, key engine.Key, create bool, fresh func() state.Value) (
	state.Value, error,
) {
	return s.store.Load(ctx, *(*K)(key), create, fresh)
}

func (s *typedStore[K]) Save(ctx context.Context, key engine.Key, v state.Value) error {
	return s.store.Save(ctx, *(*K)(key), v)
}

func (s *typedStore[K]) Delete(ctx context.Context, key engine.Key) error {
	return s.store.Delete(ctx, *(*K)(key))
}

func (s *typedStore[K]) Expect(key engine.Key) { s.expected = append(s.expected, *(*K)(key)) }

func (s *typedStore[K]) Prefetch(ctx context.Context) (err error) {
	if prefetcher, ok := s.store.(state.Prefetcher[K]); ok && len(s.expected) > 0 {
		err = prefetcher.Prefetch(ctx, s.expected)
	}
	s.expected = s.expected[:0]
	return err
}

// A typedQueue is a keyspace.Queue.
type typedQueue[K comparable] struct {
	queue watermark.TimerQueue[K]
	due   []watermark.Due[K] // scratch
}

func (q *typedQueue[K]) Schedule(ctx context.Context, key engine.Key, t watermark.Timer) error {
	return q.queue.Schedule(ctx, *(*K)(key), t)
}

func (q *typedQueue[K]) Pop(by window.Time, visit func(engine.Key, window.Time)) bool {
	const longestKept = 4096
	due := q.queue.Pop(q.due[:0], by)
	for i := range due {
		visit(engine.Key(&due[i].Key), due[i].At)
	}
	if cap(due) <= longestKept {
		q.due = due
	}
	return len(due) > 0
}

func (q *typedQueue[K]) DeleteFunc(del func(engine.Key, window.Time) bool) {
	var key K
	q.queue.DeleteFunc(func(t watermark.Due[K]) bool {
		key = t.Key
		return del(engine.Key(&key), t.At)
	})
}

// memoryStore is a state.Memory whose values know their operator, which they need to encode themselves.
type memoryStore[K comparable] struct {
	*state.Memory[K, operator.BareValue, *operator.BareValue]
	def *engine.Definition
}

func (s *memoryStore[K]) Load(ctx context.Context, key K, create bool, fresh func() state.Value) (
	state.Value, error,
) {
	v, err := s.Memory.Load(ctx, key, create, fresh)
	if v == nil {
		return nil, err
	}
	return s.def.Present(v.(*operator.BareValue)), nil
}
