// Package state says where a join keeps its keys: a [Store] while it runs, and a [Backend] between runs.
//
// A Runner makes its own [Memory] store, so most programs name nothing here. They open a backend from
// package boltstate, pebblestate or ytstate and hand it to join.Restore. A [Disk] is a backend that also holds the
// state while the join runs, so that it need not fit in memory. [Copy] moves a checkpoint from one backend to another.
//
// To write a store, a backend or a disk of your own, implement the interface and run package statetest on it.
package state

import (
	"context"
	"encoding"
	"errors"
)

// A Store holds one Value for each key. One host uses it, from one goroutine at a time.
//
// For each event or timer a join calls Load, changes the value, and then calls Save or Delete, or
// neither if it changed nothing. It is done with the value before it loads the next. So a store
// may keep values live and return the same one each time, or keep only their bytes.
type Store[K comparable] interface {
	// Load returns the key's value. For a key that it does not hold it returns an empty value if create
	// is set, and Save or Delete follows; else it returns nil. Empty values, also those to decode
	// stored bytes into, come from fresh.
	Load(ctx context.Context, key K, create bool, fresh func() Value) (Value, error)
	// Save stores the value that Load has just returned for the key.
	Save(ctx context.Context, key K, v Value) error
	// Delete forgets the key. It is no error if the store does not hold it.
	Delete(ctx context.Context, key K) error
}

// ErrFull from Load or Save, wrapped or not, turns the event away with the verdict overflow. The key must
// be left as it was, so a store that keeps values live may return it only for a new key. Any other error
// from a store is a failure.
var ErrFull = errors.New("state: store is full")

// A Prefetcher is a [Store] that gains from knowing which keys come next, as one on a network does.
type Prefetcher[K comparable] interface {
	// Prefetch names, in order, the keys that Load may be asked for next. Some may repeat, be absent
	// or never be asked for. It changes nothing that Load can see, and must not keep the slice.
	Prefetch(ctx context.Context, keys []K) error
}

// A Value is the state of one key. It is opaque: a store keeps it as it is, or keeps its bytes.
// The bytes carry a format version, and every later release reads them.
type Value interface {
	encoding.BinaryAppender
	// UnmarshalBinary replaces the contents, and does not keep the slice.
	encoding.BinaryUnmarshaler
	// Reset empties the value, so that it can serve another key.
	Reset()
}

// A RowValue is a [Value] that is nothing but a user's accumulator, as under Deadline and Fold. A store
// may keep it as a row of a table. A zero accumulator is the same as no state.
type RowValue interface {
	Value
	// Row returns a pointer to the accumulator, to read from or to decode into.
	Row() any
}
