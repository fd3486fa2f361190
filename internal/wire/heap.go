package wire

import (
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// HeapSize returns a function that estimates the bytes that a value points to, or nil if t points to nothing.
// The value's own size is not included. Long slices and maps are judged by a sample of their elements.
//
// It does not count what is shared by nature: locations of times, functions and channels. It does not look into fields
// tagged yson:"-" either, where users keep what is not the row's own, and what other goroutines may be changing.
func HeapSize(t reflect.Type) func(unsafe.Pointer) int {
	var s heapParts
	s.find(t, 0)
	if len(s.strings)+len(s.flatSlices)+len(s.others) == 0 {
		return nil
	}
	return s.size
}

// heapParts lists the parts of a type that point to something. The commonest kinds are measured without reflection.
type heapParts struct {
	strings    []uintptr
	flatSlices []flatSlice
	others     []part
}

// A flatSlice is a slice whose elements point to nothing.
type flatSlice struct {
	offset   uintptr
	elemSize int
}

func (s *heapParts) find(t reflect.Type, offset uintptr) {
	switch {
	case !pointsToHeap(t):
	case t.Kind() == reflect.String:
		s.strings = append(s.strings, offset)
	case t.Kind() == reflect.Slice && !pointsToHeap(t.Elem()):
		s.flatSlices = append(s.flatSlices, flatSlice{offset, int(t.Elem().Size())})
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if isOwned(f) {
				s.find(f.Type, offset+f.Offset)
			}
		}
	default:
		s.others = append(s.others, part{offset, t})
	}
}

func isOwned(f reflect.StructField) bool { return f.Tag == "" || f.Tag.Get("yson") != "-" }

func pointsToHeap(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Slice, reflect.Map, reflect.Interface:
		return true
	case reflect.Pointer:
		return t != reflect.TypeFor[*time.Location]()
	case reflect.Array:
		return t.Len() > 0 && pointsToHeap(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if f := t.Field(i); isOwned(f) && pointsToHeap(f.Type) {
				return true
			}
		}
	}
	return false
}

func (s *heapParts) size(v unsafe.Pointer) (total int) {
	for _, offset := range s.strings {
		total += allocated(len(*(*string)(unsafe.Add(v, offset))))
	}
	for _, f := range s.flatSlices {
		total += allocated(cap(*(*[]byte)(unsafe.Add(v, f.offset))) * f.elemSize)
	}
	if len(s.others) > 0 {
		var w heapWalk
		for _, p := range s.others {
			total += w.size(p.of(v), 0)
		}
	}
	return total
}

// allocated rounds a size up, as the allocator does at the least.
func allocated(size int) int { return (size + 7) &^ 7 }

const (
	heapSample = 16 // elements of a slice or a map
	mapHeader  = 48 // bytes
)

// A heapWalk measures one value. It remembers the references that it has followed, so that it counts nothing twice and
// ends on a cycle. The first few are in an array, so that most values need no map.
type heapWalk struct {
	first [16]uintptr
	count int
	rest  map[uintptr]bool
}

// enter reports whether the pointer, slice or map v leads to memory that the walk has not seen.
func (w *heapWalk) enter(v reflect.Value) bool {
	address := v.Pointer()
	switch {
	case address == 0 || slices.Contains(w.first[:w.count], address) || w.rest[address]:
		return false
	case w.count < len(w.first):
		w.first[w.count] = address
		w.count++
	case w.rest == nil:
		w.rest = map[uintptr]bool{address: true}
	default:
		w.rest[address] = true
	}
	return true
}

func (w *heapWalk) size(v reflect.Value, depth int) (total int) {
	if depth > maxDepth {
		return 0
	}
	switch v.Kind() {
	case reflect.String:
		return allocated(v.Len())
	case reflect.Interface:
		if !v.IsNil() {
			return allocated(int(v.Elem().Type().Size())) + w.size(v.Elem(), depth+1)
		}
	case reflect.Pointer:
		if pointsToHeap(v.Type()) && w.enter(v) {
			return allocated(int(v.Type().Elem().Size())) + w.size(v.Elem(), depth+1)
		}
	case reflect.Slice:
		if w.enter(v) {
			return allocated(v.Cap()*int(v.Type().Elem().Size())) + w.elements(v, depth+1)
		}
	case reflect.Array:
		return w.elements(v, depth+1)
	case reflect.Map:
		if w.enter(v) {
			return w.entries(v, depth+1)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			// A scalar is passed over first, because looking up its tag costs more than all the rest.
			if f := v.Field(i); f.Kind() > reflect.Complex128 && isOwned(v.Type().Field(i)) {
				total += w.size(f, depth+1)
			}
		}
	}
	return total
}

func (w *heapWalk) elements(v reflect.Value, depth int) (total int) {
	sample := min(v.Len(), heapSample)
	if sample == 0 {
		return 0
	}
	for i := range sample {
		total += w.size(v.Index(i*v.Len()/sample), depth)
	}
	return scale(total, sample, v.Len())
}

func (w *heapWalk) entries(v reflect.Value, depth int) int {
	if v.Len() == 0 {
		return mapHeader
	}
	total, sample := 0, 0
	for it := v.MapRange(); sample < heapSample && it.Next(); sample++ {
		total += w.size(it.Key(), depth) + w.size(it.Value(), depth)
	}
	// A map has at least 8 slots, each with a control byte, and is about two thirds full.
	slot := int(v.Type().Key().Size()+v.Type().Elem().Size()) + 1
	return mapHeader + slot*max(8, v.Len()*3/2) + scale(total, sample, v.Len())
}

// scale returns the size of all elements from that of a sample. Nested samples multiply, so it stops well short of
// overflow.
func scale(total, sample, all int) int {
	return int(min(float64(total)*float64(all)/float64(sample), 1<<30))
}
