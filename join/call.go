package join

import (
	"context"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// A call stands between an operator and the user's functions. It turns the rows that the operator reports into
// results, and emits them. Each Runner and each Host has one, which serves all its events and timers.
type call[L, R any, K comparable, Out any] struct {
	output[K, Out]
	join *Join[L, R, K, Out]
	host *Host[K, Out] // nil in a Runner

	// An event that comes as arguments is put here, since pointers to the arguments would move them to the heap.
	ownKey K
	left   L
	right  R
}

type output[K comparable, Out any] struct {
	operator.Call
	emit func(context.Context, At[K], Out) error
	ctx  context.Context
	key  *K // of the event or timer in progress

	// holdLimit is how many results may be held back until the state is saved. With a store that may refuse an
	// event, all of an event's results must wait. Those of a timer need not, so that they take little memory.
	holdLimit int
	held      []result[K, Out]
	emitted   int64
	err       error // from emit
}

type result[K comparable, Out any] struct {
	at  At[K]
	out Out
}

// The values of call.holdLimit.
const (
	holdNone = 0
	holdSome = 4096
	holdAll  = math.MaxInt
)

func newCall[L, R any, K comparable, Out any](j *Join[L, R, K, Out]) *call[L, R, K, Out] {
	c := &call[L, R, K, Out]{join: j}
	c.Exact = j.cfg.Exact
	c.SetWatermark(j.cfg, window.Min, window.Min)
	c.Emit = j.rule.bind(&c.output)
	return c
}

// turnTo makes key that of the results to come.
func (c *call[L, R, K, Out]) turnTo(key *K) {
	c.key = key
	if anchor := c.join.rule.rule.Anchor; anchor != nil {
		c.Anchor = anchor(unsafe.Pointer(key))
	}
}

func (c *output[K, Out]) at(t window.Time, span window.Span) At[K] { return At[K]{*c.key, t, span} }

func (c *output[K, Out]) give(at *At[K], out Out) {
	if c.holdLimit != holdNone {
		c.held = append(c.held, result[K, Out]{*at, out})
		if len(c.held) >= c.holdLimit {
			_ = c.release() // the error stays in c.err
		}
		return
	}
	if err := c.emit(c.ctx, *at, out); err != nil {
		c.fail(err)
		return
	}
	c.emitted++
}

func (c *output[K, Out]) fail(err error) {
	c.err, c.Stopped = fmt.Errorf("join: emit: %w", err), true
}

// release emits the results that have been held back.
func (c *output[K, Out]) release() error {
	for i := 0; i < len(c.held) && c.err == nil; i++ {
		if err := c.emit(c.ctx, c.held[i].at, c.held[i].out); err != nil {
			c.fail(err)
		} else {
			c.emitted++
		}
	}
	c.discard()
	return c.err
}

// discard forgets the results that have been held back.
func (c *output[K, Out]) discard() {
	clear(c.held)
	c.held = c.held[:0]
	if cap(c.held) > 2*holdSome {
		c.held = nil
	}
}

// copies makes the copies of rows that an outer rule is given pointers to, and may keep. It allocates
// a few at a time, which is quicker. A pointer that is kept holds on to those few.
type copies[T any] []T

func (spare *copies[T]) of(row operator.Row) *T {
	if row == nil {
		return nil
	}
	if len(*spare) == 0 {
		const bytesAtOnce, mostAtOnce = 512, 8 // larger objects take the allocator's slower path
		*spare = make([]T, max(1, min(mostAtOnce, bytesAtOnce/max(1, unsafe.Sizeof(*(*T)(row))))))
	}
	copied := &(*spare)[0]
	*copied, *spare = *(*T)(row), (*spare)[1:]
	return copied
}

// gather copies the rows of a CoGroup's side into a new slice, which the rule may keep.
func gather[T any](group unsafe.Pointer) (copied []T) {
	if rows := *(*[]operator.Row)(group); len(rows) > 0 {
		copied = make([]T, len(rows))
		for i, row := range rows {
			copied[i] = *(*T)(row)
		}
	}
	return copied
}

func verdictOf(outcome operator.Outcome) Verdict {
	if outcome&operator.Full != 0 {
		return Overflow
	}
	return Accepted
}

// overflowOr returns the verdict Overflow if a store's error says that it is full, and else the error.
func overflowOr(err error) (Verdict, error) {
	if errors.Is(err, state.ErrFull) {
		return Overflow, nil
	}
	return 0, err
}

// apply gives an operator an event that c has admitted.
func (c *call[L, R, K, Out]) apply(op operator.Operator, s operator.State, side window.Side, left *L, right *R) operator.Outcome {
	c.Wake = window.Max
	if side == window.Left {
		return op.Add(&c.Call, s, side, operator.Row(left))
	}
	return op.Add(&c.Call, s, side, operator.Row(right))
}
