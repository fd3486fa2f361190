package flowjoin_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

var hourly = window.Hopping{Size: time.Hour, Step: 30 * time.Second}

func innerJoin(w window.Window, opts *join.Options) *noteJoin {
	return join.Must(join.New(w, join.Inner(func(_ join.At[key], l, r note) text { return text{l.Text + r.Text} }), opts))
}

func sendNewKeys(w *flowsim.Worker, n int) {
	for i := range n {
		w.Send("left", 10_000, note{ID: fmt.Sprint(i)})
	}
}

func TestBucketsThatCloseWithoutResultsShareATimer(t *testing.T) {
	_, w := startNotes(internal, innerJoin(hourly, nil))
	sendNewKeys(w, 1000)
	w.Advance(12_000)
	run(t, w)
	same(t, len(timersSet(w)), 1000)

	// The buckets that have closed are still stored, and must not show.
	late := w.Send("right", 10_000, note{ID: "0"})
	w.Send("right", 13_560, note{"0", "r"})
	drain(t, w, internal)
	same(t, verdicts(w), map[string]string{late: "late"})
	same(t, texts(w), []string{"r"})
}

// Rows of closed buckets would count against the limit.
func TestMaxRowsKeepsATimerForEachBucket(t *testing.T) {
	_, w := startNotes(internal, innerJoin(window.Hopping{Size: 30 * time.Second, Step: 10 * time.Second}, &join.Options{MaxRows: 4}))
	w.Send("left", 100, note{"k", "l"})
	w.Advance(120)
	run(t, w)
	w.Send("right", 120, note{"k", "r"})
	drain(t, w, internal)
	same(t, verdicts(w), nil)
	same(t, texts(w), []string{"lr"})
}

func TestTooManyTimersNameTheBatchThatFits(t *testing.T) {
	fn, w := startNotes(internal, concat(hourly, nil))
	sendNewKeys(w, 1000)
	_, err := w.Deliver(w.Queued(), nil)
	refused(t, err, "would set 120000 timers")
	refused(t, err, "set max_rows_per_batch to 833 or less")
	same(t, fn.Stats().Timers, 0)

	w.Dynamic.MaxRows = 833
	run(t, w)
	same(t, len(w.Pending()), 120_000)
}
