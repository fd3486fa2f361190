package join_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// everywhere returns Runners whose state is in memory, in a user's store and on a disk.
func everywhere(t *testing.T, j *textJoin) []*rig {
	onDisk := newRig(t, j)
	restoreParts(t, memback.NewDisk(2000), onDisk)
	return []*rig{newRig(t, j), newRigOn(t, j, newLoggedStore()), onDisk}
}

func TestUsageFindsTheHotKeys(t *testing.T) {
	for _, r := range everywhere(t, tens("anti")) {
		for i := range 100 {
			r.accept(leftAt(strconv.Itoa(i), 1, "x"), leftAt("hot", 1, "x"), leftAt([]string{"warm", "hot", "hot"}[i%3], 1, "x"))
		}
		top, err := r.Usage(t.Context(), 2)
		noError(t, err)
		sameAs(t, []string{top.Largest[0].Key, top.Largest[1].Key}, []string{"hot", "warm"})
		all, err := r.Usage(t.Context(), 1000)
		noError(t, err)
		sum := int64(0)
		for _, k := range all.Largest {
			sum += k.Bytes
		}
		sameAs(t, []int64{int64(len(all.Largest)), sum}, []int64{102, top.Bytes})
		errorWith(t, errorOf(r.Usage(t.Context(), -1)), "cannot list -1 keys")
		noError(t, r.Drain(t.Context()))
		sameAs(t, len(r.lines), 300)
	}
}

func TestInspectSaysWhatAKeyWaitsFor(t *testing.T) {
	type held = join.Held[string]
	for _, c := range []struct {
		window      window.Window
		rule        string
		left, right []held
		due         window.Time
		text        string
	}{
		{
			window.Interval{Upper: 10}, "left outer", []held{{"x", 12, window.Span{Start: 12, End: 23}, 23}}, []held{{"X", 8, window.Span{Start: -2, End: 9}, 9}}, 23,
			"holds 1 left and 1 right rows, and waits for the watermark to reach 1970-01-01T00:00:00.000000023Z: the right input has 18ns to go",
		},
		{
			window.Tumbling{Size: 10}, "inner", []held{{"x", 12, window.Span{Start: 10, End: 20}, 20}}, []held{{"X", 8, window.Span{End: 10}, 10}}, 10,
			"holds 1 left and 1 right rows, and waits for a partner: only a new event can give a result",
		},
		{window.Hopping{Size: 20, Step: 10}, "anti", []held{{"x", 12, window.Span{Start: 10, End: 30}, 30}}, []held{{"X", 8, window.Span{End: 20}, 20}}, 20, ""},
		{window.Session{Gap: 10}, "inner", []held{{"x", 12, window.Span{Start: 8, End: 22}, 22}}, []held{{"X", 8, window.Span{Start: 8, End: 22}, 22}}, 22, ""},
		{window.AsOf{Tolerance: 10}, "inner", []held{{"x", 12, window.Span{Start: 2, End: 13}, 13}}, []held{{"X", 8, window.Span{Start: 8, End: 19}, 19}}, 13, ""},
		{window.Tumbling{Size: 10}, "fold", nil, nil, 10, ""},
		{window.Deadline{Wait: 5}, "fold", nil, nil, 15, ""},
	} {
		for _, r := range everywhere(t, textJoinOf(c.window, c.rule, nil)) {
			r.accept(leftAt("a", 12, "x"), rightAt("a", 8, "X"))
			noError(t, r.AdvanceSide(t.Context(), window.Left, 100))
			noError(t, r.AdvanceSide(t.Context(), window.Right, 5))
			before := r.Stats()
			got, err := r.Inspect(t.Context(), "a")
			noError(t, err)
			sameAs(t, [][]held{got.Left, got.Right}, [][]held{c.left, c.right})
			sameAs(t, got.Due, c.due)
			sameAs(t, got.Waits, []join.Wait{{Side: window.Right, Watermark: 5}})
			sameAs(t, len(got.Folds) > 0, c.rule == "fold")
			if c.text != "" {
				sameAs(t, got.String(), c.text)
			}
			got, err = r.Inspect(t.Context(), "unknown")
			noError(t, err)
			sameAs(t, got.String(), "holds nothing: none of its events was accepted, or all have closed")
			sameAs(t, [2]int{r.Stats().Keys, r.Stats().Rows}, [2]int{before.Keys, before.Rows})
		}
	}
}

func TestLatenessSaysWhatGraceWouldHaveDone(t *testing.T) {
	j := tens("inner")
	rapid.Check(t, func(rt *rapid.T) {
		r := mute(j)
		noError(t, r.Advance(t.Context(), 0))
		behind := rapid.SliceOfN(rapid.Int64Range(1, int64(window.Forever)), 1, 50).Draw(rt, "behind")
		for _, d := range behind {
			noError(t, errorOf(r.Right(t.Context(), "a", window.Time(-d), "")))
		}
		slices.Sort(behind)
		n := rapid.IntRange(1, len(behind)).Draw(rt, "saved")
		got, want := r.Lateness(window.Right), time.Duration(behind[n-1])
		q := got.Quantile((float64(n) - 0.5) / float64(len(behind)))
		if q < want || q-want > want/4 || got.Count != int64(len(behind)) || int64(got.Max) != slices.Max(behind) || r.Lateness(window.Left).Quantile(1) != 0 {
			rt.Fatalf("the quantile is %d, want %d; Count %d, Max %d", q, want, got.Count, got.Max)
		}
	})
}
