package flow

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"go.ytsaurus.tech/yt/go/yson"
)

// Serve takes the place of the server that Pipeline.Run starts. A test sets it and then calls a companion's main.
var Serve func([]*Computation, []Stream) error

// A Batch is one call from the worker, and the [Runtime] of that call. It has no locks, and panics if used afterwards.
type Batch struct {
	Messages   []ExtendedMessage
	Timers     []Timer
	Watermarks map[string]uint64
	Params     Parameters
	Dynamic    Parameters
	Streams    map[string]Schema
	// The states of the batch's keys, by name and then by the key's Identity.
	Internal, External map[string]map[string]*State

	Groups []*Group // the answer
	Took   time.Duration
	over   bool
}

// A State is what one key has under one name: Data if it is internal, and Row if it is external.
type State struct {
	Data          []byte
	Row           Payload
	Cleared       bool
	Reads, Writes int
}

// A Group is the output of one set of parents.
type Group struct {
	Parents  []string
	Messages []Message
	Timers   []TimerRequest
	batch    *Batch
}

// Run gives the computation all the messages and then all the timers. A panic becomes an error.
func (b *Batch) Run(ctx context.Context, c *Computation) (err error) {
	start := time.Now()
	defer func() {
		b.over, b.Took = true, time.Since(start)
		if r := recover(); r != nil {
			err = fmt.Errorf("flow: panic: %v", r)
		}
	}()
	if c.row != nil {
		return b.runRows(ctx, c.row)
	}
	if len(b.Messages) > 0 {
		out := b.group(nil)
		for _, m := range b.Messages {
			out.Parents = append(out.Parents, m.ID)
		}
		err = c.batch.OnMessages(ctx, b, slices.Clone(b.Messages), out)
	}
	if fn, ok := c.batch.(BatchTimerFunction); ok && err == nil && len(b.Timers) > 0 {
		out := b.group(nil)
		for _, t := range b.Timers {
			out.Parents = append(out.Parents, t.ID)
		}
		err = fn.OnTimers(ctx, b, slices.Clone(b.Timers), out)
	}
	return err
}

func (b *Batch) runRows(ctx context.Context, fn RowFunction) error {
	for _, m := range b.Messages {
		if err := fn.OnMessage(ctx, b, m, b.group([]string{m.ID})); err != nil {
			return err
		}
	}
	if fn, ok := fn.(RowTimerFunction); ok {
		for _, t := range b.Timers {
			if err := fn.OnTimer(ctx, b, t, b.group([]string{t.ID})); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Batch) running() *Batch {
	if b.over {
		panic("flow: something of a finished batch was used again")
	}
	return b
}

func (b *Batch) group(parents []string) *Group {
	g := &Group{Parents: parents, batch: b.running()}
	b.Groups = append(b.Groups, g)
	return g
}

// Parameters returns the parameters of the spec.
func (b *Batch) Parameters() Parameters { return b.running().Params }

// DynamicParameters returns the parameters of the dynamic spec.
func (b *Batch) DynamicParameters() Parameters { return b.running().Dynamic }

// Watermark returns an input's watermark, which is 0 if it has none yet.
func (b *Batch) Watermark(streamID string) (uint64, bool) {
	w, ok := b.running().Watermarks[streamID]
	return w, ok
}

// MinWatermark returns the lowest watermark, those of the timer streams included.
func (b *Batch) MinWatermark() uint64 {
	return slices.Min(slices.Collect(maps.Values(b.running().Watermarks)))
}

// MessageBuilder starts a message of a stream.
func (b *Batch) MessageBuilder(streamID string) (*MessageBuilder, error) {
	s, ok := b.running().Streams[streamID]
	if !ok {
		return nil, fmt.Errorf("flow: unknown stream %q", streamID)
	}
	return &MessageBuilder{Meta{StreamID: streamID}, NewPayloadBuilder(s)}, nil
}

// AddMessage adds an output.
func (g *Group) AddMessage(m Message, _ ...AddMessageOptions) {
	g.batch.running()
	g.Messages = append(g.Messages, m)
}

// AddTimer adds a timer.
func (g *Group) AddTimer(t TimerRequest) {
	g.batch.running()
	g.Timers = append(g.Timers, t)
}

// WithParentIDs starts another group.
func (g *Group) WithParentIDs(ids ...string) OutputCollector { return g.batch.group(slices.Clone(ids)) }

// Cells returns the cells that are not null, by column. Text is a string, and a column of type any a yson.RawValue.
func Cells(p Payload) map[string]any {
	cells := map[string]any{}
	for id, cell := range p.cells {
		if d, ok := cell.(document); ok {
			cell = yson.RawValue(d)
		}
		if cell != nil {
			cells[p.schema.columns[id].Name] = cell
		}
	}
	return cells
}

// Identity returns a string that two rows of one schema share only if their cells are the same.
func Identity(p Payload) string {
	b := make([]byte, 0, 64)
	for _, cell := range p.cells {
		switch c := cell.(type) {
		case int64:
			b = binary.AppendVarint(append(b, 'i'), c)
		case uint64:
			b = binary.AppendUvarint(append(b, 'u'), c)
		case float64:
			b = binary.AppendUvarint(append(b, 'f'), math.Float64bits(c))
		case string:
			b = append(binary.AppendUvarint(append(b, 's'), uint64(len(c))), c...)
		default:
			b = fmt.Appendf(b, "%#v;", c)
		}
	}
	return string(b)
}

// Size returns the bytes that a row takes in the worker, and those of its longest cell, which is -1 if all are null.
func Size(p Payload) (total, longest int) {
	longest = -1
	for _, cell := range p.cells {
		n := 0
		switch c := cell.(type) {
		case nil:
			n = -1
		case string:
			n = len(c)
		case document:
			n = len(c)
		}
		total, longest = total+16+max(n, 0), max(longest, n)
	}
	return total, longest
}
