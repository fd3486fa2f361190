package flowjoin_test

import (
	"fmt"
	"slices"
	"testing"

	"go.ytsaurus.tech/yt/go/yson"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join/flowjoin"
)

// simulate starts the examples' job, with the YSON of its parameter.
func simulate(computation *flow.Computation, term string) *flowsim.Worker {
	return must(flowsim.New(computation, balancesConfig(term)))
}

func balancesConfig(term string) flowsim.Config {
	c := flowsim.Config{Streams: []flow.Stream{stream("order", Order{}), stream("payment", Payment{}), stream("balance", Balance{})}}
	must(0, yson.Unmarshal([]byte(`{
		group_by_schema = [{name = hash; type = uint64; expression = "farm_hash(order_id)"}; {name = order_id; type = string}];
		input_stream_ids = [order; payment]; output_stream_ids = [balance]; timer_streams = {timer = {}};
		parameters = {term = `+term+`; internal_states = [orders]};
	}`), &c.Spec))
	return c
}

func newBalances() *function {
	return must(flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
		flowjoin.Streams{Left: "order", Right: "payment", Output: "balance"},
		flowjoin.Internal(flow.OpenRawState, "orders"), flowjoin.Param("term", balances)))
}

// The example's join, whose key is a bare string, against its rule in two loops.
func TestBalances(t *testing.T) {
	type event struct {
		id    string
		time  uint64
		money int64
	}
	events := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) event {
		return event{rapid.StringMatching("[abc]").Draw(t, "id"), rapid.Uint64Range(1, 20).Draw(t, "time"), rapid.Int64Range(0, 99).Draw(t, "money")}
	}), 0, 12)
	rapid.Check(t, func(t *rapid.T) {
		orders, payments := events.Draw(t, "orders"), events.Draw(t, "payments")
		w := start(newBalances(), withFaults(t, balancesConfig(`"5s"`)))
		var want, got []string
		for _, p := range payments {
			w.Send("payment", p.time, Payment{p.id, p.money})
		}
		w.Advance(21, "payment")
		for _, o := range orders {
			w.Send("order", o.time, Order{o.id, o.money})
			before := len(want)
			for _, p := range payments {
				if p.id == o.id && o.time <= p.time && p.time <= o.time+5 {
					want = append(want, fmt.Sprint(Balance{o.id, o.money - p.money}))
				}
			}
			if len(want) == before {
				want = append(want, fmt.Sprint(Balance{o.id, o.money}))
			}
		}
		w.Advance(30)
		run(t, w)
		for _, b := range outputs[Balance](w, "balance") {
			got = append(got, fmt.Sprint(b))
		}
		same(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
		same(t, len(w.State("orders"))+len(w.Pending()), 0)
	})
}

func TestBareKeyNeedsOneColumn(t *testing.T) {
	c := balancesConfig(`"5s"`)
	c.Spec.GroupBy = append(c.Spec.GroupBy, columnsOf(Order{})[1])
	w := start(newBalances(), c)
	w.Send("order", 1, Order{})
	refused(t, w.Run(), `a key of type string needs one column after the hash, and group_by_schema has ["hash" "order_id" "price"]`)
}
