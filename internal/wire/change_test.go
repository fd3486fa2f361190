package wire

import (
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/streamjoin/streamjoin/state/codec"
)

// becomes checks that a value that was stored from Old is read as want.
func becomes[Old, New any](t *testing.T, set *codec.Set, old Old, want New) {
	t.Helper()
	var got New
	err := errors.Join(reads[Old, New](set), typeOf[New](set).Decode(encode(t, old), 2, &got))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%#v became %#v, %v\nwant %#v", old, got, err, want)
	}
}

// namedColor is an enum that has gained methods.
type namedColor int

func (c namedColor) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "c%d", int(c)), nil }
func (c *namedColor) UnmarshalText(b []byte) error {
	_, err := fmt.Sscanf(string(b), "c%d", (*int)(c))
	return err
}

// otherBinary is another type with the methods of byBinary, and otherRounded one with those of rounded.
type (
	otherBinary  struct{ n byte }
	otherRounded struct{ X float64 }
)

func (b *otherBinary) MarshalBinary() ([]byte, error) { return []byte{b.n}, nil }
func (b *otherBinary) UnmarshalBinary(p []byte) error { b.n = p[0]; return nil }
func (otherRounded) MarshalBinary() ([]byte, error)   { return nil, nil }
func (*otherRounded) UnmarshalBinary([]byte) error    { return nil }

func TestChangesThatAreTaken(t *testing.T) {
	becomes(t, nil, []int{0, 2}, []namedColor{0, 2})
	becomes(t, nil, []namedColor{0, 2}, []int{0, 2})
	becomes(t, nil, "hunter2", secret("hunter2"))
	becomes(t, nil, struct{ X float64 }{0.25}, rounded{0.25})
	becomes(t, nil, rounded{0.25}, struct{ X float64 }{0.25})
	becomes(t, nil, map[string]any{"a": 1}, attributes{"a": 1})

	becomes(t, nil, map[int32]float32{-1: 0.5}, map[int64]float64{-1: 0.5})
	becomes(t, nil, []uint32{1 << 31}, []int64{1 << 31})
	becomes(t, nil, []byte{0, 255}, []uint16{0, 255})
	becomes(t, nil, [2]byte{0, 255}, [2]*int{ptr(0), ptr(255)})

	becomes(t, nil, inner{A: 1}, &inner{A: 1})
	becomes(t, nil, inner{A: 1}, struct{ A, B, Gained *int64 }{ptr[int64](1), ptr[int64](0), nil})
	becomes(t, nil, struct{ In inner }{}, struct{ In *struct{ A, B *int } }{&struct{ A, B *int }{ptr(0), ptr(0)}})
	becomes(t, nil, [][]int{nil, {}}, []*[]int{new([]int), {}})
	becomes(t, nil, []byBinary{{}, {1}}, []*byBinary{{}, {1}})
	becomes(t, nil, tree{Kids: []tree{{N: 1}}, Next: &tree{}}, &tree{Kids: []tree{{N: 1}}, Next: &tree{}})
	type linked struct {
		N    int64
		Kids []*linked
		Next *linked
	}
	becomes(t, nil, tree{Kids: []tree{{N: 1}}, Next: &tree{}}, linked{Kids: []*linked{{N: 1}}, Next: &linked{}})

	type reordered struct {
		Second int `yson:"B"`
		Gained [2]inner
		A      int
	}
	becomes(t, nil, inner{1, 2}, reordered{Second: 2, A: 1})
	becomes(t, codec.NewSet(codec.Dropped[inner]("AA", "Z")), []struct {
		A, B int
		AA   special
		Z    any
	}{{1, 2, someSpecial(), someDynamic()}}, []inner{{1, 2}})
	becomes(t, codec.NewSet(codec.Renamed[otherBinary](typeName(reflect.TypeFor[byBinary]()))), byBinary{1}, otherBinary{1})

	// A codec can be added for a type whose methods have failed a commit, and what they did store is still read.
	becomes(t, codec.NewSet(sealedCodec("sealed")), sealedSecret{"***"}, sealedSecret{"***"})
}

func TestChangesThatAreRefused(t *testing.T) {
	wantError(t, reads[inner, struct{ A int }](nil), ".B was stored and is gone", "codec.Dropped")
	wantError(t, reads[[]inner, []struct{ A, B float64 }](nil), "[].A was stored as int and is now float64")
	wantError(t, reads[inner, string](nil), "struct and is now string")
	wantError(t, reads[[4]int, [3]int](nil), "array of 4")
	wantError(t, reads[int64, int32](nil), "int64 and is now int32")
	wantError(t, reads[uint64, int64](nil), "uint64 and is now int64")
	wantError(t, reads[int8, uint64](nil), "int8 and is now uint64")
	wantError(t, reads[float64, float32](nil), "float64 and is now float32")
	wantError(t, reads[*int, int](nil), "pointer and is now int")
	wantError(t, reads[*int, **int](nil), "was stored as int and is now pointer")
	wantError(t, reads[string, byText](nil), "string and is now MarshalText")
	wantError(t, reads[struct{ F byBinary }, struct{ F otherBinary }](nil), ".F was stored from the type", "wire.byBinary", "codec.Renamed")
	wantError(t, reads[byBinary, *otherBinary](nil), "codec.Renamed")
	wantError(t, reads[byText, sealedSecret](nil), "codec.Renamed")
	wantError(t, reads[byText, secret](nil), "codec.Renamed")
	wantError(t, reads[rounded, otherRounded](nil), "codec.Renamed")

	stored := typeOf[sealedSecret](codec.NewSet(sealedCodec("a"))).Describe()
	_, err := typeOf[sealedSecret](codec.NewSet(sealedCodec("b"))).Reads(stored, 2)
	wantError(t, err, "codec a and is now codec b")
	_, err = typeOf[sealedSecret](nil).Reads(stored, 2)
	wantError(t, err, "codec a and is now MarshalText")

	wantError(t, decodeOf(encode(t, inner{1, 2}), new(struct{ A int })), `"B"`)
}

func TestDescriptionRemembersEarlierTypes(t *testing.T) {
	type first struct {
		N    int32
		Note string
	}
	type second struct{ N *int64 }
	dropped := codec.NewSet(codec.Dropped[second]("Note"))
	keep := must(typeOf[second](dropped).Reads(typeOf[first](nil).Describe(), 2))
	if again := must(typeOf[second](dropped).Reads(keep, 2)); !reflect.DeepEqual(again, keep) {
		t.Errorf("the description grew from %q to %q", keep, again)
	}
	_, err := typeOf[struct {
		N    *int64
		Note []int
	}](nil).Reads(keep, 2)
	wantError(t, err, ".Note was stored as string and is now slice")
	_, err = typeOf[second](nil).Reads(keep, 2)
	wantError(t, err, ".Note was stored and is gone")
	_, err = typeOf[first](nil).Reads(keep, 2)
	wantError(t, err, "pointer and is now int32")
}

// fromVersion1 checks that data of version 1 with the stored description is read as want.
func fromVersion1[T any](t *testing.T, set *codec.Set, stored []string, data string, want T) {
	t.Helper()
	var got T
	typ := typeOf[T](set)
	keep, err := typ.Reads(stored, 1)
	layouts := Layouts{}
	layouts.Add(typ.MatchLines(stored, 1))
	if err := errors.Join(err, typ.DecodeWith([]byte(data), 1, layouts, &got)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v\nwant %#v", got, err, want)
	}
	if !reflect.DeepEqual(keep, typ.Describe()) {
		t.Errorf("the description to keep is %q", keep)
	}
}

func TestChangesSinceVersion1(t *testing.T) {
	fromVersion1(t, nil, []string{"value: int"}, "\x02\x04", namedColor(2))
	fromVersion1(t, nil, []string{"value: MarshalText"}, "\x01\x04c2", namedColor(2))
	fromVersion1(t, nil, []string{"value: pointer", "value*: int"}, "\x02\x04", ptr(namedColor(2)))
	fromVersion1(t, nil, []string{"value: string"}, "\x01\x02a", secret("a"))
	fromVersion1(t, nil, []string{"value: slice", "value[]: MarshalText"}, "[#;\x01\x04c2;]", []*namedColor{new(namedColor), ptr(namedColor(2))})
	fromVersion1(t, nil, []string{"value: slice", "value[]: uint8"}, "\x01\x02\xff", []int{255})
	fromVersion1(t, codec.NewSet(sealedCodec("a")), []string{"value: MarshalText"}, "\x01\x02a", sealedSecret{"a"})

	type now struct{ A, B, Gained *int64 }
	stored := []string{"value: struct", "value.A: int32", "value.B: int32", "value.C: slice", "value.C[]: bool"}
	fromVersion1(t, codec.NewSet(codec.Dropped[now]("C")), stored, "{\x01\x02B=\x02\x02;\x01\x02C=[\x05;];}", now{A: ptr[int64](0), B: ptr[int64](1)})

	_, err := typeOf[namedColor](nil).Reads([]string{"value: MarshalBinary"}, 1)
	wantError(t, err, "MarshalBinary and is now int")
}
