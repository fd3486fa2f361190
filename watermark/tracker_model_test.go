package watermark_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A trackerModel is a Tracker that looks at every partition each time.
type trackerModel struct {
	disorder, idleAfter, clockDelay time.Duration // a negative clockDelay means that the clock is not followed
	partitions                      []*modelPartition
	newest, reached, ceiling        window.Time
}

type modelPartition struct {
	name     int
	latest   window.Time
	reports  []window.Time // the times passed to CaughtUp since the last event
	finished bool          // Idle was called after them
	idle     bool
}

// A trackerView is all that a Tracker tells.
type trackerView struct {
	Watermark window.Time
	Latest    map[int]window.Time
	Slowest   int // 0 if there is none
	Ahead     []int
}

func (m *trackerModel) observe(p *modelPartition, at window.Time) bool {
	if at == window.Min || at == window.Max || at > m.ceiling {
		return false
	}
	*p = modelPartition{name: p.name, latest: max(p.latest, at)}
	m.newest = max(m.newest, at)
	return true
}

func (m *trackerModel) view(lead time.Duration) trackerView {
	v := trackerView{Latest: map[int]window.Time{}}
	slowest, awaited, clock := window.Max, window.Max, window.Max
	for _, p := range m.partitions {
		if p.latest != window.Min {
			v.Latest[p.name] = p.latest
		}
		if !p.idle && p.latest < slowest {
			slowest, v.Slowest = p.latest, p.name
		}
		if !p.idle && (len(p.reports) == 0 || m.idleAfter != window.Forever) {
			awaited = min(awaited, p.latest)
		}
		if p.idle && !p.finished {
			clock = min(clock, p.reports[len(p.reports)-1])
		}
	}
	switch {
	case v.Slowest != 0:
		m.reached = max(m.reached, slowest)
	case m.clockDelay >= 0 && clock != window.Max && m.newest != window.Min:
		m.reached = max(m.reached, m.newest, clock.Sub(m.clockDelay))
	case len(m.partitions) > 0:
		m.reached = max(m.reached, m.newest)
	}
	v.Watermark = m.reached.Sub(m.disorder)
	for _, p := range m.partitions {
		if !p.idle && p.latest > max(awaited, m.reached).Add(lead) {
			v.Ahead = append(v.Ahead, p.name)
		}
	}
	return v
}

func TestTrackerAgainstAModel(t *testing.T) {
	calls := rapid.SampledFrom([]string{
		"observe", "caught up", "observe", "caught up", "caught up", "idle", "lagging", "ceiling", "no time", "add", "remove", "resume",
	})
	rapid.Check(t, func(t *rapid.T) {
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		m := trackerModel{
			disorder:   rapid.SampledFrom([]time.Duration{0, 3, 20, window.Forever}).Draw(t, "disorder"),
			idleAfter:  rapid.SampledFrom([]time.Duration{1, 6, window.Forever}).Draw(t, "idle after"),
			clockDelay: -1, newest: window.Min, reached: window.Min, ceiling: window.Max,
		}
		names := []int{1, 2, 3, 4, 5, 6, 7, 8, 9}[:rapid.IntRange(1, 9).Draw(t, "partitions")]
		for _, name := range names {
			m.partitions = append(m.partitions, &modelPartition{name: name, latest: window.Min})
		}
		tracker, err := watermark.NewTracker(m.disorder, names...)
		check(err)
		check(tracker.SetIdleAfter(m.idleAfter))
		if m.idleAfter != window.Forever && rapid.Bool().Draw(t, "follow the clock") {
			m.clockDelay = 4
			check(tracker.FollowClock(m.clockDelay))
		}

		now := rapid.SampledFrom([]window.Time{0, window.Min, window.Max - 300}).Draw(t, "origin")
		for step := range 140 {
			now = now.Add(2)
			at := now.Add(time.Duration(rapid.IntRange(-15, 25).Draw(t, "off")))
			call, p := "add", (*modelPartition)(nil)
			if len(m.partitions) > 0 {
				call, p = calls.Draw(t, "call"), m.partitions[rapid.IntRange(0, len(m.partitions)-1).Draw(t, "partition")]
			}
			switch call {
			case "no time":
				at = [...]window.Time{window.Min, window.Max}[at&1]
				fallthrough
			case "observe":
				ok, err := tracker.Observe(p.name, at)
				check(err)
				if want := m.observe(p, at); ok != want {
					t.Fatalf("Observe of %d gave %t", at, ok)
				}
			case "resume":
				tracker.Resume(map[int]window.Time{p.name: at, -1: at.Add(50)})
				m.observe(p, at)
			case "caught up":
				check(tracker.CaughtUp(p.name, now.UTC()))
				if m.newest == window.Min && !p.idle {
					p.reports = nil
				}
				p.reports, p.finished = append(p.reports, now), false
				p.idle = p.idle || time.Duration(now-p.reports[0]) >= m.idleAfter
			case "idle":
				check(tracker.Idle(p.name))
				p.idle, p.finished = true, true
			case "lagging":
				check(tracker.Lagging(p.name))
				*p = modelPartition{name: p.name, latest: p.latest}
			case "ceiling":
				m.ceiling = at.Add(15)
				tracker.SetCeiling(m.ceiling)
			case "add":
				check(tracker.Add(100 + step))
				m.partitions = append(m.partitions, &modelPartition{name: 100 + step, latest: window.Min})
			case "remove":
				check(tracker.Remove(p.name))
				m.partitions = slices.DeleteFunc(m.partitions, func(q *modelPartition) bool { return q == p })
			}

			const lead = 10
			got := trackerView{Watermark: tracker.Watermark(), Latest: tracker.Latest(), Ahead: tracker.Ahead(lead)}
			got.Slowest, _ = tracker.Slowest()
			if diff := cmp.Diff(m.view(lead), got); diff != "" {
				t.Fatalf("after %s (-want +got):\n%s", call, diff)
			}
			clear(got.Latest) // the map is the caller's
		}
	})
}
