package laws

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
)

// A place keeps checkpoints from run to run.
type place struct {
	open func() state.Backend // for a new run, after a crash of the one before
	fail func(memback.Fault)  // says how the next commit ends
}

func memoryPlace(failer) place {
	b := new(memback.Backend)
	return place{func() state.Backend { return b }, func(f memback.Fault) { b.Fail = f }}
}

// A leg is some steps, and what happens after them.
type leg struct {
	Steps  int
	Commit bool
	Fault  memback.Fault
	Crash  bool
}

func drawLegs(t *rapid.T, steps int) []leg {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) leg {
		return leg{
			Steps:  rapid.IntRange(0, 4).Draw(t, "steps")*steps/12 + rapid.IntRange(0, 2).Draw(t, "more"),
			Commit: rapid.SampledFrom([]bool{true, true, true, false}).Draw(t, "commit"),
			Fault:  rapid.SampledFrom([]memback.Fault{memback.None, memback.None, memback.After, memback.Before}).Draw(t, "fault"),
			Crash:  rapid.Bool().Draw(t, "crash"),
		}
	}), 3, 8).Draw(t, "legs")
}

// A job is Runners that share a checkpoint, whose position is their next step.
type job struct {
	t            failer
	place        place
	store        storeKind
	joins        []*oracle.Join
	players      []*player
	unbroken     []trace // of runs that never stopped
	checkpointer *join.Checkpointer[int]
	possible     []int // the positions that a restart may find
}

func newJob(t failer, p place, store storeKind) *job {
	return &job{t: t, place: p, store: store, possible: []int{0}}
}

func (b *job) add(sc oracle.Scenario, l limits) {
	j := build(b.t, sc, l)
	unbroken := newPlayer(b.t, sc, j, nil).finish()
	checkLaws(b.t, sc, unbroken)
	b.joins, b.players, b.unbroken = append(b.joins, j), append(b.players, newPlayer(b.t, sc, j, nil)), append(b.unbroken, unbroken)
}

// restart replaces the Runners, and forgets what they gave after the restored position, as a sink would.
func (b *job) restart() {
	var parts []join.Part
	for i, p := range b.players {
		p.start(b.joins[i], b.store.open())
		parts = append(parts, p.runner)
	}
	position := 0
	var err error
	b.checkpointer, err = join.Restore(ctx, b.place.open(), &position, parts...)
	if must(b.t, err); !slices.Contains(b.possible, position) {
		b.t.Fatalf("restored the position %d, want one of %v", position, b.possible)
	}
	b.possible = []int{position}
	for _, p := range b.players {
		p.trace = p.before(position)
		if position > 0 {
			p.stats[position-1] = p.runner.Stats()
		}
	}
	b.compare()
}

func (tr trace) before(step int) trace {
	n := 0
	for n < len(tr.results) && tr.results[n].Step < step {
		n++
	}
	return trace{tr.verdicts[:step], tr.stats[:step], tr.results[:n]}
}

// compare checks that the Runners have so far done what those that never stopped did.
func (b *job) compare() {
	for i, p := range b.players {
		want := b.unbroken[i].before(p.next())
		how := fmt.Sprintf("under the rule %s, with restarts", b.joins[i].Info().Rule)
		sameRun(b.t, how, want, p.trace)
		for n, r := range p.results {
			if r.Step != want.results[n].Step {
				b.t.Fatalf("law 3: %s, %+v came at step %d", how, want.results[n], r.Step)
			}
		}
		for step, got := range p.stats {
			if w := want.stats[step]; got.Keys != w.Keys || got.Rows != w.Rows || got.OutputWatermark != w.OutputWatermark ||
				got.Left.Watermark != w.Left.Watermark || got.Right.Watermark != w.Right.Watermark || got.Timers > 0 && w.Timers == 0 {
				b.t.Fatalf("laws 4 and 5: %s, Stats after step %d is %+v, want %+v", how, step, got, w)
			}
		}
	}
}

// run plays the legs, then the rest, and restarts once more at the end.
func (b *job) run(legs []leg) {
	b.restart()
	for _, l := range append(legs, leg{Steps: len(b.players[0].steps), Commit: true, Crash: true}) {
		for _, p := range b.players {
			p.playTo(p.next() + l.Steps)
		}
		if b.compare(); l.Commit {
			b.commit(l.Fault)
		}
		if l.Crash {
			b.restart()
		}
	}
}

func (b *job) commit(fault memback.Fault) {
	position := b.players[0].next()
	b.place.fail(fault)
	switch err := b.checkpointer.Commit(ctx, position); {
	case err == nil:
		b.possible = []int{position}
	case fault == memback.None:
		b.t.Fatalf("commit at step %d: %v", position, err)
	default:
		b.possible = append(b.possible, position)
	}
}

// checkRestarts checks laws 1 to 5 on scenarios with the same steps, whose Runners share a checkpoint.
func checkRestarts(t *rapid.T, all []oracle.Scenario, p place) {
	b := newJob(t, p, drawStore(t, all[0]))
	limited := rapid.IntRange(0, 5).Draw(t, "limited") == 3
	for _, sc := range all {
		var l limits
		if limited {
			l = drawLimits(t, sc)
		}
		b.add(sc, l)
	}
	b.run(drawLegs(t, len(all[0].Steps)))
}

func TestRestartsChangeNothing(t *testing.T) {
	eachWindow(t, func(t *rapid.T, kind oracle.Kind) {
		checkRestarts(t, affordable(t, underEachRule(t, oracle.Scenarios, kind)), memoryPlace(t))
	})
}

// When a burst of keys has gone, the Runner renumbers those that stay. Their timers and uncommitted changes must follow.
func TestRestartAfterABurstOfKeys(t *testing.T) {
	const burst, stay = 5000, 100
	for _, c := range []oracle.Combination{{Kind: oracle.Deadline, Rule: oracle.Fold}, {Kind: oracle.Interval, Rule: oracle.FullOuter}} {
		sc := oracle.Scenario{Settings: oracle.Settings{Combination: c, Size: 10, Upper: 10}}
		add := func(side oracle.Side, i int) {
			start := int64(0)
			if i%(burst/stay) == 0 {
				start = 100 + int64(i%3)
			}
			sc.Steps = append(sc.Steps, oracle.Step{Side: side, Time: start + 1, Key: oracle.Key{Name: fmt.Sprint(i), Anchor: start}})
		}
		for i := range burst {
			add(oracle.Left, i)
		}
		for i := 0; i < burst; i += 2 * burst / stay {
			add(oracle.Right, i)
		}
		sc.Steps = append(sc.Steps, oracle.Step{Watermark: true, Side: oracle.Both, Time: 50})
		b := newJob(t, memoryPlace(t), "memory")
		b.add(sc, limits{})
		b.run([]leg{{Steps: burst, Commit: true}, {Steps: stay/2 + 1, Commit: true, Crash: true}})
	}
}
