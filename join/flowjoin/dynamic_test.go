package flowjoin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.ytsaurus.tech/yt/go/yson"
	"pgregory.net/rapid"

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
		{maker: static.Dynamic(), static: `{}`, dynamic: `{wait="20s"}`, err: "needs its parameters in the static spec too"},
		{maker: static.Dynamic(), static: `{wait="10s"}`, dynamic: `{wait="5s"}`, trigger: 110},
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

// closesOnce has the rules under which a key with a deadline has one result, which lists its events.
func closesOnce(grouped bool, filter func(time.Duration) watermark.Filter) flowjoin.Maker[note, note, key, text] {
	return flowjoin.Params(func(s waitAndGrace) (*noteJoin, error) {
		w, opts := window.Deadline{Wait: s.Wait}, &join.Options{Filter: filter(*s.Grace)}
		if !grouped {
			return concat(w, opts), nil
		}
		return join.New(w, join.CoGroup(func(_ join.At[key], l, r []note) (all text, _ bool) {
			for _, n := range slices.Concat(l, r) {
				all.Text += n.Text
			}
			return all, true
		}).Anchor(func(key) window.Time { return window.Unix(100) }), opts)
	}).Dynamic()
}

// Whatever waits the dynamic spec goes through, and whatever wait and grace a release with NoGraceUntil brings,
// a key has at most one result, and each of its events is either in that or rejected.
func TestNoSecondResultFromANewWait(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := rapid.SampledFrom([]place{rows, internal, column}).Draw(t, "place")
		filter := watermark.Strict
		if rapid.Bool().Draw(t, "while open") {
			filter = watermark.WhileOpen
		}
		maker := closesOnce(p.name != rows.name && rapid.Bool().Draw(t, "grouped"), filter)
		static := func() flow.Parameters {
			wait, grace := rapid.IntRange(1, 20).Draw(t, "wait"), rapid.IntRange(0, 3).Draw(t, "grace")
			return parameters(fmt.Sprintf(`{wait="%ds"; grace="%ds"; internal_states=[raw]}`, wait, grace))
		}
		c := withFaults(t, notes())
		c.Spec.Parameters = static()
		w := start(must(newFunction(p, maker)), c)

		now, sent := uint64(97), map[string]string{}
		for i := range rapid.IntRange(1, 40).Draw(t, "steps") {
			switch kind := rapid.IntRange(0, 9).Draw(t, "kind"); {
			case kind < 5:
				id := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "key")
				n := note{id, fmt.Sprint(id, i, " ")}
				stream := rapid.SampledFrom([]string{"left", "right"}).Draw(t, "stream")
				sent[w.Send(stream, now-2+rapid.Uint64Range(0, 8).Draw(t, "time"), n)] = strings.TrimSpace(n.Text)
			case kind < 7:
				now += rapid.Uint64Range(0, 6).Draw(t, "pace")
				w.Advance(now)
			case kind < 9:
				run(t, w)
				w.Dynamic.Parameters = parameters(fmt.Sprintf(`{wait="%ds"}`, rapid.IntRange(1, 40).Draw(t, "dynamic")))
			default:
				run(t, w)
				fn := must(newFunction(p, maker))
				fn.NoGraceUntil = time.Unix(144, 0)
				w.Computation, w.Spec.Parameters = flow.NewBatchComputation("join", fn), static()
			}
		}
		drain(t, w, p)

		var got, want []string
		results, rejected := map[byte]int{}, verdicts(w)
		for _, result := range texts(w) {
			got = append(got, strings.Fields(result)...)
			results[result[0]]++
			if results[result[0]] > 1 {
				t.Fatalf("a key has a second result among %q", texts(w))
			}
		}
		for id, event := range sent {
			if rejected[id] == "" {
				want = append(want, event)
			}
		}
		same(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	})
}

func TestLongerWaitHoldsForKeysThatAreOpen(t *testing.T) {
	for _, grouped := range []bool{false, true} {
		c := notes()
		c.Spec.Parameters = parameters(`{wait="10s"; grace="0s"; internal_states=[raw]}`)
		w := start(must(newFunction(internal, closesOnce(grouped, watermark.Strict))), c)
		w.Send("left", 100, note{"old", "a"})
		run(t, w)
		w.Dynamic.Parameters = parameters(`{wait="30s"}`)
		w.Send("left", 100, note{"new", "b"})
		w.Send("right", 112, note{"old", "c"})
		w.Advance(115)
		run(t, w)
		w.Send("right", 120, note{"new", "d"})
		late, outside := w.Send("right", 120, note{"old", "e"}), w.Send("right", 130, note{"new", "f"})
		drain(t, w, internal)
		same(t, texts(w), []string{"ac", "bd"})
		same(t, verdicts(w), map[string]string{late: "late", outside: "outside"})
	}
}

func TestOtherBucketsAreRefusedInTheDynamicSpec(t *testing.T) {
	type settings struct {
		Size time.Duration `yson:"size"`
		Rows int           `yson:"rows"`
	}
	c := notes()
	c.Spec.Parameters = parameters(`{size="10s"; rows=5; internal_states=[raw]}`)
	c.Dynamic.Parameters = parameters(`{size="10000ms"; rows=9}`)
	w := start(must(newFunction(internal, flowjoin.Params(func(s settings) (*noteJoin, error) {
		return innerJoin(window.Tumbling{Size: s.Size}, &join.Options{MaxRows: s.Rows}), nil
	}).Dynamic())), c)
	w.Send("left", 100, note{"k", "a"})
	run(t, w)
	w.Dynamic.Parameters = parameters(`{size="1m"}`)
	w.Send("left", 100, note{"k", "a"})
	refused(t, w.Run(), "would be window.Tumbling{Size:1m0s Offset:0s}, and in the static spec it is window.Tumbling{Size:10s")
}
