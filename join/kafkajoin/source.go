package kafkajoin

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/feed"
	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/window"
)

// A source is one partition that a task reads: of an input topic, or its own of the topic for forwarding.
type source struct {
	*inputTopic
	feed.Progress
	partition int32
	committed inputMark

	records []*kgo.Record // fetched and not yet taken
	bytes   int           // of their values
	next    int64         // the offset after all that was taken
	within  int           // how many bytes of a forwarded record at next have been taken
	fetched int64         // the offset after all that was fetched
	// stable is the offset of the first open transaction, or else end. Both are as the broker last said.
	stable, end int64
	heard       time.Time // when it did so
	complete    time.Time // when it was last fetched to its end, or else when reading began
	route
	preview

	allowed int64 // the tables are up to date for the records before this offset: see gate.go
	// loaded says that a table has been read to its end, and loadedTo is its watermark when it last was.
	loaded   bool
	loadedTo window.Time
	// lumps are what it has given ahead of the slowest source, and ahead is their sum: see pace.go.
	lumps []lump
	ahead int64
}

func newSource(topic *inputTopic, start inputMark) *source {
	s := &source{
		inputTopic: topic, partition: start.Partition, committed: start, loadedTo: window.Min, complete: start.CaughtUp,
		next: start.Offset, within: start.Within, fetched: start.Offset, route: route{leader: noLeader},
	}
	s.Timing = topic.timing
	s.Start(feed.Times{Latest: start.Latest})
	s.lumps, s.ahead = []lump{{s.Watermark, start.Ahead}}, start.Ahead
	return s
}

// mark returns what a commit stores of the source.
func (s *source) mark() inputMark {
	m := s.committed
	m.Offset, m.Within, m.Latest, m.Ahead = s.next, s.within, s.Latest, s.ahead
	if s.caughtUp() {
		m.CaughtUp = s.heard
	}
	return m
}

func (s *source) moved() bool { return s.next != s.committed.Offset || s.within != s.committed.Within }

// backlog reports whether the broker has, or may have, records that were not fetched yet.
func (s *source) backlog() bool { return s.heard.IsZero() || s.fetched < s.stable }

// caughtUp reports whether there is nothing to read, as far as is known.
func (s *source) caughtUp() bool { return len(s.records) == 0 && !s.backlog() }

// pop passes the first record at hand.
func (s *source) pop() {
	s.next, s.within, s.bytes = s.records[0].Offset+1, 0, s.bytes-len(s.records[0].Value)
	s.records[0] = nil // or its batch would stay in memory until the next fetch
	if s.records = s.records[1:]; len(s.records) == 0 {
		s.records, s.next = nil, s.fetched // the offsets between hold nothing that a reader gets
	}
}

// noWait is the watermark of a table that its join does not wait for. Max would say that it has ended.
const noWait = window.Max - 1

// watermarkFor returns the source's part in the watermark of an edge that reads it.
func (s *source) watermarkFor(e *stage.Edge) window.Time {
	if s.first && s.caughtUp() {
		s.loaded, s.loadedTo = true, s.Watermark
	}
	switch {
	case e.Side == window.Right && e.To.FollowsLeft && (e.To.Lookup || s.loaded || s.caughtUp()):
		return noWait
	case s.first: // a later record of the backlog may be a version of any time
		return s.loadedTo
	}
	return s.Watermark
}
