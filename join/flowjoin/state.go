package flowjoin

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// A State says where Flow keeps each key's state. [Internal], [External] and [ExternalColumn] make one.
// A key's state may take up to 64 KB less than 16 MB. An event that would make it larger gets the verdict overflow.
type State[Runtime any] struct {
	storage
	input reflect.Type // what the SDK's function takes for a message or a timer
	open  func(rt Runtime, in any) (accessor any, err error)
}

type storage struct {
	kind         storageKind
	name, column string
}

type storageKind int

const (
	inBytes  storageKind = iota // a blob in internal state
	inColumn                    // a blob in a column of a table
	inRow                       // an accumulator as a row of a table
)

// The methods of the SDK's accessors that the package calls.
type (
	// flow.RawStateAccessor
	rawAccessor interface {
		Get() ([]byte, bool)
		Set([]byte) error
		Clear() error
	}
	// flow.ExternalStateAccessor
	externalAccessor[Schema any] interface {
		rowAccessor
		Schema() Schema
	}
	rowAccessor interface {
		ConvertTo(any) (bool, error)
		ConvertFrom(any) error
		Clear() error
	}
)

// Internal keeps any join's state in Flow's internal state, as bytes that every later release reads. Pass
// flow.OpenRawState, and a name that the spec lists in parameters.internal_states.
func Internal[Runtime, Input any, Accessor rawAccessor](
	open func(Runtime, string, Input) (Accessor, error), name string,
) State[Runtime] {
	return newState(storage{kind: inBytes, name: name}, open, func(a Accessor) any { return a })
}

// External keeps the state of a Deadline with a Fold in a table, where the accumulator's fields are the columns.
// So the join can take over the table and the timers of a hand-written one, and hand them back. A nil pointer is
// a null, and a zero accumulator is no row. Pass flow.OpenExternalState, and a key of external_state_managers.
func External[Runtime, Input any, Accessor externalAccessor[Schema], Schema columnSet](
	open func(Runtime, string, Input) (Accessor, error), name string,
) State[Runtime] {
	wrap := func(a Accessor) any { return tableRow[Accessor, Schema]{a} }
	return newState(storage{kind: inRow, name: name}, open, wrap)
}

// ExternalColumn keeps any join's state in one string column of a table, in the same bytes as [Internal], and
// leaves the table's other columns alone. The other arguments are those of [External].
func ExternalColumn[Runtime, Input any, Accessor externalAccessor[Schema], Schema columnSet](
	open func(Runtime, string, Input) (Accessor, error), name, column string,
) State[Runtime] {
	s := External(open, name)
	s.kind, s.column = inColumn, column
	return s
}

func newState[Runtime, Input, Accessor any](
	s storage, open func(Runtime, string, Input) (Accessor, error), wrap func(Accessor) any,
) State[Runtime] {
	if open == nil {
		return State[Runtime]{}
	}
	return State[Runtime]{s, reflect.TypeFor[Input](), func(rt Runtime, in any) (any, error) {
		a, err := open(rt, s.name, in.(Input)) // New has checked the types
		return wrap(a), err
	}}
}

func (s State[Runtime]) check() error {
	switch {
	case s.open == nil:
		return errors.New("the State is zero, or its function is nil")
	case s.name == "":
		return errors.New("the state's name is empty")
	case s.kind != inBytes && s.name[0] != '/':
		return fmt.Errorf("the name of external state %q must start with /", s.name)
	case s.kind != inBytes && (strings.HasSuffix(s.name, "/") || strings.Contains(s.name, "//")):
		return fmt.Errorf("the name of external state %q must not end with / or contain //", s.name)
	case s.kind == inColumn && (s.column == "" || s.column == "-" || strings.Contains(s.column, ",")):
		return fmt.Errorf("a yson tag cannot name the column %q", s.column)
	}
	return nil
}

// An openRow is one key's row of a table.
type openRow interface {
	rowAccessor
	columns() columnSet
}

type tableRow[Accessor externalAccessor[Schema], Schema columnSet] struct{ a Accessor }

func (r tableRow[_, _]) ConvertTo(v any) (bool, error) { return r.a.ConvertTo(v) }
func (r tableRow[_, _]) ConvertFrom(v any) error       { return r.a.ConvertFrom(v) }
func (r tableRow[_, _]) Clear() error                  { return r.a.Clear() }
func (r tableRow[_, _]) columns() columnSet            { return r.a.Schema() }
