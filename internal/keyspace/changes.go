package keyspace

import (
	"cmp"
	"fmt"
	"hash/maphash"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// changes is what a Space with a checkpoint knows of its keys' records. A record counts as stored once it is in the
// batch, because a batch is never lost: if its commit fails, it is part of the next.
type changes struct {
	*journal
	keyType *wire.Type
	shardOf func(table.Key) int
	zeroKey table.Key

	dirty   refSet      // the entries that differ from their records
	stored  refSet      // those that have records
	records map[Ref]int // the number of records of each head that has more than one

	// These are scratch space for the key that is being written or read. open makes the store of that key's pages.
	decoded table.Key
	key     []byte
	name    checkpoint.Name
	head    wire.Writer
	open    timeline.Opener
	refs    []Ref
}

// Attach makes the Space part of a checkpoint. shardOf says to which of the join's shards a key belongs.
func (k *Space) Attach(assigned checkpoint.Assignment, keyType *wire.Type, shardOf func(table.Key) int) {
	pages := newCounter(assigned.Page, assigned.Shard, assigned.Shards)
	c := &changes{
		journal: &journal{Assignment: assigned, ctx: k.ctx, pages: pages},
		keyType: keyType, shardOf: shardOf, decoded: k.opts.Keys.New(), zeroKey: k.opts.Keys.New(),
	}
	if !k.opts.ExternalStore {
		c.open = func() timeline.Store { return c.pagesOf(c.name) }
	}
	k.changes, k.keys, k.births = c, int(assigned.Keys), newCounter(assigned.Birth, assigned.Shard, assigned.Shards)
	if assigned.Disk != nil {
		k.cache = &cache{budget: c.budget(), unread: firstTurn, expired: firstTurn}
		k.cache.taken, k.cache.seed = map[Ref]*takenRows{}, maphash.MakeSeed()
		c.cache, c.unstagedRows, k.loose = k.cache, map[table.Hash]int{}, int(assigned.Loose)
		k.cache.filter.latest = [2]window.Time{window.Min, window.Min}
		if t := assigned.Latest; len(t) == 2 {
			k.cache.filter.latest = [2]window.Time{window.Time(t[0]), window.Time(t[1])}
		}
	}
}

// touch notes that an event has changed an entry.
func (k *Space) touch(ref Ref) {
	k.changes.dirty.set(ref)
	if k.cache != nil {
		k.cache.recent.set(ref)
		if taken := k.cache.taken[ref]; taken != nil {
			taken.events++
		}
	}
}

func (c *changes) recordsOf(ref Ref) int {
	if !c.stored.has(ref) {
		return 0
	}
	return max(c.records[ref], 1)
}

func (c *changes) setRecords(ref Ref, n int) {
	if n == 0 {
		c.stored.clear(ref)
	} else {
		c.stored.set(ref)
	}
	switch {
	case n <= 1:
		delete(c.records, ref)
	case c.records == nil:
		c.records = map[Ref]int{ref: n}
	default:
		c.records[ref] = n
	}
}

// setName puts the bytes and the name of a key in changes.key and changes.name.
func (k *Space) setName(key table.Key) error {
	c := k.changes
	data, err := c.keyType.Append(c.key[:0], key)
	if err != nil {
		return err
	}
	c.key, c.name = data, checkpoint.AppendName(c.name[:0], c.Join, data)
	return nil
}

// checkShard refuses a key of another shard, as the two would overwrite each other's records.
func (k *Space) checkShard(key table.Key) error {
	c := k.changes
	if c.Shards == 1 {
		return nil
	}
	if shard := c.shardOf(key); shard != c.Shard {
		return fmt.Errorf("it was given to shard %d, and Join.Sharder sends it to shard %d", c.Shard, shard)
	}
	return nil
}

// write puts the changes of a dirty entry in the batch. After an error the entry is still dirty.
func (k *Space) write(ref Ref, e *Entry) error {
	if k.cache != nil && k.giveBack(ref, e) {
		return nil
	}
	if err := k.writeHead(ref, e); err != nil {
		return fmt.Errorf("key %v: %w", k.keyOf(e), err)
	}
	if k.cache != nil {
		k.writeTimer(ref, e)
		if taken := k.cache.taken[ref]; taken != nil {
			for i := range taken.rows {
				k.deleteLoose(k.changes.name, &taken.rows[i])
			}
			delete(k.cache.taken, ref)
		}
	}
	k.changes.dirty.clear(ref)
	return nil
}

func (k *Space) writeHead(ref Ref, e *Entry) error {
	c := k.changes
	if err := k.setName(e.Key()); err != nil {
		return err
	}
	had := c.recordsOf(ref)
	if e.Vacant() {
		c.batch.Delete(c.name, 0, had)
		c.setRecords(ref, 0)
		return nil
	}
	if had == 0 {
		if err := k.checkShard(e.Key()); err != nil {
			return err
		}
	}
	c.head = wire.Writer{Buf: c.head.Buf[:0]}
	checkpoint.BeginHead(&c.head, c.name, c.key, checkpoint.Turn{Due: e.due, Birth: e.birth})
	k.model.Encode(&c.head, e, c.open)
	if c.head.Err != nil {
		return c.head.Err
	}
	c.setRecords(ref, c.batch.Put(c.name, 0, c.head.Buf, had))
	return nil
}

// Flush writes all changes, and returns their records. On a disk it stages them, and returns none.
func (k *Space) Flush() ([]state.Record, checkpoint.Progress, error) {
	c := k.changes
	left := c.dirty.len()
	if k.cache == nil {
		c.batch.Grow(left)
	}
	var err error
	c.refs = c.refs[:0]
	for ref := range c.dirty.all() {
		if k.cache != nil && len(c.refs) == 0 {
			c.expect(left)
		}
		left--
		c.refs = append(c.refs, ref)
		if len(c.refs) == table.Burst {
			err = k.writeRefs()
		}
		if err != nil {
			break
		}
	}
	if err == nil {
		err = k.writeRefs()
	}
	if cap(c.head.Buf) > checkpoint.MaxValue {
		c.head.Buf = nil
	}
	// This is needed after an error too: keys that are gone have left the table, and the disk must not bring them back.
	if k.cache != nil {
		err = cmp.Or(c.stage(), err)
	}
	if err == nil && k.cache != nil { // even a Runner that has no events must follow a budget that shrinks
		k.cache.budget = c.budget()
		err = k.Evict()
	}
	if err != nil {
		return nil, checkpoint.Progress{}, err
	}
	// A counter may start below what its join has given out. It never gives such a number, but must not store one
	// either.
	progress := checkpoint.Progress{
		Birth: max(k.births.last, c.Birth), Page: max(c.pages.last, c.Page), Keys: int64(k.keys), Loose: int64(k.loose),
	}
	if k.cache != nil {
		earliest := int64(k.earliest)
		progress.TimersFrom = &earliest
		if t := k.cache.filter.latest; k.opts.Loose {
			progress.Latest = []int64{int64(t[0]), int64(t[1])}
		}
	}
	return c.batch.Take(), progress, nil
}

// writeRefs writes the entries in c.refs, and empties it.
func (k *Space) writeRefs() error {
	c := k.changes
	k.table.FetchRefs(c.refs)
	for _, ref := range c.refs {
		e := k.At(ref)
		if err := k.write(ref, e); err != nil {
			return err
		}
		if e.Vacant() {
			k.table.Remove(ref)
		}
	}
	c.refs = c.refs[:0]
	return c.stageIfLarge()
}

// Restore takes a key from a checkpoint. If moved is set, its records are being deleted.
func (k *Space) Restore(stored *checkpoint.StoredKey, moved bool) error {
	c := k.changes
	ref, e, added, err := k.locate(stored.Key, stored.Version, stored.Layouts)
	if added && moved && k.cache != nil { // another Runner's copy of the key may have been moved here already
		err = k.readThrough(ref, e)
	}
	if err != nil {
		return err
	}
	if !e.Vacant() {
		return fmt.Errorf("the key %v comes twice: two Runners held it, or %w", k.keyOf(e), wire.ErrCorrupt)
	}
	open := stored.Import
	rewrite := moved || k.cache != nil // on a disk, its timer record has to be made
	switch {
	case moved:
	case k.opts.ExternalStore: // a user's store holds no pages, so the key is written again in one piece
		for number, page := range stored.Pages {
			c.batch.Delete(stored.Name, number, page.Records)
			rewrite = true
		}
	default:
		open = func() timeline.Store {
			pages := c.pagesOf(stored.Name)
			pages.restoring = stored
			return pages
		}
	}
	turn, err := k.model.Restore(e, stored, open)
	if err != nil {
		return err
	}
	if !moved {
		c.setRecords(ref, max(stored.Records, 1)) // as in load
		for _, row := range stored.Loose {
			c.batch.DeleteLoose(stored.Name, row.Birth)
		}
	}
	if rewrite || len(stored.Loose) > 0 {
		c.dirty.set(ref)
	}
	k.keys++
	if err := k.activate(ref, e, turn); err != nil || k.cache == nil {
		return err
	}
	if k.opts.Loose {
		k.noteRows(e)
	}
	k.cache.estimate += k.weight(e)
	return k.Evict()
}
