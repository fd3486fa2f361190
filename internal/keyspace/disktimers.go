package keyspace

import (
	"fmt"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// On a disk each stored key has a timer record, at the turn that is in its head. While a key is in memory, its timer
// there counts and the record does not. So firing has to bring in only the keys that are not in memory.

// writeTimer brings the timer record of an entry up to date. The entry's head has just been written.
func (k *Space) writeTimer(ref Ref, e *Entry) {
	c := k.changes
	var was, is checkpoint.Turn
	if int(ref) < len(k.cache.storedTurns) {
		was = k.cache.storedTurns[ref]
	}
	if !e.Vacant() {
		is = checkpoint.Turn{Due: e.due, Birth: e.birth}
	}
	if was == is {
		return
	}
	if was.Birth != 0 {
		c.DeleteTimer(&c.batch, was, c.name)
	}
	if is.Birth != 0 {
		c.PutTimer(&c.batch, is, c.name)
	}
	k.cache.setStoredTurn(ref, is)
}

// Resume ends a restore. It finds the first timer on the disk.
func (k *Space) Resume() error {
	if k.keys == k.resident {
		return nil
	}
	from := firstTurn
	if k.changes.TimersFrom != nil {
		from.Due = window.Time(*k.changes.TimersFrom)
	}
	k.cache.unread = afterAll
	err := k.changes.ScanTimers(*k.ctx, k.changes.Disk, from, func(turn checkpoint.Turn, _ checkpoint.Name) (bool, error) {
		k.cache.unread = turn
		return false, nil
	})
	if err == nil && k.cache.unread == afterAll {
		err = k.lostTimers()
	}
	k.earliest = min(k.earliest, k.cache.unread.Due)
	return err
}

func (k *Space) lostTimers() error {
	return fmt.Errorf("the timers of %d keys are missing: %w", k.keys-k.resident, wire.ErrCorrupt)
}

// loadDue brings in keys whose turns are no later than last, as many as memory allows. It returns the
// turn up to which all keys are then in memory, which is last itself if no more remain.
func (k *Space) loadDue(last checkpoint.Turn) (checkpoint.Turn, error) {
	if k.keys == k.resident || last.Before(k.cache.unread) {
		return last, nil
	}
	c, limit, seen := k.cache, last, 0
	from := c.unread
	c.unread = afterAll
	visit := func(turn checkpoint.Turn, name checkpoint.Name) (bool, error) {
		// A scan is slow to start, so it reads a little ahead of the watermark. Every slice has a key, so that it makes
		// progress.
		if seen > 0 && c.tight() || seen >= table.Burst && last.Before(turn) || k.keys == k.resident {
			c.unread = turn
			if !last.Before(turn) {
				limit = checkpoint.Turn{Due: turn.Due, Birth: turn.Birth - 1}
			}
			return false, nil
		}
		seen++
		return true, k.loadNamed(turn, name)
	}
	err := k.changes.ScanTimers(*k.ctx, k.changes.Disk, from, visit)
	if err == nil && c.unread == afterAll && k.keys > k.resident {
		err = k.lostTimers()
	}
	if err != nil {
		return last, fmt.Errorf("join: read timers from disk: %w", err)
	}
	return limit, nil
}

// loadNamed brings in the key of a timer record, unless it is in memory.
func (k *Space) loadNamed(turn checkpoint.Turn, name checkpoint.Name) error {
	data, plain := name.PlainKey()
	if !plain {
		head, _, err := k.readHead(name)
		if err != nil {
			return err
		}
		data = head.Key
	}
	ref, e, added, err := k.locate(data, wire.FormatVersion, nil)
	if err != nil {
		return fmt.Errorf("the timer of record %x: %w", []byte(name), err)
	}
	if !added {
		return nil
	}
	err = k.readThrough(ref, e)
	if err == nil && (e.birth != turn.Birth || e.due != turn.Due) {
		err = fmt.Errorf("key %v has a timer that its state does not know of: %w", k.keyOf(e), wire.ErrCorrupt)
	}
	return err
}
