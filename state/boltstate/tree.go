package boltstate

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"go.etcd.io/bbolt"

	"github.com/streamjoin/streamjoin/state"
)

// This file has the layout, which docs/format.md describes. bbolt's cost is mostly for each of its keys, so
// neighbouring records are stored together under one key. We call that a block. A large value gets a bucket,
// and so pages, of its own, because otherwise each change to a neighbour would write it again.
const (
	version   = 2       // only while the file has the notes of undo.go; otherwise it is of version 1
	blockSize = 940     // about the most bytes in a block; bbolt splits a page only beyond four keys
	maxMerge  = 1024    // records merged at once, which keeps the scratch space small
	maxRun    = 32      // blocks merged at once
	maxInline = 8 << 10 // the longest value that stands in a block
	sumSize   = 4
	entrySize = 56 // of an entry in memory

	blockKind, noteKind = "block", "the undo note" // as errors call them
)

var (
	headBucket  = []byte("streamjoin")
	blockBucket = []byte("blocks")
	largeBucket = []byte("large")
	versionKey  = []byte("version")
	digestKey   = []byte("digest")
	valueKey    = []byte("value")
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

// An entry is a record as a block or a note has it.
type entry struct {
	key  []byte
	size uint64 // of the value
	data []byte // the value or, in a block, the checksum of a large one
}

func (e entry) large() bool { return e.size > maxInline }

// weight is about the number of bytes that the entry takes in a block.
func (e entry) weight() int { return 2 + len(e.key) + len(e.data) }

// A tree is the layout as one transaction sees it.
type tree struct {
	head, blocks, large *bbolt.Bucket
	notes               *bbolt.Bucket // nil unless a commit is unfinished
	digest              uint64        // the sum of the blocks' and notes' checksums, which shows a lost or stale one

	undo    []entry // what would take back the records that have been applied
	written int     // about how many bytes those and the changed pages come to
	undoing bool    // a note is being applied, which itself needs no undoing
}

func createTree(tx *bbolt.Tx) error {
	for _, name := range [][]byte{headBucket, blockBucket, largeBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	t := tree{head: tx.Bucket(headBucket)}
	return t.putHead()
}

func openTree(tx *bbolt.Tx) (*tree, error) {
	t := &tree{head: tx.Bucket(headBucket), blocks: tx.Bucket(blockBucket), large: tx.Bucket(largeBucket)}
	t.notes = tx.Bucket(undoBucket)
	if t.head == nil || len(t.head.Get(versionKey)) != 4 {
		return nil, corrupt("it is a bbolt database with other contents")
	}
	v := binary.BigEndian.Uint32(t.head.Get(versionKey))
	if v > version {
		return nil, fmt.Errorf("the file's layout has version %d, newer than this release's %d", v, version)
	}
	digest := t.head.Get(digestKey)
	if v != t.version() || t.blocks == nil || t.large == nil || len(digest) != 8 {
		return nil, corrupt("a part of the layout is missing")
	}
	t.digest = binary.BigEndian.Uint64(digest)
	t.blocks.FillPercent = 1 // Room in a page stays empty under ascending keys, and is no help under random ones.
	return t, nil
}

// version is that which the file must state. A release that knows nothing of notes must refuse a file that has them.
func (t *tree) version() uint32 {
	if t.notes == nil {
		return 1
	}
	return version
}

func (t *tree) putHead() error {
	if err := t.head.Put(versionKey, binary.BigEndian.AppendUint32(nil, t.version())); err != nil {
		return err
	}
	return t.head.Put(digestKey, binary.BigEndian.AppendUint64(nil, t.digest))
}

// seal returns the entries behind their checksum, which is the form of a block and of a note. It adds the checksum to
// the digest. The bytes are new each time, because bbolt holds on to them until the transaction ends.
func (t *tree) seal(entries []entry) []byte {
	size := sumSize
	for _, e := range entries {
		size += 1 + len(e.key) + binary.MaxVarintLen32 + len(e.data)
	}
	sealed := make([]byte, sumSize, size)
	for _, e := range entries {
		sealed = append(append(sealed, byte(len(e.key))), e.key...)
		sealed = append(binary.AppendUvarint(sealed, e.size), e.data...)
	}
	sum := checksum(sealed[sumSize:])
	binary.BigEndian.PutUint32(sealed, sum)
	t.digest, t.written = t.digest+uint64(sum), t.written+len(sealed)
	return sealed
}

// unseal checks a block or a note, appends its entries and takes it out of the digest. A note has every value whole,
// and a block has only the checksum of a large one.
func (t *tree) unseal(dst []entry, kind string, key, sealed []byte) ([]entry, error) {
	if len(sealed) <= sumSize || binary.BigEndian.Uint32(sealed) != checksum(sealed[sumSize:]) {
		return nil, corrupt("%s %x has a wrong checksum", kind, key)
	}
	t.digest -= uint64(binary.BigEndian.Uint32(sealed))
	for b := sealed[sumSize:]; len(b) > 0; {
		keyEnd := min(1+int(b[0]), len(b))
		size, n := binary.Uvarint(b[keyEnd:])
		e, stored := entry{key: b[1:keyEnd:keyEnd], size: size}, size
		if e.large() && kind == blockKind {
			stored = sumSize
		}
		if n <= 0 || stored > uint64(len(b)-keyEnd-n) {
			return nil, corrupt("%s %x is cut", kind, key)
		}
		b = b[keyEnd+n:]
		e.data, b = b[:stored:stored], b[stored:]
		dst = append(dst, e)
	}
	if kind == blockKind && !bytes.Equal(dst[len(dst)-1].key, key) {
		return nil, corrupt("block %x is under a wrong key", key)
	}
	return dst, nil
}

// valueOf returns an entry's value.
func (t *tree) valueOf(e entry) ([]byte, error) {
	if !e.large() {
		return e.data, nil
	}
	var value []byte
	if own := t.large.Bucket(e.key); own != nil {
		value = own.Get(valueKey)
	}
	if uint64(len(value)) != e.size || checksum(value) != binary.BigEndian.Uint32(e.data) {
		return nil, corrupt("the value of key %x has a wrong checksum", e.key)
	}
	return value, nil
}

// walk visits every record of the blocks in order.
func (t *tree) walk(ctx context.Context, visit func(state.Record) error) error {
	var entries []entry
	return t.blocks.ForEach(func(key, block []byte) (err error) {
		if err := ctx.Err(); err != nil {
			return err
		}
		entries, err = t.unseal(entries[:0], blockKind, key, block)
		for i := 0; err == nil && i < len(entries); i++ {
			var value []byte
			value, err = t.valueOf(entries[i])
			if err == nil {
				err = visit(state.Record{Key: entries[i].key, Value: value})
			}
		}
		return err
	})
}

// apply writes again the blocks in which the records fall, until the transaction is full, and returns the records that
// are left. A block is stored under its last key, so a record falls in the first block at or after it, or beyond them
// all. A note is always applied whole.
func (t *tree) apply(records []state.Record) (rest []state.Record, err error) {
	var old, merged []entry
	var keys [][]byte // of the blocks that old comes from
	for c := t.blocks.Cursor(); len(records) > 0 && (t.undoing || t.written < transactionBytes); {
		// Neighbouring blocks that all change are taken together and packed anew. One at a time, they would
		// split when they grow but never join when they shrink, and under random keys stay half empty.
		old, keys = old[:0], keys[:0]
		n, size := 0, 0 // the records that fall in those blocks, and the bytes of their values and the old ones
		fallsIn := func(last []byte) bool {
			return n < min(len(records), maxMerge) && size < transactionBytes/8 &&
				(last == nil || bytes.Compare(records[n].Key, last) <= 0)
		}
		last, block := c.Seek(records[0].Key)
		for ; fallsIn(last) && len(keys) < maxRun && (last != nil || n == 0); last, block = c.Next() {
			taken := len(old)
			if last != nil {
				old, err = t.unseal(old, blockKind, last, block)
				if err != nil {
					return nil, err
				}
				keys = append(keys, last)
			}
			for ; fallsIn(last); n++ {
				size += len(records[n].Value)
			}
			for _, e := range old[taken:] {
				size += int(e.size)
			}
		}
		t.written += newPageSize // the neighbours in the blocks' first and last page are written too
		merged, err = t.merge(merged[:0], old, records[:n])
		if err != nil {
			return nil, err
		}
		if len(keys) > 0 && len(merged) > 0 && bytes.Equal(keys[len(keys)-1], merged[len(merged)-1].key) {
			keys = keys[:len(keys)-1] // put will overwrite that block.
		}
		for _, key := range keys {
			if err := t.blocks.Delete(key); err != nil {
				return nil, err
			}
		}
		if err := t.put(merged); err != nil {
			return nil, err
		}
		records = records[n:]
	}
	return records, nil
}

// replace removes the entry that a record takes the place of, which is zero if there is none. It notes how to undo
// that, and deletes the entry's value if that is large.
func (t *tree) replace(r state.Record, old entry) error {
	if !t.undoing {
		value, err := t.valueOf(old)
		if err != nil {
			return err
		}
		t.undo = append(t.undo, entry{r.Key, old.size, value})
		t.written += len(r.Key) + len(value) + entrySize
	}
	if !old.large() {
		return nil
	}
	return t.large.DeleteBucket(r.Key)
}

// merge appends the entries that the records make of old, and brings the large values up to date.
func (t *tree) merge(dst, old []entry, records []state.Record) ([]entry, error) {
	for _, r := range records {
		for len(old) > 0 && bytes.Compare(old[0].key, r.Key) < 0 {
			dst, old = append(dst, old[0]), old[1:]
		}
		var replaced entry
		if len(old) > 0 && bytes.Equal(old[0].key, r.Key) {
			replaced, old = old[0], old[1:]
		}
		if err := t.replace(r, replaced); err != nil {
			return nil, err
		}
		e := entry{key: r.Key, size: uint64(len(r.Value)), data: r.Value}
		if e.large() {
			own, err := t.large.CreateBucket(r.Key)
			if err != nil {
				return nil, err
			}
			if err := own.Put(valueKey, r.Value); err != nil {
				return nil, err
			}
			e.data = binary.BigEndian.AppendUint32(nil, checksum(r.Value))
			t.written += len(r.Value)
		}
		if e.size > 0 {
			dst = append(dst, e)
		}
	}
	return append(dst, old...), nil
}

// put stores the entries in blocks of about equal size. Filling each in turn would instead chip a
// tiny block off a full one at every insert.
func (t *tree) put(entries []entry) error {
	total := 0
	for _, e := range entries {
		total += e.weight()
	}
	target := total / (total/blockSize + 1)
	for len(entries) > 0 {
		n, size := 0, 0
		for ; n < len(entries) && (n == 0 || size < target && size+entries[n].weight() <= blockSize); n++ {
			size += entries[n].weight()
		}
		if err := t.blocks.Put(entries[n-1].key, t.seal(entries[:n])); err != nil {
			return err
		}
		entries = entries[n:]
	}
	return nil
}
