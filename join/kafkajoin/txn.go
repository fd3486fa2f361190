package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A producer writes one partition number's transactions.
//
// Its transactional id is made of the group and the partition number, and that is what makes the join exactly
// once. Taking the id ends the previous owner's open transaction and refuses all its later ones. So if a commit
// succeeds, nobody has taken the id since this producer did, and the state that it restored was the latest.
// A producer is never used after an error, because franz-go might then take the id again without a restore.
type producer struct {
	*client
	member    *member
	txnID     string
	partition int32
	id        int64 // with epoch, what the broker knows this producer by
	epoch     int16

	open     bool          // a transaction has begun
	began    time.Time     // when it did
	bytes    int           // of its records
	unsent   int           // the memory of those since it last waited for the brokers
	lifetime time.Duration // how long it should stay open, which leaves most of its timeout for the commit

	failure    atomic.Pointer[error]
	markOffset atomic.Int64 // of the last mark that the broker has taken
	slab       *slab        // where the next record goes, or nil
}

// maxUnsent bounds the memory of a task's records that wait for the brokers. kgo.MaxBufferedBytes would bound a record
// too.
func (p *producer) maxUnsent() int { return min(max(8<<20/int(p.member.partitions), 128<<10), 4<<20) }

// newProducer takes the partition's transactional id.
func newProducer(ctx context.Context, m *member, partition int32) (*producer, error) {
	// A member that froze and was dropped must not take the id from the partition's new owner. That would
	// do no harm to the results, but would make the owner restore again.
	if err := m.confirm(ctx); err != nil {
		return nil, err
	}
	p := &producer{member: m, partition: partition, txnID: fmt.Sprintf("%s-streamjoin-%d", m.config.Group, partition)}
	usual, _ := m.client.OptValue(kgo.RecordPartitioner).(kgo.Partitioner)
	cl, err := m.newClient(
		[]kgo.Opt{
			kgo.TransactionTimeout(m.config.CommitInterval + time.Minute),
			kgo.ProducerLinger(2 * time.Second), // nobody sees a record before the commit, which flushes
		},
		kgo.TransactionalID(p.txnID),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
			limit, _ := m.limit(topic)
			return int32(limit.bytes)
		}),
		kgo.RecordPartitioner(partitioner{m.config.Changelog, m.config.forwardTopic(), usual}),
	)
	if err != nil {
		return nil, err
	}
	timeout, _ := cl.OptValue(kgo.TransactionTimeout).(time.Duration)
	p.client, p.lifetime = cl, max(timeout-time.Minute, timeout/4)
	err = persist(ctx, func() (err error) {
		p.id, p.epoch, err = cl.ProducerID(ctx)
		return err
	}, kerr.ConcurrentTransactions)
	if err != nil {
		cl.close()
		return nil, brokerError(err, "take the transactional id %q", p.txnID)
	}
	return p, nil
}

// A partitioner sends the Worker's own records to the partition that they name, and the rest where the user's would.
type partitioner struct {
	changelog, forwarding string
	usual                 kgo.Partitioner
}

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == p.changelog || topic == p.forwarding {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return p.usual.ForTopic(topic)
}

func (p *producer) noteOutcome(r *kgo.Record, err error) {
	if errors.Is(err, kerr.MessageTooLarge) {
		err = fmt.Errorf("raise the topic's max.message.bytes: %w", err)
	}
	if err != nil && p.failure.Load() == nil {
		failure := brokerError(err, "write a record of %d bytes to the topic %q", len(r.Key)+len(r.Value), r.Topic)
		p.failure.CompareAndSwap(nil, &failure)
	}
	if err == nil && string(r.Key) == markKey && r.Topic == p.member.config.Changelog {
		p.markOffset.Store(r.Offset)
	}
}

func (p *producer) failed() error {
	if err := p.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// A slab holds records on their way, and their bytes. It is used again once the brokers have answered for all of them.
type slab struct {
	records  [128]kgo.Record
	used     int
	room     []byte
	producer *producer
	promise  func(*kgo.Record, error)
	pending  atomic.Int32 // the records with no answer, and one more while the producer adds to it
}

const slabBytes = 16 << 10

var slabs sync.Pool

func (s *slab) release() {
	if s.pending.Add(-1) == 0 {
		clear(s.records[:s.used])
		s.used, s.room, s.producer = 0, s.room[:0], nil
		slabs.Put(s)
	}
}

// keep returns a copy of b, in the room if it fits. Nil stays nil.
func (s *slab) keep(b []byte) []byte {
	if b == nil {
		return nil
	}
	if len(s.room)+len(b) > slabBytes {
		return slices.Clone(b)
	}
	s.room = append(s.room, b...)
	return slices.Clip(s.room[len(s.room)-len(b):])
}

// copyOf returns a record in the producer's slab, with copies of r's key and value.
func (p *producer) copyOf(r *kgo.Record) *kgo.Record {
	if s := p.slab; s == nil || s.used == len(s.records) || len(s.room) > slabBytes*7/8 {
		p.dropSlab()
		if s, _ = slabs.Get().(*slab); s == nil {
			s = &slab{room: make([]byte, 0, slabBytes)}
			s.promise = func(r *kgo.Record, err error) {
				s.producer.noteOutcome(r, err)
				s.release()
			}
		}
		p.slab, s.producer = s, p
		s.pending.Store(1)
	}
	s := p.slab
	kept := &s.records[s.used]
	*kept = kgo.Record{
		Topic: r.Topic, Partition: r.Partition, Headers: r.Headers, Timestamp: r.Timestamp,
		Key: s.keep(r.Key), Value: s.keep(r.Value),
	}
	s.used++
	s.pending.Add(1)
	return kept
}

func (p *producer) dropSlab() {
	if p.slab != nil {
		p.slab.release()
		p.slab = nil
	}
}

// send adds a copy of a record to the transaction. It waits only if much is unsent.
// An error may concern an earlier record.
func (p *producer) send(ctx context.Context, r *kgo.Record) error {
	if !p.open {
		if err := p.BeginTransaction(); err != nil {
			return brokerError(err, "begin a transaction")
		}
		p.open, p.began = true, time.Now()
	}
	kept, size := p.copyOf(r), batchedSize(r)
	if r.Topic == p.member.config.Changelog {
		kept.Timestamp = p.began // or franz-go would read the clock for each
	}
	p.Produce(ctx, kept, p.slab.promise)
	p.bytes, p.unsent = p.bytes+size, p.unsent+size+int(unsafe.Sizeof(*r))
	if p.unsent > p.maxUnsent() {
		return p.flush(ctx)
	}
	return p.failed()
}

func (p *producer) flush(ctx context.Context) error {
	p.unsent = 0
	p.dropSlab()
	if err := p.Flush(ctx); err != nil {
		return brokerError(err, "send a transaction's records")
	}
	return p.failed()
}

// due reports whether the open transaction should be committed before more is added to it.
func (p *producer) due(now time.Time) bool {
	return p.open && now.Sub(p.began) >= min(p.lifetime, p.member.config.CommitInterval)
}

// commit adds any offsets to the transaction, which holds at least one record, and commits it.
// After an error it may or may not have committed.
func (p *producer) commit(ctx context.Context, inputs []inputMark) error {
	// Flush does not wait for a record that franz-go refused outright. But outcomes are reported in order,
	// so such a refusal is known by the time that the transaction's last record has been written.
	if err := p.flush(ctx); err != nil {
		return err
	}
	if err := p.addOffsets(ctx, inputs); err != nil {
		return brokerError(err, "commit offsets to the group %q", p.member.config.Group)
	}
	p.open, p.bytes = false, 0
	if err := p.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return brokerError(err, "commit a transaction")
	}
	// Brokers from 4.0 on raise the epoch with each transaction.
	id, epoch, err := p.ProducerID(ctx)
	if err == nil {
		p.id, p.epoch = id, epoch
	}
	return brokerError(err, "renew the transactional id %q", p.txnID)
}

// addOffsets is done by hand because franz-go does it only for a client that is itself the group's member.
// Naming the member and its generation lets the broker refuse a Worker that was dropped from the group,
// even before the partition's next owner has taken the transactional id.
func (p *producer) addOffsets(ctx context.Context, inputs []inputMark) error {
	if len(inputs) == 0 {
		return nil
	}
	group := p.member.config.Group
	err := persist(ctx, func() error {
		req := kmsg.NewPtrAddOffsetsToTxnRequest()
		req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Group = p.txnID, p.id, p.epoch, group
		resp, err := req.RequestWith(ctx, p)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	}, kerr.ConcurrentTransactions)
	if err != nil {
		return err
	}
	note := offsetNote(p.member.partitions)
	return p.member.asMember(ctx, func(id string, generation int32, instance *string) error {
		req := kmsg.NewPtrTxnOffsetCommitRequest()
		req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Group = p.txnID, p.id, p.epoch, group
		req.MemberID, req.Generation, req.InstanceID = id, generation, instance
		for _, in := range inputs {
			partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
			partition.Partition, partition.Offset, partition.Metadata = in.Partition, in.Offset, &note
			if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != in.Topic {
				req.Topics = append(req.Topics,
					kmsg.TxnOffsetCommitRequestTopic{Topic: in.Topic, TopicID: p.member.rawTopicID(in.Topic)})
			}
			topic := &req.Topics[len(req.Topics)-1]
			topic.Partitions = append(topic.Partitions, partition)
		}
		resp, err := req.RequestWith(ctx, p)
		if err != nil {
			return err
		}
		for _, topic := range resp.Topics {
			for _, partition := range topic.Partitions {
				if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// replaced reports whether the broker says that another producer has taken the transactional id.
func (p *producer) replaced(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	req := kmsg.NewPtrDescribeTransactionsRequest()
	req.TransactionalIDs = []string{p.txnID}
	resp, err := req.RequestWith(ctx, p)
	if err != nil || len(resp.TransactionStates) != 1 {
		return false
	}
	now := resp.TransactionStates[0]
	return now.ErrorCode == 0 && (now.ProducerID != p.id || now.ProducerEpoch != p.epoch)
}

// close aborts an open transaction. If that fails, the next owner or the transaction's time-out aborts it,
// and until then the readers of the output wait.
func (p *producer) close() {
	if p.open {
		ctx, cancel := context.WithTimeout(p.member.ctx, farewellTimeout)
		defer cancel()
		// With a failed id, franz-go would try to take the id again in order to abort.
		if p.AbortBufferedRecords(ctx) == nil {
			if _, _, err := p.ProducerID(ctx); err == nil {
				_ = p.EndTransaction(ctx, kgo.TryAbort)
			}
		}
	}
	p.client.close()
}
