package engine

import (
	"context"
	"errors"

	"github.com/streamjoin/streamjoin/internal/keyspace"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/verdict"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// Take implements stage.Join.
func (e *Engine) Take(
	ctx context.Context, side window.Side, key Key, t window.Time, row operator.Row,
) (v verdict.Verdict, err error) {
	if !e.ready || !e.direct {
		return e.takeGuarded(ctx, side, key, t, row)
	}
	e.begin(ctx)
	hash := e.space.Hash(key)
	e.space.FetchOne(hash)
	v, err = e.take(side, key, hash, t, row)
	e.count(side, v, t)
	e.end(err)
	return v, err
}

func (e *Engine) takeGuarded(
	ctx context.Context, side window.Side, key Key, t window.Time, row operator.Row,
) (v verdict.Verdict, err error) {
	err = e.do(ctx, func() (err error) {
		v, err = e.takeAny(side, key, t, row)
		e.count(side, v, t)
		return err
	})
	return v, err
}

// take is the way of an event whose key is ready to be looked up.
func (e *Engine) take(
	side window.Side, key Key, hash table.Hash, t window.Time, row operator.Row,
) (verdict.Verdict, error) {
	c := e.call
	c.setKey(key)
	if v, err := e.cfg.Admit(&c.Call, side, t); v != verdict.Accepted {
		return v, err
	}
	if e.space.OnDisk() {
		if done, err := e.takeOnDisk(side, key, hash, row); err != nil {
			return 0, err
		} else if done {
			return verdict.Accepted, nil
		}
	}
	ref, entry, err := e.space.Open(key, hash)
	var outcome operator.Outcome
	switch {
	case err != nil:
	case entry.Vacant() && e.space.Full(e.def.Settings.MaxKeys) && !e.cfg.AddsNothing(side, row):
		outcome = operator.Full | operator.Empty
	case c.store != nil:
		outcome, err = e.addStored(ref, entry, side, row)
	default:
		c.Wake, c.Birth = window.Max, entry.Birth()
		outcome = e.op.Add(&c.Call, e.space.State(entry), side, row)
		err = c.err
	}
	switch {
	case err != nil:
	case outcome&operator.Empty != 0:
		e.space.Remove(ref, entry)
	case outcome&operator.Changed != 0:
		if outcome&operator.FirstToReport != 0 && !entry.Vacant() {
			e.space.Renew(entry)
		}
		err = e.space.Update(ref, entry, c.Wake)
	}
	if err != nil {
		return 0, err
	}
	return verdictOf(outcome), nil
}

func (e *Engine) addStored(
	ref keyspace.Ref, entry *keyspace.Entry, side window.Side, row operator.Row,
) (operator.Outcome, error) {
	if !entry.Vacant() {
		return e.call.addStored(present, side, row)
	}
	outcome, err := e.call.addStored(absent, side, row)
	if err != nil {
		e.space.Remove(ref, entry)
	}
	return outcome, err
}

// takeAny is the way of an event on an Engine that is not direct.
func (e *Engine) takeAny(side window.Side, key Key, t window.Time, row operator.Row) (verdict.Verdict, error) {
	c := e.call
	key = c.lookupKey(key)
	if key == nil {
		return verdict.Outside, nil
	}
	v, err := e.take(side, key, e.space.Hash(key), t, row)
	switch {
	case c.store != nil && errors.Is(err, state.ErrFull):
		var freed bool
		v = verdict.Overflow
		if freed, err = e.cleanUpExactly(); freed && err == nil {
			return e.takeAny(side, key, t, row)
		}
	case err != nil:
	case c.store != nil:
		err = c.release()
	case e.space.OnDisk():
		err = e.space.Evict()
	}
	if err != nil {
		return 0, err
	}
	return v, nil
}

// cleanUpExactly ends lazy clean-up, the first time that the store is full, and reports whether that has freed
// anything. No event may be refused for the sake of rows that have closed.
func (e *Engine) cleanUpExactly() (freed bool, err error) {
	c := e.call
	if c.Exact || !e.def.traits.Lazy {
		return false, nil
	}
	c.Exact = true
	rows := c.Added
	err = e.space.Resident(func(ref keyspace.Ref, entry *keyspace.Entry) error {
		s, err := e.stateOf(entry)
		if err != nil {
			return err
		}
		return e.space.FireSooner(ref, entry, e.op.Due(&c.Call, s))
	})
	if err == nil {
		err = e.space.Advance(c.Watermark())
	}
	return c.Added != rows, err
}

// stateOf returns the state of a key that holds some, wherever it is. The caller must not change it.
func (e *Engine) stateOf(entry *keyspace.Entry) (operator.State, error) {
	if e.call.store == nil {
		return e.space.State(entry), nil
	}
	v, err := e.call.load(entry.Key(), present, false)
	if err != nil {
		return nil, err
	}
	return v.State, nil
}
