package kafkajoin

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/streamjoin/streamjoin/internal/feed"
	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/window"
)

// A status is what a task tells all the others at the end of a transaction, if it has changed. Kafka keeps one
// producer's records in order, so the rows that a watermark covers arrive before it, and no hop makes one late.
// Each task stores the last status of every other with its offsets. It is JSON.
type status struct {
	// Partitions is the number of partitions of all inputs, as the task knew it. It is 0 if no status has come yet.
	Partitions int32 `json:"partitions"`
	// Edges has the watermark of what the task gives to each edge. One may fall, as when a window has grown.
	Edges  []holder         `json:"edges"`
	Lead   feed.Lead        `json:"lead"`
	Held   int64            `json:"held,omitempty"`
	Tables map[string]int64 `json:"tables,omitempty"` // source.passes, for those that the streams wait for
	// ForwardedIn is the number of its last commit that has forwarded a row.
	ForwardedIn int64 `json:"forwarded_in,omitempty"`
}

// A holder is a watermark, and for a source's edge the partition that keeps it from being higher.
type holder struct {
	Watermark window.Time `json:"watermark"`
	Topic     string      `json:"topic,omitempty"`
	Partition int32       `json:"partition,omitempty"`
	Backlog   bool        `json:"backlog,omitempty"` // it has records to read, and so will move
}

func lower(a, b holder) holder {
	saysMore := b.Topic != "" && (a.Topic == "" || a.Backlog && !b.Backlog) // a silent partition says the most
	if b.Watermark < a.Watermark || b.Watermark == a.Watermark && saysMore {
		return b
	}
	return a
}

// noStatus stands for that of a task that has not been heard from.
func noStatus() status { return status{Lead: feed.Lead{Slowest: window.Min, Highest: window.Min}} }

// ownHolder returns the watermark that this task gives to an edge.
func (t *task) ownHolder(e *edge) holder {
	if e.From != nil {
		return holder{Watermark: e.Watermark}
	}
	lowest := holder{Watermark: window.Max}
	for _, s := range e.input.sources {
		h := holder{s.watermarkFor(e.Edge), s.name, s.partition, s.backlog() && !s.failing || s.stocked()}
		if s.Idle() {
			h = holder{Watermark: h.Watermark}
		}
		lowest = lower(lowest, h)
	}
	return lowest
}

func (t *task) ownHolders() (all []holder) {
	for _, e := range t.edges {
		all = append(all, t.ownHolder(e))
	}
	return all
}

// noteStatuses works out what the other tasks allow each edge.
func (t *task) noteStatuses() {
	for _, e := range t.edges {
		e.others, e.Others = holder{Watermark: window.Max}, window.Max
	}
	for n, s := range t.statuses {
		h := t.hintOf(n)
		for _, e := range t.edges {
			switch {
			case n == int(t.partition) || !e.forwards:
			case h != nil && e.From == nil: // results also depend on what may abort
				e.others = lower(e.others, h.Edges[e.number])
			case s.Partitions == t.total():
				e.others = lower(e.others, s.Edges[e.number])
			default: // one of the two does not know yet that a topic has gained partitions, which may be the other's
				e.others = lower(e.others, t.unheard(e, int32(n)))
			}
			e.Others = e.others.Watermark
		}
	}
}

func (t *task) unheard(e *edge, n int32) holder {
	h := holder{Watermark: window.Min, Backlog: true}
	for i := 0; e.input != nil && i < len(e.input.topics); i++ {
		if topic := e.input.topics[i]; n < t.counts[topic] {
			h.Topic, h.Partition = topic, n
		}
	}
	return h
}

// raise acts on the watermarks. If that closes more than one transaction should hold, it commits along the way.
func (t *task) raise(ctx context.Context) error {
	for _, e := range t.edges {
		if e.From != nil {
			continue
		}
		own := t.ownHolder(e)
		e.Watermark, e.holder = own.Watermark, lower(own, e.others)
		if e.To.FollowsLeft && e.Side == window.Right && !e.To.Lookup {
			e.To.Limit = window.Max
			if e.holder.Watermark < noWait { // the versions that are in the topic already must count
				e.To.Limit = e.holder.Watermark
			}
		}
	}
	err := t.graph.Resume(ctx)
	for errors.Is(err, stage.ErrPaused) {
		if err := t.commit(ctx); err != nil {
			return err
		}
		if t.finishing.Err() != nil {
			return errFinished
		}
		err = t.graph.Resume(ctx)
	}
	t.reckon()
	t.openGate()
	return err
}

// errFinished says that the task has made its last commit in the middle of a close.
var errFinished = errors.New("the task has finished")

// status returns the task's status, and whether the others need to be told. All that it has read has been joined or
// forwarded.
func (t *task) status() (s status, changed bool) {
	if t.statuses == nil {
		return s, false
	}
	s = status{
		Partitions: t.total(), Edges: t.ownHolders(), Lead: t.ownLead(), Held: t.held(), ForwardedIn: t.forwardedIn,
	}
	for _, source := range t.inputSources {
		if source.gates {
			if s.Tables == nil {
				s.Tables = map[string]int64{}
			}
			s.Tables[topicPartition{source.name, source.partition}.String()] = source.passes()
		}
	}
	return s, !reflect.DeepEqual(s, t.statuses[t.partition])
}

// announce ends what the transaction forwards, with a status if that has changed.
func (t *task) announce(ctx context.Context, s status, changed bool) error {
	var data []byte
	if changed {
		t.statuses[t.partition] = s
		t.promise(s.Edges)
		data, _ = json.Marshal(s) // it is plain data
	}
	for n := range t.frames {
		if changed && n != int(t.partition) {
			w := t.frame(int32(n))
			w.Uint(statusEntry)
			w.Bytes(data)
		}
		if err := t.sendFrame(ctx, int32(n)); err != nil {
			return err
		}
	}
	return nil
}

// promise notes the watermarks that other tasks have been told.
func (t *task) promise(edges []holder) {
	for i, told := range edges {
		t.edges[i].promised = max(t.edges[i].promised, told.Watermark)
	}
}

// hurried reports whether a task that has nothing to do should commit at once, because others wait for its status.
func (t *task) hurried() bool {
	loading := func(s *source) bool { return s.first && !s.loaded }
	justLoaded := t.gated && t.lastCommit.IsZero() && !slices.ContainsFunc(t.inputSources, loading)
	if !justLoaded && (!t.full || !t.slowest.Backlog || t.hintsServe()) {
		return false
	}
	_, changed := t.status()
	return changed
}

// heldBy returns the source partition that holds back the watermark of a stage.
func (t *task) heldBy(s *stage.Stage) holder {
	left, right := t.edgeOf[s.In[window.Left][0]], t.edgeOf[s.In[window.Right][0]]
	e := left
	if min(right.Watermark, right.Others) < min(left.Watermark, left.Others) && (!s.FollowsLeft || right.From == nil) {
		e = right
	}
	if e.From != nil {
		return t.heldBy(e.From)
	}
	return e.holder
}
