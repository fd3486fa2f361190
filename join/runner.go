package join

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/engine"
	"github.com/streamjoin/streamjoin/internal/keyspace"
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
	// An event that comes as arguments is put here, since pointers to the arguments would move them to the heap.
	key   K
	left  L
	right R
	out   output[K, Out]
	core  runner
}

// runner is the part of a Runner that needs none of its types.
type runner struct {
	stage  *stage.Stage // its place in a chain, if it has one
	engine engine.Engine
}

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
func NewRunner[L, R any, K comparable, Out any](
	j *Join[L, R, K, Out], emit func(context.Context, At[K], Out) error,
) *Runner[L, R, K, Out] {
	return newRunner(j, emit, nil, nil, nil)
}

// NewRunnerOn is [NewRunner] with a store of your own: see [RunnerOptions].
func NewRunnerOn[L, R any, K comparable, Out any](
	j *Join[L, R, K, Out], store StateStore[K], emit func(context.Context, At[K], Out) error,
) *Runner[L, R, K, Out] {
	if store == nil {
		return newRunner(j, emit, nil, nil, errors.New("join: the Runner's store is nil"))
	}
	return newRunner(j, emit, &typedStore[K]{store: store}, nil, engine.CheckParts(store, nil))
}

// NewRunnerWith is [NewRunner] with a store or a timer queue of your own. If something is wrong with
// them, each call of the Runner returns an error that says what.
func NewRunnerWith[L, R any, K comparable, Out any](
	j *Join[L, R, K, Out], opts RunnerOptions[K], emit func(context.Context, At[K], Out) error,
) *Runner[L, R, K, Out] {
	var store engine.Store
	if opts.Store != nil {
		store = &typedStore[K]{store: opts.Store}
	}
	var queue keyspace.Queue
	if opts.Timers != nil {
		queue = &typedQueue[K]{queue: opts.Timers}
	}
	return newRunner(j, emit, store, queue, engine.CheckParts(opts.Store, opts.Timers))
}

// newRunner returns a Runner that refuses every call if fault is not nil.
func newRunner[L, R any, K comparable, Out any](
	j *Join[L, R, K, Out], emit func(context.Context, At[K], Out) error,
	store engine.Store, queue keyspace.Queue, fault error,
) *Runner[L, R, K, Out] {
	r := new(Runner[L, R, K, Out])
	switch {
	case !j.built() || emit == nil:
		r.core.engine.Refuse(errNoJoin)
	case fault != nil:
		r.core.engine.Refuse(fault)
	default:
		r.out.emit = emit
		r.out.call.Init(j.def, j.bind(&r.out), &r.out)
		r.core.engine.Init(&r.out.call, store, queue)
	}
	return r
}

var errNoJoin = errors.New("join: a Runner needs a Join from New, and an emit function")

// Left takes a left event, and returns its verdict.
func (r *Runner[L, R, K, Out]) Left(ctx context.Context, key K, t window.Time, row L) (verdict Verdict, err error) {
	if !r.core.engine.Ready() { // a call in progress may be using r.key and r.left
		return 0, r.core.engine.Err()
	}
	var none L
	r.key, r.left = key, row
	verdict, err = r.core.engine.Take(ctx, window.Left, unsafe.Pointer(&r.key), t, unsafe.Pointer(&r.left))
	r.left = none
	return verdict, err
}

// Right takes a right event, and returns its verdict.
func (r *Runner[L, R, K, Out]) Right(ctx context.Context, key K, t window.Time, row R) (verdict Verdict, err error) {
	if !r.core.engine.Ready() {
		return 0, r.core.engine.Err()
	}
	var none R
	r.key, r.right = key, row
	verdict, err = r.core.engine.Take(ctx, window.Right, unsafe.Pointer(&r.key), t, unsafe.Pointer(&r.right))
	r.right = none
	return verdict, err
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
// keys it is faster, as it fetches the state of several at once. After an error, the events not taken have the zero
// verdict.
func (r *Runner[L, R, K, Out]) Push(ctx context.Context, events []Event[L, R, K]) (err error) {
	if len(events) == 0 {
		return r.core.engine.Err()
	}
	first := &events[0]
	return r.core.engine.Push(ctx, &engine.Events{
		Len: len(events), Stride: unsafe.Sizeof(*first), Key: unsafe.Pointer(&first.Key),
		Rows: [2]unsafe.Pointer{unsafe.Pointer(&first.Left), unsafe.Pointer(&first.Right)},
		Time: &first.Time, Side: &first.Side, Verdict: &first.Verdict,
	})
}

// Advance raises both inputs' watermarks to w, and emits what that closes. A lower watermark than before is ignored.
func (r *Runner[L, R, K, Out]) Advance(ctx context.Context, w window.Time) error {
	return r.core.advance(ctx, w, w)
}

// AdvanceSide is [Runner.Advance] for one input. The join's watermark is the lower of the two inputs',
// or the left's under Options.FollowStream.
func (r *Runner[L, R, K, Out]) AdvanceSide(ctx context.Context, side window.Side, w window.Time) error {
	return r.core.advanceSide(ctx, side, w)
}

// Drain says that both inputs have ended. It closes everything, and all later events are late.
func (r *Runner[L, R, K, Out]) Drain(ctx context.Context) error { return r.Advance(ctx, window.Max) }

// OutputWatermark returns the watermark of the results: none will be earlier, so it can drive the next join.
// It is the join's watermark minus the grace and the window's lag, and moves only after a call's results are out.
func (r *Runner[L, R, K, Out]) OutputWatermark() window.Time { return r.core.engine.OutputWatermark() }

// Behind returns the input whose watermark is lower, the left if they are equal. Reading from it, and
// pausing the other, keeps the state small. It needs a watermark for each side, from [Runner.AdvanceSide].
// Where one Tracker drives both sides, ask the Tracker. Under a Lookup it is always the left.
func (r *Runner[L, R, K, Out]) Behind() window.Side {
	if e := &r.core.engine; e.Input(window.Right) < e.Input(window.Left) && !e.IsLookup() {
		return window.Right
	}
	return window.Left
}

func (r *runner) advanceSide(ctx context.Context, side window.Side, w window.Time) error {
	switch side {
	case window.Left:
		return r.advance(ctx, w, window.Min)
	case window.Right:
		return r.advance(ctx, window.Min, w)
	}
	return fmt.Errorf("join: cannot advance the unknown %v", side)
}

func (r *runner) advance(ctx context.Context, left, right window.Time) (err error) {
	if r.stage == nil {
		_, err = r.engine.Advance(ctx, left, right, nil)
		return err
	}
	err = r.stage.Advance(ctx, left, right)
	r.engine.Fail(err) // an error in a later Runner ends this one too
	return err
}

// asStage returns the Runner's stage, which it gets when it first needs one.
func (r *runner) asStage() *stage.Stage {
	if r.stage == nil {
		r.stage = stage.New(&r.engine)
	}
	return r.stage
}
