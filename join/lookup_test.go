package join_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// present joins each left time with the last right time to arrive, as "l:r" or "l:-".
func present(opts *join.Options) *join.Join[window.Time, window.Time, string, string] {
	return join.Must(join.New(window.Lookup{}, join.LeftOuter(func(_ textAt, l window.Time, r *window.Time) string {
		if r == nil {
			return fmt.Sprintf("%d:-", l)
		}
		return fmt.Sprintf("%d:%d", l, *r)
	}), opts))
}

// textLookup takes an empty right row for a delete.
func textLookup(opts *join.Options) *textJoin {
	return join.Must(join.New(window.Lookup{}, ruleNamed("left outer").Deletes(func(r string) bool { return r == "" }), opts))
}

func yields(t *testing.T, run iter.Seq2[string, error], want ...string) {
	t.Helper()
	got, err := gather(t, run, nil)
	noError(t, err)
	sameAs(t, got, want)
}

func TestALookupAnswersAtOnceAndKeepsOnlyValues(t *testing.T) {
	r := newRig(t, textLookup(&join.Options{MaxKeys: 1, MaxRows: 1}))
	r.advance(10)
	r.accept(rightAt("a", window.Max, "P"), rightAt("a", window.Min, "Q"), leftAt("a", 10, "p"))
	r.expect(join.Overflow, rightAt("b", 10, "R"))
	r.accept(leftAt("b", 11, "q"), rightAt("b", 10, "")) // neither needs room
	r.expect(join.Late, leftAt("a", 9, "late"))
	sameAs(t, r.lines, []string{"a@10:pQ", "b@11:q-"})
	s := r.Stats()
	sameAs(t, []int{s.Keys, s.Rows, s.Timers}, []int{1, 1, 0})

	noError(t, r.AdvanceSide(t.Context(), window.Left, 20))
	sameAs(t, r.OutputWatermark(), 20)
	sameAs(t, r.Behind(), window.Left)
	held, err := r.Inspect(t.Context(), "a")
	noError(t, err)
	sameAs(t, held.Right[0].Value, "Q")
	sameAs(t, held.String(), "holds 0 left and 1 right rows, and waits for a partner: only a new event can give a result")

	r.accept(rightAt("a", 0, ""))
	sameAs(t, r.Stats().Keys, 0)
}

func TestALookupOnAHostWritesOnlyChanges(t *testing.T) {
	j, store, ctx := textLookup(nil), newLoggedStore(), t.Context()
	var timers watermark.Queue[string]
	var out transcript
	h := join.NewHost(store, &timers, out.emit)
	noError(t, errorOf(j.OnLeft(ctx, h, "a", 1, "p")))
	noError(t, errorOf(j.OnRight(ctx, h, "a", 1, "")))
	noError(t, errorOf(j.OnRight(ctx, h, "a", 1, "P")))
	noError(t, j.OnTimer(ctx, h, "a", 5)) // nobody asked for it
	noError(t, errorOf(j.OnLeft(ctx, h, "a", 2, "q")))
	noError(t, errorOf(j.OnRight(ctx, h, "a", 1, "")))
	sameAs(t, out.lines, []string{"a@1:p-", "a@2:qP"})
	sameAs(t, slices.DeleteFunc(store.log, func(call string) bool { return call == "Load a" }), []string{"Save a", "Delete a"})
	sameAs(t, timers.Len(), 0)
}

func TestALookupStoresNoLeftRow(t *testing.T) {
	if types := textLookup(nil).Info().Types; len(types) != 1 || types["right row"] == nil {
		t.Errorf("the stored types are %v", types)
	}
}

func TestALookupsTableIsLoadedFirstWhateverItsTimes(t *testing.T) {
	nextYear := window.At(time.Now().AddDate(1, 0, 0))
	j := present(&join.Options{Filter: watermark.FutureGuard(watermark.Strict(0), 100)})
	for _, last := range []window.Time{window.At(time.Time{}), 0, -1, nextYear, window.Max} {
		changes := []window.Time{50, window.Min, nextYear, last}
		tables := []timeInput{join.Chan(filled(changes...), ownTime), join.Chan(filled(), ownTime).Snapshot(rowsOf(changes...))}
		for _, kind := range kinds {
			tables = append(tables, kind(changes...))
		}
		for i, table := range tables {
			stream := kinds[i%len(kinds)](1, 2)
			yields(t, j.Run(patience(t), stream, table.FutureGuard(time.Second)), fmt.Sprintf("1:%d", last), fmt.Sprintf("2:%d", last))
		}
	}
}

func TestALookupSeesEachChangeThatCameBeforeItsEvent(t *testing.T) {
	table := make(chan window.Time, 2)
	stream := join.Seq(func(yield func(window.Time) bool) {
		yield(10)
		table <- 7
		table <- 5
		yield(20)
		table <- 3
		table <- 2
	}, ownTime)
	yields(t, present(nil).Run(patience(t), stream, join.Chan(table, ownTime)), "10:-", "20:5")
}

// Were the table's row the run's first event, the silent stream would go idle and follow the clock.
func TestALookupsTableDoesNotStartTheIdleClock(t *testing.T) {
	stream := make(chan window.Time)
	time.AfterFunc(30*time.Millisecond, func() { stream <- 1; close(stream) }) // any delay will do
	left := join.Chan(stream, ownTime).IdleAfter(time.Millisecond).Live()
	yields(t, present(nil).Run(patience(t), left, sliceOf(5)), "1:5")
}

func TestOneStreamMayBeItsOwnLookup(t *testing.T) {
	odd := func(at window.Time) bool { return at%2 != 0 }
	even := func(at window.Time) bool { return !odd(at) }
	for _, kind := range kinds {
		both := kind(1, 2, 3).Shared()
		yields(t, present(nil).Run(patience(t), both, both), "1:-", "2:1", "3:2")

		both = kind(1, 1000, 3, -8, 5).Shared() // the change at 1000 makes no event late
		yields(t, present(nil).Run(patience(t), both.Where(odd), both.Where(even)), "1:-", "3:1000", "5:-8")
	}
}

// rightTime makes a result "l:r" the row r, with no time.
func rightTime(w window.Window, opts *join.Options, left, right timeInput) timeInput {
	j := join.Must(join.New(w, join.Inner(func(_ textAt, _, r window.Time) window.Time { return r }), opts))
	return join.Results(j, left, right, func(at textAt, _ window.Time) (string, window.Time) { return at.Key, window.Min })
}

func TestALookupsTableMayBeResults(t *testing.T) {
	for _, kind := range kinds {
		for want, table := range map[string]timeInput{
			"1:41": rightTime(window.Interval{Upper: 2}, nil, kind(10, 40), kind(11, 41, 70)),
			"1:35": rightTime(window.AsOf{Tolerance: 9}, nil, kind(10, 40), kind(5, 35, 70)),
			"1:36": rightTime(window.Table{History: 1}, &join.Options{FollowStream: true}, kind(10, 40), kind(5, 36, 70)),
			"1:6":  rightTime(window.Lookup{}, nil, kind(10, 40), kind(70, 6)),
		} {
			yields(t, present(nil).Run(patience(t), kind(1), table), want)
		}
	}
}

func TestALookupsTableIsLoadedFirstThoughAnotherJoinReadsIt(t *testing.T) {
	for _, kind := range kinds {
		shared := kind(2, 11, 30).Shared()
		var got [2][]string
		output := func(i int, j *join.Join[window.Time, window.Time, string, string]) join.Outlet {
			results := join.Results(j, kind(1, 10), shared, func(at textAt, _ string) (string, window.Time) { return at.Key, at.Time })
			return join.To(results, join.Sink[string]{Write: func(s string) error { got[i] = append(got[i], s); return nil }})
		}
		noError(t, join.Run(patience(t), nil, output(0, nearby(nil)), output(1, present(nil))))
		sameAs(t, got, [2][]string{{"1:2", "10:11"}, {"1:30", "10:30"}})
	}
}

func TestAChainMayFeedALookupsTableWithNoTimes(t *testing.T) {
	r := newRig(t, textLookup(nil))
	first := join.Chain(textJoinOf(window.Interval{}, "inner", nil),
		join.ToRight(r.textRunner, func(at textAt, _ string) (string, window.Time) { return at.Key, 0 }))
	noError(t, first.Push(t.Context(), []textEvent{leftAt("a", 50, "P"), rightAt("a", 50, "Q")}))
	r.accept(leftAt("a", 1, "p"))
	r.advance(2, "a@1:pPQ")
	sameAs(t, r.OutputWatermark(), 2)
}

// Each run is stopped after it has read a few rows, of the table or of the stream.
func TestALookupGoesOnFromACheckpoint(t *testing.T) {
	var backend memback.Backend
	var got []string
	runs := 0
	for done := false; !done; runs++ {
		ctx, stop := context.WithCancel(patience(t))
		read := 0
		source := func(name string, times ...window.Time) timeInput {
			return join.Resume(join.Source[window.Time, int]{Name: name, Read: func(next *int) iter.Seq2[window.Time, error] {
				return func(yield func(window.Time, error) bool) {
					for *next < len(times) {
						*next++
						if !yield(times[*next-1], nil) {
							return
						}
						if read++; read == 2 {
							stop()
						}
					}
				}
			}}, ownTime)
		}
		results := join.Results(present(nil), source("stream", 1, 2, 3, 4), source("table", 90, window.Min, 70, 0, 60),
			func(at textAt, _ string) (string, window.Time) { return at.Key, at.Time })
		err := join.Run(ctx, &join.RunOptions{Backend: &backend, CommitInterval: 1}, join.To(results, join.Sink[string]{
			Name:   "out",
			Write:  func(s string) error { got = append(got, s); return nil },
			Flush:  func() (int64, error) { return int64(len(got)), nil },
			Rewind: func(n int64) error { got = got[:n]; return nil },
		}))
		stop()
		if done = err == nil; !done {
			errorIs(t, err, context.Canceled)
		}
		if runs > 20 {
			t.Fatal("the runs make no progress")
		}
	}
	sameAs(t, got, []string{"1:60", "2:60", "3:60", "4:60"})
	if runs < 3 {
		t.Errorf("there were only %d runs", runs)
	}
}

func TestInspectShowsWhatAnAggregateWaitsFor(t *testing.T) {
	r := newRig(t, textJoinOf(window.Interval{Lower: -5, Upper: 2}, "aggregate", nil))
	r.accept(rightAt("a", 7, "P"), leftAt("a", 10, "p"), rightAt("a", 12, "Q"))
	held, err := r.Inspect(t.Context(), "a")
	noError(t, err)
	sameAs(t, []any{held.LeftRows, held.RightRows, held.GivesResult, held.Due}, []any{1, 2, true, window.Time(13)})
	r.advance(12)
	r.advance(13, "a@10:pPQ")
}
