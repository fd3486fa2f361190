package kafkajoin

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// A restore reads all that the brokers have not compacted away. They never compact the segment that they are writing,
// they keep each tombstone for a while, and they let a log double between compactions. With these settings that adds
// up to less than an hour of changes.
const (
	changelogSegmentBytes = "67108864"
	changelogSegmentMs    = "600000"
	changelogTombstoneMs  = "1200000"
)

// ensureChangelog creates the changelog if it is missing, and refuses one that cannot hold the state.
func (c *cluster) ensureChangelog(ctx context.Context, replicas int) error {
	name := c.config.Changelog
	topic, err := c.ensureTopic(ctx, name, replicas, map[string]*string{
		"cleanup.policy":      new("compact"),
		"segment.bytes":       new(changelogSegmentBytes),
		"segment.ms":          new(changelogSegmentMs),
		"delete.retention.ms": new(changelogTombstoneMs),
		"max.message.bytes":   new("1048576"),
	})
	if err != nil {
		return err
	}
	if n := len(topic.Partitions); n != int(c.partitions) {
		return fmt.Errorf("the changelog %q has %d partitions, and needs %d: either the inputs' count has changed in "+
			"a group whose producers place the keys, or the changelog is another join's", name, n, c.partitions)
	}
	if has := replicasOf(topic); has < replicas {
		c.logger.Warn("the changelog has fewer replicas than the inputs: add some with kafka-reassign-partitions.sh",
			"topic", name, "replicas", has, "wanted", replicas)
	}
	settings, err := c.readSettings(ctx, name)
	if err != nil {
		return err
	}
	if policy := settings["cleanup.policy"]; policy != "compact" {
		return fmt.Errorf("the changelog %q has cleanup.policy=%s, and needs compact, "+
			"or the brokers would delete state", name, policy)
	}
	if limit := c.learnLimit(name, settings); limit.bytes < minBatchBytes {
		return fmt.Errorf("the changelog %q needs batches of %d bytes, and the limit is %d; raise %s",
			name, minBatchBytes, limit.bytes, limit.setting)
	}
	c.shortenRetention(ctx, settings)
	c.topicIDs[name], c.settings[name] = idOf(topic), settings
	return nil
}

// ensureTopic returns a topic of the Worker's own, which it creates if it is missing.
func (c *cluster) ensureTopic(ctx context.Context, name string, replicas int, settings map[string]*string,
) (kadm.TopicDetail, error) {
	m, err := c.admin.Metadata(ctx, name)
	if err == nil && errors.Is(m.Topics[name].Err, kerr.UnknownTopicOrPartition) {
		_, err = c.admin.CreateTopic(ctx, c.partitions, int16(replicas), settings, name)
	}
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return kadm.TopicDetail{}, fmt.Errorf("create the topic %q with %d replicas: %w", name, replicas, err)
	}
	topics, err := c.describe(ctx, name)
	for errors.Is(err, errNoTopic) && ctx.Err() == nil {
		topics, err = c.describe(ctx, name)
	}
	return topics[name], err
}

// replicasOf returns the fewest replicas that a partition has, since one that is being moved has more.
func replicasOf(topic kadm.TopicDetail) int {
	n := len(topic.Partitions[0].Replicas)
	for _, p := range topic.Partitions {
		n = min(n, len(p.Replicas))
	}
	return n
}

// shortenRetention gives today's settings to a changelog that still has those that the release c606216 gave it.
// Any others are somebody's choice.
func (c *cluster) shortenRetention(ctx context.Context, s topicSettings) {
	if s["segment.bytes"] != changelogSegmentBytes || s["segment.ms"] != "3600000" ||
		s["delete.retention.ms"] != "86400000" {
		return
	}
	// Whatever the answer, it is safe to expect the shorter life, and somebody else may set it.
	s["delete.retention.ms"] = changelogTombstoneMs
	altered, err := c.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{
		{Name: "segment.ms", Value: new(changelogSegmentMs)},
		{Name: "delete.retention.ms", Value: new(changelogTombstoneMs)},
	}, c.config.Changelog)
	if err == nil {
		_, err = altered.On(c.config.Changelog, func(r *kadm.AlterConfigsResponse) error { return r.Err })
	}
	if err != nil {
		c.logger.Warn("restores read a day of deletes: give the changelog these settings", "topic", c.config.Changelog,
			"segment.ms", changelogSegmentMs, "delete.retention.ms", changelogTombstoneMs, "error", err)
	}
}
