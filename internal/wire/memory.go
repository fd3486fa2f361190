package wire

import (
	"math"
	"reflect"
	"time"
	"unsafe"
)

// The functions of this file read and write the value at v, which must be of the plan's type. Values are reached by
// their addresses, and not through reflect, because a commit encodes rows while the join waits.

// sliceAt returns the first element and the length of the slice at v. The first element of a nil slice is nil.
func sliceAt(v unsafe.Pointer) (first unsafe.Pointer, length int) {
	s := *(*[]byte)(v) // all slices have the same header
	return unsafe.Pointer(unsafe.SliceData(s)), len(s)
}

// at returns the address of element i of an array whose elements have the plan p.
func (p *plan) at(first unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(first, uintptr(i)*p.size)
}

func (p *plan) reflectAt(v unsafe.Pointer) reflect.Value { return reflect.NewAt(p.typ, v).Elem() }

// allocate makes the pointer at v point to a zero value, and returns that value's address.
func (p *plan) allocate(v unsafe.Pointer) unsafe.Pointer {
	target := reflect.New(p.elem.typ).UnsafePointer()
	*(*unsafe.Pointer)(v) = target
	return target
}

func (p *plan) intAt(v unsafe.Pointer) int64 {
	switch p.size {
	case 8:
		return *(*int64)(v)
	case 4:
		return int64(*(*int32)(v))
	case 2:
		return int64(*(*int16)(v))
	}
	return int64(*(*int8)(v))
}

// bitsAt returns a bool or a number of any kind as an unsigned integer with the same bits.
func (p *plan) bitsAt(v unsafe.Pointer) uint64 {
	switch p.size {
	case 8:
		return *(*uint64)(v)
	case 4:
		return uint64(*(*uint32)(v))
	case 2:
		return uint64(*(*uint16)(v))
	}
	return uint64(*(*uint8)(v))
}

// setBits sets an integer to as many of the low bits of n as it holds.
func (p *plan) setBits(v unsafe.Pointer, n uint64) {
	switch p.size {
	case 8:
		*(*uint64)(v) = n
	case 4:
		*(*uint32)(v) = uint32(n)
	case 2:
		*(*uint16)(v) = uint16(n)
	default:
		*(*uint8)(v) = uint8(n)
	}
}

func (p *plan) floatAt(v unsafe.Pointer) float64 {
	if p.size == 4 {
		return float64(*(*float32)(v))
	}
	return *(*float64)(v)
}

// isZero reports whether version 2 leaves the value out of its struct. It never leaves out a struct or an array that
// it would write as a map or a list, because the zeros inside need their own marks.
func (p *plan) isZero(v unsafe.Pointer) bool {
	if p.writers != nil {
		return !p.writers[0].takesZero && isZero(p.reflectAt(v))
	}
	switch p.form {
	case asString:
		return len(*(*string)(v)) == 0
	case asBool, asInt, asUint, asFloat:
		return p.bitsAt(v) == 0
	case asByteSlice, asSlice, asMap, asPointer, asInterface:
		return *(*unsafe.Pointer)(v) == nil // each of these starts with a pointer that is nil only if the value is
	case asTime:
		return *(*time.Time)(v) == time.Time{} //nolint:staticcheck // In another zone, that instant is not zero.
	case asByteArray:
		for _, c := range unsafe.Slice((*byte)(v), p.length) {
			if c != 0 {
				return false
			}
		}
		return true
	}
	return false
}

// isZero is v.IsZero, but for -0, which that takes for zero.
func isZero(v reflect.Value) bool {
	if !v.IsZero() {
		return false
	}
	switch v.Kind() {
	case reflect.Float32, reflect.Float64:
		return !math.Signbit(v.Float())
	case reflect.Array:
		for i := range v.Len() {
			if !isZero(v.Index(i)) {
				return false
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if !isZero(v.Field(i)) {
				return false
			}
		}
	}
	return true
}
