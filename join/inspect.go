package join

import (
	"context"
	"fmt"
	"strings"

	"github.com/streamjoin/streamjoin/internal/engine"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/window"
)

// Usage says how large a Runner's state is, and which keys hold the most of it.
//
// For state in memory, sizes are estimates of the heap that it holds. For state on a disk, they are the bytes of its
// records, before the disk compresses them.
type Usage[K comparable] struct {
	Bytes   int64
	Largest []KeySize[K] // the largest first
}

// A KeySize is the size of one key's state.
type KeySize[K comparable] struct {
	Key   K
	Bytes int64
}

// Usage measures the state, and lists its n largest keys. It visits every key, so call it when you have a
// question and not in a loop. Like the other calls that take a context, it belongs on the Runner's goroutine.
func (r *Runner[L, R, K, Out]) Usage(ctx context.Context, n int) (Usage[K], error) {
	bytes, largest, err := r.core.engine.Usage(ctx, n)
	u := Usage[K]{Bytes: bytes}
	for _, size := range largest {
		u.Largest = append(u.Largest, KeySize[K]{*(*K)(size.Key), size.Bytes})
	}
	return u, err
}

// A KeyState is what one key holds, and what it waits for. Its String method says in a sentence why the key
// has given no result yet.
type KeyState[L, R any] struct {
	// Left and Right are the key's first rows, at most 1,000 of each. LeftRows and RightRows count them all.
	Left                []Held[L]
	Right               []Held[R]
	LeftRows, RightRows int
	// Folds are a fold's first open spans. Each Value is a copy of an accumulator, whose type a Runner's type does not
	// name.
	Folds []Held[any]

	// Due is the watermark at which the key can next give a result, if GivesResult is set. Otherwise only a new
	// event can give one, and Due is when the first of its rows closes.
	Due         window.Time
	GivesResult bool
	// Waits has the inputs whose watermarks are short of Due.
	Waits []Wait
}

// Held is a row, or a fold's accumulator, that a key holds. Nobody may change what its Value points to.
type Held[T any] struct {
	Value T
	Time  window.Time // of the row's event; 0 for an accumulator
	// Span is the bucket or session that it is in, the last if it has several, or else the times that its partners may
	// have.
	Span window.Span
	// Closes is the watermark at which it can meet no more partners, unless a later event changes that.
	Closes window.Time
}

// A Wait is an input whose watermark has to move on.
type Wait struct {
	Side      window.Side
	Watermark window.Time // where it is now
}

// Inspect returns what a key holds and what it waits for. Like the other calls that take a context, it belongs
// on the Runner's goroutine.
func (r *Runner[L, R, K, Out]) Inspect(ctx context.Context, key K) (KeyState[L, R], error) {
	e := &r.core.engine
	s, err := e.Inspect(ctx, engine.Key(&key))
	if err != nil {
		return KeyState[L, R]{}, err
	}
	folds, waits := foldsAndWaits(e, s)
	return KeyState[L, R]{
		Left: heldRows[L](s.Rows[window.Left]), Right: heldRows[R](s.Rows[window.Right]),
		LeftRows: s.RowCounts[window.Left], RightRows: s.RowCounts[window.Right],
		Folds: folds, Due: s.Due, GivesResult: s.GivesResult, Waits: waits,
	}, nil
}

func heldRows[T any](held []operator.Held) (rows []Held[T]) {
	for _, h := range held {
		rows = append(rows, Held[T]{*(*T)(h.Value), h.Time, h.Span, h.Closes})
	}
	return rows
}

func foldsAndWaits(e *engine.Engine, s *engine.KeyState) (folds []Held[any], waits []Wait) {
	for _, h := range s.Folds {
		folds = append(folds, Held[any]{e.Accumulator(h.Value), h.Time, h.Span, h.Closes})
	}
	for _, side := range s.Waits {
		waits = append(waits, Wait{side, e.Input(side)})
	}
	return folds, waits
}

// String says what the key holds, and what must happen before it gives a result.
func (s KeyState[L, R]) String() string {
	return explain(s.LeftRows, s.RightRows, len(s.Folds), s.GivesResult, s.Due, s.Waits)
}

func explain(lefts, rights, folds int, givesResult bool, due window.Time, inputs []Wait) string {
	if lefts+rights+folds == 0 {
		return "holds nothing: none of its events was accepted, or all have closed"
	}
	holds := fmt.Sprintf("holds %d left and %d right rows", lefts, rights)
	if folds > 0 {
		holds = "holds an open accumulator"
	}
	switch {
	case !givesResult:
		return holds + ", and waits for a partner: only a new event can give a result"
	case due == window.Max:
		return holds + ", and its window has no end: a result needs a new event, or the end of the inputs"
	case len(inputs) == 0:
		return holds + ", and is due at the next call of Advance"
	}
	var waits []string
	for _, w := range inputs {
		if w.Watermark == window.Min {
			waits = append(waits, fmt.Sprintf("the %v input has no watermark yet", w.Side))
		} else {
			waits = append(waits, fmt.Sprintf("the %v input has %v to go", w.Side, engine.Distance(w.Watermark, due)))
		}
	}
	return fmt.Sprintf("%s, and waits for the watermark to reach %v: %s", holds, due, strings.Join(waits, ", and "))
}
