package flowjoin_test

import (
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/window"
)

// Streams must stay comparable.
var _ = map[flowjoin.Streams]bool{}

// A Transfer is a payment or a refund.
type Transfer struct {
	Kind   string  `flowjoin:"stream"` // the id of the stream that it came from
	Amount int64   `yson:"amount"`     // every stream has this column
	Reason *string `yson:"reason"`     // only refunds have this one
}

type Refund struct {
	Payment
	Reason string `yson:"reason"`
}

func transfers() (*function, error) {
	rule := join.Fold(
		func(owed *Balance, o Order) { owed.Owed += o.Price },
		func(owed *Balance, t Transfer) {
			if t.Kind == "refund" && t.Reason != nil {
				t.Amount = -t.Amount
			}
			owed.Owed -= t.Amount
		},
		func(at join.At[string], b Balance) (Balance, bool) { return Balance{at.Key, b.Owed}, true })
	return flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
		flowjoin.Streams{Left: "order", Right: flowjoin.Union("payment", "refund"), Output: "balance"},
		flowjoin.Internal(flow.OpenRawState, "orders"),
		flowjoin.Fixed(join.Must(join.New(window.Tumbling{Size: time.Hour}, rule, nil))))
}

func simulateWithRefunds(fn *function, refund any) *flowsim.Worker {
	c := balancesConfig("#")
	c.Spec.Inputs, c.Streams = append(c.Spec.Inputs, "refund"), append(c.Streams, stream("refund", refund))
	return start(fn, c)
}

// The right side of this join is flowjoin.Union("payment", "refund").
func ExampleUnion() {
	fn, err := transfers()
	if err != nil {
		log.Fatal(err)
	}
	w := simulateWithRefunds(fn, Refund{})
	w.Send("order", 1000, Order{"a", 70})
	w.Send("payment", 1100, Payment{"a", 70})
	w.Advance(4000, "order", "payment") // the stream of refunds still holds the watermark back
	w.Send("refund", 1200, Refund{Payment{"a", 15}, "chargeback"})
	w.Advance(4000, "refund")
	if err := w.Run(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(outputs[Balance](w, "balance"))
	// Output:
	// [{a 15}]
}

func TestEveryStreamOfAUnionIsChecked(t *testing.T) {
	for want, refund := range map[string]any{
		`none of the streams ["payment" "refund"] has a column "reason"`: Payment{},
		`stream refund has no column "amount"`:                           Order{},
		`stream refund: column "reason" holds boolean`: struct {
			Payment
			Reason bool `yson:"reason"`
		}{},
	} {
		w := simulateWithRefunds(must(transfers()), refund)
		w.Send("order", 1, Order{})
		refused(t, w.Run(), want)
	}
}

func TestWatermarkOfAUnionIsTheLowest(t *testing.T) {
	s := streams
	s.Left, s.Right = flowjoin.Union("left", "left2"), flowjoin.Union("right", "right2")
	inputs := []string{"left", "left2", "right", "right2"}
	for _, slow := range inputs {
		c := notes()
		c.Spec.Inputs, c.Streams = inputs, append(c.Streams, stream("left2", note{}), stream("right2", note{}))
		w := start(must(flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](s, internal.state, flowjoin.Fixed(pairs(tenSeconds)))), c)
		for _, id := range inputs {
			if id != slow {
				w.Advance(100, id)
			}
		}
		w.Advance(15, slow)
		late := w.Send("left", 14, note{"k", "late"})
		w.Send("left2", 15, note{"k", "l"})
		w.Send("right2", 15, note{"k", "r"})
		drain(t, w, internal)
		same(t, verdicts(w), map[string]string{late: "late"})
		same(t, texts(w), []string{"lr"})
	}
}
