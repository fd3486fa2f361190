package kafkajoin_test

import (
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/window"
)

// Each sale gets the price that held at its time. The product is withdrawn at 11:00.
func ExampleFromTable() {
	kafka := startBroker("sales", "prices", "priced")
	defer kafka.close()
	hour := func(h int) time.Time { return time.Date(2024, 5, 1, h, 0, 0, 0, time.UTC) }
	kafka.sendRecord(&kgo.Record{Topic: "prices", Key: []byte("tea"), Value: []byte("3"), Timestamp: hour(9)})
	kafka.sendRecord(&kgo.Record{Topic: "prices", Key: []byte("tea"), Value: nil, Timestamp: hour(11)})
	kafka.send("sales", "tea", `{"Product":"tea","At":"2024-05-01T10:00:00Z"}`)
	kafka.send("sales", "tea", `{"Product":"tea","At":"2024-05-01T12:00:00Z"}`)
	kafka.send("sales", "tea", `{"Product":"tea","At":"2024-05-01T13:00:00Z"}`)

	type Sale struct {
		Product string
		At      time.Time
	}
	type Priced struct {
		Hour  int
		Price *int
	}
	rule := join.LeftOuter(func(_ join.At[string], s Sale, price **int) Priced {
		if price == nil {
			return Priced{Hour: s.At.Hour()}
		}
		return Priced{s.At.Hour(), *price}
	}).Deletes(func(price *int) bool { return price == nil })
	j := join.Must(join.New(window.Table{History: window.Forever}, rule, &join.Options{FollowStream: true}))

	sales := kafkajoin.From(kafkajoin.DecodeJSON(func(s Sale) (string, window.Time) { return s.Product, window.At(s.At) }), "sales")
	prices := kafkajoin.FromTable(
		func(key []byte) (string, error) { return string(key), nil },
		func(value []byte) (int, error) { return strconv.Atoi(string(value)) },
		"prices")
	priced := kafkajoin.To(kafkajoin.EncodeJSON[Priced](func(product string) string { return product }), "priced")
	worker, err := kafkajoin.New(j, sales, prices, priced, kafkajoin.Config{Brokers: kafka.addrs, Group: "priced", Disorder: kafkajoin.InOrder})
	check(err)
	check(worker.Run(kafka.printResults("priced", 2)))
	// Output:
	// tea {"Hour":10,"Price":3}
	// tea {"Hour":12,"Price":null}
}
