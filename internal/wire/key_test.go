package wire

import (
	"bytes"
	"math"
	"net/netip"
	"reflect"
	"strconv"
	"testing"
	"time"
	"unsafe"

	"github.com/streamjoin/streamjoin/state/codec"
)

// A day hides its time, and its method gives it back in another zone.
type day struct{ at time.Time }

func (d day) MarshalText() ([]byte, error)  { return d.at.In(time.FixedZone("", 60)).MarshalText() }
func (d *day) UnmarshalText(b []byte) error { return d.at.UnmarshalText(b) }

type timedKey struct {
	ID      string
	At      time.Time
	Moments [2]moment
	Day     day
}

func timedKeyAt(at time.Time) timedKey {
	return timedKey{"a", at, [2]moment{1: moment(at)}, day{at}}
}

// keyNormalizer is NormalizerOf for keys that are passed by value.
func keyNormalizer[K any]() func(K) K {
	normalize, normal := NormalizerOf(reflect.TypeFor[K]()), new(K)
	if normalize == nil {
		return nil
	}
	return func(key K) K {
		*normal = key
		normalize(unsafe.Pointer(normal))
		return *normal
	}
}

func TestEqualInstantsAreOneKey(t *testing.T) {
	normalize, typ := keyNormalizer[timedKey](), keyTypeOf[timedKey](nil)
	inBox := keyNormalizer[struct{ box any }]()
	for _, at := range []time.Time{time.Now(), {}} {
		want := timedKeyAt(time.Unix(at.Unix(), int64(at.Nanosecond())).UTC())
		for _, same := range []time.Time{at, at.Local(), at.In(time.FixedZone("", 20700))} {
			key := timedKeyAt(same)
			if normalize(key) != want {
				t.Errorf("%v is normalized to %v", key, normalize(key))
			}
			boxed := struct{ box any }{[1]any{key}}
			if inBox(boxed).box != [1]any{want} || boxed.box != [1]any{key} {
				t.Errorf("%v is normalized to %v", boxed, inBox(boxed))
			}
			data := must(typ.Append(nil, &key))
			if !bytes.Equal(data, must(typ.Append(nil, &want))) || !bytes.Equal(must(typ.AppendForHash(nil, &key)), must(typ.AppendForHash(nil, &want))) {
				t.Errorf("%v and %v have different bytes", key, want)
			}
			var got timedKey
			if err := typ.Decode(data, 2, &got); err != nil || got != want {
				t.Errorf("%v came back as %v, %v", key, got, err)
			}
		}
	}
	key := timedKeyAt(time.Now())
	if n := testing.AllocsPerRun(10, func() { key = normalize(key) }); n > 0 {
		t.Errorf("normalizing allocates %v times", n)
	}
	if keyNormalizer[struct {
		A [1 << 10]byte
		P *time.Time
		F float64
	}]() != nil {
		t.Error("a key with no time has a normalizer")
	}
	if keyNormalizer[any]()(nil) != nil || keyNormalizer[any]()("a") != "a" {
		t.Error("a key with no time has changed")
	}
}

type price float64

func (p price) MarshalText() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(p), 'g', -1, 64), nil
}
func (p *price) UnmarshalText(b []byte) error {
	x, err := strconv.ParseFloat(string(b), 64)
	*p = price(x)
	return err
}

func TestKeysAreEqualJustIfTheirBytesAre(t *testing.T) {
	secrets, prices := keyTypeOf[secret](nil), keyTypeOf[price](nil)
	if bytes.Equal(must(secrets.Append(nil, ptr(secret("a")))), must(secrets.Append(nil, ptr(secret("b"))))) {
		t.Error("two secrets have the same bytes")
	}
	if !bytes.Equal(must(prices.Append(nil, new(price))), must(prices.Append(nil, ptr(price(math.Copysign(0, -1)))))) {
		t.Error("0 and -0 have different bytes")
	}
	_, err := keyTypeOf[sealedSecret](nil).Append(nil, &sealedSecret{"a"})
	wantError(t, err, "by ==")
}

// keyReads returns the error of the key New for data that the key Old wrote.
func keyReads[Old, New comparable](set *codec.Set, version int) error {
	_, err := keyTypeOf[New](set).Reads(keyTypeOf[Old](nil).plan.description(version), version)
	return err
}

func TestChangedKeys(t *testing.T) {
	type old struct {
		A, B  int32
		Color int
	}
	type widened struct {
		Color namedColor
		B, A  int64
	}
	type grown struct{ A, B, Region int }
	if !bytes.Equal(must(keyTypeOf[old](nil).Append(nil, &old{-1, 0, 2})), must(keyTypeOf[widened](nil).Append(nil, &widened{2, 0, -1}))) {
		t.Error("the key's bytes have changed")
	}
	for version := 1; version <= 2; version++ {
		if err := keyReads[old, widened](nil, version); err != nil {
			t.Error(err)
		}
		was, is := keyTypeOf[old](nil), keyTypeOf[widened](nil)
		keep := must(is.Reads(was.plan.description(version), version))
		if is.SameHash(was.plan.description(version), version) || !is.SameHash(is.plan.description(version), version) ||
			!is.SameHash(keep, 2) || was.SameHash(keep, 2) {
			t.Errorf("version %d does not tell that the hash has changed with the method", version)
		}
		wantError(t, keyReads[inner, grown](nil, version), "grown.Region is new in the key")
		wantError(t, keyReads[[1]inner, [1]grown](nil, version), "[].Region is new in the key")
		wantError(t, keyReads[grown, inner](codec.NewSet(codec.Dropped[inner]("Region")), version), ".Region was stored and is gone")
		wantError(t, keyReads[uint8, int64](nil, version), "uint8 and is now int64")
		wantError(t, keyReads[[2]uint8, [2]uint16](nil, version), "uint8 and is now uint16")
	}
	wantError(t, keyReads[sealedSecret, sealedSecret](codec.NewSet(sealedCodec("a")), 2), "MarshalText and is now codec a")
}

type namedOctet uint8

func (o namedOctet) MarshalText() ([]byte, error)  { return []byte{byte(o)}, nil }
func (o *namedOctet) UnmarshalText(b []byte) error { *o = namedOctet(b[0]); return nil }

// The bytes are what version 1 stored for this key. If they changed, keys would move between shards.
func TestBytesForHash(t *testing.T) {
	type key struct {
		Addr       netip.Addr
		Color      namedColor
		Colors     [2]namedColor
		Empty      inner
		Flag       bool
		ID, NoID   [2]byte
		In         inner
		None       [2]int
		Octets     [2]namedOctet
		Port, Zero uint16
		Text       secret
	}
	k := key{
		Addr: netip.MustParseAddr("1.2.3.4"), Color: 1, Colors: [2]namedColor{1: 2}, Flag: true, ID: [2]byte{1: 7},
		In: inner{B: -1}, Octets: [2]namedOctet{9}, Port: 80, Text: "a",
	}
	const want = "{\x01\bAddr=\x01\b\x01\x02\x03\x04;\x01\nColor=\x01\x04c1;\x01\fColors=[#;\x01\x04c2;];\x01\bFlag=\x05;" +
		"\x01\x04ID=\x01\x04\x00\a;\x01\x04In={\x01\x02B=\x02\x01;};\x01\fOctets=[\x01\x02\t;#;];\x01\bPort=\x06P;\x01\bText=\x01\x06***;}"
	if got := must(keyTypeOf[key](nil).AppendForHash(nil, &k)); string(got) != want {
		t.Errorf("got %q", got)
	}
}
