package flowjoin_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow" // in a companion: go.ytsaurus.tech/yt/go/flow
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/window"
)

type Order struct {
	ID    string `yson:"order_id"`
	Price int64  `yson:"price"`
}

type Payment struct {
	OrderID string `yson:"order_id"`
	Amount  int64  `yson:"amount"`
}

type Balance struct {
	OrderID string `yson:"order_id"`
	Owed    int64  `yson:"owed"`
}

// balances joins each order with the payments that follow it within the term. The key is the column order_id.
func balances(term time.Duration) (*join.Join[Order, Payment, string, Balance], error) {
	return join.New(window.Interval{Upper: term}, join.LeftOuter(func(at join.At[string], o Order, p *Payment) Balance {
		if p == nil {
			return Balance{at.Key, o.Price}
		}
		return Balance{at.Key, o.Price - p.Amount}
	}), nil)
}

// An interval join on internal state. Its spec has parameters = {term = "1h"; internal_states = [orders]}.
func Example() {
	fn, err := flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
		flowjoin.Streams{Left: "order", Right: "payment", Output: "balance"},
		flowjoin.Internal(flow.OpenRawState, "orders"),
		flowjoin.Param("term", balances))
	if err != nil {
		log.Fatal(err)
	}
	fn.OnRejected = func(_ context.Context, r flowjoin.Rejection) { fmt.Println(r.Verdict, r.Stream, r.Row) }
	computation := flow.NewBatchComputation("balances", fn)

	// A companion adds the computation to its pipeline. Here a simulated worker plays Flow's part.
	w := simulate(computation, `"1h"`)
	w.Send("order", 1000, Order{"a", 70})
	w.Send("order", 1010, Order{"b", 25})
	w.Send("payment", 1600, Payment{"a", 50})
	w.Advance(5000)
	w.Send("payment", 1700, Payment{"b", 25})
	if err := w.Run(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(outputs[Balance](w, "balance"))
	// Output:
	// late payment map[amount:25 order_id:b]
	// [{a 20} {b 25}]
}

// What the spec does not decide is checked at once.
func ExampleFixed() {
	j := join.Must(balances(time.Hour))
	_, err := flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
		flowjoin.Streams{Left: "order", Right: "payment", Output: "balance"},
		flowjoin.External(flow.OpenExternalState, "/orders"),
		flowjoin.Fixed(j))
	fmt.Println(err)
	// Output:
	// flowjoin: only a Deadline with a Fold has a row for its state, not window.Interval with "left outer": use ExternalColumn or Internal in place of External
}

func ExampleParams() {
	type settings struct {
		Term  time.Duration  `yson:"term"`
		Extra *time.Duration `yson:"extra"` // may be left out
	}
	fn, err := flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
		flowjoin.Streams{Left: "order", Right: "payment", Output: "balance"},
		flowjoin.Internal(flow.OpenRawState, "orders"),
		flowjoin.Params(func(s settings) (*join.Join[Order, Payment, string, Balance], error) {
			if s.Extra != nil {
				s.Term += *s.Extra
			}
			return balances(s.Term)
		}))
	if err != nil {
		log.Fatal(err)
	}

	w := simulate(flow.NewBatchComputation("balances", fn), "3600")
	w.Send("order", 1000, Order{"a", 70})
	fmt.Println(w.Run())
	// Output:
	// flowsim: the job failed: after 30 attempts: flowjoin: parameter "term": a duration is a string such as "10s"
}

// The term can be changed in the dynamic spec while the pipeline runs.
func ExampleMaker_Dynamic() {
	fn, err := flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
		flowjoin.Streams{Left: "order", Right: "payment", Output: "balance"},
		flowjoin.Internal(flow.OpenRawState, "orders"),
		flowjoin.Param("term", balances).Dynamic())
	if err != nil {
		log.Fatal(err)
	}

	w := simulate(flow.NewBatchComputation("balances", fn), `"1m"`)
	w.Dynamic.Parameters = parameters(`{term = "1h"}`)
	w.Send("order", 1000, Order{"a", 70})
	w.Send("payment", 1600, Payment{"a", 50})
	if err := w.Run(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(outputs[Balance](w, "balance"))
	// Output:
	// [{a 20}]
}

// A message that does not decode goes to the stream of rejections, and the job goes on.
func ExampleRejection_Cause() {
	fn := mixedFunction(flowjoin.Streams{Left: "left", Right: "right", Output: "out", Rejected: "rejected"})
	w := start(fn, mixedConfig("", "", ""))
	w.Send("left", 100, map[string]any{"id": uint64(1), "signed": int64(300)}) // the field is an int8
	if err := w.Run(); err != nil {
		log.Fatal(err)
	}
	for _, r := range outputs[flowjoin.Rejection](w, "rejected") {
		fmt.Println(r.Verdict, r.Row["signed"], r.Cause())
	}
	// Output:
	// malformed 300 flow: column "signed" into *int8: type mismatch
}
