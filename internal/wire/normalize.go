package wire

import (
	"reflect"
	"time"
	"unsafe"
)

// NormalizerOf returns a function after which two keys are == if they hold the same instants, or nil if t can hold no
// time.Time. The function puts every time in UTC and strips its monotonic reading: also in arrays, in unexported
// fields, in types defined as time.Time and inside interfaces. It does not follow pointers, because == does not.
func NormalizerOf(t reflect.Type) func(key unsafe.Pointer) {
	if n := newNormalizer(t, false); n != nil {
		return n.apply
	}
	return nil
}

// A normalizer knows where in a type equal values can differ in memory.
type normalizer struct {
	times      []uintptr
	floats     []part
	interfaces []part
}

// A part is a field or an element at any depth, with its offset from the start of the whole value.
type part struct {
	offset uintptr
	typ    reflect.Type
}

func (p part) of(v unsafe.Pointer) reflect.Value {
	return reflect.NewAt(p.typ, unsafe.Add(v, p.offset)).Elem()
}

// newNormalizer returns nil if t needs none. With floats set it also turns -0 into 0, which are == but print
// differently.
func newNormalizer(t reflect.Type, floats bool) *normalizer {
	var n normalizer
	n.find(t, 0, floats)
	if n.count() == 0 {
		return nil
	}
	return &n
}

func (n *normalizer) count() int { return len(n.times) + len(n.floats) + len(n.interfaces) }

func (n *normalizer) find(t reflect.Type, offset uintptr, floats bool) {
	switch t.Kind() {
	case reflect.Interface:
		n.interfaces = append(n.interfaces, part{offset, t})
	case reflect.Float32, reflect.Float64:
		if floats {
			n.floats = append(n.floats, part{offset, t})
		}
	case reflect.Array:
		// If the first element adds nothing, neither will the others.
		for i, before := 0, n.count(); i < t.Len() && (i == 0 || n.count() > before); i++ {
			n.find(t.Elem(), offset+uintptr(i)*t.Elem().Size(), floats)
		}
	case reflect.Struct:
		if isTime(t) {
			n.times = append(n.times, offset)
			return
		}
		for f := range t.Fields() {
			n.find(f.Type, offset+f.Offset, floats)
		}
	}
}

// apply normalizes the value at v. What an interface holds may be shared, so that is replaced by a normalized copy.
func (n *normalizer) apply(v unsafe.Pointer) {
	for _, offset := range n.times {
		t := (*time.Time)(unsafe.Add(v, offset))
		*t = t.Round(0).UTC()
	}
	for _, p := range n.floats {
		if x := p.of(v); x.Float() == 0 {
			x.SetFloat(0)
		}
	}
	for _, p := range n.interfaces {
		if box := p.of(v); holdsTime(box) {
			inner := addressable(box.Elem())
			newNormalizer(inner.Type(), false).apply(inner.Addr().UnsafePointer())
			box.Set(inner)
		}
	}
}

// holdsTime reports whether == would compare a time in v.
func holdsTime(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Interface:
		return holdsTime(v.Elem())
	case reflect.Array:
		for i := range v.Len() {
			if holdsTime(v.Index(i)) {
				return true
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if holdsTime(v.Field(i)) {
				return true
			}
		}
		return isTime(v.Type())
	}
	return false
}
