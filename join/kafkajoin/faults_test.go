package kafkajoin_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamjoin/streamjoin/internal/testutil/kafkatest"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
)

// A fate is what a faulty network does to a request.
type fate int

const (
	delivered fate = iota
	requestLost
	replyLost
)

var errInjected = errors.New("the test broke this connection")

// network returns the option that puts decide before each request of a client. decide may block.
func network(decide func(kmsg.Key) fate) kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &faultyConn{Conn: conn, decide: decide}, nil
	})
}

type faultyConn struct {
	net.Conn
	decide func(kmsg.Key) fate
	deaf   atomic.Bool
}

// Write relies on franz-go writing each request whole. Its key follows its length.
func (c *faultyConn) Write(request []byte) (int, error) {
	switch c.decide(kmsg.Key(binary.BigEndian.Uint16(request[4:]))) {
	case requestLost:
		return 0, &net.OpError{Op: "write", Err: errInjected}
	case replyLost:
		c.deaf.Store(true)
	}
	return c.Conn.Write(request)
}

func (c *faultyConn) Read(reply []byte) (int, error) {
	n, err := c.Conn.Read(reply)
	if c.deaf.Load() {
		return 0, &net.OpError{Op: "read", Err: errInjected}
	}
	return n, err
}

// A commit whose reply is lost has happened, and one whose request is lost has not. The worker cannot tell which.
func TestACommitFailsAtEachStep(t *testing.T) {
	inBothModes(t, 1, func(t *testing.T, r *rig) {
		type fault struct {
			key  kmsg.Key
			fate fate
		}
		var next atomic.Pointer[fault]
		r.config.Client = append(r.config.Client, kgo.RequestRetries(0), network(func(key kmsg.Key) fate {
			if f := next.Load(); f != nil && f.key == key && next.CompareAndSwap(f, nil) {
				return f.fate
			}
			return delivered
		}))
		w := r.start()
		var results, rejects []string
		round := func(n int) {
			// Each round's right row meets the left rows of all rounds, so lost or doubled state shows.
			r.send(r.left, 0, fmt.Sprint("a 1 l", n), fmt.Sprint("junk", n))
			r.send(r.right, 0, fmt.Sprint("a 1 r", n))
			for i := range n {
				results = append(results, fmt.Sprintf("l%d r%d", i, n), fmt.Sprintf("l%d r%d", n, i))
			}
			results, rejects = append(results, fmt.Sprintf("l%d r%d", n, n)), append(rejects, fmt.Sprint("undecodable: junk", n))
			w.await("the fault", func(kafkajoin.Stats) bool { return next.Load() == nil })
			r.settle(w)
		}
		round(0)
		for _, key := range []kmsg.Key{kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
			for _, fate := range []fate{requestLost, replyLost} {
				next.Store(&fault{key, fate})
				round(len(rejects))
			}
		}
		round(len(rejects))
		// franz-go repeats what it is sure was not written, so not every fault fails a commit.
		if s := w.stop(); s.FailedCommits < 3 || s.Restores < 4 || s.Retries < 3 || s.LastError == nil {
			t.Errorf("the failures do not show in %+v", s)
		}
		r.wantResults(results...)
		r.wantRejects(rejects...)
	})
}

// A freezer holds all of a worker's requests from the first with some key on, as if its process had stopped.
type freezer struct {
	at     kmsg.Key
	armed  atomic.Bool
	frozen atomic.Bool
	thawed chan struct{}
	thaw   func()
}

func newFreezer(t *testing.T, at kmsg.Key) *freezer {
	f := &freezer{at: at, thawed: make(chan struct{})}
	f.thaw = sync.OnceFunc(func() { close(f.thawed) })
	context.AfterFunc(t.Context(), f.thaw)
	return f
}

func (f *freezer) decide(key kmsg.Key) fate {
	if key == f.at && f.armed.Load() {
		f.frozen.Store(true)
	}
	if f.frozen.Load() {
		<-f.thawed
	}
	return delivered
}

func TestAWorkerFreezesAtEachStepAndWakesAfterItWasReplaced(t *testing.T) {
	t.Parallel()
	for _, at := range []kmsg.Key{kmsg.InitProducerID, kmsg.Produce, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		t.Run(at.Name(), func(t *testing.T) {
			r := newRig(t, 1)
			r.send(r.left, 0, "a 1 l1")
			r.catchUp()

			healthy, f := r.config, newFreezer(t, at)
			f.armed.Store(true)
			r.config.Dir, r.config.SessionTimeout = onDisk(t.TempDir()), time.Second
			r.config.Client = append(slices.Clone(r.config.Client), network(f.decide))
			r.send(r.right, 0, "a 2 r1", "junk")
			zombie := r.start()
			kafkatest.Await(t, "the freeze", f.frozen.Load)

			r.config = healthy
			heir := r.start()
			r.send(r.right, 0, "a 3 r2")
			r.settle(heir)
			f.thaw()
			kafkatest.Await(t, "both to be members", func() bool {
				groups, _ := r.Admin.DescribeGroups(t.Context(), r.config.Group)
				return groups[r.config.Group].State == "Stable" && len(groups[r.config.Group].Members) == 2
			})
			r.send(r.right, 0, "a 4 r3")
			r.settle(heir)
			heir.stop()

			r.send(r.right, 0, "a 5 r4")
			r.settle(zombie)
			zombie.stop()
			r.wantResults("l1 r1", "l1 r2", "l1 r3", "l1 r4")
			r.wantRejects("undecodable: junk")
		})
	}
}

// begin opens a transaction of another producer, with these records in it, and returns what ends it.
func (r *rig) begin(records ...*kgo.Record) (end func(kgo.TransactionEndTry)) {
	r.t.Helper()
	// Each has an id of its own, since a broker refuses one for a moment after its last transaction has ended.
	cl := r.Client(kgo.TransactionalID(r.Name(fmt.Sprint("other-", rand.Uint64()))), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	r.must(cl.BeginTransaction())
	r.must(cl.ProduceSync(r.t.Context(), records...).FirstErr())
	return func(how kgo.TransactionEndTry) { r.must(cl.EndTransaction(r.t.Context(), how)) }
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func TestInputsAreReadCommitted(t *testing.T) {
	r := newRig(t, 1)
	r.send(r.left, 0, "a 1 l1")
	r.begin(&kgo.Record{Topic: r.right, Value: []byte("a 2 aborted")})(kgo.TryAbort)
	r.begin(&kgo.Record{Topic: r.right, Value: []byte("a 2 committed")})(kgo.TryCommit)
	r.begin(&kgo.Record{Topic: r.right, Value: []byte("a 3 aborted")})(kgo.TryAbort)
	r.catchUp()
	r.wantResults("l1 committed")
	r.wantRejects()
}

// A reader of committed records sees nothing behind an open transaction, and must not take that for the end.
func TestARestoreReadsPastAnOpenTransaction(t *testing.T) {
	r := newRig(t, 1)
	w := r.start()
	w.awaitOwning(1)
	end := r.begin(&kgo.Record{Topic: r.config.Changelog, Key: []byte("stray"), Value: []byte("x")})
	r.send(r.left, 0, "a 1 l1")
	r.settle(w)
	w.stop()

	r.send(r.right, 0, "a 2 r1")
	w = r.start()
	w.await("the restore to begin", func(s kafkajoin.Stats) bool { return len(s.Partitions) == 1 })
	time.Sleep(500 * time.Millisecond)
	if s := w.Stats(); s.Restores != 0 {
		t.Fatalf("it restored without the state behind the transaction: %+v", s)
	}
	end(kgo.TryAbort)
	r.settle(w)
	w.stop()
	r.wantResults("l1 r1")
}

func TestCancellingEndsTheRunThoughTheBrokerIsGone(t *testing.T) {
	r := newRig(t, 1)
	var gone atomic.Bool
	r.config.CommitInterval = time.Minute
	r.config.Client = append(r.config.Client, network(func(kmsg.Key) fate {
		if gone.Load() {
			return requestLost
		}
		return delivered
	}))
	r.send(r.left, 0, "a 1 l1")
	r.send(r.right, 0, "a 2 r1")
	w := r.start()
	w.await("the result", func(s kafkajoin.Stats) bool { return len(s.Partitions) == 1 && s.Partitions[0].Join.Results == 1 })
	gone.Store(true)
	if s := w.stop(); s.Commits != 0 || s.Results != 0 {
		t.Errorf("it counts work that was not committed: %+v", s)
	}
}
