package join

import (
	"slices"

	"github.com/streamjoin/streamjoin/window"
)

// A run does not join each event as it reads it. Which input to read next, and what the watermarks are, follow
// from the events' times alone. So the run reads on while events are at hand, and writes down the calls that it owes
// the Runners. That is the plan. A flush makes those calls in the same order, but can fetch the states of many keys
// at once. The run flushes before anything that may block, so no result is later for it.

// planSize is the number of events after which a run flushes even though more are at hand.
const planSize = 256

// A runStep is a part of the plan: a join takes its next few events, and then perhaps a watermark.
type runStep struct {
	stage  *runStage
	events int
	raise  window.Time // Min for none
}

// step returns the step to which a call of the stage's can be added.
func (l *runLoop) step(s *runStage) *runStep {
	if n := len(l.plan); n == 0 || l.plan[n-1].stage != s || l.plan[n-1].raise != window.Min {
		l.plan = append(l.plan, runStep{stage: s, raise: window.Min})
	}
	return &l.plan[len(l.plan)-1]
}

func (l *runLoop) planRaise(s *runStage, w window.Time) { l.step(s).raise = w }

// count notes that an event was read, and flushes if the plan is full.
func (l *runLoop) count() error {
	l.read++
	if l.read < planSize {
		return nil
	}
	return l.flush()
}

// flush carries out the plan.
func (l *runLoop) flush() error {
	plan := l.plan
	l.plan, l.read = l.plan[:0], 0
	for _, c := range l.sleepy {
		c.judge()
	}
	err := l.cancelled()
	for i := 0; i < len(plan) && err == nil; i++ {
		err = plan[i].stage.player.play(plan[i].events, plan[i].raise)
	}
	l.publish()
	return err
}

// A runPlayer is a runBatch, whatever its types.
type runPlayer interface {
	// play joins the next n planned events, and then raises the watermark to w unless that is Min.
	play(n int, w window.Time) error
	// merge is the short way to read a stage's inputs: see runmerge.go.
	merge() error
	// observed returns what a Monitor shows. The lateness is nil until an event has been late.
	observed() (Stats, *[2]Lateness)
}

// A runBatch is a stage's Runner, and the events that are planned for it.
type runBatch[L, R any, K comparable, Out any] struct {
	stage  *runStage
	runner *Runner[L, R, K, Out]
	left   *reader[K, L]
	right  *reader[K, R]

	events []Event[L, R, K]
	// ahead looks at burst, which is the part of events from the index first on.
	first int
	burst []Event[L, R, K]
	ahead lookahead
}

func newRunBatch[L, R any, K comparable, Out any](s *runStage, runner *Runner[L, R, K, Out], left *reader[K, L], right *reader[K, R]) *runBatch[L, R, K, Out] {
	b := &runBatch[L, R, K, Out]{stage: s, runner: runner, left: left, right: right}
	left.join, right.join = runner.Left, runner.Right
	left.plan = func(key K, t window.Time, row *L) { b.add(window.Left, key, t).Left = *row }
	right.plan = func(key K, t window.Time, row *R) { b.add(window.Right, key, t).Right = *row }
	return b
}

// add plans an event, whose row the caller sets.
func (b *runBatch[L, R, K, Out]) add(side window.Side, key K, t window.Time) *Event[L, R, K] {
	b.stage.loop.step(b.stage).events++
	b.events = slices.Grow(b.events, 1)[:len(b.events)+1] // what is left there of an earlier event does no harm
	e := &b.events[len(b.events)-1]
	e.Side, e.Key, e.Time, e.Verdict = side, key, t, 0
	return e
}

func (b *runBatch[L, R, K, Out]) play(n int, w window.Time) error {
	r, ctx := b.runner, b.stage.loop.ctx
	r.engine.begin(ctx)
	for n > 0 {
		if b.ahead.next == len(b.burst) {
			b.first += len(b.burst)
			b.burst = b.events[b.first:min(b.first+len(b.ahead.hashes), len(b.events))]
			r.engine.look(b.burst, &b.ahead)
		}
		// Nobody else can call this Runner, and the run ends at its first error, so it need not be marked as busy.
		from := b.ahead.next
		err := r.engine.takeAhead(b.burst, &b.ahead, min(from+n, len(b.burst)), &r.verdicts)
		n -= b.ahead.next - from
		if last := &b.burst[b.ahead.next-1]; err == nil && last.Verdict != Accepted {
			err = b.reject(last)
		}
		if err != nil {
			return err
		}
	}
	if b.first+b.ahead.next == len(b.events) {
		b.events, b.first, b.burst, b.ahead.next = b.events[:0], 0, nil, 0
	}
	if w == window.Min {
		return nil
	}
	return r.Advance(ctx, w)
}

func (b *runBatch[L, R, K, Out]) reject(e *Event[L, R, K]) error {
	if e.Side == window.Left {
		return b.left.reject(e.Key, e.Time, e.Left, e.Verdict)
	}
	return b.right.reject(e.Key, e.Time, e.Right, e.Verdict)
}

func (b *runBatch[L, R, K, Out]) observed() (Stats, *[2]Lateness) {
	return b.runner.Stats(), b.runner.verdicts.lateness
}
