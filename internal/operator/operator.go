// Package operator says what an event or a timer does to the state of one key. It knows nothing of keys, of where
// state is kept or of how timers are delivered. It knows the user's types and functions only through a [Rule], so it is
// compiled once, however many joins a program has.
//
// There is an operator for each way in which rows can meet, and [ShapeOf] says which a window's shape needs:
//
//   - relative.go: a row meets all rows within a distance of it (Interval).
//   - picking.go: a left row meets one right row (AsOf, Last, First, Nearest, Table).
//   - aggregate.go: a left row gives one result from all the right rows in its span (Interval with Aggregate).
//   - lookup.go: a left row meets the right row that came last (Lookup).
//   - groups.go: rows meet in the spans that they share (Tumbling, Hopping, Session, Deadline).
//   - folds.go: the same spans, with an accumulator in place of rows.
//
// loose.go lets a host on a disk store some rows without their keys' states.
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
	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A State points to the state of one key, which is of the type that its operator's [Traits] name. The zero value of
// that type is empty.
type State = unsafe.Pointer

// A Row points to one of the user's rows. Whoever is given one may use it until the call returns, and copies what it
// keeps.
type Row = unsafe.Pointer

// An Accumulator points to that of a fold or of Aggregate, on the same terms.
type Accumulator = unsafe.Pointer

// An Operator is the mechanism of one family of joins. It is immutable, so any number of hosts may use it at once.
type Operator interface {
	// Add takes the event that c has admitted.
	Add(c *Call, s State, side window.Side, row Row) Outcome
	// Fire closes what is due by now, unless c pauses. The same call then goes on from there.
	Fire(c *Call, s State, now window.Time) Outcome
	// Due returns the earliest time at which Fire has something to do for a state that is not empty.
	Due(c *Call, s State) window.Time
	// Inspect shows what a state holds. It works without a window, and then leaves out what only a window can say.
	Inspect(c *Call, s State, visit func(Held))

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
	// StoredTypes returns those of [Config.Types] that can be stored, by role.
	StoredTypes() map[string]*wire.Type
}

// New returns the operator for a rule that fits the settings' shape. It sets cfg.Types.
func New(cfg *Config, rule *Rule, codecs *codec.Set) Operator {
	if rule.Kind == Fold {
		acc := cfg.store("accumulator", rule.Fold.typ, codecs)
		if cfg.Anchored {
			return &bare{cfg, rule.Fold, acc}
		}
		return &folds{cfg, rule.Fold, acc, rule.Fold.panes.With(paneCodec(acc))}
	}
	var left timeline.Codec
	if !cfg.Lookup {
		left = cfg.store("left row", rule.Rows[window.Left].Type, codecs)
	}
	halves := rule.halves([2]timeline.Codec{left, cfg.store("right row", rule.Rows[window.Right].Type, codecs)})
	cfg.deletes = rule.Deletes
	switch {
	case cfg.Lookup:
		return &lookup{cfg, halves}
	case rule.Kind == Aggregate:
		return newAggregate(cfg, halves, rule.Sum)
	case cfg.Family == Grouping:
		return newGroups(cfg, halves, rule.Kind)
	case cfg.Family == Picking:
		return newPicking(cfg, halves)
	}
	return newRelative(cfg, halves)
}

// Traits are what a host needs to know of an Operator.
type Traits struct {
	Type   reflect.Type // of a state
	Layout Layout
	// Reports says that a timer can give results, so that the order in which timers fire matters.
	Reports bool
	// Lazy says that rows may be dropped later than they close, unless [Call.Exact] is set.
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
	// FirstToReport says that the new row is the only one whose closing can give a result. A Runner then orders the key
	// among those that are due with it as if it were new, so that the order does not depend on rows that go unseen.
	FirstToReport
)

func (o Outcome) with(flag Outcome, cond bool) Outcome {
	if cond {
		return o | flag
	}
	return o
}

// Emit gives a result. For a pair, a and b are the left and the right Row, and one is nil if the other is alone.
// Under CoGroup each points to a []Row, in order of time and then of arrival. Under a fold, a is the Accumulator.
// Under Aggregate, a is the left Row and b the Accumulator.
type Emit = func(at window.Time, span window.Span, a, b unsafe.Pointer)

// A Call carries events and timers through one operator. Each host has one, and uses it again and again.
type Call struct {
	Emit Emit
	gate
	Time   window.Time   // of the event
	Anchor window.Time   // of the key, under the shape PerKey
	Spans  []window.Span // of the event

	// Exact turns lazy clean-up off. A row that closes without a result is otherwise dropped a little late, so that
	// many can go at once.
	Exact bool
	// Stopped is set by the host once it can take no more results. Long loops then end early.
	Stopped bool
	// Enough, if not nil, is asked after each row or span that closes. Once it has said true, Paused is set.
	Enough func() bool
	Paused bool
	// Added is the number of rows added, less those removed. The host resets it when it likes.
	Added int

	// Wake is lowered to the time of each timer that an event asks for. The host sets it to Max beforehand.
	Wake window.Time
	// Timers lists them all, if ListsTimers is set.
	Timers      []watermark.Timer
	ListsTimers bool

	// Shelf, if not nil, keeps the summaries of Aggregate in place of the states. Birth then has to stand for the
	// key in hand, from its first row until it is empty.
	Shelf *Shelf
	Birth uint64

	scratch     []window.Span
	sum         *sum           // scratch, for Aggregate
	group       [2][]Row       // scratch, for CoGroup
	merged      *timeline.Item // scratch, for sessions
	otherBucket window.Span    // under Tumbling, the one before that in Spans; events near an edge go to each in turn
}

// emit gives a result, unless the host has stopped.
func (c *Call) emit(at window.Time, span window.Span, a, b unsafe.Pointer) {
	if !c.Stopped {
		c.Emit(at, span, a, b)
	}
}

// Pauses reports whether closing is to stop here. It is asked only after some work, so that every call makes progress.
func (c *Call) Pauses() bool {
	if c.Enough != nil && !c.Paused {
		c.Paused = c.Enough()
	}
	return c.Paused
}

// closed returns the step of a walk that has closed an item.
func (c *Call) closed() timeline.Step {
	if c.Pauses() {
		return timeline.Remove | timeline.Stop
	}
	return timeline.Remove
}

// wake asks for a timer, whose results will be no earlier than hold.
func (c *Call) wake(at, hold window.Time) {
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
func (c *Call) cleanUp(at window.Time) { c.wake(at, window.Max) }

// Held is a row or an accumulator in a state.
type Held struct {
	Side    window.Side
	Time    window.Time // of a row
	Span    window.Span
	Closes  window.Time    // the watermark at which it closes
	Sooner  time.Duration  // how much earlier the first of its spans closes, if it has several
	Met     bool           // it is a row that is known to have a partner
	Reports bool           // its closing can give a result
	Folded  bool           // it is an accumulator
	Value   unsafe.Pointer // the Row or the Accumulator
}
