package kafkajoin_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/testutil/kafkatest"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/window"
)

// The tests' records are text: a key, a time in seconds and a name, such as "a 10 l1". The name is the row.
// A result is the two names, with "-" for a missing one.
type testJoin = join.Join[string, string, string, string]

func decode(r *kgo.Record) (key string, t window.Time, name string, err error) {
	var seconds int64
	if _, err = fmt.Sscanf(string(r.Value), "%s %d %s", &key, &seconds, &name); err == nil && name == "heartbeat" {
		err = kafkajoin.ErrSkip
	}
	return key, window.Unix(seconds), name, err
}

func encode(r *kgo.Record, at join.At[string], out string) error {
	r.Key, r.Value = append(r.Key, at.Key...), append(r.Value, out...)
	return nil
}

func leftOuter() join.Rule[string, string, string, string] {
	return join.LeftOuter(func(_ join.At[string], l string, r *string) string {
		if r == nil {
			return l + " -"
		}
		return l + " " + *r
	})
}

// within returns the join of a left row to the right rows up to so many seconds after it.
func within(seconds time.Duration, opts *join.Options) *testJoin {
	return join.Must(join.New(window.Interval{Upper: seconds * time.Second}, leftOuter(), opts))
}

// onDisk gives the Runners so little memory that their keys come and go.
func onDisk(path string) kafkajoin.Directory {
	return kafkajoin.OnDisk(path, pebblestate.Open, &pebblestate.Options{Memory: 16 << 10})
}

// A rig is the topics of one join. A test changes its fields before it starts a worker.
type rig struct {
	*kafkatest.Broker
	t                *testing.T
	left, right, out string
	join             *testJoin
	decode           kafkajoin.Decoder[string, string]
	encode           kafkajoin.Encoder[string, string]
	config           kafkajoin.Config
	log              *logbook
	patience         time.Duration // 0 for the usual
}

func newRig(t *testing.T, partitions int) *rig {
	t.Parallel()
	return newSerialRig(t, partitions)
}

func newSerialRig(t *testing.T, partitions int, opts ...kfake.Opt) *rig {
	b, log := kafkatest.New(t, opts...), &logbook{t: t}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(strings.Join(log.lines, ""))
		}
	})
	return &rig{
		Broker: b, t: t, left: b.Topic("left", partitions), right: b.Topic("right", partitions), out: b.Topic("out", 1),
		join: within(10, nil), decode: decode, encode: encode, log: log,
		config: kafkajoin.Config{
			Brokers: b.Addrs, Group: b.Name("group"), Changelog: b.Name("changelog"), Rejects: b.Topic("rejects", 1),
			Disorder: kafkajoin.InOrder, Partitioned: partitions > 1,
			CommitInterval: 50 * time.Millisecond, SessionTimeout: 6 * time.Second,
			Logger: slog.New(slog.NewTextHandler(log, nil)),
			Client: []kgo.Opt{kgo.HeartbeatInterval(200 * time.Millisecond)},
		},
	}
}

func (r *rig) send(topic string, partition int32, values ...string) {
	r.t.Helper()
	var records []*kgo.Record
	for _, v := range values {
		key, _, _ := strings.Cut(v, " ")
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Key: []byte(key), Value: []byte(v)})
	}
	r.Produce(records...)
}

// tick moves both topics of a partition to a time.
func (r *rig) tick(partition int32, seconds int64) {
	r.t.Helper()
	beat := fmt.Sprintf("- %d heartbeat", seconds)
	r.send(r.left, partition, beat)
	r.send(r.right, partition, beat)
}

// A running is a Worker in its goroutine.
type running struct {
	*kafkajoin.Worker
	t      *testing.T
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (r *rig) start() *running {
	r.t.Helper()
	w, err := kafkajoin.New(r.join, kafkajoin.From(r.decode, r.left), kafkajoin.From(r.decode, r.right), kafkajoin.To(r.encode, r.out), r.config)
	if err == nil && r.patience > 0 {
		w.SetPatience(r.patience)
	}
	return run(r.t, w, err)
}

func run(t *testing.T, w *kafkajoin.Worker, err error) *running {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	r := &running{Worker: w, t: t, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.err = w.Run(ctx)
	}()
	t.Cleanup(func() {
		<-r.done
		if t.Failed() {
			t.Logf("a worker ended with %v, and the figures %+v", r.err, w.Stats())
		}
	})
	return r
}

func (w *running) ended() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

// await waits for a condition on the figures of a worker that must not end meanwhile.
func (w *running) await(what string, done func(kafkajoin.Stats) bool) kafkajoin.Stats {
	w.t.Helper()
	var stats kafkajoin.Stats
	kafkatest.Await(w.t, what, func() bool {
		if w.ended() {
			w.t.Fatalf("while waiting for %s, the worker ended with %v", what, w.err)
		}
		stats = w.Stats()
		return done(stats)
	})
	return stats
}

// awaitOwning waits until the worker works on so many partitions.
func (w *running) awaitOwning(n int) kafkajoin.Stats {
	w.t.Helper()
	return w.await(fmt.Sprint(n, " partitions"), func(s kafkajoin.Stats) bool {
		return len(s.Partitions) == n && !slices.ContainsFunc(s.Partitions, func(p kafkajoin.PartitionStats) bool { return p.Restoring })
	})
}

func (w *running) stop() kafkajoin.Stats {
	w.t.Helper()
	w.cancel()
	kafkatest.Await(w.t, "the worker to stop", w.ended)
	if w.err != nil {
		w.t.Fatal(w.err)
	}
	return w.Stats()
}

// fails waits until the worker ends with an error that has all these parts.
func (w *running) fails(parts ...string) {
	w.t.Helper()
	kafkatest.Await(w.t, "the worker to fail", w.ended)
	wantError(w.t, w.err, parts...)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, and want one with %q", err, part)
		}
	}
}

// settle waits until the group has committed all of the inputs.
func (r *rig) settle(w *running) {
	r.t.Helper()
	w.await("the lag to reach 0", func(kafkajoin.Stats) bool { return r.Lag(r.config.Group, r.left, r.right) == 0 })
	// A close may be committed in parts, and the figures are posted after the last.
	committed, err := r.Admin.FetchOffsets(r.t.Context(), r.config.Group)
	r.must(err)
	w.await("the close to end", func(s kafkajoin.Stats) bool {
		behind := func(in kafkajoin.InputStats) bool { return in.Committed < committed[in.Topic][in.Partition].At }
		return !slices.ContainsFunc(s.Partitions, func(p kafkajoin.PartitionStats) bool {
			return p.Restoring || slices.ContainsFunc(p.Inputs, behind)
		})
	})
}

// catchUp runs a worker until it has committed all of the inputs, and returns its figures.
func (r *rig) catchUp() kafkajoin.Stats {
	r.t.Helper()
	w := r.start()
	w.await("a restore", func(s kafkajoin.Stats) bool { return s.Restores > 0 })
	r.settle(w)
	return w.stop()
}

func (r *rig) wantResults(want ...string) {
	r.t.Helper()
	var got []string
	for _, record := range r.Read(r.out) {
		got = append(got, string(record.Value))
	}
	sameSet(r.t, "results", got, want)
}

// wantRejects takes each reject as its cause, a colon and its value.
func (r *rig) wantRejects(want ...string) {
	r.t.Helper()
	var got []string
	for _, record := range r.Read(r.config.Rejects) {
		got = append(got, headers(record)["streamjoin-cause"]+": "+string(record.Value))
	}
	sameSet(r.t, "rejects", got, want)
}

func headers(r *kgo.Record) map[string]string {
	all := map[string]string{}
	for _, h := range r.Headers {
		all[h.Key] = string(h.Value)
	}
	return all
}

func sameSet(t *testing.T, what string, got, want []string) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// inBothModes runs a test with the state in memory and on disk.
func inBothModes(t *testing.T, partitions int, test func(*testing.T, *rig)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(t, newRig(t, partitions)) })
	t.Run("disk", func(t *testing.T) {
		r := newRig(t, partitions)
		r.config.Dir = onDisk(t.TempDir())
		test(t, r)
	})
}

// newPipelineRig returns a rig with the default layout, whose inputs have so many partitions.
func newPipelineRig(t *testing.T, left, right int) *rig {
	r := newRig(t, 1)
	r.left, r.right = r.Topic("orders", left), r.Topic("payments", right)
	return r
}

func (r *rig) forwardTopic() string {
	return strings.TrimSuffix(r.config.Changelog, "-changelog") + "-forwarded"
}

func (r *rig) partitionsOf(topic string) int32 {
	r.t.Helper()
	m, err := r.Admin.Metadata(r.t.Context(), topic)
	r.must(err)
	return int32(len(m.Topics[topic].Partitions))
}

// scatter sends records with no key, each to any partition.
func (r *rig) scatter(topic string, values ...string) {
	r.t.Helper()
	n, random := r.partitionsOf(topic), rand.New(rand.NewPCG(uint64(len(values)), uint64(len(topic))))
	var records []*kgo.Record
	for _, v := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: random.Int32N(n), Value: []byte(v)})
	}
	r.Produce(records...)
}

// tickAll moves every partition of some topics to a time.
func (r *rig) tickAll(seconds int64, topics ...string) {
	r.t.Helper()
	var records []*kgo.Record
	for _, topic := range topics {
		for p := range r.partitionsOf(topic) {
			records = append(records, &kgo.Record{Topic: topic, Partition: p, Value: fmt.Appendf(nil, "- %d heartbeat", seconds)})
		}
	}
	r.Produce(records...)
}

// finish waits until the only worker has committed so many results and has nothing more to read, and stops it.
func (r *rig) finish(w *running, results int) kafkajoin.Stats {
	r.t.Helper()
	w.await(fmt.Sprint(results, " results"), func(s kafkajoin.Stats) bool {
		return s.Results >= int64(results) && r.Lag(r.config.Group, r.left, r.right, r.forwardTopic()) == 0
	})
	return w.stop()
}

// byKey stamps a result with its own key and time.
func byKey(at join.At[string], _ string) (string, window.Time) { return at.Key, at.Time }
