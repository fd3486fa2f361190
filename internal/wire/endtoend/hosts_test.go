package endtoend

import (
	"context"
	"strings"
	"testing"
	"time"

	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/window"
)

type (
	key struct {
		ID string    `yson:"id"`
		At time.Time `yson:"at"`
	}
	event struct {
		ID string `yson:"id"`
		At uint64 `yson:"at"` // in microseconds
	}
	anyJoin = join.Join[event, event, key, event]
	runner  = join.Runner[event, event, key, event]
)

var (
	ctx    = context.Background()
	minute = window.Tumbling{Size: time.Minute}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func refused(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, w := range words {
		if err == nil || !strings.Contains(err.Error(), w) {
			t.Errorf("got error %v, want one with %q", err, w)
		}
	}
}

func discard[K comparable](context.Context, join.At[K], event) error { return nil }

// keeping returns a join whose left events set the accumulator to *v, and whose results copy it back there.
func keeping[A any](v **A, options ...codec.Option) *anyJoin {
	rule := join.Fold(func(acc **A, _ event) { *acc = *v }, func(**A, event) {}, func(_ join.At[key], acc *A) (event, bool) {
		*v = acc
		return event{}, true
	})
	return join.Must(join.New(minute, rule, &join.Options{Codecs: codec.NewSet(options...)}))
}

// A host keeps the state of the key "k" from one run to the next.
type host interface {
	// store gives a left event to j, and stores the state.
	store(j *anyJoin) error
	// finish opens the state with j, and closes its span.
	finish(j *anyJoin) error
}

func onEachHost(t *testing.T, test func(t *testing.T, fresh func() host)) {
	for name, fresh := range map[string]func() host{
		"backend": func() host { return &checkpointed{new(memback.Backend)} },
		"disk":    func() host { return &checkpointed{memback.NewDisk(1 << 20)} },
		"flow":    func() host { return new(inFlow) },
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh) })
	}
}

type checkpointed struct{ backend state.Backend }

func (h *checkpointed) store(j *anyJoin) error {
	r := join.NewRunner(j, discard[key])
	c, err := join.Restore(ctx, h.backend, new(int), r)
	if err != nil {
		return err
	}
	must(r.Left(ctx, key{ID: "k"}, window.Unix(1), event{}))
	return c.Commit(ctx, 0)
}

func (h *checkpointed) finish(j *anyJoin) error {
	r := join.NewRunner(j, discard[key])
	if _, err := join.Restore(ctx, h.backend, new(int), r); err != nil {
		return err
	}
	return r.Drain(ctx)
}

type inFlow struct{ blob []byte }

func startFlow(j *anyJoin) (*flowsim.Worker, error) {
	fn, err := flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
		flowjoin.Streams{Left: "left", Right: "right", Output: "out"}, flowjoin.Internal(flow.OpenRawState, "raw"), flowjoin.Fixed(j))
	if err != nil {
		return nil, err
	}
	var c flowsim.Config
	must(0, yson.Unmarshal([]byte(`{
		input_stream_ids = [left; right]; output_stream_ids = [out]; timer_streams = {timer = {}}; parameters = {internal_states = [raw]};
	}`), &c.Spec))
	columns := []schema.Column{{Name: "id", Type: schema.TypeBytes}, {Name: "at", Type: schema.TypeTimestamp}}
	c.Spec.GroupBy = append([]schema.Column{{Name: "hash", Type: schema.TypeUint64, Expression: "farm_hash(id)"}}, columns...)
	for _, id := range []string{"left", "right", "out"} {
		c.Streams = append(c.Streams, flow.Stream{ID: id, Schema: flow.NewSchema(schema.Schema{Columns: columns})})
	}
	return flowsim.New(flow.NewBatchComputation("join", fn), c)
}

func keyOf(w *flowsim.Worker) flow.Payload {
	return must(w.Key(map[string]any{"id": "k", "at": uint64(0)}))
}

// send starts a worker with the stored blob, and gives it one event.
func (h *inFlow) send(j *anyJoin, stream string) (*flowsim.Worker, error) {
	w, err := startFlow(j)
	if err != nil {
		return nil, err
	}
	if h.blob != nil {
		w.Put("raw", keyOf(w), h.blob)
	}
	w.Send(stream, 1, event{ID: "k"})
	return w, w.Run()
}

func (h *inFlow) store(j *anyJoin) error {
	w, err := h.send(j, "left")
	if err == nil {
		h.blob = w.State("raw")[flow.Identity(keyOf(w))].Data
	}
	return err
}

func (h *inFlow) finish(j *anyJoin) error {
	w, err := h.send(j, "right")
	if err != nil {
		return err
	}
	end := flow.Timer{
		Meta: flow.Meta{ID: "t", StreamID: "timer", EventTimestamp: 1}, TriggerTimestamp: flowsim.LastSecond, Key: keyOf(w),
	}
	_, err = w.Deliver(nil, []flow.Timer{end})
	return err
}
