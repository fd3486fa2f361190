package promkafka_test

import (
	"fmt"
	"log"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/streamjoin/streamjoin/internal/testutil/scrape"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/join/promjoin/promkafka"
	"github.com/streamjoin/streamjoin/window"
)

func Example() {
	type Row struct {
		ID           string
		Time, Amount int64
	}
	decode := kafkajoin.DecodeJSON(func(r Row) (string, window.Time) { return r.ID, window.Unix(r.Time) })
	rule := join.Inner(func(_ join.At[string], order, payment Row) int64 { return order.Amount - payment.Amount })
	worker, err := kafkajoin.New(join.Must(join.New(window.Interval{Upper: time.Hour}, rule, nil)),
		kafkajoin.From(decode, "orders"), kafkajoin.From(decode, "payments"),
		kafkajoin.To(kafkajoin.EncodeJSON[int64](func(id string) string { return id }), "owed"),
		kafkajoin.Config{Brokers: []string{"127.0.0.1:9092"}, Group: "owed", Disorder: time.Minute})
	if err != nil {
		log.Fatal(err)
	}

	registry := prometheus.NewRegistry() // A service would serve it with promhttp.HandlerFor, and then call worker.Run.
	registry.MustRegister(promkafka.NewCollector("owed", worker.Stats))

	fmt.Print(scrape.Samples(registry, "streamjoin_kafka_commit"), scrape.Samples(registry, "streamjoin_kafka_partitions"))
	// Output:
	// streamjoin_kafka_commit_seconds_total{join="owed"} 0
	// streamjoin_kafka_commits_total{join="owed"} 0
	// streamjoin_kafka_partitions{join="owed"} 0
}
