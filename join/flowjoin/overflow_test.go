package flowjoin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/window"
)

func lengths(w *flowsim.Worker) (all []int) {
	for _, s := range texts(w) {
		all = append(all, len(s))
	}
	return all
}

// At the real limits, where the simulated worker would fail the job.
func TestStateOver16MB(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it fills a key to the real limit")
	}
	large := strings.Repeat("x", 9<<20)
	for _, p := range []place{internal, column, rows} {
		_, w := startNotes(p, concat(deadline, nil))
		w.Send("left", 100, note{"k", large})
		run(t, w)
		w.Send("left", 100, note{"k", "a"})
		w.Send("left", 100, note{"other", "b"})
		id := w.Send("right", 100, note{"k", large})
		w.Send("left", 100, note{"k", "cd"})
		drain(t, w, p)
		same(t, len(w.Commits[1].Messages), 4)
		same(t, verdicts(w), map[string]string{id: "overflow"})
		same(t, slices.Sorted(slices.Values(lengths(w))), []int{1, len(large) + 3})
	}
}

func TestMessageOver16MB(t *testing.T) {
	large := strings.Repeat("x", 6<<20)
	tripled := join.Must(join.New(tenSeconds, join.LeftOuter(func(_ join.At[key], l note, r *note) text {
		if r == nil {
			r = &l
		}
		return text{l.Text + r.Text + r.Text}
	}), nil))
	fn, w := startNotes(internal, tripled)
	w.Send("left", 1, note{"pair", "a"})
	w.Send("left", 1, note{"pair", large})
	event := w.Send("right", 1, note{"pair", large}) // its first pair fits, and must not come either
	w.Send("right", 1, note{"pair", "b"})
	w.Send("left", 1, note{"alone", large})
	w.Send("left", 1, note{"alone", "c"})
	drain(t, w, internal)
	late := w.Send("left", 1, note{"late", strings.Repeat("x", flowsim.MaxCell-300)})
	run(t, w)

	same(t, lengths(w), []int{3, len(large) + 2, 3})
	var got []string
	for _, r := range outputs[flowjoin.Rejection](w, "rejected") {
		got = append(got, fmt.Sprintln(r.Stream, r.ID == event || r.ID == late, r.Verdict, r.Key["id"], len(r.Row)))
	}
	same(t, got, []string{"right true overflow pair 2\n", "out false overflow alone 0\n", "left true late late 0\n"})
	same(t, fn.Stats(), flowjoin.Stats{
		Left: join.Verdicts{Accepted: 4, Late: 1}, Right: join.Verdicts{Accepted: 1, Overflow: 1}, Results: 3, Oversized: 1, Timers: 2,
	})
}

// Whatever the batches, the verdicts, results and states are those of encoding after every event.
func TestOverflowIsAsIfEventsCameAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, j := rows, concat(deadline, nil)
		if rapid.Bool().Draw(t, "blob") {
			p, j = rapid.SampledFrom([]place{internal, column}).Draw(t, "place"), pairs(window.Interval{Lower: -time.Second, Upper: time.Second})
		}
		type event struct {
			note
			stream string
			time   uint64
		}
		events := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) event {
			n := rapid.SampledFrom([]int{1, 2, 3, 40, 150, 500}).Draw(t, "length")
			return event{note{rapid.SampledFrom([]string{"a", "b"}).Draw(t, "key"), strings.Repeat("x", n)},
				rapid.SampledFrom([]string{"left", "right"}).Draw(t, "stream"), rapid.Uint64Range(99, 103).Draw(t, "time")}
		}), 1, 30).Draw(t, "events")

		play := func(c flowsim.Config, computation func(*function) *flow.Computation) (map[string]string, []int) {
			fn := must(newFunction(p, flowjoin.Fixed(j)))
			fn.SetLimits(400, 290)
			w := must(flowsim.New(computation(fn), c))
			w.Advance(100)
			for _, e := range events {
				w.Send(e.stream, e.time, e.note)
			}
			run(t, w)
			for _, s := range w.State(p.name) {
				if _, longest := flow.Size(s.Row); max(longest, len(s.Data)) > 400 {
					t.Fatalf("a state has %d bytes", max(longest, len(s.Data)))
				}
			}
			got := verdicts(w)
			drain(t, w, p)
			return got, slices.Sorted(slices.Values(lengths(w)))
		}
		wantVerdicts, want := play(notes(), func(fn *function) *flow.Computation { return flow.NewRowComputation("join", fn) })
		if strings.Count(fmt.Sprint(wantVerdicts), "overflow") >= 8 {
			t.Skip("a key may count as full")
		}
		gotVerdicts, got := play(withFaults(t, notes()), func(fn *function) *flow.Computation { return flow.NewBatchComputation("join", fn) })
		same(t, gotVerdicts, wantVerdicts)
		same(t, got, want)
	})
}

func TestOverflowCostsFewPassesOverTheState(t *testing.T) {
	passes := func(w *flowsim.Worker) (n int) {
		for _, s := range w.Commits[len(w.Commits)-1].Internal[internal.name] {
			n += s.Reads + s.Writes
		}
		return n
	}
	fn, w := startNotes(internal, concat(deadline, nil))
	fn.SetLimits(2000, 10_000)
	w.Advance(100)
	send := func(offender int) (id string) {
		for i := range 1000 {
			if i == offender {
				id = w.Send("left", 100, note{"k", strings.Repeat("x", 2000)})
			} else {
				w.Send("left", 100, note{"k", "x"})
			}
		}
		run(t, w)
		return id
	}
	id := send(700)
	same(t, verdicts(w), map[string]string{id: "overflow"})
	for i, most := range []int{35, 35, 10} { // one offender, then the key fills up, then it is full
		if n := passes(w); n > most {
			t.Errorf("batch %d read and wrote the state %d times", i, n)
		}
		send(-1)
	}
	for range 20 {
		w.Send("left", 100, note{"k", "x"})
	}
	id = w.Send("left", 99, note{"k", "x"})
	run(t, w)
	same(t, verdicts(w)[id], "late")
}

// BenchmarkFullKey times a batch of 1000 events for a key that holds 16 MB of small rows. Flow allows it 10 seconds.
func BenchmarkFullKey(b *testing.B) {
	fn, w := startNotes(internal, pairs(window.Interval{Upper: time.Hour}))
	k, row := must(w.Key(map[string]any{"id": "k"})), must(flowsim.Payload(notes().Streams[0].Schema, note{"k", "twenty bytes of text"}))
	send := func(n int) {
		m := flow.ExtendedMessage{Key: k, Message: flow.Message{Payload: row, Meta: flow.Meta{ID: "m", StreamID: "left", EventTimestamp: 1}}}
		must(w.Deliver(slices.Repeat([]flow.ExtendedMessage{m}, n), nil))
	}
	for fn.Stats().Left.Overflow == 0 {
		send(20_000)
	}
	for b.Loop() {
		send(1000)
	}
	b.ReportMetric(float64(fn.Stats().Left.Accepted), "rows")
}
