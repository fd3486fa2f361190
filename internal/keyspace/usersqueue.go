package keyspace

import (
	"context"
	"fmt"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A Queue is a user's [watermark.TimerQueue], in place of a Space's own. Its timers hold keys and not tickets, so one
// is stale if its key's timer is at another time.
type Queue interface {
	Schedule(ctx context.Context, key table.Key, t watermark.Timer) error
	// Pop visits the timers that it removes, and reports whether there were any.
	Pop(by window.Time, visit func(table.Key, window.Time)) bool
	DeleteFunc(del func(table.Key, window.Time) bool)
}

func (k *Space) scheduleInQueue(e *Entry, at window.Time) error {
	// A Runner works out its output watermark by itself, and has no use for a timer's Hold.
	if err := k.opts.Queue.Schedule(*k.ctx, e.Key(), watermark.Timer{At: at, Hold: window.Max}); err != nil {
		return fmt.Errorf("join: schedule timer: %w", err)
	}
	return nil
}

func (k *Space) ticketOf(key table.Key, at window.Time) (ticket, bool) {
	ref, header := k.table.Find(key, k.Hash(key))
	if header == nil || entryOf(header).Vacant() || entryOf(header).due != at {
		return ticket{}, false
	}
	return ticket{ref, header.Ticket}, true
}

// popFromQueue is pop for a user's queue.
func (k *Space) popFromQueue(by window.Time) {
	take := func(key table.Key, at window.Time) {
		k.popped = max(k.popped, min(at, by))
		if t, ok := k.ticketOf(key, at); ok {
			k.batch = append(k.batch, dueTimer{checkpoint.Turn{Due: at}, t})
		} else {
			k.stale = max(k.stale-1, 0)
		}
	}
	for more := true; more && len(k.batch) < table.Burst; {
		more = k.opts.Queue.Pop(by, take)
	}
}

// sweepQueue removes the stale timers from a user's queue.
func (k *Space) sweepQueue() {
	kept := map[Ref]bool{}
	k.opts.Queue.DeleteFunc(func(key table.Key, at window.Time) bool {
		found, ok := k.ticketOf(key, at)
		if !ok || kept[found.ref] {
			return true
		}
		kept[found.ref] = true
		return false
	})
}
