package keyspace

import (
	"fmt"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A usersQueue is a timer queue of the user's, in place of a Space's own.
type usersQueue interface {
	schedule(e *Entry, at window.Time) error
	// pop does what Space.pop does.
	pop(by window.Time)
	// sweep removes the stale timers.
	sweep()
}

// A queueOfKeys has timers that hold keys and not tickets. One is stale if its key's timer is at another time.
type queueOfKeys[K comparable] struct {
	keys  *Keyed[K]
	queue watermark.TimerQueue[K]
	due   []watermark.Due[K]
}

func (q *queueOfKeys[K]) schedule(e *Entry, at window.Time) error {
	// A Runner works out its output watermark by itself, and has no use for a timer's Hold.
	if err := q.queue.Schedule(q.keys.Space.ctx, *Key[K](e), watermark.Timer{At: at, Hold: window.Max}); err != nil {
		return fmt.Errorf("join: schedule timer: %w", err)
	}
	return nil
}

func (q *queueOfKeys[K]) ticketOf(t watermark.Due[K]) (ticket, bool) {
	ref, header := table.Find(&q.keys.Space.table, &t.Key, q.keys.Hash(&t.Key))
	if header == nil || entryOf(header).Vacant() || entryOf(header).due != t.At {
		return ticket{}, false
	}
	return ticket{ref, header.Ticket}, true
}

func (q *queueOfKeys[K]) pop(by window.Time) {
	k := &q.keys.Space
	for more := true; more && len(k.batch) < table.Burst; {
		q.due = q.queue.Pop(q.due[:0], by)
		more = len(q.due) > 0
		for _, d := range q.due {
			k.popped = max(k.popped, min(d.At, by))
			if t, ok := q.ticketOf(d); ok {
				k.batch = append(k.batch, dueTimer{checkpoint.Turn{Due: d.At}, t})
			} else {
				k.stale = max(k.stale-1, 0)
			}
		}
	}
	if cap(q.due) > scratchLimit {
		q.due = nil
	}
}

func (q *queueOfKeys[K]) sweep() {
	kept := map[Ref]bool{}
	q.queue.DeleteFunc(func(t watermark.Due[K]) bool {
		found, ok := q.ticketOf(t)
		if !ok || kept[found.ref] {
			return true
		}
		kept[found.ref] = true
		return false
	})
}
