// Package table is the hash table under the memory store and under a Runner's keys.
//
// A join's time goes to cache misses. So a key and its value lie side by side, in numbered entries
// that a timer can name without the key, and the entries of the next events can be fetched together.
package table

import (
	"math"
	"reflect"
	"slices"
	"unsafe"
)

// A Ref is the number of an entry. It holds until the entry is removed or the table shrinks. 0 is no entry.
type Ref uint32

// A Header is the first field of every entry. The rest of an entry, its key included, is up to the caller.
type Header struct {
	hash Hash // 0 in a free entry
	// Ticket is the caller's. The table never changes it, not even when the entry passes to another key.
	Ticket uint32
}

// InUse reports whether the entry has a key.
func (h *Header) InUse() bool { return h.hash != 0 }

// A Table maps keys to entries in place. Call [Table.Init] before anything else.
//
// It knows the types of its entries and keys only at run time, so that it is compiled once for all of a program's
// joins.
type Table struct {
	index
	entryType
	blocks    []unsafe.Pointer // each to an array of entries
	firstRoom int              // the length of the first array; the others have blockSize
	used      Ref              // the highest entry handed out
	len       int
	free      [][]Ref // a stack, in blocks so that it never has to be copied
}

type entryType struct {
	typ             reflect.Type
	size, keyOffset uintptr
	keys            hasher
	pointers        []uintptr // the offsets of all that may point into the entry itself
	follow          []uintptr // the offsets of the pointers that Fetch follows
}

const (
	blockSize = 1024
	// MaxLen is the most keys that a table can hold.
	MaxLen = math.MaxInt32
)

// Init readies the zero Table for entries of a struct type that begins with a Header, and has a key at keyOffset.
// follow has the offsets in an entry of the pointers that Fetch is to follow, which is only a hint.
func (t *Table) Init(entry reflect.Type, keys *KeyType, keyOffset uintptr, follow ...uintptr) {
	t.index, t.entryType = newIndex(), entryType{
		typ: entry, size: entry.Size(), keyOffset: keyOffset, keys: newHasher(keys),
		pointers: offsetsOf(entry, 0, reflect.Pointer, reflect.UnsafePointer, reflect.Slice),
		follow:   append(offsetsOf(keys.Type, keyOffset, reflect.String), follow...), // comparing a key reads its texts
	}
}

// offsetsOf returns the offsets of the parts of some kinds in a value of t that lies at an offset.
func offsetsOf(t reflect.Type, offset uintptr, kinds ...reflect.Kind) (found []uintptr) {
	switch {
	case slices.Contains(kinds, t.Kind()):
		return []uintptr{offset}
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			found = append(found, offsetsOf(t.Field(i).Type, offset+t.Field(i).Offset, kinds...)...)
		}
	case t.Kind() == reflect.Array:
		for _, inFirst := range offsetsOf(t.Elem(), offset, kinds...) {
			for i := range t.Len() {
				found = append(found, inFirst+uintptr(i)*t.Elem().Size())
			}
		}
	}
	return found
}

// Ready reports whether Init has been called.
func (t *Table) Ready() bool { return t.segments != nil }

// Len returns the number of keys.
func (t *Table) Len() int { return t.len }

// Last returns the highest Ref that may be in use.
func (t *Table) Last() Ref { return t.used }

// At returns an entry. The pointer is valid until the next Add or Shrink.
func (t *Table) At(r Ref) *Header {
	return (*Header)(unsafe.Add(t.blocks[(r-1)/blockSize], uintptr((r-1)%blockSize)*t.size))
}

func (t *Table) keyOf(e *Header) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(e), t.keyOffset) }

// Find returns the entry of a key that has the given hash, or 0 and nil.
func (t *Table) Find(key Key, hash Hash) (Ref, *Header) {
	buckets := t.segment(hash).buckets
	for step := range Hash(len(buckets)) {
		b := &buckets[int(hash+step)&(len(buckets)-1)]
		for m := b.matches(hash); m != 0; m &= m - 1 {
			ref := b.refs[first(m)]
			if e := t.At(ref); t.keys.equal(t.keyOf(e), key) {
				return ref, e
			}
		}
		if b.tags < onePassed {
			break
		}
	}
	return 0, nil
}

// Add makes an entry for a key that the table does not hold. The rest of it is zero, or as a removed key left it.
func (t *Table) Add(key Key, hash Hash) (Ref, *Header) {
	ref, e := t.add(hash)
	t.keys.set(t.keyOf(e), key)
	return ref, e
}

func (t *Table) add(hash Hash) (Ref, *Header) {
	ref := t.takeFree()
	if ref == 0 {
		ref = t.extend()
	}
	for t.segment(hash).full() {
		t.grow(hash)
	}
	t.segment(hash).place(hash, ref)
	t.len++
	e := t.At(ref)
	e.hash = hash
	return ref, e
}

func (t *Table) takeFree() Ref {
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
func (t *Table) extend() Ref {
	switch used := int(t.used); {
	case used < blockSize && used == t.firstRoom:
		t.firstRoom = max(2*used, 1)
		block := t.newBlock(t.firstRoom)
		for i := range used {
			t.move(block.Index(i).Addr().UnsafePointer(), unsafe.Pointer(t.At(Ref(i+1))))
		}
		t.blocks = []unsafe.Pointer{block.UnsafePointer()}
	case used%blockSize == 0:
		t.blocks = append(t.blocks, t.newBlock(blockSize).UnsafePointer())
	}
	t.used++
	return t.used
}

// move copies an entry. Any of its pointers may point into the entry itself, and then moves with it.
func (t *Table) move(to, from unsafe.Pointer) {
	reflect.NewAt(t.typ, to).Elem().Set(reflect.NewAt(t.typ, from).Elem())
	for _, offset := range t.pointers {
		p := (*unsafe.Pointer)(unsafe.Add(to, offset))
		if within := uintptr(*p) - uintptr(from); within < t.size {
			*p = unsafe.Add(to, within)
		}
	}
}

func (t *Table) newBlock(n int) reflect.Value { return reflect.MakeSlice(reflect.SliceOf(t.typ), n, n) }

// Remove frees an entry, and leaves all but its key as it is, so that the next key can use the buffers there.
func (t *Table) Remove(ref Ref) {
	e := t.At(ref)
	t.segment(e.hash).unplace(e.hash, ref)
	e.hash = 0
	t.keys.set(t.keyOf(e), t.keys.zero)
	t.len--
	top := len(t.free) - 1
	if top < 0 || len(t.free[top]) == blockSize {
		t.free = append(t.free, make([]Ref, 0, min(top+1, 1)*blockSize))
		top++
	}
	t.free[top] = append(t.free[top], ref)
}

// Sparse reports whether so many entries are free that the removals have paid for a Shrink.
func (t *Table) Sparse() bool {
	return int(t.used)-t.len >= 4*blockSize && t.len <= int(t.used)/8
}

// Shrink gives the memory of the free entries back. That renumbers the others, and it tells moved of each.
func (t *Table) Shrink(moved func(from, to Ref)) {
	old := *t
	*t = Table{index: newIndex(), entryType: old.entryType}
	for from := Ref(1); from <= old.used; from++ {
		if e := old.At(from); e.InUse() {
			to, copied := t.add(e.hash)
			t.move(unsafe.Pointer(copied), unsafe.Pointer(e))
			moved(from, to)
		}
	}
}
