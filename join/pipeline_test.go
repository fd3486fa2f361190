package join_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// rowsFrom reads rows from an index on. It calls before with each index, and fails if that does.
func rowsFrom[T any](rows []T, before func(int) error) func(*int) iter.Seq2[T, error] {
	return func(next *int) iter.Seq2[T, error] {
		return func(yield func(T, error) bool) {
			for *next < len(rows) {
				*next++
				var err error
				if before != nil {
					err = before(*next - 1)
				}
				if !yield(rows[*next-1], err) {
					return
				}
			}
		}
	}
}

func resumed(name string, ticks ...tick) tickInput {
	return join.Resume(join.Source[tick, int]{Name: name, Read: rowsFrom(ticks, nil)}, tick.stamp)
}

// into returns a sink that appends to a slice, and can be cut back.
func into[T any](name string, results *[]T) join.Sink[T] {
	return join.Sink[T]{
		Name:   name,
		Write:  func(result T) error { *results = append(*results, result); return nil },
		Flush:  func() (int64, error) { return int64(len(*results)), nil },
		Rewind: func(n int64) error { *results = (*results)[:n]; return nil },
	}
}

func keptIn(backend state.Backend) *join.RunOptions {
	return &join.RunOptions{Backend: backend, CommitInterval: 1}
}

func TestABackfillGoesOnIntoALiveChannelAcrossRestarts(t *testing.T) {
	var log []tick // what both the backfill and the channel read
	for i := range 9 {
		log = append(log, tick{i, window.Time(10 * i), fmt.Sprint("l", i)})
	}
	var backend memback.Backend
	var got []tick
	run := func(stored int, live []tick, last bool) error {
		ctx, cancel := context.WithCancel(patience(t))
		defer cancel()
		ch := make(chan tick)
		go func() {
			for _, k := range live {
				ch <- k
			}
			if last {
				close(ch)
			} else {
				cancel()
			}
		}()
		left := join.Resume(join.Source[tick, int]{
			Name: "log", Read: rowsFrom(log[:stored], nil), Live: ch,
			Pass: func(next *int, k tick) bool {
				isNew := k.Key >= *next
				*next = max(*next, k.Key+1)
				return isNew
			},
		}, tick.stamp)
		results := join.Results(anyPair.build(), left, resumed("other", tick{4, 41, "r"}), sameStamp)
		return join.Run(ctx, &join.RunOptions{Backend: &backend, CommitInterval: time.Hour}, join.To(results, into("out", &got)))
	}
	errorIs(t, run(3, log[1:5], false), context.Canceled)
	committed := slices.Clone(got)
	sameAs(t, len(committed) >= 4, true)
	log[0].Name = "read again"
	noError(t, run(7, log[6:], true))
	sameAs(t, got[:len(committed)], committed)
	var names []string
	for _, k := range got {
		names = append(names, k.Name)
	}
	slices.Sort(names)
	sameAs(t, names, []string{"(l0 -)", "(l1 -)", "(l2 -)", "(l3 -)", "(l4 r)", "(l5 -)", "(l6 -)", "(l7 -)", "(l8 -)"})
}

func TestRunCommitsWhileItWaits(t *testing.T) {
	ctx, cancel := context.WithCancel(patience(t))
	defer cancel()
	ch := make(chan tick, 1)
	ch <- tick{0, 1, "l"}
	written := 0
	sink := join.Sink[tick]{Write: func(tick) error { written++; return nil }, Flush: func() (int64, error) {
		if written > 0 {
			cancel()
		}
		return 0, nil
	}}
	results := join.Results(anyPair.build(), join.Chan(ch, tick.stamp), ticksAt("r", 1), sameStamp)
	errorIs(t, join.Run(ctx, &join.RunOptions{CommitInterval: 20 * time.Millisecond}, join.To(results, sink)), context.Canceled)
}

func TestAnEventThatStopsARunIsMetAgain(t *testing.T) {
	var backend memback.Backend
	var got []tick
	run := func(handle func(ctx context.Context, cancel func()) error) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		left := resumed("l", tick{0, 10, "a"}, tick{0, 20, "b"}, tick{0, 1, "late"}).
			OnRejected(func(tick, join.Verdict) error { return handle(ctx, cancel) })
		return join.Run(ctx, keptIn(&backend), join.To(join.Results(anyPair.build(), left, resumed("r"), sameStamp), into("out", &got)))
	}
	errorIs(t, run(func(ctx context.Context, cancel func()) error { cancel(); return ctx.Err() }), context.Canceled)
	handled := 0
	noError(t, run(func(context.Context, func()) error { handled++; return nil }))
	sameAs(t, []int{handled, len(got)}, []int{1, 2})
}

func TestASnapshotIsLoadedOnceOverAllRuns(t *testing.T) {
	var backend memback.Backend
	var got []tick
	loads := 0
	snapshot := func(yield func(tick, error) bool) { loads++; yield(tick{0, 5, "old"}, nil) }
	for _, fails := range []error{errPlanted, nil} {
		read := rowsFrom([]tick{{1, 1, "a"}, {1, 2, "b"}, {0, 4, "c"}}, func(i int) error { return []error{nil, nil, fails}[i] })
		left := join.Resume(join.Source[tick, int]{Name: "l", Read: read}, tick.stamp)
		results := join.Results(tickSpec{window.Interval{Upper: 2}, "inner", 0}.build(), left, resumed("r").Snapshot(snapshot), sameStamp)
		if err := join.Run(t.Context(), keptIn(&backend), join.To(results, into("out", &got))); !errors.Is(err, fails) {
			t.Fatal(err)
		}
	}
	sameAs(t, loads, 1)
	sameAs(t, got, []tick{{0, 5, "(c old)"}})
}

func TestACancelledRunCommitsWhatItHasJoined(t *testing.T) {
	var ticks []tick
	for i := range 600 {
		ticks = append(ticks, tick{i, window.Time(10 * i), "l"})
	}
	for _, readAhead := range []bool{false, true} {
		for _, fails := range []error{nil, errPlanted} {
			var backend memback.Backend
			var got []tick
			run := func(stopAt int) (first int, err error) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				first = len(ticks)
				left := join.Resume(join.Source[tick, int]{Name: "l", Read: rowsFrom(ticks, func(i int) error {
					if first = min(first, i); i != stopAt {
						return nil
					}
					cancel()
					return fails
				})}, tick.stamp)
				if readAhead {
					left = left.ReadAhead()
				}
				output := join.To(join.Results(anyPair.build(), left, resumed("r"), sameStamp), into("out", &got))
				err = join.Run(ctx, &join.RunOptions{Backend: &backend, CommitInterval: time.Hour}, output)
				return first, err
			}
			errorIs(t, errorOf(run(300)), context.Canceled)
			first, err := run(-1)
			noError(t, err)
			sameAs(t, first, map[bool]int{false: 300, true: 256}[readAhead])
			sameAs(t, got, anyPair.batch(ticks, nil))
		}
	}
}

func TestTheLastCommitLooksUpTheChangesThatWereWaiting(t *testing.T) {
	ctx, cancel := context.WithCancel(patience(t))
	defer cancel()
	stream, table := make(chan tick, 1), make(chan tick, 1)
	stream <- tick{0, 1, "l"}
	stamp := func(k tick) (int, window.Time) { // both come as the stream's row is read
		table <- tick{0, 0, "v"}
		cancel()
		return k.stamp()
	}
	var got []tick
	j := tickSpec{window.Lookup{}, "left outer", 0}.build()
	results := join.Results(j, join.Chan(stream, stamp), join.Chan(table, tick.stamp), sameStamp)
	errorIs(t, join.Run(ctx, nil, join.To(results, into("out", &got))), context.Canceled)
	sameAs(t, got, []tick{{0, 1, "(l v)"}})
}

func TestACommitChangesNoVerdict(t *testing.T) {
	var ticks []tick
	for i := range 600 {
		ticks = append(ticks, tick{i, window.Time(10 * i), "x"})
	}
	for _, opts := range []*join.Options{{MaxKeys: 20}, {Filter: watermark.FutureGuard(watermark.Strict(0), 200)}} {
		j := join.Must(join.New(window.Interval{Upper: 1}, join.FullOuter(resultOf), opts))
		for backend, inputs := range map[state.Backend][2]tickInput{
			nil:                  {join.Slice(ticks, tick.stamp), join.Slice(ticks, tick.stamp)},
			new(memback.Backend): {resumed("l", ticks...).ReadAhead(), resumed("r", ticks...).ReadAhead()},
		} {
			var got []tick
			results := join.Results(j, inputs[0], inputs[1], sameStamp)
			noError(t, join.Run(t.Context(), keptIn(backend), join.To(results, into("out", &got))))
			sameAs(t, len(got), len(ticks))
		}
	}
}

// The row's span had closed, so the next join has been told that no result of its time will come.
func TestALongerIntervalRevivesNoRowOfSemi(t *testing.T) {
	var backend memback.Backend
	var got []tick
	run := func(upper time.Duration, fails error, more ...tick) error {
		source := func(name string, ticks ...tick) tickInput {
			ticks = append(ticks, tick{9, 5000, "end"})
			return join.Resume(join.Source[tick, int]{Name: name, Read: rowsFrom(ticks, func(i int) error {
				return map[bool]error{true: fails}[i == len(ticks)-1]
			})}, tick.stamp)
		}
		left := source("l", tick{0, 30, "closed"}, tick{1, 1040, "l"}, tick{1, 1041, "l"})
		right := source("r", append([]tick{{2, 1040, "r"}, {2, 1041, "r"}}, more...)...)
		semi := join.Results(tickSpec{window.Interval{Upper: upper}, "semi", 0}.build(), left, right, sameStamp)
		return join.Run(t.Context(), keptIn(&backend), join.To(join.Results(anyPair.build(), semi, resumed("s"), sameStamp), into("out", &got)))
	}
	errorIs(t, run(1000, errPlanted), errPlanted)
	noError(t, run(2000, nil, tick{0, 1050, "partner"}))
	sameAs(t, got, []tick{{9, 5000, "((end -) -)"}})
}

func TestAChangedPipelineWorksOrIsRefused(t *testing.T) {
	named := func(name string, upper time.Duration) *tickJoin {
		return join.Must(join.New(window.Interval{Upper: upper}, join.FullOuter(resultOf), &join.Options{Name: name}))
	}
	a, b, c := resumed("a"), resumed("b"), resumed("c")
	first := func(name string, upper time.Duration) tickInput {
		return join.Results(named(name, upper), a, b, sameStamp)
	}
	then := func(left, right tickInput) tickInput { return join.Results(named("", 1), left, right, sameStamp) }
	for _, c := range []struct {
		pipeline tickInput
		want     string
	}{
		{then(first("pay", 9), c), ""},
		{then(then(first("pay", 1), c), resumed("d")), `the join "pay+c+d" is new`},
		{first("pay", 1), `the join "pay+c" is gone, and the joins are now ["pay"]`},
		{then(first("paid", 1), c), `the join "pay" is gone`},
		{then(c, first("pay", 1)), `the join "pay+c" is gone`},
		{then(join.Results(named("pay", 1), b, a, sameStamp), c), `the join "pay" read ["a" "b"], and now reads ["b" "a"]`},
	} {
		var backend memback.Backend
		run := func(results tickInput) error {
			return join.Run(t.Context(), keptIn(&backend), join.To(results, into("out", new([]tick))))
		}
		noError(t, run(then(first("pay", 1), resumed("c"))))
		if err := run(c.pipeline); c.want == "" {
			noError(t, err)
		} else {
			errorWith(t, err, c.want)
		}
	}
}

func TestRunRefusesWhatItCouldNotResume(t *testing.T) {
	j, sink := anyPair.build(), into("out", new([]tick))
	with := func(left tickInput) join.Outlet { return join.To(join.Results(j, left, resumed("r"), sameStamp), sink) }
	shared := resumed("s").Shared()
	twice := func(name string) join.Outlet {
		return join.To(join.Results(j, shared, shared, sameStamp), into(name, new([]tick)))
	}
	for _, c := range []struct {
		outputs []join.Outlet
		want    string
	}{
		{nil, "there is no output"},
		{[]join.Outlet{{}}, "output 0 is not from To"},
		{[]join.Outlet{join.To(resumed("l"), sink)}, "the output is not a join's results"},
		{[]join.Outlet{with(ticksAt("l"))}, "the left input has no position to go on from"},
		{[]join.Outlet{with(resumed(""))}, "give its Source a Name"},
		{[]join.Outlet{with(resumed("r"))}, `two sources have the name "r"`},
		{[]join.Outlet{with(join.Resume(join.Source[tick, int]{Name: "l"}, tick.stamp))}, "nil iterator, channel"},
		{[]join.Outlet{with(join.Resume(join.Source[tick, int]{Name: "l", Live: make(chan tick)}, tick.stamp))}, "has Live but no Pass"},
		{[]join.Outlet{twice("x"), twice("x")}, `two sinks have the name "x"`},
		{[]join.Outlet{twice("x"), twice("y")}, `two joins have the name "s+s"`},
		{[]join.Outlet{join.To(shared, join.Sink[tick]{Write: sink.Write, Rewind: sink.Rewind})}, "needs Flush and a Name"},
	} {
		errorWith(t, join.Run(t.Context(), keptIn(new(memback.Backend)), c.outputs...), c.want)
	}
	errorWith(t, join.Run(t.Context(), &join.RunOptions{CommitInterval: -1}, with(ticksAt("l"))), "CommitInterval is -1ns")
}

func TestARowThatCannotBeStoredIsRejectedWhenItArrives(t *testing.T) {
	stamp := func(any) (string, window.Time) { return "k", 1 }
	source := func(name string, rows ...any) join.Input[string, any] {
		return join.Resume(join.Source[any, int]{Name: name, Read: rowsFrom(rows, nil)}, stamp)
	}
	j := join.Must(join.New(window.Interval{}, join.Anti[any](func(_ textAt, row any) string { return fmt.Sprint(row) }), nil))
	var got []string
	run := func(left join.Input[string, any]) error {
		results := join.Results(j, left, source("r"), func(at textAt, _ string) (string, window.Time) { return at.Key, at.Time })
		return join.Run(t.Context(), keptIn(new(memback.Backend)), join.To(results, into("out", &got)))
	}
	left := source("l", 1, make(chan int), 3)
	errorWith(t, run(left), "an event of the left input, with key k at 1970-01-01T00:00:00.000000001Z, cannot be stored")
	var verdicts []join.Verdict
	noError(t, run(left.OnRejected(func(_ any, v join.Verdict) error { verdicts = append(verdicts, v); return nil })))
	sameAs(t, got, []string{"1", "3"})
	sameAs(t, verdicts, []join.Verdict{join.Outside})
}

// Each run fails, or is cancelled, after a few more rows, and commits as often as it can.
func TestAPipelineGivesEachResultOnceAcrossRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stop func() error
		left := 0 // rows until the run stops
		streams := streamDrawer{source: func(t *rapid.T, name string, ticks []tick) tickInput {
			in := join.Resume(join.Source[tick, int]{Name: name, Read: rowsFrom(ticks, func(int) error {
				if left--; left == 0 {
					return stop()
				}
				return nil
			})}, tick.stamp)
			if rapid.Bool().Draw(t, "read ahead") {
				return in.ReadAhead()
			}
			return in
		}}
		outputs := []tickStream{streams.join(t, 2), streams.join(t, 1)}
		got := make([][]tick, 2)
		backend := rapid.SampledFrom([]state.Backend{new(memback.Backend), memback.NewDisk(1 << 10)}).Draw(t, "backend")
		for _, left = range append(rapid.SliceOfN(rapid.IntRange(1, 12), 0, 6).Draw(t, "stops"), -1) {
			ctx, cancel := context.WithCancel(context.Background())
			stop = rapid.SampledFrom([]func() error{func() error { return errPlanted }, func() error { cancel(); return nil }}).Draw(t, "how")
			err := join.Run(ctx, keptIn(backend), join.To(outputs[0].input, into("a", &got[0])), join.To(outputs[1].input, into("b", &got[1])))
			cancel()
			if err != nil && (left > 0 || !errors.Is(err, errPlanted) && !errors.Is(err, context.Canceled)) {
				t.Fatal(err)
			}
		}
		for i, out := range outputs {
			sameTicks(t, out.stamps.all(got[i]), out.events)
		}
	})
}
