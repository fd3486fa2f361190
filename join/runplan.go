package join

import "github.com/streamjoin/streamjoin/window"

// A run does not join each event as it reads it. Which input to read next, and what the watermarks are, follow
// from the events' times alone. So the run reads on while events are at hand, and writes down the calls that it owes
// the Runners. That is the plan. A flush makes those calls in the same order, but can tell a Runner which keys
// come next. The run flushes before anything that may block, so no result is later for it.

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
	stats() Stats
}

// A runBatch is a stage's Runner, and the events that are planned for it.
type runBatch[L, R any, K comparable, Out any] struct {
	stage  *runStage
	runner *Runner[L, R, K, Out]
	left   *reader[K, L]
	right  *reader[K, R]

	events []Event[L, R, K]
	// The events before played are joined, and the Runner has been told the keys of those before expected.
	played, expected int
	keys             []K
}

// maxExpected is the number of keys that Runner.expect takes.
const maxExpected = 64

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
	b.events = append(b.events, Event[L, R, K]{})
	e := &b.events[len(b.events)-1]
	e.Side, e.Key, e.Time = side, key, t
	return e
}

func (b *runBatch[L, R, K, Out]) play(n int, w window.Time) error {
	for range n {
		if b.played == b.expected {
			b.expect()
		}
		b.played++
		if err := b.join(&b.events[b.played-1]); err != nil {
			return err
		}
	}
	if b.played == len(b.events) {
		b.events, b.played, b.expected = b.events[:0], 0, 0
	}
	if w == window.Min {
		return nil
	}
	return b.runner.Advance(b.stage.loop.ctx, w)
}

// expect tells the Runner the next keys. One key alone would be needed before the hint could help.
func (b *runBatch[L, R, K, Out]) expect() {
	b.expected = min(b.played+maxExpected, len(b.events))
	if b.expected-b.played == 1 {
		return
	}
	b.keys = b.keys[:0]
	for i := b.played; i < b.expected; i++ {
		b.keys = append(b.keys, b.events[i].Key)
	}
	b.runner.expect(b.keys)
}

func (b *runBatch[L, R, K, Out]) join(e *Event[L, R, K]) (err error) {
	if e.Side == window.Left {
		e.Verdict, err = b.runner.Left(b.stage.loop.ctx, e.Key, e.Time, e.Left)
	} else {
		e.Verdict, err = b.runner.Right(b.stage.loop.ctx, e.Key, e.Time, e.Right)
	}
	if err != nil || e.Verdict == Accepted {
		return err
	}
	return b.reject(e)
}

func (b *runBatch[L, R, K, Out]) reject(e *Event[L, R, K]) error {
	if e.Side == window.Left {
		return b.left.reject(e.Key, e.Time, e.Left, e.Verdict)
	}
	return b.right.reject(e.Key, e.Time, e.Right, e.Verdict)
}

func (b *runBatch[L, R, K, Out]) stats() Stats { return b.runner.Stats() }
