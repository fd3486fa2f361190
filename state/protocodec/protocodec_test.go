package protocodec_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/state/protocodec"
)

var messages = codec.NewSet(protocodec.Messages())

func typeOf[T any](t *testing.T) *wire.Type {
	t.Helper()
	typ, err := wire.New(reflect.TypeFor[T](), messages)
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

func again[T any](t *testing.T, v T) (got T) {
	t.Helper()
	typ := typeOf[T](t)
	data, err := typ.Append(nil, unsafe.Pointer(&v))
	if err := errors.Join(err, typ.Decode(data, 2, unsafe.Pointer(&got))); err != nil {
		t.Fatal(err)
	}
	return got
}

func comesBack[T any](t *testing.T, want T) {
	t.Helper()
	if diff := cmp.Diff(want, again(t, want), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func TestMessagesComeBack(t *testing.T) {
	withUnknownField := &timestamppb.Timestamp{Seconds: 1}
	withUnknownField.ProtoReflect().SetUnknown([]byte{9 << 3, 7})
	comesBack(t, withUnknownField)
	comesBack(t, &descriptorpb.UninterpretedOption_NamePart{}) // it lacks its required fields
	comesBack(t, map[string][]*durationpb.Duration{"a": {{Nanos: 1}}})
	if got := again(t, []*timestamppb.Timestamp{nil, {}}); got[0] != nil || got[1] == nil {
		t.Errorf("a nil and an empty message came back as %#v", got)
	}
}

func TestStructThatEmbedsAMessageKeepsItsOtherFields(t *testing.T) {
	type byPointer struct {
		*timestamppb.Timestamp
		Note string
	}
	type byValue struct {
		timestamppb.Timestamp
		Note string
	}
	if got := again(t, byPointer{&timestamppb.Timestamp{Seconds: 1}, "a"}); got.GetSeconds() != 1 || got.Note != "a" {
		t.Errorf("got %v and %q", got.Timestamp, got.Note)
	}
	if got := again(t, &byValue{timestamppb.Timestamp{Seconds: 1}, "a"}); got.GetSeconds() != 1 || got.Note != "a" {
		t.Errorf("got %v and %q", &got.Timestamp, got.Note)
	}
}

func TestRefusals(t *testing.T) {
	_, err := wire.New(reflect.TypeFor[struct{ At *timestamppb.Timestamp }](), nil)
	refused(t, err, ".At is a protobuf message: set join.Options.Codecs to codec.NewSet(protocodec.Messages())")
	_, err = wire.New(reflect.TypeFor[*dynamicpb.Message](), messages)
	refused(t, err, "codec.For")
	_, err = wire.NewKey(reflect.TypeFor[*timestamppb.Timestamp](), messages)
	refused(t, err, "pointer in a key")

	_, err = typeOf[*durationpb.Duration](t).Reads(typeOf[*timestamppb.Timestamp](t).Describe(), 2)
	refused(t, err, "google.protobuf.Timestamp and is now codec protobuf google.protobuf.Duration")

	notText := wrapperspb.String("\xff")
	_, err = typeOf[*wrapperspb.StringValue](t).Append(nil, unsafe.Pointer(&notText))
	refused(t, err, "UTF-8")
}
