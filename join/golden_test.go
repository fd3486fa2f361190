package join_test

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A golden is a checkpoint in testdata/v1, which every release must restore. The files are never written again:
// a new format gets a new directory. Each was committed after goldenPast, with a grace of 2 and the position 1.
type golden struct {
	name   string
	window window.Window
	rule   string
	want   string // the results of goldenFuture and a drain
}

var (
	// The watermarks were then raised to -20 on the left and -10 on the right.
	goldenPast = []textEvent{
		leftAt("a", 3, "p"), leftAt("a", -7, "q"), rightAt("a", 1, "P"), rightAt("a", 1, "Q"), leftAt("a", 12, "r"),
		rightAt("bb", -3, "R"), leftAt("ccc", 14, strings.Repeat("s", 130)),
	}
	goldenFuture = []textEvent{rightAt("a", 8, "S"), leftAt("bb", -1, "t")}

	goldens = []golden{
		{"interval", window.Interval{Lower: -2, Upper: 4}, "full outer", "bb@-1:tR a@-7:q- a@8:-S a@12:r- ccc@14:s*-"},
		{"interval-semi", window.Interval{Lower: -4, Upper: 4}, "semi", "a@12:r bb@-1:t"},
		{"asof", window.AsOf{Tolerance: 3}, "left outer", "a@-7:q- bb@-1:tR a@3:pQ a@12:r- ccc@14:s*-"},
		{"asof-forever", window.AsOf{Tolerance: window.Forever}, "inner", "bb@-1:tR a@3:pQ a@12:rS"},
		{"tumbling", window.Tumbling{Size: 10}, "full outer", "a@9:pS bb@-1:tR a@-1:q- a@19:r- ccc@19:s*-"},
		{"tumbling-fold", window.Tumbling{Size: 10}, "fold", "a@-1:q bb@-1:Rt a@9:pPQS a@19:r ccc@19:s*"},
		{"hopping", window.Hopping{Size: 20, Step: 10}, "anti", "a@-1:q ccc@19:s* a@29:r ccc@29:s*"},
		{"cogroup", window.Tumbling{Size: 40, Offset: -20}, "cogroup", "a@19:[q,p,r],[P,Q,S] bb@19:[t],[R] ccc@19:[s*],[]"},
		{"session", window.Session{Gap: 6}, "right outer", "bb@4:tR a@17:pP a@17:pQ a@17:pS a@17:rP a@17:rQ a@17:rS"},
		{"session-fold", window.Session{Gap: 6}, "merging", "a@-2:q bb@4:Rt a@17:pPQ+rS ccc@19:s*"},
		{"deadline", window.Deadline{Wait: 5}, "left outer", "a@10:pS a@10:qS a@10:rS bb@20:tR ccc@30:s*-"},
		{"deadline-fold", window.Deadline{Wait: 5}, "fold", "a@10:pqPQrS bb@20:Rt ccc@30:s*"},
	}
)

func (g golden) join() *textJoin {
	return textJoinOf(g.window, g.rule, &join.Options{Filter: watermark.Strict(2)})
}

func readGolden(t testing.TB, name string) *memback.Backend { return readGoldenOf(t, "v1", name) }

// readGoldenOf reads a file with a line for each record: its key and its value, in hexadecimal.
func readGoldenOf(t testing.TB, version, name string) *memback.Backend {
	text, err := os.ReadFile(filepath.Join("testdata", version, name+".txt"))
	noError(t, err)
	b := &memback.Backend{Data: map[string][]byte{}}
	for line := range strings.Lines(string(text)) {
		keyText, valueText, _ := strings.Cut(strings.TrimSpace(line), " ")
		key, err := hex.DecodeString(keyText)
		noError(t, err)
		b.Data[string(key)], err = hex.DecodeString(valueText)
		noError(t, err)
	}
	return b
}

func TestVersion1Restores(t *testing.T) {
	short := strings.NewReplacer(strings.Repeat("s", 130), "s*", " ", ",")
	for _, g := range goldens {
		t.Run(g.name, func(t *testing.T) {
			b, r := readGolden(t, g.name), newRig(t, g.join())
			c := restoreRigs(t, b, 1, r)
			s := r.Stats()
			sameAs(t, []int64{int64(s.Keys), int64(s.Left.Watermark), int64(s.Right.Watermark)}, []int64{3, -20, -10})
			r.expect(join.Late, leftAt("a", -23, "late"))

			// This commit rewrites the checkpoint in the present format.
			r.accept(goldenFuture...)
			noError(t, c.Commit(t.Context(), 2))
			next := newRig(t, g.join())
			restoreRigs(t, b, 2, next)
			noError(t, next.Drain(t.Context()))
			var got []string
			for _, line := range append(r.lines, next.lines...) {
				got = append(got, short.Replace(line))
			}
			sameAs(t, got, strings.Fields(g.want))
		})
	}
}

type storedOrder struct {
	Item   string `yson:"item"`
	Price  float64
	Count  *int32
	Placed time.Time
	Tags   map[string][]byte
	Parts  []storedOrder
}

var goldenOrder = storedOrder{
	Item: "lamp", Price: 29.5, Count: new(int32), Placed: time.Unix(1_700_000_000, 5).UTC(),
	Tags: map[string][]byte{"gift": {0, 255}}, Parts: []storedOrder{{Item: "bulb"}},
}

// This file has two Runners, and structs for a key, a row and the position.
func TestVersion1RestoresAUsersTypes(t *testing.T) {
	first := newRig(t, tens("fold"))
	second, rows := keeper[hitKey, storedOrder]()
	var position hitKey
	noError(t, errorOf(join.Restore(t.Context(), readGolden(t, "structs"), &position, first.textRunner, second)))
	sameAs(t, position, hitKey{"queue", 1 << 40})
	first.advance(window.Max, "a@9:x")
	noError(t, errorOf(second.Right(t.Context(), hitKey{"paid", 2}, 1, "")))
	noError(t, second.Drain(t.Context()))
	sameAs(t, *rows, []storedOrder{goldenOrder})
}
