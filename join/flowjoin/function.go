package flowjoin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// A Function is a join in the form that the SDK runs. It is both a batch function and a row function, each with timers.
// Prefer flow.NewBatchComputation: a key's state is then decoded and encoded once for all of the key's messages in a
// batch, and the Function can count the batch's timers against Flow's limit.
//
// One Function serves all partitions at once. Between calls it keeps only the joins that it has built, and its counts.
// Set its fields before the pipeline runs.
type Function[Runtime, Message, Timer, Collector any] struct {
	// OnRejected, if set, is told of each event that is not accepted. It is called from several goroutines, and is
	// called again if Flow repeats a batch. To get each event exactly once, use Streams.Rejected. With neither, the
	// default logger of package slog is told of ever fewer of them.
	OnRejected func(context.Context, Rejection)

	// NoGraceUntil is for a release that makes the join's grace or its window longer. Either would let events into
	// spans that have closed, and those spans would give a second result. With this set, whatever the watermark has
	// passed stays closed if it lies before this time. Under a Deadline that includes a key that has no state and
	// whose anchor the watermark has passed. Choose an event time later than every timer that the old release can
	// have set: its latest event, plus twice the old window's length, plus the old grace.
	NoGraceUntil time.Time

	layout   *layout
	run      func(context.Context, worker, []input, options) (counters, error)
	messages func([]Message) []input
	timers   func([]Timer) []input
	worker   func(Runtime, Collector) worker
	limits   limits
	rowCalls atomic.Uint64 // how many calls of OnMessage and OnTimer have succeeded
	dropped  atomic.Uint64 // how many rejections nothing has taken

	mu     sync.Mutex
	counts counters
}

// Comparing the join with its streams costs several times as much as joining one message. So a Function that is
// called row by row does it until a call has succeeded, and from then on once in this many calls.
const rowsPerCheck = 256

// New returns the function for a computation. Its first three type arguments are the SDK's flow.ExtendedMessage,
// flow.Timer and flow.OutputCollector, and the compiler infers all the others.
//
// If a setting or a type would lose data, New returns an error that names it. Some mistakes show only against the
// spec, and the first batch returns the error for those: a bad parameter, an unknown state or stream, and a field
// whose column is missing or has another type. [Check] and a [Driver] find most of them in a test.
func New[
	Message, Timer keyed[Row], Collector collector[Collector, Output, Option, Request],
	L, R any, K comparable, Out any,
	Runtime runtime[Parameters, Builder], Parameters ~map[string]Raw, Raw ~[]byte,
	Builder builder[Builder, Output, Schema], Row payload[Schema], Schema columnSet, Output, Option, Request any,
](
	streams Streams, state State[Runtime], maker Maker[L, R, K, Out],
) (*Function[Runtime, Message, Timer, Collector], error) {
	sdk, sdkErr := bind[Message, Timer, Request, Row](state.input)
	h, hostErr := newHost(streams, state.storage, maker)
	if err := cmp.Or(streams.check(), state.check(), sdkErr, hostErr); err != nil {
		return nil, fmt.Errorf("flowjoin: %w", err)
	}
	return &Function[Runtime, Message, Timer, Collector]{
		layout: h.layout, run: h.run, limits: limits{maxState, maxMessage},
		messages: sdk.message.read, timers: sdk.timer.read,
		worker: func(rt Runtime, out Collector) worker {
			return &adapter[Runtime, Collector, Parameters, Raw, Builder, Schema, Output, Option, Request]{
				rt: rt, root: out, opener: state.open, request: sdk.request,
			}
		},
	}, nil
}

// NewWithoutSDK is [New] for a test that does not import the SDK. Only a [Driver] can run the function, which keeps
// its state as with [Internal].
func NewWithoutSDK[L, R any, K comparable, Out any](
	streams Streams, maker Maker[L, R, K, Out],
) (*Function[struct{}, struct{}, struct{}, struct{}], error) {
	h, err := newHost(streams, storage{kind: inBytes}, maker)
	if err := cmp.Or(streams.check(), err); err != nil {
		return nil, fmt.Errorf("flowjoin: %w", err)
	}
	return &Function[struct{}, struct{}, struct{}, struct{}]{
		layout: h.layout, run: h.run, limits: limits{maxState, maxMessage},
	}, nil
}

var errNotMade = errors.New("flowjoin: the Function was not made by New")

// OnMessages gives a batch's messages to the join. An event that is not accepted is no error,
// but a message from an unknown stream is.
func (f *Function[Runtime, Message, _, Collector]) OnMessages(
	ctx context.Context, rt Runtime, messages []Message, out Collector,
) error {
	return f.serve(ctx, rt, messages, nil, out, false)
}

// OnTimers gives a batch's timers to the join.
func (f *Function[Runtime, _, Timer, Collector]) OnTimers(
	ctx context.Context, rt Runtime, timers []Timer, out Collector,
) error {
	return f.serve(ctx, rt, nil, timers, out, false)
}

// OnMessage is [Function.OnMessages] for one message.
func (f *Function[Runtime, Message, _, Collector]) OnMessage(
	ctx context.Context, rt Runtime, message Message, out Collector,
) error {
	return f.serve(ctx, rt, []Message{message}, nil, out, true)
}

// OnTimer is [Function.OnTimers] for one timer.
func (f *Function[Runtime, _, Timer, Collector]) OnTimer(
	ctx context.Context, rt Runtime, timer Timer, out Collector,
) error {
	return f.serve(ctx, rt, nil, []Timer{timer}, out, true)
}

// serve handles a call from the SDK, which has either messages or timers.
func (f *Function[Runtime, Message, Timer, Collector]) serve(
	ctx context.Context, rt Runtime, messages []Message, timers []Timer, out Collector, byRow bool,
) error {
	if f == nil || f.worker == nil {
		return errNotMade
	}
	inputs := f.messages(messages)
	if len(timers) > 0 {
		inputs = f.timers(timers)
	}
	_, opts := f.settings()
	opts.trustSchemas = byRow && f.rowCalls.Load()%rowsPerCheck != 0
	err := f.handle(ctx, f.worker(rt, out), inputs, opts)
	if err == nil && byRow {
		f.rowCalls.Add(1)
	}
	return err
}

// settings returns a nil layout if the Function is nil or zero.
func (f *Function[_, _, _, _]) settings() (*layout, options) {
	if f == nil {
		return nil, options{}
	}
	opts := options{limits: f.limits, onRejected: f.OnRejected, noGraceUntil: window.At(f.NoGraceUntil)}
	if f.layout != nil && f.layout.Rejected == "" && f.OnRejected == nil {
		opts.onRejected = f.logDropped
	}
	return f.layout, opts
}

// logDropped logs ever fewer of the rejections that nothing takes. To fail their batch would stall the pipeline.
func (f *Function[_, _, _, _]) logDropped(ctx context.Context, r Rejection) {
	if n := f.dropped.Add(1); n&(n-1) == 0 {
		slog.WarnContext(ctx, "flowjoin: an event was rejected; set Streams.Rejected to keep such events",
			"stream", r.Stream, "message", r.ID, "verdict", r.Verdict, "rejected", n)
	}
}

func (f *Function[_, _, _, _]) handle(ctx context.Context, w worker, inputs []input, opts options) error {
	stats, err := f.run(ctx, w, inputs, opts)
	if err != nil {
		return fmt.Errorf("flowjoin: %w", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counts.add(stats)
	return nil
}

// Stats returns the counts so far. It may be called at any time, from any goroutine.
func (f *Function[Runtime, Message, Timer, Collector]) Stats() Stats {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.counts.stats()
}
