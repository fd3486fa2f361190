package kafkajoin

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// offsetNoteFormat is the metadata of the offsets that a Worker commits. It tells them from those that somebody
// else has set.
const offsetNoteFormat = "streamjoin partitions=%d"

func offsetNote(partitions int32) string { return fmt.Sprintf(offsetNoteFormat, partitions) }

func parseOffsetNote(note string) (partitions int32, ours bool) {
	_, err := fmt.Sscanf(note, offsetNoteFormat, &partitions)
	return partitions, err == nil
}

// A groupOffset is what the consumer group has on record for one partition of one topic.
type groupOffset struct {
	offset int64
	ours   bool
}

// assigned returns the partitions that the task reads: those of the inputs, and then its own for forwarding.
func (t *task) assigned() (all []topicPartition) {
	for _, in := range t.inputs {
		for p := t.partition; p < t.counts[in.name]; p += t.partitions {
			all = append(all, topicPartition{in.name, p})
		}
	}
	if t.forwarding != nil && t.partitions > 1 {
		all = append(all, topicPartition{t.forwarding.name, t.partition})
	}
	return all
}

// topicNamed returns an input, or the topic for forwarding.
func (c *cluster) topicNamed(name string) *inputTopic {
	if i := slices.Index(c.inputNames(), name); i >= 0 {
		return c.inputs[i]
	}
	return c.forwarding
}

// startingPoints returns where to read each partition from, given the last commit.
//
// The changelog decides, because the state is the result of reading exactly so far. The group's offsets are a copy
// for lag tools, and may expire. If they differ, either a person has moved them or the changelog has lost commits.
func (t *task) startingPoints(ctx context.Context, last *mark) (points []inputMark, err error) {
	for _, in := range last.Inputs {
		if id := t.topicIDs[in.Topic]; in.TopicID != "" && id != "" && in.TopicID != id {
			return nil, fmt.Errorf("the topic %q was deleted and created again since the last commit, "+
				"so the join needs a new group", in.Topic)
		}
		if count, isInput := t.counts[in.Topic]; isInput && in.Partition >= count {
			return nil, passingError{fmt.Errorf("a broker does not know of partition %d of %q yet", in.Partition,
				in.Topic)}
		}
	}
	group, err := t.groupOffsets(ctx)
	if err != nil {
		return nil, err
	}
	starts, ends, err := listBounds(ctx, t.producer.Client, t.assigned())
	if err != nil {
		return nil, err
	}
	for _, p := range t.assigned() {
		point, known := last.input(p)
		in := t.topicNamed(p.topic)
		point.TopicID = t.topicIDs[p.topic]
		switch g, found := group[p]; {
		case found && g.ours && (!known || g.offset != point.Offset):
			err = fmt.Errorf("the group %q has read the topic %q to offset %d, but the changelog %q "+
				"does not hold the state for that: restore the changelog, or start again under a new group",
				t.config.Group, p.topic, g.offset, t.config.Changelog)
		case !found || in == t.forwarding: // nobody may skip rows that are on their way
			if !known {
				point.Offset = starts[p]
			}
		case g.offset < point.Offset:
			err = fmt.Errorf("the group %q was moved back to offset %d in the topic %q, but the state "+
				"already holds the records before %d: to reprocess, use a new group, or also delete the changelog %q",
				t.config.Group, g.offset, p.topic, point.Offset, t.config.Changelog)
		default: // a person may choose where a new join starts, or skip records
			point.Offset = g.offset
		}
		switch {
		case err != nil:
		case point.Offset < starts[p]:
			err = recordsDeleted(p.topic, p.partition, point.Offset)
		case point.Offset > ends[p]:
			err = fmt.Errorf("the topic %q ends at offset %d, but the group is at %d: either it has lost records that "+
				"the join had read, or the group was moved too far", p.topic, ends[p], point.Offset)
		case in.table && known && point.Offset > 0:
			err = t.checkTable(ctx, t.logOf(p.topic, p.partition), point.Offset, ends[p], point.CaughtUp)
		}
		if err != nil {
			return nil, err
		}
		points = append(points, point)
	}
	return points, nil
}

func recordsDeleted(topic string, partition int32, offset int64) error {
	return fmt.Errorf("the topic %q does not have the offset %d in partition %d, so records were deleted before the "+
		"join had read them; to go on without them, move the group's offset forward", topic, offset, partition)
}

// noteSkipped counts and logs the offsets that somebody has moved the group past since the last commit.
func (t *task) noteSkipped(s *source) {
	if was, known := t.last.input(topicPartition{s.name, s.partition}); known && s.next > was.Offset {
		s.committed.Offset = was.Offset
		t.tally.skippedOffsets += s.next - was.Offset
		t.logger.Warn("the group's offset was moved forward, so records are skipped",
			"topic", s.name, "partition", s.partition, "from", was.Offset, "to", s.next)
	}
}

// groupOffsets returns the group's offsets for the task's partitions, once no transaction that changes them is open.
func (t *task) groupOffsets(ctx context.Context) (map[topicPartition]groupOffset, error) {
	offsets := map[topicPartition]groupOffset{}
	err := persist(ctx, func() error {
		req := kmsg.NewPtrOffsetFetchRequest()
		req.Group, req.RequireStable = t.config.Group, true
		for _, p := range t.assigned() {
			if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != p.topic {
				req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: p.topic})
			}
			topic := &req.Topics[len(req.Topics)-1]
			topic.Partitions = append(topic.Partitions, p.partition)
		}
		resp, err := req.RequestWith(ctx, t.producer)
		if err != nil {
			return err
		}
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return err
				}
				if p.Offset < 0 {
					continue
				}
				found := groupOffset{offset: p.Offset}
				if p.Metadata != nil {
					_, found.ours = parseOffsetNote(*p.Metadata)
				}
				offsets[topicPartition{topic.Topic, p.Partition}] = found
			}
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	return offsets, brokerError(err, "read the offsets of the group %q", t.config.Group)
}
