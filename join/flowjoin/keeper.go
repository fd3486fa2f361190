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

// A blobKeeper keeps any state as a blob, which is a string of bytes in the format that blob.go describes.
type blobKeeper struct {
	*header
	place blobPlace
	buf   []byte
}

func (k *blobKeeper) check(accessor any) error { return k.place.check(accessor) }

func (k *blobKeeper) load(accessor any, v state.Value) (int, error) {
	blob, err := k.place.get(accessor)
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
	return len(blob), k.place.put(accessor, blob)
}

func (k *blobKeeper) clear(accessor any) error { return k.place.put(accessor, nil) }

// A blobPlace is where Flow stores a key's blob: in its internal state, or in a column of a table. A nil blob means
// none.
type blobPlace interface {
	check(accessor any) error
	get(accessor any) ([]byte, error)
	put(accessor any, blob []byte) error
}

type internalState struct{}

func (internalState) check(any) error { return nil }

func (internalState) get(accessor any) ([]byte, error) {
	blob, _ := accessor.(rawAccessor).Get()
	return blob, nil
}

func (internalState) put(accessor any, blob []byte) error {
	if blob == nil {
		return accessor.(rawAccessor).Clear()
	}
	return accessor.(rawAccessor).Set(blob)
}

type blobColumn struct {
	storage
	row  any      // points to a struct with one field, for the column
	cell **[]byte // points to that field
}

func newBlobColumn(s storage) *blobColumn {
	row, cell := oneColumn[*[]byte](s.column)
	return &blobColumn{s, row, cell}
}

func (c *blobColumn) check(accessor any) error {
	s := accessor.(openRow).columns()
	if !has(s, c.column) {
		return fmt.Errorf("the table of state %s has no column %q; it has %q", c.name, c.column, names(s))
	}
	// A column of type any will not do either: the SDK would take the blob for YSON.
	if t := typeOfColumn(s, c.column); t != stringCell && t != "" {
		return fmt.Errorf("the table of state %s: column %q must be of type string", c.name, c.column)
	}
	return nil
}

func (c *blobColumn) get(accessor any) ([]byte, error) {
	var blob []byte
	*c.cell = &blob
	_, err := accessor.(openRow).ConvertTo(c.row)
	return **c.cell, err
}

// put clears a blob by writing a null, which keeps the row's other columns. Flow deletes a row that is all null.
func (c *blobColumn) put(accessor any, blob []byte) error {
	*c.cell = nil
	if blob != nil {
		*c.cell = &blob
	}
	return accessor.(openRow).ConvertFrom(c.row)
}
