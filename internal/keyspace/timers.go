package keyspace

import (
	"cmp"
	"math"
	"slices"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// Each key has one timer, at the earliest time at which its state has something to do.
//
// A queue cannot cheaply take a timer out, so one that is no longer wanted stays there, stale. To tell which is which,
// a timer carries a ticket: the key's Ref, and the number that the entry had when the timer was set. That number changes
// whenever the timer is replaced or the key goes. So a stale timer never fires, even if its entry has passed to another key.
// Stale timers are swept out once they outnumber the keys.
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
	queue watermark.Queue[ticket]
	users usersQueue // if not nil, it takes the place of queue
	stale int
	// earliest is no later than any timer, so most calls of Advance need look no further.
	earliest window.Time
	// popped is the latest time taken from the queue. A key that has fired may be due again by then, and so
	// before timers that are already in hand. Such a timer goes to overdue.
	popped  window.Time
	overdue timerHeap

	firing bool
	// draining says that the watermark is Max. Until then, timers at Max are not queued, as they could only become stale.
	draining bool

	batch  []dueTimer
	ownDue []watermark.Due[ticket]
	refs   [table.Burst]Ref
}

// scratchLimit is the longest buffer that is kept after the burst that needed it.
const scratchLimit = 4096

// Timers returns the number of timers: one for each key, and the stale ones.
func (k *Space) Timers() int { return k.keys + k.stale }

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
	case k.users == nil:
		return k.queue.Schedule(k.ctx, ticket{ref, e.Ticket}, watermark.Timer{At: at})
	default:
		return k.users.schedule(e, at)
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

// Hasten moves a key's timer forward, if at is earlier.
func (k *Space) Hasten(ref Ref, e *Entry, at window.Time) error {
	if at >= e.due {
		return nil
	}
	k.disarm(e)
	return k.arm(ref, e, at)
}

func (k *Space) isStale(t ticket) bool { return k.At(t.ref).Ticket != t.number }

// tidy sweeps out the stale timers if there are enough to pay for it.
func (k *Space) tidy() {
	if k.stale > k.resident && !k.firing {
		k.sweep()
	}
}

func (k *Space) sweep() {
	k.stale = 0
	k.overdue.deleteFunc(func(t dueTimer) bool { return k.isStale(t.ticket) })
	if k.users == nil {
		k.queue.DeleteFunc(func(t watermark.Due[ticket]) bool { return k.isStale(t.Key) })
		return
	}
	k.users.sweep()
}

// Idle reports whether Advance has nothing to do at a watermark.
func (k *Space) Idle(w window.Time) bool { return w < k.earliest && !k.table.Sparse() }

// Advance fires the timers that are due at a watermark.
func (k *Space) Advance(w window.Time) error {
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
		// On a disk, the keys that are due come into memory a slice at a time, and each slice says how far firing may go.
		limit, err := k.loadDue(last)
		if err == nil {
			err = k.fireThrough(limit, w)
		}
		if err == nil {
			err = k.Relieve()
		}
		if err != nil {
			return err
		}
		k.tidy()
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
	if k.users != nil {
		k.earliest = w.Add(1)
	} else if next, ok := k.queue.Next(); ok {
		k.earliest = next
	}
	if k.cache != nil && k.keys > k.resident {
		k.earliest = min(k.earliest, k.cache.unread.Due)
	}
	if cap(k.batch) > scratchLimit {
		k.batch, k.ownDue, k.overdue = nil, nil, nil
	}
}

// fireThrough fires the timers in memory whose turns are no later than limit. The watermark is w.
func (k *Space) fireThrough(limit checkpoint.Turn, w window.Time) error {
	k.firing = true
	for {
		k.pop(limit.Due)
		if len(k.batch) == 0 && (len(k.overdue) == 0 || limit.Before(k.overdue[0].Turn)) {
			k.firing = false
			return nil
		}
		var err error
		if len(k.batch) == 0 {
			err = k.fire(k.overdue.pop(), w)
		} else {
			err = k.fireBatch(limit, w)
		}
		if err != nil {
			return err
		}
	}
}

// pop moves about a burst of timers that are due by a time from the queue to k.batch. It never parts timers of equal time.
func (k *Space) pop(by window.Time) {
	k.batch = k.batch[:0]
	if k.users != nil {
		k.users.pop(by)
		return
	}
	due := k.ownDue[:0]
	for n := -1; n < len(due) && len(due) < table.Burst; {
		n = len(due)
		due = k.queue.Pop(due, by)
	}
	for _, d := range due {
		k.batch, k.popped = append(k.batch, dueTimer{checkpoint.Turn{Due: d.At}, d.Key}), d.At
	}
	k.ownDue = due
}

func (k *Space) fireBatch(limit checkpoint.Turn, w window.Time) error {
	fetched := k.opts.Ordered && len(k.batch) <= 4*table.Burst // sorting has read the entries, and so few are still in the cache
	if k.opts.Ordered {
		k.sortBatch()
	}
	for rest := k.batch; len(rest) > 0; {
		burst := rest[:min(len(rest), table.Burst)]
		rest = rest[len(burst):]
		if !fetched {
			k.fetch(burst)
		}
		if k.opts.Elsewhere {
			if err := k.model.Expect(k.refsOf(burst)); err != nil {
				return err
			}
		}
		for _, t := range burst {
			if limit.Before(t.Turn) { // a key on the disk has its turn first
				k.overdue.push(t)
				continue
			}
			for len(k.overdue) > 0 && k.overdue[0].Before(t.Turn) {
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

// sortBatch orders timers of equal time by their keys' births. That order survives a restart, as the order in which they were set does not.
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
			slices.SortFunc(batch[from:to], func(a, b dueTimer) int { return cmp.Compare(a.Birth, b.Birth) })
		}
	}
}

func (k *Space) fire(t dueTimer, w window.Time) error {
	e := k.At(t.ref)
	if e.Ticket != t.number {
		k.stale = max(k.stale-1, 0)
		return nil
	}
	e.due = window.Max // the timer has been used, so it will not become stale
	if k.opts.Ordered {
		return k.model.Fire(t.ref, e, t.Due)
	}
	return k.model.Fire(t.ref, e, w) // nothing shows the order, so the key may do all that is due at once
}
