package wire

import (
	"reflect"
	"unsafe"

	"github.com/streamjoin/streamjoin/state/codec"
)

// Typed is a [Type] for callers who know the Go type, and would have the compiler check their pointers.
type Typed[T any] struct{ *Type }

// For is [New] for T.
func For[T any](set *codec.Set) (*Typed[T], error) { return typed[T](New(reflect.TypeFor[T](), set)) }

// ForKey is [NewKey] for K.
func ForKey[K comparable](set *codec.Set) (*Typed[K], error) {
	return typed[K](NewKey(reflect.TypeFor[K](), set))
}

func typed[T any](t *Type, err error) (*Typed[T], error) {
	if err != nil {
		return nil, err
	}
	return &Typed[T]{t}, nil
}

// Append is [Type.Append].
func (t *Typed[T]) Append(dst []byte, v *T) ([]byte, error) {
	return t.Type.Append(dst, unsafe.Pointer(v))
}

// AppendForHash is [Type.AppendForHash].
func (t *Typed[T]) AppendForHash(dst []byte, key *T) ([]byte, error) {
	return t.Type.AppendForHash(dst, unsafe.Pointer(key))
}

// Decode is [Type.Decode].
func (t *Typed[T]) Decode(data []byte, version int, v *T) error {
	return t.Type.Decode(data, version, unsafe.Pointer(v))
}

// DecodeWith is [Type.DecodeWith].
func (t *Typed[T]) DecodeWith(data []byte, version int, layouts Layouts, v *T) error {
	return t.Type.DecodeWith(data, version, layouts, unsafe.Pointer(v))
}
