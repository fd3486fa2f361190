// Package protocodec lets a join store protobuf messages: as rows, as accumulators, or anywhere inside them.
//
//	j, err := join.New(w, rule, &join.Options{Codecs: codec.NewSet(protocodec.Messages())})
//
// It is a package of its own so that programs with no messages do not link protobuf.
package protocodec

import (
	"reflect"

	"google.golang.org/protobuf/proto"

	"github.com/streamjoin/streamjoin/internal/wire/custom"
	"github.com/streamjoin/streamjoin/state/codec"
)

// Messages stores every generated message type in protobuf's binary format, with its unknown fields, and also if it
// lacks a required field. A message comes back equal by proto.Equal, or else the commit fails.
//
// A message's full name is stored, and data that was stored under another name is refused. Which changes to its fields
// are safe is for protobuf's own rules to say: they are not checked. A [codec.For] of one type overrides this option.
func Messages() codec.Option {
	return codec.Option(custom.NewOption(func(s *custom.Settings) error {
		s.Families = append(s.Families, codecOf)
		return nil
	}))
}

// codecOf returns the codec of t if *t is a generated message, and otherwise nil.
func codecOf(t reflect.Type) *custom.Codec {
	name := messageName(t)
	if name == "" {
		return nil
	}
	return &custom.Codec{
		Name: "protobuf " + name,
		Encode: func(v any) ([]byte, error) {
			return proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(v.(proto.Message))
		},
		Decode: func(v any, data []byte) error {
			return proto.UnmarshalOptions{AllowPartial: true}.Unmarshal(data, v.(proto.Message))
		},
		Equal:     func(a, b any) bool { return proto.Equal(a.(proto.Message), b.(proto.Message)) },
		TakesZero: true, // other goroutines may be reading the message, which writes to its private fields
	}
}

// messageName returns the full name of the message *t, or "" if *t is not a generated message.
func messageName(t reflect.Type) string {
	// A struct that embeds a message has its methods too, but protobuf would store the embedded message alone.
	// Such methods panic if the embedded pointer is nil. Otherwise they give away the embedded type.
	defer func() { _ = recover() }()
	m, ok := reflect.New(t).Interface().(proto.Message)
	if !ok || reflect.TypeOf(m.ProtoReflect().Interface()) != reflect.TypeOf(m) {
		return ""
	}
	descriptor := m.ProtoReflect().Descriptor()
	if descriptor == nil {
		return "" // it is a dynamicpb.Message, whose Go type does not say which message it is
	}
	return string(descriptor.FullName())
}
