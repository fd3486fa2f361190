package checkpoint

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// A Turn is a key's place in the order in which timers fire: by time, and then by the key's birth.
type Turn struct {
	Due window.Time
	// Birth numbers the keys of a join, from 1, in the order in which they came to hold state. Under an outer
	// join it is given anew when a key that had nothing to report gets a row that may have to be.
	Birth uint64
}

// Before reports whether t fires before u.
func (t Turn) Before(u Turn) bool { return t.Due < u.Due || t.Due == u.Due && t.Birth < u.Birth }

// Timers names the timer records of one Runner. Only a Runner on a disk has any: one for each head and each
// loose row, in the order of their turns. They are an index, and can be made again from the other records.
type Timers struct {
	Join  uint64
	Shard int
}

const turnLen = 16

func (ts Timers) appendPrefix(dst []byte) []byte {
	return binary.BigEndian.AppendUint16(binary.AppendUvarint(append(dst, timerKind), ts.Join), uint16(ts.Shard))
}

func (ts Timers) appendKey(dst []byte, turn Turn, id []byte) []byte {
	dst = binary.BigEndian.AppendUint64(ts.appendPrefix(dst), uint64(turn.Due)^1<<63)
	return append(binary.BigEndian.AppendUint64(dst, turn.Birth), id...)
}

// PutTimer adds the timer of a key to b.
func (ts Timers) PutTimer(b *Batch, turn Turn, name Name) {
	b.seal(ts.appendKey(b.room(len(name)+2+turnLen+trailer), turn, name.id()), nil, false)
}

// DeleteTimer adds the deletion of a key's timer to b.
func (ts Timers) DeleteTimer(b *Batch, turn Turn, name Name) {
	b.records = append(b.records, state.Record{Key: ts.appendKey(b.room(len(name)+2+turnLen), turn, name.id())})
}

var errEnough = errors.New("checkpoint: the scan has what it needs")

// ScanTimers calls visit for the timers on a disk from a turn on, in order, until it returns false or an error.
// The name is valid only during the call.
func (ts Timers) ScanTimers(
	ctx context.Context, disk state.Disk, from Turn, visit func(Turn, Name) (more bool, err error),
) error {
	var name Name
	end := Timers{ts.Join, ts.Shard + 1}.appendPrefix(nil)
	err := disk.Scan(ctx, ts.appendKey(nil, from, nil), end, func(rec state.Record) error {
		_, turn, err := parseTimer(rec, &name)
		if err != nil {
			return err
		}
		more, err := visit(turn, name)
		if err == nil && !more {
			return errEnough
		}
		return err
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// parseTimer reads a timer record, and puts the name of its key in *name.
func parseTimer(rec state.Record, name *Name) (ts Timers, turn Turn, err error) {
	join, n := binary.Uvarint(rec.Key[1:])
	if _, err := checked(rec); err != nil || n <= 0 || len(rec.Key) < 1+n+2+turnLen {
		return ts, turn, damaged(rec.Key)
	}
	rest := rec.Key[1+n:]
	id := rest[2+turnLen:]
	if len(id) == 0 || commit.IDLen(id) != len(id) {
		return ts, turn, damaged(rec.Key)
	}
	*name = append(binary.AppendUvarint(append((*name)[:0], stateKind), join), id...)
	turn = Turn{window.Time(binary.BigEndian.Uint64(rest[2:]) ^ 1<<63), binary.BigEndian.Uint64(rest[10:])}
	return Timers{join, int(binary.BigEndian.Uint16(rest))}, turn, nil
}
