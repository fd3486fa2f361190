package timeline

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

var ints = paddedInts(0)

// paddedInts returns a Type whose values are written with so many more bytes.
func paddedInts(bytes int) *Type {
	padding := make([]byte, bytes)
	return TypeOf[int]().With(Codec{
		Put: func(w *wire.Writer, n Value) {
			w.Int(int64(*(*int)(n)))
			w.Bytes(padding)
		},
		Get: func(r *wire.Reader, n Value) {
			*(*int)(n) = int(r.Int())
			r.Bytes()
		},
	})
}

type intItem struct {
	At    window.Time
	Value int
}

func asInt(item *Item) *intItem { return (*intItem)(unsafe.Pointer(item)) }

type pageMap struct {
	pages map[uint64][]byte
	last  uint64
	tight bool
	wrote int // bytes
}

var errNoPage = errors.New("no such page")

func (*pageMap) Mode() Mode                  { return OnDemand }
func (m *pageMap) Tight() bool               { return m.tight }
func (m *pageMap) Delete(page uint64, _ int) { delete(m.pages, page) }
func (m *pageMap) open() Store               { return m }

func (m *pageMap) NewPage() uint64 {
	m.last++
	return m.last
}

func (m *pageMap) Read(page uint64) ([]byte, int, error) {
	if m.pages[page] == nil {
		return nil, 0, errNoPage
	}
	return m.pages[page], 1, nil
}

func (m *pageMap) Write(page uint64, data []byte, _ int) (int, error) {
	m.pages[page] = slices.Clone(data)
	m.wrote += len(data)
	return 1, nil
}

// reread writes a line and reads it again, with none of its pages in memory.
func (m *pageMap) reread(ints *Type, l *Line) (Line, error) {
	var w wire.Writer
	l.Encode(&w, ints, m.open)
	m.wrote += len(w.Buf)
	var again Line
	r := wire.Reader{Buf: w.Buf, Err: w.Err}
	again.Decode(&r, ints, m.open)
	return again, r.End()
}

type markedItem struct {
	intItem
	marked bool
}

func allMarked(l *Line) (items []markedItem) {
	l.Walk(ints, window.Min, window.Max, func(item *Item, marked bool) Step {
		items = append(items, markedItem{*asInt(item), marked})
		return Next
	})
	return items
}

func TestAPagedLineIsOneInMemory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var plain, paged Line
		ints := paddedInts(rapid.SampledFrom([]int{0, 0, 40, 300, 1000}).Draw(t, "padding"))
		store := &pageMap{pages: map[uint64][]byte{}}
		times := rapid.Map(rapid.Int64Range(0, 3000), func(n int64) window.Time { return window.Time(n) })
		t.Repeat(map[string]func(*rapid.T){
			"insert": func(t *rapid.T) {
				at, step := times.Draw(t, "first"), window.Time(rapid.IntRange(-3, 3).Draw(t, "step"))
				for i := range rapid.OneOf(rapid.IntRange(1, 3), rapid.IntRange(1, 700)).Draw(t, "items") {
					plain.Add(ints, at, i%5 == 0, Value(&i))
					paged.Add(ints, at, i%5 == 0, Value(&i))
					at += step
				}
			},
			"walk": func(t *rapid.T) {
				from, to, every := times.Draw(t, "from"), times.Draw(t, "through"), rapid.IntRange(1, 3).Draw(t, "every")
				step := rapid.SampledFrom([]Step{Remove, Mark, Changed}).Draw(t, "step")
				for _, l := range []*Line{&plain, &paged} {
					l.Walk(ints, from, to, func(item *Item, _ bool) Step {
						if asInt(item).Value%every != 0 {
							return Next
						}
						asInt(item).Value += bit(step == Changed)
						return step
					})
				}
			},
			"seek": func(t *rapid.T) {
				at := times.Draw(t, "at")
				if a, b := asInt(plain.Ceil(ints, at)), asInt(paged.Ceil(ints, at)); (a == nil) != (b == nil) || a != nil && (*a != *b || a.At < at) {
					t.Fatalf("the first from %d is %v, want %v", at, b, a)
				}
			},
			"write": func(*rapid.T) { paged.Encode(new(wire.Writer), ints, store.open) },
			"read":  func(t *rapid.T) { readLeavesThePages(t, store, ints, &paged) },
			"reread": func(t *rapid.T) {
				var err error
				paged, err = store.reread(ints, &paged)
				store.tight = rapid.Bool().Draw(t, "tight")
				if err != nil {
					t.Fatal(err)
				}
			},
		})
		if !slices.Equal(allMarked(&plain), allMarked(&paged)) || plain.Len() != paged.Len() {
			t.Fatal("the lines differ")
		}
		paged.DropThrough(ints, window.Max)
		if len(store.pages) > 0 {
			t.Fatalf("an empty line has %d pages", len(store.pages))
		}
	})
}

// readLeavesThePages checks that a walk that changes no item changes no page, since its key is not written again.
func readLeavesThePages(t rapid.TB, store *pageMap, typ *Type, l *Line) {
	l.Encode(new(wire.Writer), typ, store.open)
	before := maps.Clone(store.pages)
	all(l)
	if !maps.EqualFunc(before, store.pages, slices.Equal) {
		t.Fatalf("reading has changed the pages, from %d to %d", len(before), len(store.pages))
	}
}

func TestReadingALineThatHasShrunkLeavesItsPage(t *testing.T) {
	var line Line
	typ, store := paddedInts(bulkyBytes/2), &pageMap{pages: map[uint64][]byte{}}
	line.Insert(typ, 1, false)
	line.Insert(typ, 2, false)
	for range 2 { // the second time, it gets a page
		line.Encode(new(wire.Writer), typ, store.open)
	}
	line.DropThrough(typ, 1)
	if len(store.pages) != 1 {
		t.Fatalf("the line has %d pages", len(store.pages))
	}
	readLeavesThePages(t, store, typ, &line)
}

func TestAWriteCostsLittleMoreThanTheNewItem(t *testing.T) {
	const size = 1000
	typ := paddedInts(size)
	for order, step := range map[string]int{"ascending": 1, "descending": 199, "scattered": 77} {
		var line Line
		store := &pageMap{pages: map[uint64][]byte{}}
		for i := range 200 {
			line.Insert(typ, window.Time((i+1)*step%200), false)
			store.wrote = 0
			read, err := store.reread(typ, &line)
			if err != nil || store.wrote > size*5/2 {
				t.Fatalf("%s: item %d took %d bytes, and the error is %v", order, i, store.wrote, err)
			}
			if i%3 == 0 {
				line = read
			}
		}
	}
}

func TestLargeItemsHavePagesOfTheirOwn(t *testing.T) {
	var line Line
	typ, store := paddedInts(pageBytes), &pageMap{pages: map[uint64][]byte{}}
	for range 20 {
		line.Insert(typ, 0, false)
	}
	if _, err := store.reread(typ, &line); err != nil || len(store.pages) != 20 {
		t.Errorf("20 items have %d pages, and the error is %v", len(store.pages), err)
	}
}

func TestALongLineIsReadInLittleMemory(t *testing.T) {
	const n = 100_000
	var line Line
	for i := range n {
		line.Insert(ints, window.Time(i), false)
	}
	store := &pageMap{pages: map[uint64][]byte{}, tight: true}
	whole := line.Heap(ints)
	line, err := store.reread(ints, &line)
	if err != nil {
		t.Fatal(err)
	}
	most := 0
	for i := 0; i < n; i += 50 {
		line.Floor(ints, window.Time(i))
		most = max(most, line.Heap(ints))
	}
	line.Walk(ints, window.Min, window.Max, func(item *Item, _ bool) Step {
		if item.At%1000 == 0 {
			most = max(most, line.Heap(ints))
		}
		return Mark
	})
	if most > whole/20 {
		t.Errorf("it held %d bytes of %d", most, whole)
	}

	line, _ = store.reread(ints, &line)
	clear(store.pages)
	func() {
		defer Recover(&err)
		line.First()
	}()
	if !errors.Is(err, errNoPage) {
		t.Errorf("a lost page gives the error %v", err)
	}
}
