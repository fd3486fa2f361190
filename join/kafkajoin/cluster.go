package kafkajoin

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"sync"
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

	partitions   int32       // the number of tasks, and of the partitions of the Worker's own topics
	partitioned  bool        // as in Config.Partitioned
	forwarding   *inputTopic // nil if nothing is ever forwarded
	frameLimit   sizeLimit
	census       census
	placements   map[string]*placement // by stage, for those whose keys the producers place
	decompressor kgo.Decompressor
	hooks        fetchHooks

	topicIDs map[string]string        // of every topic that the join uses; "" if the broker gives none
	settings map[string]topicSettings // of the same topics
	limits   sync.Map                 // the sizeLimit of each topic that has been written to, by name
}

// startTimeout is how long Run tries to reach the brokers before it reports that it cannot.
const startTimeout = time.Minute

func connect(ctx context.Context, w *Worker) (*cluster, error) {
	c := &cluster{
		Worker: w, ctx: context.WithoutCancel(ctx), topicIDs: map[string]string{}, settings: map[string]topicSettings{},
		placements: map[string]*placement{},
	}
	cl, err := c.newClient(nil)
	if err != nil {
		return nil, err
	}
	if err := cl.checkOptions(); err != nil {
		cl.close()
		return nil, err
	}
	c.client, c.admin = cl, kadm.NewClient(cl.Client)
	c.hooks = cl.hooks()
	if c.decompressor, _ = cl.OptValue(kgo.WithDecompressor).(kgo.Decompressor); c.decompressor == nil {
		c.decompressor = kgo.DefaultDecompressor()
	}
	return c, nil
}

func (c *cluster) close() { c.client.close() }

// inspect refuses topics that the join cannot run on, and creates its own if they are missing.
func (c *cluster) inspect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var written []string
	for _, s := range c.sinks {
		written = append(written, s.topic)
	}
	if c.config.Rejects != "" {
		written = append(written, c.config.Rejects)
	}
	topics, err := c.describe(ctx, append(c.inputNames(), written...)...)
	if err != nil {
		return err
	}
	if err := c.layOut(ctx, topics); err != nil {
		return err
	}
	c.noteCounts(time.Time{}, func(name string) int { return len(topics[name].Partitions) })
	replicas := 1
	for _, in := range c.inputs {
		replicas = max(replicas, replicasOf(topics[in.name]))
	}
	for name, topic := range topics {
		c.topicIDs[name] = idOf(topic)
		if c.settings[name], err = c.readSettings(ctx, name); err != nil {
			return err
		}
	}
	for _, name := range written {
		c.learnLimit(name, c.settings[name])
	}
	if err := c.checkCommittedCount(ctx); err != nil {
		return err
	}
	if c.forwarding != nil {
		if err := c.ensureForwarding(ctx, replicas); err != nil {
			return err
		}
	}
	return c.ensureChangelog(ctx, replicas)
}

// groupTopics returns the topics whose partitions the group assigns. The first has one for each task.
func (c *cluster) groupTopics() []string {
	if c.forwarding == nil {
		return c.inputNames()
	}
	return append([]string{c.forwarding.name}, c.inputNames()...)
}

func idOf(t kadm.TopicDetail) string {
	if t.ID == (kadm.TopicID{}) {
		return ""
	}
	return t.ID.String()
}

// rawTopicID returns the id by which later versions of some requests name a topic.
func (c *cluster) rawTopicID(topic string) (id [16]byte) {
	raw, _ := base64.StdEncoding.DecodeString(c.topicIDs[topic]) // idOf wrote it
	copy(id[:], raw)
	return id
}

var errNoTopic = errors.New("does not exist")

// describe returns the topics' metadata. A topic that was created a moment ago may not be known to every
// broker yet, so it asks for a second before it calls one missing.
func (c *cluster) describe(ctx context.Context, names ...string) (kadm.TopicDetails, error) {
	for try := 0; ; try++ {
		m, err := c.admin.Metadata(ctx, names...)
		if err != nil {
			seeds := c.client.OptValue(kgo.SeedBrokers)
			return nil, fmt.Errorf("ask the brokers %v about the topics %q: %w", seeds, names, err)
		}
		c.heard(nil)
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

// checkCommittedCount refuses placed inputs that have gained partitions since the group's last commit. The changelog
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
			if n, ours := parseOffsetNote(o.Metadata); ours && in.placed && n != c.partitions {
				return countChanged(in.name, n, c.partitions)
			}
		}
	}
	return nil
}

func countChanged(topic string, was, is int32) error {
	return fmt.Errorf("the topic %q has %d partitions, but had %d when the join's state was made: "+
		"its keys have moved, so the join needs a new group", topic, is, was)
}
