package kafkajoin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A partitionLog asks the leader of one partition about it, one request at a time.
//
// It is for knowing that everything up to the end has been read. A franz-go consumer cannot tell that: it is silent
// about a fetch that has no records, and about offsets that aborted transactions or compaction have left empty.
type partitionLog struct {
	client       *kgo.Client
	decompressor kgo.Decompressor
	topic        string
	partition    int32
	everything   bool // it also gives aborted records, and the markers that end transactions

	// These are looked up again after any error.
	leader      *kgo.Broker
	leaderEpoch int32
	topicID     [16]byte
}

func (t *task) logOf(topic string, partition int32) *partitionLog {
	return &partitionLog{client: t.producer.Client, decompressor: t.decompressor, topic: topic, partition: partition}
}

func (t *task) changelog() *partitionLog { return t.logOf(t.config.Changelog, t.partition) }

// The isolation levels of a request.
const readUncommitted, readCommitted = 0, 1

// The special timestamps of a ListOffsets request.
const (
	startOfLog = -2
	endOfLog   = -1 // past every record, whether or not its transaction has ended
)

// errEmptyResponse is how a broker answers a fetch that is over its quota. franz-go delays the next request.
var errEmptyResponse = errors.New("the broker's response lacks the partition")

// bounds returns the offsets between which the partition's records lie.
func (l *partitionLog) bounds(ctx context.Context) (start, end int64, err error) {
	p := topicPartition{l.topic, l.partition}
	starts, ends, err := listBounds(ctx, l.client, []topicPartition{p})
	return starts[p], ends[p], err
}

func listBounds(ctx context.Context, cl *kgo.Client, partitions []topicPartition,
) (starts, ends map[topicPartition]int64, err error) {
	if starts, err = listOffsets(ctx, cl, partitions, startOfLog, readUncommitted); err == nil {
		ends, err = listOffsets(ctx, cl, partitions, endOfLog, readUncommitted)
	}
	return starts, ends, err
}

// listOffsets asks the leaders for an offset of each partition. Those of one topic must follow each other.
func listOffsets(ctx context.Context, cl *kgo.Client, partitions []topicPartition, which int64, isolation int8,
) (map[topicPartition]int64, error) {
	offsets := map[topicPartition]int64{}
	if len(partitions) == 0 {
		return offsets, nil
	}
	err := persist(ctx, func() error {
		req := kmsg.NewPtrListOffsetsRequest()
		req.IsolationLevel = isolation
		for i, p := range partitions {
			if i == 0 || partitions[i-1].topic != p.topic {
				req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.topic})
			}
			topic, partition := &req.Topics[len(req.Topics)-1], kmsg.NewListOffsetsRequestTopicPartition()
			partition.Partition, partition.Timestamp = p.partition, which
			topic.Partitions = append(topic.Partitions, partition)
		}
		resp, err := req.RequestWith(ctx, cl)
		if err != nil {
			return err
		}
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return fmt.Errorf("the topic %q: %w", topic.Topic, err)
				}
				offsets[topicPartition{topic.Topic, p.Partition}] = p.Offset
			}
		}
		if len(offsets) != len(partitions) {
			return errEmptyResponse
		}
		return nil
	})
	return offsets, brokerError(err, "list offsets")
}

// fetch returns about maxBytes of committed records from an offset on, and the offset to go on from.
// If there are none it waits for at most wait.
func (l *partitionLog) fetch(ctx context.Context, offset int64, maxBytes int32, wait time.Duration,
) (got kgo.FetchPartition, next int64, err error) {
	defer func() {
		if err != nil && !errors.Is(err, errEmptyResponse) {
			l.leader = nil
		}
	}()
	if err := l.findLeader(ctx); err != nil {
		return got, offset, err
	}
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.CurrentLeaderEpoch = l.partition, l.leaderEpoch
	partition.FetchOffset, partition.PartitionMaxBytes = offset, maxBytes
	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel, req.MinBytes, req.MaxBytes = readCommitted, 1, maxBytes
	req.MaxWaitMillis = int32(wait.Milliseconds())
	req.Topics = []kmsg.FetchRequestTopic{
		{Topic: l.topic, TopicID: l.topicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}},
	}
	resp, err := req.RequestWith(ctx, l.leader)
	if err != nil {
		return got, offset, err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return got, offset, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return got, offset, errEmptyResponse
	}
	opts := kgo.ProcessFetchPartitionOpts{
		Offset: offset, Topic: l.topic, Partition: l.partition, KeepControlRecords: l.everything,
	}
	if !l.everything {
		opts.IsolationLevel = kgo.ReadCommitted()
	}
	got, next = kgo.ProcessFetchPartition(opts, &resp.Topics[0].Partitions[0], l.decompressor, nil)
	return got, next, got.Err
}

func (l *partitionLog) findLeader(ctx context.Context) error {
	if l.leader != nil {
		return nil
	}
	topics, err := metadata(ctx, l.client, []string{l.topic})
	topic := topics[l.topic]
	if err = cmp.Or(err, kerr.ErrorForCode(topic.ErrorCode)); err != nil {
		return err
	}
	for _, p := range topic.Partitions {
		if p.Partition == l.partition && p.Leader >= 0 {
			l.leader, l.leaderEpoch, l.topicID = l.client.Broker(int(p.Leader)), p.LeaderEpoch, topic.TopicID
			return nil
		}
	}
	return kerr.LeaderNotAvailable
}

// read calls visit with the committed records from one offset up to another. If a transaction before
// the end is still open it waits for it, because what lies behind that cannot be read until it ends.
func (l *partitionLog) read(ctx context.Context, from, to int64, visit func([]*kgo.Record) error) error {
	for from < to {
		var got kgo.FetchPartition
		var next int64
		err := persist(ctx, func() (err error) {
			got, next, err = l.fetch(ctx, from, 1<<20, 250*time.Millisecond)
			return err
		}, errEmptyResponse)
		if err != nil {
			return brokerError(err, "read the topic %q at offset %d", l.topic, from)
		}
		if len(got.Records) > 0 {
			if err := visit(got.Records); err != nil {
				return err
			}
		}
		from = next
	}
	return nil
}
