package laws

import (
	"bytes"
	"errors"
	"iter"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/state"
)

// drawCache draws the bytes of a cache that holds nothing, a few keys, a few pages of rows, or everything.
func drawCache(t *rapid.T) int {
	return rapid.SampledFrom([]int{1, 2 << 10, 16 << 10, 1 << 20}).Draw(t, "cache")
}

// drawBackend returns the disk, or a plain backend with the same committed records.
func drawBackend(t *rapid.T, d *memback.Disk) state.Backend {
	if rapid.Bool().Draw(t, "as a plain backend") {
		return &d.Backend
	}
	return d
}

func diskPlace(t *rapid.T) place { return placeOn(memback.NewDisk(drawCache(t))) }

func placeOn(d *memback.Disk) place {
	return place{open: func() state.Backend { return d }, fail: func(f memback.Fault) { d.Fail = f }}
}

// failing makes a commit end as the fault says.
func failing(fault memback.Fault, commit func() error) error {
	switch fault {
	case memback.Before:
		return memback.ErrInjected
	case memback.After:
		return errors.Join(commit(), memback.ErrInjected)
	}
	return commit()
}

// logPlace keeps the records in a map of its own, through Snapshot.WriteWith, as a changelog topic would. Each run starts
// from a copy of the map, in turn on a disk and on a plain backend, so each must read what the other wrote.
func logPlace(t *rapid.T) place {
	log, fault := map[string][]byte{}, memback.None
	cache, onDisk := drawCache(t), rapid.Bool().Draw(t, "start on a disk")
	apply := func(records iter.Seq2[state.Record, error]) error {
		for r, err := range records {
			if err != nil {
				return err
			}
			log[string(r.Key)] = bytes.Clone(r.Value)
			if len(r.Value) == 0 {
				delete(log, string(r.Key))
			}
		}
		return nil
	}
	return place{
		open: func() state.Backend {
			d := memback.NewDisk(cache)
			d.Data, onDisk = maps.Clone(log), !onDisk
			if onDisk {
				return &d.Backend
			}
			return d
		},
		fail: func(f memback.Fault) { fault = f },
		with: func(records iter.Seq2[state.Record, error]) error {
			return failing(fault, func() error { return apply(records) })
		},
	}
}

func drawDiskPlace(t *rapid.T) place {
	return rapid.SampledFrom([]func(*rapid.T) place{diskPlace, logPlace, diskPlace}).Draw(t, "place")(t)
}

// A Runner on a disk gives the verdicts, the results and the order of one in memory, through failed commits and restarts.
func TestADiskChangesNothing(t *testing.T) {
	fewerChecks(t, 3)
	eachWindow(t, func(t *rapid.T, kind oracle.Kind) { checkRestarts(t, underEachRule(t, small, kind), drawDiskPlace(t)) })
}

// A key with hundreds of rows is kept in pages, which are split, evicted, loaded again and deleted.
func TestHotKeysOnADisk(t *testing.T) {
	fewerChecks(t, 8)
	anyJoin(t, oracle.HotKeys, func(t *rapid.T, sc oracle.Scenario) { checkRestarts(t, []oracle.Scenario{sc}, drawDiskPlace(t)) })
}

// With thousands of rows the pages make a tree of three levels, and one watermark reads more of them than the cache holds.
func TestHugeKeysOnADisk(t *testing.T) {
	fewerChecks(t, 8)
	rapid.Check(t, func(t *rapid.T) {
		sc := oneOf(t, underEachRule(t, oracle.HugeKeys, kinds[rapid.Uint16().Draw(t, "window")%uint16(len(kinds))]))
		b := newJob(t, drawDiskPlace(t), "memory")
		b.add(sc, limits{})
		b.run(drawLegs(t, len(sc.Steps)))
	})
}

func TestPushOnADisk(t *testing.T) {
	fewerChecks(t, 10)
	for name, scenarios := range map[string]generator{"small": small, "hot keys": oracle.HotKeys} {
		t.Run(name, func(t *testing.T) {
			anyJoin(t, scenarios, func(t *rapid.T, sc oracle.Scenario) {
				b := newJob(t, diskPlace(t), "memory")
				p := b.add(sc, seldomLimits(t, sc))
				b.restart()
				sameRun(t, "with Push on a disk", b.unbroken[0], p.push())
			})
		})
	}
}

// When the disk fails, the call in progress returns the error. No half-made change is committed, and a restart makes up for it.
func TestADiskThatFails(t *testing.T) {
	fewerChecks(t, 10)
	anyJoin(t, oracle.HotKeys, checkFailingDisk)
}

func checkFailingDisk(t *rapid.T, sc oracle.Scenario) {
	d := memback.NewDisk(1)
	b := newJob(t, placeOn(d), "memory")
	p := b.add(sc, limits{})
	b.restart()
	b.play(rapid.IntRange(0, len(sc.Steps)/2).Draw(t, "steps before the commit"))
	b.commit(leg{Commit: atOnce})

	calls, fails := 0, rapid.IntRange(1, 200).Draw(t, "the call that fails")
	d.Hook = func(string) error {
		calls++
		if calls == fails {
			return memback.ErrInjected
		}
		return nil
	}
	for i := p.next(); i < len(p.steps) && calls < fails; i++ {
		p.output = p.runner.OutputWatermark()
		_, err := play(p.runner, i, p.steps[i])
		if errors.Is(err, memback.ErrInjected) != (calls >= fails) {
			t.Fatalf("step %d returned %v, and the disk has failed: %t", i, err, calls >= fails)
		}
	}
	d.Hook = nil
	if calls >= fails && b.checkpointer.Commit(ctx, -1) == nil {
		t.Fatal("a Runner that had failed was committed")
	}
	b.run(nil)
}
