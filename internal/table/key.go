package table

import (
	"hash/maphash"
	"math/bits"
	"reflect"
	"unsafe"
)

// A Key points to a key of the Go type that a [KeyType] describes.
type Key = unsafe.Pointer

// A KeyType describes a table's keys. Its few functions are all that is compiled for each of a program's types.
type KeyType struct {
	Type  reflect.Type
	Set   func(to, from Key)
	Equal func(a, b Key) bool
	hash  func(maphash.Seed, Key) uint64
}

// KeysOf describes keys of the type K.
func KeysOf[K comparable]() *KeyType {
	return &KeyType{
		Type:  reflect.TypeFor[K](),
		Set:   func(to, from Key) { *(*K)(to) = *(*K)(from) },
		Equal: func(a, b Key) bool { return *(*K)(a) == *(*K)(b) },
		hash:  func(seed maphash.Seed, key Key) uint64 { return maphash.Comparable(seed, *(*K)(key)) },
	}
}

// New returns a zero key.
func (k *KeyType) New() Key { return reflect.New(k.Type).UnsafePointer() }

// Copy returns a copy of a key, such as for an error's text.
func (k *KeyType) Copy(key Key) any { return reflect.NewAt(k.Type, key).Elem().Interface() }

// A Hash is the hash of a key in one table. It is never 0.
type Hash uint32

// A hasher has a random seed, so that nobody can choose keys that collide. It handles integers and strings,
// the commonest keys, without the functions of their KeyType.
type hasher struct {
	KeyType
	zero      Key
	seed      maphash.Seed
	salt      [2]uint64
	isInteger bool // of eight bytes
	isString  bool
}

func newHasher(keys *KeyType) hasher {
	t, seed := keys.Type, maphash.MakeSeed()
	return hasher{
		KeyType: *keys, zero: keys.New(),
		seed: seed, salt: [2]uint64{maphash.String(seed, "a"), maphash.String(seed, "b")},
		isInteger: t.Kind() >= reflect.Int && t.Kind() <= reflect.Uintptr && t.Size() == 8,
		isString:  t.Kind() == reflect.String,
	}
}

// Hash returns the hash of a key.
func (t *Table) Hash(key Key) Hash {
	var sum uint64
	switch h := &t.keys; {
	case h.isInteger:
		n := *(*uint64)(key)
		sum = fold(fold(n^h.salt[0], bits.RotateLeft64(n, 32)^h.salt[1]), 0x9e3779b97f4a7c15)
	case h.isString:
		sum = maphash.String(h.seed, *(*string)(key))
	default:
		sum = h.hash(h.seed, key)
	}
	return max(Hash(sum), 1)
}

func (h *hasher) equal(a, b Key) bool {
	if h.isInteger {
		return *(*uint64)(a) == *(*uint64)(b)
	}
	return h.Equal(a, b)
}

func (h *hasher) set(to, from Key) {
	if h.isInteger {
		*(*uint64)(to) = *(*uint64)(from)
	} else {
		h.Set(to, from)
	}
}

// fold mixes two words by multiplying them and laying the halves of the product over each other.
func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}
