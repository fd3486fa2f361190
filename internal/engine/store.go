package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// This file is the one way to a user's store, for a Runner and for a Host.

// A Store is a user's [state.Store], with keys by their addresses.
type Store interface {
	Load(ctx context.Context, key Key, create bool, fresh func() state.Value) (state.Value, error)
	Save(ctx context.Context, key Key, v state.Value) error
	Delete(ctx context.Context, key Key) error
	// Expect notes a key that may be loaded soon, and Prefetch names those to a store that gains from it.
	Expect(key Key)
	Prefetch(ctx context.Context) error
}

// A presence is what the caller knows of whether a key holds state. A Host knows nothing.
type presence uint8

const (
	unknown presence = iota
	absent
	present
)

var errStoreNotEmpty = errors.New("a Runner's store must be empty at the start, as the timers of earlier state are " +
	"lost: clear it, and use Restore to carry state over a restart")

// A loaded is a key's value from a store.
type loaded struct {
	*operator.Value // nil if the store has none
	asStored        state.Value
}

// load returns a key's value, and checks that the store agrees with the caller on whether the key holds state.
func (c *Call) load(key Key, expected presence, create bool) (loaded, error) {
	d := c.def
	stored, err := c.store.Load(c.Ctx, key, create, d.fresh)
	if err != nil {
		return loaded{}, fmt.Errorf("join: load state: %w", err)
	}
	if stored == nil && !create && d.bare && expected == present { // a store need not keep a zero accumulator
		stored = d.fresh()
	}
	v := loaded{operator.Unwrap(d.op, stored), stored}
	switch {
	case v.Value == nil && (stored != nil || create):
		return v, fmt.Errorf("join: the store returned %T, which is not this join's state", stored)
	case expected == present && !d.bare && (v.Value == nil || d.op.Empty(v.State)):
		return v, fmt.Errorf("join: the store has lost the state of key %v", d.Keys.Copy(key))
	case expected == absent && v.Value != nil && !d.op.Empty(v.State):
		return v, fmt.Errorf("join: the store holds state for key %v that this Runner did not put there: %w",
			d.Keys.Copy(key), errStoreNotEmpty)
	}
	return v, nil
}

// save tells the store what an operator has done to the value of c.Key.
func (c *Call) save(v loaded, outcome operator.Outcome) (err error) {
	if outcome&operator.Empty != 0 {
		err = c.store.Delete(c.Ctx, c.Key)
	} else if outcome&operator.Changed != 0 {
		err = c.store.Save(c.Ctx, c.Key, v.asStored)
	}
	if err != nil {
		return fmt.Errorf("join: save state: %w", err)
	}
	return nil
}

// addStored gives the state of c.Key the event that c has admitted. The results are held back, for the caller to
// release. After an error they are gone, and the store has left the key as it was.
func (c *Call) addStored(expected presence, side window.Side, row operator.Row) (operator.Outcome, error) {
	v, err := c.load(c.Key, expected, !c.def.Config.AddsNothing(side, row))
	if err != nil {
		return 0, err
	}
	if v.Value == nil { // the key has no state and gets none, so the store has nothing more to do
		c.HoldLimit = holdAll
		return c.def.op.Add(&c.Call, c.def.noState, side, row), nil
	}
	rows, unarmed := c.Added, c.ListsTimers && c.def.bare && v.Unarmed()
	c.HoldLimit, c.Wake = holdAll, window.Max
	outcome := c.def.op.Add(&c.Call, v.State, side, row)
	if c.ListsTimers {
		v.NoteTimers(&c.Call, c.def.bare, unarmed)
	}
	if err := c.save(v, outcome); err != nil {
		c.Added = rows
		c.held.Discard()
		return 0, err
	}
	return outcome, nil
}

// fireStored closes what is due by now in the state of c.Key, and emits the results. Unless the host lists its timers,
// it also returns when the rest is next due.
func (c *Call) fireStored(expected presence, now window.Time) (outcome operator.Outcome, due window.Time, err error) {
	v, err := c.load(c.Key, expected, false)
	if err != nil || v.Value == nil {
		return 0, 0, err
	}
	c.HoldLimit = HoldSome
	if c.ListsTimers {
		outcome = c.def.op.Fire(&c.Call, v.State, v.Closing(now))
	} else {
		outcome, due = c.fire(v.State, now)
	}
	if c.err != nil {
		return 0, 0, c.err
	}
	if err := c.save(v, outcome); err != nil {
		return 0, 0, err
	}
	return outcome, due, c.release()
}

func (c *Call) prefetch() error {
	if err := c.store.Prefetch(c.Ctx); err != nil {
		return fmt.Errorf("join: prefetch state: %w", err)
	}
	return nil
}
