package wire

import (
	"bytes"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/streamjoin/streamjoin/state/codec"
)

// A Type stores the values of one Go type, which it reaches by their addresses. It is immutable, and safe for
// concurrent use.
type Type struct {
	plan     *plan
	version1 func() *layout // of the values that version 1 wrote from this very type
	raw      bool
}

// Raw is a stored value as it is. Its Type passes the bytes of any version through, for tools that lack the user's
// types.
type Raw []byte

// New returns the Type of t, or an error that names the part of t that cannot be stored.
func New(t reflect.Type, set *codec.Set) (*Type, error) { return newType(t, set, inValue) }

// NewKey is [New] for a key. Keys that are equal after [NormalizerOf] have equal bytes, and others have unequal bytes.
// The bytes stay the same under every change of type that [Type.Reads] accepts, because records are found by them.
func NewKey(t reflect.Type, set *codec.Set) (*Type, error) { return newType(t, set, inKey) }

func newType(typ reflect.Type, set *codec.Set, where place) (*Type, error) {
	p, err := newPlan(typ, set, where)
	if err != nil {
		return nil, err
	}
	t := &Type{plan: p, raw: typ == reflect.TypeFor[Raw]()}
	t.version1 = sync.OnceValue(func() *layout { return t.MatchLines(p.description(1), 1).layout })
	return t, nil
}

// CanFail reports whether Append can fail for some value. It can if the type holds an interface, is recursive, or has
// a part that is stored through methods or a codec.
func (t *Type) CanFail() bool { return t.plan.canFail(false, map[*plan]bool{}) }

// Append appends the encoding of the value at v in version 2 to dst. The caller frames it. Append fails rather than
// write what would not come back equal, and then returns dst.
func (t *Type) Append(dst []byte, v unsafe.Pointer) ([]byte, error) {
	if t.raw {
		return append(dst, *(*Raw)(v)...), nil
	}
	out, err := t.plan.encode(dst, t.normalized(v), 0)
	if err != nil {
		return dst, fmt.Errorf("encode %v: %w", t.plan.typ, err)
	}
	return out, nil
}

// AppendForHash appends the bytes from which a key's shard is found. For every type of key that version 1 accepted
// they are version 1's bytes, so that no key moves to another shard. On an error it returns dst.
func (t *Type) AppendForHash(dst []byte, key unsafe.Pointer) ([]byte, error) {
	out, err := t.plan.encodeForHash(dst, t.normalized(key))
	if err != nil {
		return dst, fmt.Errorf("encode %v: %w", t.plan.typ, err)
	}
	return out, nil
}

// normalized returns v, or the address of a normalized copy if v is a key whose equal values can differ in memory.
func (t *Type) normalized(v unsafe.Pointer) unsafe.Pointer {
	if t.plan.normal == nil {
		return v
	}
	key := reflect.New(t.plan.typ)
	key.Elem().Set(t.plan.reflectAt(v))
	t.plan.normal.apply(key.UnsafePointer())
	return key.UnsafePointer()
}

// Decode reads exactly one value of the given version into *v, which must be zero. It does not keep data, and it
// allocates only for elements that it has found in data, whatever lengths data claims.
//
// In version 1 it takes the value to have been written from this type, or from one with other fields or narrower
// numbers. After other changes, use [Type.DecodeWith].
func (t *Type) Decode(data []byte, version int, v unsafe.Pointer) error {
	return t.DecodeWith(data, version, nil, v)
}

// DecodeWith is [Type.Decode] with the layouts of the types that wrote version 1. They leave no doubt where its bytes
// alone would: whether a string went through a method, say. Version 2 needs none.
func (t *Type) DecodeWith(data []byte, version int, layouts Layouts, v unsafe.Pointer) error {
	d := decoder{rest: data}
	switch {
	case t.raw:
		*(*Raw)(v) = bytes.Clone(data)
		return nil
	case version == 1:
		d.valueVersion1(t.layoutIn(layouts), v, 0)
	case version == 2:
		d.value(t.plan, v, 0)
	default:
		d.failf("there is no version %d", version)
	}
	return d.end(t.plan.typ)
}

func (t *Type) layoutIn(layouts Layouts) *layout {
	if l, ok := layouts[t.plan]; ok {
		return l
	}
	return t.version1()
}
