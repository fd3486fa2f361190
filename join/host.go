package join

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamjoin/streamjoin/window"
)

// A Host is what a join borrows for a call: a store, a scheduler, the watermark and somewhere to emit. Package flowjoin
// has one; make your own only to run a join in another system. It is used again from call to call, by one goroutine
// at a time, and not from within its own Emit. Its owner must:
//
//  1. give each event to [Join.OnLeft] or [Join.OnRight], and account for its verdict;
//  2. keep Watermark at the lower of the two inputs' watermarks, or at the left's under Options.FollowStream,
//     and never lower it;
//  3. call [Join.OnTimer] for each scheduled timer, once Watermark has reached it;
//  4. after an error, stop or go back to an earlier state: the call may be half done;
//  5. if the grace may grow between runs, store [Join.Closed] with the state, and give it to [Host.KeepClosed].
type Host[K comparable, Out any] struct {
	State     StateStore[K]
	Timers    TimerScheduler[K]
	Emit      func(context.Context, At[K], Out) error
	Watermark window.Time

	closed    window.Time // from KeepClosed, if hasClosed is set
	hasClosed bool
	// call is the *call of the join that last used the Host. Its type depends on the rows', which a Host does not know.
	call any
}

// NewHost returns a host with the watermark Min.
func NewHost[K comparable, Out any](store StateStore[K], timers TimerScheduler[K], emit func(context.Context, At[K], Out) error) *Host[K, Out] {
	return &Host[K, Out]{State: store, Timers: timers, Emit: emit, Watermark: window.Min}
}

// KeepClosed makes late any event that would open a span that ends by t. Give it what [Join.Closed] returned at
// the end of the last run. Without it, a longer grace would open spans again whose results are already out.
func (h *Host[K, Out]) KeepClosed(t window.Time) {
	h.closed, h.hasClosed, h.call = max(t, h.closedBefore()), true, nil
}

func (h *Host[K, Out]) closedBefore() window.Time {
	if h.hasClosed {
		return h.closed
	}
	return window.Min
}

// Closed returns how far j has closed on h: spans that end by this time take no more events.
// It is the watermark less the grace, or what [Host.KeepClosed] was given if that is later.
func (j *Join[L, R, K, Out]) Closed(h *Host[K, Out]) window.Time {
	if !j.built() || h == nil {
		return window.Min
	}
	return max(h.Watermark.Sub(j.cfg.Grace), h.closedBefore())
}

// OnLeft takes a left event. It saves the key's state, schedules its timers, and emits the results that the
// event makes certain, in that order. An error comes from the host, or from a Window that breaks its contract.
func (j *Join[L, R, K, Out]) OnLeft(ctx context.Context, h *Host[K, Out], key K, t window.Time, row L) (Verdict, error) {
	c, err := j.borrow(ctx, h, key, holdAll)
	if err != nil {
		return 0, err
	}
	var none L
	c.left = row
	verdict, err := j.onEvent(c, h, window.Left, t)
	c.left = none
	return verdict, err
}

// OnRight is [Join.OnLeft] for a right event.
func (j *Join[L, R, K, Out]) OnRight(ctx context.Context, h *Host[K, Out], key K, t window.Time, row R) (Verdict, error) {
	c, err := j.borrow(ctx, h, key, holdAll)
	if err != nil {
		return 0, err
	}
	var none R
	c.right = row
	verdict, err := j.onEvent(c, h, window.Right, t)
	c.right = none
	return verdict, err
}

func (j *Join[L, R, K, Out]) onEvent(c *call[L, R, K, Out], h *Host[K, Out], side window.Side, t window.Time) (Verdict, error) {
	if !j.keys.plain && !j.keys.prepare(&c.ownKey) {
		return Outside, nil
	}
	c.turnTo(&c.ownKey)
	if verdict, err := j.cfg.Admit(&c.Call, side, t); Verdict(verdict) != Accepted {
		return Verdict(verdict), err
	}
	if verdict, err := j.hostEvent(c, h.State, side); verdict != Accepted {
		return verdict, err
	}
	for _, timer := range c.Timers {
		if err := h.Timers.Schedule(c.ctx, c.ownKey, timer); err != nil {
			return 0, fmt.Errorf("join: schedule timer: %w", err)
		}
	}
	if err := c.release(); err != nil {
		return 0, err
	}
	return Accepted, nil
}

// OnTimer closes whatever of the key is due by at, and emits its results. It trusts at, not the host's
// watermark, and never schedules. A timer with nothing to close does nothing, except under Deadline
// with a fold, where the state has no room for a time and any timer closes it.
//
// It saves the state before it emits, unless there are thousands of results. Those are emitted as they are
// made, so that they need not all be in memory.
func (j *Join[L, R, K, Out]) OnTimer(ctx context.Context, h *Host[K, Out], key K, at window.Time) error {
	c, err := j.borrow(ctx, h, key, holdSome)
	if err != nil || !j.keys.plain && !j.keys.prepare(&c.ownKey) {
		return err
	}
	c.turnTo(&c.ownKey)
	if err := j.hostTimer(c, h.State, at); err != nil {
		return err
	}
	return c.release()
}

var errBadHost = errors.New("join: the Join is not from New, or the Host, or its State, Timers or Emit, is nil")

// borrow readies the host's call for an event or a timer of a key.
func (j *Join[L, R, K, Out]) borrow(ctx context.Context, h *Host[K, Out], key K, holdLimit int) (*call[L, R, K, Out], error) {
	if !j.built() || h == nil || h.State == nil || h.Timers == nil || h.Emit == nil {
		return nil, errBadHost
	}
	c, ok := h.call.(*call[L, R, K, Out])
	isNew := !ok || c.join != j || c.host != h // a copy of a Host must not share the call
	if isNew {
		c = newCall(j)
		c.ListsTimers, c.host, h.call = true, h, c
	}
	if isNew || c.Watermark() != h.Watermark {
		c.SetWatermark(j.cfg, h.Watermark, h.closedBefore())
	}
	c.ctx, c.emit, c.ownKey, c.holdLimit = ctx, h.Emit, key, holdLimit
	c.Timers, c.Stopped, c.err = c.Timers[:0], false, nil
	c.discard() // the last call may have been refused
	return c, nil
}

func (j *Join[L, R, K, Out]) hostEvent(c *call[L, R, K, Out], store StateStore[K], side window.Side) (Verdict, error) {
	v, err := load(c.ctx, j.values, store, c.key, true)
	if err != nil {
		return overflowOr(err)
	}
	unarmed := j.values.bare && v.value.Unarmed()
	outcome := c.apply(j.op, v.value.State, side, &c.left, &c.right)
	v.value.NoteTimers(&c.Call, j.values.bare, unarmed)
	if err := save(c.ctx, store, c.key, v.asStored, outcome); err != nil {
		return overflowOr(err)
	}
	return verdictOf(outcome), nil
}

func (j *Join[L, R, K, Out]) hostTimer(c *call[L, R, K, Out], store StateStore[K], at window.Time) error {
	v, err := load(c.ctx, j.values, store, c.key, false)
	if err != nil || v.value == nil {
		return err
	}
	outcome := j.op.Fire(&c.Call, v.value.State, v.value.Closing(at))
	if c.err != nil {
		return c.err
	}
	return save(c.ctx, store, c.key, v.asStored, outcome)
}
