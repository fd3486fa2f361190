package flowjoin_test

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"testing"
	"time"

	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/yson"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/window"
)

// For every window, rule and kind of state, a Driver gives what the simulated worker gives through the SDK's double.
func TestDriverAgreesWithTheWorker(t *testing.T) {
	forEachCombination(t, 100, func(t *rapid.T, sc oracle.Scenario, at place) {
		fn := must(newFunction(at, flowjoin.Fixed(must(oracle.Build(sc.Settings)))))
		c := config(oracle.Key{}, lawRow{}, lawRow{}, oracle.Result{}, oracle.IDs{})
		var keyColumns []string
		for _, column := range c.Spec.GroupBy[1:] {
			keyColumns = append(keyColumns, column.Name)
		}
		w, d := start(fn, c), flowjoin.NewDriver[oracle.Result](fn, keyColumns...)
		inputs := map[oracle.Side][]string{oracle.Left: {"left"}, oracle.Right: {"right"}}
		var got []oracle.Result
		for i, s := range sc.Steps {
			seconds, row := min(uint64(s.Time/oracle.Second), flowsim.LastSecond-1), lawRow{s.Key, oracle.Row{ID: i + 1, Tag: s.Tag}}
			if !s.Watermark {
				w.Send(inputs[s.Side][0], seconds, row)
				d.Send(inputs[s.Side][0], seconds, row)
				continue
			}
			w.Advance(seconds, inputs[s.Side]...)
			d.Advance(seconds, inputs[s.Side]...)
			run(t, w)
			got = append(got, must(d.Run(context.Background()))...)
			same(t, len(got), len(w.Outputs("out")))
		}
		w.Advance(flowsim.LastSecond)
		d.Advance(flowsim.LastSecond)
		run(t, w)
		got = append(got, must(d.Run(context.Background()))...)

		want := outputs[oracle.Result](w, "out")
		slices.SortFunc(got, oracle.Compare)
		slices.SortFunc(want, oracle.Compare)
		same(t, got, want)
		rejected := map[string]string{}
		for _, r := range d.Rejections() {
			rejected[fmt.Sprint(r.Row)] = r.Verdict
		}
		same(t, len(rejected), len(verdicts(w)))
		for _, r := range outputs[flowjoin.Rejection](w, "rejected") {
			same(t, rejected[fmt.Sprint(r.Row)], r.Verdict)
		}
		keys, timers := d.Pending()
		same(t, [2]int{keys, timers}, [2]int{len(w.State(at.name)), 0})
	})
}

func TestDriverTriesAFailedBatchAgain(t *testing.T) {
	s := streams
	s.Rejected = ""
	build := func(s flowjoin.Streams) flowjoin.Drivable {
		return must(flowjoin.NewWithoutSDK(s, flowjoin.Fixed(pairs(tenSeconds))))
	}
	d := flowjoin.NewDriver[text](build(s), "id")
	d.Advance(1)
	d.Send("left", 1, note{"k", "l"})
	d.Send("right", 1, &note{"k", "r"})
	d.Send("left", 1, struct {
		key
		Text []int `yson:"text"`
	}{key{"other"}, []int{1}})
	results, err := d.Run(t.Context())
	refused(t, err, "Streams.Rejected")
	keys, timers := d.Pending()
	same(t, len(results)+keys+timers, 0)

	d.Restart(build(streams))
	_, err = d.Run(t.Context())
	same(t, err, nil)
	same(t, d.Rejections()[0].Verdict, "malformed")
	keys, timers = d.Pending()
	same(t, [2]int{keys, timers}, [2]int{1, 1})
}

func TestDriverRefuses(t *testing.T) {
	fn := must(newFunction(internal, flowjoin.Fixed(pairs(tenSeconds))))
	for want, use := range map[string]func(*flowjoin.Driver[text]){
		`unknown stream "third"`:    func(d *flowjoin.Driver[text]) { d.Send("third", 1, note{}) },
		`"third", which is not an`:  func(d *flowjoin.Driver[text]) { d.Advance(1, "third") },
		"its time is 0":             func(d *flowjoin.Driver[text]) { d.Send("left", 0, note{}) },
		"Unix seconds from 1":       func(d *flowjoin.Driver[text]) { d.Send("left", 1714215000000, note{}) },
		"its row is a nil":          func(d *flowjoin.Driver[text]) { d.Send("left", 1, nil) },
		"int is not a struct":       func(d *flowjoin.Driver[text]) { d.Send("left", 1, 5) },
		`"id", which the key needs`: func(d *flowjoin.Driver[text]) { d.Send("left", 1, text{}) },
		`left has no column "text"`: func(d *flowjoin.Driver[text]) { d.Send("left", 1, key{}) },
		"was not made by New":       func(d *flowjoin.Driver[text]) { d.Restart((*function)(nil)) },
		"Function was not made":     func(d *flowjoin.Driver[text]) { d.Restart(nil) },
		"gives flowjoin_test.mixed": func(d *flowjoin.Driver[text]) { d.Restart(mixedFunction(streams)) },
	} {
		d := flowjoin.NewDriver[text](fn, "id")
		use(d)
		_, err := d.Run(t.Context())
		refused(t, err, want)
	}
	d := flowjoin.NewDriver[text](fn)
	d.Send("left", 1, note{})
	_, err := d.Run(t.Context())
	refused(t, err, "NewDriver was given no columns")
}

func TestDriverCarriesEveryKindOfField(t *testing.T) {
	signed, at := int8(-3), time.Unix(1714215000, 0).UTC()
	row := mixed{7, &signed, 8, 0.5, true, "text", []byte("bytes"), digest("digest"), &at, []int64{1, 2}}
	d := flowjoin.NewDriver[mixed](mixedFunction(streams), "id")
	d.Send("left", 100, row)
	d.Advance(200)
	_, err := d.Run(t.Context())
	refused(t, err, "of type time.Time: make the field a schema.Timestamp")
	d.OwnSchemas = true
	same(t, must(d.Run(t.Context())), []mixed{row})
}

func TestDriverReadsATimeInAKey(t *testing.T) {
	type event struct {
		note
		At schema.Timestamp `yson:"at"`
	}
	j := join.Must(join.New(tenSeconds, join.Inner(func(k join.At[timedKey], _, _ text) text {
		return text{k.Key.At.String()}
	}), nil))
	same(t, flowjoin.Check(j), nil)
	d := flowjoin.NewDriver[text](must(flowjoin.NewWithoutSDK(streams, flowjoin.Fixed(j))), "id", "at")
	d.Send("left", 1, event{At: 1e6})
	d.Send("right", 1, event{At: 1e6})
	d.Send("right", 1, event{At: 2e6})
	same(t, must(d.Run(t.Context())), []text{{"1970-01-01 00:00:01 +0000 UTC"}})
}

func TestDriverFiresTimersByTheirInputs(t *testing.T) {
	rule := join.LeftOuter(func(_ join.At[key], l note, _ *note) text { return text{l.Text} })
	j := join.Must(join.New(window.Table{}, rule, &join.Options{FollowStream: true}))
	d := flowjoin.NewDriver[text](must(flowjoin.NewWithoutSDK(streams, flowjoin.Fixed(j))), "id")
	d.Send("left", 20, note{"k", "a"})
	d.Advance(30, "left")
	same(t, must(d.Run(t.Context())), nil)
	d.TimerInputs = []string{"left"}
	same(t, must(d.Run(t.Context())), []text{{"a"}})
}

func TestCheck(t *testing.T) {
	type timed struct{ At time.Time }
	rule := join.Fold(func(*struct{ Sum *big.Int }, note) {}, func(*struct{ Sum *big.Int }, note) {},
		func(join.At[key], struct{ Sum *big.Int }) (timed, bool) { return timed{}, true })
	j := join.Must(join.New(tenSeconds, rule, nil))
	refused(t, flowjoin.Check(j), `the output stream: column "At" holds string`)
	must(newFunction(internal, flowjoin.Fixed(j))) // a stream that is declared by hand may have a column for it

	refused(t, flowjoin.Check(mixedJoin()), `the left stream: column "at" holds string`)
	refused(t, flowjoin.Check((*noteJoin)(nil)), "the join is nil")
	refused(t, flowjoin.Check(concat(deadline, &join.Options{MaxKeys: 1})), "Options.MaxKeys")
	same(t, flowjoin.Check(concat(deadline, nil)), nil)
}

// The library infers columns without package schema, and must come to what the SDK comes to with it.
func TestColumnsAreInferredAsByTheSDK(t *testing.T) {
	type (
		name string
		row  struct {
			flow.YSONMessage
			mixed
			Name     name
			Masked   masked
			Stamp    schema.Timestamp
			Span     time.Duration
			Moment   yson.Time
			Sum      *big.Int
			Raw      yson.RawValue
			Anything any
			Counts   map[string]int
			Pair     [2]byte
			Inner    text
		}
	)
	s, want := flow.NewYSONStream[row]("s").Schema, map[string]string{}
	for id, c := range s.Columns() {
		cell, _ := s.ColumnType(id)
		want[c.Name] = cell.String()
		if c.Type == schema.TypeAny {
			want[c.Name] = ""
		}
	}
	same(t, flowjoin.InferredCells[row](), want)
}
