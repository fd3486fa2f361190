package flowjoin_test

import (
	"fmt"
	"log"
	"testing"
	"time"

	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

type waitAndGrace struct {
	Wait  time.Duration  `yson:"wait"`
	Grace *time.Duration `yson:"grace"`
}

func waiting(s waitAndGrace) (*noteJoin, error) {
	var grace time.Duration
	if s.Grace != nil {
		grace = *s.Grace
	}
	return concat(window.Deadline{Wait: s.Wait}, &join.Options{Filter: watermark.Strict(grace)}), nil
}

func parameters(text string) (p flow.Parameters) {
	must(0, yson.Unmarshal([]byte(text), &p))
	return p
}

func startWaiting(maker flowjoin.Maker[note, note, key, text], static, dynamic string) *flowsim.Worker {
	c := notes()
	c.Spec.Parameters, c.Dynamic.Parameters = parameters(static), parameters(dynamic)
	return start(must(newFunction(rows, maker)), c)
}

func TestWhichSpecAParameterComesFrom(t *testing.T) {
	static := flowjoin.Params(waiting)
	for _, tc := range []struct {
		maker           flowjoin.Maker[note, note, key, text]
		static, dynamic string
		trigger         uint64
		err             string
	}{
		{maker: static, static: `{wait="10s"}`, dynamic: `{wait="20s"}`, trigger: 110},
		{maker: static.Dynamic(), static: `{wait="10s"}`, dynamic: `{wait="20s"}`, trigger: 120},
		{maker: static.Dynamic(), static: `{wait="10s"}`, dynamic: `{wait=#; other=1}`, trigger: 110},
		{maker: static.Dynamic(), static: `{}`, dynamic: `{wait="20s"}`, trigger: 120},
		{maker: static.Dynamic(), static: `{wait="10s"; grace="5s"}`, dynamic: `{wait="20s"}`, trigger: 125},
		{maker: static.Dynamic(), static: `{}`, dynamic: `{}`, err: `parameter "wait" is missing`},
		{maker: static.Dynamic(), static: `{wait="10s"}`, dynamic: `{wait=20}`, err: `with ["wait"] from the dynamic spec: parameter "wait": a duration`},
		{maker: static.Dynamic(), static: `{wait="10s"}`, dynamic: `{grace="5s"}`, err: "the grace would be 5s, and in the static spec it is 0s"},
		{maker: static.Dynamic(), static: `{wait="10s"; grace="5s"}`, dynamic: `{grace="1s"}`, err: "the grace would be 1s"},
		{maker: static.Dynamic(), static: `{}`, dynamic: `{wait="10s"; grace="5s"}`, err: "needs its parameters in the static spec too"},
	} {
		w := startWaiting(tc.maker, tc.static, tc.dynamic)
		w.Send("left", 100, note{"k", "a"})
		if tc.err != "" {
			refused(t, w.Run(), tc.err)
			continue
		}
		run(t, w)
		same(t, timersSet(w), [][2]uint64{{tc.trigger, 100}})
	}
}

func TestNewWaitInARunningJob(t *testing.T) {
	built := 0
	w := startWaiting(flowjoin.Params(func(s waitAndGrace) (*noteJoin, error) {
		built++
		return waiting(s)
	}).Dynamic(), `{wait="10s"}`, `{}`)
	want := [][2]uint64{}
	for wait := range uint64(40) { // more values than the Function keeps joins for
		w.Dynamic.Parameters = parameters(fmt.Sprintf(`{wait="%ds"}`, 20+wait))
		for range 2 {
			w.Send("left", 100, note{fmt.Sprint(wait), "a"})
			run(t, w)
		}
		want = append(want, [2]uint64{120 + wait, 100})
	}
	same(t, timersSet(w), want)
	same(t, built, 41)
	drain(t, w, rows)
	same(t, len(texts(w)), 40)
}

// A release lengthens the grace from nothing to a minute. The old timer closes the key at 110 all the same.
func ExampleFunction_noGraceUntil() {
	w := startWaiting(flowjoin.Params(waiting), `{wait="10s"}`, `{}`)
	w.Send("left", 100, note{"k", "first"})
	if err := w.Run(); err != nil {
		log.Fatal(err)
	}

	fn := must(newFunction(rows, flowjoin.Params(waiting)))
	fn.NoGraceUntil = time.Unix(120, 0)
	w.Computation, w.Spec.Parameters = flow.NewBatchComputation("join", fn), parameters(`{wait="10s"; grace="1m"}`)
	w.Advance(115)
	w.Send("left", 105, note{"k", "second"}) // within the new grace, but its key has closed
	w.Advance(1000)
	if err := w.Run(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(texts(w), fn.Stats().Left.Late, "late")
	// Output:
	// [first] 1 late
}
