package join_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// These tests are about what a Runner holds, and about its parts keeping out of each other's way.

func TestKeysThatMatchLeaveNoTimers(t *testing.T) {
	for _, upper := range []time.Duration{window.Forever, 28 * 24 * time.Hour} {
		r := newRig(t, textJoinOf(window.Interval{Upper: upper}, "anti", nil))
		r.accept(leftAt("waits", 1, "x"))
		for i := range 10_000 {
			r.accept(leftAt("a", window.Time(i+1), "x"))
			r.advance(window.Time(i + 1))
			r.accept(rightAt("a", window.Time(i+1), "X"))
		}
		if s := r.Stats(); s.Timers > 2*s.Keys || s.Keys > 2 {
			t.Errorf("under an Upper of %v, %d keys have %d timers", upper, s.Keys, s.Timers)
		}
	}
	r := mute(textJoinOf(window.Interval{Upper: window.Forever}, "semi", nil))
	for i := range 10_000 {
		noError(t, r.Push(t.Context(), []textEvent{leftAt(strconv.Itoa(i), 1, "x"), rightAt(strconv.Itoa(i), 1, "X")}))
	}
	noError(t, r.Advance(t.Context(), 10))
	sameAs(t, [2]int{r.Stats().Keys, r.Stats().Timers}, [2]int{})
}

func TestABusySessionHasOneTimer(t *testing.T) {
	count := func(n *string, _ string) { *n = "some" }
	r := mute(join.Must(join.New(window.Session{Gap: 30 * time.Minute}, join.MergingFold(count, count, func(a, _ string) string { return a }, giveFold), nil)))
	for i := range 20_000 {
		noError(t, errorOf(r.Left(t.Context(), strconv.Itoa(i%10), window.Unix(int64(i)), "")))
		noError(t, r.Advance(t.Context(), window.Unix(int64(i))))
	}
	sameAs(t, [2]int{r.Stats().Keys, r.Stats().Timers}, [2]int{10, 10})
}

// The results of a closing session must reach emit as they are made, and not wait in memory for each other.
func TestASessionsPairsAreNotBuffered(t *testing.T) {
	const rows = 200
	made, emitted, most := 0, 0, 0
	j := join.Must(join.New(window.Session{Gap: 10}, join.Inner(func(textAt, string, string) string {
		made++
		return ""
	}), nil))
	emit := func(context.Context, textAt, string) error {
		most = max(most, made-emitted)
		emitted++
		return nil
	}
	for name, r := range map[string]*textRunner{"memory": join.NewRunner(j, emit), "a store": join.NewRunnerOn(j, j.NewStore(), emit)} {
		made, emitted, most = 0, 0, 0
		for range rows {
			noError(t, r.Push(t.Context(), []textEvent{leftAt("a", 1, ""), rightAt("a", 2, "")}))
		}
		noError(t, r.Drain(t.Context()))
		if emitted != rows*rows || most > 4096 {
			t.Errorf("%s: %d results, of which %d waited at once", name, emitted, most)
		}
	}
}

func TestLazyCleanUpTurnsNoKeyAway(t *testing.T) {
	w := window.Interval{Lower: -time.Hour, Upper: time.Hour}
	limited := textJoinOf(w, "inner", &join.Options{MaxKeys: 1})
	for _, r := range []*rig{newRig(t, limited), newRigOn(t, textJoinOf(w, "inner", nil), limited.NewStore())} {
		closes := window.Time(0).Add(time.Hour) + 1
		r.accept(leftAt("a", 0, "x"))
		r.advance(closes - 1)
		r.expect(join.Overflow, leftAt("b", closes, "y"))
		r.advance(closes)
		r.accept(leftAt("b", closes, "y"))
	}
}

func TestAStoreThatACrashLeftFullIsRefused(t *testing.T) {
	const cause = "store must be empty at the start"
	for _, j := range []*textJoin{tens("inner"), tens("fold"), textJoinOf(window.AsOf{Tolerance: 5}, "inner", nil), textJoinOf(window.Deadline{Wait: 5}, "fold", nil)} {
		for _, store := range []join.StateStore[string]{newLoggedStore(), j.NewStore()} {
			backend, crashed := new(memback.Backend), newRigOn(t, j, store)
			c := restoreRigs(t, backend, 0, crashed)
			crashed.accept(leftAt("a", 1, "x"))
			noError(t, c.Commit(t.Context(), 1))

			errorWith(t, errorOf(newRigOn(t, j, store).send(rightAt("a", 1, "X"))), cause)
			refused(t, backend, 0, cause, newRigOn(t, j, store).textRunner)
		}
	}
}

// A key that goes leaves a timer in the queue, and the next key gets its entry.
func TestATimerNeverReachesTheNextKeyOfItsEntry(t *testing.T) {
	r := newRig(t, textJoinOf(window.Interval{Lower: 1, Upper: 100}, "anti", nil))
	r.accept(leftAt("keeps the queue from being swept", 500, ""), leftAt("a", 1, "x"), rightAt("a", 2, "X"))
	r.advance(10)
	r.accept(leftAt("b", 50, "y"))
	r.advance(150)
	r.advance(151, "b@50:y")
}

func TestAHostKeepsClosedSpansClosed(t *testing.T) {
	var out transcript
	before, after := tens("left outer"), textJoinOf(window.Tumbling{Size: 10}, "left outer", &join.Options{Filter: watermark.Strict(100)})
	h := join.NewHost(before.NewStore(), new(watermark.Queue[string]), out.emit)
	h.Watermark = 10
	closed := before.Closed(h)

	restarted := join.NewHost(h.State, h.Timers, out.emit)
	restarted.Watermark = 10
	restarted.KeepClosed(closed)
	var verdicts []join.Verdict
	for _, at := range []window.Time{9, 10} {
		verdict, err := after.OnLeft(t.Context(), restarted, "a", at, "x")
		noError(t, err)
		verdicts = append(verdicts, verdict)
	}
	sameAs(t, verdicts, []join.Verdict{join.Late, join.Accepted})
	sameAs(t, after.Closed(restarted), closed)
}

func TestAHostKeepsClosedKeysClosedUnderALongerWait(t *testing.T) {
	var out transcript
	j := textJoinOf(window.Deadline{Wait: 15}, "left outer", nil)
	h := join.NewHost(j.NewStore(), new(watermark.Queue[string]), out.emit)
	h.Watermark = 25 // "a" has just closed, and "bb" has not
	for _, wait := range []time.Duration{20, 90} {
		closed := j.ClosedKeys(h)
		j, h = textJoinOf(window.Deadline{Wait: wait}, "left outer", nil), join.NewHost(j.NewStore(), h.Timers, out.emit)
		h.Watermark = 25
		h.KeepKeysClosed(closed)
		for key, want := range map[string]join.Verdict{"a": join.Late, "bb": join.Accepted} {
			verdict, err := j.OnLeft(t.Context(), h, key, 26, "x")
			noError(t, err)
			sameAs(t, verdict, want)
		}
	}
}

// Under a long window, rows must leave as steadily as they came. If they all left at once, that call would stall a join on a disk.
func TestLongWindowsAreCleanedUpSteadily(t *testing.T) {
	const month, step, keys = 28 * 24 * time.Hour, time.Minute, 100
	for _, w := range []window.Window{window.Interval{Lower: -month}, window.AsOf{Tolerance: month}} {
		r := mute(textJoinOf(w, "inner", nil))
		at := func(n int) window.Time { return window.Unix(1_700_000_000).Add(time.Duration(n) * step) }
		for n := range keys {
			noError(t, errorOf(r.Right(t.Context(), strconv.Itoa(n), at(n), "row")))
		}
		for n := range keys {
			noError(t, r.Advance(t.Context(), at(n+1).Add(month)))
			if got, want := r.Stats().Keys, keys-n-1; got != want {
				t.Fatalf("%T: %d keys are held a minute after key %d has closed, want %d", w, got, n, want)
			}
		}
	}
}
