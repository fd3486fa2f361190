package kafkajoin_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/window"
)

type Order struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
}

type Payment struct {
	OrderID string    `json:"order_id"`
	At      time.Time `json:"at"`
}

type Status struct {
	OrderID string `json:"order_id"`
	Paid    bool   `json:"paid"`
}

// serve says of each order whether it was paid within an hour, until ctx is cancelled.
func serve(ctx context.Context, brokers []string, dir string) error {
	j := join.Must(join.New(window.Interval{Upper: time.Hour},
		join.LeftOuter(func(_ join.At[string], o Order, p *Payment) Status { return Status{o.ID, p != nil} }), nil))
	orders := kafkajoin.DecodeJSON(func(o Order) (string, window.Time) { return o.ID, window.At(o.At) })
	payments := kafkajoin.DecodeJSON(func(p Payment) (string, window.Time) { return p.OrderID, window.At(p.At) })
	statuses := kafkajoin.EncodeJSON[Status](func(id string) string { return id })

	worker, err := kafkajoin.New(j,
		kafkajoin.From(orders, "orders"), kafkajoin.From(payments, "payments"), kafkajoin.To(statuses, "statuses"),
		kafkajoin.Config{
			Brokers:  brokers,
			Group:    "statuses",
			Disorder: time.Minute,
			Rejects:  "statuses-rejects",
			Dir:      kafkajoin.OnDisk(dir, pebblestate.Open, nil), // "" keeps the state in memory
		})
	if err != nil {
		return err
	}
	return worker.Run(ctx)
}

// A whole service is the function serve. Here it runs against a broker in this process.
func Example() {
	kafka := startBroker("orders", "payments", "statuses", "statuses-rejects")
	defer kafka.close()
	kafka.send("orders", "A", `{"id":"A","at":"2024-05-01T10:00:00Z"}`)
	kafka.send("orders", "B", `{"id":"B","at":"2024-05-01T10:05:00Z"}`)
	kafka.send("orders", "C", `{"id":"C","at":"2024-05-01T12:00:00Z"}`)
	kafka.send("payments", "A", `{"order_id":"A","at":"2024-05-01T10:20:00Z"}`)
	kafka.send("payments", "D", `{"order_id":"D","at":"2024-05-01T12:00:00Z"}`)

	dir, err := os.MkdirTemp("", "statuses")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	check(serve(kafka.printResults("statuses", 2), kafka.addrs, dir))
	// Output:
	// A {"order_id":"A","paid":true}
	// B {"order_id":"B","paid":false}
}

// Decoders and encoders of one's own, a handler for rejects, and the figures.
func ExampleWorker_Stats() {
	kafka := startBroker("questions", "answers", "pairs")
	defer kafka.close()
	kafka.send("questions", "q1", "10 why")
	kafka.send("questions", "q2", "soon")
	kafka.send("questions", "", "60 heartbeat")
	kafka.send("answers", "q1", "15 because")

	var decoder kafkajoin.Decoder[string, string] = func(r *kgo.Record) (key string, t window.Time, word string, err error) {
		var seconds int64
		_, err = fmt.Sscan(string(r.Value), &seconds, &word)
		if word == "heartbeat" {
			err = kafkajoin.ErrSkip
		}
		return string(r.Key), window.Unix(seconds), word, err
	}
	var encoder kafkajoin.Encoder[string, string] = func(r *kgo.Record, at join.At[string], pair string) error {
		r.Key, r.Value = append(r.Key, at.Key...), append(r.Value, pair...)
		return nil
	}
	j := join.Must(join.New(window.Interval{Upper: time.Minute},
		join.Inner(func(_ join.At[string], q, a string) string { return q + "? " + a }), nil))
	worker, err := kafkajoin.New(j,
		kafkajoin.From(decoder, "questions"), kafkajoin.From(decoder, "answers").Disorder(5*time.Second), kafkajoin.To(encoder, "pairs"),
		kafkajoin.Config{Brokers: kafka.addrs, Group: "pairs", Disorder: kafkajoin.InOrder,
			CommitInterval: 100 * time.Millisecond,
			OnReject: func(_ context.Context, r *kafkajoin.Reject) error {
				fmt.Println(r)
				return nil
			}})
	check(err)

	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		for s := worker.Stats(); s.Results == 0 || s.Left.Skipped == 0; s = worker.Stats() {
			time.Sleep(10 * time.Millisecond)
		}
		p := worker.Stats().Partitions[0]
		fmt.Println("the watermark is", p.Join.Watermark, "and waits for", p.HeldBy)
		for _, in := range p.Inputs {
			fmt.Println(in.Topic, "is at offset", in.Offset, "with a lag of", in.Lag)
		}
	}()
	check(worker.Run(ctx))
	fmt.Printf("%+v\n", worker.Stats().Left)
	// Output:
	// the record in topic "questions", partition 0, offset 1 does not decode: expected integer
	// the watermark is 1970-01-01T00:00:10Z and waits for answers
	// questions is at offset 3 with a lag of 0
	// answers is at offset 1 with a lag of 0
	// {Verdicts:{Accepted:1 Late:0 Future:0 Outside:0 Overflow:0} Undecodable:1 Skipped:1}
}

// An exampleBroker is kfake with topics of one partition.
type exampleBroker struct {
	addrs  []string
	client *kgo.Client
	close  func()
}

// startBroker also silences the default logger, which the workers use, until the broker is closed.
func startBroker(topics ...string) *exampleBroker {
	level := slog.SetLogLoggerLevel(slog.LevelError)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topics...))
	check(err)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.FetchMaxWait(50*time.Millisecond))
	check(err)
	return &exampleBroker{cluster.ListenAddrs(), client, func() {
		client.Close()
		cluster.Close()
		slog.SetLogLoggerLevel(level)
	}}
}

func (b *exampleBroker) send(topic, key, value string) {
	b.sendRecord(&kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)})
}

func (b *exampleBroker) sendRecord(r *kgo.Record) {
	check(b.client.ProduceSync(context.Background(), r).FirstErr())
}

// printResults prints a topic's first n records in the background, and then cancels the context that it returns.
func (b *exampleBroker) printResults(topic string, n int) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	b.client.AddConsumeTopics(topic)
	go func() {
		defer cancel()
		for n > 0 && ctx.Err() == nil {
			for r := range b.client.PollRecords(ctx, n).RecordsAll() {
				fmt.Printf("%s %s\n", r.Key, r.Value)
				n--
			}
		}
	}()
	return ctx
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
