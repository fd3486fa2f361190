package join

import (
	"iter"
	"reflect"
	"time"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/feed"
	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/window"
)

// An Input describes a stream of events with keys K and rows T. Get one from [Slice], [Seq], [Seq2], [Chan] or
// [Resume], where the function stamp reads an event's key and time; from package kafkajoin; or from [Results], which
// makes a pipeline of joins. Its methods return a changed copy.
type Input[K comparable, T any] struct{ handle }

// A handle points to a description that knows no user's type, so that little code is compiled for each Input.
type handle = stage.Handle

// newInput returns the input of a reader. missing says that the user's source was nil.
func newInput[K comparable, T any](kind stage.Kind, r *feed.Reader, stamp func(T) (K, window.Time), missing bool,
) (in Input[K, T]) {
	if missing || stamp == nil {
		return in
	}
	r.Stamp = func(row, key unsafe.Pointer) (t window.Time) {
		*(*K)(key), t = stamp(*(*T)(row))
		return t
	}
	stage.Set(&in, &stage.Input{Kind: kind, Source: r, KeyType: reflect.TypeFor[K](), RowType: reflect.TypeFor[T]()})
	return in
}

// Slice returns the input that reads a slice, which must not change during the run. Unless you state a Disorder, its
// rows may be in any order, and stamp is called twice for each.
func Slice[K comparable, T any](rows []T, stamp func(T) (K, window.Time)) Input[K, T] {
	r := &feed.Reader{Slice: unsafe.Pointer(unsafe.SliceData(rows)), Len: len(rows)}
	return newInput(stage.Slice, r, stamp, false)
}

// Seq returns the input that reads an iterator.
func Seq[K comparable, T any](seq iter.Seq[T], stamp func(T) (K, window.Time)) Input[K, T] {
	rows := rowsOf(func(yield func(T, error) bool) { seq(func(row T) bool { return yield(row, nil) }) })
	return newInput(stage.Iterator, &feed.Reader{Rows: rows}, stamp, seq == nil)
}

// Seq2 returns the input that reads an iterator that can fail, such as a decoder. Its first error ends the run.
func Seq2[K comparable, T any](seq iter.Seq2[T, error], stamp func(T) (K, window.Time)) Input[K, T] {
	return newInput(stage.Iterator, &feed.Reader{Rows: rowsOf(seq)}, stamp, seq == nil)
}

func rowsOf[T any](seq iter.Seq2[T, error]) stage.Rows {
	return func(slot *unsafe.Pointer, yield func(error) bool) {
		seq(func(row T, err error) bool {
			*(*T)(*slot) = row
			return yield(err)
		})
	}
}

// Chan returns the input that reads a channel until it is closed. Run may take a few hundred waiting events before it
// joins the first, but it never waits for one event while it holds another.
func Chan[K comparable, T any](ch <-chan T, stamp func(T) (K, window.Time)) Input[K, T] {
	return newInput(stage.Channel, readerOf(ch), stamp, ch == nil)
}

func readerOf[T any](ch <-chan T) *feed.Reader {
	if ch == nil {
		return new(feed.Reader)
	}
	return &feed.Reader{Chan: reflect.ValueOf(ch), Receive: func(row unsafe.Pointer) (ok, closed bool) {
		select {
		case *(*T)(row), ok = <-ch:
			return ok, !ok
		default:
			return false, false
		}
	}}
}

// A Source is rows that can be read from a position P, such as an offset in a file or the last ID of a table.
// It needs Read, Live or both. The position is any plain data, and starts at zero.
type Source[T, P any] struct {
	// Name is what the position is stored under.
	Name string
	// Read returns the rows after *position. Before it yields a row, it must set *position to the place after that row.
	Read func(position *P) iter.Seq2[T, error]
	// Live is read once Read has ended, so that a backfill can go on into the present.
	Live <-chan T
	// Pass moves the position past a row of Live, so that Read goes on from there after a restart. It returns false for
	// a row that the position is past already, which is then left out. So Live may overlap the end of Read.
	Pass func(position *P, row T) bool
}

// Resume returns the input that reads a source from the position of the last checkpoint: see [Run].
func Resume[K comparable, T, P any](source Source[T, P], stamp func(T) (K, window.Time)) Input[K, T] {
	r := readerOf(source.Live)
	r.Label, r.PositionType = source.Name, reflect.TypeFor[P]()
	if source.Read != nil {
		r.Open = func(position unsafe.Pointer) stage.Rows { return rowsOf(source.Read((*P)(position))) }
	}
	if source.Pass != nil {
		r.Pass = func(position, row unsafe.Pointer) bool { return source.Pass((*P)(position), *(*T)(row)) }
	}
	kind := stage.Channel
	if source.Live == nil {
		kind = stage.Iterator
	}
	return newInput(kind, r, stamp, source.Read == nil && source.Live == nil)
}

// Disorder says how far an event may be behind an earlier one of this input, or on Kafka of the same partition.
// The input's watermark is its latest time minus d. An event further behind is late once the other input's watermark
// has passed it too. Without it a slice may be in any order, an iterator or a channel must be in time order, and a
// topic has the disorder of its Worker's Config.
//
// No event takes the watermark past the wall clock, so one that is dated next year makes no other late.
func (in Input[K, T]) Disorder(d time.Duration) Input[K, T] {
	stage.Edit(&in.handle).State(d)
	return in
}

// IdleAfter stops a silent channel from holding the join back. The channel is idle once Run has waited for d in all,
// by the wall clock, since its last event; time spent joining, or in the loop over the results, does not count, and
// nor does the time before the run's first event. Until its next event, an idle channel takes the watermark of the
// slowest other input. What it sends later for times before that is late.
//
// A reader that stalls in the middle of old events is silent too, so add [Input.OnceCaughtUp] if there can be a
// backlog.
func (in Input[K, T]) IdleAfter(d time.Duration) Input[K, T] {
	stage.Edit(&in.handle).IdleAfter = d
	return in
}

// OnceCaughtUp lets the channel be idle only if it has caught up with the present: when Run read its last event,
// its latest time was at most within behind the wall clock. Until then Run waits for it, however long it is silent,
// so a stall during a backfill makes nothing late. It needs [Input.IdleAfter].
//
// A channel that has sent nothing has not caught up. If real events may be rare, send a row with the present time
// when the backlog is read, and leave it out of the join with [Input.Where].
func (in Input[K, T]) OnceCaughtUp(within time.Duration) Input[K, T] {
	spec := stage.Edit(&in.handle)
	spec.Within, spec.MustCatchUp = within, true
	return in
}

// Live says that events are stamped by the wall clock as they happen. While the channel is idle, its watermark then
// follows the clock instead, less the disorder, so spans close even when all inputs are quiet. It needs
// [Input.IdleAfter].
func (in Input[K, T]) Live() Input[K, T] {
	stage.Edit(&in.handle).Live = true
	return in
}

// FutureGuard gives the verdict [Future] to an event more than maxAhead past the wall clock. Without it, Run joins
// such an event at its own time, and holds it until then.
func (in Input[K, T]) FutureGuard(maxAhead time.Duration) Input[K, T] {
	spec := stage.Edit(&in.handle)
	spec.MaxAhead, spec.Guarded = maxAhead, true
	return in
}

// OnRejected sets the handler of the events that are not accepted. The run goes on unless it returns an error.
// With no handler, such an event ends the run with an error.
func (in Input[K, T]) OnRejected(handle func(T, Verdict) error) Input[K, T] {
	stage.Edit(&in.handle).OnRejected = handlerOf(handle)
	return in
}

func handlerOf[T any](handle func(T, Verdict) error) func(unsafe.Pointer, Verdict) error {
	if handle == nil {
		return nil
	}
	return func(row unsafe.Pointer, v Verdict) error { return handle(*(*T)(row), v) }
}

// ReadAhead lets Run take a few hundred events from an iterator at a time, which is faster. An event then waits
// for those after it, so use it for an iterator that reads a file, and not for one that waits for live events.
// Other inputs do not need it, and ignore it. Of an input from [Resume], a row then moves the watermark only as far as
// most of the next eight agree, so one stray time makes no other row late.
func (in Input[K, T]) ReadAhead() Input[K, T] {
	stage.Edit(&in.handle).ReadAhead = true
	return in
}

// Shared returns an input that may be given more than once in a pipeline: to both sides of a join, to several joins or
// to several outputs. It is read once, and each event goes to every copy. After Shared, each copy may get its own
// [Input.Where], [Input.KeyBy] and [Input.OnRejected]. Its watermark waits wherever that of any copy would.
func (in Input[K, T]) Shared() Input[K, T] {
	if spec := stage.Edit(&in.handle); spec.Share == nil {
		spec.Share = new(byte)
	}
	return in
}

// Where leaves out the events that fail keep, or any earlier Where. They get no verdict, but their times still
// raise the input's watermark, because they show how far the stream has come.
func (in Input[K, T]) Where(keep func(T) bool) Input[K, T] {
	stage.Edit(&in.handle).Filter(func(row unsafe.Pointer) bool { return keep(*(*T)(row)) }, keep == nil)
	return in
}

// KeyBy joins the events by key instead of by the key that stamp gives, so that the copies of a shared input can
// have different keys. It is called only for the events that pass [Input.Where].
func (in Input[K, T]) KeyBy(key func(T) K) Input[K, T] {
	spec := stage.Edit(&in.handle)
	spec.Require("KeyBy", key == nil)
	spec.KeyBy = func(row, to unsafe.Pointer) { *(*K)(to) = key(*(*T)(row)) }
	return in
}

// Earlier says that the stamp of [Results] gives times up to d before the results' own, such as the time of an order
// when the result has that of its payment. The input's watermark is then lower by d, so the next join waits that
// much longer. A result that is stamped earlier still ends the run with an error.
func (in Input[K, T]) Earlier(d time.Duration) Input[K, T] {
	stage.Edit(&in.handle).Earlier = d
	return in
}

// Snapshot gives the input rows that Run loads to their end before it reads any other event, such as the contents
// of a table before its changes. They may be in any order: they raise no watermark, so none of them is late.
// They are stamped, filtered and rejected as the input's other events are, and their first error ends the run.
// A run that goes on from a checkpoint does not load them again.
func (in Input[K, T]) Snapshot(rows iter.Seq2[T, error]) Input[K, T] {
	spec := stage.Edit(&in.handle)
	spec.Require("Snapshot", rows == nil)
	spec.Snapshot = new(rowsOf(rows))
	return in
}
