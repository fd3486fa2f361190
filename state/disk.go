package state

import (
	"context"
	"errors"
)

// ErrCorrupt is what an error of a [Disk], or of opening one, wraps if its files are damaged. A host that has another
// copy of the state, as a Kafka worker has, then builds the Disk again.
var ErrCorrupt = errors.New("the state is damaged")

// A Disk is a [Backend] that a running join can also read from and write to, so that its state need not fit in
// memory. Package pebblestate has one. join.Restore looks for these methods, and a Runner then keeps only a cache.
//
// A Disk has two versions of its records. The committed records are what a restart finds, whenever the process
// dies. The working records are the committed ones with everything staged since applied to them.
// The methods of Backend concern the committed records: each first does what Revert does.
//
// CacheBytes, Get, Scan and Stage may be called from several goroutines at once, as each Runner may have its own.
// So may the methods of a [Frozen], at the same time. Freeze and Revert are never called during those four.
type Disk interface {
	Backend
	// CacheBytes is how much heap all Runners on this Disk together may fill with decoded state. It may change:
	// they ask again at each commit.
	CacheBytes() int
	// Get appends the value of a working record to dst. It appends nothing if there is no such record.
	Get(ctx context.Context, dst, key []byte) ([]byte, error)
	// Scan calls visit for the working records whose keys are at least from and less than to, in ascending order
	// of key, and stops at its first error, which it returns. A nil to is no limit. The record's slices are valid
	// only during the call. visit may call Get and Stage; whether Scan then sees what was staged is not defined.
	// A join reads a key with a short Scan, so that should be as quick as a Get.
	Scan(ctx context.Context, from, to []byte, visit func(Record) error) error
	// Stage changes the working records. The records may be in any order, and of two with one key the later counts.
	// An empty Value deletes the key. The Disk owns the slice and its bytes from then on. It may finish the work in
	// the background, and waits when it has too much of that. After an error, only Revert can be relied on.
	Stage(ctx context.Context, records []Record) error
	// Freeze notes the working records as they are now, for a later commit. It is quick, as the join waits for it.
	Freeze(ctx context.Context) (Frozen, error)
	// Revert makes the working records those of the last commit again. No earlier Frozen can be used afterwards.
	Revert(ctx context.Context) error
}

// Frozen is the working records of a [Disk] at one moment. What is staged later does not change it.
// Several may wait at once. One that is never committed is released when a later one is.
type Frozen interface {
	// Changes calls visit for records that, applied in that order to the committed records, give the frozen ones.
	// A key may come more than once. It stops at visit's first error, which it returns. The record's slices are
	// valid only during the call.
	Changes(ctx context.Context, visit func(Record) error) error
	// Commit atomically makes these the committed records, and returns nil only once that is durable. After an
	// error it may or may not have happened, and Commit may be called again, on this Frozen or a later one.
	// If a later one has been committed, it does nothing.
	Commit(ctx context.Context) error
}
