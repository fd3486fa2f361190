package flowjoin_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

type (
	key struct {
		ID string `yson:"id"`
	}
	note struct {
		ID   string `yson:"id"`
		Text string `yson:"text"`
	}
	text struct {
		Text string `yson:"text"`
	}
	noteJoin = join.Join[note, note, key, text]
)

func notes() flowsim.Config { return config(key{}, note{}, note{}, text{}, text{}) }

func appendNote(acc *text, n note) { acc.Text += n.Text }

// concat is the fold that strings a span's texts together. Under Deadline every key's anchor is 100.
func concat(w window.Window, opts *join.Options) *noteJoin {
	rule := join.Fold(appendNote, appendNote, func(_ join.At[key], acc text) (text, bool) { return acc, true })
	if w.Shape() == window.PerKey {
		rule = rule.Anchor(func(key) window.Time { return window.Unix(100) })
	}
	return join.Must(join.New(w, rule, opts))
}

func pairs(w window.Window) *noteJoin {
	return join.Must(join.New(w, join.LeftOuter(func(_ join.At[key], l note, r *note) text {
		return text{l.Text + cmp.Or(r, &note{Text: "-"}).Text}
	}), nil))
}

var (
	tenSeconds = window.Tumbling{Size: 10 * time.Second}
	deadline   = window.Deadline{Wait: 10 * time.Second}
)

func startNotes(p place, j *noteJoin) (*function, *flowsim.Worker) {
	fn := must(newFunction(p, flowjoin.Fixed(j)))
	return fn, start(fn, notes())
}

func texts(w *flowsim.Worker) (all []string) {
	for _, t := range outputs[text](w, "out") {
		all = append(all, t.Text)
	}
	return all
}

func timersSet(w *flowsim.Worker) (all [][2]uint64) {
	for _, c := range w.Commits {
		for _, t := range c.Set {
			all = append(all, [2]uint64{t.TriggerTimestamp, t.EventTimestamp})
		}
	}
	return all
}

func TestStateIsReadAndWrittenOnceABatch(t *testing.T) {
	for _, p := range []place{internal, column, rows} {
		_, w := startNotes(p, concat(deadline, nil))
		for range 2 {
			for i := range 30 {
				w.Send("left", 100, note{fmt.Sprint(i % 3), fmt.Sprint(i / 3)})
			}
			run(t, w)
		}
		drain(t, w, p)
		same(t, texts(w), slices.Repeat([]string{"01234567890123456789"}, 3))
		same(t, timersSet(w), slices.Repeat([][2]uint64{{110, 100}}, 3))
		for _, c := range w.Commits {
			states := c.External[p.name]
			if p.name == internal.name {
				states = c.Internal[p.name]
			}
			same(t, len(states), 3)
			for _, s := range states {
				same(t, [2]int{s.Reads, s.Writes}, [2]int{1, 1})
			}
		}
	}
}

func TestOutputGoesThroughItsParent(t *testing.T) {
	_, w := startNotes(internal, pairs(tenSeconds))
	ids := []string{w.Send("left", 1, note{"a", "l"}), w.Send("left", 1, note{"b", "x"}), w.Send("right", 2, note{"a", "r"})}
	run(t, w)
	got := map[string][2]int{}
	for _, g := range w.Commits[0].Groups[1:] {
		got[fmt.Sprint(g.Parents)] = [2]int{len(g.Messages), len(g.Timers)}
	}
	same(t, got, map[string][2]int{"[" + ids[0] + "]": {0, 1}, "[" + ids[1] + "]": {0, 1}, "[" + ids[2] + "]": {1, 0}})
}

func TestTimesAndTimers(t *testing.T) {
	const last = flowsim.LastSecond
	inner := func(w window.Window) *noteJoin { return innerJoin(w, nil) }
	for _, tc := range []struct {
		name      string
		join      *noteJoin
		events    []uint64
		timers    [][2]uint64
		resultsAt []uint64
		stays     bool
	}{
		{name: "triggers go up, holds and results down", join: concat(window.Tumbling{Size: 2500 * time.Millisecond}, nil),
			events: []uint64{10}, timers: [][2]uint64{{13, 12}}, resultsAt: []uint64{12}},
		{name: "one timer for a second", join: concat(window.Hopping{Size: 2 * time.Second, Step: 500 * time.Millisecond}, nil),
			events: []uint64{10}, timers: [][2]uint64{{11, 10}, {12, 11}}, resultsAt: []uint64{10, 10, 11, 11}},
		{name: "one timer for equal times", join: pairs(window.Interval{Upper: time.Second}),
			events: []uint64{5, 5, 5}, timers: [][2]uint64{{7, 5}}, resultsAt: []uint64{5, 5, 5}},
		{name: "one timer for a session", join: pairs(window.Session{Gap: 5 * time.Second}),
			events: []uint64{1, 3, 7, 12}, timers: [][2]uint64{{12, 11}, {17, 16}}, resultsAt: []uint64{11, 11, 11, 16}},
		{name: "a clean-up holds nothing", join: inner(tenSeconds), events: []uint64{5}, timers: [][2]uint64{{10, last - 1}}},
		{name: "before the first second", join: join.Must(join.New(window.Deadline{Wait: time.Hour},
			join.CoGroup(func(join.At[key], []note, []note) (text, bool) { return text{}, true }).
				Anchor(func(key) window.Time { return window.Unix(-600) }), nil)),
			events: []uint64{1}, timers: [][2]uint64{{3000, 1}}, resultsAt: []uint64{1}},
		{name: "after the last second", join: concat(window.Tumbling{Size: 1000 * time.Hour}, nil),
			events: []uint64{last}, timers: [][2]uint64{{last, last - 1}}, resultsAt: []uint64{last - 1}},
		{name: "a span without an end", join: inner(window.Interval{Upper: window.Forever}), events: []uint64{5}, stays: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, w := startNotes(internal, tc.join)
			for _, at := range tc.events {
				w.Send("left", at, note{})
			}
			w.Advance(last)
			run(t, w)
			same(t, timersSet(w), tc.timers)
			var at []uint64
			for _, m := range w.Outputs("out") {
				at = append(at, m.EventTimestamp)
			}
			same(t, at, tc.resultsAt)
			same(t, len(w.State(internal.name)) > 0, tc.stays)
		})
	}
}

func TestRejections(t *testing.T) {
	fn, w := startNotes(rows, concat(deadline, &join.Options{Filter: watermark.FutureGuard(watermark.Strict(0), time.Minute)}))
	var told []flowjoin.Rejection
	fn.OnRejected = func(_ context.Context, r flowjoin.Rejection) { told = append(told, r) }
	w.Advance(105, "left")
	w.Send("left", 1, note{"k", "the right has no watermark yet"})
	w.Advance(103, "right")
	rejection := func(stream, verdict string, at uint64) flowjoin.Rejection {
		id := w.Send(stream, at, note{"k", verdict})
		return flowjoin.Rejection{Stream: stream, ID: id, Verdict: verdict, EventTime: at,
			Key: map[string]any{"id": "k"}, Row: map[string]any{"id": "k", "text": verdict}}
	}
	want := []flowjoin.Rejection{rejection("left", "late", 102), rejection("right", "outside", 110), rejection("right", "future", 200)}
	w.Send("left", 103, note{"k", "."})
	drain(t, w, rows)
	same(t, outputs[flowjoin.Rejection](w, "rejected"), want)
	same(t, told, want)
	same(t, texts(w), []string{"the right has no watermark yet."})
	same(t, fn.Stats(), flowjoin.Stats{
		Left: join.Verdicts{Accepted: 2, Late: 1}, Right: join.Verdicts{Outside: 1, Future: 1}, Results: 1, Timers: 1,
	})
}

func TestRejectionsThatNothingTakesAreLogged(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	bare := streams
	bare.Rejected = ""
	maker := flowjoin.Fixed(concat(deadline, nil))
	w := start(must(flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](bare, rows.state, maker)), notes())
	w.Advance(105)
	for range 5 {
		w.Send("left", 102, note{"k", "late"})
	}
	run(t, w)
	same(t, []int{strings.Count(log.String(), "verdict=late"), strings.Count(log.String(), "rejected=4")}, []int{3, 1})
}

// The SDK reads these types and cannot write them, which must not keep a late event from its stream.
func TestRejectionOfAnyRow(t *testing.T) {
	w := startLoose(nil)
	w.Advance(50)
	row := map[string]any{"id": "k", "ratio": 0.5, "flag": true, "list": []any{int64(1)}}
	w.Send("left", 1, row)
	run(t, w)
	same(t, outputs[flowjoin.Rejection](w, "rejected")[0].Row, row)
}

// The SDK's users declare each stream with a struct that embeds YSONMessage.
func TestTypedMessagesServeAsRows(t *testing.T) {
	type message struct {
		flow.YSONMessage
		Text string `yson:"text"`
	}
	add := func(acc *message, m message) { acc.Text += m.Text }
	fold := join.Fold(add, add, func(_ join.At[key], acc message) (message, bool) { return acc, true }).
		Anchor(func(key) window.Time { return window.Unix(100) })
	pair := join.Inner(func(_ join.At[key], l, r message) message { return message{Text: l.Text + r.Text} })
	for p, j := range map[*place]*join.Join[message, message, key, message]{
		&rows:     join.Must(join.New(deadline, fold, nil)),
		&column:   join.Must(join.New(deadline, fold, nil)),
		&internal: join.Must(join.New(tenSeconds, pair, nil)),
	} {
		w := start(must(newFunction(*p, flowjoin.Fixed(j))), notes())
		w.Send("left", 101, note{"k", "a"})
		run(t, w)
		w.Send("right", 102, note{"k", "b"})
		drain(t, w, *p)
		same(t, texts(w), []string{"ab"})
	}
}

func TestZeroAccumulatorIsNoRow(t *testing.T) {
	set := func(acc *text, n note) { acc.Text = n.Text }
	_, w := startNotes(rows, join.Must(join.New(deadline,
		join.Fold(set, set, func(_ join.At[key], acc text) (text, bool) { return acc, true }).
			Anchor(func(key) window.Time { return window.Unix(100) }), nil)))
	for _, step := range []struct {
		text string
		rows int
	}{{"", 0}, {"x", 1}, {"", 0}, {"y", 1}} {
		w.Send("left", 100, note{"k", step.text})
		run(t, w)
		same(t, len(w.State(rows.name)), step.rows)
	}
	drain(t, w, rows)
	same(t, texts(w), []string{"y"})
}

func TestColumnLeavesTheOthersAlone(t *testing.T) {
	_, w := startNotes(column, concat(tenSeconds, nil))
	k := must(w.Key(map[string]any{"id": "k"}))
	w.Put(column.name, k, map[string]any{"note": "mine"})
	w.Send("left", 1, note{"k", "a"})
	w.Advance(10)
	run(t, w)
	same(t, texts(w), []string{"a"})
	same(t, flow.Cells(w.State(column.name)[flow.Identity(k)].Row), map[string]any{"note": "mine"})
}

// Flow's keys are what count, even where the join's type cannot tell them apart.
func TestKeysThatDecodeAlike(t *testing.T) {
	_, w := startNotes(internal, concat(tenSeconds, nil))
	for i, id := range []any{"", nil, "", "", nil} {
		w.Send("left", 1, map[string]any{"id": id, "text": fmt.Sprint(i)})
	}
	drain(t, w, internal)
	same(t, slices.Sorted(slices.Values(texts(w))), []string{"023", "14"})
}

func TestSeveralTimerStreams(t *testing.T) {
	s := streams
	s.Timer = "mine"
	fn := must(flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](s, internal.state, flowjoin.Fixed(concat(tenSeconds, nil))))
	c := notes()
	c.Spec.TimerStreams["mine"] = flowsim.TimerStream{}
	w := start(fn, c)
	w.Send("left", 1, note{"k", "a"})
	drain(t, w, internal)
	same(t, texts(w), []string{"a"})
	_, err := w.Deliver(nil, []flow.Timer{{Meta: flow.Meta{StreamID: "timer"}, Key: must(w.Key(nil))}})
	refused(t, err, `unknown timer stream "timer"`)
}

func TestJoinIsBuiltOnceForEachSetOfParameters(t *testing.T) {
	type settings struct {
		Size  time.Duration  `yson:"size"`
		Grace *time.Duration `yson:"grace"`
		Rows  *int           `yson:"rows"`
	}
	var built []settings
	fn := must(newFunction(internal, flowjoin.Params(func(s settings) (*noteJoin, error) {
		built = append(built, s)
		return concat(window.Tumbling{Size: s.Size}, nil), nil
	})))
	c := notes()
	c.Partitions = 4
	w := start(fn, c)
	for _, parameters := range []string{`{size="10s"}`, `{size="1m"; grace="2s"; rows=3}`, `{size="10s"; other=1}`} {
		w.Spec.Parameters = nil
		must(0, yson.Unmarshal([]byte(parameters), &w.Spec.Parameters))
		for i := range 20 {
			w.Send("left", 1, note{ID: fmt.Sprint(i)})
		}
		run(t, w)
	}
	grace, three := 2*time.Second, 3
	same(t, built, []settings{{Size: 10 * time.Second}, {time.Minute, &grace, &three}})
}

func TestNothingIsKeptFromAFailedBatch(t *testing.T) {
	var calls atomic.Int32
	add := func(acc *text, n note) {
		acc.Text += n.Text
		if calls.Add(1) == 3 {
			panic("once")
		}
	}
	_, w := startNotes(internal, join.Must(join.New(tenSeconds,
		join.Fold(add, add, func(_ join.At[key], acc text) (text, bool) { return acc, true }), nil)))
	for _, s := range []string{"a", "b", "c"} {
		w.Send("left", 1, note{"k", s})
	}
	drain(t, w, internal)
	same(t, texts(w), []string{"abc"})
}

func TestFirstBatchRefuses(t *testing.T) {
	param := flowjoin.Param("size", func(size time.Duration) (*noteJoin, error) {
		if size == time.Hour {
			return concat(tenSeconds, &join.Options{MaxKeys: 1}), nil
		}
		return join.New(window.Deadline{Wait: size}, join.Fold(appendNote, appendNote,
			func(join.At[key], text) (text, bool) { return text{}, true }).Anchor(func(key) window.Time { return 1e9 }), nil)
	})
	size := func(value string) func(*flowsim.Config) {
		return func(c *flowsim.Config) { c.Spec.Parameters["size"] = yson.RawValue(value) }
	}
	rename := func(path string) func(*flowsim.Config) {
		return func(c *flowsim.Config) { c.Tables[path][2].Name = "other" }
	}
	restream := func(i int, row any) func(*flowsim.Config) {
		return func(c *flowsim.Config) { c.Streams[i] = stream(c.Streams[i].ID, row) }
	}
	for _, tc := range []struct {
		want  string
		place place
		edit  func(*flowsim.Config)
	}{
		{`parameter "size" is missing`, rows, func(c *flowsim.Config) { delete(c.Spec.Parameters, "size") }},
		{`parameter "size" is missing`, rows, size("#")},
		{`parameter "size": a duration is a string such as "10s"`, rows, size("10")},
		{`parameter "size": time: invalid duration "soon"`, rows, size("soon")},
		{"Deadline.Wait is -1s", rows, size(`"-1s"`)},
		{"Options.MaxKeys", rows, size(`"1h"`)},
		{`group_by_schema has no column "id", which flowjoin_test.key needs; it has ["hash" "text"]`, internal, func(c *flowsim.Config) {
			c.Spec.GroupBy[1].Name, c.Spec.Managers = "text", nil
		}},
		{`stream left has no column "text"`, rows, restream(0, key{})},
		{`stream out has no column "text"`, rows, restream(2, key{})},
		{`stream rejected has no column "stream"`, rows, restream(3, key{})},
		{`unknown stream "rejected"`, rows, func(c *flowsim.Config) { c.Streams, c.Spec.Outputs = c.Streams[:3], c.Spec.Outputs[:1] }},
		{`state /rows has no column "text"`, rows, rename("//rows")},
		{`state /blobs has no column "blob"`, column, rename("//blobs")},
		{`no internal state "raw"`, internal, func(c *flowsim.Config) { delete(c.Spec.Parameters, "internal_states") }},
		{`the input "right" is not in the computation's spec`, rows, func(c *flowsim.Config) {
			c.Spec.Inputs, c.Streams = c.Spec.Inputs[:1], slices.Delete(c.Streams, 1, 2)
		}},
		{`unknown stream "third"`, rows, func(c *flowsim.Config) {
			c.Spec.Inputs, c.Streams = []string{"third"}, append(c.Streams, stream("third", note{}))
		}},
	} {
		c := notes()
		size(`"10s"`)(&c)
		tc.edit(&c)
		w := start(must(newFunction(tc.place, param)), c)
		w.Send(c.Spec.Inputs[0], 1, key{"k"})
		refused(t, w.Run(), tc.want)
	}
}

// refusal returns New's error for a fold with these types.
func refusal[L any, K comparable, A, Out any](p place) error {
	rule := join.Fold(func(*A, L) {}, func(*A, note) {}, func(join.At[K], A) (out Out, ok bool) { return out, true })
	_, err := newFunction(p, flowjoin.Fixed(join.Must(join.New(deadline, rule.Anchor(func(K) window.Time { return 0 }), nil))))
	return err
}

// These have the methods of the SDK's types, but not its fields.
type (
	bareMessage     struct{ ID, StreamID string }
	indirectMessage struct{ *flow.ExtendedMessage }
)

func (bareMessage) PartitionKey() flow.Payload { return flow.Payload{} }

func TestNewRefuses(t *testing.T) {
	type (
		name   string
		hidden struct{ n int } //nolint:unused // what is refused
		twice  struct {
			text
			Again string `yson:"text"`
		}
		Loop struct{ *Loop }
	)
	good := flowjoin.Fixed(concat(deadline, nil))
	errOf := func(_ any, err error) error { return err }
	withStreams := func(s flowjoin.Streams) error {
		return errOf(flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](s, rows.state, good))
	}
	withState := func(s flowjoin.State[flow.Runtime]) error { return errOf(newFunction(place{state: s}, good)) }
	withJoin := func(j *noteJoin) error { return errOf(newFunction(rows, flowjoin.Fixed(j))) }
	for _, tc := range []struct {
		want string
		err  error
	}{
		{"Streams.Right is empty", withStreams(flowjoin.Streams{Left: "a", Output: "c"})},
		{`Streams.Left and Streams.Right are "a"`, withStreams(flowjoin.Streams{Left: "a", Right: "a", Output: "c"})},
		{`Streams.Output and Streams.Rejected are "c"`, withStreams(flowjoin.Streams{Left: "a", Right: "b", Output: "c", Rejected: "c"})},
		{"Streams.Left is empty", withStreams(flowjoin.Streams{Left: flowjoin.Union("a", ""), Right: "b", Output: "c"})},
		{`Streams.Right has "b" twice`, withStreams(flowjoin.Streams{Left: "a", Right: flowjoin.Union("b", "b"), Output: "c"})},
		{`Streams.Left and Streams.Right are "a"`, withStreams(flowjoin.Streams{Left: "a", Right: flowjoin.Union("b", "a"), Output: "c"})},
		{"Streams.Output is a Union", withStreams(flowjoin.Streams{Left: "a", Right: "b", Output: flowjoin.Union("c", "d")})},
		{"State is zero", withState(flowjoin.State[flow.Runtime]{})},
		{`must not end with /`, withState(flowjoin.External(flow.OpenExternalState, "/rows/"))},
		{"name is empty", withState(flowjoin.Internal(flow.OpenRawState, ""))},
		{`"rows" must start with /`, withState(flowjoin.External(flow.OpenExternalState, "rows"))},
		{`the column "a,b"`, withState(flowjoin.ExternalColumn(flow.OpenExternalState, "/t", "a,b"))},
		{"takes a flow.Timer", withState(flowjoin.Internal(func(flow.Runtime, string, flow.Timer) (flow.RawStateAccessor, error) {
			return flow.RawStateAccessor{}, errors.ErrUnsupported
		}, "raw"))},
		{"Maker is zero", errOf(newFunction(rows, flowjoin.Maker[note, note, key, text]{}))},
		{"Maker is zero", errOf(newFunction(rows, flowjoin.Param("p", (func(int) (*noteJoin, error))(nil))))},
		{"int is not a struct", errOf(newFunction(rows, flowjoin.Params(func(int) (*noteJoin, error) { return nil, nil })))},
		{"join is nil", withJoin(nil)},
		{"not made by join.New", withJoin(new(noteJoin))},
		{"Options.MaxKeys", withJoin(concat(deadline, &join.Options{MaxKeys: 5}))},
		{`not window.Tumbling with "fold": use ExternalColumn`, withJoin(concat(tenSeconds, nil))},

		{"no field TriggerTimestamp", errOf(flowjoin.New[flow.ExtendedMessage, flow.ExtendedMessage, flow.OutputCollector](streams, rows.state, good))},
		{"no field Payload", errOf(flowjoin.New[flow.Timer, flow.Timer, flow.OutputCollector](streams, rows.state, good))},
		{"*flow.Timer is not the SDK's", errOf(flowjoin.New[flow.ExtendedMessage, *flow.Timer, flow.OutputCollector](streams, rows.state, good))},
		{"no field EventTimestamp", errOf(flowjoin.New[bareMessage, flow.Timer, flow.OutputCollector](streams, rows.state, good))},
		{"no field ID", errOf(flowjoin.New[indirectMessage, flow.Timer, flow.OutputCollector](streams, rows.state, good))},

		{"int is not a struct", flowjoin.CheckColumns[int, key, text, text]()},
		{"float64 is not a struct", flowjoin.CheckColumns[note, key, text, float64]()},
		{"int is not a struct", flowjoin.CheckColumns[note, key, int, text]()},
		{"hidden.n is unexported", flowjoin.CheckColumns[hidden, key, text, text]()},
		{"hidden.n is unexported", flowjoin.CheckColumns[note, hidden, text, text]()},
		{"hidden.n is unexported", refusal[note, key, hidden, text](internal)},
		{"hidden.n is unexported", refusal[note, key, hidden, text](rows)},
		{"hidden.n is unexported", flowjoin.CheckColumns[note, key, text, hidden]()},
		{"is a pointer in a key", refusal[note, struct{ ID *string }, text, text](rows)},
		{`two fields for the column "text"`, flowjoin.CheckColumns[note, key, text, twice]()},
		{`"order_id" behind an embedded pointer`, flowjoin.CheckColumns[note, key, struct{ *Order }, text]()},
		{`"order_id" behind an embedded pointer`, errOf(newFunction(rows, flowjoin.Params(func(struct{ *Order }) (*noteJoin, error) { return nil, nil })))},
		{"only a plain string", flowjoin.CheckColumns[note, key, text, struct{ Name *name }]()},
		{"would lose the unexported big.Int.neg", flowjoin.CheckColumns[note, key, struct{ Sum *big.Int }, text]()},
		{"would lose the unexported flowjoin_test.hidden.n", flowjoin.CheckColumns[note, key, text, struct{ All []hidden }]()},
		{"Loop embeds itself", flowjoin.CheckColumns[Loop, key, text, text]()},
		{"was not made by New", new(function).OnMessage(t.Context(), nil, flow.ExtendedMessage{}, nil)},
		{"was not made by New", new(function).OnTimer(t.Context(), nil, flow.Timer{}, nil)},
	} {
		refused(t, tc.err, tc.want)
	}
}
