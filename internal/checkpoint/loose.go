package checkpoint

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// A LooseRow is a row that a Runner on a disk has stored beside its key's head, without reading the key. It has a
// record and a timer of its own, until it expires or the key is next read. Only a key with a plain name has any.
type LooseRow struct {
	// Turn has the time at which the row is dropped, and a birth that was given to it when it came.
	Turn
	// Silent says that the row goes without a result, so that its key need not be read even then.
	Silent bool
	Data   []byte // up to package operator
}

// The timer of a loose row has one of these bits in its birth.
const (
	silentBit = 1 << 62
	// A row that can give a result must have joined its key before any key of that time fires, because its key's birth
	// says when the result comes. So its timer is among the last of the moment before.
	earlyBit = 1 << 63
)

// Timer returns the turn of the row's timer.
func (r *LooseRow) Timer() Turn {
	if r.Silent {
		return Turn{r.Due, r.Birth | silentBit}
	}
	return Turn{r.Due - 1, r.Birth | earlyBit}
}

// OfKey reports whether t is the turn of a key, and not that of a loose row's timer.
func (t Turn) OfKey() bool { return t.Birth < silentBit }

// SilentRow returns the row, without its data, if t is the timer of a silent one.
func (t Turn) SilentRow() (row LooseRow, ok bool) {
	return LooseRow{Turn: Turn{t.Due, t.Birth &^ silentBit}, Silent: true}, !t.OfKey() && t.Birth < earlyBit
}

// Time returns the lowest watermark at which anything from the turn t on is due.
func (t Turn) Time() window.Time {
	if t.Birth >= earlyBit {
		return t.Due.Add(1)
	}
	return t.Due
}

const looseSuffix = len(commit.LooseMark) + 8

func appendLooseKey(dst []byte, name Name, birth uint64) []byte {
	return binary.BigEndian.AppendUint64(append(append(dst, name...), commit.LooseMark[:]...), birth)
}

// BeginLoose writes the part of a loose row's record that comes before its data.
func BeginLoose(w *wire.Writer, row *LooseRow) {
	w.Int(int64(row.Due))
	w.Bool(row.Silent)
}

// PutLoose adds a row and its timer to b, and returns their place there. value is what BeginLoose began.
func (ts Timers) PutLoose(b *Batch, name Name, row *LooseRow, value []byte) (place int) {
	b.seal(appendLooseKey(b.room(len(name)+looseSuffix+len(value)+trailer), name, row.Birth), value, false)
	ts.PutTimer(b, row.Timer(), name)
	return len(b.records) - 2
}

// TakeBack removes the row and the timer that PutLoose put at a place, and returns the row, if it has this name.
func (b *Batch) TakeBack(place int, name Name) (row LooseRow, ok bool) {
	rec := b.records[place]
	if !bytes.HasPrefix(rec.Key, name) {
		return row, false
	}
	clear(b.records[place : place+2])
	b.hasGaps = true
	row, err := parseLoose(rec, len(name))
	return row, err == nil
}

// DeleteLoose adds the deletion of a row to b, but not that of its timer.
func (b *Batch) DeleteLoose(name Name, birth uint64) {
	b.records = append(b.records, state.Record{Key: appendLooseKey(b.room(len(name)+looseSuffix), name, birth)})
}

// isLoose reports whether a record, whose name is so long, is a loose row.
func isLoose(key []byte, nameLen int) bool {
	return len(key) == nameLen+looseSuffix && commit.PrefixLen(key) == nameLen
}

// parseLoose reads a loose row, and copies its data.
func parseLoose(rec state.Record, nameLen int) (LooseRow, error) {
	value, more, err := unseal(rec)
	r := wire.Reader{Buf: value, Err: err}
	row := LooseRow{Turn: Turn{Due: window.Time(r.Int())}, Silent: r.Bool()}
	if r.Err != nil || more || !isLoose(rec.Key, nameLen) {
		return row, damaged(rec.Key)
	}
	row.Birth, row.Data = binary.BigEndian.Uint64(rec.Key[len(rec.Key)-8:]), slices.Clone(r.Buf)
	if _, plain := Name(rec.Key[:nameLen]).PlainKey(); !plain || row.Birth == 0 || !row.OfKey() {
		return row, damaged(rec.Key)
	}
	return row, nil
}

// ReadWithLoose is ReadPage for a head, but also returns the key's loose rows, in the order in which they came.
func ReadWithLoose(
	ctx context.Context, disk state.Disk, dst []byte, name Name,
) (head []byte, records int, rows []LooseRow, err error) {
	head, more := dst, false
	err = disk.Scan(ctx, name, commit.AppendPrefixEnd(nil, name), func(rec state.Record) (err error) {
		if len(rec.Key) == len(name) {
			var piece []byte
			piece, more, err = unseal(rec)
			head, records = append(head, piece...), 1
			return err
		}
		row, err := parseLoose(rec, len(name))
		rows = append(rows, row)
		return err
	})
	if err != nil {
		return nil, 0, nil, fmt.Errorf("read record %x: %w", []byte(name), err)
	}
	if more {
		head, records, err = ReadPage(ctx, disk, dst, name, 0)
	}
	return head, records, rows, err
}
