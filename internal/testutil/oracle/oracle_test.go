package oracle

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestSolve(t *testing.T) {
	left := func(time int64) Step { return Step{Side: Left, Time: time} }
	right := func(time int64) Step { return Step{Side: Right, Time: time} }
	mark := func(time int64) Step { return Step{Watermark: true, Side: Both, Time: time} }
	for name, tc := range map[string]struct {
		Scenario
		want []Result
	}{
		"an unmatched row waits for its upper bound and the grace": {
			Scenario{Settings: Settings{Combination: Combination{Interval, FullOuter}, Upper: 5, Grace: 2}, Steps: []Step{left(10), mark(17), mark(18), right(12)}},
			[]Result{{Left: []int{0}, Time: 10, Start: 10, End: 16, Step: 2, Closes: 18}},
		},
		"hops that pass Max stay apart": {
			Scenario{Settings: Settings{Combination: Combination{Hopping, Inner}, Size: 2, Hop: 1}, Steps: []Step{left(Max - 1), right(Max - 1)}},
			[]Result{
				{Left: []int{0}, Right: []int{1}, Time: Max - 1, Start: Max - 2, End: Max, Step: 1, Closes: Min},
				{Left: []int{0}, Right: []int{1}, Time: Max - 1, Start: Max - 1, End: Max, Step: 1, Closes: Min},
			},
		},
		"sessions merge in time order before the event that joins them": {
			Scenario{Settings: Settings{Combination: Combination{Session, Fold}, Size: 3}, Steps: []Step{left(4), left(0), left(2), left(7)}},
			[]Result{
				{Left: []int{1, 0, 2}, Time: 6, Start: 0, End: 7, Step: 4, Closes: 7},
				{Left: []int{3}, Time: 9, Start: 7, End: 10, Step: 4, Closes: 10},
			},
		},
		"no tolerance reaches across all of time, and the last of a tie wins": {
			Scenario{Settings: Settings{Combination: Combination{AsOf, Inner}, Size: Max}, Steps: []Step{right(Min + 1), left(Max - 2), right(Min + 1)}},
			[]Result{{Left: []int{1}, Right: []int{2}, Time: Max - 2, Start: Min, End: Max - 1, Step: 3, Closes: Max - 1}},
		},
		"the first is settled by the row that it picks": {
			Scenario{Settings: Settings{Combination: Combination{First, Inner}, Upper: Max}, Steps: []Step{left(1), right(5), right(5), mark(5), mark(6)}},
			[]Result{{Left: []int{0}, Right: []int{1}, Time: 1, Start: 1, End: Max, Step: 4, Closes: 6}},
		},
		"of two as near the earlier wins, and of its equals the last to arrive": {
			Scenario{Settings: Settings{Combination: Combination{Nearest, Inner}, Lower: -9, Upper: 9}, Steps: []Step{right(7), right(3), right(3), left(5), mark(8)}},
			[]Result{{Left: []int{3}, Right: []int{2}, Time: 5, Start: -4, End: 15, Step: 4, Closes: 8}},
		},
		"a version behind the watermark counts from then on, and a delete is no partner": {
			Scenario{
				Settings: Settings{Combination: Combination{Table, LeftOuter}, Deletes: true},
				Steps:    []Step{left(10), mark(20), right(5), left(21), {Side: Right, Time: 22, Tag: Delete}, left(22)},
			},
			[]Result{
				{Left: []int{0}, Time: 10, Start: Min, End: 11, Step: 1, Closes: 11},
				{Left: []int{3}, Right: []int{2}, Time: 21, Start: Min, End: 22, Step: 6, Closes: 22},
				{Left: []int{5}, Time: 22, Start: Min, End: 23, Step: 6, Closes: 23},
			},
		},
	} {
		if diff := cmp.Diff(tc.want, Solve(tc.Scenario).Results); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestInSecondsFitsFlow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sc := InSeconds(pick(t, "join", Combinations()...)).Draw(t, "scenario")
		for _, d := range []int64{sc.Size % Max, sc.Hop, sc.Offset, sc.Lower % Max, sc.Upper % Max, sc.History, sc.Grace, sc.Ahead} {
			if d%Second != 0 {
				t.Fatalf("duration %d", d)
			}
		}
		for _, s := range sc.Steps {
			if s.Time%Second != 0 || s.Key.Anchor%Second != 0 || s.Time < Second || s.Time > LastSecond*Second {
				t.Fatalf("step %+v", s)
			}
		}
	})
}
