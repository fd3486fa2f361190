package pebblestate

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/streamjoin/streamjoin/state"
)

// working is the working records from one Open or Revert to the next: those of the engine, under a queue of runs.
// Stage adds runs to the queue, and the writer, a goroutine, moves them to the engine.
type working struct {
	dir    *directory
	pool   *pool
	engine *engine
	seed   maphash.Seed

	users sync.WaitGroup // the calls that are using the engine, and the writer
	stop  chan struct{}  // closed by close

	mu      sync.Mutex
	changed chan struct{} // closed and replaced when anything below changes
	closed  error
	failed  error // why the writer has paused; whoever waits for it sets this back to nil, and it tries again

	// Each Stage and each Freeze is a step, and they are numbered from 1.
	step      uint64
	sealed    uint64 // the runs up to this step are frozen or being written, so Stage leaves them alone
	committed uint64 // the step of the last Frozen that was committed

	runs    []*run    // oldest first; the slice is replaced and never changed, so readers need no lock
	frozen  []*frozen // those that are not committed or released, oldest first
	journal journal

	// These belong to the writer.
	tail    []*table // if there are any, their records are runs[0]
	deleted bool     // whether it has written a delete since it last counted what is left
}

// openWorking starts from the last commit.
func openWorking(dir *directory, p *pool) (*working, error) {
	e, err := openEngine(dir, dir.committed, p, dir.readOnly)
	if err != nil {
		return nil, err
	}
	w := &working{
		dir: dir, pool: p, engine: e, seed: maphash.MakeSeed(), stop: make(chan struct{}), changed: make(chan struct{}),
	}
	tail, err := e.readTail(dir.committed)
	if err != nil {
		_ = e.close()
		return nil, err
	}
	w.runs = tail
	for _, t := range dir.committed.tail {
		w.tail = append(w.tail, t.hold())
	}
	if !dir.readOnly {
		w.users.Add(1)
		go w.write()
	}
	return w, nil
}

// readTail returns the records of an image's tail as one run, or none if it has no tail.
func (e *engine) readTail(im *image) ([]*run, error) {
	var records []state.Record
	for _, t := range im.tail {
		err := e.readTable(t, func(r state.Record) error {
			records = append(records, clone(r))
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if len(records) == 0 {
		return nil, nil
	}
	return []*run{newRun(records)}, nil
}

// close stops the writer and lets go of every table. Later calls fail with the reason.
func (w *working) close(reason error) error {
	w.mu.Lock()
	first := w.closed == nil
	w.closed = reason
	w.notify()
	w.mu.Unlock()
	if !first {
		return nil
	}
	close(w.stop)
	w.engine.view.closing.Store(true)
	w.users.Wait()

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.frozen {
		if f.image != nil {
			f.image.release()
		}
	}
	releaseAll(w.journal.forget(w.step))
	releaseAll(w.tail)
	w.runs, w.frozen, w.tail = nil, nil, nil
	return w.engine.close()
}

func releaseAll(tables []*table) {
	for _, t := range tables {
		t.release()
	}
}

// unchanged tells whether these are the committed records, and in working order.
func (w *working) unchanged() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err() == nil && w.step == w.committed
}

// err is why no call can succeed, if that is so. The caller holds the lock.
func (w *working) err() error {
	if w.closed != nil {
		return w.closed
	}
	return w.engine.err()
}

// notify wakes all who wait. The caller holds the lock.
func (w *working) notify() {
	close(w.changed)
	w.changed = make(chan struct{})
}

// sleep gives up the lock until something changes or done is closed.
func (w *working) sleep(done <-chan struct{}) {
	changed := w.changed
	w.mu.Unlock()
	defer w.mu.Lock()
	select {
	case <-changed:
	case <-done:
	}
}

// await waits for the writer to make ready true. If the writer had failed, it gets one more try, as the disk may have
// room again. The caller holds the lock.
func (w *working) await(ctx context.Context, ready func() bool) error {
	for retried := false; ; retried = true {
		if err := w.err(); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil || ready() {
			return err
		}
		if w.failed != nil {
			if retried {
				return w.failed
			}
			w.failed = nil
			w.notify()
		}
		w.sleep(ctx.Done())
	}
}

// enter returns the queue, and keeps the engine open until the caller calls w.users.Done.
// A run leaves the queue only after the engine has it, so a reader that looks at the engine afterwards misses nothing.
func (w *working) enter() ([]*run, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.err(); err != nil {
		return nil, err
	}
	w.users.Add(1)
	return w.runs, nil
}

func (w *working) get(dst, key []byte) ([]byte, error) {
	runs, err := w.enter()
	if err != nil {
		return dst, err
	}
	defer w.users.Done()
	hash := maphash.Bytes(w.seed, key)
	for _, r := range slices.Backward(runs) {
		if value, ok := r.find(w.seed, hash, key); ok {
			return append(dst, value...), nil
		}
	}
	return w.engine.get(dst, key)
}

func (w *working) scan(from, to []byte, visit func(state.Record) error) error {
	runs, err := w.enter()
	if err != nil {
		return err
	}
	defer w.users.Done()
	return w.engine.scan(runs, from, to, visit)
}

func sizeOf(runs []*run) (size int) {
	for _, r := range runs {
		size += r.size
	}
	return size
}

func (w *working) stage(ctx context.Context, records []state.Record) error {
	r := newRun(records)
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.await(ctx, func() bool { return w.dir.readOnly || sizeOf(w.runs) < queuedBatches*w.pool.batch() })
	if err != nil || len(records) == 0 {
		return err
	}
	w.step++
	r.step = w.step
	// A read looks at every run, so small ones are joined. Each that stays is over twice as long as the next.
	runs := w.runs
	for n := len(runs); n > 0; n-- {
		last := runs[n-1]
		if last.step <= w.sealed || len(last.records) > 2*len(r.records) || last.size+r.size > w.pool.batch()/2 {
			break
		}
		r, runs = last.concat(r), runs[:n-1]
	}
	w.runs = append(slices.Clip(runs), r)
	if sizeOf(w.runs) >= w.pool.batch() {
		w.notify()
	}
	return nil
}
