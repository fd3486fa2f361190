package flowjoin

import (
	"reflect"
	"slices"
	"strings"
)

// An inferredSchema stands for a stream's schema where there is no SDK. It has the methods of flow.Schema that the
// package calls. YTsaurus's own inference is not used, because its package links all of YTsaurus's protobuf.
type inferredSchema []inferredColumn

type inferredColumn struct {
	Name string
	Type string   // is set only for the types of package schema, such as timestamp
	cell cellType // is empty for a column that holds YSON
}

// An inference is a way to choose a field's column.
type inference bool

const (
	asSDK  inference = false // as flow.NewYSONStream does, which takes a type that marshals itself for a string
	byKind inference = true  // as one would by hand
)

func inferColumns(tab table, how inference) inferredSchema {
	s := make(inferredSchema, len(tab.columns))
	for i, c := range tab.columns {
		s[i].Name = c.name
		if c.typ.PkgPath() == "go.ytsaurus.tech/yt/go/schema" {
			s[i].Type = strings.ToLower(c.typ.Name())
		}
		if how == asSDK && slices.ContainsFunc(textMarshalers, reflect.PointerTo(c.typ).Implements) {
			s[i].cell = stringCell
			continue
		}
		for _, cell := range []cellType{signedCell, unsignedCell, floatCell, boolCell, stringCell} {
			if cell.takes(c.typ, reads) && (c.typ.Kind() != reflect.Slice || c.typ.Name() == "") {
				s[i].cell = cell
			}
		}
	}
	return s
}

func (s inferredSchema) Len() int                           { return len(s) }
func (s inferredSchema) Columns() []inferredColumn          { return s }
func (s inferredSchema) ColumnName(id int) (string, bool)   { return s[id].Name, true }
func (s inferredSchema) ColumnType(id int) (cellType, bool) { return s[id].cell, true }

func (s inferredSchema) FindColumn(name string) (int, bool) {
	id := slices.IndexFunc(s, func(c inferredColumn) bool { return c.Name == name })
	return id, id >= 0
}
