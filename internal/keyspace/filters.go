package keyspace

import (
	"slices"

	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/window"
)

// These filters spare reads of the disk. A Space has a timeFilter under Options.Loose, and otherwise a keyFilter.
// Either takes an eighth of the cache's budget.
const filterShare = 8

// A keyFilter is a Bloom filter of the keys that have been moved out since all were last in memory. It spares the reads
// of new keys while a state is being loaded. It is nil, and rules out nothing, if keys were on the disk from the start.
type keyFilter []uint64

func (f keyFilter) bitsOf(hash table.Hash) (word *uint64, bits uint64) {
	n := scramble(uint64(hash))
	return &f[uint64(hash)*uint64(len(f))>>32], 1<<(n%64) | 1<<(n>>6%64) | 1<<(n>>12%64)
}

// noteEvicted adds a key that is about to be counted as only on the disk.
func (k *Space) noteEvicted(e *Entry) {
	c := k.cache
	if k.onlyOnDisk() == 0 && !k.opts.Loose {
		c.evicted = make(keyFilter, min(c.budget/filterShare/8+1, 1<<30))
	}
	if c.evicted != nil {
		word, bits := c.evicted.bitsOf(k.Hash(e.Key()))
		*word |= bits
	}
}

// mayBeOnDisk reports whether a key that was not in the table has to be looked for.
func (k *Space) mayBeOnDisk(e *Entry) bool {
	if k.onlyOnDisk() == 0 || k.cache.evicted == nil {
		return k.onlyOnDisk() > 0
	}
	word, bits := k.cache.evicted.bitsOf(k.Hash(e.Key()))
	return *word&bits == bits
}

func (c *cache) filterBytes() int { return 8*len(c.evicted) + filterSlotBytes*len(c.filter.slots) }

// A timeFilter knows, for each side of each key, a time that none of its rows is after. Keys share its slots, so that
// time may be too late, but never too early. It needs no cleaning, as old times rule out more and more.
type timeFilter struct {
	latest [2]window.Time   // of all keys
	slots  [][2]window.Time // by hash; nil until rows may be loose
}

const filterSlotBytes = 16

func (f *timeFilter) slot(hash table.Hash) *[2]window.Time {
	return &f.slots[uint64(hash)*uint64(len(f.slots))>>32]
}

// fit gives the filter its share of a budget, unless it has about that.
func (f *timeFilter) fit(budget int) {
	if n := min(budget/filterShare/filterSlotBytes+1, 1<<30); len(f.slots) < n/4+1 || len(f.slots) > 2*n {
		f.slots = slices.Repeat([][2]window.Time{f.latest}, n)
	}
}

// NoteRow must be called for each row that comes, under Options.Loose on a disk.
func (k *Space) NoteRow(hash table.Hash, side window.Side, t window.Time) {
	f := &k.cache.filter
	f.latest[side] = max(f.latest[side], t)
	if f.slots != nil {
		slot := f.slot(hash)
		slot[side] = max(slot[side], t)
	}
}

// noteRows is NoteRow for the rows of a state that was stored without a record of their times.
func (k *Space) noteRows(e *Entry) {
	hash := k.Hash(e.Key())
	k.model.Times(e, func(side window.Side, t window.Time) { k.NoteRow(hash, side, t) })
}

// scramble maps a counter to numbers that have no pattern.
func scramble(n uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	n *= odd
	return (n ^ n>>32) * odd >> 32
}
