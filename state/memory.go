package state

import (
	"context"
	"reflect"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/table"
)

// Memory is a [Store] and a [Prefetcher] that keeps values of type V live, each beside its key. It uses
// the room of deleted keys again, and gives it back when most keys are gone. As in a map, a key must be
// hashable and equal to itself. A join's value type is private, so get its store from Join.NewStore.
type Memory[K comparable, V any, P interface {
	*V
	Value
}] struct {
	keys    table.Table // of memoryEntry
	key     K           // the one being looked up, since a pointer to an argument would move that to the heap
	maxKeys int
}

type memoryEntry[K comparable, V any] struct {
	header table.Header
	key    K
	value  V
}

// NewMemory returns an empty store for at most maxKeys keys, or any number if that is 0.
// The zero V must be an empty value.
func NewMemory[K comparable, V any, P interface {
	*V
	Value
}](maxKeys int) *Memory[K, V, P] {
	return &Memory[K, V, P]{maxKeys: maxKeys}
}

// hash puts a key in m.key, and returns its hash.
func (m *Memory[K, V, P]) hash(key K) table.Hash {
	if !m.keys.Ready() {
		m.keys.Init(reflect.TypeFor[memoryEntry[K, V]](), table.KeysOf[K](), unsafe.Offsetof(memoryEntry[K, V]{}.key))
	}
	m.key = key
	return m.keys.Hash(table.Key(&m.key))
}

// Load returns the key's value in place, and never calls fresh. For a new key past the limit it returns [ErrFull].
func (m *Memory[K, V, P]) Load(_ context.Context, key K, create bool, _ func() Value) (Value, error) {
	hash := m.hash(key)
	_, e := m.keys.Find(table.Key(&m.key), hash)
	switch {
	case e != nil:
	case !create:
		return nil, nil
	case m.Len() == table.MaxLen || m.maxKeys > 0 && m.Len() >= m.maxKeys:
		return nil, ErrFull
	default:
		_, e = m.keys.Add(table.Key(&m.key), hash)
	}
	return P(&(*memoryEntry[K, V])(unsafe.Pointer(e)).value), nil
}

// Save has nothing to do, as the value was changed in place.
func (*Memory[K, V, P]) Save(context.Context, K, Value) error { return nil }

// Delete forgets the key.
func (m *Memory[K, V, P]) Delete(_ context.Context, key K) error {
	ref, e := m.keys.Find(table.Key(&m.key), m.hash(key))
	if e == nil {
		return nil
	}
	P(&(*memoryEntry[K, V])(unsafe.Pointer(e)).value).Reset()
	m.keys.Remove(ref)
	if m.keys.Sparse() {
		m.keys.Shrink(func(_, _ table.Ref) {})
	}
	return nil
}

// Prefetch brings the keys' values into the processor's cache.
func (m *Memory[K, V, P]) Prefetch(_ context.Context, keys []K) error {
	var hashes [table.Burst]table.Hash
	for i, key := range keys {
		hashes[i%table.Burst] = m.hash(key)
		if n := i%table.Burst + 1; n == table.Burst || i == len(keys)-1 {
			m.keys.Fetch(hashes[:n])
		}
	}
	return nil
}

// Len returns the number of keys.
func (m *Memory[K, V, P]) Len() int { return m.keys.Len() }
