package flowjoin_test

import (
	"context"
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join/flowjoin"
)

// An earlyCollector is the collector of the SDK's early revisions, whose AddMessage takes no options.
// The other tests use the released SDK's. TestCompanion compiles a whole companion against each.
type earlyCollector struct{ flow.OutputCollector }

func (c earlyCollector) AddMessage(m flow.Message) { c.OutputCollector.AddMessage(m) }

func (c earlyCollector) WithParentIDs(ids ...string) earlyCollector {
	return earlyCollector{c.OutputCollector.WithParentIDs(ids...)}
}

type earlyFunction struct {
	*flowjoin.Function[flow.Runtime, flow.ExtendedMessage, flow.Timer, earlyCollector]
}

func (f earlyFunction) OnMessages(ctx context.Context, rt flow.Runtime, messages []flow.ExtendedMessage, out flow.OutputCollector) error {
	return f.Function.OnMessages(ctx, rt, messages, earlyCollector{out})
}

func TestCollectorWithoutOptions(t *testing.T) {
	fn := must(flowjoin.New[flow.ExtendedMessage, flow.Timer, earlyCollector](streams, internal.state, flowjoin.Fixed(pairs(tenSeconds))))
	w := start(earlyFunction{fn}, notes())
	w.Send("left", 1, note{"k", "l"})
	w.Send("right", 2, note{"k", "r"})
	run(t, w)
	same(t, texts(w), []string{"lr"})
}

// The error of a failingCollector would go unseen.
type failingCollector struct{ flow.OutputCollector }

func (failingCollector) AddMessage(flow.Message) error              { return nil }
func (c failingCollector) WithParentIDs(...string) failingCollector { return c }

func TestCollectorWithAnotherAddMessage(t *testing.T) {
	_, err := flowjoin.New[flow.ExtendedMessage, flow.Timer, failingCollector](streams, internal.state, flowjoin.Fixed(pairs(tenSeconds)))
	refused(t, err, "no method AddMessage that takes a flow.Message and returns nothing")
}
