package timeline

import (
	"reflect"
	"unsafe"
)

// A Room is an array for a Line's first items, which the owner of the Line keeps right beside it.
// Reading those items then takes no second wait for memory, and a new Line allocates nothing.
type Room struct {
	Line  uintptr      // the offset of the Line in its owner
	Array reflect.Type // of the room
}

// Room returns the Room for a Line of this type at an offset.
func (t *Type) Room(line uintptr) Room { return Room{line, reflect.ArrayOf(t.firstRoom(), t.item)} }

// Lend gives an empty Line a zero array with room for n of its items. An owner that moves must
// point the first word of the Line at the array's new place.
func (l *Line) Lend(array *Item, n int) { *l = Line{data: unsafe.Pointer(array), room: uint8(n)} }

// LendAgain is Lend for a Line that may be in use. It does nothing unless the Line has outgrown the array and then
// become empty.
func (l *Line) LendAgain(array *Item, n int) {
	if l.Empty() && l.data != unsafe.Pointer(array) {
		l.Lend(array, n)
	}
}
