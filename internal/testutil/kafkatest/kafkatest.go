// Package kafkatest gives tests a Kafka broker: the real one that KAFKA_BROKERS names, or else franz-go's
// kfake, a test double in this process. .ci/kafka starts a real one.
package kafkatest

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// Patience is how long a test waits for something before it fails. It is long, as the machine may be busy.
const Patience = 90 * time.Second

// A Broker is one test's access to Kafka.
type Broker struct {
	Addrs []string
	Admin *kadm.Client
	Fake  *kfake.Cluster // nil if the broker is real

	t      testing.TB
	client *kgo.Client
	prefix string
}

// New returns a broker for the rest of the test. The options apply only to kfake.
func New(t testing.TB, opts ...kfake.Opt) *Broker {
	t.Helper()
	b := &Broker{t: t, prefix: strings.ToLower(rand.Text()[:8]) + "-"}
	if addrs := os.Getenv("KAFKA_BROKERS"); addrs != "" {
		b.Addrs = strings.Split(addrs, ",")
	} else {
		fake, err := NewFake(opts...)
		b.must(err)
		t.Cleanup(fake.Close)
		b.Fake, b.Addrs = fake, fake.ListenAddrs()
	}
	b.client = b.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	b.Admin = kadm.NewClient(b.client)
	return b
}

// NewFake starts kfake on 127.0.0.1, with its fault in the fencing of producers corrected.
func NewFake(opts ...kfake.Opt) (*kfake.Cluster, error) {
	// Held to the requests of Kafka 3.9, it covers the older protocol for transactions, and the real broker the newer.
	fake, err := kfake.NewCluster(append([]kfake.Opt{
		kfake.NumBrokers(1), kfake.MaxVersions(kversion.V3_9_0()), kfake.GroupMinSessionTimeout(100 * time.Millisecond),
	}, opts...)...)
	if err != nil {
		return nil, err
	}
	fake.ControlKey(kmsg.InitProducerID.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		req := r.(*kmsg.InitProducerIDRequest)
		if req.TransactionalID == nil || req.ProducerID < 0 {
			return nil, nil, false
		}
		resp := req.ResponseKind().(*kmsg.InitProducerIDResponse)
		resp.ErrorCode = kerr.ProducerFenced.Code // kfake would let a fenced producer take its id back
		return resp, nil, true
	})
	return fake, nil
}

func (b *Broker) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// Client returns a client that is closed when the test ends.
func (b *Broker) Client(opts ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	common := []kgo.Opt{
		kgo.SeedBrokers(b.Addrs...), kgo.DisableClientMetrics(), kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.UnknownTopicRetries(-1),
	}
	cl, err := kgo.NewClient(append(common, opts...)...)
	b.must(err)
	b.t.Cleanup(cl.Close)
	return cl
}

// Name returns a name for a topic or a group that no other test uses.
func (b *Broker) Name(name string) string { return b.prefix + name }

// Topic creates the topic Name(name), with settings of the form key=value, and returns that name.
// It has a replica on each broker.
func (b *Broker) Topic(name string, partitions int, settings ...string) string {
	b.t.Helper()
	name, configs := b.Name(name), map[string]*string{}
	for _, s := range settings {
		key, value, _ := strings.Cut(s, "=")
		configs[key] = &value
	}
	_, err := b.Admin.CreateTopic(b.t.Context(), int32(partitions), int16(len(b.Addrs)), configs, name)
	b.must(err)
	b.AwaitPartitions(name, partitions)
	return name
}

// AwaitPartitions waits until the broker shows a topic with so many partitions. None means that it is gone.
func (b *Broker) AwaitPartitions(topic string, n int) {
	b.t.Helper()
	Await(b.t, "the partitions of "+topic, func() bool {
		m, err := b.Admin.Metadata(b.t.Context(), topic)
		return err == nil && len(m.Topics[topic].Partitions) == n
	})
	b.client.PurgeTopicsFromProducing(topic) // or it would go by the old count
}

// Produce writes the records to the partitions that they name.
func (b *Broker) Produce(records ...*kgo.Record) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), Patience)
	defer cancel()
	b.must(b.client.ProduceSync(ctx, records...).FirstErr())
}

// Read returns a topic's committed records. It first waits for the transactions that are open in it to end.
func (b *Broker) Read(topic string) []*kgo.Record {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), Patience)
	defer cancel()
	left := map[int32]int64{} // the end of each partition that is not read yet
	Await(b.t, "the end offsets of "+topic, func() bool {
		ends, err := b.Admin.ListEndOffsets(ctx, topic)
		for p, end := range ends[topic] {
			if end.Offset > 0 {
				left[p] = end.Offset
			}
		}
		return err == nil && ends.Error() == nil
	})
	cl := b.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(50*time.Millisecond), kgo.DisableFetchSessions())
	defer cl.Close()
	var records []*kgo.Record
	for len(left) > 0 {
		fetches := cl.PollFetches(ctx)
		b.must(fetches.Err())
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
			if r.Offset+1 >= left[r.Partition] {
				delete(left, r.Partition)
			}
		}
	}
	return records
}

// Lag returns how many offsets of the topics the group has not committed, or -1 if the broker does not say.
func (b *Broker) Lag(group string, topics ...string) (lag int64) {
	ends, err := b.Admin.ListEndOffsets(b.t.Context(), topics...)
	if err != nil || ends.Error() != nil {
		return -1
	}
	committed, err := b.Admin.FetchOffsets(b.t.Context(), group)
	if err != nil {
		return -1
	}
	ends.Each(func(end kadm.ListedOffset) { lag += end.Offset - max(committed[end.Topic][end.Partition].At, 0) })
	return lag
}

// Script runs .ci/kafka on the real brokers, as with "restart" or "kill", "2". It skips the test unless KAFKA_RESTART
// names that script. No other test may be running.
func (b *Broker) Script(args ...string) {
	b.t.Helper()
	b.NeedRestart()
	if out, err := exec.Command(os.Getenv("KAFKA_RESTART"), args...).CombinedOutput(); err != nil {
		b.t.Fatalf(".ci/kafka %v: %v\n%s", args, err, out)
	}
}

// NeedRestart skips the test if Script would.
func (b *Broker) NeedRestart() {
	b.t.Helper()
	if b.Fake != nil || os.Getenv("KAFKA_RESTART") == "" {
		b.t.Skip("this needs a real broker that may be restarted: use .ci/kafka run")
	}
}

// Await waits until done returns true, and fails the test after Patience.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for wait := 2 * time.Millisecond; !done(); wait = min(2*wait, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v in vain for %s", Patience, what)
		}
		time.Sleep(wait)
	}
}
