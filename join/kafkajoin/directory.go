package kafkajoin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/state"
)

// A Directory is where a Worker keeps its state on disk. Get one from [OnDisk]. The zero value keeps it in memory.
type Directory struct {
	path string
	open func(path string) (disk, error)
}

type disk interface {
	state.Disk
	io.Closer
}

// OnDisk returns the Directory at path, in which open makes one store for each partition, with the options:
//
//	Dir: kafkajoin.OnDisk("/var/lib/paid", pebblestate.Open, &pebblestate.Options{Memory: 64 << 20})
//
// Options that have a method Shared, as pebblestate's do, are replaced by its result. So Memory is one budget for all
// the Worker's stores.
//
// An empty path keeps the state in memory. Give each Worker its own path. The stores are only a copy of the
// changelog: one that is missing, damaged or out of date is built again, and any may be deleted while the Worker is
// stopped.
func OnDisk[D interface {
	state.Disk
	io.Closer
}, O any](path string, open func(path string, options O) (D, error), options O) Directory {
	if open == nil {
		return Directory{path: path}
	}
	if o, ok := any(options).(interface{ Shared() O }); ok {
		options = o.Shared()
	}
	return Directory{path, func(path string) (disk, error) { return open(path, options) }}
}

func (d Directory) of(changelog string, partition int32) string {
	return filepath.Join(d.path, changelog, strconv.Itoa(int(partition)))
}

// partitions returns those for which there is a store.
func (d Directory) partitions(changelog string) []int32 {
	if d.path == "" {
		return nil
	}
	var found []int32
	entries, _ := os.ReadDir(filepath.Join(d.path, changelog)) // opening a store reports any trouble
	for _, e := range entries {
		if p, err := strconv.ParseInt(e.Name(), 10, 32); err == nil {
			found = append(found, int32(p))
		}
	}
	return found
}

// A bookmark is stored under markKey in a partition's store, in the same commit as the state that it describes.
type bookmark struct {
	ChangelogID string `json:"changelog_id"` // which differs if the topic was deleted and created again
	Mark        mark   `json:"mark"`         // of the commit whose state the store holds
	// The store holds all of the changelog before Offset, which is at or before Mark's record. So a restore always
	// reads a mark, and can check the store against it. A commit's own offsets are not known when its bookmark
	// is staged, so the restore may read that commit again, which changes nothing.
	Offset int64     `json:"offset"`
	Time   time.Time `json:"time"` // every later commit was made after this
}

func (t *task) stageBookmark(ctx context.Context, m mark, now time.Time) error {
	data, err := json.Marshal(bookmark{t.topicIDs[t.config.Changelog], m, t.markOffset, now})
	if err != nil {
		return err
	}
	return t.disk.Stage(ctx, []state.Record{{Key: []byte(markKey), Value: data}})
}

var errStale = errors.New("the store does not match the changelog")

// loadOntoDisk opens the partition's store and brings it up to the end of the changelog.
func (t *task) loadOntoDisk(ctx context.Context) (state.Backend, mark, error) {
	path := t.config.Dir.of(t.config.Changelog, t.partition)
	last, err := mark{}, t.damage
	if err == nil {
		last, err = t.updateDisk(ctx, path)
	}
	if isAny(err, errStale, state.ErrCorrupt) {
		t.logger.Warn("a store must be built again", "partition", t.partition, "path", path, "reason", err)
		if err = t.discardDisk(ctx, path); err == nil {
			last, err = t.updateDisk(ctx, path)
		}
	}
	if err != nil {
		return nil, last, fmt.Errorf("copy it to %s: %w", path, err)
	}
	return t.disk, last, nil
}

// discardDisk deletes the store, but not if the changelog has lost state, of which the store may be the last copy.
func (t *task) discardDisk(ctx context.Context, path string) error {
	_ = t.closeDisk() // it may be damaged
	start, end, err := t.changelog().bounds(ctx)
	var last mark
	if err == nil && start > 0 { // only a trial shows whether the records before the start were needed
		trial := path + ".trial"
		if err = os.RemoveAll(trial); err == nil {
			last, err = t.updateDisk(ctx, trial)
		}
		err = errors.Join(err, t.closeDisk(), os.RemoveAll(trial))
	}
	for from, back := end, int64(16); err == nil && last.commits() == 0 && from > start; back *= 16 {
		from = max(start, end-back)
		last, err = t.readChangelog(ctx, from, end, func([]state.Record, []*kgo.Record) error { return nil })
	}
	if err == nil {
		_, err = t.startingPoints(ctx, &last)
	}
	if err != nil {
		return err
	}
	t.damage, t.rebuilt = nil, true
	return os.RemoveAll(path)
}

// checkWhole counts the keys in the store against its manifest, which join.Restore would take on trust.
func (t *task) checkWhole(ctx context.Context) error {
	var stored, found checkpoint.Count
	scanner := checkpoint.Scanner{
		OnManifest: func(m *checkpoint.Manifest) error {
			for _, j := range m.Joins {
				n := j.Count()
				stored.Heads, stored.Loose = stored.Heads+n.Heads, stored.Loose+n.Loose
			}
			return nil
		},
		OnKey: func(k *checkpoint.StoredKey) error { found.Add(k); return nil },
	}
	if err := errors.Join(t.disk.Scan(ctx, nil, []byte(markKey), scanner.Visit), scanner.End()); err != nil {
		return err
	}
	if found != stored {
		return fmt.Errorf("its first records were deleted, and with them state: it has %v of %v", found, stored)
	}
	return nil
}

func (t *task) updateDisk(ctx context.Context, path string) (mark, error) {
	if err := t.openDisk(ctx, path); err != nil {
		return mark{}, err
	}
	have, err := t.readBookmark(ctx)
	if err != nil {
		return mark{}, err
	}
	start, end, err := t.changelog().bounds(ctx)
	if err != nil {
		return mark{}, err
	}
	t.markOffset = start
	hasState := have.Mark.commits() > 0
	if hasState && (have.ChangelogID != t.topicIDs[t.config.Changelog] || have.Offset < start || have.Offset > end) {
		return mark{}, errStale
	}
	last, err := t.replay(ctx, max(start, have.Offset), end, func(records []state.Record) error {
		return t.disk.Stage(ctx, records)
	})
	if err != nil {
		return last, err
	}
	switch {
	case hasState && !last.follows(&have.Mark):
		err = errStale
	case hasState && last.commits() != have.Mark.commits():
		var lacks bool
		if lacks, err = t.mayLackDeletes(ctx, t.changelog(), have.Offset, end, have.Time); lacks {
			err = cmp.Or(err, errStale)
		}
	case !hasState && start > 0:
		err = t.checkWhole(ctx)
	}
	if err != nil {
		return mark{}, err
	}
	if last.commits() == 0 {
		return last, nil
	}
	if err := t.stageBookmark(ctx, last, time.Now()); err != nil {
		return last, err
	}
	frozen, err := t.disk.Freeze(ctx)
	if err != nil {
		return last, err
	}
	return last, frozen.Commit(ctx)
}

// openDisk tries for a few seconds, because a process that is ending may still hold the store's lock.
func (t *task) openDisk(ctx context.Context, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	for wait := 50 * time.Millisecond; ; wait *= 2 {
		d, err := t.config.Dir.open(path)
		if err == nil {
			t.disk = d
			return nil
		}
		if errors.Is(err, state.ErrCorrupt) || wait > 2*time.Second || !sleep(ctx, wait) {
			return err
		}
	}
}

func (t *task) closeDisk() error {
	d := t.disk
	if d == nil {
		return nil
	}
	t.disk = nil
	return d.Close()
}

// readBookmark returns the zero bookmark for an empty store. It refuses one that holds somebody else's records.
func (t *task) readBookmark(ctx context.Context) (bookmark, error) {
	var b bookmark
	errForeign := errors.New("the store holds state that no Worker wrote; move it away")
	data, err := t.disk.Get(ctx, nil, []byte(markKey))
	if err != nil {
		return b, err
	}
	if len(data) == 0 {
		return b, t.disk.Scan(ctx, nil, nil, func(state.Record) error { return errForeign })
	}
	if json.Unmarshal(data, &b) != nil || b.Mark.commits() < 1 {
		return b, errForeign
	}
	if b.Mark.upgrade(b.Time); b.Mark.Format > markFormat || b.Mark.checkOwner(t) != nil {
		return b, errStale
	}
	return b, nil
}
