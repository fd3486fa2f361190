package kafkajoin_test

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/window"
)

// A Row is a visit, a customer or a region, or a visit with what has been looked up for it.
type Row struct {
	Customer string `json:"customer,omitempty"`
	Region   string `json:"region,omitempty"`
	Currency string `json:"currency,omitempty"`
	Unix     int64  `json:"unix,omitempty"`
	Deleted  bool   `json:"-"`
}

func (r Row) stamp() (string, window.Time) { return r.Customer, window.Unix(r.Unix) }

func byRegion(at join.At[string], r Row) (string, window.Time)   { return r.Region, at.Time }
func byCustomer(at join.At[string], r Row) (string, window.Time) { return r.Customer, at.Time }

// enrich fills in a visit from the present row of a table.
var enrich = join.Must(join.New(window.Lookup{}, join.LeftOuter(func(_ join.At[string], visit Row, found *Row) Row {
	if found != nil {
		visit.Region, visit.Currency = found.Region, found.Currency
	}
	return visit
}).Deletes(func(r Row) bool { return r.Deleted }), nil))

var encodeRow = kafkajoin.EncodeJSON[Row](func(customer string) string { return customer })

// Each visit looks up its customer in a compacted topic, which is loaded first. Bob's row has been deleted.
func ExampleDecodeJSONTable() {
	kafka := startBroker("visits", "customers", "located")
	defer kafka.close()
	kafka.send("visits", "", `{"customer":"ada","unix":100}`)
	kafka.send("visits", "", `{"customer":"bob","unix":101}`)
	kafka.send("customers", "ada", `{"region":"north"}`)
	kafka.send("customers", "bob", `{"region":"south"}`)
	kafka.sendRecord(&kgo.Record{Topic: "customers", Key: []byte("bob"), Value: nil})

	visits := kafkajoin.From(kafkajoin.DecodeJSON(Row.stamp), "visits")
	customers := kafkajoin.From(kafkajoin.DecodeJSONTable(Row{Deleted: true}), "customers")
	worker, err := kafkajoin.New(enrich, visits, customers, kafkajoin.To(encodeRow, "located"),
		kafkajoin.Config{Brokers: kafka.addrs, Group: "located", Disorder: time.Minute})
	check(err)
	check(worker.Run(kafka.printResults("located", 2)))
	// Output:
	// ada {"customer":"ada","region":"north","unix":100}
	// bob {"customer":"bob","unix":101}
}

// A visit looks up its customer and then, under another key, the customer's region. Visits of unknown customers go to
// a second topic.
func ExampleNewPipeline() {
	kafka := startBroker("visits", "customers", "regions", "priced", "strangers")
	defer kafka.close()
	kafka.send("customers", "ada", `{"region":"north"}`)
	kafka.send("regions", "north", `{"region":"north","currency":"NOK"}`)
	kafka.send("visits", "", `{"customer":"ada","unix":100}`)
	kafka.send("visits", "", `{"customer":"eve","unix":101}`)

	table := kafkajoin.DecodeJSONTable(Row{Deleted: true})
	visits := kafkajoin.From(kafkajoin.DecodeJSON(Row.stamp), "visits")
	located := join.Results(enrich, visits, kafkajoin.From(table, "customers"), byRegion).Shared()
	known := located.Where(func(r Row) bool { return r.Region != "" })
	strangers := located.Where(func(r Row) bool { return r.Region == "" }).KeyBy(func(r Row) string { return r.Customer })
	priced := join.Results(enrich, known, kafkajoin.From(table, "regions"), byCustomer)

	worker, err := kafkajoin.NewPipeline(kafkajoin.Config{Brokers: kafka.addrs, Group: "priced", Disorder: time.Minute},
		kafkajoin.Write(priced, kafkajoin.To(encodeRow, "priced")),
		kafkajoin.Write(strangers, kafkajoin.To(encodeRow, "strangers")))
	check(err)
	kafka.client.AddConsumeTopics("strangers")
	check(worker.Run(kafka.printResults("priced", 2)))
	// Unordered output:
	// ada {"customer":"ada","region":"north","currency":"NOK","unix":100}
	// eve {"customer":"eve","unix":101}
}

// The Encoder gets the key that the results' stamp has given, so this result is written under its region.
func ExampleWrite() {
	kafka := startBroker("visits", "customers", "regional")
	defer kafka.close()
	kafka.send("customers", "ada", `{"region":"north"}`)
	kafka.send("visits", "", `{"customer":"ada","unix":100}`)

	located := join.Results(enrich, kafkajoin.From(kafkajoin.DecodeJSON(Row.stamp), "visits"),
		kafkajoin.From(kafkajoin.DecodeJSONTable(Row{Deleted: true}), "customers"), byRegion)
	sink := kafkajoin.Write(located, kafkajoin.To(encodeRow, "regional"))
	config := kafkajoin.Config{Brokers: kafka.addrs, Group: "regional", Disorder: time.Minute}
	worker, err := kafkajoin.NewPipeline(config, sink)
	check(err)
	check(worker.Run(kafka.printResults("regional", 1)))
	// Output: north {"customer":"ada","region":"north","unix":100}
}

// A CartItem is a join's key, whose producers key their records by the cart alone.
type CartItem struct{ Cart, Item string }

func (k CartItem) RecordKey() string { return k.Cart }

// All items of a cart belong to the task that reads the cart's partition, so none is forwarded.
func ExampleRecordKeyer() {
	for _, key := range []kafkajoin.RecordKeyer{CartItem{"c7", "tea"}, CartItem{"c7", "jam"}} {
		fmt.Println(key, "goes with the record key", key.RecordKey())
	}
	// Output:
	// {c7 tea} goes with the record key c7
	// {c7 jam} goes with the record key c7
}
