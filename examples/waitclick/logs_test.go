package main

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// An event is a row of either log. at is its event time, and logged its place in the file.
type event struct {
	id, payload string // the payload as JSON
	hitTime, at int64
	click       bool
	logged      int64
}

type logs struct{ hits, actions []event }

const (
	epoch     = 1714215000
	farFuture = 1e12
)

// randomLogs has late, duplicate, overdue, partnerless and future events among the ordinary ones.
func randomLogs(seed uint64, hitCount int) (l logs) {
	r := rand.New(rand.NewPCG(seed, 0))
	add := func(to *[]event, e event) {
		e.logged = e.at + r.Int64N(4)
		switch r.IntN(200) {
		case 0, 1, 2, 3, 4, 5:
			e.logged += r.Int64N(60)
		case 6:
			e.at *= 1000
			if to == &l.hits {
				e.hitTime = e.at
			}
		}
		*to = append(*to, e)
	}
	for i := range hitCount {
		t := int64(epoch + i/50)
		e := event{id: fmt.Sprint("h", i%997), hitTime: t, at: t} // ids repeat: the time is part of the key
		for range [...]int{0, 2, 1, 1, 1, 1, 1, 1, 1, 1}[r.IntN(10)] {
			e.payload = [...]string{"null", `""`, `"п\n"`, fmt.Sprintf(`"p%d"`, r.IntN(1000))}[min(3, r.IntN(30))]
			add(&l.hits, e)
		}
		for range r.IntN(3) {
			e.at, e.click = t-1+r.Int64N(14), r.IntN(4) == 0
			add(&l.actions, e)
		}
	}
	for _, events := range [][]event{l.hits, l.actions} {
		slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.logged, b.logged) })
	}
	return l
}

func (e event) hitJSON() string {
	return fmt.Sprintf(`{"hit_id":"%s","hit_time":%d,"hit_payload":%s}`, e.id, e.hitTime, e.payload)
}

func (e event) actionJSON() string {
	return fmt.Sprintf(`{"hit_id":"%s","hit_time":%d,"action_time":%d,"is_click":%t}`, e.id, e.hitTime, e.at, e.click)
}

// write makes the files "hits" and "actions" in a new working directory.
func (l logs) write(tb testing.TB) {
	var h, a bytes.Buffer
	for _, e := range l.hits {
		fmt.Fprintln(&h, e.hitJSON())
	}
	for _, e := range l.actions {
		fmt.Fprintln(&a, e.actionJSON())
	}
	inNewDir(tb, h.String(), a.String())
}

// batch computes the rule over whole files, with no watermark or timer, and returns what the command must write.
func (l logs) batch(wait, delay time.Duration) (results, rejected []string, summary string) {
	type key struct {
		id   string
		time int64
	}
	type row struct {
		payload     string
		show, click int64
	}
	rows := map[key]row{}
	for _, file := range []struct {
		name   string
		events []event
		json   func(event) string
	}{{"hits", l.hits, event.hitJSON}, {"actions", l.actions, event.actionJSON}} {
		latest, counts := int64(0), map[string]int{}
		for i, e := range file.events {
			if e.payload == "null" {
				e.payload = `""`
			}
			verdict := "accepted"
			switch {
			case e.at > farFuture:
				verdict = "future"
			case float64(latest-e.at) > delay.Seconds():
				verdict = "late"
			case float64(e.at-e.hitTime) >= wait.Seconds():
				verdict = "outside"
			}
			counts[verdict]++
			if verdict != "future" {
				latest = max(latest, e.at)
			}
			if verdict != "accepted" {
				rejected = append(rejected, fmt.Sprintf(`{"file":%q,"line":%d,"verdict":%q,"fields":%s}`, file.name, i+1, verdict, file.json(e)))
				continue
			}
			r := rows[key{e.id, e.hitTime}]
			switch {
			case file.name == "hits":
				r.payload = e.payload
			case e.click:
				r.click = e.at
			default:
				r.show = e.at
			}
			rows[key{e.id, e.hitTime}] = r
		}
		summary += fmt.Sprintf("%-8s %d rows, %d accepted, %d late, %d outside, %d future\n",
			file.name+":", len(file.events), counts["accepted"], counts["late"], counts["outside"], counts["future"])
	}
	clicked := 0
	for k, r := range rows {
		if r.payload != "" && r.show != 0 {
			results = append(results, fmt.Sprintf(`{"hit_id":"%s","hit_time":%d,"is_click":%t,"show_time":%d,"click_time":%d,"hit_payload":%s}`,
				k.id, k.time, r.click != 0, r.show, r.click, r.payload))
			clicked += int(min(r.click, 1))
		}
	}
	return results, rejected, summary + fmt.Sprintf("results: %d rows, %d clicked\n", len(results), clicked)
}

func TestAgreesWithBatch(t *testing.T) {
	l := randomLogs(1, sized(30_000, 10_000))
	l.write(t)
	for _, tc := range [][2]time.Duration{{10 * time.Second, 10 * time.Second}, {2500 * time.Millisecond, 0}, {time.Hour, 30 * time.Second}} {
		results, rejected, summary := l.batch(tc[0], tc[1])
		got := mustRun(t, fmt.Sprintf("%s -wait %v -delay %v", toFiles, tc[0], tc[1]))
		if !strings.HasPrefix(got.err, summary) {
			t.Errorf("wait and delay %v: summary\n%swant\n%s", tc, got.err, summary)
		}
		for name, want := range map[string][]string{"out": results, "rejected": rejected} {
			left := make(map[string]int, len(want))
			for _, line := range want {
				left[line]++
			}
			for line := range strings.Lines(read(t, name)) {
				left[strings.TrimSuffix(line, "\n")]--
			}
			for line, n := range left {
				if n != 0 {
					t.Fatalf("wait and delay %v: %s is %d short of %s", tc, name, n, line)
				}
			}
		}
	}
}

func BenchmarkFiles(b *testing.B) {
	l := randomLogs(1, 500_000)
	l.write(b)
	for _, bc := range [][2]string{{"plain", ""}, {"checkpointed", " -state state"}} {
		b.Run(bc[0], func(b *testing.B) {
			for b.Loop() {
				remove(b, "state")
				mustRun(b, toFiles+bc[1])
			}
			b.ReportMetric(float64(b.N*(len(l.hits)+len(l.actions)))/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
