package flowjoin

import (
	"fmt"

	"github.com/streamjoin/streamjoin/state"
)

// A keeper moves a key's state between the join and one of the SDK's accessors. There is one kind of keeper for
// state that is a row, and one for state that is a blob. A size is in bytes, and is 0 only if the key has no state.
type keeper interface {
	// check returns an error if the accessor's table lacks a column that the state needs, or has it in the wrong type.
	check(accessor any) error
	load(accessor any, v state.Value) (size int, err error)
	// save returns errTooLarge, and saves nothing, if the size would be over the limit.
	save(accessor any, v state.Value, limit int) (size int, err error)
	clear(accessor any) error
}

// A rowKeeper keeps a fold's accumulator as a row of a table.
//
// It reports that every key has a state. Flow presents a key without a row as a row of nulls, and once that has been
// read into the accumulator it cannot be told from a stored row of zeros, which a timer must still clear.
type rowKeeper struct {
	table
	name string
}

func (k *rowKeeper) check(accessor any) error {
	return k.fits(accessor.(openRow).columns(), reads|writes, "the table of state "+k.name)
}

func (k *rowKeeper) load(accessor any, v state.Value) (int, error) {
	acc := v.(state.RowValue).Row()
	_, err := accessor.(openRow).ConvertTo(acc)
	return 1 + k.size(acc), err
}

func (k *rowKeeper) save(accessor any, v state.Value, limit int) (int, error) {
	acc := v.(state.RowValue).Row()
	switch size := 1 + k.size(acc); {
	case size > limit:
		return 0, errTooLarge
	case isZeroRow(v):
		return size, k.clear(accessor) // zeros are not nulls, so writing them would keep the row in the table
	default:
		if err := k.checkRoundTrip(acc); err != nil {
			return 0, fmt.Errorf("%w: %w", errUnstorable, err)
		}
		return size, accessor.(openRow).ConvertFrom(acc)
	}
}

func (*rowKeeper) clear(accessor any) error { return accessor.(openRow).Clear() }

// A blobKeeper keeps any state as a blob, which is a string of bytes in the format that blob.go describes. The blob
// lies in Flow's internal state, or in a column of a table.
type blobKeeper struct {
	*header
	storage
	row  any      // for a column: points to a struct with one field, for that column
	cell **[]byte // points to that field
	buf  []byte
}

func (k *blobKeeper) check(accessor any) error {
	if k.kind == inBytes {
		return nil
	}
	s := accessor.(openRow).columns()
	if !has(s, k.column) {
		return fmt.Errorf("the table of state %s has no column %q; it has %q", k.name, k.column, names(s))
	}
	// A column of type any will not do either: the SDK would take the blob for YSON.
	if t := typeOfColumn(s, k.column); t != stringCell && t != "" {
		return fmt.Errorf("the table of state %s: column %q must be of type string", k.name, k.column)
	}
	return nil
}

func (k *blobKeeper) load(accessor any, v state.Value) (_ int, err error) {
	var blob []byte
	if k.kind == inBytes {
		blob, _ = accessor.(rawAccessor).Get()
	} else {
		*k.cell = new([]byte)
		_, err = accessor.(openRow).ConvertTo(k.row)
		blob = **k.cell
	}
	if err != nil || len(blob) == 0 {
		return 0, err
	}
	return len(blob), k.decode(blob, v)
}

func (k *blobKeeper) save(accessor any, v state.Value, limit int) (int, error) {
	blob, err := k.encode(k.buf[:0], v)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errUnstorable, err)
	}
	k.buf = blob // the SDK takes a copy, so the next key can use the buffer
	if len(blob) > limit {
		return 0, errTooLarge
	}
	if k.kind == inBytes {
		return len(blob), accessor.(rawAccessor).Set(blob)
	}
	*k.cell = &k.buf
	return len(blob), accessor.(openRow).ConvertFrom(k.row)
}

// clear empties a column by writing a null, which keeps the row's other columns. Flow deletes a row that is all null.
func (k *blobKeeper) clear(accessor any) error {
	if k.kind == inBytes {
		return accessor.(rawAccessor).Clear()
	}
	*k.cell = nil
	return accessor.(openRow).ConvertFrom(k.row)
}
