package join

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// Results returns the results of joining left and right with j, as an input of the next join in [Join.Run].
// That run drives the whole chain, in one goroutine, and an error in any join ends it.
//
// stamp gives each result its key and time in the next join. The time is usually at.Time, and may be later.
// For an earlier one, state how much earlier with [Input.Earlier]. The input's watermark follows from j's, as
// closely as j's rule allows, so no result is late and the input takes no Disorder.
func Results[L, R any, K comparable, Out any, Next comparable](j *Join[L, R, K, Out], left Input[K, L], right Input[K, R], stamp func(At[K], Out) (Next, window.Time)) Input[Next, Out] {
	if stamp == nil {
		return Input[Next, Out]{}
	}
	return Input[Next, Out]{&inputSpec[Next, Out]{kind: fromResults, upstream: func(loop *runLoop, name string, to *source[Next, Out]) *runStage {
		return openStage(loop, name, j, left, right, func(at At[K], out Out) error {
			key, t := stamp(at, out)
			return to.giveResult(key, t, at.Time, out)
		})
	}}}
}

// Earlier says that the stamp of [Results] gives times up to d before the results' own, such as the time of an order
// when the result has that of its payment. The input's watermark is then lower by d, so the next join waits that
// much longer. A result that is stamped earlier still ends the run with an error.
func (in Input[K, T]) Earlier(d time.Duration) Input[K, T] {
	in.edit().earlier = d
	return in
}

// earlierBy returns the watermark of results that are stamped up to d earlier. Max stays, as it says that none will come.
func earlierBy(watermark window.Time, d time.Duration) window.Time {
	if watermark == window.Max {
		return watermark
	}
	return watermark.Sub(d)
}

// tooEarly returns the error for a result whose own time was made, and that was stamped more than allowed before it.
// It is an error even if the next join would still take the result: whether it would depends on how the inputs
// happen to interleave, and a mistake in the program should show on the first run.
func tooEarly[K comparable](where, owner string, key K, t, made window.Time, allowed time.Duration) error {
	return fmt.Errorf("join: a result at %v was stamped for %s with key %v and the time %v, which is %v earlier, but %s.Earlier allows %v",
		made, where, key, t, made.UTC().Sub(t.UTC()), owner, allowed)
}

// A Link leads the results T of one Runner, whose keys are K, to one side of another. Get one from [ToLeft] or
// [ToRight], and give it to [Chain]. Its methods return a changed copy.
type Link[K comparable, T any] struct {
	// give stamps a result and joins it. It is nil in the zero Link, and if the Runner or stamp was.
	give func(ctx context.Context, link *Link[K, T], at At[K], row T) error
	// feeds and advance are those of the next Runner.
	feeds   *[]func() window.Time
	advance func(context.Context, window.Time) error

	earlier    time.Duration
	keep       func(T) bool
	keepIsNil  bool
	onRejected func(T, Verdict) error
}

// ToLeft returns the link that makes results the left events of next. stamp gives each its key and time there.
// The time is usually at.Time, and may be later. For an earlier one, state how much earlier with [Link.Earlier].
func ToLeft[K comparable, T, R any, Next comparable, Out any](next *Runner[T, R, Next, Out], stamp func(At[K], T) (Next, window.Time)) Link[K, T] {
	if next == nil || stamp == nil {
		return Link[K, T]{}
	}
	return Link[K, T]{give: giveTo(window.Left, next.Left, stamp), feeds: &next.feeds[window.Left], advance: next.Advance}
}

// ToRight is [ToLeft] for the right side.
func ToRight[K comparable, T, L any, Next comparable, Out any](next *Runner[L, T, Next, Out], stamp func(At[K], T) (Next, window.Time)) Link[K, T] {
	if next == nil || stamp == nil {
		return Link[K, T]{}
	}
	return Link[K, T]{give: giveTo(window.Right, next.Right, stamp), feeds: &next.feeds[window.Right], advance: next.Advance}
}

func giveTo[K, Next comparable, T any](side window.Side, join func(context.Context, Next, window.Time, T) (Verdict, error), stamp func(At[K], T) (Next, window.Time)) func(context.Context, *Link[K, T], At[K], T) error {
	return func(ctx context.Context, link *Link[K, T], at At[K], row T) error {
		key, t := stamp(at, row)
		if t < at.Time.Sub(link.earlier) {
			return tooEarly(fmt.Sprintf("the %v side of the next Runner", side), "Link", key, t, at.Time, link.earlier)
		}
		verdict, err := join(ctx, key, t, row)
		switch {
		case err != nil || verdict == Accepted:
			return err
		case link.onRejected != nil:
			return link.onRejected(row, verdict)
		}
		return fmt.Errorf("join: the next Runner rejected the %v event with key %v at %v as %v; see Link.OnRejected", side, key, t, verdict)
	}
}

// Earlier says that the link's stamp gives times up to d before the results' own. The watermark that the link passes on
// is then lower by d. A result that is stamped earlier still is an error.
func (l Link[K, T]) Earlier(d time.Duration) Link[K, T] {
	l.earlier = d
	return l
}

// Where leaves out the results that fail keep, or any earlier Where.
func (l Link[K, T]) Where(keep func(T) bool) Link[K, T] {
	l.keep, l.keepIsNil = keepBoth(l.keep, keep), l.keepIsNil || keep == nil
	return l
}

// OnRejected sets the handler of the results that the next Runner does not accept, such as one for a key too many.
// The chain goes on unless it returns an error. With no handler, such a result is an error.
func (l Link[K, T]) OnRejected(handle func(T, Verdict) error) Link[K, T] {
	l.onRejected = handle
	return l
}

// Chain returns a Runner of j whose results go to other Runners, through each of the links in turn. Make the last
// Runner of a chain first. An error in a link or in a later Runner ends this one too.
//
// The watermark of a side that a link feeds follows by itself from this Runner's, as closely as j's rule allows.
// Advance, AdvanceSide and Drain of the next Runner leave that side alone, so you may advance all the Runners of a chain
// to the same watermark, in any order. If several links feed one side, the slowest decides its watermark.
//
// The Runners of a chain are for one goroutine at a time. Give them all to one [Restore]: no result is
// on its way between their calls, so a commit holds each exactly once.
func Chain[L, R any, K comparable, Out any](j *Join[L, R, K, Out], links ...Link[K, Out]) *Runner[L, R, K, Out] {
	links = slices.Clone(links)
	r := NewRunner(j, func(ctx context.Context, at At[K], out Out) error {
		for i := range links {
			link := &links[i]
			if link.keep != nil && !link.keep(out) {
				continue
			}
			if err := link.give(ctx, link, at, out); err != nil {
				return err
			}
		}
		return nil
	})
	if r.err == nil {
		r.err = checkLinks(links)
	}
	if r.err != nil {
		return r
	}
	for _, link := range links {
		*link.feeds = append(*link.feeds, func() window.Time { return earlierBy(r.resultWatermark(), link.earlier) })
	}
	r.downstream = func(ctx context.Context, _ window.Time) error {
		for i := range links {
			// The next Runner asks its feeds for their watermarks, and Min leaves its other side as it is.
			if err := links[i].advance(ctx, window.Min); err != nil {
				return err
			}
		}
		return nil
	}
	return r
}

func checkLinks[K comparable, T any](links []Link[K, T]) error {
	if len(links) == 0 {
		return errors.New("join: Chain needs a link, from ToLeft or ToRight")
	}
	for i, link := range links {
		switch {
		case link.give == nil || link.keepIsNil:
			return fmt.Errorf("join: Chain's link %d has a nil Runner, stamp function or Where", i)
		case link.earlier < 0:
			return fmt.Errorf("join: the Earlier of Chain's link %d is %v, and must not be negative", i, link.earlier)
		}
	}
	return nil
}
