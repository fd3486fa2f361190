package engine

import (
	"context"
	"fmt"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/verdict"
	"github.com/streamjoin/streamjoin/window"
)

// A lookahead knows which keys come next, so that their states can be on the way to the processor's cache, or from
// the user's store.
type lookahead struct {
	e      *Engine
	keys   unsafe.Pointer
	stride uintptr
	n      int

	hashes    [stage.MaxLookahead]table.Hash
	pipeline  table.Pipeline
	nextFetch int // the first key that is to start a new stride
}

// NewLookahead implements stage.Join.
func (e *Engine) NewLookahead() stage.Lookahead { return &lookahead{e: e} }

func (a *lookahead) key(i int) Key { return unsafe.Add(a.keys, uintptr(i)*a.stride) }

// Look implements stage.Lookahead.
func (a *lookahead) Look(keys unsafe.Pointer, stride uintptr, n int) {
	a.keys, a.stride, a.n, a.pipeline, a.nextFetch = keys, stride, n, table.Pipeline{}, 0
}

// fetch starts the fetches that are due before key i is taken. It belongs within a call of the Engine.
func (a *lookahead) fetch(i int) (err error) {
	if a.nextFetch == 0 {
		err = a.hashAll()
	}
	i -= i % table.Stride
	a.e.space.FetchAhead(&a.pipeline, a.hashes[:a.n], i)
	a.nextFetch = i + table.Stride
	return err
}

func (a *lookahead) hashAll() error {
	c, space := a.e.call, &a.e.space
	if a.e.direct {
		for i := range a.hashes[:a.n] {
			a.hashes[i] = space.Hash(a.key(i))
		}
		return nil
	}
	for i := range a.n {
		key := c.lookupKey(a.key(i))
		if key == nil { // here the hashes are only hints, so any will do
			continue
		}
		a.hashes[i] = space.Hash(key)
		if c.store != nil {
			c.store.Expect(key)
		}
	}
	if c.store == nil {
		return nil
	}
	return c.prefetch()
}

// Take implements stage.Lookahead.
func (a *lookahead) Take(
	ctx context.Context, i int, side window.Side, t window.Time, row operator.Row,
) (v verdict.Verdict, err error) {
	e := a.e
	if e.ready && i >= a.nextFetch {
		e.begin(ctx)
		e.end(a.fetch(i))
	}
	if !e.ready || !e.direct {
		return e.takeGuarded(ctx, side, a.key(i), t, row)
	}
	e.begin(ctx)
	v, err = e.take(side, a.key(i), a.hashes[i], t, row)
	e.count(side, v, t)
	e.end(err)
	return v, err
}

// Events is a slice of join.Event. It has the addresses of the first one's fields, and the others' lie Stride apart.
type Events struct {
	Len     int
	Stride  uintptr
	Key     Key
	Rows    [2]operator.Row
	Time    *window.Time
	Side    *window.Side
	Verdict *verdict.Verdict
}

// field returns the field of event i that the first event has at an address.
func field[T any](events *Events, first *T, i int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(first), uintptr(i)*events.Stride))
}

// Push is join.Runner.Push.
func (e *Engine) Push(ctx context.Context, events *Events) (err error) {
	for i := range events.Len {
		*field(events, events.Verdict, i) = 0
		if side := *field(events, events.Side, i); side > window.Right {
			err = fmt.Errorf("join: event %d has the unknown %v, so none was taken", i, side)
		}
	}
	if err != nil {
		return err
	}
	if e.ahead == nil {
		e.ahead = &lookahead{e: e}
	}
	return e.do(ctx, func() (err error) {
		for from := 0; from < events.Len && err == nil; from += stage.MaxLookahead {
			err = e.ahead.push(events, from, min(events.Len-from, stage.MaxLookahead))
		}
		return err
	})
}

// push takes n events, from an index on, and sets their verdicts.
func (a *lookahead) push(events *Events, from, n int) (err error) {
	e := a.e
	a.Look(unsafe.Add(events.Key, uintptr(from)*events.Stride), events.Stride, n)
	for i := 0; i < n && err == nil; i++ {
		if i == a.nextFetch {
			if err := a.fetch(i); err != nil {
				return err
			}
		}
		side, t := *field(events, events.Side, from+i), *field(events, events.Time, from+i)
		row := unsafe.Add(events.Rows[side&1], uintptr(from+i)*events.Stride)
		var v verdict.Verdict
		if e.direct {
			v, err = e.take(side, a.key(i), a.hashes[i], t, row)
		} else {
			v, err = e.takeAny(side, a.key(i), t, row)
		}
		*field(events, events.Verdict, from+i) = v
		e.count(side, v, t)
	}
	return err
}
