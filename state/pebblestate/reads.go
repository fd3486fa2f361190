package pebblestate

// Reading the engine's records.

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"

	"github.com/streamjoin/streamjoin/internal/commit"
)

// A seeker is an iterator that is kept from one get to the next. That is faster than Pebble's Get, which opens each
// table anew and does not use the filters of the lowest level. It sees only the tables of its generation.
type seeker struct {
	*pebble.Iterator
	generation uint64
}

// get appends the value of a record to dst.
func (e *engine) get(dst, key []byte) ([]byte, error) {
	s, err := e.seeker()
	if err != nil {
		return dst, e.explain(err)
	}
	if s.SeekPrefixGE(key) && bytes.Equal(s.Key(), key) {
		dst = append(dst, s.Value()...)
	}
	return dst, e.explain(e.putBack(s))
}

// putBack keeps a seeker for the next read, unless it has failed, and returns its error.
func (e *engine) putBack(s seeker) error {
	err := s.Error()
	e.mu.Lock()
	keep := err == nil && s.generation == e.generation.Load()
	if keep {
		e.seekers = append(e.seekers, s)
	}
	e.mu.Unlock()
	if !keep {
		_ = s.Close()
	}
	return err
}

func (e *engine) seeker() (seeker, error) {
	generation := e.generation.Load()
	var s seeker
	e.mu.Lock()
	if n := len(e.seekers); n > 0 {
		s, e.seekers = e.seekers[n-1], e.seekers[:n-1]
	}
	e.mu.Unlock()
	if s.Iterator != nil {
		if s.generation == generation {
			return s, nil
		}
		_ = s.Close()
	}
	it, err := e.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	return seeker{it, generation}, err
}

// retire starts a generation, and closes the seekers, which would keep old tables from being deleted.
func (e *engine) retire() {
	e.generation.Add(1)
	e.mu.Lock()
	idle := e.seekers
	e.seekers = nil
	e.mu.Unlock()
	for _, s := range idle {
		_ = s.Close()
	}
}

// A cursor is a Pebble iterator whose errors name their cause. It is at its first record from the start.
type cursor struct {
	seeker
	engine *engine
	lent   bool // it is one of the engine's seekers
}

// cursor returns a cursor on the records from from up to to. The caller closes it.
func (e *engine) cursor(from, to []byte) (cursor, error) {
	var end [255]byte
	if len(from) > 0 && commit.NameLen(from) == len(from) && bytes.Equal(to, commit.AppendPrefixEnd(end[:0], from)) {
		s, err := e.seeker() // The records have one prefix, so the filters rule out most tables.
		if err != nil {
			return cursor{}, e.explain(err)
		}
		s.SeekPrefixGE(from)
		return cursor{s, e, true}, nil
	}
	if len(from) == 0 {
		from = nil
	}
	it, err := e.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return cursor{}, e.explain(err)
	}
	it.First()
	return cursor{seeker{Iterator: it}, e, false}, nil
}

func (c cursor) err() error { return c.engine.explain(c.Error()) }

// close would only repeat err.
func (c cursor) close() {
	if c.lent {
		_ = c.engine.putBack(c.seeker)
	} else {
		_ = c.Close()
	}
}
