package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// topicSettings are a topic's settings on the brokers, by name. They are nil if the Worker may not read them.
type topicSettings map[string]string

func (s topicSettings) number(name string, otherwise int64) int64 {
	if n, err := strconv.ParseInt(s[name], 10, 64); err == nil {
		return n
	}
	return otherwise
}

// mayCompact reports whether the brokers may drop a record once a later one has its key.
func (s topicSettings) mayCompact() bool {
	return s == nil || strings.Contains(s["cleanup.policy"], "compact")
}

// tombstoneLife is how long compaction spares a delete.
func (s topicSettings) tombstoneLife() time.Duration {
	return time.Duration(min(s.number("delete.retention.ms", 24*time.Hour.Milliseconds()), 1<<40)) * time.Millisecond
}

// readSettings asks the brokers for a topic's settings.
func (c *cluster) readSettings(ctx context.Context, topic string) (topicSettings, error) {
	var config kadm.ResourceConfig
	err := persist(ctx, func() error {
		all, err := c.admin.DescribeTopicConfigs(ctx, topic)
		if err == nil {
			config, err = all.On(topic, func(r *kadm.ResourceConfig) error { return r.Err })
		}
		return err
	})
	if errors.Is(err, kerr.TopicAuthorizationFailed) && topic != c.config.Changelog {
		return nil, nil
	}
	settings := topicSettings{}
	for _, s := range config.Configs {
		settings[s.Key] = s.MaybeValue()
	}
	return settings, brokerError(err, "read the settings of the topic %q", topic)
}

// A sizeLimit is the size of the largest batch that can be written to a topic, and the setting that makes it so.
type sizeLimit struct {
	bytes   int
	setting string
}

const (
	// usualBatchBytes is franz-go's default, which a topic with Kafka's defaults takes.
	usualBatchBytes = 1_000_012
	// minBatchBytes holds the largest record of a checkpoint, which is 64 KiB.
	minBatchBytes = 128 << 10
)

// learnLimit notes and returns the size limit of a topic that is written to.
func (c *cluster) learnLimit(topic string, s topicSettings) sizeLimit {
	limit := sizeLimit{int(s.number("max.message.bytes", math.MaxInt32)), "the topic's max.message.bytes"}
	lower := func(bytes int, option string) {
		if 0 < bytes && bytes < limit.bytes {
			limit = sizeLimit{bytes, "kgo." + option + " in Config.Client"}
		}
	}
	batchBytes, _ := c.client.OptValue(kgo.ProducerBatchMaxBytesFn).(func(string) int32)
	if n := batchBytes(topic); n != usualBatchBytes || s == nil {
		lower(int(n), "ProducerBatchMaxBytes")
	}
	buffered, _ := c.client.OptValue(kgo.MaxBufferedBytes).(int64)
	lower(int(buffered), "MaxBufferedBytes")
	request, _ := c.client.OptValue(kgo.BrokerMaxWriteBytes).(int32)
	lower(int(request)-1<<10, "BrokerMaxWriteBytes") // the request has a header too
	c.limits.Store(topic, limit)
	return limit
}

// limit returns what learnLimit has noted, or else the smallest limit that franz-go accepts.
func (c *cluster) limit(topic string) (limit sizeLimit, known bool) {
	if v, ok := c.limits.Load(topic); ok {
		return v.(sizeLimit), true
	}
	return sizeLimit{bytes: 512}, false
}

// check returns an error if a batch that holds only r would be too large.
func (l sizeLimit) check(r *kgo.Record) error {
	if size := batchedSize(r); size > l.bytes {
		return fmt.Errorf("it takes %d bytes, and the limit is %d; raise %s", size, l.bytes, l.setting)
	}
	return nil
}

// batchedSize is at least the size of a batch that holds only r.
func batchedSize(r *kgo.Record) int {
	const batchFraming, headerFraming = 96, 10
	size := batchFraming + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerFraming + len(h.Key) + len(h.Value)
	}
	return size
}
