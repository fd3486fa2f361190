// Package keyspace holds a Runner's keys, with the state and the one timer of each, and knows which have changed.
//
// Every call that concerns a key takes that key's [Ref]. Nothing depends on which key was looked up last.
//
//   - keyspace.go: updating and removing keys.
//   - entries.go: the layout of an entry, and finding a key's.
//   - timers.go: each key's timer, and firing them in order. usersqueue.go keeps them in a user's queue.
//   - changes.go: with a checkpoint, what the next commit must write.
//   - cache.go: with a disk, which keys stay in memory. disktimers.go has the timers of the others, and
//     loose.go their new rows. filters.go says which need not be read.
//
// The last two cost nothing until [Space.Attach] is called.
package keyspace

import (
	"context"
	"reflect"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/radix"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// A Ref names a key's entry. It holds until the key is removed, or until Advance or Evict is called.
type Ref = table.Ref

// An Entry is the start of what a Space holds for a key. The key and its state follow it: see [Entry.Key] and
// [Space.State].
type Entry struct {
	table.Header
	// birth orders keys whose timers are due together: see checkpoint.Turn. It is 0 while the entry is vacant.
	birth uint64
	due   window.Time // of the key's timer
}

// Birth returns a number that no other key has had, and that the key keeps for as long as it holds state.
func (e *Entry) Birth() uint64 { return e.birth }

// Vacant reports whether the key holds no state. It is new, or it has gone and its records are still to be deleted.
func (e *Entry) Vacant() bool { return e.birth == 0 }

// A Model is what a Space needs to know of the states that it holds.
type Model interface {
	// Fire closes what is due by now, and then calls Remove or Fired. It reports whether Advance is to pause.
	Fire(ref Ref, e *Entry, now window.Time) (pause bool, err error)
	// Expect hints that these entries fire next. It is called only under Options.ExternalStore.
	Expect(refs []Ref) error
	Encode(w *wire.Writer, e *Entry, open timeline.Opener)
	// Decode reads a state that had been moved out of the cache.
	Decode(r *wire.Reader, e *Entry, open timeline.Opener)
	// AddLoose adds loose rows to a state whose key has a birth, which is 0 if it is empty. It returns the new birth.
	AddLoose(e *Entry, birth uint64, rows []checkpoint.LooseRow) (uint64, error)
	// Expired notes that a loose row has gone. It reports whether Advance is to pause.
	Expired() (pause bool)
	// Times calls visit for each row of a state.
	Times(e *Entry, visit func(window.Side, window.Time))
	// Restore reads a state that the Runner has not had before, with its loose rows, and returns its turn.
	Restore(e *Entry, stored *checkpoint.StoredKey, open timeline.Opener) (checkpoint.Turn, error)
	// Heap estimates the memory that a state points to.
	Heap(e *Entry) int
}

// Options say what kind of Space to make.
type Options struct {
	Keys  *table.KeyType
	Queue Queue        // nil for the Space's own
	State reflect.Type // of a key's state
	// Pointers are the offsets in a state of the pointers that Fetch is to follow.
	Pointers []uintptr
	// Rooms are the arrays that each entry has after its state, for the first rows of a key.
	Rooms []timeline.Room
	// Ordered says that timers can give results. They then fire one at a time, in the order of their turns.
	Ordered bool
	// Loose says that rows may be stored loose on a disk.
	Loose bool
	// ExternalStore says that states are in a user's store, and not in the entries. They are then written without
	// pages.
	ExternalStore bool
}

// A Space is the keys of one Runner. It is for one goroutine at a time. Call [Space.Init] before anything else.
type Space struct {
	table       table.Table
	entrySize   int
	stateOffset uintptr
	rooms       []room
	keyHeap     func(table.Key) int // nil if keys have no pointers
	model       Model
	opts        Options
	ctx         *context.Context // of the Runner's call in progress

	keys     int // that hold state, other than in loose rows
	resident int // those of them that are in memory
	loose    int // rows
	births   counter

	timers
	changes *changes // nil without a checkpoint
	cache   *cache   // nil without a disk
}

// A counter gives out rising numbers. The shards of a join count in steps, each from its own start, so that no two give
// the same.
type counter struct{ last, step uint64 }

func newCounter(above uint64, shard, shards int) counter {
	n := uint64(shards)
	return counter{last: above/n*n + uint64(shard), step: n}
}

func (c *counter) next() uint64 {
	c.last += c.step
	return c.last
}

// Len returns the number of keys that hold state, and counts each loose row as one more.
func (k *Space) Len() int { return k.keys + k.loose }

// onlyOnDisk returns the number of keys and loose rows that are not in memory.
func (k *Space) onlyOnDisk() int { return k.Len() - k.resident }

// Full reports whether there is no room for one more key, given the user's limit, which is 0 for none.
func (k *Space) Full(limit int) bool {
	return limit > 0 && k.keys >= limit || k.table.Len() >= table.MaxLen
}

// OnDisk reports whether the Space is the cache of a disk. Its states can then fail: see timeline.Recover.
func (k *Space) OnDisk() bool { return k.cache != nil }

// FetchOne is a hint that the key with this hash comes next.
func (k *Space) FetchOne(hash table.Hash) { k.table.FetchOne(hash) }

// FetchAhead is a hint to give before each table.Stride of keys: see table.Table.FetchAhead.
func (k *Space) FetchAhead(p *table.Pipeline, hashes []table.Hash, next int) {
	k.table.FetchAhead(p, hashes, next)
}

// At returns an entry.
func (k *Space) At(ref Ref) *Entry { return (*Entry)(unsafe.Pointer(k.table.At(ref))) }

// State returns a pointer to the state of an entry.
func (k *Space) State(e *Entry) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(e), k.stateOffset) }

// A room is a timeline.Room, with its offsets in an entry.
type room struct {
	line, array uintptr
	items       int
}

func (r room) lineIn(e *Entry) *timeline.Line {
	return (*timeline.Line)(unsafe.Add(unsafe.Pointer(e), r.line))
}
func (r room) arrayIn(e *Entry) *timeline.Item {
	return (*timeline.Item)(unsafe.Add(unsafe.Pointer(e), r.array))
}

// initRooms lends a new entry's Lines their rooms.
func (k *Space) initRooms(e *Entry) {
	for _, r := range k.rooms {
		r.lineIn(e).Lend(r.arrayIn(e), r.items)
	}
}

// Update notes that an event has changed a key's state and left it not empty. wake is the earliest timer that it asked
// for.
func (k *Space) Update(ref Ref, e *Entry, wake window.Time) error {
	if k.changes != nil {
		k.touch(ref)
	}
	switch {
	case e.Vacant():
		k.keys++
		return k.activate(ref, e, checkpoint.Turn{Due: wake, Birth: k.births.next()})
	case wake < e.due:
		// A timer is never put off. One that fires too soon finds nothing to do, and is set again.
		k.disarm(e)
		k.sweepIfWorthwhile()
		return k.arm(ref, e, wake)
	}
	return nil
}

// Renew gives a key that holds state a new birth. Its timer stays, so that must not be one that gives results.
func (k *Space) Renew(e *Entry) { e.birth = k.births.next() }

// activate makes a vacant entry hold a key that is already counted in k.keys.
func (k *Space) activate(ref Ref, e *Entry, turn checkpoint.Turn) error {
	k.resident++
	e.birth = turn.Birth
	return k.arm(ref, e, turn.Due)
}

// Fired notes that a timer has left a key's state not empty, and sets its next timer.
func (k *Space) Fired(ref Ref, e *Entry, changed bool, due window.Time) error {
	if k.changes != nil && (changed || k.cache != nil) { // on a disk, the timer is stored too
		k.changes.dirty.set(ref)
	}
	for _, r := range k.rooms {
		r.lineIn(e).LendAgain(r.arrayIn(e), r.items)
	}
	return k.arm(ref, e, due)
}

// Remove notes that a key's state is empty.
func (k *Space) Remove(ref Ref, e *Entry) {
	if !e.Vacant() {
		k.keys--
		k.resident--
		k.disarm(e)
		e.birth = 0
		k.sweepIfWorthwhile()
	}
	if k.changes != nil {
		if k.changes.stored.has(ref) { // the entry stays, vacant, until its records have been deleted
			k.changes.dirty.set(ref)
			return
		}
		k.changes.dirty.clear(ref)
	}
	k.table.Remove(ref)
}

// Resident calls visit for each key that holds state and is in memory, until visit returns an error.
func (k *Space) Resident(visit func(Ref, *Entry) error) error {
	for ref := Ref(1); ref <= k.table.Last(); ref++ {
		if e := k.At(ref); !e.Vacant() {
			if err := visit(ref, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// shrink gives back the memory of a burst of keys that has gone. The entries get new Refs, so all that holds one is
// made again.
func (k *Space) shrink() error {
	var old changes
	var oldCache cache
	if k.changes != nil {
		old = *k.changes
		k.changes.dirty, k.changes.stored, k.changes.records = nil, nil, nil
	}
	if k.cache != nil {
		oldCache = *k.cache
		k.cache.storedTurns, k.cache.recent, k.cache.hand, k.cache.taken = nil, nil, 0, map[Ref]*takenRows{}
	}
	k.table.Shrink(func(from, to Ref) {
		if old.dirty.has(from) {
			k.changes.dirty.set(to)
		}
		if n := old.recordsOf(from); n > 0 {
			k.changes.setRecords(to, n)
		}
		if int(from) < len(oldCache.storedTurns) {
			k.cache.setStoredTurn(to, oldCache.storedTurns[from])
		}
		if taken := oldCache.taken[from]; taken != nil {
			k.cache.taken[to] = taken
		}
	})
	if k.opts.Queue != nil { // its timers hold keys, not Refs
		return nil
	}
	k.queue, k.stale = radix.Queue[ticket]{}, 0
	return k.Resident(func(ref Ref, e *Entry) error { return k.arm(ref, e, e.due) })
}
