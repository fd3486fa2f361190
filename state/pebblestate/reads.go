package pebblestate

// Reading the engine's records.

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/state"
)

// A seeker is an iterator that is kept from one get to the next. That is faster than Pebble's Get, which opens each
// table anew and does not use the filters of the lowest level. It sees only the tables of its generation.
type seeker struct {
	*pebble.Iterator
	generation uint64
}

// get appends the value of a record to dst.
func (e *engine) get(dst, key []byte) ([]byte, error) {
	err := e.seek(key, func(it *pebble.Iterator) {
		if it.Valid() && bytes.Equal(it.Key(), key) {
			dst = append(dst, it.Value()...)
		}
	})
	return dst, err
}

// isPrefix reports whether a range is that of a key's head and loose rows, which the filters know by one prefix.
func isPrefix(from, to []byte) bool {
	var end [255]byte
	return len(from) > 0 && commit.NameLen(from) == len(from) && bytes.Equal(to, commit.AppendPrefixEnd(end[:0], from))
}

// getAll returns the records that have a prefix.
func (e *engine) getAll(prefix []byte) (records []state.Record, err error) {
	err = e.seek(prefix, func(it *pebble.Iterator) {
		for ; it.Valid(); it.Next() {
			records = append(records, clone(state.Record{Key: it.Key(), Value: it.Value()}))
		}
	})
	return records, err
}

// seek lends read an iterator over the records from a key on that have its prefix.
func (e *engine) seek(key []byte, read func(*pebble.Iterator)) error {
	e.pool.seeking <- struct{}{}
	defer func() { <-e.pool.seeking }()
	s, err := e.seeker()
	if err == nil {
		s.SeekPrefixGE(key)
		read(s.Iterator)
		err = e.putBack(s)
	}
	return e.explain(err)
}

// putBack keeps a seeker for the next read, unless it has failed, and returns its error.
func (e *engine) putBack(s seeker) error {
	err := s.Error()
	e.mu.Lock()
	keep := err == nil && s.generation == e.generation.Load() && e.pool.seekers.Load() < maxSeekers
	if keep {
		e.pool.seekers.Add(1)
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
		e.pool.seekers.Add(-1)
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
	e.pool.seekers.Add(-int32(len(idle)))
	e.mu.Unlock()
	for _, s := range idle {
		_ = s.Close()
	}
}

// scan visits the engine's records with the runs applied to them.
func (e *engine) scan(runs []*run, from, to []byte, visit func(state.Record) error) error {
	if to != nil && bytes.Compare(from, to) >= 0 {
		return nil
	}
	if isPrefix(from, to) {
		records, err := e.getAll(from)
		for r := range merge(append([]*run{newRun(records)}, runs...), from, to) {
			if err == nil && len(r.Value) > 0 {
				err = visit(r)
			}
		}
		return err
	}
	if len(from) == 0 {
		from = nil
	}
	c, err := e.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return e.explain(err)
	}
	defer c.Close() //nolint:errcheck // It would repeat c.Error.
	c.First()
	// upTo visits the engine's records before a key, or all if it is nil, and skips the key's own.
	upTo := func(key []byte) error {
		for ; c.Valid(); c.Next() {
			order := -1
			if key != nil {
				order = bytes.Compare(c.Key(), key)
			}
			if order > 0 {
				break
			}
			if order < 0 {
				if err := visit(state.Record{Key: c.Key(), Value: c.Value()}); err != nil {
					return err
				}
			}
		}
		return e.explain(c.Error())
	}
	for r := range merge(runs, from, to) {
		err := upTo(r.Key)
		if err == nil && len(r.Value) > 0 {
			err = visit(r)
		}
		if err != nil {
			return err
		}
	}
	return upTo(nil)
}
