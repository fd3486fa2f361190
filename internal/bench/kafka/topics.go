package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
)

const partitions = 4

// topics are those of one run. All their names start with the group's.
type topics struct {
	broker, group string
	inputs        [2]string // by side
	out           string
	client        *kgo.Client
}

func createTopics(ctx context.Context, broker string) (*topics, error) {
	group := fmt.Sprint("bench-", time.Now().UnixNano())
	t := &topics{broker: broker, group: group, inputs: [2]string{group + "-left", group + "-right"}, out: group + "-out"}
	var err error
	t.client, err = kgo.NewClient(kgo.SeedBrokers(broker), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(256<<10),
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)), kgo.MaxBufferedRecords(100_000), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		return nil, err
	}
	created, err := kadm.NewClient(t.client).CreateTopics(ctx, partitions, 1, nil, t.inputs[0], t.inputs[1], t.out)
	if err != nil {
		return nil, err
	}
	return t, created.Error()
}

// feed writes the input, as fast as it can or at the pace at which its events arrive, and then closes every span.
func (t *topics) feed(ctx context.Context, in *input, paced bool) error {
	failure := kgo.AbortingFirstErrPromise(t.client)
	send := func(r record) {
		t.client.Produce(ctx, &kgo.Record{Topic: t.inputs[r.side], Timestamp: time.UnixMilli(r.time), Key: r.key, Value: r.value}, failure.Promise())
	}
	began, next := time.Now(), 0
	for _, b := range in.batches {
		if paced {
			time.Sleep(time.Until(began.Add(b.due)))
		}
		for ; next < b.end; next++ {
			send(in.record(next))
		}
		if err := ctx.Err(); err != nil {
			return context.Cause(ctx)
		}
	}
	if err := t.client.Flush(ctx); err != nil {
		return err
	}
	if paced { // Kafka Streams closes spans by the faster input, so it must have seen all of the other first.
		time.Sleep(time.Second)
	}
	hash := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for side := range uint8(2) {
		closed := map[int]bool{}
		for n := uint64(0); len(closed) < partitions; n++ {
			r := in.closer(side, n)
			closed[hash.Partition(&kgo.Record{Key: r.key}, partitions)] = true
			send(r)
		}
	}
	return failure.Err()
}

// A reader sums the committed results, and notes when they come.
type reader struct {
	mu       sync.Mutex
	sum      workload.Sum
	arrivals [partitions][]time.Time
}

// read reads the output until ctx ends.
func (r *reader) read(ctx context.Context, t *topics, in *input) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(t.broker), kgo.ConsumeTopics(t.out), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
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
				r.arrivals[p.Partition] = append(r.arrivals[p.Partition], time.Now())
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
