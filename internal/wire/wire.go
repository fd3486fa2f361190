package wire

import (
	"bytes"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/streamjoin/streamjoin/state/codec"
)

// A Type stores the values of T. It is immutable, and safe for concurrent use.
type Type[T any] struct {
	plan     *plan
	version1 *Layout     // of the values that version 1 wrote from this very type
	normal   *normalizer // for a key whose equal values can differ in memory
	raw      bool
}

// Raw is a stored value as it is. Its Type passes the bytes of any version through, for tools that lack the user's types.
type Raw []byte

// For returns the Type of T, or an error that names the part of T that cannot be stored.
func For[T any](set *codec.Set) (*Type[T], error) { return newType[T](set, inValue) }

// ForKey is [For] for a key. Keys that are equal after [KeyNormalizer] have equal bytes, and others have unequal bytes.
// The bytes stay the same under every change of type that [Type.Reads] accepts, because records are found by them.
func ForKey[K comparable](set *codec.Set) (*Type[K], error) { return newType[K](set, inKey) }

func newType[T any](set *codec.Set, where place) (*Type[T], error) {
	p, err := newPlan(reflect.TypeFor[T](), set, where)
	if err != nil {
		return nil, err
	}
	t := &Type[T]{plan: p, normal: p.normal, raw: p.typ == reflect.TypeFor[Raw]()}
	t.version1 = t.Match(parseLines(p.description(1)), 1).Layout
	return t, nil
}

// Append appends the encoding of *v in version 2 to dst. The caller frames it. Append fails rather than write what
// would not come back equal, and then returns dst.
func (t *Type[T]) Append(dst []byte, v *T) ([]byte, error) {
	if t.raw {
		return append(dst, *any(v).(*Raw)...), nil
	}
	out, err := t.plan.encode(dst, t.normalized(v), 0)
	if err != nil {
		return dst, fmt.Errorf("encode %v: %w", t.plan.typ, err)
	}
	return out, nil
}

// AppendForHash appends the bytes from which a key's shard is found. For every type of key that version 1 accepted
// they are version 1's bytes, so that no key moves to another shard. On an error it returns dst.
func (t *Type[T]) AppendForHash(dst []byte, key *T) ([]byte, error) {
	out, err := t.plan.encodeForHash(dst, t.normalized(key))
	if err != nil {
		return dst, fmt.Errorf("encode %v: %w", t.plan.typ, err)
	}
	return out, nil
}

// normalized returns the address of v, or of a normalized copy if v is a key that may need it.
func (t *Type[T]) normalized(v *T) unsafe.Pointer {
	if t.normal == nil {
		return unsafe.Pointer(v)
	}
	key := *v
	t.normal.apply(unsafe.Pointer(&key))
	return unsafe.Pointer(&key)
}

// Decode reads exactly one value of the given version into *v, which must be zero. It does not keep data, and it
// allocates only for elements that it has found in data, whatever lengths data claims.
//
// In version 1 it takes the value to have been written from T, or from a T with fewer fields or narrower numbers.
// After other changes, use [Type.DecodeVersion1].
func (t *Type[T]) Decode(data []byte, version int, v *T) error {
	switch {
	case version == 1:
		return t.DecodeVersion1(data, t.version1, v)
	case version != 2:
		return fmt.Errorf("decode %v: there is no version %d", t.plan.typ, version)
	case t.raw:
		*any(v).(*Raw) = bytes.Clone(data)
		return nil
	}
	d := decoder{rest: data}
	d.value(t.plan, unsafe.Pointer(v), 0)
	return d.end(t.plan.typ)
}

// DecodeVersion1 is [Type.Decode] for a value of version 1 with the given layout, which comes from this Type's
// [Type.Match]. It leaves no doubt where the bytes alone would: whether a string went through a method, say.
func (t *Type[T]) DecodeVersion1(data []byte, layout *Layout, v *T) error {
	if t.raw {
		*any(v).(*Raw) = bytes.Clone(data)
		return nil
	}
	if layout != nil && layout.plan != t.plan {
		return fmt.Errorf("decode %v: the layout is of another Type", t.plan.typ)
	}
	d := decoder{rest: data}
	d.valueVersion1(layout, unsafe.Pointer(v), 0)
	return d.end(t.plan.typ)
}
