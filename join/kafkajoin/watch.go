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

const watchInterval = time.Second

// heard notes whether the brokers have answered a request.
func (c *cluster) heard(err error) {
	c.board.update(func(b *board) {
		if b.silence = err; err == nil {
			b.contact, b.silence = time.Now(), errNoAnswer
		}
	})
}

// watch looks at the topics each second until ctx ends, and returns an error if one has changed under the join.
func (c *cluster) watch(ctx context.Context) error {
	names := slices.Sorted(maps.Keys(c.topicIDs))
	missingSince := map[string]time.Time{}
	for c.noteEnds(ctx); sleep(ctx, watchInterval); {
		// A broker that hangs must not keep the others from being asked.
		brief, cancel := context.WithTimeout(ctx, 3*watchInterval)
		m, err := c.admin.Metadata(brief, names...)
		cancel()
		c.heard(err)
		if err != nil {
			clear(missingSince)
			continue
		}
		for _, name := range names {
			if err := c.checkUnchanged(name, m.Topics[name], missingSince); err != nil {
				return err
			}
		}
		// The answer may be from the client's cache, so it does not say as of when.
		c.noteCounts(time.Time{}, func(name string) int { return len(m.Topics[name].Partitions) })
		c.noteEnds(ctx)
	}
	return nil
}

// noteEnds posts the end offsets of the inputs, as far as the brokers give them in time.
func (c *cluster) noteEnds(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, watchInterval)
	defer cancel()
	ends, _ := c.admin.ListEndOffsets(ctx, c.groupTopics()...)
	c.board.update(func(b *board) {
		ends.Each(func(o kadm.ListedOffset) {
			if o.Err == nil {
				b.ends[topicPartition{o.Topic, o.Partition}] = o.Offset
			}
		})
	})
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
	fixed := slices.ContainsFunc(c.inputs, func(in *inputTopic) bool { return in.name == name && in.placed })
	if n := int32(len(topic.Partitions)); n > c.partitions && (fixed || name == c.config.forwardTopic()) {
		return countChanged(name, c.partitions, n)
	}
	return nil
}
