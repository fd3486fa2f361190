package wire

import (
	"bytes"
	"math"
	"reflect"
	"sync"
	"time"
	"unsafe"
)

// A comparison decides whether a value that went through a way has come back whole. It looks at all parts, unexported
// ones too, as reflect.DeepEqual does. But it passes over the differences that hold no data:
//
//   - NaN equals NaN, a nil slice or map equals an empty one, and times are equal if they are the same instant.
//   - Functions, channels, locks and fields tagged yson:"-" are not compared.
//   - Values whose parts differ are still equal if their type's method Equal or Cmp says so.
type comparison struct {
	equals map[reflect.Type]func(a, b any) bool // the user's own, which override all of that
	// exact asks for all that storing by parts would keep: nil and empty, the zones of times, the sign of 0. It trusts
	// no method.
	exact  bool
	depth  int
	steps  int
	met    map[referencePair]bool // the references compared so far, to end a cycle
	broken bool                   // the value is too deep to compare
}

// untrackedSteps is how many references a comparison follows before it looks for cycles, so that most values need no
// map.
const untrackedSteps = 64

// Same reports whether a copy that went through some other encoding holds all the data of the original.
// Both must be addressable and of one type.
func Same(original, back reflect.Value) bool { return new(comparison).equal(original, back) }

// equal compares two addressable values of one type.
func (c *comparison) equal(a, b reflect.Value) bool {
	if equal := c.equals[a.Type()]; equal != nil && a.Kind() != reflect.Pointer {
		return equal(a.Addr().Interface(), b.Addr().Interface())
	}
	c.depth++
	c.broken = c.broken || c.depth > 10*maxDepth
	same := !c.broken && c.equalParts(a, b)
	c.depth--
	return same || !c.exact && equalByMethod(a, b)
}

func (c *comparison) equalParts(a, b reflect.Value) bool {
	if kind := a.Kind(); c.exact && (kind == reflect.Slice || kind == reflect.Map) && a.IsNil() != b.IsNil() {
		return false
	}
	switch a.Kind() {
	case reflect.Func, reflect.Chan:
		return true
	case reflect.Float32, reflect.Float64:
		same := a.Float() == b.Float() && (!c.exact || math.Signbit(a.Float()) == math.Signbit(b.Float()))
		return same || math.IsNaN(a.Float()) && math.IsNaN(b.Float())
	case reflect.Pointer:
		if a.IsNil() || b.IsNil() || a.UnsafePointer() == b.UnsafePointer() {
			return a.UnsafePointer() == b.UnsafePointer()
		}
		return c.seenBefore(a, b) || c.equal(a.Elem(), b.Elem())
	case reflect.Interface:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() == b.IsNil()
		}
		return a.Elem().Type() == b.Elem().Type() && c.equal(addressable(a.Elem()), addressable(b.Elem()))
	case reflect.Slice:
		return a.Len() == b.Len() && (c.seenBefore(a, b) || c.equalElements(a, b))
	case reflect.Array:
		return c.equalElements(a, b)
	case reflect.Map:
		return a.Len() == b.Len() && (c.seenBefore(a, b) || c.equalEntries(a, b))
	case reflect.Struct:
		return c.equalFields(a, b)
	}
	return a.Equal(b)
}

// seenBefore reports whether these two references were compared already. Any difference shows in that comparison.
func (c *comparison) seenBefore(a, b reflect.Value) bool {
	c.steps++
	if c.steps < untrackedSteps {
		return false
	}
	if c.met == nil {
		c.met = map[referencePair]bool{}
	}
	m := referencePair{a: a.UnsafePointer(), b: b.UnsafePointer(), typ: a.Type()}
	if a.Kind() == reflect.Slice {
		m.length = a.Len()
	}
	seen := c.met[m]
	c.met[m] = true
	return seen
}

type referencePair struct {
	a, b   unsafe.Pointer
	typ    reflect.Type
	length int
}

func (c *comparison) equalElements(a, b reflect.Value) bool {
	if a.Type().Elem() == reflect.TypeFor[byte]() {
		return bytes.Equal(a.Bytes(), b.Bytes())
	}
	for i := range a.Len() {
		if !c.equal(a.Index(i), b.Index(i)) {
			return false
		}
	}
	return true
}

func (c *comparison) equalEntries(a, b reflect.Value) bool {
	for entry := a.MapRange(); entry.Next(); {
		other := b.MapIndex(entry.Key())
		if !other.IsValid() || !c.equal(addressable(entry.Value()), addressable(other)) {
			return false
		}
	}
	return true
}

func (c *comparison) equalFields(a, b reflect.Value) bool {
	t := a.Type()
	switch t {
	case reflect.TypeFor[sync.Mutex](), reflect.TypeFor[sync.RWMutex](), reflect.TypeFor[sync.Once]():
		return true
	case reflect.TypeFor[time.Location]():
		return a.Addr().Interface().(*time.Location).String() == b.Addr().Interface().(*time.Location).String()
	}
	if isTime(t) {
		x, y := *(*time.Time)(a.Addr().UnsafePointer()), *(*time.Time)(b.Addr().UnsafePointer())
		return x.Equal(y) && (!c.exact || bytes.Equal(appendTime(nil, x), appendTime(nil, y)))
	}
	for i := range t.NumField() {
		f := t.Field(i)
		if f.Name != "_" && f.Tag.Get("yson") != "-" && !c.equal(accessible(a.Field(i)), accessible(b.Field(i))) {
			return false
		}
	}
	return true
}

// equalByMethod reports whether the type of a and b has a method Equal or Cmp, and that method finds them equal.
func equalByMethod(a, b reflect.Value) bool {
	if result, ok := compareBy(a.Addr().MethodByName("Equal"), b, reflect.Bool); ok {
		return result.Bool()
	}
	result, ok := compareBy(a.Addr().MethodByName("Cmp"), b, reflect.Int)
	return ok && result.Int() == 0
}

// compareBy calls a method with b or its address, if the method takes that and has one result of the given kind.
func compareBy(method, b reflect.Value, result reflect.Kind) (reflect.Value, bool) {
	if !method.IsValid() {
		return reflect.Value{}, false
	}
	t := method.Type()
	if t.NumIn() == 1 && t.NumOut() == 1 && t.Out(0).Kind() == result && !t.IsVariadic() {
		for _, argument := range []reflect.Value{b, b.Addr()} {
			if t.In(0) == argument.Type() {
				return method.Call([]reflect.Value{argument})[0], true
			}
		}
	}
	return reflect.Value{}, false
}

// addressable returns a copy of v whose address can be taken.
func addressable(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// accessible returns the addressable field v without the restrictions that reflect puts on unexported fields.
func accessible(v reflect.Value) reflect.Value {
	if v.CanInterface() {
		return v
	}
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}
