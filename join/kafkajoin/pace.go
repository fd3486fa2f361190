package kafkajoin

import (
	"slices"

	"github.com/streamjoin/streamjoin/internal/feed"
	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/window"
)

// This file decides which of a task's sources is read next. It is the one whose watermark is lowest, so in a replay the
// topics move through time together. What a source gives ahead of the slowest partition of the whole group has to be
// held until that catches up, and so it is paused once that is too many bytes. The slowest is never paused, and nor
// is the topic for forwarding, so the statuses that end a pause always get through.

// A lump is some bytes that a source had given by the time that it reached a watermark.
type lump struct {
	Watermark window.Time
	Bytes     int64
}

const (
	lumpBytes = 32 << 10
	// recordOverhead is about what a join needs for a row, beside the row.
	recordOverhead = 100
	// replayLead is how many bytes a task reads ahead of a partition that has a backlog. That one is sure to follow,
	// so the wait is short, and the state of a replay does not grow with its length.
	replayLead = 4 << 20
)

// pace is what a task knows of how far it is ahead.
type pace struct {
	slowest holder // of the whole group
	full    bool   // the sources that are ahead of it are paused
	posted  int64  // the task's part in Worker.ahead
	// These count all that the task has read, for the size of a usual record.
	records, bytes int64
}

// pick returns the source to take a record from, or nil if the task must wait.
func (t *task) pick() (best *source) {
	for _, s := range t.inputSources {
		switch {
		case !s.ready() || t.paused(s):
		case s.first:
			return s
		case best == nil || s.Watermark <= best.Watermark: // of equals, a table's version comes before the stream's row
			best = s
		}
	}
	for _, s := range t.inputSources {
		if best != nil && s.Watermark <= best.Watermark && !s.ready() && s.backlog() && !s.failing && !s.first {
			return nil // its records are on their way
		}
	}
	return best
}

// paused reports whether a source must not give the next of its records.
func (t *task) paused(s *source) bool {
	if s.first || len(s.records) == 0 {
		return false
	}
	return t.gated && s.records[0].Offset >= s.allowed || t.full && s.Watermark > t.slowest.Watermark
}

// count notes the bytes of a record that a join has taken, or will.
func (t *task) count(s *source, bytes int) {
	size := int64(bytes + recordOverhead)
	t.records, t.bytes = t.records+1, t.bytes+size
	if s.first {
		return
	}
	if n := len(s.lumps); n == 0 || s.lumps[n-1].Bytes >= lumpBytes {
		s.lumps = append(s.lumps, lump{})
	}
	last := &s.lumps[len(s.lumps)-1]
	last.Watermark, last.Bytes, s.ahead = s.Watermark, last.Bytes+size, s.ahead+size
}

// reckon decides whether the sources that are ahead may go on. The edges have their watermarks.
func (t *task) reckon() {
	t.slowest = holder{Watermark: window.Max}
	for _, e := range t.edges {
		if e.From == nil && waits(e.To) {
			t.slowest = lower(t.slowest, e.holder)
		}
	}
	var ahead int64
	for _, s := range t.inputSources {
		for len(s.lumps) > 0 && s.lumps[0].Watermark <= t.slowest.Watermark {
			s.lumps, s.ahead = s.lumps[1:], s.ahead-s.lumps[0].Bytes
		}
		ahead += s.ahead
	}
	// A fold, or a row that is done with at once, holds less than was read.
	held := t.held()
	for n, s := range t.statuses {
		if n != int(t.partition) {
			held += s.Held
		}
	}
	holding := min(ahead, t.bytesOf(held))
	inWorker := t.ahead.Add(holding - t.posted)
	t.posted = holding
	t.full = t.slowest.Backlog && ahead > replayLead || inWorker > t.config.MaxHeld && holding > 0
}

// bytesOf returns about how much memory so many rows take.
func (p *pace) bytesOf(rows int64) int64 { return (p.bytes + recordOverhead) / (p.records + 1) * rows }

// waits reports whether the events of a stage wait for a watermark, there or in a later stage.
func waits(s *stage.Stage) bool {
	return !s.Lookup || slices.ContainsFunc(s.Out, func(e *stage.Edge) bool { return e.To != nil && waits(e.To) })
}

// held returns the number of rows and accumulators that wait for a watermark in the task.
func (t *task) held() (n int64) {
	for i, s := range t.graph.Stages {
		if !s.Lookup {
			stats := t.runners[i].Stats()
			n += int64(max(stats.Rows, stats.Keys))
		}
	}
	return n
}

// ownLead returns the lead of the task's own sources.
func (t *task) ownLead() feed.Lead {
	lead := feed.NoLead()
	for _, s := range t.inputSources {
		if s.awaited {
			lead.Add(&s.Progress, !s.Idle())
		}
	}
	return lead
}

// lead returns what idle sources may follow.
func (t *task) lead() feed.Lead {
	lead := t.ownLead()
	for n, s := range t.statuses {
		if n != int(t.partition) {
			lead.Merge(s.Lead)
		}
	}
	return lead
}
