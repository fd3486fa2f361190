package flowjoin

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"go.ytsaurus.tech/yt/go/yson"
)

// A table lists the columns that the SDK makes of a struct's fields.
type table struct {
	typ     reflect.Type
	columns []column
}

type column struct {
	name    string
	index   []int
	typ     reflect.Type // the type of the field, without any pointers
	pointer bool         // the field is a pointer, or lies behind an embedded one, so it can be nil
}

// tableOf returns the columns of t, or an error for a field that the SDK would pass over.
func tableOf(t reflect.Type) (table, error) {
	if t.Kind() != reflect.Struct {
		return table{}, fmt.Errorf("%v is not a struct, so it has no columns: wrap it in one", t)
	}
	tab := table{typ: t}
	err := tab.add(t, column{}, []reflect.Type{t})
	return tab, err
}

// add adds the fields of t, which is embedded at the field parent, within the structs outer.
func (tab *table) add(t reflect.Type, parent column, outer []reflect.Type) error {
	for i := range t.NumField() {
		f := t.Field(i)
		tag, skip := yson.ParseTag(f.Name, f.Tag)
		_, tagged := f.Tag.Lookup("yson")
		c := column{index: append(slices.Clip(parent.index), i), typ: pointee(f.Type)}
		c.pointer = parent.pointer || f.Type != c.typ
		flat := f.Anonymous && !tagged && c.typ.Kind() == reflect.Struct
		switch {
		case skip || f.Name == "_":
		case flat && slices.Contains(outer, c.typ):
			return fmt.Errorf("%v embeds itself", c.typ)
		case flat && (f.IsExported() || f.Type == c.typ):
			if err := tab.add(c.typ, c, append(outer, c.typ)); err != nil {
				return err
			}
		case !f.IsExported():
			return fmt.Errorf("%v.%s is unexported, and would have no column: export it", t, f.Name)
		case slices.ContainsFunc(tab.columns, func(c column) bool { return c.name == tag.Name }):
			return fmt.Errorf("%v has two fields for the column %q", tab.typ, tag.Name)
		default:
			c.name = tag.Name
			tab.columns = append(tab.columns, c)
		}
	}
	return nil
}

// without returns a copy of the table that lacks the columns for which drop is true.
func (tab table) without(drop func(column) bool) table {
	return table{tab.typ, slices.DeleteFunc(slices.Clone(tab.columns), drop)}
}

func (tab table) names() []string {
	all := make([]string, len(tab.columns))
	for i, c := range tab.columns {
		all[i] = c.name
	}
	return all
}

func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// writtenTableOf is tableOf for a type that the SDK must also write.
func writtenTableOf(t reflect.Type) (table, error) {
	tab, err := tableOf(t)
	if err != nil {
		return tab, err
	}
	for _, c := range tab.columns {
		if k := c.typ.Kind(); (k == reflect.String || k == reflect.Bool) && c.typ.PkgPath() != "" {
			return tab, fmt.Errorf("%v has a %v for column %q, and the SDK writes only a plain %v", t, c.typ, c.name, k)
		}
		if lost := lostInYSON(c.typ, map[reflect.Type]bool{}); lost != "" {
			return tab, fmt.Errorf("%v writes column %q as YSON, which would lose %s", t, c.name, lost)
		}
	}
	return tab, nil
}

var (
	textMarshalers = []reflect.Type{
		reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.BinaryMarshaler](),
	}
	marshalers = append(textMarshalers, reflect.TypeFor[yson.Marshaler](), reflect.TypeFor[yson.StreamMarshaler]())
)

// lostInYSON names a field within t that package yson would leave out when it writes a t, or returns "".
// A marshaler with a pointer receiver does not count, because that package would not call it.
func lostInYSON(t reflect.Type, seen map[reflect.Type]bool) (lost string) {
	if seen[t] || slices.ContainsFunc(marshalers, t.Implements) {
		return ""
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return lostInYSON(t.Elem(), seen)
	case reflect.Struct:
		for i := 0; i < t.NumField() && lost == ""; i++ {
			switch f := t.Field(i); {
			case f.Name == "_" || f.Tag.Get("yson") == "-":
			case f.IsExported() || f.Anonymous && pointee(f.Type).Kind() == reflect.Struct:
				lost = lostInYSON(f.Type, seen)
			default:
				lost = fmt.Sprintf("the unexported %v.%s", t, f.Name)
			}
		}
	}
	return lost
}

// checkNoEmbeddedPointer returns an error if a column lies behind an embedded pointer.
func (tab table) checkNoEmbeddedPointer() error {
	for _, c := range tab.columns {
		if _, err := reflect.New(tab.typ).Elem().FieldByIndexErr(c.index); err != nil {
			return fmt.Errorf("%v has %q behind an embedded pointer: embed the struct itself", tab.typ, c.name)
		}
	}
	return nil
}

// cell returns a column's value in the struct v, or the zero Value for null.
func (c column) cell(v reflect.Value) reflect.Value {
	v, _ = v.FieldByIndexErr(c.index)
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}

// plainCell returns a cell in a type that package yson can always write. That package cannot write every named number
// type.
func plainCell(cell reflect.Value) (any, error) {
	switch {
	case cell.CanInt():
		return cell.Int(), nil
	case cell.CanUint():
		return cell.Uint(), nil
	case cell.CanFloat():
		return cell.Float(), nil
	case cell.Kind() == reflect.Bool:
		return cell.Bool(), nil
	case cell.Kind() == reflect.String:
		return cell.String(), nil
	case isBytes(cell):
		return string(cell.Bytes()), nil
	}
	data, err := yson.MarshalFormat(cell.Interface(), yson.FormatBinary)
	return yson.RawValue(data), err
}

func isBytes(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8
}

// cells returns the struct at p by column, without nulls. It leaves out what cannot be written, and the error says why.
func (tab table) cells(p any) (cells map[string]any, failure error) {
	v, cells := reflect.Indirect(reflect.ValueOf(p)), map[string]any{}
	for _, c := range tab.columns {
		if cell := c.cell(v); cell.IsValid() {
			if value, err := plainCell(cell); err == nil {
				cells[c.name] = value
			} else {
				failure = fmt.Errorf("column %q: %w", c.name, err)
			}
		}
	}
	return cells, failure
}

// size returns the bytes that the struct at p takes as a row in Flow's worker.
func (tab table) size(p any) int {
	const perCell = 16
	v, size := reflect.ValueOf(p).Elem(), perCell*len(tab.columns)
	for _, c := range tab.columns {
		switch cell := c.cell(v); {
		case cell.Kind() == reflect.String || isBytes(cell):
			size += cell.Len()
		case cell.Kind() > reflect.Complex128: // neither null nor a scalar
			data, _ := yson.MarshalFormat(cell.Interface(), yson.FormatBinary) // the SDK will report any error
			size += len(data)
		}
	}
	return size
}

func columnTag(name string) reflect.StructTag {
	return reflect.StructTag("yson:" + strconv.Quote(name))
}

// oneColumn makes a struct whose only field is a T for the named column, and returns pointers to both.
func oneColumn[T any](name string) (row any, cell *T) {
	f := reflect.StructField{Name: "Cell", Type: reflect.TypeFor[T](), Tag: columnTag(name)}
	v := reflect.New(reflect.StructOf([]reflect.StructField{f}))
	return v.Interface(), v.Elem().Field(0).Addr().Interface().(*T)
}
