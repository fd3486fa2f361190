package window_test

import (
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/window"
)

// A definition is what a window must give for one event, in exact arithmetic.
type definition struct {
	window window.Window
	shape  window.Shape
	lag    int64
	spans  []window.Span
}

func span(start, end *big.Int) []window.Span {
	return []window.Span{{Start: clamp(start), End: clamp(end)}}
}

// buckets returns each [offset + n*step, offset + n*step + size) that holds at, earliest first.
func buckets(at, size, step, offset int64) (spans []window.Span) {
	n := new(big.Int).Div(minus(sum(at), offset), sum(step)) // rounds down
	for start := plus(times(n, step), offset); plus(start, size).Cmp(sum(at)) > 0; start = minus(start, step) {
		spans = append(spans, span(start, plus(start, size))...)
	}
	slices.Reverse(spans)
	return spans
}

// partners returns the times of e's partners when lower <= right - left <= upper.
func partners(e window.Event, lower, upper int64) []window.Span {
	at := int64(e.Time)
	if e.Side == window.Left {
		return span(sum(at, lower), sum(at, upper, 1))
	}
	return span(minus(sum(at), upper), minus(sum(at, 1), lower))
}

func atLeast(t *rapid.T, label string, least int64) int64 {
	n := numbers.Draw(t, label)
	if n < least {
		n = ^n
	}
	return max(n, least)
}

type duration = time.Duration

// picking defines a window that picks one right event. For such a window, a bound of Forever is no bound.
func picking(shape window.Shape, build func(lower, upper duration) window.Window) func(*rapid.T, window.Event) definition {
	return func(t *rapid.T, e window.Event) definition {
		a, b := atLeast(t, "a", -math.MaxInt64), atLeast(t, "b", -math.MaxInt64)
		lower, upper := min(a, b), max(a, b)
		spans := partners(e, lower, upper)
		noStart, noEnd := lower == -math.MaxInt64, upper == math.MaxInt64
		if e.Side == window.Right {
			noStart, noEnd = noEnd, noStart
		}
		if noStart {
			spans[0].Start = window.Min
		}
		if noEnd {
			spans[0].End = window.Max
		}
		return definition{build(duration(lower), duration(upper)), shape, max(upper, 0), spans}
	}
}

// allBefore returns the spans of a window under which a left event may meet any right event up to its own time.
func allBefore(e window.Event) []window.Span {
	return [][]window.Span{{{Start: window.Min, End: e.Time + 1}}, {{Start: e.Time, End: window.Max}}}[e.Side]
}

var definitions = map[string]func(*rapid.T, window.Event) definition{
	"Tumbling": func(t *rapid.T, e window.Event) definition {
		size, offset := atLeast(t, "size", 1), numbers.Draw(t, "offset")
		return definition{window.Tumbling{Size: duration(size), Offset: duration(offset)}, window.Buckets, 0, buckets(int64(e.Time), size, size, offset)}
	},
	"Hopping": func(t *rapid.T, e window.Event) definition {
		size, offset := atLeast(t, "size", 1), numbers.Draw(t, "offset")
		step := rapid.Int64Range((size-1)/20+1, size).Draw(t, "step")
		return definition{window.Hopping{Size: duration(size), Step: duration(step), Offset: duration(offset)}, window.Buckets, 0, buckets(int64(e.Time), size, step, offset)}
	},
	"Session": func(t *rapid.T, e window.Event) definition {
		gap := atLeast(t, "gap", 1)
		return definition{window.Session{Gap: duration(gap)}, window.Merging, 0, span(sum(int64(e.Time)), sum(int64(e.Time), gap))}
	},
	"Deadline": func(t *rapid.T, e window.Event) definition {
		wait := atLeast(t, "wait", 1)
		return definition{window.Deadline{Wait: duration(wait)}, window.PerKey, wait, span(sum(math.MinInt64), sum(int64(e.Anchor), wait))}
	},
	"Interval": func(t *rapid.T, e window.Event) definition {
		a, b := atLeast(t, "a", -math.MaxInt64), atLeast(t, "b", -math.MaxInt64)
		lower, upper := min(a, b), max(a, b)
		return definition{window.Interval{Lower: duration(lower), Upper: duration(upper)}, window.Relative, max(upper, -lower, 0), partners(e, lower, upper)}
	},
	"AsOf": func(t *rapid.T, e window.Event) definition {
		tolerance := min(atLeast(t, "tolerance", 0), math.MaxInt64-1)
		return definition{window.AsOf{Tolerance: duration(tolerance)}, window.Latest, 0, partners(e, -tolerance, 0)}
	},
	"AsOf forever": func(_ *rapid.T, e window.Event) definition {
		return definition{window.AsOf{Tolerance: window.Forever}, window.Latest, 0, allBefore(e)}
	},
	"Last":    picking(window.Latest, func(lower, upper duration) window.Window { return window.Last{Lower: lower, Upper: upper} }),
	"First":   picking(window.Earliest, func(lower, upper duration) window.Window { return window.First{Lower: lower, Upper: upper} }),
	"Nearest": picking(window.Closest, func(lower, upper duration) window.Window { return window.Nearest{Lower: lower, Upper: upper} }),
	"Table": func(t *rapid.T, e window.Event) definition {
		return definition{window.Table{History: duration(atLeast(t, "history", 0))}, window.Versions, 0, allBefore(e)}
	},
}

func TestAssignIsExactThenClamped(t *testing.T) {
	for name, define := range definitions {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			for range 10 {
				e := window.Event{
					Side:   rapid.SampledFrom([]window.Side{window.Left, window.Right}).Draw(t, "side"),
					Time:   min(max(window.Time(numbers.Draw(t, "time")), window.Min+1), window.Max-1),
					Anchor: window.Time(numbers.Draw(t, "anchor")),
				}
				want := define(t, e)
				w, earlier := want.window, []window.Span{{Start: 1, End: 2}}
				if err := w.Validate(); err != nil || w.Shape() != want.shape || int64(w.Lag()) != want.lag {
					t.Fatalf("%#v has the shape %v, the lag %d and the error %v", w, w.Shape(), w.Lag(), err)
				}
				if got, want := w.Assign(earlier, e), slices.Concat(earlier, want.spans); !slices.Equal(got, want) {
					t.Fatalf("%#v, %#v (-want +got):\n%s", w, e, cmp.Diff(want, got))
				}
			}
		}))
	}
}

func TestValidateNamesTheField(t *testing.T) {
	for _, c := range []struct {
		window window.Window
		want   string // empty if it is valid
	}{
		{window.Tumbling{}, "Tumbling.Size is 0s, and must be positive"},
		{window.Tumbling{Size: -time.Second}, "Tumbling.Size is -1s"},
		{window.Tumbling{Size: 1, Offset: math.MinInt64}, ""},
		{window.Hopping{Step: 1}, "Hopping.Size is 0s"},
		{window.Hopping{Size: 1}, "Hopping.Step is 0s"},
		{window.Hopping{Size: 1, Step: -1}, "Hopping.Step is -1ns"},
		{window.Hopping{Size: time.Second, Step: time.Minute}, "Hopping.Step 1m0s exceeds Size 1s"},
		{window.Hopping{Size: 30_000, Step: 3}, ""},
		{window.Hopping{Size: 30_001, Step: 3}, "Hopping.Size 30.001µs is over 10000 times Step 3ns"},
		{window.Hopping{Size: window.Forever, Step: window.Forever}, ""},
		{window.Session{}, "Session.Gap is 0s"},
		{window.Session{Gap: -1}, "Session.Gap is -1ns"},
		{window.Deadline{}, "Deadline.Wait is 0s"},
		{window.Deadline{Wait: -1}, "Deadline.Wait is -1ns"},
		{window.Interval{}, ""},
		{window.Interval{Lower: 2, Upper: 1}, "Interval.Lower 2ns exceeds Upper 1ns"},
		{window.Interval{Lower: -window.Forever, Upper: window.Forever}, ""},
		{window.Interval{Lower: math.MinInt64}, "the least is -window.Forever"},
		{window.AsOf{}, ""},
		{window.AsOf{Tolerance: -1}, "AsOf.Tolerance is -1ns"},
		{window.Last{}, ""},
		{window.Last{Lower: 1}, "Last.Lower 1ns exceeds Upper 0s"},
		{window.First{Upper: -1}, "First.Lower 0s exceeds Upper -1ns"},
		{window.First{Lower: -window.Forever, Upper: window.Forever}, ""},
		{window.Nearest{Lower: math.MinInt64}, "Nearest.Lower -2562047h47m16.854775808s has no opposite"},
		{window.Table{}, ""},
		{window.Table{History: -1}, "Table.History is -1ns, and must not be negative"},
	} {
		if err := c.window.Validate(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%#v: got the error %v, want %q", c.window, err, c.want)
		}
	}
}

func TestATableWithNoHistoryRetainsForEver(t *testing.T) {
	for history, want := range map[duration]duration{0: window.Forever, 1: 1, time.Hour: time.Hour} {
		if got := (window.Table{History: history}).Retention(); got != want {
			t.Errorf("a History of %v gives the Retention %v, want %v", history, got, want)
		}
	}
}

func TestInvalidBucketsHoldNothing(t *testing.T) {
	for _, w := range []window.Window{window.Tumbling{}, window.Tumbling{Size: -1}, window.Hopping{Size: 1}, window.Hopping{Step: 1}, window.Hopping{Size: -1, Step: -1}} {
		if spans := w.Assign(nil, window.Event{Time: 5}); len(spans) > 0 {
			t.Errorf("%#v gave %v", w, spans)
		}
	}
}
