// Package flowsim is a test double for a YTsaurus Flow worker. It feeds batches to a companion's function
// through package flow, the double of the SDK, keeps state and timers, and fails the job where the real
// worker would. It was written from a reading of the worker's source, and has not been compared with one
// that runs. It has no transport, sinks or wall clock, and its hash is not farm_hash.
package flowsim

import (
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.ytsaurus.tech/yt/go/schema"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
)

// A Worker runs one computation. Its methods are for one goroutine.
type Worker struct {
	// Computation, Config.Spec.Parameters and Config.Dynamic may be replaced between steps, as by a new release or
	// spec.
	Computation *flow.Computation
	Config
	// Commits are the batches so far, in order within each partition. A test may drop them.
	Commits []Commit

	streams    map[string]flow.Schema
	key        flow.Schema
	external   map[string]flow.Schema
	internal   []string
	partitions []*partition
	sent       int
	failure    error
}

// A Commit is a batch that took effect.
type Commit struct {
	*flow.Batch
	Watermark uint64         // the lowest of the inputs'
	Hold      uint64         // the partition's output watermark before the batch
	Outputs   []flow.Message // with their final times
	Set       []flow.Timer   // the timers asked for, before any merging
}

// New starts a job with no state.
func New(c *flow.Computation, config Config) (*Worker, error) {
	w := &Worker{Computation: c, Config: config, streams: map[string]flow.Schema{}}
	w.key = flow.NewSchema(schema.Schema{Columns: config.Spec.GroupBy})
	for _, s := range config.Streams {
		w.streams[s.ID] = s.Schema
	}
	for _, id := range slices.Concat(config.Spec.Inputs, config.Spec.Outputs) {
		if _, ok := w.streams[id]; !ok {
			return nil, fmt.Errorf("flowsim: stream %q has no schema", id)
		}
	}
	if _, ok := config.Spec.Parameters["internal_states"]; ok {
		if err := config.Spec.Parameters.Get("internal_states", &w.internal); err != nil {
			return nil, fmt.Errorf("flowsim: internal_states: %w", err)
		}
	}
	for i := range max(config.Partitions, 1) {
		w.partitions = append(w.partitions, newPartition(w, rand.New(rand.NewPCG(config.Faults.Seed, uint64(i)))))
	}
	var err error
	w.external, err = config.stateSchemas()
	return w, err
}

// Payload makes a row from a struct or from a map of cells.
func Payload(s flow.Schema, row any) (flow.Payload, error) {
	b := flow.NewPayloadBuilder(s)
	cells, ok := row.(map[string]any)
	if !ok {
		return b.SetStruct(row).Finish()
	}
	for column, v := range cells {
		b.Set(column, v)
	}
	return b.Finish()
}

// Key returns the key of a row with these cells. A column with an expression holds a hash of the columns that it names.
func (w *Worker) Key(cells map[string]any) (flow.Payload, error) {
	b := flow.NewPayloadBuilder(w.key)
	for _, c := range w.Spec.GroupBy {
		if c.Expression == "" {
			b.Set(c.Name, cells[c.Name])
			continue
		}
		h := fnv.New64a()
		_, arguments, _ := strings.Cut(strings.TrimSuffix(c.Expression, ")"), "(")
		for name := range strings.SplitSeq(arguments, ",") {
			fmt.Fprint(h, cells[strings.TrimSpace(name)])
		}
		b.Set(c.Name, h.Sum64())
	}
	return b.Finish()
}

func (w *Worker) partitionOf(key flow.Payload) *partition {
	h := fnv.New32a()
	fmt.Fprint(h, flow.Identity(key))
	return w.partitions[h.Sum32()>>8%uint32(len(w.partitions))]
}

// Send queues a message, a struct or a map of cells, and returns its id. A bad one fails the job.
func (w *Worker) Send(stream string, eventTime uint64, row any) string {
	w.sent++
	m := flow.ExtendedMessage{}
	m.Meta = flow.Meta{ID: "m" + strconv.Itoa(w.sent), EventTimestamp: eventTime, StreamID: stream}
	var errs [3]error
	m.Payload, errs[0] = Payload(w.streams[stream], row)
	m.Key, errs[1] = w.Key(flow.Cells(m.Payload))
	errs[2] = checkTime(eventTime, LastSecond)
	if !slices.Contains(w.Spec.Inputs, stream) {
		errs[2] = fmt.Errorf("%q is not an input", stream)
	}
	w.fail(errs[:]...)
	p := w.partitionOf(m.Key)
	p.queue = append(p.queue, arrival{ExtendedMessage: m})
	return m.ID
}

// Advance moves the watermark of these inputs, or of all, behind the messages sent so far. It never falls.
func (w *Worker) Advance(watermark uint64, streams ...string) {
	if len(streams) == 0 {
		streams = w.Spec.Inputs
	}
	for _, p := range w.partitions {
		p.queue = append(p.queue, arrival{streams: streams, watermark: watermark})
	}
}

func (w *Worker) fail(errs ...error) {
	if err := errors.Join(errs...); err != nil && w.failure == nil {
		w.failure = fmt.Errorf("flowsim: the job failed: %w", err)
	}
}

// Step lets each partition try one batch, all at once, and reports whether any had work. An error is the job's failure.
func (w *Worker) Step() (bool, error) {
	if w.failure != nil {
		return false, w.failure
	}
	var wg sync.WaitGroup
	commits, errs := make([]*Commit, len(w.partitions)), make([]error, len(w.partitions))
	busy := false
	for i, p := range w.partitions {
		p.catchUp()
		if len(p.queue) > 0 || p.timerIsDue() {
			busy = true
			wg.Add(1)
			go func() {
				defer wg.Done()
				commits[i], errs[i] = p.step()
			}()
		}
	}
	wg.Wait()
	for _, c := range commits {
		if c != nil {
			w.Commits = append(w.Commits, *c)
		}
	}
	w.fail(errs...)
	return busy, w.failure
}

// Run steps until no message is queued and no timer is due. There is no drain: later timers stay pending.
func (w *Worker) Run() error {
	for {
		if busy, err := w.Step(); !busy || err != nil {
			return err
		}
	}
}

// Queued returns the messages that wait in the first partition. [Worker.Deliver] can try them once, where Run would try
// 30 times.
func (w *Worker) Queued() []flow.ExtendedMessage {
	var messages []flow.ExtendedMessage
	for _, a := range w.partitions[0].queue {
		if a.streams == nil {
			messages = append(messages, a.ExtendedMessage)
		}
	}
	return messages
}

// Deliver runs exactly this batch on the first partition, whether or not its timers were set or are due.
func (w *Worker) Deliver(messages []flow.ExtendedMessage, timers []flow.Timer) (Commit, error) {
	p := w.partitions[0]
	p.catchUp()
	b, err := p.attempt(messages, timers)
	if err != nil {
		return Commit{}, err
	}
	return p.commit(b)
}

// Outputs returns the committed messages of a stream.
func (w *Worker) Outputs(stream string) []flow.Message {
	var out []flow.Message
	for _, c := range w.Commits {
		for _, m := range c.Outputs {
			if m.StreamID == stream {
				out = append(out, m)
			}
		}
	}
	return out
}

// State returns what is stored under a state's name, by the flow.Identity of the keys.
func (w *Worker) State(name string) map[string]flow.State {
	all := map[string]flow.State{}
	for _, p := range w.partitions {
		maps.Copy(all, p.states[name])
	}
	return all
}

// Put stores a key's state: bytes for an internal state, and a struct or a map of cells for an external one.
func (w *Worker) Put(name string, key flow.Payload, value any) {
	var s flow.State
	var err error
	if data, ok := value.([]byte); ok {
		s.Data = data
	} else {
		s.Row, err = Payload(w.external[name], value)
	}
	w.fail(err)
	w.partitionOf(key).store(name, flow.Identity(key), s)
}

// Pending returns the timers that have not fired.
func (w *Worker) Pending() []flow.Timer {
	var all []flow.Timer
	for _, p := range w.partitions {
		for _, t := range p.timers.byTrigger {
			all = append(all, t.Timer)
		}
	}
	return all
}

// OutputWatermark returns the watermark that a computation downstream would see.
func (w *Worker) OutputWatermark() uint64 {
	low := uint64(math.MaxUint64)
	for _, p := range w.partitions {
		low = min(low, p.outputWatermark())
	}
	return low
}

func checkTime(t, most uint64) error {
	if t < 1 || t > most {
		return fmt.Errorf("a message's time %d is not within 1..%d", t, most)
	}
	return nil
}
