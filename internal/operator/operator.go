// Package operator says what an event or a timer does to the state of one key. It knows nothing of keys, of
// where state is kept or of how timers are delivered, and it calls no function of the user's but those in a [Rule].
//
// There is an operator for each way in which rows can meet, and [ShapeOf] says which a window's shape needs:
//
//   - relative.go: a row meets all rows within a distance of it (Interval).
//   - picking.go: a left row meets one right row (AsOf, Last, First, Nearest, Table).
//   - groups.go: rows meet in the spans that they share (Tumbling, Hopping, Session, Deadline).
//   - folds.go: the same spans, with an accumulator in place of rows.
//
// What a key holds follows from its events and the watermark alone. A timer only tells the operator how far time has
// come, so one that was not asked for changes nothing, and a restored join goes on as if it had never stopped.
//
// Hosts ask for timers in one of two ways. A Runner keeps a single timer for each key: it reads [Call.Wake] after an
// event, and asks Due after a timer. Other hosts, such as Flow, can set timers only when an event arrives, and cannot
// delete one. For them an event lists every timer that its rows will ever need, and value.go does the bookkeeping.
package operator

import (
	"reflect"
	"time"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A State points to the state of one key, which is of the type that its operator's [Traits] name. The zero value of that
// type is empty. With a type parameter in its place, all code that handles states would be compiled again for each operator.
type State = unsafe.Pointer

// An Operator is the mechanism of one family of joins, with left rows L and right rows R.
// It is immutable, so any number of hosts may use it at once.
type Operator[L, R any] interface {
	States

	// Left and Right take the event that c has admitted. They copy what they keep of the row.
	Left(c *Call[L, R], s State, row *L) Outcome
	Right(c *Call[L, R], s State, row *R) Outcome
	// Fire closes what is due by now.
	Fire(c *Call[L, R], s State, now window.Time) Outcome
	// Due returns the earliest time at which Fire has something to do for a state that is not empty.
	Due(c *Call[L, R], s State) window.Time
	// Inspect shows what a state holds. It works without a window, and then leaves out what only a window can say.
	Inspect(c *Call[L, R], s State, visit func(Held))
}

// States is the part of an [Operator] that does not depend on the types of the rows.
type States interface {
	// Empty reports whether a state holds nothing.
	Empty(s State) bool
	// Rows counts the rows of a state, once for each of their spans.
	Rows(s State) int
	// Heap estimates the memory that a state points to.
	Heap(s State) int
	// Encode writes a state in the present format, and Decode reads that into an empty one.
	Encode(w *wire.Writer, s State, open timeline.Opener)
	Decode(r *wire.Reader, s State, open timeline.Opener)
	// DecodeV1 reads a state of format version 1 into an empty one.
	DecodeV1(r *wire.Reader, s State)

	Traits() Traits
	// StoredTypes returns [Config.Types].
	StoredTypes() map[string]wire.AnyType
}

// Traits are what a host needs to know of an Operator.
type Traits struct {
	Type   reflect.Type // of a state
	Layout Layout
	// Reports says that a timer can give results, so that the order in which timers fire matters.
	Reports bool
	// Lazy says that rows may be dropped later than they close, unless [Context.Exact] is set.
	Lazy bool
	// Pointers are the offsets in the state of the pointers that most events follow, for the host to fetch ahead.
	Pointers []uintptr
	// Rooms are for those of them that belong to Lines of rows. A host may keep such arrays beside the state.
	Rooms []timeline.Room
}

// An Outcome is a set of flags for what an operator did to a state.
type Outcome uint8

// The flags.
const (
	Changed Outcome = 1 << iota
	Empty           // nothing is left in the state
	Full            // the state has no room for the event, and has not changed
)

func (o Outcome) with(flag Outcome, cond bool) Outcome {
	if cond {
		return o | flag
	}
	return o
}

// A Call carries events and timers through an operator. Each host has one, and uses it again and again.
type Call[L, R any] struct {
	Context
	// Emit gives the result for a pair of rows or, if one is nil, for the other alone. It must not keep the pointers.
	Emit func(at window.Time, span window.Span, left *L, right *R)
	// EmitMirrored is Emit with the rows in the other order, so that code for one side can serve the other.
	EmitMirrored func(at window.Time, span window.Span, right *R, left *L)
	// EmitWhole gives the result for a whole span: a *[Group] under CoGroup, and a pointer to the accumulator under a fold.
	EmitWhole func(at window.Time, span window.Span, content any)
}

// Context is the part of a [Call] that does not depend on the rows' types.
type Context struct {
	gate
	Time   window.Time   // of the event
	Anchor window.Time   // of the key, under the shape PerKey
	Spans  []window.Span // of the event

	// Exact turns lazy clean-up off. A row that closes without a result is otherwise dropped a little late, so that
	// many can go at once.
	Exact bool
	// Stopped is set by the host once it can take no more results. Long loops then end early.
	Stopped bool
	// Added is the number of rows added, less those removed. The host resets it when it likes.
	Added int

	// Wake is lowered to the time of each timer that an event asks for. The host sets it to Max beforehand.
	Wake window.Time
	// Timers lists them all, if ListsTimers is set.
	Timers      []watermark.Timer
	ListsTimers bool

	scratch     []window.Span
	otherBucket window.Span // under Tumbling, the one before that in Spans; events near an edge go to each in turn
}

// wake asks for a timer, whose results will be no earlier than hold.
func (c *Context) wake(at, hold window.Time) {
	c.Wake = min(c.Wake, at)
	if !c.ListsTimers {
		return
	}
	if n := len(c.Timers); n > 0 && c.Timers[n-1].At == at { // one timer serves both reasons
		c.Timers[n-1].Hold = min(c.Timers[n-1].Hold, hold)
		return
	}
	c.Timers = append(c.Timers, watermark.Timer{At: at, Hold: hold})
}

// cleanUp asks for a timer that gives no results.
func (c *Context) cleanUp(at window.Time) { c.wake(at, window.Max) }

// Held is a row or an accumulator in a state.
type Held struct {
	Side    window.Side
	Time    window.Time // of a row
	Span    window.Span
	Closes  window.Time   // the watermark at which it closes
	Sooner  time.Duration // how much earlier the first of its spans closes, if it has several
	Met     bool          // it is a row that is known to have a partner
	Reports bool          // its closing can give a result
	Folded  bool          // it is an accumulator
	Value   any           // a pointer to the row, or a copy of the accumulator
}
