package flow

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/wire"
	"go.ytsaurus.tech/yt/go/yson"
)

// A Schema is the columns of a row.
type Schema struct {
	columns []schema.Column
	ids     map[string]int
}

// NewSchema indexes a table's schema.
func NewSchema(table schema.Schema) Schema {
	s := Schema{slices.Clone(table.Columns), map[string]int{}}
	for id, c := range s.columns {
		s.ids[c.Name] = id
	}
	return s
}

// Columns returns a copy of the columns.
func (s Schema) Columns() []schema.Column { return slices.Clone(s.columns) }

// Len returns the number of columns.
func (s Schema) Len() int { return len(s.columns) }

// FindColumn returns a column's place.
func (s Schema) FindColumn(name string) (int, bool) {
	id, ok := s.ids[name]
	return id, ok
}

// ColumnName returns the name of the column at a place.
func (s Schema) ColumnName(id int) (string, bool) {
	if id < 0 || id >= len(s.columns) {
		return "", false
	}
	return s.columns[id].Name, true
}

// ColumnType returns the type in which the cells of the column at a place travel.
func (s Schema) ColumnType(id int) (wire.ValueType, bool) {
	if id < 0 || id >= len(s.columns) {
		return wire.TypeNull, false
	}
	c := s.columns[id]
	if c.Type != "" {
		return cellType(c.Type), true
	}
	return cellType(c.ComplexType), true
}

func cellType(t schema.ComplexType) wire.ValueType {
	if optional, ok := t.(schema.Optional); ok {
		return cellType(optional.Item)
	}
	switch name, simple := t.(schema.Type); {
	case !simple:
		return wire.TypeComposite
	case strings.HasPrefix(string(name), "int"): // interval too
		return wire.TypeInt64
	case strings.HasPrefix(string(name), "uint"),
		name == schema.TypeDate, name == schema.TypeDatetime, name == schema.TypeTimestamp:
		return wire.TypeUint64
	case name == schema.TypeFloat32, name == schema.TypeFloat64:
		return wire.TypeFloat64
	case name == schema.TypeBoolean:
		return wire.TypeBool
	case name == schema.TypeBytes, name == schema.TypeString:
		return wire.TypeBytes
	case name == schema.TypeAny:
		return wire.TypeAny
	}
	return wire.TypeNull
}

// A Payload is a row. It never changes.
type Payload struct {
	cells  []any // nil, int64, uint64, float64, bool, string or document
	schema Schema
}

// A document is the YSON in a column of type any.
type document string

// Schema returns the row's schema.
func (p Payload) Schema() Schema { return p.schema }

// ConvertTo fills the struct at dst. A field whose cell is null, or that has no column, stays as it was.
func (p Payload) ConvertTo(dst any) error {
	v := reflect.ValueOf(dst)
	if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		return fmt.Errorf("flow: %T does not point to a struct", dst)
	}
	for _, f := range fieldsOf(v.Type().Elem()) {
		if id, ok := p.schema.ids[f.Name]; ok && p.cells[id] != nil {
			field := v.Elem()
			for _, i := range f.Index {
				field = allocate(field).Field(i)
			}
			if err := read(p.cells[id], allocate(field)); err != nil {
				return fmt.Errorf("flow: column %q into %v: %w", f.Name, f.Type, err)
			}
		}
	}
	return nil
}

// allocate follows v's pointers, and makes those that are nil.
func allocate(v reflect.Value) reflect.Value {
	for ; v.Kind() == reflect.Pointer; v = v.Elem() {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
	}
	return v
}

var errMismatch = errors.New("type mismatch")

func read(cell any, v reflect.Value) error {
	if d, ok := cell.(document); ok {
		return yson.Unmarshal([]byte(d), v.Addr().Interface())
	}
	switch c := reflect.ValueOf(cell); {
	case c.CanInt() && v.CanInt() && !v.OverflowInt(c.Int()):
		v.SetInt(c.Int())
	case c.CanUint() && v.CanUint() && !v.OverflowUint(c.Uint()):
		v.SetUint(c.Uint())
	case c.CanFloat() && v.CanFloat() && !v.OverflowFloat(c.Float()):
		v.SetFloat(c.Float())
	case c.Kind() == reflect.Bool && v.Kind() == reflect.Bool:
		v.SetBool(c.Bool())
	case c.Kind() == reflect.String && v.Kind() == reflect.String:
		v.SetString(strings.Clone(c.String()))
	case c.Kind() == reflect.String && v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes([]byte(c.String()))
	default:
		return errMismatch
	}
	return nil
}

// A PayloadBuilder makes a row, and keeps its first error for Finish.
type PayloadBuilder struct {
	row Payload
	err error
}

// NewPayloadBuilder starts from the row that is all null.
func NewPayloadBuilder(s Schema) *PayloadBuilder {
	return &PayloadBuilder{row: Payload{make([]any, s.Len()), s}}
}

// Set sets a cell. Only nil gives null. Named numeric types fit their columns, other named types do not.
func (b *PayloadBuilder) Set(column string, v any) *PayloadBuilder {
	id, ok := b.row.schema.ids[column]
	err := errors.New("no such column")
	if ok {
		t, _ := b.row.schema.ColumnType(id)
		b.row.cells[id], err = write(t, v)
	}
	if err != nil && b.err == nil {
		b.err = fmt.Errorf("flow: column %q from %T: %w", column, v, err)
	}
	return b
}

func write(t wire.ValueType, value any) (any, error) {
	v := reflect.ValueOf(value)
	raw, isBytes := value.([]byte)
	_, isBool := value.(bool)
	text, isText := value.(string)
	isString, isYSON := t == wire.TypeBytes, t == wire.TypeAny || t == wire.TypeComposite
	switch {
	case value == nil:
		return nil, nil
	case isYSON && isBytes:
		return document(raw), nil
	case isYSON:
		raw, err := yson.MarshalFormat(value, yson.FormatBinary)
		return document(raw), err
	case isString && isBytes:
		return string(raw), nil
	case isString && isText:
		return strings.Clone(text), nil
	case t == wire.TypeBool && isBool:
		return value, nil
	case t == wire.TypeInt64 && v.CanInt():
		return v.Int(), nil
	case t == wire.TypeUint64 && v.CanUint():
		return v.Uint(), nil
	case t == wire.TypeFloat64 && v.CanFloat():
		return v.Float(), nil
	}
	return nil, errMismatch
}

// SetStruct sets a cell from each field of a struct, whether or not it is tagged omitempty.
func (b *PayloadBuilder) SetStruct(value any) *PayloadBuilder {
	v := follow(reflect.ValueOf(value))
	if v.Kind() != reflect.Struct {
		b.err = fmt.Errorf("flow: %T is not a struct", value)
		return b
	}
	for _, f := range fieldsOf(v.Type()) {
		field, err := v.FieldByIndexErr(f.Index)
		if err != nil {
			continue // a struct embedded by a nil pointer leaves its cells as they are
		}
		field = follow(field)
		if field.IsValid() {
			b.Set(f.Name, field.Interface())
		} else {
			b.Set(f.Name, nil)
		}
	}
	return b
}

func follow(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	return v
}

// Finish returns the row.
func (b *PayloadBuilder) Finish() (Payload, error) {
	return Payload{slices.Clone(b.row.cells), b.row.schema}, b.err
}

var knownFields sync.Map

// fieldsOf lists a struct's fields under their columns' names. An embedded struct with no tag gives its own.
func fieldsOf(t reflect.Type) []reflect.StructField {
	if known, ok := knownFields.Load(t); ok {
		return known.([]reflect.StructField)
	}
	var fields []reflect.StructField
	for i := range t.NumField() {
		f := t.Field(i)
		tag, skip := yson.ParseTag(f.Name, f.Tag)
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if f.Anonymous && f.Tag.Get("yson") == "" && inner.Kind() == reflect.Struct {
			for _, g := range fieldsOf(inner) {
				g.Index = slices.Concat(f.Index, g.Index)
				fields = append(fields, g)
			}
		} else if !skip && f.IsExported() {
			f.Name = tag.Name
			fields = append(fields, f)
		}
	}
	knownFields.Store(t, fields)
	return fields
}
