package join

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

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
	if n < 0 {
		return Usage[K]{}, fmt.Errorf("join: cannot list %d keys", n)
	}
	if err := r.begin(); err != nil {
		return Usage[K]{}, err
	}
	var u Usage[K]
	var least int64 // what a key must exceed to be among the largest
	trim := func() {
		slices.SortStableFunc(u.Largest, func(a, b KeySize[K]) int { return cmp.Compare(b.Bytes, a.Bytes) })
		u.Largest = u.Largest[:min(n, len(u.Largest))]
	}
	err := r.engine.measure(ctx, func(key *K, bytes int64) {
		u.Bytes += bytes
		if n == 0 || bytes <= least {
			return
		}
		u.Largest = append(u.Largest, KeySize[K]{*key, bytes})
		if len(u.Largest)/2 >= n {
			trim()
			least = u.Largest[n-1].Bytes
		}
	})
	r.err = r.engine.space.Broken() // any other failure has changed no state, and does not end the Runner
	if err != nil {
		return Usage[K]{}, fmt.Errorf("join: measure state: %w", err)
	}
	trim()
	return u, nil
}

// A KeyState is what one key holds, and what it waits for. Its String method says in a sentence why the key
// has given no result yet.
type KeyState[L, R any] struct {
	// Left and Right are the key's first rows, at most 1,000 of each. LeftRows and RightRows count them all.
	Left                []Held[L]
	Right               []Held[R]
	LeftRows, RightRows int
	// Folds are a fold's first open spans. Each Value is a copy of an accumulator, whose type a Runner's type does not name.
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
	// Span is the bucket or session that it is in, the last if it has several, or else the times that its partners may have.
	Span window.Span
	// Closes is the watermark at which it can meet no more partners, unless a later event changes that.
	Closes window.Time
}

// A Wait is an input whose watermark has to move on.
type Wait struct {
	Side      window.Side
	Watermark window.Time // where it is now
}

// inspectLimit keeps the answer for a hot key small.
const inspectLimit = 1000

// Inspect returns what a key holds and what it waits for. Like the other calls that take a context, it belongs
// on the Runner's goroutine.
func (r *Runner[L, R, K, Out]) Inspect(ctx context.Context, key K) (KeyState[L, R], error) {
	if err := r.begin(); err != nil {
		return KeyState[L, R]{}, err
	}
	s := KeyState[L, R]{Due: window.Max}
	r.err = r.engine.inspect(ctx, &key, func(h operator.Held) { s.add(h, r.join.cfg.Types[0].Type) })
	if r.err != nil {
		return KeyState[L, R]{}, r.err
	}
	for side, w := range r.inputs {
		ignored := window.Side(side) == window.Right && r.join.opts.FollowStream
		if w < s.Due && !ignored && !s.empty() {
			s.Waits = append(s.Waits, Wait{window.Side(side), w})
		}
	}
	return s, nil
}

func (s *KeyState[L, R]) add(h operator.Held, accumulator reflect.Type) {
	switch {
	case h.Folded:
		s.Folds = appendHeld(s.Folds, h, new(reflect.NewAt(accumulator, h.Value).Elem().Interface()))
	case h.Side == window.Left:
		s.Left = appendHeld(s.Left, h, (*L)(h.Value))
		s.LeftRows++
	default:
		s.Right = appendHeld(s.Right, h, (*R)(h.Value))
		s.RightRows++
	}
	due := h.Closes.Sub(h.Sooner)
	if h.Reports && !s.GivesResult || h.Reports == s.GivesResult && due < s.Due {
		s.Due, s.GivesResult = due, h.Reports
	}
}

func appendHeld[T any](list []Held[T], h operator.Held, value *T) []Held[T] {
	if len(list) == inspectLimit {
		return list
	}
	return append(list, Held[T]{*value, h.Time, h.Span, h.Closes})
}

func (s *KeyState[L, R]) empty() bool { return s.LeftRows+s.RightRows+len(s.Folds) == 0 }

// String says what the key holds, and what must happen before it gives a result.
func (s KeyState[L, R]) String() string {
	if s.empty() {
		return "holds nothing: none of its events was accepted, or all have closed"
	}
	holds := fmt.Sprintf("holds %d left and %d right rows", s.LeftRows, s.RightRows)
	if len(s.Folds) > 0 {
		holds = "holds an open accumulator"
	}
	switch {
	case !s.GivesResult:
		return holds + ", and waits for a partner: only a new event can give a result"
	case s.Due == window.Max:
		return holds + ", and its window has no end: a result needs a new event, or the end of the inputs"
	case len(s.Waits) == 0:
		return holds + ", and is due at the next call of Advance"
	}
	var waits []string
	for _, w := range s.Waits {
		if w.Watermark == window.Min {
			waits = append(waits, fmt.Sprintf("the %v input has no watermark yet", w.Side))
		} else {
			waits = append(waits, fmt.Sprintf("the %v input has %v to go", w.Side, distance(w.Watermark, s.Due)))
		}
	}
	return fmt.Sprintf("%s, and waits for the watermark to reach %v: %s", holds, s.Due, strings.Join(waits, ", and "))
}
