package streamjoin_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A Step is something that happens to an order.
type Step struct {
	Order  string
	Minute int64
}

// stamp returns the key and the time by which a Step is joined.
func (s Step) stamp() (string, window.Time) { return s.Order, window.Unix(60 * s.Minute) }

// Which orders were not paid within 15 minutes?
func Example() {
	ctx := context.Background()
	orders := []Step{{"lamp", 0}, {"desk", 5}, {"chair", 10}}
	payments := []Step{{"lamp", 3}, {"desk", 40}}

	rule := join.Anti[Step](func(_ join.At[string], order Step) Step { return order })
	unpaid := join.Must(join.New(window.Interval{Upper: 15 * time.Minute}, rule, nil))
	for order, err := range unpaid.Run(ctx, join.Slice(orders, Step.stamp), join.Slice(payments, Step.stamp)) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(order.Order, "was not paid in time")
	}
	// Output:
	// desk was not paid in time
	// chair was not paid in time
}
