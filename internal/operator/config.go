package operator

import (
	"errors"
	"fmt"
	"math/bits"
	"time"

	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A Family is a set of shapes that one kind of operator serves.
type Family uint8

// The families. The zero Family is that of an unknown shape.
const (
	Grouping Family = iota + 1 // rows meet in shared spans
	Relative                   // a row meets all rows within a distance of it
	Picking                    // a left row meets one right row
)

// A Shape is what the code outside the operators needs to know of a [window.Shape].
type Shape struct {
	Family Family
	// Fixed says that spans do not depend on other events, so an event is late only once one of its spans has closed.
	Fixed bool
	// Many says that an event may have more than one span.
	Many bool
	// Anchored says that the span follows from the key's anchor.
	Anchored bool
	// Merges says that spans that overlap become one.
	Merges bool
	// Versioned says that right rows are a table's versions, which may come after the watermark.
	Versioned bool
	// Lookup says that right rows are a table's changes, whose times do not count, and that no left row is stored.
	Lookup bool
	pick   pick
}

// ShapeOf describes a shape. It is the one place that lists them all.
func ShapeOf(s window.Shape) Shape {
	switch s {
	case window.Buckets:
		return Shape{Family: Grouping, Fixed: true, Many: true}
	case window.PerKey:
		return Shape{Family: Grouping, Fixed: true, Anchored: true}
	case window.Merging:
		return Shape{Family: Grouping, Merges: true}
	case window.Relative:
		return Shape{Family: Relative}
	case window.Latest:
		return Shape{Family: Picking, pick: pickLatest}
	case window.Earliest:
		return Shape{Family: Picking, pick: pickEarliest}
	case window.Closest:
		return Shape{Family: Picking, pick: pickClosest}
	case window.Versions:
		return Shape{Family: Picking, pick: pickLatest, Versioned: true}
	case window.Current:
		return Shape{Family: Picking, Lookup: true}
	}
	return Shape{}
}

// A Config is a join's settings, checked, with what follows from them.
type Config struct {
	Shape
	Window     window.Window
	Filter     watermark.Filter
	Grace, Lag time.Duration
	History    time.Duration // of a table; Forever if it has no limit
	MaxRows    int
	// Exact says that a limit would make lazy clean-up show in verdicts. A host starts [Call.Exact] from it.
	Exact bool
	// Types are the user's types in a state: those of the rows that it holds, or that of a fold's accumulator.
	Types []Stored

	deletes func(Row) bool // the rule's

	// reach has, for each side of an Interval, the distances from a row to its span's Start and End.
	// It saves a call of the window for each row that is met or closed.
	reach    [2]struct{ start, end time.Duration }
	hasReach bool
	tumbles  bool          // the window is a Tumbling
	wait     time.Duration // of a Deadline, or else 0
}

// NewConfig checks a join's settings, and returns an error that names one at fault.
func NewConfig(w window.Window, f watermark.Filter, maxRows, maxKeys int) (*Config, error) {
	if err := errors.Join(w.Validate(), f.Validate()); err != nil {
		return nil, err
	}
	cfg := &Config{
		Shape: ShapeOf(w.Shape()), Window: w, Filter: f, Grace: f.Grace(), Lag: w.Lag(),
		History: window.Forever, MaxRows: maxRows, Exact: maxRows != 0 || maxKeys != 0,
	}
	if table, ok := w.(interface{ Retention() time.Duration }); ok && cfg.Versioned {
		cfg.History = table.Retention()
	}
	if i, ok := w.(window.Interval); ok && i.Upper < window.Forever && i.Lower > -window.Forever {
		cfg.reach[window.Left].start, cfg.reach[window.Left].end = i.Lower, i.Upper+1
		cfg.reach[window.Right].start, cfg.reach[window.Right].end = -i.Upper, -i.Lower+1
		cfg.hasReach = true
	}
	_, cfg.tumbles = w.(window.Tumbling)
	if d, ok := w.(window.Deadline); ok {
		cfg.wait = d.Wait
	}
	switch {
	case cfg.Family == 0:
		return nil, fmt.Errorf("the window's Shape is the unknown %v", w.Shape())
	case cfg.Lag < 0:
		return nil, fmt.Errorf("the window's Lag is %v, and must not be negative", cfg.Lag)
	case cfg.History <= 0:
		return nil, fmt.Errorf("the window's Retention is %v, and must be positive", cfg.History)
	case cfg.Grace < 0:
		return nil, fmt.Errorf("the filter's Grace is %v, and must not be negative", cfg.Grace)
	case maxRows < 0:
		return nil, fmt.Errorf("Options.MaxRows is %d, and must not be negative", maxRows)
	case maxKeys < 0:
		return nil, fmt.Errorf("Options.MaxKeys is %d, and must not be negative", maxKeys)
	}
	return cfg, nil
}

// isDelete reports whether a table's row ends its key.
func (cfg *Config) isDelete(row Row) bool { return cfg.deletes != nil && cfg.deletes(row) }

// overflows reports whether a key with so many rows must refuse more.
func (cfg *Config) overflows(rows, more int) bool { return cfg.MaxRows > 0 && more > cfg.MaxRows-rows }

// spanOf returns the span of a row under a relative or a picking shape.
func (cfg *Config) spanOf(c *Call, side window.Side, t window.Time) window.Span {
	if cfg.hasReach {
		reach := &cfg.reach[side&1]
		return window.Span{Start: t.Add(reach.start), End: t.Add(reach.end)}
	}
	spans := cfg.assign(c, window.Event{Side: side, Time: t})
	if len(spans) == 0 { // only the window of an earlier run can have accepted such a row
		return window.Span{Start: t, End: t}
	}
	return spans[0]
}

// assign returns spans that are valid until its next call. It returns none if there is no window.
func (cfg *Config) assign(c *Call, e window.Event) []window.Span {
	if cfg.Window == nil {
		return nil
	}
	c.scratch = cfg.Window.Assign(c.scratch[:0], e)
	return c.scratch
}

// closes returns the watermark at which the row at t, with the given span, closes.
func (cfg *Config) closes(c *Call, side window.Side, t window.Time, span window.Span) window.Time {
	due := span.End.Add(cfg.Grace)
	if span.End == window.Min { // End may have been clamped, and the sum must be clamped only once
		return min(due, cfg.spanOf(c, side, t.Add(cfg.Grace)).End)
	}
	return due
}

// lastDropped returns the time of the latest row of a side that is dropped by now, if there is a quick way to tell.
// There is for an Interval, away from the ends of time.
func (cfg *Config) lastDropped(c *Call, side window.Side, s slack, now window.Time) (t window.Time, ok bool) {
	const far = 1 << 60
	end := cfg.reach[side&1].end
	now &^= s.in(c)
	ok = cfg.hasReach && -far < end && end < far && cfg.Grace < far && -4*far < now && now < 4*far
	return now - window.Time(end+cfg.Grace), ok
}

// A slack is how much later than it closes a row may be dropped, if its closing gives no result. It is one less than a
// power of two. Such rows go at the next multiple of that power, so that one timer serves many of a key's rows.
type slack window.Time

// slackOf returns the slack of a side's rows. It is shorter than the time for which a row stays open.
func (cfg *Config) slackOf(side window.Side) slack {
	reach := cfg.spanOf(new(Call), side, 0).End
	if reach <= 1 {
		return 0
	}
	return 1<<(bits.Len64(uint64(reach))-1) - 1
}

// runnerSlack is the most slack on a Runner, about half a minute. With weeks of it, one call of Advance would have to
// go through nearly all keys, which takes long on a disk. Other hosts keep their whole slack, as their timers cost
// more.
const runnerSlack = 1<<35 - 1

// in returns the slack that a host uses.
func (s slack) in(c *Call) window.Time {
	switch {
	case c.Exact:
		return 0
	case c.ListsTimers:
		return window.Time(s)
	}
	return window.Time(s & runnerSlack)
}

// dropTime returns when a row that closes at due is dropped.
func (s slack) dropTime(c *Call, due window.Time) window.Time {
	late := s.in(c)
	if due > window.Max-late {
		return window.Max
	}
	return (due + late) &^ late
}
