package kafkajoin_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/testutil/kafkatest"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/window"
)

func TestStateAndOffsetsOutliveARestart(t *testing.T) {
	inBothModes(t, 2, func(_ *testing.T, r *rig) {
		r.send(r.left, 0, "a 10 l1", "b 11 l2")
		r.send(r.left, 1, "c 10 l3", "junk")
		r.send(r.right, 0, "a 12 r1")
		r.catchUp()
		r.wantResults("l1 r1")

		r.send(r.right, 1, "c 15 r2")
		r.tick(0, 100)
		r.tick(1, 100)
		r.catchUp()
		r.wantResults("l1 r1", "l2 -", "l3 r2")

		r.send(r.left, 0, "a 99 l4")
		r.catchUp()
		r.wantResults("l1 r1", "l2 -", "l3 r2")
		r.wantRejects("undecodable: junk", "late: a 99 l4")
	})
}

func TestCancellingCommitsAndLeavesTheGroup(t *testing.T) {
	r := newRig(t, 1)
	r.config.CommitInterval, r.config.SessionTimeout = 5*time.Minute, 5*time.Minute
	r.send(r.left, 0, "a 10 l1", "- 11 heartbeat")
	r.send(r.right, 0, "a 12 r1")
	w := r.start()
	s := w.await("all records", func(s kafkajoin.Stats) bool {
		return len(s.Partitions) == 1 && s.Partitions[0].Join.Results == 1 && s.Partitions[0].Inputs[0].Offset == 2
	})
	want := []kafkajoin.InputStats{{Topic: r.left, Offset: 2, Watermark: window.Unix(11)}, {Topic: r.right, Offset: 1, Watermark: window.Unix(12)}}
	if diff := cmp.Diff(want, s.Partitions[0].Inputs); diff != "" || s.Commits != 0 {
		t.Errorf("%d commits; inputs (-want +got):\n%s", s.Commits, diff)
	}

	s = w.stop()
	if s.Commits != 1 || s.Results != 1 || s.Left.Accepted != 1 || s.Left.Skipped != 1 || s.Restores != 1 || s.ChangelogBytes == 0 || len(s.Partitions) != 0 {
		t.Errorf("the figures are %+v", s)
	}
	r.wantResults("l1 r1")
	kafkatest.Await(t, "an empty group with no lag", func() bool {
		groups, err := r.Admin.DescribeGroups(t.Context(), r.config.Group)
		return err == nil && len(groups[r.config.Group].Members) == 0 && r.Lag(r.config.Group, r.left, r.right) == 0
	})
	wantError(t, w.Run(t.Context()), "twice")
}

func TestASecondWorkerTakesWholePartitionNumbers(t *testing.T) {
	r := newRig(t, 4)
	r.config.CommitInterval = 5 * time.Minute // so only the handover commits
	var want []string
	for p := range int32(4) {
		r.send(r.left, p, fmt.Sprintf("k%d 1 l%[1]d", p))
		want = append(want, fmt.Sprintf("l%d r%[1]d", p))
	}
	first := r.start()
	first.await("all records", func(s kafkajoin.Stats) bool {
		return len(s.Partitions) == 4 && !slices.ContainsFunc(s.Partitions, func(p kafkajoin.PartitionStats) bool { return p.Join.Rows == 0 })
	})
	r.config.CommitInterval = 50 * time.Millisecond
	second := r.start()
	second.awaitOwning(2)
	if s := first.awaitOwning(2); s.Restores != 4 || s.Commits != 2 {
		t.Errorf("the first should commit what it gives up and keep the rest, and has %+v", s)
	}
	groups, err := r.Admin.DescribeGroups(t.Context(), r.config.Group)
	r.must(err)
	for _, member := range groups[r.config.Group].Members {
		a, ok := member.Assigned.AsConsumer()
		if !ok || len(a.Topics) != 2 || !slices.Equal(a.Topics[0].Partitions, a.Topics[1].Partitions) {
			t.Errorf("a member has %+v", a)
		}
	}
	for p := range int32(4) {
		r.send(r.right, p, fmt.Sprintf("k%d 2 r%[1]d", p))
	}
	first.stop()
	r.settle(second)
	second.stop()
	r.wantResults(want...)
}

func TestANewJoinStartsWhereItsGroupWasPut(t *testing.T) {
	r := newRig(t, 1)
	r.send(r.left, 0, "a 1 l1", "a 2 l2")
	r.send(r.right, 0, "a 3 r1")
	r.moveGroup(1, r.left)
	r.catchUp()
	r.wantResults("l2 r1")
}

func TestAJoinGoesOnWhenItsGroupHasExpired(t *testing.T) {
	r := newRig(t, 1)
	r.send(r.left, 0, "a 1 l1")
	r.send(r.right, 0, "a 2 r1")
	r.catchUp()
	r.deleteGroup()
	r.send(r.right, 0, "a 3 r2")
	r.catchUp()
	r.wantResults("l1 r1", "l1 r2")
}

func TestASideHasSeveralTopicsAndATopicFeedsBothSides(t *testing.T) {
	r := newRig(t, 1)
	both := r.Topic("both", 1)
	r.send(r.left, 0, "a 1 l1")
	r.send(both, 0, "a 2 b1")
	r.send(r.right, 0, "a 3 r1")
	worker, err := kafkajoin.New(r.join, kafkajoin.From(decode, r.left, both), kafkajoin.From(decode, both, r.right), kafkajoin.To(encode, r.out), r.config)
	w := run(t, worker, err)
	w.await("the results", func(s kafkajoin.Stats) bool { return s.Results == 4 })
	w.stop()
	r.wantResults("l1 b1", "l1 r1", "b1 b1", "b1 r1")
}

type countingHook struct{ fetched, produced atomic.Int64 }

func (h *countingHook) OnFetchRecordBuffered(*kgo.Record)   { h.fetched.Add(1) }
func (h *countingHook) OnProduceRecordBuffered(*kgo.Record) { h.produced.Add(1) }

func TestTheUsersOptionsAndRecordsPassThrough(t *testing.T) {
	r := newRig(t, 1)
	r.out = r.Topic("wide", 3)
	hook, shared := new(countingHook), append(make([]byte, 0, 100), "shared"...)
	r.config.Client = []kgo.Opt{
		kgo.SeedBrokers(r.Addrs...), kgo.WithHooks(hook), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.FetchIsolationLevel(kgo.ReadUncommitted()), // which the Worker overrides
	}
	r.config.Brokers = nil
	r.encode = func(record *kgo.Record, at join.At[string], out string) error {
		record.Value, record.Partition, record.Timestamp = shared, 2, at.Time.UTC()
		if out == "l1 r2" {
			record.Value = nil
		}
		record.Headers = []kgo.RecordHeader{{Key: "pair", Value: []byte(out)}}
		return nil
	}
	r.send(r.left, 0, "a 1 l1")
	r.begin(&kgo.Record{Topic: r.right, Value: []byte("a 2 aborted")})(kgo.TryAbort)
	r.send(r.right, 0, "a 2 r1", "a 3 r2")
	r.catchUp()
	var got []string
	for _, record := range r.Read(r.out) {
		got = append(got, fmt.Sprintf("%d %d %s %s %v %v", record.Partition, record.Timestamp.Unix(), headers(record)["pair"], record.Value, record.Key == nil, record.Value == nil))
	}
	sameSet(t, "results", got, []string{"2 2 l1 r1 shared true false", "2 3 l1 r2  true true"})
	if hook.fetched.Load() < 3 || hook.produced.Load() < 2 {
		t.Errorf("the hook saw %d fetched and %d produced", hook.fetched.Load(), hook.produced.Load())
	}
}
