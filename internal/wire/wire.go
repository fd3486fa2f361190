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
	version1 *layout     // of the values that version 1 wrote from this very type
	normal   *normalizer // for a key whose equal values can differ in memory
	raw      bool
}

// AnyType is a *[Type] of any T, for code that compares descriptions and touches no values.
type AnyType interface {
	Describe() []string
	Reads(stored []string, version int) (keep []string, err error)
	Match(stored Stored, version int) Match
	MatchLines(stored []string, version int) Match
	Refusal(m Match, path, was string) error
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
	t.version1 = t.MatchLines(p.description(1), 1).layout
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
// In version 1 it takes the value to have been written from T, or from a T with other fields or narrower numbers.
// After other changes, use [Type.DecodeWith].
func (t *Type[T]) Decode(data []byte, version int, v *T) error {
	return t.DecodeWith(data, version, nil, v)
}

// DecodeWith is [Type.Decode] with the layouts of the types that wrote version 1. They leave no doubt where its bytes
// alone would: whether a string went through a method, say. Version 2 needs none.
func (t *Type[T]) DecodeWith(data []byte, version int, layouts Layouts, v *T) error {
	d := decoder{rest: data}
	switch {
	case t.raw:
		*any(v).(*Raw) = bytes.Clone(data)
		return nil
	case version == 1:
		d.valueVersion1(t.layoutIn(layouts), unsafe.Pointer(v), 0)
	case version == 2:
		d.value(t.plan, unsafe.Pointer(v), 0)
	default:
		d.failf("there is no version %d", version)
	}
	return d.end(t.plan.typ)
}

func (t *Type[T]) layoutIn(layouts Layouts) *layout {
	if l, ok := layouts[t.plan]; ok {
		return l
	}
	return t.version1
}
