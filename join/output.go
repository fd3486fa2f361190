package join

import (
	"context"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/engine"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/window"
)

// An output gives the results of one Runner or Host to the user's emit function.
type output[K comparable, Out any] struct {
	call engine.Call
	emit func(context.Context, At[K], Out) error
	held []result[K, Out] // see engine.Call.HoldLimit
}

type result[K comparable, Out any] struct {
	_   [0]func() // spares the compiler a function that compares results
	at  At[K]
	out Out
}

func (o *output[K, Out]) give(at *At[K], out Out) {
	c := &o.call
	if c.HoldLimit != 0 {
		o.held = append(o.held, result[K, Out]{at: *at, out: out})
		if len(o.held) >= c.HoldLimit {
			o.Release()
		}
	} else if err := o.emit(c.Ctx, *at, out); err != nil {
		c.EmitFailed(err)
	} else {
		c.Emitted++
	}
}

// Release implements engine.Held.
func (o *output[K, Out]) Release() {
	c := &o.call
	for i := 0; i < len(o.held) && !c.Stopped; i++ {
		if err := o.emit(c.Ctx, o.held[i].at, o.held[i].out); err != nil {
			c.EmitFailed(err)
		} else {
			c.Emitted++
		}
	}
	o.Discard()
}

// Discard implements engine.Held.
func (o *output[K, Out]) Discard() {
	clear(o.held)
	o.held = o.held[:0]
	if cap(o.held) > 2*engine.HoldSome {
		o.held = nil
	}
}

// at returns the place of a result of the key in progress.
func (o *output[K, Out]) at(t window.Time, span window.Span) At[K] {
	return At[K]{*(*K)(o.call.Key), t, span}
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
