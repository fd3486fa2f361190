package wire

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"slices"

	"go.ytsaurus.tech/yt/go/yson"
)

const bothMethods = "MarshalBinary and UnmarshalBinary methods"

// methods is a way for a type to marshal itself. Its functions take a pointer to the value.
type methods struct {
	name             string
	writers, readers []reflect.Type // the type needs one interface of each list
	marshal          func(any) ([]byte, error)
	unmarshal        func(any, []byte) error
}

// ways is in order of preference.
var ways = []*methods{{
	name:    "YSON",
	writers: []reflect.Type{reflect.TypeFor[yson.Marshaler](), reflect.TypeFor[yson.StreamMarshaler]()},
	readers: []reflect.Type{reflect.TypeFor[yson.Unmarshaler](), reflect.TypeFor[yson.StreamUnmarshaler]()},
	marshal: func(v any) ([]byte, error) {
		b, err := yson.MarshalFormat(v, yson.FormatBinary)
		if err != nil {
			return nil, err
		}
		return b, yson.Valid(b)
	},
	unmarshal: func(v any, b []byte) error {
		// A method may assume valid input. This also bounds its depth.
		if err := yson.Valid(b); err != nil {
			return err
		}
		return yson.Unmarshal(b, v)
	},
}, {
	name:      "Binary",
	writers:   []reflect.Type{reflect.TypeFor[encoding.BinaryMarshaler]()},
	readers:   []reflect.Type{reflect.TypeFor[encoding.BinaryUnmarshaler]()},
	marshal:   func(v any) ([]byte, error) { return v.(encoding.BinaryMarshaler).MarshalBinary() },
	unmarshal: func(v any, b []byte) error { return v.(encoding.BinaryUnmarshaler).UnmarshalBinary(b) },
}, {
	name:      "Text",
	writers:   []reflect.Type{reflect.TypeFor[encoding.TextMarshaler]()},
	readers:   []reflect.Type{reflect.TypeFor[encoding.TextUnmarshaler]()},
	marshal:   func(v any) ([]byte, error) { return v.(encoding.TextMarshaler).MarshalText() },
	unmarshal: func(v any, b []byte) error { return v.(encoding.TextUnmarshaler).UnmarshalText(b) },
}}

// methodsOf returns the way in which t marshals itself, or else advice on how it could.
func methodsOf(t reflect.Type) (m *methods, advice string) {
	advice = fmt.Sprintf("give %v %s", t, bothMethods)
	for _, m := range ways {
		writes, reads := has(t, m.writers), has(t, m.readers)
		switch from := embedded(t, slices.Concat(m.writers, m.readers)); {
		case from != "":
			// Promoted methods would drop the other fields, and reflect cannot tell them from t's own.
			advice = fmt.Sprintf("give the embedded field %s a name and %v its own %s", from, t, bothMethods)
		case writes && reads:
			return m, ""
		case writes != reads:
			advice = fmt.Sprintf("give %v both Marshal%s and Unmarshal%[2]s: it has only one", t, m.name)
		}
	}
	return nil, advice
}

func has(t reflect.Type, anyOf []reflect.Type) bool {
	return slices.ContainsFunc(anyOf, reflect.PointerTo(t).Implements)
}

// embedded returns the name of a field that t embeds and that has one of the interfaces, or "".
func embedded(t reflect.Type, anyOf []reflect.Type) string {
	if t.Kind() != reflect.Struct {
		return ""
	}
	for i := range t.NumField() {
		if f := t.Field(i); f.Anonymous && (has(f.Type, anyOf) || slices.ContainsFunc(anyOf, f.Type.Implements)) {
			return f.Name
		}
	}
	return ""
}

// read gives a copy of b to v's method, which may keep it, and may trust it enough to panic.
func (m *methods) read(v reflect.Value, b []byte) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return m.unmarshal(v.Addr().Interface(), bytes.Clone(b))
}
