package pebblestate

// The goroutine that moves staged records to the disk, and makes the images of Frozens.

import (
	"errors"
	"slices"

	"github.com/streamjoin/streamjoin/state"
)

// The limits of the tail. Open reads all of it.
const (
	maxTailTables = 64
	maxTailBytes  = 2 << 20
)

// nearlyEmpty is the footprint up to which a state is written anew, to be rid of its deleted records.
const nearlyEmpty = 192 << 10

func (w *working) write() {
	defer w.users.Done()
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.closed == nil {
		// A Frozen's image must have the runs before it and no others.
		runs, next := w.runs, (*frozen)(nil)
		if i := slices.IndexFunc(w.frozen, func(f *frozen) bool { return f.image == nil }); i >= 0 {
			next = w.frozen[i]
			for len(runs) > 0 && runs[len(runs)-1].step > next.step {
				runs = runs[:len(runs)-1]
			}
		}
		if w.failed != nil || next == nil && sizeOf(runs) < w.pool.batch() {
			w.sleep(nil)
			continue
		}
		if len(runs) > 0 {
			w.sealed = max(w.sealed, runs[len(runs)-1].step)
		}
		w.mu.Unlock()
		var err error
		if next == nil {
			err = w.flush(runs)
		} else {
			err = w.capture(runs, next)
		}
		w.mu.Lock()
		w.failed = err
		w.notify()
	}
}

// splitTail divides runs into the one that the tail has, if there is one, and those that are not on the disk.
func (w *working) splitTail(runs []*run) (saved, fresh []*run) {
	n := min(len(w.tail), 1)
	return runs[:n], runs[n:]
}

// flush moves runs from the front of the queue to the engine.
func (w *working) flush(runs []*run) error {
	if err := w.engine.keepUp(w.stop); err != nil {
		return err
	}
	// The tail gets a table of its own, as it is in the journal already or has been committed.
	saved, fresh := w.splitTail(runs)
	if len(saved) > 0 {
		t, err := w.ingest(saved)
		if err != nil {
			return err
		}
		t.release()
		releaseAll(w.tail)
		w.tail = nil
	}
	if len(fresh) == 0 {
		return nil
	}
	t, err := w.ingest(fresh)
	if err != nil {
		return err
	}
	w.record(t, fresh)
	return nil
}

// ingest gives runs at the front of the queue to the engine as one table, which the caller holds.
func (w *working) ingest(runs []*run) (*table, error) {
	t, err := w.writeRuns(runs)
	if err != nil {
		return nil, err
	}
	if err := w.pool.write(func() error { return w.engine.ingest(t, false) }); err != nil {
		t.release()
		return nil, err
	}
	w.replace(runs)
	return t, nil
}

func (w *working) writeRuns(runs []*run) (*table, error) {
	return w.engine.writeTable(func(yield func(state.Record) bool) {
		for r := range merge(runs, nil, nil) {
			w.deleted = w.deleted || len(r.Value) == 0
			if !yield(r) {
				return
			}
		}
	})
}

// replace takes runs from the front of the queue, and puts others there.
func (w *working) replace(old []*run, with ...*run) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.runs = slices.Concat(with, w.runs[len(old):])
	w.notify()
}

// record hands the table of some runs to the journal. A journal that outgrows the state is emptied, or it would grow
// for ever if nothing were committed. Comparing two images is then no more work than reading it would have been.
func (w *working) record(t *table, runs []*run) {
	limit := max(2*w.engine.size(), 8*int64(w.pool.batch()))
	w.mu.Lock()
	dropped := w.journal.add(t, runs[len(runs)-1].step, limit)
	w.mu.Unlock()
	releaseAll(dropped)
}

// save makes a few runs durable without the engine: their table is added to the tail, and they stay in the queue, as
// one. The engine rewrites megabytes for every few tables that it is given, however small, so it should not get one
// for each commit.
func (w *working) save(runs []*run) error {
	_, fresh := w.splitTail(runs)
	if len(fresh) == 0 {
		return nil
	}
	t, err := w.writeRuns(fresh)
	if err != nil {
		return err
	}
	w.tail = append(w.tail, t.hold())
	w.record(t, fresh)
	all := runs[0]
	for _, r := range runs[1:] {
		all = all.concat(r)
	}
	w.replace(runs, all)
	return nil
}

// capture writes the runs that a Frozen needs, and gives it its image.
func (w *working) capture(runs []*run, f *frozen) error {
	var err error
	if sizeOf(runs) <= min(w.pool.batch()/2, maxTailBytes) && len(w.tail) < maxTailTables {
		err = w.save(runs)
	} else {
		err = w.flush(runs)
	}
	if err == nil && w.deleted {
		err = w.shrink()
	}
	if err != nil {
		return err
	}
	im, err := w.engine.checkpoint()
	if err != nil {
		return err
	}
	for _, t := range w.tail {
		im.tail = append(im.tail, t.hold())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	f.image = im
	return nil
}

// shrink writes a state that is nearly empty anew, if its tables are much larger than that. Compaction would free the
// space too, but only later, and the commit that is being made would hold on to it.
func (w *working) shrink() error {
	size := w.engine.size()
	for _, t := range w.tail {
		size += t.size.Load()
	}
	if size < nearlyEmpty/8 {
		return nil
	}
	w.mu.Lock()
	saved, _ := w.splitTail(w.runs)
	w.mu.Unlock()

	var left []state.Record
	room, tooMany := int(min(size/4, nearlyEmpty)), errors.New("too many records")
	err := w.engine.scan(saved, nil, nil, func(r state.Record) error {
		room -= footprint(r)
		if room < 0 {
			return tooMany
		}
		left = append(left, clone(r))
		return nil
	})
	if errors.Is(err, tooMany) {
		w.deleted = false
		return nil
	} else if err != nil {
		return err
	}

	var t *table
	if len(left) > 0 {
		t, err = w.engine.writeTable(slices.Values(left))
		if err != nil {
			return err
		}
		defer t.release()
	}
	if err := w.engine.ingest(t, true); err != nil {
		return err
	}
	w.replace(saved)
	releaseAll(w.tail)
	w.tail, w.deleted = nil, false
	w.engine.awaitRemoval(min(len(left), 1))
	return nil
}
