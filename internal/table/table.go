// Package table is the hash table under the memory store and under a Runner's keys.
//
// A join's time goes to cache misses. So a key and its value lie side by side, in numbered entries
// that a timer can name without the key, and the entries of the next events can be fetched together.
package table

import "math"

// A Ref is the number of an entry. It holds until the entry is removed or the table shrinks. 0 is no entry.
type Ref uint32

// An Entry is a key and its value.
type Entry[K comparable, V any] struct {
	Key  K
	hash Hash // 0 in a free entry
	// Ticket is the caller's. The table never changes it, not even when the entry passes to another key.
	Ticket uint32
	Value  V
}

// InUse reports whether the entry has a key.
func (e *Entry[K, V]) InUse() bool { return e.hash != 0 }

// A Table maps keys to values in place. Call Init before anything else.
type Table[K comparable, V any] struct {
	index
	hasher[K]
	blocks [][]Entry[K, V]
	used   Ref // the highest entry handed out
	len    int
	free   [][]Ref // a stack, in blocks so that it never has to be copied
	follow []uintptr
}

const (
	blockSize = 1024
	// MaxLen is the most keys that a table can hold.
	MaxLen = math.MaxInt32
)

// Init readies the zero Table. pointers are the offsets in V of the pointers that Fetch is to follow.
func (t *Table[K, V]) Init(pointers ...uintptr) {
	t.index, t.hasher, t.follow = newIndex(), newHasher[K](), entryPointers[K, V](pointers)
}

// Ready reports whether Init has been called.
func (t *Table[K, V]) Ready() bool { return t.segments != nil }

// Len returns the number of keys.
func (t *Table[K, V]) Len() int { return t.len }

// Last returns the highest Ref that may be in use.
func (t *Table[K, V]) Last() Ref { return t.used }

// At returns an entry. The pointer is valid until the next Add or Shrink.
func (t *Table[K, V]) At(r Ref) *Entry[K, V] { return &t.blocks[(r-1)/blockSize][(r-1)%blockSize] }

// Find returns the entry of a key that has the given hash, or 0 and nil.
func (t *Table[K, V]) Find(key *K, hash Hash) (Ref, *Entry[K, V]) {
	buckets := t.segment(hash).buckets
	for step := range Hash(len(buckets)) {
		b := &buckets[int(hash+step)&(len(buckets)-1)]
		for m := b.matches(hash); m != 0; m &= m - 1 {
			ref := b.refs[first(m)]
			if e := t.At(ref); e.Key == *key {
				return ref, e
			}
		}
		if b.tags < onePassed {
			break
		}
	}
	return 0, nil
}

// Add makes an entry for a key that the table does not hold. Its value is zero, or as a removed key left it.
func (t *Table[K, V]) Add(key *K, hash Hash) (Ref, *Entry[K, V]) {
	ref := t.takeFree()
	if ref == 0 {
		ref = t.extend()
	}
	for t.segment(hash).full() {
		t.grow(hash, t.hashOf)
	}
	t.segment(hash).place(hash, ref)
	t.len++
	e := t.At(ref)
	e.Key, e.hash = *key, hash
	return ref, e
}

func (t *Table[K, V]) hashOf(r Ref) Hash { return t.At(r).hash }

func (t *Table[K, V]) takeFree() Ref {
	top := len(t.free) - 1
	if top > 0 && len(t.free[top]) == 0 {
		t.free[top], t.free = nil, t.free[:top]
		top--
	}
	if top < 0 || len(t.free[top]) == 0 {
		return 0
	}
	refs := t.free[top]
	t.free[top] = refs[:len(refs)-1]
	return refs[len(refs)-1]
}

// extend adds an entry at the end. Only the first block grows step by step, which keeps a small table small.
func (t *Table[K, V]) extend() Ref {
	block := int(t.used / blockSize)
	if block == len(t.blocks) {
		t.blocks = append(t.blocks, make([]Entry[K, V], 0, min(block, 1)*blockSize))
	}
	t.blocks[block] = append(t.blocks[block], Entry[K, V]{})
	t.used++
	return t.used
}

// Remove frees an entry, and leaves its value as it is, so that the next key can use the buffers there.
func (t *Table[K, V]) Remove(ref Ref) {
	var none K
	e := t.At(ref)
	t.segment(e.hash).unplace(e.hash, ref)
	e.Key, e.hash = none, 0
	t.len--
	top := len(t.free) - 1
	if top < 0 || len(t.free[top]) == blockSize {
		t.free = append(t.free, make([]Ref, 0, min(top+1, 1)*blockSize))
		top++
	}
	t.free[top] = append(t.free[top], ref)
}

// Sparse reports whether so many entries are free that the removals have paid for a Shrink.
func (t *Table[K, V]) Sparse() bool {
	return int(t.used)-t.len >= 4*blockSize && t.len <= int(t.used)/8
}

// Shrink gives the memory of the free entries back. That renumbers the others, and it tells moved of each.
func (t *Table[K, V]) Shrink(moved func(from, to Ref)) {
	old := *t
	t.index, t.blocks, t.free, t.used, t.len = newIndex(), nil, nil, 0, 0
	for from := Ref(1); from <= old.used; from++ {
		if e := old.At(from); e.InUse() {
			to, copied := t.Add(&e.Key, e.hash)
			*copied = *e
			moved(from, to)
		}
	}
}
