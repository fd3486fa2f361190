package operator

import (
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// A row that has no partner yet gives no result when it comes, and under Interval and Tumbling it changes nothing in
// its key's other rows. So a host that knows that no row of the other side is in the event's span may store the row
// loose, without the key's state. It adds the row to the state before it next uses that, or drops it when it is due.

// Loosens reports whether rows may be stored loose. A limit rules that out, as each event needs an exact count.
func Loosens(op Operator) bool {
	switch o := op.(type) {
	case *relative:
		return !o.Exact
	case *groups:
		return !o.Exact && o.tumbles
	}
	return false
}

// LooseUntil returns when the row of the event in c is due if it meets no partner, and whether it then goes without a
// result. It returns false if the row cannot be stored loose. The operator must be one that [Loosens].
func LooseUntil(op Operator, c *Call, side window.Side) (due window.Time, silent, ok bool) {
	span := c.Spans[0]
	if o, isRelative := op.(*relative); isRelative {
		me, closes := o.of(side), o.closes(c, side, c.Time, span)
		return me.slack.dropTime(c, closes), !me.alone, closes > c.watermark
	}
	o := op.(*groups)
	due = span.End.Add(o.Grace)
	// A bucket that is cut off by an end of time is off the grid, so where its rows lie depends on the key's others.
	return due, !o.reports, due > c.watermark && span.Start != window.Min && span.End != window.Max
}

// EncodeLoose writes the row of the event in c.
func EncodeLoose(op Operator, w *wire.Writer, c *Call, side window.Side, row Row) {
	w.Bool(side == window.Right)
	w.Int(int64(c.Time))
	switch o := op.(type) {
	case *relative:
		o.of(side).rows.Put(w, row)
	case *groups: // the row keeps its span even if the window changes
		w.Int(int64(c.Spans[0].End))
		w.Uint(length(c.Spans[0]))
		o.of(side).rows.Put(w, row)
	}
}

// AddLoose reads what EncodeLoose wrote into a state, as Add would have put it there. It gives no result, and of the
// outcome's flags only [FirstToReport]. It needs no window.
func AddLoose(op Operator, r *wire.Reader, state State) (outcome Outcome) {
	side := window.Left
	if r.Bool() {
		side = window.Right
	}
	t := window.Time(r.Int())
	switch o := op.(type) {
	case *relative:
		s, me := (*lines)(state), o.of(side)
		mine, theirs := s.of(side)
		outcome = outcome.with(FirstToReport, me.firstToReport(mine, theirs))
		me.rows.Get(r, mine.Insert(me.rows, t, false).Value())
	case *groups:
		s, me, span := (*groupState)(state), o.of(side), readSpan(r)
		r.Require(span.Contains(t) && !o.Merges)
		if r.Err == nil {
			where := o.placeOf(s, me, []window.Span{span})
			o.open(new(Call), s, span, where)
			me.rows.Get(r, s.insert(me, where, span, t))
		}
	default:
		r.Fail(wire.ErrCorrupt)
	}
	return outcome
}
