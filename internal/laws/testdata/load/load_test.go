// Package load is what TestStatementsGrowLikeNLogN builds with coverage counters, and runs.
package load

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

var (
	name  = flag.String("load", "", "the join")
	order = flag.String("order", "", "ascending, descending or random")
	rows  = flag.Int("rows", 0, "how many events are held at once")
)

type at = join.At[int]

// Events alternate between the sides, and come in runs of four with a gap between. Each meets a few
// others, or else the rule has no result for a pair. A watermark then passes each in turn.
func TestLoad(t *testing.T) {
	row := func(_ at, l int) int { return l }
	add := func(n *int, _ int) { *n++ }
	full := join.FullOuter(func(at, *int, *int) int { return 0 })
	left := join.LeftOuter(func(at, int, *int) int { return 0 })
	group := join.CoGroup(func(at, []int, []int) (int, bool) { return 0, true })
	fold := join.MergingFold(add, add, func(a, b int) int { return a + b }, func(_ at, n int) (int, bool) { return n, true })
	sum := join.Aggregate(add, func(a, b int) int { return a + b }, func(_ at, _, n int) (int, bool) { return n, true })
	all := time.Duration(2 * *rows)
	load := map[string]struct {
		window window.Window
		rule   join.Rule[int, int, int, int]
		keys   int
	}{
		"interval":      {window.Interval{Lower: -2, Upper: 2}, full, 1},
		"wide semi":     {window.Interval{Lower: -all, Upper: all}, join.Semi[int](row), 1},
		"aggregate":     {window.Interval{Lower: -all / 2}, sum, 1},
		"asof":          {window.AsOf{Tolerance: window.Forever}, left, 1},
		"last":          {window.Last{Lower: -all, Upper: all / 2}, left, 1},
		"first":         {window.First{Lower: 1, Upper: window.Forever}, left, 1},
		"first touch":   {window.First{Lower: -all}, left, 1},
		"nearest":       {window.Nearest{Lower: -all, Upper: all}, left, 1},
		"long wait":     {window.Nearest{Lower: -all, Upper: window.Forever}, left, 1},
		"table":         {window.Table{History: all}, left.Deletes(func(r int) bool { return r%4 == 1 }), 1},
		"late versions": {window.Table{}, left, 1},
		"hopping":       {window.Hopping{Size: 4, Step: 2}, full, 1},
		"one bucket":    {window.Tumbling{Size: all}, join.Anti[int](row), 1},
		"sessions":      {window.Session{Gap: 2}, fold, 1},
		"long session":  {window.Session{Gap: 6}, group, 1},
		"a key for two": {window.Interval{Upper: 2}, left, *rows / 2},
	}[*name]

	r := join.NewRunner(join.Must(join.New(load.window, load.rule, nil)), func(context.Context, at, int) error { return nil })
	events := rand.New(rand.NewPCG(1, 2)).Perm(*rows)
	if *order != "random" {
		slices.Sort(events)
	}
	if *order != "random" && *name == "long session" {
		for i := 4; i < len(events); i += 4 { // each run starts apart, and is then linked to the rest
			events[i-1], events[i] = events[i], events[i-1]
		}
	}
	if *order == "descending" {
		slices.Reverse(events)
	}
	take := [...]func(context.Context, int, window.Time, int) (join.Verdict, error){r.Left, r.Right}
	if *name == "late versions" {
		if err := r.Advance(t.Context(), 0); err != nil {
			t.Fatal(err)
		}
	}
	for _, i := range events {
		side, at := window.Side(i%2), window.Time(i+i/4*4)
		switch {
		case side == window.Right && *name == "late versions": // all are behind the watermark, while the left rows wait
			at = at.Sub(all)
		case side == window.Right && *name == "long wait": // the watermark passes all left rows before the first right row
			at = at.Add(all)
		}
		if verdict, err := take[side](t.Context(), i/2%load.keys, at, i); verdict != join.Accepted {
			t.Fatal(verdict, err)
		}
	}
	for w := window.Time(0); w < window.Time(3*all); w += 2 {
		if err := r.Advance(t.Context(), w); err != nil {
			t.Fatal(err)
		}
	}
	if s := r.Stats(); s.Rows > 1 {
		t.Fatalf("the watermark has left %+v", s)
	}
}
