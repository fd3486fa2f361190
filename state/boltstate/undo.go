package boltstate

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/streamjoin/streamjoin/state"
)

// bbolt holds every page that a transaction writes in memory until it ends. So a large commit is made in several
// transactions. Each but the last also stores a note of the records that would undo it, and the last deletes those
// notes. While there are notes, the last commit is the blocks with the notes applied. A reader applies them as it
// reads, and the next commit first applies them to the file.

// transactionBytes is about how much one transaction writes.
const transactionBytes = 8 << 20

var undoBucket = []byte("undo")

// commit takes back a commit that was left unfinished, and then writes the records.
func (b *Backend) commit(ctx context.Context, records []state.Record) error {
	for started, done := false, false; !done; {
		err := b.transact(ctx, true, func(t *tree) (err error) {
			if t.notes != nil && !started {
				return t.undoOne()
			}
			started = true
			records, err = t.apply(records)
			if err != nil {
				return err
			}
			done = len(records) == 0
			if done {
				return t.dropNotes()
			}
			return t.addNote()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// addNote stores t.undo. Like a large value, a note has a bucket of its own, so that it is written only once.
func (t *tree) addNote() (err error) {
	t.notes, err = t.head.Tx().CreateBucketIfNotExists(undoBucket)
	if err != nil {
		return err
	}
	own, err := t.notes.CreateBucket(t.undo[0].key)
	if err != nil {
		return err
	}
	if err := own.Put(valueKey, t.seal(t.undo)); err != nil {
		return err
	}
	return t.putHead()
}

// takeNote checks a note, returns its records and takes it out of the digest.
func (t *tree) takeNote(name []byte) (records []state.Record, err error) {
	var note []byte
	if own := t.notes.Bucket(name); own != nil {
		note = own.Get(valueKey)
	}
	entries, err := t.unseal(nil, noteKind, name, note)
	for _, e := range entries {
		records = append(records, state.Record{Key: e.key, Value: e.data})
	}
	return records, err
}

// undoOne applies one note to the blocks and deletes it. If there is none left, the file is in order again.
func (t *tree) undoOne() error {
	name, _ := t.notes.Cursor().First()
	if name == nil {
		return t.dropNotes()
	}
	t.undoing = true
	records, err := t.takeNote(name)
	if err == nil {
		_, err = t.apply(records)
	}
	if err == nil {
		err = t.notes.DeleteBucket(name)
	}
	if err != nil {
		return err
	}
	return t.putHead()
}

// dropNotes makes the blocks, as they are, the last commit.
func (t *tree) dropNotes() error {
	if t.notes == nil {
		return t.putHead()
	}
	err := t.notes.ForEachBucket(func(name []byte) error {
		note := t.notes.Bucket(name).Get(valueKey)
		if len(note) < sumSize {
			return corrupt("%s %x is cut", noteKind, name)
		}
		t.digest -= uint64(binary.BigEndian.Uint32(note))
		return nil
	})
	if err == nil {
		err = t.head.Tx().DeleteBucket(undoBucket)
	}
	if err != nil {
		return err
	}
	t.notes = nil
	return t.putHead()
}

// load visits the records of the last commit in order.
func (t *tree) load(ctx context.Context, visit func(state.Record) error) (err error) {
	if t.notes == nil {
		err = t.walk(ctx, visit)
	} else {
		err = t.walkUndone(ctx, visit)
	}
	if err == nil && t.digest != 0 {
		return corrupt("a block is missing or stale")
	}
	return err
}

// walkUndone is walk with the notes applied. Each note is named by its first key, so they come in order of key too.
func (t *tree) walkUndone(ctx context.Context, visit func(state.Record) error) error {
	c := t.notes.Cursor()
	next, _ := c.First()
	var undo []state.Record
	// visitUpTo visits the notes' records up to and including a key, or all if it is nil, and reports whether one had
	// that key.
	visitUpTo := func(key []byte) (found bool, err error) {
		for ; err == nil; undo = undo[1:] {
			if len(undo) == 0 && next != nil {
				undo, err = t.takeNote(next)
				next, _ = c.Next()
			}
			if len(undo) == 0 || key != nil && bytes.Compare(undo[0].Key, key) > 0 {
				break
			}
			found = bytes.Equal(undo[0].Key, key)
			if len(undo[0].Value) > 0 {
				err = visit(undo[0])
			}
		}
		return found, err
	}
	err := t.walk(ctx, func(r state.Record) error {
		if undone, err := visitUpTo(r.Key); undone || err != nil {
			return err
		}
		return visit(r)
	})
	if err == nil {
		_, err = visitUpTo(nil)
	}
	return err
}
