package table

import (
	"reflect"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/cpucache"
)

// A look-up misses the cache three times, and each miss needs the one before: the bucket, the entry, and what the
// entry points to. The functions here take a burst of keys through those stages together, so that the misses of one stage
// overlap. They return nothing and change nothing, so a wrong guess can cost time but never decide a result.

// Burst is the most keys that are fetched together. Their memory fits in the processor's nearest cache.
const Burst = 64

// Fetch brings the entries of keys with these hashes, at most [Burst], into the processor's cache.
func (t *Table) Fetch(hashes []Hash) {
	var room [Burst]unsafe.Pointer
	buckets := room[:len(hashes)]
	for i, hash := range hashes {
		buckets[i] = unsafe.Pointer(t.segment(hash).home(hash))
	}
	cpucache.Fetch(buckets, 1)

	var refs [Burst]Ref
	n := 0
	for i, hash := range hashes {
		b := (*bucket)(buckets[i])
		m := b.matches(hash)
		refs[n%Burst] = b.refs[first(m|1<<40)]
		n += int((m | -m) >> 63) // 1 if there is a match, without a branch
	}
	// The keys that were not found will take free entries, from the top of the stack.
	if top := len(t.free) - 1; top >= 0 {
		free := t.free[top]
		n += copy(refs[n:], free[max(len(free)-(len(hashes)-n), 0):])
	}
	t.fetchEntries(refs[:n], &room)
}

// FetchRefs brings entries, at most [Burst], into the processor's cache, with the buckets that removing them would need.
func (t *Table) FetchRefs(refs []Ref) {
	var room [Burst]unsafe.Pointer
	t.fetchEntries(refs, &room)
	for i := range refs {
		hash := (*Header)(room[i]).hash
		room[i] = unsafe.Pointer(t.segment(hash).home(hash))
	}
	cpucache.Fetch(room[:len(refs)], 1)
}

// fetchEntries fetches entries and what they point to, and leaves their addresses in entries.
func (t *Table) fetchEntries(refs []Ref, entries *[Burst]unsafe.Pointer) {
	for i, ref := range refs {
		entries[i] = unsafe.Pointer(t.At(ref))
	}
	const mostOfAnEntry = 4 * cpucache.LineSize // an event seldom touches all of a large accumulator
	cpucache.Fetch(entries[:len(refs)], min(t.size, mostOfAnEntry))

	var targets [Burst]unsafe.Pointer
	for _, offset := range t.follow {
		for i, e := range entries[:len(refs)] {
			targets[i] = *(*unsafe.Pointer)(unsafe.Add(e, offset))
		}
		cpucache.Fetch(targets[:len(refs)], 1)
	}
}

func stringsIn(t reflect.Type, offset uintptr, found []uintptr) []uintptr {
	if t.Kind() == reflect.String {
		return append(found, offset)
	}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		found = stringsIn(t.Field(i).Type, offset+t.Field(i).Offset, found)
	}
	return found
}
