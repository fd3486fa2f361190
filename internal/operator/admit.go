package operator

import (
	"fmt"

	"github.com/streamjoin/streamjoin/internal/verdict"
	"github.com/streamjoin/streamjoin/window"
)

// A gate is what follows for a join from the watermark.
type gate struct {
	watermark window.Time
	// frontier is the watermark less the grace. Spans that end by then are closed.
	frontier window.Time
	admits   window.Span // the filter's answer, if asked is set
	asked    bool
	// openFrom, under an anchored shape, is the anchor before which all keys had closed in an earlier run.
	openFrom window.Time
	// usual is the times that the filter admits, and that are not before the frontier. It is empty until asked is set.
	usual window.Span
}

// SetWatermark must be called before the first event, and whenever the watermark has changed. What had closed
// in an earlier run stays closed, even if the grace or the wait for a deadline has grown since.
func (c *Call) SetWatermark(cfg *Config, w window.Time, earlier Closed) {
	c.gate = gate{watermark: w, frontier: max(w.Sub(cfg.Grace), earlier.Frontier), openFrom: earlier.OpenFrom}
}

// Closed says how far a join has closed.
type Closed struct {
	Frontier window.Time // spans that end by this time have closed
	OpenFrom window.Time // under an anchored shape, so have the keys whose anchors are before this
}

// NothingClosed returns the Closed of a new join.
func NothingClosed() Closed { return Closed{window.Min, window.Min} }

// Closed returns how far the join has closed by a watermark.
func (cfg *Config) Closed(w window.Time, earlier Closed) Closed {
	closed := Closed{max(w.Sub(cfg.Grace), earlier.Frontier), earlier.OpenFrom}
	switch {
	case cfg.wait > 0:
		closed.OpenFrom = max(closed.OpenFrom, closed.Frontier.Sub(cfg.wait-1))
	case cfg.Anchored && cfg.Lag != window.Forever: // a span ends at most Lag + 1 after its anchor
		closed.OpenFrom = max(closed.OpenFrom, closed.Frontier.Sub(cfg.Lag))
	}
	return closed
}

// Watermark returns the watermark.
func (c *Call) Watermark() window.Time { return c.watermark }

// Frontier returns the time by which spans must end to be closed.
func (c *Call) Frontier() window.Time { return c.frontier }

// Admit judges an event by its time, and leaves that and its spans in c for the operator. c.Anchor must be set.
// An error means that the window has broken its contract.
func (cfg *Config) Admit(c *Call, side window.Side, t window.Time) (verdict.Verdict, error) {
	if !c.usual.Contains(t) || len(c.Spans) != 1 {
		return cfg.admitAny(c, side, t)
	}
	// For the commonest windows, the span of a usual event takes no call.
	c.Time = t
	span := &c.Spans[0]
	switch {
	case cfg.hasReach:
		reach := &cfg.reach[side&1]
		span.Start, span.End = t.Add(reach.start), t.Add(reach.end)
	case cfg.tumbles && span.Contains(t):
	case cfg.tumbles && c.otherBucket.Contains(t):
		*span, c.otherBucket = c.otherBucket, *span
	case cfg.wait > 0 && t < c.Anchor.Add(cfg.wait) && c.Anchor >= c.openFrom:
		span.End = c.Anchor.Add(cfg.wait)
	case cfg.Lookup: // all its events have the same span
	default:
		c.otherBucket = *span
		return cfg.admitAny(c, side, t)
	}
	return verdict.Accepted, nil
}

func (cfg *Config) admitAny(c *Call, side window.Side, t window.Time) (verdict.Verdict, error) {
	if cfg.Lookup && side == window.Right {
		if c.watermark == window.Max {
			return verdict.Late, nil
		}
		c.Time = t
		return verdict.Accepted, nil
	}
	if !c.asked {
		c.admits, c.asked = cfg.Filter.Admits(c.watermark), true
		c.usual = window.Span{Start: max(c.admits.Start, c.frontier, window.Min+1), End: c.admits.End}
		if c.watermark == window.Max {
			c.usual = window.Span{}
		}
	}
	earliest, frontier := c.admits.Start, c.frontier
	if cfg.Versioned && side == window.Right { // the table's history takes the place of both tests for lateness
		earliest, frontier = cfg.oldestVersion(c.frontier), window.Min
	}
	switch {
	case t == window.Min || t == window.Max:
		return verdict.Outside, nil
	case t >= c.admits.End:
		return verdict.Future, nil
	case t < earliest || c.watermark == window.Max:
		return verdict.Late, nil
	}
	c.Time = t
	c.Spans = cfg.Window.Assign(c.Spans[:0], window.Event{Side: side, Time: t, Anchor: c.Anchor})
	if len(c.Spans) == 1 && t >= frontier && c.Spans[0].Contains(t) && c.Anchor >= c.openFrom {
		return verdict.Accepted, nil
	}
	return cfg.judge(c, t, frontier)
}

// oldestVersion returns the earliest time that a table's version may have.
func (cfg *Config) oldestVersion(frontier window.Time) window.Time {
	if cfg.History == window.Forever {
		return window.Min
	}
	return frontier.Sub(cfg.History)
}

// judge is the join's own test of an event, which no filter can waive: it must not contradict a result.
func (cfg *Config) judge(c *Call, t, frontier window.Time) (verdict.Verdict, error) {
	spans := c.Spans
	switch {
	case !cfg.Fixed && t < frontier:
		return verdict.Late, nil
	case len(spans) == 0:
		return verdict.Outside, nil
	case len(spans) > 1 && !cfg.Many:
		return 0, fmt.Errorf("join: %T gave %d spans for %v, and its shape %v allows one",
			cfg.Window, len(spans), t, cfg.Window.Shape())
	case cfg.Family != Grouping:
		return verdict.Accepted, nil
	}
	for _, span := range spans {
		switch inside := span.Contains(t); {
		case !inside && cfg.Anchored:
			return verdict.Outside, nil
		case !inside:
			return 0, fmt.Errorf("join: %T gave %v the span %v, which does not contain it", cfg.Window, t, span)
		case span.End <= frontier || cfg.Anchored && c.Anchor < c.openFrom:
			return verdict.Late, nil
		}
	}
	return verdict.Accepted, nil
}
