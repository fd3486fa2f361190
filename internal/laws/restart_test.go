package laws

import (
	"fmt"
	"iter"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// A place keeps checkpoints from run to run.
type place struct {
	open func() state.Backend // returns the backend for a new run, as after a crash of the one before
	fail func(memback.Fault)  // says how the next commit ends
	// with, if set, is given to Snapshot.WriteWith, and stores the records in place of the backend.
	with func(iter.Seq2[state.Record, error]) error
}

func memoryPlace(failer) place {
	b := new(memback.Backend)
	return place{open: func() state.Backend { return b }, fail: func(f memback.Fault) { b.Fail = f }}
}

// A leg is some steps, and what happens after them.
type leg struct {
	Steps   int
	Commit  string // one of the ways below, or empty for none
	During  int    // how many more steps are played after Prepare
	Fault   memback.Fault
	Crash   bool
	Inspect bool // before the commit, look into every key
}

// The ways to commit.
const (
	atOnce    = "at once"   // Checkpointer.Commit
	later     = "later"     // Prepare, more steps, and then Write
	meanwhile = "meanwhile" // Prepare, and then Write on another goroutine during more steps
	abandoned = "abandoned" // Prepare, and no Write
)

func drawLegs(t *rapid.T, steps int) []leg {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) leg {
		return leg{
			Steps:   rapid.IntRange(0, 4).Draw(t, "steps")*steps/12 + rapid.IntRange(0, 2).Draw(t, "more"),
			Commit:  rapid.SampledFrom([]string{atOnce, later, atOnce, meanwhile, abandoned, ""}).Draw(t, "commit"),
			During:  rapid.IntRange(0, 2).Draw(t, "during")*steps/12 + 1,
			Fault:   rapid.SampledFrom([]memback.Fault{memback.None, memback.None, memback.After, memback.Before}).Draw(t, "fault"),
			Crash:   rapid.Bool().Draw(t, "crash"),
			Inspect: rapid.IntRange(0, 3).Draw(t, "inspect") == 2,
		}
	}), 3, 8).Draw(t, "legs")
}

// A job is several Runners that play the same steps and share a checkpoint. Its position is their next step.
type job struct {
	t            failer
	place        place
	stores       []storeKind // each run takes the next, in a circle
	runs         int
	joins        []*oracle.Join
	players      []*player
	unbroken     []trace // of runs that never stopped
	checkpointer *join.Checkpointer[int]
	loose        bool  // the run is or was on a disk, where Stats counts each loose row as a key
	possible     []int // the positions that a restart may find
}

func newJob(t failer, p place, stores ...storeKind) *job {
	return &job{t: t, place: p, stores: stores, possible: []int{0}}
}

// add gives the job one more Runner, and returns its player.
func (b *job) add(sc oracle.Scenario, l limits) *player {
	j := build(b.t, sc, l)
	unbroken := newPlayer(b.t, sc, j, nil).finish()
	if len(sc.Steps) < 2000 { // the oracle's loops are too slow for more
		checkLaws(b.t, sc, unbroken)
	}
	b.joins, b.players, b.unbroken = append(b.joins, j), append(b.players, newPlayer(b.t, sc, j, nil)), append(b.unbroken, unbroken)
	return b.players[len(b.players)-1]
}

// restart replaces the Runners, and forgets what they gave after the restored position, as a sink would.
func (b *job) restart() {
	var parts []join.Part
	for i, p := range b.players {
		p.start(b.joins[i], b.stores[b.runs%len(b.stores)].open())
		parts = append(parts, p.runner)
	}
	b.runs++
	position := 0
	var err error
	backend := b.place.open()
	_, onDisk := backend.(state.Disk)
	b.loose = b.loose || onDisk
	b.checkpointer, err = join.Restore(ctx, backend, &position, parts...)
	must(b.t, err)
	if !slices.Contains(b.possible, position) {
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

// before returns the part of the trace that came before a step.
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
			checkTimers(b.t, step, got)
			w := want.stats[step]
			if b.loose && countsLooseRows(got, w.Keys) {
				got.Keys = w.Keys
			}
			if got.Keys != w.Keys || got.Rows != w.Rows || got.OutputWatermark != w.OutputWatermark ||
				got.Left.Watermark != w.Left.Watermark || got.Right.Watermark != w.Right.Watermark {
				b.t.Fatalf("laws 4 and 5: %s, Stats after step %d is %+v, want %+v", how, step, got, w)
			}
		}
	}
}

// run plays the legs and then the rest of the steps, and restarts once more at the end.
func (b *job) run(legs []leg) {
	b.restart()
	for _, l := range append(legs, leg{Steps: len(b.players[0].steps), Commit: atOnce, Crash: true}) {
		b.play(l.Steps)
		if l.Inspect {
			b.inspect()
		}
		if l.Commit != "" {
			b.commit(l)
		}
		if l.Crash {
			b.restart()
		}
	}
	checkOnlyTheManifest(b.t, b.place.open())
}

// checkOnlyTheManifest checks law 5 on a backend, after a drain has been committed.
func checkOnlyTheManifest(t failer, backend state.Backend) {
	var keys []string
	must(t, backend.Load(ctx, func(r state.Record) error {
		keys = append(keys, string(r.Key))
		return nil
	}))
	if len(keys) != 1 {
		t.Fatalf("law 5: after the drain the backend has the records %q, want only the manifest", keys)
	}
}

func (b *job) play(steps int) {
	for _, p := range b.players {
		p.playTo(p.next() + steps)
	}
	b.compare()
}

// inspect checks that Inspect and Usage find what Stats counts. The comparison that follows shows that they changed nothing.
func (b *job) inspect() {
	for i, p := range b.players {
		var keys, rows int
		seen := map[oracle.Key]bool{}
		for _, s := range p.steps {
			if seen[s.Key] {
				continue
			}
			seen[s.Key] = true
			held, err := p.runner.Inspect(ctx, s.Key)
			must(b.t, err)
			keys += min(held.LeftRows+held.RightRows+len(held.Folds), 1)
			rows += held.LeftRows + held.RightRows
		}
		usage, err := p.runner.Usage(ctx, len(seen))
		must(b.t, err)
		stats := p.runner.Stats()
		// Under Hopping, Inspect shows a row once, and Stats counts it for each span in which it can still give a result.
		_, hopping := b.joins[i].Info().Window.(window.Hopping)
		if keys != stats.Keys || len(usage.Largest) != stats.Keys || rows != stats.Rows && !hopping {
			b.t.Fatalf("Inspect finds %d keys and %d rows, and Usage %d keys, but Stats is %+v", keys, rows, len(usage.Largest), stats)
		}
	}
}

func (b *job) commit(l leg) {
	position := b.players[0].next()
	b.place.fail(l.Fault)
	if l.Commit == atOnce && b.place.with == nil {
		b.committed(position, l.Fault, b.checkpointer.Commit(ctx, position))
		return
	}
	snapshot, err := b.checkpointer.Prepare(ctx, position)
	must(b.t, err)
	write := func() error {
		if b.place.with != nil {
			return snapshot.WriteWith(ctx, b.place.with)
		}
		return snapshot.Write(ctx)
	}
	switch l.Commit {
	case atOnce:
		b.committed(position, l.Fault, write())
	case later:
		b.play(l.During)
		b.committed(position, l.Fault, write())
	case meanwhile:
		done := make(chan error, 1)
		go func() { done <- write() }()
		b.play(l.During)
		b.committed(position, l.Fault, <-done)
	}
}

// committed notes which positions a restart may find, now that a commit has returned err.
func (b *job) committed(position int, fault memback.Fault, err error) {
	switch {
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
	b := newJob(t, p, "memory", drawStore(t, all[0]), "memory", drawStore(t, all[0]))
	b.runs = rapid.IntRange(0, 1).Draw(t, "first store")
	ownTimers := rapid.IntRange(0, 3).Draw(t, "own timers") == 2
	for _, sc := range all {
		b.add(sc, seldomLimits(t, sc)).ownTimers = ownTimers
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
		advance := func(to int64) { sc.Steps = append(sc.Steps, oracle.Step{Watermark: true, Side: oracle.Both, Time: to}) }
		advance(50) // The burst closes, and the next commit frees its entries.
		for i := 0; i < burst; i += 2 * burst / stay {
			add(oracle.Right, i)
		}
		advance(60) // The keys are renumbered, while half of them have changes that are not committed.
		checkLaws(t, sc, newPlayer(t, sc, build(t, sc, limits{}), nil).finish())
		for _, ownTimers := range []bool{false, true} {
			for _, p := range []place{memoryPlace(t), placeOn(memback.NewDisk(16 << 20))} {
				b := newJob(t, p, "memory")
				b.add(sc, limits{}).ownTimers = ownTimers
				b.run([]leg{{Steps: burst, Commit: atOnce}, {Steps: 1, Commit: atOnce}, {Steps: stay/2 + 1, Commit: atOnce, Crash: c.Kind == oracle.Interval}})
			}
		}
	}
}
