package join

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A Runner runs a join in this process. The caller gives it events and watermarks; it keeps the state and the
// timers, and emits each result by the end of the call that makes it certain. A watermark's results
// come in order of closing time, and the same calls always give the same order, across a [Restore] too.
//
// It is for one goroutine at a time; to use more cores, shard the keys over several. It passes the context
// on to its store, its disk and emit. An error from any of them ends it: every later call returns that error.
type Runner[L, R any, K comparable, Out any] struct {
	join   *Join[L, R, K, Out]
	call   *call[L, R, K, Out]
	engine *engine[L, R, K, Out] // nil if the Runner could not be made
	err    error                 // errBusy during a call

	inputs [2]window.Time
	// closed is how far spans had closed in an earlier run. They stay closed, even if the grace has grown.
	closed   window.Time
	fired    window.Time // the watermark whose results are all out
	verdicts verdictCounts
	restored bool // it belongs to a Checkpointer

	stage *stage.Stage // its place in a chain, if it has one
	bound *resultBound // made when first needed
}

var (
	errBusy     = errors.New("join: the Runner was called from within one of its calls, or after a panic in one")
	errNoRunner = errors.New("join: the Runner is not from NewRunner")
)

// RunnerOptions replace parts of a [Runner] with your own. The zero value replaces none.
type RunnerOptions[K comparable] struct {
	// Store holds the keys' states, and must be empty. The keys themselves stay in memory. For state that is
	// larger than memory, use no store and give [Restore] a disk, such as package pebblestate has.
	Store StateStore[K]
	// Timers holds the timers, and must be empty.
	Timers watermark.TimerQueue[K]
}

// NewRunner returns a Runner that keeps j's state in memory. emit may keep what it is given. It may call the
// Runner's Stats, but not its methods that take a context.
func NewRunner[L, R any, K comparable, Out any](j *Join[L, R, K, Out], emit func(context.Context, At[K], Out) error) *Runner[L, R, K, Out] {
	return NewRunnerWith(j, RunnerOptions[K]{}, emit)
}

// NewRunnerOn is [NewRunner] with a store of your own: see [RunnerOptions].
func NewRunnerOn[L, R any, K comparable, Out any](j *Join[L, R, K, Out], store StateStore[K], emit func(context.Context, At[K], Out) error) *Runner[L, R, K, Out] {
	r := NewRunnerWith(j, RunnerOptions[K]{Store: store}, emit)
	if r.err == nil && store == nil {
		r.err = errors.New("join: the Runner's store is nil")
	}
	return r
}

// NewRunnerWith is [NewRunner] with a store or a timer queue of your own. If something is wrong with
// them, each call of the Runner returns an error that says what.
func NewRunnerWith[L, R any, K comparable, Out any](j *Join[L, R, K, Out], opts RunnerOptions[K], emit func(context.Context, At[K], Out) error) *Runner[L, R, K, Out] {
	r := &Runner[L, R, K, Out]{join: j, inputs: [2]window.Time{window.Min, window.Min}, closed: window.Min, fired: window.Min}
	counted, counts := opts.Store.(interface{ Len() int })
	switch {
	case !j.built() || emit == nil:
		r.err = errors.New("join: a Runner needs a Join from New, and an emit function")
	case opts.Store != nil && isNil(opts.Store):
		r.err = errors.New("join: the Runner's store is nil")
	case opts.Timers != nil && isNil(opts.Timers):
		r.err = errors.New("join: the Runner's timer queue is nil")
	case counts && counted.Len() > 0: // any other store is found out when one of its keys comes
		r.err = fmt.Errorf("join: the store holds %d keys: %w", counted.Len(), errStoreNotEmpty)
	default:
		r.call = newCall(j)
		r.call.emit = emit
		r.engine = newEngine(r.call, opts)
	}
	return r
}

// begin starts one of the Runner's calls, which ends by setting r.err. If the call panics the Runner stays
// busy, and so never commits a half-made change.
func (r *Runner[L, R, K, Out]) begin() error {
	switch {
	case r.err != nil:
		return r.err
	case r.engine == nil:
		return errNoRunner
	}
	r.err = errBusy
	return nil
}

// Left takes a left event, and returns its verdict.
func (r *Runner[L, R, K, Out]) Left(ctx context.Context, key K, t window.Time, row L) (verdict Verdict, err error) {
	if err := r.begin(); err != nil {
		return 0, err
	}
	var none L
	r.call.ownKey, r.call.left = key, row
	verdict, r.err = r.engine.one(ctx, window.Left, t)
	r.call.left = none
	r.verdicts.add(&r.call.Call, window.Left, verdict, t)
	return verdict, r.err
}

// Right takes a right event, and returns its verdict.
func (r *Runner[L, R, K, Out]) Right(ctx context.Context, key K, t window.Time, row R) (verdict Verdict, err error) {
	if err := r.begin(); err != nil {
		return 0, err
	}
	var none R
	r.call.ownKey, r.call.right = key, row
	verdict, r.err = r.engine.one(ctx, window.Right, t)
	r.call.right = none
	r.verdicts.add(&r.call.Call, window.Right, verdict, t)
	return verdict, r.err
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

// Push takes the events in order and sets their verdicts, with the same results as one call for each. With many
// keys it is faster, as it fetches the state of several at once. After an error, the events not taken have the zero verdict.
func (r *Runner[L, R, K, Out]) Push(ctx context.Context, events []Event[L, R, K]) (err error) {
	for i := range events {
		events[i].Verdict = 0
		if events[i].Side > window.Right {
			err = fmt.Errorf("join: event %d has the unknown %v, so none was taken", i, events[i].Side)
		}
	}
	if err == nil {
		err = r.begin()
	}
	if err != nil {
		return err
	}
	r.err = r.engine.push(ctx, events, &r.verdicts)
	return r.err
}

// Advance raises both inputs' watermarks to w, and emits what that closes. A lower watermark than before is ignored.
func (r *Runner[L, R, K, Out]) Advance(ctx context.Context, w window.Time) error {
	return r.advance(ctx, [2]window.Time{w, w})
}

// AdvanceSide is [Runner.Advance] for one input. The join's watermark is the lower of the two inputs',
// or the left's under Options.FollowStream.
func (r *Runner[L, R, K, Out]) AdvanceSide(ctx context.Context, side window.Side, w window.Time) error {
	if side > window.Right {
		return fmt.Errorf("join: cannot advance the unknown %v", side)
	}
	to := r.inputs
	to[side] = w
	return r.advance(ctx, to)
}

// Drain says that both inputs have ended. It closes everything, and all later events are late.
func (r *Runner[L, R, K, Out]) Drain(ctx context.Context) error { return r.Advance(ctx, window.Max) }

func (r *Runner[L, R, K, Out]) advance(ctx context.Context, to [2]window.Time) error {
	if r.stage == nil {
		return r.advanceAlone(ctx, to)
	}
	err := r.stage.Advance(ctx, to[window.Left], to[window.Right])
	if r.err == nil { // an error in a later Runner ends this one too
		r.err = err
	}
	return err
}

func (r *Runner[L, R, K, Out]) advanceAlone(ctx context.Context, to [2]window.Time) error {
	if err := r.begin(); err != nil {
		return err
	}
	r.setInputs(max(r.inputs[window.Left], to[window.Left]), max(r.inputs[window.Right], to[window.Right]))
	err := r.engine.advance(ctx)
	if w := r.call.Watermark(); err == nil && w > r.fired {
		r.fired = w
	}
	r.err = err
	return err
}

func (r *Runner[L, R, K, Out]) setInputs(left, right window.Time) {
	r.inputs = [2]window.Time{left, right}
	w := min(left, right)
	if r.join.opts.FollowStream {
		w = left
	}
	if w != r.call.Watermark() {
		r.call.SetWatermark(r.join.cfg, w, r.closed)
	}
}

// OutputWatermark returns the watermark of the results: none will be earlier, so it can drive the next join.
// It is the join's watermark minus the grace and the window's lag, and moves only after a call's results are out.
func (r *Runner[L, R, K, Out]) OutputWatermark() window.Time {
	if r.engine == nil || r.fired == window.Max {
		return r.fired
	}
	return r.fired.Sub(r.join.cfg.Grace).Sub(r.join.cfg.Lag)
}

// resultWatermark returns the latest time that no later result can be before. Like OutputWatermark, it
// moves only after a call's results are out.
func (r *Runner[L, R, K, Out]) resultWatermark() window.Time {
	if r.bound == nil {
		r.bound = newResultBound(r.join.cfg, r.join.rule.rule.Kind)
	}
	return r.bound.at(r.fired)
}

// Behind returns the input whose watermark is lower, the left if they are equal. Reading from it, and
// pausing the other, keeps the state small. It needs a watermark for each side, from [Runner.AdvanceSide].
// Where one Tracker drives both sides, ask the Tracker.
func (r *Runner[L, R, K, Out]) Behind() window.Side {
	if r.inputs[window.Right] < r.inputs[window.Left] {
		return window.Right
	}
	return window.Left
}
