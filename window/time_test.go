package window_test

import (
	"fmt"
	"math"
	"math/big"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/window"
)

// numbers draws any int64, and often one within a few steps of where arithmetic overflows.
var numbers = rapid.OneOf(rapid.Int64(), rapid.Custom(func(t *rapid.T) int64 {
	edge := rapid.SampledFrom([]int64{
		0, math.MinInt64, math.MaxInt64, math.MinInt64 / 2, math.MaxInt64 / 2,
		math.MinInt64 / int64(1e9), math.MaxInt64 / int64(1e9), math.MinInt64 / int64(1e6), math.MaxInt64 / int64(1e6),
	}).Draw(t, "edge")
	return int64(clamp(sum(edge, rapid.Int64Range(-4, 4).Draw(t, "off"))))
}))

func sum(terms ...int64) *big.Int {
	total := new(big.Int)
	for _, n := range terms {
		total.Add(total, big.NewInt(n))
	}
	return total
}

func plus(a *big.Int, b int64) *big.Int  { return new(big.Int).Add(a, big.NewInt(b)) }
func minus(a *big.Int, b int64) *big.Int { return new(big.Int).Sub(a, big.NewInt(b)) }
func times(a *big.Int, b int64) *big.Int { return new(big.Int).Mul(a, big.NewInt(b)) }

func clamp(n *big.Int) window.Time {
	switch {
	case n.IsInt64():
		return window.Time(n.Int64())
	case n.Sign() < 0:
		return window.Min
	}
	return window.Max
}

func TestArithmeticIsExactThenClamped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			a, b := numbers.Draw(t, "a"), numbers.Draw(t, "b")
			nsec := rapid.SampledFrom([]int64{0, 1, 145_224_191, 145_224_192, 145_224_193, 854_775_806, 854_775_807, 854_775_808, 999_999_999}).Draw(t, "nsec")
			sec := min(a, math.MaxInt64/2) // time.Time wraps around beyond that
			for _, c := range []struct {
				name string
				got  window.Time
				want *big.Int
			}{
				{"Add", window.Time(a).Add(time.Duration(b)), sum(a, b)},
				{"Sub", window.Time(a).Sub(time.Duration(b)), minus(sum(a), b)},
				{"Unix", window.Unix(a), times(sum(a), 1e9)},
				{"UnixMilli", window.UnixMilli(a), times(sum(a), 1e6)},
				{"At", window.At(time.Unix(sec, nsec)), plus(times(sum(sec), 1e9), nsec)},
				{"At of UTC", window.At(window.Time(a).UTC()), sum(a)},
			} {
				if c.got != clamp(c.want) {
					t.Fatalf("%s gave %d, want %v clamped", c.name, c.got, c.want)
				}
			}
		}
	})
}

func TestAtAndUTCIgnoreTheZone(t *testing.T) {
	local := time.Date(1970, 1, 1, 3, 0, 1, 0, time.FixedZone("", 3*60*60))
	if got := window.At(local); got != window.Unix(1) || got.UTC().Location() != time.UTC {
		t.Errorf("At(%v) is %v", local, got.UTC())
	}
	if got := window.At(time.Time{}); got != window.Min {
		t.Errorf("the zero time.Time is %v, want Min", got)
	}
}

func TestSpanIsHalfOpen(t *testing.T) {
	for at, want := range map[window.Time]bool{window.Min: false, -2: false, -1: true, 2: true, 3: false, window.Max: false} {
		if got := (window.Span{Start: -1, End: 3}).Contains(at); got != want {
			t.Errorf("[-1, 3) contains %d: %t", at, got)
		}
	}
}

func TestNames(t *testing.T) {
	for want, v := range map[string]fmt.Stringer{
		"Min": window.Min, "Max": window.Max,
		"1970-01-01T00:00:00Z": window.Time(0), "1969-12-31T23:59:59.999999999Z": window.Time(-1),
		"left": window.Left, "right": window.Right, "Side(2)": window.Side(2),
		// Shapes are stored by number.
		"Shape(0)": window.Shape(0), "buckets": window.Shape(1), "per-key": window.Shape(2), "merging": window.Shape(3),
		"relative": window.Shape(4), "latest": window.Shape(5), "Shape(99)": window.Shape(99),
	} {
		if got := v.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
