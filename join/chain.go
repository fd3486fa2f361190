package join

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/window"
)

// A Link leads the results T of one Runner, whose keys are K, to one side of another. Get one from [ToLeft] or
// [ToRight], and give it to [Chain]. Its methods return a changed copy.
type Link[K comparable, T any] struct {
	handle
	to       *stage.Stage
	side     window.Side
	timeless bool // it leads to a Lookup's table
	// emitTo returns the function that stamps a result for an edge. It is nil if the Runner or the stamp was.
	emitTo func(*stage.Edge) func(context.Context, At[K], T) error
}

// ToLeft returns the link that makes results the left events of next. stamp gives each its key and time there.
// The time is usually at.Time, and may be later. For an earlier one, state how much earlier with [Link.Earlier].
func ToLeft[K comparable, T, R any, Next comparable, Out any](
	next *Runner[T, R, Next, Out], stamp func(At[K], T) (Next, window.Time),
) Link[K, T] {
	if next == nil {
		return Link[K, T]{}
	}
	return linkTo(next.core.asStage(), window.Left, stamp)
}

// ToRight is [ToLeft] for the right side.
func ToRight[K comparable, T, L any, Next comparable, Out any](
	next *Runner[L, T, Next, Out], stamp func(At[K], T) (Next, window.Time),
) Link[K, T] {
	if next == nil {
		return Link[K, T]{}
	}
	l := linkTo(next.core.asStage(), window.Right, stamp)
	l.timeless = next.core.engine.IsLookup()
	return l
}

func linkTo[K, Next comparable, T any](to *stage.Stage, side window.Side, stamp func(At[K], T) (Next, window.Time),
) Link[K, T] {
	l := Link[K, T]{to: to, side: side}
	stage.Set(&l, &stage.Input{Kind: stage.Link, KeyType: reflect.TypeFor[Next]()})
	if stamp != nil {
		l.emitTo = func(e *stage.Edge) func(context.Context, At[K], T) error { return stampFor(e.Give, stamp) }
	}
	return l
}

// Earlier says that the link's stamp gives times up to d before the results' own. The watermark that the link passes on
// is then lower by d. A result that is stamped earlier still is an error.
func (l Link[K, T]) Earlier(d time.Duration) Link[K, T] {
	stage.Edit(&l.handle).Earlier = d
	return l
}

// Where leaves out the results that fail keep, or any earlier Where.
func (l Link[K, T]) Where(keep func(T) bool) Link[K, T] {
	stage.Edit(&l.handle).Filter(func(row unsafe.Pointer) bool { return keep(*(*T)(row)) }, keep == nil)
	return l
}

// OnRejected sets the handler of the results that the next Runner does not accept, such as one for a key too many.
// The chain goes on unless it returns an error. With no handler, such a result is an error.
func (l Link[K, T]) OnRejected(handle func(T, Verdict) error) Link[K, T] {
	stage.Edit(&l.handle).OnRejected = handlerOf(handle)
	return l
}

// Chain returns a Runner of j whose results go to other Runners, through each of the links in turn. Make the last
// Runner of a chain first. An error in a link or in a later Runner ends this one too.
//
// The watermark of a side that a link feeds follows by itself from this Runner's, as closely as j's rule allows.
// Advance, AdvanceSide and Drain of the next Runner leave that side alone, so you may advance all the Runners of a
// chain to the same watermark, in any order. If several links feed one side, the slowest decides its watermark.
//
// The Runners of a chain are for one goroutine at a time. Give them all to one [Restore]: no result is
// on its way between their calls, so a commit holds each exactly once.
func Chain[L, R any, K comparable, Out any](j *Join[L, R, K, Out], links ...Link[K, Out]) *Runner[L, R, K, Out] {
	var emits []func(context.Context, At[K], Out) error
	r := NewRunner(j, func(ctx context.Context, at At[K], out Out) (err error) {
		for i := 0; i < len(emits) && err == nil; i++ {
			err = emits[i](ctx, at, out)
		}
		return err
	})
	if len(links) == 0 {
		r.core.engine.Fail(errors.New("join: Chain needs a link, from ToLeft or ToRight"))
	}
	for i, link := range links {
		r.core.engine.Fail(checkLink(i, stage.Of(link), link.emitTo == nil))
	}
	if !r.core.engine.Ready() {
		return r
	}
	for _, link := range links {
		e := stage.NewEdge(stage.Of(link), fmt.Sprintf("the %v side of the next Runner", link.side))
		e.Connect(r.core.asStage(), link.to, link.side)
		e.Timeless = link.timeless
		emits = append(emits, link.emitTo(e))
	}
	return r
}

func checkLink(i int, link *stage.Input, missing bool) error {
	switch {
	case missing || link.Missing != "":
		return fmt.Errorf("join: Chain's link %d has a nil Runner, stamp function or Where", i)
	case link.Earlier < 0:
		return fmt.Errorf("join: the Earlier of Chain's link %d is %v, and must not be negative", i, link.Earlier)
	}
	return nil
}
