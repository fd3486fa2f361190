package join

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// A reader is an Input in use.
type reader[K comparable, T any] struct {
	Input[K, T]
	side window.Side
	join func(context.Context, K, window.Time, T) (Verdict, error)
	next func() (T, error, bool) // nil for a channel
	stop func()
	last time.Time // when it last had an event, if it can be idle

	mark       window.Time
	idle, done bool
}

func (r *reader[K, T]) watermark(other window.Time) window.Time {
	switch {
	case r.done:
		return window.Max
	case r.idle && !r.live:
		return max(r.mark, other)
	}
	return r.mark
}

func (in Input[K, T]) open(side window.Side, join func(context.Context, K, window.Time, T) (Verdict, error)) *reader[K, T] {
	r := &reader[K, T]{Input: in, side: side, join: join, stop: func() {}, mark: window.Min}
	if in.seq != nil {
		r.next, r.stop = iter.Pull2(in.seq)
	}
	r.wake()
	return r
}

func (r *reader[K, T]) check() error {
	switch {
	case r.stamp == nil || r.seq == nil && r.ch == nil:
		return fmt.Errorf("join: the %v input has a nil iterator, channel or stamp function", r.side)
	case r.disorder < 0 || r.idleAfter < 0 || r.maxAhead < 0:
		return fmt.Errorf("join: the %v input's Disorder, IdleAfter or FutureGuard is negative", r.side)
	case r.idleAfter > 0 && r.ch == nil:
		return fmt.Errorf("join: the %v input has IdleAfter, but is no channel", r.side)
	case r.live && r.idleAfter == 0:
		return fmt.Errorf("join: the %v input is Live, but has no IdleAfter", r.side)
	}
	return nil
}

func (r *reader[K, T]) wake() {
	if r.idle = false; r.idleAfter > 0 {
		r.last = time.Now()
	}
}

func (r *reader[K, T]) untilIdle() time.Duration {
	if r.idleAfter == 0 || r.idle && !r.live || r.done {
		return window.Forever
	}
	return r.idleAfter - time.Since(r.last)
}

// poll looks at a channel that has been quiet for long. It is idle only if it has nothing to give.
func (r *reader[K, T]) poll(ctx context.Context) (took bool, err error) {
	due := r.untilIdle() <= 0
	if !r.idle && !due {
		return false, nil
	}
	now := time.Now() // before the look, so that nothing sent by then is missed
	select {
	case row, ok := <-r.ch:
		return true, r.take(ctx, row, ok)
	default:
	}
	if r.idle = true; due && r.live {
		r.last, r.mark = now, max(r.mark, window.At(now).Sub(r.disorder))
	}
	return false, nil
}

func (r *reader[K, T]) pull(ctx context.Context) error {
	row, err, ok := r.next()
	if err != nil {
		return fmt.Errorf("join: read the %v input: %w", r.side, err)
	}
	return r.take(ctx, row, ok)
}

func (r *reader[K, T]) take(ctx context.Context, row T, ok bool) (err error) {
	defer r.wake()
	if !ok {
		r.done, r.ch = true, nil
		return nil
	}
	key, t := r.stamp(row)
	verdict := Future
	if !r.guarded || t == window.Max || t <= window.At(time.Now()).Add(r.maxAhead) {
		if verdict, err = r.join(ctx, key, t, row); err != nil {
			return err
		}
	}
	if verdict != Future && t != window.Max {
		r.mark = max(r.mark, t.Sub(r.disorder))
	}
	switch {
	case verdict == Accepted:
		return nil
	case r.onRejected != nil:
		return r.onRejected(row, verdict)
	}
	return fmt.Errorf("join: the %v event with key %v at %v was rejected as %v; see Input.Disorder and Input.OnRejected", r.side, key, t, verdict)
}
