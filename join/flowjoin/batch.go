package flowjoin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// Flow takes 16 MB in a cell or a message, and more fails the job. A message needs room for its envelope. The limit for
// state is lower again, so that a result that holds a key's whole state and the key itself, of at most 16 KB, always
// fits.
const (
	maxMessage = 16<<20 - 16<<10
	maxState   = 16<<20 - 64<<10
)

type limits struct{ state, message int }

// Each event that is refused for its size makes the batch decode and encode the key's state again, and a batch has 10
// seconds. So after this many refusals, a key that holds over a sixteenth of the limit counts as full for the rest of
// the batch.
const maxRefusals = 8

// options are the settings of one call that New does not fix.
type options struct {
	limits       limits
	onRejected   func(context.Context, Rejection)
	noGraceUntil window.Time
	trustSchemas bool // a recent call has checked the columns of the streams and the state
}

// A batch is one call from the SDK, with either messages or timers. Nothing in it outlives the call.
//
// It works through the inputs key by key, in attempts. An attempt gives some of a key's inputs to the join, and then
// either hands all their effects to the SDK or, if Flow could not take the state or a result, drops them all.
type batch[L, R any, K comparable, Out any] struct {
	*host[L, R, K, Out]
	options
	plan     *plan[L, R, K, Out]
	joinHost *join.Host[K, Out]
	worker   worker
	keys     keyReader[K]
	store    keyStore[K]
	total    counters

	// These are set by guardReopening.
	openKeysHost *join.Host[K, Out] // takes the events that only a key that is still open may have; or nil
	timerDelay   time.Duration

	current *input // the one that the join is handling
	left    L
	right   R
	result  Out

	// These hold the effects of the current attempt, together with the store and the worker's staged messages.
	done     counters
	timers   []timer
	rejected []Rejection
}

// run handles one call, and returns its counts.
func (h *host[L, R, K, Out]) run(ctx context.Context, w worker, inputs []input, opts options) (counters, error) {
	if len(inputs) == 0 {
		return counters{}, nil
	}
	b, err := h.newBatch(w, inputs, opts)
	if err != nil {
		return counters{}, err
	}
	groups, err := b.group(ctx, inputs)
	if err != nil {
		return counters{}, err
	}
	var members []*input
	for _, g := range groups {
		members = members[:0]
		for in := g.first; in != nil; in = in.next {
			members = append(members, in)
		}
		if err := b.runKey(ctx, g.key, members); err != nil {
			return counters{}, fmt.Errorf("key %+v: %w", g.key, err)
		}
	}
	if b.total.timers > maxNewTimers {
		return counters{}, b.plan.tooManyTimers(b.total.timers, inputs)
	}
	return b.total, nil
}

// newBatch checks the join against the spec that a call has brought: its parameters, key, streams and state.
func (h *host[L, R, K, Out]) newBatch(w worker, inputs []input, opts options) (*batch[L, R, K, Out], error) {
	p, extraWait, planErr := h.currentPlan(w)
	keys, keyErr := h.keyReader(inputs[0].key.columns())
	if err := cmp.Or(planErr, keyErr, h.checkStreams(w, inputs, opts.trustSchemas)); err != nil {
		return nil, err
	}
	b := &batch[L, R, K, Out]{host: h, options: opts, plan: p, worker: w, keys: keys}
	b.store = keyStore[K]{worker: w, keeper: h.keeper(p)}
	b.joinHost = join.NewHost(&b.store, b, b.emit)
	b.joinHost.Watermark = h.watermark(w, p.followStream)
	b.joinHost.KeepClosed(min(b.joinHost.Watermark, opts.noGraceUntil))
	if p.shape == window.PerKey {
		b.guardReopening(extraWait)
	}
	if opts.trustSchemas {
		return b, nil
	}
	accessor, err := w.open(&inputs[0])
	if err != nil {
		return nil, err
	}
	return b, b.store.keeper.check(accessor)
}

// A group is a linked list of one key's inputs, in order of arrival.
type group[K comparable] struct {
	key         K
	first, last *input
}

// group links the inputs by key, and rejects the messages whose keys do not decode.
//
// Two of Flow's keys can decode to one K, if K lacks one of the columns or a cell is null, and each has a state of its
// own. So an input joins the newest group of its K only if their cells are the same too, and otherwise starts another.
func (b *batch[L, R, K, Out]) group(ctx context.Context, inputs []input) ([]group[K], error) {
	groups, newest := make([]group[K], 0, len(inputs)), make(map[K]int, len(inputs))
	for i := range inputs {
		in := &inputs[i]
		key, err := b.keys.read(in.key)
		if err != nil && in.row == nil {
			// The timer's key has a state, which nothing else would close.
			return nil, fmt.Errorf("the key of timer %q: %w", in.id, err)
		}
		if err != nil {
			if err := b.rejectMalformed(in, fmt.Errorf("its key: %w", err)); err != nil {
				return nil, err
			}
			continue
		}
		if n, ok := newest[key]; ok && reflect.DeepEqual(groups[n].last.key, in.key) {
			groups[n].last.next, groups[n].last = in, in
		} else {
			newest[key], groups = len(groups), append(groups, group[K]{key, in, in})
		}
	}
	return groups, b.commitAttempt(ctx)
}

// runKey handles one key's inputs. Nearly always one attempt takes them all. If they do not fit together, it searches
// for the first event that does not fit, in steps that double and then halve. It keeps the events before that one,
// refuses it, and goes on.
func (b *batch[L, R, K, Out]) runKey(ctx context.Context, key K, inputs []*input) error {
	b.store.selectKey(inputs[0])
	err := b.attempt(ctx, key, inputs, false)
	if !isUnfit(err) || inputs[0].row == nil {
		return err
	}
	// If unfit is not 0, that many of the next events are known not to fit together, for this cause.
	unfit, cause := len(inputs), err
	for step, refusals := 1, 0; len(inputs) > 0; {
		n, refuse := min(step, len(inputs)), false
		switch {
		case refusals >= maxRefusals && b.store.size > b.limits.state/16:
			n, refuse = len(inputs), true
		case unfit == 1 && errors.Is(cause, errUnstorable):
			if err := b.rejectUnstorable(ctx, inputs[0], cause); err != nil {
				return err
			}
			inputs, unfit, step, refusals = inputs[1:], 0, 1, refusals+1
			continue
		case unfit == 1:
			n, refuse, refusals = 1, true, refusals+1
		case unfit > 1:
			n = min(n, unfit/2)
		}
		err := b.attempt(ctx, key, inputs[:n], refuse)
		switch {
		case isUnfit(err):
			unfit, cause = n, err
		case err != nil:
			return err
		case refuse:
			inputs, unfit, step = inputs[n:], 0, 1
		default:
			inputs, unfit, step = inputs[n:], max(unfit-n, 0), min(2*step, len(inputs))
		}
	}
	return nil
}

func isUnfit(err error) bool { return errors.Is(err, errTooLarge) || errors.Is(err, errUnstorable) }

// rejectUnstorable takes the place of an attempt for an event whose row cannot be stored.
func (b *batch[L, R, K, Out]) rejectUnstorable(ctx context.Context, in *input, cause error) error {
	b.clearEffects()
	if err := b.rejectMalformed(in, cause); err != nil {
		return err
	}
	return b.commitAttempt(ctx)
}

func (b *batch[L, R, K, Out]) clearEffects() {
	b.done, b.timers, b.rejected = counters{}, b.timers[:0], b.rejected[:0]
}

// attempt gives inputs to the join, and hands over all of their effects or, after an error, none. To refuse the events
// it shows the join a full store, so that the join still calls an event late or outside if it is that too.
func (b *batch[L, R, K, Out]) attempt(ctx context.Context, key K, inputs []*input, refuse bool) error {
	b.clearEffects()
	b.store.full, *b.keys.key = refuse, key
	limit, err := b.limits.state, ctx.Err()
	for i := 0; i < len(inputs) && err == nil; i++ {
		b.current = inputs[i]
		if b.current.row != nil {
			err = b.event(ctx, key)
			continue
		}
		limit = math.MaxInt // a timer only removes from a state, and cannot be refused
		err = b.plan.join.OnTimer(ctx, b.joinHost, key, watermarkTime(b.current.seconds))
	}
	if err == nil {
		err = b.store.flush(limit)
	}
	if err != nil {
		b.store.forget()
		b.worker.drop()
		return err
	}
	return b.commitAttempt(ctx)
}

// event gives the current input, a message, to the join.
func (b *batch[L, R, K, Out]) event(ctx context.Context, key K) error {
	in := b.current
	side := b.sideOf[in.stream]
	var row any = &b.left
	if side == window.Right {
		row = &b.right
	}
	err := b.events[side].decode(in, row)
	if err != nil {
		return b.rejectMalformed(in, err)
	}
	verdict, err := b.offer(ctx, b.joinHost, key, side)
	if verdict == join.Late && b.openKeysHost != nil {
		verdict, err = b.offerIfOpen(ctx, key, side)
	}
	if err != nil {
		return err
	}
	b.done.verdicts[side][verdict]++
	if verdict != join.Accepted {
		b.reject(in.stream, verdict, in.seconds, b.events[side].table, row)
	}
	return nil
}

func (b *batch[L, R, K, Out]) offer(
	ctx context.Context, h *join.Host[K, Out], key K, side window.Side,
) (join.Verdict, error) {
	if side == window.Left {
		return b.plan.join.OnLeft(ctx, h, key, eventTime(b.current.seconds), b.left)
	}
	return b.plan.join.OnRight(ctx, h, key, eventTime(b.current.seconds), b.right)
}

// emit builds a result's message at once, because the result may share memory with the state.
//
// If the result is too large for a message, the event that gave it is refused. A timer's result has no event to
// refuse, and an error would stall the partition for good, so that result becomes a rejection itself.
func (b *batch[L, R, K, Out]) emit(_ context.Context, at join.At[K], out Out) error {
	b.result = out
	switch {
	case b.output.size(&b.result) <= b.limits.message:
		b.done.results++
		return b.worker.stage(b.current.id, b.Output, roundDown(at.Time), &b.result)
	case b.current.row != nil:
		return errTooLarge
	}
	b.done.oversized++
	b.reject(b.Output, join.Overflow, roundDown(at.Time), b.output, &b.result)
	return nil
}

// Schedule implements watermark.Scheduler. It leaves out the timer of a span without an end,
// which would never fire and would only count against Flow's limit.
func (b *batch[L, R, K, Out]) Schedule(_ context.Context, _ K, t watermark.Timer) error {
	if t.At != window.Max {
		t.At = t.At.Add(b.timerDelay)
		b.timers = append(b.timers, timer{t, b.current})
	}
	return nil
}

// commitAttempt gives the SDK the messages and timers of the current attempt. The store has given it the state already.
func (b *batch[L, R, K, Out]) commitAttempt(ctx context.Context) error {
	if err := b.stageRejections(ctx); err != nil {
		return err
	}
	b.worker.send()
	for _, t := range b.plan.needed(b.timers) {
		b.worker.setTimer(t.parent.id, b.Timer, roundUp(t.At), roundDown(t.Hold))
		t.parent.timers++
		b.done.timers++
	}
	b.total.add(b.done)
	return nil
}
