package keyspace

import (
	"cmp"
	"math"
	"slices"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/radix"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/window"
)

// Each key has one timer, at the earliest time at which its state has something to do.
//
// A queue cannot cheaply take a timer out, so one that is no longer wanted stays there, stale. To tell which is which,
// a timer carries a ticket: the key's Ref, and the number that the entry had when the timer was set. That number
// changes whenever the timer is replaced or the key goes. So a stale timer never fires, even if its entry has passed to
// another key. Stale timers are swept out once they outnumber the keys.
type ticket struct {
	ref    Ref
	number uint32
}

// A dueTimer is a timer that has been taken out of the queue. Its Birth is filled in only if the order matters.
type dueTimer struct {
	checkpoint.Turn
	ticket
}

type timers struct {
	queue radix.Queue[ticket] // unless Options.Queue takes its place
	stale int
	// earliest is no later than any timer, so most calls of Advance need look no further.
	earliest window.Time
	// popped is the latest time taken from the queue. A key that has fired may be due again by then, and so
	// before timers that are already in hand. Such a timer goes to overdue.
	popped  window.Time
	overdue timerHeap

	firing bool
	// paused says that the Model has had enough. The timers that are in hand then wait in overdue for the next Advance.
	paused bool
	// draining says that the watermark is Max. Until then, timers at Max are not queued, as they could only become
	// stale.
	draining bool

	batch []dueTimer
	refs  [table.Burst]Ref
}

// scratchLimit is the longest buffer that is kept after the burst that needed it.
const scratchLimit = 4096

// Timers returns the number of timers: one for each key, and the stale ones.
func (k *Space) Timers() int { return k.Len() + k.stale }

// Earliest returns a time that no timer is before.
func (k *Space) Earliest() window.Time { return k.earliest }

// arm sets the timer of a key that has none.
func (k *Space) arm(ref Ref, e *Entry, at window.Time) error {
	e.Ticket++
	e.due, k.earliest = at, min(k.earliest, at)
	switch {
	case at == window.Max && !k.draining:
	case at <= k.popped:
		k.overdue.push(dueTimer{checkpoint.Turn{Due: at, Birth: e.birth}, ticket{ref, e.Ticket}})
	case k.opts.Queue == nil:
		k.queue.Push(ticket{ref, e.Ticket}, at)
	default:
		return k.scheduleInQueue(e, at)
	}
	return nil
}

// disarm makes a key's timer stale.
func (k *Space) disarm(e *Entry) {
	e.Ticket++
	if e.due != window.Max {
		k.stale++
	}
	e.due = window.Max
}

// FireSooner moves a key's timer forward, if at is earlier.
func (k *Space) FireSooner(ref Ref, e *Entry, at window.Time) error {
	if at >= e.due {
		return nil
	}
	k.disarm(e)
	return k.arm(ref, e, at)
}

func (k *Space) isStale(t ticket) bool { return k.At(t.ref).Ticket != t.number }

// sweepIfWorthwhile sweeps out the stale timers if there are enough to pay for it.
func (k *Space) sweepIfWorthwhile() {
	if k.stale > k.resident && !k.firing {
		k.sweep()
	}
}

func (k *Space) sweep() {
	k.stale = 0
	k.overdue.deleteFunc(func(t dueTimer) bool { return k.isStale(t.ticket) })
	if k.opts.Queue == nil {
		k.queue.DeleteFunc(func(t ticket, _ window.Time) bool { return k.isStale(t) })
		return
	}
	k.sweepQueue()
}

// Idle reports whether Advance has nothing to do at a watermark.
func (k *Space) Idle(w window.Time) bool { return w < k.earliest && !k.table.Sparse() }

// Advance fires the timers that are due at a watermark, unless the Model pauses it. The next call then goes on.
func (k *Space) Advance(w window.Time) error {
	k.paused = false
	if w == window.Max && !k.draining {
		k.draining = true
		err := k.Resident(func(ref Ref, e *Entry) error {
			if e.due != window.Max {
				return nil
			}
			return k.arm(ref, e, window.Max)
		})
		if err != nil {
			return err
		}
	}
	last := checkpoint.Turn{Due: w, Birth: math.MaxUint64}
	for done := false; !done; {
		// On a disk, the keys that are due come into memory a slice at a time, and each slice says how far firing may
		// go.
		limit, err := k.loadDue(last)
		if err == nil {
			err = k.fireThrough(limit, w)
		}
		if err == nil {
			err = k.Evict()
		}
		if err != nil || k.paused {
			return err
		}
		k.sweepIfWorthwhile()
		done = limit == last
	}
	k.findEarliest(w)
	if k.table.Sparse() {
		return k.shrink()
	}
	return nil
}

func (k *Space) findEarliest(w window.Time) {
	k.earliest = window.Max
	if k.opts.Queue != nil {
		k.earliest = w.Add(1)
	} else if next, ok := k.queue.Next(); ok {
		k.earliest = next
	}
	if k.onlyOnDisk() > 0 {
		k.earliest = min(k.earliest, k.cache.unread.Time())
	}
	if cap(k.batch) > scratchLimit {
		k.batch, k.overdue = nil, nil
	}
}

// fireThrough fires the timers in memory whose turns are no later than limit. The watermark is w.
func (k *Space) fireThrough(limit checkpoint.Turn, w window.Time) error {
	k.firing = true
	for !k.paused {
		popped := k.pop(limit.Due)
		if len(k.batch) == 0 && (len(k.overdue) == 0 || limit.Before(k.overdue[0].Turn)) {
			break
		}
		var err error
		switch {
		case len(k.batch) == 0:
			err = k.fire(k.overdue.pop(), w)
		case popped > len(k.batch):
			err = k.fireAll(popped, w)
		default:
			err = k.fireBatch(limit, w)
		}
		if err != nil {
			return err
		}
	}
	k.firing = false
	return nil
}

// pop takes about a burst of timers that are due by a time from the queue, and returns their number. It never parts
// timers of equal time. It puts them in k.batch, but stops doing so once there are enough for fireAll.
func (k *Space) pop(by window.Time) (popped int) {
	k.batch = k.batch[:0]
	if k.opts.Queue != nil {
		k.popFromQueue(by)
		return len(k.batch)
	}
	enough := math.MaxInt
	if !k.opts.Ordered && !k.opts.ExternalStore && k.cache == nil && by != window.Max {
		enough = max(int(k.table.Last()/8), table.Burst)
	}
	take := func(t ticket, at window.Time) {
		popped, k.popped = popped+1, at
		if popped <= enough {
			k.batch = append(k.batch, dueTimer{checkpoint.Turn{Due: at}, t})
		}
	}
	for more := true; more && popped < table.Burst; {
		more = k.queue.Pop(by, take)
	}
	return popped
}

// fireAll stands in for so many popped timers that give no results. When a good part of all keys is due at
// once, as when a bucket closes, it is quicker to go through the table in the order of its memory.
func (k *Space) fireAll(popped int, w window.Time) error {
	for from := Ref(1); from <= k.table.Last(); from += table.Burst {
		due := k.refs[:0]
		for ref := from; ref < from+table.Burst && ref <= k.table.Last(); ref++ {
			if e := k.At(ref); e.due <= k.popped && !e.Vacant() {
				due = append(due, ref)
			}
		}
		k.table.FetchRefs(due)
		popped -= len(due)
		for _, ref := range due {
			e := k.At(ref)
			if err := k.fire(dueTimer{checkpoint.Turn{Due: e.due}, ticket{ref, e.Ticket}}, w); err != nil {
				return err
			}
		}
	}
	k.stale = max(k.stale-popped, 0) // the rest were stale
	return nil
}

func (k *Space) fireBatch(limit checkpoint.Turn, w window.Time) error {
	// Sorting reads the entries, and if they are few they stay in the cache.
	fetched := k.opts.Ordered && len(k.batch) <= 4*table.Burst
	if k.opts.Ordered {
		k.sortBatch()
	}
	for rest := k.batch; len(rest) > 0; {
		burst := rest[:min(len(rest), table.Burst)]
		rest = rest[len(burst):]
		if !fetched {
			k.fetch(burst)
		}
		if k.opts.ExternalStore && !k.paused {
			if err := k.model.Expect(k.refsOf(burst)); err != nil {
				return err
			}
		}
		for _, t := range burst {
			if limit.Before(t.Turn) { // a key on the disk has its turn first
				k.overdue.push(t)
				continue
			}
			for len(k.overdue) > 0 && k.overdue[0].Before(t.Turn) && !k.paused {
				if err := k.fire(k.overdue.pop(), w); err != nil {
					return err
				}
			}
			if err := k.fire(t, w); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *Space) refsOf(burst []dueTimer) []Ref {
	refs := k.refs[:len(burst)]
	for i := range burst {
		refs[i] = burst[i].ref
	}
	return refs
}

func (k *Space) fetch(burst []dueTimer) {
	if len(burst) > 2 {
		k.table.FetchRefs(k.refsOf(burst))
	}
}

// sortBatch orders timers of equal time by their keys' births. That order survives a restart, as the order in which
// they were set does not.
func (k *Space) sortBatch() {
	batch := k.batch
	for from := 0; from < len(batch); from += table.Burst {
		burst := batch[from:min(from+table.Burst, len(batch))]
		k.fetch(burst)
		for i := range burst {
			burst[i].Birth = k.At(burst[i].ref).birth
		}
	}
	for from, to := 0, 1; from < len(batch); from, to = to, to+1 {
		sorted := true
		for ; to < len(batch) && batch[to].Due == batch[from].Due; to++ {
			sorted = sorted && batch[to-1].Birth <= batch[to].Birth
		}
		if !sorted {
			sortByBirth(batch[from:to])
		}
	}
}

func sortByBirth(timers []dueTimer) {
	if len(timers) > table.Burst {
		slices.SortFunc(timers, func(a, b dueTimer) int { return cmp.Compare(a.Birth, b.Birth) })
		return
	}
	for i, t := range timers { // for a few, insertion beats a call for each comparison
		for ; i > 0 && timers[i-1].Birth > t.Birth; i-- {
			timers[i] = timers[i-1]
		}
		timers[i] = t
	}
}

func (k *Space) fire(t dueTimer, w window.Time) (err error) {
	e := k.At(t.ref)
	switch {
	case e.Ticket != t.number:
		k.stale = max(k.stale-1, 0)
		return nil
	case k.paused:
		k.overdue.push(t)
		return nil
	case k.opts.Ordered: // otherwise nothing shows the order, so the key may do all that is due at once
		w = t.Due
	}
	e.due = window.Max // the timer has been used, so it will not become stale
	k.paused, err = k.model.Fire(t.ref, e, w)
	return err
}
