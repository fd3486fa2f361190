package timeline

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/window"
)

func all(l *Line) []intItem {
	items := []intItem{}
	l.Walk(ints, window.Min, window.Max, func(item *Item, _ bool) Step {
		items = append(items, *asInt(item))
		return Next
	})
	return items
}

// through returns the number of a sorted slice's items that are at or before t.
func through(items []intItem, t window.Time) (n int) {
	for n < len(items) && items[n].At <= t {
		n++
	}
	return n
}

func TestLineIsASortedSlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var line Line
		model, serial := []intItem{}, 0
		spread := rapid.SampledFrom([]int64{2, 50, 5000}).Draw(t, "spread")
		times := rapid.Map(rapid.Int64Range(-spread, spread), func(n int64) window.Time { return window.Time(n) })
		t.Repeat(map[string]func(*rapid.T){
			"insert": func(t *rapid.T) {
				at, step := times.Draw(t, "first"), window.Time(rapid.IntRange(-3, 3).Draw(t, "step"))
				for range rapid.IntRange(1, 300).Draw(t, "items") {
					serial, at = serial+1, at+step
					asInt(line.Insert(ints, at, false)).Value += serial // a new value is zero
					model = slices.Insert(model, through(model, at), intItem{at, serial})
				}
			},
			"walk": func(t *rapid.T) {
				from, to := times.Draw(t, "from"), times.Draw(t, "through")
				every, limit := rapid.IntRange(1, 4).Draw(t, "remove every"), rapid.IntRange(1, 2000).Draw(t, "stop after")
				first := through(model, from-1)
				want := slices.Clone(model[first:max(first, min(through(model, to), first+limit))])
				got := []intItem{}
				line.Walk(ints, from, to, func(item *Item, _ bool) (step Step) {
					if got = append(got, *asInt(item)); len(got) == limit {
						step = Stop
					}
					if asInt(item).Value%every == 0 {
						step |= Remove
					}
					return step
				})
				if !slices.Equal(want, got) {
					t.Fatalf("walked (-want +got):\n%s", cmp.Diff(want, got))
				}
				kept := slices.DeleteFunc(want, func(item intItem) bool { return item.Value%every == 0 })
				model = slices.Replace(model, first, first+len(got), kept...)
			},
			"floor": func(t *rapid.T) {
				at := times.Draw(t, "at")
				var want *intItem
				if n := through(model, at); n > 0 {
					want = &model[n-1]
				}
				if diff := cmp.Diff(want, asInt(line.Floor(ints, at))); diff != "" {
					t.Fatal(diff)
				}
			},
			"": func(t *rapid.T) {
				if got := all(&line); !slices.Equal(model, got) || line.Empty() != (len(model) == 0) {
					t.Fatalf("Empty is %v, and the items (-want +got):\n%s", line.Empty(), cmp.Diff(model, got))
				}
			},
		})
	})
}

// measure returns the height of a tree and the length of its longest node.
func measure(b *branch) (height, widest int) {
	height, widest = 2, len(b.kids)
	for _, kid := range b.kids {
		if kid.branch != nil {
			h, w := measure(kid.branch)
			height, widest = max(height, h+1), max(widest, w)
		}
	}
	return height, widest
}

// A change shifts at most one node on each level. So with these bounds it costs O(log n).
func TestNodesStaySmallAndTheTreeLow(t *testing.T) {
	const n = 100_000
	random := rand.New(rand.NewPCG(1, 2))
	for name, timeOf := range map[string]func(int) int{
		"ascending":  func(i int) int { return i },
		"descending": func(i int) int { return -i },
		"equal":      func(int) int { return 0 },
		"inwards":    func(i int) int { return (n - i) * (i%2*2 - 1) },
		"random":     func(int) int { return random.IntN(n) },
	} {
		var line Line
		for i := range n {
			line.Insert(ints, window.Time(timeOf(i)), false)
		}
		if height, widest := measure(&line.tree().root); height > bits.Len(n)/4+1 || widest > fanout {
			t.Errorf("%s: the height is %d, and the longest node has %d", name, height, widest)
		}
		line.Walk(ints, window.Min, window.Max, func(*Item, bool) Step { return Remove })
		if line != (Line{}) {
			t.Errorf("%s: the emptied line still holds nodes", name)
		}
	}
}
