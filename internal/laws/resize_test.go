package laws

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A resize is a scenario whose sizes and grace change at a step. Its last step is a watermark that is past everything.
type resize struct {
	before, after oracle.Scenario
	step          int
	stateful      map[oracle.Key]bool // the keys that had state then
}

func drawResize(t *rapid.T, sc oracle.Scenario) *resize {
	r := &resize{before: sc, after: sc, step: rapid.IntRange(0, 4).Draw(t, "fifths")*len(sc.Steps)/5 + 1, stateful: map[oracle.Key]bool{}}
	r.after.Settings = oracle.Resized(sc).Draw(t, "new settings")
	past := window.Min
	for _, s := range sc.Steps {
		past = max(past, window.Time(s.Time), window.Time(s.Key.Anchor))
	}
	for _, sc := range []oracle.Scenario{r.before, r.after} {
		past = past.Add(reach(sc)).Add(reach(sc)).Add(time.Duration(sc.Grace)).Add(1)
	}
	r.after.Steps = append(slices.Clip(sc.Steps), oracle.Step{Watermark: true, Side: oracle.Both, Time: int64(past)})
	r.before.Steps = r.after.Steps
	return r
}

func (r *resize) noteState(store *liveStore) {
	for key := range store.values {
		r.stateful[key] = true
	}
}

// checkFreshKeys checks that the keys that had no state at the change behave as if the new settings had always held.
// It returns their results, and the oracle's in the same order.
func (r *resize) checkFreshKeys(t *rapid.T, run trace) (got, want []oracle.Result) {
	sc := r.after
	sc.Steps = slices.Clone(sc.Steps)
	for i := range sc.Steps {
		sc.Steps[i].Refused = i < r.step || r.stateful[sc.Steps[i].Key] || run.verdicts[i] != oracle.Accepted
	}
	plain := oracle.Solve(r.after).Verdicts
	for i := r.step; i < len(plain); i++ {
		// What had closed stays closed, even if the grace or the wait has grown.
		mayBeLate := r.after.Grace > r.before.Grace || r.deadlineHadPassed(sc.Steps[i].Key)
		if run.verdicts[i] != plain[i] && (run.verdicts[i] != oracle.Late || !mayBeLate) {
			t.Fatalf("step %d is %s, want %s", i, run.verdicts[i], plain[i])
		}
	}
	got = slices.DeleteFunc(slices.Clone(run.results), func(res oracle.Result) bool { return res.Step < r.step || r.stateful[res.Key] })
	return got, match(t, oracle.Solve(sc).Results, got)
}

// deadlineHadPassed reports whether a key had closed under a Deadline before the change.
func (r *resize) deadlineHadPassed(key oracle.Key) bool {
	if r.before.Kind != oracle.Deadline {
		return false
	}
	frontier := window.Time(oracle.Solve(r.before).Watermarks[r.step-1]).Sub(time.Duration(r.before.Grace))
	return window.Time(key.Anchor).Add(time.Duration(r.before.Size)) <= frontier
}

// checkNoneLost checks that every accepted left row is in a result, under the rules that report them all.
func (r *resize) checkNoneLost(t *rapid.T, run trace) {
	if rule := r.after.Rule; rule != oracle.LeftOuter && rule != oracle.FullOuter && rule != oracle.Aggregate && !rule.Groups() {
		return
	}
	for i, s := range r.after.Steps {
		reported := func(res oracle.Result) bool { return slices.Contains(res.Left, i) }
		if run.verdicts[i] == oracle.Accepted && s.Side == oracle.Left && !slices.ContainsFunc(run.results, reported) {
			t.Fatalf("step %d is in no result", i)
		}
	}
}

// restored plays the steps before the change on one Runner, and the rest on a restored one. Each may be on a disk.
func (r *resize) restored(t *rapid.T) trace {
	store := newLiveStore()
	newPlayer(t, r.before, build(t, r.before, limits{}), store).playTo(r.step)
	r.noteState(store)

	disk := memback.NewDisk(drawCache(t))
	p := &player{t: t, steps: withDrain(r.before)}
	run := func(sc oracle.Scenario, until int) {
		p.start(build(t, sc, limits{}), drawStore(t, sc).open())
		c, err := join.Restore(ctx, drawBackend(t, disk), new(int), p.runner)
		must(t, err)
		must(t, c.Commit(ctx, p.playTo(until).next()))
	}
	run(r.before, r.step)
	run(r.after, len(p.steps))
	checkOnlyTheManifest(t, disk)
	return p.trace
}

func TestResizeOnARestoredRunner(t *testing.T) { anyJoin(t, small, checkResize) }

func checkResize(t *rapid.T, sc oracle.Scenario) {
	r := drawResize(t, sc)
	run := r.restored(t)
	past, end := run.stats[len(sc.Steps)], run.stats[len(sc.Steps)+1]
	tooMuch := past.Keys+past.Rows+past.Timers > 0
	if r.after.KeepsRights() {
		tooMuch = past.Rows > past.Keys
	}
	if tooMuch && !r.after.KeepsLefts() || end.Keys+end.Rows+end.Timers > 0 {
		t.Fatalf("law 5: past everything Stats is %+v, and at the end %+v", past, end)
	}
	since := r.after
	since.Steps = since.Steps[r.step:]
	checkCounts(t, since, trace{run.verdicts[r.step:], run.stats, run.results[len(run.before(r.step).results):]})
	got, want := r.checkFreshKeys(t, run)
	checkPrompt(t, got, want)
	for _, res := range got {
		if res.Step > r.step && window.Time(res.Time) < run.stats[res.Step-1].OutputWatermark && !beyondLag(r.after, res.Time) {
			t.Fatalf("law 4: %+v is behind the output watermark", res)
		}
	}
	r.checkNoneLost(t, run)
}

// drawLongerGrace draws a change of nothing but the grace, which grows.
func drawLongerGrace(t *rapid.T, sc oracle.Scenario) *resize {
	r := drawResize(t, sc)
	r.after.Settings = sc.Settings
	r.after.Grace = int64(window.Time(sc.Grace).Add(time.Duration(rapid.IntRange(1, 50).Draw(t, "more grace"))))
	return r
}

// checkNothingReopened checks the results of the keys that are not in r.stateful, after the grace has grown. They must
// be those of a join with no grace, whose watermark is the furthest that the real watermark less the grace has been.
func (r *resize) checkNothingReopened(t *rapid.T, run trace) {
	model, marks := r.after, oracle.Solve(r.after).Watermarks
	model.Grace, model.Ahead, model.WhileOpen = 0, 0, true
	model.Steps = slices.Clone(model.Steps)
	for i, s := range model.Steps {
		grace := r.before.Grace
		if i >= r.step {
			grace = r.after.Grace
		}
		if s.Watermark {
			model.Steps[i].Side, model.Steps[i].Time = oracle.Both, int64(window.Time(marks[i]).Sub(time.Duration(grace)))
		}
		model.Steps[i].Refused = run.verdicts[i] != oracle.Accepted
	}
	want := oracle.Solve(model)
	for i, verdict := range want.Verdicts {
		if run.verdicts[i] == oracle.Accepted && verdict != oracle.Accepted {
			t.Fatalf("step %d was accepted, though the shorter grace had already made it %s", i, verdict)
		}
	}
	stateful := func(res oracle.Result) bool { return r.stateful[res.Key] }
	match(t, slices.DeleteFunc(want.Results, stateful), slices.DeleteFunc(run.results, stateful))
}

// With the same window and a longer grace, a span that has closed must not open again.
func TestALongerGraceReopensNothing(t *testing.T) {
	anyJoin(t, small, func(t *rapid.T, sc oracle.Scenario) {
		r := drawLongerGrace(t, sc)
		run := r.restored(t)
		clear(r.stateful) // a restored Runner sets its timers anew, so this holds for all keys
		r.checkNothingReopened(t, run)
	})
}

func TestAHostCanKeepSpansClosed(t *testing.T) {
	fewerChecks(t, 2)
	anyJoin(t, small, func(t *rapid.T, sc oracle.Scenario) {
		r, store := drawLongerGrace(t, sc), newLiveStore()
		h := newOwnHost(t, build(t, r.before, limits{}), store, habits{Grain: 1})
		for i, s := range withDrain(r.after) {
			if i == r.step {
				r.noteState(store)
				restarted := join.NewHost(h.host.State, h.host.Timers, h.host.Emit)
				restarted.Watermark = h.host.Watermark
				restarted.KeepClosed(h.join.Closed(h.host))
				restarted.KeepKeysClosed(h.join.ClosedKeys(h.host))
				h.host, h.join, h.resized = restarted, build(t, r.after, limits{}), r.stateful
			}
			h.play(s)
		}
		r.checkNothingReopened(t, h.trace)
	})
}

// unbounded reports whether a join may hold rows until the inputs end.
func unbounded(s oracle.Settings) bool { return s.KeepsRights() || s.KeepsLefts() }

func TestResizeWithTimersPending(t *testing.T) {
	anyJoin(t, small, func(t *rapid.T, sc oracle.Scenario) {
		r, store := drawResize(t, sc), newLiveStore()
		h := newOwnHost(t, build(t, r.before, limits{}), store, habits{Grain: 1})
		for i, s := range withDrain(r.after) {
			if i == r.step {
				r.noteState(store)
				h.join, h.resized = build(t, r.after, limits{}), r.stateful
			}
			h.play(s)
			if i == len(sc.Steps) && !unbounded(r.before.Settings) && !unbounded(r.after.Settings) && len(store.values)+len(h.pending) > 0 {
				t.Fatalf("law 5: past everything there are %d keys and the timers %v", len(store.values), h.pending)
			}
		}
		if len(store.values) > 0 && !unbounded(r.after.Settings) {
			t.Fatalf("law 5: %d keys outlive the last timer", len(store.values))
		}
		r.checkFreshKeys(t, h.trace)
		r.checkNoneLost(t, h.trace)
	})
}
