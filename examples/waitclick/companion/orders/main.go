// Command orders is a companion that tells what is still owed on each order. ../README.md says how to launch it.
package main

import (
	"log"
	"time"

	"go.ytsaurus.tech/yt/go/flow"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/window"
)

// An Entry is a row of any of the three streams: an order's price, a payment, or what is still owed.
type Entry struct {
	flow.YSONMessage
	OrderID string `yson:"order_id"`
	Amount  int64  `yson:"amount"`
	Time    uint64 `yson:"time"`
}

// balances gives a result for each payment that follows its order within the term, or one for an order without any.
func balances(term time.Duration) (*join.Join[Entry, Entry, string, Entry], error) {
	rule := join.LeftOuter(func(_ join.At[string], order Entry, paid *Entry) Entry {
		if paid != nil {
			order.Amount -= paid.Amount
		}
		return order
	})
	return join.New(window.Interval{Upper: term}, rule, nil)
}

type function = flowjoin.Function[flow.Runtime, flow.ExtendedMessage, flow.Timer, flow.OutputCollector]

func newFunction() (*function, error) {
	return flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
		flowjoin.Streams{Left: "order", Right: "payment", Output: "balance", Rejected: "rejected"},
		flowjoin.Internal(flow.OpenRawState, "orders"),
		flowjoin.Param("term", balances))
}

func main() {
	fn, err := newFunction()
	if err != nil {
		log.Fatal(err)
	}
	pipeline := flow.NewPipeline()
	pipeline.Add(flow.NewBatchComputation("join", fn))
	pipeline.AddStreams(
		flow.NewYSONStream[Entry]("order"), flow.NewYSONStream[Entry]("payment"), flow.NewYSONStream[Entry]("balance"),
		flow.NewYSONStream[struct {
			flow.YSONMessage
			flowjoin.Rejection
		}]("rejected"))
	if err := pipeline.Run(); err != nil {
		log.Fatal(err)
	}
}
