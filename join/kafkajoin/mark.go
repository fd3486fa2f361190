package kafkajoin

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/window"
)

// markKey is the key of the one record in a changelog's partition that is not part of the checkpoint.
// A checkpoint has no key that starts with this byte, so the keys of a rewrite's chunks do.
const markKey = "z"

// A mark ends each transaction in the changelog. It says whose state this is, and how far the inputs were read.
// It is stored as JSON.
type mark struct {
	Format     int    `json:"streamjoin"`
	Group      string `json:"group"`
	Partition  int32  `json:"partition"`
	Partitions int32  `json:"partitions"`
	layout
	Inputs   []inputMark `json:"inputs"`
	Statuses []status    `json:"statuses,omitempty"` // the last of each task, this one's too
	// Writers are the last few tasks that have committed, the latest last.
	Writers []committer `json:"writers"`
	Rewrite *rewrite    `json:"rewrite,omitempty"` // set while one is under way
}

// A layout is what decides where a key's state lies. It must never change.
type layout struct {
	Shape       stage.Shape       `json:"shape"`
	Partitioned bool              `json:"partitioned,omitempty"`
	Owners      map[string]string `json:"router,omitempty"` // router.method, by stage that is forwarded to
	// Origin tells the group from an earlier one of the same name, whose forwarded records may still be there.
	Origin uint32 `json:"origin,omitempty"`
}

const (
	markFormat = 2
	maxWriters = 16
)

type inputMark struct {
	Topic     string      `json:"topic"`
	TopicID   string      `json:"topic_id"`
	Partition int32       `json:"partition"`
	Offset    int64       `json:"offset"`           // of the next record to read
	Within    int         `json:"within,omitempty"` // the bytes of that record that have been joined, if it is a frame
	Latest    window.Time `json:"latest"`           // of the event times that are believed
	Ahead     int64       `json:"ahead,omitempty"`  // as in source
	// CaughtUp is when the partition was last read to its end, or else when reading began.
	CaughtUp time.Time `json:"caught_up,omitzero"`
	// Left and Right say which sides the topic feeds, in format 1.
	Left  bool `json:"left,omitempty"`
	Right bool `json:"right,omitempty"`
}

// input returns how far a partition was read, or else a start with no offset.
func (m *mark) input(p topicPartition) (in inputMark, known bool) {
	for _, in := range m.Inputs {
		if in.Topic == p.topic && in.Partition == p.partition {
			return in, true
		}
	}
	return inputMark{Topic: p.topic, Partition: p.partition, Latest: window.Min, CaughtUp: time.Now()}, false
}

// A committer is one task, and the number of its last commit. Commits are numbered from 1 over all tasks of a
// partition.
type committer struct {
	ID     uint64 `json:"id"` // random
	Commit int64  `json:"commit"`
}

var errNotChangelog = errors.New("it holds records that no Worker wrote")

func parseMark(r *kgo.Record) (mark, error) {
	var m mark
	err := json.Unmarshal(r.Value, &m)
	switch {
	case m.Format > markFormat:
		return m, fmt.Errorf("it has the format %d, which only a later release can read", m.Format)
	case err != nil || m.Format < 1 || m.commits() < 1:
		return m, errNotChangelog
	}
	m.upgrade(r.Timestamp)
	return m, nil
}

// upgrade gives a mark of format 1, which was written at a time, what that format left unsaid. It had one join, with
// no name, whose producers placed the keys.
func (m *mark) upgrade(written time.Time) {
	if m.Format != 1 {
		return
	}
	var topics [2][]string
	for i, in := range m.Inputs {
		for side, feeds := range []bool{in.Left, in.Right} {
			if feeds {
				topics[side] = append(topics[side], in.Topic)
			}
		}
		in.Partition, in.CaughtUp, in.Left, in.Right = m.Partition, written, false, false
		m.Inputs[i] = in
	}
	name := func(topics []string) string { return strings.Join(slices.Sorted(slices.Values(topics)), ",") }
	m.Format = markFormat
	m.layout = layout{Shape: stage.Shape{"": {name(topics[0]), name(topics[1])}}, Partitioned: true}
}

// commits returns the number of the commit that m ends. It is 0 for the zero mark, which stands for no state.
func (m *mark) commits() int64 {
	if len(m.Writers) == 0 {
		return 0
	}
	return m.Writers[len(m.Writers)-1].Commit
}

// next returns the mark of the commit after m.
func (m *mark) next(t *task, inputs []inputMark) mark {
	writers := slices.DeleteFunc(slices.Clone(m.Writers), func(w committer) bool { return w.ID == t.id })
	writers = append(writers, committer{t.id, m.commits() + 1})
	return mark{
		Format: markFormat, Group: t.config.Group, Partition: t.partition, Partitions: t.partitions, layout: t.layout,
		Inputs: inputs, Statuses: slices.Clone(t.statuses), Writers: writers[max(0, len(writers)-maxWriters):],
	}
}

// follows reports whether m is known to be the commit earlier, or to have come of it. The number alone would not
// show that: a changelog that was deleted, or that lost its end, counts the same numbers again.
func (m *mark) follows(earlier *mark) bool {
	want := earlier.Writers[len(earlier.Writers)-1]
	return slices.ContainsFunc(m.Writers, func(w committer) bool { return w.ID == want.ID && w.Commit >= want.Commit })
}

// newLayout returns the layout that this Worker would give a new group.
func (c *cluster) newLayout() layout {
	l := layout{Shape: c.shape, Partitioned: c.partitioned, Owners: map[string]string{}}
	for _, e := range c.plan.edges {
		if !c.placed(e.To) && c.partitions > 1 {
			l.Owners[e.To.Name] = e.router.method
		}
	}
	l.Origin = crc32.ChecksumIEEE([]byte(c.topicIDs[c.config.Changelog]))
	return l
}

// checkOwner refuses the mark of another pipeline.
func (m *mark) checkOwner(t *task) error {
	stored := m.Shape
	if inputs, unnamed := stored[""]; unnamed {
		stored = stage.Shape{t.plan.graph.Stages[0].Name: inputs}
	}
	changed := t.shape.Check(stored)
	switch {
	case m.Group != t.config.Group:
		return fmt.Errorf("it belongs to another join, that of the group %q", m.Group)
	case changed != nil:
		return fmt.Errorf("%w under a new group", changed)
	case m.Partitions != t.partitions:
		return countChanged(t.groupTopics()[0], m.Partitions, t.partitions)
	case m.Partition != t.partition:
		return fmt.Errorf("it holds the state of partition %d", m.Partition)
	case m.Partitioned && !t.partitioned:
		return errors.New("its state lies where the producers have placed the keys, so it needs Config.Partitioned")
	case !m.Partitioned && t.partitioned:
		return fmt.Errorf("its keys were forwarded to their tasks, but now Config.Partitioned is set or the topic %q "+
			"is gone: undo that, or reprocess under a new group", t.config.forwardTopic())
	case !maps.Equal(m.Owners, t.layout.Owners):
		return fmt.Errorf("its keys were given to tasks by %v, and now would be by %v: change their type back, or "+
			"reprocess under a new group", m.Owners, t.layout.Owners)
	case len(m.Statuses) != 0 && len(m.Statuses) != int(t.partitions):
		return errNotChangelog
	}
	return nil
}
