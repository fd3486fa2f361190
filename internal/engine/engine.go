// Package engine runs one join: its keys, timers and stores, its watermarks and counts, and its part of a checkpoint.
// It knows no user's type. A key or a row is a pointer, which is valid until the call that takes it returns, and the
// results go out through a function that package join has made for them.
//
//   - definition.go, rule.go, keys.go: a join's settings and types, checked.
//   - call.go: the link between an operator and the code that emits its results.
//   - engine.go: the inside of a Runner, and its watermarks.
//   - events.go, lookahead.go: the way of an event. timers.go: the way of a timer.
//   - store.go: the way to a user's store. host.go: the inside of a Host, which takes no other.
//   - restore.go, describe.go, records.go: checkpoints. loose.go: rows that go to a disk without their keys.
//   - counts.go, inspect.go: what an operator can ask.
package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamjoin/streamjoin/internal/keyspace"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/window"
)

// An Engine is the inside of a join.Runner, and a stage.Join. It drives an operator over a keyspace. It is for one
// goroutine at a time, and must not be copied. Each call of the zero Engine returns an error.
type Engine struct {
	call *Call
	def  *Definition // nil unless Init has succeeded
	op   operator.Operator
	cfg  *operator.Config

	// ready is false during a call, and for ever after an error. If a call panics it stays false, so that the Engine
	// never commits a half-made change.
	ready bool
	err   error
	// direct says that keys are plain and that all states are in the keyspace's memory. Events then take the short way.
	direct   bool
	restored bool // it belongs to a checkpoint
	loosens  bool // on a disk, it may store rows loose

	inputs [2]window.Time
	closed operator.Closed // in an earlier run
	fired  window.Time     // the watermark whose results are all out
	bound  *resultBound
	counts counts
	ahead  *lookahead // of Push, made when first needed
	// rowBytes say, by side, what a row adds to the cache of a disk.
	rowBytes [2]func(operator.Row) int

	space keyspace.Space
}

var (
	errBusy     = errors.New("join: the Runner was called from within one of its calls, or after a panic in one")
	errNoRunner = errors.New("join: the Runner is not from NewRunner")
)

// Init readies the zero Engine. The store and the queue are the user's, and may be nil.
func (e *Engine) Init(c *Call, store Store, queue keyspace.Queue) {
	d := c.def
	e.call, e.def, e.op, e.cfg, c.store = c, d, d.op, d.Config, store
	e.ready, e.direct = true, d.Keys.plain && store == nil
	e.inputs, e.closed, e.fired = [2]window.Time{window.Min, window.Min}, operator.NothingClosed(), window.Min
	e.loosens = operator.Loosens(d.op)
	e.bound = newResultBound(d.Config, d.Rule.Kind)
	e.space.Init(&c.Ctx, (*model)(e), keyspace.Options{
		Keys: d.Keys.KeyType, Queue: queue, State: d.traits.Type, Pointers: d.traits.Pointers, Rooms: d.traits.Rooms,
		Ordered: d.traits.Reports, Loose: e.loosens, ExternalStore: store != nil,
	})
}

// Refuse takes the place of Init, and makes each call of the Engine return an error.
func (e *Engine) Refuse(err error) {
	e.err, e.inputs, e.fired = err, [2]window.Time{window.Min, window.Min}, window.Min
}

// CheckParts returns what is wrong with a user's store or timer queue. Either may be missing.
func CheckParts(store, queue any) error {
	counted, counts := store.(interface{ Len() int })
	switch {
	case store != nil && IsNil(store):
		return errors.New("join: the Runner's store is nil")
	case queue != nil && IsNil(queue):
		return errors.New("join: the Runner's timer queue is nil")
	case counts && counted.Len() > 0: // any other store is found out when one of its keys comes
		return fmt.Errorf("join: the store holds %d keys: %w", counted.Len(), errStoreNotEmpty)
	}
	return nil
}

// Err returns the reason why the Engine can take no call now, or nil.
func (e *Engine) Err() error {
	switch {
	case e.ready || e.err != nil:
		return e.err
	case e.def == nil:
		return errNoRunner
	}
	return errBusy
}

// Ready reports whether Err would return nil.
func (e *Engine) Ready() bool { return e.ready }

// Fail ends an Engine that is between calls, unless err is nil.
func (e *Engine) Fail(err error) {
	if e.ready {
		e.end(err)
	}
}

// begin starts a call of an Engine that is ready, and end finishes it.
func (e *Engine) begin(ctx context.Context) { e.ready, e.call.Ctx = false, ctx }

func (e *Engine) end(err error) {
	e.ready = err == nil
	if err != nil {
		e.err = err
	}
}

// do is a whole call, whose error ends the Engine.
func (e *Engine) do(ctx context.Context, work func() error) error {
	if !e.ready {
		return e.Err()
	}
	err := e.guard(ctx, work)
	e.end(err)
	return err
}

// guard begins a call and does its work. All work on states that may lie on a disk passes through here, because a
// page that cannot be read abandons the operator with a panic, which has to become the call's error.
func (e *Engine) guard(ctx context.Context, work func() error) (err error) {
	defer timeline.Recover(&err)
	e.begin(ctx)
	return work()
}

// Advance implements stage.Join.
func (e *Engine) Advance(ctx context.Context, left, right window.Time, enough func() bool) (done bool, err error) {
	if !e.ready {
		return false, e.Err()
	}
	c := e.call
	e.inputs = [2]window.Time{max(e.inputs[window.Left], left), max(e.inputs[window.Right], right)}
	w := e.watermark()
	if w != c.Watermark() {
		c.SetWatermark(e.cfg, w, e.closed)
	}
	if !e.space.Idle(w) {
		c.Enough = enough
		err := e.do(ctx, func() error { return e.space.Advance(w) })
		paused := c.Paused
		c.Enough, c.Paused = nil, false
		if err != nil || paused {
			return false, err
		}
	}
	e.fired = max(e.fired, w)
	return true, nil
}

// watermark returns the join's watermark, as it follows from the inputs'.
func (e *Engine) watermark() window.Time {
	if e.def.Settings.FollowStream {
		return e.inputs[window.Left]
	}
	return min(e.inputs[window.Left], e.inputs[window.Right])
}

// IsLookup reports whether the join's window is a Lookup, whose right input has no times.
func (e *Engine) IsLookup() bool { return e.def != nil && e.cfg.Lookup }

// Input returns the watermark of an input.
func (e *Engine) Input(side window.Side) window.Time { return e.inputs[side] }

// OutputWatermark is join.Runner.OutputWatermark.
func (e *Engine) OutputWatermark() window.Time {
	if e.def == nil || e.fired == window.Max {
		return e.fired
	}
	return e.fired.Sub(e.cfg.Grace).Sub(e.cfg.Lag)
}

// ResultWatermark implements stage.Join. Like OutputWatermark, it moves only after a call's results are all out.
func (e *Engine) ResultWatermark() window.Time {
	if e.def == nil {
		return window.Min
	}
	return e.bound.at(e.fired)
}

// Admits implements stage.Join.
func (e *Engine) Admits() window.Span { return e.cfg.Filter.Admits(e.call.Watermark()) }

// Key implements stage.Join. It returns nil before the first event.
func (e *Engine) Key() any {
	if e.def == nil || e.call.Key == nil {
		return nil
	}
	return e.def.Keys.Copy(e.call.Key)
}
