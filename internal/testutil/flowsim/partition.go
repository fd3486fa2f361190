package flowsim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
)

// A partition owns some of the keys. It runs in a goroutine of its own, and only reads its worker.
type partition struct {
	*Worker
	rng        *rand.Rand
	queue      []arrival
	watermarks map[string]uint64
	output     uint64
	states     map[string]map[string]flow.State
	timers     timers
	timerIDs   int
}

// An arrival is a message, or a move of the watermark of some streams.
type arrival struct {
	flow.ExtendedMessage
	streams   []string
	watermark uint64
}

func newPartition(w *Worker, rng *rand.Rand) *partition {
	p := &partition{Worker: w, rng: rng, watermarks: map[string]uint64{}, states: map[string]map[string]flow.State{}}
	p.timers = timers{bySlot: map[slot]*pending{}, holds: map[uint64]int{}}
	// The timer streams are reported too, always with 0, which makes MinWatermark useless.
	for _, id := range slices.AppendSeq(slices.Clone(w.Spec.Inputs), maps.Keys(w.Spec.TimerStreams)) {
		p.watermarks[id] = 0
	}
	return p
}

func (p *partition) sometimes(fault bool, oneIn int) bool { return fault && p.rng.IntN(oneIn) == 0 }

// catchUp applies the watermarks that no message is ahead of.
func (p *partition) catchUp() {
	for ; len(p.queue) > 0 && p.queue[0].streams != nil; p.queue = p.queue[1:] {
		p.advance(p.queue[0])
	}
}

func (p *partition) advance(a arrival) {
	for _, id := range a.streams {
		p.watermarks[id] = max(p.watermarks[id], a.watermark)
	}
}

func (p *partition) maxRows() int { return cmp.Or(p.Dynamic.MaxRows, defaultRows) }

func (p *partition) watermark() uint64 { return p.lowest(p.Spec.Inputs) }

func (p *partition) lowest(streams []string) uint64 {
	low := uint64(math.MaxUint64)
	for _, id := range streams {
		low = min(low, p.watermarks[id])
	}
	return low
}

// timerIsDue reports whether the inputs that the earliest timer's stream watches have all reached its trigger.
func (p *partition) timerIsDue() bool {
	if len(p.timers.byTrigger) == 0 {
		return false
	}
	first := p.timers.byTrigger[0]
	watched := p.Spec.TimerStreams[first.StreamID].Streams
	if len(watched) == 0 {
		watched = p.Spec.Inputs
	}
	return first.TriggerTimestamp <= p.lowest(watched)
}

// outputWatermark never falls, not even for a new timer with a lower event time.
func (p *partition) outputWatermark() uint64 {
	p.output = max(p.output, min(p.watermark(), p.timers.hold()))
	return p.output
}

// step tries one batch. It returns no commit if the batch was empty or was discarded.
func (p *partition) step() (*Commit, error) {
	hold := p.outputWatermark()
	messages, taken := p.nextMessages()
	limit := p.maxRows()
	if p.sometimes(p.Faults.Delays, 2) {
		limit = p.rng.IntN(3)
	}
	var timers []flow.Timer
	for len(timers) < limit && p.timerIsDue() {
		timers = append(timers, p.timers.take())
	}
	if len(messages)+len(timers) == 0 {
		return nil, nil
	}

	b, err := p.attempt(messages, timers)
	for n := 1; err != nil; n++ {
		if n == Attempts {
			return nil, fmt.Errorf("after %d attempts: %w", n, err)
		}
		b, err = p.attempt(messages, timers)
	}
	discard := p.sometimes(p.Faults.Discards, 4)
	for _, t := range timers {
		if discard || p.sometimes(p.Faults.Repeats, 4) {
			p.timers.add(t, false)
		}
	}
	if discard {
		return nil, nil
	}
	c, err := p.commit(b)
	c.Hold = hold
	for _, a := range p.queue[:taken] {
		p.advance(a)
	}
	p.queue = p.queue[taken:]
	return &c, err
}

// nextMessages returns the messages of the next batch, and how much of the queue they cover.
func (p *partition) nextMessages() (messages []flow.ExtendedMessage, taken int) {
	limit, bytes := p.maxRows(), 0
	if p.Faults.Borders {
		limit = min(limit, 1+p.rng.IntN(1<<p.rng.IntN(10)))
	}
	for _, a := range p.queue {
		if len(messages) == limit || bytes >= maxBatchBytes || a.streams != nil && !p.sometimes(p.Faults.Lag, 3) {
			break
		}
		taken++
		if a.streams == nil {
			size, _ := flow.Size(a.Payload)
			messages, bytes = append(messages, a.ExtendedMessage), bytes+size
		}
	}
	return messages, taken
}

// attempt calls the function with a copy of the state of the batch's keys.
func (p *partition) attempt(messages []flow.ExtendedMessage, timers []flow.Timer) (*flow.Batch, error) {
	b := &flow.Batch{
		Messages: messages, Timers: timers, Watermarks: maps.Clone(p.watermarks), Streams: p.streams,
		Params: p.Spec.Parameters, Dynamic: p.Dynamic.Parameters,
		Internal: map[string]map[string]*flow.State{}, External: map[string]map[string]*flow.State{},
	}
	var keys []string
	for _, m := range messages {
		keys = append(keys, flow.Identity(m.Key))
	}
	for _, t := range timers {
		keys = append(keys, flow.Identity(t.Key))
	}
	for _, name := range p.internal {
		b.Internal[name] = p.load(name, keys, flow.State{})
	}
	for name, s := range p.external {
		nulls, _ := flow.NewPayloadBuilder(s).Finish()
		b.External[name] = p.load(name, keys, flow.State{Row: nulls})
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return b, errors.Join(b.Run(ctx, p.Computation), ctx.Err())
}

func (p *partition) load(name string, keys []string, absent flow.State) map[string]*flow.State {
	states := make(map[string]*flow.State, len(keys))
	for _, key := range keys {
		s, ok := p.states[name][key]
		if !ok {
			s = absent
		}
		states[key] = &s
	}
	return states
}

// store keeps a key's state, or deletes it if it has no bytes and every cell is null.
func (p *partition) store(name, key string, s flow.State) {
	if p.states[name] == nil {
		p.states[name] = map[string]flow.State{}
	}
	if _, longest := flow.Size(s.Row); s.Data == nil && longest < 0 {
		delete(p.states[name], key)
	} else {
		p.states[name][key] = flow.State{Data: s.Data, Row: s.Row}
	}
}

// commit checks a batch's answer, and only then applies any of it.
func (p *partition) commit(b *flow.Batch) (Commit, error) {
	c := Commit{Batch: b, Watermark: p.watermark()}
	if err := p.collect(&c); err != nil {
		return Commit{Batch: b}, err
	}
	if len(c.Set) > maxNewTimers {
		return Commit{Batch: b}, fmt.Errorf("the transaction has too many rows: %d new timers", len(c.Set))
	}
	states := maps.Clone(b.Internal)
	maps.Copy(states, b.External)
	for name, byKey := range states {
		for _, s := range byKey {
			if _, longest := flow.Size(s.Row); max(longest, len(s.Data)) > MaxCell {
				return Commit{Batch: b}, fmt.Errorf("state %q has a value over 16 MB", name)
			}
		}
	}
	for name, byKey := range states {
		for key, s := range byKey {
			if s.Writes > 0 {
				p.store(name, key, *s)
			}
		}
	}
	for _, t := range c.Set {
		p.timers.add(t, !p.sometimes(p.Faults.Repeats, 4))
	}
	if n := len(p.timers.byTrigger); n > maxTimers || p.timers.bytes > maxTimerBytes {
		return c, fmt.Errorf("too many pending timers: %d, of %d bytes", n, p.timers.bytes)
	}
	return c, nil
}

// A parent is an input of the batch.
type parent struct {
	*flow.Meta
	key *flow.Payload
}

// collect gives the batch's outputs and timers what they inherit from their parents.
func (p *partition) collect(c *Commit) error {
	inputs := make(map[string]parent, len(c.Messages)+len(c.Timers))
	for i := range c.Messages {
		inputs[c.Messages[i].ID] = parent{&c.Messages[i].Meta, &c.Messages[i].Key}
	}
	for i := range c.Timers {
		inputs[c.Timers[i].ID] = parent{&c.Timers[i].Meta, &c.Timers[i].Key}
	}
	for _, g := range c.Groups {
		if len(g.Messages)+len(g.Timers) == 0 {
			continue
		}
		var parents []parent
		for _, id := range g.Parents {
			in, ok := inputs[id]
			if !ok {
				return fmt.Errorf("parent %q is not in the batch", id)
			}
			parents = append(parents, in)
		}
		for _, m := range g.Messages {
			if err := p.checkOutput(&m, parents); err != nil {
				return err
			}
			c.Outputs = append(c.Outputs, m)
		}
		for _, request := range g.Timers {
			t, err := p.newTimer(request, parents)
			if err != nil {
				return err
			}
			c.Set = append(c.Set, t)
		}
	}
	return nil
}

// inherit gives m, if it has no time, the lowest of those parents' that its stream may depend on.
func (p *partition) inherit(m *flow.Meta, parents []parent) error {
	low := uint64(math.MaxUint64)
	for _, in := range parents {
		if p.Spec.depends(m.StreamID, in.StreamID) {
			low = min(low, in.EventTimestamp)
		}
	}
	if low == math.MaxUint64 {
		return fmt.Errorf("stream %q has no parent that streams_dependency allows", m.StreamID)
	}
	if m.EventTimestamp == 0 {
		m.EventTimestamp = low
	}
	return nil
}

// checkOutput does not compare the time with a watermark: nothing in the worker does.
func (p *partition) checkOutput(m *flow.Message, parents []parent) error {
	if !slices.Contains(p.Spec.Outputs, m.StreamID) {
		return fmt.Errorf("%q is not an output", m.StreamID)
	}
	if size, _ := flow.Size(m.Payload); metaSize+size > MaxCell {
		return fmt.Errorf("a message of stream %q is over 16 MB", m.StreamID)
	}
	if err := p.inherit(&m.Meta, parents); err != nil {
		return err
	}
	return checkTime(m.EventTimestamp, LastSecond-1) // some revisions of the worker crash on LastSecond itself
}

func (p *partition) newTimer(r flow.TimerRequest, parents []parent) (flow.Timer, error) {
	p.timerIDs++
	t := flow.Timer{TriggerTimestamp: r.TriggerTimestamp}
	t.Meta = flow.Meta{
		ID: "t" + strconv.Itoa(p.timerIDs), EventTimestamp: r.EventTimestamp, StreamID: r.StreamID, StreamSpecID: -1,
	}
	for id := range p.Spec.TimerStreams {
		if r.StreamID == "" && len(p.Spec.TimerStreams) == 1 {
			t.StreamID = id
		}
	}
	if _, ok := p.Spec.TimerStreams[t.StreamID]; !ok {
		return t, fmt.Errorf("no timer stream %q", t.StreamID)
	}
	if err := p.inherit(&t.Meta, parents); err != nil {
		return t, err
	}
	t.Key = *parents[0].key
	for _, in := range parents[1:] {
		if flow.Identity(*in.key) != flow.Identity(t.Key) {
			return t, errors.New("a timer's parents have different keys")
		}
	}
	if t.TriggerTimestamp == 0 || t.TriggerTimestamp == math.MaxUint64 || t.EventTimestamp == math.MaxUint64 {
		return t, fmt.Errorf("a timer has trigger %d and time %d", t.TriggerTimestamp, t.EventTimestamp)
	}
	return t, nil
}
