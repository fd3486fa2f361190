package watermark

import (
	"context"
	"math/bits"

	"github.com/streamjoin/streamjoin/window"
)

// A Queue is a [TimerQueue] in memory. Scheduling and popping take constant time, amortised. It takes no
// notice of Hold. The zero Queue is empty; it is for one goroutine at a time.
type Queue[K comparable] struct {
	// It is a radix heap. A timer lies in the bucket for the highest digit in which its time differs
	// from base, and for that digit's value. So the buckets are in time order, equal times share one,
	// and a timer moves at most once for each digit, always in sequence with its neighbours.
	base     uint64
	buckets  [buckets]bucket[K]
	occupied [buckets / 64]uint64
	len      int

	spare  *chunk[K]
	spares int
}

// A Due is a timer that the watermark has reached.
type Due[K comparable] struct {
	Key K
	At  window.Time
}

const (
	digitBits = 6
	buckets   = (63/digitBits + 1) << digitBits
	chunkSize = 62
)

type bucket[K comparable] struct {
	first, last *chunk[K]
	min         uint64
}

// Buckets share chunks, so the queue's memory follows its timers wherever they lie.
type chunk[K comparable] struct {
	next *chunk[K]
	n    int
	at   [chunkSize]uint64
	key  [chunkSize]K
}

// rank maps times to unsigned numbers in the same order.
func rank(t window.Time) uint64 { return uint64(t) ^ 1<<63 }

func timeOf(rank uint64) window.Time { return window.Time(rank ^ 1<<63) }

// Len returns the number of pending timers.
func (q *Queue[K]) Len() int { return q.len }

// Schedule adds a timer, and never fails. One that is earlier than a timer already popped is put off to that one's time.
func (q *Queue[K]) Schedule(_ context.Context, key K, t Timer) error {
	q.put(key, max(rank(t.At), q.base))
	q.len++
	return nil
}

func (q *Queue[K]) put(key K, at uint64) {
	level := uint(bits.Len64(at^q.base|1)-1) / digitBits
	i := level<<digitBits | uint(at>>(level*digitBits%64))%(1<<digitBits)
	b := &q.buckets[i]
	if b.last == nil {
		c := q.newChunk()
		*b = bucket[K]{c, c, at}
		q.occupied[i/64] |= 1 << (i % 64)
	} else if b.last.n == chunkSize {
		b.last.next = q.newChunk()
		b.last = b.last.next
	}
	c := b.last
	c.at[c.n], c.key[c.n] = at, key
	c.n++
	b.min = min(b.min, at)
}

// Next returns the time of the earliest timer, if there is one.
func (q *Queue[K]) Next() (window.Time, bool) {
	if q.len == 0 {
		return 0, false
	}
	return timeOf(q.buckets[q.lowest()].min), true
}

func (q *Queue[K]) lowest() int {
	word := 0
	for q.occupied[word] == 0 {
		word++
	}
	return word*64 + bits.TrailingZeros64(q.occupied[word])
}

// Pop removes the timers of the earliest time, if the watermark has reached it, and appends
// them to dst in the order they were scheduled. Call it until it appends nothing.
func (q *Queue[K]) Pop(dst []Due[K], watermark window.Time) []Due[K] {
	if q.len == 0 {
		return dst
	}
	i := q.lowest()
	b := q.buckets[i]
	if b.min > rank(watermark) {
		return dst
	}
	q.base = b.min // all lower buckets are empty, and the higher ones differ from it where they did before
	for c := q.take(i); c != nil; c = q.release(c) {
		for j, at := range c.at[:c.n] {
			if at != b.min {
				q.put(c.key[j], at)
				continue
			}
			dst = append(dst, Due[K]{c.key[j], timeOf(at)})
			q.len--
		}
	}
	return dst
}

// DeleteFunc removes the timers for which del returns true, and keeps the order of the others.
func (q *Queue[K]) DeleteFunc(del func(Due[K]) bool) {
	for word, occupied := range q.occupied {
		for ; occupied != 0; occupied &= occupied - 1 {
			for c := q.take(word*64 + bits.TrailingZeros64(occupied)); c != nil; c = q.release(c) {
				for j, at := range c.at[:c.n] {
					if del(Due[K]{c.key[j], timeOf(at)}) {
						q.len--
					} else {
						q.put(c.key[j], at) // the base has not moved, so it goes back to the same bucket
					}
				}
			}
		}
	}
}

// take empties a bucket, and returns its first chunk.
func (q *Queue[K]) take(i int) *chunk[K] {
	first := q.buckets[i].first
	q.buckets[i] = bucket[K]{}
	q.occupied[i/64] &^= 1 << (i % 64)
	return first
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

// release keeps c for reuse, unless there are spares enough for every bucket, and returns the chunk after it.
func (q *Queue[K]) release(c *chunk[K]) *chunk[K] {
	next := c.next
	if q.spares < buckets {
		clear(c.key[:c.n])
		c.n, c.next, q.spare = 0, q.spare, c
		q.spares++
	}
	return next
}
