package flowjoin_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/window"
)

var addGolden = flag.Bool("add-golden", false, "write the blobs that testdata/v2 lacks")

// A golden is a join whose blob, as each version wrote it, is in testdata/v1 and testdata/v2. Those files must never change.
type golden struct {
	name    string
	join    *noteJoin
	want    string // its results, from the blob on
	sinceV2 bool
}

func goldens() []golden {
	or := func(n *note) string {
		if n == nil {
			return "-"
		}
		return n.Text
	}
	one := func(_ join.At[key], l note) text { return text{l.Text} }
	result := func(_ join.At[key], acc text) (text, bool) { return acc, true }
	rules := map[string]join.Rule[note, note, key, text]{
		"inner":   join.Inner(func(_ join.At[key], l, r note) text { return text{l.Text + r.Text} }),
		"left":    join.LeftOuter(func(_ join.At[key], l note, r *note) text { return text{l.Text + or(r)} }),
		"right":   join.RightOuter(func(_ join.At[key], l *note, r note) text { return text{or(l) + r.Text} }),
		"full":    join.FullOuter(func(_ join.At[key], l, r *note) text { return text{or(l) + or(r)} }),
		"semi":    join.Semi[note](one),
		"anti":    join.Anti[note](one),
		"fold":    join.Fold(appendNote, appendNote, result),
		"merging": join.MergingFold(appendNote, appendNote, func(a, b text) text { return text{a.Text + b.Text} }, result),
		"aggregate": join.Aggregate(appendNote, nil, func(_ join.At[key], l note, acc text) (text, bool) {
			return text{l.Text + acc.Text}, true
		}),
		"cogroup": join.CoGroup(func(_ join.At[key], l, r []note) (all text, _ bool) {
			for _, n := range slices.Concat(l, r) {
				all.Text += n.Text
			}
			return all, true
		}),
	}
	windows := map[string]window.Window{
		"tumbling": tenSeconds,
		"hopping":  window.Hopping{Size: 20 * time.Second, Step: 10 * time.Second},
		"session":  window.Session{Gap: 5 * time.Second},
		"deadline": window.Deadline{Wait: time.Minute},
		"interval": window.Interval{Lower: -2 * time.Second, Upper: 2 * time.Second},
		"asof":     window.AsOf{Tolerance: 5 * time.Second},
	}
	// The blob is of the left events a at 101, b at 103 and c at 115, and the right ones X at 102 and Y at 125. Then Z comes, at 114.
	all := []golden{
		{name: "tumbling-inner", want: "cZ"},
		{name: "tumbling-full", want: "-Y cZ"},
		{name: "tumbling-semi", want: "c"},
		{name: "tumbling-cogroup", want: "Y abX cZ"},
		{name: "hopping-right", want: "-Y aZ bZ cZ cZ"},
		{name: "hopping-fold", want: "Y abX abcXZ cYZ"},
		{name: "session-left", want: "aX bX cZ"},
		{name: "session-cogroup", want: "Y abX cZ"},
		{name: "session-merging", want: "Y abX cZ"},
		{name: "deadline-inner", want: "aZ bZ cZ"},
		{name: "deadline-cogroup", want: "abcXZY"},
		{name: "deadline-fold", want: "abcXYZ"},
		{name: "interval-full", want: "-Y cZ"},
		{name: "interval-anti", want: ""},
		{name: "interval-aggregate", want: "aX bX cZ", sinceV2: true},
		{name: "asof-left", want: "a- bX cZ"},
	}
	for i, g := range all {
		kind, name, _ := strings.Cut(g.name, "-")
		rule := rules[name]
		if kind == "deadline" {
			rule = rule.Anchor(func(key) window.Time { return window.Unix(100) })
		}
		all[i].join = join.Must(join.New(windows[kind], rule, nil))
	}
	return all
}

func (g golden) path(version string) string {
	return filepath.Join("testdata", version, g.name+".blob")
}

// write returns the blob that this release writes.
func (g golden) write(t fataler) []byte {
	_, w := startNotes(internal, g.join)
	w.Send("left", 101, note{"k", "a"})
	w.Send("left", 103, note{"k", "b"})
	w.Send("left", 115, note{"k", "c"})
	w.Send("right", 102, note{"k", "X"})
	w.Send("right", 125, note{"k", "Y"})
	run(t, w)
	return w.State(internal.name)[flow.Identity(must(w.Key(map[string]any{"id": "k"})))].Data
}

// resume stores a blob for a function, gives it Z and then a timer for the end of time, and returns the results.
func resume(fn *function, p place, blob []byte) (string, error) {
	c := notes()
	w := start(fn, c)
	k := must(w.Key(map[string]any{"id": "k"}))
	if p.name == internal.name {
		w.Put(p.name, k, blob)
	} else {
		w.Put(p.name, k, map[string]any{"blob": blob})
	}
	z := flow.Message{Meta: flow.Meta{ID: "z", StreamID: "right", EventTimestamp: 114}, Payload: must(flowsim.Payload(c.Streams[1].Schema, note{"k", "Z"}))}
	end := flow.Timer{Meta: flow.Meta{ID: "t", StreamID: "timer", EventTimestamp: 1}, TriggerTimestamp: flowsim.LastSecond, Key: k}
	commit, err := w.Deliver([]flow.ExtendedMessage{{Message: z, Key: k}}, []flow.Timer{end})
	if err == nil && len(w.State(p.name)) > 0 {
		err = fmt.Errorf("state is left: %v", w.State(p.name))
	}
	w.Commits = append(w.Commits, commit)
	return strings.Join(slices.Sorted(slices.Values(texts(w))), " "), err
}

func TestEveryVersionOpens(t *testing.T) {
	for _, g := range goldens() {
		t.Run(g.name, func(t *testing.T) {
			if _, err := os.Stat(g.path("v2")); err != nil && *addGolden {
				must(0, os.WriteFile(g.path("v2"), g.write(t), 0o600))
			}
			blobs := [][]byte{g.write(t), must(os.ReadFile(g.path("v2")))}
			if !g.sinceV2 {
				blobs = append(blobs, must(os.ReadFile(g.path("v1"))))
			}
			for _, blob := range blobs {
				for _, p := range []place{internal, column} {
					got, err := resume(must(newFunction(p, flowjoin.Fixed(g.join))), p, blob)
					same(t, err, nil)
					same(t, got, g.want)
				}
			}
		})
	}
}

// No timer closes a Lookup's state, so it is read with a left event.
func TestALookupsBlobOpens(t *testing.T) {
	rule := join.Inner(func(_ join.At[key], l, r note) text { return text{l.Text + r.Text} })
	g := golden{name: "lookup-inner", join: join.Must(join.New(window.Lookup{}, rule, nil))}
	if _, err := os.Stat(g.path("v2")); err != nil && *addGolden {
		must(0, os.WriteFile(g.path("v2"), g.write(t), 0o600))
	}
	_, w := startNotes(internal, g.join)
	w.Put(internal.name, must(w.Key(map[string]any{"id": "k"})), must(os.ReadFile(g.path("v2"))))
	w.Send("left", 5, note{"k", "d"})
	run(t, w)
	same(t, texts(w), []string{"dY"})
	same(t, len(w.Pending()), 0)
}

func sealed(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(body), crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
}

func TestDamagedBlobIsRefused(t *testing.T) {
	g := goldens()[1]
	fn, blob := must(newFunction(internal, flowjoin.Fixed(g.join))), g.write(t)
	check := func(blob []byte, want string) {
		t.Helper()
		_, err := resume(fn, internal, blob)
		refused(t, err, want)
	}
	body := blob[:len(blob)-4]
	for i := range body {
		flipped := slices.Clone(blob)
		flipped[i] ^= 1 << (i % 8)
		check(flipped, "corrupt or cut")
		check(blob[:i+1], "corrupt or cut")
		check(sealed(body[:i]), "corrupt or cut")
	}
	check([]byte(`{hit_payload="of a hand-written join"}`), "flowjoin did not write it")
	check(sealed(append([]byte{3}, body[1:]...)), "version 3, which is newer")
	check(sealed(slices.Concat(body[:2], []byte{0}, body[3:])), "corrupt or cut")
	check(sealed(slices.Concat(body[:2], []byte{200}, body[3:])), `of the rule "rule 200"`)
}

func TestAnotherJoinsBlobIsRefused(t *testing.T) {
	for _, writer := range goldens() {
		blob, was := writer.write(t), writer.join.Info()
		for _, reader := range goldens() {
			if is := reader.join.Info(); is.Rule != was.Rule || is.Window.Shape() != was.Window.Shape() {
				_, err := resume(must(newFunction(internal, flowjoin.Fixed(reader.join))), internal, blob)
				refused(t, err, fmt.Sprintf("is of the rule %q over the shape %v", was.Rule, was.Window.Shape()))
			}
		}
	}
}

// FuzzBlob adds the right checksum, or the fuzzer would seldom get past it.
func FuzzBlob(f *testing.F) {
	var functions []*function
	for i, g := range goldens() {
		for _, version := range []string{"v1", "v2"} {
			if g.sinceV2 && version == "v1" {
				continue
			}
			blob := must(os.ReadFile(g.path(version)))
			f.Add(uint8(i), blob[:len(blob)-4])
		}
		functions = append(functions, must(newFunction(internal, flowjoin.Fixed(g.join))))
	}
	f.Fuzz(func(t *testing.T, which uint8, body []byte) {
		// Anything but the adapter's own error is a panic, a failed job, or state that no timer clears.
		_, err := resume(functions[int(which)%len(functions)], internal, sealed(body))
		if err != nil && !strings.HasPrefix(err.Error(), "flowjoin: ") {
			t.Fatal(err)
		}
	})
}
