package engine

import (
	"time"

	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/window"
)

// A resultBound turns a join's watermark into the watermark of its results, as tightly as the rule allows.
// It is for one goroutine at a time.
type resultBound struct {
	window     window.Window
	grace, lag time.Duration
	// opposite has the opposite of each side whose rows a Relative window reports at their own time.
	opposite []window.Side
	spans    []window.Span // scratch
}

func newResultBound(cfg *operator.Config, rule operator.Kind) *resultBound {
	b := &resultBound{window: cfg.Window, grace: cfg.Grace}
	switch {
	case cfg.Family == operator.Grouping && !cfg.Anchored:
		// A result has the last time of a span that was still open, so it is never before the frontier.
	case cfg.Family == operator.Relative:
		// A pair has the time of its later row, which is no earlier than the event that completes it.
		if rule.ReportsAlone(window.Left) || rule == operator.Semi {
			b.opposite = append(b.opposite, window.Right)
		}
		if rule.ReportsAlone(window.Right) {
			b.opposite = append(b.opposite, window.Left)
		}
	default:
		b.lag = cfg.Lag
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
