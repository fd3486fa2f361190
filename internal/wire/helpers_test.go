package wire

import (
	"encoding/hex"
	"strings"

	"github.com/streamjoin/streamjoin/state/codec"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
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
