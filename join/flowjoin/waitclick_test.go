package flowjoin_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.ytsaurus.tech/yt/go/yson"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join/flowjoin"
)

// direct is the wait-click rule as one would write it on the SDK alone, with the table and the timers of
// YTsaurus's example. It is given its wait, so that it does not pay for reading a parameter.
type direct struct{ wait uint64 }

type directRow struct {
	Show    *uint64 `yson:"show_time"`
	Click   *uint64 `yson:"click_time"`
	Payload *string `yson:"hit_payload"`
}

func (d direct) OnMessage(_ context.Context, rt flow.Runtime, m flow.ExtendedMessage, out flow.OutputCollector) error {
	var e struct {
		HitTime    uint64 `yson:"hit_time"`
		ActionTime uint64 `yson:"action_time"`
		IsClick    bool   `yson:"is_click"`
		Payload    string `yson:"hit_payload"`
	}
	if err := m.Payload.ConvertTo(&e); err != nil {
		return err
	}
	hits, _ := rt.Watermark("left")
	actions, _ := rt.Watermark("right")
	if m.EventTimestamp < min(hits, actions) || m.EventTimestamp >= e.HitTime+d.wait {
		return nil
	}
	state, row, err := d.read(rt, m)
	switch {
	case err != nil:
		return err
	case m.StreamID == "left":
		row.Payload = &e.Payload
	case e.IsClick:
		row.Click = &e.ActionTime
	default:
		row.Show = &e.ActionTime
	}
	out.AddTimer(flow.TimerRequest{TriggerTimestamp: e.HitTime + d.wait, EventTimestamp: e.HitTime})
	return state.ConvertFrom(row)
}

func (direct) read(rt flow.Runtime, in flow.Input) (flow.ExternalStateAccessor, *directRow, error) {
	row := new(directRow)
	state, err := flow.OpenExternalState(rt, rows.name, in)
	if err == nil {
		_, err = state.ConvertTo(row)
	}
	return state, row, err
}

func (d direct) OnTimer(_ context.Context, rt flow.Runtime, t flow.Timer, out flow.OutputCollector) error {
	state, row, err := d.read(rt, t)
	if err != nil {
		return err
	}
	if row.Payload != nil && row.Show != nil && *row.Show != 0 {
		j := clickjoin.Joined{ShowTime: *row.Show, Payload: *row.Payload}
		if row.Click != nil {
			j.ClickTime, j.IsClick = *row.Click, *row.Click != 0
		}
		must(0, t.Key.ConvertTo(&j))
		out.AddMessage(must(must(rt.MessageBuilder("out")).SetStruct(&j).Finish()))
	}
	return state.Clear()
}

// waitClick returns the job, and for it the direct implementation, ours for batches, and ours for rows.
func waitClick(wait uint64) (flowsim.Config, []*flow.Computation) {
	c := config(clickjoin.Key{}, clickjoin.Hit{}, clickjoin.Action{}, clickjoin.Joined{}, directRow{})
	c.Spec.Parameters = flow.Parameters{"wait_for_actions": yson.RawValue(fmt.Sprintf(`"%ds"`, wait))}
	delete(c.Spec.Managers, column.name)
	fn := must(flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
		flowjoin.Streams{Left: "left", Right: "right", Output: "out"}, rows.state, flowjoin.Param("wait_for_actions", clickjoin.New)))
	return c, []*flow.Computation{
		flow.NewRowComputation("direct", direct{wait}), flow.NewBatchComputation("flowjoin", fn), flow.NewRowComputation("flowjoin-rows", fn),
	}
}

// A run that changes hands at any batch gives what either implementation gives alone.
func TestTakeOverAndHandBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, computations := waitClick(rapid.Uint64Range(1, 8).Draw(t, "wait"))
		c = withFaults(t, c)
		c.Faults.Lag = false // or what is late would depend on the borders of the batches

		type step struct {
			stream string
			time   uint64
			cells  map[string]any // nil for a watermark
		}
		now := uint64(1000)
		steps := make([]step, rapid.IntRange(1, 80).Draw(t, "steps"))
		for i := range steps {
			now += rapid.Uint64Range(0, 2).Draw(t, "pace") / 2
			s := step{stream: rapid.SampledFrom([]string{"left", "right"}).Draw(t, "stream")}
			s.time = now - rapid.Uint64Range(0, 5).Draw(t, "delay")
			if rapid.IntRange(0, 3).Draw(t, "kind") < 3 {
				s.cells = map[string]any{"hit_id": rapid.SampledFrom([]string{"a", "b"}).Draw(t, "id"), "hit_time": (s.time - 1) &^ 3}
				if s.stream == "left" {
					s.cells["hit_payload"] = rapid.SampledFrom([]any{"p", "q", "", nil}).Draw(t, "payload")
				} else {
					s.cells["action_time"] = rapid.SampledFrom([]any{s.time, s.time, uint64(0), nil}).Draw(t, "action time")
					s.cells["is_click"] = rapid.Bool().Draw(t, "click")
				}
			}
			steps[i] = s
		}

		type result struct {
			clickjoin.Joined
			Time uint64
		}
		play := func(next func() int) (results []result, table map[string]map[string]any) {
			w := must(flowsim.New(nil, c))
			for _, s := range steps {
				if s.cells == nil {
					w.Advance(s.time, s.stream)
				} else {
					w.Send(s.stream, s.time, s.cells)
				}
			}
			settle := func() {
				for busy := true; busy; busy = must(w.Step()) {
					w.Computation = computations[next()]
				}
			}
			settle()
			table = map[string]map[string]any{}
			for key, s := range w.State(rows.name) {
				table[key] = flow.Cells(s.Row)
			}
			w.Advance(now + 10)
			settle()
			same(t, len(w.State(rows.name))+len(w.Pending()), 0)
			for i, j := range outputs[clickjoin.Joined](w, "out") {
				results = append(results, result{j, w.Outputs("out")[i].EventTimestamp})
			}
			slices.SortFunc(results, func(a, b result) int { return cmp.Or(cmp.Compare(a.HitID, b.HitID), cmp.Compare(a.HitTime, b.HitTime)) })
			return results, table
		}

		want, wantTable := play(func() int { return 0 })
		hand := rapid.IntRange(0, 2).Draw(t, "first")
		for _, next := range []func() int{
			func() int { return 1 },
			func() int {
				if rapid.IntRange(0, 3).Draw(t, "switch") == 3 {
					hand = rapid.IntRange(0, 2).Draw(t, "to")
				}
				return hand
			},
		} {
			got, table := play(next)
			same(t, got, want)
			same(t, table, wantTable)
		}
	})
}

// BenchmarkWaitClick plays 20,000 hits, at 500 a second. ns/message is the worker's whole time, and
// fn-ns/message the part of it in the function and the double of the SDK.
func BenchmarkWaitClick(b *testing.B) {
	c, computations := waitClick(10)
	load := func(w *flowsim.Worker) (messages int) {
		rng := rand.New(rand.NewPCG(1, 2))
		type arrival struct {
			stream string
			time   uint64
			row    any
		}
		bySecond := make([][]arrival, 70)
		add := func(stream string, time uint64, row any) {
			second := time - 1000 + rng.Uint64N(10)
			bySecond[second] = append(bySecond[second], arrival{stream, time, row})
			messages++
		}
		for i := range uint64(20_000) {
			id, at := fmt.Sprint("hit-", rng.Uint64()), 1000+i/500
			add("left", at, map[string]any{"hit_id": id, "hit_time": at, "hit_payload": "payload of " + id})
			if rng.IntN(5) > 0 {
				add("right", at, clickjoin.Action{HitID: id, HitTime: at, ActionTime: at})
			}
			if click := at + rng.Uint64N(10); rng.IntN(4) == 0 {
				add("right", click, clickjoin.Action{HitID: id, HitTime: at, ActionTime: click, IsClick: true})
			}
		}
		for second, arrivals := range bySecond {
			for _, a := range arrivals {
				w.Send(a.stream, a.time, a.row)
			}
			w.Advance(1000 + uint64(second) - 10)
		}
		return messages
	}
	for _, computation := range computations {
		b.Run(computation.ID(), func(b *testing.B) {
			var messages int
			var inFunction time.Duration
			for range b.N {
				b.StopTimer()
				w := must(flowsim.New(computation, c))
				messages += load(w)
				b.StartTimer()
				run(b, w)
				for _, commit := range w.Commits {
					inFunction += commit.Took
				}
				if n := len(w.Outputs("out")); n < 15_000 || len(w.State(rows.name)) > 0 {
					b.Fatalf("%d results, and %d rows left", n, len(w.State(rows.name)))
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(messages), "ns/message")
			b.ReportMetric(float64(inFunction)/float64(messages), "fn-ns/message")
		})
	}
}
