package keyspace

import (
	"fmt"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// On a disk each head has a timer record, at the turn that is in it, and so has each loose row. While a key is in
// memory, its timer there counts and the record does not. So firing has to bring in only the keys that are not.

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
	if k.onlyOnDisk() == 0 {
		return nil
	}
	c := k.changes
	from := firstTurn
	if c.TimersFrom != nil {
		from.Due = window.Time(*c.TimersFrom).Sub(1) // a loose row's timer may be a moment early
	}
	k.cache.unread = afterAll
	err := c.ScanTimers(*k.ctx, c.Disk, from, func(turn checkpoint.Turn, _ checkpoint.Name) (bool, error) {
		k.cache.unread = turn
		return false, nil
	})
	if err == nil && k.cache.unread == afterAll {
		err = k.lostTimers()
	}
	k.earliest = min(k.earliest, k.cache.unread.Time())
	if err == nil && k.opts.Loose && c.Keys > 0 && c.Latest == nil {
		return k.noteStoredRows()
	}
	return err
}

// noteStoredRows reads each key once, to learn the times that a checkpoint of version 2 does not have.
func (k *Space) noteStoredRows() error {
	return k.scanStored(func(key table.Key, _ *checkpoint.StoredKey) error {
		_, e, err := k.Open(key, k.Hash(key))
		if err != nil {
			return err
		}
		k.noteRows(e)
		return k.Evict()
	})
}

func (k *Space) lostTimers() error {
	return fmt.Errorf("the timers of %d keys are missing: %w", k.onlyOnDisk(), wire.ErrCorrupt)
}

// A diskTimer is a timer record that has been read.
type diskTimer struct {
	checkpoint.Turn
	name checkpoint.Name
}

// loadDue brings in some of the keys whose turns are no later than last, and deletes the silent rows among them. It
// returns the turn up to which all keys are then in memory, which is last itself if no more remain.
func (k *Space) loadDue(last checkpoint.Turn) (checkpoint.Turn, error) {
	if k.onlyOnDisk() == 0 || last.Before(k.cache.unread) {
		return last, nil
	}
	c := k.cache
	timers, err := k.readTimers(last)
	for i := 0; err == nil && i < len(timers); i++ {
		t := &timers[i]
		if i > 0 && c.tight() || k.paused { // it takes at least one, so that it makes progress
			c.unread = t.Turn
			break
		}
		if row, silent := t.SilentRow(); silent {
			err = k.expire(t.name, &row)
		} else {
			err = k.loadNamed(t.Turn, t.name)
		}
	}
	switch {
	case err == nil && c.unread == afterAll && k.onlyOnDisk() > 0:
		err = k.lostTimers()
	case c.unread != afterAll && !last.Before(c.unread):
		last = checkpoint.Turn{Due: c.unread.Due, Birth: c.unread.Birth - 1}
	}
	if err != nil {
		return last, fmt.Errorf("join: read timers from disk: %w", err)
	}
	return last, nil
}

// readTimers returns the next timers on the disk, and moves cache.unread past them. A scan is slow to start, so it
// reads a few that are later than last, but not that of a silent row, which must stay until it is due.
func (k *Space) readTimers(last checkpoint.Turn) ([]diskTimer, error) {
	const most = 1024
	c, n := k.cache, 0
	if err := k.changes.stage(); err != nil {
		return nil, err
	}
	from := c.unread
	c.unread = afterAll
	visit := func(turn checkpoint.Turn, name checkpoint.Name) (bool, error) {
		if _, silent := turn.SilentRow(); n == most || last.Before(turn) && (silent || n >= table.Burst) {
			c.unread = turn
			return false, nil
		}
		if n == len(c.timers) {
			c.timers = append(c.timers, diskTimer{})
		}
		c.timers[n] = diskTimer{turn, append(c.timers[n].name[:0], name...)}
		n++
		return true, nil
	}
	err := k.changes.ScanTimers(*k.ctx, k.changes.Disk, from, visit)
	return c.timers[:n], err
}

// loadNamed brings in the key of a timer record, unless it is in memory.
func (k *Space) loadNamed(turn checkpoint.Turn, name checkpoint.Name) error {
	data, plain := name.PlainKey()
	if !plain {
		head, _, _, err := k.read(name)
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
	if err == nil && (e.Vacant() || turn.OfKey() && k.cache.storedTurns[ref] != turn) {
		err = fmt.Errorf("key %v has a timer that its state does not know of: %w", k.keyOf(e), wire.ErrCorrupt)
	}
	return err
}
