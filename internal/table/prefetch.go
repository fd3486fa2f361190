package table

import (
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/cpucache"
)

// A look-up misses the cache three times, and each miss needs the one before: the bucket, the entry, and what the
// entry points to. The functions here take a burst of keys through those stages together, so that the misses of one
// stage overlap. They return nothing and change nothing, so a wrong guess can cost time but never decide a result.

const (
	// Burst is the most keys that are fetched together. Their memory fits in the processor's nearest cache.
	Burst = 64
	// Stride is the number of keys that a Pipeline takes through each stage at a time.
	Stride = 8
	// mostOfAnEntry is how much of an entry is fetched. An event seldom touches all of a large accumulator.
	mostOfAnEntry = 4 * cpucache.LineSize
)

// Fetch brings the entries of keys with these hashes, at most [Burst], into the processor's cache.
func (t *Table) Fetch(hashes []Hash) {
	var room [Burst]unsafe.Pointer
	t.fetchBuckets(hashes, room[:])
	t.fetchTargets(t.fetchGuesses(hashes, room[:], 0))
}

// FetchOne is Fetch for a key that is needed at once. The stages still wait for each other, but all that one stage
// needs comes together.
func (t *Table) FetchOne(hash Hash) {
	b := t.segment(hash).home(hash)
	if m := b.matches(hash); m != 0 && t.used > blockSize { // a small table stays in the cache
		entry := [1]unsafe.Pointer{unsafe.Pointer(t.At(b.refs[first(m)]))}
		cpucache.Fetch(entry[:], min(t.size, mostOfAnEntry))
		t.fetchTargets(entry[:])
	}
}

// A Pipeline has the entries that are on their way to the cache. The zero Pipeline has none.
type Pipeline struct {
	entries [Stride]unsafe.Pointer
	n       int
}

// FetchAhead is Fetch for a long run of keys. Call it before each [Stride] of them, with the index of the next. It
// starts each stage for keys a little further on, so that the waits overlap with the caller's work too.
func (t *Table) FetchAhead(p *Pipeline, hashes []Hash, next int) {
	stride := func(n int) []Hash {
		return hashes[min(next+n*Stride, len(hashes)):min(next+(n+1)*Stride, len(hashes))]
	}
	if len(hashes) == 1 {
		t.FetchOne(hashes[0])
		return
	}
	var room [Stride]unsafe.Pointer
	if next == 0 {
		t.fetchBuckets(stride(2), room[:])
		t.Fetch(hashes[:min(2*Stride, len(hashes))])
	}
	t.fetchTargets(p.entries[:p.n])
	p.n = len(t.fetchGuesses(stride(2), p.entries[:], Stride))
	t.fetchBuckets(stride(3), room[:])
}

func (t *Table) fetchBuckets(hashes []Hash, room []unsafe.Pointer) {
	room = room[:len(hashes)]
	for i, hash := range hashes {
		room[i] = unsafe.Pointer(t.segment(hash).home(hash))
	}
	cpucache.Fetch(room, 1)
}

// fetchGuesses fetches the entries that keys probably have, or will get, and returns their addresses in room.
// The keys before them are expected to take so many free entries first.
func (t *Table) fetchGuesses(hashes []Hash, room []unsafe.Pointer, taken int) []unsafe.Pointer {
	var refs [Burst]Ref
	n := 0
	for _, hash := range hashes {
		b := t.segment(hash).home(hash)
		m := b.matches(hash)
		refs[n%Burst] = b.refs[first(m|1<<40)]
		n += int((m | -m) >> 63) // 1 if there is a match, without a branch
	}
	// The keys that were not found will take free entries, from the top of the stack.
	if top := len(t.free) - 1; top >= 0 {
		free := t.free[top]
		free = free[:max(len(free)-taken, 0)]
		n += copy(refs[n:], free[max(len(free)-(len(hashes)-n), 0):])
	}
	return t.fetchEntries(refs[:n], room)
}

// FetchRefs brings entries, at most [Burst], into the processor's cache, with the buckets that removing them would
// need.
func (t *Table) FetchRefs(refs []Ref) {
	var room [Burst]unsafe.Pointer
	t.fetchTargets(t.fetchEntries(refs, room[:]))
	for i := range refs {
		hash := (*Header)(room[i]).hash
		room[i] = unsafe.Pointer(t.segment(hash).home(hash))
	}
	cpucache.Fetch(room[:len(refs)], 1)
}

// fetchEntries fetches entries, and returns their addresses in room.
func (t *Table) fetchEntries(refs []Ref, room []unsafe.Pointer) []unsafe.Pointer {
	room = room[:len(refs)]
	for i, ref := range refs {
		room[i] = unsafe.Pointer(t.At(ref))
	}
	cpucache.Fetch(room, min(t.size, mostOfAnEntry))
	return room
}

// fetchTargets fetches what entries point to.
func (t *Table) fetchTargets(entries []unsafe.Pointer) {
	for _, offset := range t.follow {
		cpucache.Follow(entries, offset)
	}
}
