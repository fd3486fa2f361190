package kafkajoin_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/window"
)

var graphCount = flag.Int("graphs", 12, "how many graphs TestAGraphGivesTheSameResultsOnEveryHost draws")

type textInput = join.Input[string, string]

// A graph is some joins of streams, of one table and of earlier joins. The results of each are an output.
type graph struct {
	streams [][]string // of records, each at most graphDisorder behind an earlier one
	table   []string
	stages  []graphStage
}

type graphStage struct {
	window      window.Window
	rule        string
	left, right int // the streams, and after them the stages
	keep        uint32
}

const graphDisorder = 3 * time.Second

var graphs = rapid.Custom(func(t *rapid.T) (g graph) {
	for s := range rapid.IntRange(1, 3).Draw(t, "streams") {
		var records []string
		latest := 100
		for i, step := range rapid.SliceOfN(rapid.IntRange(-3, 4), 8, 25).Draw(t, "steps") {
			records = append(records, fmt.Sprintf("k%d %d %c%d", rapid.IntRange(0, 4).Draw(t, "key"), latest+step, 'a'+s, i))
			latest = max(latest, latest+step)
		}
		g.streams = append(g.streams, records)
	}
	g.table = numbered("k%[1]d 0 t%[1]d", 3)
	seconds := func(low, high int) time.Duration {
		return time.Duration(rapid.IntRange(low, high).Draw(t, "seconds")) * time.Second
	}
	for i := range rapid.IntRange(2, 4).Draw(t, "stages") {
		inputs := rapid.IntRange(0, len(g.streams)+i-1)
		s := graphStage{left: inputs.Draw(t, "left"), right: inputs.Draw(t, "right"), keep: rapid.Uint32Range(2, 9).Draw(t, "keep")}
		if i > 0 && rapid.Bool().Draw(t, "chained") {
			s.left = len(g.streams) + i - 1
		}
		lower := seconds(-5, 3)
		s.window = rapid.SampledFrom([]window.Window{
			window.Interval{Lower: lower, Upper: lower + seconds(0, 6)}, window.Tumbling{Size: seconds(1, 6)},
			window.Session{Gap: seconds(1, 3)}, window.Lookup{},
		}).Draw(t, "window")
		s.rule = rapid.SampledFrom([]string{"inner", "left outer", "semi", "anti"}).Draw(t, "rule")
		g.stages = append(g.stages, s)
	}
	return g
})

// build returns the results of each stage, given the streams and then the table.
func (g graph) build(source func(i int) textInput) (outputs []textInput) {
	var inputs []textInput
	for i := range g.streams {
		inputs = append(inputs, source(i).Disorder(graphDisorder).Shared())
	}
	table := source(len(g.streams)).Shared()
	alone := func(_ join.At[string], l string) string { return "(" + l + ")" }
	sum := func(s string) uint32 { return crc32.ChecksumIEEE([]byte(s)) }
	for i, s := range g.stages {
		rule := map[string]join.Rule[string, string, string, string]{
			"inner":      join.Inner(func(_ join.At[string], l, r string) string { return l + " " + r }),
			"left outer": leftOuter(), "semi": join.Semi[string](alone), "anti": join.Anti[string](alone),
		}[s.rule]
		right := inputs[s.right]
		if s.window == (window.Lookup{}) {
			right = table
		}
		j := join.Must(join.New(s.window, rule, &join.Options{Name: fmt.Sprint("join", i)}))
		results := join.Results(j, inputs[s.left].Where(func(row string) bool { return sum(row)%s.keep != 0 }), right,
			func(at join.At[string], out string) (string, window.Time) {
				return fmt.Sprint("k", sum(out)%5), at.Time.Sub(time.Duration(sum(out)%3) * time.Second)
			}).Earlier(2 * time.Second).Shared()
		inputs, outputs = append(inputs, results), append(outputs, results)
	}
	return outputs
}

// inProcess runs a graph under Run. Each run but the last fails after so many rows.
func (g graph) inProcess(t *testing.T, opts *join.RunOptions, failAfter int) []string {
	var left int
	errCrash := errors.New("crash")
	var at window.Time
	var key string
	source := func(i int) textInput {
		records := append(slices.Clone(g.streams), g.table)[i]
		read := func(next *int) iter.Seq2[string, error] {
			return func(yield func(string, error) bool) {
				for more := true; more && *next < len(records); {
					var name string
					var err error
					key, at, name, _ = decode(&kgo.Record{Value: []byte(records[*next])})
					if *next++; left == 0 {
						err = errCrash
					}
					left--
					more = yield(name, err)
				}
			}
		}
		return join.Resume(join.Source[string, int]{Name: fmt.Sprint(i), Read: read}, func(string) (string, window.Time) { return key, at })
	}
	var got []string
	var outputs []join.Outlet
	for i, results := range g.build(source) {
		outputs = append(outputs, join.To(results, join.Sink[string]{
			Name:   fmt.Sprint(i),
			Write:  func(out string) error { got = append(got, fmt.Sprint(i, ": ", out)); return nil },
			Flush:  func() (int64, error) { return int64(len(got)), nil },
			Rewind: func(n int64) error { got = got[:n]; return nil },
		}))
	}
	for {
		left = failAfter
		if err := join.Run(context.Background(), opts, outputs...); err == nil {
			return got
		} else if !errors.Is(err, errCrash) {
			t.Fatal(err)
		}
	}
}

// A broker is too slow for rapid to shrink a graph, so this takes its examples by seed.
func TestAGraphGivesTheSameResultsOnEveryHost(t *testing.T) {
	t.Parallel()
	for seed := range *graphCount {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g, counts := graphs.Example(seed), rapid.SliceOfN(rapid.IntRange(1, 4), 4, 4).Example(seed)
			want := g.inProcess(t, nil, -1)
			sameSet(t, "with restarts", g.inProcess(t, &join.RunOptions{Backend: new(memback.Backend), CommitInterval: 1}, 5+seed%7), want)

			r := newRig(t, 1)
			r.config.Tasks = 1 + seed%5
			var topics []string
			for i, records := range append(slices.Clone(g.streams), g.table) {
				topics = append(topics, r.Topic(fmt.Sprint("in", i), counts[i]))
				r.scatter(topics[i], records...)
			}
			r.tickAll(1000, topics...)
			var sinks []kafkajoin.Outlet
			for i, results := range g.build(func(i int) textInput { return kafkajoin.From(decode, topics[i]) }) {
				sinks = append(sinks, kafkajoin.Write(results, kafkajoin.To(func(record *kgo.Record, at join.At[string], out string) error {
					return encode(record, at, fmt.Sprint(i, ": ", out))
				}, r.out)))
			}
			r.finish(r.startPipeline(sinks...), len(want))
			r.wantResults(want...)
			r.wantRejects()
		})
	}
}
