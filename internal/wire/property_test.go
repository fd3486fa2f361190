package wire

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.ytsaurus.tech/yt/go/guid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/state/protocodec"
)

// A drawn is a type, with a way to draw its values.
type drawn struct {
	typ  reflect.Type
	draw func(*rapid.T) reflect.Value
	// mayFail says that some values cannot come back, so that writing them must fail.
	mayFail bool
}

func leaf[T any](draw func(*rapid.T) T) drawn {
	return drawn{typ: reflect.TypeFor[T](), draw: func(t *rapid.T) reflect.Value {
		var v T
		if upTo(t, 4) > 0 {
			v = draw(t)
		}
		return reflect.ValueOf(&v).Elem()
	}}
}

func made[T any]() drawn {
	values := rapid.Make[T]()
	return leaf(func(t *rapid.T) T { return values.Draw(t, "value") })
}

func failing(d drawn) drawn {
	d.mayFail = true
	return d
}

func upTo(t *rapid.T, n int) int { return rapid.IntRange(0, n).Draw(t, "n") }

func oneOf[T any](t *rapid.T, values ...T) T { return values[upTo(t, len(values)-1)] }

func drawText(t *rapid.T) string {
	var text string
	for range upTo(t, 3) {
		text += oneOf(t, "a", "***", "/", "%zz", "#", "?", ":", " ", "\xff", "\x00", "_")
	}
	return text
}

func drawFloat(t *rapid.T) float64 {
	return oneOf(t, rapid.Float64().Draw(t, "x"), 0.1, math.Copysign(0, -1), math.NaN(), math.Inf(1))
}

var berlin = must(time.LoadLocation("Europe/Berlin"))

func drawTime(t *rapid.T) time.Time {
	at := time.Unix(rapid.Int64Range(-1<<40, 1<<40).Draw(t, "seconds"), int64(upTo(t, 999_999_999)))
	return at.In(oneOf(t, time.UTC, time.Local, berlin, time.FixedZone("", 20701)))
}

func drawJSON(t *rapid.T, depth int) any {
	if depth == 0 || upTo(t, 1) == 0 {
		return oneOf[any](t, nil, true, drawText(t), drawFloat(t))
	}
	list, object := []any{}, map[string]any{}
	for range upTo(t, 2) {
		list = append(list, drawJSON(t, depth-1))
		object[drawText(t)] = list[len(list)-1]
	}
	return oneOf[any](t, list, object)
}

var keyLeaves = []drawn{
	made[bool](), made[int8](), made[int32](), made[int](), made[uint8](), made[uint16](), made[uint64](), leaf(drawText),
	made[namedColor](), made[namedOctet](), made[oneWay](), made[guid.GUID](), made[time.Duration](),
	leaf(func(t *rapid.T) secret { return secret(drawText(t)) }),
	leaf(func(t *rapid.T) byText { return byText{drawText(t)} }),
	leaf(func(t *rapid.T) netip.Addr {
		return netip.MustParseAddr(oneOf(t, "1.2.3.4", "::ffff:1.2.3.4", "fe80::1%eth0"))
	}),
	failing(leaf(func(t *rapid.T) sealedSecret { return sealedSecret{drawText(t)} })),
}

var leaves = append([]drawn{
	leaf(drawFloat), made[float32](), leaf(drawTime), made[sql.NullString](), made[net.IP](), made[net.IPNet](), made[json.RawMessage](),
	leaf(func(t *rapid.T) any {
		return oneOf(t, drawJSON(t, 2), any(upTo(t, 9)), any(drawTime(t)), any(json.Number(drawText(t))), any([]any(nil)))
	}),
	leaf(func(t *rapid.T) url.URL {
		user := oneOf(t, nil, url.User(drawText(t)), url.UserPassword(drawText(t), drawText(t)))
		return url.URL{Scheme: drawText(t), User: user, Host: drawText(t), Path: drawText(t), RawQuery: drawText(t)}
	}),
	leaf(func(t *rapid.T) *big.Int {
		return new(big.Int).Lsh(big.NewInt(int64(upTo(t, 4)-2)), uint(upTo(t, 200)))
	}),
	leaf(func(t *rapid.T) *big.Rat { return big.NewRat(int64(upTo(t, 9)), int64(1+upTo(t, 9))) }),
	leaf(func(t *rapid.T) *big.Float { return big.NewFloat(rapid.Float64().Draw(t, "x")) }),
	leaf(func(t *rapid.T) *regexp.Regexp { return regexp.MustCompile(oneOf(t, "", "a|ab", `^\d+$`)) }),
	leaf(func(t *rapid.T) *timestamppb.Timestamp { return timestamppb.New(drawTime(t)) }),
	leaf(func(t *rapid.T) *structpb.Value {
		return must(structpb.NewValue(oneOf[any](t, nil, drawFloat(t), []any{"a", map[string]any{"b": true, "c": 1}})))
	}),
	leaf(func(t *rapid.T) rounded { return rounded{drawFloat(t)} }),
	leaf(func(t *rapid.T) attributes { return attributes{drawText(t): oneOf[any](t, 1, 1.5, drawText(t))} }),
	failing(leaf(func(t *rapid.T) *wrapperspb.StringValue { return wrapperspb.String(drawText(t)) })),
	failing(leaf(func(t *rapid.T) unparsable { return unparsable{upTo(t, 2)} })),
	failing(leaf(func(t *rapid.T) any { return oneOf[any](t, inner{}, []any{new(int)}, 1) })),
	failing(leaf(func(t *rapid.T) netip.Prefix { return netip.PrefixFrom(netip.MustParseAddr("1.2.3.4"), upTo(t, 40)) })),
}, keyLeaves...)

// drawType draws a type, which is fit for a key if key is set.
func drawType(t *rapid.T, depth int, key bool) drawn {
	kinds := []reflect.Kind{reflect.Invalid, reflect.Struct, reflect.Array, reflect.Slice, reflect.Pointer, reflect.Map}
	from := leaves
	if key {
		kinds, from = kinds[:3], keyLeaves
	}
	kind := oneOf(t, kinds...)
	if depth == 0 || kind == reflect.Invalid {
		return rapid.Permutation(from).Draw(t, "leaves")[0] // this does not favour the first ones, as a drawn index would
	}
	a, b := drawType(t, depth-1, key || kind == reflect.Map), drawType(t, depth-1, key)
	d := drawn{mayFail: b.mayFail}
	var fill func(t *rapid.T, v reflect.Value)
	switch kind {
	case reflect.Struct:
		d.typ = reflect.StructOf([]reflect.StructField{{Name: "Z", Type: a.typ}, {Name: "A", Type: b.typ}})
		d.mayFail = a.mayFail || b.mayFail
		fill = func(t *rapid.T, v reflect.Value) { v.Field(0).Set(a.draw(t)); v.Field(1).Set(b.draw(t)) }
	case reflect.Array:
		d.typ = reflect.ArrayOf(2, b.typ)
		fill = func(t *rapid.T, v reflect.Value) { v.Index(upTo(t, 1)).Set(b.draw(t)) }
	case reflect.Slice:
		d.typ = reflect.SliceOf(b.typ)
		fill = func(t *rapid.T, v reflect.Value) {
			v.Set(reflect.MakeSlice(d.typ, 0, 0))
			for range upTo(t, 3) {
				v.Set(reflect.Append(v, b.draw(t)))
			}
		}
	case reflect.Pointer:
		d.typ = reflect.PointerTo(b.typ)
		fill = func(t *rapid.T, v reflect.Value) { v.Set(b.draw(t).Addr()) }
	case reflect.Map:
		d.typ, d.mayFail = reflect.MapOf(a.typ, b.typ), a.mayFail || b.mayFail
		fill = func(t *rapid.T, v reflect.Value) {
			v.Set(reflect.MakeMap(d.typ))
			for range upTo(t, 3) {
				v.SetMapIndex(a.draw(t), b.draw(t))
			}
		}
	}
	d.draw = func(t *rapid.T) reflect.Value {
		v := reflect.New(d.typ).Elem()
		if upTo(t, 5) < 5 {
			fill(t, v)
		}
		return v
	}
	return d
}

// exactly compares values without any of the package's own code.
var exactly = cmp.Options{
	cmp.Exporter(func(reflect.Type) bool { return true }),
	cmp.Comparer(func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }),
	cmp.Comparer(func(a, b time.Time) bool { return a.Equal(b) && a.String() == b.String() }),
	cmp.Comparer(func(a, b net.IP) bool { return reflect.DeepEqual(a, b) }),
	cmp.Comparer(func(a, b *big.Int) bool { return a.String() == b.String() }),
	cmp.Comparer(func(a, b *big.Rat) bool { return a == b || a != nil && b != nil && a.Cmp(b) == 0 }),
	cmp.Comparer(func(a, b *big.Float) bool {
		return a == b || a != nil && b != nil && a.Cmp(b) == 0 && a.Prec() == b.Prec()
	}),
	cmp.Comparer(proto.Equal),
}

// Whatever is written comes back equal, and only a value of a type that can lose something is refused.
func TestWhatIsWrittenComesBack(t *testing.T) {
	set := codec.NewSet(protocodec.Messages())
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			d := drawType(t, 3, false)
			p := must(newPlan(d.typ, set, inValue))
			if _, err := (&Type{plan: p}).Reads(p.description(2), 2); err != nil {
				t.Fatalf("%v does not read itself: %v", d.typ, err)
			}
			for range 4 {
				comesBack(t, d, p)
			}
		}
	})
}

func comesBack(t *rapid.T, d drawn, p *plan) {
	want, got := d.draw(t), reflect.New(d.typ)
	data, err := p.encode(nil, want.Addr().UnsafePointer(), 0)
	if err != nil {
		if !d.mayFail {
			t.Fatalf("%v: %v", d.typ, err)
		}
		return
	}
	in := decoder{rest: data}
	in.value(p, got.UnsafePointer(), 0)
	if err := in.end(d.typ); err != nil {
		t.Fatalf("%#v was written and cannot be read: %v", want, err)
	}
	if !cmp.Equal(want.Interface(), got.Elem().Interface(), exactly) {
		t.Fatalf("%v came back changed:\n%s", d.typ, cmp.Diff(want.Interface(), got.Elem().Interface(), exactly))
	}
	if _, err := json.Marshal(must(Generic(data))); err != nil {
		t.Fatal(err)
	}
}

func TestDrawnKeysAreEqualJustIfTheirBytesAre(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawType(t, 2, true)
		p := must(newPlan(d.typ, nil, inKey))
		byBytes, byKey := map[string]any{}, map[any]string{}
		for range 8 {
			comesBack(t, d, p)
			key := d.draw(t)
			if data, err := p.encode(nil, key.Addr().UnsafePointer(), 0); err == nil {
				if other, ok := byBytes[string(data)]; ok && other != key.Interface() {
					t.Fatalf("%v and %v have the same bytes", key, other)
				}
				if other, ok := byKey[key.Interface()]; ok && other != string(data) {
					t.Fatalf("%v is both %q and %q", key, data, other)
				}
				byBytes[string(data)], byKey[key.Interface()] = key.Interface(), string(data)
			}
		}
	})
}

// evolve draws a later form of a type, and returns it with the function that gives each value in that form.
func evolve(t *rapid.T, old reflect.Type) (reflect.Type, func(reflect.Value) reflect.Value) {
	typ, convert := old, func(v reflect.Value) reflect.Value { return v }
	wider := map[reflect.Type]reflect.Type{
		reflect.TypeFor[int8](): reflect.TypeFor[int32](), reflect.TypeFor[int32](): reflect.TypeFor[namedColor](),
		reflect.TypeFor[uint8](): reflect.TypeFor[int16](), reflect.TypeFor[uint16](): reflect.TypeFor[uint64](),
		reflect.TypeFor[float32](): reflect.TypeFor[float64](), reflect.TypeFor[string](): reflect.TypeFor[secret](),
	}
	switch {
	case wider[old] != nil:
		typ = wider[old]
		convert = func(v reflect.Value) reflect.Value { return v.Convert(wider[old]) }
	case old.Kind() == reflect.Slice && old.Name() == "":
		elem, convertElem := evolve(t, old.Elem())
		typ = reflect.SliceOf(elem)
		convert = func(v reflect.Value) reflect.Value {
			if v.IsNil() {
				return reflect.Zero(typ)
			}
			out := reflect.MakeSlice(typ, v.Len(), v.Len())
			for i := range v.Len() {
				out.Index(i).Set(convertElem(v.Index(i)))
			}
			return out
		}
	case old.Kind() == reflect.Struct && old.Name() == "":
		z, convertZ := evolve(t, old.Field(0).Type)
		a, convertA := evolve(t, old.Field(1).Type)
		typ = reflect.StructOf([]reflect.StructField{{Name: "A", Type: a}, {Name: "Z", Type: z}, {Name: "Gained", Type: reflect.PointerTo(a)}})
		convert = func(v reflect.Value) reflect.Value {
			out := reflect.New(typ).Elem()
			out.Field(0).Set(convertA(v.Field(1)))
			out.Field(1).Set(convertZ(v.Field(0)))
			return out
		}
	}
	if old.Kind() == reflect.Pointer || upTo(t, 1) == 0 {
		return typ, convert
	}
	return reflect.PointerTo(typ), func(v reflect.Value) reflect.Value { return addressable(convert(v)).Addr() }
}

func TestDrawnChangesKeepEveryValue(t *testing.T) {
	set := codec.NewSet(protocodec.Messages())
	rapid.Check(t, func(t *rapid.T) {
		d := drawType(t, 3, false)
		typ, convert := evolve(t, d.typ)
		old, now := must(newPlan(d.typ, set, inValue)), must(newPlan(typ, set, inValue))
		change := fmt.Sprintf("from %v to %v", d.typ, typ)
		if _, err := (&Type{plan: now}).Reads(old.description(2), 2); err != nil {
			t.Fatalf("%s: %v\n%s", change, err, strings.Join(old.description(2), "\n"))
		}
		for range 4 {
			v, got := d.draw(t), reflect.New(typ)
			data, err := old.encode(nil, v.Addr().UnsafePointer(), 0)
			if err != nil {
				continue
			}
			in := decoder{rest: data}
			in.value(now, got.UnsafePointer(), 0)
			if err := in.end(typ); err != nil || !cmp.Equal(convert(v).Interface(), got.Elem().Interface(), exactly) {
				t.Fatalf("%s: %#v became %#v, %v", change, v, got.Elem(), err)
			}
		}
	})
}
