package laws

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// checkRunner checks the laws with one call for each step, and that nothing changes with Push, another store or another timer queue.
func checkRunner(t *rapid.T, sc oracle.Scenario, l limits) (trace, oracle.Solution) {
	j := build(t, sc, l)
	got := newPlayer(t, sc, j, nil).finish()
	want := checkLaws(t, sc, got)

	store := drawStore(t, sc)
	p := &player{t: t, steps: withDrain(sc), ownTimers: rapid.IntRange(0, 2).Draw(t, "own timers") == 1}
	p.start(j, store.open())
	if store == "memory" && !p.ownTimers || rapid.Bool().Draw(t, "push") {
		sameRun(t, "with Push", got, p.push())
	} else {
		sameRun(t, "with the store or the timer queue", got, p.finish())
	}
	if want, got := got.stats[len(sc.Steps)], p.runner.Stats(); got != want {
		t.Fatalf("law 7: Stats ends as %+v, want %+v", got, want)
	}
	return got, want
}

// checkUnlimited also makes sure that nothing overflows.
func checkUnlimited(t *rapid.T, sc oracle.Scenario) {
	if got, _ := checkRunner(t, sc, limits{}); slices.Contains(got.verdicts, oracle.Overflow) {
		t.Fatalf("overflow without a limit: %q", got.verdicts)
	}
}

func TestRunnerIsTheBatchJoin(t *testing.T) { eachJoin(t, oracle.Scenarios, checkUnlimited) }

// An event overflows only if the rows or keys that still matter leave no room. Those that wait for a lazy clean-up do not count.
func TestLimitsTurnAwayOnlyWhatPassesThem(t *testing.T) {
	anyJoin(t, small, func(t *rapid.T, sc oracle.Scenario) {
		l := drawLimits(t, sc)
		got, want := checkRunner(t, sc, l)
		for i, verdict := range got.verdicts {
			if l.MaxKeys > 0 && got.stats[i].Keys > l.MaxKeys {
				t.Fatalf("%d keys after step %d", got.stats[i].Keys, i)
			}
			if verdict != oracle.Accepted && verdict != oracle.Overflow {
				continue
			}
			e := eventOf(i, sc.Steps[i])
			var least, most map[oracle.Key]int
			if i > 0 {
				least, most = held(sc, want, i-1, 0)
			}
			if sc.Kind == oracle.Lookup { // only a row for a new key needs room
				isNew := e.Side == window.Right && most[e.Key] == 0 && (!sc.Deletes || e.Right.Tag != oracle.Delete)
				if full := isNew && l.MaxKeys > 0 && len(most) >= l.MaxKeys; full != (verdict == oracle.Overflow) {
					t.Fatalf("step %d is %s with %d keys", i, verdict, len(most))
				}
				continue
			}
			room := l.MaxRows - len(sc.Window().Assign(nil, window.Event{Side: e.Side, Time: e.Time, Anchor: window.Time(e.Key.Anchor)}))
			if verdict == oracle.Accepted && l.MaxRows > 0 && least[e.Key] > room {
				t.Fatalf("step %d was accepted, though its key held %d rows", i, least[e.Key])
			}
			noRoom := l.MaxRows > 0 && most[e.Key] > room || l.MaxKeys > 0 && least[e.Key] == 0 && len(most) >= l.MaxKeys
			if verdict == oracle.Overflow && !noRoom {
				t.Fatalf("step %d overflowed, though only %d keys matter, and at most %d rows of its own", i, len(most), most[e.Key])
			}
		}
	})
}

func TestAFullStoreChangesNothing(t *testing.T) {
	anyJoin(t, small, func(t *rapid.T, sc oracle.Scenario) {
		store := newByteStore()
		p := newPlayer(t, sc, build(t, sc, limits{}), store)
		calls := rapid.SliceOfN(rapid.SampledFrom([]string{"", "Save", "", "Load", ""}), 1, 9).Draw(t, "full at")
		// The first time that the store is full, a Runner drops the rows that it was slow to clean up, and tries again.
		mayCleanUp := sc.Kind == oracle.Interval || sc.Kind.Picks()
		for i, s := range sc.Steps {
			if !s.Watermark {
				store.fullAt = calls[i%len(calls)]
			}
			planned := store.fullAt
			p.playTo(i + 1)
			refused, overflowed := store.fullAt != planned, p.verdicts[i] == oracle.Overflow
			if refused && !overflowed && mayCleanUp {
				mayCleanUp = false
			} else if refused != overflowed {
				t.Fatalf("step %d is %s, and the store was full: %t", i, p.verdicts[i], refused)
			}
			store.fullAt = ""
			if len(store.bytes) != p.stats[i].Keys {
				t.Fatalf("law 5: after step %d the store has %d keys, and the Runner %d", i, len(store.bytes), p.stats[i].Keys)
			}
		}
		checkLaws(t, sc, p.finish())
	})
}

// A store that has room for a few keys turns away the same events as MaxKeys does, so lazy clean-up does not show there either.
func TestASmallStoreIsLikeMaxKeys(t *testing.T) {
	fewerChecks(t, 2)
	anyJoin(t, small, func(t *rapid.T, sc oracle.Scenario) {
		store := newLiveStore()
		store.capacity = rapid.IntRange(1, 2).Draw(t, "capacity")
		want := newPlayer(t, sc, build(t, sc, limits{MaxKeys: store.capacity}), nil).finish()
		sameRun(t, "with a small store", want, newPlayer(t, sc, build(t, sc, limits{}), store).finish())
	})
}

func TestChainedJoinRejectsNothing(t *testing.T) {
	count := func(n *int, _ oracle.Result) { *n++ }
	counting := join.Must(join.New(window.Session{Gap: 2}, join.MergingFold(count, count,
		func(a, b int) int { return a + b }, func(_ at, n int) (int, bool) { return n, true }), nil))
	anyJoin(t, small, func(t *rapid.T, sc oracle.Scenario) {
		passed, counted := 0, 0
		second := join.NewRunner(counting, func(_ context.Context, _ at, n int) error { counted += n; return nil })
		first := join.NewRunner(build(t, sc, limits{}), func(ctx context.Context, a at, r oracle.Result) error {
			if a.Time == window.Min || a.Time == window.Max || beyondLag(sc, r.Time) { // an anchor may be a time that no event can have
				return nil
			}
			passed++
			verdict, err := second.Left(ctx, a.Key, a.Time, r)
			if verdict != join.Accepted {
				t.Fatalf("law 4: %+v is %v in the second join", r, verdict)
			}
			return err
		})
		for i, s := range withDrain(sc) {
			_, err := play(first, i, s)
			must(t, err)
			must(t, second.Advance(ctx, first.OutputWatermark()))
		}
		if counted != passed {
			t.Fatalf("the second join counted %d results of %d", counted, passed)
		}
	})
}

// A firstFailure is a failer for a goroutine other than the test's own. It keeps the message, and ends the goroutine.
type firstFailure struct{ message string }

func (*firstFailure) Helper() {}

func (f *firstFailure) Fatalf(format string, args ...any) {
	f.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestOneJoinServesTwoHostsAtOnce(t *testing.T) {
	anyJoin(t, small, func(t *rapid.T, sc oracle.Scenario) {
		j := build(t, sc, limits{})
		behind := sc // the same events, with no watermark
		behind.Steps = slices.DeleteFunc(slices.Clone(sc.Steps), func(s oracle.Step) bool { return s.Watermark })
		var wg sync.WaitGroup
		var failures [2]firstFailure
		for i, sc := range []oracle.Scenario{sc, behind} {
			wg.Add(1)
			go func() {
				defer wg.Done()
				checkLaws(&failures[i], sc, newPlayer(&failures[i], sc, j, nil).finish())
			}()
		}
		wg.Wait()
		if failures != [2]firstFailure{} {
			t.Fatalf("%s\n%s", failures[0].message, failures[1].message)
		}
	})
}

// keeping returns a rule that keeps the pointers and slices that it is given. Its results are functions that read them later.
func keeping(sc oracle.Scenario) join.Rule[oracle.Row, oracle.Row, oracle.Key, func() oracle.IDs] {
	type row = oracle.Row
	group := func(_ at, left, right []row) (func() oracle.IDs, bool) {
		return func() (ids oracle.IDs) {
			for _, l := range left {
				ids.Left = append(ids.Left, l.ID)
			}
			for _, r := range right {
				ids.Right = append(ids.Right, r.ID)
			}
			return ids
		}, true
	}
	pair := func(a at, l, r *row) func() oracle.IDs {
		return func() oracle.IDs {
			var rows [2][]row
			for side, p := range []*row{l, r} {
				if p != nil {
					rows[side] = []row{*p}
				}
			}
			read, _ := group(a, rows[0], rows[1])
			return read()
		}
	}
	type sides [2][]row
	switch sc.Rule {
	case oracle.LeftOuter:
		return join.LeftOuter(func(a at, l row, r *row) func() oracle.IDs { return pair(a, &l, r) })
	case oracle.RightOuter:
		return join.RightOuter(func(a at, l *row, r row) func() oracle.IDs { return pair(a, l, &r) })
	case oracle.FullOuter:
		return join.FullOuter(pair)
	case oracle.CoGroup:
		return join.CoGroup(group)
	}
	return join.MergingFold(
		func(s *sides, l row) { s[0] = append(s[0], l) },
		func(s *sides, r row) { s[1] = append(s[1], r) },
		func(a, b sides) sides { return sides{append(a[0], b[0]...), append(a[1], b[1]...)} },
		func(a at, s sides) (func() oracle.IDs, bool) { return group(a, s[0], s[1]) })
}

func TestRulesMayKeepWhatTheyAreGiven(t *testing.T) {
	eachWindow(t, func(t *rapid.T, kind oracle.Kind) {
		sc := oneOf(t, slices.DeleteFunc(underEachRule(t, small, kind), func(sc oracle.Scenario) bool {
			return sc.Rule == oracle.Inner || sc.Rule == oracle.Semi || sc.Rule == oracle.Anti || // these get only values
				sc.Rule == oracle.Aggregate
		}))
		sc.Where = false
		rule := keeping(sc)
		if kind == oracle.Deadline {
			rule = rule.Anchor(func(k oracle.Key) window.Time { return window.Time(k.Anchor) })
		}
		if sc.Deletes {
			rule = rule.Deletes(func(r oracle.Row) bool { return r.Tag == oracle.Delete })
		}
		var got []oracle.Result
		var reads []func() oracle.IDs
		r := join.NewRunner(join.Must(join.New(sc.Window(), rule, sc.Options())), func(_ context.Context, a at, read func() oracle.IDs) error {
			got = append(got, oracle.Result{Key: a.Key, Time: int64(a.Time), Start: int64(a.Span.Start), End: int64(a.Span.End)})
			reads = append(reads, read)
			return nil
		})
		for i, s := range withDrain(sc) {
			_, err := play(r, i, s)
			must(t, err)
		}
		for i, read := range reads {
			ids := read()
			got[i].Left, got[i].Right = ids.Left, ids.Right
		}
		match(t, oracle.Solve(sc).Results, got)
	})
}
