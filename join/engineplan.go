package join

import (
	"context"

	"github.com/streamjoin/streamjoin/internal/table"
)

// This file has the way of the events that Run has planned. It is Push in two halves: Run raises the watermark
// between events whose keys were fetched together, and must deal with a rejected event before the next is joined.
// Run's Runner has no store and no disk, so all its states are in the keyspace.

// fetchPlanned hashes the keys of at most table.Burst events, and brings their states into the processor's cache.
// It gives the verdict Outside to an event whose key equals nothing, and no verdict to any other.
func (e *engine[L, R, K, Out]) fetchPlanned(events []Event[L, R, K], hashes []table.Hash) {
	for i := range events {
		ev := &events[i]
		if e.keyKind.plain || e.keyKind.prepare(&ev.Key) {
			ev.Verdict, hashes[i] = 0, e.keys.Hash(&ev.Key)
		} else {
			ev.Verdict = Outside
		}
	}
	if len(events) > 1 { // one key alone is needed before a fetch could help
		e.space.Fetch(hashes[:len(events)])
	}
}

// takePlanned takes events that have been through fetchPlanned, sets their verdicts and counts them. It stops after
// the first that is not accepted, and returns how many it took.
func (e *engine[L, R, K, Out]) takePlanned(ctx context.Context, events []Event[L, R, K], hashes []table.Hash, count *verdictCounts) (taken int, err error) {
	e.begin(ctx)
	for i := range events {
		ev := &events[i]
		if ev.Verdict == 0 {
			ev.Verdict, err = e.take(ev.Side, &ev.Key, hashes[i], ev.Time, &ev.Left, &ev.Right)
		}
		count.add(&e.call.Context, ev.Side, ev.Verdict, ev.Time)
		if err != nil || ev.Verdict != Accepted {
			return i + 1, err
		}
	}
	return len(events), nil
}
