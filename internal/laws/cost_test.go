package laws

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A meter counts the calls that a join makes to its window, its Where, its store and its scheduler. It allows a few for
// each span of an event, each timer and each result. It fails as soon as there are more, so a quadratic join fails quickly.
type meter struct {
	window.Window
	t     failer
	store *liveStore
	queue watermark.Queue[oracle.Key]

	spans, fired, results      int
	assigns, wheres, schedules int
}

func (m *meter) Assign(dst []window.Span, e window.Event) []window.Span {
	m.assigns++
	return m.Window.Assign(dst, e)
}

// Retention lets a meter stand for a Table, which in a load has no history.
func (*meter) Retention() time.Duration { return window.Forever }

func (m *meter) Schedule(ctx context.Context, key oracle.Key, t watermark.Timer) error {
	m.schedules++
	return m.queue.Schedule(ctx, key, t)
}

func (m *meter) check(events int) {
	const setUp = 2
	if m.wheres > m.spans+m.results || m.assigns > 4*m.spans+4*m.fired+m.results+setUp || m.schedules > 2*m.spans || m.store.calls > 2*(events+m.fired) {
		m.t.Fatalf("law 8: %d events in %d spans, %d timers and %d results took %d calls of Where, %d of Assign, %d of Schedule and %d of the store",
			events, m.spans, m.fired, m.results, m.wheres, m.assigns, m.schedules, m.store.calls)
	}
}

// A load describes the events of one key, which are all held at once. Each gives only a few results.
type load struct {
	oracle.Combination
	Rows  int
	Order string // ascending, descending or random
	Dense bool   // all rows may meet; else each meets a few
}

var orders = []string{"ascending", "descending", "random"}

func (l load) settings() oracle.Settings {
	s := oracle.Settings{Combination: l.Combination, Size: 4}
	if l.Dense || l.Kind == oracle.Deadline {
		s.Size = 2 * int64(l.Rows)
	}
	s.Lower, s.Upper = -s.Size, s.Size
	if l.Kind == oracle.Hopping {
		s.Hop = s.Size / 2
	}
	return s
}

// side returns the side of the ith row. The sides take turns, unless all rows meet and each pair is a result.
// Then only two rows are on the right, which keeps the results few.
func (l load) side(i int) window.Side {
	pairs := !l.Kind.Picks() && l.Rule != oracle.Semi && l.Rule != oracle.Anti && !l.Rule.Groups()
	if pairs && (l.Dense || l.Kind == oracle.Deadline) && i != 1 && i != l.Rows/2|1 {
		return window.Left
	}
	return window.Side(i % 2)
}

// time returns the time of the ith row. A load that is not dense has a gap after every fourth row, which ends a session.
func (l load) time(i int) window.Time {
	if l.Dense || l.Kind == oracle.Deadline {
		return window.Time(i)
	}
	return window.Time(i + i/4*4)
}

func checkCost(t failer, l load, seed uint64) {
	s := l.settings()
	m := &meter{Window: s.Window(), t: t, store: newLiveStore()}
	rule := s.JoinRule()
	if !l.Rule.Groups() && l.Rule != oracle.Aggregate { // with a Where, that scans its rows
		rule = rule.Where(func(_, _ oracle.Row) bool { m.wheres++; return true })
	}
	j := join.Must(join.New(m, rule, nil))
	h := join.NewHost(m.store, m, func(context.Context, at, oracle.Result) error { m.results++; return nil })

	order := rand.New(rand.NewPCG(seed, 0)).Perm(l.Rows)
	if l.Order != "random" {
		slices.Sort(order)
	}
	if l.Order == "descending" {
		slices.Reverse(order)
	}
	on := [...]func(context.Context, *join.Host[oracle.Key, oracle.Result], oracle.Key, window.Time, oracle.Row) (join.Verdict, error){j.OnLeft, j.OnRight}
	for n, i := range order {
		if verdict, err := on[l.side(i)](ctx, h, oracle.Key{}, l.time(i), oracle.Row{ID: i}); verdict != join.Accepted {
			t.Fatalf("row %d is %v: %v", i, verdict, err)
		}
		m.spans++
		if l.Kind == oracle.Hopping {
			m.spans++
		}
		m.check(n + 1)
	}

	// Timers come one time after another, so most find nearly all the rows still there.
	h.Watermark = window.Max
	for due := m.queue.Pop(nil, window.Max); len(due) > 0; due = m.queue.Pop(due[:0], window.Max) {
		for _, d := range due {
			must(t, j.OnTimer(ctx, h, d.Key, d.At))
			m.fired++
			m.check(l.Rows)
		}
	}
	if len(m.store.values) > 0 && l.Kind != oracle.Lookup || m.results == 0 && l.Rule != oracle.Anti {
		t.Fatalf("the load left %d keys and gave %d results", len(m.store.values), m.results)
	}
}

func TestCostFollowsResults(t *testing.T) {
	eachWindow(t, func(t *rapid.T, kind oracle.Kind) {
		all := slices.DeleteFunc(oracle.Combinations(), func(c oracle.Combination) bool { return c.Kind != kind })
		checkCost(t, load{
			Combination: all[rapid.Uint16().Draw(t, "rule")%uint16(len(all))], Rows: rapid.IntRange(40, 200).Draw(t, "rows"),
			Order: rapid.SampledFrom(orders).Draw(t, "order"), Dense: rapid.Bool().Draw(t, "dense"),
		}, rapid.Uint64().Draw(t, "seed"))
	})
}

// Each mechanism of the operator holds 100,000 rows of one key, in each order.
func TestCostOfAHugeKey(t *testing.T) {
	for _, l := range []load{
		{Combination: oracle.Combination{Kind: oracle.Interval, Rule: oracle.FullOuter}},
		{Combination: oracle.Combination{Kind: oracle.AsOf, Rule: oracle.LeftOuter}, Dense: true},
		{Combination: oracle.Combination{Kind: oracle.Nearest, Rule: oracle.Inner}, Dense: true},
		{Combination: oracle.Combination{Kind: oracle.Session, Rule: oracle.Semi}},
	} {
		for _, l.Order = range orders {
			l.Rows = 100_000
			if testing.Short() {
				l.Rows = 5000
			}
			t.Run(fmt.Sprint(l.Combination, "/", l.Order), func(t *testing.T) { checkCost(t, l, 1) })
		}
	}
}

func TestAWatermarkVisitsOnlyTheKeysItCloses(t *testing.T) {
	const keys = 200
	for _, c := range oracle.Combinations() {
		if c.Kind == oracle.Lookup { // no watermark closes its keys
			continue
		}
		sc := oracle.Scenario{Settings: load{Combination: c}.settings()}
		sc.Size, sc.History, sc.Deletes = 4, 4, c.Kind == oracle.Table
		for i := range int64(2 * keys) {
			sc.Steps = append(sc.Steps, oracle.Step{Side: oracle.Side(i % 2), Time: i / 2 * 100, Key: oracle.Key{Anchor: i / 2 * 100}, Tag: oracle.Delete})
		}
		for i := range int64(keys) {
			sc.Steps = append(sc.Steps, oracle.Step{Watermark: true, Side: oracle.Both, Time: i*100 + 50})
		}
		store := newLiveStore()
		p := newPlayer(t, sc, build(t, sc, limits{}), store).playTo(2 * keys)
		for left := keys - 1; left >= 0; left-- {
			store.calls = 0
			p.playTo(p.next() + 1)
			if store.calls > 6 || len(store.values) != left {
				t.Fatalf("law 8: under %v a watermark that closes one key made %d calls of the store, and left %d keys, want %d", c, store.calls, len(store.values), left)
			}
		}
	}
}
