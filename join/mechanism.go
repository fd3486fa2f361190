package join

import (
	"context"
	"fmt"

	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// A mechanism is a join's operator, with the type of its state hidden.
type mechanism[L, R any, K comparable, Out any] interface {
	newEngine(c *call[L, R, K, Out], opts RunnerOptions[K]) engine[L, R, K]

	// These serve a Host.
	newStore(maxKeys int) StateStore[K]
	hostEvent(c *call[L, R, K, Out], store StateStore[K], side window.Side) (Verdict, error)
	hostTimer(c *call[L, R, K, Out], store StateStore[K], at window.Time) error
}

func buildPairs[L, R any, K comparable, Out any](j *Join[L, R, K, Out]) (mechanism[L, R, K, Out], []storedType) {
	if j.cfg.Family == operator.Grouping {
		return buildGroups(j)
	}
	rule, types := j.operatorRule()
	return newMachine[K, Out](operator.NewLines(j.cfg, rule)), types
}

func buildGroups[L, R any, K comparable, Out any](j *Join[L, R, K, Out]) (mechanism[L, R, K, Out], []storedType) {
	rule, types := j.operatorRule()
	return newMachine[K, Out](operator.NewGroups(j.cfg, rule)), types
}

func (j *Join[L, R, K, Out]) operatorRule() (operator.Rule[L, R], []storedType) {
	left, leftType := storedAs[L]("left row", j.opts.Codecs)
	right, rightType := storedAs[R]("right row", j.opts.Codecs)
	return operator.Rule[L, R]{Kind: j.rule.kind, Where: j.rule.where, Deletes: j.rule.deletes, Left: left, Right: right}, []storedType{leftType, rightType}
}

func buildFold[L, R any, K comparable, Out, A any](j *Join[L, R, K, Out], f operator.Folder[L, R, A]) (mechanism[L, R, K, Out], []storedType) {
	var accumulator storedType
	f.Stored, accumulator = storedAs[A]("accumulator", j.opts.Codecs)
	if j.cfg.Anchored {
		return newMachine[K, Out](operator.NewBare(j.cfg, f)), []storedType{accumulator}
	}
	return newMachine[K, Out](operator.NewFolds(j.cfg, f)), []storedType{accumulator}
}

// A machine is the mechanism of an operator whose states are of type S.
type machine[L, R any, K comparable, Out, S any] struct {
	op     operator.Operator[L, R, S]
	traits operator.Traits
	bare   bool // a state is nothing but an accumulator
	fresh  func() state.Value
}

func newMachine[K comparable, Out, L, R, S any](op operator.Operator[L, R, S]) *machine[L, R, K, Out, S] {
	m := &machine[L, R, K, Out, S]{op: op, traits: op.Traits()}
	m.bare = m.traits.Layout == operator.BareLayout
	m.fresh = func() state.Value { return m.present(new(operator.BareValue[L, R, S])) }
	return m
}

// present returns v as a store is to see it. Only a bare accumulator is a state.RowValue.
func (m *machine[L, R, K, Out, S]) present(v *operator.BareValue[L, R, S]) state.Value {
	plain := operator.Unwrap(m.op, v)
	if m.bare {
		return v
	}
	return plain
}

// memoryStore is a state.Memory whose values know their operator, which they need to encode themselves.
type memoryStore[K comparable] struct {
	memory[K]
	present func(state.Value) state.Value
}

type memory[K comparable] interface {
	state.Store[K]
	state.Prefetcher[K]
	Len() int
}

func (m *machine[L, R, K, Out, S]) newStore(maxKeys int) StateStore[K] {
	return &memoryStore[K]{
		memory:  state.NewMemory[K, operator.BareValue[L, R, S]](maxKeys),
		present: func(v state.Value) state.Value { return m.present(v.(*operator.BareValue[L, R, S])) },
	}
}

func (s *memoryStore[K]) Load(ctx context.Context, key K, create bool, fresh func() state.Value) (state.Value, error) {
	v, err := s.memory.Load(ctx, key, create, fresh)
	if v == nil {
		return nil, err
	}
	return s.present(v), nil
}

// A loaded is a key's value from a store.
type loaded[L, R, S any] struct {
	value    *operator.Value[L, R, S] // nil if the store has none
	asStored state.Value
}

func (m *machine[L, R, K, Out, S]) load(ctx context.Context, store StateStore[K], key *K, create bool) (loaded[L, R, S], error) {
	v, err := store.Load(ctx, *key, create, m.fresh)
	if err != nil {
		return loaded[L, R, S]{}, fmt.Errorf("join: load state: %w", err)
	}
	own := operator.Unwrap(m.op, v)
	if own == nil && (v != nil || create) {
		return loaded[L, R, S]{}, fmt.Errorf("join: the store returned %T, which is not this join's state", v)
	}
	return loaded[L, R, S]{own, v}, nil
}

// save tells a store what an operator has done to a value.
func save[K comparable](ctx context.Context, store StateStore[K], key *K, v state.Value, outcome operator.Outcome) (err error) {
	if outcome&operator.Empty != 0 {
		err = store.Delete(ctx, *key)
	} else if outcome&operator.Changed != 0 {
		err = store.Save(ctx, *key, v)
	}
	if err != nil {
		return fmt.Errorf("join: save state: %w", err)
	}
	return nil
}

// apply gives the operator an event that c has admitted.
func (m *machine[L, R, K, Out, S]) apply(c *call[L, R, K, Out], s *S, side window.Side, left *L, right *R) operator.Outcome {
	c.Wake = window.Max
	if side == window.Left {
		return m.op.Left(&c.Call, s, left)
	}
	return m.op.Right(&c.Call, s, right)
}

func (m *machine[L, R, K, Out, S]) hostEvent(c *call[L, R, K, Out], store StateStore[K], side window.Side) (Verdict, error) {
	v, err := m.load(c.ctx, store, c.key, true)
	if err != nil {
		return overflowOr(err)
	}
	unarmed := m.bare && v.value.Unarmed()
	outcome := m.apply(c, &v.value.State, side, &c.left, &c.right)
	v.value.NoteTimers(&c.Context, m.bare, unarmed)
	if err := save(c.ctx, store, c.key, v.asStored, outcome); err != nil {
		return overflowOr(err)
	}
	return verdictOf(outcome), nil
}

func (m *machine[L, R, K, Out, S]) hostTimer(c *call[L, R, K, Out], store StateStore[K], at window.Time) error {
	v, err := m.load(c.ctx, store, c.key, false)
	if err != nil || v.value == nil {
		return err
	}
	outcome := m.op.Fire(&c.Call, &v.value.State, v.value.Closing(at))
	if c.err != nil {
		return c.err
	}
	return save(c.ctx, store, c.key, v.asStored, outcome)
}
