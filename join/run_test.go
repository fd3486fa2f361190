package join_test

import (
	"context"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// Here a row is its own time, and there is one key.
type timeInput = join.Input[string, window.Time]

func ownTime(t window.Time) (string, window.Time) { return "k", t }

func seqOf(times ...window.Time) timeInput { return join.Seq(slices.Values(times), ownTime) }

// filled returns an open channel that holds the times.
func filled(times ...window.Time) chan window.Time {
	ch := make(chan window.Time, len(times)+1)
	for _, t := range times {
		ch <- t
	}
	return ch
}

func sliceOf(times ...window.Time) timeInput { return join.Slice(times, ownTime) }

// kinds has each way to give Run some times.
var kinds = []func(...window.Time) timeInput{
	seqOf, sliceOf, chanOf,
	func(times ...window.Time) timeInput { return seqOf(times...).ReadAhead() },
}

func anyKind(t *rapid.T, times []window.Time) timeInput { return anyKindBy(t, times, ownTime) }

// anyKindBy gives Run some rows in any of those ways.
func anyKindBy[K comparable, T any](t *rapid.T, rows []T, stamp func(T) (K, window.Time)) join.Input[K, T] {
	switch rapid.IntRange(0, 3).Draw(t, "kind") {
	case 0:
		return join.Slice(rows, stamp)
	case 1:
		return join.Seq(slices.Values(rows), stamp)
	case 2:
		return join.Seq(slices.Values(rows), stamp).ReadAhead()
	}
	ch := make(chan T, len(rows))
	for _, row := range rows {
		ch <- row
	}
	close(ch)
	return join.Chan(ch, stamp)
}

// drawTimes returns times of which none is more than disorder behind an earlier one.
func drawTimes(t *rapid.T, disorder, most int) (times []window.Time) {
	latest := rapid.IntRange(-5, 5).Draw(t, "start")
	for _, step := range rapid.SliceOfN(rapid.IntRange(-disorder, 4), 0, most).Draw(t, "steps") {
		times, latest = append(times, window.Time(latest+step)), max(latest, latest+step)
	}
	return times
}

func chanOf(times ...window.Time) timeInput {
	ch := filled(times...)
	close(ch)
	return join.Chan(ch, ownTime)
}

// nearby joins each left time with the right ones up to 2 later, as "l:r" or "l:-".
func nearby(opts *join.Options) *join.Join[window.Time, window.Time, string, string] {
	return join.Must(join.New(window.Interval{Upper: 2}, join.LeftOuter(func(_ textAt, l window.Time, r *window.Time) string {
		if r == nil {
			return fmt.Sprintf("%d:-", l)
		}
		return fmt.Sprintf("%d:%d", l, *r)
	}), opts))
}

// gather runs to the end, and calls each of the hooks after its result.
func gather(t interface{ Errorf(string, ...any) }, run iter.Seq2[string, error], hooks map[string]func()) (results []string, last error) {
	for out, err := range run {
		if last != nil || err != nil && out != "" {
			t.Errorf("%q, %v came after the error %v", out, err, last)
		}
		last = err
		if err == nil {
			results = append(results, out)
		}
		if hook := hooks[out]; hook != nil {
			hook()
		}
	}
	return results, last
}

func TestRunIsTheBatchJoin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var times [2][]window.Time
		var inputs [2]timeInput
		for side := range inputs {
			disorder := rapid.IntRange(0, 4).Draw(t, "disorder")
			times[side] = drawTimes(t, disorder, 30)
			inputs[side] = anyKind(t, times[side]).Disorder(time.Duration(disorder))
		}
		var want []string
		for _, l := range times[0] {
			before := len(want)
			for _, r := range times[1] {
				if l <= r && r <= l+2 {
					want = append(want, fmt.Sprintf("%d:%d", l, r))
				}
			}
			if len(want) == before {
				want = append(want, fmt.Sprintf("%d:-", l))
			}
		}
		got, err := gather(t, nearby(nil).Run(context.Background(), inputs[0], inputs[1]), nil)
		slices.Sort(got)
		slices.Sort(want)
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q and the error %v, want %q", got, err, want)
		}
	})
}

// A ticker is an endless input, which knows how far it has been read and whether it still runs.
type ticker struct {
	step, now window.Time
	running   bool
}

func (k *ticker) input() timeInput {
	return join.Seq(func(yield func(window.Time) bool) {
		for k.running = true; yield(k.now); {
			k.now += k.step
		}
		k.running = false
	}, ownTime)
}

func TestRunReadsTheInputThatIsBehind(t *testing.T) {
	left, right := ticker{step: 1}, ticker{step: 10}
	for _, err := range nearby(nil).Run(t.Context(), left.input(), right.input()) {
		noError(t, err)
		if left.now > right.now+left.step || right.now > left.now+right.step {
			t.Fatalf("the inputs are read to %d and %d", left.now, right.now)
		}
		if left.now > 500 {
			break
		}
	}
}

// patience is a context for tests that would otherwise fail by hanging.
func patience(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestOneGoroutineMayFeedBothChannels(t *testing.T) {
	for first := range 2 {
		channels := [2]chan window.Time{make(chan window.Time), make(chan window.Time)}
		go func() {
			for _, ch := range []chan window.Time{channels[first], channels[1-first]} {
				for i := range window.Time(3) {
					ch <- 10 * i
				}
			}
			close(channels[0])
			close(channels[1])
		}()
		got, err := gather(t, nearby(nil).Run(patience(t), join.Chan(channels[0], ownTime), join.Chan(channels[1], ownTime)), nil)
		noError(t, err)
		sameAs(t, got, []string{"0:0", "10:10", "20:20"})
	}
}

func TestAnIdleChannelHoldsNothingBackUntilItWakes(t *testing.T) {
	left, right := filled(1, 10), filled()
	var rejected []string
	quiet := join.Chan(right, ownTime).IdleAfter(time.Millisecond).OnRejected(func(at window.Time, v join.Verdict) error {
		rejected = append(rejected, fmt.Sprintf("%d %v", at, v))
		right <- 11
		return nil
	})
	got, err := gather(t, nearby(nil).Run(patience(t), join.Chan(left, ownTime), quiet), map[string]func(){
		"1:-":   func() { right <- 2 },
		"10:11": func() { close(left); close(right) },
	})
	noError(t, err)
	sameAs(t, got, []string{"1:-", "10:11"})
	sameAs(t, rejected, []string{"2 late"})
}

func TestIdleInputsFollowTheLatestTime(t *testing.T) {
	for name, left := range map[string]timeInput{
		"both idle":       join.Chan(filled(1, 10), ownTime).IdleAfter(time.Millisecond),
		"the other ended": seqOf(1, 10),
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(patience(t))
			defer cancel()
			right := filled()
			got, err := gather(t, nearby(nil).Run(ctx, left, join.Chan(right, ownTime).IdleAfter(time.Millisecond)), map[string]func(){
				"1:-":   func() { time.AfterFunc(5*time.Millisecond, func() { right <- 12 }) }, // any delay will do
				"10:12": cancel,
			})
			errorIs(t, err, context.Canceled)
			sameAs(t, got, []string{"1:-", "10:12"})
		})
	}
}

func TestALiveInputFollowsTheClockLessItsOwnDisorder(t *testing.T) {
	now := window.At(time.Now())
	old, recent := now.Sub(2*time.Hour), now.Sub(time.Minute)
	left, right := filled(old), filled()
	live := func(ch chan window.Time) timeInput { return join.Chan(ch, ownTime).IdleAfter(time.Millisecond).Live() }
	want := []string{fmt.Sprintf("%d:-", old), fmt.Sprintf("%d:-", recent)}
	got, err := gather(t, nearby(nil).Run(patience(t), live(left).Disorder(time.Hour), live(right)), map[string]func(){
		want[0]: func() { left <- recent; close(left); close(right) },
	})
	noError(t, err)
	sameAs(t, got, want)
}

func TestAnIdleChannelIsReadBeforeTimePassesIt(t *testing.T) {
	left, idle := filled(0), false
	right := join.Seq(func(yield func(window.Time) bool) {
		for !idle {
			if !yield(5) {
				return
			}
		}
		left <- 9
		close(left)
		yield(10)
	}, ownTime)
	run := nearby(nil).Run(patience(t), join.Chan(left, ownTime).IdleAfter(time.Microsecond), right)
	got, err := gather(t, run, map[string]func(){"0:-": func() { idle = true }})
	noError(t, err)
	sameAs(t, got, []string{"0:-", "9:10"})
}

func TestAChannelWithEventsWaitingIsNotIdle(t *testing.T) {
	got, err := gather(t, nearby(nil).Run(t.Context(), seqOf(1, 10, 20), chanOf(2, 11, 21).IdleAfter(1)), nil)
	noError(t, err)
	sameAs(t, got, []string{"1:2", "10:11", "20:21"})
}

func TestARejectedEventEndsTheRunUnlessHandled(t *testing.T) {
	run := func(left timeInput) ([]string, error) {
		return gather(t, nearby(nil).Run(t.Context(), left, seqOf(11, 30)), nil)
	}
	disordered := seqOf(10, 20, 17, 30)
	got, err := run(disordered.Disorder(2))
	errorWith(t, err, "the left event with key k at 1970-01-01T00:00:00.000000017Z was rejected as late; see Input.Disorder")
	sameAs(t, got, []string{"10:11"})

	_, err = run(disordered.OnRejected(func(window.Time, join.Verdict) error { return errPlanted }))
	errorIs(t, err, errPlanted)

	got, err = run(disordered.Disorder(3))
	noError(t, err)
	sameAs(t, got, []string{"10:11", "30:30", "17:-", "20:-"})
}

func TestAWildTimeMakesNothingLate(t *testing.T) {
	wild := window.At(time.Now().AddDate(1, 0, 0))
	guard := &join.Options{Filter: watermark.FutureGuard(watermark.Strict(0), 100)}
	for name, c := range map[string]struct {
		opts *join.Options
		left timeInput
		want join.Verdict
	}{
		"the input guard": {nil, seqOf(1, 10, wild, 20).FutureGuard(time.Hour), join.Future},
		"one of 0":        {nil, seqOf(1, 10, wild, 20).FutureGuard(0), join.Future},
		"the filter":      {guard, seqOf(1, 10, wild, 20), join.Future},
		"Max":             {nil, seqOf(1, 10, window.Max, 20).FutureGuard(0), join.Outside},
		"Min":             {nil, seqOf(1, 10, window.Min, 20), join.Outside},
	} {
		t.Run(name, func(t *testing.T) {
			var verdicts []join.Verdict
			left := c.left.OnRejected(func(_ window.Time, v join.Verdict) error { verdicts = append(verdicts, v); return nil })
			got, err := gather(t, nearby(c.opts).Run(t.Context(), left, seqOf(2, 21, 50)), nil)
			noError(t, err)
			sameAs(t, got, []string{"1:2", "20:21", "10:-"})
			sameAs(t, verdicts, []join.Verdict{c.want})
		})
	}
}

func TestAnInputsGuardAdmitsTimesWithinIt(t *testing.T) {
	soon := window.At(time.Now().Add(time.Minute))
	got, err := gather(t, nearby(nil).Run(t.Context(), seqOf(soon).FutureGuard(time.Hour), seqOf()), nil)
	noError(t, err)
	sameAs(t, got, []string{fmt.Sprintf("%d:-", soon)})
}

func TestAnInputsErrorEndsTheRunWithoutADrain(t *testing.T) {
	failing := join.Seq2(func(yield func(window.Time, error) bool) {
		if yield(2, nil) && yield(0, errPlanted) {
			t.Error("the input was read past its error")
		}
	}, ownTime)
	got, err := gather(t, nearby(nil).Run(t.Context(), seqOf(1, 10), failing), nil)
	errorIs(t, err, errPlanted)
	errorWith(t, err, "the right input")
	sameAs(t, got, []string{"1:2"})
}

// startedByRun counts the goroutines that package join or an iter.Pull has started.
func startedByRun() int {
	stacks := make([]byte, 1<<20)
	all := string(stacks[:runtime.Stack(stacks, true)])
	return strings.Count(all, "created by iter.Pull") + strings.Count(all, "created by github.com/streamjoin/streamjoin/join.")
}

func TestNothingOutlivesARun(t *testing.T) {
	for _, how := range []string{"break", "cancel", "panic"} {
		t.Run(how, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			left, right := ticker{step: 1}, ticker{step: 1}
			var last error
			defer func() {
				panicked := recover()
				if (panicked != nil) != (how == "panic") || (last != nil) != (how == "cancel") {
					t.Errorf("the run ended with the panic %v and the error %v", panicked, last)
				}
				if left.now == 0 || left.running || right.running || startedByRun() > 0 {
					t.Errorf("the inputs are %+v and %+v, with %d goroutines", left, right, startedByRun())
				}
			}()
			for _, last = range nearby(nil).Run(ctx, left.input(), right.input()) {
				switch {
				case left.now < 5:
				case how == "break":
					return
				case how == "panic":
					panic(errPlanted)
				default:
					cancel()
				}
			}
			errorIs(t, last, context.Canceled)
		})
	}
}

func TestABreakDuringTheDrainEndsTheRun(t *testing.T) {
	for out, err := range nearby(nil).Run(t.Context(), seqOf(1, 2, 3).Disorder(10), seqOf()) {
		noError(t, err)
		sameAs(t, out, "1:-")
		break
	}
}

func TestCancellingEndsAWaitForChannels(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	left := make(chan window.Time)
	go func() {
		left <- 1
		cancel()
	}()
	got, err := gather(t, nearby(nil).Run(ctx, join.Chan(left, ownTime), join.Chan(filled(), ownTime)), nil)
	errorIs(t, err, context.Canceled)
	sameAs(t, got, nil)
	sameAs(t, startedByRun(), 0)
}

func TestRunRefusesBadInputsBeforeReading(t *testing.T) {
	unread := join.Seq(func(func(window.Time) bool) { t.Error("the other input was read") }, ownTime)
	const isNil, negative = "input has a nil iterator, channel or stamp function", "input's Disorder, IdleAfter or FutureGuard is negative"
	for _, c := range []struct {
		input timeInput
		want  string
	}{
		{timeInput{}, isNil},
		{join.Seq(nil, ownTime), isNil},
		{join.Seq2(nil, ownTime), isNil},
		{join.Chan(nil, ownTime), isNil},
		{join.Chan[string](filled(), nil), isNil},
		{seqOf(1).Disorder(-1), negative},
		{chanOf(1).IdleAfter(-1), negative},
		{seqOf(1).FutureGuard(-1), negative},
		{seqOf(1).IdleAfter(1), "input has IdleAfter, but is no channel"},
		{chanOf(1).Live(), "input is Live, but has no IdleAfter"},
		{join.Slice[string]([]window.Time{1}, nil), isNil},
		{sliceOf(1).IdleAfter(1), "input has IdleAfter, but is no channel"},
		{chanOf(1).OnceCaughtUp(0), "input has OnceCaughtUp, but no IdleAfter"},
		{chanOf(1).IdleAfter(1).OnceCaughtUp(-1), "input's Earlier or OnceCaughtUp is negative"},
		{seqOf(1).Earlier(1), "input has Earlier, but is not a join's results"},
		{seqOf(1).Where(nil), "input's Where was given nil"},
		{seqOf(1).KeyBy(nil), "input's KeyBy was given nil"},
		{seqOf(1).Snapshot(nil), "input's Snapshot was given nil"},
	} {
		errorWith(t, errorOf(gather(t, nearby(nil).Run(t.Context(), c.input, unread), nil)), "the left "+c.want)
		errorWith(t, errorOf(gather(t, nearby(nil).Run(t.Context(), unread, c.input), nil)), "the right "+c.want)
	}
	shared := chanOf(1)
	errorWith(t, errorOf(gather(t, nearby(nil).Run(t.Context(), shared, shared), nil)), "both inputs read one channel")
	var none *join.Join[window.Time, window.Time, string, string]
	errorWith(t, errorOf(gather(t, none.Run(t.Context(), unread, unread), nil)), "needs a Join from New")
	errorWith(t, errorOf(gather(t, none.Watch(new(join.Monitor)).Run(t.Context(), unread, unread), nil)), "needs a Join from New")
	sameAs(t, startedByRun(), 0)
}

// logOf runs a join, and returns its results and rejections in the order in which they came.
func logOf(j *join.Join[window.Time, window.Time, string, string], left, right timeInput) (lines []string) {
	note := func(side string) func(window.Time, join.Verdict) error {
		return func(at window.Time, v join.Verdict) error {
			lines = append(lines, fmt.Sprintf("%s %d %v", side, at, v))
			return nil
		}
	}
	for out, err := range j.Run(context.Background(), left.OnRejected(note("left")), right.OnRejected(note("right"))) {
		lines = append(lines, fmt.Sprint(out, " ", err))
	}
	return lines
}

// plainRun is what Run must do, with one call of a Runner for each event and each watermark.
func plainRun(j *join.Join[window.Time, window.Time, string, string], times [2][]window.Time, key func(window.Time) string, disorder time.Duration) (lines []string) {
	ctx, marks := context.Background(), [2]window.Time{window.Min, window.Min}
	r := join.NewRunner(j, func(_ context.Context, _ textAt, out string) error {
		lines = append(lines, out+" <nil>")
		return nil
	})
	for min(marks[0], marks[1]) != window.Max {
		side, call := window.Left, r.Left
		if marks[window.Right] < marks[window.Left] {
			side, call = window.Right, r.Right
		}
		if len(times[side]) == 0 {
			marks[side] = window.Max
		} else {
			at := times[side][0]
			times[side] = times[side][1:]
			verdict, _ := call(ctx, key(at), at, at)
			if verdict != join.Accepted {
				lines = append(lines, fmt.Sprintf("%v %d %v", side, at, verdict))
			}
			if verdict != join.Future && at != window.Max {
				marks[side] = max(marks[side], at.Sub(disorder))
			}
		}
		check(r.Advance(ctx, min(marks[0], marks[1])))
	}
	return lines
}

func TestLookingAheadChangesNoVerdictResultOrOrder(t *testing.T) {
	key := func(at window.Time) string { return "abc"[uint64(at)/4%3:][:1] }
	rapid.Check(t, func(t *rapid.T) {
		// The inputs are several times as long as Run looks ahead, which is too long to draw step by step.
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		disorder := time.Duration(rapid.IntRange(0, 6).Draw(t, "disorder"))
		var times [2][]window.Time
		var inputs [2]timeInput
		for side := range times {
			for i := range random.IntN(700) {
				odd := []window.Time{0, 0, 0, 60, -60, 1 << 50}[random.IntN(6)*(random.IntN(50)/49)]
				times[side] = append(times[side], window.Time(i+random.IntN(8))+odd)
			}
			inputs[side] = anyKindBy(t, times[side], func(at window.Time) (string, window.Time) { return key(at), at }).Disorder(disorder)
			if rapid.IntRange(0, 3).Draw(t, "filter") == 3 { // an input with a filter takes another way through Run
				inputs[side] = inputs[side].Where(func(window.Time) bool { return true })
			}
		}
		j := nearby(&join.Options{Filter: watermark.FutureGuard(watermark.Strict(0), 40), MaxRows: rapid.IntRange(0, 6).Draw(t, "rows")})
		got, want := logOf(j, inputs[0], inputs[1]), plainRun(j, times, key, disorder)
		if !slices.Equal(got, want) {
			t.Fatal(cmp.Diff(want, got))
		}
	})
}

func TestNoResultComesFromEventsAfterOneThatEndsTheRun(t *testing.T) {
	for _, kind := range kinds {
		got, err := gather(t, nearby(nil).Run(t.Context(), kind(10, 20, 5, 30).Disorder(0), kind(10, 20, 30)), nil)
		errorWith(t, err, "rejected as late")
		sameAs(t, got, []string{"10:10", "20:20"})
	}
}

func TestNoResultWaitsForALaterEvent(t *testing.T) {
	results := 0
	left := join.Seq(func(yield func(window.Time) bool) {
		if yield(1) && results != 1 {
			t.Error("the iterator was asked for more before the result was out")
		}
	}, ownTime)
	_, err := gather(t, nearby(nil).Run(t.Context(), left, sliceOf().Snapshot(rowsOf(1))), map[string]func(){"1:1": func() { results++ }})
	noError(t, err)

	ch := filled(1)
	got, err := gather(t, nearby(nil).Run(patience(t), join.Chan(ch, ownTime), sliceOf(1)), map[string]func(){"1:1": func() { close(ch) }})
	noError(t, err)
	sameAs(t, got, []string{"1:1"})
}

// rowsOf returns an iterator of some times that does not fail.
func rowsOf(times ...window.Time) iter.Seq2[window.Time, error] {
	return func(yield func(window.Time, error) bool) {
		for _, at := range times {
			if !yield(at, nil) {
				return
			}
		}
	}
}

func TestReadAheadGivesTheEventsBeforeAnError(t *testing.T) {
	careless := join.Seq2(func(yield func(window.Time, error) bool) {
		yield(2, nil)
		yield(0, errPlanted)
		yield(11, nil)
	}, ownTime)
	for _, right := range []timeInput{careless, careless.ReadAhead()} {
		got, err := gather(t, nearby(nil).Run(t.Context(), seqOf(1, 10), right), nil)
		errorIs(t, err, errPlanted)
		sameAs(t, got, []string{"1:2"})
	}
}

// A passedDeadline is a context whose deadline has passed, but whose timer has not fired yet.
type passedDeadline struct{ context.Context }

func (passedDeadline) Deadline() (time.Time, bool) { return time.Unix(1, 0), true }

func TestAShutdownIsNotTheEndOfAnInput(t *testing.T) {
	stopping := func(cancel func(), last func(func(window.Time, error) bool)) iter.Seq2[window.Time, error] {
		return func(yield func(window.Time, error) bool) {
			cancel()
			last(yield)
		}
	}
	returns := func(func(window.Time, error) bool) {}
	for name, right := range map[string]func(cancel func()) timeInput{
		"an iterator returns": func(cancel func()) timeInput { return join.Seq2(stopping(cancel, returns), ownTime) },
		"one that is read ahead": func(cancel func()) timeInput {
			return join.Seq2(stopping(cancel, returns), ownTime).ReadAhead()
		},
		"one gives a last row": func(cancel func()) timeInput {
			return join.Seq2(stopping(cancel, func(yield func(window.Time, error) bool) { yield(100, nil) }), ownTime)
		},
		"one fails in its own way": func(cancel func()) timeInput {
			return join.Seq2(stopping(cancel, func(yield func(window.Time, error) bool) { yield(0, errPlanted) }), ownTime)
		},
		"a snapshot returns": func(cancel func()) timeInput { return sliceOf().Snapshot(stopping(cancel, returns)) },
		"a channel is closed while Run reads it": func(cancel func()) timeInput {
			ch := filled(-50)
			return join.Chan(ch, ownTime).Where(func(window.Time) bool { cancel(); close(ch); return true })
		},
		"a channel is closed while Run waits": func(cancel func()) timeInput {
			ch := make(chan window.Time)
			go func() {
				ch <- -50
				cancel()
				close(ch)
			}()
			return join.Chan(ch, ownTime)
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			got, err := gather(t, nearby(nil).Run(ctx, sliceOf(1), right(cancel)), nil)
			errorIs(t, err, context.Canceled)
			sameAs(t, got, nil)
		})
	}
	got, err := gather(t, nearby(nil).Run(passedDeadline{t.Context()}, sliceOf(1), seqOf()), nil)
	errorIs(t, err, context.DeadlineExceeded)
	sameAs(t, got, nil)
}

func TestNoResultComesOnceTheContextIsDone(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	got, err := gather(t, nearby(nil).Run(ctx, sliceOf(1, 2, 3).Disorder(10), sliceOf()), map[string]func(){"1:-": cancel})
	if err != context.Canceled { //nolint:errorlint // callers may compare it so
		t.Errorf("got the error %v, want the context's own", err)
	}
	sameAs(t, got, []string{"1:-"})
}

// The right channel is empty all through a stall that is longer than its IdleAfter, but Run never has to wait for it.
func TestTimeThatRunDoesNotWaitIsNotIdleness(t *testing.T) {
	const idleAfter = 400 * time.Millisecond
	for _, where := range []string{"consumer", "handler", "stamp"} {
		for _, live := range []bool{false, true} {
			t.Run(fmt.Sprint(where, " live ", live), func(t *testing.T) {
				t.Parallel()
				left, right := filled(1, 10, window.Min, 20), filled(1)
				stallIn := func(place string) {
					if place == where {
						time.Sleep(idleAfter + 50*time.Millisecond)
					}
				}
				leftInput := join.Chan(left, func(at window.Time) (string, window.Time) {
					switch at {
					case 20:
						stallIn("stamp")
					case 40:
						right <- 11
						close(right)
						close(left)
					}
					return ownTime(at)
				}).OnRejected(func(window.Time, join.Verdict) error {
					stallIn("handler")
					left <- 30
					left <- 40
					return nil
				})
				rightInput := join.Chan(right, ownTime).IdleAfter(idleAfter)
				if live {
					rightInput = rightInput.Live()
				}
				got, err := gather(t, nearby(nil).Run(patience(t), leftInput, rightInput), map[string]func(){"1:1": func() { stallIn("consumer") }})
				noError(t, err)
				sameAs(t, got, []string{"1:1", "10:11", "20:-", "30:-", "40:-"})
			})
		}
	}
}

func TestShortWaitsAddUpToIdleness(t *testing.T) {
	ctx, cancel := context.WithCancel(patience(t))
	defer cancel()
	left := make(chan window.Time)
	go func() {
		for at := window.Time(0); ctx.Err() == nil; at += 10 {
			select {
			case left <- at:
				time.Sleep(time.Millisecond)
			case <-ctx.Done():
			}
		}
	}()
	right := join.Chan(filled(), ownTime).IdleAfter(30 * time.Millisecond)
	got, err := gather(t, nearby(nil).Run(ctx, join.Chan(left, ownTime), right), map[string]func(){"0:-": cancel})
	errorIs(t, err, context.Canceled)
	sameAs(t, got, []string{"0:-"})
}

func TestAChannelThatHasNotCaughtUpIsNeverIdle(t *testing.T) {
	for name, backlog := range map[string][]window.Time{"before its first event": nil, "in a backlog": {-10}} {
		for _, live := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " live ", live), func(t *testing.T) {
				right := filled(backlog...)
				time.AfterFunc(20*time.Millisecond, func() { // a shorter or longer stall must give the same
					right <- 11
					close(right)
				})
				input := join.Chan(right, ownTime).IdleAfter(time.Microsecond).OnceCaughtUp(time.Hour)
				if live {
					input = input.Live()
				}
				got, err := gather(t, nearby(nil).Run(patience(t), sliceOf(10, 20), input), nil)
				noError(t, err)
				sameAs(t, got, []string{"10:11", "20:-"})
			})
		}
	}
}

func TestARowThatIsLeftOutCanSayThatAChannelHasCaughtUp(t *testing.T) {
	now := window.At(time.Now())
	right := filled(1, now)
	input := join.Chan(right, ownTime).Where(func(at window.Time) bool { return at != now }).IdleAfter(time.Millisecond).OnceCaughtUp(time.Hour)
	want := []string{fmt.Sprintf("%d:-", now), fmt.Sprintf("%d:-", now+10)}
	got, err := gather(t, nearby(nil).Run(patience(t), sliceOf(now, now+10), input), map[string]func(){want[0]: func() { close(right) }})
	noError(t, err)
	sameAs(t, got, want)
}

func TestAWildRowThatIsLeftOutMakesNothingLate(t *testing.T) {
	wild := window.At(time.Now().AddDate(1, 0, 0))
	left := sliceOf(1, 10, wild, 20).Where(func(at window.Time) bool { return at != wild })
	for opts, left := range map[*join.Options]timeInput{
		nil: left.FutureGuard(time.Hour),
		{Filter: watermark.FutureGuard(watermark.Strict(0), 100)}: left,
	} {
		got, err := gather(t, nearby(opts).Run(t.Context(), left, seqOf(2, 21, 50)), nil)
		noError(t, err)
		sameAs(t, got, []string{"1:2", "20:21", "10:-"})
	}
}

// oddJoin has keys and rows that are interfaces. It reports the left rows that have no partner.
var oddJoin = join.Must(join.New(window.Interval{}, join.Anti[any](func(_ join.At[any], row any) string { return fmt.Sprint(row) }), nil))

func ownKey(row any) (any, window.Time) { return row, 1 }

func TestRunReadsAChannelOfInterfaces(t *testing.T) {
	left := make(chan any)
	time.AfterFunc(5*time.Millisecond, func() { // so that Run is likely to be waiting
		left <- nil
		left <- 7
		close(left)
	})
	got, err := gather(t, oddJoin.Run(patience(t), join.Chan(left, ownKey), join.Slice(nil, ownKey)), nil)
	noError(t, err)
	sameAs(t, got, []string{"<nil>", "7"})
}

func TestRunLooksAheadAtKeysThatEqualNothing(t *testing.T) {
	var rejected []string
	left := join.Slice([]any{1, math.NaN(), []int{2}, 3, 4}, ownKey).OnRejected(func(row any, v join.Verdict) error {
		rejected = append(rejected, fmt.Sprint(row, " ", v))
		return nil
	})
	got, err := gather(t, oddJoin.Run(t.Context(), left, join.Slice([]any{3}, ownKey)), nil)
	noError(t, err)
	sameAs(t, got, []string{"1", "4"})
	sameAs(t, rejected, []string{"NaN outside", "[2] outside"})
}

func TestAMonitorShowsARunDuringAndAfter(t *testing.T) {
	var monitor join.Monitor
	sameAs(t, monitor.Stats(), join.NewRunner(nearby(nil), discard).Stats())

	wild := window.At(time.Now().AddDate(1, 0, 0))
	left, right := filled(1, 10, wild, 0, 20), filled(2, 5)
	input := join.Chan(left, ownTime).FutureGuard(time.Hour).OnRejected(func(window.Time, join.Verdict) error { return nil })
	var waiting join.Stats
	go func() { // It reads the Monitor while Run works, until Run has nothing more to read.
		for waiting.Left.Accepted < 3 && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
			waiting = monitor.Stats()
		}
		close(left)
		close(right)
	}()
	results := int64(0)
	for _, err := range nearby(nil).Watch(&monitor).Run(patience(t), input, join.Chan(right, ownTime)) {
		noError(t, err)
		sameAs(t, monitor.Stats().Results, results)
		results++
	}
	verdicts := [2]join.Verdicts{{Accepted: 3, Late: 1, Future: 1}, {Accepted: 2}}
	sameAs(t, [2]join.InputStats{waiting.Left, waiting.Right}, [2]join.InputStats{{Verdicts: verdicts[0], Watermark: 20}, {Verdicts: verdicts[1], Watermark: 5}})
	sameAs(t, []int64{int64(waiting.Watermark), int64(waiting.Keys), waiting.Results}, []int64{5, 1, 1})
	sameAs(t, monitor.Stats(), join.Stats{
		Left: join.InputStats{Verdicts: verdicts[0], Watermark: window.Max}, Right: join.InputStats{Verdicts: verdicts[1], Watermark: window.Max},
		Results: 3, Watermark: window.Max, OutputWatermark: window.Max,
	})
}

func TestOnlyTheWatchedCopyOfAJoinTouchesItsMonitor(t *testing.T) {
	var monitor join.Monitor
	j := nearby(nil)
	errorWith(t, errorOf(gather(t, j.Watch(&monitor).Run(t.Context(), sliceOf(10, 20, 1).Disorder(0), sliceOf(30)), nil)), "late")
	noError(t, errorOf(gather(t, j.Run(t.Context(), sliceOf(1), sliceOf()), nil)))
	sameAs(t, monitor.Stats().Left.Verdicts, join.Verdicts{Accepted: 2, Late: 1})
	sameAs(t, []time.Duration{monitor.Lateness(window.Left).Max, monitor.Lateness(window.Right).Max, monitor.Lateness(2).Max}, []time.Duration{19, 0, 0})

	noError(t, errorOf(gather(t, j.Watch(&monitor).Run(t.Context(), sliceOf(1), sliceOf()), nil)))
	sameAs(t, monitor.Stats().Left.Verdicts, join.Verdicts{Accepted: 1})
	sameAs(t, monitor.Lateness(window.Left).Count, 0)
}
