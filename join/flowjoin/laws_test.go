package flowjoin_test

import (
	"bytes"
	"flag"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"testing"
	"time"

	"go.ytsaurus.tech/yt/go/yson"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join/flowjoin"
)

// forEachCombination checks a property for all windows and rules, which share what -rapid.checks allows a few properties.
func forEachCombination(t *testing.T, share int, property func(*rapid.T, oracle.Scenario, place)) {
	checks := flag.Lookup("rapid.checks").Value
	all := checks.String()
	must(0, checks.Set(strconv.Itoa(1+must(strconv.Atoi(all))/share)))
	defer func() { must(0, checks.Set(all)) }()
	for _, c := range oracle.Combinations() {
		places := []place{internal, column}
		if c == (oracle.Combination{Kind: oracle.Deadline, Rule: oracle.Fold}) {
			places = append(places, rows)
		}
		for _, p := range places {
			t.Run(fmt.Sprint(c, " in ", p.name), func(t *testing.T) {
				rapid.Check(t, func(t *rapid.T) { property(t, oracle.InSeconds(c).Draw(t, "scenario"), p) })
			})
		}
	}
}

// A play is a scenario on the simulated worker. The event of step i is known to the join as 2i+1.
type play struct {
	*flowsim.Worker
	steps map[string]int // by message id
}

type lawRow struct {
	oracle.Key
	oracle.Row
}

// newPlay starts a job that takes the first of the settings, until its parameter names another.
func newPlay(t *rapid.T, p place, settings ...oracle.Settings) play {
	fn := must(newFunction(p, flowjoin.Param("settings", func(i int) (*oracle.Join, error) { return oracle.Build(settings[i]) })))
	c := withFaults(t, config(oracle.Key{}, lawRow{}, lawRow{}, oracle.Result{}, oracle.IDs{}))
	c.Spec.Parameters["settings"] = yson.RawValue("0")
	computation := flow.NewBatchComputation("join", fn)
	if rapid.IntRange(0, 7).Draw(t, "by row") == 5 {
		computation = flow.NewRowComputation("join", fn)
	}
	return play{must(flowsim.New(computation, c)), map[string]int{}}
}

// send sends the steps from one index up to another.
func (p play) send(steps []oracle.Step, from, to int) {
	inputs := map[oracle.Side][]string{oracle.Left: {"left"}, oracle.Right: {"right"}}
	for i := from; i < to; i++ {
		s := steps[i]
		if seconds := uint64(s.Time / oracle.Second); s.Watermark {
			p.Advance(seconds, inputs[s.Side]...)
		} else {
			p.steps[p.Send(inputs[s.Side][0], seconds, lawRow{s.Key, oracle.Row{ID: 2*i + 1, Tag: s.Tag}})] = i
		}
	}
}

func nanoseconds(watermark uint64) int64 {
	switch watermark {
	case 0:
		return oracle.Min
	case flowsim.LastSecond:
		return oracle.Max
	}
	return int64(watermark) * oracle.Second
}

func wholeSeconds(t int64) uint64 { return uint64(min(max(t/oracle.Second, 1), oracle.LastSecond)) }

// solve asks the oracle about each key apart, with every event behind the watermark that its batch had.
func (p play) solve(sc oracle.Scenario) (results []oracle.Result, rejected map[string]string) {
	byKey := map[oracle.Key][]oracle.Step{}
	for _, c := range p.Commits {
		for _, m := range c.Messages {
			i := p.steps[m.ID]
			key := sc.Steps[i].Key
			if byKey[key] == nil {
				byKey[key] = slices.Repeat([]oracle.Step{{Watermark: true, Time: oracle.Min}}, 2*len(sc.Steps))
			}
			watermark := c.Watermark
			if sc.Kind == oracle.Lookup {
				watermark = c.Watermarks["left"]
			}
			byKey[key][2*i], byKey[key][2*i+1] = oracle.Step{Watermark: true, Side: oracle.Both, Time: nanoseconds(watermark)}, sc.Steps[i]
		}
	}
	solutions, rejected := map[oracle.Key]oracle.Solution{}, map[string]string{}
	for key, steps := range byKey {
		solutions[key] = oracle.Solve(oracle.Scenario{Settings: sc.Settings, Steps: steps})
		results = append(results, solutions[key].Results...)
	}
	for id, i := range p.steps {
		if v := solutions[sc.Steps[i].Key].Verdicts[2*i+1]; v != oracle.Accepted {
			rejected[id] = v
		}
	}
	slices.SortFunc(results, oracle.Compare)
	return results, rejected
}

// leavesNothing moves the watermark a little past all spans, and then to the end of time.
func (p play) leavesNothing(t *rapid.T, at place, steps []oracle.Step, settings ...oracle.Settings) {
	var latest, reach int64
	for _, s := range steps {
		latest = max(latest, s.Time, s.Key.Anchor)
	}
	keepsRights, keepsLefts := false, false
	for _, s := range settings {
		keepsRights, keepsLefts = keepsRights || s.KeepsRights(), keepsLefts || s.KeepsLefts()
		reach = max(reach, 2*s.Reach()+s.Grace) // a clean-up may be late by the window's reach
	}
	for _, watermark := range []uint64{wholeSeconds(latest + reach + 2*oracle.Second), flowsim.LastSecond} {
		p.Advance(watermark)
		run(t, p.Worker)
		same(t, len(p.Pending()), 0)
		same(t, p.OutputWatermark(), watermark)
		for _, s := range p.State(at.name) {
			if !keepsLefts && (!keepsRights || len(settings) == 1 && rowsIn(s.Data, flow.Cells(s.Row)["blob"]) != 1) {
				t.Fatalf("at %d a key is left with %q %q", watermark, s.Data, flow.Cells(s.Row))
			}
		}
	}
}

// rowsIn counts the rows in a key's blob, which is in raw state or else in a cell. Each row is a struct, and no
// other part of a blob but its checksum can have the two bytes that end one.
func rowsIn(blob []byte, cell any) int {
	if cell != nil {
		blob = fmt.Appendf(nil, "%s", cell)
	}
	return bytes.Count(blob[:len(blob)-crc32.Size], []byte(";}"))
}

// Whatever the batches and whatever happens to timers, the results are the batch join of the accepted events, each
// once and none before its span has closed. None is behind its timer's hold, or behind the output watermark by more
// than the grace and the lag. In the end nothing is left.
func TestLaws(t *testing.T) {
	forEachCombination(t, 20, func(t *rapid.T, sc oracle.Scenario, at place) {
		p := newPlay(t, at, sc.Settings)
		p.send(sc.Steps, 0, len(sc.Steps))
		p.leavesNothing(t, at, sc.Steps, sc.Settings)
		want, rejected := p.solve(sc)
		same(t, verdicts(p.Worker), rejected)

		type slot struct {
			key     string
			trigger uint64
		}
		holds := map[slot]uint64{}
		var got []oracle.Result
		for _, c := range p.Commits {
			for _, g := range c.Groups {
				for _, m := range g.Messages {
					if m.StreamID != "out" {
						continue
					}
					var r oracle.Result
					must(0, m.Payload.ConvertTo(&r))
					i, found := slices.BinarySearchFunc(want, r, oracle.Compare)
					parent := slices.IndexFunc(c.Timers, func(t flow.Timer) bool { return t.ID == g.Parents[0] })
					switch {
					case !found:
						t.Fatalf("%+v is no result of the accepted events", r)
					case m.EventTimestamp != min(wholeSeconds(r.Time), flowsim.LastSecond-1):
						t.Fatalf("%+v has the time %d", r, m.EventTimestamp)
					case nanoseconds(c.Watermark) < want[i].Closes:
						t.Fatalf("%+v came at the watermark %d", want[i], c.Watermark)
					case m.EventTimestamp+uint64(sc.Grace/oracle.Second+sc.Lag()/oracle.Second) < c.Hold:
						t.Fatalf("%+v is too far behind the output watermark %d", r, c.Hold)
					case want[i].Closes == oracle.Max:
						// A row that waits for ever has no timer. It closes only if another one fires at the end of Flow's time.
					case parent >= 0 && m.EventTimestamp < holds[slot{flow.Identity(c.Timers[parent].Key), c.Timers[parent].TriggerTimestamp}]:
						t.Fatalf("%+v is behind the hold of its timer %+v", r, c.Timers[parent])
					}
					got = append(got, r)
				}
			}
			for _, timer := range c.Set {
				s := slot{flow.Identity(timer.Key), timer.TriggerTimestamp}
				if hold, ok := holds[s]; !ok || timer.EventTimestamp < hold {
					holds[s] = timer.EventTimestamp
				}
			}
		}
		sameResults(t, got, want)
	})
}

func TestNothingIsLeftAfterANewSize(t *testing.T) {
	forEachCombination(t, 100, func(t *rapid.T, sc oracle.Scenario, at place) {
		resized, cut := oracle.Resized(sc).Draw(t, "resized"), rapid.IntRange(0, len(sc.Steps)).Draw(t, "cut")
		p := newPlay(t, at, sc.Settings, resized)
		p.send(sc.Steps, 0, cut)
		run(t, p.Worker)
		p.Spec.Parameters = flow.Parameters{"settings": yson.RawValue("1")}
		p.send(sc.Steps, cut, len(sc.Steps))
		p.leavesNothing(t, at, sc.Steps, sc.Settings, resized)
	})
}

// After a release that shortens the grace, or that lengthens it and sets NoGraceUntil, the results are still the batch join of the accepted events.
func TestNewGrace(t *testing.T) {
	forEachCombination(t, 100, func(t *rapid.T, sc oracle.Scenario, at place) {
		if sc.Kind == oracle.Table || sc.Kind == oracle.Lookup {
			return // its results depend on when versions arrive, which a batch join does not know
		}
		changed, cut := sc.Settings, rapid.IntRange(0, len(sc.Steps)).Draw(t, "cut")
		changed.Grace = max(0, sc.Grace+rapid.Int64Range(-5, 10).Draw(t, "change")*oracle.Second)
		p := newPlay(t, at, sc.Settings)
		p.send(sc.Steps, 0, cut)
		run(t, p.Worker)

		fn := must(newFunction(at, flowjoin.Fixed(must(oracle.Build(changed)))))
		var latest int64
		for _, s := range sc.Steps[:cut] {
			latest = max(latest, s.Time, s.Key.Anchor)
		}
		if changed.Grace > sc.Grace {
			fn.NoGraceUntil = time.Unix(0, latest+2*sc.Reach()+sc.Grace+oracle.Second)
		}
		p.Computation = flow.NewBatchComputation("join", fn)
		p.send(sc.Steps, cut, len(sc.Steps))
		p.Advance(flowsim.LastSecond)
		run(t, p.Worker)

		accepted := oracle.Scenario{Settings: changed, Steps: slices.Repeat([]oracle.Step{{Watermark: true, Time: oracle.Min}}, 2*len(sc.Steps))}
		rejected := verdicts(p.Worker)
		for id, i := range p.steps {
			if rejected[id] == "" {
				accepted.Steps[2*i+1] = sc.Steps[i]
			}
		}
		sameResults(t, outputs[oracle.Result](p.Worker, "out"), oracle.Solve(accepted).Results)
	})
}

// sameResults lets a result be missing if it waits for the end of the inputs, because no timer is set for that.
func sameResults(t *rapid.T, got, want []oracle.Result) {
	slices.SortFunc(got, oracle.Compare)
	slices.SortFunc(want, oracle.Compare)
	want = slices.DeleteFunc(want, func(r oracle.Result) bool {
		_, found := slices.BinarySearchFunc(got, r, oracle.Compare)
		return r.Closes == oracle.Max && !found
	})
	if !slices.EqualFunc(got, want, func(a, b oracle.Result) bool { return oracle.Compare(a, b) == 0 }) {
		t.Fatalf("got %d results\n%+v\nwant %d\n%+v", len(got), got, len(want), want)
	}
}
