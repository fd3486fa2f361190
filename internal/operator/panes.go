package operator

import (
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// A pane is an open span with a content: an accumulator, or a tally. It is an item in a Line, where panes lie at the
// Ends of their spans, which is the order in which they close. The content follows it in memory.
type pane struct{ end, start window.Time }

// A paneValue is the value of a pane's item.
type paneValue[C any] struct {
	_       [0]func() // spares the compiler a function that compares them
	Start   window.Time
	Content C
}

func paneOf(item *timeline.Item) *pane { return (*pane)(unsafe.Pointer(item)) }

func (p *pane) span() window.Span       { return window.Span{Start: p.start, End: p.end} }
func (p *pane) content() timeline.Value { return unsafe.Add(unsafe.Pointer(p), unsafe.Sizeof(*p)) }

// afterTimes returns the rest of a value that begins with n times.
func afterTimes(v timeline.Value, n uintptr) timeline.Value {
	return unsafe.Add(v, n*unsafe.Sizeof(window.Time(0)))
}

func paneCodec(content timeline.Codec) timeline.Codec {
	c := timeline.Codec{
		Put: func(w *wire.Writer, v timeline.Value) {
			w.Int(int64(*(*window.Time)(v)))
			content.Put(w, afterTimes(v, 1))
		},
		Get: func(r *wire.Reader, v timeline.Value) {
			*(*window.Time)(v) = window.Time(r.Int())
			content.Get(r, afterTimes(v, 1))
		},
	}
	if content.Heap != nil {
		c.Heap = func(v timeline.Value) int { return content.Heap(afterTimes(v, 1)) }
	}
	return c
}

// panes is a Line of panes, with its type.
type panes struct {
	line *timeline.Line
	typ  *timeline.Type
}

// A merger makes the earlier of two panes' contents that of both.
type merger = func(earlier, later timeline.Value)

// open returns the pane that takes an event's span, for the caller to change its content. It asks for a timer if the
// pane is new or now ends later. reports says that closing it can give results.
func (ps panes) open(cfg *Config, c *Call, span window.Span, merge merger, reports bool) *pane {
	oldEnd := window.Min
	if cfg.Merges {
		span, oldEnd = ps.takeOverlapping(c, span, merge)
	} else if found := ps.find(span, timeline.Changed); found != nil {
		return found
	}
	if span.End != oldEnd {
		cfg.wakeFor(c, span, reports)
	}
	item := ps.line.Insert(ps.typ, span.End, false)
	if oldEnd != window.Min {
		ps.typ.Set(item.Value(), c.merged.Value())
		ps.typ.Clear(c.merged)
	}
	paneOf(item).start = span.Start
	return paneOf(item)
}

// find returns a span's pane, or nil. use is timeline.Changed if the caller will change it.
func (ps panes) find(span window.Span, use timeline.Step) (found *pane) {
	ps.line.Walk(ps.typ, span.End, span.End, func(item *timeline.Item, _ bool) timeline.Step {
		if paneOf(item).start != span.Start {
			return timeline.Next
		}
		found = paneOf(item)
		return use | timeline.Stop
	})
	return found
}

// takeOverlapping removes the sessions that overlap an event's span, and merges their contents into c.merged. It
// returns the span that they make with the event's, and the End of the last of them, or Min if there is none.
func (ps panes) takeOverlapping(c *Call, event window.Span, merge merger) (span window.Span, lastEnd window.Time) {
	if c.merged == nil {
		c.merged = ps.typ.New()
	}
	span, lastEnd = event, window.Min
	// Sessions do not overlap, so they are in order of Start too. One that has closed ends by the event's time.
	ps.line.Walk(ps.typ, event.Start.Add(1), window.Max, func(item *timeline.Item, _ bool) timeline.Step {
		p := paneOf(item)
		if p.start >= event.End {
			return timeline.Stop
		}
		if lastEnd == window.Min {
			ps.typ.Set(c.merged.Value(), item.Value())
		} else {
			merge(paneOf(c.merged).content(), p.content())
		}
		span, lastEnd = window.Span{Start: min(span.Start, p.start), End: max(span.End, p.end)}, p.end
		return timeline.Remove
	})
	return span, lastEnd
}

// resultTime returns the time of the results of a span under a grouping shape.
func (cfg *Config) resultTime(c *Call, span window.Span) window.Time {
	if cfg.Anchored {
		return c.Anchor
	}
	return span.End - 1 // the span holds an event, so End > Min
}

// wakeFor asks for the timer that closes a span.
func (cfg *Config) wakeFor(c *Call, span window.Span, reports bool) {
	hold := window.Max
	if reports {
		hold = cfg.resultTime(c, span)
	}
	c.wake(span.End.Add(cfg.Grace), hold)
}
