package flowjoin_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/window"
)

// startTable starts a table join in which an empty text is a delete. Its timers watch the given inputs, or all.
func startTable(follow bool, watched ...string) *flowsim.Worker {
	rule := join.LeftOuter(func(_ join.At[key], l note, r *note) text { return text{l.Text + cmp.Or(r, &note{Text: "-"}).Text} }).
		Deletes(func(r note) bool { return r.Text == "" })
	j := join.Must(join.New(window.Table{History: time.Minute}, rule, &join.Options{FollowStream: follow}))
	c := notes()
	c.Spec.TimerStreams["timer"] = flowsim.TimerStream{Streams: watched}
	return start(must(newFunction(internal, flowjoin.Fixed(j))), c)
}

func TestFollowStream(t *testing.T) {
	for _, tc := range []struct {
		name        string
		w           *flowsim.Worker
		early, all  []string // the results before and after the table's watermark moves
		bIsRejected bool
	}{
		{"waits for the table", startTable(false), nil, []string{"a2", "b2", "c-"}, false},
		{"follows the stream", startTable(true, "left"), []string{"a1", "c-"}, []string{"a1", "c-"}, true},
		{"its timers still wait", startTable(true), nil, []string{"a1", "c-"}, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := tc.w
			w.Send("right", 10, note{"k", "1"})
			w.Send("left", 20, note{"k", "a"})
			w.Advance(30, "left")
			w.Send("right", 15, note{"k", "2"}) // behind the stream's watermark
			b := w.Send("left", 25, note{"k", "b"})
			w.Send("right", 35, note{"k", ""})
			w.Send("left", 40, note{"k", "c"})
			w.Advance(50, "left")
			run(t, w)
			if len(tc.early) > 0 {
				same(t, texts(w), tc.early)
			} else if len(texts(w)) == len(tc.all) {
				t.Errorf("all of %q came while the table had no watermark", texts(w))
			}
			w.Advance(100)
			run(t, w)
			same(t, texts(w), tc.all)
			same(t, verdicts(w)[b] == "late", tc.bIsRejected)
			same(t, len(w.State(internal.name))+len(w.Pending()), 0) // the delete has been forgotten
		})
	}
}
