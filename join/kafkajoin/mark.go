package kafkajoin

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/window"
)

// markKey is the key of the one record in a changelog's partition that is not part of the checkpoint.
// A checkpoint has no key that starts with this byte, so the keys of a rewrite's chunks do.
const markKey = "z"

// A mark ends each transaction in the changelog. It says whose state this is, and how far the inputs were read.
// It is stored as JSON.
type mark struct {
	Format     int         `json:"streamjoin"`
	Group      string      `json:"group"`
	Partition  int32       `json:"partition"`
	Partitions int32       `json:"partitions"`
	Inputs     []inputMark `json:"inputs"`
	// Writers are the last few tasks that have committed, the latest last.
	Writers []writer `json:"writers"`
	Rewrite *rewrite `json:"rewrite,omitempty"` // set while one is under way
}

const (
	// Format 2 adds Rewrite and CaughtUp.
	markFormat = 2
	maxWriters = 16
)

type inputMark struct {
	Topic   string      `json:"topic"`
	TopicID string      `json:"topic_id"`
	Left    bool        `json:"left"`
	Right   bool        `json:"right"`
	Offset  int64       `json:"offset"` // of the next record to read
	Latest  window.Time `json:"latest"` // the latest event time so far
	// CaughtUp is when the partition was last read to its end, or else when reading began.
	CaughtUp time.Time `json:"caught_up,omitzero"`
}

// A writer is one task, and the number of its last commit. Commits are numbered from 1 over all tasks of a partition.
type writer struct {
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
	for i := range m.Inputs {
		if m.Inputs[i].CaughtUp.IsZero() { // as in format 1
			m.Inputs[i].CaughtUp = r.Timestamp
		}
	}
	return m, nil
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
	writers := slices.DeleteFunc(slices.Clone(m.Writers), func(w writer) bool { return w.ID == t.id })
	writers = append(writers, writer{t.id, m.commits() + 1})
	return mark{
		Format: markFormat, Group: t.config.Group, Partition: t.partition, Partitions: t.partitions,
		Inputs: inputs, Writers: writers[max(0, len(writers)-maxWriters):],
	}
}

// follows reports whether m is known to be the commit earlier, or to have come of it. The number alone would not
// show that: a changelog that was deleted, or that lost its end, counts the same numbers again.
func (m *mark) follows(earlier *mark) bool {
	want := earlier.Writers[len(earlier.Writers)-1]
	return slices.ContainsFunc(m.Writers, func(w writer) bool { return w.ID == want.ID && w.Commit >= want.Commit })
}

// checkOwner refuses the mark of another join.
func (m *mark) checkOwner(t *task) error {
	sameTopics := slices.EqualFunc(m.Inputs, t.inputs, func(a inputMark, b inputTopic) bool {
		return a.Topic == b.name && [2]bool{a.Left, a.Right} == b.feeds
	})
	switch {
	case m.Group != t.config.Group || !sameTopics:
		var left, right []string
		for _, in := range m.Inputs {
			if in.Left {
				left = append(left, in.Topic)
			}
			if in.Right {
				right = append(right, in.Topic)
			}
		}
		return fmt.Errorf("it belongs to another join, that of the group %q over the topics %q and %q",
			m.Group, left, right)
	case m.Partitions != t.partitions:
		return countChanged(t.inputs[0].name, m.Partitions, t.partitions)
	case m.Partition != t.partition:
		return fmt.Errorf("it holds the state of partition %d", m.Partition)
	}
	return nil
}
