package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/streamjoin/streamjoin/examples/internal/cli"
	"github.com/streamjoin/streamjoin/internal/testutil/kafkatest"
)

func Example() {
	run(context.Background(), nil, os.Stdout, os.Stdout)
	// Output:
	// {"hit_id":"a","hit_time":1714215000,"is_click":true,"show_time":1714215001,"click_time":1714215005,"hit_payload":"shown and clicked"}
	// {"hit_id":"b","hit_time":1714215001,"is_click":false,"show_time":1714215002,"click_time":0,"hit_payload":"shown, never clicked"}
	// {"hit_id":"d","hit_time":1714215015,"is_click":true,"show_time":1714215016,"click_time":1714215019,"hit_payload":"logged out of order"}
	// {"hit_id":"e","hit_time":1714215020,"is_click":false,"show_time":1714215021,"click_time":0,"hit_payload":"clicked after the wait"}
	// hits:    6 records, 5 accepted, 1 late, 0 outside, 0 future, 0 undecodable
	// actions: 8 records, 7 accepted, 0 late, 1 outside, 0 future, 0 undecodable
	// results: 4 records
}

// A test of waitclick's holds that command to the same file.
func TestTheSampleGivesTheResultsOfWaitclick(t *testing.T) {
	var results map[string]string // by the flags
	text, err := os.ReadFile("../waitclick/testdata/sample.json")
	if err := errors.Join(err, json.Unmarshal(text, &results)); err != nil || len(results) == 0 {
		t.Fatalf("%d cases, error %v", len(results), err)
	}
	for flags, want := range results {
		args := strings.Fields(flags)
		var stdout, stderr bytes.Buffer
		if status := run(t.Context(), args, &stdout, &stderr); status != cli.ExitOK {
			t.Fatalf("%v: status %d\n%s", args, status, &stderr)
		}
		if diff := cmp.Diff(want, stdout.String()); diff != "" {
			t.Errorf("%v (-waitclick +kafka)\n%s", args, diff)
		}
	}
}

func TestBadFlags(t *testing.T) {
	b := kafkatest.New(t)
	with := func(args ...string) []string { return append([]string{"-brokers", b.Addrs[0]}, args...) }
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"-hits", "h"}, "-hits needs -brokers"},
		{[]string{"-dir", "state"}, "-dir needs -brokers"},
		{[]string{"-brokers", ""}, "-brokers: each address must be host:port"},
		{[]string{"-brokers", b.Addrs[0] + ","}, "-brokers: each address must be host:port"},
		{[]string{"-brokers", "PLAINTEXT://" + b.Addrs[0]}, "-brokers: each address must be host:port"},
		{[]string{"-state", "x"}, "not defined: -state"},
		{[]string{"hits"}, `unexpected argument "hits"`},
		{[]string{"-wait", "10"}, `invalid value "10" for flag -wait`},
		{[]string{"-wait", "0"}, "-wait is 0s, and must be positive"},
		{[]string{"-wait", "2000000h"}, "longer than the sample is old"},
		{[]string{"-delay", "-1s"}, "-delay is -1s, and must not be negative"},
		{with("-session", "0"), "-session is 0s, and must be positive"},
		{with("-commit", "-1s"), "-commit is -1s, and must be positive"},
		{with("-commit", "1h"), "must be at most"},
		{with("-idle", "-1s"), "-idle is -1s, and must not be negative"},
		{with("-group", ""), "-group is empty"},
		{with("-actions", "hits"), `-hits and -actions are both "hits"`},
		{with("-out", "hits"), `"hits" is both the output and an input`},
		{with("-hits", "logs/hits.jsonl"), `"logs/hits.jsonl", but a topic's name is`},
	} {
		var stdout, stderr bytes.Buffer
		status := run(t.Context(), c.args, &stdout, &stderr)
		if status != cli.ExitUsage || stdout.Len() > 0 || !strings.Contains(stderr.String(), c.want) {
			t.Errorf("%q: status %d, want %d and %q in\n%s%s", c.args, status, cli.ExitUsage, c.want, &stdout, &stderr)
		}
	}
}

func TestTheREADMEHasEveryFlag(t *testing.T) {
	var help bytes.Buffer
	readme, err := os.ReadFile("README.md")
	if status := run(t.Context(), []string{"-help"}, &help, io.Discard); status != cli.ExitOK || err != nil {
		t.Fatalf("status %d, error %v", status, err)
	}
	flags := strings.Split(help.String(), "\n  -")[1:]
	for _, f := range flags {
		if name := "`-" + strings.Fields(f)[0] + "`"; !bytes.Contains(readme, []byte(name)) {
			t.Errorf("README.md lacks %s", name)
		}
	}
	if len(flags) == 0 {
		t.Errorf("no flags in\n%s", &help)
	}
}
