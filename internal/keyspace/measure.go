package keyspace

import (
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/wire"
)

// Measure calls visit with the size of each key. In memory that is an estimate of the heap that the key holds, and stateOf
// says where its state is. On a disk it is the bytes of the key's records, and nothing but the keys is decoded.
func (k *Space[K, S]) Measure(stateOf func(*Entry[K, S]) (*S, error), visit func(key *K, bytes int64)) error {
	if k.cache != nil {
		return k.measureDisk(visit)
	}
	keyHeap := wire.HeapSize[K]()
	return k.Resident(func(_ Ref, e *Entry[K, S]) error {
		s, err := stateOf(e)
		if err != nil {
			return err
		}
		size := int(unsafe.Sizeof(*e)) + k.model.Heap(s)
		if keyHeap != nil {
			size += keyHeap(&e.Key)
		}
		visit(&e.Key, int64(size))
		return nil
	})
}

func (k *Space[K, S]) measureDisk(visit func(key *K, bytes int64)) error {
	if _, _, err := k.Flush(); err != nil {
		return err
	}
	c := k.changes
	scanner := checkpoint.Scanner{
		Manifest: &checkpoint.Manifest{Version: wire.FormatVersion}, SkipPages: true,
		OnKey: func(stored *checkpoint.StoredKey) error {
			var key K
			err := c.keyType.Decode(stored.Key, stored.Version, &key)
			if err == nil && (c.shardOf == nil || c.shardOf(key) == c.Shard) {
				visit(&key, int64(stored.Bytes))
			}
			return err
		},
	}
	from, to := checkpoint.StateRange(c.Join)
	if err := c.Disk.Scan(k.ctx, from, to, scanner.Visit); err != nil {
		return err
	}
	return scanner.End()
}
