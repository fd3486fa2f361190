package join

import (
	"errors"
	"fmt"

	"github.com/streamjoin/streamjoin/internal/keyspace"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// This file has the ways of a Runner whose states are in a user's store. Its keyspace still has the keys and their timers.

// storeLookahead is how many keys a store is told of at once.
const storeLookahead = 256

var errStoreNotEmpty = errors.New("a Runner's store must be empty at the start, as the timers of earlier state are lost: " +
	"clear it, and use Restore to carry state over a restart")

// tellStore names the keys in e.next to a store that gains from it.
func (e *engine[L, R, K, Out]) tellStore() error {
	prefetcher, ok := e.store.(state.Prefetcher[K])
	if !ok || len(e.next) == 0 {
		return nil
	}
	if err := prefetcher.Prefetch(e.call.ctx, e.next); err != nil {
		return fmt.Errorf("join: prefetch state: %w", err)
	}
	return nil
}

// Expect implements keyspace.Model.
func (e *engine[L, R, K, Out]) Expect(refs []keyspace.Ref) error {
	e.next = e.next[:0]
	for _, ref := range refs {
		if entry := e.space.At(ref); !entry.Vacant() {
			e.next = append(e.next, *keyspace.Key[K](entry))
		}
	}
	return e.tellStore()
}

// loadStored returns a key's value, and checks that the store agrees with the Runner on whether the key holds state.
func (e *engine[L, R, K, Out]) loadStored(key *K, held, create bool) (loaded, error) {
	v, err := load(e.call.ctx, e.values, e.store, key, create)
	if err != nil {
		return v, err
	}
	if v.value == nil && e.values.bare { // a store need not keep a zero accumulator
		v.asStored = e.values.fresh()
		v.value = operator.Unwrap(e.op, v.asStored)
	}
	switch isEmpty := v.value == nil || e.op.Empty(v.value.State); {
	case held && isEmpty && !e.values.bare:
		return v, fmt.Errorf("join: the store has lost the state of key %v", *key)
	case !held && !isEmpty:
		return v, fmt.Errorf("join: the store holds state for key %v that this Runner did not put there: %w", *key, errStoreNotEmpty)
	}
	return v, nil
}

func (e *engine[L, R, K, Out]) takeStored(side window.Side, key *K, t window.Time, left *L, right *R) (Verdict, error) {
	verdict, err := e.tryStored(side, key, t, left, right)
	if !errors.Is(err, state.ErrFull) || e.call.err != nil {
		return verdict, err
	}
	freed, err := e.cleanUpExactly()
	if err != nil {
		return 0, err
	}
	if !freed {
		return Overflow, nil
	}
	return e.takeStored(side, key, t, left, right)
}

func (e *engine[L, R, K, Out]) tryStored(side window.Side, key *K, t window.Time, left *L, right *R) (Verdict, error) {
	c := e.call
	c.turnTo(key)
	if verdict, err := e.cfg.Admit(&c.Call, side, t); Verdict(verdict) != Accepted {
		return Verdict(verdict), err
	}
	ref, entry, err := e.keys.Open(key, e.keys.Hash(key))
	if err != nil {
		return 0, err
	}
	held, rows := !entry.Vacant(), c.Added
	if !held && e.space.Full(e.maxKeys) {
		return e.settle(ref, entry, operator.Full|operator.Empty)
	}
	var outcome operator.Outcome
	v, err := e.loadStored(key, held, true)
	if err == nil {
		c.holdLimit = holdAll
		outcome = c.apply(e.op, v.value.State, side, left, right)
		err = save(c.ctx, e.store, key, v.asStored, outcome)
	}
	if err != nil { // the store has left the key as it was
		c.Added = rows
		c.discard()
		if !held {
			e.space.Remove(ref, entry)
		}
		return 0, err
	}
	verdict, err := e.settle(ref, entry, outcome)
	if err == nil {
		err = c.release()
	}
	if err != nil {
		return 0, err
	}
	return verdict, nil
}

// cleanUpExactly ends lazy clean-up, the first time that the store is full, and reports whether that has freed anything.
// No event may be refused for the sake of rows that have closed.
func (e *engine[L, R, K, Out]) cleanUpExactly() (freed bool, err error) {
	c := e.call
	if c.Exact || !e.values.traits.Lazy {
		return false, nil
	}
	c.Exact = true
	rows := c.Added
	err = e.space.Resident(func(ref keyspace.Ref, entry *keyspace.Entry) error {
		v, err := e.loadStored(keyspace.Key[K](entry), true, false)
		if err != nil {
			return err
		}
		return e.space.Hasten(ref, entry, e.op.Due(&c.Call, v.value.State))
	})
	if err == nil {
		err = e.fireDue()
	}
	return c.Added != rows, err
}

func (e *engine[L, R, K, Out]) fireStored(key *K, now window.Time) (outcome operator.Outcome, due window.Time, err error) {
	c := e.call
	v, err := e.loadStored(key, true, false)
	if err != nil {
		return 0, 0, err
	}
	c.holdLimit = holdSome
	outcome, due = e.fireState(v.value.State, now)
	if c.err != nil {
		return 0, 0, c.err
	}
	if err := save(c.ctx, e.store, key, v.asStored, outcome); err != nil {
		return 0, 0, err
	}
	return outcome, due, c.release()
}

// stateOf returns the state of a key that holds some, wherever it is. The caller must not change it.
func (e *engine[L, R, K, Out]) stateOf(entry *keyspace.Entry) (operator.State, error) {
	if e.store == nil {
		return e.space.State(entry), nil
	}
	v, err := e.loadStored(keyspace.Key[K](entry), true, false)
	if err != nil {
		return nil, err
	}
	return v.value.State, nil
}
