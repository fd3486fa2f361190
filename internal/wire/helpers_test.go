package wire

import (
	"encoding/hex"
	"reflect"
	"strings"
	"unsafe"

	"github.com/streamjoin/streamjoin/state/codec"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Typed is a Type whose pointers the compiler checks.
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

func typeOf[T any](set *codec.Set) *Typed[T] { return must(For[T](set)) }

func keyTypeOf[K comparable](set *codec.Set) *Typed[K] { return must(ForKey[K](set)) }

func check[T any]() error {
	_, err := For[T](nil)
	return err
}

func checkKey[K comparable]() error {
	_, err := ForKey[K](nil)
	return err
}

func appendOf[T any](dst []byte, v *T) ([]byte, error) {
	t, err := For[T](nil)
	if err != nil {
		return dst, err
	}
	return t.Append(dst, v)
}

func decodeOf[T any](data []byte, v *T) error {
	t, err := For[T](nil)
	if err != nil {
		return err
	}
	return t.Decode(data, 2, v)
}

// reads returns the error of New, with the given set, for data that Old wrote with none.
func reads[Old, New any](set *codec.Set) error {
	_, err := typeOf[New](set).Reads(typeOf[Old](nil).Describe(), 2)
	return err
}

func fromHex(text string) []byte {
	return must(hex.DecodeString(strings.Join(strings.Fields(text), "")))
}

func ptr[T any](v T) *T { return &v }
