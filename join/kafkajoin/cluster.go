package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A cluster is a run's access to the brokers, and what it has learnt of its topics.
type cluster struct {
	*Worker
	// ctx is the parent of all clients. It outlasts the context of Run, so that the last commit can be made.
	ctx    context.Context
	client *client // for requests that concern no one partition
	admin  *kadm.Client

	partitions      int32
	topicIDs        map[string]string // of every topic that the join uses; "" if the broker gives none
	batchBytes      int32             // the largest batch that every topic we write to takes
	tombstoneExpiry time.Duration     // the changelog's delete.retention.ms
}

const (
	// startTimeout is how long Run tries to reach the brokers before it reports that it cannot.
	startTimeout = time.Minute
	// minBatchBytes holds the largest record of a checkpoint, which is 64 KiB.
	minBatchBytes = 128 << 10
)

func connect(ctx context.Context, w *Worker) (*cluster, error) {
	c := &cluster{Worker: w, ctx: context.WithoutCancel(ctx), topicIDs: map[string]string{}, tombstoneExpiry: 24 * time.Hour}
	cl, err := c.newClient(nil)
	if err != nil {
		return nil, err
	}
	if err := cl.checkOptions(); err != nil {
		cl.close()
		return nil, err
	}
	c.client, c.admin = cl, kadm.NewClient(cl.Client)
	c.batchBytes, _ = cl.OptValue(kgo.ProducerBatchMaxBytes).(int32)
	if c.batchBytes < minBatchBytes {
		cl.close()
		return nil, fmt.Errorf("Config.Client sets ProducerBatchMaxBytes to %d, and the state needs %d", c.batchBytes, minBatchBytes)
	}
	return c, nil
}

func (c *cluster) close() { c.client.close() }

// inspect refuses topics that the join cannot run on, and creates the changelog if it is missing.
func (c *cluster) inspect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	written := []string{c.output}
	if c.config.Rejects != "" {
		written = append(written, c.config.Rejects)
	}
	topics, err := c.describe(ctx, append(c.inputNames(), written...)...)
	if err != nil {
		return err
	}
	first := c.inputs[0].name
	c.partitions = int32(len(topics[first].Partitions))
	for _, in := range c.inputs {
		if n := len(topics[in.name].Partitions); n != int(c.partitions) {
			return fmt.Errorf("the topic %q has %d partitions and %q has %d, but a join's inputs must have equally many", first, c.partitions, in.name, n)
		}
	}
	for name, topic := range topics {
		c.topicIDs[name] = idOf(topic)
	}
	if err := c.checkCommittedCount(ctx); err != nil {
		return err
	}
	if err := c.ensureChangelog(ctx); err != nil {
		return err
	}
	return c.readConfigs(ctx, append(written, c.config.Changelog))
}

func idOf(t kadm.TopicDetail) string {
	if t.ID == (kadm.TopicID{}) {
		return ""
	}
	return t.ID.String()
}

var errNoTopic = errors.New("does not exist")

// describe returns the topics' metadata. A topic that was created a moment ago may not be known to every
// broker yet, so it asks for a second before it calls one missing.
func (c *cluster) describe(ctx context.Context, names ...string) (kadm.TopicDetails, error) {
	for try := 0; ; try++ {
		m, err := c.admin.Metadata(ctx, names...)
		if err != nil {
			return nil, fmt.Errorf("ask the brokers %v about the topics %q: %w", c.client.OptValue(kgo.SeedBrokers), names, err)
		}
		i := slices.IndexFunc(names, func(name string) bool { return len(m.Topics[name].Partitions) == 0 })
		if i < 0 {
			return m.Topics, nil
		}
		if try < 4 && sleep(ctx, 250*time.Millisecond) {
			continue
		}
		if err := m.Topics[names[i]].Err; err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, fmt.Errorf("the topic %q: %w", names[i], err)
		}
		return nil, fmt.Errorf("the topic %q %w", names[i], errNoTopic)
	}
}

// checkCommittedCount refuses inputs that have gained partitions since the group's last commit. The changelog
// says so too, but only to the owners of the old partitions, while those of the new ones would go ahead.
func (c *cluster) checkCommittedCount(ctx context.Context) error {
	var offsets kadm.OffsetResponses
	err := persist(ctx, func() (err error) {
		offsets, err = c.admin.FetchOffsets(ctx, c.config.Group)
		return err
	})
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("read the offsets of the group %q: %w", c.config.Group, err)
	}
	for _, in := range c.inputs {
		for _, o := range offsets[in.name] {
			if n, ours := parseOffsetNote(o.Metadata); ours && n != c.partitions {
				return countChanged(in.name, n, c.partitions)
			}
		}
	}
	return nil
}

func countChanged(topic string, was, is int32) error {
	return fmt.Errorf("the topic %q has %d partitions, but had %d when the join's state was made: its keys have moved, so the join needs a new group", topic, is, was)
}

func (c *cluster) ensureChangelog(ctx context.Context) error {
	name := c.config.Changelog
	m, err := c.admin.Metadata(ctx, name)
	if err != nil {
		return fmt.Errorf("ask about the changelog %q: %w", name, err)
	}
	if errors.Is(m.Topics[name].Err, kerr.UnknownTopicOrPartition) {
		// A broker never compacts the segment that it is writing, so small segments keep a restore short.
		_, err := c.admin.CreateTopic(ctx, c.partitions, -1, map[string]*string{
			"cleanup.policy":    kadm.StringPtr("compact"),
			"segment.bytes":     kadm.StringPtr(strconv.Itoa(64 << 20)),
			"segment.ms":        kadm.StringPtr(strconv.FormatInt(time.Hour.Milliseconds(), 10)),
			"max.message.bytes": kadm.StringPtr(strconv.Itoa(max(int(c.batchBytes), 1<<20))),
		}, name)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("create the changelog %q: %w", name, err)
		}
	}
	topics, err := c.describe(ctx, name)
	for errors.Is(err, errNoTopic) && ctx.Err() == nil {
		topics, err = c.describe(ctx, name)
	}
	if err != nil {
		return err
	}
	if n := len(topics[name].Partitions); n != int(c.partitions) {
		return fmt.Errorf("the changelog %q has %d partitions and the input %q has %d: either the input's count has changed, so that its keys have moved, or the changelog is another join's",
			name, n, c.inputs[0].name, c.partitions)
	}
	c.topicIDs[name] = idOf(topics[name])
	return nil
}

// readConfigs reads the settings of the topics that we write to. Only the changelog's must be readable.
func (c *cluster) readConfigs(ctx context.Context, topics []string) error {
	for _, topic := range topics {
		var settings kadm.ResourceConfig
		err := persist(ctx, func() error {
			all, err := c.admin.DescribeTopicConfigs(ctx, topic)
			if err != nil {
				return err
			}
			settings, err = all.On(topic, func(r *kadm.ResourceConfig) error { return r.Err })
			return err
		})
		isChangelog := topic == c.config.Changelog
		if err != nil && isChangelog {
			return fmt.Errorf("read the settings of the changelog %q: %w", topic, err)
		}
		for _, s := range settings.Configs {
			n, err := strconv.ParseInt(s.MaybeValue(), 10, 64)
			switch {
			case s.Key == "max.message.bytes" && err == nil:
				if isChangelog && n < minBatchBytes {
					return fmt.Errorf("the changelog %q has max.message.bytes=%d, and needs %d", topic, n, minBatchBytes)
				}
				c.batchBytes = int32(min(int64(c.batchBytes), max(n, minBatchBytes)))
			case s.Key == "cleanup.policy" && isChangelog && s.MaybeValue() != "compact":
				return fmt.Errorf("the changelog %q has cleanup.policy=%s, and needs compact, or the brokers would delete state", topic, s.MaybeValue())
			case s.Key == "delete.retention.ms" && isChangelog && err == nil:
				c.tombstoneExpiry = time.Duration(min(n, 1<<40)) * time.Millisecond
			}
		}
	}
	return nil
}
