package pebblestate

// Writing and reading one table, without the engine's help.

import (
	"context"
	"errors"
	"iter"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/streamjoin/streamjoin/state"
)

// writeTable writes records, which are in order of key, to a new table that the caller holds.
func (e *engine) writeTable(records iter.Seq[state.Record]) (t *table, err error) {
	err = e.pool.write(func() error {
		t, err = e.fillTable(records)
		return err
	})
	return t, err
}

func (e *engine) fillTable(records iter.Seq[state.Record]) (*table, error) {
	t, f, err := e.view.dir.newTable()
	if err != nil {
		return nil, err
	}
	file := newTableFile(f, t, &e.view.closing)
	opts := e.opts.MakeWriterOptions(0, format.MaxTableFormat())
	opts.DisableValueBlocks = true // see spanPolicy
	w := sstable.NewWriter(writable{file}, opts)
	for r := range records {
		if len(r.Value) == 0 {
			err = w.Delete(r.Key)
		} else {
			err = w.Set(r.Key, r.Value)
		}
		if err != nil {
			break
		}
	}
	if closeErr := w.Close(); err == nil {
		err = closeErr
	}
	if err := errors.Join(err, file.Close()); err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

// A writable is where Pebble's writer puts a table's bytes. writeTable closes the file, whatever happens.
type writable struct{ file *tableFile }

func (w writable) Write(p []byte) error {
	_, err := w.file.Write(p)
	return err
}

func (writable) Finish() error { return nil }
func (writable) Abort()        {}

// readTable visits the records of a table, deletes included. If visit fails, the error that it returns means nothing.
func (e *engine) readTable(t *table, visit func(state.Record) error) error {
	err := e.walkTable(t, visit)
	if err := damage(err); !errors.Is(err, ErrCorrupt) {
		return err
	}
	return corrupt("the file %s is corrupt: %v", tableName(t.number), err)
}

func (e *engine) walkTable(t *table, visit func(state.Record) error) error {
	f, err := t.dir.disk.Open(t.path())
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(&sequentialFile{File: f})
	if err != nil {
		return errors.Join(err, f.Close())
	}
	r, err := sstable.NewReader(context.Background(), readable, e.opts.MakeReaderOptions())
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	defer r.Close() //nolint:errcheck // It was only read.
	it, err := r.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return err
	}
	defer it.Close() //nolint:errcheck // It would repeat it.Error.
	for kv := it.First(); kv != nil; kv = it.Next() {
		record := state.Record{Key: kv.K.UserKey}
		if kv.Kind() == pebble.InternalKeyKindSet {
			record.Value, _, err = kv.Value(nil)
		}
		if err == nil {
			err = visit(record)
		}
		if err != nil {
			return err
		}
	}
	return it.Error()
}
