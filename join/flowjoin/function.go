package flowjoin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// called again if Flow repeats a batch. To get each event exactly once, use Streams.Rejected.
	OnRejected func(context.Context, Rejection)

	// NoGraceUntil is for a release that makes the join's grace longer. The longer grace would let events into spans that
	// have closed, or that the old timers are about to close, and those spans would give a second result. With this
	// set, whatever the watermark has passed stays closed if it lies before this time. Choose an event time later than
	// every timer that the old release can have set: its latest event, plus twice the window's length, plus the old grace.
	NoGraceUntil time.Time

	messages func(context.Context, Runtime, []Message, Collector, bool) error
	timers   func(context.Context, Runtime, []Timer, Collector, bool) error
	counts   counts
	limits   limits
	rowCalls atomic.Uint64 // how many calls of OnMessage and OnTimer have succeeded
}

// Comparing the join with its streams costs several times as much as joining one message. So a Function that is
// called row by row does it until a call has succeeded, and from then on once in this many calls.
const rowsPerCheck = 256

// New returns the function for a computation. Its first three type arguments are the SDK's flow.ExtendedMessage,
// flow.Timer and flow.OutputCollector, and the compiler infers all the others.
//
// If a setting or a type would lose data, New returns an error that names it. Some mistakes show only against the
// spec, and the first batch returns the error for those: a bad parameter, an unknown state or stream, and a field
// whose column is missing or has another type.
func New[
	Message, Timer keyed[Row], Collector collector[Collector, Output, Request],
	L, R any, K comparable, Out any,
	Runtime runtime[Parameters, Builder], Parameters ~map[string]Raw, Raw ~[]byte,
	Builder builder[Builder, Output, Schema], Row payload[Schema], Schema columnSet, Output, Request any,
](streams Streams, state State[Runtime], maker Maker[L, R, K, Out]) (*Function[Runtime, Message, Timer, Collector], error) {
	f := &Function[Runtime, Message, Timer, Collector]{limits: limits{maxState, maxMessage}}
	sdk, sdkErr := bind[Message, Timer, Request, Row](state.input)
	collectorErr := checkAddMessage[Collector, Output]()
	h, hostErr := newHost(streams, state.storage, maker)
	if err := cmp.Or(streams.check(), state.check(), sdkErr, collectorErr, hostErr); err != nil {
		return nil, fmt.Errorf("flowjoin: %w", err)
	}
	run := func(ctx context.Context, rt Runtime, out Collector, inputs []input, byRow bool) error {
		w := &adapter[Runtime, Collector, Parameters, Raw, Builder, Schema, Output, Request]{
			rt: rt, root: out, opener: state.open, request: sdk.request,
		}
		opts := options{limits: f.limits, onRejected: f.OnRejected, noGraceUntil: window.At(f.NoGraceUntil)}
		opts.trustSchemas = byRow && f.rowCalls.Load()%rowsPerCheck != 0
		stats, err := h.run(ctx, w, inputs, opts)
		if err != nil {
			return fmt.Errorf("flowjoin: %w", err)
		}
		if byRow {
			f.rowCalls.Add(1)
		}
		f.counts.add(stats)
		return nil
	}
	f.messages = func(ctx context.Context, rt Runtime, messages []Message, out Collector, byRow bool) error {
		return run(ctx, rt, out, sdk.message.read(messages), byRow)
	}
	f.timers = func(ctx context.Context, rt Runtime, timers []Timer, out Collector, byRow bool) error {
		return run(ctx, rt, out, sdk.timer.read(timers), byRow)
	}
	return f, nil
}

var errNotMade = errors.New("flowjoin: the Function was not made by New")

// OnMessages gives a batch's messages to the join. An event that is not accepted is no error,
// but a message from an unknown stream is.
func (f *Function[Runtime, Message, Timer, Collector]) OnMessages(ctx context.Context, rt Runtime, messages []Message, out Collector) error {
	if f == nil || f.messages == nil {
		return errNotMade
	}
	return f.messages(ctx, rt, messages, out, false)
}

// OnTimers gives a batch's timers to the join.
func (f *Function[Runtime, Message, Timer, Collector]) OnTimers(ctx context.Context, rt Runtime, timers []Timer, out Collector) error {
	if f == nil || f.timers == nil {
		return errNotMade
	}
	return f.timers(ctx, rt, timers, out, false)
}

// OnMessage is [Function.OnMessages] for one message.
func (f *Function[Runtime, Message, Timer, Collector]) OnMessage(ctx context.Context, rt Runtime, message Message, out Collector) error {
	if f == nil || f.messages == nil {
		return errNotMade
	}
	return f.messages(ctx, rt, []Message{message}, out, true)
}

// OnTimer is [Function.OnTimers] for one timer.
func (f *Function[Runtime, Message, Timer, Collector]) OnTimer(ctx context.Context, rt Runtime, timer Timer, out Collector) error {
	if f == nil || f.timers == nil {
		return errNotMade
	}
	return f.timers(ctx, rt, []Timer{timer}, out, true)
}

// Stats returns the counts so far. It may be called at any time, from any goroutine.
func (f *Function[Runtime, Message, Timer, Collector]) Stats() Stats { return f.counts.get() }
