package kafkajoin_test

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamjoin/streamjoin/internal/testutil/kafkatest"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/window"
)

// paidOrders returns n orders a second apart, the payments of four in five, and the results of within(10).
func paidOrders(from, n int) (orders, payments, results []string) {
	for i := from; i < from+n; i++ {
		orders = append(orders, fmt.Sprintf("k%d %[1]d l%[1]d", i))
		if i%5 == 0 {
			results = append(results, fmt.Sprintf("l%d -", i))
			continue
		}
		payments, results = append(payments, fmt.Sprintf("k%d %d r%[1]d", i, i+3)), append(results, fmt.Sprintf("l%d r%[1]d", i))
	}
	return orders, payments, results
}

// murmur2 returns the partition of a key under Kafka's default partitioner.
func murmur2(key string, n int32) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: []byte(key)}, int(n)))
}

// place sends each record to the partition that a function chooses by its key.
func (r *rig) place(topic string, by func(key string, n int32) int32, values ...string) {
	n := r.partitionsOf(topic)
	var records []*kgo.Record
	for _, v := range values {
		key, _, _ := strings.Cut(v, " ")
		records = append(records, &kgo.Record{Topic: topic, Partition: by(key, n), Key: []byte(key), Value: []byte(v)})
	}
	r.Produce(records...)
}

func TestKeysMayLieAnywhere(t *testing.T) {
	t.Parallel()
	byOwnID := func(key string, n int32) int32 { return murmur2("payment "+key, n) }
	oneInEight := func(key string, n int32) int32 {
		if sum := crc32.ChecksumIEEE([]byte(key)); sum%8 == 0 {
			return int32(sum / 8 % uint32(n))
		}
		return murmur2(key, n)
	}
	for name, c := range map[string]struct {
		left, right, workers int
		by                   func(string, int32) int32
	}{
		"keyed well":                       {4, 4, 1, murmur2},
		"keyed well on many partitions":    {20, 20, 1, murmur2},
		"payments keyed by their own id":   {3, 3, 3, byOwnID},
		"one key in eight is placed oddly": {4, 4, 2, oneInEight},
		"unequal counts":                   {6, 3, 2, murmur2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPipelineRig(t, c.left, c.right)
			orders, payments, want := paidOrders(0, 200)
			r.place(r.left, murmur2, orders...)
			r.place(r.right, c.by, payments...)
			r.tickAll(1000, r.left, r.right)
			var workers []*running
			for range c.workers {
				workers = append(workers, r.start())
			}
			var results, forwarded int64
			kafkatest.Await(t, "all results", func() bool {
				results, forwarded = 0, 0
				for _, w := range workers {
					s := w.Stats()
					results, forwarded = results+s.Results, forwarded+s.Forwarded
				}
				return results >= 200
			})
			r.wantResults(want...)
			r.wantRejects()
			if (forwarded == 0) != strings.HasPrefix(name, "keyed well") {
				t.Errorf("%d events were forwarded", forwarded)
			}
			if tasks := r.partitionsOf(r.config.Changelog); tasks != int32(c.left) && tasks != 10 {
				t.Errorf("there are %d tasks", tasks)
			}
		})
	}
}

// twoJoins returns the sinks of a pipeline that pays orders, and then joins the paid ones, by their payments' names,
// with what was shipped. The unpaid ones go to a topic of their own.
func (r *rig) twoJoins(shipments, unpaid string) []kafkajoin.Outlet {
	byPayment := func(at join.At[string], result string) (string, window.Time) {
		_, payment, _ := strings.Cut(result, " ")
		return payment, at.Time
	}
	isPaid := func(result string) bool { return !strings.HasSuffix(result, "-") }
	status := join.Results(r.join, kafkajoin.From(decode, r.left), kafkajoin.From(decode, r.right), byPayment).Shared()
	shipped := join.Results(within(10, &join.Options{Name: "ship"}), status.Where(isPaid), kafkajoin.From(decode, shipments), byKey)
	return []kafkajoin.Outlet{
		kafkajoin.Write(shipped, kafkajoin.To(encode, r.out)),
		kafkajoin.Write(status.Where(func(s string) bool { return !isPaid(s) }), kafkajoin.To(encode, unpaid)),
	}
}

func (r *rig) startPipeline(sinks ...kafkajoin.Outlet) *running {
	r.t.Helper()
	w, err := kafkajoin.NewPipeline(r.config, sinks...)
	if err == nil && r.patience > 0 {
		w.SetPatience(r.patience)
	}
	return run(r.t, w, err)
}

func TestAHopMakesNothingLate(t *testing.T) {
	inBothModes(t, 1, func(t *testing.T, r *rig) {
		r.left, r.right = r.Topic("orders", 3), r.Topic("payments", 2)
		shipments, unpaid := r.Topic("shipments", 4), r.Topic("unpaid", 1)
		orders, payments, statuses := paidOrders(0, 1000)
		var shipped, want, wantUnpaid []string
		for i, status := range statuses {
			if i%5 == 0 {
				wantUnpaid = append(wantUnpaid, status)
			} else {
				shipped, want = append(shipped, fmt.Sprintf("r%d %d s", i, i+8)), append(want, status+" s")
			}
		}
		r.scatter(r.left, orders...)
		r.scatter(r.right, payments...)
		r.scatter(shipments, shipped...)
		r.tickAll(2000, r.left, r.right, shipments)
		s := r.finish(r.startPipeline(r.twoJoins(shipments, unpaid)...), 1000)
		r.wantResults(want...)
		r.wantRejects()
		r.out = unpaid
		r.wantResults(wantUnpaid...)
		counts := func(c kafkajoin.StageCounts) string {
			return fmt.Sprint(c.Name, c.Left.Accepted, c.Right.Accepted, c.Results)
		}
		if got := []string{counts(s.Stages[0]), counts(s.Stages[1])}; got[0] != r.left+"+"+r.right+"1000 800 1000" || got[1] != "ship800 800 800" {
			t.Errorf("the stages have %q", got)
		}
	})
}

func TestInputsMayGainPartitions(t *testing.T) {
	r := newPipelineRig(t, 2, 2)
	var want []string
	send := func(from int) {
		orders, payments, results := paidOrders(from, 100)
		r.scatter(r.right, payments...)
		r.scatter(r.left, orders...)
		r.tickAll(int64(from+150), r.left, r.right)
		want = append(want, results...)
	}
	send(0)
	w := r.start()
	w.await("the first results", func(s kafkajoin.Stats) bool { return s.Results == 100 })
	r.grow(5, r.right) // the records come before the worker has seen that
	send(200)
	r.finish(w, 200)
	r.grow(3, r.left)
	send(400)
	r.finish(r.start(), 100)
	r.wantResults(want...)
	r.wantRejects()
}

func TestTheOwnerRejectsARecordAsItWas(t *testing.T) {
	r := newPipelineRig(t, 2, 2)
	r.tickAll(100, r.left, r.right)
	w := r.start()
	w.await("the watermark", func(s kafkajoin.Stats) bool {
		return len(s.Partitions) == 2 && s.Partitions[murmur2("a", 2)].Join.Watermark == window.Unix(100)
	})
	elsewhere := 1 - murmur2("a", 2)
	r.Produce(&kgo.Record{Topic: r.left, Partition: elsewhere, Value: []byte("a 5 l1"), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}}})
	w.await("the verdict", func(s kafkajoin.Stats) bool { return s.Left.Late == 1 })
	r.wantRejects("late: a 5 l1")
	got := r.Read(r.config.Rejects)[0]
	if h := headers(got); got.Key != nil || h["trace"] != "7" || h["streamjoin-offset"] != "1" || h["streamjoin-partition"] != fmt.Sprint(elsewhere) {
		t.Errorf("the reject has the key %q and the headers %v", got.Key, h)
	}
}

func TestAResultThatTheNextJoinRefusesIsRejected(t *testing.T) {
	r := newPipelineRig(t, 1, 1)
	first := join.Results(r.join, kafkajoin.From(decode, r.left), kafkajoin.From(decode, r.right), byKey)
	second := join.Results(within(50, &join.Options{Name: "small", MaxKeys: 1}), first, kafkajoin.From(decode, r.right).Where(func(string) bool { return false }), byKey)
	r.send(r.left, 0, "a 1 l1", "b 2 l2")
	r.tickAll(20, r.left, r.right)
	r.finish(r.startPipeline(kafkajoin.Write(second, kafkajoin.To(encode, r.out))), 0)
	r.wantRejects(`overflow: "l2 -"`)
	if got := r.Read(r.config.Rejects)[0]; string(got.Key) != "b" || headers(got)["streamjoin-stage"] != "small" {
		t.Errorf("the reject has the key %q and the headers %v", got.Key, headers(got))
	}
}

func TestEachJoinNamesTheSourcePartitionThatHoldsItBack(t *testing.T) {
	r := newPipelineRig(t, 2, 4)
	r.patience = 300 * time.Millisecond
	shipments := r.Topic("shipments", 1)
	r.scatter(r.left, numbered("k%d 5 l", 40)...)
	r.tickAll(100, r.left, shipments)
	for _, p := range []int32{0, 1, 3} {
		r.send(r.right, p, "- 100 heartbeat")
	}
	sinks := r.twoJoins(shipments, r.Topic("unpaid", 1))
	for _, w := range []*running{r.startPipeline(sinks...), r.startPipeline(sinks...)} {
		w.await("the cause in every task", func(s kafkajoin.Stats) bool {
			named := len(s.Partitions) == 2
			for _, p := range s.Partitions {
				other := func(s kafkajoin.StageStats) bool { return s.HeldBy != r.right || s.HeldByPartition != 2 }
				named = named && len(p.Stages) == 2 && !slices.ContainsFunc(p.Stages, other)
			}
			h := w.Health()
			return named && h.Condition == kafkajoin.Held && strings.Contains(h.Reason, fmt.Sprintf("partition 2 of the topic %q", r.right))
		})
	}
	r.log.await("held", r.right)
}

func TestAnIdlePartitionFollowsThoseOfOtherTasks(t *testing.T) {
	r := newPipelineRig(t, 3, 2)
	r.config.IdleAfter = 200 * time.Millisecond
	r.send(r.left, 1, append(numbered("k%d 5 l", 20), "z 100 last")...)
	r.finish(r.start(), 20)
	r.wantResults(slices.Repeat([]string{"l -"}, 20)...)
}

func TestAChangedPipelineIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	type change struct {
		sinks []kafkajoin.Outlet
		want  string
	}
	one := func(r *rig, j *testJoin, left ...string) []kafkajoin.Outlet {
		results := join.Results(j, kafkajoin.From(decode, left...), kafkajoin.From(decode, r.right), byKey)
		return []kafkajoin.Outlet{kafkajoin.Write(results, kafkajoin.To(encode, r.out))}
	}
	for name, spoil := range map[string]func(*rig) change{
		"a join is added": func(r *rig) change {
			return change{r.twoJoins(r.Topic("more", 1), r.Topic("unpaid", 1)), `the join "ship" is new`}
		},
		"a join is renamed": func(r *rig) change {
			return change{one(r, within(10, &join.Options{Name: "paid"}), r.left), `the join "pay" is gone`}
		},
		"a topic is added": func(r *rig) change { return change{one(r, r.join, r.left, r.Topic("more", 1)), "and now reads"} },
		"there are more tasks": func(r *rig) change {
			r.config.Tasks = 3
			return change{one(r, r.join, r.left), "the group was made with 2"}
		},
		"it is called partitioned": func(r *rig) change {
			r.config.Partitioned = true
			return change{one(r, r.join, r.left), "its keys were forwarded"}
		},
		"the topic for forwarding is deleted": func(r *rig) change {
			r.deleteTopic(r.forwardTopic())
			return change{one(r, r.join, r.left), "is gone"}
		},
		"the topic for forwarding is left from an earlier group": func(r *rig) change {
			r.deleteGroup()
			r.deleteTopic(r.config.Changelog)
			r.Produce(&kgo.Record{Topic: r.forwardTopic(), Value: []byte{1, 7, 1}}) // as the last may have been purged
			return change{one(r, r.join, r.left), "rows of an earlier group"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPipelineRig(t, 2, 2)
			r.join = within(10, &join.Options{Name: "pay"})
			r.scatter(r.left, "a 1 l1")
			r.tickAll(100, r.left, r.right)
			r.finish(r.start(), 1)
			c := spoil(r)
			r.startPipeline(c.sinks...).fails(c.want)
		})
	}
}

func TestAGroupThatWasPartitionedStaysSo(t *testing.T) {
	r := newRig(t, 2)
	r.send(r.left, 1-murmur2("a", 2), "a 1 l1")
	r.catchUp()
	r.config.Partitioned = false
	r.send(r.right, 1-murmur2("a", 2), "a 2 r1")
	r.catchUp()
	r.wantResults("l1 r1")
}

// A hit is a key that is more than its record key.
type hit struct {
	ID   string
	Hour int
}

func (h hit) RecordKey() string { return h.ID }

// A Lookup never stores its stream's rows, so they may hold anything, whichever task reads them.
func TestARowThatCannotBeEncodedIsForwardedAsItsRecord(t *testing.T) {
	r := newPipelineRig(t, 2, 1)
	r.scatter(r.left, numbered("k%[1]d 5 l%[1]d", 20)...)
	type unregistered struct{ Name string }
	stream := kafkajoin.From(func(record *kgo.Record) (string, window.Time, any, error) {
		key, at, name, err := decode(record)
		return key, at, unregistered{name}, err
	}, r.left)
	j := join.Must(join.New(window.Lookup{}, join.Anti[string](func(_ join.At[string], l any) string { return fmt.Sprint(l) }), nil))
	worker, err := kafkajoin.New(j, stream, kafkajoin.From(decode, r.right), kafkajoin.To(encode, r.out), r.config)
	r.finish(run(t, worker, err), 0)
	r.wantResults(numbered("{l%d}", 20)...)
}

// fetchedBytes is a hook that counts the bytes of the records that are fetched.
type fetchedBytes struct{ atomic.Int64 }

func (n *fetchedBytes) OnFetchRecordBuffered(r *kgo.Record) { n.Add(int64(len(r.Value))) }

func TestAPausedPartitionIsFetchedAheadByItsBytes(t *testing.T) {
	r, fetched := newRig(t, 1), new(fetchedBytes)
	r.config.MaxHeld = 1 << 20
	r.config.Client = append(r.config.Client, kgo.WithHooks(fetched))
	plain := r.Client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	for i := range 100 {
		r.must(plain.ProduceSync(t.Context(), &kgo.Record{Topic: r.left, Value: fmt.Appendf(nil, "k%d %[1]d l %200000s", i, "")}).FirstErr())
	}
	r.decode = func(record *kgo.Record) (string, window.Time, string, error) {
		return decode(&kgo.Record{Value: record.Value[:min(len(record.Value), 20)]})
	}
	w := r.start()
	w.await("the pause", func(s kafkajoin.Stats) bool {
		return len(s.Partitions) == 1 && s.Left.Accepted > 0 && s.Partitions[0].Inputs[0].Paused
	})
	time.Sleep(500 * time.Millisecond)
	if n := fetched.Load(); n > 6<<20 {
		t.Errorf("%d bytes were fetched", n)
	}
	r.tickAll(1000, r.left, r.right)
	r.finish(w, 100)
}

func TestAKeyCanNameItsRecordKey(t *testing.T) {
	r := newPipelineRig(t, 4, 4)
	orders, payments, want := paidOrders(0, 50)
	r.place(r.left, murmur2, orders...)
	r.place(r.right, murmur2, payments...)
	r.tickAll(1000, r.left, r.right)
	decodeHit := func(record *kgo.Record) (hit, window.Time, string, error) {
		key, at, name, err := decode(record)
		return hit{key, 1}, at, name, err
	}
	j := join.Must(join.New(window.Interval{Upper: 10 * time.Second}, join.LeftOuter(func(_ join.At[hit], l string, r *string) string {
		return l + " " + *cmp.Or(r, new("-"))
	}), nil))
	output := kafkajoin.To(func(record *kgo.Record, _ join.At[hit], out string) error {
		return encode(record, join.At[string]{}, out)
	}, r.out)
	w, err := kafkajoin.New(j, kafkajoin.From(decodeHit, r.left), kafkajoin.From(decodeHit, r.right), output, r.config)
	if s := r.finish(run(t, w, err), 50); s.Forwarded != 0 {
		t.Errorf("%d events were forwarded", s.Forwarded)
	}
	r.wantResults(want...)
}

func TestStatusesStopWithTheInputAndWhatIsReadIsPurged(t *testing.T) {
	const tasks = 4
	r := newPipelineRig(t, tasks, tasks)
	r.config.CommitInterval = 200 * time.Millisecond
	orders, payments, _ := paidOrders(0, 100)
	r.scatter(r.left, orders...)
	r.scatter(r.right, payments...)
	r.tickAll(1000, r.left, r.right)
	w := r.start()
	var s kafkajoin.Stats
	var written int64
	w.await("the topic to be empty", func(now kafkajoin.Stats) bool {
		starts, _ := r.Admin.ListStartOffsets(t.Context(), r.forwardTopic())
		ends, _ := r.Admin.ListEndOffsets(t.Context(), r.forwardTopic())
		empty := now.Results == 100 && len(ends[r.forwardTopic()]) == tasks
		s, written = w.Stats(), 0
		for p, end := range ends[r.forwardTopic()] {
			empty, written = empty && starts[r.forwardTopic()][p].Offset == end.Offset, written+end.Offset
		}
		return empty
	})
	if most := s.Commits * (tasks - 1) * 2; written > most { // a frame and the end of its transaction
		t.Errorf("%d commits have taken %d offsets", s.Commits, written)
	}
	time.Sleep(5 * r.config.CommitInterval)
	if later := w.stop(); later.Commits != s.Commits {
		t.Errorf("with no input, the commits went from %d to %d", s.Commits, later.Commits)
	}
}

// The first worker loses its network with a transaction open in every partition of the topic for forwarding.
func TestADeadTasksOpenTransactionIsAbortedByItsSuccessor(t *testing.T) {
	r := newPipelineRig(t, 4, 4)
	r.config.SessionTimeout = time.Second
	healthy := r.config.Client
	var doomed, dead atomic.Bool
	r.config.Client = append(slices.Clone(healthy), network(func(key kmsg.Key) fate {
		if key == kmsg.EndTxn && doomed.Load() || dead.Load() {
			dead.Store(true)
			return requestLost
		}
		return delivered
	}))
	first := r.start()
	r.config.Client = healthy
	second := r.start()
	first.awaitOwning(2)
	second.awaitOwning(2)
	doomed.Store(true)
	orders, payments, want := paidOrders(0, 200)
	r.scatter(r.left, orders...)
	r.scatter(r.right, payments...)
	r.tickAll(1000, r.left, r.right)
	r.finish(second, 200)
	r.wantResults(want...)
	if !dead.Load() {
		t.Error("the first worker did not die")
	}
}

func TestAPauseHoldsBackNoStatus(t *testing.T) {
	r := newPipelineRig(t, 2, 2)
	r.config.MaxHeld = 50 << 10
	orders, payments, want := paidOrders(0, 3000)
	r.scatter(r.left, orders...)
	r.tickAll(5000, r.left)
	r.send(r.right, 0, "- 5000 heartbeat")
	w := r.start()
	w.await("both tasks to pause", func(s kafkajoin.Stats) bool {
		paused := func(p kafkajoin.PartitionStats) bool { return !p.Restoring && p.Inputs[0].Paused }
		return len(s.Partitions) == 2 && paused(s.Partitions[0]) && paused(s.Partitions[1])
	})
	r.send(r.right, 1, append(payments, "- 5000 heartbeat")...)
	r.finish(w, 3000)
	r.wantResults(want...)
}

func TestALongerWindowLowersAWatermarkThatWasSent(t *testing.T) {
	r := newPipelineRig(t, 3, 3)
	shipments, unpaid := r.Topic("shipments", 1), r.Topic("unpaid", 1)
	r.scatter(r.left, numbered("k%[1]d 95 l%[1]d", 9)...)
	r.tickAll(100, r.left, r.right)
	r.tickAll(1000, shipments)
	w := r.startPipeline(r.twoJoins(shipments, unpaid)...)
	w.await("the second join's watermark", func(s kafkajoin.Stats) bool {
		return len(s.Partitions) == 3 && !slices.ContainsFunc(s.Partitions, func(p kafkajoin.PartitionStats) bool { return p.Join.Watermark != window.Unix(90) })
	})
	r.finish(w, 0)

	r.join = within(60, nil) // its results' watermark is now at 40
	r.scatter(r.right, numbered("k%[1]d 150 r%[1]d", 9)...)
	r.tickAll(1000, r.left, r.right)
	r.finish(r.startPipeline(r.twoJoins(shipments, unpaid)...), 9)
	r.wantResults(numbered("l%[1]d r%[1]d -", 9)...)
	r.wantRejects()
}

// One task is slow to read, and the other would otherwise forward half of its whole backlog to it.
func TestAFastTaskDoesNotSwellASlowOnesState(t *testing.T) {
	r := newPipelineRig(t, 2, 1)
	const n, size = 4000, 8000 // 32 MB, of which a task may lead by 4
	padding := strings.Repeat("x", size)
	r.decode = func(record *kgo.Record) (string, window.Time, string, error) {
		if record.Partition == 1 && record.Offset%100 == 0 {
			time.Sleep(60 * time.Millisecond)
		}
		head, _, _ := strings.Cut(string(record.Value), "x")
		return decode(&kgo.Record{Value: []byte(head)})
	}
	for from := 0; from < n; from += 100 {
		for p := range int32(2) {
			var values []string
			for i := from; i < from+100; i++ {
				values = append(values, fmt.Sprintf("k%d.%d %[2]d l %s", p, i, padding[:size*int(1-p)]))
			}
			r.send(r.left, p, values...)
		}
	}
	r.tickAll(2*n, r.left, r.right)
	most := 0
	r.start().await("all results", func(s kafkajoin.Stats) bool {
		rows := 0
		for _, p := range s.Partitions {
			rows += p.Join.Rows
		}
		most = max(most, rows)
		return s.Results == 2*n
	})
	if most > 3*n/4 {
		t.Errorf("%d rows were held at once", most)
	}
}

func TestAPanicInALaterJoinNamesItsKey(t *testing.T) {
	r := newPipelineRig(t, 1, 1)
	rekey := func(at join.At[string], _ string) (string, window.Time) { return "second", at.Time }
	broken := join.Must(join.New(window.Interval{}, join.Anti[string](func(join.At[string], string) string { panic("no luck") }), &join.Options{Name: "broken"}))
	first := join.Results(r.join, kafkajoin.From(decode, r.left), kafkajoin.From(decode, r.right), rekey)
	r.send(r.left, 0, "a 1 l1")
	r.tickAll(100, r.left, r.right)
	second := join.Results(broken, first, kafkajoin.From(decode, r.right), byKey)
	r.startPipeline(kafkajoin.Write(second, kafkajoin.To(encode, r.out))).fails(`the join "broken", with the key second`, "no luck", "forward_test.go")
}
