// Package flow is a test double for go.ytsaurus.tech/yt/go/flow. It has the SDK's signatures, as far as
// a join needs them, so that a companion compiles against it with that one import swapped. Package
// flowsim is the worker behind it. What the SDK does not have is in wire.go, and nowhere else.
package flow

import (
	"context"
	"errors"
	"fmt"

	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/yson"
)

// Meta is what the worker knows of a message or a timer. Times are Unix seconds.
type Meta struct {
	ID                              string
	EventTimestamp, SystemTimestamp uint64
	StreamID                        string
	StreamSpecID                    int64
}

// A Message is a row of a stream.
type Message struct {
	Meta
	Payload Payload
}

// An ExtendedMessage is an input message with its key.
type ExtendedMessage struct {
	Message
	Key Payload
}

// PartitionKey returns m.Key.
func (m ExtendedMessage) PartitionKey() Payload { return m.Key }

// A Timer is a timer that has fallen due.
type Timer struct {
	Meta
	TriggerTimestamp uint64
	Key              Payload
}

// PartitionKey returns t.Key.
func (t Timer) PartitionKey() Payload { return t.Key }

// An Input is a message or a timer.
type Input interface{ PartitionKey() Payload }

// A TimerRequest asks for a timer on its parents' key.
type TimerRequest struct {
	TriggerTimestamp uint64
	EventTimestamp   uint64
	StreamID         string
}

// AddMessageOptions are the SDK's options for one message. A join passes none.
type AddMessageOptions struct{}

// An OutputCollector takes the messages and timers that come from one set of parents.
type OutputCollector interface {
	AddMessage(Message, ...AddMessageOptions)
	AddTimer(TimerRequest)
	WithParentIDs(...string) OutputCollector
}

// A MessageBuilder makes a message of one stream.
type MessageBuilder struct {
	meta Meta
	row  *PayloadBuilder
}

// Schema returns the stream's schema.
func (b *MessageBuilder) Schema() Schema { return b.row.row.schema }

// SetStruct sets a column from each field of v.
func (b *MessageBuilder) SetStruct(v any) *MessageBuilder {
	b.row.SetStruct(v)
	return b
}

// SetEventTimestamp sets the message's time.
func (b *MessageBuilder) SetEventTimestamp(seconds uint64) *MessageBuilder {
	b.meta.EventTimestamp = seconds
	return b
}

// Finish returns the message, or the first error in building it.
func (b *MessageBuilder) Finish() (Message, error) {
	row, err := b.row.Finish()
	return Message{b.meta, row}, err
}

// Parameters are a computation's parameters.
type Parameters map[string]yson.RawValue

// Get decodes a parameter into dst.
func (p Parameters) Get(name string, dst any) error {
	if raw, ok := p[name]; ok {
		return yson.Unmarshal(raw, dst)
	}
	return fmt.Errorf("flow: no parameter %q", name)
}

// A Runtime is a function's view of one batch.
type Runtime interface {
	Parameters() Parameters
	DynamicParameters() Parameters
	Watermark(streamID string) (uint64, bool)
	MinWatermark() uint64
	MessageBuilder(streamID string) (*MessageBuilder, error)
	running() *Batch
}

// The kinds of function. Those for timers are found by type assertion, and without one timers vanish.
type (
	// A RowFunction takes one message at a time.
	RowFunction interface {
		OnMessage(context.Context, Runtime, ExtendedMessage, OutputCollector) error
	}
	// A RowTimerFunction takes a RowFunction's timers.
	RowTimerFunction interface {
		OnTimer(context.Context, Runtime, Timer, OutputCollector) error
	}
	// A BatchFunction takes all of a batch's messages.
	BatchFunction interface {
		OnMessages(context.Context, Runtime, []ExtendedMessage, OutputCollector) error
	}
	// A BatchTimerFunction takes a BatchFunction's timers.
	BatchTimerFunction interface {
		OnTimers(context.Context, Runtime, []Timer, OutputCollector) error
	}
)

// A Computation is a function under the id that the spec gives it.
type Computation struct {
	id    string
	row   RowFunction
	batch BatchFunction
}

// NewRowComputation names a RowFunction.
func NewRowComputation(id string, fn RowFunction) *Computation { return &Computation{id: id, row: fn} }

// NewBatchComputation names a BatchFunction.
func NewBatchComputation(id string, fn BatchFunction) *Computation {
	return &Computation{id: id, batch: fn}
}

// ID returns the computation's id.
func (c *Computation) ID() string { return c.id }

// A Stream is an id with a schema.
type Stream struct {
	ID     string
	Schema Schema
}

// YSONMessage marks a struct as a stream's row.
type YSONMessage struct {
	Meta Meta `yson:"-"`
}

func (*YSONMessage) isMessage() {}

// NewYSONStream infers a stream's schema from T. No column is required, and text is bytes.
func NewYSONStream[T any, P interface {
	*T
	isMessage()
}](id string) Stream {
	var columns []schema.Column
	for _, c := range schema.MustInfer(P(new(T))).Columns {
		if c.Type == schema.TypeString {
			c.Type = schema.TypeBytes
		}
		columns = append(columns, schema.Column{Name: c.Name, Type: c.Type})
	}
	return Stream{id, NewSchema(schema.Schema{Columns: columns})}
}

// A Pipeline is what a companion serves.
type Pipeline struct {
	computations []*Computation
	streams      []Stream
}

// NewPipeline returns an empty pipeline.
func NewPipeline() *Pipeline { return new(Pipeline) }

// Add adds computations.
func (p *Pipeline) Add(computations ...*Computation) {
	p.computations = append(p.computations, computations...)
}

// AddStreams adds streams.
func (p *Pipeline) AddStreams(streams ...Stream) { p.streams = append(p.streams, streams...) }

// Run hands the pipeline to [Serve].
func (p *Pipeline) Run() error {
	if Serve == nil {
		return errors.New("flow: this is a test double, and no test has set Serve")
	}
	return Serve(p.computations, p.streams)
}
