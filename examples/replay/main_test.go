package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// read returns a file's text, whatever line ends git gave it.
func read(t *testing.T, name string) string {
	t.Helper()
	b, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(b), "\r\n", "\n")
}

func TestScenarioFiles(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.jsonl")
	if len(files) == 0 {
		t.Fatal("no scenario files")
	}
	for _, file := range files {
		var out bytes.Buffer
		if err := run(t.Context(), []string{file}, nil, &out); err != nil {
			t.Fatal(err)
		}
		golden := strings.TrimSuffix(file, ".jsonl") + ".golden"
		if *update {
			if err := os.WriteFile(golden, out.Bytes(), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(read(t, golden), out.String()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", golden, diff)
		}
		for in, outs := json.NewDecoder(strings.NewReader(read(t, file))), json.NewDecoder(&out); in.More(); {
			var sc struct{ Expect expectation }
			var got outcome
			sc.Expect.ThroughStep = math.MaxInt
			if err := in.Decode(&sc); err != nil {
				t.Fatal(err)
			}
			if err := outs.Decode(&got); err != nil {
				t.Fatal(err)
			}
			t.Run(got.Name, func(t *testing.T) { sc.Expect.check(t, got) })
		}
	}
}

type expectation struct {
	Error   string
	Results []struct {
		Key string
		ids
		Time *int64
	}
	Rejected    []string
	ThroughStep int `json:"through_step"`
}

func (e expectation) check(t *testing.T, out outcome) {
	if e.Error == "" && e.Results == nil && e.Rejected == nil {
		t.Fatal("the scenario expects nothing")
	}
	if (e.Error == "") != (out.Error == "") || !strings.Contains(strings.ToLower(out.Error), strings.ToLower(e.Error)) {
		t.Fatalf("got error %q, want %q", out.Error, e.Error)
	}
	timed := true
	for _, r := range e.Results {
		timed = timed && r.Time != nil
	}
	line := func(key string, s ids, time *int64) string {
		text := fmt.Sprint(key, slices.Sorted(slices.Values(s.Left)), slices.Sorted(slices.Values(s.Right)))
		if timed {
			text += fmt.Sprint(*time)
		}
		return text
	}
	var want, got, rejected []string
	for _, r := range e.Results {
		want = append(want, line(r.Key, r.ids, r.Time))
	}
	for _, r := range out.Results {
		if r.Step <= e.ThroughStep {
			got = append(got, line(r.Key, r.ids, (*int64)(&r.Time)))
		}
	}
	if diff := cmp.Diff(want, got, cmpopts.SortSlices(strings.Compare)); e.Results != nil && diff != "" {
		t.Errorf("results (-want +got):\n%s", diff)
	}
	for _, r := range out.Rejected {
		rejected = append(rejected, r.ID)
	}
	if e.Rejected != nil && !slices.Equal(e.Rejected, rejected) {
		t.Errorf("rejected %q, want %q", rejected, e.Rejected)
	}
}

func TestREADME(t *testing.T) {
	readme, in := read(t, "README.md"), read(t, "testdata/order.json")
	for _, text := range []string{in, "\uFEFF\r\n" + strings.ReplaceAll(in, "\n", "\r\n")} {
		var out strings.Builder
		if err := run(t.Context(), nil, strings.NewReader(text), &out); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(readme, in+"```\n\n```json\n"+out.String()+"```") {
			t.Errorf("README.md does not show order.json with its output:\n%s", &out)
		}
	}
}

func TestMalformed(t *testing.T) {
	const good = `{"window": {"kind": "asof"}, "rule": "left", "steps": []}` + "\n"
	with := func(old, text string) string { return strings.Replace(good, old, text, 1) }
	step := func(text string) string { return with("[]", "[{\"watermark\": 1},\n"+text+"]") }
	for _, c := range [][2]string{
		{"{\n\"rule\" 1}", "3: bad JSON: invalid character '1'"},
		{"{\n", "2: the input ends inside"},
		{"[]", "2: scenario: want an object"},
		{"\xff\xfe{\x00", "2: the scenario is not UTF-8"},
		{with("left", "l\xe9ft"), "2: the scenario is not UTF-8"},
		{with("steps", "step"), `2: scenario: field "steps" is missing`},
		{with("left", "outer"), `2: rule: "outer" is not one of aggregate, anti, cogroup`},
		{with("asof", "sliding"), `2: window: kind "sliding" is not one of`},
		{with("asof", "session"), `2: window: field "gap" is missing`},
		{with(`"asof"`, `"asof", "size": 1`), `2: window: field "size" is not one of kind, tolerance`},
		{with("[]", `[], "filter": {"grace": "1s"}`), `2: filter: field "grace": want a whole number`},
		{with(`"asof"`, `"first", "history": 1`), `2: window: field "history" is not one of kind, lower, upper`},
		{step(`{"side": "right", "key": "a", "time": 1, "id": "x", "delete": true}`), `3: step 1: field "delete" is not one of`},
		{
			strings.Replace(step(`{"side": "left", "key": "a", "time": 1, "id": "x", "delete": true}`), "asof", "table", 1),
			`3: step 1: field "delete" is true on the left`,
		},
		{step(`{"watermark": 1.5}`), `3: step 1: field "watermark": want a whole number`},
		{step(`{"watermark": 1, "id": "x"}`), `3: step 1: field "id" is not one of watermark, side`},
		{step(`{"watermark": 1, "side": "both"}`), `3: step 1: side "both" is not one of left, right`},
		{step(`{"side": "left", "key": "a", "time": null, "id": "x"}`), `3: step 1: field "time" is missing`},
	} {
		var out strings.Builder
		err := run(t.Context(), nil, strings.NewReader(good+c[0]), &out)
		if err == nil || !strings.HasPrefix(err.Error(), "stdin:"+c[1]) || strings.Count(out.String(), "\n") != 1 {
			t.Errorf("%q: got %q and error %v, want one line and stdin:%s", c[0], &out, err, c[1])
		}
	}
}
