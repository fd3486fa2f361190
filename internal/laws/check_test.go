package laws

import (
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// checkLaws checks laws 1 to 5 and 7 on a Runner's whole trace. The oracle knows no limits, so it believes
// each verdict Overflow; TestLimitsTurnAwayOnlyWhatPassesThem checks those.
func checkLaws(t failer, sc oracle.Scenario, got trace) oracle.Solution {
	t.Helper()
	want := oracle.Solve(sc.Refusing(got.verdicts))
	sameVerdicts(t, want.Verdicts, got.verdicts[:len(sc.Steps)])
	checkPrompt(t, got.results, match(t, want.Results, got.results))
	checkOutput(t, sc, want, got)
	checkCounts(t, sc, got)
	for i, step := range withDrain(sc) {
		checkTimers(t, i, got.stats[i])
		if step.Watermark {
			checkHeld(t, sc, want, i, got.stats[i])
		}
	}
	return want
}

func sameVerdicts(t failer, want, got []string) {
	if !slices.Equal(want, got) {
		t.Helper()
		t.Fatalf("verdicts (-want +got):\n%s", cmp.Diff(want, got))
	}
}

func sameResult(a, b oracle.Result) bool { return oracle.Compare(a, b) == 0 }

// match checks laws 1 and 2: got is want in some order. It returns want in that order.
func match(t failer, want, got []oracle.Result) []oracle.Result {
	want = slices.SortedFunc(slices.Values(want), oracle.Compare)
	if sorted := slices.SortedFunc(slices.Values(got), oracle.Compare); !slices.EqualFunc(want, sorted, sameResult) {
		t.Helper()
		t.Fatalf("laws 1 and 2: results (-want +got):\n%s", cmp.Diff(want, sorted, cmp.Comparer(sameResult)))
	}
	matched := make([]oracle.Result, len(got))
	for i, r := range got {
		n, _ := slices.BinarySearchFunc(want, r, oracle.Compare)
		matched[i] = want[n]
	}
	return matched
}

// checkPrompt checks law 3: each result came at its step, and in order of closing time. match has put want in the order of got.
func checkPrompt(t failer, got, want []oracle.Result) {
	for i, r := range want {
		if got[i].Step != r.Step {
			t.Fatalf("law 3: %+v came at step %d", r, got[i].Step)
		}
		if i > 0 && want[i-1].Step == r.Step && want[i-1].Closes > r.Closes {
			t.Fatalf("law 3: %+v came before %+v, which closes earlier", want[i-1], r)
		}
	}
}

// sameRun checks that two runs gave the same verdicts, and the same results in the same order.
func sameRun(t failer, how string, want, got trace) {
	t.Helper()
	sameVerdicts(t, want.verdicts, got.verdicts)
	if !slices.EqualFunc(want.results, got.results, sameResult) {
		t.Fatalf("law 3: the order of results changes %s (-want +got):\n%s", how, cmp.Diff(want.results, got.results))
	}
}

// checkOutput checks law 4.
func checkOutput(t failer, sc oracle.Scenario, want oracle.Solution, got trace) {
	for i, s := range got.stats {
		if int64(s.Watermark) != want.Watermarks[i] || int64(s.OutputWatermark) != want.Output[i] {
			t.Fatalf("law 4: after step %d the watermark is %d and the output's %d, want %d and %d", i, s.Watermark, s.OutputWatermark, want.Watermarks[i], want.Output[i])
		}
	}
	for _, r := range got.results {
		if r.Step > 0 && r.Time < want.Output[r.Step-1] && !beyondLag(sc, r.Time) {
			t.Fatalf("law 4: %+v is behind the output watermark %d", r, want.Output[r.Step-1])
		}
	}
}

// checkCounts checks law 7 on the steps that one Runner has played.
func checkCounts(t failer, sc oracle.Scenario, got trace) {
	counts := [2]map[string]int64{{}, {}}
	for i, s := range sc.Steps {
		if !s.Watermark {
			counts[s.Side][got.verdicts[i]]++
		}
	}
	stats := got.stats[len(got.stats)-1]
	for side, in := range []join.InputStats{stats.Left, stats.Right} {
		n := counts[side]
		want := join.InputStats{
			Verdicts: join.Verdicts{
				Accepted: n[oracle.Accepted], Late: n[oracle.Late], Future: n[oracle.Future],
				Outside: n[oracle.Outside], Overflow: n[oracle.Overflow],
			},
			Watermark: window.Max,
		}
		if in != want {
			t.Fatalf("law 7: the %v input counts %+v, want %+v", window.Side(side), in, want)
		}
	}
	if stats.Results != int64(len(got.results)) {
		t.Fatalf("law 7: Stats counts %d results of %d", stats.Results, len(got.results))
	}
}

// reach returns how far from an event its spans may end.
func reach(sc oracle.Scenario) time.Duration {
	if sc.OwnWindow != nil {
		return block
	}
	return time.Duration(sc.Reach())
}

// beyondLag reports whether a result may be behind the output watermark. A window that looks ahead without limit has
// the lag Forever, which is 292 years, and a left row before 1970 can wait for longer than that.
func beyondLag(sc oracle.Scenario, t int64) bool { return sc.KeepsLefts() && t < 0 }

// held returns, for each key, how many rows a join must hold after a step, and how many it may hold if it cleans up
// later than it could by the given delay.
func held(sc oracle.Scenario, want oracle.Solution, step int, delay time.Duration) (least, most map[oracle.Key]int) {
	least, most = map[oracle.Key]int{}, map[oracle.Key]int{}
	mark := window.Time(want.Watermarks[step])
	for _, h := range want.Held {
		e := &sc.Steps[h.Step]
		if h.Step > step || h.Replaced != 0 && h.Replaced <= step || h.From <= step && window.Time(h.Until).Add(delay) <= mark {
			continue
		}
		most[e.Key]++
		mayBeDone := e.Side == oracle.Left && (sc.Rule == oracle.Semi || sc.Rule == oracle.Anti) // at its first match
		if window.Time(h.Needed) > mark && !mayBeDone {
			least[e.Key]++
		}
	}
	return least, most
}

func total(rows map[oracle.Key]int) (n int) {
	for _, count := range rows {
		n += count
	}
	return n
}

// checkTimers checks the part of law 5 that bounds a Runner's timers.
func checkTimers(t failer, step int, got join.Stats) {
	if got.Timers > 2*got.Keys {
		t.Fatalf("law 5: after step %d there are %d timers for %d keys", step, got.Timers, got.Keys)
	}
}

// checkHeld checks law 5 after a step. A row that closes without a result may stay for the window's reach.
func checkHeld(t failer, sc oracle.Scenario, want oracle.Solution, step int, got join.Stats) {
	var delay time.Duration
	if sc.Kind == oracle.Interval || sc.Kind.Picks() {
		delay = reach(sc)
	}
	least, most := held(sc, want, step, delay)
	fewestRows, mostRows := total(least), total(most)
	if sc.Rule == oracle.Fold {
		fewestRows, mostRows = 0, 0
	}
	if got.Keys < len(least) || got.Keys > len(most) || got.Rows < fewestRows || got.Rows > mostRows {
		t.Fatalf("law 5: after step %d there are %d keys, %d rows and %d timers; want %d to %d keys and %d to %d rows",
			step, got.Keys, got.Rows, got.Timers, len(least), len(most), fewestRows, mostRows)
	}
}
