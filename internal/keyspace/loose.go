package keyspace

import (
	"hash/maphash"
	"slices"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// When a disk holds far more keys than the cache, most events find their key absent, and reading it and writing it
// again would be nearly all their cost. So a row that can have no partner is stored loose: see checkpoint.LooseRow.
//
// Reading a key takes in all its loose rows, and it gets no more while it is in the table. No timer of a key fires
// without that, except for a silent row's, which only deletes that row. So an operator always sees the state that it
// would see in memory.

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

// takenRows are the loose rows that an entry has taken in. Their records go when the entry is next written.
type takenRows struct {
	rows   []checkpoint.LooseRow // without their data
	events int                   // that the key has had since
	state  uint64                // the hash of the state, if it was these rows and no others; otherwise 0
}

// liveRows returns the loose rows of the key whose name is in changes.name, given those that the disk has. The first
// so many are those of the disk.
func (k *Space) liveRows(e *Entry, stored []checkpoint.LooseRow) (rows []checkpoint.LooseRow, onDisk int) {
	c := k.changes
	rows = slices.DeleteFunc(stored, k.cache.hasExpired) // the disk may not know yet that they have gone
	onDisk = len(rows)
	if place, ok := c.unstagedRows[k.Hash(e.Key())]; ok {
		if row, ok := c.batch.TakeBack(place, c.name); ok {
			rows = append(rows, row)
		}
	}
	return rows, onDisk
}

func (c *cache) hasExpired(row checkpoint.LooseRow) bool {
	return row.Silent && !c.expired.Before(row.Timer())
}

// take adds a key's loose rows to its entry, given the turn of its head, and returns the turn of the whole.
func (k *Space) take(ref Ref, e *Entry, turn checkpoint.Turn, rows []checkpoint.LooseRow, onDisk int) (
	_ checkpoint.Turn, err error,
) {
	nothingElse := turn.Birth == 0 && onDisk == len(rows)
	turn.Birth, err = k.model.AddLoose(e, turn.Birth, rows)
	for i, row := range rows {
		turn.Due, rows[i].Data = min(turn.Due, row.Due), nil
		nothingElse = nothingElse && row.Silent
	}
	taken := &takenRows{rows: rows[:onDisk]}
	if err == nil && nothingElse {
		taken.state = k.hashState(e)
	}
	k.loose -= len(rows)
	k.cache.taken[ref] = taken
	k.changes.dirty.set(ref)
	return turn, err
}

// hashState returns the hash of a state that has no pages, or 0 if it cannot be encoded.
func (k *Space) hashState(e *Entry) uint64 {
	w := &k.changes.head
	*w = wire.Writer{Buf: w.Buf[:0]}
	if k.model.Encode(w, e, nil); w.Err != nil {
		return 0
	}
	return maphash.Bytes(k.cache.seed, w.Buf)
}

// giveBack leaves an entry vacant, and its loose rows as they are on the disk, if they are again all that it holds. So
// a key that was read for a single partner, which has closed since, costs no write, and no read when its rows expire.
func (k *Space) giveBack(ref Ref, e *Entry) bool {
	taken := k.cache.taken[ref]
	if taken == nil || taken.state == 0 || taken.events != 1 || e.Vacant() ||
		slices.ContainsFunc(taken.rows, k.cache.hasExpired) || k.hashState(e) != taken.state {
		return false
	}
	k.keys--
	k.resident--
	k.disarm(e)
	k.vacate(ref, e)
	for _, row := range taken.rows {
		k.leftOnDisk(row.Timer())
		k.loose++
	}
	return true
}

func (k *Space) deleteLoose(name checkpoint.Name, row *checkpoint.LooseRow) {
	c := k.changes
	c.batch.DeleteLoose(name, row.Birth)
	c.DeleteTimer(&c.batch, row.Timer(), name)
}

// expire deletes a silent row that is due, unless its key is in the table, and so has taken it in.
func (k *Space) expire(name checkpoint.Name, row *checkpoint.LooseRow) error {
	data, _ := name.PlainKey()
	key, err := k.decodeKey(data, wire.FormatVersion, nil)
	if err != nil {
		return err
	}
	if _, header := k.table.Find(key, k.Hash(key)); header == nil {
		k.deleteLoose(name, row)
		k.loose--
		k.cache.expired = row.Timer()
		k.paused = k.model.Expired()
	}
	return nil
}
