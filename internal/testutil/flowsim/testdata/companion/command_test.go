package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
)

// logs are the rows of each stream, in the order of their files.
type logs map[string][]logRow

// generate makes logs with 200 hits a second. Some rows are repeated, some come too late, and some actions come after the wait.
func generate(hits int) logs {
	type arrival struct {
		row logRow
		at  uint64
	}
	rng, arrivals := rand.New(rand.NewPCG(3, 4)), map[string][]arrival{}
	add := func(stream string, time uint64, r logRow) {
		delay := rng.Uint64N(10)
		if rng.IntN(100) == 0 {
			delay = rng.Uint64N(30)
		}
		arrivals[stream] = append(arrivals[stream], arrival{r, time + delay})
	}
	for i := range hits {
		id, time := fmt.Sprint("hit", i), 1714215000+uint64(i/200)
		for n := range 1 + rng.IntN(51)/50 {
			add("hit", time, logRow{HitID: id, HitTime: time, Payload: fmt.Sprint("payload ", i, n)})
		}
		for range rng.IntN(3) {
			at := time + rng.Uint64N(12)
			add("action", at, logRow{HitID: id, HitTime: time, ActionTime: at, IsClick: rng.IntN(4) == 0})
		}
	}
	all := logs{}
	for stream, list := range arrivals {
		slices.SortStableFunc(list, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
		for _, a := range list {
			all[stream] = append(all[stream], a.row)
		}
	}
	return all
}

// throughCommand returns the sorted results of the waitclick command for two files.
func throughCommand(t *testing.T, hits, actions string) []clickjoin.Joined {
	var summary bytes.Buffer
	cmd := exec.Command("go", "run", root+"examples/waitclick", "-hits", hits, "-actions", actions)
	cmd.Stderr = &summary
	out, err := cmd.Output()
	t.Log(summary.String())
	must(t, err)
	type line struct {
		HitID     string `json:"hit_id"`
		HitTime   uint64 `json:"hit_time"`
		IsClick   bool   `json:"is_click"`
		ShowTime  uint64 `json:"show_time"`
		ClickTime uint64 `json:"click_time"`
		Payload   string `json:"hit_payload"`
	}
	var all []clickjoin.Joined
	for _, l := range parseLog[line](t, string(out)) {
		all = append(all, clickjoin.Joined(l))
	}
	slices.SortFunc(all, byKey)
	return all
}

// throughCompanion returns the sorted results of the companion. Whether a row is late depends on when it is read, so this
// reads as the command does: always from the log whose watermark is behind. For the same reason there is no fault Lag.
func throughCompanion(t *testing.T, l logs) []clickjoin.Joined {
	log.SetOutput(io.Discard) // the companion logs each rejection
	defer log.SetOutput(os.Stderr)
	j := launch(t, 5, flowsim.Faults{Borders: true, Discards: true, Delays: true, Repeats: true})
	for len(l["hit"])+len(l["action"]) > 0 {
		stream := "hit"
		if len(l["hit"]) == 0 || len(l["action"]) > 0 && j.sources["action"].Watermark() < j.sources["hit"].Watermark() {
			stream = "action"
		}
		j.write(stream, l[stream][0])
		l[stream] = l[stream][1:]
		if len(l[stream]) == 0 {
			j.Advance(wallClock, stream)
		}
	}
	return j.finish(t)
}

func sameResults(t *testing.T, got, want []clickjoin.Joined, atLeast int) {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("the companion gave %+v where the command gave %+v", got[i], want[i])
		}
	}
	if len(got) != len(want) || len(got) < atLeast {
		t.Fatalf("the companion gave %d results and the command %d, and there should be at least %d", len(got), len(want), atLeast)
	}
}

func TestSameAsTheCommandOnTheSample(t *testing.T) {
	const sample = root + "examples/waitclick/sample/"
	l := logs{}
	for _, stream := range []string{"hit", "action"} {
		text, err := os.ReadFile(sample + stream + "s.jsonl")
		must(t, err)
		l[stream] = parseLog[logRow](t, string(text))
	}
	sameResults(t, throughCompanion(t, l), throughCommand(t, sample+"hits.jsonl", sample+"actions.jsonl"), 4)
}

func TestSameAsTheCommandOnGeneratedLogs(t *testing.T) {
	hits, err := strconv.Atoi(cmp.Or(os.Getenv("COMPANION_HITS"), "10000"))
	must(t, err)
	l, dir := generate(hits), t.TempDir()
	for stream, rows := range l {
		var text bytes.Buffer
		for _, r := range rows {
			must(t, json.NewEncoder(&text).Encode(r))
		}
		must(t, os.WriteFile(filepath.Join(dir, stream), text.Bytes(), 0o600))
	}
	sameResults(t, throughCompanion(t, l), throughCommand(t, filepath.Join(dir, "hit"), filepath.Join(dir, "action")), hits/3)
}
