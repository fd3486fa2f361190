package main

// TestCompanion, in package flowjoin, compiles this file together with those of examples/waitclick/companion.

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
)

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// setup runs setup.sh with a double for the yt command, and returns its output and the arguments of each command.
func setup(t *testing.T, args ...string) (spec []byte, commands [][]string, err error) {
	if runtime.GOOS == "windows" {
		t.Skip("setup.sh needs a POSIX shell")
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "yt"), []byte("#!/bin/sh\n{ printf '%s\\0' \"$@\"; printf '\\1'; } >>\"$0.log\"\necho 1-2-3-4\n"), 0o700))
	cmd := exec.Command("sh", append([]string{"../../../../../examples/waitclick/companion/setup.sh"}, args...)...)
	cmd.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"))
	spec, err = cmd.Output()
	log, _ := os.ReadFile(filepath.Join(dir, "yt.log"))
	for command := range strings.SplitSeq(string(log), "\x00\x01") {
		if command != "" {
			commands = append(commands, strings.Split(command, "\x00"))
		}
	}
	return spec, commands, err
}

func TestSetupRefusesBadNames(t *testing.T) {
	for _, args := range [][]string{{}, {"c", "home", "p"}, {"c", "//a b", "p"}, {"c", "//a", `p"`}, {"c|d", "//a", "p"}, {"c", "//a", ""}} {
		if spec, commands, err := setup(t, args...); err == nil || len(spec)+len(commands) > 0 {
			t.Errorf("%q: error %v after the commands %q", args, err, commands)
		}
	}
}

// launch follows the README: the tables and the spec are those of setup.sh, and the computation and streams those of main.
func launch(t *testing.T, partitions int, faults flowsim.Faults) *flowsim.Worker {
	text, commands, err := setup(t, "test", "//home/waitclick/", "pool")
	must(t, err)
	var file struct {
		Spec struct {
			Computations map[string]flowsim.Spec `yson:"computations"`
		} `yson:"spec"`
	}
	must(t, yson.Unmarshal(text, &file))
	config := flowsim.Config{Tables: map[string][]schema.Column{}, Partitions: partitions, Faults: faults}
	created := map[string]bool{}
	for _, c := range commands {
		if c[2] == "create" {
			created[c[4]] = true
		}
		if i := slices.Index(c, "--attributes"); i > 0 {
			var attributes struct {
				Schema []schema.Column `yson:"schema"`
			}
			must(t, yson.Unmarshal([]byte(c[i+1]), &attributes))
			config.Tables[c[4]] = attributes.Schema
		}
	}
	for _, rest := range strings.Split(string(text), "//")[1:] {
		if path, _, _ := strings.Cut("//"+rest, `"`); !created[path] {
			t.Errorf("the spec names %s, which setup.sh does not create", path)
		}
	}

	var w *flowsim.Worker
	flow.Serve = func(computations []*flow.Computation, streams []flow.Stream) (err error) {
		config.Spec, config.Streams = file.Spec.Computations[computations[0].ID()], streams
		w, err = flowsim.New(computations[0], config)
		return err
	}
	main()
	// The order is that of YTsaurus's example, so that to take over its pipeline changes no stream's schema.
	streams := map[string]struct{ queue, order string }{
		"hit":           {"hit_queue", "hit_id hit_time hit_payload"},
		"action":        {"action_queue", "hit_id hit_time is_click action_time"},
		"joined_action": {"output_queue", "hit_id hit_time is_click show_time click_time hit_payload"},
	}
	for _, s := range config.Streams {
		columns := config.Tables["//home/waitclick/"+streams[s.ID].queue]
		columns = slices.Clone(columns[:len(columns)-2])
		order := strings.Fields(streams[s.ID].order)
		slices.SortFunc(columns, func(a, b schema.Column) int { return slices.Index(order, a.Name) - slices.Index(order, b.Name) })
		if diff := gocmp.Diff(columns, s.Schema.Columns()); diff != "" {
			t.Errorf("stream %s (-want +got):\n%s", s.ID, diff)
		}
	}
	return w
}

type event struct {
	stream        string
	time, arrives uint64
	tablet        int
	cells         map[string]any
}

// The run is that of the example's end-to-end test in YTsaurus: 2000 hits within 500 seconds, in queues of
// 5 tablets that are out of order by up to 9 seconds.
func TestEndToEnd(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var events []event
	var want []clickjoin.Joined
	for i := range 2000 {
		j := clickjoin.Joined{HitID: fmt.Sprint("hit", i), HitTime: 1714215000 + rng.Uint64N(500), Payload: fmt.Sprint("payload", i)}
		add := func(stream string, time uint64, cells map[string]any) {
			cells["hit_id"], cells["hit_time"] = j.HitID, j.HitTime
			events = append(events, event{stream, time, time + rng.Uint64N(10), rng.IntN(5), cells})
		}
		add("hit", j.HitTime, map[string]any{"hit_payload": j.Payload})
		if j.IsClick = rng.IntN(4) == 0; j.IsClick {
			j.ClickTime = j.HitTime + rng.Uint64N(10)
			add("action", j.ClickTime, map[string]any{"action_time": j.ClickTime, "is_click": true})
		}
		if rng.IntN(5) > 0 {
			j.ShowTime = j.HitTime
			add("action", j.ShowTime, map[string]any{"action_time": j.ShowTime, "is_click": false})
			want = append(want, j)
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.arrives, b.arrives) })
	byID := func(a, b clickjoin.Joined) int { return cmp.Compare(a.HitID, b.HitID) }
	slices.SortFunc(want, byID)

	for _, partitions := range []int{1, 4} {
		t.Run(fmt.Sprint(partitions), func(t *testing.T) {
			w := launch(t, partitions, flowsim.Faults{Borders: true, Lag: true, Discards: true, Delays: true, Repeats: true})
			latest := map[string]*[5]uint64{"hit": {}, "action": {}}
			for _, e := range events {
				w.Send(e.stream, e.time, e.cells)
				// A reader's watermark is its slowest tablet's latest time, less out_of_orderness_bound.
				tablets := latest[e.stream]
				before := slices.Min(tablets[:])
				if tablets[e.tablet] = max(tablets[e.tablet], e.time); slices.Min(tablets[:]) > before {
					w.Advance(slices.Min(tablets[:])-10, e.stream)
				}
			}
			must(t, w.Run())
			if early := len(w.Outputs("joined_action")); early < len(want)*9/10 {
				t.Errorf("only %d of %d rows came before the sources ended", early, len(want))
			}
			w.Advance(1_800_000_000) // a finished source's watermark is the wall clock
			must(t, w.Run())

			var got []clickjoin.Joined
			for _, m := range w.Outputs("joined_action") {
				var j clickjoin.Joined
				must(t, m.Payload.ConvertTo(&j))
				got = append(got, j)
			}
			slices.SortFunc(got, byID)
			if !slices.Equal(got, want) {
				t.Errorf("rows (-want +got):\n%s", gocmp.Diff(want, got))
			}
			if rows, timers := len(w.State("/join-state")), len(w.Pending()); rows+timers > 0 {
				t.Errorf("%d rows and %d timers are left", rows, timers)
			}
		})
	}
}
