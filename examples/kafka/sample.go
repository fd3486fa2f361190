package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/examples/internal/cli"
	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
	"github.com/streamjoin/streamjoin/examples/waitclick/sample"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
)

// sampleEnd is after every time in the sample.
var sampleEnd = time.Date(2024, time.April, 28, 0, 0, 0, 0, time.UTC)

// joinSample runs the worker on the sample of examples/waitclick, and prints the results.
// The broker is franz-go's kfake, a test double of Kafka, which listens on 127.0.0.1 and keeps nothing.
func joinSample(ctx context.Context, c config, stdout, stderr io.Writer) error {
	// Lateness is judged within a partition, so it takes a single one to give the verdicts of the sample's files.
	c.rejected, c.logger = "rejected", slog.New(slog.DiscardHandler)
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, c.hits, c.actions, c.out, c.rejected))
	if err != nil {
		return fmt.Errorf("start a broker: %w", err)
	}
	defer broker.Close()
	c.Brokers = broker.ListenAddrs()

	stats, err := feedAndJoin(ctx, c)
	if err == nil {
		err = printResults(ctx, c, stats.Results, stdout)
	}
	if ctx.Err() != nil {
		return nil
	}
	if err == nil {
		summarize(stderr, stats)
	}
	return err
}

func sampleRecords(hitsTopic, actionsTopic string) (records []*kgo.Record, err error) {
	for _, in := range [][2]string{{hitsTopic, sample.Hits}, {actionsTopic, sample.Actions}} {
		for line := range strings.Lines(in[1]) {
			value := []byte(strings.TrimSpace(line))
			var hit clickjoin.Hit // an action has its hit's id and time too
			if err := json.Unmarshal(value, &hit); err != nil {
				return nil, err
			}
			records = append(records, &kgo.Record{Topic: in[0], Key: []byte(hit.HitID), Value: value})
		}
	}
	return records, nil
}

// feedAndJoin writes the sample to the topics, and runs a worker until no hit is waiting.
func feedAndJoin(ctx context.Context, c config) (stats kafkajoin.Stats, err error) {
	input, err := sampleRecords(c.hits, c.actions)
	if err != nil {
		return stats, err
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...))
	if err != nil {
		return stats, err
	}
	defer producer.Close()
	if err := producer.ProduceSync(ctx, input...).FirstErr(); err != nil {
		return stats, fmt.Errorf("write the sample: %w", err)
	}

	// A topic has no end, so the last hits would wait for ever for later records. The clock closes them instead.
	c.Commit, c.Idle, c.followClock = 50*time.Millisecond, 50*time.Millisecond, true
	if time.Since(sampleEnd)-c.wait < c.Delay {
		return stats, cli.UsageError{
			Err: errors.New("-wait and -delay are longer than the sample is old, so its hits would still be waiting"),
		}
	}
	worker, err := newWorker(c)
	if err != nil {
		return stats, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err = runAndWatch(ctx, worker, c.Commit, func(s kafkajoin.Stats) {
		taken := records(s.Left)+records(s.Right) == int64(len(input))
		if taken && len(s.Partitions) == 1 && !s.Partitions[0].Restoring && s.Partitions[0].Join.Keys == 0 {
			stop() // the worker commits before it returns
		}
	})
	return worker.Stats(), err
}

// printResults reads n results, as any consumer of the output should: only those of committed transactions.
func printResults(ctx context.Context, c config, n int64, stdout io.Writer) error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.ConsumeTopics(c.out),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.DisableFetchSessions())
	if err != nil {
		return err
	}
	defer consumer.Close()
	for n > 0 {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read the results: %w", err)
		}
		for r := range fetches.RecordsAll() {
			n--
			if _, err := fmt.Fprintf(stdout, "%s\n", r.Value); err != nil {
				return err
			}
		}
	}
	return nil
}
