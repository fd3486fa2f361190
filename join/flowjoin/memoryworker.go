package flowjoin

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"go.ytsaurus.tech/yt/go/yson"
)

// A memoryWorker is the worker of one call that a Driver makes. It collects the call's effects.
type memoryWorker[Out any] struct {
	driver          *Driver[Out]
	layout          *layout
	static, dynamic map[string]yson.RawValue
	keys            map[string]row // by the id of an input

	opened       map[string]*memoryState
	staged, sent []Out
	newTimers    []input
}

func newMemoryWorker[Out any](d *Driver[Out], l *layout, inputs []input) (*memoryWorker[Out], error) {
	w := &memoryWorker[Out]{driver: d, layout: l, keys: map[string]row{}, opened: map[string]*memoryState{}}
	for _, in := range inputs {
		w.keys[in.id] = in.key
	}
	if err := cmp.Or(throughYSON(d.Parameters, &w.static), throughYSON(d.Dynamic, &w.dynamic)); err != nil {
		return nil, fmt.Errorf("flowjoin: the Driver's parameters: %w", err)
	}
	return w, nil
}

func (w *memoryWorker[_]) watermark(stream string) (uint64, bool) {
	return w.driver.watermarks[stream], true
}
func (w *memoryWorker[_]) parameter(name string) []byte        { return w.static[name] }
func (w *memoryWorker[_]) dynamicParameter(name string) []byte { return w.dynamic[name] }
func (w *memoryWorker[_]) send()                               { w.sent, w.staged = append(w.sent, w.staged...), nil }
func (w *memoryWorker[_]) drop()                               { w.staged = nil }

func (w *memoryWorker[_]) columns(stream string) (columnSet, error) {
	tab := w.layout.output
	if side, isInput := w.layout.sideOf[stream]; isInput {
		tab = w.layout.events[side].table
	} else if stream == w.layout.Rejected {
		tab = w.layout.rejection
	}
	return inferColumns(tab, inference(w.driver.OwnSchemas)), nil
}

func (w *memoryWorker[_]) open(in *input) (any, error) {
	key := fmt.Sprintf("%#v", in.key.(memoryRow).cells) // a map prints in the order of its keys
	if w.opened[key] == nil {
		w.opened[key] = &memoryState{w.driver.states[key]}
	}
	return w.opened[key], nil
}

// stage copies a result through its cells, as a reader of the stream would get it.
func (w *memoryWorker[Out]) stage(_, stream string, _ uint64, row any) error {
	if stream != w.layout.Output {
		return nil // the Driver hears of rejections through the handler
	}
	var result Out
	cells, err := w.layout.output.cells(row)
	err = cmp.Or(err, memoryRow{cells: cells}.ConvertTo(&result))
	w.staged = append(w.staged, result)
	return err
}

func (w *memoryWorker[_]) setTimer(parent, stream string, trigger, _ uint64) {
	t := input{id: w.driver.newID(), stream: stream, seconds: trigger, key: w.keys[parent]}
	w.newTimers = append(w.newTimers, t)
}

// message makes the input for a message that a Driver was sent.
func (a arrival) message(keyColumns []string, how inference) (input, error) {
	v := reflect.Indirect(reflect.ValueOf(a.row))
	switch {
	case a.seconds == 0 || a.seconds >= lastSecond:
		return input{}, fmt.Errorf("its time is %d, and Flow takes Unix seconds from 1 to %d", a.seconds,
			int64(lastSecond-1))
	case !v.IsValid():
		return input{}, fmt.Errorf("its row is a nil %T", a.row)
	}
	tab, err := tableOf(v.Type())
	if err != nil {
		return input{}, err
	}
	row := memoryRow{schema: inferColumns(tab, how)}
	row.cells, err = tab.cells(a.row)
	key := memoryRow{inferredSchema{{Name: "hash", cell: nullCell}}, map[string]any{}}
	for _, name := range keyColumns {
		id, found := row.schema.FindColumn(name)
		if !found {
			return input{}, fmt.Errorf("%v has no column %q, which the key needs", tab.typ, name)
		}
		key.schema, key.cells[name] = append(key.schema, row.schema[id]), row.cells[name]
	}
	if len(keyColumns) == 0 {
		err = errNoKeyColumns
	}
	return input{id: a.id, stream: a.stream, seconds: a.seconds, key: key, row: row}, err
}

var errNoKeyColumns = errors.New("it has no key, because NewDriver was given no columns")

// A memoryRow is a row without the SDK. Its cells are as table.cells gives them, and never change.
type memoryRow struct {
	schema inferredSchema
	cells  map[string]any
}

func (r memoryRow) columns() columnSet { return r.schema }

// ConvertTo fills the fields whose cells are not null.
func (r memoryRow) ConvertTo(p any) error {
	tab, err := tableOf(reflect.TypeOf(p).Elem())
	for _, c := range tab.columns {
		if r.cells[c.name] == nil {
			continue
		}
		field := reflect.ValueOf(p)
		for _, i := range c.index {
			field = allocate(field).Field(i)
		}
		if err := setField(allocate(field), reflect.ValueOf(r.cells[c.name])); err != nil {
			return fmt.Errorf("column %q: %w", c.name, err)
		}
	}
	return err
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

// setField sets a scalar without calling the methods of the field's type, as the SDK does.
func setField(field, cell reflect.Value) error {
	switch {
	case cell.Kind() == reflect.Slice || field.Kind() == reflect.Interface:
		return throughYSON(cell.Interface(), field.Addr().Interface())
	case cell.CanInt() && field.CanInt() && !field.OverflowInt(cell.Int()),
		cell.CanUint() && field.CanUint() && !field.OverflowUint(cell.Uint()),
		cell.CanFloat() && field.CanFloat() && !field.OverflowFloat(cell.Float()),
		cell.Kind() == field.Kind(), cell.Kind() == reflect.String && isBytes(field):
		field.Set(cell.Convert(field.Type()))
		return nil
	}
	return fmt.Errorf("%#v does not fit a field of type %v", cell, field.Type())
}

// A memoryState is one key's state for the length of a call. It serves as either kind of the SDK's accessors.
type memoryState struct{ memoryRow }

func (s *memoryState) Get() ([]byte, bool) {
	blob, ok := s.cells["blob"].(string)
	return []byte(blob), ok
}

func (s *memoryState) Set(blob []byte) error {
	s.cells = map[string]any{"blob": string(blob)}
	return nil
}

func (s *memoryState) Clear() error {
	s.cells = nil
	return nil
}

func (s *memoryState) ConvertTo(p any) (bool, error) { return true, s.memoryRow.ConvertTo(p) }

func (s *memoryState) ConvertFrom(p any) error {
	tab, err := tableOf(reflect.TypeOf(p).Elem())
	if err == nil {
		s.cells, err = tab.cells(p)
	}
	return err
}

func (*memoryState) columns() columnSet { return everyColumn{} }

// everyColumn is the schema of the table of a state, which a Driver does not know. Every field fits it.
type everyColumn struct{}

func (everyColumn) Len() int                      { return 0 }
func (everyColumn) ColumnName(int) (string, bool) { return "", false }
func (everyColumn) FindColumn(string) (int, bool) { return 0, true }
