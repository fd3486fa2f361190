package kafkajoin_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

func TestEachPartitionHasItsWatermarkAndNothingIsIdleByDefault(t *testing.T) {
	r := newRig(t, 2)
	r.config.Disorder = 5 * time.Second
	r.send(r.left, 0, "a 10 l1", "a 100 l2", "b 95 l3", "b 94 l4", "- 96 heartbeat")
	r.send(r.right, 0, "c 200 r1")
	r.send(r.left, 1, "d 10 l5", "d 500 l6")
	w := r.start()
	r.settle(w)
	time.Sleep(1500 * time.Millisecond) // the worker looks at its quiet topics each second
	s := w.awaitOwning(2)
	for p, want := range []struct {
		watermark window.Time
		heldBy    string
	}{{window.Unix(95), r.left}, {window.Min, r.right}} {
		if got := s.Partitions[p]; got.Join.Watermark != want.watermark || got.HeldBy != want.heldBy {
			t.Errorf("partition %d has %+v, and should have %+v", p, got, want)
		}
	}
	w.stop()
	r.wantResults("l1 -")
	r.wantRejects("late: b 94 l4")
}

func TestATopicsWatermarkOutlivesARestart(t *testing.T) {
	r := newRig(t, 1)
	r.send(r.left, 0, "a 10 l1", "b 100 l2")
	r.catchUp()
	r.send(r.right, 0, "- 200 heartbeat")
	r.catchUp()
	r.wantResults("l1 -")
}

func TestEachSideHasItsDisorder(t *testing.T) {
	r := newRig(t, 1)
	r.config.Disorder = time.Second
	r.send(r.left, 0, "a 50 l1", "b 49 l2", "c 48 l3", "- 200 heartbeat")
	r.send(r.right, 0, "d 80 r0", "a 50 r1", "b 49 r2", "- 200 heartbeat")
	worker, err := kafkajoin.New(r.join, kafkajoin.From(decode, r.left), kafkajoin.From(decode, r.right).Disorder(30*time.Second), kafkajoin.To(encode, r.out), r.config)
	w := run(t, worker, err)
	r.settle(w)
	w.stop()
	r.wantResults("l1 r1", "l2 -")
	r.wantRejects("late: c 48 l3", "late: b 49 r2")
}

func TestAWildTimeMakesNothingLate(t *testing.T) {
	t.Parallel()
	for name, wild := range map[string]int64{"past the clock": time.Now().Unix() + 3600, "past the filter's guard": 100_000} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			if wild == 100_000 {
				r.join = within(10, &join.Options{Filter: watermark.FutureGuard(watermark.Strict(0), 30*time.Second)})
			}
			r.tick(0, 0)
			// One batch spans more than the guard allows, so the watermark must keep up within it.
			r.send(r.left, 0, "a 1 l1", fmt.Sprint("a ", wild, " l2"), "b 20 l3", "c 40 l4", "d 60 l5")
			r.send(r.right, 0, fmt.Sprint("a ", wild, " r1"), "a 2 r2", "b 20 r3", "c 40 r4", "d 60 r5")
			r.catchUp()
			r.wantResults("l1 r2", "l3 r3", "l4 r4", "l5 r5")
			r.wantRejects(fmt.Sprint("future: a ", wild, " l2"), fmt.Sprint("future: a ", wild, " r1"))
		})
	}
}

func TestALimitOnKeysDoesNotDependOnBatches(t *testing.T) {
	r := newRig(t, 1)
	r.join = within(10, &join.Options{MaxKeys: 2})
	r.send(r.right, 0, "- 1000 heartbeat")
	r.send(r.left, 0, "a 0 l1", "b 20 l2", "c 40 l3", "d 60 l4", "e 60 l5", "f 60 l6")
	r.catchUp()
	r.wantRejects("overflow: f 60 l6")
}

func TestAnIdleTopicDoesNotHoldTheWatermark(t *testing.T) {
	r := newRig(t, 1)
	r.config.IdleAfter = 100 * time.Millisecond
	r.send(r.left, 0, "a 10 l1", "b 100 l2")
	w := r.start()
	w.await("a result", func(s kafkajoin.Stats) bool { return s.Results == 1 })
	s := w.await("both to be idle", func(s kafkajoin.Stats) bool { return s.Partitions[0].HeldBy == "" })
	if p := s.Partitions[0]; p.Join.Watermark != window.Unix(100) || !p.Inputs[0].Idle || !p.Inputs[1].Idle {
		t.Errorf("time should stand still at 100 s, and the partition has %+v", p)
	}
	r.send(r.right, 0, "a 11 r1", "b 101 r2")
	r.settle(w)
	w.stop()
	r.wantResults("l1 -", "l2 r2")
	r.wantRejects("late: a 11 r1")
}

// slowTopic is a hook that delays a topic's fetched records, as a slow broker would.
type slowTopic struct {
	name  string
	delay time.Duration
}

func (s slowTopic) OnFetchBatchRead(_ kgo.BrokerMetadata, topic string, _ int32, _ kgo.FetchBatchMetrics) {
	if topic == s.name {
		time.Sleep(s.delay)
	}
}

func TestATopicThatIsSlowToAnswerIsNotIdle(t *testing.T) {
	r := newRig(t, 1)
	r.config.IdleAfter = 200 * time.Millisecond
	r.config.Client = append(r.config.Client, kgo.WithHooks(slowTopic{r.right, time.Second}))
	r.send(r.left, 0, "- 1 heartbeat") // silence counts only after a first record
	w := r.start()
	w.await("both to be idle", func(s kafkajoin.Stats) bool {
		return len(s.Partitions) == 1 && !s.Partitions[0].Restoring && s.Partitions[0].HeldBy == ""
	})
	r.send(r.right, 0, "a 11 r1")
	r.send(r.left, 0, "a 10 l1", "b 100 l2")
	r.settle(w)
	w.stop()
	r.wantResults("l1 r1")
	r.wantRejects()
}

func TestATopicWithAnOpenTransactionIsNotIdle(t *testing.T) {
	r := newRig(t, 1)
	r.config.IdleAfter = 50 * time.Millisecond
	end := r.begin(&kgo.Record{Topic: r.right, Value: []byte("a 11 r1")})
	r.send(r.left, 0, "a 10 l1", "b 100 l2")
	w := r.start()
	w.await("the left topic to be idle", func(s kafkajoin.Stats) bool { return s.Left.Accepted == 2 && s.Partitions[0].Inputs[0].Idle })
	end(kgo.TryCommit)
	r.settle(w)
	w.stop()
	r.wantResults("l1 r1")
	r.wantRejects()
}

func TestSpansCloseByTheClock(t *testing.T) {
	r := newRig(t, 1)
	r.config.IdleAfter, r.config.FollowClock = 50*time.Millisecond, true
	r.config.Disorder = 5 * time.Minute
	r.send(r.left, 0, fmt.Sprint("a ", time.Now().Unix()-309, " l1"), fmt.Sprint("b ", time.Now().Unix()-60, " l2"))
	w := r.start()
	w.await("a result", func(s kafkajoin.Stats) bool { return s.Results == 1 })
	w.stop()
	r.wantResults("l1 -") // l2 is still within the disorder of the clock
}

func TestASideThatRunsAheadIsPausedByItsBytes(t *testing.T) {
	r := newRig(t, 1)
	const n = 15_000
	r.config.MaxHeld = 1 << 20
	var rows atomic.Int64 // the most that left was ahead of right
	var ahead int64
	r.decode = func(record *kgo.Record) (string, window.Time, string, error) {
		if record.Topic == r.left {
			ahead++
		} else {
			ahead--
		}
		rows.Store(max(rows.Load(), ahead))
		return decode(record)
	}
	r.send(r.left, 0, numbered("k%[1]d %[1]d00 l", n)...)

	// With nothing on the right, it takes only what it may hold.
	r.config.CommitInterval = time.Minute
	r.config.Client = append(r.config.Client, kgo.WithHooks(slowTopic{r.right, 100 * time.Millisecond}))
	w := r.start()
	s := w.await("the pause", func(s kafkajoin.Stats) bool {
		return len(s.Partitions) == 1 && s.Partitions[0].Join.Rows >= 8000 && s.Partitions[0].Inputs[0].Paused
	})
	if p := s.Partitions[0]; p.Join.Rows > 9500 || p.HeldBy != r.right || p.Inputs[0].Lag != int64(n-p.Join.Rows) {
		t.Errorf("the partition has %+v", p)
	}
	r.send(r.right, 0, numbered("k%[1]d %[1]d00 r", n)...)
	w.await("all results", func(s kafkajoin.Stats) bool { return s.Partitions[0].Join.Results == n })
	w.stop()

	// In a replay the sides keep step, though the right one is slow to answer.
	rows.Store(0)
	r.config.Group, r.config.Changelog, r.out = r.Name("replay"), "", r.Topic("replayed", 1)
	w = r.start()
	w.await("all results", func(s kafkajoin.Stats) bool { return len(s.Partitions) == 1 && s.Partitions[0].Join.Results == n })
	w.stop()
	if rows.Load() > 20 { // each side decodes a few records ahead
		t.Errorf("the left side was %d rows ahead", rows.Load())
	}
	r.wantResults(slices.Repeat([]string{"l r"}, n)...)
	r.wantRejects()
}

func TestAQuietTopicPausesNoRowsThatFit(t *testing.T) {
	r := newRig(t, 1)
	const n = 13_000
	r.join = join.Must(join.New(window.Interval{Lower: -24 * time.Hour},
		join.Inner(func(_ join.At[string], l, r string) string { return l + " " + r }), nil))
	r.send(r.right, 0, "k 0 r")
	r.send(r.left, 0, numbered("k %d l", n)...)
	if s := r.catchUp(); s.Results != n {
		t.Errorf("there are %d results", s.Results)
	}
}

func TestAStrayRecordMakesNothingLate(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]int64{"live": time.Now().Unix() - 120, "in a replay": 1000} {
		for _, strays := range []int{1, 3} {
			t.Run(fmt.Sprint(name, " ", strays), func(t *testing.T) {
				r := newRig(t, 1)
				r.config.Disorder = time.Second
				var orders, payments, want []string
				for i := range int64(40) {
					if i == 10 {
						payments = append(payments, slices.Repeat([]string{fmt.Sprint("stray ", start+420, " x")}, strays)...)
					}
					orders, want = append(orders, fmt.Sprintf("k%d %d l%[1]d", i, start+3*i)), append(want, fmt.Sprintf("l%d r%[1]d", i))
					payments = append(payments, fmt.Sprintf("k%d %d r%[1]d", i, start+3*i+1))
				}
				r.send(r.left, 0, orders...)
				r.send(r.right, 0, payments...)
				r.catchUp()
				r.wantResults(want...)
				r.wantRejects()
			})
		}
	}
}

func TestTheLastRecordCountsAsFarAsTheClock(t *testing.T) {
	r := newRig(t, 1)
	now := time.Now().Unix()
	r.send(r.left, 0, fmt.Sprint("a ", now-60, " l1"), fmt.Sprint("b ", now+120, " l2"))
	r.tick(0, now+300)
	r.catchUp()
	r.send(r.right, 0, fmt.Sprint("b ", now+121, " r2"))
	r.catchUp()
	r.wantResults("l1 -", "l2 r2")
}

func TestTheClockWaitsForAFirstRecord(t *testing.T) {
	r := newRig(t, 1)
	r.config.IdleAfter, r.config.FollowClock = 2*time.Second, true
	w := r.start()
	w.awaitOwning(1)
	time.Sleep(r.config.IdleAfter + time.Second)
	start := time.Now().Unix() - 300
	r.send(r.left, 0, fmt.Sprint("a ", start, " l1"), fmt.Sprint("b ", start+200, " l2"))
	r.send(r.right, 0, fmt.Sprint("a ", start+1, " r1"))
	w.await("the clock to close the last span", func(s kafkajoin.Stats) bool { return s.Results == 2 })
	r.wantResults("l1 r1", "l2 -")
	r.wantRejects()
}

func TestTheWindowChangesBetweenRuns(t *testing.T) {
	inBothModes(t, 1, func(_ *testing.T, r *rig) {
		r.join = within(100, nil)
		r.send(r.left, 0, "a 10 l1", "b 45 l2")
		r.tick(0, 50)
		r.catchUp()
		r.wantResults()

		// A shorter window closes what is now due, with no new record.
		r.join = within(10, nil)
		w := r.start()
		w.await("a result", func(s kafkajoin.Stats) bool { return s.Results == 1 })
		w.stop()

		r.join = within(100, nil)
		r.send(r.right, 0, "a 60 r1", "b 60 r2")
		r.catchUp()
		r.wantResults("l1 -", "l2 r2")
	})
}
