package laws

import (
	"cmp"
	"context"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
)

// A fleet is the Runners that share one join's keys. Its trace has the sums of their keys, rows and timers.
type fleet struct {
	trace
	t            failer
	runners      []*runner
	shardOf      func(oracle.Key) int
	checkpointer *join.Checkpointer[int]
}

// restore starts n Runners from the checkpoint, and forgets what the earlier ones gave after it.
func (f *fleet) restore(j *oracle.Join, backend state.Backend, n int, named bool) {
	f.runners = make([]*runner, n)
	for i := range f.runners {
		f.runners[i] = join.NewRunner(j, func(_ context.Context, a at, r oracle.Result) error {
			if f.shardOf(a.Key) != i {
				f.t.Fatalf("Runner %d of %d gave %+v, whose key belongs to another", i, n, r)
			}
			r.Step = len(f.verdicts)
			f.results = append(f.results, r)
			return nil
		})
	}
	var position int
	var err error
	f.shardOf, err = j.Sharder(n)
	must(f.t, err)
	parts := join.Parts(f.runners)
	if named {
		parts = []join.Part{join.Shards("join", f.runners)}
	}
	f.checkpointer, err = join.Restore(ctx, backend, &position, parts...)
	must(f.t, err)
	f.trace = f.before(position)
}

// play gives an event to the Runner of its key, and a watermark to all.
func (f *fleet) play(s oracle.Step) {
	var verdict string
	var sum join.Stats
	for i, r := range f.runners {
		if s.Watermark || f.shardOf(s.Key) == i {
			var err error
			verdict, err = play(r, len(f.verdicts), s)
			must(f.t, err)
		}
		stats := r.Stats()
		sum.Keys, sum.Rows, sum.Timers = sum.Keys+stats.Keys, sum.Rows+stats.Rows, sum.Timers+stats.Timers
	}
	f.verdicts, f.stats = append(f.verdicts, verdict), append(f.stats, sum)
}

// byKey sorts results by step and key, and keeps the order within each key. No other order holds across Runners.
func byKey(tr trace) trace {
	tr.results = slices.SortedStableFunc(slices.Values(tr.results), func(a, b oracle.Result) int {
		return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Key.Name, b.Key.Name), cmp.Compare(a.Key.Anchor, b.Key.Anchor))
	})
	return tr
}

// checkShards plays a scenario in legs, each on another number of Runners, and compares with one Runner that never stopped.
func checkShards(t *rapid.T, sc oracle.Scenario) {
	j, steps, f := build(t, sc, limits{}), withDrain(sc), &fleet{t: t}
	disk := memback.NewDisk(drawCache(t))
	legs := append(drawLegs(t, len(sc.Steps)), leg{Steps: len(steps), Commit: atOnce})
	for i, l := range legs {
		backend := drawBackend(t, disk)
		named := i > 0 || rapid.Bool().Draw(t, "named from the start") // if not, the next leg has to move every record
		f.restore(j, backend, rapid.IntRange(1, 4).Draw(t, "Runners"), named)
		for _, s := range steps[len(f.verdicts):min(len(f.verdicts)+l.Steps, len(steps))] {
			f.play(s)
		}
		if l.Commit == "" {
			continue
		}
		disk.Fail = l.Fault
		err := f.checkpointer.Commit(ctx, len(f.verdicts))
		if l.Fault == memback.None {
			must(t, err)
		}
	}
	unbroken := newPlayer(t, sc, j, nil).finish()
	sameRun(t, "over shards", byKey(unbroken), byKey(f.trace))
	want := oracle.Solve(sc)
	for i, r := range match(t, want.Results, f.results) {
		if f.results[i].Step != r.Step {
			t.Fatalf("law 3: %+v came at step %d", r, f.results[i].Step)
		}
	}
	for i, s := range steps {
		checkTimers(t, i, f.stats[i])
		if s.Watermark {
			if keys := unbroken.stats[i].Keys; countsLooseRows(f.stats[i], keys) {
				f.stats[i].Keys = keys
			}
			checkHeld(t, sc, want, i, f.stats[i])
		}
	}
	checkOnlyTheManifest(t, disk)
}

func TestAnotherNumberOfShardsChangesNothing(t *testing.T) {
	t.Run("small", func(t *testing.T) {
		fewerChecks(t, 3)
		anyJoin(t, small, checkShards)
	})
	t.Run("hot keys", func(t *testing.T) {
		fewerChecks(t, 20)
		anyJoin(t, oracle.HotKeys, checkShards)
	})
}
