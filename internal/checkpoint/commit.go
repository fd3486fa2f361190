package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state"
)

// A Committer commits the state of some Runners. Prepare is for one goroutine at a time, and Write for any.
type Committer struct {
	backend         state.Backend
	disk            state.Disk // the backend, if the Runners keep their keys there
	parts           []*Part
	members         int // of all parts
	contents        *wire.Type
	positionType    []string
	manifestRecords int
	batch           Batch // the Committer's own records: the manifest, and what a migration deletes
	err             error // of a Stage, after which the disk's working records are unknown

	mu       sync.Mutex
	prepared uint64  // the number of the last Snapshot
	layers   []layer // the changes that are not known to be durable, oldest first; none on a disk

	writing sync.Mutex
	tried   uint64 // the last Snapshot whose write has begun
	durable uint64 // the last whose write has succeeded
}

// A layer is records that belong to a Snapshot and to all later ones.
type layer struct {
	snapshot uint64
	records  []state.Record
}

// A Snapshot is a commit that has been prepared.
type Snapshot struct {
	c      *Committer
	number uint64
	frozen state.Frozen // on a disk
}

func newCommitter(backend state.Backend, parts []*Part, positionType []string) (*Committer, error) {
	contents, err := wire.New(reflect.TypeFor[Contents](), nil)
	c := &Committer{backend: backend, parts: parts, contents: contents, positionType: positionType}
	c.disk, _ = backend.(state.Disk)
	for i, p := range parts {
		p.place = i
		c.members += len(p.Members)
		if slices.ContainsFunc(p.Members, func(r Runner) bool { return !r.CanCache() }) {
			c.disk = nil
		}
	}
	return c, err
}

// Prepare encodes what has changed, and the manifest. If it fails, what it has encoded so far is part of the next
// Snapshot.
func (c *Committer) Prepare(ctx context.Context, position []byte) (*Snapshot, error) {
	// A migration's deletions must come before whatever the Runners write.
	if err := c.stage(ctx); err != nil {
		return nil, err
	}
	contents := Contents{PositionType: c.positionType}
	for _, p := range c.parts {
		if p.Drop {
			continue
		}
		j, err := c.flush(ctx, p)
		if err != nil {
			return nil, fmt.Errorf("in %s, %w", p.label(), err)
		}
		contents.Joins = append(contents.Joins, j)
	}
	var w wire.Writer
	w.Uint(Version)
	w.Value(c.contents, unsafe.Pointer(&contents))
	w.Bytes(position)
	if w.Err != nil {
		return nil, w.Err
	}
	c.manifestRecords = c.batch.Put([]byte{manifestKind}, 0, w.Buf, c.manifestRecords)
	if err := c.stage(ctx); err != nil {
		return nil, err
	}
	s := &Snapshot{c: c}
	if c.disk != nil {
		var err error
		s.frozen, err = c.disk.Freeze(ctx)
		if err != nil {
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prepared++
	s.number = c.prepared
	return s, nil
}

func (c *Committer) flush(ctx context.Context, p *Part) (Join, error) {
	j := p.Join
	if c.disk == nil {
		j.Timers = ""
	}
	for _, member := range p.Members {
		records, progress, err := member.Flush(ctx)
		if err != nil {
			return j, err
		}
		c.addLayer(records)
		j.Runners = append(j.Runners, progress)
	}
	return j, nil
}

// stage hands the Committer's own records to the disk, or else to the next Snapshot.
func (c *Committer) stage(ctx context.Context) error {
	records := c.batch.Take()
	if c.disk == nil {
		c.addLayer(records)
	} else if c.err == nil && len(records) > 0 {
		c.err = c.disk.Stage(ctx, records)
	}
	return c.err
}

func (c *Committer) addLayer(records []state.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(records) > 0 {
		c.layers = append(c.layers, layer{c.prepared + 1, records})
	}
}

// takeLayers removes the layers of a Snapshot, and returns them as one.
func (c *Committer) takeLayers(snapshot uint64) (all []state.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.layers) > 0 && c.layers[0].snapshot <= snapshot {
		if all == nil {
			all = c.layers[0].records
		} else {
			all = append(all, c.layers[0].records...)
		}
		c.layers = slices.Delete(c.layers, 0, 1)
	}
	return all
}

// merge returns the last record of each key, in order of key.
func merge(all []state.Record) []state.Record {
	order := commit.Order(all)
	merged := make([]state.Record, len(order))
	for i, place := range order {
		merged[i] = all[place]
	}
	return merged
}

func (c *Committer) putBack(l layer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.layers = slices.Insert(c.layers, 0, l)
}

// A Store stores records in place of the backend's Commit.
type Store = func(iter.Seq2[state.Record, error]) error

// Write makes the Snapshot durable: through store, or through the backend if that is nil.
func (s *Snapshot) Write(ctx context.Context, store Store) error {
	c := s.c
	c.writing.Lock()
	defer c.writing.Unlock()
	switch {
	case s.number <= c.durable && store == nil:
		return nil
	case s.number <= c.durable || s.number < c.tried:
		return errors.New("this Snapshot has been written, or a later one has taken its place")
	}
	c.tried = s.number
	var err error
	if s.frozen != nil {
		err = s.writeFrozen(ctx, store)
	} else {
		err = s.writeLayers(ctx, store)
	}
	if err == nil {
		c.durable = s.number
	}
	return err
}

func (s *Snapshot) writeLayers(ctx context.Context, store Store) (err error) {
	records, written := s.c.takeLayers(s.number), false
	defer func() { // also after a panic
		if !written {
			s.c.putBack(layer{s.number, records})
		}
	}()
	if store == nil {
		records = merge(records)
		err = s.c.backend.Commit(ctx, records)
	} else { // it applies them in order, so they need no sorting
		err = store(func(yield func(state.Record, error) bool) {
			for _, rec := range records {
				if !yield(rec, nil) {
					return
				}
			}
		})
	}
	written = err == nil
	return err
}

func (s *Snapshot) writeFrozen(ctx context.Context, store Store) error {
	if store != nil {
		var readErr error
		err := store(func(yield func(state.Record, error) bool) {
			err := s.frozen.Changes(ctx, func(rec state.Record) error {
				if !yield(rec, nil) {
					return errEnough
				}
				return nil
			})
			if err != nil && !errors.Is(err, errEnough) {
				readErr = err
				yield(state.Record{}, err)
			}
		})
		if err := cmp.Or(err, readErr); err != nil {
			return err
		}
	}
	return s.frozen.Commit(ctx)
}
