package timeline

import (
	"reflect"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/cpucache"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// A Value points to a value of the Go type that a [Type] describes.
type Value = unsafe.Pointer

// A Type describes the values in a Line. Its few functions are all that is compiled for each of a program's types.
// They are generic because the garbage collector has to see each pointer that is allocated, copied or cleared.
type Type struct {
	Codec
	// Set copies a value.
	Set func(to, from Value)

	item  reflect.Type
	size  uintptr // of an item
	alloc func(n int) *Item
	// copy copies n items. The two ranges may overlap.
	copy func(to, from *Item, n int)
	// shift drops the first n of so many items, moves the others down, and zeroes those that this frees.
	shift func(items *Item, length, n int)
}

// A Codec writes and reads the values of a Line.
type Codec struct {
	Put func(*wire.Writer, Value)
	// Get reads into a value that is zero.
	Get func(*wire.Reader, Value)
	// Heap estimates the memory that a value points to. It is nil if there is none.
	Heap func(Value) int
}

// An Item is a time, and the value that follows it in memory.
type Item struct{ At window.Time }

// Value returns the item's value. No Go type needs a wider alignment than the size of an Item gives.
func (i *Item) Value() Value { return unsafe.Add(unsafe.Pointer(i), unsafe.Sizeof(*i)) }

// item is what an *Item points to.
type item[T any] struct {
	_     [0]func() // spares the compiler a function that compares items
	at    Item
	value T
}

// TypeOf returns the Type of T, with no Codec.
func TypeOf[T any]() Type {
	return Type{
		item: reflect.TypeFor[item[T]](), size: unsafe.Sizeof(item[T]{}),
		Set:   func(to, from Value) { *(*T)(to) = *(*T)(from) },
		alloc: func(n int) *Item { return &make([]item[T], n)[0].at },
		copy: func(to, from *Item, n int) {
			copy(unsafe.Slice((*item[T])(unsafe.Pointer(to)), n), unsafe.Slice((*item[T])(unsafe.Pointer(from)), n))
		},
		shift: func(first *Item, length, n int) {
			items := unsafe.Slice((*item[T])(unsafe.Pointer(first)), length)
			for i := n; i < length; i++ { // for so few, loops are quicker than copy and clear
				items[i-n] = items[i]
			}
			for i := length - n; i < length; i++ {
				items[i] = item[T]{}
			}
		},
	}
}

// With returns a copy of t that has a Codec.
func (t Type) With(c Codec) *Type {
	t.Codec = c
	return &t
}

// New returns a zero item that is in no Line.
func (t *Type) New() *Item { return t.alloc(1) }

// Clear zeroes an item that New has returned.
func (t *Type) Clear(item *Item) { t.shift(item, 1, 1) }

// firstRoom is the size of a new array: as many items as one line of the processor's cache holds, or else one.
func (t *Type) firstRoom() int { return int(max(1, cpucache.LineSize/uint32(t.size))) }
