package join

import (
	"context"
	"fmt"

	"github.com/streamjoin/streamjoin/window"
)

// A reader is an Input in use. It takes the events of a source for one side of one join.
type reader[K comparable, T any] struct {
	inputClock
	keep       func(T) bool
	keyBy      func(T) K
	onRejected func(T, Verdict) error

	from  *source[K, T]
	stage *runStage
	side  window.Side
	// plan adds an event to the run's plan. join gives one to the Runner at once.
	plan func(K, window.Time, *T)
	join func(context.Context, K, window.Time, T) (Verdict, error)
}

// open checks the input, and attaches a reader of it to its source. A fault is kept in the loop.
func (in *inputSpec[K, T]) open(stage *runStage, side window.Side) *reader[K, T] {
	r := &reader[K, T]{
		inputClock: newInputClock(in.kind, in.inputTiming),
		keep:       in.keep, keyBy: in.keyBy, onRejected: in.onRejected, stage: stage, side: side,
	}
	r.plain = in.share == nil && in.keep == nil && in.keyBy == nil
	stage.inputs[side] = &r.inputClock
	loop, name := stage.loop, fmt.Sprintf("the %v input%s", side, stage.name)
	if fault := in.fault(); fault != "" {
		loop.refuse(fmt.Errorf("join: %s%s", name, fault))
		return r
	}
	s := in.source(loop, name)
	s.readers = append(s.readers, r)
	r.from, r.source, r.upstream = s, s, s.upstream
	if in.snapshot != nil {
		s.addSnapshot(in.snapshot, r)
	}
	if r.upstream == nil {
		loop.clocks = append(loop.clocks, &r.inputClock)
	} else {
		r.upstream.outputs = append(r.upstream.outputs, &r.inputClock)
	}
	return r
}

// take plans an event, and moves the input's clock.
func (r *reader[K, T]) take(key K, t window.Time, row *T) error {
	return r.offer(key, t, row, !r.note(t, r.stage.future))
}

// offer plans an event that passes the input's Where, or rejects it if it is wild.
func (r *reader[K, T]) offer(key K, t window.Time, row *T, wild bool) error {
	if r.keep != nil && !r.keep(*row) {
		return nil
	}
	if r.keyBy != nil {
		key = r.keyBy(*row)
	}
	if wild {
		return r.rejectWild(key, t, row)
	}
	r.plan(key, t, row)
	return nil
}

// rejectWild rejects an event that fails the input's FutureGuard.
func (r *reader[K, T]) rejectWild(key K, t window.Time, row *T) error {
	if err := r.stage.loop.flush(); err != nil { // the results of earlier events come first
		return err
	}
	r.stage.wild[r.side]++
	return r.reject(key, t, *row, Future)
}

// takeResult joins a result of the join upstream, whose own time was made. It is not planned, because results come
// while the plan is carried out, and so are in their turn already.
func (r *reader[K, T]) takeResult(key K, t, made window.Time, row T) error {
	if r.keep != nil && !r.keep(row) {
		return nil
	}
	if r.keyBy != nil {
		key = r.keyBy(row)
	}
	if t < made.Sub(r.earlier) {
		return tooEarly(fmt.Sprintf("the %v input%s", r.side, r.stage.name), "Input", key, t, made, r.earlier)
	}
	verdict, err := r.join(r.stage.loop.ctx, key, t, row)
	if err != nil || verdict == Accepted {
		return err
	}
	return r.reject(key, t, row, verdict)
}

// reject gives an event that was not accepted to the input's handler, or else returns the error that ends the run.
func (r *reader[K, T]) reject(key K, t window.Time, row T, verdict Verdict) error {
	if r.onRejected != nil {
		r.stage.loop.publish()
		return r.onRejected(row, verdict)
	}
	see := "Input.OnRejected"
	switch {
	case verdict != Late || r.upstream != nil:
	case r.stage.table && r.side == window.Right:
		see = "Table.History, Input.Snapshot and " + see
	default:
		see = "Input.Disorder and " + see
	}
	return fmt.Errorf("join: the %v event%s with key %v at %v was rejected as %v; see %s", r.side, r.stage.name, key, t, verdict, see)
}
