package endtoend

import (
	"context"
	"encoding/hex"
	"maps"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// counting returns a join that counts each key's events into got.
func counting(got map[key]int) *anyJoin {
	add := func(acc **int, _ event) {
		if *acc == nil {
			*acc = new(int)
		}
		**acc++
	}
	return join.Must(join.New(minute, join.Fold(add, add, func(at join.At[key], n *int) (event, bool) {
		got[at.Key] += *n * *n // squared, so that events that have not met do not add up to the same
		return event{}, true
	}), nil))
}

func TestEqualInstantsMeet(t *testing.T) {
	now := time.Now() // with a monotonic reading
	text := now.In(time.FixedZone("", 20700)).Format(time.RFC3339Nano)
	keys := []key{{"k", now}, {"k", now.UTC()}, {"k", must(time.Parse(time.RFC3339Nano, text))}, {"k", must(time.Parse(time.RFC3339Nano, text))}}
	got := map[key]int{}
	j := counting(got)
	allMet := func(t *testing.T, at time.Time) {
		t.Helper()
		if want := (map[key]int{{"k", at.Round(0).UTC()}: len(keys) * len(keys)}); !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		clear(got)
	}

	t.Run("runner", func(t *testing.T) {
		r := join.NewRunner(j, discard[key])
		for i, k := range keys {
			take := []func(context.Context, key, window.Time, event) (join.Verdict, error){r.Left, r.Right}[i%2]
			must(take(ctx, k, 1, event{}))
		}
		must(0, r.Drain(ctx))
		allMet(t, now)
	})
	t.Run("host", func(t *testing.T) {
		h := join.NewHost(j.NewStore(), new(watermark.Queue[key]), discard[key])
		for i := 0; i < len(keys); i += 2 {
			must(j.OnLeft(ctx, h, keys[i], 1, event{}))
			must(j.OnRight(ctx, h, keys[i+1], 1, event{}))
		}
		h.Watermark = window.Max
		must(0, j.OnTimer(ctx, h, keys[2], window.Max))
		allMet(t, now)
	})
	t.Run("flow", func(t *testing.T) {
		w := must(startFlow(j))
		for i := range keys {
			w.Send([]string{"left", "right"}[i%2], 1, event{"k", uint64(now.UnixMicro())})
		}
		must(0, w.Run())
		w.Advance(1000)
		must(0, w.Run())
		allMet(t, now.Truncate(time.Microsecond))
	})
	for name, backend := range map[string]state.Backend{"shards": new(memback.Backend), "shards on a disk": memback.NewDisk(1 << 20)} {
		t.Run(name, func(t *testing.T) {
			for i, k := range keys { // each in a run of its own, with one more shard
				runners := make([]*runner, i+2)
				for i := range runners {
					runners[i] = join.NewRunner(j, discard[key])
				}
				c := must(join.Restore(ctx, backend, new(int), join.Shards("j", runners)))
				r := runners[must(j.Sharder(len(runners)))(k)]
				must(r.Left(ctx, k, 1, event{}))
				must(0, c.Commit(ctx, 0))
				if i == len(keys)-1 {
					must(0, r.Drain(ctx))
				}
			}
			allMet(t, now)
		})
	}
}

// version1 returns a checkpoint that version 1 wrote from two shards of a CoGroup under minute. Each of the int keys
// 0 to 5 has two left rows: a zero, and {1, 2, "hunter2", 3, "note", ::1} of the type
//
//	struct { Color int; Level color; Token string; Count int32; Note string; Addr netip.Addr }
//
// The position is a zero struct{ Offset int32 }.
func version1() *memback.Backend { return stored("testdata/version1.txt") }

// stored reads a checkpoint that has a record on each line: its key and its value, in hexadecimal.
func stored(path string) *memback.Backend {
	b := &memback.Backend{Data: map[string][]byte{}}
	for line := range strings.Lines(string(must(os.ReadFile(path)))) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		b.Data[string(must(hex.DecodeString(name)))] = must(hex.DecodeString(value))
	}
	return b
}

// A laterRow is what the rows of version1 have become.
type laterRow struct {
	Color, Level color
	Token        secret
	Count        *int64
	Addr         netip.Addr
	Gained       *int
}

type laterPosition struct{ Offset *int64 }

// shards returns two Runners whose results put each key's left rows in got.
func shards[K ~int](got map[int][]*laterRow) (runners []*join.Runner[*laterRow, *laterRow, K, event], shardOf func(K) int) {
	j := join.Must(join.New(minute, join.CoGroup(func(at join.At[K], left, _ []*laterRow) (event, bool) {
		got[int(at.Key)] = append([]*laterRow{}, left...)
		return event{}, true
	}), &join.Options{Codecs: codec.NewSet(codec.Dropped[laterRow]("Note"))}))
	return append(runners, join.NewRunner(j, discard[K]), join.NewRunner(j, discard[K])), must(j.Sharder(2))
}

// addRow gives each key one more row, commits and drains. It checks that all keys then had so many rows.
func addRow[K ~int](t *testing.T, backend state.Backend, rows int) {
	t.Helper()
	got, want := map[int][]*laterRow{}, map[int][]*laterRow{}
	runners, shardOf := shards[K](got)
	var position laterPosition
	c := must(join.Restore(ctx, backend, &position, join.Shards("j", runners)))
	for k := range 6 {
		must(runners[shardOf(K(k))].Left(ctx, K(k), 3, nil))
		want[k] = append([]*laterRow{{Count: ptr[int64](0)}, {1, 2, "hunter2", ptr[int64](3), netip.IPv6Loopback(), nil}}, make([]*laterRow, rows-2)...)
	}
	must(0, c.Commit(ctx, position))
	for _, r := range runners {
		must(0, r.Drain(ctx))
	}
	if diff := cmp.Diff(want, got, exactly); diff != "" || position.Offset == nil {
		t.Errorf("the position is %v, and the rows differ by\n%s", position, diff)
	}
}

// The key gains MarshalText, loses it and gains it again, which each time changes its shard.
func TestTypesThatChangedSinceVersion1(t *testing.T) {
	disk := memback.NewDisk(1 << 20)
	disk.Data = version1().Data
	for _, backend := range []state.Backend{version1(), disk} {
		addRow[color](t, backend, 3)
		addRow[int](t, backend, 4)
		addRow[color](t, backend, 5)
	}
}

func TestBareRunnersRefuseAKeyThatHashesOtherwise(t *testing.T) {
	same, _ := shards[int](nil)
	must(join.Restore(ctx, version1(), new(laterPosition), join.Parts(same)...))
	other, _ := shards[color](nil)
	_, err := join.Restore(ctx, version1(), new(laterPosition), join.Parts(other)...)
	refused(t, err, "gained or lost a marshalling method", "join.Shards")
}

// The stored checkpoint is that of counting with a key that had only the field ID. It is kept as data, because
// a join with another type of key would add seconds to the build.
func TestKeyThatHasGainedAFieldIsRefused(t *testing.T) {
	h := &checkpointed{stored("testdata/shortkey.txt")}
	refused(t, h.finish(counting(nil)), "key.at is new in the key")
}
