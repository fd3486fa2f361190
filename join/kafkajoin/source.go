package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamjoin/streamjoin/window"
)

// A source reads one partition of one input topic.
//
// It has a consumer of its own, which fetches once ahead and then waits to be polled. So pausing a source is merely
// not asking it for more. A shared consumer would throw away and fetch again what it held for a paused partition.
type source struct {
	inputTopic
	index          int // in the task's sources, and its name in the Tracker
	holdsWatermark bool
	consumer       *client
	log            *partitionLog
	want           chan struct{} // asks the polling goroutine for one more arrival
	asked          bool

	records   []*kgo.Record // fetched and not yet taken
	next      int64         // the offset after all that was taken
	committed int64
	// stable is the offset of the first open transaction, or else end. Both are as the broker last said.
	stable, end int64
	heard       time.Time // when it did so

	latest      window.Time
	watermark   window.Time // latest minus the disorder
	ahead       int         // records taken in a row while it was further ahead than MaxLead
	silentSince time.Time   // when it was first found read to its end, or zero if it is not
	idle        bool
}

// An arrival is what one poll of a source gave.
type arrival struct {
	source *source
	kgo.FetchPartition
}

// open makes the consumer, which starts to fetch.
func (s *source) open(t *task) (err error) {
	s.consumer, err = t.newClient(
		[]kgo.Opt{
			// A compressed fetch grows many times when it is unpacked, and each source holds two.
			kgo.FetchMaxPartitionBytes(256 << 10), kgo.FetchMaxWait(time.Second),
			kgo.DisableFetchSessions(), kgo.WithPools(&scratchPool{}),
		},
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.name: {t.partition: kgo.NewOffset().At(s.next)}}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // so that the offset passes the marker that ends a transaction, and the lag reaches 0
	)
	return err
}

// poll sends one arrival for each request on want, until ctx ends. arrivals has room for one from each source.
func (s *source) poll(ctx context.Context, arrivals chan<- arrival) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.want:
		}
		a := arrival{source: s}
		for len(a.Records) == 0 && a.Err == nil {
			s.consumer.PollFetches(ctx).EachPartition(func(p kgo.FetchTopicPartition) {
				if a.Records != nil {
					p.Records = append(a.Records, p.Records...)
				}
				p.Err = errors.Join(a.Err, p.Err)
				a.FetchPartition = p.FetchPartition
			})
		}
		arrivals <- a
	}
}

// ask requests more records if the source has none left.
func (s *source) ask() {
	if len(s.records) == 0 && !s.asked {
		s.records, s.asked = nil, true
		s.want <- struct{}{}
	}
}

// caughtUp reports whether there is nothing to read, as far as is known.
func (s *source) caughtUp() bool { return !s.heard.IsZero() && s.next >= s.stable }

// probe asks the broker whether anything follows what was taken. The source holds no records.
// It reports whether the partition was read to its very end, with no transaction open.
func (s *source) probe(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for {
		got, next, err := s.log.fetch(ctx, s.next, 1, 0)
		if err != nil {
			return false // the consumer reports an error that lasts
		}
		s.stable, s.end, s.heard = got.LastStableOffset, got.HighWatermark, time.Now()
		if len(got.Records) > 0 || next == s.next {
			return s.next >= s.end
		}
		s.next = next // these offsets hold nothing that the consumer would give
	}
}

// check returns an error if an arrival holds one, or does not go on from where the source is. When its metadata comes
// late, franz-go moves an offset that is out of range to the log's start and says nothing.
func (s *source) check(a arrival) error {
	if a.Err != nil {
		return s.explain(a.Err)
	}
	if a.LogStartOffset > s.next && a.Records[0].Offset > s.next {
		return recordsDeleted(s.name, s.next)
	}
	return nil
}

// explain describes an error of the consumer.
func (s *source) explain(err error) error {
	var lost *kgo.ErrDataLoss
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange):
		return fmt.Errorf("%w: %w", recordsDeleted(s.name, s.next), err)
	case errors.As(err, &lost):
		return fmt.Errorf("the topic %q has lost records that the join had read: %w", s.name, err)
	case errors.Is(err, kerr.UnknownTopicID):
		return fmt.Errorf("the topic %q was deleted: %w", s.name, err)
	}
	return brokerError(err, "read the topic %q at offset %d", s.name, s.next)
}

// A scratchPool lends franz-go the slice that it parses a batch into, which it would otherwise allocate for each.
type scratchPool struct{ free atomic.Pointer[[]kmsg.Record] }

func (p *scratchPool) GetKRecords(int) []kmsg.Record {
	if free := p.free.Swap(nil); free != nil {
		return *free
	}
	return nil
}

func (p *scratchPool) PutKRecords(records []kmsg.Record) { p.free.Store(&records) }
