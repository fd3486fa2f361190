// Package checkpoint is the format of a checkpoint, and the way to load, migrate and commit one. It knows none of the
// user's types: it hands the bytes of each key to a [Runner], and takes records back. docs/format.md describes the
// bytes.
//
//   - records.go: how records are named, cut into pieces and sealed.
//   - timers.go, loose.go: the records that only a Runner on a disk writes.
//   - manifest.go: the record that says what the others are.
//   - match.go: which stored join goes to which Runners.
//   - scan.go: reading records back, key by key, in any version of the format.
//   - restore.go: giving them to Runners, and migrating them.
//   - commit.go: the two steps of a commit.
//
// A new version of the format raises [Version], and adds a reader of the old one to manifest.go and scan.go.
// The bytes of a key's state are up to package operator.
package checkpoint

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state"
)

// The first byte of a record's key says what it is.
const (
	manifestKind = 'm'
	oldStateKind = 'r' // version 1 only
	stateKind    = commit.StateKind
	timerKind    = 't'
)

const (
	// MaxValue is the most bytes that the value of a record has.
	MaxValue = 64 << 10
	// A value ends with a byte that says whether another piece follows, and a checksum.
	trailer  = 1 + crc32.Size
	maxPiece = MaxValue - trailer

	// pieceSuffix is the length of the page and piece numbers that follow a name.
	pieceSuffix = 8 + 4
)

// A Name is the key of the first record of a user's key. The keys of its other records begin with it.
// It is stateKind, the join's number, and an ID that stands for the user's key.
type Name []byte

// AppendName appends the name of a user's key, given as bytes.
func AppendName(dst Name, join uint64, key []byte) Name {
	dst = binary.AppendUvarint(append(dst, stateKind), join)
	if len(key) <= commit.MaxPlainKey {
		return append(append(dst, byte(len(key))), key...)
	}
	sum := sha256.Sum256(key)
	return append(append(dst, commit.HashedKey), sum[:]...)
}

func (n Name) id() []byte {
	_, size := binary.Uvarint(n[1:])
	return n[1+size:]
}

// PlainKey returns the bytes of the user's key, unless the name has only their hash.
func (n Name) PlainKey() (key []byte, ok bool) {
	id := n.id()
	return id[1:], id[0] != commit.HashedKey
}

// appendPieceKey appends the key of a piece of a page. Page 0 is the head, which every user's key has.
func appendPieceKey(dst, name []byte, page uint64, piece int) []byte {
	dst = append(dst, name...)
	if page == 0 && piece == 0 {
		return dst
	}
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, page), uint32(piece))
}

// prefixRange returns the bounds of the keys that begin with a kind and a join's number.
func prefixRange(kind byte, join uint64) (from, to []byte) {
	from = binary.AppendUvarint([]byte{kind}, join)
	to = slices.Clone(from)
	to[len(to)-1]++ // the last byte of a varint is below 0x80
	return from, to
}

// A Batch collects records, many to a buffer. Of two with one key, the later counts. The zero Batch is empty.
type Batch struct {
	records []state.Record
	buffer  []byte
	bytes   int
	hasGaps bool // some records have been taken back, and are zero
}

// Bytes returns about how much memory the batch holds.
func (b *Batch) Bytes() int { return b.bytes }

// Grow makes room for n more records.
func (b *Batch) Grow(n int) { b.records = slices.Grow(b.records, n) }

// Take returns the records, and leaves b empty.
func (b *Batch) Take() []state.Record {
	records := b.records
	if b.hasGaps {
		records = slices.DeleteFunc(records, func(r state.Record) bool { return r.Key == nil })
	}
	*b = Batch{}
	return records
}

// room returns an empty slice with room for n bytes. Buffers are never copied, and little of each is left unused.
func (b *Batch) room(n int) []byte {
	const smallest, largest, recordHeader = 1 << 10, 256 << 10, 48
	b.bytes += n + recordHeader
	if n > largest/16 {
		return make([]byte, 0, n)
	}
	if n > len(b.buffer) {
		b.buffer = make([]byte, max(n, min(max(b.bytes, smallest), largest)))
	}
	room := b.buffer[:0:n]
	b.buffer = b.buffer[n:]
	return room
}

// seal adds the record whose key is in room, with a piece of data.
func (b *Batch) seal(key, data []byte, more bool) {
	all := append(append(key, data...), 0)
	if more {
		all[len(all)-1] = 1
	}
	all = binary.BigEndian.AppendUint32(all, crc32.ChecksumIEEE(all))
	b.records = append(b.records, state.Record{Key: slices.Clip(key), Value: slices.Clip(all[len(key):])})
}

// Put adds a page, which had so many records before, and returns how many it has now.
func (b *Batch) Put(name []byte, page uint64, data []byte, had int) (records int) {
	for more := true; more; records++ {
		piece := data[:min(len(data), maxPiece)]
		data = data[len(piece):]
		more = len(data) > 0
		size := len(name) + len(piece) + trailer
		if page != 0 || records != 0 {
			size += pieceSuffix
		}
		b.seal(appendPieceKey(b.room(size), name, page, records), piece, more)
	}
	b.deletePieces(name, page, records, had)
	return records
}

// Delete adds the deletion of a page that had so many records.
func (b *Batch) Delete(name []byte, page uint64, had int) { b.deletePieces(name, page, 0, had) }

func (b *Batch) deletePieces(name []byte, page uint64, from, to int) {
	for piece := from; piece < to; piece++ {
		key := appendPieceKey(b.room(len(name)+pieceSuffix), name, page, piece)
		b.records = append(b.records, state.Record{Key: slices.Clip(key)})
	}
}

// checked returns a record's value without its checksum, or an error if that is wrong.
func checked(rec state.Record) ([]byte, error) {
	n := len(rec.Value) - crc32.Size
	ofKey := crc32.ChecksumIEEE(rec.Key)
	if n < 1 || crc32.Update(ofKey, crc32.IEEETable, rec.Value[:n]) != binary.BigEndian.Uint32(rec.Value[n:]) {
		return nil, damaged(rec.Key)
	}
	return rec.Value[:n], nil
}

// unseal returns the piece of data in a record, and whether another follows.
func unseal(rec state.Record) (piece []byte, more bool, err error) {
	value, err := checked(rec)
	if err != nil {
		return nil, false, err
	}
	return value[:len(value)-1], value[len(value)-1] != 0, nil
}

func damaged(key []byte) error { return fmt.Errorf("record %x: %w", key, wire.ErrCorrupt) }

// ReadPage appends a page on a disk to dst, and returns the number of its records, which is 0 if there is no such page.
func ReadPage(
	ctx context.Context, disk state.Disk, dst, name []byte, page uint64,
) (data []byte, records int, err error) {
	for more := true; more; records++ {
		key := name
		if page != 0 || records != 0 {
			key = appendPieceKey(nil, name, page, records)
		}
		start := len(dst)
		dst, err = disk.Get(ctx, dst, key)
		switch {
		case err != nil:
			return nil, 0, fmt.Errorf("read record %x: %w", key, err)
		case len(dst) == start && records == 0:
			return dst, 0, nil
		}
		var piece []byte
		piece, more, err = unseal(state.Record{Key: key, Value: dst[start:]})
		if err != nil {
			return nil, 0, err
		}
		dst = dst[:start+len(piece)]
	}
	return dst, records, nil
}
