package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/window"
)

// mostTasks limits the default number of tasks. Each has its connections, its transactions and its store, and
// statuses cost the square of their number.
const mostTasks = 16

// usualTasks returns the number of tasks for inputs of at most n partitions. If it divides n, a key's task is the one
// that reads the key's partition, and nothing that was keyed well is forwarded.
func usualTasks(n int32) int32 {
	for tasks := min(n, mostTasks); tasks >= min(n, 4); tasks-- {
		if n%tasks == 0 {
			return tasks
		}
	}
	return mostTasks
}

func (c *Config) forwardTopic() string {
	return strings.TrimSuffix(c.Changelog, "-changelog") + "-forwarded"
}

// placed reports whether the producers place the keys of a stage, so that nothing is forwarded to it.
func (c *cluster) placed(s *stage.Stage) bool {
	return c.partitioned && s.In[window.Left][0].From == nil && s.In[window.Right][0].From == nil
}

// layOut finds the number of the group's tasks and whether it forwards, or decides that for a new group.
func (c *cluster) layOut(ctx context.Context, inputs kadm.TopicDetails) error {
	changelog, forward := c.config.Changelog, c.config.forwardTopic()
	// A Worker that forwards makes its topic before the changelog, so they are looked for in the other order.
	tasks, used, err := c.peek(ctx, changelog)
	if err != nil {
		return err
	}
	c.partitioned = c.config.Partitioned || c.config.SkipPlacementCheck
	if !c.partitioned || len(c.plan.graph.Stages) > 1 {
		forwards, _, err := c.peek(ctx, forward)
		if err != nil {
			return err
		}
		// The state of a group that has never forwarded lies where the producers have put it.
		c.partitioned = c.partitioned || used && forwards == 0 && len(c.plan.graph.Stages) == 1
		if tasks == 0 {
			tasks = forwards
		}
	}
	placedCount, err := c.placeInputs(inputs)
	if err != nil {
		return err
	}
	wanted, most := int32(c.config.Tasks), int32(0)
	for _, in := range c.inputs {
		most = max(most, int32(len(inputs[in.name].Partitions)))
	}
	switch {
	case placedCount != 0 && wanted != 0 && wanted != placedCount:
		return fmt.Errorf("Config.Tasks is %d, but a group whose producers place the keys has a task for each of "+
			"its %d partitions", wanted, placedCount)
	case placedCount != 0:
		c.partitions = placedCount
	case tasks != 0 && wanted != 0 && wanted != tasks:
		return fmt.Errorf("Config.Tasks is %d, but the group was made with %d, and its keys would move away from "+
			"their state: reprocess under a new group", wanted, tasks)
	case tasks != 0 || wanted != 0:
		c.partitions = max(tasks, wanted)
	default:
		c.partitions = usualTasks(most)
	}
	c.groupPartitions.Store(c.partitions)
	return nil
}

// peek returns the number of a topic's partitions, which is 0 if it is missing, and whether it has ever had a record.
func (c *cluster) peek(ctx context.Context, name string) (n int32, used bool, err error) {
	topics, err := metadata(ctx, c.client.Client, []string{name})
	if err != nil {
		return 0, false, fmt.Errorf("look for the topic %q: %w", name, err)
	}
	var partitions []topicPartition
	for _, p := range topics[name].Partitions {
		partitions = append(partitions, topicPartition{name, p.Partition})
	}
	ends, err := listOffsets(ctx, c.client.Client, partitions, endOfLog, readUncommitted)
	return int32(len(partitions)), slices.Max(append(slices.Collect(maps.Values(ends)), 0)) > 0, err
}

// placeInputs notes which inputs are forwarded. It returns the number of partitions of the others, or 0 if there are
// none.
func (c *cluster) placeInputs(topics kadm.TopicDetails) (n int32, err error) {
	var first string
	for _, in := range c.inputs {
		for _, i := range in.readers {
			for _, e := range c.plan.readers[i].edges {
				in.placed, in.forwarded = in.placed || c.placed(e.To), in.forwarded || !c.placed(e.To)
			}
		}
		switch count := int32(len(topics[in.name].Partitions)); {
		case !in.placed:
		case n == 0:
			first, n = in.name, count
		case count != n:
			return 0, fmt.Errorf("the topic %q has %d partitions and %q has %d, but the inputs of a join must have "+
				"equally many in a group whose producers place the keys", first, n, in.name, count)
		}
	}
	for _, s := range c.plan.graph.Stages {
		if !c.placed(s) {
			c.forwarding = &inputTopic{name: c.config.forwardTopic()}
		} else if !c.config.SkipPlacementCheck {
			c.placements[s.Name] = newPlacement(slices.Concat(
				c.plan.edgeOf[s.In[window.Left][0]].input.topics, c.plan.edgeOf[s.In[window.Right][0]].input.topics))
		}
	}
	return n, nil
}

// ensureForwarding creates the topic for forwarding if it is missing, and refuses one that could lose rows.
func (c *cluster) ensureForwarding(ctx context.Context, replicas int) error {
	name, largest := c.forwarding.name, int64(4<<20)
	for _, in := range c.inputs {
		largest = max(largest, min(c.settings[in.name].number("max.message.bytes", 0), 60<<20)+4*frameBytes)
	}
	topic, err := c.ensureTopic(ctx, name, replicas, map[string]*string{
		"cleanup.policy": new("delete"), "retention.ms": new("-1"), "retention.bytes": new("-1"),
		"segment.bytes": new(changelogSegmentBytes), "segment.ms": new(changelogSegmentMs),
		"max.message.bytes": new(strconv.FormatInt(largest, 10)),
	})
	if err != nil {
		return err
	}
	settings, err := c.readSettings(ctx, name)
	expires := settings["retention.ms"] != "-1" || settings["retention.bytes"] != "-1"
	switch {
	case err != nil:
		return err
	case len(topic.Partitions) != int(c.partitions):
		return fmt.Errorf("the topic %q has %d partitions, and the group has %d tasks: if it is left from an earlier "+
			"group, delete it", name, len(topic.Partitions), c.partitions)
	case settings != nil && (settings.mayCompact() || expires):
		return fmt.Errorf("the topic %q needs cleanup.policy=delete, retention.ms=-1 and retention.bytes=-1, or the "+
			"brokers would delete rows on their way; the Worker deletes what it has read", name)
	}
	c.topicIDs[name], c.settings[name] = idOf(topic), settings
	if c.frameLimit = c.learnLimit(name, settings); c.frameLimit.bytes < minBatchBytes {
		return fmt.Errorf("the topic %q needs batches of %d bytes, and the limit is %d; raise %s",
			name, minBatchBytes, c.frameLimit.bytes, c.frameLimit.setting)
	}
	return nil
}

// purgeInterval is the time between deletions of the forwarded records that have been joined.
const purgeInterval = 5 * time.Second

// purge deletes the forwarded records before the offsets that this Worker's tasks have committed, until ctx ends.
func (c *cluster) purge(ctx context.Context) {
	purged, warned := map[int32]int64{}, false
	for c.forwarding != nil && sleep(ctx, min(purgeInterval, 5*c.config.CommitInterval)) {
		var below kadm.Offsets
		for _, p := range c.Stats().Partitions {
			for _, in := range p.Inputs {
				if !p.Restoring && in.Topic == c.forwarding.name && in.Committed > purged[in.Partition] {
					below.AddOffset(in.Topic, in.Partition, in.Committed, -1)
				}
			}
		}
		if len(below) == 0 {
			continue
		}
		deleted, err := c.admin.DeleteRecords(ctx, below)
		deleted.Each(func(d kadm.DeleteRecordsResponse) {
			if d.Err == nil {
				purged[d.Partition] = d.LowWatermark
			}
		})
		if err = brokerError(errors.Join(err, deleted.Error()), "purge"); err != nil && !isPassing(err) && !warned {
			warned = true
			c.logger.Warn("forwarded records cannot be deleted, so their topic grows: allow Delete on it",
				"topic", c.forwarding.name, "error", err)
		}
	}
}

// A census is the numbers of the inputs' partitions, as a request that began at some time has found them.
type census struct {
	mu     sync.Mutex
	counts map[string]int32 // it is replaced, and never changed
	taken  time.Time
}

// partitionCounts returns the numbers of the inputs' partitions as of a time, or later.
func (c *cluster) partitionCounts(ctx context.Context, since time.Time) (map[string]int32, error) {
	c.census.mu.Lock()
	counts, taken := c.census.counts, c.census.taken
	c.census.mu.Unlock()
	if !taken.Before(since) {
		return counts, nil
	}
	began := time.Now()
	topics, err := metadata(ctx, c.client.Client, c.inputNames())
	if err != nil {
		return nil, brokerError(err, "look up the inputs")
	}
	return c.noteCounts(began, func(name string) int { return len(topics[name].Partitions) }), nil
}

// noteCounts takes in the answer to a request that began at a time. A broker may be behind, but a count never falls.
func (c *cluster) noteCounts(began time.Time, count func(topic string) int) map[string]int32 {
	c.census.mu.Lock()
	defer c.census.mu.Unlock()
	counts := map[string]int32{}
	for _, in := range c.inputs {
		counts[in.name] = max(c.census.counts[in.name], int32(count(in.name)))
	}
	if c.census.counts = counts; began.After(c.census.taken) {
		c.census.taken = began
	}
	return counts
}

// errGrown makes a task start again from its last commit, which is no failure.
var errGrown = passingError{errors.New("an input has gained partitions")}

// checkCounts fails if an input had gained partitions by a time. The watermarks since the last commit have then taken
// no account of those, and must not be committed. So each watermark that is committed comes from records that were
// fetched before any new partition had one.
func (t *task) checkCounts(ctx context.Context, since time.Time) error {
	if t.forwarding == nil {
		return nil
	}
	counts, err := t.partitionCounts(ctx, since)
	if err == nil && !maps.Equal(counts, t.counts) {
		return errGrown
	}
	return err
}

// total returns the number of partitions of all inputs.
func (t *task) total() (n int32) {
	for _, count := range t.counts {
		n += count
	}
	return n
}
