// Package timeline keeps values in time order, at O(log n) for a change in any order of arrival.
//
// A short [Line] is one small array. A long one is a B+ tree of such arrays (tree.go), and each node of that
// tree can be a page: a record that is written when it has changed and read when it is needed (pages.go).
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
type Line[T any] line

// An Item is a value at a time.
type Item[T any] struct {
	At    window.Time
	Value T
}

// fanout is the most items in an array, and the most children of a node. It is the number of bits in Line.marks.
const fanout = 32

func (l *Line[T]) items() []Item[T] { return unsafe.Slice((*Item[T])(l.data), l.len) }
func (l *Line[T]) tree() *tree      { return (*tree)(l.data) }

// Empty reports whether l has no items.
func (l *Line[T]) Empty() bool { return l.len == 0 && !l.tall }

// Len returns the number of items.
func (l *Line[T]) Len() int {
	if l.tall {
		return l.tree().len
	}
	return int(l.len)
}

// Within returns an array that has all the items in a span, and a bit for each of those, so that a caller can read them
// in a plain loop. It returns false if they may lie in several arrays. If marks is set, it returns only an array that Mark works on.
func (l *Line[T]) Within(span window.Span, marks bool) (items []Item[T], which uint32, ok bool) {
	if !l.tall {
		return l.items(), timesWithin(l.data, unsafe.Sizeof(Item[T]{}), l.len, l.room, span), true
	}
	if marks {
		return nil, 0, false
	}
	leaf, which := l.tree().within(span)
	if leaf == nil {
		return nil, 0, false
	}
	return (*Line[T])(leaf).items(), which, true
}

// Mark marks an item of the array that Within has returned.
func (l *Line[T]) Mark(i int) { l.marks |= 1 << (i % fanout) }

// Insert adds an item and returns its value, which is zero. The pointer is valid until the next call on l.
func (l *Line[T]) Insert(at window.Time, marked bool) *T {
	if l.tall || l.len == fanout {
		l = (*Line[T])((*line)(l).leafFor(at, unsafe.Sizeof(Item[T]{}), moveItems[T]))
	}
	if l.len == l.room {
		l.reserve(max(2*int(l.room), firstRoom[T]()))
	}
	l.len++
	items := l.items()
	i := len(items) - 1
	if i > 0 && items[i-1].At > at {
		i = times{l.data, unsafe.Sizeof(items[0]), i}.before(at + 1)
		copy(items[i+1:], items[i:])
	}
	items[i] = Item[T]{At: at}
	if l.marks != 0 || marked {
		below := uint32(1)<<i - 1
		l.marks = l.marks&below | l.marks&^below<<1 | uint32(bit(marked))<<i
	}
	return &items[i].Value
}

// firstRoom is the size of a new array: as many items as one line of the processor's cache holds, or else one.
func firstRoom[T any]() int { return max(1, int(cpucache.LineSize/unsafe.Sizeof(Item[T]{}))) }

func (l *Line[T]) reserve(room int) {
	array := make([]Item[T], min(room, fanout))
	copy(array, l.items())
	clear(l.items()) // the old array may be a Room, which lives on
	l.data, l.room = unsafe.Pointer(&array[0]), uint8(len(array))
}

// moveItems moves the items of a leaf, from an index on, to a new leaf with a full-sized array.
func moveItems[T any](leaf *line, from int) line {
	var upper Line[T]
	lower := (*Line[T])(leaf)
	upper.reserve(fanout)
	upper.len, upper.marks = lower.len-uint8(from), lower.marks>>from
	copy(upper.items(), lower.items()[from:])
	lower.marks &= 1<<from - 1
	lower.cut(from)
	return line(upper)
}

// cut keeps the first n items of the array. An array that is left empty stays for the next key, unless it has grown.
func (l *Line[T]) cut(n int) {
	if n == 0 && int(l.room) > max(firstRoom[T](), 2) {
		*l = Line[T]{}
		return
	}
	items := l.items()
	for i := n; i < len(items); i++ {
		items[i] = Item[T]{}
	}
	l.len = uint8(n)
}

// Floor returns the last item at or before t, or nil. The caller must not change it.
func (l *Line[T]) Floor(t window.Time) *Item[T] {
	return (*Item[T])((*line)(l).floor(t, unsafe.Sizeof(Item[T]{})))
}

// Ceil returns the first item at or after t, or nil. The caller must not change it.
func (l *Line[T]) Ceil(t window.Time) *Item[T] {
	return (*Item[T])((*line)(l).ceil(t, unsafe.Sizeof(Item[T]{})))
}

// First returns the earliest item, or nil. The caller must not change it.
func (l *Line[T]) First() *Item[T] {
	if l.len > 0 {
		return (*Item[T])(l.data)
	}
	return l.Ceil(window.Min)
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
func (l *Line[T]) Walk(from, through window.Time, f func(item *Item[T], marked bool) Step) {
	if l.tall {
		(*line)(l).walkTree(from, through, func(leaf *line) Step { return (*Line[T])(leaf).walkArray(from, through, f) })
	} else if l.len > 0 {
		l.walkArray(from, through, f)
	}
}

// walkArray returns Stop if the walk is over, combined with Changed if the array has changed.
func (l *Line[T]) walkArray(from, through window.Time, f func(*Item[T], bool) Step) (result Step) {
	items, i, marks := l.items(), 0, l.marks
	if from > items[0].At {
		i = (*line)(l).times(unsafe.Sizeof(items[0])).before(from)
	}
	var removed uint32
	for ; i < len(items) && items[i].At <= through && result&Stop == 0; i++ {
		step := f(&items[i], marks>>i&1 != 0)
		result |= step
		removed |= uint32(bit(step&Remove != 0)) << i
		marks |= uint32(bit(step&Mark != 0)) << i
	}
	result &= Stop | Changed
	if i < len(items) {
		result |= Stop
	}
	if marks != l.marks || removed != 0 {
		l.marks = marks
		l.remove(removed)
		result |= Changed
	}
	return result
}

// remove drops the items of the array whose bits are set.
func (l *Line[T]) remove(which uint32) {
	if which&(which+1) == 0 { // they are the first few, which is usual
		l.removeFirst(bits.OnesCount32(which))
		return
	}
	items, kept, marks := l.items(), 0, uint32(0)
	for i := range items {
		if which>>i&1 == 0 {
			items[kept] = items[i]
			marks |= l.marks >> i & 1 << kept
			kept++
		}
	}
	l.marks = marks
	l.cut(kept)
}

func (l *Line[T]) removeFirst(n int) {
	if n == 0 {
		return
	}
	items := l.items()
	l.marks >>= n
	kept := len(items) - n
	for i := range kept { // for so few, a loop is quicker than copy
		items[i] = items[i+n]
	}
	l.cut(kept)
}

// DropThrough removes the items at or before t, and returns their number.
func (l *Line[T]) DropThrough(t window.Time) int {
	if l.tall {
		had := l.Len()
		(*line)(l).walkTree(window.Min, t, func(leaf *line) Step {
			step := Step(bit((*Line[T])(leaf).DropThrough(t) > 0)) * Changed
			return step | Step(bit(leaf.len > 0))*Stop
		})
		return had - l.Len()
	}
	items, n := l.items(), 0
	for n < len(items) && items[n].At <= t {
		n++
	}
	l.removeFirst(n)
	return n
}
