package flowjoin

import (
	"fmt"
	"reflect"
	"strings"
	"time"
)

// A cellType is the type in which a column's cells reach the SDK. Several column types share one: int8 to int64
// are all signed, for example. The values are the names that the SDK's wire.ValueType prints.
type cellType string

const (
	nullCell     cellType = "null"
	signedCell   cellType = "int64"
	unsignedCell cellType = "uint64"
	floatCell    cellType = "float64"
	boolCell     cellType = "bool"
	stringCell   cellType = "bytes"
)

func (c cellType) String() string { return string(c) }

// typeOfColumn returns the type of a column's cells, or "" if the schema does not tell.
//
// It calls the schema's ColumnType through reflection, because naming the type of the result would link all of
// YTsaurus's protobuf.
func typeOfColumn(s columnSet, name string) cellType {
	id, found := s.FindColumn(name)
	method := reflect.ValueOf(s).MethodByName("ColumnType")
	if !found || !method.IsValid() {
		return ""
	}
	if t := method.Type(); t.NumIn() != 1 || t.In(0) != reflect.TypeFor[int]() || t.NumOut() != 2 {
		return ""
	}
	results := method.Call([]reflect.Value{reflect.ValueOf(id)})
	if t, ok := results[0].Interface().(fmt.Stringer); ok && !results[1].IsZero() {
		return cellType(t.String())
	}
	return ""
}

// unitOfColumn returns the time that 1 stands for in a column of type date, datetime or timestamp, and 0 for any other
// column.
func unitOfColumn(s columnSet, name string) time.Duration {
	id, found := s.FindColumn(name)
	method := reflect.ValueOf(s).MethodByName("Columns")
	if !found || !method.IsValid() || method.Type().NumIn() != 0 || method.Type().NumOut() != 1 {
		return 0
	}
	columns := method.Call(nil)[0]
	if columns.Kind() != reflect.Slice || id >= columns.Len() || columns.Index(id).Kind() != reflect.Struct {
		return 0
	}
	// A schema.Column has its type in one of two fields. In the second, an optional type prints in braces.
	for _, field := range []string{"Type", "ComplexType"} {
		switch strings.Trim(fmt.Sprint(columns.Index(id).FieldByName(field)), "{}") {
		case "date":
			return 24 * time.Hour
		case "datetime":
			return time.Second
		case "timestamp":
			return time.Microsecond
		}
	}
	return 0
}

// An access is what the SDK has to do with a struct's fields.
type access int

const (
	reads  access = 1 << iota // fill them from cells
	writes                    // make cells of them
)

// takes reports whether the SDK can move values between cells of this type and a field of type t.
// A value may still be out of the field's range, or be YSON of the wrong shape, which only the value itself can show.
func (c cellType) takes(t reflect.Type, a access) bool {
	if t.Kind() == reflect.Interface && a == writes {
		return true // the SDK goes by the value in it
	}
	zero := reflect.Zero(t)
	switch c {
	case signedCell:
		return zero.CanInt()
	case unsignedCell:
		return zero.CanUint() && t.Kind() != reflect.Uintptr
	case floatCell:
		return zero.CanFloat()
	case boolCell:
		return t.Kind() == reflect.Bool && (a == reads || t == reflect.TypeFor[bool]())
	case stringCell:
		if a == reads {
			return t.Kind() == reflect.String || isBytes(zero)
		}
		return t == reflect.TypeFor[string]() || t == reflect.TypeFor[[]byte]()
	case nullCell:
		return a == reads
	}
	return true // the cells are YSON, which can hold any type
}

// mismatch describes a field that cells of this type do not take, in the names that a schema uses.
func (c cellType) mismatch(owner reflect.Type, field column) error {
	name, needs := string(c), string(c)
	switch c {
	case signedCell:
		needs = "a signed integer"
	case unsignedCell:
		needs = "an unsigned integer"
	case floatCell:
		name = "double"
	case boolCell:
		name = "boolean"
	case stringCell:
		name, needs = "string", "a plain string or []byte"
	}
	if isTime(field.typ) {
		needs = "a schema.Timestamp or another integer"
	}
	return fmt.Errorf("column %q holds %s, and the field of %v for it is of type %v: "+
		"make the field %s, or change the column's type", field.name, name, owner, field.typ, needs)
}
