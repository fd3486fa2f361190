package kafkajoin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// New returns the Worker that runs j from the left and right inputs to the output, or an error that names the setting
// at fault. Either input may be the [join.Results] of other joins. New does not talk to Kafka.
// The joins' functions are called from several goroutines at once.
func New[L, R any, K comparable, Out any](j *join.Join[L, R, K, Out], left Input[K, L], right Input[K, R],
	output Output[K, Out], config Config,
) (*Worker, error) {
	results := join.Results(j, left, right, func(at join.At[K], _ Out) (K, window.Time) { return at.Key, at.Time })
	return NewPipeline(config, Write(results, output))
}

// An Outlet is a join's results on their way to a topic. Get one from [Write].
type Outlet struct {
	input *stage.Input
	topic string
	open  func(*task) func(context.Context, *stage.Event) error // nil if the Encoder was
}

// Write returns the Outlet that sends some [join.Results] to an output. Its Encoder gets each result with the key and
// the time that the results' stamp has given to it.
func Write[K comparable, Out any](results Input[K, Out], output Output[K, Out]) Outlet {
	s := Outlet{input: stage.Of(results), topic: output.topic}
	if encode := output.encode; encode != nil {
		s.open = func(t *task) func(context.Context, *stage.Event) error {
			return newWriter(t, s.topic, s.input, func(r *kgo.Record, result *stage.Event) error {
				at := join.At[K]{Key: *(*K)(result.Key), Time: result.Time, Span: result.Span}
				return encode(r, at, *(*Out)(result.Row))
			}).write
		}
	}
	return s
}

// NewPipeline is [New] for a pipeline with several outputs.
func NewPipeline(config Config, sinks ...Outlet) (*Worker, error) {
	w := &Worker{config: config, sinks: slices.Clone(sinks), patience: usualPatience}
	w.logger = cmp.Or(config.Logger, slog.Default()).With("group", config.Group)
	w.board = board{partitions: map[int32]*posting{}, ends: map[topicPartition]int64{}, stopped: errNotRunning}
	if err := w.settle(); err != nil {
		return nil, fmt.Errorf("kafkajoin: %w", err)
	}
	return w, nil
}

func (w *Worker) settle() (err error) {
	var sinks []stage.Sink
	for _, s := range w.sinks {
		if s.open == nil {
			return errors.New("an output's Encoder is nil")
		}
		sinks = append(sinks, stage.Sink{Input: s.input, Name: s.topic})
	}
	if err := w.config.settle(); err != nil {
		return err
	}
	if w.plan, err = newPipeline(sinks); err != nil {
		return err
	}
	if err := w.listInputs(); err != nil {
		return err
	}
	if w.shape, err = w.plan.graph.Shape(); err != nil {
		return err
	}
	for _, s := range w.plan.graph.Stages {
		w.board.totals.Stages = append(w.board.totals.Stages, StageCounts{Name: s.Name})
	}
	for _, s := range w.sinks {
		err = cmp.Or(err, w.checkTopicNames(s.topic))
	}
	return err
}

// An inputTopic is a topic that the pipeline reads.
type inputTopic struct {
	name     string
	readers  []int // the inputs that decode it, as in pipeline.readers
	timing   stage.Timing
	maxAhead time.Duration // the least of its edges'
	table    bool          // it is a table's changes, so a delete that is missed leaves a row for ever
	first    bool          // it is loaded before the streams: see gate.go
	gates    bool          // the streams wait for its backlog, as they do if it is first
	ordered  bool          // it has a disorder, which a topic that is nothing but a table need not
	awaited  bool          // some join's watermark waits for it
	// placed says that some join takes its keys as the producers have placed them, and forwarded that some does not.
	placed, forwarded bool
}

// listInputs lists each input topic once. The order is the same in every Worker of a group.
func (w *Worker) listInputs() error {
	for i, in := range w.plan.readers {
		if len(in.topics) == 0 {
			return fmt.Errorf("%s has no topic", in.edges[0].Name)
		}
		for n, name := range in.topics {
			if n > 0 && in.topics[n-1] == name {
				return fmt.Errorf("%s names the topic %q twice", in.edges[0].Name, name)
			}
			for _, e := range in.edges {
				if err := w.addInput(name, i, e); err != nil {
					return err
				}
			}
		}
	}
	return w.orderTables()
}

// orderTables loads a Lookup's table first even if it is also the stream of another join. One that is its own stream
// is read in its own order.
func (w *Worker) orderTables() error {
	for _, t := range w.inputs {
		for _, e := range w.plan.edges {
			t.first = t.first || e.Timeless && w.feeds(t, e.Edge) && !w.feeds(t, e.To.In[window.Left][0])
		}
	}
	for _, s := range w.plan.graph.Stages {
		firstOn := func(side window.Side) int {
			return slices.IndexFunc(w.inputs, func(t *inputTopic) bool { return t.first && w.feeds(t, s.In[side][0]) })
		}
		if stream := firstOn(window.Left); s.Table && stream >= 0 && firstOn(window.Right) >= 0 {
			return fmt.Errorf("the topic %q is the table of one join and the stream of the join %q, and cannot be "+
				"loaded both before and after that one's table: run the two in two groups", w.inputs[stream].name,
				s.Name)
		}
	}
	return nil
}

// feeds reports whether a topic's events, or results of them, pass along an edge. A table that is looked up gives none.
func (w *Worker) feeds(t *inputTopic, e *stage.Edge) bool {
	if e.From == nil {
		return slices.Contains(w.plan.edgeOf[e].input.topics, t.name)
	}
	return w.feeds(t, e.From.In[window.Left][0]) || !e.From.Table && w.feeds(t, e.From.In[window.Right][0])
}

// addInput notes that an edge reads a topic through one of the pipeline's readers.
func (w *Worker) addInput(name string, reader int, e *stage.Edge) error {
	c, timing, maxAhead := &w.config, e.Timing, w.config.MaxAhead
	first := isTable(e) && (e.To.Lookup || !timing.Stated || timing.Disorder == window.Forever)
	if !timing.Stated && c.Disorder == 0 && !first {
		return fmt.Errorf("the disorder of %s, the topic %q, is not stated: set Config.Disorder to how far an event "+
			"may be behind an earlier one in its partition, or to InOrder if none can be", e.Name, name)
	}
	if !timing.Stated {
		timing.State(c.Disorder)
	}
	if timing.IdleAfter == 0 {
		timing.IdleAfter, timing.Live = c.IdleAfter, c.FollowClock
	}
	if e.Guarded {
		maxAhead = e.MaxAhead
	}
	i := slices.IndexFunc(w.inputs, func(t *inputTopic) bool { return t.name == name })
	if i < 0 {
		i = len(w.inputs)
		w.inputs = append(w.inputs, &inputTopic{name: name, timing: timing, maxAhead: maxAhead, first: true})
	}
	t := w.inputs[i]
	t.timing, t.maxAhead = t.timing.And(timing), min(t.maxAhead, maxAhead)
	t.table, t.first, t.ordered = t.table || isTable(e), t.first && first, t.ordered || !first
	t.gates = t.gates || first || isTable(e) && e.To.FollowsLeft
	t.awaited = t.awaited || e.Side == window.Left || !e.To.FollowsLeft
	if !slices.Contains(t.readers, reader) {
		t.readers = append(t.readers, reader)
	}
	return nil
}

func (w *Worker) inputNames() (names []string) {
	for _, in := range w.inputs {
		names = append(names, in.name)
	}
	return names
}

// checkTopicNames refuses a name that Kafka would, and a topic with two jobs.
func (w *Worker) checkTopicNames(output string) error {
	type use struct{ topic, job string }
	c := &w.config
	uses := []use{
		{output, "the output"}, {c.Changelog, "the changelog"}, {c.forwardTopic(), "the topic for forwarding"},
	}
	if c.Rejects != "" {
		uses = append(uses, use{c.Rejects, "the topic for rejects"})
	}
	for _, in := range w.inputs {
		uses = append(uses, use{in.name, "an input"})
	}
	jobs := map[string]string{}
	for _, u := range uses {
		if !legalTopic(u.topic) {
			return fmt.Errorf("%s is named %q, but a topic's name is 1 to 249 ASCII letters, digits, '.', '_' and '-'",
				u.job, u.topic)
		}
		if job, ok := jobs[u.topic]; ok {
			return fmt.Errorf("the topic %q is both %s and %s", u.topic, job, u.job)
		}
		jobs[u.topic] = u.job
	}
	return nil
}

func legalTopic(name string) bool {
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && name != "." && name != ".." && len(name) <= 249 && strings.Trim(name, legal) == ""
}
