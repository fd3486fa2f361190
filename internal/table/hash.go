package table

import (
	"hash/maphash"
	"math/bits"
	"reflect"
	"unsafe"
)

// A Hash is the hash of a key in one table. It is never 0.
type Hash uint32

// A Hasher has a random seed, so that nobody can choose keys that collide. It hashes integers and strings,
// the commonest keys, without going through the description of their type.
type Hasher[K comparable] struct {
	seed      maphash.Seed
	salt      [2]uint64
	isInteger bool // of eight bytes
	isString  bool
}

// NewHasher returns a Hasher with a new seed.
func NewHasher[K comparable]() Hasher[K] {
	t, seed := reflect.TypeFor[K](), maphash.MakeSeed()
	return Hasher[K]{
		seed: seed, salt: [2]uint64{maphash.String(seed, "a"), maphash.String(seed, "b")},
		isInteger: t.Kind() >= reflect.Int && t.Kind() <= reflect.Uintptr && t.Size() == 8,
		isString:  t.Kind() == reflect.String,
	}
}

// Hash returns the hash of a key.
func (h *Hasher[K]) Hash(key *K) Hash {
	var sum uint64
	switch {
	case h.isInteger:
		n := *(*uint64)(unsafe.Pointer(key))
		sum = fold(fold(n^h.salt[0], bits.RotateLeft64(n, 32)^h.salt[1]), 0x9e3779b97f4a7c15)
	case h.isString:
		sum = maphash.String(h.seed, *(*string)(unsafe.Pointer(key)))
	default:
		sum = maphash.Comparable(h.seed, *key)
	}
	return max(Hash(sum), 1)
}

// fold mixes two words by multiplying them and laying the halves of the product over each other.
func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}
