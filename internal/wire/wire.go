// Package wire turns users' values into bytes and back, and tells which types come back whole.
//
// The bytes are binary YSON, and a stored format: what one release writes, every later one reads.
//
//	bool, numbers, string   the YSON scalar; a float32 is widened
//	[]byte, [N]byte         a string
//	other slices, arrays    a list
//	map                     a list of [key; value] lists, in the order of their bytes
//	struct                  a map of the fields that are not zero, in the order of their names
//	pointer                 what it points to; in a list of one if that could be the entity
//	time.Time               [seconds; nanoseconds], then offset; zone; location unless it is in UTC
//	a type with methods     a string of what MarshalYSON, or else MarshalBinary or MarshalText, gave
//	nil                     the entity, #; also the zero value of a type with methods
//
// A field's name is the one in its yson tag, or else its own. The tag's options change nothing, and
// an embedded field is a field like any other. Because fields are sorted and zeros left out, a key
// keeps its bytes when its struct is reordered or gains a field.
//
// Three things do not come back: which pointers, slices and maps shared memory, a time's monotonic
// clock reading, and the Meta in an embedded YSONMessage of the Flow SDK.
//
// Package yson's own walk over values is not used. It confuses nil with empty, skips marshalers with
// pointer receivers, cannot write named floats and bools, and overflows the stack on a cycle.
package wire

import (
	"fmt"
	"reflect"

	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/state/codec"
)

// The first bytes of binary YSON's scalars.
const (
	tagString = 1
	tagInt    = 2
	tagFloat  = 3
	tagFalse  = 4
	tagTrue   = 5
	tagUint   = 6
	tagEntity = '#'
)

// maxDepth bounds the stack. Writing and reading count alike, so what was written can be read.
const maxDepth = 10_000

var errDeep = fmt.Errorf("the value is cyclic, or nested more than %d deep", maxDepth)

// A Type stores the values of T. It is immutable, and safe for concurrent use.
type Type[T any] struct{ plan *plan }

// Raw is a stored value as it is, for tools that lack the user's types.
type Raw []byte

// For returns the Type of T, or an error that names the part of T that cannot be stored.
func For[T any](set *codec.Set) (*Type[T], error) {
	p, err := planOf[T]()
	if err != nil {
		return nil, err
	}
	return &Type[T]{p}, nil
}

// ForKey is For for a key, which has the same bytes as every key that it equals, and as no other.
func ForKey[K comparable](set *codec.Set) (*Type[K], error) {
	t, err := For[K](set)
	if err != nil {
		return nil, err
	}
	if err := t.plan.checkKey(t.plan.typ.String(), true); err != nil {
		return nil, err
	}
	return t, nil
}

// Append appends the encoding of *v to dst. On an error it returns dst.
func (t *Type[T]) Append(dst []byte, v *T) ([]byte, error) {
	if raw, ok := any(v).(*Raw); ok {
		return append(dst, *raw...), nil
	}
	out, err := t.plan.encode(dst, reflect.ValueOf(v).Elem(), 0)
	if err != nil {
		return dst, fmt.Errorf("encode %v: %w", t.plan.typ, err)
	}
	return out, nil
}

// AppendForHash appends the bytes from which a key's shard is found.
func (t *Type[T]) AppendForHash(dst []byte, key *T) ([]byte, error) { return t.Append(dst, key) }

// Decode reads one value of the given version into *v, which is zero. It does not keep data.
func (t *Type[T]) Decode(data []byte, version int, v *T) error {
	if raw, ok := any(v).(*Raw); ok {
		*raw = append(Raw{}, data...)
		return nil
	}
	d := decoder{rest: data}
	d.value(t.plan, reflect.ValueOf(v).Elem(), 0)
	if len(d.rest) > 0 {
		d.failf("%d bytes follow the value", len(d.rest))
	}
	if d.err != nil {
		return fmt.Errorf("decode %v: %w", t.plan.typ, d.err)
	}
	return nil
}

// Describe returns a description of T to store beside its values.
func (t *Type[T]) Describe() []string { return describe[T]() }

// Reads checks that T can read values with the stored description, and returns the one to store from now on.
func (t *Type[T]) Reads(stored []string, version int) (keep []string, err error) {
	if _, ok := any(t).(*Type[Raw]); ok {
		return stored, nil
	}
	if err := reads[T](stored); err != nil {
		return nil, err
	}
	return t.Describe(), nil
}

// KeyNormalizer returns a function that makes keys with equal instants equal, or nil if K needs none.
func KeyNormalizer[K comparable]() func(K) K { return nil }

// HeapSize returns a function that estimates the heap that a value points to, or nil if T has no pointers.
func HeapSize[T any]() func(*T) int { return nil }

// SplitTimed splits a row of a CoGroup of version 1 into its time and its value, which is nil if it was zero.
func SplitTimed(data []byte) (t int64, row []byte, err error) {
	d := decoder{rest: data}
	d.expect('{', "a row with its time")
	for d.more('}') {
		name := string(d.bytes())
		d.expect('=', "a field's value")
		if name == "v" && len(d.rest) > 2 {
			return t, d.rest[:len(d.rest)-2], nil
		}
		t = d.int()
		d.endItem()
	}
	return t, nil, d.err
}

// Generic returns a stored value as plain data.
func Generic(data []byte) (v any, err error) {
	err = yson.Unmarshal(data, &v)
	return v, err
}
