package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
)

// The runs in this file measure what state costs. Their worker holds each left row for 30 s of event time, and gives
// no result.

// rowsInput returns so many batches of rows, which are a step of event time apart and have keys that repeat after a
// number of rows. Each batch ends with a right row for each partition, which moves the watermark and meets nothing.
func rowsInput(batches, rows, keys, size int, pause, step time.Duration) *input {
	start, random := time.Now().Add(-time.Hour), rand.NewChaCha8([32]byte{})
	rights := keysForAll(func(n uint64) []byte { return fmt.Append(nil, "right", n) })
	each := rows + len(rights)
	in := &input{name: "rows", events: batches * each}
	for b := range batches {
		in.batches = append(in.batches, batch{time.Duration(b) * pause, (b + 1) * each})
	}
	in.record = func(i int) record {
		n := i/each*rows + min(i%each, rows-1)
		at := start.Add(time.Duration(n) * step).UnixMilli()
		if i%each >= rows {
			return record{workload.Right, at, fmt.Append(nil, "right", rights[i%each-rows]), []byte{0}}
		}
		value := make([]byte, size)
		_, _ = random.Read(value) // it never fails
		return record{workload.Left, at, fmt.Appendf(nil, "key%013d", n%keys), value}
	}
	return in
}

// hold gives a new group a backlog, all of which it has to keep.
func (t *trial) hold(ctx context.Context) (string, error) {
	err := errors.Join(t.topics.feed(ctx, t.in, t.in.batches, false), t.startWorkers(ctx, 1), t.settle(ctx))
	if err != nil {
		return "", err
	}
	p := t.processes[0]
	rss, err := p.peakRSS()
	return fmt.Sprintf("peak_rss_MB=%.0f peak_files=%d peak_rows=%d", float64(rss)/1e6, p.peak("files"),
		p.peak("rows")), err
}

// grow compares the size of the changelog with that of the rows.
func (t *trial) grow(ctx context.Context) (string, error) {
	err := errors.Join(t.startWorkers(ctx, 1), t.topics.feed(ctx, t.in, t.in.batches, true), t.settle(ctx))
	if err != nil {
		return "", err
	}
	dirs, err := kadm.NewClient(t.topics.client).DescribeAllLogDirs(ctx, nil)
	var log, rows int64
	dirs.Each(func(dir kadm.DescribedLogDir) {
		for _, p := range dir.Topics[t.topics.group+"-changelog"] {
			log += p.Size
		}
	})
	for i := range t.in.events {
		rows += int64(len(t.in.record(i).value))
	}
	return fmt.Sprintf("changelog_bytes=%d times_the_rows=%.2f", log, float64(log)/float64(rows)), err
}

// restore counts the records that a second worker reads. The changelog's times are a 600th of those that a worker
// would give it, so six seconds of the run stand for an hour.
func (t *trial) restore(ctx context.Context) (string, error) {
	_, err := kadm.NewClient(t.topics.client).CreateTopic(ctx, int32(partitions), 1, map[string]*string{
		"cleanup.policy": new("compact"), "segment.ms": new("1000"), "delete.retention.ms": new("2000"),
	}, t.topics.group+"-changelog")
	err = errors.Join(err, t.startWorkers(ctx, 1), t.topics.feed(ctx, t.in, t.in.batches, true), t.settle(ctx))
	if err != nil {
		return "", err
	}
	t.cleanUp(syscall.SIGTERM)
	if err := t.startWorkers(ctx, 1); err != nil {
		return "", err
	}
	time.Sleep(time.Second)
	return fmt.Sprintf("rows=%d restored_records=%d", t.processes[0].peak("rows"), t.processes[0].peak("restored")), nil
}
