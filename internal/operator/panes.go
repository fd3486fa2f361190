package operator

import (
	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// A pane is an open span with a content C. Panes lie in a Line at the Ends of their spans, which is the order in which they close.
type pane[C any] struct {
	start   window.Time
	content C
}

func spanOfPane[C any](p *timeline.Item[pane[C]]) window.Span {
	return window.Span{Start: p.Value.start, End: p.At}
}

func paneCodec[C any](content *timeline.Codec[C]) *timeline.Codec[pane[C]] {
	c := &timeline.Codec[pane[C]]{
		Put: func(w *wire.Writer, p *pane[C]) {
			w.Int(int64(p.start))
			content.Put(w, &p.content)
		},
		Get: func(r *wire.Reader, p *pane[C]) {
			p.start = window.Time(r.Int())
			content.Get(r, &p.content)
		},
	}
	if content.Heap != nil {
		c.Heap = func(p *pane[C]) int { return content.Heap(&p.content) }
	}
	return c
}

// openPane returns the content of the pane that takes an event's span, for the caller to change, and the span of that pane.
// It asks for a timer if the pane is new or now ends later. reports says that closing it can give results.
func openPane[C any](cfg *Config, c *Context, panes *timeline.Line[pane[C]], span window.Span, merge func(earlier, later C) C, reports bool) (*C, window.Span) {
	var content C
	oldEnd := window.Min
	if cfg.Merges {
		content, span, oldEnd = takeOverlapping(panes, span, merge)
	} else if found := findPane(panes, span, timeline.Changed); found != nil {
		return found, span
	}
	if span.End != oldEnd {
		cfg.wakeFor(c, span, reports)
	}
	p := panes.Insert(span.End, false)
	p.start, p.content = span.Start, content
	return &p.content, span
}

// findPane returns the content of a span's pane, or nil. use is timeline.Changed if the caller will change it.
func findPane[C any](panes *timeline.Line[pane[C]], span window.Span, use timeline.Step) (found *C) {
	panes.Walk(span.End, span.End, func(p *timeline.Item[pane[C]], _ bool) timeline.Step {
		if p.Value.start != span.Start {
			return timeline.Next
		}
		found = &p.Value.content
		return use | timeline.Stop
	})
	return found
}

// takeOverlapping removes the sessions that overlap an event's span. It returns their merged content,
// the span that they make with the event's, and the End of the last of them, or Min if there is none.
func takeOverlapping[C any](panes *timeline.Line[pane[C]], event window.Span, merge func(earlier, later C) C) (merged C, span window.Span, lastEnd window.Time) {
	span, lastEnd = event, window.Min
	// Sessions do not overlap, so they are in order of Start too. One that has closed ends by the event's time.
	panes.Walk(event.Start.Add(1), window.Max, func(p *timeline.Item[pane[C]], _ bool) timeline.Step {
		if p.Value.start >= event.End {
			return timeline.Stop
		}
		if lastEnd == window.Min {
			merged = p.Value.content
		} else {
			merged = merge(merged, p.Value.content)
		}
		span, lastEnd = window.Span{Start: min(span.Start, p.Value.start), End: max(span.End, p.At)}, p.At
		return timeline.Remove
	})
	return merged, span, lastEnd
}

// resultTime returns the time of the results of a span under a grouping shape.
func (cfg *Config) resultTime(c *Context, span window.Span) window.Time {
	if cfg.Anchored {
		return c.Anchor
	}
	return span.End - 1 // the span holds an event, so End > Min
}

// wakeFor asks for the timer that closes a span.
func (cfg *Config) wakeFor(c *Context, span window.Span, reports bool) {
	hold := window.Max
	if reports {
		hold = cfg.resultTime(c, span)
	}
	c.wake(span.End.Add(cfg.Grace), hold)
}
