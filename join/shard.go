package join

import (
	"fmt"
	"hash/fnv"
	"math/bits"
)

// Sharder returns the function that says which of n Runners a key belongs to, from 0 to n - 1. Its answers are the same
// in every process and every release, so [Shards] can send each stored key to its Runner. Any goroutine may call it.
// Sharder fails for a type of key that [Restore] would refuse.
func (j *Join[L, R, K, Out]) Sharder(n int) (func(K) int, error) {
	if n <= 0 {
		return nil, fmt.Errorf("join: cannot shard keys over %d Runners", n)
	}
	var keys keyKind[K]
	if j.built() {
		keys = j.keys
	} else {
		keys = keyKindOf[K](nil)
	}
	if err := keys.stored.err; err != nil {
		return nil, fmt.Errorf("join: the key's type has no stable hash: %w", err)
	}
	return func(key K) int {
		// A key whose own marshalling fails has no bytes. It still gets a shard, whose commit reports the error.
		keys.prepare(&key)
		data, _ := keys.wire.AppendForHash(make([]byte, 0, 64), &key)
		h := fnv.New64a()
		_, _ = h.Write(data)
		// FNV leaves the last bytes out of its high bits, so mix before those are taken.
		sum := h.Sum64()
		shard, _ := bits.Mul64((sum^sum>>32)*0x9e3779b97f4a7c15, uint64(n))
		return int(shard)
	}, nil
}
