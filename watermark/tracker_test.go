package watermark_test

import (
	"slices"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

func errorOf(_ bool, err error) error { return err }

func TestTrackerStepByStep(t *testing.T) {
	tracker, err := watermark.NewTracker(2, "a", "b")
	if err != nil {
		t.Fatal(err)
	}
	step := func(what string, err error, want window.Time) {
		t.Helper()
		if got := tracker.Watermark(); got != want || err != nil {
			t.Fatalf("%s: the watermark is %d, want %d; error %v", what, got, want, err)
		}
	}
	step("one has not spoken", errorOf(tracker.Observe("a", 20)), window.Min)
	step("both have spoken", errorOf(tracker.Observe("b", 10)), 8)
	step("the slower is idle", tracker.Idle("b"), 18)
	step("it wakes in the past", errorOf(tracker.Observe("b", 11)), 18)
	step("it holds the other back again", errorOf(tracker.Observe("a", 30)), 18)
	step("the faster is idle", tracker.Idle("a"), 18)
	step("all are idle", tracker.Idle("b"), 28)
	tracker.SetCeiling(40)
	step("a time past the ceiling", errorOf(tracker.Observe("a", 41)), 28)
	step("a time at the ceiling", errorOf(tracker.Observe("a", 40)), 38)
}

func TestTrackerRefusals(t *testing.T) {
	_, err := watermark.NewTracker(-1, "a")
	wantError(t, err, "disorder is -1ns")
	_, err = watermark.NewTracker[string](0)
	wantError(t, err, "at least one partition")
	_, err = watermark.NewTracker(0, "a", "b", "a")
	wantError(t, err, "partition a is declared twice")

	tracker, err := watermark.NewTracker(0, "a")
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, errorOf(tracker.Observe("z", 5)), "partition z was not declared")
	wantError(t, tracker.Idle("z"), "partition z was not declared")
	wantError(t, tracker.CaughtUp("z", time.Time{}), "partition z was not declared")
	wantError(t, tracker.Lagging("z"), "partition z was not declared")
	wantError(t, tracker.Remove("a", "z"), "partition z was not declared")
	wantError(t, tracker.Add("b", "a"), "partition a is declared twice")
	wantError(t, tracker.Lagging("b"), "partition b was not declared")
	wantError(t, tracker.SetIdleAfter(0), "must be positive")
	wantError(t, tracker.FollowClock(-1), "FollowClock is -1ns")
	wantError(t, tracker.FollowClock(0), "call SetIdleAfter first")
	if err := tracker.Idle("a"); err != nil || tracker.Watermark() != window.Min {
		t.Errorf("with no time observed the watermark is %d; error %v", tracker.Watermark(), err)
	}
}

func TestAZeroTrackerStaysAtMin(t *testing.T) {
	var tracker watermark.Tracker[string]
	wantError(t, errorOf(tracker.Observe("a", 5)), "was not declared")
	wantError(t, tracker.Add("a"), "not from NewTracker")
	tracker.Resume(map[string]window.Time{"a": 5})
	if _, ok := tracker.Slowest(); ok || tracker.Ahead(0) != nil || tracker.Remove() != nil {
		t.Error("it has a partition")
	}
	if got := tracker.Watermark(); got != window.Min {
		t.Errorf("the watermark is %v", got)
	}
}

// Two producers write an event every 10 ms, one of them 0.4 s behind the other. The reader is quick,
// so it finds each partition caught up after every event.
func TestAProducerThatIsBehindIsNotIdle(t *testing.T) {
	tracker, err := watermark.NewTracker(0, "hits", "clicks")
	must(err)
	must(tracker.SetIdleAfter(time.Second))
	must(tracker.FollowClock(time.Second))
	behind := map[string]time.Duration{"clicks": 400 * time.Millisecond}
	now := time.Unix(1000, 0)
	for range 1000 {
		now = now.Add(10 * time.Millisecond)
		for _, p := range []string{"hits", "clicks"} {
			at := window.At(now.Add(-behind[p]))
			if at < tracker.Watermark() {
				t.Fatalf("an event of %s at %v is behind the watermark %v", p, at, tracker.Watermark())
			}
			must(errorOf(tracker.Observe(p, at)))
			must(tracker.CaughtUp(p, now))
		}
	}
	if got, want := tracker.Watermark(), window.At(now.Add(-behind["clicks"])); got != want {
		t.Errorf("the watermark is %v, want %v", got, want)
	}
}

// One partition gives a hundred times more event time for each read than the other.
func TestPausingKeepsPartitionsTogether(t *testing.T) {
	const lead = 500
	step := map[string]window.Time{"sparse": 100, "dense": 1}
	tracker, err := watermark.NewTracker(10*lead, "sparse", "dense")
	must(err)
	at := map[string]window.Time{}
	for range 5000 {
		paused := tracker.Ahead(lead)
		for p := range step {
			if !slices.Contains(paused, p) {
				at[p] += step[p]
				must(errorOf(tracker.Observe(p, at[p])))
			}
		}
		if gap := at["sparse"] - at["dense"]; gap > lead+step["sparse"] {
			t.Fatalf("the sparse partition is %d ahead", gap)
		}
	}
	if at["dense"] != 5000 {
		t.Errorf("the dense partition was read %d times in 5000 rounds", at["dense"])
	}
}
