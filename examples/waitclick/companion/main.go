// Command companion runs the wait-click join in YTsaurus Flow. README.md says how to launch it.
package main

import (
	"context"
	"log"

	"go.ytsaurus.tech/yt/go/flow"

	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
	"github.com/streamjoin/streamjoin/join/flowjoin"
)

func newComputation() (*flow.Computation, error) {
	fn, err := flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
		flowjoin.Streams{Left: "hit", Right: "action", Output: "joined_action"},
		flowjoin.External(flow.OpenExternalState, "/join-state"),
		flowjoin.Param("wait_for_actions", clickjoin.New).Dynamic())
	if err != nil {
		return nil, err
	}
	var _ flow.BatchTimerFunction = fn // without this method, the SDK would drop the timers in silence
	fn.OnRejected = func(_ context.Context, r flowjoin.Rejection) {
		log.Printf("%s: %s of %q at %d", r.Verdict, r.Stream, r.Key["hit_id"], r.EventTime)
	}
	return flow.NewBatchComputation("join", fn), nil
}

func main() {
	computation, err := newComputation()
	if err != nil {
		log.Fatal(err)
	}
	pipeline := flow.NewPipeline()
	pipeline.Add(computation)
	pipeline.AddStreams(
		flow.NewYSONStream[struct {
			flow.YSONMessage
			clickjoin.Hit
		}]("hit"),
		flow.NewYSONStream[struct {
			flow.YSONMessage
			clickjoin.Action
		}]("action"),
		flow.NewYSONStream[struct {
			flow.YSONMessage
			clickjoin.Joined
		}]("joined_action"))
	if err := pipeline.Run(); err != nil {
		log.Fatal(err)
	}
}
