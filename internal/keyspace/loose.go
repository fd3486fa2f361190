package keyspace

import (
	"slices"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// When a disk holds far more keys than the cache, most events find their key absent, and reading it and writing it
// again would be nearly all their cost. So a row that can have no partner is stored loose: see checkpoint.LooseRow.
//
// A key that is in the table has no loose rows, because reading it takes them all in and deletes their records. And no
// timer of a key fires without that, except for a silent row's, which only deletes that row. So an operator always
// sees the state that it would see in memory.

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

// fit gives the filter an eighth of a budget, unless it has about that.
func (f *timeFilter) fit(budget int) {
	if n := min(budget/8/filterSlotBytes+1, 1<<30); len(f.slots) < n/4+1 || len(f.slots) > 2*n {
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

// MayLoosen reports whether a key's new row is to be stored loose, given the side of its partners and their earliest
// time.
func (k *Space) MayLoosen(key table.Key, hash table.Hash, partners window.Side, from window.Time) bool {
	c := k.cache
	if k.Len() <= c.budget/(k.entrySize+entryOverhead) { // the cache may come to hold them all, which is cheaper still
		return false
	}
	c.filter.fit(c.budget)
	if c.filter.slot(hash)[partners] >= from {
		return false
	}
	_, busy := k.changes.unstagedRows[hash] // a key whose rows come this fast is better off in the cache
	_, header := k.table.Find(key, hash)
	return !busy && header == nil
}

// looseBytes is about how much a key has in loose rows before it is read, so that reading one takes little memory.
// Nothing counts them. Instead each row has the key read with a chance of its size over this.
const looseBytes = 32 << 10

// Loosen stores a row loose, with the data that encode writes, and reports whether it has. If not, the caller must
// open the key. That also brings to light whatever is wrong with the key or the row.
func (k *Space) Loosen(
	key table.Key, hash table.Hash, row checkpoint.LooseRow, encode func(*wire.Writer),
) (done bool, err error) {
	c := k.changes
	if k.setName(key) != nil || k.checkShard(key) != nil {
		return false, nil //nolint:nilerr // See above.
	}
	c.head = wire.Writer{Buf: c.head.Buf[:0]}
	checkpoint.BeginLoose(&c.head, &row)
	encode(&c.head)
	row.Birth = k.births.next()
	_, plain := c.name.PlainKey()
	if !plain || c.head.Err != nil || scramble(row.Birth)%looseBytes < uint64(len(c.head.Buf)) {
		return false, nil //nolint:nilerr // See above.
	}
	c.unstagedRows[hash] = c.PutLoose(&c.batch, c.name, &row, c.head.Buf)
	k.leftOnDisk(row.Timer())
	k.loose++
	k.earliest = min(k.earliest, row.Due)
	return true, c.stageIfLarge()
}

// scramble maps a counter to numbers that have no pattern.
func scramble(n uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	n *= odd
	return (n ^ n>>32) * odd >> 32
}

// takeLoose returns the loose rows of the key whose name is in changes.name, given those that the disk has, and
// deletes their records.
func (k *Space) takeLoose(e *Entry, stored []checkpoint.LooseRow) []checkpoint.LooseRow {
	c := k.changes
	rows := slices.DeleteFunc(stored, func(row checkpoint.LooseRow) bool { // the disk may not know yet that it has gone
		return row.Silent && !k.cache.expired.Before(row.Timer())
	})
	for i := range rows {
		k.deleteLoose(c.name, &rows[i])
	}
	hash := k.Hash(e.Key())
	if place, ok := c.unstagedRows[hash]; ok {
		if row, ok := c.batch.TakeBack(place, c.name); ok {
			rows = append(rows, row)
			k.loose--
		}
	}
	return rows
}

func (k *Space) deleteLoose(name checkpoint.Name, row *checkpoint.LooseRow) {
	c := k.changes
	c.batch.DeleteLoose(name, row.Birth)
	c.DeleteTimer(&c.batch, row.Timer(), name)
	k.loose--
}

// expire deletes a silent row that is due, unless its key has taken it in since its timer was read.
func (k *Space) expire(name checkpoint.Name, row *checkpoint.LooseRow) error {
	data, _ := name.PlainKey()
	key, err := k.decodeKey(data, wire.FormatVersion, nil)
	if err != nil {
		return err
	}
	if _, header := k.table.Find(key, k.Hash(key)); header == nil {
		k.deleteLoose(name, row)
		k.cache.expired = row.Timer()
		k.paused = k.model.Expired()
	}
	return nil
}
