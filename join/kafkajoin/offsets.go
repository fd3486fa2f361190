package kafkajoin

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamjoin/streamjoin/window"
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

// startingPoints returns where to read each input from, given the last commit.
//
// The changelog decides, because the state is the result of reading exactly so far. The group's offsets are a copy
// for lag tools, and may expire. If they differ, either a person has moved them or the changelog has lost commits.
func (t *task) startingPoints(ctx context.Context, last *mark) ([]inputMark, error) {
	group, err := t.groupOffsets(ctx)
	if err != nil {
		return nil, brokerError(err, "read the offsets of the group %q", t.config.Group)
	}
	points := make([]inputMark, len(t.inputs))
	for i, in := range t.inputs {
		point := inputMark{Topic: in.name, Latest: window.Min, CaughtUp: time.Now()}
		if last.commits() > 0 {
			point = last.Inputs[i]
		}
		id := t.topicIDs[in.name]
		if point.TopicID != "" && id != "" && point.TopicID != id {
			return nil, fmt.Errorf("the topic %q was deleted and created again since the last commit, "+
				"so the join needs a new group", in.name)
		}
		point.TopicID, point.Left, point.Right = id, in.feeds[window.Left], in.feeds[window.Right]

		log := t.log(in.name)
		start, end, err := log.bounds(ctx)
		if err != nil {
			return nil, err
		}
		switch g, found := group[in.name]; {
		case !found && last.commits() == 0:
			point.Offset = start
		case !found:
		case g.ours && (last.commits() == 0 || g.offset != point.Offset):
			err = fmt.Errorf("the group %q has read the topic %q to offset %d, but the changelog %q "+
				"does not hold the state for that: restore the changelog, or start again under a new group",
				t.config.Group, in.name, g.offset, t.config.Changelog)
		case g.offset < point.Offset:
			err = fmt.Errorf("the group %q was moved back to offset %d in the topic %q, but the state "+
				"already holds the records before %d: to reprocess, use a new group, or also delete the changelog %q",
				t.config.Group, g.offset, in.name, point.Offset, t.config.Changelog)
		default: // a person may choose where a new join starts, or skip records
			point.Offset = g.offset
		}
		switch {
		case err != nil:
		case point.Offset < start: // franz-go might go on from the nearest offset, and say nothing
			err = recordsDeleted(in.name, point.Offset)
		case point.Offset > end:
			err = fmt.Errorf("the topic %q ends at offset %d, but the group is at %d: either it has lost records that "+
				"the join had read, or the group was moved too far", in.name, end, point.Offset)
		case in.table && last.commits() > 0 && point.Offset > 0:
			err = t.checkTable(ctx, log, point, end)
		}
		if err != nil {
			return nil, err
		}
		points[i] = point
	}
	return points, nil
}

func recordsDeleted(topic string, offset int64) error {
	return fmt.Errorf("the topic %q does not have the offset %d, so records were deleted before the join had read "+
		"them; to go on without them, move the group's offset forward", topic, offset)
}

// noteSkipped counts and logs the offsets that somebody has moved the group past since the last commit.
func (t *task) noteSkipped(was, is inputMark) {
	if is.Offset > was.Offset {
		t.tally.skippedOffsets += is.Offset - was.Offset
		t.logger.Warn("the group's offset was moved forward, so records are skipped",
			"topic", is.Topic, "partition", t.partition, "from", was.Offset, "to", is.Offset)
	}
}

// groupOffsets returns the group's offsets for this partition by topic, once no transaction that changes them is open.
func (t *task) groupOffsets(ctx context.Context) (map[string]groupOffset, error) {
	offsets := map[string]groupOffset{}
	return offsets, persist(ctx, func() error {
		req := kmsg.NewPtrOffsetFetchRequest()
		req.Group, req.RequireStable = t.config.Group, true
		for _, in := range t.inputs {
			req.Topics = append(req.Topics,
				kmsg.OffsetFetchRequestTopic{Topic: in.name, Partitions: []int32{t.partition}})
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
				offsets[topic.Topic] = found
			}
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
}
