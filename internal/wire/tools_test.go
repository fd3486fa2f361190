package wire

import (
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"
)

func TestGeneric(t *testing.T) {
	type row struct {
		Zero  int
		At    time.Time
		Addr  netip.Addr
		Text  byText
		Map   map[string]*float64
		Pairs map[int][]byte
		Any   any
	}
	data := encode(t, row{
		At: time.Unix(0, 5).In(time.FixedZone("", 3600)), Addr: netip.MustParseAddr("255.0.0.1"), Text: byText{"a"},
		Map: map[string]*float64{"_": nil, "\xff": ptr(math.NaN())}, Pairs: map[int][]byte{1: nil}, Any: []int{1},
	})
	const want = `{"Addr":"/wAAAQ==","Any":[1],"At":"1970-01-01T01:00:00.000000005+01:00",` +
		`"Map":{"\"\\xff\"":"NaN","_":null},"Pairs":[[1,null]],"Text":"a"}`
	if got := must(json.Marshal(must(Generic(data)))); string(got) != want {
		t.Errorf("got %s", got)
	}
	if got := must(Generic(fromHex(plainVersion1))).(map[string]any); got["Small"] != int64(-128) {
		t.Errorf("got %v", got)
	}
	for _, bad := range []string{"", "##", "[#]", "<X=#>#", "{a=#;}", strings.Repeat("[", 1<<20)} {
		if v, err := Generic([]byte(bad)); err == nil {
			t.Errorf("%.20q was read as %v", bad, v)
		}
	}
}

func TestRawPassesAnythingThrough(t *testing.T) {
	typ := typeOf[Raw](nil)
	for version, data := range map[int][]byte{1: fromHex(specialVersion1), 2: encode(t, someSpecial())} {
		var raw Raw
		if err := typ.Decode(data, version, &raw); err != nil || string(must(typ.Append(nil, &raw))) != string(data) {
			t.Errorf("version %d: got %q, %v", version, raw, err)
		}
		if keep, err := typ.Reads([]string{"value: int"}, version); err != nil || len(keep) != 1 {
			t.Errorf("version %d: got %q, %v", version, keep, err)
		}
	}
}

func TestSplitTimed(t *testing.T) {
	for data, want := range map[string]struct {
		t   int64
		row string
	}{
		"{}":                                 {},
		"{\x01\x02t=\x02\x03;}":              {-2, ""},
		"{\x01\x02v=[#;];}":                  {0, "[#;]"},
		"{\x01\x02t=\x02\x02;\x01\x02v={};}": {1, "{}"},
	} {
		at, row, err := SplitTimed([]byte(data))
		if err != nil || at != want.t || string(row) != want.row || (row == nil) != (want.row == "") {
			t.Errorf("%q: got %d, %q, %v", data, at, row, err)
		}
	}
	for _, bad := range []string{"", "{", "{}#", "{\x01\x02x=#;}", "{\x01\x02v=}", "{\x01\x02t=#;}"} {
		if _, _, err := SplitTimed([]byte(bad)); err == nil {
			t.Errorf("%q was read", bad)
		}
	}
}

func TestHeapSize(t *testing.T) {
	if heapSize[struct {
		N  [4]int
		At time.Time
	}]() != nil {
		t.Error("a type that points to nothing has a function")
	}
	type row struct {
		text   string
		Bytes  []byte
		Lines  []string
		Map    map[int]string
		Any    any
		Ring   *ring
		Shared []byte `yson:"-"`
	}
	kilobyte := strings.Repeat("x", 1000)
	lines, byNumber := make([]string, 100), map[int]string{}
	for i := range lines {
		lines[i], byNumber[i] = kilobyte, kilobyte
	}
	cycle, loop := &ring{}, []any{nil}
	cycle.Next, loop[0] = cycle, loop
	size := heapSize[row]()
	for i, c := range []struct {
		row
		want int
	}{
		{row{Shared: make([]byte, 1000)}, 0}, {row{text: kilobyte, Bytes: make([]byte, 1, 1000)}, 2000}, {row{Lines: lines}, 101_600},
		{row{Map: byNumber}, 103_000}, {row{Any: &kilobyte}, 1016}, {row{Ring: cycle}, 16}, {row{Any: loop}, 64},
	} {
		if got := size(&c.row); got < c.want || got > c.want*11/10 {
			t.Errorf("case %d: got %d, want about %d", i, got, c.want)
		}
	}
}

func TestPlainValuesAreWrittenWithoutAllocating(t *testing.T) {
	type row struct {
		ID    string
		Zero  int
		At    time.Time
		Items []inner
		Price *float64
		Color namedColor
	}
	typ, v, buf := typeOf[row](nil), row{"a", 0, time.Now(), []inner{{1, 2}}, ptr(1.5), 1}, make([]byte, 0, 1000)
	if n := testing.AllocsPerRun(10, func() { must(typ.Append(buf, &v)) }); n > 0 {
		t.Errorf("Append allocates %v times", n)
	}
	innerType, data, into := typeOf[inner](nil), encode(t, inner{A: 1}), new(inner)
	if n := testing.AllocsPerRun(10, func() { must(0, innerType.Decode(data, 2, into)) }); n > 0 {
		t.Errorf("Decode allocates %v times", n)
	}
}

func heapSize[T any]() func(*T) int {
	size := HeapSize(reflect.TypeFor[T]())
	if size == nil {
		return nil
	}
	return func(v *T) int { return size(unsafe.Pointer(v)) }
}

func TestCanFail(t *testing.T) {
	type list struct{ Next *list }
	type plain struct {
		At     time.Time
		A, B   *string
		Counts map[string][]int
	}
	for typ, want := range map[reflect.Type]bool{
		reflect.TypeFor[plain]():                      false,
		reflect.TypeFor[list]():                       true,
		reflect.TypeFor[struct{ Values []any }]():     true,
		reflect.TypeFor[struct{ From *netip.Addr }](): true,
	} {
		if got := must(New(typ, nil)).CanFail(); got != want {
			t.Errorf("CanFail of %v is %v", typ, got)
		}
	}
}
