// Package timeline keeps values in time order, at O(log n) for a change in any order of arrival.
//
// A short [Line] is one small array. A long one is a B+ tree of such arrays (tree.go), and each node of that
// tree can be a page: a record that is written when it has changed and read when it is needed (pages.go).
//
// A Line does not know the type of its values. Its methods take a [Type], which must be the same in every call.
// A pointer to an item or a value is valid until the next call that adds to the Line or removes from it.
package timeline

import (
	"math/bits"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/cpucache"
	"github.com/streamjoin/streamjoin/window"
)

// A Line holds items by time, and those of equal time in the order they came. Each item also has a mark,
// one bit whose meaning is up to the caller. The zero Line is empty.
//
// A join holds two Lines for each key, so a Line is half the size that a slice and a pointer would be.
// Its first word is always a pointer to what it holds, or nil, and may be given to the processor to fetch.
type Line struct {
	data      unsafe.Pointer // to a tree if tall is set, and else to an array whose items past len are zero
	len, room uint8          // of the array
	tall      bool
	bulky     bool   // the array took bulkyBytes or more when it was last written or read
	marks     uint32 // bit i belongs to item i of the array
}

// fanout is the most items in an array, and the most children of a node. It is the number of bits in Line.marks.
const fanout = 32

func (l *Line) array(typ *Type) Array { return Array{l.data, typ.size} }
func (l *Line) tree() *tree           { return (*tree)(l.data) }

// Empty reports whether l has no items.
func (l *Line) Empty() bool { return l.len == 0 && !l.tall }

// Len returns the number of items.
func (l *Line) Len() int {
	if l.tall {
		return l.tree().len
	}
	return int(l.len)
}

// Within returns an array that has all the items in a span, and a bit for each of those, so that a caller can read them
// in a plain loop. It returns false if they may lie in several arrays. If marks is set, it returns only an array that
// Mark works on.
func (l *Line) Within(typ *Type, span window.Span, marks bool) (items Array, which uint32, ok bool) {
	switch {
	case !l.tall:
		return l.array(typ), l.array(typ).within(l.len, l.room, span), true
	case marks:
		return Array{}, 0, false
	}
	return l.tree().within(span)
}

// Mark marks an item of the array that Within has returned.
func (l *Line) Mark(i int) { l.marks |= 1 << (i % fanout) }

// Insert adds an item, whose value is zero.
func (l *Line) Insert(typ *Type, at window.Time, marked bool) *Item {
	if l.tall || l.len == fanout {
		l = l.leafFor(typ, at)
	}
	if l.len == l.room {
		l.reserve(typ, 2*int(l.room))
	}
	items, i := l.array(typ), int(l.len)
	if last := i; last > 0 && items.At(last-1).At > at {
		i = items.before(last, at+1)
		typ.copy(items.At(i+1), items.At(i), last-i)
		typ.Clear(items.At(i))
	}
	l.len++
	if l.marks != 0 || marked {
		below := uint32(1)<<i - 1
		l.marks = l.marks&below | l.marks&^below<<1 | uint32(bit(marked))<<i
	}
	item := items.At(i)
	item.At = at
	return item
}

// Add adds an item with a copy of a value, which must not lie in l.
func (l *Line) Add(typ *Type, at window.Time, marked bool, v Value) {
	typ.Set(l.Insert(typ, at, marked).Value(), v)
}

// reserve moves the items to a new array with room for so many.
func (l *Line) reserve(typ *Type, room int) {
	room = min(max(room, typ.firstRoom()), fanout)
	array := typ.alloc(room)
	if n := int(l.len); n > 0 {
		typ.copy(array, (*Item)(l.data), n)
		typ.shift((*Item)(l.data), n, n) // the old array may be a Room, which lives on
	}
	l.data, l.room = unsafe.Pointer(array), uint8(room)
}

// splitOff moves the items of a leaf, from an index on, to a new leaf with a full-sized array.
func (l *Line) splitOff(typ *Type, from int) (upper Line) {
	upper.reserve(typ, fanout)
	if n := int(l.len) - from; n > 0 {
		upper.len, upper.marks = uint8(n), l.marks>>from
		typ.copy((*Item)(upper.data), l.array(typ).At(from), n)
		l.cut(typ, from, n)
	}
	return upper
}

// cut removes n items of the array, from an index on. An array that is left empty stays for the next key, unless it
// has grown.
func (l *Line) cut(typ *Type, from, n int) {
	if n == int(l.len) && l.room > 2 && uintptr(l.room)*typ.size > cpucache.LineSize {
		*l = Line{}
		return
	}
	typ.shift(l.array(typ).At(from), int(l.len)-from, n)
	below := uint32(1)<<from - 1
	l.len, l.marks = l.len-uint8(n), l.marks&below|l.marks>>n&^below
	l.bulky = l.bulky && l.len > 0
}

// Floor returns the last item at or before t, or nil. The caller must not change it.
func (l *Line) Floor(typ *Type, t window.Time) *Item {
	if l.tall {
		tr := l.tree()
		tr.unloadIfTight()
		return tr.floor(&tr.root, t)
	}
	items := l.array(typ)
	for i := int(l.len) - 1; i >= 0; i-- {
		if item := items.At(i); item.At <= t {
			return item
		}
	}
	return nil
}

// Ceil returns the first item at or after t, or nil. The caller must not change it.
func (l *Line) Ceil(typ *Type, t window.Time) *Item {
	if l.tall {
		tr := l.tree()
		tr.unloadIfTight()
		return tr.ceil(&tr.root, t)
	}
	items := l.array(typ)
	for i := range int(l.len) {
		if item := items.At(i); item.At >= t {
			return item
		}
	}
	return nil
}

// First returns the earliest item, or nil. The caller must not change it.
func (l *Line) First() *Item {
	if l.len > 0 {
		return (*Item)(l.data)
	}
	return l.firstOfTree()
}

func (l *Line) firstOfTree() *Item {
	if !l.tall {
		return nil
	}
	return l.Ceil(l.tree().typ, window.Min)
}

// A Step tells Walk what its function has done with an item, and whether to go on. Steps may be combined.
type Step uint8

// The steps.
const (
	Next    Step = 0
	Remove  Step = 1 << iota // the item is to go
	Mark                     // the item is to be marked
	Changed                  // the function has changed the value, or stops and lets its caller change it
	Stop                     // the walk ends here
)

// Walk calls f, in order, for the items from one time through another. f must not change their times, or add to l.
func (l *Line) Walk(typ *Type, from, through window.Time, f func(item *Item, marked bool) Step) {
	if l.tall {
		l.walkTree(from, through, func(leaf *Line) Step { return leaf.walkArray(typ, from, through, f) })
	} else if l.len > 0 {
		l.walkArray(typ, from, through, f)
	}
}

// walkArray returns Stop if the walk is over, combined with Changed if the array has changed.
func (l *Line) walkArray(typ *Type, from, through window.Time, f func(*Item, bool) Step) (result Step) {
	items, i, n, marks := l.array(typ), 0, int(l.len), l.marks
	if from > items.At(0).At {
		i = items.before(n, from)
	}
	var removed uint32
	for ; i < n && items.At(i).At <= through && result&Stop == 0; i++ {
		step := f(items.At(i), marks>>(i%fanout)&1 != 0)
		result |= step
		removed |= uint32(bit(step&Remove != 0)) << (i % fanout)
		marks |= uint32(bit(step&Mark != 0)) << (i % fanout)
	}
	result &= Stop | Changed
	if i < n {
		result |= Stop
	}
	if marks != l.marks || removed != 0 {
		l.marks = marks
		l.remove(typ, removed)
		result |= Changed
	}
	return result
}

// remove drops the items of the array whose bits are set. They are usually one run.
func (l *Line) remove(typ *Type, which uint32) {
	for which != 0 {
		from := bits.TrailingZeros32(which)
		n := bits.TrailingZeros32(^(which >> from))
		l.cut(typ, from, n)
		which = which >> (from + n) << from
	}
}

// DropThrough removes the items at or before t, and returns their number.
func (l *Line) DropThrough(typ *Type, t window.Time) int {
	if l.tall {
		had := l.Len()
		l.walkTree(window.Min, t, func(leaf *Line) Step {
			step := Step(bit(leaf.DropThrough(typ, t) > 0)) * Changed
			return step | Step(bit(leaf.len > 0))*Stop
		})
		return had - l.Len()
	}
	items, n := l.array(typ), 0
	for n < int(l.len) && items.At(n).At <= t {
		n++
	}
	if n > 0 {
		l.cut(typ, 0, n)
	}
	return n
}
