package join

import (
	"iter"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// An Input is one side's events for [Join.Run]. Get one from [Seq], [Seq2] or [Chan], where stamp reads an
// event's key and time. Its methods return a changed copy.
type Input[K comparable, T any] struct {
	seq        iter.Seq2[T, error]
	ch         <-chan T
	stamp      func(T) (K, window.Time)
	onRejected func(T, Verdict) error

	disorder, idleAfter, maxAhead time.Duration
	guarded                       bool // maxAhead is set
	live                          bool
}

// Seq returns the input that reads an iterator.
func Seq[K comparable, T any](seq iter.Seq[T], stamp func(T) (K, window.Time)) Input[K, T] {
	if seq == nil {
		return Seq2(nil, stamp)
	}
	return Seq2(func(yield func(T, error) bool) { seq(func(row T) bool { return yield(row, nil) }) }, stamp)
}

// Seq2 returns the input that reads an iterator that can fail, such as a decoder. Its first error ends the run.
func Seq2[K comparable, T any](seq iter.Seq2[T, error], stamp func(T) (K, window.Time)) Input[K, T] {
	return Input[K, T]{seq: seq, stamp: stamp}
}

// Slice returns the input that reads a slice, which must not change during the run.
func Slice[K comparable, T any](rows []T, stamp func(T) (K, window.Time)) Input[K, T] {
	return Seq(slices.Values(rows), stamp)
}

// Chan returns the input that reads a channel until it is closed.
func Chan[K comparable, T any](ch <-chan T, stamp func(T) (K, window.Time)) Input[K, T] {
	return Input[K, T]{ch: ch, stamp: stamp}
}

// Disorder says how far an event may be behind an earlier one of this input. The input's watermark is its latest
// time minus d. The default, 0, is for events in time order. An event further behind is late once the
// other input's watermark has passed it too.
func (in Input[K, T]) Disorder(d time.Duration) Input[K, T] {
	in.disorder = d
	return in
}

// IdleAfter treats a channel that has been empty for d, by the wall clock, as caught up: until its next event
// it takes the other input's watermark, whatever its own disorder. What it sends later for times before that is late.
func (in Input[K, T]) IdleAfter(d time.Duration) Input[K, T] {
	in.idleAfter = d
	return in
}

// Live says that events are stamped by the wall clock as they happen. While the channel is idle, its watermark then
// follows the clock instead, less the disorder, so spans close even when both inputs are quiet. It needs IdleAfter.
func (in Input[K, T]) Live() Input[K, T] {
	in.live = true
	return in
}

// FutureGuard gives the verdict [Future] to an event more than maxAhead past the wall clock, so that one
// wild timestamp cannot make all later events late.
func (in Input[K, T]) FutureGuard(maxAhead time.Duration) Input[K, T] {
	in.maxAhead, in.guarded = maxAhead, true
	return in
}

// OnRejected sets the handler of the events that are not accepted. The run goes on unless it returns an error.
func (in Input[K, T]) OnRejected(handle func(T, Verdict) error) Input[K, T] {
	in.onRejected = handle
	return in
}
