package join_test

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// everyCall makes each call of a Runner that can fail, and returns the errors.
func everyCall(ctx context.Context, r *textRunner) []error {
	return []error{
		errorOf(r.Left(ctx, "z", 1000, "z")), errorOf(r.Right(ctx, "z", 1000, "Z")), r.Push(ctx, []textEvent{leftAt("z", 1000, "z")}),
		r.Advance(ctx, 1000), r.AdvanceSide(ctx, window.Right, 1000), r.Drain(ctx),
	}
}

func TestStatsFollowTheRunner(t *testing.T) {
	filter := watermark.FutureGuard(watermark.Strict(2), 100)
	r := newRig(t, textJoinOf(window.Hopping{Size: 20, Step: 10}, "left outer", &join.Options{Filter: filter, MaxKeys: 2}))
	none := join.InputStats{Watermark: window.Min}
	sameAs(t, r.Stats(), join.Stats{Left: none, Right: none, Watermark: window.Min, OutputWatermark: window.Min})

	r.advance(10)
	r.accept(leftAt("a", 11, "x"), leftAt("b", 12, "y"), rightAt("a", 21, "X"))
	r.expect(join.Late, leftAt("a", 7, ""), rightAt("a", 7, ""), rightAt("a", 6, ""))
	r.expect(join.Future, leftAt("a", 111, ""))
	r.expect(join.Outside, rightAt("a", window.Max, ""))
	r.expect(join.Overflow, leftAt("c", 11, ""))
	noError(t, r.AdvanceSide(t.Context(), window.Right, 50))
	want := join.Stats{
		Left:    join.InputStats{Verdicts: join.Verdicts{Accepted: 2, Late: 1, Future: 1, Overflow: 1}, Watermark: 10},
		Right:   join.InputStats{Verdicts: join.Verdicts{Accepted: 1, Late: 2, Outside: 1}, Watermark: 50},
		Results: 1, Keys: 2, Rows: 6, Timers: 2, Watermark: 10, OutputWatermark: 8,
	}
	sameAs(t, r.Stats(), want)

	r.advance(32, "a@29:xX", "a@19:x-", "b@19:y-", "b@29:y-")
	want.Left.Watermark, want.Watermark, want.OutputWatermark = 32, 32, 30
	want.Results, want.Keys, want.Rows, want.Timers = 4, 1, 1, 1
	sameAs(t, r.Stats(), want)
}

func TestTheLowerInputIsBehind(t *testing.T) {
	r := newRig(t, textJoinOf(window.Interval{Upper: 3}, "inner", nil))
	for _, c := range []struct {
		side         window.Side
		to           window.Time
		behind       window.Side
		mark, output window.Time
	}{
		{window.Right, window.Min, window.Left, window.Min, window.Min},
		{window.Left, 10, window.Right, window.Min, window.Min},
		{window.Right, 10, window.Left, 10, 7},
		{window.Right, 30, window.Left, 10, 7},
		{window.Right, 5, window.Left, 10, 7},
		{window.Left, window.Max, window.Right, 30, 27},
		{window.Right, window.Max, window.Left, window.Max, window.Max},
	} {
		noError(t, r.AdvanceSide(t.Context(), c.side, c.to))
		if r.Behind() != c.behind || r.Stats().Watermark != c.mark || r.OutputWatermark() != c.output {
			t.Errorf("after %+v the %v input is behind, and Stats is %+v", c, r.Behind(), r.Stats())
		}
	}
}

func TestAnUnknownSideIsRefusedAndHarmless(t *testing.T) {
	r := newRig(t, textJoinOf(window.Interval{}, "full outer", nil))
	errorWith(t, r.AdvanceSide(t.Context(), 2, 5), "Side(2)")
	events := []textEvent{{Key: "a", Time: 1, Verdict: join.Accepted}, {Side: 7}}
	errorWith(t, r.Push(t.Context(), events), "event 1 has the unknown Side(7)")
	sameAs(t, events[0].Verdict, 0)
	r.accept(leftAt("b", 1, "y"))
	r.advance(window.Max, "b@1:y-")
}

// The batch is longer than Push looks ahead, and its keys repeat, come and go within it.
func TestPushIsOneCallForEach(t *testing.T) {
	var events []textEvent
	for i := range 1000 {
		events = append(events, textEvent{Key: fmt.Sprint(i * i % 97), Time: window.Time(i * 7 % 40), Left: fmt.Sprint(i), Right: fmt.Sprint(i), Side: window.Side(i / 5 % 2)})
	}
	for _, j := range []*textJoin{
		textJoinOf(window.Interval{Lower: -9, Upper: -3}, "semi", &join.Options{MaxRows: 9, MaxKeys: 40}),
		textJoinOf(window.Hopping{Size: 8, Step: 4}, "full outer", &join.Options{MaxKeys: 40}),
		textJoinOf(window.Deadline{Wait: 9}, "fold", nil),
	} {
		single, batched, want, got := newRig(t, j), newRig(t, j), slices.Clone(events), slices.Clone(events)
		single.advance(5)
		batched.advance(5)
		for i := range want {
			var err error
			want[i].Verdict, err = single.send(want[i])
			noError(t, err)
		}
		noError(t, batched.Push(t.Context(), nil))
		noError(t, batched.Push(t.Context(), got))
		if !slices.Equal(got, want) {
			t.Errorf("under %T the verdicts differ", j.Info().Window)
		}
		sameAs(t, batched.Stats(), single.Stats())
		noError(t, single.Drain(t.Context()))
		batched.advance(window.Max, single.lines...)
	}
}

func TestPushStopsAtAnError(t *testing.T) {
	r := newRig(t, textJoinOf(window.Interval{}, "inner", nil))
	r.onEmit = func() error { return errPlanted }
	events := slices.Repeat([]textEvent{{Key: "a", Side: window.Right, Verdict: join.Late}}, 200)
	events[0].Side = window.Left
	errorIs(t, r.Push(t.Context(), events), errPlanted)
	for i, e := range events {
		if (e.Verdict == join.Accepted) != (i == 0) || e.Verdict > join.Accepted {
			t.Errorf("event %d is %v", i, e.Verdict)
		}
	}
}

func TestAPrefetcherHearsOfEachKeyBeforeItsLoad(t *testing.T) {
	const keys = 300
	store := newLoggedStore()
	r := newRigOn(t, textJoinOf(window.Tumbling{Size: 10}, "fold", nil), store)
	var events []textEvent
	for i := range keys {
		events = append(events, leftAt(fmt.Sprint(i), window.Time(i%30), "x"))
	}
	noError(t, r.Push(t.Context(), events))
	noError(t, r.Drain(t.Context()))

	var named []string
	calls := map[string]int{}
	for _, line := range store.log {
		switch words := strings.Fields(line); words[0] {
		case "Prefetch":
			named = words[1:]
		case "Load":
			i := slices.Index(named, words[1])
			if i < 0 {
				t.Fatalf("key %s is loaded, and the next keys were said to be %q", words[1], named)
			}
			named = named[i+1:]
		}
		calls[strings.Fields(line)[0]]++
	}
	if calls["Load"] != 2*keys || calls["Prefetch"] > keys/8 {
		t.Errorf("%d keys took the calls %v", keys, calls)
	}
}

func TestAnErrorEndsTheRunner(t *testing.T) {
	for _, failing := range []string{"Prefetch", "Load", "Save", "Delete", "emit"} {
		for name, call := range map[string]func(*rig) error{
			"Left":  func(r *rig) error { return errorOf(r.send(leftAt("b", 2, "y"))) },
			"Right": func(r *rig) error { return errorOf(r.send(rightAt("a", 2, "X"))) },
			"Push":  func(r *rig) error { return r.Push(t.Context(), []textEvent{rightAt("a", 2, "X")}) },
			"Drain": func(r *rig) error { return r.Drain(t.Context()) },
		} {
			if failing == "Delete" && name != "Drain" || failing == "Prefetch" && (name == "Left" || name == "Right") {
				continue // it makes no such call
			}
			t.Run(failing+" in "+name, func(t *testing.T) {
				store, backend := newLoggedStore(), new(memback.Backend)
				r := newRigOn(t, textJoinOf(window.Tumbling{Size: 10}, "full outer", nil), store)
				c := restoreRigs(t, backend, 0, r)
				r.accept(leftAt("a", 1, "x"), leftAt("a", 11, "z"), rightAt("b", 1, "Y"))
				store.failing, r.onEmit = failing, func() error { return store.call("emit") }
				errorIs(t, call(r), errPlanted)

				store.failing, store.log = "", nil
				for _, err := range append(everyCall(t.Context(), r.textRunner), c.Commit(t.Context(), 1)) {
					errorIs(t, err, errPlanted)
				}
				if len(store.log) > 0 || backend.Written > 0 || r.OutputWatermark() != window.Min {
					t.Errorf("it went on: calls %q, %d records, output watermark %d", store.log, backend.Written, r.OutputWatermark())
				}
			})
		}
	}
}

func TestACallFromEmitIsRefused(t *testing.T) {
	backend := new(memback.Backend)
	r := newRig(t, textJoinOf(window.Interval{}, "left outer", nil))
	c := restoreRigs(t, backend, 0, r)
	r.onEmit = func() error {
		sameAs(t, r.Stats().Results, int64(len(r.lines)))
		for _, err := range append(everyCall(t.Context(), r.textRunner), c.Commit(t.Context(), 1)) {
			errorWith(t, err, "from within one of its calls")
		}
		return nil
	}
	r.accept(leftAt("a", 1, "x"), rightAt("a", 1, "X"), leftAt("a", 1, "y"), leftAt("b", 2, "z"))
	noError(t, r.Push(t.Context(), []textEvent{rightAt("c", 3, "W"), leftAt("c", 3, "w")}))
	r.advance(window.Max, "a@1:xX", "a@1:yX", "c@3:wW", "b@2:z-")
	sameAs(t, backend.Written, 0)
}

func TestAPanicEndsTheRunner(t *testing.T) {
	backend := new(memback.Backend)
	r := newRig(t, textJoinOf(window.Tumbling{Size: 10}, "fold", nil))
	c := restoreRigs(t, backend, 0, r)
	r.accept(leftAt("a", 1, "x"))
	r.onEmit = func() error { panic(errPlanted) }
	func() {
		defer func() { sameAs(t, recover() != nil, true) }()
		t.Errorf("Drain returned %v", r.Drain(t.Context()))
	}()
	for _, err := range append(everyCall(t.Context(), r.textRunner), c.Commit(t.Context(), 1)) {
		errorWith(t, err, "after a panic")
	}
	sameAs(t, backend.Written, 0)
}

func TestARunnerThatLacksAPartOnlyFails(t *testing.T) {
	j, emit := textJoinOf(window.Interval{}, "inner", nil), discard[string, string]
	for r, want := range map[*textRunner]string{
		join.NewRunner((*textJoin)(nil), emit):                 "needs a Join from New",
		join.NewRunner(new(textJoin), emit):                    "needs a Join from New",
		join.NewRunnerOn((*textJoin)(nil), j.NewStore(), emit): "needs a Join from New",
		join.NewRunner(j, nil):                                 "an emit function",
		join.NewRunnerOn(j, nil, emit):                         "store is nil",
		join.NewRunnerOn(j, (*loggedStore)(nil), emit):         "store is nil",
	} {
		for _, err := range append(everyCall(t.Context(), r), errorOf(join.Restore(t.Context(), new(memback.Backend), new(int), r))) {
			errorWith(t, err, want)
		}
		sameAs(t, r.Stats().Keys, 0)
	}
}

func TestAZeroRunnerOnlyFails(t *testing.T) {
	for _, err := range append(everyCall(t.Context(), new(textRunner)), new(textRunner).Drain(t.Context())) {
		errorWith(t, err, "not from New")
	}
	errorWith(t, errorOf(join.Restore(t.Context(), new(memback.Backend), new(int), new(textRunner))), "Runner")
}

func TestTheContextReachesEmit(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := join.NewRunner(textJoinOf(window.Interval{}, "anti", nil), func(ctx context.Context, _ textAt, _ string) error { return ctx.Err() })
	noError(t, errorOf(r.Left(ctx, "a", 1, "x")))
	cancel()
	errorIs(t, r.Drain(ctx), context.Canceled)
}

func TestDeadlineFoldAllocatesNothingOnceWarm(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("under the race detector the compiler keeps allocations that it otherwise removes")
	}
	const keysPerRun, wait = 4096, 2000
	add := func(sum *int, n int) { *sum += n }
	j := join.Must(join.New(window.Deadline{Wait: wait},
		join.Fold(add, add, func(_ join.At[window.Time], sum int) (int, bool) { return sum, true }).
			Anchor(func(key window.Time) window.Time { return key }), nil))
	for _, push := range []bool{false, true} {
		ctx, r, now := t.Context(), join.NewRunner(j, discard), window.Time(0)
		events := make([]join.Event[int, int, window.Time], 0, 256)
		run := func() {
			for range keysPerRun {
				now++
				if push {
					events = append(events,
						join.Event[int, int, window.Time]{Key: now, Time: now, Left: 1},
						join.Event[int, int, window.Time]{Key: now - 100, Time: now, Right: 1, Side: window.Right})
				} else {
					noError(t, errorOf(r.Left(ctx, now, now, 1)))
					noError(t, errorOf(r.Right(ctx, now-100, now, 1)))
				}
				if now%128 == 0 {
					noError(t, r.Push(ctx, events))
					noError(t, r.Advance(ctx, now))
					events = events[:0]
				}
			}
		}
		run()
		if allocs := testing.AllocsPerRun(5, run); allocs != 0 || r.Stats().Keys != wait {
			t.Errorf("with Push %t: %v allocations for %d keys, and Stats is %+v", push, allocs, keysPerRun, r.Stats())
		}
	}
}
