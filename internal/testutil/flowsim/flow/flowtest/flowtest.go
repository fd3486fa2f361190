// Package flowtest is a test double for the SDK's package of that name, with the signatures that the wait-click
// companion's test uses. It runs on the simulated worker, so it is stricter than the original, which checks no
// times and hides that a missing row is one of nulls.
package flowtest

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
)

// A Row is cells by column.
type Row map[string]any

// Options stand for a computation's spec.
type Options struct {
	Streams        map[string]flow.Schema
	KeySchema      flow.Schema
	ExternalStates map[string]flow.Schema
	Parameters     map[string]any
}

// Schema makes a schema of columns written as "name:type".
func Schema(columns ...string) flow.Schema {
	var s schema.Schema
	for _, c := range columns {
		name, typ, _ := strings.Cut(c, ":")
		s.Columns = append(s.Columns, schema.Column{Name: name, Type: schema.Type(typ)})
	}
	return flow.NewSchema(s)
}

// A Harness runs batches, and keeps state between them. It fires no timers.
type Harness struct {
	tb      testing.TB
	options Options
	worker  *flowsim.Worker
	inputs  int
}

// New makes a harness, in which each stream is both an input and an output.
func New(tb testing.TB, c *flow.Computation, options Options) *Harness {
	h := &Harness{tb: tb, options: options}
	ids := slices.Sorted(maps.Keys(options.Streams))
	config := flowsim.Config{Tables: map[string][]schema.Column{}, Spec: flowsim.Spec{
		GroupBy: options.KeySchema.Columns(), Inputs: ids, Outputs: ids,
		TimerStreams: map[string]flowsim.TimerStream{"timer": {}}, Managers: map[string]flowsim.Manager{},
	}}
	for id, s := range options.Streams {
		config.Streams = append(config.Streams, flow.Stream{ID: id, Schema: s})
	}
	for name, s := range options.ExternalStates {
		var m flowsim.Manager
		m.Parameters.Path = "/" + name
		config.Spec.Managers[name] = m
		config.Tables[m.Parameters.Path] = slices.Concat(config.Spec.GroupBy, s.Columns())
	}
	parameters, err := yson.Marshal(options.Parameters)
	h.check(err)
	h.check(yson.Unmarshal(parameters, &config.Spec.Parameters))
	h.worker, err = flowsim.New(c, config)
	h.check(err)
	return h
}

func (h *Harness) check(err error) {
	h.tb.Helper()
	if err != nil {
		h.tb.Fatal(err)
	}
}

func (h *Harness) payload(s flow.Schema, row Row) flow.Payload {
	p, err := flowsim.Payload(s, map[string]any(row))
	h.check(err)
	return p
}

func (h *Harness) meta(stream string) flow.Meta {
	h.inputs++
	return flow.Meta{ID: strconv.Itoa(h.inputs), StreamID: stream}
}

// Key makes a key.
func (h *Harness) Key(row Row) flow.Payload { return h.payload(h.options.KeySchema, row) }

// KeyedMessage makes a message, with no event time.
func (h *Harness) KeyedMessage(stream string, key flow.Payload, row Row) flow.ExtendedMessage {
	m := flow.Message{Meta: h.meta(stream), Payload: h.payload(h.options.Streams[stream], row)}
	return flow.ExtendedMessage{Message: m, Key: key}
}

// Timer makes a timer, with no event time and no stream.
func (h *Harness) Timer(key flow.Payload, trigger uint64) flow.Timer {
	return flow.Timer{Meta: h.meta(""), TriggerTimestamp: trigger, Key: key}
}

// SetWatermark sets a stream's watermark.
func (h *Harness) SetWatermark(stream string, watermark uint64) { h.worker.Advance(watermark, stream) }

// PutExternalState stores a row.
func (h *Harness) PutExternalState(name string, key flow.Payload, row Row) {
	h.worker.Put(name, key, map[string]any(row))
}

// Process runs one batch, and fails the test if it fails.
func (h *Harness) Process(inputs ...flow.Input) *Response {
	h.tb.Helper()
	var messages []flow.ExtendedMessage
	var timers []flow.Timer
	for _, in := range inputs {
		if t, ok := in.(flow.Timer); ok {
			timers = append(timers, t)
		} else {
			messages = append(messages, in.(flow.ExtendedMessage))
		}
	}
	commit, err := h.worker.Deliver(messages, timers)
	h.check(err)
	return &Response{commit}
}

// A Response is what one batch did.
type Response struct{ commit flowsim.Commit }

// Messages returns the outputs.
func (r *Response) Messages() []flow.Message { return r.commit.Outputs }

// Rows returns the outputs' cells that are not null.
func (r *Response) Rows() []Row {
	var rows []Row
	for _, m := range r.commit.Outputs {
		rows = append(rows, flow.Cells(m.Payload))
	}
	return rows
}

// Timers returns the timers that were asked for.
func (r *Response) Timers() []flow.TimerRequest {
	var timers []flow.TimerRequest
	for _, g := range r.commit.Groups {
		timers = append(timers, g.Timers...)
	}
	return timers
}

// ExternalStateRow returns the cells of one of the batch's keys that are not null.
func (r *Response) ExternalStateRow(name string, key flow.Payload) Row {
	if s := r.commit.External[name][flow.Identity(key)]; s != nil {
		return flow.Cells(s.Row)
	}
	return nil
}

// ExternalStateReset reports whether the batch cleared a key's row.
func (r *Response) ExternalStateReset(name string, key flow.Payload) bool {
	s := r.commit.External[name][flow.Identity(key)]
	return s != nil && s.Cleared
}

// ExternalStateWritten reports whether the batch wrote or cleared any row.
func (r *Response) ExternalStateWritten(name string) bool {
	for _, s := range r.commit.External[name] {
		if s.Writes > 0 {
			return true
		}
	}
	return false
}
