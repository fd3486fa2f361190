package join

import (
	"sync"

	"github.com/streamjoin/streamjoin/internal/engine"
	"github.com/streamjoin/streamjoin/internal/feed"
	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/window"
)

// A Monitor shows the [Stats] of a join in [Join.Run], while it runs and after. Attach it with [Join.Watch].
// The zero Monitor is ready for use, and any goroutine may read it. It must not be copied once it is in use.
type Monitor struct {
	mu      sync.Mutex
	stats   Stats
	started bool
	late    [2]Lateness
}

// Watch returns a copy of j that keeps m up to date in [Join.Run], and in [Results] as a part of a chain. A run of j
// itself pays nothing for that. Each run starts m afresh, so use one Monitor for one join in one run at a time.
// A [Runner] does not use the Monitor, as it has a Stats method of its own.
func (j *Join[L, R, K, Out]) Watch(m *Monitor) *Join[L, R, K, Out] {
	if j == nil {
		return nil
	}
	watched := *j
	watched.monitor = m
	return &watched
}

// Stats returns the join's counts as they were when the run last yielded a result, called a handler, waited for an
// input or ended, and never more than a few hundred events ago. Before the run, they are those of a new Runner.
func (m *Monitor) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.started {
		none := InputStats{Watermark: window.Min}
		return Stats{Left: none, Right: none, Watermark: window.Min, OutputWatermark: window.Min}
	}
	return m.stats
}

// Lateness says how late the late events of an input have been, as of the same moment as Stats. It tells how much
// more [Input.Disorder] would have saved them.
func (m *Monitor) Lateness(side window.Side) Lateness {
	if side > window.Right {
		return Lateness{}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.late[side]
}

// watch makes a loop keep the Monitors of its joins up to date.
func watch(l *feed.Loop) {
	for _, s := range l.Stages {
		m := s.Definition.(definition).watcher()
		if earlier := l.Publish; m != nil {
			l.Publish = func() {
				if earlier != nil {
					earlier()
				}
				m.show(s)
			}
		}
	}
}

func (m *Monitor) show(s *stage.Stage) {
	running := s.Join.(*engine.Engine)
	stats := statsOf(running)
	// An operator needs to see which input holds the join back. After an idle input wakes, its own
	// watermark may be lower than the one that it has allowed.
	for side, input := range []*InputStats{&stats.Left, &stats.Right} {
		e := s.In[side][0]
		input.Future, input.Outside = input.Future+e.Unjoined[Future], input.Outside+e.Unjoined[Outside]
		input.Watermark = e.Watermark
		if !s.FollowsLeft || window.Side(side) == window.Left {
			input.Watermark = max(input.Watermark, stats.Watermark)
		}
	}
	m.mu.Lock()
	m.stats, m.started = stats, true
	for side := range m.late { // a Lateness is large, so it is copied only if it has changed
		if late := running.Lateness(window.Side(side)); late == nil && m.late[side].Count != 0 ||
			late != nil && late.Count != m.late[side].Count {
			m.late[side] = latenessOf(late)
		}
	}
	m.mu.Unlock()
}
