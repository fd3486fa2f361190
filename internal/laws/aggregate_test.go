package laws

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// Summaries serve only spans with dozens of rows, which the other tests seldom draw for this one rule.
func TestAggregateOfManyRows(t *testing.T) {
	scenarios := oracle.HotKeys(oracle.Combination{Kind: oracle.Interval, Rule: oracle.Aggregate})
	rapid.Check(t, func(t *rapid.T) {
		sc := scenarios.Draw(t, "scenario")
		sc.Where = false
		origin := rapid.SampledFrom([]int64{0, -100, oracle.Min, oracle.Max - 10_000}).Draw(t, "origin")
		for i := range sc.Steps {
			if sc.Steps[i].Time += origin; !sc.Steps[i].Watermark {
				sc.Steps[i].Side = oracle.Side(min(i%8, 1))
			}
		}
		checkUnlimited(t, sc)
		checkHost(t, sc)
		checkRestarts(t, []oracle.Scenario{sc}, drawDiskPlace(t))
	})
}

// A grouping is an accumulator that depends on how its rows were grouped, as a sum of floats does.
// It is so large that the summaries of a few thousand rows pass the limit that they have on a disk.
type grouping struct {
	rows, hash int
	_          [16 << 10]byte
}

// A groupings is a join whose results are groupings, with the number of calls that it has made.
type groupings struct {
	*oracle.Join
	calls int
}

func newGroupings(w window.Interval, opts *join.Options) *groupings {
	g := new(groupings)
	g.Join = join.Must(join.New(w, join.Aggregate(
		func(a *grouping, r oracle.Row) { a.rows, a.hash, g.calls = a.rows+1, 31*a.hash+r.ID, g.calls+1 },
		func(a, b grouping) grouping {
			g.calls++
			return grouping{rows: a.rows + b.rows, hash: 37*a.hash + 41*b.hash}
		},
		func(_ at, l oracle.Row, a grouping) (oracle.Result, bool) {
			return oracle.Result{Left: []int{l.ID}, Right: []int{a.rows, a.hash}}, true
		}), opts))
	return g
}

// play gives two keys a right row at each time, and a left row at every tenth. It advances
// the watermark only if the times ascend. It returns the results in the order of their left rows.
func (g *groupings) play(t *testing.T, disk *memback.Disk, times []int) (results []oracle.Result) {
	r := join.NewRunner(g.Join, func(_ context.Context, _ at, res oracle.Result) error {
		results = append(results, res)
		return nil
	})
	if disk != nil {
		_, err := join.Restore(ctx, disk, new(int), r)
		must(t, err)
	}
	ascending := slices.IsSorted(times)
	for _, i := range times {
		for key := range int64(2) {
			e := event{Key: oracle.Key{Anchor: key}, Time: window.Time(1000 * i), Right: oracle.Row{ID: i}, Side: window.Right}
			events := []event{e, {Key: e.Key, Time: e.Time, Left: oracle.Row{ID: 2*i + int(key)}}}
			must(t, r.Push(ctx, events[:2-min(i%10, 1)]))
		}
		if ascending {
			must(t, r.Advance(ctx, window.Time(1000*i)))
		}
	}
	must(t, r.Drain(ctx))
	return slices.SortedFunc(slices.Values(results), oracle.Compare)
}

func TestAggregateCostsTheLogarithmAndGroupsAlike(t *testing.T) {
	const n, inRange = 6000, 3000
	const lefts = 2 * n / 10
	shuffled := rand.New(rand.NewPCG(1, 2)).Perm(n)
	ascending := slices.Sorted(slices.Values(shuffled))
	for _, upper := range []time.Duration{-50_000, 0, 50_000} {
		w := window.Interval{Lower: upper - 1000*(inRange-1), Upper: upper}
		want := newGroupings(w, nil).play(t, nil, ascending)
		if got := want[lefts*3/4].Right[0]; len(want) != lefts || got != inRange {
			t.Fatalf("%d results, one of them of %d rows", len(want), got)
		}
		for name, run := range map[string]struct {
			times       []int
			cache, most int // bytes, if on a disk; calls for each left row
		}{
			"ascending": {ascending, 0, 80}, "shuffled": {shuffled, 0, 80},
			"on a disk that holds neither key": {ascending, 8 << 10, 150},
		} {
			var disk *memback.Disk
			if run.cache > 0 {
				disk = memback.NewDisk(run.cache)
			}
			g := newGroupings(w, nil)
			if !slices.EqualFunc(g.play(t, disk, run.times), want, sameResult) {
				t.Errorf("%v, %s: the rows were grouped otherwise", w, name)
			}
			t.Log(w, name, g.calls/lefts)
			if g.calls > run.most*lefts {
				t.Errorf("%v, %s: %d calls for each left row", w, name, g.calls/lefts)
			}
		}
	}
}

// A Host may fire a timer before its watermark, and a row can then come into a span that has been summed.
func TestASummaryIsNeverStale(t *testing.T) {
	j := newGroupings(window.Interval{Lower: -1000}, nil)
	var counts []int
	h := join.NewHost(j.NewStore(), new(watermark.Queue[oracle.Key]), func(_ context.Context, _ at, r oracle.Result) error {
		counts = append(counts, r.Right[0])
		return nil
	})
	for range 2 {
		for i := range window.Time(100) {
			_, err := j.OnRight(ctx, h, oracle.Key{}, i, oracle.Row{})
			must(t, err)
		}
		_, err := j.OnLeft(ctx, h, oracle.Key{}, 200, oracle.Row{})
		must(t, err)
		must(t, j.OnTimer(ctx, h, oracle.Key{}, 201))
	}
	if !slices.Equal(counts, []int{100, 200}) {
		t.Errorf("the counts are %v", counts)
	}
}
