// Package radix is a queue of timers in which adding and removing take constant time, amortised.
//
// It is a radix heap. A timer lies in the bucket for the highest digit in which its time differs from that of the
// last timer popped, and for that digit's value. So the buckets are in time order, equal times share one,
// and a timer moves at most once for each digit, always in sequence with its neighbours.
package radix

import (
	"math/bits"

	"github.com/streamjoin/streamjoin/window"
)

// A Queue holds timers, each with a K. The zero Queue is empty.
type Queue[K any] struct {
	base     uint64 // the rank of the last timer popped
	buckets  [buckets]bucket[K]
	occupied [buckets / 64]uint64
	len      int

	spare  *chunk[K]
	spares int
}

const (
	digitBits = 6
	buckets   = (63/digitBits + 1) << digitBits
	chunkSize = 63
)

// A bucket is a list of chunks, all full but the last.
type bucket[K any] struct {
	first, last *chunk[K]
	inLast      int
	min         uint64
}

// Buckets share chunks, so the queue's memory follows its timers wherever they lie.
type chunk[K any] struct {
	next   *chunk[K]
	timers [chunkSize]timer[K]
}

type timer[K any] struct {
	rank uint64 // its time, as an unsigned number of the same order
	key  K
}

const signBit = 1 << 63

// Len returns the number of timers.
func (q *Queue[K]) Len() int { return q.len }

// Push adds a timer. One that is earlier than a timer already popped is put off to that one's time.
func (q *Queue[K]) Push(key K, at window.Time) {
	q.put(timer[K]{max(uint64(at)^signBit, q.base), key})
	q.len++
}

func (q *Queue[K]) put(t timer[K]) {
	level := uint(bits.Len64(t.rank^q.base|1)-1) / digitBits
	i := level<<digitBits | uint(t.rank>>(level*digitBits%64))%(1<<digitBits)
	b := &q.buckets[i]
	if b.last == nil {
		c := q.newChunk()
		*b = bucket[K]{c, c, 0, t.rank}
		q.occupied[i/64] |= 1 << (i % 64)
	} else if b.inLast == chunkSize {
		b.last.next = q.newChunk()
		b.last, b.inLast = b.last.next, 0
	}
	b.last.timers[b.inLast] = t
	b.inLast++
	b.min = min(b.min, t.rank)
}

// Next returns the time of the earliest timer, if there is one.
func (q *Queue[K]) Next() (window.Time, bool) {
	if q.len == 0 {
		return 0, false
	}
	return window.Time(q.buckets[q.lowest()].min ^ signBit), true
}

func (q *Queue[K]) lowest() int {
	word := 0
	for q.occupied[word] == 0 {
		word++
	}
	return word*64 + bits.TrailingZeros64(q.occupied[word])
}

// Pop removes the timers of the earliest time, if that is no later than by, and reports whether it did.
// It gives them to take in the order in which they were pushed. take must not use the queue.
func (q *Queue[K]) Pop(by window.Time, take func(K, window.Time)) bool {
	if q.len == 0 {
		return false
	}
	i := q.lowest()
	if q.buckets[i].min > uint64(by)^signBit {
		return false
	}
	b := q.detach(i)
	q.base = b.min // all lower buckets are empty, and the higher ones differ from it where they did before
	for c := b.first; c != nil; c = q.release(c, &b) {
		for _, t := range b.timersOf(c) {
			if t.rank != b.min {
				q.put(t)
				continue
			}
			take(t.key, window.Time(t.rank^signBit))
			q.len--
		}
	}
	return true
}

// DeleteFunc removes the timers for which del returns true, and keeps the order of the others.
func (q *Queue[K]) DeleteFunc(del func(K, window.Time) bool) {
	for word, occupied := range q.occupied {
		for ; occupied != 0; occupied &= occupied - 1 {
			b := q.detach(word*64 + bits.TrailingZeros64(occupied))
			for c := b.first; c != nil; c = q.release(c, &b) {
				for _, t := range b.timersOf(c) {
					if del(t.key, window.Time(t.rank^signBit)) {
						q.len--
					} else {
						q.put(t) // the base has not moved, so it goes back to the same bucket
					}
				}
			}
		}
	}
}

// detach empties a bucket, and returns what it was.
func (q *Queue[K]) detach(i int) bucket[K] {
	b := q.buckets[i]
	q.buckets[i] = bucket[K]{}
	q.occupied[i/64] &^= 1 << (i % 64)
	return b
}

func (b *bucket[K]) timersOf(c *chunk[K]) []timer[K] {
	if c == b.last {
		return c.timers[:b.inLast]
	}
	return c.timers[:]
}

func (q *Queue[K]) newChunk() *chunk[K] {
	c := q.spare
	if c == nil {
		return new(chunk[K])
	}
	q.spare, c.next = c.next, nil
	q.spares--
	return c
}

// release keeps a chunk of b for reuse, unless every bucket has a spare already, and returns the chunk after it.
func (q *Queue[K]) release(c *chunk[K], b *bucket[K]) *chunk[K] {
	next := c.next
	if q.spares < buckets {
		clear(b.timersOf(c))
		c.next, q.spare = q.spare, c
		q.spares++
	}
	return next
}
