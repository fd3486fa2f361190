package join

import (
	"iter"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// An Input is one side's events for [Join.Run]. Get one from [Slice], [Seq], [Seq2] or [Chan], where the function
// stamp reads an event's key and time, or from [Results]. Its methods return a changed copy.
type Input[K comparable, T any] struct {
	spec *inputSpec[K, T] // nil in the zero Input
}

// An inputSpec is what an Input says. It never changes once the Input has been returned. It is behind a pointer because
// the code to copy so large a value, in each method and for each type of row, made programs slow to compile.
type inputSpec[K comparable, T any] struct {
	kind     inputKind
	rows     []T
	seq      iter.Seq2[T, error]
	ch       <-chan T
	stamp    func(T) (K, window.Time)
	upstream func(loop *runLoop, name string, to *source[K, T]) *runStage // opens the join whose results these are

	// share is the same in all the copies of a shared input, and nil in any other.
	share      *byte
	snapshot   *iter.Seq2[T, error] // a pointer, so that the copies of a shared input can tell that they have the same
	keep       func(T) bool
	keyBy      func(T) K
	onRejected func(T, Verdict) error
	missing    string // the name of a method that was given nil
	readAhead  bool
	inputTiming
}

// edit points in at a copy of its spec, and returns that to be changed.
//
//go:noinline
func (in *Input[K, T]) edit() *inputSpec[K, T] {
	spec := new(inputSpec[K, T])
	if in.spec != nil {
		*spec = *in.spec
	}
	in.spec = spec
	return spec
}

// An inputKind says where an input's events come from. The zero Input, and one that was given nil, have none.
type inputKind uint8

const (
	fromSlice inputKind = iota + 1
	fromIterator
	fromChannel
	fromResults
)

// inputTiming is the settings from which an input's watermark follows.
type inputTiming struct {
	disorder, earlier, idleAfter time.Duration
	maxAhead, within             time.Duration
	guarded, mustCatchUp         bool // maxAhead is set; within is set
	live                         bool
}

// Slice returns the input that reads a slice, which must not change during the run. It is faster than [Seq] of
// the same rows, because Run can look ahead in it.
func Slice[K comparable, T any](rows []T, stamp func(T) (K, window.Time)) Input[K, T] {
	return Input[K, T]{&inputSpec[K, T]{kind: fromSlice, rows: rows, stamp: stamp}}
}

// Seq returns the input that reads an iterator.
func Seq[K comparable, T any](seq iter.Seq[T], stamp func(T) (K, window.Time)) Input[K, T] {
	if seq == nil {
		return Input[K, T]{}
	}
	return Seq2(func(yield func(T, error) bool) { seq(func(row T) bool { return yield(row, nil) }) }, stamp)
}

// Seq2 returns the input that reads an iterator that can fail, such as a decoder. Its first error ends the run.
func Seq2[K comparable, T any](seq iter.Seq2[T, error], stamp func(T) (K, window.Time)) Input[K, T] {
	if seq == nil {
		return Input[K, T]{}
	}
	return Input[K, T]{&inputSpec[K, T]{kind: fromIterator, seq: seq, stamp: stamp}}
}

// Chan returns the input that reads a channel until it is closed. Run may take a few hundred waiting events before it
// joins the first, but it never waits for one event while it holds another.
func Chan[K comparable, T any](ch <-chan T, stamp func(T) (K, window.Time)) Input[K, T] {
	if ch == nil {
		return Input[K, T]{}
	}
	return Input[K, T]{&inputSpec[K, T]{kind: fromChannel, ch: ch, stamp: stamp}}
}

// Disorder says how far an event may be behind an earlier one of this input. The input's watermark is its latest
// time minus d. The default, 0, is for events in time order. An event further behind is late once the
// other input's watermark has passed it too.
func (in Input[K, T]) Disorder(d time.Duration) Input[K, T] {
	in.edit().disorder = d
	return in
}

// IdleAfter stops a silent channel from holding the join back. The channel is idle once Run has waited for d in all,
// by the wall clock, since its last event; time spent joining, or in the loop over the results, does not count.
// Until its next event, an idle channel takes the other input's watermark, whatever its own disorder.
// What it sends later for times before that is late.
//
// A reader that stalls in the middle of old events is silent too, so add [Input.OnceCaughtUp] if there can be a backlog.
func (in Input[K, T]) IdleAfter(d time.Duration) Input[K, T] {
	in.edit().idleAfter = d
	return in
}

// OnceCaughtUp lets the channel be idle only if it has caught up with the present: when Run read its last event,
// its latest time was at most within behind the wall clock. Until then Run waits for it, however long it is silent,
// so a stall during a backfill makes nothing late. It needs [Input.IdleAfter].
//
// A channel that has sent nothing has not caught up. If real events may be rare, send a row with the present time
// when the backlog is read, and leave it out of the join with [Input.Where].
func (in Input[K, T]) OnceCaughtUp(within time.Duration) Input[K, T] {
	spec := in.edit()
	spec.within, spec.mustCatchUp = within, true
	return in
}

// Live says that events are stamped by the wall clock as they happen. While the channel is idle, its watermark then
// follows the clock instead, less the disorder, so spans close even when both inputs are quiet. It needs [Input.IdleAfter].
func (in Input[K, T]) Live() Input[K, T] {
	in.edit().live = true
	return in
}

// FutureGuard gives the verdict [Future] to an event more than maxAhead past the wall clock, so that one
// wild timestamp cannot make all later events late.
func (in Input[K, T]) FutureGuard(maxAhead time.Duration) Input[K, T] {
	spec := in.edit()
	spec.maxAhead, spec.guarded = maxAhead, true
	return in
}

// OnRejected sets the handler of the events that are not accepted. The run goes on unless it returns an error.
// With no handler, such an event ends the run with an error.
func (in Input[K, T]) OnRejected(handle func(T, Verdict) error) Input[K, T] {
	in.edit().onRejected = handle
	return in
}

// ReadAhead lets Run take a few hundred events from an iterator at a time, which is faster. An event then waits
// for those after it, so use it for an iterator that reads a file, and not for one that waits for live events.
// The verdicts, the results and their order stay the same. Other inputs do not need it, and ignore it.
func (in Input[K, T]) ReadAhead() Input[K, T] {
	in.edit().readAhead = true
	return in
}

// Shared returns an input that may be given more than once in a run: to both sides of a join, or to several joins
// of a chain. Run reads it once, and gives each event to every copy. After Shared, each copy may get settings of
// its own, such as [Input.Where] and [Input.KeyBy].
func (in Input[K, T]) Shared() Input[K, T] {
	spec := in.edit()
	if spec.share == nil {
		spec.share = new(byte)
	}
	return in
}

// Where leaves out the events that fail keep, or any earlier Where. They get no verdict, but their times still
// raise the input's watermark, because they show how far the stream has come.
func (in Input[K, T]) Where(keep func(T) bool) Input[K, T] {
	spec := in.edit()
	if keep == nil {
		spec.missing = "Where"
	}
	spec.keep = keepBoth(spec.keep, keep)
	return in
}

// keepBoth returns the test that passes what both do. The first may be nil.
func keepBoth[T any](first, second func(T) bool) func(T) bool {
	if first == nil {
		return second
	}
	return func(row T) bool { return first(row) && second(row) }
}

// KeyBy joins the events by key instead of by the key that stamp gives, so that the copies of a shared input can
// have different keys. It is called only for the events that pass [Input.Where].
func (in Input[K, T]) KeyBy(key func(T) K) Input[K, T] {
	spec := in.edit()
	if key == nil {
		spec.missing = "KeyBy"
	}
	spec.keyBy = key
	return in
}

// Snapshot gives the input rows that Run loads to their end before it reads any other event, such as the contents
// of a table before its changes. They may be in any order: they raise no watermark, so none of them is late.
// They are stamped, filtered and rejected as the input's other events are, and their first error ends the run.
func (in Input[K, T]) Snapshot(rows iter.Seq2[T, error]) Input[K, T] {
	spec := in.edit()
	if rows == nil {
		spec.missing = "Snapshot"
	}
	spec.snapshot = &rows
	return in
}

// fault says what is wrong with the input, in words that follow its name, or returns "".
func (in *inputSpec[K, T]) fault() string {
	results := in.kind == fromResults
	switch {
	case in.kind == 0 || in.stamp == nil && !results:
		return " has a nil iterator, channel or stamp function"
	case in.missing != "":
		return "'s " + in.missing + " was given nil"
	case in.disorder < 0 || in.idleAfter < 0 || in.maxAhead < 0:
		return "'s Disorder, IdleAfter or FutureGuard is negative"
	case in.earlier < 0 || in.within < 0:
		return "'s Earlier or OnceCaughtUp is negative"
	case results && (in.disorder > 0 || in.idleAfter > 0 || in.guarded || in.snapshot != nil):
		return " is a join's results, so Disorder, IdleAfter, FutureGuard and Snapshot belong on that join's inputs; for earlier times see Input.Earlier"
	case !results && in.earlier > 0:
		return " has Earlier, but is not a join's results; see Input.Disorder"
	case in.idleAfter > 0 && in.kind != fromChannel:
		return " has IdleAfter, but is no channel"
	case in.live && in.idleAfter == 0:
		return " is Live, but has no IdleAfter"
	case in.mustCatchUp && in.idleAfter == 0:
		return " has OnceCaughtUp, but no IdleAfter"
	}
	return ""
}
