package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamjoin/streamjoin/internal/feed"
	"github.com/streamjoin/streamjoin/window"
)

// A task fetches for itself, with one request at a time to each leader. A franz-go consumer would not do. It is silent
// about a fetch that has no records, so it cannot say that a partition has been read to its end. And to pause one
// partition, it throws away what it has fetched for that.

// A route is how a source's records are fetched.
type route struct {
	leader, epoch int32
	asked         bool
	failing       bool  // its leader could not be reached or found, so the others do not wait for it
	maxBytes      int32 // of one fetch
	// last is the last record that was fetched, by which a new leader is asked whether it has lost any.
	last struct {
		offset int64
		epoch  int32
		known  bool
	}
}

const (
	noLeader = -1
	// A compressed fetch grows many times when it is unpacked, so a task's sources share fetchBytes.
	fetchBytes, leastFetch, mostFetch = 512 << 10, 16 << 10, 1 << 20
	// A source whose batches are large may ask for more, up to its share of groupFetch. Beyond that it waits its turn.
	groupFetch = 16 << 20
	// lowWater is the number of records at hand below which a source fetches more, unless they are large.
	lowWater = 1024
	// requestTimeout is how long a leader may take, beside the wait, before it is looked up again.
	requestTimeout = 10 * time.Second
)

// A fetcher is the requests that a task has under way.
type fetcher struct {
	reading  context.Context
	requests sync.WaitGroup
	replies  chan func() error

	pendingAt   map[int32]bool      // by leader, and at noLeader for the search for leaders
	fetching    map[int32]time.Time // by leader, when the last request began
	turn        int
	longestWait time.Duration
	received    time.Time // when an input's records last came
}

// startFetching lets the task make requests, until it calls stop.
func (t *task) startFetching(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	t.reading, t.replies = ctx, make(chan func() error)
	t.pendingAt, t.fetching = map[int32]bool{}, map[int32]time.Time{}
	return func() {
		cancel()
		t.requests.Wait()
	}
}

// background runs ask on a goroutine of its own. The function that it returns is then run by the task.
func (t *task) background(ask func() func() error) {
	t.requests.Go(func() {
		select {
		case t.replies <- ask():
		case <-t.reading.Done():
		}
	})
}

// fetch starts the requests that the sources need. waiting says that the task has nothing else to do.
func (t *task) fetch(waiting bool) {
	for _, s := range t.sources {
		began, busy := t.fetching[s.leader], s.asked || t.pendingAt[s.leader]
		switch {
		case busy || s.stocked():
		case s.leader == noLeader:
			t.findLeaders()
		case waiting || s.backlog() || time.Since(began) > t.linger():
			t.fetchFrom(s.leader, waiting)
		}
	}
}

// stocked reports whether a source has enough at hand to fetch no more for now.
func (s *source) stocked() bool {
	return len(s.records) >= lowWater || len(s.records) > feed.Votes && s.bytes >= int(s.maxBytes)
}

// linger is how long a task that has caught up lets records gather. No result is seen before the commit anyway, and a
// few large fetches cost much less than many small ones. The last comes just in time for the commit.
func (t *task) linger() time.Duration {
	most := min(t.config.CommitInterval/3, time.Second/3)
	if last := time.Until(t.nextCommit) - most/6; last > 0 {
		return min(most, last)
	}
	return most
}

func (t *task) fetchFrom(leader int32, waiting bool) {
	var asked []*source
	delay, wait := t.linger(), t.longestWait
	for _, s := range t.sources {
		switch {
		case s.leader != leader:
		case s.stocked() && waiting: // the task is paused, and news from the others may end that
			delay, wait = 0, min(wait, 100*time.Millisecond)
		case s.stocked(): // it will soon want more
			delay, wait = 0, min(wait, 10*time.Millisecond)
		case s.backlog():
			asked, delay, wait = append(asked, s), 0, min(wait, 10*time.Millisecond)
		default:
			asked = append(asked, s)
		}
	}
	// Only the first partition with records is sure to get a batch that is larger than it allows, so each has a turn.
	first := t.turn % len(asked)
	asked = slices.Concat(asked[first:], asked[:first])
	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel, req.MinBytes, req.MaxBytes = readCommitted, 1, 8<<20
	req.MaxWaitMillis = int32(wait.Milliseconds())
	offsets := make([]int64, len(asked))
	for i, s := range asked {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch = s.partition, s.epoch
		p.FetchOffset, p.PartitionMaxBytes = s.fetched, s.maxBytes
		if i == 0 || asked[i-1].name != s.name {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: s.name, TopicID: t.rawTopicID(s.name)})
		}
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions, offsets[i], s.asked = append(topic.Partitions, p), s.fetched, true
	}
	began, lead := time.Now(), t.lead()
	t.fetching[leader], t.pendingAt[leader], t.turn = began, true, t.turn+1
	t.background(func() func() error {
		sleep(t.reading, delay)
		ctx, cancel := context.WithTimeout(t.reading, wait+requestTimeout)
		defer cancel()
		resp, err := req.RequestWith(ctx, t.producer.Broker(int(leader)))
		if err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		got := make([]fetched, len(asked))
		for i, s := range asked {
			if got[i].Err = err; err == nil {
				got[i] = t.unpack(resp, leader, s, offsets[i])
			}
		}
		return func() (err error) {
			t.pendingAt[leader] = false
			for i, s := range asked {
				err = errors.Join(err, t.receive(s, got[i], began, lead))
			}
			return err
		}
	})
}

// fetched is a response's part for one source.
type fetched struct {
	kgo.FetchPartition
	next int64 // the offset to go on from
}

func (t *task) unpack(resp *kmsg.FetchResponse, leader int32, s *source, offset int64) (got fetched) {
	id := t.rawTopicID(s.name)
	for _, topic := range resp.Topics {
		if topic.Topic != s.name && (topic.Topic != "" || topic.TopicID != id) {
			continue
		}
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; p.Partition == s.partition {
				opts := kgo.ProcessFetchPartitionOpts{
					Offset: offset, Topic: s.name, Partition: s.partition, IsolationLevel: kgo.ReadCommitted(),
				}
				onBatch := func(m kgo.FetchBatchMetrics) { t.hooks.batchRead(leader, s.name, s.partition, m) }
				got.FetchPartition, got.next = kgo.ProcessFetchPartition(opts, p, t.decompressor, onBatch)
				t.hooks.recordsRead(got.Records)
				return got
			}
		}
	}
	got.Err = errEmptyResponse
	return got
}

// receive takes in what a request gave a source. The request began at a time, when idle sources could follow lead.
func (t *task) receive(s *source, got fetched, began time.Time, lead feed.Lead) error {
	s.asked = false
	switch {
	case errors.Is(got.Err, errEmptyResponse):
		return nil
	case errors.Is(got.Err, kerr.OffsetOutOfRange):
		return t.outOfRange(s)
	case got.Err != nil:
		s.leader, s.failing = noLeader, true
		s.Wake()
		err := brokerError(got.Err, "read partition %d of the topic %q at offset %d", s.partition, s.name, s.fetched)
		if isPassing(err) && !errors.Is(err, kerr.CorruptMessage) {
			return nil
		}
		return err
	}
	// A task that is paused or cut off can miss deletes as one that is stopped can.
	if s.table && s.fetched > 0 && time.Since(s.complete) > t.patience {
		if err := t.checkTable(t.reading, t.logOf(s.name, s.partition), s.fetched, got.next, s.complete); err != nil {
			return err
		}
	}
	progressed, first := got.next > s.fetched, s.fetched == 0
	s.fetched, s.failing, s.heard = max(s.fetched, got.next), false, began
	s.stable, s.end = max(s.stable, got.LastStableOffset), max(s.end, got.HighWatermark)
	if first || !s.backlog() {
		s.complete = began
	}
	if !progressed && s.backlog() { // its next batch is larger than it allowed
		s.maxBytes = max(s.maxBytes, min(2*s.maxBytes, mostFetch, groupFetch/t.total()))
	}
	if n := len(got.Records); n > 0 {
		s.last.offset, s.last.epoch, s.last.known = got.Records[n-1].Offset, got.Records[n-1].LeaderEpoch, true
		for _, r := range got.Records {
			s.bytes += len(r.Value)
		}
		if len(s.records) > 0 {
			got.Records = slices.Concat(s.records, got.Records)
		}
		s.records = got.Records
		if s != t.forwarded {
			t.received = time.Now()
		}
	} else if len(s.records) == 0 {
		s.next = s.fetched
	}
	if !s.caughtUp() || s.next < s.end { // an open transaction may hold events of any time
		s.Wake()
	} else if lead.Highest != window.Min && s.Empty(began) {
		s.Follow(lead.Watermark())
		if s.Live && lead.Slowest == window.Max {
			s.FollowClock(began.Add(-s.IdleAfter))
		}
	}
	return nil
}

func (t *task) outOfRange(s *source) error {
	start, end, err := t.logOf(s.name, s.partition).bounds(t.reading)
	switch {
	case err != nil:
		return err
	case s.fetched < start:
		return recordsDeleted(s.name, s.partition, s.fetched)
	case s.fetched > end:
		return fmt.Errorf("partition %d of the topic %q has lost records that the join had read: it ends at offset "+
			"%d, and the join is at %d", s.partition, s.name, end, s.fetched)
	}
	s.leader = noLeader
	return nil
}
