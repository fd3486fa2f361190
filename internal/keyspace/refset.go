package keyspace

import (
	"iter"
	"math/bits"
)

// A refSet has a bit for each Ref. It is so small that it stays in the processor's cache.
type refSet []uint64

func (s refSet) has(ref Ref) bool { return int(ref/64) < len(s) && s[ref/64]>>(ref%64)&1 != 0 }

func (s *refSet) set(ref Ref) {
	for len(*s) <= int(ref/64) {
		*s = append(*s, 0)
	}
	(*s)[ref/64] |= 1 << (ref % 64)
}

func (s refSet) clear(ref Ref) {
	if int(ref/64) < len(s) {
		s[ref/64] &^= 1 << (ref % 64)
	}
}

func (s refSet) len() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// all yields the Refs in ascending order. The caller may clear each as it comes.
func (s refSet) all() iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(Ref(i*64 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}
