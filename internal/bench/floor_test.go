package main

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
)

// The floor must not depend on the events of its workload, so it has to agree with plain on streams of
// other shapes: few or many keys, changing keys, bursts, gaps, and months of event time.
func TestFloorAgreesWithPlain(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...int64) int64 { return from[r.IntN(len(from))] }
		keys, step, disorder := pick(1, 30, 5_000), pick(2, 30, 3_000), pick(1, 700, 40_000)
		var rows workload.Workload[workload.Row]
		var ads workload.Workload[workload.Ad]
		var slow workload.Workload[workload.Row] // the same rows, with a day between batches
		now, days := int64(1e12), int64(0)
		for i := range int64(20_500) {
			if r.IntN(4) == 0 {
				now += r.Int64N(step)
			}
			key, at := uint64(i/3_000*keys+r.Int64N(keys)), now-r.Int64N(disorder)
			row := workload.Row{Key: key, Value: r.Uint64(), Time: at, Side: uint8(r.IntN(2))}
			rows.Events = append(rows.Events, row)
			row.Time += days
			slow.Events = append(slow.Events, row)
			ads.Events = append(ads.Events, workload.Ad{HitID: fmt.Sprintf("%016x", key), Time: at,
				HitTime: (at - r.Int64N(12_000)) &^ 1023, Payload: fmt.Sprintf("%08x", i), Kind: uint8(r.IntN(3))})
			if (i+1)%workload.Batch == 0 {
				rows.Watermarks = append(rows.Watermarks, now-disorder)
				slow.Watermarks = append(slow.Watermarks, now-disorder+days)
				days += 86_400_000
			}
		}
		ads.Watermarks = rows.Watermarks
		agree(t, seed, "waitclick", &ads, newPlainWaitClick, newFloorWaitClick)
		agree(t, seed, "interval", &rows, newPlainInterval, newFloorInterval)
		agree(t, seed, "slow interval", &slow, newPlainInterval, newFloorInterval)
		agree(t, seed, "tumbling", &rows, newPlainTumbling, newFloorTumbling)
		agree(t, seed, "hotkey", &rows, newPlainHotKey, newFloorHotKey)
	}
}

func agree[E any](t *testing.T, seed uint64, name string, w *workload.Workload[E], plain, floor func(*workload.Sum) workload.Join[E]) {
	var want, got workload.Sum
	w.Feed(plain(&want))
	w.Feed(floor(&got))
	if got != want {
		t.Errorf("seed %d, %s: floor gives %v, plain %v", seed, name, got, want)
	}
}
