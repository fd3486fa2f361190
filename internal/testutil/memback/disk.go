package memback

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/state"
)

// A Disk is a [state.Disk] in two maps. Revert, which join.Restore calls, is its "crash".
// A test may use the fields while no method is running.
type Disk struct {
	// Backend has the committed records as Data. Its Fail and Written cover a Frozen's Commit too.
	Backend
	// Cache is what CacheBytes returns.
	Cache int
	// Hook, if set, is called at the start of Get, Scan, Stage, Freeze, Revert and Changes with that name, under
	// the Disk's lock. If it returns an error, the call fails with it and changes nothing. See [FailAt].
	Hook func(method string) error

	mu      sync.Mutex
	working map[string][]byte // nil while they equal the committed records
	journal []state.Record    // what was staged since the last Revert
	done    int               // how much of the journal has been committed
	reverts int
}

// NewDisk returns an empty Disk whose CacheBytes is cacheBytes.
func NewDisk(cacheBytes int) *Disk { return &Disk{Cache: cacheBytes} }

// FailAt returns a Hook that fails the nth call, counted from 1, of any of the methods with [ErrInjected].
func FailAt(n int, methods ...string) func(string) error {
	return func(method string) error {
		if !slices.Contains(methods, method) {
			return nil
		}
		n--
		if n == 0 {
			return ErrInjected
		}
		return nil
	}
}

// begin is the start of a call. The caller holds the lock.
func (d *Disk) begin(ctx context.Context, method string) error {
	if d.working == nil {
		d.working = map[string][]byte{}
		maps.Copy(d.working, d.Data)
	}
	if err := ctx.Err(); err != nil || d.Hook == nil {
		return err
	}
	return d.Hook(method)
}

// Working returns a copy of the working records.
func (d *Disk) Working() map[string][]byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.working == nil {
		return maps.Clone(d.Data)
	}
	return maps.Clone(d.working)
}

// CacheBytes implements [state.Disk].
func (d *Disk) CacheBytes() int { return d.Cache }

// Get implements [state.Disk].
func (d *Disk) Get(ctx context.Context, dst, key []byte) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.begin(ctx, "Get"); err != nil {
		return dst, err
	}
	return append(dst, d.working[string(key)]...), nil
}

// Scan implements [state.Disk]. It does not see what visit stages.
func (d *Disk) Scan(ctx context.Context, from, to []byte, visit func(state.Record) error) error {
	var records []state.Record
	d.mu.Lock()
	err := d.begin(ctx, "Scan")
	for key, value := range d.working {
		if key >= string(from) && (to == nil || key < string(to)) {
			records = append(records, state.Record{Key: []byte(key), Value: value})
		}
	}
	d.mu.Unlock()
	if err != nil {
		return err
	}
	slices.SortFunc(records, func(a, b state.Record) int { return bytes.Compare(a.Key, b.Key) })
	return lend(records, visit)
}

// lend visits copies and then wipes them, so that a caller that keeps the slices finds out here.
func lend(records []state.Record, visit func(state.Record) error) error {
	for _, r := range records {
		r = state.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)}
		if err := visit(r); err != nil {
			return err
		}
		clear(r.Key)
		clear(r.Value)
	}
	return nil
}

// Stage implements [state.Disk]. It keeps the records' bytes and wipes the slice, to expose a caller that uses
// either again.
func (d *Disk) Stage(ctx context.Context, records []state.Record) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.begin(ctx, "Stage"); err != nil {
		return err
	}
	if err := commit.CheckKeys(records); err != nil {
		return fmt.Errorf("memback: %w", err)
	}
	for _, r := range records {
		if len(r.Value) == 0 {
			delete(d.working, string(r.Key))
		} else {
			d.working[string(r.Key)] = r.Value
		}
	}
	d.journal = append(d.journal, records...)
	clear(records)
	return nil
}

// Revert implements [state.Disk].
func (d *Disk) Revert(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.begin(ctx, "Revert"); err != nil {
		return err
	}
	d.revert()
	return nil
}

func (d *Disk) revert() {
	d.working, d.journal, d.done = nil, nil, 0
	d.reverts++
}

// Load implements [state.Backend].
func (d *Disk) Load(ctx context.Context, visit func(state.Record) error) error {
	d.mu.Lock()
	d.revert()
	d.mu.Unlock()
	return d.Backend.Load(ctx, visit)
}

// Commit implements [state.Backend].
func (d *Disk) Commit(ctx context.Context, records []state.Record) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.revert()
	return d.Backend.Commit(ctx, records)
}

// Freeze implements [state.Disk].
func (d *Disk) Freeze(ctx context.Context) (state.Frozen, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.begin(ctx, "Freeze"); err != nil {
		return nil, err
	}
	return &frozen{disk: d, end: len(d.journal), reverts: d.reverts}, nil
}

// A frozen is a place in the journal.
type frozen struct {
	disk    *Disk
	end     int
	reverts int
}

var errReverted = errors.New("memback: the Disk was reverted after this Freeze")

func (f *frozen) Changes(ctx context.Context, visit func(state.Record) error) error {
	records, err := f.changes(ctx)
	if err != nil {
		return err
	}
	return lend(records, visit)
}

func (f *frozen) changes(ctx context.Context) ([]state.Record, error) {
	d := f.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.begin(ctx, "Changes"); err != nil {
		return nil, err
	}
	switch {
	case f.reverts != d.reverts:
		return nil, errReverted
	case f.end < d.done:
		return nil, errors.New("memback: a later Frozen has been committed")
	}
	return d.journal[d.done:f.end], nil
}

func (f *frozen) Commit(ctx context.Context) error {
	d := f.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	if f.reverts != d.reverts {
		return errReverted
	}
	if f.end < d.done {
		return nil
	}
	last := map[string][]byte{}
	for _, r := range d.journal[d.done:f.end] {
		last[string(r.Key)] = r.Value
	}
	var records []state.Record
	for _, key := range slices.Sorted(maps.Keys(last)) {
		records = append(records, state.Record{Key: []byte(key), Value: last[key]})
	}
	applied := d.Fail == After && ctx.Err() == nil
	err := d.Backend.Commit(ctx, records)
	if err == nil || applied {
		d.done = f.end
	}
	return err
}
