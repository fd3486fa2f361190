package kafkajoin_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamjoin/streamjoin/internal/testutil/kafkatest"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/window"
)

// eagerCompaction are the settings of a topic that forgets its deletes at once.
func (r *rig) eagerCompaction() []string {
	settings := []string{"cleanup.policy=compact", "segment.ms=100", "delete.retention.ms=100"}
	if r.Fake == nil {
		settings = append(settings, "min.cleanable.dirty.ratio=0")
	}
	return settings
}

// compact has kfake compact its topics now. A real broker does so by itself.
func (r *rig) compact() {
	if r.Fake != nil {
		r.Fake.Compact()
	}
}

type throttleHook struct{ n atomic.Int64 }

func (h *throttleHook) OnBrokerThrottle(kgo.BrokerMetadata, time.Duration, bool) { h.n.Add(1) }

func TestARestoreGoesOnWhenItIsThrottled(t *testing.T) {
	r := newRig(t, 1)
	for i := range 12 {
		var row strings.Builder
		for row.Len() < 400_000 {
			row.WriteString(rand.Text())
		}
		r.send(r.left, 0, fmt.Sprint("k", i, " 1 ", row.String()))
	}
	r.catchUp()

	client, throttled := r.Name("client"), new(throttleHook)
	r.config.Client = append(r.config.Client, kgo.ClientID(client), kgo.WithHooks(throttled))
	if r.Fake != nil {
		fetches := 0
		r.Fake.ControlKey(kmsg.Fetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			r.Fake.KeepControl()
			fetches++
			resp := req.ResponseKind().(*kmsg.FetchResponse)
			resp.ThrottleMillis = 10
			return resp, nil, fetches%2 == 0
		})
	} else {
		_, err := r.Admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
			Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &client}},
			Ops:    []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: 350_000}},
		}})
		r.must(err)
	}
	w := r.start()
	s := w.await("the restore", func(s kafkajoin.Stats) bool { return s.Restores+s.Retries > 0 })
	w.stop()
	if s.Retries > 0 || throttled.n.Load() == 0 {
		t.Errorf("it was throttled %d times, and failed with %v", throttled.n.Load(), s.LastError)
	}
}

func TestTheChangelogHasTheInputsReplicasAndForgetsDeletesSoon(t *testing.T) {
	t.Parallel()
	r := newSerialRig(t, 2, kfake.NumBrokers(3))
	if r.Fake != nil { // its default is three
		for _, topic := range []*string{&r.left, &r.right} {
			*topic += "-twice"
			_, err := r.Admin.CreateTopic(t.Context(), 2, 2, nil, *topic)
			r.must(err)
		}
	}
	r.makeState()
	m, err := r.Admin.Metadata(t.Context(), r.left, r.config.Changelog)
	r.must(err)
	if got, want := m.Topics[r.config.Changelog].Partitions.NumReplicas(), m.Topics[r.left].Partitions.NumReplicas(); got != want {
		t.Errorf("the changelog has %d replicas, and the input %d", got, want)
	}
	r.wantSettings(r.config.Changelog, "segment.ms=600000", "delete.retention.ms=1200000")
}

func TestAChangelogKeepsTheSettingsThatSomebodyChose(t *testing.T) {
	r := newRig(t, 1)
	settings := []string{"cleanup.policy=compact", "segment.bytes=67108864", "segment.ms=3600000", "delete.retention.ms=7200000"}
	r.Topic("changelog", 1, settings...)
	r.makeState()
	r.wantSettings(r.config.Changelog, settings...)
}

func (r *rig) deleteRecords(topic string, before int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, before, -1)
	kafkatest.Await(r.t, "the deletion of records", func() bool {
		deleted, err := r.Admin.DeleteRecords(r.t.Context(), offsets)
		return errors.Join(err, deleted.Error()) == nil
	})
}

func (r *rig) setPolicy(topic, policy string) {
	_, err := r.Admin.AlterTopicConfigs(r.t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: &policy}}, topic)
	r.must(err)
	r.wantSettings(topic, "cleanup.policy="+policy)
}

func TestTheStoreIsKeptWhenTheChangelogHasLostState(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*rig) string{
		"all": func(r *rig) string {
			r.deleteTopic(r.config.Changelog)
			return "does not hold the state"
		},
		"its start": func(r *rig) string {
			records := r.Read(r.config.Changelog)
			r.config.Dir = kafkajoin.Directory{}
			r.send(r.left, 0, "b 1 l2")
			r.catchUp()
			r.setPolicy(r.config.Changelog, "delete")
			r.deleteRecords(r.config.Changelog, records[len(records)-1].Offset+2)
			r.setPolicy(r.config.Changelog, "compact")
			return "first records were deleted"
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, root := newRig(t, 1), t.TempDir()
			r.config.Dir = onDisk(root)
			r.makeState()
			commit := filepath.Join(root, r.config.Changelog, "0", "COMMIT")
			before, err := os.ReadFile(commit)
			r.must(err)
			want := lose(r)
			r.config.Dir = onDisk(root)
			r.start().fails(want)
			if after, err := os.ReadFile(commit); !slices.Equal(before, after) {
				t.Errorf("the store has changed: %v", err)
			}
		})
	}
}

func TestADamagedStoreIsBuiltAgain(t *testing.T) {
	t.Parallel()
	for _, files := range []string{"COMMIT", "table-*"} {
		t.Run(files, func(t *testing.T) {
			r, root := newRig(t, 1), t.TempDir()
			r.config.Dir = onDisk(root)
			r.send(r.left, 0, numbered("k%[1]d 1 l%[1]d", 300)...)
			r.catchUp()
			r.tick(0, 2)
			r.catchUp()
			paths, _ := filepath.Glob(filepath.Join(root, r.config.Changelog, "0", files))
			for _, path := range paths {
				data, err := os.ReadFile(path)
				r.must(err)
				data[len(data)/3] ^= 1
				r.must(os.WriteFile(path, data, 0o666))
			}
			r.tick(0, 100)
			r.catchUp()
			r.wantResults(r.nestedLoop(10)...)
			r.log.await("built again")
		})
	}
}

// Compaction drops a value that the restore has read, and then its tombstone, which the restore has yet to read.
func TestARestoreThatOutlastsTheTombstonesStartsAgain(t *testing.T) {
	r := newRig(t, 1)
	if r.Fake == nil {
		t.Skip("only kfake compacts on demand")
	}
	r.Topic("changelog", 1, "cleanup.policy=compact", "delete.retention.ms=1")
	r.config.Client = append(r.config.Client, kgo.ProducerBatchCompression(kgo.NoCompression()))
	r.send(r.left, 0, "a 1 gone", "b 100 kept")
	r.catchUp()
	r.send(r.left, 0, numbered("k%d 100 "+strings.Repeat("x", 100_000), 15)...)
	r.catchUp()
	r.tick(0, 100)
	r.catchUp()
	r.tick(0, 101)
	r.catchUp()

	var fetches atomic.Int64
	r.config.Dir = onDisk(t.TempDir())
	r.config.Client = append(r.config.Client, network(func(key kmsg.Key) fate {
		if key == kmsg.Fetch && fetches.Add(1) == 2 {
			r.compact()
		}
		return delivered
	}))
	w := r.start()
	s := w.awaitOwning(1)
	w.stop()
	if wantError(t, s.LastError, "outlasted delete.retention.ms"); s.Partitions[0].Join.Keys != 16 {
		t.Errorf("it restored %d keys", s.Partitions[0].Join.Keys)
	}
}

func TestATableThatMayHaveForgottenDeletesIsRefused(t *testing.T) {
	r := newRig(t, 1)
	r.right = r.Topic("table", 1, r.eagerCompaction()...)
	put := func(key string, value []byte) { r.Produce(&kgo.Record{Topic: r.right, Key: []byte(key), Value: value}) }
	rule, opts := tableRule().Deletes(isNil), &join.Options{FollowStream: true}
	put("kept", []byte("v"))
	put("a", []byte("v"))
	r.catchUpWithTable(rule, opts, window.Forever)
	time.Sleep(100 * time.Millisecond)
	put("b", []byte("v"))
	r.catchUpWithTable(rule, opts, window.Forever) // a long stop does no harm if no record is missing

	put("a", nil)
	kafkatest.Await(t, "the tombstone to go", func() bool {
		put("b", []byte("v"))
		r.compact()
		return !slices.ContainsFunc(r.Read(r.right), func(record *kgo.Record) bool { return string(record.Key) == "a" })
	})
	r.startWithTable(rule, opts, window.Forever).fails(r.right, "delete.retention.ms=100", "new group")
}

func TestATableThatForgetsDeletesUnderARunningTaskIsRefused(t *testing.T) {
	r := newRig(t, 1)
	r.right, r.patience = r.Topic("table", 1, r.eagerCompaction()...), 300*time.Millisecond
	put := func(key string, value []byte) { r.Produce(&kgo.Record{Topic: r.right, Key: []byte(key), Value: value}) }
	var cutOff atomic.Bool
	r.config.Client = append(r.config.Client, network(func(key kmsg.Key) fate {
		for key == kmsg.Fetch && cutOff.Load() {
			time.Sleep(time.Millisecond)
		}
		return delivered
	}))
	put("kept", []byte("v"))
	put("a", []byte("v"))
	w := r.startWithTable(tableRule().Deletes(isNil), &join.Options{FollowStream: true}, window.Forever)
	r.settle(w)
	cutOff.Store(true)
	time.Sleep(time.Second) // for the fetch that is under way
	put("a", nil)
	kafkatest.Await(t, "the tombstone to go", func() bool {
		put("b", []byte("v"))
		r.compact()
		return !slices.ContainsFunc(r.Read(r.right), func(record *kgo.Record) bool { return string(record.Key) == "a" })
	})
	cutOff.Store(false)
	w.fails(r.right, "delete.retention.ms=100", "new group")
}

func TestAVersionWithNoTimestampIsRejected(t *testing.T) {
	r := newTableRig(t)
	r.version("a", 10, []byte("v1"))
	for _, value := range [][]byte{[]byte("v2"), nil} {
		r.Produce(&kgo.Record{Topic: r.right, Key: []byte("a"), Value: value, Timestamp: time.UnixMilli(-1)})
	}
	r.catchUpWithTable(tableRule().Deletes(isNil), nil, 0)
	r.wantRejects("undecodable: v2", "undecodable: ")
	wantError(t, errors.New(headers(r.Read(r.config.Rejects)[0])["streamjoin-error"]), "timestamp", "-1")
}

func TestARecordWithNoTimestampCountsIfItsTimeIsInItsValue(t *testing.T) {
	r := newRig(t, 1)
	r.Produce(&kgo.Record{Topic: r.left, Value: []byte("a 0 l1"), Timestamp: time.UnixMilli(-1)})
	r.send(r.right, 0, "a 1 r1")
	r.catchUp()
	r.wantResults("l1 r1")
}

func TestAConsumerOfTheNewerProtocolCannotTakeTheGroup(t *testing.T) {
	r := newRig(t, 1)
	w := r.start()
	w.awaitOwning(1)
	groups, err := r.Admin.DescribeGroups(t.Context(), r.config.Group)
	r.must(err)
	if a, ok := groups[r.config.Group].Members[0].Assigned.AsConsumer(); !ok || len(a.UserData) == 0 {
		t.Errorf("the assignment %+v has no user data", a)
	}
	if r.Fake == nil {
		req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
		req.Group, req.MemberID, req.RebalanceTimeoutMillis = r.config.Group, "AAAAAAAAAAAAAAAAAAAAAw", 1000
		req.SubscribedTopicNames, req.Topics = []string{r.left}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		resp, err := req.RequestWith(t.Context(), r.Client())
		r.must(err)
		if resp.ErrorMessage == nil || !strings.Contains(*resp.ErrorMessage, "custom assignor") {
			t.Errorf("the broker answers the stranger with %+v", resp)
		}
	}
	w.stop()
}

func TestOffsetsThatWereMovedForwardAreCountedAndLogged(t *testing.T) {
	r := newRig(t, 1)
	r.makeState()
	r.send(r.left, 0, "a 2 l2", "a 3 l3")
	r.moveGroup(3, r.left)
	w := r.start()
	w.await("the count", func(s kafkajoin.Stats) bool { return s.SkippedOffsets == 2 })
	w.stop()
	r.log.await("moved forward", r.left, "from=1 to=3")
	if s := r.catchUp(); s.SkippedOffsets != 0 {
		t.Errorf("it counted %d again", s.SkippedOffsets)
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func TestRecordsThatAreDeletedJustBeforeTheyAreFetchedStopTheRun(t *testing.T) {
	r := newRig(t, 1)
	r.makeState()
	r.send(r.left, 0, "a 2 deleted")
	r.send(r.left, 0, "a 3 l3")
	var restored sync.Once
	r.config.Logger = slog.New(slog.NewTextHandler(writerFunc(func(line []byte) {
		if bytes.Contains(line, []byte("msg=restored")) {
			restored.Do(func() { r.deleteRecords(r.left, 2) })
		}
	}), nil))
	r.start().fails(r.left, "does not have the offset 1")
}

func TestAGroupPastTheEndOfAnInputIsRefused(t *testing.T) {
	r := newRig(t, 1)
	r.makeState()
	r.moveGroup(5, r.left)
	r.start().fails(r.left, "ends at offset 1")
}

func TestADeliveryTimeoutDoesNotCountFromAResultsTimestamp(t *testing.T) {
	r := newRig(t, 1)
	r.config.Client = append(r.config.Client, kgo.RecordDeliveryTimeout(time.Minute))
	r.encode = func(record *kgo.Record, at join.At[string], out string) error {
		record.Timestamp = time.Now().Add(-time.Hour)
		return encode(record, at, out)
	}
	r.send(r.left, 0, "a 1 l1")
	r.send(r.right, 0, "a 1 r1")
	w := r.start()
	s := w.await("the result", func(s kafkajoin.Stats) bool { return s.Results+s.Retries > 0 })
	if w.stop(); s.Results != 1 {
		t.Error(s.LastError)
	}
}
