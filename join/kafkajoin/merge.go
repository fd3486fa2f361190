package kafkajoin

import (
	"context"
	"time"

	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A merger decides which of a task's sources is read next, and keeps their watermark.
//
// It reads the source whose watermark is lowest, and waits for it while the broker has records for it. So in
// a replay the topics move through time together, the state is no larger than it was live, and an event is late only
// if it breaks the disorder of its own partition, however the fetches happen to be timed.
//
// Sources differ in their disorder, so the Tracker has none and observes their watermarks.
// Its methods fail only for a name that was not declared, so their errors are dropped here.
type merger struct {
	config  *Config
	sources []*source
	tracker *watermark.Tracker[int]
}

// aheadAllowance is how many records a source may give beyond MaxLead. It is small enough to cost little memory,
// and keeps sparse topics, whose events are often more than MaxLead apart, from waiting for each other.
const aheadAllowance = 10_000

func newMerger(config *Config, sources []*source) (*merger, error) {
	watermarks := map[int]window.Time{}
	var names []int
	var disorder time.Duration // the largest
	for _, s := range sources {
		if s.holdsWatermark {
			names, watermarks[s.index], disorder = append(names, s.index), s.watermark, max(disorder, s.disorder)
		}
	}
	tracker, err := watermark.NewTracker(0, names...)
	if err != nil {
		return nil, err
	}
	tracker.Resume(watermarks)
	if config.IdleAfter > 0 {
		err = tracker.SetIdleAfter(config.IdleAfter)
	}
	if err == nil && config.FollowClock {
		err = tracker.FollowClock(min(config.IdleAfter, window.Forever-disorder) + disorder)
	}
	return &merger{config, sources, tracker}, err
}

// pick returns the source to take a record from, or nil if the task must wait.
func (m *merger) pick() *source {
	var best *source
	for _, s := range m.sources {
		// Of equals the last wins, which is on the right: a table's version should come before the rows that meet it.
		if len(s.records) > 0 && (best == nil || s.watermark <= best.watermark) {
			best = s
		}
	}
	if best == nil {
		return nil
	}
	tooFar := false
	for _, s := range m.sources {
		if len(s.records) > 0 || s.idle || s.watermark > best.watermark {
			continue
		}
		if !s.caughtUp() {
			return nil
		}
		tooFar = tooFar || s.holdsWatermark && best.watermark > s.watermark.Add(m.config.MaxLead)
	}
	switch {
	case !tooFar:
		best.ahead = 0
	case best.ahead >= aheadAllowance:
		return nil
	default:
		best.ahead++
	}
	return best
}

// observe notes the time of an event.
func (m *merger) observe(s *source, at window.Time) {
	if at <= s.latest {
		return
	}
	s.latest, s.watermark = at, at.Sub(s.disorder)
	if s.holdsWatermark {
		_, _ = m.tracker.Observe(s.index, s.watermark)
	}
}

// wake notes that a source has, or may have, records that were not taken yet.
func (m *merger) wake(s *source) {
	s.idle, s.silentSince = false, time.Time{}
	if s.holdsWatermark {
		_ = m.tracker.Lagging(s.index)
	}
}

// recheckIdle must be called after records have arrived and before they are taken. They may move the watermark past
// an idle source only if that was still empty after they were fetched; its consumer may just be slower to answer.
func (m *merger) recheckIdle(ctx context.Context) {
	for _, s := range m.sources {
		if s.idle && !s.probe(ctx) {
			m.wake(s)
		}
	}
}

// checkEmpty asks the broker about the sources that hold no records, and lets those that stay silent become idle.
func (m *merger) checkEmpty(ctx context.Context, interval time.Duration) {
	now := time.Now()
	var silent []*source
	for _, s := range m.sources {
		mayIdle := s.holdsWatermark && m.config.IdleAfter > 0
		awaited := !s.caughtUp() && now.Sub(s.heard) >= interval
		if len(s.records) > 0 || !mayIdle && !awaited {
			continue
		}
		if s.probe(ctx) && mayIdle {
			silent = append(silent, s)
		} else {
			m.wake(s)
		}
	}
	// Only now that every source with news is awake may the watermark move.
	for _, s := range silent {
		if s.silentSince.IsZero() {
			s.silentSince = now
		}
		s.idle = now.Sub(s.silentSince) >= m.config.IdleAfter
		_ = m.tracker.CaughtUp(s.index, now)
	}
}

// checkInterval is how often checkEmpty should be called.
func (m *merger) checkInterval() time.Duration {
	if m.config.IdleAfter == 0 {
		return time.Second
	}
	return min(max(m.config.IdleAfter/4, 10*time.Millisecond), time.Second)
}
