package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
)

// partitions is how many each topic has.
var partitions int

// These follow the left and the right topic among the inputs.
const (
	rates = 2 + iota
	customers
)

// topics are those of one run. All their names start with the group's.
type topics struct {
	broker, group string
	inputs        []string
	outputs       []string
	client        *kgo.Client
}

func createTopics(ctx context.Context, broker string, in *input) (t *topics, err error) {
	group := fmt.Sprint("bench-", time.Now().UnixNano())
	t = &topics{broker: broker, group: group}
	t.inputs, t.outputs = []string{group + "-left", group + "-right"}, []string{group + "-out"}
	if in.compare != nil {
		t.inputs, t.outputs = append(t.inputs, group+"-rates", group+"-customers"), append(t.outputs, group+"-unpaid")
	}
	if t.client, err = t.newProducer(); err != nil {
		return nil, err
	}
	admin, all := kadm.NewClient(t.client), slices.Concat(t.inputs, t.outputs)
	created, err := admin.CreateTopics(ctx, int32(partitions), 1, nil, all...)
	if err != nil {
		return nil, err
	}
	if err := created.Error(); err != nil {
		return nil, err
	}
	return t, await(ctx, func() bool { // the broker makes the partitions after it has answered
		ends, err := admin.ListEndOffsets(ctx, all...)
		return err == nil && ends.Error() == nil
	})
}

func (t *topics) newProducer(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(t.broker), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(256<<10), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)),
		kgo.MaxBufferedRecords(100_000), kgo.MetadataMinAge(100*time.Millisecond))...)
}

// remove deletes the run's topics, so that the broker has no work with them in the next.
func (t *topics) remove(ctx context.Context) {
	defer t.client.Close()
	admin := kadm.NewClient(t.client)
	all, _ := admin.ListTopics(ctx) // what is left does no harm
	own := slices.DeleteFunc(all.Names(), func(name string) bool { return !strings.HasPrefix(name, t.group) })
	_, _ = admin.DeleteTopics(ctx, own...)
}

func (t *topics) record(r record) *kgo.Record {
	return &kgo.Record{Topic: t.inputs[r.topic], Timestamp: time.UnixMilli(r.time), Key: r.key, Value: r.value}
}

// feed writes some of the input's batches, as fast as it can or at the pace at which their events arrive.
func (t *topics) feed(ctx context.Context, in *input, batches []batch, paced bool) error {
	failure := kgo.AbortingFirstErrPromise(t.client)
	began, next := time.Now(), 0
	if before := slices.Index(in.batches, batches[0]); before > 0 {
		next = in.batches[before-1].end
	}
	for _, b := range batches {
		if paced {
			time.Sleep(time.Until(began.Add(b.due)))
		}
		for ; next < b.end; next++ {
			t.client.Produce(ctx, t.record(in.record(next)), failure.Promise())
		}
		if err := ctx.Err(); err != nil {
			return context.Cause(ctx)
		}
	}
	return errors.Join(t.client.Flush(ctx), failure.Err())
}

// closeSpans writes to each partition of the streams a record that closes every span.
func (t *topics) closeSpans(ctx context.Context, in *input) error {
	var closers []*kgo.Record
	for topic := range uint8(min(len(t.inputs), customers)) {
		for _, n := range keysForAll(func(n uint64) []byte { return in.closer(topic, n).key }) {
			closers = append(closers, t.record(in.closer(topic, n)))
		}
	}
	return t.client.ProduceSync(ctx, closers...).FirstErr()
}

// keysForAll returns for each partition the number of a key that goes there.
func keysForAll(key func(n uint64) []byte) []uint64 {
	hash, found := kgo.StickyKeyPartitioner(nil).ForTopic(""), map[int]uint64{}
	for n := uint64(0); len(found) < partitions; n++ {
		found[hash.Partition(&kgo.Record{Key: key(n)}, partitions)] = n
	}
	return slices.Sorted(maps.Values(found))
}

// atOnce writes the input's last batches in one transaction, and calls ready just before it commits that.
func (t *topics) atOnce(ctx context.Context, in *input, batches []batch, ready func()) (err error) {
	held := *t
	held.client, err = t.newProducer(kgo.TransactionalID(t.group), kgo.TransactionTimeout(10*time.Minute))
	if err != nil {
		return err
	}
	defer held.client.Close()
	err = errors.Join(held.client.BeginTransaction(), held.feed(ctx, in, batches, false), held.closeSpans(ctx, in))
	if err != nil {
		return err
	}
	ready()
	return held.client.EndTransaction(ctx, kgo.TryCommit)
}

// A reader sums the committed results, and notes when they come.
type reader struct {
	mu       sync.Mutex
	sum      workload.Sum
	arrivals map[int][]time.Time // by partition
}

// read reads the output until ctx ends.
func (r *reader) read(ctx context.Context, t *topics, in *input) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(t.broker), kgo.ConsumeTopics(t.outputs...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		r.mu.Lock()
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			for _, result := range p.Records {
				in.add(&r.sum, result.Key, result.Value)
			}
			if len(p.Records) > 0 {
				r.arrivals[int(p.Partition)] = append(r.arrivals[int(p.Partition)], time.Now())
			}
		})
		r.mu.Unlock()
	}
}

func (r *reader) total() workload.Sum {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sum
}

// resumed returns when the last of some partitions gave results again. Results that were committed just before
// a kill are read just after it, so the time that counts is the end of a partition's longest silence.
func (r *reader) resumed(killed time.Time, of []int) (last time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range of {
		var longest time.Duration
		previous, end := killed, killed
		for _, at := range r.arrivals[p] {
			if at.Before(killed) {
				continue
			}
			if at.Sub(previous) > longest {
				longest, end = at.Sub(previous), at
			}
			previous = at
		}
		if end.After(last) {
			last = end
		}
	}
	return last
}
