package table

import "math/bits"

// An index finds entries by their hashes. It is cut into segments, and grows by splitting one segment in two.
// So no single insertion takes long, however large the table is.
type index struct {
	// segments has a power of two of elements, and is indexed by the bits of a hash above those that choose a bucket.
	// A segment that has been split less often than others is there several times.
	segments []*segment
}

type segment struct {
	buckets []bucket // a power of two of them
	keys    int
	depth   int // the number of bits of the index into index.segments that its keys have in common
}

// A bucket is half a cache line, and is searched without a branch. A key whose own bucket is full goes on to
// the next. Each bucket counts the keys that have passed it, so a search stops at one that none has.
type bucket struct {
	tags uint64 // a byte of the hash for each ref, or 0 if it is unused; above them, that count
	refs [6]Ref
}

const (
	segmentBits   = 10
	keysPerBucket = 4 // on average, at most
	lowBits       = 0x01_01_01_01_01_01
	highBits      = 0x80_80_80_80_80_80
	onePassed     = 1 << 48
)

func newIndex() index { return index{[]*segment{{buckets: make([]bucket, 1)}}} }

func (t *index) segment(hash Hash) *segment {
	return t.segments[int(hash>>segmentBits)&(len(t.segments)-1)]
}

func (s *segment) home(hash Hash) *bucket { return &s.buckets[int(hash)&(len(s.buckets)-1)] }

func (s *segment) full() bool { return s.keys >= keysPerBucket*len(s.buckets) }

func tagOf(hash Hash) uint64 { return uint64(hash>>25 | 0x80) }

// matches has the high bit of each byte set whose ref may have the hash. An unused one never has.
func (b *bucket) matches(hash Hash) uint64 {
	diff := b.tags ^ tagOf(hash)*lowBits
	return (diff - lowBits) &^ diff & highBits
}

func first(matches uint64) int { return bits.TrailingZeros64(matches) / 8 }

func (s *segment) place(hash Hash, ref Ref) {
	s.keys++
	for at := hash; ; at++ {
		b := s.home(at)
		if unused := ^b.tags & highBits; unused != 0 {
			b.refs[first(unused)] = ref
			b.tags |= tagOf(hash) << (8 * first(unused))
			return
		}
		b.tags += onePassed
	}
}

func (s *segment) unplace(hash Hash, ref Ref) {
	s.keys--
	for at := hash; ; at++ {
		b := s.home(at)
		for m := b.matches(hash); m != 0; m &= m - 1 {
			if b.refs[first(m)] == ref {
				b.tags &^= 0xff << (8 * first(m))
				return
			}
		}
		b.tags -= onePassed
	}
}

// grow makes room in the segment of a hash. The only segment of a small table doubles, and any other splits.
func (t *Table) grow(hash Hash) {
	s := t.segment(hash)
	type placed struct {
		ref  Ref
		hash Hash
	}
	keys := make([]placed, 0, s.keys)
	for i := range s.buckets {
		for used := s.buckets[i].tags & highBits; used != 0; used &= used - 1 {
			keys = append(keys, placed{ref: s.buckets[i].refs[first(used)]})
		}
	}
	for i := range keys { // in a loop of their own, the reads of the entries overlap
		keys[i].hash = t.At(keys[i].ref).hash
	}
	s.keys = 0
	if len(s.buckets) < 1<<segmentBits {
		s.buckets = make([]bucket, 2*len(s.buckets))
	} else {
		clear(s.buckets)
		t.addSibling(s, hash)
	}
	for _, k := range keys {
		t.segment(k.hash).place(k.hash, k.ref)
	}
}

// addSibling gives half of the places of s, the segment of a hash, to a new and empty segment.
func (t *index) addSibling(s *segment, hash Hash) {
	stride := 1 << s.depth
	if stride == len(t.segments) {
		t.segments = append(t.segments, t.segments...)
	}
	s.depth++
	sibling := &segment{buckets: make([]bucket, len(s.buckets)), depth: s.depth}
	for i := int(hash>>segmentBits)&(stride-1) + stride; i < len(t.segments); i += 2 * stride {
		t.segments[i] = sibling
	}
}
