package engine

import (
	"fmt"
	"hash/fnv"
	"math/bits"
	"reflect"

	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state/codec"
)

// A Key points to one of the user's keys. The engine never changes a key that it is given, and copies what it keeps.
type Key = table.Key

// Keys is what a join knows of the type of its keys.
type Keys struct {
	*table.KeyType
	stored operator.Stored
	// plain says that every key can be looked up as it is. Otherwise it must pass through prepare.
	plain     bool
	odd       bool      // some values equal nothing
	normalize func(Key) // nil unless a key can hold a time.Time
}

// NewKeys returns the Keys of a type.
func NewKeys(t *table.KeyType, codecs *codec.Set) Keys {
	k := Keys{KeyType: t, odd: hasOddValues(t.Type), normalize: wire.NormalizerOf(t.Type)}
	k.plain, k.stored = !k.odd && k.normalize == nil, operator.Stored{Role: "key", Type: t.Type}
	k.stored.Wire, k.stored.Err = wire.NewKey(t.Type, codecs)
	return k
}

// prepare puts a key in scratch, in the form in which it is looked up, so that equal instants are equal keys.
// It reports false for a key that could not be found again.
func (k *Keys) prepare(scratch, key Key) bool {
	k.Set(scratch, key)
	if k.odd && !reflect.NewAt(k.Type, scratch).Elem().Comparable() {
		return false
	}
	if k.normalize != nil {
		k.normalize(scratch)
	}
	return !k.odd || k.Equal(scratch, scratch)
}

// hasOddValues reports whether a comparable type has values that equal nothing or cannot be hashed.
func hasOddValues(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Interface, reflect.Float32, reflect.Float64, reflect.Complex64, reflect.Complex128:
		return true
	case reflect.Array:
		return hasOddValues(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if hasOddValues(t.Field(i).Type) {
				return true
			}
		}
	}
	return false
}

// Sharder is join.Join.Sharder.
func (k *Keys) Sharder(n int) (func(Key) int, error) {
	if n <= 0 {
		return nil, fmt.Errorf("join: cannot shard keys over %d Runners", n)
	}
	if k.stored.Err != nil {
		return nil, fmt.Errorf("join: the key's type has no stable hash: %w", k.stored.Err)
	}
	return func(key Key) int {
		// A key whose own marshalling fails has no bytes. It still gets a shard, whose commit reports the error.
		data, _ := k.stored.Wire.AppendForHash(make([]byte, 0, 64), key)
		h := fnv.New64a()
		_, _ = h.Write(data)
		// FNV leaves the last bytes out of its high bits, so mix before those are taken.
		sum := h.Sum64()
		shard, _ := bits.Mul64((sum^sum>>32)*0x9e3779b97f4a7c15, uint64(n))
		return int(shard)
	}, nil
}
