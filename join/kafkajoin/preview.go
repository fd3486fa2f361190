package kafkajoin

import (
	"errors"

	"github.com/streamjoin/streamjoin/internal/feed"
	"github.com/streamjoin/streamjoin/window"
)

// A preview is a source's next few records, decoded. A record moves the watermark only as far as most of those agree.
type preview struct {
	slots           []slots                  // for each of the topic's readers
	times           [previewSize]window.Time // of each record, or Min if it has none that counts
	head, previewed int                      // the slot of the first record, and the number of records
}

// previewSize has room for a record and those that vote on it.
const previewSize = 2 * feed.Votes

// slots are the records of a preview as one input has read them.
type slots struct {
	*feed.Batch
	errs [previewSize]error
}

func newSlots(in *input) slots {
	b := feed.NewBatch(in.edges[0].Input, previewSize)
	b.Times = b.Times[:previewSize]
	return slots{Batch: b}
}

// ready reports whether the source has a record, and those after it that vote, as far as the log has any.
func (s *source) ready() bool {
	return len(s.records) > feed.Votes || len(s.records) > 0 && (!s.ordered || !s.backlog())
}

// decodeAhead fills a source's preview.
func (t *task) decodeAhead(s *source) {
	for ; s.previewed < min(len(s.records), 1+feed.Votes); s.previewed++ {
		slot, latest := (s.head+s.previewed)%previewSize, window.Min
		for i, reader := range s.readers {
			in, into := t.readers[reader], &s.slots[i]
			at, err := in.read(s.records[s.previewed], into.Key(slot), into.Row(slot))
			into.Times[slot], into.errs[slot] = at, err
			timed := in.timed && (err == nil && !feed.Timeless(into.Event(slot), in.edges) || errors.Is(err, ErrSkip))
			if timed && at != window.Max && !s.Beyond(at, s.maxAhead) {
				latest = max(latest, at)
			}
		}
		s.times[slot] = latest
	}
}

func (p *preview) timeOf(record int) window.Time { return p.times[(p.head+record)%previewSize] }

// observe moves the source's watermark for its first record.
func (s *source) observe(readers []*input) {
	at := s.timeOf(0)
	for _, reader := range s.readers {
		if !feed.Counts(at, readers[reader].edges) {
			return
		}
	}
	next := make([]window.Time, 0, feed.Votes)
	for i := 1; i < s.previewed && at > s.Latest && s.ordered; i++ {
		if t := s.timeOf(i); t != window.Min {
			next = append(next, t)
		}
	}
	s.ObserveInLog(at, next)
}
