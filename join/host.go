package join

import (
	"context"
	"errors"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/engine"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/watermark"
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
//  5. if the grace may grow between runs, store [Join.Closed] with the state, and give it to [Host.KeepClosed];
//  6. if a Deadline's Wait may, do the same with [Join.ClosedKeys] and [Host.KeepKeysClosed].
type Host[K comparable, Out any] struct {
	State     StateStore[K]
	Timers    TimerScheduler[K]
	Emit      func(context.Context, At[K], Out) error
	Watermark window.Time

	closed *operator.Closed // from KeepClosed
	// call is the *hostCall of the join that last used the Host. Its type depends on the rows', which a Host does not
	// know.
	call any
}

// NewHost returns a host with the watermark Min.
func NewHost[K comparable, Out any](
	store StateStore[K], timers TimerScheduler[K], emit func(context.Context, At[K], Out) error,
) *Host[K, Out] {
	return &Host[K, Out]{State: store, Timers: timers, Emit: emit, Watermark: window.Min}
}

// KeepClosed makes late any event that would open a span that ends by t. Give it what [Join.Closed] returned at
// the end of the last run. Without it, a longer grace would open spans again whose results are already out.
func (h *Host[K, Out]) KeepClosed(t window.Time) { h.keep(t, window.Min) }

// KeepKeysClosed makes late any event whose key has an anchor before t. Give it what [Join.ClosedKeys] returned at
// the end of the last run. Without it, a Deadline with a longer Wait would open keys again whose results are out.
func (h *Host[K, Out]) KeepKeysClosed(t window.Time) { h.keep(window.Min, t) }

func (h *Host[K, Out]) keep(spans, keys window.Time) {
	was := h.closedBefore()
	h.closed, h.call = &operator.Closed{Frontier: max(spans, was.Frontier), OpenFrom: max(keys, was.OpenFrom)}, nil
}

func (h *Host[K, Out]) closedBefore() operator.Closed {
	if h.closed == nil {
		return operator.NothingClosed()
	}
	return *h.closed
}

// Closed returns how far j has closed on h: spans that end by this time take no more events.
// It is the watermark less the grace, or what [Host.KeepClosed] was given if that is later.
func (j *Join[L, R, K, Out]) Closed(h *Host[K, Out]) window.Time { return j.closedOn(h).Frontier }

// ClosedKeys returns the anchor before which j's keys have closed on h. It is Min unless the rule has an Anchor.
func (j *Join[L, R, K, Out]) ClosedKeys(h *Host[K, Out]) window.Time { return j.closedOn(h).OpenFrom }

func (j *Join[L, R, K, Out]) closedOn(h *Host[K, Out]) operator.Closed {
	if !j.built() || h == nil {
		return operator.NothingClosed()
	}
	return j.def.Config.Closed(h.Watermark, h.closedBefore())
}

// OnLeft takes a left event. It saves the key's state, schedules its timers, and emits the results that the
// event makes certain, in that order. An error comes from the host, or from a Window that breaks its contract.
func (j *Join[L, R, K, Out]) OnLeft(
	ctx context.Context, h *Host[K, Out], key K, t window.Time, row L,
) (Verdict, error) {
	c := j.borrow(h, key)
	if c == nil {
		return 0, errBadHost
	}
	var none L
	c.left = row
	verdict, err := c.engine.OnEvent(ctx, h.Watermark, window.Left, engine.Key(&c.key), t, unsafe.Pointer(&c.left))
	c.left = none
	return verdict, err
}

// OnRight is [Join.OnLeft] for a right event.
func (j *Join[L, R, K, Out]) OnRight(
	ctx context.Context, h *Host[K, Out], key K, t window.Time, row R,
) (Verdict, error) {
	c := j.borrow(h, key)
	if c == nil {
		return 0, errBadHost
	}
	var none R
	c.right = row
	verdict, err := c.engine.OnEvent(ctx, h.Watermark, window.Right, engine.Key(&c.key), t, unsafe.Pointer(&c.right))
	c.right = none
	return verdict, err
}

// OnTimer closes whatever of the key is due by at, and emits its results. It trusts at, not the host's
// watermark, and never schedules. A timer with nothing to close does nothing, except under Deadline
// with a fold, where the state has no room for a time and any timer closes it.
//
// It saves the state before it emits, unless there are thousands of results. Those are emitted as they are
// made, so that they need not all be in memory.
func (j *Join[L, R, K, Out]) OnTimer(ctx context.Context, h *Host[K, Out], key K, at window.Time) error {
	c := j.borrow(h, key)
	if c == nil {
		return errBadHost
	}
	return c.engine.OnTimer(ctx, h.Watermark, engine.Key(&c.key), at)
}

var errBadHost = errors.New("join: the Join is not from New, or the Host, or its State, Timers or Emit, is nil")

// A hostCall is what a Host keeps for the join that last used it.
type hostCall[L, R any, K comparable, Out any] struct {
	def    *engine.Definition
	host   *Host[K, Out]
	engine engine.Host
	store  typedStore[K]
	// An event is put here, since pointers to the arguments would move them to the heap.
	key   K
	left  L
	right R
	out   output[K, Out]
}

// borrow returns the host's call, ready for an event or a timer of a key. It returns nil if j or h is not fit for one.
func (j *Join[L, R, K, Out]) borrow(h *Host[K, Out], key K) *hostCall[L, R, K, Out] {
	if !j.built() || h == nil || h.State == nil || h.Timers == nil || h.Emit == nil {
		return nil
	}
	c, ok := h.call.(*hostCall[L, R, K, Out])
	if !ok || c.def != j.def || c.host != h { // a copy of a Host must not share the call
		c = &hostCall[L, R, K, Out]{def: j.def, host: h}
		c.out.call.Init(j.def, j.bind(&c.out), &c.out)
		schedule := func(ctx context.Context, key engine.Key, t watermark.Timer) error {
			return h.Timers.Schedule(ctx, *(*K)(key), t)
		}
		c.engine = engine.NewHost(&c.out.call, &c.store, schedule, h.closedBefore())
		h.call = c
	}
	c.store.store, c.out.emit, c.key = h.State, h.Emit, key
	return c
}
