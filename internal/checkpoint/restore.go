package checkpoint

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state"
)

// A Runner is a join.Runner as a checkpoint sees it. Restore calls Attach, then Restore for each key, and then Resume.
type Runner interface {
	// CanCache reports whether it can leave its keys on a disk.
	CanCache() bool
	Attach(Assignment)
	// Restore takes a key. If moved is set, the key's records are being deleted, and it must be written anew.
	Restore(ctx context.Context, key *StoredKey, moved bool) error
	Resume(ctx context.Context) error
	// Flush returns the records of what has changed since the last Flush. On a disk it stages them itself.
	Flush(ctx context.Context) ([]state.Record, Progress, error)
}

// An Assignment is a Runner's place in a checkpoint.
type Assignment struct {
	Timers   // its join's number, and its own among the shards
	Shards   int
	Progress            // its counts are only of those that are left on the disk, and not given to Restore
	Disk     state.Disk // nil if the Runner keeps all its keys in memory
	Sharers  int        // the number of Runners that share the disk's CacheBytes
}

// A Position is the user's part of a manifest.
type Position struct {
	Type []string
	// Read decodes a stored position if its type allows that, and returns the description to store from now on.
	Read func(data []byte, storedType []string, version int) ([]string, error)
}

// A restorer is one call of Restore.
type restorer struct {
	*Committer
	ctx      context.Context
	position Position
	scanner  Scanner
	sources  map[uint64]*source // by the stored join's number
}

// A source is a stored join, and what becomes of its keys.
type source struct {
	*Join
	part  *Part
	index int  // among the part's sources
	moved bool // its records are deleted, and the part writes its keys anew unless it drops them
	// ready says that it is on a disk, with timer records that are still right, so none of its keys has to be read.
	ready     bool
	found     Count
	lastBirth uint64
	layouts   wire.Layouts // under version 1
}

// Restore loads the last commit into the parts' Runners. It changes nothing that is committed: what a migration
// has to write and delete is part of the next commit, and so happens all at once or not at all.
func Restore(ctx context.Context, backend state.Backend, parts []*Part, position Position) (*Committer, error) {
	c, err := newCommitter(backend, parts, position.Type)
	if err != nil {
		return nil, err
	}
	r := &restorer{Committer: c, ctx: ctx, position: position}
	r.scanner = Scanner{OnManifest: r.assign, OnKey: r.restoreKey, OnTimer: r.dropTimer}
	if c.disk != nil {
		err = r.readDisk()
	} else {
		err = backend.Load(ctx, r.scanner.Visit)
	}
	if err == nil {
		err = r.finish()
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// assign gives each Runner its place. m is nil if nothing was ever committed.
func (r *restorer) assign(m *Manifest) error {
	used := map[uint64]bool{}
	if m != nil {
		if err := r.accept(m); err != nil {
			return err
		}
		for _, j := range m.Joins {
			used[j.Number] = m.Version > 1
		}
	}
	r.sources = map[uint64]*source{}
	var free uint64
	for _, p := range r.parts {
		keeps := len(p.sources) == 1 && m.Version > 1 && !p.Drop
		if keeps {
			p.Number = p.sources[0].Number
		} else {
			for used[free] {
				free++
			}
			p.Number, used[free] = free, true
		}
		ready := keeps && r.disk != nil && p.sources[0].Timers == p.Timers &&
			len(p.sources[0].Runners) == len(p.Members)
		for i, j := range p.sources {
			src := &source{Join: j, part: p, index: i, moved: !keeps, ready: ready}
			for _, runner := range j.Runners {
				src.lastBirth = max(src.lastBirth, runner.Birth)
			}
			if m.Version == 1 && !p.Drop {
				src.layouts = p.Layouts(j.Types)
			}
			r.sources[j.Number] = src
		}
		r.attach(p, ready)
	}
	return nil
}

// accept checks that the parts and the position can take what the manifest describes.
func (r *restorer) accept(m *Manifest) (err error) {
	if err := match(m.Joins, r.parts); err != nil {
		return err
	}
	for _, p := range r.parts {
		if p.Drop {
			continue
		}
		if err := p.check(m.ValueVersion()); err != nil {
			return fmt.Errorf("in %s, %w", p.label(), err)
		}
	}
	r.positionType, err = r.position.Read(m.Position, m.PositionType, m.ValueVersion())
	return err
}

func (r *restorer) attach(p *Part, ready bool) {
	for i, start := range p.progress() {
		assigned := Assignment{Timers: Timers{p.Number, i}, Shards: len(p.Members), Progress: start, Disk: r.disk}
		assigned.Sharers = r.members
		if ready {
			stored := p.sources[0].Runners[i]
			assigned.Keys, assigned.Rows, assigned.TimersFrom = stored.Keys, stored.Rows, stored.TimersFrom
			assigned.Loose, assigned.Latest = stored.Loose, stored.Latest
		}
		p.Members[i].Attach(assigned)
	}
}

// readDisk reads the manifest, and then only the joins that are not ready.
func (r *restorer) readDisk() error {
	ctx, s := r.ctx, &r.scanner
	if err := r.disk.Revert(ctx); err != nil {
		return err
	}
	err := r.disk.Scan(ctx, []byte{0}, []byte{manifestKind + 1}, s.Visit)
	switch {
	case err != nil:
		return err
	case s.Manifest == nil: // any record of ours is then an error
		return r.disk.Scan(ctx, []byte{manifestKind + 1}, []byte{timerKind + 1}, s.Visit)
	case s.Manifest.Version == 1:
		return r.disk.Scan(ctx, []byte{oldStateKind}, []byte{oldStateKind + 1}, s.Visit)
	}
	for _, j := range s.Manifest.Joins {
		src := r.sources[j.Number]
		if src.ready {
			continue
		}
		// The old timers must be gone before the Runners stage new ones, which may have the same keys.
		s.SkipPages, s.SkipData = !src.moved, src.part.Drop
		for _, kind := range []byte{timerKind, stateKind} {
			from, to := prefixRange(kind, j.Number)
			if err := r.disk.Scan(ctx, from, to, s.Visit); err != nil {
				return err
			}
			if err := errors.Join(s.End(), r.stage(ctx)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *restorer) restoreKey(k *StoredKey) error {
	src := r.sources[k.Join]
	if src == nil {
		return damaged(k.Name)
	}
	src.found.Add(k)
	if src.moved {
		r.batch.Delete(k.Name, 0, k.Records)
		for number, page := range k.Pages {
			r.batch.Delete(k.Name, number, page.Records)
		}
		for _, row := range k.Loose {
			r.batch.DeleteLoose(k.Name, row.Birth)
		}
		if err := r.stageIfLarge(); err != nil || src.part.Drop {
			return err
		}
	}
	sound := k.Records == 0 || src.renumber(&k.Birth)
	for i := range k.Loose {
		sound = sound && src.renumber(&k.Loose[i].Birth)
	}
	if !sound {
		return damaged(k.Name)
	}
	k.Layouts = src.layouts
	member, err := src.part.Route(k)
	if err == nil {
		err = src.part.Members[member].Restore(r.ctx, k, src.moved)
	}
	if err == nil && len(k.Pages) > 0 {
		err = fmt.Errorf("it has pages that belong to nothing: %w", wire.ErrCorrupt)
	}
	if err != nil {
		return fmt.Errorf("record %x: %w", []byte(k.Name), err)
	}
	return nil
}

// renumber keeps a birth from colliding with those of the part's other sources, each of which counted by itself.
// It reports whether the source can have given it.
func (s *source) renumber(birth *uint64) bool {
	given := *birth <= s.lastBirth
	*birth = *birth*uint64(len(s.part.sources)) + uint64(s.index)
	return given
}

// dropTimer deletes a timer record. Restore reads one only if it is of no more use.
func (r *restorer) dropTimer(timers Timers, turn Turn, name Name) error {
	timers.DeleteTimer(&r.batch, turn, name)
	return r.stageIfLarge()
}

func (r *restorer) stageIfLarge() error {
	if r.disk == nil || r.batch.Bytes() <= r.disk.CacheBytes()/8 {
		return nil
	}
	return r.stage(r.ctx)
}

func (r *restorer) finish() error {
	if err := r.scanner.End(); err != nil {
		return err
	}
	r.manifestRecords = r.scanner.manifestRecords
	if r.scanner.Manifest == nil {
		if err := r.assign(nil); err != nil {
			return err
		}
	}
	for _, p := range r.parts {
		for _, j := range p.sources {
			if src := r.sources[j.Number]; !src.ready && src.found != j.Count() {
				return fmt.Errorf("in %s, found %v of %v: %w", p.label(), src.found, j.Count(), wire.ErrCorrupt)
			}
		}
		for _, member := range p.Members {
			if err := member.Resume(r.ctx); err != nil {
				return fmt.Errorf("in %s, %w", p.label(), err)
			}
		}
	}
	return nil
}
