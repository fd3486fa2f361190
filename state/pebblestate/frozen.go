package pebblestate

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/streamjoin/streamjoin/state"
)

// A frozen is a place in the queue. When the writer gets there, it makes the image.
type frozen struct {
	w    *working
	step uint64

	// These belong to w.mu.
	image *image // held while the frozen is in w.frozen
	shown bool   // whether Changes has been called
}

func (w *working) freeze() (*frozen, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.err(); err != nil {
		return nil, err
	}
	if w.dir.readOnly {
		return nil, errReadOnly
	}
	w.step++
	f := &frozen{w: w, step: w.step}
	w.frozen, w.sealed = append(w.frozen, f), w.step
	w.notify()
	return f, nil
}

// enter waits for the image, and keeps the engine open until the caller calls w.users.Done.
func (f *frozen) enter(ctx context.Context) error {
	w := f.w
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.await(ctx, func() bool { return f.image != nil }); err != nil {
		return err
	}
	w.users.Add(1)
	return nil
}

// Commit implements [state.Frozen].
func (f *frozen) Commit(ctx context.Context) error { return f.w.dir.wrap("commit to", f.commit(ctx)) }

func (f *frozen) commit(ctx context.Context) error {
	if err := f.enter(ctx); err != nil {
		return err
	}
	w, dir := f.w, f.w.dir
	defer w.users.Done()
	dir.mu.Lock()
	defer dir.mu.Unlock()
	// w.committed changes only under dir.mu, so it can be read without w.mu.
	if f.step <= w.committed {
		if len(dir.replaced) == 0 {
			return nil
		}
		return dir.publish(dir.committed) // That commit is not known to be durable.
	}
	err := w.pool.write(func() error { return dir.publish(f.image) })
	if dir.committed != f.image {
		return err
	}
	w.mu.Lock()
	n := slices.Index(w.frozen, f) + 1
	done := w.frozen[:n]
	w.frozen, w.committed = slices.Clone(w.frozen[n:]), f.step
	forgotten := w.journal.forget(f.step)
	w.mu.Unlock()
	for _, old := range done {
		old.image.release()
	}
	releaseAll(forgotten)
	return err
}

// Changes implements [state.Frozen].
func (f *frozen) Changes(ctx context.Context, visit func(state.Record) error) error {
	return f.w.dir.visiting(ctx, visit, func(visit func(state.Record) error) error {
		if err := f.enter(ctx); err != nil {
			return err
		}
		defer f.w.users.Done()
		tables, images, err := f.sources()
		defer releaseAll(tables)
		for _, im := range images {
			defer im.release()
		}
		for i := 0; err == nil && i < len(tables); i++ {
			err = f.w.engine.readTable(tables[i], visit)
		}
		for i := 1; err == nil && i < len(images); i++ {
			err = f.w.compare(images[i], images[0], visit)
		}
		return err
	})
}

// sources returns, held, what the changes can be read from. That is tables of the journal, if it reaches back to the
// last commit. Otherwise it is the frozen image, and then the images to compare it with.
func (f *frozen) sources() (tables []*table, images []*image, err error) {
	w := f.w
	w.dir.mu.Lock()
	defer w.dir.mu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	f.shown = true
	switch {
	case f.step < w.committed:
		return nil, nil, errors.New("a later Frozen has been committed")
	case f.step == w.committed:
		return nil, nil, nil
	case w.journal.start <= w.committed:
		return w.journal.upTo(f.step), nil, nil
	}
	images = []*image{f.image.hold(), w.dir.committed.hold()}
	// The caller may have stored the changes of an earlier Frozen without knowing it, as when a reply is lost.
	// What has changed back since then differs from that image alone.
	for _, earlier := range w.frozen {
		if earlier.shown && earlier.step < f.step {
			images = append(images, earlier.image.hold())
		}
	}
	return nil, images, nil
}

// compare visits the records that turn one image into another.
func (w *working) compare(from, to *image, visit func(state.Record) error) error {
	var fromErr error
	next, stop := iter.Pull(func(yield func(state.Record) bool) {
		fromErr = w.scanImage(from, func(r state.Record) error {
			if !yield(r) {
				return errClosed
			}
			return nil
		})
	})
	defer stop()
	old, more := next()
	// deleteUpTo deletes the old keys before a key, or all if it is nil.
	deleteUpTo := func(key []byte) error {
		for ; more && (key == nil || bytes.Compare(old.Key, key) < 0); old, more = next() {
			if err := visit(state.Record{Key: old.Key}); err != nil {
				return err
			}
		}
		return fromErr
	}
	err := w.scanImage(to, func(r state.Record) error {
		if err := deleteUpTo(r.Key); err != nil {
			return err
		}
		if more && bytes.Equal(old.Key, r.Key) {
			same := bytes.Equal(old.Value, r.Value)
			old, more = next()
			if same {
				return nil
			}
		}
		return visit(r)
	})
	if err != nil {
		return err
	}
	return deleteUpTo(nil)
}

// scanImage visits the records of an image, with an engine of its own.
func (w *working) scanImage(im *image, visit func(state.Record) error) error {
	e, err := openEngine(w.dir, im, w.pool, true)
	if err != nil {
		return err
	}
	defer e.close() //nolint:errcheck // It was only read.
	tail, err := e.readTail(im)
	if err != nil {
		return err
	}
	return e.scan(tail, nil, nil, visit)
}
