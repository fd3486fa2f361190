package keyspace

import (
	"fmt"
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
	// unread is no later than the turn of any key that is not in memory.
	unread checkpoint.Turn
	head   []byte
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
	if k.keys > k.resident { // while all keys fit in memory, a new one needs no look at the disk
		if err := k.load(ref, e); err != nil {
			return fmt.Errorf("join: read the state of key %v: %w", k.keyOf(e), err)
		}
	}
	k.cache.estimate += k.weight(e)
	return nil
}

func (k *Space) load(ref Ref, e *Entry) error {
	c := k.changes
	if err := k.setName(e); err != nil {
		return err
	}
	head, records, err := k.readHead(c.name)
	if err != nil || records == 0 {
		return err
	}
	if err := k.checkShard(e); err != nil {
		return err
	}
	r := wire.Reader{Buf: head.State, Version: wire.FormatVersion}
	k.model.Decode(&r, e, c.open)
	if err := r.End(); err != nil {
		return err
	}
	c.setRecords(ref, records)
	k.cache.setStoredTurn(ref, head.Turn)
	return k.activate(ref, e, head.Turn)
}

// readHead returns a key's head, which is valid until the next call, and the number of its records, which is 0 if there
// is none.
func (k *Space) readHead(name checkpoint.Name) (head checkpoint.Head, records int, err error) {
	k.cache.head, records, err = checkpoint.ReadPage(*k.ctx, k.changes.Disk, k.cache.head[:0], name, 0)
	if err == nil && records > 0 {
		head, err = checkpoint.ParseHead(name, k.cache.head)
	}
	return head, records, err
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
	c.estimate = 0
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
		turn := checkpoint.Turn{Due: e.due, Birth: e.birth}
		if k.keys == k.resident || turn.Before(k.cache.unread) {
			k.cache.unread = turn
		}
		k.resident--
		k.disarm(e)
	}
	e.birth = 0
	reflect.NewAt(k.opts.State, k.State(e)).Elem().SetZero()
	for i, r := range k.rooms {
		reflect.NewAt(k.opts.Rooms[i].Array, unsafe.Add(unsafe.Pointer(e), r.array)).Elem().SetZero()
	}
	k.changes.setRecords(ref, 0)
	k.cache.setStoredTurn(ref, checkpoint.Turn{})
	k.table.Remove(ref)
	return nil
}

// scanStored brings the disk up to date, and then calls visit for each stored key of the join, of any shard.
func (k *Space) scanStored(visit func(*checkpoint.StoredKey) error) error {
	if _, _, err := k.Flush(); err != nil {
		return err
	}
	manifest := &checkpoint.Manifest{Version: checkpoint.Version}
	scanner := checkpoint.Scanner{Manifest: manifest, SkipPages: true, OnKey: visit}
	from, to := checkpoint.StateRange(k.changes.Join)
	if err := k.changes.Disk.Scan(*k.ctx, from, to, scanner.Visit); err != nil {
		return err
	}
	return scanner.End()
}
