package flowjoin_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"

	"go.ytsaurus.tech/yt/go/yson"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join/flowjoin"
)

// A bill has the columns that every stream of payments has.
type bill struct {
	OrderID string `yson:"order_id"`
	Amount  int64  `yson:"amount"`
}

func balancesConfig(term string) flowsim.Config {
	c := flowsim.Config{Streams: []flow.Stream{stream("order", Order{}), stream("payment", refund{}), stream("balance", Balance{})}}
	must(0, yson.Unmarshal([]byte(`{
		group_by_schema = [{name = hash; type = uint64; expression = "farm_hash(order_id)"}; {name = order_id; type = string}];
		input_stream_ids = [order; payment]; output_stream_ids = [balance]; timer_streams = {timer = {}};
		parameters = {term = `+term+`; internal_states = [orders]};
	}`), &c.Spec))
	return c
}

func newBalances() *function {
	return must(flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
		balanceStreams, flowjoin.Internal(flow.OpenRawState, "orders"), flowjoin.Param("term", balances)))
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
			w.Send("payment", p.time, bill{p.id, p.money})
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

// The second example's spec, with a join of the same streams, state and parameter.
func TestSpecOfTheOrders(t *testing.T) {
	text := must(os.ReadFile(companionDir(t) + "/orders/pipeline.yson"))
	_, text, _ = bytes.Cut(text, []byte(" join = "))
	c := balancesConfig("#")
	c.Spec, c.Streams = flowsim.Spec{}, append(c.Streams, notes().Streams[3])
	must(0, yson.NewDecoder(bytes.NewReader(text)).Decode(&c.Spec))
	s := balanceStreams
	s.Rejected = "rejected"
	w := start(must(flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
		s, flowjoin.Internal(flow.OpenRawState, "orders"), flowjoin.Param("term", balances))), c)
	w.Send("order", 1000, Order{"a", 70})
	w.Advance(5000)
	late := w.Send("payment", 1100, bill{"a", 70})
	run(t, w)
	same(t, outputs[Balance](w, "balance"), []Balance{{"a", 70}})
	same(t, verdicts(w), map[string]string{late: "late"})
}
