package laws

import (
	"bufio"
	"context"
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/pebblestate"
)

// A progress is a position that also stands for all the results before it, and their order.
type progress struct {
	Steps, Results int
	Sum            uint64
}

// runOuterJoin goes on from a backend's last commit to the end. On a disk its keys are far more than the cache holds.
func runOuterJoin(t *testing.T, backend state.Backend, committed func()) (p progress) {
	sc := oracle.Scenario{Settings: oracle.Settings{
		Combination: oracle.Combination{Kind: oracle.Interval, Rule: oracle.LeftOuter}, Lower: -400, Upper: 20,
	}}
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range int64(30_000) {
		e := oracle.Step{Time: i/30 + rng.Int64N(5), Key: oracle.Key{Name: fmt.Sprint(rng.IntN(6000))}}
		if rng.IntN(5) > 0 {
			e.Side = oracle.Right
		}
		if i%50 == 49 {
			e = oracle.Step{Watermark: true, Side: oracle.Both, Time: i / 30}
		}
		sc.Steps = append(sc.Steps, e)
	}
	table := crc64.MakeTable(crc64.ECMA)
	r := join.NewRunner(build(t, sc, limits{}), func(_ context.Context, _ at, result oracle.Result) error {
		p.Results, p.Sum = p.Results+1, crc64.Update(p.Sum, table, fmt.Append(nil, result))
		return nil
	})
	checkpointer, err := join.Restore(ctx, backend, &p, r)
	must(t, err)
	for steps := withDrain(sc); p.Steps < len(steps); {
		_, err := play(r, p.Steps, steps[p.Steps])
		must(t, err)
		p.Steps++
		if p.Steps%1000 == 0 {
			must(t, checkpointer.Commit(ctx, p))
			committed()
		}
	}
	return p
}

// A process that is killed again and again gives the results of a Runner in memory, in the same order.
func TestKillingAJoinOnADisk(t *testing.T) {
	const variable = "LAWS_KILLED_STATE"
	finish := func(dir string, committed func()) progress {
		db, err := pebblestate.Open(dir, &pebblestate.Options{Memory: 512 << 10})
		must(t, err)
		defer func() { must(t, db.Close()) }()
		return runOuterJoin(t, db, committed)
	}
	if dir := os.Getenv(variable); dir != "" {
		finish(dir, func() { fmt.Println("committed") })
		return
	}
	dir := t.TempDir()
	for range 5 {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKillingAJoinOnADisk$")
		child.Env = append(os.Environ(), variable+"="+dir)
		out, err := child.StdoutPipe()
		must(t, err)
		must(t, child.Start())
		lines := bufio.NewScanner(out)
		for n := 0; n < 4 && lines.Scan(); n++ {
			if lines.Text() != "committed" && lines.Text() != "PASS" {
				t.Errorf("the process says %s", lines.Text())
			}
		}
		_ = child.Process.Kill() // It may have come to the end.
		_ = child.Wait()
	}
	if got, want := finish(dir, func() {}), runOuterJoin(t, new(memback.Backend), func() {}); got != want {
		t.Errorf("the job ends with %+v, want %+v", got, want)
	}
}
