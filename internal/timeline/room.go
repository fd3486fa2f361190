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

// RoomFor returns the Room for a Line[T] at an offset.
func RoomFor[T any](line uintptr) Room {
	return Room{line, reflect.ArrayOf(firstRoom[T](), reflect.TypeFor[Item[T]]())}
}

// Lend gives an empty Line of any type a zero array with room for n of its items. An owner that moves must
// point the first word of the Line at the array's new place.
func Lend(to, array unsafe.Pointer, n int) { *(*line)(to) = line{data: array, room: uint8(n)} }

// LendAgain is Lend for a Line that may be in use. It does nothing unless the Line has outgrown the array and then become empty.
func LendAgain(to, array unsafe.Pointer, n int) {
	if l := (*line)(to); l.len == 0 && !l.tall && l.data != array {
		Lend(to, array, n)
	}
}
