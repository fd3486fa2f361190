// Package feed decides which source is read next, and what its watermark is. A watermark that runs ahead gives false
// results, and one that waits gives only slow ones. So when in doubt a source waits.
//
//   - progress.go: how far in time one source has come, for Run and for Kafka.
//   - batch.go: the events at hand, and giving them to a source's edges, for both too.
//   - source.go: reading slices, iterators and channels.
//   - loop.go: the turns of a Run. tables.go has what they do for a table.
//   - position.go: what a Run stores of its sources. storable.go keeps out the events that could not be stored.
package feed

import (
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/internal/silence"
	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/window"
)

// A Progress is how far in event time one source has come, such as a channel or a partition of a topic.
//
// An event is joined at its own time, but one event cannot take the watermark ahead. It counts only as far as the clock
// stood when it was read. In a log or a file, it also counts only as far as most of the next few events agree. A
// channel or an iterator may have none for long, so there only an event that is past the clock is pending until they
// have come.
type Progress struct {
	stage.Timing
	// Watermark follows from Latest or, while the source is idle, from the other sources. It is Max at the end.
	Watermark window.Time
	Times

	clock    window.Time // as it was last read
	silence  silence.Watch
	caughtUp bool // in the sense of OnceCaughtUp
}

// Times is the part of a Progress that is stored.
type Times struct {
	Latest window.Time `yson:"latest"` // of the times that are believed
	// Pending has the times from the first that is pending on, in the order of reading.
	Pending []window.Time `yson:"pending"`
}

// Votes is how many of the next events are asked about one.
const Votes = 8

// Start readies p, whose Timing is set, to go on from stored times.
func (p *Progress) Start(from Times) {
	p.Times, p.clock = Times{from.Latest, slices.Clone(from.Pending)}, window.Min
	p.Watermark, p.caughtUp = p.Own(), !p.MustCatchUp
}

// Stored returns a copy of the times.
func (p *Progress) Stored() Times { return Times{p.Latest, slices.Clone(p.Pending)} }

// Own returns the watermark that the source's own events allow.
func (p *Progress) Own() window.Time { return p.Latest.Sub(p.Disorder) }

// Heard reports whether the source has ever given an event with a time.
func (p *Progress) Heard() bool { return p.Latest != window.Min || len(p.Pending) > 0 }

// Beyond reports whether a time is more than d past the clock. Max is not, as it is no time at all.
func (p *Progress) Beyond(t window.Time, d time.Duration) bool {
	if t <= p.clock || t == window.Max {
		return false
	}
	p.clock = window.At(time.Now())
	return t > p.clock.Add(d)
}

// Observe notes the time of an event, which is neither Min nor Max.
func (p *Progress) Observe(t window.Time) {
	capped := p.read(t)
	if capped == t {
		p.believe(t)
	}
	p.postpone(capped)
}

// ObserveInFile is Observe for a source that never waits for its next events, so that every time can wait for them.
func (p *Progress) ObserveInFile(t window.Time) { p.postpone(p.read(t)) }

// postpone makes a time pending, unless it can neither raise the watermark nor vote.
func (p *Progress) postpone(t window.Time) {
	if t > p.Latest || len(p.Pending) > 0 {
		p.Pending = append(p.Pending, t)
		p.settle(Votes)
	}
}

// ObserveInLog is Observe for an event of a log, in which the next events with a time, at most Votes, have these.
func (p *Progress) ObserveInLog(t window.Time, next []window.Time) {
	if t = p.read(t); t > p.Latest {
		p.believe(agreed(t, next, p.Disorder))
	}
}

// read returns the time of an event that is being read, or the clock's if that is earlier.
func (p *Progress) read(t window.Time) window.Time {
	if t > p.clock || p.MustCatchUp {
		p.clock = window.At(time.Now())
	}
	p.caughtUp = !p.MustCatchUp || max(t, p.Latest) >= p.clock.Sub(p.Within)
	return min(t, p.clock)
}

func (p *Progress) believe(t window.Time) {
	if t > p.Latest {
		p.Latest, p.Watermark = t, t.Sub(p.Disorder)
	}
}

// settle decides on each pending time that is followed by at least so many others.
func (p *Progress) settle(needed int) {
	done := 0
	for ; done < len(p.Pending); done++ {
		t, next := p.Pending[done], p.Pending[done+1:]
		if t <= p.Latest {
			continue
		}
		if len(next) < needed {
			break
		}
		p.believe(agreed(t, next[:min(len(next), Votes)], p.Disorder))
	}
	p.Pending = p.Pending[:copy(p.Pending, p.Pending[done:])]
}

// agreed returns how far a time can be believed. If the source keeps its promise, none of the next events is more than
// the disorder behind it. A few that are, are late. If most of them are, the time is a stray, and makes none late.
func agreed(t window.Time, next []window.Time, disorder time.Duration) window.Time {
	behind, limit := 0, t.Sub(disorder)
	for _, n := range next {
		if n < limit {
			behind++
		}
	}
	if 2*behind <= len(next) {
		return t
	}
	return slices.Min(next).Add(disorder)
}

// Wake notes that the source has, or may have, events that were not taken yet.
func (p *Progress) Wake() {
	if p.silence.Idle() {
		p.Watermark = p.Own()
	}
	p.silence.Break()
}

// Empty notes that the source had nothing to read at the time now, and reports whether it is idle.
//
// Call it only once some source of the job has been heard. The silence before a job's first event says nothing: its
// producers may not have started, and may begin with a backlog.
func (p *Progress) Empty(now time.Time) bool {
	if !p.caughtUp {
		return p.silence.Empty(now, 0)
	}
	return p.silence.Empty(now, p.IdleAfter)
}

// Idle reports whether the watermark goes on without the source.
func (p *Progress) Idle() bool { return p.silence.Idle() }

// SilentFor returns how long the source has been silent.
func (p *Progress) SilentFor(now time.Time) time.Duration { return p.silence.For(now) }

// Follow raises the watermark of an idle source to the lead, which must have been taken before the source was last
// found empty. So nothing that was sent by then is late.
func (p *Progress) Follow(lead window.Time) { p.Watermark = max(p.Watermark, lead) }

// FollowClock raises the watermark of an idle source as an event at the time now would.
func (p *Progress) FollowClock(now time.Time) {
	p.Latest = max(p.Latest, window.At(now))
	p.Watermark = max(p.Watermark, p.Own())
}

// A Lead is what idle sources follow: the watermark of the slowest active source or, if there is none, the highest
// that any source has reached by itself.
type Lead struct {
	Slowest window.Time `json:"slowest"`
	Highest window.Time `json:"highest"`
}

// NoLead returns the Lead of no sources.
func NoLead() Lead { return Lead{window.Max, window.Min} }

// Add counts a source.
func (l *Lead) Add(p *Progress, active bool) {
	l.Highest = max(l.Highest, p.Own())
	if active {
		l.Slowest = min(l.Slowest, p.Own())
	}
}

// Merge counts the sources of another Lead.
func (l *Lead) Merge(other Lead) {
	l.Slowest, l.Highest = min(l.Slowest, other.Slowest), max(l.Highest, other.Highest)
}

// Watermark returns the watermark to follow.
func (l Lead) Watermark() window.Time { return min(l.Slowest, l.Highest) }
