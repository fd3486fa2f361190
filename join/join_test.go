package join_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A fixedWindow is a user's window that gives the same answers to everything.
type fixedWindow struct {
	shape window.Shape
	lag   time.Duration
	spans []window.Span
}

func (w fixedWindow) Shape() window.Shape { return w.shape }
func (w fixedWindow) Lag() time.Duration  { return w.lag }
func (fixedWindow) Validate() error       { return nil }

func (w fixedWindow) Assign(dst []window.Span, _ window.Event) []window.Span {
	return append(dst, w.spans...)
}

// A fixedFilter is the same for a filter.
type fixedFilter struct {
	admits window.Span
	grace  time.Duration
}

func (f fixedFilter) Admits(window.Time) window.Span { return f.admits }
func (f fixedFilter) Grace() time.Duration           { return f.grace }
func (fixedFilter) Validate() error                  { return nil }

func TestNewTakesEachWindowWithItsRulesOnly(t *testing.T) {
	for w, refused := range map[window.Window][]string{
		window.Tumbling{Size: 1}:         nil,
		window.Hopping{Size: 2, Step: 1}: nil,
		window.Deadline{Wait: 1}:         nil,
		window.Session{Gap: 1}:           {"fold"},
		window.Interval{}:                {"cogroup", "fold", "merging"},
		window.AsOf{}:                    {"right outer", "full outer", "cogroup", "fold", "merging"},
	} {
		for _, name := range []string{"inner", "left outer", "right outer", "full outer", "semi", "anti", "cogroup", "fold", "merging"} {
			rule, called := ruleNamed(name), name
			if name == "merging" {
				called = "fold"
			}
			if w.Shape() == window.PerKey {
				rule = rule.Anchor(anchorByLength)
			}
			if j, err := join.New(w, rule, nil); slices.Contains(refused, name) {
				errorWith(t, err, "the rule "+called)
				errorWith(t, err, fmt.Sprintf("%T", w))
			} else if err != nil || j.Info().Rule != called {
				t.Errorf("%T with %s: error %v, or another rule's name", w, name, err)
			}
		}
	}
}

func TestNewNamesTheSettingAtFault(t *testing.T) {
	hourly, inner := window.Tumbling{Size: time.Hour}, ruleNamed("inner")
	always := func(_, _ string) bool { return true }
	for _, c := range []struct {
		window window.Window
		rule   textRule
		opts   join.Options
		want   string
	}{
		{nil, inner, join.Options{}, "the window or Options.Filter is nil"},
		{(*window.Session)(nil), inner, join.Options{}, "the window or Options.Filter is nil"},
		{hourly, inner, join.Options{Filter: (*fixedFilter)(nil)}, "Options.Filter is nil"},
		{window.Tumbling{}, inner, join.Options{}, "Tumbling.Size"},
		{fixedWindow{}, inner, join.Options{}, "Shape is the unknown Shape(0)"},
		{fixedWindow{shape: 99}, inner, join.Options{}, "Shape is the unknown Shape(99)"},
		{fixedWindow{shape: window.Buckets, lag: -1}, inner, join.Options{}, "Lag is -1ns"},
		{hourly, inner, join.Options{Filter: watermark.Strict(-1)}, "grace is -1ns"},
		{hourly, inner, join.Options{Filter: watermark.FutureGuard(nil, 1)}, "FutureGuard's filter is nil"},
		{hourly, inner, join.Options{Filter: fixedFilter{grace: -1}}, "Grace is -1ns"},
		{hourly, ruleNamed("aggregate"), join.Options{}, "aggregate does not go with window.Tumbling"},
		{window.AsOf{}, ruleNamed("aggregate"), join.Options{}, "aggregate does not go with window.AsOf"},
		{window.Lookup{}, ruleNamed("full outer"), join.Options{}, "full outer does not go with window.Lookup"},
		{hourly, inner, join.Options{MaxRows: -1}, "Options.MaxRows is -1"},
		{hourly, inner, join.Options{MaxKeys: -1}, "Options.MaxKeys is -1"},
		{hourly, ruleNamed("fold"), join.Options{MaxRows: 1}, "Options.MaxRows would limit nothing"},
		{hourly, textRule{}, join.Options{}, "the rule is empty"},
		{hourly, textRule{}.Where(always), join.Options{}, "the rule is empty"},
		{hourly, inner.Where(nil).Where(always), join.Options{}, "Where, was given a nil function"},
		{hourly, ruleNamed("cogroup").Where(always), join.Options{}, "cogroup takes no Where"},
		{hourly, ruleNamed("fold").Where(always), join.Options{}, "fold takes no Where"},
		{hourly, inner.Anchor(anchorByLength), join.Options{}, "window.Tumbling makes no use of the rule's Anchor"},
		{window.Deadline{Wait: 1}, inner, join.Options{}, "window.Deadline needs the rule's Anchor"},
		{window.Deadline{Wait: 1}, inner.Anchor(nil), join.Options{}, "needs the rule's Anchor"},
		{window.Session{Gap: 1}, ruleNamed("fold"), join.Options{}, "use MergingFold"},
		{window.Session{Gap: 1}, join.MergingFold(appendRow, appendRow, nil, giveFold), join.Options{}, "needs a merge function"},
	} {
		errorWith(t, errorOf(join.New(c.window, c.rule, &c.opts)), c.want)
	}
}

func TestNewRefusesNilFunctions(t *testing.T) {
	type s = string
	for _, rule := range []textRule{
		join.Inner[s, s, s, s](nil), join.LeftOuter[s, s, s, s](nil), join.RightOuter[s, s, s, s](nil), join.FullOuter[s, s, s, s](nil),
		join.Semi[s, s, s, s](nil), join.Anti[s, s, s, s](nil), join.CoGroup[s, s, s, s](nil),
		join.Fold[s, s](nil, appendRow, giveFold), join.Fold[s, s](appendRow, nil, giveFold), join.Fold[s, s, s, s](appendRow, appendRow, nil),
	} {
		errorWith(t, errorOf(join.New(window.Tumbling{Size: 1}, rule, nil)), "was given a nil function")
	}
}

func TestMustPanicsWithTheError(t *testing.T) {
	defer func() {
		err, _ := recover().(error)
		errorWith(t, err, "Session.Gap")
	}()
	join.Must(join.New(window.Session{}, ruleNamed("inner"), nil))
}

func TestAJoinKeepsItsOwnOptions(t *testing.T) {
	opts := join.Options{MaxRows: 2, MaxKeys: 3}
	j := textJoinOf(window.AsOf{Tolerance: 1}, "semi", &opts)
	opts.MaxKeys = 4
	info := j.Info()
	if want := (join.Options{Filter: watermark.Strict(0), MaxRows: 2, MaxKeys: 3}); info.Options != want || opts.Filter != nil || info.Window != (window.AsOf{Tolerance: 1}) {
		t.Errorf("Info is %+v, and the caller's options %+v", info, opts)
	}
	sameAs(t, info.Types, map[string][]string{"left row": {"value: string"}, "right row": {"value: string"}})
}

func TestEveryWhereMustPass(t *testing.T) {
	some := ruleNamed("inner").Where(func(l, _ string) bool { return l != "x" })
	fewer := some.Where(func(_, r string) bool { return r != "X" })
	for want, rule := range map[int]textRule{2: some, 1: fewer} {
		r := newRig(t, join.Must(join.New(window.Interval{}, rule, nil)))
		r.accept(leftAt("a", 1, "x"), leftAt("a", 1, "y"), rightAt("a", 1, "Y"), rightAt("a", 1, "X"))
		r.advance(window.Max, []string{"a@1:yY", "a@1:yX"}[:want]...)
	}
}

func TestGroupsAndFoldsMayGiveNothing(t *testing.T) {
	both := join.CoGroup(func(_ textAt, l, r []string) (string, bool) { return "both", len(l) > 0 && len(r) > 0 })
	long := join.Fold(appendRow, appendRow, func(_ textAt, acc string) (string, bool) { return "both", len(acc) > 1 })
	for _, rule := range []textRule{both, long} {
		r := newRig(t, join.Must(join.New(window.Tumbling{Size: 10}, rule, nil)))
		r.accept(leftAt("a", 1, "x"), leftAt("b", 1, "y"), rightAt("b", 2, "Y"))
		r.advance(10, "b@9:both")
	}
}

func TestAZeroAccumulatorIsNoStateUnderDeadlineOnly(t *testing.T) {
	r := newRig(t, textJoinOf(window.Deadline{Wait: 5}, "fold", nil))
	r.accept(leftAt("a", 1, ""), leftAt("b", 1, ""), rightAt("b", 2, "Y"))
	r.advance(15, "b@10:Y")
	sameAs(t, r.Stats().Keys, 0)

	r = newRig(t, textJoinOf(window.Tumbling{Size: 10}, "fold", nil))
	r.accept(leftAt("a", 1, ""))
	r.advance(10, "a@9:")
}

// Each event deserves its verdict and every later one that it can.
func TestTheFirstVerdictThatAppliesIsGiven(t *testing.T) {
	open := watermark.FutureGuard(watermark.WhileOpen(0), 100)
	for name, c := range map[string]struct {
		filter watermark.Filter
		mark   window.Time
		event  textEvent
		want   join.Verdict
	}{
		"Max is outside, not future":     {open, 20, leftAt("a", window.Max, "x"), join.Outside},
		"Min is outside, not late":       {nil, 20, leftAt("a", window.Min, "x"), join.Outside},
		"the zero time after a drain":    {nil, window.Max, rightAt("a", window.At(time.Time{}), "X"), join.Outside},
		"future, and the span is closed": {open, 20, leftAt("a", 121, "x"), join.Future},
		"future and late by the filter":  {fixedFilter{admits: window.Span{Start: 9, End: 3}}, 0, leftAt("a", 5, "x"), join.Future},
		"late, and past the deadline":    {nil, 20, leftAt("a", 19, "x"), join.Late},
		"late by the join's own test":    {open, 15, rightAt("a", 14, "X"), join.Late},
		"late after a drain":             {open, window.Max, leftAt("a", 50, "x"), join.Late},
		"no span, with the store full":   {open, 20, leftAt("a", 120, "x"), join.Outside},
		"at the deadline":                {nil, 0, rightAt("a", 15, "X"), join.Outside},
		"only the store is full":         {nil, 0, rightAt("a", 14, "X"), join.Overflow},
		"behind, but its span is open":   {open, 20, rightAt("held", 1, "X"), join.Accepted},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, textJoinOf(window.Deadline{Wait: 5}, "fold", &join.Options{Filter: c.filter, MaxKeys: 1}))
			noError(t, errorOf(r.send(leftAt("held", 1, "h"))))
			noError(t, r.Advance(t.Context(), c.mark))
			before := r.Stats()
			r.expect(c.want, c.event)
			after := r.Stats()
			after.Left, after.Right = before.Left, before.Right
			sameAs(t, after, before)
		})
	}
}

func TestVerdictNames(t *testing.T) {
	got := fmt.Sprint(join.Verdict(0), join.Accepted, join.Late, join.Future, join.Outside, join.Overflow, join.Verdict(6))
	sameAs(t, got, "Verdict(0) accepted late future outside overflow Verdict(6)")
}

func TestAKeyThatEqualsNothingIsOutside(t *testing.T) {
	type key struct {
		Parts [1]any
		Size  float32
	}
	nan := math.NaN()
	checkOddKeys(t, 1.5, nan)
	checkOddKeys(t, key{[1]any{"a"}, 1}, key{Size: float32(nan)}, key{Parts: [1]any{nan}}, key{Parts: [1]any{[]int{1}}})
	checkOddKeys[any](t, nil, complex(nan, 0), map[int]int{}, func() {}, struct{ s []int }{}, [1]any{[]int{}})
}

func checkOddKeys[K comparable](t *testing.T, good K, odd ...K) {
	j := join.Must(join.New(window.Interval{}, join.Inner(func(_ join.At[K], l, r string) string { return l + r }), nil))
	r := join.NewRunner(j, discard)
	host := join.NewHost(j.NewStore(), new(watermark.Queue[K]), discard[K, string])
	for i, key := range odd {
		events := []join.Event[string, string, K]{{Key: key}, {Key: good}, {Key: key, Side: window.Right}}
		noError(t, r.Push(t.Context(), events))
		alone, err := r.Right(t.Context(), key, 0, "")
		noError(t, err)
		noError(t, j.OnTimer(t.Context(), host, key, 0))
		sameAs(t, []join.Verdict{events[0].Verdict, events[1].Verdict, events[2].Verdict, alone}, []join.Verdict{join.Outside, join.Accepted, join.Outside, join.Outside})
		if s := r.Stats(); s.Keys != 1 || s.Rows != i+1 {
			t.Errorf("after the key %v, Stats is %+v", key, s)
		}
	}
}

func TestAWindowThatBreaksItsContractIsAnError(t *testing.T) {
	span := window.Span{Start: 0, End: 10}
	for want, w := range map[string]fixedWindow{
		"gave 2 spans":              {shape: window.Relative, spans: []window.Span{span, span}},
		"which does not contain it": {shape: window.Buckets, spans: []window.Span{span, {Start: 6, End: 9}}},
	} {
		r := newRig(t, textJoinOf(w, "inner", nil))
		errorWith(t, errorOf(r.send(leftAt("a", 5, "x"))), want)
		sameAs(t, r.Stats().Keys, 0)
	}
}
