package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
)

const (
	directory = "//home/waitclick"
	wallClock = 1_800_000_000 // the watermark of a source that has finished
)

// A job is the companion on the simulated worker, with a source for each input queue.
type job struct {
	*flowsim.Worker
	sources map[string]*flowsim.Source // by stream
}

// launch follows the README. The tables and the spec are those of setup.sh, and the computation and streams those of main.
func launch(t *testing.T, partitions int, faults flowsim.Faults, options ...string) job {
	text, commands, err := setup(t, []string{"CLUSTER_NAME=test"}, append(options, "yt.example.com:8000", directory+"/", "pool")...)
	must(t, err)
	type computation struct {
		flowsim.Spec
		Strategy struct {
			Generator map[string]string `yson:"watermark_generator"`
		} `yson:"watermark_strategy"`
	}
	var file struct {
		Spec struct {
			Computations map[string]computation `yson:"computations"`
		} `yson:"spec"`
		Dynamic struct {
			Computations map[string]flowsim.DynamicSpec `yson:"computations"`
		} `yson:"dynamic_spec"`
	}
	must(t, yson.Unmarshal(text, &file))
	config := flowsim.Config{Tables: map[string][]schema.Column{}, Partitions: partitions, Faults: faults}
	created, tablets := map[string]bool{}, map[string]int{}
	for _, c := range commands {
		if c[3] == "create" {
			created[c[5]] = true
		}
		if i := slices.Index(c, "--attributes"); i > 0 {
			var attributes struct {
				Schema  []schema.Column `yson:"schema"`
				Tablets int             `yson:"tablet_count"`
			}
			must(t, yson.Unmarshal([]byte(c[i+1]), &attributes))
			config.Tables[c[5]], tablets[c[5]] = attributes.Schema, attributes.Tablets
		}
	}
	for _, rest := range strings.Split(string(text), directory)[1:] {
		if path, _, _ := strings.Cut(directory+rest, `"`); !created[path] {
			t.Errorf("the spec names %s, which setup.sh does not create", path)
		}
	}

	j := job{sources: map[string]*flowsim.Source{}}
	flow.Serve = func(computations []*flow.Computation, streams []flow.Stream) (err error) {
		id := computations[0].ID()
		config.Spec, config.Dynamic, config.Streams = file.Spec.Computations[id].Spec, file.Dynamic.Computations[id], streams
		j.Worker, err = flowsim.New(computations[0], config)
		return err
	}
	main()
	checkStreams(t, config)
	for _, id := range config.Spec.Inputs {
		bound, err := time.ParseDuration(file.Spec.Computations[id+"_reader"].Strategy.Generator["out_of_orderness_bound"])
		must(t, err)
		j.sources[id] = j.NewSource(id, tablets[directory+"/"+id+"_queue"], uint64(bound/time.Second))
	}
	return j
}

// checkStreams compares the streams that main declares with the queues that setup.sh creates.
func checkStreams(t *testing.T, config flowsim.Config) {
	// The order is that of YTsaurus's example, so that to take over its pipeline changes no stream's schema.
	streams := map[string]struct{ queue, order string }{
		"hit":           {"hit_queue", "hit_id hit_time hit_payload"},
		"action":        {"action_queue", "hit_id hit_time is_click action_time"},
		"joined_action": {"output_queue", "hit_id hit_time is_click show_time click_time hit_payload"},
	}
	for _, s := range config.Streams {
		columns := config.Tables[directory+"/"+streams[s.ID].queue]
		columns = slices.Clone(columns[:len(columns)-2])
		order := strings.Fields(streams[s.ID].order)
		slices.SortFunc(columns, func(a, b schema.Column) int { return slices.Index(order, a.Name) - slices.Index(order, b.Name) })
		if diff := gocmp.Diff(columns, s.Schema.Columns()); diff != "" {
			t.Errorf("stream %s (-want +got):\n%s", s.ID, diff)
		}
	}
}

// A logRow is a line of either log.
type logRow struct {
	HitID      string `json:"hit_id"`
	HitTime    uint64 `json:"hit_time"`
	Payload    string `json:"hit_payload,omitempty"`
	ActionTime uint64 `json:"action_time,omitempty"`
	IsClick    bool   `json:"is_click"`
}

func parseLog[T any](t *testing.T, text string) (rows []T) {
	for d := json.NewDecoder(strings.NewReader(text)); d.More(); {
		var row T
		must(t, d.Decode(&row))
		rows = append(rows, row)
	}
	return rows
}

// write adds a row to the queue of a stream.
func (j job) write(stream string, r logRow) {
	if stream == "hit" {
		j.sources[stream].Write(r.HitTime, clickjoin.Hit{HitID: r.HitID, HitTime: r.HitTime, Payload: r.Payload})
	} else {
		j.sources[stream].Write(r.ActionTime, clickjoin.Action{HitID: r.HitID, HitTime: r.HitTime, IsClick: r.IsClick, ActionTime: r.ActionTime})
	}
}

func byKey(a, b clickjoin.Joined) int {
	return cmp.Or(cmp.Compare(a.HitID, b.HitID), cmp.Compare(a.HitTime, b.HitTime))
}

// results runs the job as far as it can go, and returns its output so far, sorted.
func (j job) results(t *testing.T) (all []clickjoin.Joined) {
	must(t, j.Run())
	for _, m := range j.Outputs("joined_action") {
		var r clickjoin.Joined
		must(t, m.Payload.ConvertTo(&r))
		all = append(all, r)
	}
	slices.SortFunc(all, byKey)
	return all
}

// finish ends both sources, and returns all the output. No state or timer may be left.
func (j job) finish(t *testing.T) []clickjoin.Joined {
	j.Advance(wallClock)
	all := j.results(t)
	if rows, timers := len(j.State("/join-state")), len(j.Pending()); rows+timers > 0 {
		t.Errorf("%d rows and %d timers are left", rows, timers)
	}
	return all
}

// readme runs the README's block of shell commands that has the given text, and returns the yt commands that it gives.
func readme(t *testing.T, text string) [][]string {
	page, err := os.ReadFile(companionDir + "README.md")
	must(t, err)
	for _, rest := range strings.Split(string(page), "```sh\n")[1:] {
		if block, _, _ := strings.Cut(rest, "```"); strings.Contains(block, text) {
			_, commands, err := shell(t, []string{"DIR=" + directory}, "-ec", block)
			must(t, err)
			return commands
		}
	}
	t.Fatalf("the README has no command with %q", text)
	return nil
}

func TestReadmeGivesAFirstResult(t *testing.T) {
	first := func(options ...string) []clickjoin.Joined {
		j := launch(t, 5, flowsim.Faults{}, options...)
		for _, c := range readme(t, "insert-rows") {
			if c[1] == "insert-rows" {
				stream := strings.TrimSuffix(strings.TrimPrefix(c[2], directory+"/"), "_queue")
				for _, r := range parseLog[logRow](t, c[len(c)-1]) {
					j.write(stream, r)
				}
			}
		}
		return j.results(t)
	}
	got := first()
	same(t, len(got), 1)
	at := got[0].HitTime
	same(t, got[0], clickjoin.Joined{HitID: "a", HitTime: at, IsClick: true, ShowTime: at + 1, ClickTime: at + 5, Payload: "hello"})
	same(t, len(first("--tablets", "5")), 0) // as the README warns
}

func TestReadmeChangesTheWait(t *testing.T) {
	j := launch(t, 1, flowsim.Faults{})
	c := readme(t, "set-pipeline-dynamic-spec")[0]
	name, ok := strings.CutPrefix(c[slices.Index(c, "--spec-path")+1], "/computations/join/parameters/")
	same(t, ok, true)
	j.Dynamic.Parameters[name] = yson.RawValue(c[slices.Index(c, "--value")+1])
	j.write("hit", logRow{HitID: "a", HitTime: 1000})
	j.Advance(1020)
	j.write("action", logRow{HitID: "a", HitTime: 1000, ActionTime: 1025})
	same(t, j.finish(t), []clickjoin.Joined{{HitID: "a", HitTime: 1000, ShowTime: 1025}})
}

// The run is that of the example's end-to-end test in YTsaurus: 2000 hits within 500 seconds, in queues of
// 5 tablets that are out of order by up to 9 seconds.
func TestEndToEnd(t *testing.T) {
	type event struct {
		stream  string
		arrives uint64
		row     logRow
	}
	rng := rand.New(rand.NewPCG(1, 2))
	var events []event
	var want []clickjoin.Joined
	for i := range 2000 {
		j := clickjoin.Joined{HitID: fmt.Sprint("hit", i), HitTime: 1714215000 + rng.Uint64N(500), Payload: fmt.Sprint("payload", i)}
		add := func(stream string, time uint64, isClick bool) {
			events = append(events, event{stream, time + rng.Uint64N(10), logRow{j.HitID, j.HitTime, j.Payload, time, isClick}})
		}
		add("hit", j.HitTime, false)
		j.IsClick = rng.IntN(4) == 0
		if j.IsClick {
			j.ClickTime = j.HitTime + rng.Uint64N(10)
			add("action", j.ClickTime, true)
		}
		if rng.IntN(5) > 0 {
			j.ShowTime = j.HitTime
			add("action", j.ShowTime, false)
			want = append(want, j)
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.arrives, b.arrives) })
	slices.SortFunc(want, byKey)

	for _, partitions := range []int{1, 4} {
		t.Run(fmt.Sprint(partitions), func(t *testing.T) {
			j := launch(t, partitions, flowsim.Faults{Borders: true, Lag: true, Discards: true, Delays: true, Repeats: true}, "--tablets", "5")
			for _, e := range events {
				j.write(e.stream, e.row)
			}
			if early := len(j.results(t)); early < len(want)*9/10 {
				t.Errorf("only %d of %d rows came before the sources ended", early, len(want))
			}
			if got := j.finish(t); !slices.Equal(got, want) {
				t.Errorf("rows (-want +got):\n%s", gocmp.Diff(want, got))
			}
		})
	}
}
