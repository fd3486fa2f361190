package jointest_test

import (
	stdcmp "cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/jointest"
	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/window"
)

type (
	at    = join.At[string]
	steps = []jointest.Step[Order, Payment, string]
)

func TestSoundJoinsPass(t *testing.T) {
	place, err := time.LoadLocation("America/Santiago")
	if err != nil {
		t.Fatal(err)
	}
	type totals struct{ ordered, paid int } // a result may have unexported fields
	daily := join.Must(join.New(Day{place}, join.CoGroup(func(_ at, orders []Order, payments []Payment) (totals, bool) {
		return totals{len(orders), len(payments)}, true
	}), &join.Options{MaxRows: 5, MaxKeys: 1}))
	skippedMidnight := window.At(time.Date(2024, time.September, 8, 4, 0, 0, 0, time.UTC))
	hours := jointest.Steps(rapid.SampledFrom([]string{"a", "b"}), order, payment, skippedMidnight.Sub(5*time.Hour), time.Hour)
	rapid.Check(t, func(t *rapid.T) {
		byMinute, byHour := streams.Draw(t, "minutes"), hours.Draw(t, "hours")
		if err := errors.Join(jointest.CheckLaws(receipts, byMinute), jointest.CheckRestarts(receipts, byMinute),
			jointest.CheckLaws(daily, byHour), jointest.CheckRestarts(daily, byHour)); err != nil {
			t.Fatal(err)
		}
	})
}

// A payment of an even number of cents is a delete. The streams bring versions behind the watermark.
func TestJoinsThatPickPass(t *testing.T) {
	const reach = 3 * time.Minute
	owed := join.LeftOuter(func(_ at, o Order, p *Payment) int { return o.Cents - stdcmp.Or(p, new(Payment)).Cents })
	deleting := owed.Deletes(func(p Payment) bool { return p.Cents%2 == 0 })
	for _, j := range []*join.Join[Order, Payment, string, int]{
		join.Must(join.New(window.Last{Lower: -reach, Upper: reach}, owed, nil)),
		join.Must(join.New(window.First{Upper: window.Forever}, owed, nil)),
		join.Must(join.New(window.First{Lower: -reach}, owed, nil)),
		join.Must(join.New(window.Nearest{Lower: -reach, Upper: reach}, owed, nil)),
		join.Must(join.New(window.Table{}, owed, nil)),
		join.Must(join.New(window.Table{History: reach}, deleting, &join.Options{FollowStream: true})),
	} {
		if err := errors.Join(firstError(jointest.CheckLaws, j), jointest.CheckRestarts(j, streams.Example(1))); err != nil {
			t.Errorf("%#v: %v", j.Info().Window, err)
		}
	}
}

// firstError returns what a check says of the first of some streams that it fails on.
func firstError[Out any](check func(*join.Join[Order, Payment, string, Out], steps, ...cmp.Option) error, j *join.Join[Order, Payment, string, Out]) error {
	for seed := range 100 {
		if err := check(j, streams.Example(seed)); err != nil {
			return err
		}
	}
	return nil
}

// fickle is a filter that refuses everything until it has seen a watermark.
type fickle struct{}

func (fickle) Grace() time.Duration { return 0 }
func (fickle) Validate() error      { return nil }

func (fickle) Admits(w window.Time) window.Span {
	return window.Span{Start: window.Min, End: w.Add(time.Hour)}
}

func TestBrokenJoinsFail(t *testing.T) {
	owed := func(_ at, o Order, _ *Payment) int { return o.Cents }
	fiveMinutes := window.Interval{Upper: 5 * time.Minute}
	calls := 0
	add := func(sum *int, p Payment) { *sum += p.Cents }
	for _, tc := range []struct {
		want string
		w    window.Window
		rule join.Rule[Order, Payment, string, int]
	}{
		{"repeatable", fiveMinutes, join.Inner(func(at, Order, Payment) int { calls++; return calls })},
		{"repeatable", fiveMinutes, join.LeftOuter(owed).Where(func(Order, Payment) bool { calls++; return calls%3 == 0 })},
		{"chainable", lagging{fiveMinutes, 0}, join.LeftOuter(owed)},
		{"batch equivalence", moved(fiveMinutes, func(e window.Event, s *window.Span) { s.End -= window.Time(e.Side) }), join.LeftOuter(owed)},
		{"batch equivalence", moved(window.Session{Gap: 2 * time.Minute}, func(_ window.Event, s *window.Span) { s.Start = s.Start.Sub(3 * time.Minute) }),
			join.MergingFold(func(*int, Order) {}, add, func(a, b int) int { return a + b }, func(_ at, sum int) (int, bool) { return sum, true })},
		{"chainable", lagging{window.Last{Upper: 5 * time.Minute}, 0}, join.LeftOuter(owed)},
		{"does not contain", moved(window.Tumbling{Size: time.Hour}, func(_ window.Event, s *window.Span) { s.Start++ }), join.LeftOuter(owed)},
	} {
		wantError(t, firstError(jointest.CheckLaws, join.Must(join.New(tc.w, tc.rule, nil))), tc.want)
	}
	wantError(t, jointest.CheckLaws[Order, Payment, string, int](nil, nil), "Join from New")
	wantError(t, jointest.CheckLaws(receipts, steps{{Side: 7}}), "step 0", "Side(7)")
}

// A filter may say what it likes, so one that turns events away at the watermark Min breaks no law.
func TestAnyFilterPasses(t *testing.T) {
	j := join.Must(join.New(window.Tumbling{Size: time.Hour}, join.Inner(func(at, Order, Payment) int { return 1 }), &join.Options{Filter: fickle{}}))
	if err := firstError(jointest.CheckLaws, j); err != nil {
		t.Error(err)
	}
}

type hidden struct{ cents int }

// rounded marshals itself, and loses its cents.
type rounded struct{ cents int }

func (r rounded) MarshalText() ([]byte, error) { return []byte(strconv.Itoa(r.cents / 100)), nil }

func (r *rounded) UnmarshalText(text []byte) error {
	dollars, err := strconv.Atoi(string(text))
	r.cents = 100 * dollars
	return err
}

func summing[A any](cents func(*A) *int, codecs ...codec.Option) *join.Join[Order, Payment, string, int] {
	return join.Must(join.New(window.Tumbling{Size: time.Hour}, join.Fold(
		func(a *A, o Order) { *cents(a) += o.Cents },
		func(a *A, p Payment) { *cents(a) -= p.Cents },
		func(_ at, a A) (int, bool) { return *cents(&a), true }), &join.Options{Codecs: codec.NewSet(codecs...)}))
}

// recorder is a TB that keeps its failure.
type recorder struct{ err error }

func (*recorder) Helper()                             {}
func (r *recorder) Fatalf(format string, args ...any) { r.err = fmt.Errorf(format, args...) }

func TestTypesThatDoNotSurviveShow(t *testing.T) {
	for want, j := range map[string]*join.Join[Order, Payment, string, int]{
		"cents":             summing(func(a *hidden) *int { return &a.cents }),
		"come back changed": summing(func(a *rounded) *int { return &a.cents }),
		// The commit cannot see this loss, as the join is told that it does not matter.
		"results": summing(func(a *rounded) *int { return &a.cents }, codec.Equal(func(_, _ rounded) bool { return true })),
	} {
		if err := firstError(jointest.CheckLaws, j); err != nil {
			t.Errorf("without restarts: %v", err)
		}
		wantError(t, firstError(jointest.CheckRestarts, j), "does not survive", want)

		var r recorder
		d := jointest.Drive(&r, j)
		d.Left("a", noon, Order{199})
		d.Restart()
		if r.err == nil {
			d.Advance(window.Max)
			d.Want(199)
		}
		wantError(t, r.err, want)
	}
}

func TestWantComparesInAnyOrder(t *testing.T) {
	a, b := Receipt{"a", 100}, Receipt{"b", 100}
	roughly := cmp.Comparer(func(x, y int) bool { return math.Abs(float64(x-y)) < 2 })
	for _, tc := range []struct {
		want []Receipt
		ok   bool
	}{
		{[]Receipt{b, a, a}, true},
		{[]Receipt{a, {"a", 101}, b}, true},
		{[]Receipt{a, b}, false},
		{[]Receipt{a, b, b}, false},
		{[]Receipt{a, a, a, b}, false},
		{nil, false},
	} {
		var r recorder
		d := jointest.Drive(&r, receipts, roughly)
		for _, key := range []string{"a", "a", "b"} {
			d.Left(key, noon, Order{100})
		}
		d.Advance(window.Max)
		d.Right("a", noon, Payment{100})
		d.Want(tc.want...)
		if !tc.ok {
			wantError(t, r.err, "missing", "was not accepted: late")
			continue
		}
		d.Want()
		if r.err != nil {
			t.Errorf("Want(%v): %v", tc.want, r.err)
		}
	}
}

func TestStepsAreDisordered(t *testing.T) {
	seen := map[string]bool{}
	for seed := range 50 {
		d := jointest.Drive(t, receipts)
		last := window.Min
		for _, s := range streams.Example(seed) {
			switch {
			case s.Time < noon || (s.Time-noon)%window.Time(time.Minute) != 0:
				t.Fatalf("%#v is not on a tick", s)
			case s.Watermark:
				d.Advance(s.Time)
			case s.Side == window.Left:
				seen[fmt.Sprint("left ", d.Left(s.Key, s.Time, s.Left), " ", s.Time < last)] = true
				last = s.Time
			default:
				seen[fmt.Sprint("right ", d.Right(s.Key, s.Time, s.Right))] = true
			}
		}
	}
	for _, want := range []string{"left accepted false", "left accepted true", "left late true", "right accepted", "right late"} {
		if !seen[want] {
			t.Errorf("no event is %q; there are %v", want, seen)
		}
	}
}
