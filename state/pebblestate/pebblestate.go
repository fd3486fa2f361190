// Package pebblestate keeps a join's state in a local directory, on github.com/cockroachdb/pebble, so that the
// state may be far larger than memory:
//
//	db, err := pebblestate.Open(dir, &pebblestate.Options{Memory: 64 << 20}) // nil for the defaults
//	if err != nil {
//		return err
//	}
//	defer db.Close()
//	checkpointer, err := join.Restore(ctx, db, &position, runner)
//
// From then on the Runner keeps its keys, rows and timers in the directory, and only a cache of them in memory,
// whether or not it commits. The process may be killed at any moment: the next [Open] finds exactly the last commit.
// One process at a time can have the directory open. docs/disk.md has the layout, the limits and the speed.
package pebblestate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/state"
)

var (
	// ErrLocked means that another process, or another DB of this one, has the directory open.
	ErrLocked = errors.New("the directory is locked: it is in use by another process")
	// ErrCorrupt means that a file of the last commit is missing, cut or damaged. The commit is left as it was.
	ErrCorrupt = state.ErrCorrupt
	// ErrForeign means that the path holds something other than this package's state. It is left as it was.
	ErrForeign = errors.New("not a state directory of streamjoin")

	errClosed   = errors.New("the DB is closed")
	errReadOnly = errors.New("the DB was opened read-only")
)

// A DB is a [state.Disk] in a directory. That interface says which methods may be called at the same time.
type DB struct {
	dir     *directory
	pool    *pool
	runners int // the pool's budget for them
	lock    io.Closer

	mu      sync.Mutex   // held by Revert and Close, which replace the working records
	work    atomic.Value // a *working, which stays set once it is closed, and then refuses all calls
	stopped bool
}

var _ state.Disk = (*DB)(nil)

// workOf returns the working records. No field or method of a DB leads to a type of Pebble's, because the compiler
// would then generate some 900 of Pebble's generic functions again in every package that uses one.
func workOf(db *DB) *working { return db.work.Load().(*working) }

// Open opens and locks the state in the directory dir, and takes about as long whatever its size. If dir is empty the
// state is empty. If dir does not exist, Open creates it and its parents, for its owner alone. opts may be nil.
func Open(dir string, opts *Options) (*DB, error) {
	db, err := open(dir, opts)
	if err != nil {
		return nil, fmt.Errorf("pebblestate: open %s: %w", dir, err)
	}
	return db, nil
}

func open(path string, opts *Options) (*DB, error) {
	if opts == nil {
		opts = new(Options)
	}
	b, err := opts.divide()
	if err != nil {
		return nil, err
	}
	dir, lock, err := claim(path, opts.ReadOnly)
	if err != nil {
		return nil, err
	}
	return start(dir, lock, cmp.Or(opts.pool, newPool(ownFiles)), b)
}

// start reads the last commit of a directory that is locked. It gives up the lock if it fails.
func start(dir *directory, lock io.Closer, p *pool, b budget) (*DB, error) {
	if err := dir.load(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	p.join(b)
	w, err := openWorking(dir, p)
	if err != nil {
		p.leave()
		return nil, errors.Join(err, lock.Close())
	}
	dir.sweep()
	db := &DB{dir: dir, pool: p, runners: p.budget.runners, lock: lock}
	db.work.Store(w)
	return db, nil
}

// Close discards what has not been committed, and unlocks the directory. It waits for calls that are running, and
// later ones fail. It may be called again.
func (db *DB) Close() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.stopped {
		return nil
	}
	db.stopped = true
	err := workOf(db).close(errClosed)
	db.pool.leave()
	db.dir.sweeping.Wait()
	return db.dir.wrap("close", errors.Join(err, db.lock.Close()))
}

// CacheBytes implements [state.Disk]. It is the Runners' share of [Options.Memory].
func (db *DB) CacheBytes() int {
	const perPebble = 256 << 10 // what each further DB takes even when it is empty
	others := min(int(db.pool.members.Load()-1)*perPebble, db.runners/2)
	return max(db.pool.share(db.runners-others), 1)
}

// Get implements [state.Disk].
func (db *DB) Get(ctx context.Context, dst, key []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return dst, err
	}
	dst, err := workOf(db).get(dst, key)
	return dst, db.dir.wrap("read", err)
}

// Scan implements [state.Disk].
func (db *DB) Scan(ctx context.Context, from, to []byte, visit func(state.Record) error) error {
	return db.dir.visiting(ctx, visit, func(visit func(state.Record) error) error {
		return workOf(db).scan(from, to, visit)
	})
}

// Stage implements [state.Disk]. It writes in the background, so a full disk may be reported by a later call.
func (db *DB) Stage(ctx context.Context, records []state.Record) error {
	if err := commit.CheckKeys(records); err != nil {
		return db.dir.wrap("write to", err)
	}
	return db.dir.wrap("write to", workOf(db).stage(ctx, records))
}

// Freeze implements [state.Disk]. It does not wait for the disk.
func (db *DB) Freeze(ctx context.Context) (state.Frozen, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f, err := workOf(db).freeze()
	if err != nil {
		return nil, db.dir.wrap("commit to", err)
	}
	return f, nil
}

// Revert implements [state.Disk].
func (db *DB) Revert(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.stopped {
		return db.dir.wrap("revert", errClosed)
	}
	old := workOf(db)
	if old.unchanged() {
		return nil
	}
	// What could go wrong in closing concerns only the records that are being discarded.
	_ = old.close(errors.New("the DB has been reverted"))
	w, err := openWorking(db.dir, db.pool)
	if err != nil {
		return db.dir.wrap("revert", err)
	}
	db.work.Store(w)
	return nil
}

// Load implements [state.Backend]. It checks the checksums as it goes, and fails with [ErrCorrupt].
func (db *DB) Load(ctx context.Context, visit func(state.Record) error) error {
	if err := db.Revert(ctx); err != nil {
		return err
	}
	return db.Scan(ctx, nil, nil, visit)
}

// Commit implements [state.Backend]. If the disk is full it fails with the system's error, and the
// last commit stands.
func (db *DB) Commit(ctx context.Context, records []state.Record) error {
	if err := commit.Check(records); err != nil {
		return db.dir.wrap("commit to", err)
	}
	if err := db.Revert(ctx); err != nil {
		return err
	}
	// Stage keeps what it is given, so it gets copies, and only so many at a time as the budget allows.
	for len(records) > 0 {
		var copies []state.Record
		for size := 0; len(records) > 0 && size < db.pool.batch(); records = records[1:] {
			copies = append(copies, clone(records[0]))
			size += footprint(records[0])
		}
		if err := db.Stage(ctx, copies); err != nil {
			return err
		}
	}
	f, err := db.Freeze(ctx)
	if err != nil {
		return err
	}
	return f.Commit(ctx)
}
