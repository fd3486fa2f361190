package flowjoin

import (
	"cmp"
	"fmt"
	"reflect"
)

// These constraints name the SDK's methods that the package calls, so that it need not import the SDK. Those for state
// are in state.go. Three more are looked up while the program runs: see celltypes.go and adapter.dynamicParameter.
type (
	// flow.ExtendedMessage and flow.Timer
	keyed[Row any] interface{ PartitionKey() Row }
	// flow.Payload
	payload[Schema any] interface {
		converter
		Schema() Schema
	}
	converter interface{ ConvertTo(any) error }
	// flow.Schema
	columnSet interface {
		Len() int
		ColumnName(int) (string, bool)
		FindColumn(string) (int, bool)
	}
	// flow.Runtime
	runtime[Parameters, Builder any] interface {
		Watermark(string) (uint64, bool)
		Parameters() Parameters
		MessageBuilder(string) (Builder, error)
	}
	// *flow.MessageBuilder
	builder[Builder, Output, Schema any] interface {
		Schema() Schema
		SetStruct(any) Builder
		SetEventTimestamp(uint64) Builder
		Finish() (Output, error)
	}
	// flow.OutputCollector
	collector[Collector, Output, Option, Request any] interface {
		AddMessage(Output, ...Option)
		AddTimer(Request)
		WithParentIDs(...string) Collector
	}
)

// An input is a message or a timer, free of the SDK's types.
type input struct {
	id, stream string
	seconds    uint64 // a message's time, or a timer's trigger
	key, row   row    // a timer has no row
	self       any    // the SDK's own value, which its Open functions take
	next       *input // the next input of the same key
	timers     int    // how many it has set
}

// A row is one of the SDK's payloads.
type row interface {
	converter
	columns() columnSet
}

type sdkRow[Row payload[Schema], Schema columnSet] struct{ payload *Row }

func (r sdkRow[Row, Schema]) ConvertTo(v any) error { return (*r.payload).ConvertTo(v) }
func (r sdkRow[Row, Schema]) columns() columnSet    { return (*r.payload).Schema() }

// A field is the index of a field of type T in a struct S of the SDK. The SDK has no getters and a constraint
// cannot name fields, so the package finds them by reflection, once, in New.
type field[S, T any] []int

func (f *field[S, T]) find(name string) error {
	s, want := reflect.TypeFor[S](), reflect.TypeFor[T]()
	if s.Kind() == reflect.Struct {
		if found, ok := s.FieldByName(name); ok && found.Type == want {
			// This fails for a field behind an embedded pointer, which could be nil.
			if v, err := reflect.New(s).Elem().FieldByIndexErr(found.Index); err == nil && v.CanSet() {
				*f = found.Index
				return nil
			}
		}
	}
	return fmt.Errorf("%v is not the SDK's type for its place among New's type arguments: "+
		"it has no field %s of type %v", s, name, want)
}

func (f field[S, T]) of(s *S) *T {
	return reflect.ValueOf(s).Elem().FieldByIndex(f).Addr().Interface().(*T)
}

// A reader reads the SDK's messages, or its timers.
type reader[S any, Row payload[Schema], Schema columnSet] struct {
	id, stream field[S, string]
	seconds    field[S, uint64]
	key, row   field[S, Row]
}

func (r *reader[S, Row, Schema]) find(seconds string, opens reflect.Type) error {
	err := cmp.Or(r.id.find("ID"), r.stream.find("StreamID"), r.seconds.find(seconds), r.key.find("Key"))
	if s := reflect.TypeFor[*S](); err == nil && opens != nil && !s.AssignableTo(opens) {
		return fmt.Errorf("the state's function takes a %v, and %v is not one", opens, s.Elem())
	}
	return err
}

func (r *reader[S, Row, Schema]) read(from []S) []input {
	inputs := make([]input, len(from))
	for i := range from {
		s := &from[i]
		inputs[i] = input{id: *r.id.of(s), stream: *r.stream.of(s), seconds: *r.seconds.of(s), self: s}
		inputs[i].key = sdkRow[Row, Schema]{r.key.of(s)}
		if r.row != nil {
			inputs[i].row = sdkRow[Row, Schema]{r.row.of(s)}
		}
	}
	return inputs
}

type requestFields[Request any] struct {
	trigger, hold field[Request, uint64]
	stream        field[Request, string]
}

// A binding holds all the fields of the SDK that the package uses.
type binding[Message, Timer, Request any, Row payload[Schema], Schema columnSet] struct {
	message reader[Message, Row, Schema]
	timer   reader[Timer, Row, Schema]
	request requestFields[Request]
}

func bind[Message, Timer, Request any, Row payload[Schema], Schema columnSet](
	opens reflect.Type,
) (*binding[Message, Timer, Request, Row, Schema], error) {
	b := new(binding[Message, Timer, Request, Row, Schema])
	return b, cmp.Or(
		b.message.find("EventTimestamp", opens), b.message.row.find("Payload"),
		b.timer.find("TriggerTimestamp", opens), b.request.trigger.find("TriggerTimestamp"),
		b.request.hold.find("EventTimestamp"), b.request.stream.find("StreamID"))
}
