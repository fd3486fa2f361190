package boltstate

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/streamjoin/streamjoin/state"
)

// bbolt holds every page that a transaction writes in memory until it ends. So a large commit is made in several
// transactions. Each but the last also stores a note of the records that would undo it, and the last deletes those notes.
// While there are notes, the last commit is the blocks with the notes applied. A reader applies them as it reads, and
// the next commit first applies them to the file.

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
			records, err = t.apply(records, transactionBytes)
			if err != nil {
				return err
			}
			if done = len(records) == 0; done {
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
	size := 0
	for _, r := range t.undo {
		size += 1 + len(r.Key) + binary.MaxVarintLen32 + len(r.Value)
	}
	note := make([]byte, sumSize, sumSize+size)
	for _, r := range t.undo {
		note = entry{r.Key, uint64(len(r.Value)), r.Value}.appendTo(note)
	}
	binary.BigEndian.PutUint32(note, checksum(note[sumSize:]))
	t.digest += uint64(binary.BigEndian.Uint32(note))
	own, err := t.notes.CreateBucket(t.undo[0].Key)
	if err != nil {
		return err
	}
	if err := own.Put(valueKey, note); err != nil {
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
	if len(note) <= sumSize || binary.BigEndian.Uint32(note) != checksum(note[sumSize:]) {
		return nil, corrupt("the note %x of an unfinished commit has a wrong checksum", name)
	}
	t.digest -= uint64(binary.BigEndian.Uint32(note))
	for b := note[sumSize:]; len(b) > 0; {
		keyEnd := min(1+int(b[0]), len(b))
		size, n := binary.Uvarint(b[keyEnd:])
		if n <= 0 || size > uint64(len(b)-keyEnd-n) {
			return nil, corrupt("the note %x of an unfinished commit is cut", name)
		}
		end := keyEnd + n + int(size)
		records, b = append(records, state.Record{Key: b[1:keyEnd:keyEnd], Value: b[keyEnd+n : end : end]}), b[end:]
	}
	return records, nil
}

// undoOne applies one note to the blocks and deletes it. If there is none left, the file is in order again.
func (t *tree) undoOne() error {
	name, _ := t.notes.Cursor().First()
	if name == nil {
		return t.dropNotes()
	}
	records, err := t.takeNote(name)
	for err == nil && len(records) > 0 {
		records, err = t.apply(records, transactionBytes)
		t.undo, t.written = nil, 0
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
			return corrupt("the note %x of an unfinished commit is cut", name)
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
	// through visits the notes' records up to and including a key, or all if it is nil, and reports whether one had that key.
	through := func(key []byte) (found bool, err error) {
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
		if undone, err := through(r.Key); undone || err != nil {
			return err
		}
		return visit(r)
	})
	if err == nil {
		_, err = through(nil)
	}
	return err
}
