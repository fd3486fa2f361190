package pebblestate

import (
	"bytes"
	"hash/maphash"
	"iter"
	"math/bits"
	"slices"
	"sort"
	"sync"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/state"
)

// A run is staged records in memory, in the order in which they were staged. They never change. Its hash table and its
// order are made by whoever needs them first, so that Stage has next to nothing to do.
type run struct {
	records []state.Record
	size    int    // the footprint of the records, and the spare room in their slice
	step    uint64 // when the last of them was staged; see working.step

	hashed sync.Once
	slots  []uint32 // the low bits are an index into records plus one, or 0 for none; the rest are of the key's hash
	mask   uint32   // the low bits

	sorted sync.Once
	order  []uint32 // the index of the last record of each key, in order of key
}

// footprint is the memory that a record takes in a run: its bytes, its two slices, and its share of slots and order.
func footprint(r state.Record) int { return len(r.Key) + len(r.Value) + 64 }

func clone(r state.Record) state.Record {
	return state.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)}
}

func newRun(records []state.Record) *run {
	r := &run{records: records, size: (cap(records) - len(records)) * int(unsafe.Sizeof(state.Record{}))}
	for _, record := range records {
		r.size += footprint(record)
	}
	return r
}

// concat returns a run with the records of r and then those of later.
func (r *run) concat(later *run) *run {
	return &run{records: slices.Concat(r.records, later.records), size: r.size + later.size, step: later.step}
}

// find returns the last record of a key. All calls must hash with the same seed.
func (r *run) find(seed maphash.Seed, hash uint64, key []byte) (value []byte, found bool) {
	r.hashed.Do(func() {
		r.slots = make([]uint32, 2*len(r.records)+1)
		r.mask = 1<<bits.Len(uint(len(r.records))) - 1
		for i, record := range r.records {
			hash := maphash.Bytes(seed, record.Key)
			*r.slot(hash, record.Key) = uint32(hash)&^r.mask | uint32(i+1)
		}
	})
	if slot := *r.slot(hash, key); slot != 0 {
		return r.records[slot&r.mask-1].Value, true
	}
	return nil, false
}

// slot returns the key's slot, or the empty one where it would go.
func (r *run) slot(hash uint64, key []byte) *uint32 {
	for i := int(hash >> 32 * uint64(len(r.slots)) >> 32); ; i++ {
		if i == len(r.slots) {
			i = 0
		}
		slot := r.slots[i]
		if slot == 0 || (slot^uint32(hash))&^r.mask == 0 && bytes.Equal(r.records[slot&r.mask-1].Key, key) {
			return &r.slots[i]
		}
	}
}

// between returns the part of the order whose keys are at least from and, unless to is nil, less than to.
func (r *run) between(from, to []byte) []uint32 {
	r.sorted.Do(func() { r.order = commit.Order(r.records) })
	seek := func(key []byte) int {
		return sort.Search(len(r.order), func(i int) bool { return bytes.Compare(r.records[r.order[i]].Key, key) >= 0 })
	}
	if to == nil {
		return r.order[seek(from):]
	}
	return r.order[seek(from):seek(to)]
}

// merge yields the last record of each key from from up to to, in order of key. The runs are oldest first.
func merge(runs []*run, from, to []byte) iter.Seq[state.Record] {
	type cursor struct {
		records []state.Record
		order   []uint32
		age     int
	}
	return func(yield func(state.Record) bool) {
		// The cursors are kept in order of their next key, and of two with one key the newer is first.
		// There are few, so moving one along is cheaper than a heap.
		var cursors []cursor
		settle := func() {
			for i := 1; i < len(cursors); i++ {
				a, b := &cursors[i-1], &cursors[i]
				c := bytes.Compare(a.records[a.order[0]].Key, b.records[b.order[0]].Key)
				if c < 0 || c == 0 && a.age < b.age {
					return
				}
				*a, *b = *b, *a
			}
		}
		for i, r := range runs {
			if order := r.between(from, to); len(order) > 0 {
				cursors = slices.Insert(cursors, 0, cursor{r.records, order, len(runs) - i})
				settle()
			}
		}
		var last []byte
		for len(cursors) > 0 {
			c := &cursors[0]
			record := c.records[c.order[0]]
			if !bytes.Equal(record.Key, last) && !yield(record) {
				return
			}
			last, c.order = record.Key, c.order[1:]
			if len(c.order) == 0 {
				cursors = cursors[1:]
			} else {
				settle()
			}
		}
	}
}
