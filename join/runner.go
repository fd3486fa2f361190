package join

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// A Runner runs a join in this process. The caller gives it events and watermarks; it keeps the state and the
// timers, and emits each result by the end of the call that makes it certain. A watermark's results
// come in order of closing time, and the same calls always give the same order, across a [Restore] too.
//
// It is for one goroutine at a time; to use more cores, shard the keys over several. It passes the context
// on to its store and to emit. An error from either ends it: every later call returns that error.
type Runner[L, R any, K comparable, Out any] struct {
	join   *Join[L, R, K, Out]
	host   Host[K, Out]
	keys   keyTable[K]
	timers timerQueue[K]
	// prefetcher is the store, if it is one. next is the keys to tell it of.
	prefetcher state.Prefetcher[K]
	next       []K
	ownStore   bool
	changes    *changes[K] // nil without checkpoints

	inputs   [2]window.Time
	output   window.Time
	verdicts [2][Overflow + 1]int64
	err      error // errBusy during a call

	// downstream, if set, is given the resultWatermark after the results of each call that raises the watermark.
	downstream func(ctx context.Context, w window.Time) error
	// feeds has, by side, the watermarks of the Runners that are chained to that side. If there are any, they
	// alone decide that side's watermark.
	feeds [2][]func() window.Time
	fired window.Time  // the watermark whose results are all out
	bound *resultBound // made when first needed
}

var errBusy = errors.New("join: the Runner was called from within one of its calls, or after a panic in one")

// NewRunner returns a Runner that keeps j's state in memory. emit may keep what it is given. It may call the
// Runner's Stats, but not its methods that take a context.
func NewRunner[L, R any, K comparable, Out any](j *Join[L, R, K, Out], emit func(context.Context, At[K], Out) error) *Runner[L, R, K, Out] {
	r := &Runner[L, R, K, Out]{join: j, inputs: [2]window.Time{window.Min, window.Min}, output: window.Min, fired: window.Min}
	r.host = *NewHost(nil, &r.timers, emit)
	if j == nil || j.op == nil || emit == nil {
		r.err = errors.New("join: a Runner needs a Join from New, and an emit function")
		return r
	}
	r.use(j.op.NewMemory(j.MaxKeys))
	r.prefetcher, _ = r.host.State.(state.Prefetcher[K])
	return r
}

// NewRunnerOn is [NewRunner] with a store of your own, which must be empty. The keys and timers stay in memory.
func NewRunnerOn[L, R any, K comparable, Out any](j *Join[L, R, K, Out], store StateStore[K], emit func(context.Context, At[K], Out) error) *Runner[L, R, K, Out] {
	r := NewRunner(j, emit)
	if r.err == nil && isNil(store) {
		r.err = errors.New("join: the Runner's store is nil")
	}
	if r.err == nil {
		keys := table.New[K, struct{}](j.MaxKeys)
		r.use(&indexedStore[K]{store, keys}, keys)
		r.prefetcher, _ = store.(state.Prefetcher[K])
		r.ownStore = true
	}
	return r
}

func (r *Runner[L, R, K, Out]) use(store StateStore[K], keys keyTable[K]) {
	keys.Pin()
	r.host.State, r.keys, r.timers.keys = store, keys, keys
}

// Left takes a left event, and returns its verdict.
func (r *Runner[L, R, K, Out]) Left(ctx context.Context, key K, t window.Time, row L) (Verdict, error) {
	if r.err != nil {
		return 0, r.err
	}
	r.err = errBusy
	v, err := r.join.OnLeft(ctx, &r.host, key, t, row)
	r.verdicts[window.Left][v]++
	r.err = err
	return v, err
}

// Right takes a right event, and returns its verdict.
func (r *Runner[L, R, K, Out]) Right(ctx context.Context, key K, t window.Time, row R) (Verdict, error) {
	if r.err != nil {
		return 0, r.err
	}
	r.err = errBusy
	v, err := r.join.OnRight(ctx, &r.host, key, t, row)
	r.verdicts[window.Right][v]++
	r.err = err
	return v, err
}

// An Event is an event of either side, for [Runner.Push].
type Event[L, R any, K comparable] struct {
	Key     K
	Time    window.Time
	Left    L // the row, if Side is window.Left
	Right   R // the row, if Side is window.Right
	Side    window.Side
	Verdict Verdict // Push sets it
}

// lookahead is how many keys the store is told of at once.
const lookahead = 256

// Push takes the events in order and sets their verdicts, with the same results as one call for each. With many
// keys it is faster, as it tells the store which come next. After an error, the events not taken have the zero verdict.
func (r *Runner[L, R, K, Out]) Push(ctx context.Context, events []Event[L, R, K]) error {
	var err error
	for i := range events {
		if events[i].Verdict = 0; events[i].Side > window.Right {
			err = fmt.Errorf("join: event %d has the unknown %v, so none was taken", i, events[i].Side)
		}
	}
	if err != nil {
		return err
	}
	return r.do(func() error {
		for chunk := range slices.Chunk(events, lookahead) {
			if err := r.push(ctx, chunk); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *Runner[L, R, K, Out]) push(ctx context.Context, events []Event[L, R, K]) error {
	j := r.join
	for i := range events {
		if !j.oddKeys || usable(events[i].Key) {
			r.next = append(r.next, events[i].Key)
		}
	}
	err := r.prefetch(ctx)
	for i := 0; i < len(events) && err == nil; i++ {
		e := &events[i]
		if e.Side == window.Left {
			e.Verdict, err = j.OnLeft(ctx, &r.host, e.Key, e.Time, e.Left)
		} else {
			e.Verdict, err = j.OnRight(ctx, &r.host, e.Key, e.Time, e.Right)
		}
		r.verdicts[e.Side][e.Verdict]++
	}
	return err
}

func (r *Runner[L, R, K, Out]) prefetch(ctx context.Context) error {
	keys := r.next
	if r.next = r.next[:0]; r.prefetcher == nil || len(keys) == 0 {
		return nil
	}
	if err := r.prefetcher.Prefetch(ctx, keys); err != nil {
		return fmt.Errorf("join: prefetch state: %w", err)
	}
	return nil
}

// do runs one of the Runner's calls. If f panics the Runner stays busy, and so never commits a half-made change.
func (r *Runner[L, R, K, Out]) do(f func() error) error {
	if r.join == nil && r.err == nil {
		r.err = errors.New("join: the Runner is not from NewRunner")
	}
	if r.err == nil {
		r.err = errBusy
		r.err = f()
	}
	return r.err
}

// Advance raises both inputs' watermarks to w, and emits what that closes. A lower watermark than before is ignored.
func (r *Runner[L, R, K, Out]) Advance(ctx context.Context, w window.Time) error {
	return r.do(func() error { return r.advance(ctx, [2]window.Time{w, w}) })
}

// AdvanceSide is [Runner.Advance] for one input. The join's watermark is the lower of the two.
func (r *Runner[L, R, K, Out]) AdvanceSide(ctx context.Context, side window.Side, w window.Time) error {
	if side > window.Right {
		return fmt.Errorf("join: cannot advance the unknown %v", side)
	}
	to := r.inputs
	to[side] = w
	return r.do(func() error { return r.advance(ctx, to) })
}

// Drain says that both inputs have ended. It closes everything, and all later events are late.
func (r *Runner[L, R, K, Out]) Drain(ctx context.Context) error { return r.Advance(ctx, window.Max) }

func (r *Runner[L, R, K, Out]) advance(ctx context.Context, to [2]window.Time) error {
	for side, feeds := range r.feeds {
		if len(feeds) > 0 {
			to[side] = lowestOf(feeds)
		}
	}
	before := r.fired
	r.inputs = [2]window.Time{max(r.inputs[0], to[0]), max(r.inputs[1], to[1])}
	w := min(r.inputs[0], r.inputs[1])
	r.host.Watermark = w
	for r.timers.pop(w, r.join.op.SortsTimers()) {
		for due := range slices.Chunk(r.timers.due, lookahead) {
			if err := r.fire(ctx, due); err != nil {
				return err
			}
		}
	}
	if moved := r.keys.Shrink(r.timers.queue.Len()); moved != nil {
		r.timers.move(ctx, moved)
		r.changes.move(moved)
	}
	r.setOutput()
	if r.downstream != nil && r.fired > before {
		return r.downstream(ctx, r.resultWatermark())
	}
	return nil
}

// resultWatermark returns the latest time that no later result can be before. Like OutputWatermark, it
// moves only after a call's results are out.
func (r *Runner[L, R, K, Out]) resultWatermark() window.Time {
	if r.bound == nil {
		r.bound = newResultBound(r.join.Info())
	}
	return r.bound.at(r.fired)
}

// expect hints that these keys, at most 64, come next in single calls. It changes no result and cannot fail.
func (r *Runner[L, R, K, Out]) expect(keys []K) {
	if r.err == nil && r.prefetcher != nil && !r.ownStore && !r.join.oddKeys {
		_ = r.prefetcher.Prefetch(context.Background(), keys) // the memory store never fails
	}
}

// setOutput follows the watermark, as far as its timers have fired. Some may be due
// after a Restore with a shorter window than before; they fire at the next Advance.
func (r *Runner[L, R, K, Out]) setOutput() {
	w := r.host.Watermark
	if next, ok := r.timers.queue.Next(); ok {
		w = min(w, next.Sub(1))
	}
	r.fired, r.output = w, w
	if w != window.Max {
		r.output = w.Sub(r.join.grace).Sub(r.join.lag)
	}
}

func (r *Runner[L, R, K, Out]) fire(ctx context.Context, due []dueTimer) error {
	r.timers.prefetch(due)
	for i := 0; i < len(due) && r.ownStore; i++ {
		if key, serial := r.keys.Key(due[i].Key); serial != 0 {
			r.next = append(r.next, key)
		}
	}
	err := r.prefetch(ctx)
	for i := 0; i < len(due) && err == nil; i++ {
		if key, serial := r.keys.Visit(i); serial != 0 {
			err = r.join.OnTimer(ctx, &r.host, key, due[i].At)
		}
	}
	return err
}

// OutputWatermark returns the watermark of the results: none will be earlier, so it can drive the next join.
// It is the join's watermark minus the grace and the window's lag, and moves only after a call's results are out.
func (r *Runner[L, R, K, Out]) OutputWatermark() window.Time { return r.output }

// Behind returns the input whose watermark is lower, the left if they are equal. Reading from it, and
// pausing the other, keeps the state small.
func (r *Runner[L, R, K, Out]) Behind() window.Side {
	if r.inputs[window.Right] < r.inputs[window.Left] {
		return window.Right
	}
	return window.Left
}
