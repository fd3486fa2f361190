package join_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

var addGolden = flag.Bool("add-golden", false, "write the files of testdata/v3 that are missing; those that exist are never written again")

func TestVersion2Restores(t *testing.T) { checkGoldensOf(t, "v2") }
func TestVersion3Restores(t *testing.T) { checkGoldensOf(t, "v3") }

// Each file of a version was committed on a disk, by two shards, after goldenPastV2. A join restored from one must go
// on as one that never stopped.
func checkGoldensOf(t *testing.T, version string) {
	all := slices.Concat(goldens, []golden{
		{name: "first", window: window.First{Lower: -3, Upper: 5}, rule: "left outer"},
		{name: "nearest", window: window.Nearest{Lower: -3, Upper: 5}, rule: "inner"},
		{name: "table", window: window.Table{History: 50}, rule: "left outer"},
	})
	if version != "v2" {
		all = append(all, golden{name: "lookup", window: window.Lookup{}, rule: "left outer"},
			golden{name: "aggregate", window: window.Interval{Lower: -6, Upper: 4}, rule: "aggregate"},
			golden{name: "loose-interval", window: window.Interval{Lower: -2, Upper: 4}, rule: "left outer"},
			golden{name: "loose-tumbling", window: window.Tumbling{Size: 10}, rule: "inner"})
	}
	for _, g := range all {
		t.Run(g.name, func(t *testing.T) {
			if *addGolden && version == "v3" {
				writeGolden(t, g)
			}
			unbroken := newRig(t, g.join())
			unbroken.accept(goldenPastV2()...)
			unbroken.lines = nil
			want := finishGolden(unbroken)

			// With no cache, new rows are stored loose unless the stored ones may be their partners.
			disk, uncached := memback.NewDisk(2000), memback.NewDisk(1)
			disk.Data, uncached.Data = readGoldenOf(t, version, g.name).Data, readGoldenOf(t, version, g.name).Data
			for _, backend := range []state.Backend{copyOf(&disk.Backend), disk, uncached} {
				shards := []*rig{newRig(t, g.join()), newRig(t, g.join())}
				restoreParts(t, backend, join.Shards("golden", shards))
				sameAs(t, finishGolden(shards...), want)
			}
		})
	}
}

// goldenPastV2 adds a key with pages, and one so long that its records have its hash.
func goldenPastV2() []textEvent {
	events := append(slices.Clone(goldenPast), leftAt(strings.Repeat("k", 201), 1, "long"))
	for i := range 40 {
		events = append(events, leftAt("bb", window.Time(i%7), strconv.Itoa(i)))
	}
	return events
}

func sendToShards(shards []*rig, events []textEvent) {
	shardOf, err := tens("inner").Sharder(len(shards))
	noError(shards[0].t, err)
	for _, e := range events {
		shards[shardOf(e.Key)].accept(e)
	}
}

// finishGolden returns the sorted results of goldenFuture and a drain.
func finishGolden(shards ...*rig) (lines []string) {
	sendToShards(shards, goldenFuture)
	for _, r := range shards {
		noError(r.t, r.Drain(r.t.Context()))
		lines = append(lines, r.lines...)
	}
	slices.Sort(lines)
	return lines
}

func writeGolden(t *testing.T, g golden) {
	path := filepath.Join("testdata", "v3", g.name+".txt")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return
	}
	disk, shards := memback.NewDisk(2000), []*rig{newRig(t, g.join()), newRig(t, g.join())}
	if strings.HasPrefix(g.name, "loose") {
		disk.Cache = 1
	}
	c := restoreParts(t, disk, join.Shards("golden", shards))
	sendToShards(shards, goldenPastV2())
	noError(t, c.Commit(t.Context(), 1))
	var text []byte
	for _, key := range slices.Sorted(maps.Keys(disk.Data)) {
		text = fmt.Appendf(text, "%x %x\n", key, disk.Data[key])
	}
	noError(t, os.WriteFile(path, text, 0o644))
}
