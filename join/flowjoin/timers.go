package flowjoin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// maxNewTimers is how many timers one batch may set. Each is a row in the batch's transaction, and YTsaurus limits
// those.
const maxNewTimers = 100_000

// A timer is one that the join has asked for, with the event that led to it.
type timer struct {
	watermark.Timer
	parent *input
}

// needed returns those of one key's timers that Flow must set, because Flow allows few and can delete none. It reuses
// the slice.
//
// Leaving a timer out is safe when a later one is kept, because a timer closes all of its key that is due by then. It
// is done only where no result comes later for it.
func (t timing) needed(asked []timer) []timer {
	slices.SortFunc(asked, func(a, b timer) int { return cmp.Compare(a.At, b.At) })
	kept := asked[:0]
	for i, this := range asked {
		last, hasNext := len(kept)-1, i+1 < len(asked)
		switch {
		case hasNext && t.shape == window.Merging && eventTime(asked[i+1].parent.seconds) < this.At.Sub(t.grace):
			// The next timer's event lies before the end of this timer's session, so it has extended that session.
		case hasNext && t.shape == window.Buckets && this.Hold == window.Max && !t.limitedRows:
			// The timer holds back no result, so it would only drop the rows of a bucket. The bucket can stay
			// stored for longer, because any event for it is late. But its rows would count against MaxRows.
		case last >= 0 && roundUp(kept[last].At) == roundUp(this.At):
			kept[last].Hold = min(kept[last].Hold, this.Hold)
		default:
			kept = append(kept, this)
		}
	}
	return kept
}

// tooManyTimers returns the error for a batch of messages that has set more timers than Flow can commit.
func (t timing) tooManyTimers(total int64, inputs []input) error {
	// The size that the error names must fit any batch, so it allows for each event being the first of its key.
	// Such an event sets a timer for each second in which one of its buckets ends.
	perEvent := 1
	var spans []window.Span
	for i := range inputs {
		perEvent = max(perEvent, inputs[i].timers)
		if t.shape == window.Buckets {
			spans = t.window.Assign(spans[:0], window.Event{Time: eventTime(inputs[i].seconds)})
			seconds := map[uint64]bool{}
			for _, s := range spans {
				seconds[roundUp(s.End.Add(t.grace))] = true
			}
			perEvent = max(perEvent, len(seconds))
		}
	}
	advice := fmt.Sprintf("in the dynamic spec, set max_rows_per_batch to %d or less", maxNewTimers/perEvent)
	if perEvent > maxNewTimers {
		advice = "no max_rows_per_batch fits, so choose a window that gives an event fewer spans"
	}
	return fmt.Errorf("a batch of %d messages would set %d timers, and Flow can commit %d; "+
		"one message sets up to %d: %s", len(inputs), total, maxNewTimers, perEvent, advice)
}
