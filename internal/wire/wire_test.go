package wire

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"net/url"
	"reflect"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"
	"go.ytsaurus.tech/yt/go/yson"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/window"
)

type (
	flag    bool
	celsius float32
	octet   uint8
	moment  time.Time
	loop    *loop
	inner   struct{ A, B int }
	Other   struct{ A string }
	tree    struct {
		N    int
		Kids []tree
		Next *tree
	}

	// plain is made only of what rapid can generate.
	plain struct {
		Bool    flag
		Small   int8
		Big     uint64
		Float   float64
		Named   celsius
		Text    string `yson:"text,omitempty"`
		Attr    int    `yson:"a,attr"`
		Value   []int  `yson:",value"`
		Bytes   []byte
		Octets  []octet
		ID      [16]byte
		Grid    [2][2]float32
		Nested  [][]string
		ByInt   map[int]int
		ByPair  map[inner][]bool
		Set     map[string]struct{}
		Twice   **int
		ToSlice *[]int
		Wait    time.Duration
		At      window.Time
		Millis  yson.Duration
	}

	// These marshal themselves.
	byBinary struct{ n byte }
	byText   struct{ s string }
	byYSON   struct{ v any }
	byStream struct{ n int64 }
	oneWay   int
	halfway  struct{ n int }
)

var errOwn = errors.New("own error")

func (b *byBinary) MarshalBinary() ([]byte, error) {
	if b.n == 13 {
		return nil, errOwn
	}
	return []byte{b.n}, nil
}
func (b *byBinary) UnmarshalBinary(p []byte) error { b.n = p[0]; return nil } // panics on no bytes
func (b byText) MarshalText() ([]byte, error)      { return []byte(b.s), nil }
func (b *byText) UnmarshalText(p []byte) error     { b.s = string(p); return nil }
func (b byYSON) MarshalYSON() ([]byte, error)      { return yson.Marshal(b.v) }
func (b *byYSON) UnmarshalYSON(p []byte) error     { return yson.Unmarshal(p, &b.v) }
func (b byStream) MarshalYSON(w *yson.Writer) error {
	if b.n < 0 {
		w.BeginList() // and never ends it
	}
	w.Int64(b.n)
	return nil
}
func (b *byStream) UnmarshalYSON(r *yson.Reader) error { return (&yson.Decoder{R: r}).Decode(&b.n) }
func (oneWay) MarshalText() ([]byte, error)            { return []byte("lossy"), nil }
func (h halfway) MarshalText() ([]byte, error)         { return fmt.Append(nil, h.n), nil }

// special holds what package yson would lose or could not write.
type special struct {
	inner
	*Other
	time.Time     // its methods are promoted
	byText        // and so would these be
	A         int // shadows two others
	_         int
	_         [0]func()
	Moment    moment
	Micro     yson.Time
	Addr      netip.Addr
	URL       *url.URL
	Int       big.Int
	Binary    []byBinary
	Keyed     map[byText]byBinary
	YSON      byYSON
	Stream    *byStream
	OneWay    oneWay
	Tree      tree
	Loop      loop
}

func someSpecial() special {
	at := time.Unix(1700000000, 123456789).UTC()
	return special{
		inner: inner{1, 2}, Other: &Other{}, Time: at, byText: byText{"\xff"}, A: 3,
		Moment: moment(at), Micro: yson.Time(at), Addr: netip.MustParseAddr("fe80::1%eth0"),
		URL: &url.URL{Scheme: "file", Path: "/a"}, Int: *big.NewInt(-5), Binary: []byBinary{{0}, {7}},
		Keyed: map[byText]byBinary{{"b"}: {1}, {}: {2}}, YSON: byYSON{[]any{"x", int64(1)}},
		Stream: &byStream{9}, OneWay: 4, Tree: tree{Kids: []tree{{N: 1}, {Kids: []tree{}}}, Next: &tree{}},
		Loop: new(loop),
	}
}

func somePlain() plain {
	return plain{
		Bool: true, Small: -128, Big: math.MaxUint64, Float: math.Inf(-1), Named: 0.1, Text: "\x00\xff", Attr: 1,
		Value: []int{}, Bytes: []byte{}, Octets: []octet{1}, ID: [16]byte{15: 1}, Grid: [2][2]float32{1: {1: 2}},
		Nested: [][]string{nil, {}, {""}}, ByInt: map[int]int{2: 0, -1: 1, 0: 2}, ByPair: map[inner][]bool{{1, 0}: {false}},
		Set: map[string]struct{}{"": {}}, Twice: new(*int), ToSlice: new([]int), Wait: 1, At: window.Min, Millis: 1,
	}
}

func encode[T any](t rapid.TB, v T) []byte {
	t.Helper()
	b, err := appendOf([]byte("prefix"), &v)
	if err != nil {
		t.Fatal(err)
	}
	b, ok := bytes.CutPrefix(b, []byte("prefix"))
	if err := yson.Valid(b); err != nil || !ok {
		t.Fatalf("%q: prefix kept: %v, as YSON: %v", b, ok, err)
	}
	return b
}

// again returns v as it comes back.
func again[T any](t rapid.TB, v T) (got T) {
	t.Helper()
	b := encode(t, v)
	if err := decodeOf(b, &got); err != nil {
		t.Fatal(err)
	}
	clear(b) // got must not share it
	return got
}

func whole[T any](t rapid.TB, v T) {
	t.Helper()
	if got := again(t, v); !reflect.DeepEqual(got, v) {
		t.Fatalf("got %#v\nwant %#v", got, v)
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, w := range words {
		if err == nil || !strings.Contains(err.Error(), w) {
			t.Errorf("got error %v, want one with %q", err, w)
		}
	}
}

func TestValuesComeBackWhole(t *testing.T) {
	whole(t, somePlain())
	whole(t, someSpecial())
	whole(t, special{})
	whole(t, struct{}{})
	whole(t, "")
	whole(t, netip.Addr{})
	whole(t, &byText{})
	whole(t, struct {
		netip.Addr
		Port int
	}{netip.IPv6Loopback(), 80})
	whole(t, struct{ *inner }{&inner{A: 1}})
	plains := rapid.Make[plain]()
	rapid.Check(t, func(t *rapid.T) {
		v := plains.Draw(t, "v")
		whole(t, v)
		if !bytes.Equal(encode(t, v), encode(t, again(t, v))) {
			t.Fatal("equal values have different bytes")
		}
	})
}

func TestOddFloats(t *testing.T) {
	type deep struct{ In struct{ X [1]float64 } }
	for _, x := range []float64{math.Copysign(0, -1), math.NaN(), math.SmallestNonzeroFloat64} {
		var v deep
		v.In.X[0] = x
		if got := again(t, v).In.X[0]; math.Float64bits(got) != math.Float64bits(x) {
			t.Errorf("%v came back as %v", x, got)
		}
	}
	if got := again(t, float32(math.NaN())); !math.IsNaN(float64(got)) {
		t.Errorf("NaN came back as %v", got)
	}
}

func TestTimesKeepTheirLocation(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	zones := []*time.Location{time.UTC, time.Local, berlin, time.FixedZone("", 3601), time.FixedZone("CET", -60)}
	for _, loc := range zones {
		for _, at := range []time.Time{{}, time.Unix(1700000000, 1), time.Date(12000, 1, 1, 0, 0, 0, 0, time.UTC)} {
			at = at.In(loc)
			got := again(t, at)
			if got.String() != at.String() || got.Location().String() != loc.String() ||
				!got.AddDate(0, 6, 0).Equal(at.AddDate(0, 6, 0)) {
				t.Errorf("%v in %v came back as %v in %v", at, loc, got, got.Location())
			}
		}
	}
	at := time.Unix(1700000000, 0).In(berlin)
	for _, name := range []string{"Europe/Nobody", "Europe/London"} {
		var got time.Time
		err := decodeOf(bytes.Replace(encode(t, at), []byte("Europe/Berlin"), []byte(name), 1), &got)
		if err != nil || got.String() != at.String() {
			t.Errorf("in %s, %v came back as %v, %v", name, at, got, err)
		}
	}
}

// The format is stored: these bytes and lines may never change.
func TestFormat(t *testing.T) {
	for i, c := range [][2]string{
		{hex.EncodeToString(encode(t, somePlain())), plainVersion2},
		{hex.EncodeToString(encode(t, someDynamic())), dynamicVersion2},
		{string(encode(t, time.Unix(1, 2).In(time.FixedZone("Z", 3)))), "<D=#>[\x02\x02;\x02\x04;\x02\x06;\x01\x02Z;\x01\x00;]"},
	} {
		if c[0] != strings.Join(strings.Fields(c[1]), "") {
			t.Errorf("value %d is now %q", i, c[0])
		}
	}
	type row struct {
		Odd  map[string][2]uint8 `yson:"a.b: c"`
		At   time.Time
		Addr netip.Addr
		Tree tree
	}
	want := []string{
		"value: struct", "value.Addr: MarshalBinary", "value.At: time", "value.Tree: struct",
		"value.Tree.Kids: slice", "value.Tree.Kids[]: like value.Tree", "value.Tree.N: int",
		"value.Tree.Next: pointer", "value.Tree.Next*: like value.Tree",
		`value."a.b\x3a c": map`, `value."a.b\x3a c"[key]: string`, `value."a.b\x3a c"[]: array of 2`, `value."a.b\x3a c"[][]: uint8`,
	}
	if diff := cmp.Diff(want, typeOf[row](nil).plan.description(1)); diff != "" {
		t.Error(diff)
	}
	want = slices.Insert(want, 2, "value.Addr: MarshalText", "value.Addr[type]: net/netip.Addr")
	if diff := cmp.Diff(want, typeOf[row](nil).Describe()); diff != "" {
		t.Error(diff)
	}
}

func TestEveryVersionOpens(t *testing.T) {
	opens(t, 1, fromHex(plainVersion1), somePlain())
	opens(t, 1, fromHex(specialVersion1), someSpecial())
	opens(t, 2, fromHex(plainVersion2), somePlain())
	opens(t, 2, fromHex(specialVersion2), someSpecial())
	opens(t, 2, fromHex(dynamicVersion2), someDynamic())
}

func opens[T any](t *testing.T, version int, data []byte, want T) {
	t.Helper()
	typ := typeOf[T](nil)
	var got T
	if err := typ.Decode(data, version, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v\nwant %#v", got, err, want)
	}
	for n := range data {
		if typ.Decode(data[:n], version, new(T)) == nil {
			t.Errorf("the first %d of %d bytes were read", n, len(data))
		}
	}
}

func TestPackageYSONReadsPlainStructs(t *testing.T) {
	type row struct {
		ID    string `yson:"id"`
		N     []int64
		Price *float64
		Count uint16
		OK    bool
	}
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[row]().Filter(func(r row) bool { return len(r.N) > 0 }).Draw(t, "row")
		var got row
		if err := yson.Unmarshal(encode(t, want), &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestCheckRefuses(t *testing.T) {
	type hidden struct{ n int }
	type skipped struct {
		N int `yson:"-"`
	}
	type twice struct {
		A int `yson:"B"`
		B int
	}
	type promoted struct {
		netip.Addr
		port int
	}
	type selfKeyed struct{ M *map[*selfKeyed]int }
	_, _ = hidden{}.n, promoted{}.port
	wantError(t, check[struct{ Rows []map[int]*hidden }](), ".Rows[][].n is unexported", "export it", "MarshalBinary")
	wantError(t, check[struct{ hidden }](), ".hidden.n is unexported")
	wantError(t, check[skipped](), "skipped.N", "remove the tag")
	wantError(t, check[twice](), "twice.B and A", "another name")
	wantError(t, check[promoted](), "promoted.port", "embedded field Addr")
	wantError(t, check[halfway](), "halfway.n", "UnmarshalText: it has only one")
	wantError(t, check[struct{ Err error }](), ".Err is of type error", "codec.Dynamic")
	wantError(t, check[struct{ yson.Marshaler }](), ".Marshaler is of type")
	wantError(t, check[[]func()](), "[] is of type func()")
	wantError(t, check[chan int](), "cannot be stored")
	wantError(t, check[complex128](), "cannot be stored")
	wantError(t, check[uintptr](), "cannot be stored")
	wantError(t, check[map[any]int](), "[key] is of type")
	wantError(t, check[map[time.Time]int](), "[key] is a time.Time", "window.Time")
	wantError(t, check[selfKeyed](), "selfKeyed.M[key] is a pointer")

	wantError(t, checkKey[hidden](), "unexported")
	wantError(t, checkKey[struct{ P [1]*int }](), ".P[] is a pointer")
	wantError(t, checkKey[struct{ ID any }](), ".ID is of type interface {} in a key")
	wantError(t, checkKey[float64](), "float")
	if err := errors.Join(checkKey[netip.AddrPort](), checkKey[[16]byte](), checkKey[inner](), check[map[float64]int]()); err != nil {
		t.Error(err)
	}

	_, err := appendOf(nil, &hidden{})
	wantError(t, err, "unexported")
	wantError(t, decodeOf([]byte("{}"), &hidden{}), "unexported")
}

func TestAppendFails(t *testing.T) {
	cycle := &tree{}
	cycle.Next = cycle
	b, err := appendOf([]byte("kept"), cycle)
	if wantError(t, err, "cyclic"); string(b) != "kept" {
		t.Errorf("dst is now %q", b)
	}
	if _, err := appendOf(nil, &map[int][]byBinary{1: {{13}, {1}}}); !errors.Is(err, errOwn) {
		t.Errorf("got %v, want the method's error", err)
	}
	_, err = appendOf(nil, &byStream{-1})
	wantError(t, err, "byStream, in MarshalYSON")
}

func TestDeepestValueComesBack(t *testing.T) {
	type nest []nest
	var v nest
	for range maxDepth - 1 {
		v = nest{v}
	}
	var got nest
	data, err := appendOf(nil, &v)
	if err := errors.Join(err, decodeOf(data, &got)); err != nil || !reflect.DeepEqual(got, v) {
		t.Errorf("it did not come back: %v", err)
	}
	_, err = appendOf(nil, &nest{v})
	wantError(t, err, "deep")
	wantError(t, decodeOf(bytes.Repeat([]byte("["), 1<<20), new(nest)), "deep")
	wantError(t, decodeOf(appendString(appendLabel(nil, labelYSON), strings.Repeat("[", 1<<20)), new(byYSON)), "depth")
}

func TestDecodeRefuses(t *testing.T) {
	wantError(t, decodeOf(encode(t, 128), new(int8)), "overflows")
	wantError(t, decodeOf(encode(t, uint(256)), new(uint8)), "overflows")
	wantError(t, decodeOf(encode(t, 0.1), new(float32)), "does not fit")
	wantError(t, decodeOf(encode(t, "abc"), new([2]byte)), "do not fit")
	wantError(t, decodeOf(encode(t, []int{1, 2}), new([1]int)), "end of an array")
	wantError(t, decodeOf(encode(t, [][2]int{{1, 2}, {1, 3}}), new(map[int]int)), "twice")
	wantError(t, decodeOf(encode(t, []struct{}{}), new(int)), "expected an integer")
	wantError(t, decodeOf(append(encode(t, 1), 0), new(int)), "follow")
	wantError(t, decodeOf([]byte("<B=#>\x01\x00"), new(byBinary)), "UnmarshalBinary: panic")
	wantError(t, decodeOf([]byte("\x01\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"), new(string)), "cut")
	data := encode(t, both{somePlain(), someSpecial(), someDynamic()})
	typ := typeOf[both](nil)
	for n := range data {
		if _, err := Generic(data[:n]); err == nil || typ.Decode(data[:n], 2, new(both)) == nil {
			t.Errorf("the first %d of %d bytes were read", n, len(data))
		}
	}
}

type both struct {
	P plain
	S special
	D any
}

// allocatedSoFar counts large objects at once, and small ones up to a few megabytes late.
func allocatedSoFar() uint64 {
	s := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(s)
	return s[0].Value.Uint64()
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(f, both{P: somePlain()}))
	f.Add(encode(f, both{S: someSpecial()}))
	f.Add(encode(f, both{S: special{Time: time.Unix(1, 0), YSON: byYSON{map[string]any{"a": 1.5}}}}))
	f.Add(encode(f, both{D: someDynamic()}))
	f.Add(slices.Concat([]byte("{\x01\x02P="), fromHex(plainVersion1), []byte(";\x01\x02S="), fromHex(specialVersion1), []byte(";}")))
	typ := typeOf[both](nil)
	f.Fuzz(func(t *testing.T, data []byte) {
		var v both
		before := allocatedSoFar()
		_ = typ.Decode(data, 1, new(both))
		_, _, _ = SplitTimed(data)
		if plain, err := Generic(data); err == nil {
			if _, err := json.Marshal(plain); err != nil {
				t.Fatal(err)
			}
		}
		err := typ.Decode(data, 2, &v)
		if n := allocatedSoFar() - before; n > 16<<20+1000*uint64(len(data)) {
			t.Fatalf("%d bytes allocated for %d", n, len(data))
		}
		if err == nil {
			_, _ = typ.Append(nil, &v) // a method may refuse it, but nothing may panic
		}
	})
}

func BenchmarkKeyAndAccumulator(b *testing.B) {
	type hit struct {
		HitID   string
		HitTime int64
	}
	type accumulator struct {
		Payload             string
		ShowTime, ClickTime int64
	}
	key, acc := hit{"hit-0123456789", 1700000000}, accumulator{"payload-0123456789", 1700000001, 1700000002}
	keyType, accType := keyTypeOf[hit](nil), typeOf[accumulator](nil)
	k, a := encode(b, key), encode(b, acc)
	b.Run("Append", func(b *testing.B) {
		var buf []byte
		for b.Loop() {
			buf, _ = keyType.Append(buf[:0], &key)
			buf, _ = accType.Append(buf, &acc)
		}
	})
	b.Run("Decode", func(b *testing.B) {
		for b.Loop() {
			if err := errors.Join(keyType.Decode(k, 2, &key), accType.Decode(a, 2, &acc)); err != nil {
				b.Fatal(err)
			}
		}
	})
}

const plainVersion2 = `
7b010441743d02ffffffffffffffffff013b01064269673d06ffffffffffffffffff013b0108426f6f6c3d053b010a4279496e743d5b5b02003b0204
3b5d3b5b02013b02023b5d3b5b02043b02003b5d3b5d3b010c4279506169723d5b5b7b0102413d02023b7d3b5b043b5d3b5d3b5d3b010a4279746573
3d01003b010a466c6f61743d03000000000000f0ff3b0108477269643d5b5b0300000000000000003b0300000000000000003b5d3b5b030000000000
0000003b0300000000000000403b5d3b5d3b010449443d0120000000000000000000000000000000013b010c4d696c6c69733d02023b010a4e616d65
643d03000000a09999b93f3b010c4e65737465643d5b3c3e233b5b5d3b5b01003b5d3b5d3b010c4f63746574733d0102013b01065365743d7b01003d
7b7d3b7d3b010a536d616c6c3d02ff013b010e546f536c6963653d3c3e233b010a54776963653d5b233b5d3b010a56616c75653d5b5d3b0108576169
743d02023b0102613d02023b0108746578743d010400ff3b7d`

const specialVersion2 = `
7b0102413d02063b0108416464723d3c423d233e0128fe800000000000000000000000000001657468303b010c42696e6172793d5b3c3e233b3c423d
233e0102073b5d3b0106496e743d3c473d233e010403053b010a4b657965643d5b5b3c3e233b3c423d233e0102023b5d3b5b3c543d233e0102623b3c
423d233e0102013b5d3b5d3b01084c6f6f703d5b233b5d3b010a4d6963726f3d3c443d233e5b0280c49fd50c3b02aab4de753b5d3b010c4d6f6d656e
743d3c443d233e5b0280c49fd50c3b02aab4de753b5d3b010c4f6e655761793d02083b010a4f746865723d7b5f3d01068b9ed93b7d3b010c53747265
616d3d3c593d233e010402123b010854696d653d3c443d233e5b0280c49fd50c3b02aab4de753b5d3b0108547265653d7b01084b6964733d5b7b0102
4e3d02023b5f3d0106aa7eca3b7d3b7b01084b6964733d5b5d3b5f3d01061a83663b7d3b5d3b01084e6578743d7b5f3d010caa7eca1a83663b7d3b5f
3d01061a83663b7d3b010655524c3d7b0108506174683d01042f613b010c536368656d653d010866696c653b5f3d01306a62b8ba77dbc3bc154f5906
b0732788bc4bed3c5e083c993b7d3b010859534f4e3d3c593d233e010c5b783b313b5d3b010c6279546578743d3c543d233e0102ff3b010a696e6e65
723d7b0102413d02023b0102423d02043b7d3b7d`

const dynamicVersion2 = `
7b01003d3c3e233b01025f3d053b01086a736f6e3d5b03000000000000f03f3b0102613b3c3e233b7b7d3b5b5d3b3c743d01166a736f6e2e4e756d62
65723e5b0108312e31303b5d3b5d3b01086e696c733d5b3c743d010a5b5d616e793e5b3c3e233b5d3b3c743d011c6d61705b737472696e675d616e79
3e5b3c3e233b5d3b3c743d010e5b5d75696e74383e5b3c3e233b5d3b5d3b010c6f74686572733d5b3c743d010e5b5d75696e74383e5b0102ff3b5d3b
3c743d01105b5d737472696e673e5b5b0102613b5d3b5d3b3c743d011c6d61705b737472696e675d696e743e5b7b0102613d02023b7d3b5d3b3c743d
011274696d652e54696d653e5b3c443d233e5b02023b02043b5d3b5d3b3c743d011a74696d652e4475726174696f6e3e5b0280a8d6b9073b5d3b3c74
3d01205b5d6d61705b737472696e675d616e793e5b5b7b7d3b5d3b5d3b5d3b010e6e756d626572733d5b3c743d0106696e743e5b02023b5d3b3c743d
0108696e74383e5b02023b5d3b02023b3c743d010875696e743e5b06013b5d3b06013b3c743d010e666c6f617433323e5b03000000000000f03f3b5d
3b03000000000000f07f3b5d3b7d`

const plainVersion1 = `
7b010441743d02ffffffffffffffffff013b01064269673d06ffffffffffffffffff013b0108426f6f6c3d053b010a4279496e743d5b5b02003b0204
3b5d3b5b02013b02023b5d3b5b02043b02003b5d3b5d3b010c4279506169723d5b5b7b0102413d02023b7d3b5b043b5d3b5d3b5d3b010a4279746573
3d01003b010a466c6f61743d03000000000000f0ff3b0108477269643d5b5b0300000000000000003b0300000000000000003b5d3b5b030000000000
0000003b0300000000000000403b5d3b5d3b010449443d0120000000000000000000000000000000013b010c4d696c6c69733d02023b010a4e616d65
643d03000000a09999b93f3b010c4e65737465643d5b233b5b5d3b5b01003b5d3b5d3b010c4f63746574733d0102013b01065365743d5b5b01003b7b
7d3b5d3b5d3b010a536d616c6c3d02ff013b010e546f536c6963653d5b233b5d3b010a54776963653d5b233b5d3b010a56616c75653d5b5d3b010857
6169743d02023b0102613d02023b0108746578743d010400ff3b7d`

const specialVersion1 = `
7b0102413d02063b0108416464723d0128fe800000000000000000000000000001657468303b010c42696e6172793d5b233b0102073b5d3b0106496e
743d01042d353b010a4b657965643d5b5b0102623b0102013b5d3b5b233b0102023b5d3b5d3b01084c6f6f703d5b233b5d3b010a4d6963726f3d5b02
80c49fd50c3b02aab4de753b5d3b010c4d6f6d656e743d5b0280c49fd50c3b02aab4de753b5d3b010c4f6e655761793d02083b010a4f746865723d7b
7d3b010c53747265616d3d5b010402123b5d3b010854696d653d5b0280c49fd50c3b02aab4de753b5d3b0108547265653d7b01084b6964733d5b7b01
024e3d02023b7d3b7b01084b6964733d5b5d3b7d3b5d3b01084e6578743d7b7d3b7d3b010655524c3d5b011266696c653a2f2f2f613b5d3b01085953
4f4e3d010c5b783b313b5d3b010c6279546578743d0102ff3b010a696e6e65723d7b0102413d02023b0102423d02043b7d3b7d`

func TestEnvelopeIsLeftOut(t *testing.T) {
	type YSONMessage struct {
		Meta struct{ ID string } `yson:"-"`
	}
	type message struct {
		YSONMessage
		Text string
	}
	sent := message{Text: "a"}
	sent.Meta.ID = "m1"
	data, err := appendOf(nil, &sent)
	var got struct{ Text string }
	if err = errors.Join(err, decodeOf(data, &got), reads[message, struct{ Text string }](nil)); err != nil || got.Text != "a" {
		t.Errorf("got %+v, %v", got, err)
	}
	wantError(t, checkKey[message](), "embeds a YSONMessage in a key")
}

func TestEnvelopeIsKnownByItsTags(t *testing.T) {
	type Header struct {
		ID string `yson:"-"`
	}
	type Mixed struct {
		ID   string `yson:"-"`
		Text string
	}
	if err := check[struct{ Header }](); err != nil {
		t.Error(err)
	}
	wantError(t, check[struct{ H Header }](), ".H.ID is tagged")
	wantError(t, check[struct{ Mixed }](), ".Mixed.ID is tagged")
}

func TestNamesakeOfTheEnvelopeIsStored(t *testing.T) {
	type YSONMessage struct{ Text string }
	var got struct{ YSONMessage }
	data, err := appendOf(nil, &struct{ YSONMessage }{YSONMessage{"a"}})
	if err = errors.Join(err, decodeOf(data, &got)); err != nil || got.Text != "a" {
		t.Errorf("got %+v, %v", got, err)
	}
}
