package flowjoin

import (
	"fmt"
	"reflect"

	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/internal/wire"
)

// checkRoundTrip returns an error if a column of the struct at p would not come back equal.
//
// The SDK writes a scalar as it is, and anything else with package yson. That package calls methods that were written
// for logs, and forgets the type of what an interface holds. So each such cell is read back here, and compared.
func (tab table) checkRoundTrip(p any) error {
	row := reflect.ValueOf(p).Elem()
	for _, c := range tab.columns {
		if kind := c.typ.Kind(); kind <= reflect.Complex128 || kind == reflect.String {
			continue
		}
		cell := row.FieldByIndex(c.index)
		if cell.IsZero() || isBytes(c.cell(row)) && c.typ.Kind() == reflect.Slice {
			continue
		}
		back := reflect.New(cell.Type())
		if err := throughYSON(cell.Interface(), back.Interface()); err != nil {
			return fmt.Errorf("column %q of %v would not come back from YSON: %w", c.name, tab.typ, err)
		}
		if !wire.Same(cell, back.Elem()) {
			return fmt.Errorf("column %q of %v holds a %v that would come back changed from YSON: "+
				"give it another type, or use ExternalColumn or Internal in place of External", c.name, tab.typ, c.typ)
		}
	}
	return nil
}

// throughYSON writes a value as YSON, and reads that into what to points to.
func throughYSON(from, to any) error {
	data, err := yson.MarshalFormat(from, yson.FormatBinary)
	if err != nil {
		return err
	}
	return yson.Unmarshal(data, to)
}
