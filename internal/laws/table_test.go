package laws

import (
	"context"
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A deleted key is remembered while an older version could still revive it, and no longer.
func TestDeletingATableFreesEveryKey(t *testing.T) {
	const deleted, history = 200, 1000
	rows := 500_000
	if testing.Short() {
		rows = 5000
	}
	s := oracle.Settings{Combination: oracle.Combination{Kind: oracle.Table, Rule: oracle.Inner}, History: history, Deletes: true}
	r := join.NewRunner(build(t, oracle.Scenario{Settings: s}, limits{}), func(context.Context, at, oracle.Result) error { return nil })
	writeAll := func(at window.Time, tag int) {
		for i := range rows {
			if verdict, err := r.Right(ctx, oracle.Key{Anchor: int64(i)}, at, oracle.Row{Tag: tag}); verdict != join.Accepted {
				t.Fatalf("row %d at %d is %v: %v", i, at, verdict, err)
			}
		}
	}
	wantKeys := func(mark window.Time, want int) {
		must(t, r.Advance(ctx, mark))
		if got := r.Stats(); got.Keys != want || got.Rows != want || got.Timers > 2*want {
			t.Fatalf("at the watermark %d there are %d keys, %d rows and %d timers, want %d keys of one row", mark, got.Keys, got.Rows, got.Timers, want)
		}
	}
	writeAll(1, 0)
	wantKeys(100, rows)
	writeAll(deleted, oracle.Delete)
	wantKeys(deleted+history-1, rows)
	wantKeys(deleted+history+1, 0)
}
