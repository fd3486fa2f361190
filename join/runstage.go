package join

import (
	"context"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// A runStage is one join of a run, whatever its types. It decides the join's watermark.
type runStage struct {
	loop    *runLoop
	name    string // follows the name of an input or event in an error; "" for the last join
	player  runPlayer
	inputs  [2]*inputClock
	outputs []*inputClock // the inputs that its results are
	filter  WatermarkFilter
	bound   *resultBound

	watermark window.Time // as planned; the Runner has it after the next flush
	future    window.Time // the filter calls this time, and later ones, future at that watermark

	table, followStream bool
	// loading says that the table may still be giving a snapshot, and has a History that could call its rows late.
	loading bool
	// leaves has, by side, the slices, iterators and channels from which a table join's events come.
	leaves [2][]*inputClock

	monitor *Monitor
	wild    [2]int64 // by side, the events that Input.FutureGuard rejected, which the Runner never sees
}

// openStage adds a join and its inputs to a run, after any joins upstream of it. A fault is kept in the loop.
func openStage[L, R any, K comparable, Out any](loop *runLoop, name string, j *Join[L, R, K, Out], left Input[K, L], right Input[K, R], emit func(At[K], Out) error) *runStage {
	runner := NewRunner(j, func(_ context.Context, at At[K], out Out) error { return loop.fail(emit(at, out)) })
	s := &runStage{loop: loop, name: name, watermark: window.Min}
	loop.refuse(runner.err)
	s.player = newRunBatch(s, runner, left.edit().open(s, window.Left), right.edit().open(s, window.Right))
	if loop.err != nil {
		return s
	}
	info := j.Info()
	s.filter, s.followStream, s.monitor = info.Options.Filter, info.Options.FollowStream, j.monitor
	s.future, s.bound = s.filter.Admits(window.Min).End, newResultBound(j.cfg, j.rule.kind)
	if table, ok := info.Window.(interface{ Retention() time.Duration }); ok && info.Window.Shape() == window.Versions {
		s.table, s.loading = true, table.Retention() != window.Forever
		s.leaves = [2][]*inputClock{s.inputs[window.Left].leaves(), s.inputs[window.Right].leaves()}
	}
	loop.stages = append(loop.stages, s)
	return s
}

// leaves returns the input or, if it is a join's results, the inputs from which those come in the end.
func (c *inputClock) leaves() []*inputClock {
	if c.upstream == nil {
		return []*inputClock{c}
	}
	return append(c.upstream.inputs[window.Left].leaves(), c.upstream.inputs[window.Right].leaves()...)
}

// pace marks the inputs that the join waits for.
func (s *runStage) pace() {
	for side, c := range s.inputs {
		switch {
		case s.followStream && window.Side(side) == window.Right:
			// An iterator cannot be asked whether it has something, so it is read in step with the stream after all.
			for _, leaf := range s.leaves[window.Right] {
				leaf.paced = leaf.paced || leaf.kind == fromIterator
			}
		case c.upstream != nil:
			c.upstream.pace()
		default:
			c.paced = true
		}
	}
}

// raise plans to raise the join's watermark if its inputs allow, and passes the results' watermark on.
func (s *runStage) raise() error {
	to := min(s.inputs[window.Left].watermark, s.inputs[window.Right].watermark)
	if s.table {
		to = s.tableWatermark()
	}
	if to <= s.watermark {
		return nil
	}
	s.raiseTo(to)
	for _, c := range s.outputs {
		if c.ended {
			continue
		}
		c.watermark = earlierBy(s.bound.at(to), c.earlier)
	}
	if to != window.Max || !s.followStream {
		return nil
	}
	err := s.loop.flush() // the versions that are planned still count
	s.inputs[window.Right].abandon()
	return err
}

func (s *runStage) raiseTo(w window.Time) {
	s.watermark, s.future = w, s.filter.Admits(w).End
	s.loop.planRaise(s, w)
}

// tableWatermark returns the watermark that the inputs of a table join allow.
func (s *runStage) tableWatermark() window.Time {
	stream, table := s.inputs[window.Left].watermark, s.inputs[window.Right].watermark
	first, last, idle := window.Max, window.Min, false
	for _, c := range s.leaves[window.Left] {
		first, last, idle = min(first, c.earliest), max(last, c.latest), idle || c.idle
	}
	if s.followStream {
		table = window.Max
		for _, c := range s.leaves[window.Right] {
			if c.kind == fromIterator {
				table = min(table, c.watermark)
			}
		}
		if stream == window.Max && (table > last || last == window.Min) {
			return window.Max // no later version can matter
		}
	}
	// Until the table has passed the stream's first event no result is due, and a watermark could only make the
	// older rows of a snapshot late. An idle stream may have no first event for long, and old versions must go meanwhile.
	s.loading = s.loading && table <= first && table != window.Max && !idle
	if s.loading {
		return window.Min
	}
	return min(stream, table)
}

// abandon ends an input that its join needs no more, and the join upstream if no other input needs that.
func (c *inputClock) abandon() {
	c.end()
	up := c.upstream
	if up == nil || slices.ContainsFunc(up.outputs, func(out *inputClock) bool { return !out.ended }) {
		return
	}
	up.watermark = window.Max // so that it is never raised again
	up.inputs[window.Left].abandon()
	up.inputs[window.Right].abandon()
}
