package engine

import (
	"github.com/streamjoin/streamjoin/internal/keyspace"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/window"
)

// A model is an Engine as the keyspace.Model of its keys.
type model Engine

// Fire implements keyspace.Model.
func (e *model) Fire(ref keyspace.Ref, entry *keyspace.Entry, now window.Time) (pause bool, err error) {
	c := e.call
	c.setKey(entry.Key())
	c.Birth = entry.Birth()
	var outcome operator.Outcome
	var due window.Time
	if c.store == nil {
		outcome, due = c.fire(e.space.State(entry), now)
		err = c.err
	} else {
		outcome, due, err = c.fireStored(present, now)
	}
	switch {
	case err != nil:
	case outcome&operator.Empty != 0 || now == window.Max && !c.Paused:
		e.space.Remove(ref, entry)
	default:
		err = e.space.Fired(ref, entry, outcome&operator.Changed != 0, due)
	}
	return c.Pauses(), err
}

// fire closes what is due by now in a state, and returns when the rest is next due.
func (c *Call) fire(s operator.State, now window.Time) (operator.Outcome, window.Time) {
	outcome := c.def.op.Fire(&c.Call, s, now)
	switch {
	case outcome&operator.Empty != 0:
		return outcome, window.Max
	case c.Paused: // the key keeps its turn, so it is the first to fire again
		return outcome, now
	}
	return outcome, max(c.def.op.Due(&c.Call, s), now.Add(1)) // even a window that is not pure must not stop time
}

// Expect implements keyspace.Model.
func (e *model) Expect(refs []keyspace.Ref) error {
	for _, ref := range refs {
		if entry := e.space.At(ref); !entry.Vacant() {
			e.call.store.Expect(entry.Key())
		}
	}
	return e.call.prefetch()
}
