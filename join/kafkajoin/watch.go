package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// missingFor is how long a topic must be unknown to count as deleted. A broker that is starting may not know it yet.
const missingFor = 30 * time.Second

// watch looks at the topics each second until ctx ends, and returns an error if one has changed under the join.
// It ignores requests that fail, because the partitions report a broker's failure.
func (c *cluster) watch(ctx context.Context) error {
	names := slices.Sorted(maps.Keys(c.topicIDs))
	missingSince := map[string]time.Time{}
	for sleep(ctx, time.Second) {
		m, err := c.admin.Metadata(ctx, names...)
		if err != nil {
			clear(missingSince)
			continue
		}
		for _, name := range names {
			if err := c.checkUnchanged(name, m.Topics[name], missingSince); err != nil {
				return err
			}
		}
		ends, _ := c.admin.ListEndOffsets(ctx, c.inputNames()...)
		c.board.update(func(b *board) {
			ends.Each(func(o kadm.ListedOffset) {
				if o.Err == nil {
					b.ends[topicPartition{o.Topic, o.Partition}] = o.Offset
				}
			})
		})
	}
	return nil
}

func (c *cluster) checkUnchanged(name string, topic kadm.TopicDetail, missingSince map[string]time.Time) error {
	switch {
	case !errors.Is(topic.Err, kerr.UnknownTopicOrPartition):
		delete(missingSince, name)
	case missingSince[name].IsZero():
		missingSince[name] = time.Now()
	case time.Since(missingSince[name]) > missingFor:
		return fmt.Errorf("the topic %q was deleted", name)
	}
	if was, is := c.topicIDs[name], idOf(topic); was != "" && is != "" && was != is {
		return fmt.Errorf("the topic %q was deleted and created again", name)
	}
	if n := int32(len(topic.Partitions)); n > c.partitions && slices.Contains(c.inputNames(), name) {
		return countChanged(name, c.partitions, n)
	}
	return nil
}
