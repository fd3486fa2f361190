package operator

import (
	"maps"
	"math/bits"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/window"
)

// summaries is the cache of one key's partial sums. Any of them can be made again from the rows.
type summaries struct {
	owner   *aggregate // a store's Value can outlive its join, and the next may have another accumulator
	cells   map[cell]summary
	last    window.Time // no cell ends later
	bytes   int
	dropped int // rows, since the cells were last swept
}

// A summary is the accumulator of the rows in a cell. Nobody changes it.
type summary struct {
	acc         Accumulator
	rows, bytes int
}

// A Shelf keeps the summaries of a Runner whose states come and go, as those on a disk do. A key there reads only the
// pages that it needs, and to make its summaries again would read them all.
type Shelf struct {
	keys         map[uint64]*summaries // by Call.Birth
	bytes, limit int
	least        int // a summary of fewer rows is not kept
}

// NewShelf returns a Shelf for so many bytes. Past that, the summaries of the fewest rows go, as the quickest to make.
func NewShelf(limit int) *Shelf { return &Shelf{limit: limit, keys: map[uint64]*summaries{}} }

// largestAround returns the largest cell that has the time t and lies within a range that has neither Min nor Max.
func (within cell) largestAround(t window.Time) cell {
	return cellOf(t, min(bits.Len64(uint64(t^(within.first-1))), bits.Len64(uint64(t^(within.last+1))))-1)
}

// cellOf returns the cell that has the time t, and whose length is 2 to a power.
func cellOf(t window.Time, power int) cell {
	mask := window.Time(uint64(1)<<power - 1)
	return cell{t &^ mask, t | mask}
}

// summariesOf returns a key's summaries, or nil.
func (o *aggregate) summariesOf(c *Call, s *aggregateState) *summaries {
	if c.Shelf != nil {
		return c.Shelf.keys[c.Birth]
	}
	if s.summaries != nil && s.summaries.owner != o {
		s.summaries = nil
	}
	return s.summaries
}

func (o *aggregate) cached(c *Call, s *aggregateState, at cell) summary {
	if all := o.summariesOf(c, s); all != nil {
		return all.cells[at]
	}
	return summary{}
}

// summarize returns the summary of a cell whose first rows, of which there is at least one, have been gathered.
func (o *aggregate) summarize(c *Call, s *aggregateState, at cell) summary {
	rows := c.sum.rows
	c.sum.rows = rows[:0]
	if len(rows) <= fewRows {
		acc := o.new()
		for _, r := range rows {
			o.AddRow(acc, r.Value())
		}
		return summary{acc: acc, rows: len(rows)}
	}
	if made := o.cached(c, s, at); made.acc != nil {
		return made
	}
	// The smallest cell with the same rows stands for this one. It has rows in both its halves, or is a single time.
	first, last := rows[0].At, s.right.Floor(o.right.rows, at.last).At
	power := bits.Len64(uint64(first ^ last))
	at = cellOf(first, power)
	made := o.cached(c, s, at)
	if made.acc != nil {
		return made
	}
	made.acc = o.new()
	if power == 0 {
		s.right.Walk(o.right.rows, first, last, func(r *timeline.Item, _ bool) timeline.Step {
			o.AddRow(made.acc, r.Value())
			made.rows++
			return timeline.Next
		})
	} else {
		earlier, later := o.summaryOf(c, s, cellOf(first, power-1)), o.summaryOf(c, s, cellOf(last, power-1))
		o.Set(made.acc, earlier.acc)
		o.Merge(made.acc, later.acc)
		made.rows = earlier.rows + later.rows
	}
	o.keep(c, s, at, made)
	return made
}

// summaryOf returns the summary of a cell that has rows.
func (o *aggregate) summaryOf(c *Call, s *aggregateState, at cell) summary {
	if made := o.cached(c, s, at); made.acc != nil {
		return made
	}
	s.right.Walk(o.right.rows, at.first, at.last, func(r *timeline.Item, _ bool) timeline.Step {
		return c.sum.gather(r)
	})
	return o.summarize(c, s, at)
}

// What a summary takes in a map, and what the map takes, in bytes.
const summaryOverhead, mapOverhead = 64, 400

func (o *aggregate) keep(c *Call, s *aggregateState, at cell, made summary) {
	shelf := c.Shelf
	if shelf != nil && made.rows < shelf.least {
		return
	}
	made.bytes = summaryOverhead + int(o.Type.Size())
	if o.heap != nil {
		made.bytes += o.heap(made.acc)
	}
	all, added := o.summariesOf(c, s), made.bytes
	if all == nil {
		all, added = &summaries{owner: o, cells: map[cell]summary{}, last: at.last}, added+mapOverhead
	}
	all.cells[at], all.last, all.bytes = made, max(all.last, at.last), all.bytes+added
	if shelf == nil {
		s.summaries = all
		return
	}
	shelf.keys[c.Birth], shelf.bytes = all, shelf.bytes+added
	for shelf.bytes > shelf.limit {
		shelf.least = 2 * max(shelf.least, fewRows)
		for key := range shelf.keys {
			shelf.sweep(key, func(_ cell, s summary) bool { return s.rows < shelf.least })
		}
	}
}

// trim lets go of the summaries of rows that have been dropped. It waits until those rows pay for the sweep.
func (o *aggregate) trim(c *Call, s *aggregateState, dropped int) {
	shelf, all := c.Shelf, o.summariesOf(c, s)
	if shelf != nil && shelf.bytes < shelf.limit/4 {
		shelf.least /= 2
	}
	if all == nil {
		return
	}
	all.dropped += dropped
	first := window.Max
	if s.right.Len() > fewRows {
		if all.dropped < 2*len(all.cells) {
			return
		}
		first = s.right.First().At
	}
	all.dropped = 0
	gone := func(at cell, _ summary) bool { return at.last < first }
	if shelf != nil {
		shelf.sweep(c.Birth, gone)
	} else if all.sweep(gone); all.bytes == 0 {
		s.summaries = nil
	}
}

func (all *summaries) sweep(gone func(cell, summary) bool) {
	all.bytes = 0
	maps.DeleteFunc(all.cells, gone)
	for _, s := range all.cells {
		all.bytes = max(all.bytes, mapOverhead) + s.bytes
	}
}

func (shelf *Shelf) sweep(key uint64, gone func(cell, summary) bool) {
	all := shelf.keys[key]
	shelf.bytes -= all.bytes
	all.sweep(gone)
	shelf.bytes += all.bytes
	if all.bytes == 0 {
		delete(shelf.keys, key)
	}
}
