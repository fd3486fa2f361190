package jointest

import (
	"fmt"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// TB is the part of testing.TB that a [Driver] uses. A *rapid.T has it too.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A Driver feeds a join by hand, and ends the test at any error. Get one from [Drive].
type Driver[L, R any, K comparable, Out any] struct {
	t          TB
	run        *run[L, R, K, Out]
	opts       cmp.Options
	unstorable error           // why Restart cannot work
	rejected   strings.Builder // since the last Want
}

// Drive starts j with no state, at the watermark Min. The options are for comparing results.
func Drive[L, R any, K comparable, Out any](
	t TB, j *join.Join[L, R, K, Out], opts ...cmp.Option,
) *Driver[L, R, K, Out] {
	d := &Driver[L, R, K, Out]{t: t, run: newRun(j), opts: options(opts)}
	d.unstorable = d.run.restore()
	return d
}

// Left feeds a left event, and returns its verdict.
func (d *Driver[L, R, K, Out]) Left(key K, t window.Time, row L) join.Verdict {
	d.t.Helper()
	return d.play(Step[L, R, K]{Side: window.Left, Key: key, Time: t, Left: row})
}

// Right feeds a right event, and returns its verdict.
func (d *Driver[L, R, K, Out]) Right(key K, t window.Time, row R) join.Verdict {
	d.t.Helper()
	return d.play(Step[L, R, K]{Side: window.Right, Key: key, Time: t, Right: row})
}

// Advance raises both inputs' watermarks to w. [window.Max] ends the inputs, and closes everything.
func (d *Driver[L, R, K, Out]) Advance(w window.Time) {
	d.t.Helper()
	for _, side := range sides {
		d.play(Step[L, R, K]{Side: side, Time: w, Watermark: true})
	}
}

func (d *Driver[L, R, K, Out]) play(s Step[L, R, K]) join.Verdict {
	d.t.Helper()
	verdict, err := d.run.play(s)
	if err != nil {
		d.t.Fatalf("jointest: %#v: %v", s, err)
	}
	if !s.Watermark && verdict != join.Accepted {
		fmt.Fprintf(&d.rejected, "%#v was not accepted: %v\n", s, verdict)
	}
	return verdict
}

// Restart writes a checkpoint, and goes on from its bytes alone, as a new process would.
func (d *Driver[L, R, K, Out]) Restart() {
	d.t.Helper()
	err := d.unstorable
	if err == nil {
		err = d.run.restart()
	}
	if err != nil {
		d.t.Fatalf("jointest: restart: %v", err)
	}
}

// Want requires that the results since the last Want are exactly these, in any order.
func (d *Driver[L, R, K, Out]) Want(want ...Out) {
	d.t.Helper()
	var got []Out
	for _, r := range d.run.results {
		got = append(got, r.Out)
	}
	if missing, extra := unmatched(want, got, d.opts); len(missing)+len(extra) > 0 {
		d.t.Fatalf("jointest: results (-missing +unwanted):\n%s%s", cmp.Diff(missing, extra, d.opts), &d.rejected)
	}
	d.run.results = nil
	d.rejected.Reset()
}
