// Package wire turns users' values into bytes and back, describes their types, and says whether one type can read
// what another wrote. Its rule is that whatever [Type.Append] writes without an error comes back equal.
//
// [New] makes a plan for each type that occurs in a value. A value is stored in one of two manners. It is stored "by
// its parts" when this package can see and set all of it, which needs no checking. Otherwise it is stored through a
// "way", which is a pair of the type's own methods or a user's codec. Nothing is known about such functions, so each
// value is decoded again as it is written, and compared with the original.
//
// # Version 2
//
// The bytes are YSON, and a stored format: what one release writes, every later one reads. Scalars are in YSON's binary
// form. A "label" is an attribute such as <B=#>, in front of a value.
//
//	bool, numbers, string    the YSON scalar; a float32 is widened
//	[]byte, [N]byte          a string
//	other slices, arrays     a list
//	map with string keys     a map, in the order of its entries' bytes
//	other maps               a list of [key; value] lists, in the same order
//	struct                   a map of the fields, in the order of their names
//	pointer                  what it points to, in a list of one if that is a pointer; nil is the entity, #
//	nil slice, map or any    <>#, which also stands for the zero value of a type that is stored through a way
//	time.Time                <D=#>[seconds; nanoseconds], then offset; zone; location unless it is in UTC
//	through a way            a string labelled Y, B, G or T for MarshalYSON, MarshalBinary, GobEncode or MarshalText,
//	                         or C for a codec
//	interface                <t=name>[value]; the value alone for bool, int64, uint64, float64, string, and for a
//	                         []any or map[string]any that is not nil
//
// A field's name is the one in its yson tag, or else its own. The tag's options change nothing, and an embedded field
// is a field like any other. A field that is zero is left out, unless it is a struct or an array that is written as a
// map or a list. A reader whose field has since become a pointer must tell such a zero from a field that did not exist
// yet. So the struct ends with the entry _, whose name alone is not in binary form. It has a "mark" for each field left
// out that is not a pointer: the low three bytes of the CRC-32 of its name, little-endian. Keys have no marks.
//
// # Version 1
//
// Version 1 has no labels, marks or interfaces. Every map is a list of pairs, every nil is the entity, and every zero
// field is left out. A type that has MarshalYSON, MarshalBinary or MarshalText, with the method that undoes it, is a
// string of what the first of these gave, or the entity if it is zero. A pointer's target is in a list of one if it
// could be the entity.
//
// # What does not come back
//
// Which pointers, slices and maps shared memory; a time's monotonic clock reading; and an embedded struct whose fields
// are all tagged yson:"-", which is how frameworks attach an envelope to a row.
//
// Package yson's own walk over values is not used. It confuses nil with empty, skips marshalers with
// pointer receivers, cannot write named floats and bools, and overflows the stack on a cycle.
package wire
