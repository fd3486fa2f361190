package kafkajoin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/feed"
	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A pipeline is a graph of new joins, with what Kafka needs to know of its parts. Each task has its own.
type pipeline struct {
	graph   *stage.Graph
	runners []runner // by stage
	readers []*input // by source of the graph
	// edges are in the order of their stages' names, which is the same in every Worker however it lists its outputs.
	edges  []*edge
	edgeOf map[*stage.Edge]*edge
}

// A runner is a *join.Runner of any types.
type runner interface {
	join.Part
	Stats() join.Stats
}

// An input is an [Input] that reads topics.
type input struct {
	*topicSource
	edges   []*stage.Edge
	sources []*source // the task's partitions of its topics
	batch   *feed.Batch
	timed   bool // some join uses the times of its events
	table   any  // the *join.Join whose table it is, if any
}

// An edge is a way into a stage, from an input or from another stage.
type edge struct {
	*stage.Edge
	number   int
	input    *input     // nil for results
	key, row *wire.Type // row is nil if it cannot be encoded
	router   *router
	storable func(*stage.Event) error
	// strict says that the join may refuse an event that is not behind the watermark.
	strict bool

	forwards       bool
	holder, others holder      // of all tasks, and of the others alone
	promised       window.Time // the highest watermark that the task has sent
	arrived        stage.Event // room for an event from another task

	undecodable, skipped int64
}

// newPipeline builds the graph of some sinks, or returns an error that says why Kafka cannot run it.
func newPipeline(sinks []stage.Sink) (p pipeline, err error) {
	if p.graph, err = stage.Build(sinks); err != nil {
		return p, err
	}
	p.edgeOf = map[*stage.Edge]*edge{}
	for _, s := range p.graph.Stages {
		p.runners = append(p.runners, s.Runner.(runner))
		if err := s.Definition.(interface{ CheckTypes() error }).CheckTypes(); err != nil {
			return p, err
		}
	}
	for _, e := range p.graph.Edges {
		if p.edgeOf[e], err = newEdge(e); err != nil {
			return p, err
		}
		p.edges = append(p.edges, p.edgeOf[e])
	}
	slices.SortFunc(p.edges, func(a, b *edge) int {
		return cmp.Or(cmp.Compare(a.To.Name, b.To.Name), cmp.Compare(a.Side, b.Side))
	})
	for i, e := range p.edges {
		e.number = i
	}
	for _, fan := range p.graph.Sources {
		source, ok := fan.Source.(*topicSource)
		if !ok {
			return p, fmt.Errorf("%s is not from a topic, and a Worker reads nothing else", fan.Edges[0].Name)
		}
		in := &input{topicSource: source, edges: fan.Edges, batch: feed.NewBatch(fan.Input, strideSize)}
		for _, e := range in.edges {
			p.edgeOf[e].input, in.timed = in, in.timed || !e.Timeless
			if isTable(e) {
				in.table = e.To.Definition
			}
		}
		p.readers = append(p.readers, in)
	}
	return p, nil
}

func isTable(e *stage.Edge) bool { return e.To.Table && e.Side == window.Right }

func infoOf(s *stage.Stage) join.Info { return s.Definition.(interface{ Info() join.Info }).Info() }

func newEdge(from *stage.Edge) (e *edge, err error) {
	e = &edge{Edge: from, storable: feed.StorageCheck(from), promised: window.Min}
	e.strict = e.To.Strict || infoOf(e.To).Window.Shape() == window.PerKey
	e.arrived = stage.Event{Key: reflect.New(e.KeyType).UnsafePointer(), Row: reflect.New(e.RowType).UnsafePointer()}
	if e.key, err = wire.NewKey(e.KeyType, e.To.Codecs); err != nil {
		return nil, fmt.Errorf("the key's type of %s cannot be stored: %w", e.Name, err)
	}
	e.router = newRouter(e.KeyType, e.key)
	e.row, err = wire.New(e.RowType, e.To.Codecs)
	switch {
	case err != nil && e.From != nil:
		return nil, fmt.Errorf("the row's type of %s cannot be sent to another task: %w", e.Name, err)
	case e.Snapshot != nil:
		return nil, fmt.Errorf("%s has a Snapshot, which a Worker cannot load: write its rows to the topic", e.Name)
	case e.From != nil && isTable(from) && e.To.FollowsLeft:
		return nil, fmt.Errorf("%s is the results of a join, which have no end that the stream could wait for: "+
			"use window.Table without FollowStream", e.Name)
	}
	return e, nil
}

// read decodes a record. It fails where the decoder panics, or gives what the join must not take.
func (in *input) read(r *kgo.Record, key, row unsafe.Pointer) (at window.Time, err error) {
	defer recoverInto(&err)
	at, err = in.decode(r, key, row)
	switch {
	case err != nil:
	case r.Value == nil && in.table != nil && !in.deletes(in.table, row):
		err = errNullIsNoDelete
	case in.timed && at < 0 && at >= -window.Unix(1) && r.Timestamp.UnixMilli() == -1: // it may have been rounded down
		err = errNoTimestamp
	}
	return at, err
}

var (
	errNoTimestamp    = errors.New("its time is the record's timestamp, which is -1 and so means that it has none")
	errNullIsNoDelete = errors.New("its value is null, which on a table's topic is a delete, " +
		"but the rule's Deletes is not true of the decoded row")
)

// connect builds the task's pipeline, with edges that forward and reject.
func (t *task) connect() (err error) {
	var sinks []stage.Sink
	for _, s := range t.sinks {
		sinks = append(sinks, stage.Sink{Input: s.input, Name: s.topic, Write: s.open(t)})
	}
	if t.pipeline, err = newPipeline(sinks); err != nil {
		return err
	}
	for _, s := range t.graph.Stages {
		s.Enough, t.strict = t.enough, t.strict || s.Strict
	}
	for _, e := range t.edges {
		e.forwards = t.partitions > 1 && !t.placed(e.To)
		e.Divert = func(ctx context.Context, ev *stage.Event) (bool, error) { return t.divert(ctx, e, ev) }
		e.Reject = func(ctx context.Context, ev *stage.Event, v join.Verdict) error { return t.refuse(ctx, e, ev, v) }
	}
	return nil
}

// divert forwards an event that another task owns, and rejects one that could not be stored.
func (t *task) divert(ctx context.Context, e *edge, ev *stage.Event) (taken bool, err error) {
	var from *kgo.Record
	if e.input != nil {
		from, t.selected = t.current, true
	}
	if e.storable != nil {
		err = e.storable(ev)
	}
	owner := t.partition
	if e.forwards && err == nil {
		owner, err = e.router.of(ev.Key, t.partitions)
	} else if sample := t.placements[e.To.Name]; sample != nil {
		sample.see(e.input.hash(sample.seed, ev.Key), from, t.partitions)
	}
	switch {
	case err != nil:
		return true, t.rejectUnfit(ctx, e, ev, err)
	case owner != t.partition:
		return true, t.forward(ctx, e, owner, ev, from)
	}
	return false, nil
}

// refuse rejects an event that has a verdict.
func (t *task) refuse(ctx context.Context, e *edge, ev *stage.Event, v join.Verdict) error {
	if e.OnRejected != nil {
		if err := e.OnRejected(ev.Row, v); err != nil || t.config.Rejects == "" && t.config.OnReject == nil {
			return err
		}
	}
	return t.reject(ctx, t.recordOf(e, ev), Reject{Stage: e.To.Name, Side: e.Side, Verdict: v})
}

// rejectUnfit rejects a record that does not decode, for which ev is nil, or an event that cannot be stored or sent.
func (t *task) rejectUnfit(ctx context.Context, e *edge, ev *stage.Event, why error) error {
	e.undecodable++
	if ev != nil {
		why = fmt.Errorf("its row cannot be stored: %w", why)
	}
	return t.reject(ctx, t.recordOf(e, ev), Reject{Stage: e.To.Name, Side: e.Side, Err: why})
}

// recordOf returns the record of an event. Where there is none at hand, its value is the row as JSON.
func (t *task) recordOf(e *edge, ev *stage.Event) *kgo.Record {
	r := kgo.Record{Partition: -1, Offset: -1}
	if e.input != nil {
		if r = *t.current; !r.Timestamp.IsZero() {
			return &r
		}
	}
	row := reflect.NewAt(e.RowType, ev.Row).Elem().Interface()
	var err error
	if r.Value, err = json.Marshal(row); err != nil {
		r.Value = fmt.Appendf(nil, "%+v", row)
	}
	r.Key = fmt.Append(nil, e.KeyOf(ev))
	return &r
}
