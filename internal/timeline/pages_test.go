package timeline

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

var intCodec = &Codec[int]{
	Put: func(w *wire.Writer, n *int) { w.Int(int64(*n)) },
	Get: func(r *wire.Reader, n *int) { *n = int(r.Int()) },
}

type pageMap struct {
	pages map[uint64][]byte
	last  uint64
	tight bool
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
	return 1, nil
}

// reread writes a line and reads it again, with none of its pages in memory.
func (m *pageMap) reread(l *Line[int]) (Line[int], error) {
	var w wire.Writer
	l.Encode(&w, intCodec, m.open)
	var again Line[int]
	r := wire.Reader{Buf: w.Buf, Err: w.Err}
	again.Decode(&r, intCodec, m.open)
	return again, r.End()
}

type markedItem struct {
	Item[int]
	marked bool
}

func allMarked(l *Line[int]) (items []markedItem) {
	l.Walk(window.Min, window.Max, func(item *Item[int], marked bool) Step {
		items = append(items, markedItem{*item, marked})
		return Next
	})
	return items
}

func TestAPagedLineIsOneInMemory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var plain, paged Line[int]
		store := &pageMap{pages: map[uint64][]byte{}}
		times := rapid.Map(rapid.Int64Range(0, 3000), func(n int64) window.Time { return window.Time(n) })
		t.Repeat(map[string]func(*rapid.T){
			"insert": func(t *rapid.T) {
				at, step := times.Draw(t, "first"), window.Time(rapid.IntRange(-3, 3).Draw(t, "step"))
				for i := range rapid.IntRange(1, 700).Draw(t, "items") {
					*plain.Insert(at, i%5 == 0), *paged.Insert(at, i%5 == 0) = i, i
					at += step
				}
			},
			"walk": func(t *rapid.T) {
				from, to, every := times.Draw(t, "from"), times.Draw(t, "through"), rapid.IntRange(1, 3).Draw(t, "every")
				step := rapid.SampledFrom([]Step{Remove, Mark, Changed}).Draw(t, "step")
				for _, l := range []*Line[int]{&plain, &paged} {
					l.Walk(from, to, func(item *Item[int], _ bool) Step {
						if item.Value%every != 0 {
							return Next
						}
						item.Value += bit(step == Changed)
						return step
					})
				}
			},
			"seek": func(t *rapid.T) {
				at := times.Draw(t, "at")
				if a, b := plain.Ceil(at), paged.Ceil(at); (a == nil) != (b == nil) || a != nil && (*a != *b || a.At < at) {
					t.Fatalf("the first from %d is %v, want %v", at, b, a)
				}
			},
			"reread": func(t *rapid.T) {
				var err error
				paged, err = store.reread(&paged)
				store.tight = rapid.Bool().Draw(t, "tight")
				if err != nil {
					t.Fatal(err)
				}
			},
		})
		if !slices.Equal(allMarked(&plain), allMarked(&paged)) || plain.Len() != paged.Len() {
			t.Fatal("the lines differ")
		}
		paged.DropThrough(window.Max)
		if len(store.pages) > 0 {
			t.Fatalf("an empty line has %d pages", len(store.pages))
		}
	})
}

func TestALongLineIsReadInLittleMemory(t *testing.T) {
	const n = 100_000
	var line Line[int]
	for i := range n {
		line.Insert(window.Time(i), false)
	}
	store := &pageMap{pages: map[uint64][]byte{}, tight: true}
	whole := line.Heap(intCodec)
	line, err := store.reread(&line)
	if err != nil {
		t.Fatal(err)
	}
	most := 0
	for i := 0; i < n; i += 50 {
		line.Floor(window.Time(i))
		most = max(most, line.Heap(intCodec))
	}
	line.Walk(window.Min, window.Max, func(item *Item[int], _ bool) Step {
		if item.At%1000 == 0 {
			most = max(most, line.Heap(intCodec))
		}
		return Mark
	})
	if most > whole/20 {
		t.Errorf("it held %d bytes of %d", most, whole)
	}

	line, _ = store.reread(&line)
	clear(store.pages)
	func() {
		defer Recover(&err)
		line.First()
	}()
	if !errors.Is(err, errNoPage) {
		t.Errorf("a lost page gives the error %v", err)
	}
}
