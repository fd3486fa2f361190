package keyspace

import (
	"context"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// An entry of the table is an Entry, then the key, the state and the rooms. No type needs a wider alignment than the
// size of an Entry gives.
const keyOffset = unsafe.Sizeof(Entry{})

// Key returns the key of an entry.
func (e *Entry) Key() table.Key { return unsafe.Add(unsafe.Pointer(e), keyOffset) }

func entryOf(h *table.Header) *Entry { return (*Entry)(unsafe.Pointer(h)) }

// Init readies the zero Space. Its owner keeps the context of the call in progress in *ctx, for the disk and the queue.
func (k *Space) Init(ctx *context.Context, model Model, opts Options) {
	fields := []reflect.StructField{
		{Name: "Entry", Type: reflect.TypeFor[Entry]()},
		{Name: "Key", Type: opts.Keys.Type},
		{Name: "State", Type: opts.State},
	}
	if opts.ExternalStore {
		opts.Rooms = nil
	}
	for i, r := range opts.Rooms {
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("Room", i), Type: r.Array})
	}
	entry := reflect.StructOf(fields)
	k.entrySize, k.stateOffset = int(entry.Size()), entry.Field(2).Offset
	var pointers []uintptr
	for _, offset := range opts.Pointers {
		pointers = append(pointers, k.stateOffset+offset)
	}
	k.table.Init(entry, opts.Keys, keyOffset, pointers...)
	for i, r := range opts.Rooms {
		k.rooms = append(k.rooms, room{k.stateOffset + r.Line, entry.Field(3 + i).Offset, r.Array.Len()})
	}
	k.ctx, k.model, k.opts, k.keyHeap = ctx, model, opts, wire.HeapSize(opts.Keys.Type)
	k.births, k.earliest, k.popped = newCounter(0, 0, 1), window.Max, window.Min
}

// Hash returns the hash of a key, for Open and the hints.
func (k *Space) Hash(key table.Key) table.Hash { return k.table.Hash(key) }

// Open returns a key's entry, which is vacant if the key holds no state. Update or Remove must follow for a vacant one.
func (k *Space) Open(key table.Key, hash table.Hash) (Ref, *Entry, error) {
	if ref, header := k.table.Find(key, hash); header != nil {
		return ref, entryOf(header), nil
	}
	ref, header := k.table.Add(key, hash)
	k.initRooms(entryOf(header))
	if k.cache != nil {
		return ref, entryOf(header), k.readThrough(ref, entryOf(header))
	}
	return ref, entryOf(header), nil
}

// keyOf returns an entry's key for an error's text.
func (k *Space) keyOf(e *Entry) any { return k.opts.Keys.Copy(e.Key()) }

// heapOfKey estimates the memory that an entry's key points to.
func (k *Space) heapOfKey(e *Entry) int {
	if k.keyHeap == nil {
		return 0
	}
	return k.keyHeap(e.Key())
}

// decodeKey returns a key that is valid until its next call.
func (k *Space) decodeKey(data []byte, version int, layouts wire.Layouts) (table.Key, error) {
	c := k.changes
	k.opts.Keys.Set(c.decoded, c.zeroKey)
	return c.decoded, c.keyType.DecodeWith(data, version, layouts, c.decoded)
}

// locate returns the entry of an encoded key. If there was none it adds a vacant one, without looking at the disk.
func (k *Space) locate(data []byte, version int, layouts wire.Layouts) (ref Ref, e *Entry, added bool, err error) {
	key, err := k.decodeKey(data, version, layouts)
	if err != nil {
		return 0, nil, false, err
	}
	hash := k.Hash(key)
	ref, header := k.table.Find(key, hash)
	if header != nil {
		return ref, entryOf(header), false, nil
	}
	ref, header = k.table.Add(key, hash)
	k.initRooms(entryOf(header))
	return ref, entryOf(header), true, nil
}

// Measure calls visit with the size of each key. In memory that is an estimate of the heap that the key holds, of which
// stateHeap gives the state's part. On a disk it is the bytes of the key's records, and only the keys are decoded.
func (k *Space) Measure(stateHeap func(*Entry) (int, error), visit func(key table.Key, bytes int64)) error {
	if k.cache == nil {
		return k.Resident(func(_ Ref, e *Entry) error {
			size, err := stateHeap(e)
			visit(e.Key(), int64(k.entrySize+size+k.heapOfKey(e)))
			return err
		})
	}
	return k.scanStored(func(key table.Key, stored *checkpoint.StoredKey) error {
		visit(key, int64(stored.Bytes))
		return nil
	})
}
