package laws

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
)

// manyKeys draws scenarios in which most rows come when their key has no partner for them, and many close at once.
// On a disk with a small cache, they are stored loose.
func manyKeys(c oracle.Combination) *rapid.Generator[oracle.Scenario] {
	return rapid.Custom(func(t *rapid.T) oracle.Scenario {
		sc := oracle.Scenario{Settings: oracle.Settings{
			Combination: c, Size: rapid.Int64Range(1, 20).Draw(t, "size"), Grace: rapid.Int64Range(0, 2).Draw(t, "grace"),
			Lower: rapid.Int64Range(-20, 3).Draw(t, "lower"), Where: rapid.Bool().Draw(t, "where"),
		}}
		sc.Upper = sc.Lower + rapid.Int64Range(0, 25).Draw(t, "length")
		keys := rapid.SampledFrom([]int{4, 30, 120}).Draw(t, "keys")
		rights := rapid.SampledFrom([]float64{0.03, 0.97, 0.5}).Draw(t, "share of right rows")
		origin := rapid.SampledFrom([]int64{0, 0, oracle.Min + 4, oracle.Max - 55}).Draw(t, "origin")
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for i := range int64(300) {
			now := origin + i/6
			e := oracle.Step{Time: now + rng.Int64N(4), Key: oracle.Key{Name: fmt.Sprint(rng.IntN(keys))}, Tag: rng.IntN(2)}
			if rng.Float64() < rights {
				e.Side = oracle.Right
			}
			sc.Steps = append(sc.Steps, e)
			if rng.IntN(12) == 0 {
				sc.Steps = append(sc.Steps, oracle.Step{Watermark: true, Side: oracle.Both, Time: now})
			}
		}
		return sc
	})
}

// countsLooseRows reports whether Stats has more than the true number of keys, but no more than loose rows explain.
func countsLooseRows(s join.Stats, keys int) bool { return keys < s.Keys && s.Keys <= s.Rows }

func looseRows(records map[string][]byte) (n int) {
	for key := range records {
		if commit.PrefixLen([]byte(key)) < len(key) {
			n++
		}
	}
	return n
}

// Loose rows change no result and no order, whoever finds them next: a disk, a plain backend, a user's store, another
// number of shards, another window, or a close that has paused.
func TestLooseRowsChangeNothing(t *testing.T) {
	fewerChecks(t, 2)
	for name, check := range map[string]func(*rapid.T, oracle.Scenario){
		"restarts": func(t *rapid.T, sc oracle.Scenario) { checkRestarts(t, []oracle.Scenario{sc}, drawDiskPlace(t)) },
		"shards":   checkShards,
		"resizing": checkResize,
		"failures": checkFailingDisk,
		"pauses": func(t *rapid.T, sc oracle.Scenario) {
			every := rapid.IntRange(1, 9)
			got := newPauser(t, sc, diskPlace(t)).play(sc, every.Draw(t, "pause every"), every.Draw(t, "restart every"))
			sameRun(t, "with pauses", newPlayer(t, sc, build(t, sc, limits{}), nil).finish(), got)
		},
	} {
		for _, kind := range []oracle.Kind{oracle.Interval, oracle.Tumbling} {
			t.Run(name+"/"+string(kind), rapid.MakeCheck(func(t *rapid.T) {
				check(t, oneOf(t, underEachRule(t, manyKeys, kind)))
			}))
		}
	}
}

// Rows that have no partner are stored without a read, on either side and under each rule for pairs. Those that give no result
// go without one too.
func TestRowsWithoutPartnersAreNotRead(t *testing.T) {
	const rows = 600
	for _, c := range oracle.Combinations() {
		if c.Kind != oracle.Interval && c.Kind != oracle.Tumbling || c.Rule == oracle.Fold || c.Rule == oracle.Aggregate {
			continue
		}
		for _, side := range []oracle.Side{oracle.Left, oracle.Right} {
			sc := oracle.Scenario{Settings: oracle.Settings{Combination: c, Size: 1000, Lower: -1000, Upper: 1000}}
			for i := range rows {
				sc.Steps = append(sc.Steps, oracle.Step{Side: side, Time: int64(i), Key: oracle.Key{Name: fmt.Sprint(i)}})
			}
			d := memback.NewDisk(8 << 10)
			b := newJob(t, placeOn(d), "memory")
			p := b.add(sc, limits{})
			b.restart()
			reads := countReads(d)
			p.playTo(rows)
			if loose := looseRows(d.Working()); *reads > rows/20 || loose < rows*8/10 {
				t.Errorf("under %v, %d rows of side %d took %d reads, and %d are loose", c, rows, side, *reads, loose)
			}
			silent := c.Rule == oracle.Inner || c.Kind == oracle.Interval && c.Rule == oracle.LeftOuter && side == oracle.Right
			p.finish()
			if silent && *reads > rows/5 {
				t.Errorf("under %v, %d rows of side %d came and went with %d reads", c, rows, side, *reads)
			}
			b.compare()
		}
	}
}

// A key that is read for one partner is neither written again, nor read when its rows expire.
func TestAPartnerThatHasClosedLeavesRowsLoose(t *testing.T) {
	const rows = 400
	sc := oracle.Scenario{Settings: oracle.Settings{
		Combination: oracle.Combination{Kind: oracle.Interval, Rule: oracle.LeftOuter}, Lower: -5000,
	}}
	for i := range int64(2 * rows) {
		e := oracle.Step{Side: oracle.Right, Time: i, Key: oracle.Key{Name: fmt.Sprint(i % rows)}}
		if i >= rows {
			e.Side = oracle.Left
		}
		sc.Steps = append(sc.Steps, e, oracle.Step{Watermark: true, Side: oracle.Both, Time: i + 1})
	}
	d := memback.NewDisk(8 << 10)
	b := newJob(t, placeOn(d), "memory")
	b.add(sc, limits{})
	b.restart()
	b.play(len(sc.Steps))
	b.commit(leg{Commit: atOnce})
	if loose := looseRows(d.Data); loose < rows*7/10 {
		t.Errorf("%d of %d rows are loose", loose, rows)
	}
	b.run(nil)
}

// Under the windows that have no loose rows, a filter spares most reads of new keys.
func TestLoadingATableReadsFewKeys(t *testing.T) {
	const keys = 1000
	sc := oracle.Scenario{Settings: oracle.Settings{Combination: oracle.Combination{Kind: oracle.Table, Rule: oracle.Inner}}}
	for i := range 2 * keys {
		e := oracle.Step{Side: oracle.Right, Time: 1, Key: oracle.Key{Name: fmt.Sprint(i % keys)}}
		if i >= keys {
			e.Side = oracle.Left
		}
		sc.Steps = append(sc.Steps, e)
	}
	d := memback.NewDisk(16 << 10)
	b := newJob(t, placeOn(d), "memory")
	b.add(sc, limits{})
	b.restart()
	reads := countReads(d)
	if b.players[0].playTo(keys); *reads > keys/10 {
		t.Errorf("%d new keys took %d reads", keys, *reads)
	}
	b.play(keys + 1)
}

func countReads(d *memback.Disk) *int {
	reads := new(int)
	d.Hook = func(method string) error {
		if method == "Get" || method == "Scan" {
			*reads++
		}
		return nil
	}
	return reads
}
