package flowjoin_test

import (
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join/flowjoin"
)

// Streams must stay comparable.
var _ = map[flowjoin.Streams]bool{}

type refund struct {
	bill
	Reason string `yson:"reason"`
}

func simulateWithRefunds(columns any) *flowsim.Worker {
	s := balanceStreams
	s.Right = flowjoin.Union("payment", "refund")
	fn := must(flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
		s, flowjoin.Internal(flow.OpenRawState, "orders"), flowjoin.Param("term", balances)))
	c := balancesConfig(`"1h"`)
	c.Spec.Inputs = append(c.Spec.Inputs, "refund")
	c.Streams = append(c.Streams, stream("refund", columns))
	c.Streams[1] = stream("payment", bill{})
	return start(fn, c)
}

func TestEventsOfAUnionKnowTheirStreams(t *testing.T) {
	w := simulateWithRefunds(refund{})
	w.Send("order", 1000, Order{"a", 70})
	w.Send("payment", 1100, bill{"a", 70})
	w.Send("refund", 1200, refund{bill{"a", 15}, "chargeback"})
	run(t, w)
	same(t, outputs[Balance](w, "balance"), []Balance{{"a", 0}, {"a", 85}})
}

func TestEveryStreamOfAUnionIsChecked(t *testing.T) {
	for want, refund := range map[string]any{
		`none of the streams ["payment" "refund"] has a column "reason"`: bill{},
		`stream refund has no column "amount"`:                           Order{},
		`stream refund: column "reason" holds boolean`: struct {
			bill
			Reason bool `yson:"reason"`
		}{},
	} {
		w := simulateWithRefunds(refund)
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
