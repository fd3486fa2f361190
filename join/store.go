package join

import (
	"context"
	"fmt"

	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/state"
)

// values makes and recognises the values in which a StateStore holds an operator's states.
type values struct {
	states operator.Operator
	traits operator.Traits
	bare   bool // a state is nothing but an accumulator
	fresh  func() state.Value
}

func newValues(states operator.Operator) *values {
	m := &values{states: states, traits: states.Traits()}
	m.bare = m.traits.Layout == operator.BareLayout
	m.fresh = func() state.Value { return m.present(new(operator.BareValue)) }
	return m
}

// present returns v as a store is to see it. Only a bare accumulator is a state.RowValue.
func (m *values) present(v *operator.BareValue) state.Value {
	operator.Unwrap(m.states, v)
	if m.bare {
		return v
	}
	return &v.Value
}

// memoryStore is a state.Memory whose values know their operator, which they need to encode themselves.
type memoryStore[K comparable] struct {
	*state.Memory[K, operator.BareValue, *operator.BareValue]
	values *values
}

func (s *memoryStore[K]) Load(ctx context.Context, key K, create bool, fresh func() state.Value) (state.Value, error) {
	v, err := s.Memory.Load(ctx, key, create, fresh)
	if v == nil {
		return nil, err
	}
	return s.values.present(v.(*operator.BareValue)), nil
}

// A loaded is a key's value from a store.
type loaded struct {
	value    *operator.Value // nil if the store has none
	asStored state.Value
}

func load[K comparable](ctx context.Context, m *values, store StateStore[K], key *K, create bool) (loaded, error) {
	v, err := store.Load(ctx, *key, create, m.fresh)
	if err != nil {
		return loaded{}, fmt.Errorf("join: load state: %w", err)
	}
	own := operator.Unwrap(m.states, v)
	if own == nil && (v != nil || create) {
		return loaded{}, fmt.Errorf("join: the store returned %T, which is not this join's state", v)
	}
	return loaded{own, v}, nil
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
