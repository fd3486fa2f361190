package endtoend

import (
	"encoding/json"
	"fmt"
	"math/big"
	"net/netip"
	"net/url"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/state/protocodec"
)

type (
	secret       string
	sealedSecret struct{ s string }
	color        int
	cents        struct{ n byte }
	grams        struct{ n byte }
)

func (secret) MarshalText() ([]byte, error)          { return []byte("***"), nil }
func (s *secret) UnmarshalText(b []byte) error       { *s = secret(b); return nil }
func (sealedSecret) MarshalText() ([]byte, error)    { return []byte("***"), nil }
func (s *sealedSecret) UnmarshalText(b []byte) error { s.s = string(b); return nil }
func (c color) MarshalText() ([]byte, error)         { return fmt.Appendf(nil, "c%d", int(c)), nil }
func (c *color) UnmarshalText(b []byte) error {
	_, err := fmt.Sscanf(string(b), "c%d", (*int)(c))
	return err
}
func (c cents) MarshalBinary() ([]byte, error)  { return []byte{c.n}, nil }
func (c *cents) UnmarshalBinary(b []byte) error { c.n = b[0]; return nil }
func (g grams) MarshalBinary() ([]byte, error)  { return []byte{g.n}, nil }
func (g *grams) UnmarshalBinary(b []byte) error { g.n = b[0]; return nil }

func ptr[T any](v T) *T { return &v }

var exactly = cmp.Options{
	cmp.Exporter(func(reflect.Type) bool { return true }),
	cmp.Comparer(func(a, b *timestamppb.Timestamp) bool { return proto.Equal(a, b) }),
}

// finishes checks that the host's state is read as want.
func finishes[A any](t *testing.T, h host, want *A, options ...codec.Option) {
	t.Helper()
	var got *A
	if err := h.finish(keeping(&got, options...)); err != nil {
		t.Error(err)
	} else if diff := cmp.Diff(want, got, exactly); diff != "" {
		t.Error(diff)
	}
}

// holding returns the host once it has stored v.
func holding[A any](t *testing.T, h host, v *A, options ...codec.Option) host {
	t.Helper()
	if err := h.store(keeping(&v, options...)); err != nil {
		t.Fatal(err)
	}
	return h
}

func TestValuesComeBack(t *testing.T) {
	type row struct {
		flow.YSONMessage
		URL    *url.URL
		Token  secret
		At     *timestamppb.Timestamp
		Object map[string]any
		Any    any
		Addr   netip.Addr
		Total  *big.Int
	}
	want := &row{
		URL: must(url.ParseRequestURI("/b?q=1#%zz")), Token: "hunter2", At: &timestamppb.Timestamp{Seconds: 1, Nanos: 2},
		Any: []any{1, json.Number("1.0")}, Addr: netip.IPv6Loopback(), Total: big.NewInt(-7),
	}
	must(0, json.Unmarshal([]byte(`{"a": [1, "1", true, null, {}], "b": {"c": []}}`), &want.Object))
	onEachHost(t, func(t *testing.T, fresh func() host) {
		finishes(t, holding(t, fresh(), want, protocodec.Messages()), want, protocodec.Messages())
		finishes(t, holding(t, fresh(), want.At, protocodec.Messages()), want.At, protocodec.Messages())
		refused(t, fresh().store(keeping(&want)), "At is a protobuf message", "protocodec.Messages()")
	})
}

func TestAValueThatWouldChangeLeavesTheLastState(t *testing.T) {
	unseal := codec.For("secret",
		func(s sealedSecret) ([]byte, error) { return []byte(s.s), nil },
		func(b []byte) (sealedSecret, error) { return sealedSecret{string(b)}, nil })
	onEachHost(t, func(t *testing.T, fresh func() host) {
		harmless, lossy := &sealedSecret{"***"}, &sealedSecret{"hunter2"}
		h := holding(t, fresh(), harmless)
		refused(t, h.store(keeping(&lossy)), "key {", "k ", "endtoend.sealedSecret would come back changed")
		finishes(t, h, harmless)

		// The error's advice can be followed without giving up the state.
		finishes(t, h, harmless, unseal)
		finishes(t, holding(t, h, lossy, unseal), lossy, unseal)
	})
}

func TestChangedTypes(t *testing.T) {
	type first struct {
		Color       int
		Count       int32
		Some, None  int
		Price       cents
		Note, Notes []struct{ Text *string }
	}
	type second struct {
		Color              color
		Count              int64
		Some, None, Gained *int
		Price              cents
		Notes              []struct{ Text *string }
	}
	dropped := codec.Dropped[second]("Note")
	old := &first{Color: 2, Count: -3, Some: 4, Price: cents{5}, Note: []struct{ Text *string }{{ptr("a")}}}
	onEachHost(t, func(t *testing.T, fresh func() host) {
		h := holding(t, fresh(), old)
		finishes(t, h, &second{Color: 2, Count: -3, Some: ptr(4), None: ptr(0), Price: cents{5}}, dropped)
		refused(t, h.finish(keeping(new(*second))), "codec.Dropped")

		h = holding(t, h, &second{}, dropped)
		refused(t, h.finish(keeping(new(*first))), "is now int32")

		h = holding(t, fresh(), &struct{ Price cents }{cents{5}})
		refused(t, h.finish(keeping(new(*struct{ Price grams }))), ".Price was stored from", "endtoend.grams", "codec.Renamed")
		finishes(t, h, &struct{ Price grams }{grams{5}}, codec.Renamed[grams](reflect.TypeFor[cents]().PkgPath()+".cents"))
	})
}
