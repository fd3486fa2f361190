package flowjoin_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

type Order struct {
	ID    string `yson:"order_id"`
	Price int64  `yson:"price"`
}

type Payment struct {
	OrderID string  `yson:"order_id"`
	Amount  int64   `yson:"amount"`
	Stream  string  `flowjoin:"stream"` // the id of the stream that it came from
	Reason  *string `yson:"reason"`     // of a Union, only one stream needs this column
}

type Balance struct {
	OrderID string `yson:"order_id"`
	Owed    int64  `yson:"owed"`
}

var balanceStreams = flowjoin.Streams{Left: "order", Right: "payment", Output: "balance"}

var owed = join.LeftOuter(func(at join.At[string], o Order, p *Payment) Balance {
	switch {
	case p == nil:
		return Balance{at.Key, o.Price}
	case p.Stream == "refund":
		return Balance{at.Key, o.Price + p.Amount}
	}
	return Balance{at.Key, o.Price - p.Amount}
})

// balances joins each order with the payments that follow it within the term. The key is the column order_id.
func balances(term time.Duration) (*join.Join[Order, Payment, string, Balance], error) {
	return join.New(window.Interval{Upper: term}, owed, nil)
}

// A companion makes its function with flowjoin.New and the SDK's types. A Driver runs that one in the same way.
func Example() {
	fn, err := flowjoin.NewWithoutSDK(balanceStreams, flowjoin.Param("term", balances))
	if err != nil {
		log.Fatal(err)
	}
	d := flowjoin.NewDriver[Balance](fn, "order_id")
	d.Parameters = map[string]any{"term": "1h"}
	d.Send("order", 1000, Order{"a", 70})
	d.Send("order", 1010, Order{"b", 25})
	d.Send("payment", 1600, Payment{OrderID: "a", Amount: 50})
	fmt.Println(d.Run(context.Background()))

	d.Advance(5000) // fires the timer of order b
	d.Send("payment", 1700, Payment{OrderID: "b", Amount: 25})
	fmt.Println(d.Run(context.Background()))
	for _, r := range d.Rejections() {
		fmt.Println(r.Verdict, r.Stream, r.Row)
	}
	// Output:
	// [{a 20}] <nil>
	// [{b 25}] <nil>
	// late payment map[amount:25 order_id:b]
}

func ExampleCheck() {
	fmt.Println(flowjoin.Check(join.Must(balances(time.Hour))))
	fmt.Println(flowjoin.Check(join.Must(join.New(window.Interval{}, owed, &join.Options{MaxKeys: 1000}))))
	// Output:
	// <nil>
	// flowjoin: the join sets Options.MaxKeys, which limits only a store in memory: Flow does not say how many keys it holds
}

func ExampleParams() {
	type settings struct {
		Term  time.Duration  `yson:"term"`
		Extra *time.Duration `yson:"extra"` // may be left out
	}
	build := func(s settings) (*join.Join[Order, Payment, string, Balance], error) {
		if s.Extra != nil {
			s.Term += *s.Extra
		}
		return balances(s.Term)
	}
	fn, err := flowjoin.NewWithoutSDK(balanceStreams, flowjoin.Params(build))
	if err != nil {
		log.Fatal(err)
	}
	d := flowjoin.NewDriver[Balance](fn, "order_id")
	d.Parameters = map[string]any{"term": 3600}
	d.Send("order", 1000, Order{"a", 70})
	fmt.Println(d.Run(context.Background()))
	// Output:
	// [] flowjoin: parameter "term": a duration is a string such as "10s"
}

// The term can be changed in the dynamic spec while the pipeline runs.
func ExampleMaker_Dynamic() {
	fn, err := flowjoin.NewWithoutSDK(balanceStreams, flowjoin.Param("term", balances).Dynamic())
	if err != nil {
		log.Fatal(err)
	}
	d := flowjoin.NewDriver[Balance](fn, "order_id")
	d.Parameters, d.Dynamic = map[string]any{"term": "1m"}, map[string]any{"term": "1h"}
	d.Send("order", 1000, Order{"a", 70})
	d.Send("payment", 1600, Payment{OrderID: "a", Amount: 50})
	fmt.Println(d.Run(context.Background()))
	// Output:
	// [{a 20}] <nil>
}

// A release lengthens the grace from nothing to ten minutes. What has closed stays closed.
func ExampleDriver_Restart() {
	release := func(grace time.Duration, noGraceUntil time.Time) flowjoin.Drivable {
		options := &join.Options{Filter: watermark.Strict(grace)}
		j := join.Must(join.New(window.Tumbling{Size: time.Minute}, owed, options))
		fn, err := flowjoin.NewWithoutSDK(balanceStreams, flowjoin.Fixed(j))
		if err != nil {
			log.Fatal(err)
		}
		fn.NoGraceUntil = noGraceUntil
		return fn
	}
	d := flowjoin.NewDriver[Balance](release(0, time.Time{}), "order_id")
	d.Send("order", 1000, Order{"a", 70})
	d.Advance(1100)
	fmt.Println(d.Run(context.Background()))

	d.Restart(release(10*time.Minute, time.Unix(1120, 0)))
	d.Send("payment", 1010, Payment{OrderID: "a", Amount: 70})
	fmt.Println(d.Run(context.Background()))
	fmt.Println(d.Rejections()[0].Verdict)
	// Output:
	// [{a 70}] <nil>
	// [] <nil>
	// late
}

func ExampleUnion() {
	streams := flowjoin.Streams{Left: "order", Right: flowjoin.Union("payment", "refund"), Output: "balance"}
	fn, err := flowjoin.NewWithoutSDK(streams, flowjoin.Fixed(join.Must(balances(time.Hour))))
	if err != nil {
		log.Fatal(err)
	}
	d := flowjoin.NewDriver[Balance](fn, "order_id")
	d.Send("order", 1000, Order{"a", 70})
	d.Advance(9000, "order", "payment") // the stream of refunds still holds the watermark back
	d.Send("refund", 1200, Payment{OrderID: "a", Amount: 15})
	fmt.Println(d.Run(context.Background()))
	// Output:
	// [{a 85}] <nil>
}

// A message that does not decode goes to the stream of rejections, and the job goes on.
func ExampleRejection_Cause() {
	streams := flowjoin.Streams{Left: "order", Right: "payment", Output: "balance", Rejected: "rejected"}
	fn, err := flowjoin.NewWithoutSDK(streams, flowjoin.Fixed(join.Must(balances(time.Hour))))
	if err != nil {
		log.Fatal(err)
	}
	type looseOrder struct {
		ID    string `yson:"order_id"`
		Price any    `yson:"price"`
	}
	d := flowjoin.NewDriver[Balance](fn, "order_id")
	d.Send("order", 1000, looseOrder{"a", "free"})
	if _, err := d.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	for _, r := range d.Rejections() {
		fmt.Println(r.Verdict, r.Cause())
	}
	// Output:
	// malformed column "price": "free" does not fit a field of type int64
}
