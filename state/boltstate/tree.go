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

// This file has the layout, which docs/backends.md describes. bbolt's cost is mostly for each of its keys, so
// neighbouring records are stored together under one key. We call that a block. A large value gets a bucket,
// and so pages, of its own, because otherwise each change to a neighbour would write it again.
const (
	version   = 1
	blockSize = 940     // about the most bytes in a block; bbolt splits a page only beyond four keys
	maxMerge  = 1024    // records merged at once, which keeps the scratch space small
	maxRun    = 32      // blocks merged at once
	maxInline = 8 << 10 // the longest value that stands in a block
	sumSize   = 4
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

// An entry is a record as a block has it.
type entry struct {
	key  []byte
	size uint64 // of the value
	data []byte // the value, or the checksum of a large one
}

func (e entry) large() bool { return e.size > maxInline }

// weight is about the number of bytes that the entry takes in a block.
func (e entry) weight() int { return 2 + len(e.key) + len(e.data) }

// A tree is the layout as one transaction sees it.
type tree struct {
	head, blocks, large *bbolt.Bucket
	digest              uint64 // the sum of the blocks' checksums, which shows a lost or stale block
}

func createTree(tx *bbolt.Tx) error {
	for _, name := range [][]byte{headBucket, blockBucket, largeBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	t := tree{head: tx.Bucket(headBucket)}
	if err := t.head.Put(versionKey, binary.BigEndian.AppendUint32(nil, version)); err != nil {
		return err
	}
	return t.putDigest()
}

func openTree(tx *bbolt.Tx) (*tree, error) {
	t := &tree{head: tx.Bucket(headBucket), blocks: tx.Bucket(blockBucket), large: tx.Bucket(largeBucket)}
	if t.head == nil || len(t.head.Get(versionKey)) != 4 {
		return nil, corrupt("it is a bbolt database with other contents")
	}
	v := binary.BigEndian.Uint32(t.head.Get(versionKey))
	if v > version {
		return nil, fmt.Errorf("the file's layout has version %d, newer than this release's %d", v, version)
	}
	digest := t.head.Get(digestKey)
	if v != version || t.blocks == nil || t.large == nil || len(digest) != 8 {
		return nil, corrupt("a part of the layout is missing")
	}
	t.digest = binary.BigEndian.Uint64(digest)
	t.blocks.FillPercent = 1 // Room left in a page stays empty under ascending keys, and does not help under random ones.
	return t, nil
}

func (t *tree) putDigest() error {
	return t.head.Put(digestKey, binary.BigEndian.AppendUint64(nil, t.digest))
}

// take checks the block that is stored under key, appends its entries and takes it out of the digest.
func (t *tree) take(dst []entry, key, block []byte) ([]entry, error) {
	if len(block) <= sumSize || binary.BigEndian.Uint32(block) != checksum(block[sumSize:]) {
		return nil, corrupt("block %x has a wrong checksum", key)
	}
	t.digest -= uint64(binary.BigEndian.Uint32(block))
	for b := block[sumSize:]; len(b) > 0; {
		keyEnd := min(1+int(b[0]), len(b))
		size, n := binary.Uvarint(b[keyEnd:])
		e, stored := entry{key: b[1:keyEnd:keyEnd], size: size}, sumSize
		if !e.large() {
			stored = int(size)
		}
		if n <= 0 || stored > len(b)-keyEnd-n {
			return nil, corrupt("block %x is cut", key)
		}
		b = b[keyEnd+n:]
		e.data, b = b[:stored:stored], b[stored:]
		dst = append(dst, e)
	}
	if !bytes.Equal(dst[len(dst)-1].key, key) {
		return nil, corrupt("block %x is under a wrong key", key)
	}
	return dst, nil
}

// walk visits every record in order.
func (t *tree) walk(ctx context.Context, visit func(state.Record) error) error {
	var entries []entry
	err := t.blocks.ForEach(func(key, block []byte) (err error) {
		if err := ctx.Err(); err != nil {
			return err
		}
		entries, err = t.take(entries[:0], key, block)
		if err != nil {
			return err
		}
		for _, e := range entries {
			value := e.data
			if e.large() {
				if own := t.large.Bucket(e.key); own != nil {
					value = own.Get(valueKey)
				}
				if uint64(len(value)) != e.size || checksum(value) != binary.BigEndian.Uint32(e.data) {
					return corrupt("the value of key %x has a wrong checksum", e.key)
				}
			}
			if err := visit(state.Record{Key: e.key, Value: value}); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && t.digest != 0 {
		return corrupt("a block is missing or stale")
	}
	return err
}

// apply writes again the blocks in which the records fall. A block is stored under its last key, so a
// record falls in the first block at or after it, or beyond them all.
func (t *tree) apply(records []state.Record) (err error) {
	var old, merged []entry
	var keys [][]byte // of the blocks that old comes from
	for c := t.blocks.Cursor(); len(records) > 0; {
		// Neighbouring blocks that all change are taken together and packed anew. One at a time, they would
		// split when they grow but never join when they shrink, and under random keys stay half empty.
		old, keys = old[:0], keys[:0]
		n := 0 // the records that fall in those blocks
		limit := min(len(records), maxMerge)
		last, block := c.Seek(records[0].Key)
		if last == nil {
			n = limit
		}
		for last != nil && n < limit && bytes.Compare(records[n].Key, last) <= 0 && len(keys) < maxRun {
			old, err = t.take(old, last, block)
			if err != nil {
				return err
			}
			keys = append(keys, last)
			for n < limit && bytes.Compare(records[n].Key, last) <= 0 {
				n++
			}
			last, block = c.Next()
		}
		merged, err = t.merge(merged[:0], old, records[:n])
		if err != nil {
			return err
		}
		if len(keys) > 0 && len(merged) > 0 && bytes.Equal(keys[len(keys)-1], merged[len(merged)-1].key) {
			keys = keys[:len(keys)-1] // put will overwrite that block.
		}
		for _, key := range keys {
			if err := t.blocks.Delete(key); err != nil {
				return err
			}
		}
		if err := t.put(merged); err != nil {
			return err
		}
		records = records[n:]
	}
	return t.putDigest()
}

// merge appends the entries that the records make of old, and brings the large values up to date.
func (t *tree) merge(dst, old []entry, records []state.Record) ([]entry, error) {
	for _, r := range records {
		for len(old) > 0 && bytes.Compare(old[0].key, r.Key) < 0 {
			dst, old = append(dst, old[0]), old[1:]
		}
		if len(old) > 0 && bytes.Equal(old[0].key, r.Key) {
			if old[0].large() {
				if err := t.large.DeleteBucket(r.Key); err != nil {
					return nil, err
				}
			}
			old = old[1:]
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
		block := make([]byte, sumSize, sumSize+size+n) // bbolt holds on to it until the commit ends.
		for _, e := range entries[:n] {
			block = append(append(block, byte(len(e.key))), e.key...)
			block = append(binary.AppendUvarint(block, e.size), e.data...)
		}
		sum := checksum(block[sumSize:])
		binary.BigEndian.PutUint32(block, sum)
		t.digest += uint64(sum)
		if err := t.blocks.Put(entries[n-1].key, block); err != nil {
			return err
		}
		entries = entries[n:]
	}
	return nil
}
