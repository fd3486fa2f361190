package laws

import (
	"cmp"
	"context"
	"flag"
	"log"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

type (
	runner = join.Runner[oracle.Row, oracle.Row, oracle.Key, oracle.Result]
	event  = join.Event[oracle.Row, oracle.Row, oracle.Key]
	at     = join.At[oracle.Key]
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800)              // the heap is tiny, and the oracle makes much garbage
	if os.Getenv("RAPID_CHECKS") == "" { // each test draws this many scenarios for each window
		if err := flag.Set("rapid.checks", "40"); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

// A failer is a *testing.T or a *rapid.T.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("%v", err)
	}
}

var (
	ctx   = context.Background()
	kinds = oracle.Kinds()
)

type generator = func(oracle.Combination) *rapid.Generator[oracle.Scenario]

// underEachRule draws one scenario for a window, and returns it with each rule that the window takes.
func underEachRule(t *rapid.T, scenarios generator, kind oracle.Kind) []oracle.Scenario {
	drawn := scenarios(oracle.Combination{Kind: kind, Rule: oracle.Inner}).Draw(t, "scenario")
	var all []oracle.Scenario
	for _, c := range oracle.Combinations() {
		if c.Kind == kind {
			sc := drawn
			sc.Rule, sc.Where = c.Rule, sc.Where && !c.Rule.Groups()
			all = append(all, sc)
		}
	}
	return all
}

// fewerChecks divides the number of scenarios that rapid draws, for the rest of a slow test.
// It leaves at least 5, which -short reduces to 1.
func fewerChecks(t *testing.T, by int) {
	checks := flag.Lookup("rapid.checks").Value
	was := checks.String()
	n, err := strconv.Atoi(was)
	must(t, err)
	must(t, checks.Set(strconv.Itoa(max(n/by, 5))))
	t.Cleanup(func() { must(t, checks.Set(was)) })
}

func eachWindow(t *testing.T, property func(*rapid.T, oracle.Kind)) {
	for _, kind := range kinds {
		t.Run(string(kind), rapid.MakeCheck(func(t *rapid.T) { property(t, kind) }))
	}
}

// eachJoin checks a property for each window with each of its rules. A crowded scenario is slow, so it gets only one rule.
func eachJoin(t *testing.T, scenarios generator, property func(*rapid.T, oracle.Scenario)) {
	eachWindow(t, func(t *rapid.T, kind oracle.Kind) {
		for _, sc := range affordable(t, underEachRule(t, scenarios, kind)) {
			t.Log("rule:", sc.Rule)
			property(t, sc)
		}
	})
}

// anyJoin checks a property for each window, and draws the rule.
func anyJoin(t *testing.T, scenarios generator, property func(*rapid.T, oracle.Scenario)) {
	eachWindow(t, func(t *rapid.T, kind oracle.Kind) { property(t, oneOf(t, underEachRule(t, scenarios, kind))) })
}

func oneOf(t *rapid.T, all []oracle.Scenario) oracle.Scenario {
	sc := all[rapid.Uint16().Draw(t, "rule")%uint16(len(all))]
	t.Log("rule:", sc.Rule)
	return sc
}

func affordable(t *rapid.T, all []oracle.Scenario) []oracle.Scenario {
	if crowded(all[0]) {
		return []oracle.Scenario{oneOf(t, all)}
	}
	return all
}

// crowded reports whether sc is one of the scenarios with hundreds of events.
func crowded(sc oracle.Scenario) bool { return len(sc.Steps) >= 100 }

// small is oracle.Scenarios without the crowded ones.
func small(c oracle.Combination) *rapid.Generator[oracle.Scenario] {
	return oracle.Scenarios(c).Filter(func(sc oracle.Scenario) bool { return !crowded(sc) })
}

type limits struct{ MaxRows, MaxKeys int }

func drawLimits(t *rapid.T, sc oracle.Scenario) limits {
	l := limits{MaxKeys: rapid.IntRange(0, 2).Draw(t, "MaxKeys")}
	if sc.Rule != oracle.Fold {
		l.MaxRows = rapid.IntRange(0, 9).Draw(t, "MaxRows")
	}
	return l
}

// seldomLimits is drawLimits about one time in six, and no limits otherwise.
func seldomLimits(t *rapid.T, sc oracle.Scenario) limits {
	if rapid.IntRange(0, 5).Draw(t, "limited") != 3 {
		return limits{}
	}
	return drawLimits(t, sc)
}

func windowOf(sc oracle.Scenario) window.Window { return cmp.Or(sc.OwnWindow, sc.Window()) }

func build(t failer, sc oracle.Scenario, l limits) *oracle.Join {
	j, err := join.New(windowOf(sc), sc.JoinRule(), &join.Options{Filter: cmp.Or(sc.OwnFilter, sc.Filter()), MaxRows: l.MaxRows, MaxKeys: l.MaxKeys, FollowStream: sc.FollowStream})
	must(t, err)
	return j
}

// withDrain returns the scenario's steps, and the drain that follows them.
func withDrain(sc oracle.Scenario) []oracle.Step {
	return append(slices.Clip(sc.Steps), oracle.Step{Watermark: true, Side: oracle.Both, Time: oracle.Max})
}

func eventOf(i int, s oracle.Step) event {
	e := event{Key: s.Key, Time: window.Time(s.Time), Side: window.Side(s.Side)}
	if row := (oracle.Row{ID: i, Tag: s.Tag}); s.Side == oracle.Left {
		e.Left = row
	} else {
		e.Right = row
	}
	return e
}

// A trace is what a run has shown so far.
type trace struct {
	verdicts []string     // after each step
	stats    []join.Stats // likewise
	results  []oracle.Result
}

// A player plays steps through a Runner, and keeps the trace.
type player struct {
	trace
	t         failer
	steps     []oracle.Step
	runner    *runner
	output    window.Time // the output watermark before the call in progress
	ownTimers bool        // start gives the Runner a listQueue
}

// newPlayer uses the memory store if store is nil.
func newPlayer(t failer, sc oracle.Scenario, j *oracle.Join, store join.StateStore[oracle.Key]) *player {
	p := &player{t: t, steps: withDrain(sc)}
	p.start(j, store)
	return p
}

// start gives the player a fresh Runner, and keeps the trace so far.
func (p *player) start(j *oracle.Join, store join.StateStore[oracle.Key]) {
	switch {
	case p.ownTimers:
		p.runner = join.NewRunnerWith(j, join.RunnerOptions[oracle.Key]{Store: store, Timers: new(listQueue)}, p.emit)
	case store == nil:
		p.runner = join.NewRunner(j, p.emit)
	default:
		p.runner = join.NewRunnerOn(j, store, p.emit)
	}
}

func (p *player) emit(_ context.Context, a at, r oracle.Result) error {
	if want := (at{Key: r.Key, Time: window.Time(r.Time), Span: window.Span{Start: window.Time(r.Start), End: window.Time(r.End)}}); a != want {
		p.t.Fatalf("emit was given %+v, and the rule %+v", a, want)
	}
	if now := p.runner.OutputWatermark(); now != p.output {
		p.t.Fatalf("law 4: the output watermark moved from %d to %d before %+v was out", p.output, now, r)
	}
	r.Step = p.next()
	p.results = append(p.results, r)
	return nil
}

func (p *player) next() int { return len(p.verdicts) }

// playTo makes one call for each step before the nth.
func (p *player) playTo(n int) *player {
	for p.next() < min(n, len(p.steps)) {
		p.output = p.runner.OutputWatermark()
		verdict, err := play(p.runner, p.next(), p.steps[p.next()])
		must(p.t, err)
		p.verdicts, p.stats = append(p.verdicts, verdict), append(p.stats, p.runner.Stats())
	}
	return p
}

func (p *player) finish() trace { return p.playTo(len(p.steps)).trace }

// play gives a Runner the ith step, and returns its verdict if it is an event.
func play[Out any](r *join.Runner[oracle.Row, oracle.Row, oracle.Key, Out], i int, s oracle.Step) (string, error) {
	switch e := eventOf(i, s); {
	case s.Watermark && s.Side != oracle.Both:
		return "", r.AdvanceSide(ctx, e.Side, e.Time)
	case s.Watermark && s.Time == oracle.Max:
		return "", r.Drain(ctx)
	case s.Watermark:
		return "", r.Advance(ctx, e.Time)
	case s.Side == oracle.Left:
		v, err := r.Left(ctx, e.Key, e.Time, e.Left)
		return v.String(), err
	default:
		v, err := r.Right(ctx, e.Key, e.Time, e.Right)
		return v.String(), err
	}
}

// push is like finish, but gives all the events between two watermarks to one call of Push.
// The results of that call carry the step of its first event, and the trace has no Stats for events.
func (p *player) push() trace {
	for p.next() < len(p.steps) {
		var events []event
		for i := p.next(); !p.steps[i].Watermark; i++ {
			events = append(events, eventOf(i, p.steps[i]))
		}
		p.output = p.runner.OutputWatermark()
		must(p.t, p.runner.Push(ctx, events))
		for _, e := range events {
			p.verdicts = append(p.verdicts, e.Verdict.String())
		}
		p.playTo(p.next() + 1)
	}
	return p.trace
}
