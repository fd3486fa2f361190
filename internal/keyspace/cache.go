package keyspace

import (
	"fmt"
	"hash/maphash"
	"math"
	"reflect"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// A cache is what a Space on a disk knows beyond its changes. Such a Space holds some keys in its table, and the
// rest only as records. A key comes in when an event or its timer needs it, and keys go out when memory is short.
//
// To measure memory at each event would be slow. So the estimate only grows, by a generous guess for each event, and
// all entries are measured when it passes the budget. That frees a quarter of the budget or more, which pays for the
// measuring.
type cache struct {
	budget, estimate int

	recent refSet // the entries that have had an event since the hand last passed them
	hand   Ref    // the entry at which the search for keys to move out goes on

	storedTurns []checkpoint.Turn // by Ref: the turn in the timer record of an entry that is stored
	// unread is no later than the timer of any key or loose row that is not in memory.
	unread checkpoint.Turn
	// expired is the timer of the last silent row that has been deleted when it was due.
	expired checkpoint.Turn
	filter  timeFilter
	evicted keyFilter
	taken   map[Ref]*takenRows
	seed    maphash.Seed

	head   []byte      // scratch
	timers []diskTimer // likewise
}

const (
	// entryOverhead is about what a key takes outside its entry: in the index, in the timer queue and in storedTurns.
	entryOverhead = 64
	// decodedPerByte is a guess at the memory that a stored byte takes once it is decoded.
	decodedPerByte = 2
)

var (
	firstTurn = checkpoint.Turn{Due: window.Min}
	afterAll  = checkpoint.Turn{Due: window.Max, Birth: math.MaxUint64}
)

func (c *cache) tight() bool { return c.estimate > c.budget }

func (c *cache) setStoredTurn(ref Ref, turn checkpoint.Turn) {
	for len(c.storedTurns) <= int(ref) {
		c.storedTurns = append(c.storedTurns, checkpoint.Turn{})
	}
	c.storedTurns[ref] = turn
}

// Budget returns the bytes that the cache may take. It is for a Space on a disk.
func (k *Space) Budget() int { return k.cache.budget }

// Charge adds what an event may have added to memory. It is for a Space on a disk.
func (k *Space) Charge(bytes int) { k.cache.estimate += bytes }

// weight estimates the memory of an entry in the cache.
func (k *Space) weight(e *Entry) int {
	return k.entrySize + entryOverhead + k.model.Heap(e) + k.heapOfKey(e)
}

// readThrough fills a new entry from the disk, if the key is there.
func (k *Space) readThrough(ref Ref, e *Entry) error {
	if k.mayBeOnDisk(e) {
		if err := k.load(ref, e); err != nil {
			return fmt.Errorf("join: read the state of key %v: %w", k.keyOf(e), err)
		}
	}
	k.cache.estimate += k.weight(e)
	return nil
}

func (k *Space) load(ref Ref, e *Entry) error {
	c := k.changes
	if err := k.setName(e.Key()); err != nil {
		return err
	}
	head, records, rows, err := k.read(c.name)
	if err != nil {
		return err
	}
	rows, onDisk := k.liveRows(e, rows)
	if records == 0 && len(rows) == 0 {
		return nil
	}
	if err := k.checkShard(e.Key()); err != nil {
		return err
	}
	// Even without a head the entry counts as stored. It then stays until the disk knows that its loose rows have gone.
	c.setRecords(ref, max(records, 1))
	k.cache.setStoredTurn(ref, head.Turn)
	turn := head.Turn
	if records > 0 {
		r := wire.Reader{Buf: head.State, Version: wire.FormatVersion}
		k.model.Decode(&r, e, c.open)
		err = r.End()
	} else {
		turn.Due = window.Max
		k.keys++
	}
	if err == nil && len(rows) > 0 {
		turn, err = k.take(ref, e, turn, rows, onDisk)
	}
	if err != nil {
		return err
	}
	return k.activate(ref, e, turn)
}

// read returns a key's head, which is valid until the next call, and the number of its records, which is 0 if there is
// none. It also returns the loose rows that the disk has for the key.
func (k *Space) read(name checkpoint.Name) (head checkpoint.Head, records int, rows []checkpoint.LooseRow, err error) {
	c, disk := k.cache, k.changes.Disk
	if k.loose > 0 {
		c.head, records, rows, err = checkpoint.ReadWithLoose(*k.ctx, disk, c.head[:0], name)
	} else {
		c.head, records, err = checkpoint.ReadPage(*k.ctx, disk, c.head[:0], name, 0)
	}
	if err == nil && records > 0 {
		head, err = checkpoint.ParseHead(name, c.head)
	}
	return head, records, rows, err
}

// Evict moves keys out to the disk if memory is short. No Ref holds across it.
func (k *Space) Evict() error {
	if k.cache == nil || !k.cache.tight() {
		return nil
	}
	if err := k.makeRoom(); err != nil {
		return fmt.Errorf("join: move state to disk: %w", err)
	}
	return nil
}

func (k *Space) makeRoom() error {
	c := k.cache
	c.budget, c.estimate = k.changes.budget(), c.filterBytes()
	for ref := Ref(1); ref <= k.table.Last(); ref++ {
		if e := k.At(ref); e.InUse() {
			c.estimate += k.weight(e)
		}
	}
	for c.estimate > c.budget/4*3 && k.table.Len() > 0 {
		burst := k.nextToEvict()
		k.table.FetchRefs(burst)
		for _, ref := range burst {
			if err := k.evictKey(ref); err != nil {
				return err
			}
		}
		if err := k.changes.stageIfLarge(); err != nil {
			return err
		}
	}
	k.sweepIfWorthwhile()
	return k.changes.stage() // the disk must know of every key that has left before it is next asked
}

// nextToEvict moves the hand on, like that of a clock, and returns the keys that it passes that have had no event
// since its last round. It takes their weight off the estimate.
func (k *Space) nextToEvict() []Ref {
	c, burst := k.cache, k.changes.refs[:0]
	for steps := k.table.Last(); steps > 0 && len(burst) < table.Burst && c.estimate > c.budget/4*3; steps-- {
		c.hand = c.hand%k.table.Last() + 1
		switch e := k.At(c.hand); {
		case !e.InUse():
		case c.recent.has(c.hand) && !e.Vacant():
			c.recent.clear(c.hand)
		default:
			burst = append(burst, c.hand)
			c.estimate -= k.weight(e)
		}
	}
	k.changes.refs = burst
	return burst
}

func (k *Space) evictKey(ref Ref) error {
	e := k.At(ref)
	if k.changes.dirty.has(ref) {
		if err := k.write(ref, e); err != nil {
			return err
		}
	}
	if !e.Vacant() {
		k.noteEvicted(e)
		k.leftOnDisk(checkpoint.Turn{Due: e.due, Birth: e.birth})
		k.resident--
		k.disarm(e)
	}
	k.vacate(ref, e)
	k.table.Remove(ref)
	return nil
}

// vacate forgets the state and the records of an entry whose key is to be only on the disk.
func (k *Space) vacate(ref Ref, e *Entry) {
	e.birth = 0
	reflect.NewAt(k.opts.State, k.State(e)).Elem().SetZero()
	for i, r := range k.rooms {
		reflect.NewAt(k.opts.Rooms[i].Array, unsafe.Add(unsafe.Pointer(e), r.array)).Elem().SetZero()
	}
	k.changes.setRecords(ref, 0)
	k.changes.dirty.clear(ref)
	k.cache.setStoredTurn(ref, checkpoint.Turn{})
	delete(k.cache.taken, ref)
}

// leftOnDisk notes the timer of a key or a row that is about to be counted as only on the disk.
func (k *Space) leftOnDisk(turn checkpoint.Turn) {
	if k.onlyOnDisk() == 0 || turn.Before(k.cache.unread) {
		k.cache.unread = turn
	}
}

// scanStored brings the disk up to date, and then calls visit for each stored key of this shard. The decoded
// key is valid until another is decoded.
func (k *Space) scanStored(visit func(table.Key, *checkpoint.StoredKey) error) error {
	if _, _, err := k.Flush(); err != nil {
		return err
	}
	scanner := checkpoint.Scanner{Manifest: &checkpoint.Manifest{Version: checkpoint.Version}, SkipPages: true}
	scanner.OnKey = func(stored *checkpoint.StoredKey) error {
		key, err := k.decodeKey(stored.Key, stored.Version, nil)
		if err != nil {
			return fmt.Errorf("record %x: %w", []byte(stored.Name), err)
		}
		if c := k.changes; c.Shards > 1 && c.shardOf(key) != c.Shard {
			return nil
		}
		return visit(key, stored)
	}
	from, to := checkpoint.StateRange(k.changes.Join)
	if err := k.changes.Disk.Scan(*k.ctx, from, to, scanner.Visit); err != nil {
		return err
	}
	return scanner.End()
}
