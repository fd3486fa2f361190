package engine

import (
	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/keyspace"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// This file links the operator and the keyspace for rows that are stored loose on a disk.

// takeOnDisk stores the row of an admitted event loose if it can, and reports whether it has. Otherwise it charges the
// cache for the row.
func (e *Engine) takeOnDisk(side window.Side, key Key, hash table.Hash, row operator.Row) (done bool, err error) {
	c := &e.call.Call
	if e.loosens {
		e.space.NoteRow(hash, side, c.Time)
		due, silent, ok := operator.LooseUntil(e.op, c, side)
		if ok && e.space.MayLoosen(key, hash, side^1, c.Spans[0].Start) {
			done, err = e.space.Loosen(key, hash, checkpoint.LooseRow{Turn: checkpoint.Turn{Due: due}, Silent: silent},
				func(w *wire.Writer) { operator.EncodeLoose(e.op, w, c, side, row) })
		}
	}
	if done {
		c.Added++
	} else {
		const perSpan = 32
		e.space.Charge(perSpan*len(c.Spans) + e.rowBytes[side](row))
	}
	return done, err
}

// AddLoose implements keyspace.Model.
func (e *model) AddLoose(entry *keyspace.Entry, birth uint64, rows []checkpoint.LooseRow) (uint64, error) {
	return AddLoose(e.op, e.space.State(entry), birth, rows)
}

// AddLoose adds loose rows to a state, and returns the birth that its key would have if they had been added when they
// came. birth is 0 if the state is empty.
func AddLoose(op operator.Operator, s operator.State, birth uint64, rows []checkpoint.LooseRow) (uint64, error) {
	for _, row := range rows {
		r := wire.Reader{Buf: row.Data, Version: wire.FormatVersion}
		if operator.AddLoose(op, &r, s)&operator.FirstToReport != 0 || birth == 0 {
			birth = row.Birth
		}
		if err := r.End(); err != nil {
			return 0, err
		}
	}
	return birth, nil
}

// Expired implements keyspace.Model.
func (e *model) Expired() (pause bool) {
	e.call.Added--
	return e.call.Pauses()
}

// Times implements keyspace.Model.
func (e *model) Times(entry *keyspace.Entry, visit func(window.Side, window.Time)) {
	e.op.Inspect(&e.call.Call, e.space.State(entry), func(h operator.Held) { visit(h.Side, h.Time) })
}
