package pebblestate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/streamjoin/streamjoin/internal/commit"
)

// An engine is one run of Pebble, started from an image. Records reach it only as whole tables, so it has no log and
// its memtable stays empty. Pebble merges the tables in the background, which it calls compaction.
type engine struct {
	db          *pebble.DB
	opts        *pebble.Options
	view        *view
	pool        *pool
	compactions *scheduler

	generation atomic.Uint64         // counts the changes to the set of tables
	broken     atomic.Pointer[error] // the first damage that Pebble found; nothing is committed afterwards
	compacted  chan bool             // tells that a compaction has ended, and whether it failed

	mu      sync.Mutex
	seekers []seeker // those that are not in use
}

// format fixes the format of Pebble's files, so that it does not change with Pebble's defaults.
const format = pebble.FormatTableFormatV6

// Level 0 is the tables that have not been compacted yet. They overlap, so a read must look at each layer of them.
const (
	compactAtLayers = 6 // Pebble's threshold counts each twice
	waitAtLayers    = 20
)

func openEngine(dir *directory, im *image, p *pool, readOnly bool) (*engine, error) {
	v, err := newView(dir, im)
	if err != nil {
		return nil, err
	}
	e := &engine{view: v, pool: p, compactions: newScheduler(p.compacting), compacted: make(chan bool, 1)}
	e.opts = e.options()
	// An empty image has no Pebble to read, and making one writes only to memory.
	e.opts.ReadOnly = readOnly && len(im.metadata) > 0
	e.opts.ErrorIfNotExists = len(im.metadata) > 0
	e.db, err = pebble.Open(liveDir, e.opts)
	if err != nil {
		return nil, errors.Join(e.explain(err), v.RemoveAll(liveDir))
	}
	go e.compactions.run()
	return e, nil
}

func (e *engine) options() *pebble.Options {
	// Pebble's filters are on prefixes. The order is still that of the bytes, and the prefix of each key that layout
	// version 1 could hold is still the whole key, so the comparer keeps its name.
	comparer := *pebble.DefaultComparer
	comparer.Split = commit.PrefixLen
	shared := e.pool.caches.(caches)
	o := &pebble.Options{
		FS:                      e.view,
		FormatMajorVersion:      format,
		Logger:                  logger{e},
		Comparer:                &comparer,
		Cache:                   shared.blocks,
		FileCache:               shared.files,
		DisableWAL:              true,
		MemTableSize:            32 << 10,
		MaxManifestFileSize:     16 << 10, // Each commit copies the manifest, so it should have little history.
		DisableConsistencyCheck: true,     // The directory has checked the tables.
		L0CompactionThreshold:   2 * compactAtLayers,
		L0StopWritesThreshold:   1000, // engine.keepUp waits, and unlike Pebble it can stop waiting.
		LBaseMaxBytes:           int64(max(10*e.pool.batch(), 16<<20)),
		EventListener: &pebble.EventListener{
			DataCorruption: func(info pebble.DataCorruptionInfo) { e.fail(e.damaged(info)) },
			CompactionEnd:  e.compactionEnded,
		},
	}
	// Reads are spread evenly, and would start compactions that gain nothing.
	tune(o, "ReadSamplingMultiplier", int64(-1))
	// Nor do the many deleted timers call for one, as a scan starts after them. The share is of a table's blocks.
	tune(o, "TombstoneDenseCompactionThreshold", 2.0)
	tune(o, "CompactionScheduler", e.compactions)
	tune(o, "SpanPolicyFunc", pebble.SpanPolicyFunc(spanPolicy))
	o.TargetFileSizes[0] = 4 << 20
	o.Levels[0] = pebble.LevelOptions{
		FilterPolicy: bloom.FilterPolicy(10),
		Compression:  func() *sstable.CompressionProfile { return sstable.NoCompression },
	}
	o.EnsureDefaults()
	return o
}

// spanPolicy ends a table where the states' records end. The timers that follow are in order of time, so in tables of
// their own they seldom have to be merged again. It also keeps each value beside its key: Pebble would take the records
// of one prefix for old versions, and hold their values in memory until the table ends.
func spanPolicy(start []byte) (policy pebble.SpanPolicy, end []byte, err error) {
	if timers := []byte{commit.StateKind + 1}; bytes.Compare(start, timers) < 0 {
		end = timers
	}
	return pebble.SpanPolicy{DisableValueSeparationBySuffix: true}, end, nil
}

// A logger drops Pebble's messages.
type logger struct{ *engine }

func (logger) Infof(string, ...any)  {}
func (logger) Errorf(string, ...any) {}

// Fatalf is where Pebble would end the process. It is safe to go on instead, as a broken engine gives no more answers
// or images, and cannot touch the files of the last commit.
func (l logger) Fatalf(format string, args ...any) { l.fail(corrupt(format, args...)) }

func (e *engine) fail(err error) { e.broken.CompareAndSwap(nil, &err) }

// err returns the damage that has been found, if any.
func (e *engine) err() error {
	if err := e.broken.Load(); err != nil {
		return *err
	}
	return nil
}

// damaged describes damage by the name that the file has on the disk.
func (e *engine) damaged(info pebble.DataCorruptionInfo) error {
	t := e.view.find(info.Path)
	if t == nil {
		return damage(info.Details)
	}
	if err := t.check(); err != nil {
		return err
	}
	return corrupt("the file %s is corrupt: %v", tableName(t.number), info.Details)
}

// explain turns an error of Pebble's into one that names the cause.
func (e *engine) explain(err error) error {
	if broken := e.err(); broken != nil {
		return broken
	}
	return damage(err)
}

func (e *engine) compactionEnded(info pebble.CompactionInfo) {
	e.generation.Add(1)
	failed := info.Err != nil && !errors.Is(info.Err, pebble.ErrCancelledCompaction)
	e.view.backOff.Store(failed)
	select {
	case e.compacted <- failed:
	default:
	}
}

// keepUp waits while compaction is far behind, or reads would get ever slower. It does not wait for compactions that
// fail, or that Pebble has put off after a failure. If the disk is full, the caller's own write will say so.
func (e *engine) keepUp(stop <-chan struct{}) error {
	for e.err() == nil && e.db.Metrics().Levels[0].Sublevels >= waitAtLayers {
		select {
		case <-stop:
			return errClosed
		case failed := <-e.compacted:
			if failed {
				return e.err()
			}
		case <-time.After(retryPause):
			if e.compactions.idle() && e.db.Metrics().Compact.NumInProgress == 0 {
				return e.err()
			}
		}
	}
	return e.err()
}

// ingest applies a table's records. If replace is set they take the place of all others, and t may be nil.
func (e *engine) ingest(t *table, replace bool) error {
	defer e.retire()
	ctx, name := context.Background(), path.Join(liveDir, "incoming")
	everything := pebble.KeyRange{Start: []byte{0}, End: bytes.Repeat([]byte{0xff}, 256)}
	if t == nil {
		return e.explain(e.db.Excise(ctx, everything))
	}
	e.view.add(name, t)
	defer e.view.Remove(name) //nolint:errcheck // Pebble has removed it, unless it failed.
	if !replace {
		return e.explain(e.db.Ingest(ctx, []string{name}))
	}
	_, err := e.db.IngestAndExcise(ctx, []string{name}, nil, nil, everything)
	return e.explain(err)
}

// awaitRemoval waits until Pebble has let go of the tables that a replacing ingest has made useless. A compaction that
// was reading them ends soon, but a Scan may go on for long, so it gives up after a second. They then go later.
func (e *engine) awaitRemoval(kept int) {
	for deadline := time.Now().Add(time.Second); len(e.view.tablesIn(liveDir)) > kept && time.Now().Before(deadline); {
		e.retire()
		time.Sleep(time.Millisecond)
	}
}

// checkpoint returns an image of the engine's records, which the caller holds.
func (e *engine) checkpoint() (*image, error) {
	e.retire()
	defer e.view.RemoveAll(checkpointDir) //nolint:errcheck // It is in memory.
	if err := e.explain(e.db.Checkpoint(checkpointDir)); err != nil {
		return nil, err
	}
	return e.view.capture()
}

// size is the bytes of all the tables that Pebble is using.
func (e *engine) size() (size int64) {
	for _, level := range e.db.Metrics().Levels {
		size += level.TablesSize
	}
	return size
}

// close deletes the tables that nothing else holds.
func (e *engine) close() error {
	e.view.closing.Store(true)
	e.retire()
	err := e.db.Close()
	if removeErr := e.view.RemoveAll(liveDir); removeErr != nil && !errors.Is(removeErr, fs.ErrNotExist) {
		err = errors.Join(err, removeErr)
	}
	if err != nil {
		return fmt.Errorf("close Pebble: %w", err)
	}
	return nil
}
