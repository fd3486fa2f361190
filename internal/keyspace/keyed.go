package keyspace

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// An entry of the table is an Entry, then the key, and then the state. No type needs a wider alignment than the size of an Entry gives.
const keyOffset = unsafe.Sizeof(Entry{})

// Key returns the key of an entry.
func Key[K comparable](e *Entry) *K { return (*K)(unsafe.Add(unsafe.Pointer(e), keyOffset)) }

// Keyed is a Space with the methods that need the type of its keys.
type Keyed[K comparable] struct {
	Space  Space
	hasher table.Hasher[K]
	// These are set by Attach.
	keyType *wire.Typed[K]
	keyHeap func(unsafe.Pointer) int // nil if keys have no pointers
	sharder func(K) int
	decoded K // scratch
}

// keyed is what a Space asks of its Keyed.
type keyed interface {
	key(*Entry) any // for an error's text
	heap(*Entry) int
	shardOf(*Entry) int
	appendKey(dst []byte, e *Entry) ([]byte, error)
	// locate returns the entry of an encoded key. If there was none it adds a vacant one, without looking at the disk.
	locate(data []byte, version int, layouts wire.Layouts) (ref Ref, e *Entry, added bool, err error)
}

// Init readies the zero Keyed. The timers go to queue, unless that is nil.
func (k *Keyed[K]) Init(model Model, opts Options, queue watermark.TimerQueue[K]) {
	fields := []reflect.StructField{
		{Name: "Entry", Type: reflect.TypeFor[Entry]()}, {Name: "Key", Type: reflect.TypeFor[K]()}, {Name: "State", Type: opts.State},
	}
	if opts.Elsewhere {
		opts.Rooms = nil
	}
	for i, r := range opts.Rooms {
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("Room", i), Type: r.Array})
	}
	slot := reflect.StructOf(fields)
	stateOffset := slot.Field(2).Offset
	var pointers []uintptr
	for _, offset := range opts.Pointers {
		pointers = append(pointers, stateOffset+offset)
	}
	s := &k.Space
	table.Init[K](&s.table, slot, keyOffset, pointers...)
	s.entrySize, s.keyed, s.model, s.opts, s.births = int(slot.Size()), k, model, opts, newCounter(0, 0, 1)
	s.stateOffset = stateOffset
	for i, r := range opts.Rooms {
		s.rooms = append(s.rooms, room{stateOffset + r.Line, slot.Field(3 + i).Offset, r.Array.Len()})
	}
	s.earliest, s.popped = window.Max, window.Min
	k.hasher = table.NewHasher[K]()
	if queue != nil {
		s.users = &queueOfKeys[K]{keys: k, queue: queue}
	}
}

// Attach makes the Space part of a checkpoint. sharder says to which of the join's shards a key belongs.
func (k *Keyed[K]) Attach(seat checkpoint.Seat, keyType *wire.Typed[K], sharder func(K) int) {
	k.keyType, k.keyHeap, k.sharder = keyType, wire.HeapSize(reflect.TypeFor[K]()), sharder
	k.Space.attach(seat)
}

// Hash returns the hash of a key, for Open and Fetch.
func (k *Keyed[K]) Hash(key *K) table.Hash { return k.hasher.Hash(key) }

// Open returns a key's entry, which is vacant if the key holds no state. Update or Remove must follow for a vacant one.
func (k *Keyed[K]) Open(key *K, hash table.Hash) (Ref, *Entry, error) {
	ref, header := table.Find(&k.Space.table, key, hash)
	if header != nil {
		return ref, entryOf(header), nil
	}
	ref, header = table.Add(&k.Space.table, key, hash)
	k.Space.furnish(entryOf(header))
	if k.Space.cache != nil {
		return ref, entryOf(header), k.Space.admit(ref, entryOf(header))
	}
	return ref, entryOf(header), nil
}

func entryOf(h *table.Header) *Entry { return (*Entry)(unsafe.Pointer(h)) }

func (k *Keyed[K]) key(e *Entry) any     { return *Key[K](e) }
func (k *Keyed[K]) shardOf(e *Entry) int { return k.sharder(*Key[K](e)) }

func (k *Keyed[K]) heap(e *Entry) int {
	if k.keyHeap == nil {
		return 0
	}
	return k.keyHeap(unsafe.Pointer(Key[K](e)))
}

func (k *Keyed[K]) appendKey(dst []byte, e *Entry) ([]byte, error) {
	return k.keyType.Append(dst, Key[K](e))
}

func (k *Keyed[K]) decode(data []byte, version int, layouts wire.Layouts) (*K, error) {
	var zero K
	k.decoded = zero
	return &k.decoded, k.keyType.DecodeWith(data, version, layouts, &k.decoded)
}

func (k *Keyed[K]) locate(data []byte, version int, layouts wire.Layouts) (Ref, *Entry, bool, error) {
	key, err := k.decode(data, version, layouts)
	if err != nil {
		return 0, nil, false, err
	}
	hash := k.Hash(key)
	if ref, header := table.Find(&k.Space.table, key, hash); header != nil {
		return ref, entryOf(header), false, nil
	}
	ref, header := table.Add(&k.Space.table, key, hash)
	k.Space.furnish(entryOf(header))
	return ref, entryOf(header), true, nil
}

// Measure calls visit with the size of each key. In memory that is an estimate of the heap that the key holds, of which
// stateHeap gives the state's part. On a disk it is the bytes of the key's records, and nothing but the keys is decoded.
func (k *Keyed[K]) Measure(stateHeap func(*Entry) (int, error), visit func(key *K, bytes int64)) error {
	s := &k.Space
	if s.cache == nil {
		k.keyHeap = wire.HeapSize(reflect.TypeFor[K]())
		return s.Resident(func(_ Ref, e *Entry) error {
			size, err := stateHeap(e)
			visit(Key[K](e), int64(s.entrySize+size+k.heap(e)))
			return err
		})
	}
	return s.scanStored(func(stored *checkpoint.StoredKey) error {
		key, err := k.decode(stored.Key, stored.Version, nil)
		if err != nil {
			return fmt.Errorf("record %x: %w", []byte(stored.Name), err)
		}
		if s.changes.Shards == 1 || k.sharder(*key) == s.changes.Shard {
			visit(key, int64(stored.Bytes))
		}
		return nil
	})
}
