package join_test

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// onEachBackend runs a test on a plain backend, and on a disk whose cache holds a few keys. data is what is committed.
func onEachBackend(t *testing.T, test func(t *testing.T, backend state.Backend, data *memback.Backend)) {
	plain, disk := new(memback.Backend), memback.NewDisk(2000)
	t.Run("plain", func(t *testing.T) { test(t, plain, plain) })
	t.Run("disk", func(t *testing.T) { test(t, disk, &disk.Backend) })
}

func restoreParts(t *testing.T, backend state.Backend, parts ...join.Part) *join.Checkpointer[int] {
	t.Helper()
	c, err := join.Restore(t.Context(), backend, new(int), parts...)
	noError(t, err)
	return c
}

func TestNamedPartsFindTheirState(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend state.Backend, data *memback.Backend) {
		j := tens("anti")
		a, b := newRig(t, j), newRig(t, j)
		c := restoreParts(t, backend, a, b)
		a.accept(leftAt("k", 1, "of a"))
		b.accept(leftAt("k", 1, "of b"))
		noError(t, c.Commit(t.Context(), 1))
		noError(t, restoreParts(t, backend, join.Named("a", mute(j)), join.Named("b", mute(j))).Commit(t.Context(), 1))

		a, b = newRig(t, j), newRig(t, j)
		fresh := newRig(t, j)
		restoreParts(t, backend, join.Named("new", fresh), join.Named("b", b), join.Named("a", a))
		a.advance(window.Max, "k@9:of a")
		b.advance(window.Max, "k@9:of b")
		fresh.advance(window.Max)

		errorWith(t, errorOf(join.Restore(t.Context(), backend, new(int), join.Named("b", mute(j)))), `has the join "a", and no part has that name`)
		b = newRig(t, j)
		c = restoreParts(t, backend, join.Named("b", b), join.Drop("a"), join.Drop("never there"))
		b.advance(window.Max, "k@9:of b")
		noError(t, c.Commit(t.Context(), 2))
		sameAs(t, slices.Collect(maps.Keys(data.Data)), []string{"m"})
	})
}

func TestBadPartsAreRefusedByName(t *testing.T) {
	j, b := tens("inner"), new(memback.Backend)
	refused(t, b, 0, "name is empty", join.Named("", mute(j)))
	refused(t, b, 0, `Runner of the join "a" is nil`, join.Named("a", (*textRunner)(nil)))
	refused(t, b, 0, `"a" has no shards`, join.Shards("a", []*textRunner{}))
	refused(t, b, 0, `two parts have the name "a"`, join.Named("a", mute(j)), join.Drop("a"))
	refused(t, b, 0, "not of other named parts", join.Named("a", join.Named("b", mute(j))))
	refused(t, b, 0, `shards of the join "a" differ`, join.Shards("a", []*textRunner{mute(j), mute(tens("semi"))}))
	refused(t, b, 0, "0 Runners", join.Drop("a"))

	shards := []*textRunner{mute(j), mute(j)}
	c := restoreParts(t, b, join.Shards("a", shards))
	for _, r := range shards {
		noError(t, errorOf(r.Left(t.Context(), "k", 1, "x")))
	}
	errorWith(t, c.Commit(t.Context(), 1), "Join.Sharder sends it to shard")
}

func TestShardsTakeOverAnyNumberOfRunners(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend state.Backend, _ *memback.Backend) {
		j := tens("anti")
		var out transcript
		var want []string
		for round, n := range []int{3, 2, 2, 5, 1} {
			var runners []*textRunner
			for range n {
				runners = append(runners, join.NewRunner(j, out.emit))
			}
			parts := join.Parts(runners)
			if round > 0 {
				parts = []join.Part{join.Shards("s", runners)}
			}
			c := restoreParts(t, backend, parts...)
			shardOf, err := j.Sharder(n)
			noError(t, err)
			for i := range 100 { // half go to one key, which gets pages
				key, row := strconv.Itoa(i%2*i), strconv.Itoa(100*round+i)
				noError(t, errorOf(runners[shardOf(key)].Left(t.Context(), key, 1, row)))
				want = append(want, key+"@9:"+row)
			}
			noError(t, c.Commit(t.Context(), round))
			if n == 1 {
				noError(t, runners[0].Drain(t.Context()))
			}
		}
		sameAs(t, slices.Sorted(slices.Values(out.lines)), slices.Sorted(slices.Values(want)))
	})
}

// Whenever a migration stops, the next start finds all of version 1 or all of version 2.
func TestACrashInMidMigrationLosesNothing(t *testing.T) {
	for _, g := range goldens {
		drained := func(backend state.Backend) []string {
			r := newRig(t, g.join())
			restoreParts(t, backend, r)
			r.accept(goldenFuture...)
			noError(t, r.Drain(t.Context()))
			return r.lines
		}
		want := drained(readGolden(t, g.name))
		for _, fault := range []memback.Fault{memback.Before, memback.After, memback.None} {
			for failAt, done := 1, false; !done; failAt++ {
				disk := memback.NewDisk(0)
				disk.Data, disk.Fail, disk.Hook = readGolden(t, g.name).Data, fault, memback.FailAt(failAt, "Get", "Scan", "Stage", "Freeze")
				c, err := join.Restore(t.Context(), disk, new(int), join.Shards("s", []*textRunner{mute(g.join()), mute(g.join())}))
				if err == nil {
					err = c.Commit(t.Context(), 2)
				}
				done, disk.Hook, disk.Fail = err == nil || disk.Fail != fault, nil, memback.None
				for _, backend := range []state.Backend{disk, &disk.Backend} {
					r := newRig(t, g.join())
					restoreParts(t, backend, join.Named("s", r))
					r.accept(goldenFuture...)
					noError(t, r.Drain(t.Context()))
					sameAs(t, r.lines, want)
				}
			}
		}
	}
}

// bytesWritten commits through WriteWith, and returns the bytes of all records and of the largest value.
func bytesWritten(t *testing.T, c *join.Checkpointer[int], backend state.Backend) (all, largest int) {
	s, err := c.Prepare(t.Context(), 1)
	noError(t, err)
	noError(t, s.WriteWith(t.Context(), func(records iter.Seq2[state.Record, error]) error {
		for rec, err := range records {
			noError(t, err)
			all, largest = all+len(rec.Key)+len(rec.Value), max(largest, len(rec.Value))
			if _, onDisk := backend.(state.Disk); !onDisk {
				noError(t, backend.Commit(t.Context(), []state.Record{rec}))
			}
		}
		return nil
	}))
	return all, largest
}

func TestACommitWritesWhatChanged(t *testing.T) {
	for _, w := range []window.Window{window.Interval{Upper: 1e6}, window.Tumbling{Size: 1e6}, window.Hopping{Size: 1e6, Step: 1e5}, window.Session{Gap: 1e6}, window.AsOf{}} {
		onEachBackend(t, func(t *testing.T, backend state.Backend, _ *memback.Backend) {
			const rows, row = 3000, "a row of 20 letters."
			r := newRig(t, textJoinOf(w, "anti", nil))
			c := restoreParts(t, backend, r)
			for i := range rows {
				r.accept(leftAt("hot", window.Time(i), row))
			}
			first, _ := bytesWritten(t, c, backend)
			if _, onDisk := backend.(state.Disk); !onDisk && first > 2*rows*len(row) {
				t.Errorf("%T: %d rows of %d bytes took %d", w, rows, len(row), first)
			}
			r.accept(leftAt("hot", rows/2, row))
			if next, _ := bytesWritten(t, c, backend); next > 4000 {
				t.Errorf("%T: one more row took %d bytes", w, next)
			}
		})
	}
}

func TestLargeKeysAndRowsAreCutIntoSmallRecords(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend state.Backend, data *memback.Backend) {
		j, key, row := tens("anti"), strings.Repeat("k", 1000), strings.Repeat("r", 100_000)
		r := newRig(t, j)
		c := restoreParts(t, backend, r)
		r.accept(slices.Repeat([]textEvent{leftAt(key, 1, row)}, 40)...)
		r.accept(leftAt(key+"2", 1, row))
		if _, largest := bytesWritten(t, c, backend); largest > 64<<10 {
			t.Errorf("a value has %d bytes", largest)
		}
		r = newRig(t, j)
		c = restoreParts(t, backend, r)
		r.advance(10, append(slices.Repeat([]string{key + "@9:" + row}, 40), key+"2@9:"+row)...)
		noError(t, c.Commit(t.Context(), 2))
		sameAs(t, len(data.Data), 1)
	})
}

func TestSnapshotsMayBeWrittenLateOrNotAtAll(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend state.Backend, data *memback.Backend) {
		j := tens("anti")
		r := newRig(t, j)
		c := restoreParts(t, backend, r)
		var snapshots []*join.Snapshot
		for i := range 4 {
			r.accept(leftAt(strconv.Itoa(i), 1, "x"))
			s, err := c.Prepare(t.Context(), i)
			noError(t, err)
			snapshots = append(snapshots, s)
		}
		committedKeys := func(position int) int {
			restored := newRig(t, j)
			restoreRigs(t, copyOf(data), position, restored)
			return restored.Stats().Keys
		}
		noError(t, snapshots[1].Write(t.Context()))
		noError(t, snapshots[0].Write(t.Context()))
		sameAs(t, committedKeys(1), 2)
		errorWith(t, snapshots[0].WriteWith(t.Context(), func(iter.Seq2[state.Record, error]) error { return nil }), "a later one has taken its place")
		errorIs(t, snapshots[2].WriteWith(t.Context(), func(iter.Seq2[state.Record, error]) error { return errPlanted }), errPlanted)
		sameAs(t, committedKeys(1), 2)
		noError(t, snapshots[3].Write(t.Context()))
		sameAs(t, committedKeys(3), 4)
		errorWith(t, new(join.Snapshot).Write(t.Context()), "did not come from Prepare")
	})
}

// Whichever call of the disk fails, the Runner says so and has given no wrong result.
func TestAFailingDiskEndsTheRunner(t *testing.T) {
	play := func(disk *memback.Disk) ([]string, error) {
		r := newRig(t, textJoinOf(window.Interval{Lower: -3, Upper: 3}, "full outer", nil))
		c, err := join.Restore(context.Background(), disk, new(int), r)
		for i := 0; i < 80 && err == nil; i++ {
			err = r.Push(t.Context(), []textEvent{leftAt("hot", window.Time(i), "x"), rightAt([]string{"hot", "a", "b"}[i%3], window.Time(i/2), "X")})
		}
		if err == nil {
			err = r.Drain(t.Context())
		}
		if err != nil && c != nil && c.Commit(t.Context(), 1) == nil {
			t.Errorf("it committed after %v", err)
		}
		return r.lines, err
	}
	want, err := play(memback.NewDisk(2000))
	noError(t, err)
	for failAt := 1; ; failAt += 1 + failAt/8 {
		disk := memback.NewDisk(2000)
		disk.Hook = memback.FailAt(failAt, "Get", "Scan", "Stage")
		got, err := play(disk)
		sameAs(t, got, want[:len(got)])
		if err == nil {
			sameAs(t, len(got), len(want))
			return
		}
		errorIs(t, err, memback.ErrInjected)
	}
}

func TestRestoreFromADiskReadsNoKey(t *testing.T) {
	disk, j := memback.NewDisk(2000), tens("anti")
	r := newRig(t, j)
	c := restoreParts(t, disk, r)
	for i := range 100 {
		r.accept(leftAt(strconv.Itoa(i), 1, "x"))
	}
	noError(t, c.Commit(t.Context(), 1))
	disk.Hook = memback.FailAt(1, "Get", "Stage")
	restored := newRig(t, j)
	restoreParts(t, disk, restored)
	sameAs(t, [2]int{restored.Stats().Keys, restored.Stats().Rows}, [2]int{100, 100})
}

func TestANewNameIsNotGivenAShardsKeys(t *testing.T) {
	j, b := tens("anti"), new(memback.Backend)
	noError(t, restoreParts(t, b, mute(j), mute(j)).Commit(t.Context(), 1))
	refused(t, b, 0, "has 2 Runners, not 3", join.Shards("a", []*textRunner{mute(j), mute(j)}), join.Named("new", mute(j)))
}

// Bare Runners may have been given their keys by any rule, so what had closed on one stays closed on all.
func TestShardsOfBareRunnersReopenNothing(t *testing.T) {
	j, b := tens("anti"), new(memback.Backend)
	ahead := newRig(t, j)
	c := restoreParts(t, b, ahead, mute(j))
	ahead.advance(100)
	noError(t, c.Commit(t.Context(), 1))
	shards := []*rig{newRig(t, j), newRig(t, j)}
	restoreParts(t, b, join.Shards("a", shards))
	for _, r := range shards {
		r.expect(join.Late, leftAt("a", 60, "x"))
	}
}

// The first event under another window rearranges a key, even if that event leaves no row.
func TestAKeyThatIsRearrangedIsWritten(t *testing.T) {
	b := committed(t, textJoinOf(window.Hopping{Size: 10, Step: 5}, "semi", nil), slices.Repeat([]textEvent{rightAt("a", 7, "X")}, 40)...)
	for range 2 {
		r := newRig(t, tens("semi"))
		c := restoreParts(t, b, r)
		r.accept(leftAt("a", 7, "x"))
		r.advance(0, "a@9:x")
		noError(t, c.Commit(t.Context(), 1))
	}
}

// A fragile row cannot be stored if it says so.
type fragile struct{ broken bool }

func (f fragile) MarshalBinary() ([]byte, error) {
	if f.broken {
		return nil, errPlanted
	}
	return []byte{0}, nil
}

func (*fragile) UnmarshalBinary([]byte) error { return nil }

func TestACommitThatCannotEncodeBringsNoKeyBack(t *testing.T) {
	ctx, disk, closed := t.Context(), memback.NewDisk(1<<20), 0
	j := join.Must(join.New(window.Tumbling{Size: 10}, join.Anti[fragile](func(textAt, fragile) string { return "" }), nil))
	start := func() (*join.Runner[fragile, fragile, string, string], *join.Checkpointer[int]) {
		r := join.NewRunner(j, func(context.Context, textAt, string) error { closed++; return nil })
		return r, restoreParts(t, disk, r)
	}
	r, c := start()
	for i := range 100 { // most stay on the disk after the restart
		noError(t, errorOf(r.Left(ctx, strconv.Itoa(i), window.Time(1+100*i), fragile{})))
	}
	noError(t, c.Commit(ctx, 1))
	r, c = start()
	noError(t, r.Advance(ctx, 10))
	noError(t, errorOf(r.Left(ctx, "broken", 11, fragile{true})))
	errorIs(t, c.Commit(ctx, 2), errPlanted)
	noError(t, errorOf(r.Left(ctx, "0", 11, fragile{})))
	noError(t, r.Drain(ctx))
	sameAs(t, closed, 102)
}

func TestUsageDoesNotHideAFailedDisk(t *testing.T) {
	disk, r := memback.NewDisk(1<<20), newRig(t, tens("anti"))
	restoreParts(t, disk, r)
	r.accept(leftAt("a", 1, "x"))
	disk.Hook = memback.FailAt(1, "Stage")
	errorIs(t, errorOf(r.Usage(t.Context(), 1)), memback.ErrInjected)
	errorIs(t, r.Drain(t.Context()), memback.ErrInjected)
}
