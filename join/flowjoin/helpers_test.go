package flowjoin_test

import (
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/yson"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join/flowjoin"
)

type function = flowjoin.Function[flow.Runtime, flow.ExtendedMessage, flow.Timer, flow.OutputCollector]

var _ interface {
	flow.RowFunction
	flow.RowTimerFunction
	flow.BatchFunction
	flow.BatchTimerFunction
} = (*function)(nil)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A fataler is a *testing.T or a *rapid.T.
type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func same[T any](t fataler, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func refused(t fataler, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

func contains(t fataler, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Fatalf("got %q, want a text with %q", got, want)
	}
}

// A place is one of the ways to keep state, under the name that config declares for it.
type place struct {
	name  string
	state flowjoin.State[flow.Runtime]
}

var (
	internal = place{"raw", flowjoin.Internal(flow.OpenRawState, "raw")}
	column   = place{"/blobs", flowjoin.ExternalColumn(flow.OpenExternalState, "/blobs", "blob")}
	rows     = place{"/rows", flowjoin.External(flow.OpenExternalState, "/rows")}

	streams = flowjoin.Streams{Left: "left", Right: "right", Output: "out", Rejected: "rejected"}
)

func newFunction[L, R any, K comparable, Out any](p place, maker flowjoin.Maker[L, R, K, Out]) (*function, error) {
	return flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](streams, p.state, maker)
}

// columnsOf infers a struct's columns, with text as bytes.
func columnsOf(row any) []schema.Column {
	columns := schema.MustInfer(row).Columns
	for i, c := range columns {
		if c.Type == schema.TypeString {
			columns[i].Type = schema.TypeBytes
		}
	}
	return columns
}

func stream(id string, row any) flow.Stream {
	return flow.Stream{ID: id, Schema: flow.NewSchema(schema.Schema{Columns: columnsOf(row)})}
}

// config describes a job with the streams of the variable streams and all three places. Each argument is a struct with the columns.
func config(key, left, right, out, accumulator any) flowsim.Config {
	var c flowsim.Config
	must(0, yson.Unmarshal([]byte(`{
		input_stream_ids = [left; right]; output_stream_ids = [out; rejected]; timer_streams = {timer = {}};
		parameters = {internal_states = [raw]};
		external_state_managers = {"/blobs" = {parameters = {path = "//blobs"}}; "/rows" = {parameters = {path = "//rows"}}};
	}`), &c.Spec))
	columns := columnsOf(key)
	hash := schema.Column{Name: "hash", Type: schema.TypeUint64, Expression: "farm_hash(" + columns[0].Name + ")"}
	c.Spec.GroupBy = append([]schema.Column{hash}, columns...)
	c.Tables = map[string][]schema.Column{
		"//blobs": slices.Concat(c.Spec.GroupBy, []schema.Column{{Name: "blob", Type: schema.TypeBytes}, {Name: "note", Type: schema.TypeBytes}}),
		"//rows":  slices.Concat(c.Spec.GroupBy, columnsOf(accumulator)),
	}
	c.Streams = []flow.Stream{
		stream("left", left), stream("right", right), stream("out", out),
		flow.NewYSONStream[struct {
			flow.YSONMessage
			flowjoin.Rejection
		}]("rejected"),
	}
	return c
}

func start(fn flow.BatchFunction, c flowsim.Config) *flowsim.Worker {
	return must(flowsim.New(flow.NewBatchComputation("join", fn), c))
}

func run(t fataler, w *flowsim.Worker) {
	t.Helper()
	if err := w.Run(); err != nil {
		t.Fatalf("%v", err)
	}
}

// drain moves the watermark to the end of Flow's time, after which nothing may be left.
func drain(t fataler, w *flowsim.Worker, p place) {
	t.Helper()
	w.Advance(flowsim.LastSecond)
	run(t, w)
	same(t, len(w.Pending()), 0)
	same(t, len(w.State(p.name)), 0)
}

func outputs[T any](w *flowsim.Worker, stream string) []T {
	var all []T
	for _, m := range w.Outputs(stream) {
		var row T
		must(0, m.Payload.ConvertTo(&row))
		all = append(all, row)
	}
	return all
}

// verdicts returns the verdict of each rejection, by its id.
func verdicts(w *flowsim.Worker) map[string]string {
	all := map[string]string{}
	for _, r := range outputs[flowjoin.Rejection](w, "rejected") {
		all[r.ID] += r.Verdict
	}
	return all
}

// withFaults draws how many partitions a job has, and what goes wrong in it.
func withFaults(t *rapid.T, c flowsim.Config) flowsim.Config {
	on := func(label string) bool { return rapid.IntRange(0, 2).Draw(t, label) > 0 }
	c.Partitions = rapid.IntRange(1, 3).Draw(t, "partitions")
	c.Faults = flowsim.Faults{
		Seed:    rapid.Uint64().Draw(t, "seed"),
		Borders: on("borders"), Lag: on("lag"), Discards: on("discards"), Delays: on("delays"), Repeats: on("repeats"),
	}
	return c
}
