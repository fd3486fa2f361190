// Package keyspace holds a Runner's keys, with the state and the one timer of each, and knows which have changed.
//
// Every call that concerns a key takes that key's [Ref]. Nothing depends on which key was looked up last.
//
//   - keyspace.go: opening, updating and removing keys.
//   - timers.go: each key's timer, and firing them in order.
//   - changes.go: with a checkpoint, what the next commit must write.
//   - cache.go: with a disk, which keys stay in memory. disktimers.go has the timers of the others.
//
// The last two cost nothing until [Space.Attach] is called.
package keyspace

import (
	"context"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A Ref names a key's entry. It holds until the key is removed, or until Advance or Relieve is called.
type Ref = table.Ref

// An Entry is a key and its Slot.
type Entry[K comparable, S any] = table.Entry[K, Slot[S]]

// A Slot is what a Space holds for a key.
type Slot[S any] struct {
	// birth orders keys whose timers are due together: see checkpoint.Turn. It is 0 while the entry is vacant.
	birth uint64
	due   window.Time // of the key's timer
	State S
}

// Vacant reports whether the key holds no state. It is new, or it has gone and its records are still to be deleted.
func (s *Slot[S]) Vacant() bool { return s.birth == 0 }

// A Model is what a Space needs to know of the states that it holds.
type Model[K comparable, S any] interface {
	// Fire closes what is due by now, and then calls Remove or Fired.
	Fire(ref Ref, e *Entry[K, S], now window.Time) error
	// Expect hints that these entries fire next.
	Expect(refs []Ref) error
	Encode(w *wire.Writer, e *Entry[K, S], open timeline.Opener)
	// Decode reads a state that had been moved out of the cache.
	Decode(r *wire.Reader, s *S, open timeline.Opener)
	// Restore reads a state that the Runner has not had before, and returns when it is due.
	Restore(e *Entry[K, S], stored *checkpoint.StoredKey, open timeline.Opener) (window.Time, error)
	Heap(s *S) int
}

// Options say what kind of Space to make.
type Options[K comparable] struct {
	// Pointers are the offsets in a state of the pointers that Fetch is to follow.
	Pointers []uintptr
	// Ordered says that timers can give results. They then fire one at a time, in the order of their turns.
	Ordered bool
	// Queue, if not nil, holds the timers.
	Queue watermark.TimerQueue[K]
	// Elsewhere says that states are in a user's store, and not in the entries. They are then written without pages.
	Elsewhere bool
}

// A Space is the keys of one Runner, whose states are of type S. It is for one goroutine at a time.
type Space[K comparable, S any] struct {
	table table.Table[K, Slot[S]]
	model Model[K, S]
	opts  Options[K]
	ctx   context.Context // of the Runner's call in progress

	keys     int // that hold state
	resident int // those of them that are in memory
	births   counter

	timers[K]
	changes *changes[K] // nil without a checkpoint
	cache   *cache      // nil without a disk
}

// A counter gives out rising numbers. The shards of a join count in steps, each from its own start, so that no two give the same.
type counter struct{ last, step uint64 }

func newCounter(above uint64, shard, shards int) counter {
	n := uint64(shards)
	return counter{last: above/n*n + uint64(shard), step: n}
}

func (c *counter) next() uint64 {
	c.last += c.step
	return c.last
}

// Init readies the zero Space.
func (k *Space[K, S]) Init(model Model[K, S], opts Options[K]) {
	var slot Slot[S]
	var pointers []uintptr
	for _, offset := range opts.Pointers {
		pointers = append(pointers, unsafe.Offsetof(slot.State)+offset)
	}
	k.table.Init(pointers...)
	k.model, k.opts, k.births = model, opts, newCounter(0, 0, 1)
	k.earliest, k.popped = window.Max, window.Min
}

// Begin gives the Space the context of a call, for its disk and its user's queue.
func (k *Space[K, S]) Begin(ctx context.Context) { k.ctx = ctx }

// Len returns the number of keys that hold state.
func (k *Space[K, S]) Len() int { return k.keys }

// Full reports whether there is no room for one more key, given the user's limit, which is 0 for none.
func (k *Space[K, S]) Full(limit int) bool {
	return limit > 0 && k.keys >= limit || k.table.Len() >= table.MaxLen
}

// OnDisk reports whether the Space is the cache of a disk. Its states can then fail: see timeline.Recover.
func (k *Space[K, S]) OnDisk() bool { return k.cache != nil }

// Hash returns the hash of a key, for Open and Fetch.
func (k *Space[K, S]) Hash(key *K) table.Hash { return k.table.Hash(key) }

// Fetch is a hint that the keys with these hashes, at most table.Burst, come next.
func (k *Space[K, S]) Fetch(hashes []table.Hash) { k.table.Fetch(hashes) }

// At returns an entry.
func (k *Space[K, S]) At(ref Ref) *Entry[K, S] { return k.table.At(ref) }

// Open returns a key's entry, which is vacant if the key holds no state. Update or Remove must follow for a vacant one.
func (k *Space[K, S]) Open(key *K, hash table.Hash) (Ref, *Entry[K, S], error) {
	ref, e := k.table.Find(key, hash)
	if e != nil {
		return ref, e, nil
	}
	ref, e = k.table.Add(key, hash)
	if k.cache != nil {
		return ref, e, k.admit(ref, e)
	}
	return ref, e, nil
}

// Update notes that an event has changed a key's state and left it not empty. wake is the earliest timer that it asked for.
func (k *Space[K, S]) Update(ref Ref, e *Entry[K, S], wake window.Time) error {
	if k.changes != nil {
		k.touch(ref)
	}
	switch {
	case e.Value.Vacant():
		k.keys++
		return k.enliven(ref, e, checkpoint.Turn{Due: wake, Birth: k.births.next()})
	case wake < e.Value.due:
		// A timer is never put off. One that fires too soon finds nothing to do, and is set again.
		k.disarm(e)
		k.tidy()
		return k.arm(ref, e, wake)
	}
	return nil
}

// enliven makes a vacant entry hold a key that is already counted in k.keys.
func (k *Space[K, S]) enliven(ref Ref, e *Entry[K, S], turn checkpoint.Turn) error {
	k.resident++
	e.Value.birth = turn.Birth
	return k.arm(ref, e, turn.Due)
}

// Fired notes that a timer has left a key's state not empty, and sets its next timer.
func (k *Space[K, S]) Fired(ref Ref, e *Entry[K, S], changed bool, due window.Time) error {
	if k.changes != nil && (changed || k.cache != nil) { // on a disk, the timer is stored too
		k.changes.dirty.set(ref)
	}
	return k.arm(ref, e, due)
}

// Remove notes that a key's state is empty.
func (k *Space[K, S]) Remove(ref Ref, e *Entry[K, S]) {
	if !e.Value.Vacant() {
		k.keys--
		k.resident--
		k.disarm(e)
		e.Value.birth = 0
		k.tidy()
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
func (k *Space[K, S]) Resident(visit func(Ref, *Entry[K, S]) error) error {
	for ref := Ref(1); ref <= k.table.Last(); ref++ {
		if e := k.table.At(ref); !e.Value.Vacant() {
			if err := visit(ref, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// shrink gives back the memory of a burst of keys that has gone. The entries get new Refs, so all that holds one is made again.
func (k *Space[K, S]) shrink() error {
	var old changes[K]
	var oldTimers []checkpoint.Turn
	if k.changes != nil {
		old = *k.changes
		k.changes.dirty, k.changes.stored, k.changes.records = nil, nil, nil
	}
	if k.cache != nil {
		oldTimers = k.cache.storedTurns
		k.cache.storedTurns, k.cache.recent, k.cache.hand = nil, nil, 0
	}
	k.table.Shrink(func(from, to Ref) {
		if old.dirty.has(from) {
			k.changes.dirty.set(to)
		}
		if n := old.recordsOf(from); n > 0 {
			k.changes.setRecords(to, n)
		}
		if int(from) < len(oldTimers) {
			k.cache.setStoredTurn(to, oldTimers[from])
		}
	})
	if k.opts.Queue != nil { // its timers hold keys, not Refs
		return nil
	}
	k.queue, k.stale = watermark.Queue[ticket]{}, 0
	return k.Resident(func(ref Ref, e *Entry[K, S]) error { return k.arm(ref, e, e.Value.due) })
}
