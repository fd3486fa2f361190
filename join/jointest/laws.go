package jointest

import (
	stdcmp "cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/google/go-cmp/cmp"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// CheckLaws plays the steps through j in several ways, each time to the end of the input. It returns an error that
// names the first of these laws that is broken:
//
//   - Merge: the merge of an Aggregate is associative, gives what adding the rows gives, and changes no argument. It is
//     tried on the steps' right rows. Floats may differ by rounding; for any other liberty, add a cmp.Comparer.
//   - Repeatable: the same steps give the same verdicts and results, in the same order.
//   - Prompt: a watermark gives the results of the spans that it closes, earliest first.
//   - Chainable: no result is behind the output watermark.
//   - Accounted: the Runner's Stats count every verdict and result.
//   - Nothing left: no key, row or timer outlives the input.
//   - Batch equivalence: the accepted events give the same results when there is no watermark at all, and when they
//     arrive in another order. (A fold and a Lookup depend on the order, so they keep it.) No result was repeated or
//     contradicted, then.
//   - Any timer is safe: the accepted events give the same results when every timer fires twice, and only at the end.
//
// The last two laws play each key again with no watermark. They leave out a key if MaxRows, or a filter of your own,
// then refuses one of its events. Under [window.Table] they allow for versions that come behind the watermark:
// such a version does not count for the left rows that were settled before it came.
func CheckLaws[L, R any, K comparable, Out any](
	j *join.Join[L, R, K, Out], steps []Step[L, R, K], opts ...cmp.Option,
) error {
	first, err := record(j, steps, opts)
	if err != nil {
		return err
	}
	for _, law := range []struct {
		name  string
		check func() error
	}{
		{"merge", first.merges},
		{"repeatable", func() error { return first.repeat(newRun(j), func(int) error { return nil }) }},
		{"prompt", first.prompt},
		{"chainable", first.chainable},
		{"accounted", first.accounted},
		{"nothing left", first.nothingLeft},
		{"batch equivalence", func() error { return first.eachKey(first.asBatch) }},
		{"any timer is safe", func() error { return first.eachKey(first.withLateTimers) }},
	} {
		if err := law.check(); err != nil {
			return fmt.Errorf("jointest: the law %q is broken: %w", law.name, err)
		}
	}
	return nil
}

// CheckRestarts plays the steps through j, with a checkpoint and a restart after each step. In a long stream it
// restarts about a hundred times in all. It returns an error if the key, a row or an accumulator cannot be stored. It
// also does if a verdict or a result differs from those of a run that never stopped, as happens when a type's own
// marshalling loses something.
func CheckRestarts[L, R any, K comparable, Out any](
	j *join.Join[L, R, K, Out], steps []Step[L, R, K], opts ...cmp.Option,
) error {
	first, err := record(j, steps, opts)
	if err != nil {
		return err
	}
	again := newRun(j)
	err = again.restore()
	if err == nil {
		err = first.repeat(again, func(step int) error {
			if step%(len(steps)/100+1) != 0 {
				return nil
			}
			return again.restart()
		})
	}
	if err != nil {
		return fmt.Errorf("jointest: the join does not survive restarts: %w", err)
	}
	return nil
}

// A recording is one plain run to the end of the input. The other runs are compared with it.
type recording[L, R any, K comparable, Out any] struct {
	*run[L, R, K, Out]
	opts  cmp.Options
	steps []played[L, R, K, Out]
}

// A played is a step, with the Stats before it and what it gave.
type played[L, R any, K comparable, Out any] struct {
	Step[L, R, K]
	before  join.Stats
	verdict join.Verdict
	results []result[K, Out]
}

func record[L, R any, K comparable, Out any](
	j *join.Join[L, R, K, Out], steps []Step[L, R, K], opts []cmp.Option,
) (*recording[L, R, K, Out], error) {
	r := &recording[L, R, K, Out]{run: newRun(j), opts: options(opts)}
	for i, s := range withEnd(steps) {
		before, n := r.runner.Stats(), len(r.results)
		verdict, err := r.play(s)
		if err != nil {
			return nil, fmt.Errorf("jointest: step %d, %#v: %w", i, s, err)
		}
		r.steps = append(r.steps, played[L, R, K, Out]{s, before, verdict, slices.Clone(r.results[n:])})
	}
	return r, nil
}

func withEnd[L, R any, K comparable](steps []Step[L, R, K]) []Step[L, R, K] {
	return append(slices.Clip(steps),
		Step[L, R, K]{Side: window.Left, Time: window.Max, Watermark: true},
		Step[L, R, K]{Side: window.Right, Time: window.Max, Watermark: true})
}

// eachStep returns check's first error, with its step.
func (r *recording[L, R, K, Out]) eachStep(check func(int, played[L, R, K, Out]) error) error {
	for i, s := range r.steps {
		if err := check(i, s); err != nil {
			return fmt.Errorf("at step %d, %#v: %w", i, s.Step, err)
		}
	}
	return nil
}

// repeat plays the steps through another run, and calls after when each is done.
func (r *recording[L, R, K, Out]) repeat(again *run[L, R, K, Out], after func(step int) error) error {
	return r.eachStep(func(i int, s played[L, R, K, Out]) error {
		again.results = nil
		verdict, err := again.play(s.Step)
		switch {
		case err != nil:
			return err
		case verdict != s.verdict:
			return fmt.Errorf("the verdict was %v, and is now %v", s.verdict, verdict)
		case len(s.results)+len(again.results) > 0 && !cmp.Equal(s.results, again.results, r.opts):
			return fmt.Errorf("the results differ (-before +now):\n%s", cmp.Diff(s.results, again.results, r.opts))
		}
		return after(i)
	})
}

func (r *recording[L, R, K, Out]) prompt() error {
	info := r.join.Info()
	grace, shape := info.Options.Filter.Grace(), info.Window.Shape()
	// Under these shapes a right row can settle a left row before its span closes, and a result does not say which did.
	early := shape == window.Earliest || shape == window.Closest
	return r.eachStep(func(i int, s played[L, R, K, Out]) error {
		earliest, latest := s.before.Watermark.Add(1), window.Max
		if i+1 < len(r.steps) {
			latest = r.steps[i+1].before.Watermark
		}
		for _, res := range s.results {
			closes := res.At.Span.End.Add(grace)
			if !s.Watermark || res.At.Span.End == window.Min { // a clamped End does not say when its span closes
				continue
			}
			if closes < earliest || closes > latest && !early {
				return fmt.Errorf("a result whose span closes at %v came among those from %v to %v",
					closes, earliest, latest)
			}
			if !early {
				earliest = closes
			}
		}
		return nil
	})
}

func (r *recording[L, R, K, Out]) chainable() error {
	return r.eachStep(func(_ int, s played[L, R, K, Out]) error {
		for _, res := range s.results {
			if res.At.Time < s.before.OutputWatermark {
				return fmt.Errorf("a result at %v is behind the output watermark %v; is the window's Lag too short?",
					res.At.Time, s.before.OutputWatermark)
			}
		}
		return nil
	})
}

func (r *recording[L, R, K, Out]) accounted() error {
	var counts [2][join.Overflow + 1]int64
	for _, s := range r.steps {
		if !s.Watermark {
			counts[s.Side][s.verdict]++
		}
	}
	stats := r.runner.Stats()
	for side, in := range [2]join.InputStats{stats.Left, stats.Right} {
		counted := [...]int64{
			join.Accepted: in.Accepted, join.Late: in.Late, join.Future: in.Future,
			join.Outside: in.Outside, join.Overflow: in.Overflow,
		}
		if counted != counts[side] || stats.Results != int64(len(r.results)) {
			return fmt.Errorf("after %d results and the %v verdicts %v, Stats is %+v",
				len(r.results), window.Side(side), counts[side][1:], stats)
		}
	}
	return nil
}

func (r *recording[L, R, K, Out]) nothingLeft() error {
	if s := r.runner.Stats(); s.Keys != 0 || s.Rows != 0 || s.Timers != 0 {
		return fmt.Errorf("%d keys, %d rows and %d timers remain", s.Keys, s.Rows, s.Timers)
	}
	return nil
}

var errRefused = errors.New("a limit or the filter refuses one of the key's events")

// eachKey has replay compute each key's results from its accepted events, and compares them with the recorded results.
// It replays one key at a time, so that MaxKeys cannot refuse an event.
func (r *recording[L, R, K, Out]) eachKey(replay func([]Step[L, R, K]) ([]result[K, Out], error)) error {
	var keys []K
	events, results := map[K][]played[L, R, K, Out]{}, map[K][]result[K, Out]{}
	for _, s := range r.steps {
		if s.verdict == join.Accepted {
			if events[s.Key] == nil {
				keys = append(keys, s.Key)
			}
			events[s.Key] = append(events[s.Key], s)
		}
	}
	for _, res := range r.results {
		results[res.At.Key] = append(results[res.At.Key], res)
	}
	check := func(key K) error {
		var got []result[K, Out]
		for batch := range r.batches(events[key]) {
			more, err := replay(batch)
			if err != nil {
				return err
			}
			got = append(got, more...)
		}
		return sameInAnyOrder(results[key], got, r.opts)
	}
	for _, key := range keys {
		if err := check(key); err != nil && !errors.Is(err, errRefused) {
			return err
		}
	}
	return nil
}

// batches yields lists of events whose joins, taken together, must give the results of one key's accepted events.
// Usually there is one list, of all the events. Under a table, each version that comes behind the watermark
// splits off another: the left rows that were settled by then, with only the versions that had arrived.
func (r *recording[L, R, K, Out]) batches(events []played[L, R, K, Out]) iter.Seq[[]Step[L, R, K]] {
	info := r.join.Info()
	table, grace := info.Window.Shape() == window.Versions, info.Options.Filter.Grace()
	return func(yield func([]Step[L, R, K]) bool) {
		var open []Step[L, R, K] // the events so far, less the left rows that have been yielded
		for _, e := range events {
			frontier := e.before.Watermark.Sub(grace)
			settled := func(s Step[L, R, K]) bool { return s.Side == window.Left && s.Time < frontier }
			waiting := func(s Step[L, R, K]) bool { return s.Side == window.Left && s.Time >= frontier }
			if table && e.Time < frontier && slices.ContainsFunc(open, settled) {
				if !yield(slices.DeleteFunc(slices.Clone(open), waiting)) {
					return
				}
				open = slices.DeleteFunc(open, settled)
			}
			open = append(open, e.Step)
		}
		yield(open)
	}
}

// taken returns an error unless an event that was accepted before is accepted now, at the watermark Min.
func taken[L, R any, K comparable](s Step[L, R, K], verdict join.Verdict, err error) error {
	switch {
	case err != nil || verdict == join.Accepted:
		return err
	case verdict == join.Outside:
		return fmt.Errorf("%#v was accepted, and is now outside the window", s)
	}
	return errRefused
}

// asBatch joins the events, latest first, with no watermark before the end.
func (r *recording[L, R, K, Out]) asBatch(events []Step[L, R, K]) ([]result[K, Out], error) {
	if info := r.join.Info(); info.Rule != "fold" && info.Window.Shape() != window.Current {
		// Of events with equal times the order may matter, so the sort is stable.
		slices.SortStableFunc(events, func(a, b Step[L, R, K]) int { return stdcmp.Compare(b.Time, a.Time) })
	}
	batch := newRun(r.join)
	for _, s := range events {
		verdict, err := batch.play(s)
		if err := taken(s, verdict, err); err != nil {
			return nil, err
		}
	}
	err := batch.runner.Drain(context.Background())
	return batch.results, err
}

// A timerList is a scheduler for a single key. It only notes the times.
type timerList[K comparable] []window.Time

func (l *timerList[K]) Schedule(_ context.Context, _ K, t watermark.Timer) error {
	*l = append(*l, t.At)
	return nil
}

// withLateTimers joins one key's events on a Host that fires no timer before the end, and then fires each twice.
func (r *recording[L, R, K, Out]) withLateTimers(events []Step[L, R, K]) ([]result[K, Out], error) {
	ctx, j := context.Background(), r.join
	var timers timerList[K]
	var late run[L, R, K, Out]
	h := join.NewHost(j.NewStore(), &timers, late.emit)
	for _, s := range events {
		var verdict join.Verdict
		var err error
		if s.Side == window.Left {
			verdict, err = j.OnLeft(ctx, h, s.Key, s.Time, s.Left)
		} else {
			verdict, err = j.OnRight(ctx, h, s.Key, s.Time, s.Right)
		}
		if err := taken(s, verdict, err); err != nil {
			return nil, err
		}
	}
	h.Watermark = window.Max
	for _, at := range slices.Repeat(timers, 2) {
		if err := j.OnTimer(ctx, h, events[0].Key, at); err != nil {
			return nil, err
		}
	}
	return late.results, nil
}
