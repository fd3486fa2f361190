package flowjoin

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"
)

const keyOwner = "the key in group_by_schema"

// A keyReader decodes the keys of one call, each into the same variable.
type keyReader[K comparable] struct {
	table
	key   *K
	row   any // points to a struct that is the key or, if K is a single column, holds it
	times *timeReader
}

// keyTableOf returns the columns of a key type, or an empty table if the key is a single column.
func keyTableOf(t reflect.Type) (table, error) {
	if t.Kind() != reflect.Struct || isTime(t) {
		return table{}, nil
	}
	return tableOf(t)
}

// keyReader returns the reader for keys of the given schema, or an error if K does not fit that schema.
func (h *host[L, R, K, Out]) keyReader(s columnSet) (keyReader[K], error) {
	r := keyReader[K]{table: h.key, key: new(K)}
	r.row = r.key
	if h.key.typ == nil {
		// Flow wants a hash in the first column.
		if s.Len() != 1 && s.Len() != 2 {
			return r, fmt.Errorf("a key of type %v needs one column after the hash, "+
				"and group_by_schema has %q: use a struct", reflect.TypeFor[K](), names(s))
		}
		name, _ := s.ColumnName(s.Len() - 1)
		r.row, r.key = oneColumn[K](name)
		tab, err := tableOf(reflect.TypeOf(r.row).Elem())
		if err != nil {
			return r, err
		}
		r.table = tab
	}
	if !slices.ContainsFunc(r.columns, func(c column) bool { return holdsTime(c.typ) }) {
		return r, r.fits(s, reads, keyOwner)
	}
	var err error
	r.times, err = newTimeReader(r.table, s)
	return r, err
}

func (r keyReader[K]) read(from row) (K, error) {
	var zero K
	*r.key = zero // a null leaves its field as it was
	var err error
	if r.times == nil {
		err = from.ConvertTo(r.row)
	} else {
		err = r.times.read(from, reflect.ValueOf(r.row).Elem())
	}
	return *r.key, err
}

// A timeReader reads keys that have a time among their fields. It gives every time in UTC.
//
// Flow gives each distinct row of key cells a state of its own, before the join sees it. Equal instants can therefore
// meet only if they have equal cells. In a column of type date, datetime or timestamp they always do, but the SDK
// cannot read such a cell into a time, so the reader takes it as a number and converts it. In a column of type any
// a time is text, which can spell one instant in many ways, so the reader takes only the spelling in UTC.
type timeReader struct {
	columns []column
	units   []time.Duration // by column; 0 unless the column counts days, seconds or microseconds
	cells   reflect.Value   // a struct with a field for each column, which the SDK can fill
}

func newTimeReader(key table, s columnSet) (*timeReader, error) {
	r := &timeReader{columns: key.columns, units: make([]time.Duration, len(key.columns))}
	fields := make([]reflect.StructField, len(key.columns))
	for i, c := range key.columns {
		fields[i] = reflect.StructField{Name: "Cell" + strconv.Itoa(i), Type: c.typ, Tag: columnTag(c.name)}
		if !holdsTime(c.typ) || !has(s, c.name) {
			continue
		}
		if !isTime(c.typ) {
			return nil, fmt.Errorf("%s: column %q holds a time within a %v, and Flow would keep "+
				"equal instants apart: give the time a column of its own", keyOwner, c.name, c.typ)
		}
		r.units[i] = unitOfColumn(s, c.name)
		if r.units[i] != 0 {
			fields[i].Type = reflect.TypeFor[*uint64]()
		} else if !typeOfColumn(s, c.name).takes(c.typ, reads) {
			return nil, fmt.Errorf("%s: column %q is read into a %v, "+
				"so its type must be timestamp, datetime, date or any", keyOwner, c.name, c.typ)
		}
	}
	r.cells = reflect.New(reflect.StructOf(fields)).Elem()
	others := key.without(func(c column) bool { return isTime(c.typ) && has(s, c.name) })
	return r, others.fits(s, reads, keyOwner)
}

func (r *timeReader) read(from row, key reflect.Value) error {
	r.cells.SetZero()
	if err := from.ConvertTo(r.cells.Addr().Interface()); err != nil {
		return err
	}
	for i, c := range r.columns {
		cell, field := r.cells.Field(i), key.FieldByIndex(c.index)
		switch {
		case !isTime(c.typ):
			field.Set(cell)
		case r.units[i] == 0:
			utc := cell.Convert(timeType).Interface().(time.Time).UTC()
			field.Set(reflect.ValueOf(utc).Convert(c.typ))
			if err := checkSpelling(from, c.name, field.Interface()); err != nil {
				return err
			}
		case !cell.IsNil():
			field.Set(reflect.ValueOf(instant(cell.Elem().Uint(), r.units[i])).Convert(c.typ))
		}
	}
	return nil
}

// instant returns the time that lies so many units after the start of 1970.
func instant(count uint64, unit time.Duration) time.Time {
	if unit == time.Microsecond {
		return time.UnixMicro(int64(count)).UTC()
	}
	return time.Unix(int64(count)*int64(unit/time.Second), 0).UTC()
}

// checkSpelling returns an error unless a cell is null, or is the text that package yson writes for the given time.
func checkSpelling(from row, column string, utc any) error {
	got, isText := readCell[string](from, column)
	if !isText {
		return nil
	}
	var want string
	if err := throughYSON(utc, &want); err != nil {
		return fmt.Errorf("column %q: %w", column, err)
	}
	if got != want {
		return fmt.Errorf("column %q spells a time as %q, which Flow keeps apart from the same instant as %q: "+
			"write times in that form, or make the column a timestamp", column, got, want)
	}
	return nil
}

var timeType = reflect.TypeFor[time.Time]()

// isTime reports whether t is time.Time, or a type defined as one, such as yson.Time.
func isTime(t reflect.Type) bool { return t.Kind() == reflect.Struct && t.ConvertibleTo(timeType) }

func holdsTime(t reflect.Type) bool {
	switch {
	case isTime(t):
		return true
	case t.Kind() == reflect.Array:
		return holdsTime(t.Elem())
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if holdsTime(f.Type) {
				return true
			}
		}
	}
	return false
}
