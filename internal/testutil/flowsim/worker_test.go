package flowsim_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/yson"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
)

type row struct {
	ID   string `yson:"id"`
	Text string `yson:"text"`
}

type stored struct {
	N    *int64  `yson:"n"`
	Text *string `yson:"text"`
}

// A call is one call of a batch function, with shorthands for what a function may do.
type call struct {
	flow.Runtime
	flow.OutputCollector
	messages []flow.ExtendedMessage
	timers   []flow.Timer
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (c call) emit(seconds uint64, text string) {
	c.AddMessage(must(must(c.MessageBuilder("out")).SetStruct(row{Text: text}).SetEventTimestamp(seconds).Finish()))
}

func (c call) timer(trigger, hold uint64) {
	c.AddTimer(flow.TimerRequest{TriggerTimestamp: trigger, EventTimestamp: hold})
}

func (c call) row() flow.ExternalStateAccessor {
	return must(flow.OpenExternalState(c.Runtime, "/rows", c.messages[0]))
}

func (c call) raw() flow.RawStateAccessor {
	return must(flow.OpenRawState(c.Runtime, "raw", c.messages[0]))
}

type function func(call) error

func (f function) OnMessages(_ context.Context, rt flow.Runtime, messages []flow.ExtendedMessage, out flow.OutputCollector) error {
	return f(call{rt, out, messages, nil})
}

func (f function) OnTimers(_ context.Context, rt flow.Runtime, timers []flow.Timer, out flow.OutputCollector) error {
	return f(call{rt, out, nil, timers})
}

func config() flowsim.Config {
	var c flowsim.Config
	must(0, yson.Unmarshal([]byte(`{
		group_by_schema = [{name = hash; type = uint64; expression = "farm_hash(id)"}; {name = id; type = string}];
		input_stream_ids = [a; b]; output_stream_ids = [out]; timer_streams = {timer = {}};
		parameters = {internal_states = [raw]};
		external_state_managers = {"/rows" = {parameters = {path = "//rows"}}};
	}`), &c.Spec))
	c.Tables = map[string][]schema.Column{"//rows": slices.Concat(c.Spec.GroupBy,
		[]schema.Column{{Name: "n", Type: schema.TypeInt64}, {Name: "text", Type: schema.TypeBytes}})}
	for _, id := range []string{"a", "b", "out"} {
		c.Streams = append(c.Streams, flow.NewYSONStream[struct {
			flow.YSONMessage
			row
		}](id))
	}
	return c
}

func start(c flowsim.Config, f function) *flowsim.Worker {
	return must(flowsim.New(flow.NewBatchComputation("f", f), c))
}

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func same[T any](t fataler, got, want T) {
	t.Helper()
	if !gocmp.Equal(got, want) {
		t.Fatalf("(-want +got)\n%s", gocmp.Diff(want, got))
	}
}

func TestWhatFailsTheJob(t *testing.T) {
	over := strings.Repeat("x", flowsim.MaxCell+1)
	var kept flow.Runtime
	for _, tc := range []struct {
		name, want string
		f          func(call)
	}{
		{"panic", "after 30 attempts: flow: panic: no", func(call) { panic("no") }},
		{"runtime kept", "finished batch", func(c call) { kept = cmp.Or(kept, c.Runtime); kept.Parameters(); panic("again") }},
		{"output time", "not within", func(c call) { c.emit(flowsim.LastSecond, "") }},
		{"inherited output time", "not within", func(c call) {
			if c.timers != nil {
				c.emit(0, "")
				return
			}
			c.timer(5, flowsim.LastSecond+1)
		}},
		{"trigger 0", "trigger 0", func(c call) { c.timer(0, 1) }},
		{"endless trigger", "has trigger", func(c call) { c.timer(math.MaxUint64, 1) }},
		{"endless hold", "has trigger", func(c call) { c.timer(1, math.MaxUint64) }},
		{"timer from a timer", "streams_dependency", func(c call) { c.timer(5, 1) }},
		{"timer stream", `no timer stream "other"`, func(c call) { c.AddTimer(flow.TimerRequest{TriggerTimestamp: 1, StreamID: "other"}) }},
		{"unknown parent", `parent "x"`, func(c call) { c.WithParentIDs("x").AddTimer(flow.TimerRequest{TriggerTimestamp: 1}) }},
		{"output to an input", "not an output", func(c call) { c.AddMessage(c.messages[0].Message) }},
		{"large cell", "over 16 MB", func(c call) { must(0, c.row().ConvertFrom(stored{Text: &over})) }},
		{"large internal state", "over 16 MB", func(c call) { must(0, c.raw().Set([]byte(over))) }},
		{"large message", "over 16 MB", func(c call) { c.emit(1, over[:flowsim.MaxCell-10]) }},
		{"empty internal state", "is empty", func(c call) { must(0, c.raw().Set(nil)) }},
		{"undeclared state", `no internal state "x"`, func(c call) { must(flow.OpenRawState(c.Runtime, "x", c.messages[0])) }},
		{"many new timers", "too many rows: 100001 new timers", func(c call) {
			for i := range uint64(100_001) {
				c.timer(100+i, 1)
			}
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := start(config(), func(c call) error { tc.f(c); return nil })
			w.Send("a", 1, row{ID: "k"})
			w.Advance(10)
			if err := w.Run(); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Fatalf("got %v, want %q", err, tc.want)
			}
		})
	}
	for want, send := range map[string]func(*flowsim.Worker){
		"time 0 is not within": func(w *flowsim.Worker) { w.Send("a", 0, row{}) },
		"is not an input":      func(w *flowsim.Worker) { w.Send("out", 1, row{}) },
		"different keys":       func(w *flowsim.Worker) { w.Send("a", 1, row{ID: "x"}); w.Send("a", 1, row{ID: "y"}) },
		"pending timers: 200,": func(w *flowsim.Worker) { w.Send("a", 1, row{ID: over[:530_000]}) },
	} {
		w := start(config(), func(c call) error {
			for i := range uint64(200) {
				c.timer(100+i, 1)
			}
			return nil
		})
		send(w)
		if err := w.Run(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTableMustStartWithTheKey(t *testing.T) {
	for _, edit := range []func([]schema.Column) []schema.Column{
		func(c []schema.Column) []schema.Column { return c[:2] },
		func(c []schema.Column) []schema.Column { return c[1:] },
		func(c []schema.Column) []schema.Column { c[0].Expression = ""; return c },
	} {
		c := config()
		c.Tables["//rows"] = edit(c.Tables["//rows"])
		if _, err := flowsim.New(nil, c); err == nil {
			t.Errorf("took the table %v", c.Tables["//rows"])
		}
	}
}

func TestBatches(t *testing.T) {
	var calls []string
	w := start(config(), func(c call) error {
		a, _ := c.Watermark("a")
		calls = append(calls, fmt.Sprintf("%d messages, %d timers, at %d, least %d", len(c.messages), len(c.timers), a, c.MinWatermark()))
		for i := range uint64(1200) {
			if len(calls) == 1 {
				c.timer(1+i, 0)
			}
		}
		return nil
	})
	w.Advance(1)
	same(t, w.Run(), nil)
	same(t, calls, nil)
	for i := range 1501 {
		if w.Send("a", 7, row{}); i == 1000 {
			w.Advance(2000)
			w.Advance(3)
		}
	}
	same(t, w.Run(), nil)
	for range 3 {
		w.Send("a", 7, row{Text: strings.Repeat("x", 6<<20)})
	}
	same(t, w.Run(), nil)
	same(t, calls, []string{
		"1000 messages, 0 timers, at 1, least 0",
		"1 messages, 0 timers, at 1, least 0", "0 messages, 1 timers, at 1, least 0",
		"500 messages, 0 timers, at 2000, least 0", "0 messages, 1000 timers, at 2000, least 0",
		"0 messages, 199 timers, at 2000, least 0",
		"2 messages, 0 timers, at 2000, least 0", "1 messages, 0 timers, at 2000, least 0",
	})
}

func TestTimersAndTheOutputWatermark(t *testing.T) {
	var fired [][2]uint64
	w := start(config(), func(c call) error {
		for _, timer := range c.timers {
			fired = append(fired, [2]uint64{timer.TriggerTimestamp, timer.EventTimestamp})
			c.emit(0, "")
		}
		if c.messages != nil {
			c.timer(30, 0)
			c.timer(20, 9)
			c.timer(20, 5)
			c.timer(20, 7)
		}
		return nil
	})
	step := func(wantWatermark uint64, wantPending int) {
		t.Helper()
		same(t, w.Run(), nil)
		same(t, w.OutputWatermark(), wantWatermark)
		same(t, len(w.Pending()), wantPending)
	}
	w.Send("a", 13, row{})
	w.Send("b", 12, row{})
	w.Advance(50, "a")
	w.Advance(19, "b")
	step(5, 2)
	w.Advance(20, "b")
	step(12, 1)
	w.Send("a", 3, row{}) // its timer at 20 is due at once, and its lower hold pulls nothing back
	step(12, 1)
	w.Advance(40)
	step(40, 0)
	same(t, fired, [][2]uint64{{20, 5}, {20, 5}, {30, 3}})
	for i, m := range w.Outputs("out") {
		same(t, m.EventTimestamp, fired[i][1])
	}
}

func TestTimerSetWhileAnEqualOneRunsFiresAgain(t *testing.T) {
	c := config()
	c.Spec.SelfDependency, c.Spec.Dependencies = true, map[string][]string{"timer": {"a", "timer"}}
	fired := 0
	w := start(c, func(c call) error {
		fired += len(c.timers)
		if fired < 3 {
			c.timer(5, 1)
		}
		return nil
	})
	w.Send("a", 1, row{})
	w.Advance(5)
	same(t, w.Run(), nil)
	same(t, fired, 3)
}

func TestState(t *testing.T) {
	var do func(call)
	w := start(config(), func(c call) error { do(c); return nil })
	batch := func(want []map[string]any, f func(call)) {
		t.Helper()
		do = f
		w.Send("a", 1, row{ID: "k"})
		same(t, w.Run(), nil)
		var got []map[string]any
		for _, s := range w.State("/rows") {
			got = append(got, flow.Cells(s.Row))
		}
		same(t, got, want)
	}
	batch([]map[string]any{{"n": int64(0), "text": ""}}, func(c call) {
		same(t, must(c.row().ConvertTo(new(stored))), true)
		same(t, slices.Sorted(maps.Keys(flow.Cells(c.messages[0].Key))), []string{"hash", "id"})
		_, ok := c.raw().Get()
		same(t, ok, false)
		must(0, c.row().ConvertFrom(stored{new(int64), new(string)}))
	})
	batch([]map[string]any{{"text": ""}}, func(c call) {
		must(0, c.row().ConvertFrom(struct {
			N *int64 `yson:"n"`
		}{}))
	})
	batch(nil, func(c call) { must(0, c.row().ConvertFrom(stored{})) })
	batch(nil, func(c call) {
		must(0, c.row().Clear())
		same(t, must(c.row().ConvertTo(new(stored))), false)
	})
}

func TestRowsAndStructs(t *testing.T) {
	type name string
	type count int16
	s := flow.NewSchema(schema.Schema{Columns: config().Tables["//rows"]})
	for _, bad := range []map[string]any{{"text": name("x")}, {"n": uint64(1)}, {"hash": 1}, {"other": nil}} {
		if _, err := flowsim.Payload(s, bad); err == nil {
			t.Errorf("wrote %#v", bad)
		}
	}
	p := must(flowsim.Payload(s, map[string]any{"n": count(300), "text": []byte(nil)}))
	type target struct {
		ID    string `yson:"id"`
		N     count  `yson:"n"`
		Text  *name  `yson:"text"`
		Other int
	}
	got := target{ID: "kept", Other: 1}
	same(t, p.ConvertTo(&got), nil)
	same(t, got, target{"kept", 300, new(name), 1})
	if p.ConvertTo(&struct {
		N int8 `yson:"n"`
	}{}) == nil {
		t.Error("read 300 into an int8")
	}
}

// A count in state, and an output for each message, come out exact whatever is discarded or fails for a while.
func TestFaultsCommitEachMessageOnce(t *testing.T) {
	var calls, committed int
	rapid.Check(t, func(t *rapid.T) {
		c := config()
		c.Partitions = rapid.IntRange(1, 4).Draw(t, "partitions")
		c.Faults = flowsim.Faults{Seed: rapid.Uint64().Draw(t, "seed"), Borders: true, Lag: true, Discards: true, Delays: true, Repeats: true}
		var mu sync.Mutex
		tried := map[string]bool{}
		w := start(c, func(c call) error {
			for _, m := range c.messages {
				one := call{c.Runtime, c.WithParentIDs(m.ID), []flow.ExtendedMessage{m}, nil}
				data, _ := one.raw().Get()
				must(0, one.raw().Set(append(data, 1)))
				one.emit(0, "")
				one.timer(m.EventTimestamp, 0)
			}
			mu.Lock()
			defer mu.Unlock()
			if c.messages != nil && !tried[c.messages[0].ID] {
				tried[c.messages[0].ID] = true
				return errors.New("not yet")
			}
			calls += len(c.messages)
			return nil
		})
		ids := rapid.SliceOfN(rapid.StringMatching("[a-f]"), 1, 40).Draw(t, "keys")
		for i, id := range ids {
			w.Send("a", uint64(1+i), row{ID: id})
			w.Advance(uint64(1 + i))
		}
		same(t, w.Run(), nil)
		total := 0
		for _, s := range w.State("raw") {
			total += len(s.Data)
		}
		same(t, []int{total, len(w.Outputs("out")), len(w.Pending())}, []int{len(ids), len(ids), 0})
		committed += total
	})
	if calls <= committed {
		t.Errorf("%d messages ran for %d committed: nothing was discarded", calls, committed)
	}
}

func TestTooManyPendingTimers(t *testing.T) {
	c := config()
	c.Dynamic.MaxRows = 1
	w := start(c, func(c call) error {
		for i := range uint64(83_334) {
			c.timer(100+i, 1)
		}
		return nil
	})
	for _, id := range []string{"x", "y", "z"} {
		w.Send("a", 1, row{ID: id})
	}
	if err := w.Run(); err == nil || !strings.Contains(err.Error(), "too many pending timers: 250002") {
		t.Fatalf("got %v", err)
	}
}

func TestTabletWithoutRowsHoldsTheWatermark(t *testing.T) {
	w := start(config(), func(call) error { return nil })
	one, five := w.NewSource("a", 1, 10), w.NewSource("b", 5, 10)
	for i := range uint64(4) {
		one.Write(100+i, row{})
		five.Write(100+i, row{})
	}
	same(t, [2]uint64{one.Watermark(), five.Watermark()}, [2]uint64{93, 0})
	for range 100 {
		five.Write(200, row{})
	}
	same(t, w.Run(), nil)
	same(t, [2]uint64{five.Watermark(), w.OutputWatermark()}, [2]uint64{190, 93})
}
