package main

import (
	"context"
	"encoding/binary"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/window"
)

// With ten times as much state as memory, and commits being written meanwhile, the results are those of a plain loop.
func TestAttribution(t *testing.T) {
	const memory = 200 << 10
	var want workload.Sum
	byUser := map[string][]workload.Touch{}
	w := workload.NewAttribution(10 * memory)
	for range w.Events {
		e := w.Next()
		for _, impression := range byUser[e.User] {
			purchase := e
			if impression.Purchase {
				purchase, impression = impression, e
			}
			if age := purchase.Time - impression.Time; purchase.Purchase && !impression.Purchase && age >= 0 && age <= workload.AttributionWindow {
				want.Attributed(e.User, purchase.Row, impression.Row)
			}
		}
		byUser[e.User] = append(byUser[e.User], e)
	}

	dir := t.TempDir()
	j := restore(must(pebblestate.Open(dir, &pebblestate.Options{Memory: memory})), attributionWindow)
	play(j, workload.NewAttribution(10*memory), 20*time.Millisecond)
	full, got := diskUse(dir), j.results
	j.close()

	// A restore must not look for timers among those that have fired, as there may be any number of them.
	db := &timerScans{DB: must(pebblestate.Open(dir, &pebblestate.Options{Memory: memory}))}
	j = restore(db, attributionWindow)
	if db.from < window.UnixMilli(w.Watermark()) {
		t.Errorf("timers were sought from %v, before the watermark %v", db.from, window.UnixMilli(w.Watermark()))
	}
	check(j.Advance(ctx, window.Max))
	j.commit()
	j.close()
	if got != want || want.Count == 0 {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if drained := diskUse(dir); full < 10*memory || drained > 64<<10 {
		t.Errorf("the directory had %d bytes, and %d after a drain", full, drained)
	}
}

// timerScans notes the time from which timer records were last scanned. docs/format.md has their keys.
type timerScans struct {
	*pebblestate.DB
	from window.Time
}

func (s *timerScans) Scan(ctx context.Context, from, to []byte, visit func(state.Record) error) error {
	if len(from) > 16 && from[0] == 't' {
		s.from = window.Time(binary.BigEndian.Uint64(from[len(from)-16:]) ^ 1<<63)
	}
	return s.DB.Scan(ctx, from, to, visit)
}
