package kafkajoin_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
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

// A logbook keeps the lines that a rig's workers log.
type logbook struct {
	t     *testing.T
	mu    sync.Mutex
	lines []string
}

func (l *logbook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, string(line))
	return len(line), nil
}

// count returns how many lines have all the parts.
func (l *logbook) count(parts ...string) (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.lines {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			n++
		}
	}
	return n
}

func (l *logbook) await(parts ...string) {
	l.t.Helper()
	kafkatest.Await(l.t, "the log to say "+strings.Join(parts, " "), func() bool { return l.count(parts...) > 0 })
}

func (w *running) awaitHealth(want kafkajoin.Condition, parts ...string) (h kafkajoin.Health) {
	w.t.Helper()
	w.await("the condition "+want.String(), func(kafkajoin.Stats) bool {
		h = w.Health()
		return h.Condition == want &&
			!slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(h.Reason, part) })
	})
	return h
}

func TestAWorkerSaysWhichSilentPartitionHoldsItsResults(t *testing.T) {
	r := newRig(t, 2)
	r.patience = 1200 * time.Millisecond
	r.send(r.left, 1, "a 1 l1", "- 100 heartbeat")
	w := r.start()
	if h := w.awaitHealth(kafkajoin.Held, "partition 1", r.right, "IdleAfter"); !h.Ready() {
		t.Errorf("%v is not ready", h)
	}
	r.log.await("WARN", "is held", r.right, "heartbeats")
	r.tick(1, 100)
	w.awaitHealth(kafkajoin.Working)
	r.log.await("working again")
	w.stop()
	for _, line := range []string{"is held", "partitions gained", "partitions lost", "msg=restored group=" + r.config.Group + " partition=1"} {
		if n := r.log.count(line); n != 1 {
			t.Errorf("the log has %q %d times", line, n)
		}
	}
	if h := w.Health(); h.Condition != kafkajoin.Stopped || h.Ready() {
		t.Errorf("after its run it is %v", h)
	}
}

func TestAWorkerSaysThatAnOpenTransactionHoldsItsInput(t *testing.T) {
	r := newRig(t, 1)
	r.patience = 1200 * time.Millisecond
	end := r.begin(&kgo.Record{Topic: r.right, Value: []byte("a 2 r1")})
	w := r.start()
	w.awaitHealth(kafkajoin.Held, r.right, "open transaction")
	end(kgo.TryCommit)
	r.tick(0, 100)
	w.awaitHealth(kafkajoin.Working)
	w.stop()
}

func TestAWorkerSaysThatItIsCutOff(t *testing.T) {
	r := newRig(t, 1)
	var gone atomic.Bool
	r.config.SessionTimeout = 3 * time.Second
	r.config.Client = append(r.config.Client, network(func(kmsg.Key) fate {
		if gone.Load() {
			return requestLost
		}
		return delivered
	}))
	w := r.start()
	w.awaitHealth(kafkajoin.Working, "1 partitions")
	gone.Store(true)
	if h := w.awaitHealth(kafkajoin.CutOff); h.Ready() || w.Stats().LastError == nil {
		t.Errorf("%v is ready, or has no error", h)
	}
	r.log.await("WARN", "cut off")
	gone.Store(false)
	w.awaitHealth(kafkajoin.Working, "1 partitions")
	w.stop()
}

func TestAWorkerSaysThatItIsStalled(t *testing.T) {
	r := newRig(t, 1)
	r.patience = 1200 * time.Millisecond
	var failing atomic.Bool
	stuck, release := context.WithCancel(t.Context())
	r.encode = func(record *kgo.Record, at join.At[string], out string) error {
		<-stuck.Done()
		return encode(record, at, out)
	}
	r.config.Client = append(r.config.Client, kgo.RequestRetries(0), network(func(key kmsg.Key) fate {
		if key == kmsg.AddOffsetsToTxn && failing.Load() {
			return requestLost
		}
		return delivered
	}))
	r.send(r.left, 0, "a 1 l1")
	r.send(r.right, 0, "a 1 r1", "- 100 heartbeat")
	w := r.start()
	w.awaitHealth(kafkajoin.Stalled, "partition 0", "your functions")
	if w.Stats().LastError == nil {
		t.Error("it has no error")
	}
	failing.Store(true)
	release()
	w.awaitHealth(kafkajoin.Stalled, errInjected.Error())
	r.log.await("retrying", errInjected.Error())
	failing.Store(false)
	r.tick(0, 100)
	w.awaitHealth(kafkajoin.Working)
	w.stop()
}

func TestARestoringPartitionShowsItsLag(t *testing.T) {
	r := newRig(t, 1)
	w := r.start()
	w.awaitOwning(1)
	r.send(r.left, 0, "a 1 l1")
	r.settle(w)
	end := r.begin(&kgo.Record{Topic: r.config.Changelog, Key: []byte("stray"), Value: []byte("x")}) // it halts a restore
	r.send(r.left, 0, "b 1 l2")
	r.settle(w)
	w.stop()

	r.send(r.left, 0, "c 1 l3", "d 1 l4")
	w = r.start()
	w.await("the lags", func(s kafkajoin.Stats) bool {
		return len(s.Partitions) == 1 && s.Partitions[0].RestoreLag > 0 && s.Partitions[0].Inputs[0].Lag == 2
	})
	if h := w.awaitHealth(kafkajoin.Restoring, "partition 0"); h.Ready() {
		t.Errorf("%v is ready", h)
	}
	end(kgo.TryAbort)
	w.awaitHealth(kafkajoin.Working)
	w.stop()
}

func TestInspectUsageAndLateness(t *testing.T) {
	inBothModes(t, 2, func(t *testing.T, r *rig) {
		ctx := t.Context()
		r.tick(0, 100)
		r.tick(1, 100)
		r.send(r.left, 0, "small 100 l1", "late 95 l2", "- 100 heartbeat", "- 100 heartbeat")
		r.send(r.left, 1, "large 100 "+strings.Repeat("x", 5000), "large 101 l3", "late 70 l4")
		w := r.start()
		r.settle(w)

		state, err := kafkajoin.Inspect(ctx, w.Worker, r.join, "large")
		if err != nil || state.LeftRows != 2 || state.Left[1].Value != "l3" {
			t.Errorf("the key %v, with the error %v", state, err)
		}
		if state, err = kafkajoin.Inspect(ctx, w.Worker, r.join, "absent"); err != nil || state.LeftRows != 0 {
			t.Errorf("an absent key %v, with the error %v", state, err)
		}
		usage, err := kafkajoin.Usage(ctx, w.Worker, r.join, 1)
		if err != nil || len(usage.Largest) != 1 || usage.Largest[0].Key != "large" || usage.Bytes <= usage.Largest[0].Bytes {
			t.Errorf("the usage is %+v, with the error %v", usage, err)
		}
		late, err := kafkajoin.Lateness(ctx, w.Worker, r.join, window.Left)
		if err != nil || late.Count != 2 || late.Max != 30*time.Second || late.Quantile(0.5) > 7*time.Second {
			t.Errorf("%d were late by up to %v, with the error %v", late.Count, late.Max, err)
		}
		_, err = kafkajoin.Usage(ctx, w.Worker, within(10, nil), 1)
		wantError(t, err, "does not run this Join")

		r.config.Dir = kafkajoin.Directory{}
		second := r.start()
		second.awaitOwning(1)
		w.awaitOwning(1)
		if _, err = kafkajoin.Inspect(ctx, w.Worker, r.join, "absent"); !errors.Is(err, kafkajoin.ErrElsewhere) {
			t.Errorf("with half of the partitions, the error is %v", err)
		}
		second.stop()
		w.stop()
		_, err = kafkajoin.Inspect(ctx, w.Worker, r.join, "large")
		wantError(t, err, "stopped")
	})
}
