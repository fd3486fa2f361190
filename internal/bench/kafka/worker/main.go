// Worker is the library's side of the benchmark on Kafka, and StreamsWorker.java is its twin. The command in
// the directory above starts both with the same arguments, and describes them and the records.
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"runtime/pprof"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/window"
)

// pipeline.go and types.go are links to the example, which needs this method only for files.
var _ = Customer.stamp

func main() {
	if len(os.Args) != 8 {
		log.Fatal("usage: worker WORKLOAD BROKER GROUP LEFT RIGHT OUT DIR")
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5], os.Args[6], os.Args[7]); err != nil {
		log.Fatal(err)
	}
}

func run(name, broker, group, left, right, out, dir string) error {
	newWorker := map[string]func(left, right, out string, config kafkajoin.Config) (*kafkajoin.Worker, error){
		"interval": interval, "waitclick": waitClick, "orders": orders, "rows": rows,
	}[name]
	worker, err := newWorker(left, right, out, kafkajoin.Config{
		Brokers: []string{broker}, Group: group, Partitioned: os.Getenv("BENCH_PARTITIONED") != "",
		Logger:         slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
		CommitInterval: time.Second, SessionTimeout: 10 * time.Second, Disorder: 2 * time.Second,
		Dir:    kafkajoin.OnDisk(dir, pebblestate.Open, nil),
		Client: []kgo.Opt{kgo.ProducerBatchCompression(kgo.NoCompression())}, // as in Kafka Streams
		OnReject: func(_ context.Context, r *kafkajoin.Reject) error {
			if r.Verdict == join.Outside { // an action after the wait, which Kafka Streams drops too
				return nil
			}
			return r
		},
	})
	if err != nil {
		return err
	}
	if path := os.Getenv("BENCH_CPU_PROFILE"); path != "" {
		f, err := os.Create(path)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go report(worker, name == "rows")
	return worker.Run(ctx)
}

func report(worker *kafkajoin.Worker, all bool) {
	last := ""
	for range time.Tick(250 * time.Millisecond) {
		line, stats, held := "partitions", worker.Stats(), 0
		for _, p := range stats.Partitions {
			for _, s := range p.Stages {
				held += max(s.Join.Rows, s.Join.Keys)
			}
			if !p.Restoring {
				line += fmt.Sprint(" ", p.Partition)
			}
		}
		if line != last {
			fmt.Println(line)
		}
		last = line
		fmt.Println("rows", held)
		if all {
			files, _ := os.ReadDir("/proc/self/fd") // the benchmark needs Linux
			fmt.Printf("files %d\nrestored %d\n", len(files), stats.RestoredRecords)
		}
	}
}

var taken atomic.Int64

// count notes a record. It adds a hundred at once, so that the partitions do not contend for the counter.
func count(r *kgo.Record) {
	if r.Offset%100 != 99 {
		return
	}
	if n := taken.Add(100); n%10_000 == 0 {
		fmt.Println("taken", n)
	}
}

var (
	errShort = errors.New("the record is too short")
	be       = binary.BigEndian
)

// orders runs the pipeline of examples/orders, whose files are linked here.
func orders(left, right, out string, config kafkajoin.Config) (*kafkajoin.Worker, error) {
	config.Disorder = 10 * time.Second
	paid, unpaid := pipeline(
		counted(kafkajoin.DecodeJSON(Order.stamp), left), counted(kafkajoin.DecodeJSON(Payment.stamp), right),
		counted(kafkajoin.DecodeJSONTable(Customer{Deleted: true}), config.Group+"-customers"),
		counted(kafkajoin.DecodeJSON(Rate.stamp), config.Group+"-rates"))
	encode := kafkajoin.EncodeJSON[Status](func(orderID string) string { return orderID })
	return kafkajoin.NewPipeline(config,
		kafkajoin.Write(paid, kafkajoin.To(encode, out)), kafkajoin.Write(unpaid, kafkajoin.To(encode,
			config.Group+"-unpaid")))
}

func counted[T any](decode kafkajoin.Decoder[string, T], topic string) kafkajoin.Input[string, T] {
	return kafkajoin.From(func(r *kgo.Record) (string, window.Time, T, error) {
		count(r)
		return decode(r)
	}, topic)
}

// rows holds each left row for 30 s, the disorder included.
func rows(left, right, out string, config kafkajoin.Config) (*kafkajoin.Worker, error) {
	decode := func(r *kgo.Record) (string, window.Time, string, error) {
		return string(r.Key), window.At(r.Timestamp), string(r.Value), nil
	}
	j := join.Must(join.New(window.Interval{Upper: 30*time.Second - config.Disorder},
		join.Inner(func(_ join.At[string], l, _ string) string { return l }), nil))
	output := kafkajoin.To(kafkajoin.EncodeJSON[string, string](nil), out)
	return kafkajoin.New(j, kafkajoin.From(decode, left), kafkajoin.From(decode, right), output, config)
}

// A number is the key of interval.
type number uint64

func (n number) RecordKey() string { return string(be.AppendUint64(make([]byte, 0, 8), uint64(n))) }

func interval(left, right, out string, config kafkajoin.Config) (*kafkajoin.Worker, error) {
	decode := func(r *kgo.Record) (number, window.Time, uint64, error) {
		count(r)
		if len(r.Key) < 8 || len(r.Value) < 8 {
			return 0, 0, 0, errShort
		}
		return number(be.Uint64(r.Key)), window.At(r.Timestamp), be.Uint64(r.Value), nil
	}
	encode := func(r *kgo.Record, at join.At[number], pair [2]uint64) error {
		r.Key = be.AppendUint64(r.Key, uint64(at.Key))
		r.Value = be.AppendUint64(be.AppendUint64(r.Value, pair[0]), pair[1])
		return nil
	}
	j := join.Must(join.New(
		window.Interval{Lower: workload.IntervalLower * time.Millisecond,
			Upper: workload.IntervalUpper * time.Millisecond},
		join.Inner(func(_ join.At[number], l, r uint64) [2]uint64 { return [2]uint64{l, r} }), nil))
	return kafkajoin.New(j, kafkajoin.From(decode, left), kafkajoin.From(decode, right), kafkajoin.To(encode,
		out), config)
}

type (
	adKey struct {
		ID   string
		Time int64
	}
	adAction struct {
		Time  int64
		Click bool
	}
	adSeen struct {
		Payload     string
		Show, Click int64
	}
)

func (k adKey) RecordKey() string { return k.ID }

func waitClick(left, right, out string, config kafkajoin.Config) (*kafkajoin.Worker, error) {
	decodeHit := func(r *kgo.Record) (adKey, window.Time, string, error) {
		count(r)
		if len(r.Value) < 8 {
			return adKey{}, 0, "", errShort
		}
		return adKey{string(r.Key), int64(be.Uint64(r.Value))}, window.At(r.Timestamp), string(r.Value[8:]), nil
	}
	decodeAction := func(r *kgo.Record) (adKey, window.Time, adAction, error) {
		count(r)
		if len(r.Value) < 9 {
			return adKey{}, 0, adAction{}, errShort
		}
		action := adAction{r.Timestamp.UnixMilli(), r.Value[8] == workload.Click}
		return adKey{string(r.Key), int64(be.Uint64(r.Value))}, window.At(r.Timestamp), action, nil
	}
	encode := func(r *kgo.Record, at join.At[adKey], s adSeen) error {
		r.Key = append(r.Key, at.Key.ID...)
		for _, t := range [...]int64{at.Key.Time, s.Show, s.Click} {
			r.Value = be.AppendUint64(r.Value, uint64(t))
		}
		r.Value = append(r.Value, s.Payload...)
		return nil
	}
	rule := join.Fold(
		func(s *adSeen, payload string) { s.Payload = payload },
		func(s *adSeen, a adAction) {
			if a.Click {
				s.Click = a.Time
			} else {
				s.Show = a.Time
			}
		},
		func(_ join.At[adKey], s adSeen) (adSeen, bool) { return s, s.Show != 0 && s.Payload != "" },
	).Anchor(func(k adKey) window.Time { return window.UnixMilli(k.Time) })
	j := join.Must(join.New(window.Deadline{Wait: workload.Wait * time.Millisecond}, rule, nil))
	return kafkajoin.New(j, kafkajoin.From(decodeHit, left), kafkajoin.From(decodeAction, right),
		kafkajoin.To(encode, out), config)
}
