package jointest_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/join/jointest"
	"github.com/streamjoin/streamjoin/window"
)

var (
	year2024 = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	year2025 = year2024.AddDate(1, 0, 0)
)

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one with %q", err, word)
		}
	}
}

func TestBuiltInWindowsPassAtAllTimes(t *testing.T) {
	for _, w := range []window.Window{
		window.Tumbling{Size: time.Hour, Offset: -time.Minute},
		window.Hopping{Size: 7, Step: 3, Offset: 1},
		window.Hopping{Size: 10_000 * time.Second, Step: time.Second},
		window.Session{Gap: time.Minute},
		window.Deadline{Wait: time.Minute},
		window.Interval{Lower: -time.Hour, Upper: -time.Minute},
		window.Interval{Lower: -window.Forever, Upper: window.Forever},
		window.AsOf{Tolerance: time.Second},
		window.AsOf{Tolerance: window.Forever},
		window.Last{Lower: -window.Forever, Upper: 5 * time.Second},
		window.Last{Lower: -time.Hour, Upper: -1},
		window.First{Lower: 1, Upper: window.Forever},
		window.Nearest{Lower: -time.Hour, Upper: time.Minute},
		window.Table{},
	} {
		if err := jointest.CheckWindow(w, time.Time{}, year2024.AddDate(1000, 0, 0)); err != nil {
			t.Errorf("%+v: %v", w, err)
		}
	}
}

// midnights is the calendar day that everyone writes first.
type midnights struct{ Day }

func (d midnights) Assign(dst []window.Span, e window.Event) []window.Span {
	year, month, day := e.Time.UTC().In(d.In).Date()
	return append(dst, window.Span{
		Start: window.At(time.Date(year, month, day, 0, 0, 0, 0, d.In)),
		End:   window.At(time.Date(year, month, day+1, 0, 0, 0, 0, d.In)),
	})
}

func TestMidnightToMidnightIsNoCalendarDay(t *testing.T) {
	for name, skipped := range map[string]string{"America/Santiago": "2024-09-08", "America/Havana": "2024-03-10", "Europe/Berlin": ""} {
		place, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		err = jointest.CheckWindow(midnights{Day{place}}, year2024, year2025)
		if skipped != "" {
			wantError(t, err, "does not contain", skipped)
		} else if err != nil {
			t.Errorf("in %s the clocks change at night, and midnight is safe: %v", name, err)
		}
	}
}

// bent is a window whose spans are changed after the fact.
type bent struct {
	window.Window
	bend func(e window.Event, spans []window.Span) []window.Span
}

func (w bent) Assign(dst []window.Span, e window.Event) []window.Span {
	return append(dst, w.bend(e, w.Window.Assign(nil, e))...)
}

func moved(w window.Window, move func(e window.Event, s *window.Span)) window.Window {
	return bent{w, func(e window.Event, spans []window.Span) []window.Span {
		move(e, &spans[0])
		return spans
	}}
}

type lagging struct {
	window.Window
	lag time.Duration
}

func (w lagging) Lag() time.Duration { return w.lag }

type retaining struct {
	window.Window
	retention time.Duration
}

func (w retaining) Retention() time.Duration { return w.retention }

type overwriting struct{ window.Tumbling }

func (w overwriting) Assign(dst []window.Span, e window.Event) []window.Span {
	return w.Tumbling.Assign(dst[:0], e)
}

type shapeless struct{ window.Tumbling }

func (shapeless) Shape() window.Shape { return 0 }

func TestCheckWindowNamesTheBreach(t *testing.T) {
	type spans = []window.Span
	day := window.Tumbling{Size: 24 * time.Hour}
	interval := window.Interval{Lower: -time.Hour, Upper: time.Hour}
	june := window.At(year2024.AddDate(0, 5, 0))
	calls := 0
	for _, tc := range []struct {
		want string
		w    window.Window
	}{
		{"nil", nil},
		{"Tumbling.Size", window.Tumbling{}},
		{"no such shape", shapeless{day}},
		{"negative", lagging{day, -1}},
		{"does not append", overwriting{day}},
		{"not pure", moved(day, func(_ window.Event, s *window.Span) { calls++; s.End += window.Time(calls) })},
		{"does not contain", moved(day, func(_ window.Event, s *window.Span) { s.End-- })},
		{"given it 0 times", moved(day, func(_ window.Event, s *window.Span) { s.End++ })},
		{"given it 0 times", moved(day, func(e window.Event, s *window.Span) { s.Start -= window.Time(e.Side) })},
		{"given it 2 times", bent{day, func(_ window.Event, s spans) spans { return slices.Repeat(s, 2) }}},
		{"only buckets", bent{window.Session{Gap: 1}, func(_ window.Event, s spans) spans { return slices.Repeat(s, 2) }}},
		{"does not start", moved(window.Session{Gap: 5}, func(_ window.Event, s *window.Span) { s.Start-- })},
		{"does not contain", moved(window.Session{Gap: 5}, func(_ window.Event, s *window.Span) { s.End = s.Start })},
		{"same anchor", moved(window.Deadline{Wait: 5}, func(e window.Event, s *window.Span) { s.End = e.Time.Add(5) })},
		{"Lag", lagging{window.Deadline{Wait: 5}, 3}},
		{"Lag", lagging{interval, time.Hour - 1}},
		{"no span", bent{interval, func(window.Event, spans) spans { return nil }}},
		{"not symmetric", moved(interval, func(e window.Event, s *window.Span) { s.End -= window.Time(e.Side) })},
		{"not symmetric", moved(window.AsOf{Tolerance: 9}, func(e window.Event, s *window.Span) { s.End += window.Time(e.Side) })},
		{"not symmetric", moved(window.First{Upper: 9}, func(e window.Event, s *window.Span) { s.Start += window.Time(e.Side) })},
		{"Lag", lagging{window.Last{Upper: 5}, 4}},
		{"Lag", lagging{window.Nearest{Upper: window.Forever}, time.Hour}},
		{"no span", bent{window.First{}, func(window.Event, spans) spans { return nil }}},
		{"no method Retention", lagging{window.Table{}, 0}},
		{"Retention 0s", retaining{window.Table{}, 0}},
		{"all times up to its own", retaining{moved(window.Table{}, func(e window.Event, s *window.Span) { s.Start = e.Time }), time.Hour}},
		{"a bound falls", moved(window.Interval{Lower: -window.Forever, Upper: window.Forever}, func(e window.Event, s *window.Span) {
			if e.Time > june {
				s.Start = window.Min
			}
		})},
	} {
		wantError(t, jointest.CheckWindow(tc.w, year2024, year2025), tc.want)
	}
	wantError(t, jointest.CheckWindow(day, year2025, year2024), "no event time")
}
