package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/state/codec"
)

// The methods of these types lose something, as those written for logs do.
type (
	secret       string
	sealedSecret struct{ s string }
	rounded      struct{ X float64 }
	attributes   map[string]any
	unparsable   struct{ n int }
)

func (secret) MarshalText() ([]byte, error)          { return []byte("***"), nil }
func (s *secret) UnmarshalText(b []byte) error       { *s = secret(b); return nil }
func (sealedSecret) MarshalText() ([]byte, error)    { return []byte("***"), nil }
func (s *sealedSecret) UnmarshalText(b []byte) error { s.s = string(b); return nil }
func (r rounded) MarshalBinary() ([]byte, error)     { return fmt.Appendf(nil, "%.1f", r.X), nil }
func (r *rounded) UnmarshalBinary(b []byte) (err error) {
	r.X, err = strconv.ParseFloat(string(b), 64)
	return err
}
func (a attributes) MarshalText() ([]byte, error)  { return json.Marshal(map[string]any(a)) }
func (a *attributes) UnmarshalText(b []byte) error { return json.Unmarshal(b, (*map[string]any)(a)) }
func (u unparsable) MarshalText() ([]byte, error)  { return fmt.Append(nil, 100/(u.n-1)), nil }
func (*unparsable) UnmarshalText([]byte) error     { return errOwn }

func TestLossyMethodsAreNotUsed(t *testing.T) {
	whole(t, secret("hunter2"))
	whole(t, map[secret][]secret{"a": {"b"}, "c": nil})
	whole(t, rounded{0.123})
	whole(t, attributes{"n": 1, "x": 1.5})
	whole(t, must(url.ParseRequestURI("/b?q=1#%zz")))
	whole(t, []url.URL{{Path: "a:b"}, {User: url.User("")}, {User: url.UserPassword("", "")}, {User: url.UserPassword("a:", "b")}})
}

func TestWhatWouldNotComeBackIsNotWritten(t *testing.T) {
	type row struct{ Token sealedSecret }
	_, err := appendOf(nil, &row{sealedSecret{"hunter2"}})
	wantError(t, err, "wire.row", "field Token", "wire.sealedSecret would come back changed from MarshalText", "codec.For")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error gives the value away: %v", err)
	}
	if _, err := appendOf(nil, &unparsable{2}); !errors.Is(err, errOwn) {
		t.Errorf("got %v, want the error of UnmarshalText", err)
	}
	_, err = appendOf(nil, &unparsable{1})
	wantError(t, err, "MarshalText: panic")
	_, err = appendOf(nil, &map[sealedSecret]int{{"a"}: 1, {"b"}: 2})
	wantError(t, err, "by ==")
}

// A gadget has parts that its methods rightly leave out.
type gadget struct {
	mu     sync.Mutex
	Name   string
	Hits   int `yson:"-"`
	OnUse  func()
	done   chan int
	cached string
}

func (g *gadget) MarshalBinary() ([]byte, error) { return []byte(g.Name), nil }
func (g *gadget) UnmarshalBinary(b []byte) error { g.Name = string(b); return nil }

// A ring is a cycle that its methods can store.
type ring struct {
	N    int
	Next *ring
}

func (r *ring) MarshalBinary() ([]byte, error) { return []byte{byte(r.N)}, nil }
func (r *ring) UnmarshalBinary(b []byte) error { r.N, r.Next = int(b[0]), r; return nil }

// A parcel's methods know a type that its interface may hold, and forget the zone of its time.
type parcel struct {
	At      time.Time
	Content any
}

func (p *parcel) MarshalBinary() ([]byte, error) { return p.At.UTC().MarshalBinary() }
func (p *parcel) UnmarshalBinary(b []byte) error {
	p.Content = square{}
	return p.At.UnmarshalBinary(b)
}

func TestMethodsAndPartsStandInForEachOther(t *testing.T) {
	at := time.Unix(1, 0).In(time.FixedZone("", 60))
	if got := again(t, parcel{at, square{}}); !got.At.Equal(at) || got.Content != (square{}) {
		t.Errorf("got %+v", got)
	}
	if got := again(t, parcel{at, "a"}); got.At.String() != at.String() || got.Content != "a" {
		t.Errorf("got %+v", got)
	}
	_, err := appendOf(nil, &parcel{at, square{1}})
	wantError(t, err, "codec.Dynamic")
}

func TestTypesThatStoreThemselves(t *testing.T) {
	g := &gadget{Name: "a", Hits: 3, OnUse: func() {}, done: make(chan int)}
	g.mu.Lock()
	if got := again(t, g); got.Name != "a" {
		t.Errorf("got %+v", got)
	}
	g.cached = "A"
	_, err := appendOf(nil, g)
	wantError(t, err, "codec.Equal")
	sameName := codec.NewSet(codec.Equal(func(a, b *gadget) bool { return a.Name == b.Name }))
	if _, err := typeOf[gadget](sameName).Append(nil, g); err != nil {
		t.Error(err)
	}

	r := &ring{N: 7}
	r.Next = r
	if got := again(t, r); got.N != 7 || got.Next != got {
		t.Errorf("got %+v", got)
	}

	zero := new(big.Int).Sub(big.NewInt(5), big.NewInt(5))
	if got := again(t, zero); got.Sign() != 0 {
		t.Errorf("got %v", got)
	}
	if got, want := again(t, big.NewFloat(0.1)), big.NewFloat(0.1); got.Cmp(want) != 0 || got.Prec() != want.Prec() {
		t.Errorf("got %v with precision %d", got, got.Prec())
	}
	if got := again(t, new(big.Rat).SetInt64(3)); got.Cmp(big.NewRat(3, 1)) != 0 {
		t.Errorf("got %v", got)
	}
}

func someDynamic() any {
	return map[string]any{
		"": nil, "_": true, "json": []any{1.0, "a", nil, map[string]any{}, []any{}, json.Number("1.10")},
		"numbers": []any{1, int8(1), int64(1), uint(1), uint64(1), float32(1), math.Inf(1)},
		"nils":    []any{[]any(nil), map[string]any(nil), []byte(nil)},
		"others":  []any{[]byte{255}, []string{"a"}, map[string]int{"a": 1}, time.Unix(1, 2).UTC(), time.Second, []map[string]any{{}}},
	}
}

type (
	shape  interface{ area() int }
	square struct{ Side int }
	group  struct{ Shapes []shape }
)

func (s square) area() int { return s.Side * s.Side }
func (*group) area() int   { return 0 }

// through returns v as it comes back with the given set.
func through[T any](t *testing.T, set *codec.Set, v T) (got T) {
	t.Helper()
	typ := typeOf[T](set)
	data, err := typ.Append(nil, &v)
	if err := errors.Join(err, typ.Decode(data, 2, &got)); err != nil {
		t.Fatal(err)
	}
	return got
}

func TestInterfacesKeepTheirTypes(t *testing.T) {
	whole(t, someDynamic())
	whole(t, struct{ A, B any }{nil, 0})
	whole(t, []*any{nil, new(any)})

	set := codec.NewSet(codec.Dynamic[square]("square"), codec.Dynamic[*group]("group"))
	want := []shape{square{}, nil, (*group)(nil), &group{[]shape{square{2}}}}
	if got := through(t, set, want); !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
	if got := through[any](t, set, []any{square{1}}); !reflect.DeepEqual(got, []any{square{1}}) {
		t.Errorf("got %#v", got)
	}
	_, err := typeOf[any](nil).Reads(typeOf[any](set).Describe(), 2)
	wantError(t, err, "[as group] was stored and is gone", "codec.Dynamic")

	_, err = appendOf(nil, &map[string]any{"a": square{}})
	wantError(t, err, "holds a wire.square", "codec.Dynamic")
	cycle := map[string]any{}
	cycle["a"] = cycle
	_, err = appendOf(nil, &cycle)
	wantError(t, err, "cyclic")
}

func sealedCodec(name string) codec.Option {
	return codec.For(name,
		func(s sealedSecret) ([]byte, error) { return []byte(s.s), nil },
		func(b []byte) (sealedSecret, error) { return sealedSecret{string(b)}, nil })
}

func TestUsersCodecs(t *testing.T) {
	want := map[sealedSecret][]*sealedSecret{{"a"}: {{"b"}, nil, {}}, {}: nil}
	if got := through(t, codec.NewSet(sealedCodec("sealed")), want); !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}

	zones := codec.NewSet(codec.For("zone",
		func(l *time.Location) ([]byte, error) { return []byte(l.String()), nil },
		func(b []byte) (*time.Location, error) { return time.LoadLocation(string(b)) }))
	if got := through(t, zones, []*time.Location{nil, time.UTC}); got[0] != nil || got[1] != time.UTC {
		t.Errorf("got %v", got)
	}

	lossy := codec.NewSet(codec.For("lossy",
		func(string) ([]byte, error) { return nil, nil }, func([]byte) (string, error) { return "x", nil }))
	_, err := typeOf[string](lossy).Append(nil, ptr("a"))
	wantError(t, err, "changed from codec lossy")
}

func TestMistakesInASet(t *testing.T) {
	for want, options := range map[string][]codec.Option{
		"an Option is zero":                         {{}},
		"For[wire.sealedSecret]: the name is empty": {sealedCodec("")},
		"has a codec already":                       {sealedCodec("a"), sealedCodec("b")},
		"For[int]: a function is nil":               {codec.For[int]("n", nil, nil)},
		"Equal[int]: the function is nil":           {codec.Equal[int](nil)},
		"Dropped[int]: the type is not a struct":    {codec.Dropped[int]("C")},
		"a field's name is missing":                 {codec.Dropped[inner]()},
		`still has a field that is stored as "A"`:   {codec.Dropped[inner]("A")},
		"Renamed[int]: the name is empty":           {codec.Renamed[int]("")},
		"the type is an interface":                  {codec.Dynamic[shape]("shape")},
		"has a bracket":                             {codec.Dynamic[square]("[]int")},
		"is that of a basic type":                   {codec.Dynamic[square]("int")},
		"is given to wire.square already":           {codec.Dynamic[square]("a"), codec.Dynamic[group]("a")},
		`has the name "a" already`:                  {codec.Dynamic[square]("a"), codec.Dynamic[square]("b")},
		".(wire.halfway).n is unexported":           {codec.Dynamic[halfway]("a")},
	} {
		_, err := New(reflect.TypeFor[struct {
			In  inner
			Any any
		}](), codec.NewSet(options...))
		wantError(t, err, want)
	}
}
