package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/streamjoin/streamjoin/examples/internal/cli"
)

const (
	inputs  = "-hits hits -actions actions"
	toFiles = inputs + " -out out -rejected rejected"

	aHit    = `{"hit_id":"a","hit_time":1000,"hit_payload":"<p>"}` + "\n"
	aShow   = `{"hit_id":"a","hit_time":1000,"action_time":1002,"is_click":false}` + "\n"
	aResult = `{"hit_id":"a","hit_time":1000,"is_click":false,"show_time":1002,"click_time":0,"hit_payload":"<p>"}` + "\n"

	asCommand = "WAITCLICK_TEST_AS_COMMAND"
)

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	m.Run()
}

// sized returns less under the race detector, which makes the command ten times as slow.
func sized(full, withRace int) int {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return withRace
	}
	return full
}

// process returns the command as a process of its own.
func process(t *testing.T, args string) *exec.Cmd {
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, strings.Fields(args)...)
	cmd.Env = append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

type outcome struct {
	status   int
	out, err string
}

func command(tb testing.TB, args string) outcome {
	var out, err strings.Builder
	status := run(tb.Context(), strings.Fields(args), stdio{strings.NewReader(aHit), &out, &err})
	return outcome{status, out.String(), err.String()}
}

func mustRun(tb testing.TB, args string) outcome {
	tb.Helper()
	got := command(tb, args)
	if got.status != cli.ExitOK {
		tb.Fatalf("%s: status %d: %s", args, got.status, got.err)
	}
	return got
}

// mustRefuse checks that the command fails with the message, and leaves every file as it was.
func mustRefuse(t *testing.T, args string, status int, message string) {
	t.Helper()
	before := allFiles(t)
	if got := command(t, args); got.status != status || !strings.Contains(got.err, message) || got.out != "" {
		t.Errorf("%s: %+v, want status %d and %q", args, got, status, message)
	}
	sameFiles(t, before, allFiles(t))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func inNewDir(tb testing.TB, hits, actions string) {
	tb.Chdir(tb.TempDir())
	write(tb, "hits", hits)
	write(tb, "actions", actions)
}

func write(tb testing.TB, name, text string) { must(tb, os.WriteFile(name, []byte(text), 0o600)) }

func read(tb testing.TB, name string) string {
	b, err := os.ReadFile(name)
	must(tb, err)
	return string(b)
}

func remove(tb testing.TB, names ...string) {
	for _, name := range names {
		must(tb, os.RemoveAll(name))
	}
}

func allFiles(t *testing.T) map[string]string {
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS("."), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			files[name] = read(t, name)
		}
		return err
	}))
	return files
}

func outputs(t *testing.T) map[string]string {
	return map[string]string{"out": read(t, "out"), "rejected": read(t, "rejected")}
}

func sameFiles(t *testing.T, want, got map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("files (-want +got):\n%.2000s", diff)
	}
}

func Example() {
	run(context.Background(), []string{"-rejected", "-"}, stdio{out: os.Stdout, err: os.Stdout})
	// Output:
	// {"hit_id":"a","hit_time":1714215000,"is_click":true,"show_time":1714215001,"click_time":1714215005,"hit_payload":"shown and clicked"}
	// {"hit_id":"b","hit_time":1714215001,"is_click":false,"show_time":1714215002,"click_time":0,"hit_payload":"shown, never clicked"}
	// {"hit_id":"d","hit_time":1714215015,"is_click":true,"show_time":1714215016,"click_time":1714215019,"hit_payload":"logged out of order"}
	// {"hit_id":"e","hit_time":1714215020,"is_click":false,"show_time":1714215021,"click_time":0,"hit_payload":"clicked after the wait"}
	// {"file":"sample/hits.jsonl","line":6,"verdict":"late","fields":{"hit_id":"f","hit_time":1714215004,"hit_payload":"logged too late"}}
	// {"file":"sample/actions.jsonl","line":8,"verdict":"outside","fields":{"hit_id":"e","hit_time":1714215020,"action_time":1714215031,"is_click":true}}
	// hits:    6 rows, 5 accepted, 1 late, 0 outside, 0 future
	// actions: 8 rows, 7 accepted, 0 late, 1 outside, 0 future
	// results: 4 rows, 2 clicked
}

// A test of examples/kafka holds that command to the same file.
func TestResultsOfTheSample(t *testing.T) {
	var results map[string]string // by the flags
	must(t, json.Unmarshal([]byte(read(t, "testdata/sample.json")), &results))
	for flags, want := range results {
		if diff := cmp.Diff(want, mustRun(t, flags).out); diff != "" {
			t.Errorf("%q (-want +got):\n%s", flags, diff)
		}
	}
}

func TestSmallJobs(t *testing.T) {
	millis := strings.NewReplacer("1000", "1714215000000", "1002", "1714215002000").Replace
	huge := strings.NewReplacer("1000", "18446744073709551615").Replace
	for name, tc := range map[string]struct {
		hits, actions, args string
		want                outcome // with a part of err
	}{
		"empty files":     {"", "\n", "", outcome{cli.ExitOK, "", "warning: actions has no rows"}},
		"standard input":  {"", aShow, "-hits -", outcome{cli.ExitOK, aResult, "results: 1 rows"}},
		"one file twice":  {strings.Replace(aShow, "{", `{"hit_payload":"<p>",`, 1), "", "-actions hits", outcome{cli.ExitOK, aResult, ""}},
		"longest times":   {aHit, aShow, "-wait 2562047h -delay 2562047h", outcome{cli.ExitOK, aResult, ""}},
		"huge hit_time":   {huge(aHit) + aHit, huge(aShow) + aShow, "", outcome{cli.ExitOK, aResult, "2 rows, 1 accepted, 0 late, 0 outside, 1 future"}},
		"milliseconds":    {millis(aHit), millis(aShow), "", outcome{cli.ExitFailed, "", "the times look like milliseconds"}},
		"millis in one":   {aHit, millis(aShow), "", outcome{cli.ExitOK, "", "warning: all rows of actions are over 24 hours"}},
		"no payload":      {strings.Replace(aHit, "hit_payload", "text", 1), aShow, "", outcome{cli.ExitOK, strings.Replace(aResult, "<p>", "", 1), "hit_payload is missing or null in 1 of"}},
		"no is_click":     {aHit, strings.Replace(aShow, "is_click", "click", 1), "", outcome{cli.ExitOK, aResult, "is_click is missing or null in 1 of"}},
		"swapped files":   {aShow, aHit, "", outcome{cli.ExitFailed, "", "waitclick: actions:1: action_time is missing"}},
		"rows, then junk": {aHit + strings.Replace(aHit, "1000", "2000", 1) + "{", aShow, "", outcome{cli.ExitFailed, aResult, "hits:3: bad JSON: unexpected end"}},
		"bytes in YSON": {`{hit_id="\xff";hit_time=1000;hit_payload="\xfe"};`, `{hit_id="\xff";hit_time=1000;action_time=1002};{hit_id="\xfd";hit_time=1000;action_time=1003}`, "-format yson",
			outcome{cli.ExitOK, strings.NewReplacer(`"a"`, `{"base64":"/w=="}`, `"<p>"`, `{"base64":"/g=="}`).Replace(aResult), ""}},
	} {
		t.Run(name, func(t *testing.T) {
			inNewDir(t, tc.hits, tc.actions)
			if got := command(t, inputs+" "+tc.args); got.status != tc.want.status || got.out != tc.want.out || !strings.Contains(got.err, tc.want.err) {
				t.Errorf("got %+v\nwant %+v", got, tc.want)
			}
		})
	}
}

func TestBadFlags(t *testing.T) {
	inNewDir(t, aHit, aShow)
	for args, message := range map[string]string{
		"-wiat 1s":                              "-wiat",
		"-wait 10":                              "-wait",
		"-wait 0s":                              "-wait is 0s",
		"-delay -1s":                            "-delay is -1s",
		"-hits hits":                            "-hits and -actions need each other",
		"-hits - -actions -":                    "both be standard input",
		"hits actions":                          `unexpected argument "hits"`,
		"-format csv":                           `json or yson, not "csv"`,
		"-state=":                               "-state is empty",
		"-checkpoint 1s":                        "-checkpoint needs -state",
		"-state s -checkpoint 0s":               "-checkpoint is 0s",
		"-backend pebble":                       "-backend needs -state",
		"-state s -backend rocks":               `bolt or pebble, not "rocks"`,
		"-state s -memory 1MB":                  "-memory needs -backend pebble",
		"-state s -backend pebble -memory 64":   "a size such as",
		"-state s -backend pebble -memory -1MB": "a size such as",
		"-yt-table //t":                         "-yt-proxy and -yt-table need each other",
		"-state s -yt-table //t -yt-proxy %zz":  "choose one",
	} {
		mustRefuse(t, args, cli.ExitUsage, message)
	}
	if got := mustRun(t, "-help"); !strings.Contains(got.out, "-rejected file") {
		t.Errorf("-help: %+v", got)
	}
}

func TestBadPaths(t *testing.T) {
	inNewDir(t, aHit, aShow)
	write(t, "out", "from before")
	must(t, os.Link("hits", "hard"))
	for args, message := range map[string]string{
		"-hits nothing":          "-hits: open nothing",
		"-actions .":             "-actions: . is a directory",
		"-out hits":              "-out hits is the same file as the input -hits hits",
		"-out hard":              "-out hard is the same file as the input -hits hits",
		"-rejected ./actions":    "-rejected ./actions is the same file as the input -actions",
		"-rejected out":          "-rejected out is the same file as -out out",
		"-out new -rejected new": "-rejected new is the same file as -out new",
		"-rejected no/dir":       "-rejected: open no/dir",
		"-state hits":            "-state hits: ",
		"-state state -hits -":   "-hits: stdin is not a regular file",
	} {
		mustRefuse(t, toFiles+" "+args, cli.ExitFailed, message)
	}
}

// A result comes while the input is open and silent, and an interrupt does not wait for the input or drain.
func TestLivePipe(t *testing.T) {
	later := strings.NewReplacer("1000", "2000", "1002", "2002").Replace
	inNewDir(t, "", aShow+later(aShow))
	in, feed := io.Pipe()
	results, out := io.Pipe()
	t.Cleanup(func() { must(t, feed.Close()) })
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	status := make(chan int, 1)
	go func() {
		status <- run(ctx, strings.Fields("-hits - -actions actions"), stdio{in, out, io.Discard})
		_ = out.Close()
	}()
	fmt.Fprint(feed, aHit, later(aHit))
	lines := bufio.NewReader(results)
	if line, err := lines.ReadString('\n'); line != aResult {
		t.Fatalf("got %q, %v", line, err)
	}
	interrupt()
	if rest, _ := io.ReadAll(lines); len(rest) > 0 || <-status != exitInterrupted {
		t.Errorf("after the interrupt: %q, or a wrong status", rest)
	}
}

func TestProgressIsRewrittenAndErased(t *testing.T) {
	var screen strings.Builder
	j := job{std: stdio{err: &screen}}
	for _, line := range []string{"", "long", "ab", ""} {
		j.showProgress(line)
	}
	if got, want := screen.String(), "long\rab  \r  \r"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
