package join

import (
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// A resultBound turns a join's watermark into the watermark of its results, as tightly as the rule allows.
// It is for one goroutine at a time.
type resultBound struct {
	window     Window
	grace, lag time.Duration
	// opposite has the opposite of each side whose rows a Relative window reports at their own time.
	opposite []window.Side
	spans    []window.Span // scratch
}

func newResultBound(info Info) *resultBound {
	b := &resultBound{window: info.Window, grace: info.Options.Filter.Grace()}
	switch info.Window.Shape() {
	case window.Buckets, window.Merging:
		// A result has the last time of a span that was still open, so it is never before the frontier.
	case window.Relative:
		// A pair has the time of its later row, which is no earlier than the event that completes it.
		b.opposite = map[string][]window.Side{
			"left outer": {window.Right}, "semi": {window.Right}, "anti": {window.Right},
			"right outer": {window.Left}, "full outer": {window.Left, window.Right},
		}[info.Rule]
	default:
		b.lag = info.Window.Lag()
	}
	return b
}

// at returns the time that no result is before, once those of the given watermark are out.
func (b *resultBound) at(watermark window.Time) window.Time {
	if watermark == window.Max {
		return window.Max
	}
	frontier := watermark.Sub(b.grace) // no event that is accepted from now on is earlier
	bound := frontier.Sub(b.lag)
	for _, side := range b.opposite {
		// A row is still open only if an event at or after the frontier can meet it. Spans are symmetric and
		// their bounds never fall, so the row is no earlier than the start of the frontier's own span.
		b.spans = b.window.Assign(b.spans[:0], window.Event{Side: side, Time: frontier})
		for _, span := range b.spans {
			bound = min(bound, span.Start)
		}
	}
	return bound
}

// lowestOf returns the lowest of some watermarks.
func lowestOf(watermarks []func() window.Time) window.Time {
	lowest := window.Max
	for _, watermark := range watermarks {
		lowest = min(lowest, watermark())
	}
	return lowest
}
