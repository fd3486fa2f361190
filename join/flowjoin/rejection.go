package flowjoin

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/join"
)

// A Rejection is an event that was not accepted, or a result of a timer that was too large for a message.
// To declare the stream for them, use flow.NewYSONStream[struct{ flow.YSONMessage; flowjoin.Rejection }].
type Rejection struct {
	// Stream is the stream that the event came from, or Streams.Output for a result.
	Stream string `yson:"stream"`
	// ID is the id of the event's message, or of the timer that gave the result.
	ID string `yson:"id"`
	// Verdict is the name of a [join.Verdict]: "late", "future", "outside" or "overflow". It is "malformed"
	// for a message that does not decode into the join's types, or has a value that cannot be stored.
	// Then [Rejection.Cause] says why.
	Verdict string `yson:"verdict"`
	// EventTime is in Unix seconds. It is also the time of the rejection's own message.
	EventTime uint64 `yson:"event_time"`
	// Key and Row hold the key and the event or result, by column, without nulls. On the stream they are left
	// empty if they would make the message too large. The Row of a malformed message has all its cells as they
	// came, and the cause under the name "$cause".
	Key map[string]any `yson:"key"`
	Row map[string]any `yson:"row"`
}

// Cause returns the reason why a message is malformed. It is empty for any other verdict.
func (r Rejection) Cause() string {
	cause, _ := r.Row[causeName].(string)
	return cause
}

const (
	malformed = "malformed"
	// The cause lies in Row because a column of its own would change the schema of the stream of rejections, which
	// Flow does not allow while a pipeline is stalled. YTsaurus keeps names that start with $ for itself, so no user's
	// column has this one.
	causeName = "$cause"
	// maxCause limits the bytes of a cause, which may quote a cell of any size.
	maxCause = 1000
)

// reject notes that the current input, or a result of it, is refused. The row is a pointer to a struct with the given
// columns.
func (b *batch[L, R, K, Out]) reject(stream string, v join.Verdict, seconds uint64, columns table, row any) {
	if b.Rejected != "" || b.onRejected != nil {
		key, _ := b.keys.cells(b.keys.row) // a rejection is of use even if a cell is missing
		cells, _ := columns.cells(row)
		b.rejected = append(b.rejected, Rejection{stream, b.current.id, v.String(), seconds, key, cells})
	}
}

// rejectMalformed notes that a message does not decode. If there is no stream of rejections it returns
// an error, because only Flow's copy of the message keeps it from being lost.
func (b *batch[L, R, K, Out]) rejectMalformed(in *input, cause error) error {
	if b.Rejected == "" {
		return fmt.Errorf("message %q of stream %q: %w (to pass over such messages, set Streams.Rejected)",
			in.id, in.stream, cause)
	}
	key, row := rawCells(in.key, b.keys.names()), rawCells(in.row, names(in.row.columns()))
	text := cause.Error()
	row[causeName] = strings.ToValidUTF8(text[:min(len(text), maxCause)], "?")
	b.rejected = append(b.rejected, Rejection{in.stream, in.id, malformed, in.seconds, key, row})
	b.done.malformed++
	return nil
}

// rawCells reads the named cells of a row in their own types, whatever the join's fields are. It leaves out nulls.
func rawCells(r row, columns []string) map[string]any {
	cells, s := map[string]any{}, r.columns()
	for _, name := range columns {
		var value any
		var ok bool
		switch typeOfColumn(s, name) {
		case signedCell:
			value, ok = readCell[int64](r, name)
		case unsignedCell:
			value, ok = readCell[uint64](r, name)
		case floatCell:
			value, ok = readCell[float64](r, name)
		case boolCell:
			value, ok = readCell[bool](r, name)
		case stringCell:
			value, ok = readCell[string](r, name)
		default:
			value, ok = readCell[yson.RawValue](r, name)
		}
		if ok {
			cells[name] = value
		}
	}
	return cells
}

// readCell reads one cell of a row, and reports false if it is null or is not a T.
func readCell[T any](r row, column string) (value T, ok bool) {
	into, cell := oneColumn[*T](column)
	if err := r.ConvertTo(into); err != nil || *cell == nil {
		return value, false
	}
	return **cell, true
}

// stageRejections builds the messages for the rejections that have been noted, and tells the handler of them.
func (b *batch[L, R, K, Out]) stageRejections(ctx context.Context) error {
	for _, r := range b.rejected {
		if err := b.stageRejection(r); err != nil {
			return err
		}
		if b.onRejected != nil {
			b.onRejected(ctx, r)
		}
	}
	return nil
}

func (b *batch[L, R, K, Out]) stageRejection(r Rejection) error {
	if b.Rejected == "" {
		return nil
	}
	if b.rejection.size(&r) > b.limits.message {
		r.Row = maps.Clone(r.Row) // the handler still gets the whole row
		maps.DeleteFunc(r.Row, func(name string, _ any) bool { return name != causeName })
	}
	if b.rejection.size(&r) > b.limits.message {
		r.Key = map[string]any{}
	}
	return b.worker.stage(r.ID, b.Rejected, roundDown(eventTime(r.EventTime)), &r)
}
