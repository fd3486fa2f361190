package wire

import (
	"encoding/hex"
	"fmt"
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

// A checkedType is a Type that takes typed pointers, and checks their type. It is not generic, because the compiler would
// make all the methods of Type again for each of the tests' types.
type checkedType struct{ *Type }

func (t checkedType) address(v any) unsafe.Pointer {
	if reflect.TypeOf(v).Elem() != t.plan.typ {
		panic(fmt.Sprintf("a %T does not point to a %v", v, t.plan.typ))
	}
	return reflect.ValueOf(v).UnsafePointer()
}

func (t checkedType) Append(dst []byte, v any) ([]byte, error) {
	return t.Type.Append(dst, t.address(v))
}

func (t checkedType) AppendForHash(dst []byte, key any) ([]byte, error) {
	return t.Type.AppendForHash(dst, t.address(key))
}

func (t checkedType) Decode(data []byte, version int, v any) error {
	return t.Type.Decode(data, version, t.address(v))
}

func (t checkedType) DecodeWith(data []byte, version int, layouts Layouts, v any) error {
	return t.Type.DecodeWith(data, version, layouts, t.address(v))
}

func typeOf[T any](set *codec.Set) checkedType {
	return checkedType{must(New(reflect.TypeFor[T](), set))}
}

func keyTypeOf[K comparable](set *codec.Set) checkedType {
	return checkedType{must(NewKey(reflect.TypeFor[K](), set))}
}

func check[T any]() error {
	_, err := New(reflect.TypeFor[T](), nil)
	return err
}

func checkKey[K comparable]() error {
	_, err := NewKey(reflect.TypeFor[K](), nil)
	return err
}

func appendOf(dst []byte, v any) ([]byte, error) {
	t, err := New(reflect.TypeOf(v).Elem(), nil)
	if err != nil {
		return dst, err
	}
	return checkedType{t}.Append(dst, v)
}

func decodeOf(data []byte, v any) error {
	t, err := New(reflect.TypeOf(v).Elem(), nil)
	if err != nil {
		return err
	}
	return checkedType{t}.Decode(data, 2, v)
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
