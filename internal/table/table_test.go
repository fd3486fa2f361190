package table

import (
	"fmt"
	"reflect"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

type entry struct {
	Header
	key     string
	numbers []int // nil in some, for Fetch to follow
}

// A model is a table, and the map that it must equal.
type model struct {
	Table
	refs map[string]Ref
}

func newModel() *model {
	m := &model{refs: map[string]Ref{}}
	var e entry
	m.Init(reflect.TypeFor[entry](), KeysOf[string](), unsafe.Offsetof(e.key), unsafe.Offsetof(e.numbers))
	return m
}

type failer interface{ Fatalf(string, ...any) }

func (m *model) find(t failer, key string) Ref {
	ref, header := m.Find(Key(&key), m.Hash(Key(&key)))
	if ref != m.refs[key] || (header == nil) != (ref == 0) {
		t.Fatalf("%q is entry %d, want %d", key, ref, m.refs[key])
	}
	if e := (*entry)(unsafe.Pointer(header)); e != nil && (e.key != key || len(e.numbers) != len(key)%2) {
		t.Fatalf("%q has the entry %+v", key, e)
	}
	return ref
}

func (m *model) toggle(t failer, key string) {
	if ref := m.find(t, key); ref != 0 {
		m.Remove(ref)
		delete(m.refs, key)
		return
	}
	ref, header := m.Add(Key(&key), m.Hash(Key(&key)))
	m.refs[key], (*entry)(unsafe.Pointer(header)).numbers = ref, nil
	if len(key)%2 == 1 {
		(*entry)(unsafe.Pointer(header)).numbers = []int{1}
	}
}

func TestTableIsAMapWhateverItIsTold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel()
		keys := rapid.Map(rapid.IntRange(0, 60), func(n int) string { return fmt.Sprint(n) })
		t.Repeat(map[string]func(*rapid.T){
			"add or remove": func(t *rapid.T) { m.toggle(t, keys.Draw(t, "key")) },
			"hint": func(t *rapid.T) {
				var hashes []Hash
				var refs []Ref
				for _, key := range rapid.SliceOfN(keys, 0, Burst).Draw(t, "hints") {
					hashes = append(hashes, m.Hash(Key(&key)))
					if m.refs[key] != 0 {
						refs = append(refs, m.refs[key])
					}
				}
				m.Fetch(hashes)
				m.FetchRefs(refs)
			},
			"": func(t *rapid.T) {
				if m.Len() != len(m.refs) {
					t.Fatalf("Len is %d, want %d", m.Len(), len(m.refs))
				}
			},
		})
	})
}

// No insertion may move more keys than one segment holds, and a burst of keys must leave little behind.
func TestATableGrowsInSmallStepsAndShrinks(t *testing.T) {
	const n = 100 * blockSize
	m := newModel()
	for i := range n {
		m.toggle(t, fmt.Sprint(i))
	}
	for _, s := range m.segments {
		if len(s.buckets) != 1<<segmentBits || s.keys > keysPerBucket<<segmentBits {
			t.Fatalf("a segment has %d buckets and %d keys", len(s.buckets), s.keys)
		}
	}
	for i := range n {
		if i%1000 != 0 {
			m.toggle(t, fmt.Sprint(i))
		}
	}
	if !m.Sparse() {
		t.Fatal("the table is not sparse")
	}
	moved := map[Ref]Ref{}
	m.Shrink(func(from, to Ref) { moved[from] = to })
	for key, ref := range m.refs {
		m.refs[key] = moved[ref]
	}
	if len(m.blocks) != 1 || len(m.segments) != 1 || len(m.segments[0].buckets) > m.Len() {
		t.Fatalf("%d keys have %d blocks and %d segments", m.Len(), len(m.blocks), len(m.segments))
	}
	for i := range n {
		m.find(t, fmt.Sprint(i))
	}
}

func hashesAlike[K comparable](key K) bool {
	var a, b Table
	a.keys, b.keys = newHasher(KeysOf[K]()), newHasher(KeysOf[K]())
	return a.Hash(Key(&key)) == b.Hash(Key(&key))
}

func TestEachHasherHasItsOwnSeed(t *testing.T) {
	if hashesAlike(int64(0)) || hashesAlike("a") || hashesAlike([2]int{}) {
		t.Error("two hashers give a key the same hash")
	}
}

func TestAPointerIntoItsEntryMovesWithItWithoutAHint(t *testing.T) {
	type entry struct {
		Header
		key  int
		self *int
	}
	var table Table
	table.Init(reflect.TypeFor[entry](), KeysOf[int](), unsafe.Offsetof(entry{}.key))
	for key := range 100 {
		_, header := table.Add(Key(&key), table.Hash(Key(&key)))
		e := (*entry)(unsafe.Pointer(header))
		e.self = &e.key
	}
	for ref := Ref(1); ref <= table.Last(); ref++ {
		if e := (*entry)(unsafe.Pointer(table.At(ref))); e.self != &e.key {
			t.Fatalf("the entry of %d points to its old place", e.key)
		}
	}
}
