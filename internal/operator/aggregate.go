package operator

import (
	"reflect"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// aggregate is the operator of the rule Aggregate. Its rows wait and go as they do under picking, with a left row
// picking all its candidates. This file adds them up, and summaries.go keeps the partial sums.
//
// Time is cut into cells, each a power of two long and aligned to its length. A left row's span is a few of those. A
// cell with many rows has a summary, which is the merge of those of its halves. The rows of other cells are added.
// How the rows are grouped thus follows from their times alone. So a sum of floats, whose last bits depend on the
// grouping, is the same in any order of arrival, on any host and after a restart.
type aggregate struct {
	*picking
	*Aggregator
	heap func(Accumulator) int // nil if an accumulator points to nothing
}

// An aggregateState begins with its lines, which are all of it that picking sees and that is stored.
type aggregateState struct {
	lines
	summaries *summaries // nil until a cell needs one
}

// A cell is the times from first through last.
type cell struct{ first, last window.Time }

// fewRows is the most rows that a cell may have and yet have no summary.
const fewRows = 16

func newAggregate(cfg *Config, h halves, a *Aggregator) *aggregate {
	cfg.pick = pickAll
	o := &aggregate{newPicking(cfg, h), a, wire.HeapSize(a.Type)}
	o.settleAll = o.total
	return o
}

func (o *aggregate) Traits() Traits {
	t := o.picking.Traits()
	t.Type = reflect.TypeFor[aggregateState]()
	return t
}

func (o *aggregate) Heap(state State) int {
	if s := (*aggregateState)(state); s.summaries != nil {
		return o.picking.Heap(state) + s.summaries.bytes
	}
	return o.picking.Heap(state)
}

func (o *aggregate) Add(c *Call, state State, side window.Side, row Row) Outcome {
	// Summaries are of spans that have closed. Only a host whose grace has grown, or whose timers
	// are ahead of its watermark, can put a row there.
	if s := (*aggregateState)(state); side == window.Right && s.summaries != nil && c.Time <= s.summaries.last {
		s.summaries = nil
	}
	return o.picking.Add(c, state, side, row)
}

func (o *aggregate) Fire(c *Call, state State, now window.Time) Outcome {
	s := (*aggregateState)(state)
	had := s.right.Len()
	outcome := o.picking.Fire(c, state, now)
	if dropped := had - s.right.Len(); dropped > 0 {
		o.trim(c, s, dropped)
	}
	return outcome
}

// A sum is the scratch in which a left row's accumulator is made.
type sum struct {
	// Rows are added only to run, and only while that is fresh. What merge returns may share memory with a summary.
	total, run, zero Accumulator
	hasTotal, hasRun bool
	busy             bool             // it stays set after a panic in a user's function, which a Host may outlive
	rows             []*timeline.Item // of one cell
}

// total gives the result of a left row whose span has closed.
func (o *aggregate) total(c *Call, state *lines, t window.Time, span window.Span, row Row) {
	if c.sum == nil || c.sum.busy {
		c.sum = &sum{total: o.new(), run: o.new(), zero: o.new()}
	}
	s, sum := (*aggregateState)(State(state)), c.sum
	sum.busy = true
	from, through := max(span.Start, window.Min+1), span.End.Sub(1)
	if o.Merge != nil && o.left.where == nil {
		o.addCells(c, s, from, through)
	} else {
		s.right.Walk(o.right.rows, from, through, func(r *timeline.Item, _ bool) timeline.Step {
			if o.left.passes(row, r.Value()) {
				o.AddRow(sum.total, r.Value())
			}
			return timeline.Next
		})
	}
	c.emit(t, span, row, sum.total)
	o.Set(sum.total, sum.zero)
	sum.hasTotal, sum.busy = false, false
}

// addCells makes c.sum.total the accumulator of the rows from one time through another.
func (o *aggregate) addCells(c *Call, s *aggregateState, from, through window.Time) {
	sum, whole := c.sum, cell{from, through}
	for from <= through {
		at := whole.largestAround(from)
		acc := o.cached(c, s, at).acc
		if acc == nil {
			s.right.Walk(o.right.rows, from, through, func(r *timeline.Item, _ bool) timeline.Step {
				if r.At > at.last {
					o.addRows(sum)
					at = whole.largestAround(r.At)
				}
				return sum.gather(r)
			})
			if len(sum.rows) <= fewRows {
				o.addRows(sum)
				break
			}
			acc = o.summarize(c, s, at).acc
		}
		o.endRun(sum)
		o.addSummary(sum, acc)
		from = at.last + 1
	}
	o.endRun(sum)
}

// gather notes a row of a cell, and stops the walk once the cell is known to have many.
func (s *sum) gather(r *timeline.Item) timeline.Step {
	s.rows = append(s.rows, r)
	if len(s.rows) > fewRows {
		return timeline.Stop
	}
	return timeline.Next
}

// addRows adds the gathered rows to the run.
func (o *aggregate) addRows(s *sum) {
	for _, r := range s.rows {
		o.AddRow(s.run, r.Value())
		s.hasRun = true
	}
	s.rows = s.rows[:0]
}

func (o *aggregate) endRun(s *sum) {
	if s.hasRun {
		o.addSummary(s, s.run)
		o.Set(s.run, s.zero)
		s.hasRun = false
	}
}

// addSummary never merges a zero accumulator, so the user's merge need not allow for one.
func (o *aggregate) addSummary(s *sum, acc Accumulator) {
	if s.hasTotal {
		o.Merge(s.total, acc)
	} else {
		o.Set(s.total, acc)
		s.hasTotal = true
	}
}
