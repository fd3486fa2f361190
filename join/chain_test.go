package join_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A tick is a row, and a result too, so that any join of ticks can feed any other.
type tick struct {
	Key  int
	Time window.Time
	Name string
}

type (
	tickJoin   = join.Join[tick, tick, int, tick]
	tickRunner = join.Runner[tick, tick, int, tick]
	tickInput  = join.Input[int, tick]
	tickAt     = join.At[int]
)

func (k tick) stamp() (int, window.Time) { return k.Key, k.Time }

func sameStamp(at tickAt, _ tick) (int, window.Time) { return at.Key, at.Time }

func resultOf(at tickAt, l, r *tick) tick {
	name := func(k *tick) string {
		if k == nil {
			return "-"
		}
		return k.Name
	}
	return tick{at.Key, at.Time, "(" + name(l) + " " + name(r) + ")"}
}

// A tickSpec is a join of ticks, which can be built or computed as a batch.
type tickSpec struct {
	window window.Window
	rule   string
	grace  time.Duration
}

const tickAnchor = 3 // times the key

func (s tickSpec) build() *tickJoin { return s.named("") }

func (s tickSpec) named(name string) *tickJoin {
	alone := func(at tickAt, l tick) tick { return resultOf(at, &l, nil) }
	rule := map[string]join.Rule[tick, tick, int, tick]{
		"inner":       join.Inner(func(at tickAt, l, r tick) tick { return resultOf(at, &l, &r) }),
		"left outer":  join.LeftOuter(func(at tickAt, l tick, r *tick) tick { return resultOf(at, &l, r) }),
		"right outer": join.RightOuter(func(at tickAt, l *tick, r tick) tick { return resultOf(at, l, &r) }),
		"full outer":  join.FullOuter(resultOf),
		"semi":        join.Semi[tick](alone),
		"anti":        join.Anti[tick](alone),
	}[s.rule]
	if s.window.Shape() == window.PerKey {
		rule = rule.Anchor(func(key int) window.Time { return window.Time(tickAnchor * key) })
	}
	return join.Must(join.New(s.window, rule, &join.Options{Name: name, Filter: watermark.Strict(s.grace)}))
}

// batch is the nested-loop join. It knows Interval, Tumbling with no offset, and AsOf.
func (s tickSpec) batch(left, right []tick) (results []tick) {
	timeOf := func(a, b tick) window.Time { return max(a.Time, b.Time) }
	var partners func(l tick) []int
	within := func(l tick, test func(r tick) bool) (found []int) {
		for i, r := range right {
			if r.Key == l.Key && test(r) {
				found = append(found, i)
			}
		}
		return found
	}
	between := func(l tick, lower, upper time.Duration) []int {
		return within(l, func(r tick) bool { return l.Time.Add(lower) <= r.Time && r.Time <= l.Time.Add(upper) })
	}
	switch w := s.window.(type) {
	case window.Interval:
		partners = func(l tick) []int { return between(l, w.Lower, w.Upper) }
	case window.Tumbling:
		size := window.Time(w.Size)
		timeOf = func(a, _ tick) window.Time { return a.Time - (a.Time%size+size)%size + size - 1 }
		partners = func(l tick) []int { return within(l, func(r tick) bool { return timeOf(r, r) == timeOf(l, l) }) }
	case window.AsOf:
		timeOf = func(l, _ tick) window.Time { return l.Time }
		partners = func(l tick) []int {
			found := between(l, -w.Tolerance, 0)
			slices.SortStableFunc(found, func(a, b int) int { return int(right[a].Time - right[b].Time) })
			return found[max(len(found)-1, 0):]
		}
	}
	is := func(rules ...string) bool { return slices.Contains(rules, s.rule) }
	met := map[int]bool{}
	for _, l := range left {
		found := partners(l)
		for _, i := range found {
			met[i] = true
			if !is("semi", "anti") {
				results = append(results, resultOf(tickAt{Key: l.Key, Time: timeOf(l, right[i])}, &l, &right[i]))
			}
		}
		if len(found) > 0 && is("semi") || len(found) == 0 && is("left outer", "full outer", "anti") {
			results = append(results, resultOf(tickAt{Key: l.Key, Time: timeOf(l, l)}, &l, nil))
		}
	}
	for i, r := range right {
		if !met[i] && is("right outer", "full outer") {
			results = append(results, resultOf(tickAt{Key: r.Key, Time: timeOf(r, r)}, nil, &r))
		}
	}
	return results
}

// drawSpec draws a join. One that picks a right row breaks ties by arrival, so a batch knows its results only
// if the right side is no other join's.
func drawSpec(t *rapid.T, mayPick bool) tickSpec {
	n := func(low, high int) time.Duration { return time.Duration(rapid.IntRange(low, high).Draw(t, "size")) }
	rules := []string{"inner", "left outer", "semi", "anti", "right outer", "full outer"}
	s := tickSpec{grace: n(0, 2)}
	switch kind := rapid.IntRange(0, 3).Draw(t, "window"); {
	case kind == 2:
		s.window = window.Tumbling{Size: n(1, 6)}
	case kind == 3 && mayPick:
		s.window, rules = window.AsOf{Tolerance: n(0, 6)}, rules[:4]
	default:
		lower := n(-6, 4)
		s.window = window.Interval{Lower: lower, Upper: lower + n(0, 7)}
	}
	s.rule = rapid.SampledFrom(rules).Draw(t, "rule")
	return s
}

func drawTicks(t *rapid.T, name string, disorder int) (ticks []tick) {
	for i, at := range drawTimes(t, disorder, 14) {
		ticks = append(ticks, tick{rapid.IntRange(0, 1).Draw(t, "key"), at, fmt.Sprint(name, i)})
	}
	return ticks
}

// A restamp gives a result another key, and a time from earlier before its own to 1 after.
type restamp struct{ earlier time.Duration }

func (s restamp) of(result tick) tick {
	mixed := len(result.Name) + int(result.Time&15)
	return tick{mixed % 2, result.Time.Add(1 - time.Duration(mixed)%(s.earlier+2)), result.Name}
}

func (s restamp) stamp(_ tickAt, result tick) (int, window.Time) { return s.of(result).stamp() }

func (s restamp) all(results []tick) (events []tick) {
	for _, result := range results {
		events = append(events, s.of(result))
	}
	return events
}

func drawRestamp(t *rapid.T) restamp {
	return restamp{time.Duration(rapid.IntRange(0, 5).Draw(t, "earlier"))}
}

func sameTicks(t *rapid.T, got, want []tick) {
	spell := func(ticks []tick) (lines []string) {
		for _, k := range ticks {
			lines = append(lines, fmt.Sprintf("%d@%d%s", k.Key, k.Time, k.Name))
		}
		slices.Sort(lines)
		return lines
	}
	if !slices.Equal(spell(got), spell(want)) {
		t.Fatalf("got %q, want %q", spell(got), spell(want))
	}
}

// A tickStream is an input of a run, and the events that it gives.
type tickStream struct {
	input  tickInput
	events []tick
	joined bool    // it is a join's results
	stamps restamp // that made events of those
}

// A streamDrawer draws trees of joins. Any stream that it draws may be used again later, with a key and filter of its own.
type streamDrawer struct {
	source func(t *rapid.T, name string, ticks []tick) tickInput
	shared []tickStream
}

func (d *streamDrawer) stream(t *rapid.T, depth int) tickStream {
	if len(d.shared) > 0 && rapid.IntRange(0, 2).Draw(t, "again") == 2 {
		s := rapid.SampledFrom(d.shared).Draw(t, "shared")
		keep := func(k tick) bool { return k.Name[len(k.Name)/2]%3 != 0 }
		key := func(k tick) int { return int(k.Name[len(k.Name)/2]) % 2 }
		again := tickStream{input: s.input.Where(keep).KeyBy(key), joined: s.joined}
		for _, k := range s.events {
			if keep(k) {
				again.events = append(again.events, tick{key(k), k.Time, k.Name})
			}
		}
		return again
	}
	if depth > 0 && rapid.IntRange(0, 2).Draw(t, "leaf") != 2 {
		return d.join(t, depth)
	}
	disorder, name := rapid.IntRange(0, 3).Draw(t, "disorder"), string(rune('a'+len(d.shared)))
	events := drawTicks(t, name, disorder)
	return d.share(tickStream{input: d.source(t, name, events).Disorder(time.Duration(disorder)), events: events})
}

func (d *streamDrawer) join(t *rapid.T, depth int) tickStream {
	left, right := d.stream(t, depth-1), d.stream(t, depth-1)
	spec, re := drawSpec(t, !right.joined), drawRestamp(t)
	results := join.Results(spec.named(fmt.Sprint("join ", len(d.shared))), left.input, right.input, re.stamp)
	return d.share(tickStream{results.Earlier(re.earlier), re.all(spec.batch(left.events, right.events)), true, re})
}

func (d *streamDrawer) share(s tickStream) tickStream {
	s.input = s.input.Shared()
	d.shared = append(d.shared, s)
	return s
}

func TestAChainInRunIsTheBatchJoinOfBatchJoins(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		streams := streamDrawer{source: func(t *rapid.T, _ string, ticks []tick) tickInput { return anyKindBy(t, ticks, tick.stamp) }}
		left, right := streams.stream(t, 2), streams.stream(t, 1)
		spec := drawSpec(t, !right.joined)
		var got []tick
		for result, err := range spec.build().Run(context.Background(), left.input, right.input) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, result)
		}
		sameTicks(t, got, spec.batch(left.events, right.events))
	})
}

// Two joins feed a third, one on each side. The Runners are advanced in any order, and start again from their shared
// checkpoint at any step. The results since the last commit are thrown away then, as a sink that commits with it would.
func TestChainedRunnersAreTheBatchJoinAcrossRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ctx := context.Background()
		specs, stamps := []tickSpec{drawSpec(t, true), drawSpec(t, true), drawSpec(t, false)}, []restamp{drawRestamp(t), drawRestamp(t)}
		var streams [4][]tick
		for i := range streams {
			streams[i] = drawTicks(t, string(rune('a'+i)), 3)
		}
		type position struct {
			Read    [4]int
			Results int
		}
		var (
			backend      memback.Backend
			at           position
			got          []tick
			runners      []*tickRunner
			checkpointer *join.Checkpointer[position]
		)
		ok := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		start := func() {
			last := join.NewRunner(specs[2].build(), func(_ context.Context, _ tickAt, k tick) error { got = append(got, k); return nil })
			runners = []*tickRunner{
				join.Chain(specs[0].build(), join.ToLeft(last, stamps[0].stamp).Earlier(stamps[0].earlier)),
				join.Chain(specs[1].build(), join.ToRight(last, stamps[1].stamp).Earlier(stamps[1].earlier)),
				last,
			}
			var err error
			at = position{}
			checkpointer, err = join.Restore(ctx, &backend, &at, runners[0], runners[1], runners[2])
			ok(err)
			got = got[:at.Results]
		}
		feed := func(i int) {
			k, call := streams[i][at.Read[i]], runners[i/2].Left
			if i%2 == 1 {
				call = runners[i/2].Right
			}
			at.Read[i]++
			verdict, err := call(ctx, k.Key, k.Time, k)
			if verdict != join.Accepted {
				t.Fatalf("%v is %v, with the error %v", k, verdict, err)
			}
			w := window.Max
			for _, rest := range streams[i][at.Read[i]:] {
				w = min(w, rest.Time)
			}
			ok(runners[i/2].AdvanceSide(ctx, window.Side(i%2), w))
		}
		start()
		for _, step := range rapid.SliceOfN(rapid.IntRange(0, 14), 20, 80).Draw(t, "steps") {
			switch i := step % 4; {
			case step == 12:
				at.Results = len(got)
				ok(checkpointer.Commit(ctx, at))
			case step == 13:
				start()
			case step == 14:
				ok(runners[2].Drain(ctx)) // it must wait for those that feed it
			case at.Read[i] < len(streams[i]):
				feed(i)
			}
		}
		for i := range streams {
			for at.Read[i] < len(streams[i]) {
				feed(i)
			}
		}
		ok(runners[0].Drain(ctx))
		ok(runners[1].Drain(ctx))
		sameTicks(t, got, specs[2].batch(stamps[0].all(specs[0].batch(streams[0], streams[1])), stamps[1].all(specs[1].batch(streams[2], streams[3]))))
	})
}

var anyPair = tickSpec{window: window.Interval{Upper: 2}, rule: "left outer"}

func TestAChainPassesOnTheTightestWatermark(t *testing.T) {
	lookBack, around := window.Interval{Lower: -28}, window.Interval{Lower: -7, Upper: 5}
	for _, c := range []struct {
		spec tickSpec
		want window.Time // at the watermark 100
	}{
		{tickSpec{lookBack, "inner", 0}, 100},
		{tickSpec{lookBack, "left outer", 0}, 100},
		{tickSpec{lookBack, "right outer", 0}, 72},
		{tickSpec{around, "inner", 3}, 97},
		{tickSpec{around, "semi", 0}, 95},
		{tickSpec{around, "anti", 3}, 92},
		{tickSpec{around, "full outer", 0}, 93},
		{tickSpec{window.Interval{Lower: -9, Upper: -4}, "anti", 0}, 100},
		{tickSpec{window.Tumbling{Size: 30}, "inner", 1}, 99},
		{tickSpec{window.Session{Gap: 30}, "anti", 0}, 100},
		{tickSpec{window.Deadline{Wait: 30}, "inner", 1}, 69},
		{tickSpec{window.AsOf{Tolerance: 30}, "inner", 0}, 100},
		{tickSpec{window.Table{History: 30}, "inner", 0}, 100},
		{tickSpec{window.First{Lower: -28}, "inner", 0}, 100},
		{tickSpec{window.Nearest{Lower: -28, Upper: 5}, "inner", 1}, 94},
	} {
		t.Run(fmt.Sprint(c.spec), func(t *testing.T) {
			next := join.NewRunner(anyPair.build(), discard)
			first := join.Chain(c.spec.build(), join.ToLeft(next, sameStamp), join.ToRight(next, sameStamp).Earlier(10))
			marks := func() []window.Time { return []window.Time{next.Stats().Left.Watermark, next.Stats().Right.Watermark} }
			noError(t, first.Advance(t.Context(), 100))
			noError(t, next.Advance(t.Context(), 1000))
			sameAs(t, marks(), []window.Time{c.want, c.want - 10})
			sameAs(t, first.OutputWatermark(), window.Time(100).Sub(c.spec.grace+c.spec.window.Lag()))
			noError(t, first.Drain(t.Context()))
			sameAs(t, marks(), []window.Time{window.Max, window.Max})
		})
	}
}

// Each of the second join's spans is one instant, so it calls late any result that is behind the watermark.
func TestNoResultOfAnyWindowIsLateInTheNextJoin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lower := time.Duration(rapid.IntRange(-6, 4).Draw(t, "lower"))
		size := time.Duration(rapid.IntRange(1, 6).Draw(t, "size"))
		spec := drawSpec(t, true)
		spec.rule = rapid.SampledFrom([]string{"inner", "left outer", "semi", "anti"}).Draw(t, "rule")
		spec.window = rapid.SampledFrom([]window.Window{
			window.Hopping{Size: size + 2, Step: size}, window.Session{Gap: size}, window.Deadline{Wait: size}, window.Table{History: size},
			window.Last{Lower: lower, Upper: lower + size}, window.First{Lower: lower, Upper: lower + size}, window.Nearest{Lower: lower, Upper: lower + size},
		}).Draw(t, "window")
		input := func(name string) tickInput { // some of its events are late, or outside the deadline
			return join.Slice(drawTicks(t, name, 4), tick.stamp).Disorder(0).OnRejected(func(tick, join.Verdict) error { return nil })
		}
		var first join.Monitor
		results, passed := join.Results(spec.build().Watch(&first), input("l"), input("r"), sameStamp), int64(0)
		for _, err := range (tickSpec{window: window.Interval{}, rule: "anti"}).build().Run(context.Background(), results, ticksAt("none")) {
			if err != nil {
				t.Fatal(err)
			}
			passed++
		}
		if passed != first.Stats().Results {
			t.Fatalf("%d results of %d have passed", passed, first.Stats().Results)
		}
	})
}

func TestTheSlowestOfSeveralLinksDecidesASidesWatermark(t *testing.T) {
	next, inner := join.NewRunner(anyPair.build(), discard), tickSpec{window: window.Interval{}, rule: "inner"}.build()
	a, b := join.Chain(inner, join.ToLeft(next, sameStamp)), join.Chain(inner, join.ToLeft(next, sameStamp))
	for _, c := range []struct {
		runner   *tickRunner
		to, want window.Time
	}{{a, 50, window.Min}, {b, 20, 20}, {b, window.Max, 50}, {a, 60, 60}} {
		noError(t, c.runner.Advance(t.Context(), c.to))
		sameAs(t, next.Stats().Left.Watermark, c.want)
	}
}

func ticksAt(name string, times ...window.Time) tickInput {
	var ticks []tick
	for i, at := range times {
		ticks = append(ticks, tick{Key: i, Time: at, Name: fmt.Sprint(name, int(at))})
	}
	return join.Slice(ticks, tick.stamp)
}

// names runs a join to its end or its error. It calls each of the hooks after its result.
func names(ctx context.Context, t *testing.T, j *tickJoin, left, right tickInput, hooks map[string]func()) ([]string, error) {
	return gather(t, func(yield func(string, error) bool) {
		j.Run(ctx, left, right)(func(k tick, err error) bool { return yield(k.Name, err) })
	}, hooks)
}

func TestALongLookBackDoesNotDelayTheNextJoinInRun(t *testing.T) {
	open := func(ticks ...tick) (chan tick, tickInput) {
		ch := make(chan tick, len(ticks))
		for _, k := range ticks {
			ch <- k
		}
		return ch, join.Chan(ch, tick.stamp)
	}
	a, purchases := open(tick{0, 1000, "p"}, tick{1, 1003, "q"})
	b, clicks := open(tick{0, 5, "c"}, tick{2, 1003, "d"})
	_, reviews := open(tick{3, 1003, "r"})
	ctx, cancel := context.WithCancel(patience(t))
	defer cancel()
	attributed := join.Results(tickSpec{window: window.Interval{Lower: -1000}, rule: "inner"}.build(), purchases, clicks, sameStamp)
	got, err := names(ctx, t, anyPair.build(), attributed, reviews, map[string]func(){"((p c) -)": func() { close(a); close(b); cancel() }})
	errorIs(t, err, context.Canceled)
	sameAs(t, got, []string{"((p c) -)"})
}

func TestOneGoroutineMayFeedAWholeChain(t *testing.T) {
	channels := []chan tick{make(chan tick), make(chan tick), make(chan tick)}
	go func() {
		for i := range channels {
			channels[2-i] <- tick{0, 1, fmt.Sprint(2 - i)}
			channels[2-i] <- tick{1, 9, fmt.Sprint(2 - i)}
			close(channels[2-i])
		}
	}()
	first := join.Results(anyPair.build(), join.Chan(channels[0], tick.stamp), join.Chan(channels[1], tick.stamp), sameStamp)
	got, err := names(patience(t), t, anyPair.build(), first, join.Chan(channels[2], tick.stamp), nil)
	noError(t, err)
	sameAs(t, got, []string{"((0 1) 2)", "((0 1) 2)"})
}

func TestIdleInputsOfAnEarlierJoinHoldNoLaterOneBack(t *testing.T) {
	a, b := make(chan tick, 1), make(chan tick)
	a <- tick{9, 1, "a"}
	quiet := func(ch chan tick) tickInput { return join.Chan(ch, tick.stamp).IdleAfter(time.Millisecond) }
	first := join.Results(anyPair.build(), quiet(a), quiet(b), sameStamp)
	got, err := names(patience(t), t, anyPair.build(), first, ticksAt("r", 2, 20), map[string]func(){"((a -) -)": func() { close(a); close(b) }})
	noError(t, err)
	sameAs(t, got, []string{"((a -) -)"})
}

func TestAResultThatIsStampedTooEarlyIsAnError(t *testing.T) {
	threeEarlier := func(at tickAt, _ tick) (int, window.Time) { return at.Key, at.Time - 3 }
	ignore := func(tick, join.Verdict) error { return nil }
	const cause = "with key 0 and the time 1970-01-01T00:00:00.000000007Z, which is 3ns earlier, but "

	first := join.Results(anyPair.build(), ticksAt("l", 10), ticksAt("r"), threeEarlier).Earlier(2).OnRejected(ignore)
	errorWith(t, errorOf(names(t.Context(), t, anyPair.build(), first, ticksAt("s"), nil)), "for the left input "+cause+"Input.Earlier allows 2ns")

	next := join.NewRunner(anyPair.build(), discard)
	r := join.Chain(anyPair.build(), join.ToRight(next, threeEarlier).OnRejected(ignore))
	noError(t, errorOf(r.Left(t.Context(), 0, 10, tick{})))
	errorWith(t, r.Drain(t.Context()), "for the right side of the next Runner "+cause+"Link.Earlier allows 0s")
	sameAs(t, next.Stats().Right, join.InputStats{Watermark: window.Min})
}

func TestARejectionDownstreamIsNeverSilent(t *testing.T) {
	oneKey := join.Must(join.New(window.Interval{Upper: 50}, join.FullOuter(resultOf), &join.Options{MaxKeys: 1}))
	var rejected []string
	note := func(k tick, v join.Verdict) error {
		rejected = append(rejected, fmt.Sprint(k.Name, " ", v))
		return nil
	}

	first := join.Results(anyPair.build(), ticksAt("l", 1, 2), ticksAt("r"), sameStamp)
	errorWith(t, errorOf(names(t.Context(), t, oneKey, first, ticksAt("s"), nil)), "the left event with key 1 at 1970-01-01T00:00:00.000000002Z was rejected as overflow")
	noError(t, errorOf(names(t.Context(), t, oneKey, first.OnRejected(note), ticksAt("s"), nil)))

	run := func(change func(join.Link[int, tick]) join.Link[int, tick]) error {
		r := join.Chain(anyPair.build(), change(join.ToLeft(join.NewRunner(oneKey, discard), sameStamp)))
		noError(t, r.Push(t.Context(), []join.Event[tick, tick, int]{{Key: 0, Time: 1}, {Key: 1, Time: 2, Left: tick{Name: "x"}}}))
		return r.Drain(t.Context())
	}
	errorWith(t, run(func(l join.Link[int, tick]) join.Link[int, tick] { return l }), "the next Runner rejected the left event with key 1")
	noError(t, run(func(l join.Link[int, tick]) join.Link[int, tick] { return l.OnRejected(note) }))
	noError(t, run(func(l join.Link[int, tick]) join.Link[int, tick] {
		return l.Where(func(k tick) bool { return k.Key == 1 })
	}))
	sameAs(t, rejected, []string{"(l2 -) overflow", "(x -) overflow"})
}

func TestAnErrorAnywhereEndsTheWholeChain(t *testing.T) {
	failing := join.Seq2(func(yield func(tick, error) bool) { yield(tick{}, errPlanted) }, tick.stamp)
	got, err := names(t.Context(), t, anyPair.build(), ticksAt("s", 1), join.Results(anyPair.build(), ticksAt("l", 1), failing, sameStamp), nil)
	errorIs(t, err, errPlanted)
	errorWith(t, err, "read the right input of the join that feeds the right input")
	sameAs(t, got, nil)

	next := join.NewRunner(anyPair.build(), func(context.Context, tickAt, tick) error { return errPlanted })
	first := join.Chain(anyPair.build(), join.ToLeft(next, sameStamp))
	checkpointer, err := join.Restore(t.Context(), new(memback.Backend), new(int), first, next)
	noError(t, err)
	noError(t, next.Drain(t.Context()))
	noError(t, errorOf(first.Left(t.Context(), 0, 1, tick{})))
	errorIs(t, first.Drain(t.Context()), errPlanted)
	errorIs(t, first.Advance(t.Context(), 0), errPlanted)
	errorIs(t, checkpointer.Commit(t.Context(), 1), errPlanted)
}

func TestABreakEndsAWholeChain(t *testing.T) {
	var read [3]window.Time
	running := 0
	endless := func(i int) tickInput {
		return join.Seq(func(yield func(tick) bool) {
			running++
			for yield(tick{Time: read[i]}) {
				read[i]++
			}
			running--
		}, tick.stamp)
	}
	j := tickSpec{window: window.Interval{}, rule: "semi"}.build()
	for out, err := range j.Run(t.Context(), join.Results(j, endless(0), endless(1), sameStamp), endless(2)) {
		noError(t, err)
		if slices.Max(read[:]) > slices.Min(read[:])+1 {
			t.Fatalf("the inputs are read to %d", read)
		}
		if out.Time == 400 {
			break
		}
	}
	sameAs(t, []int{running, startedByRun()}, []int{0, 0})
}

func TestEachJoinOfAChainCanBeWatched(t *testing.T) {
	var first, second join.Monitor
	results := join.Results(anyPair.build().Watch(&first), ticksAt("l", 1, 2, 3), ticksAt("r", 2), sameStamp)
	noError(t, errorOf(names(t.Context(), t, anyPair.build().Watch(&second), ticksAt("s", 1), results, nil)))
	sameAs(t, []int64{first.Stats().Left.Accepted, first.Stats().Results, second.Stats().Right.Accepted, second.Stats().Results}, []int64{3, 3, 3, 1})
}

func TestASharedIteratorAndItsSnapshotAreReadOnce(t *testing.T) {
	started := 0
	once := func(times ...window.Time) func(func(window.Time, error) bool) {
		return func(yield func(window.Time, error) bool) {
			started++
			rowsOf(times...)(yield)
		}
	}
	both := join.Seq2(once(10, 11), ownTime).Snapshot(once(21, 20)).Shared()
	odd := func(at window.Time) bool { return at%2 == 1 }
	got, err := gather(t, nearby(nil).Run(t.Context(), both.Where(func(at window.Time) bool { return !odd(at) }), both.Where(odd)), nil)
	noError(t, err)
	sameAs(t, got, []string{"20:21", "10:11"})
	sameAs(t, started, 2)
}

func TestBadChainsAreRefused(t *testing.T) {
	j, unread := anyPair.build(), join.Seq(func(func(tick) bool) { t.Error("an input was read") }, tick.stamp)
	ch := join.Chan(make(chan tick), tick.stamp)
	results := join.Results(j, unread, unread, sameStamp)
	for _, c := range []struct {
		input tickInput
		want  string
	}{
		{join.Results[tick, tick, int, tick, int](j, unread, unread, nil), "the left input has a nil iterator, channel or stamp function"},
		{join.Results(nil, unread, unread, sameStamp), "needs a Join from New"},
		{join.Results(j, unread, unread.Disorder(-1), sameStamp), "the right input of the join that feeds the left input's Disorder"},
		{join.Results(j, unread, ch, sameStamp), "read one channel, and would each get a part of its events; see Input.Shared"},
		{results.Earlier(-1), "Earlier or OnceCaughtUp is negative"},
		{results.Disorder(1), "is a join's results"},
		{results.IdleAfter(1), "is a join's results"},
		{results.FutureGuard(1), "is a join's results"},
	} {
		errorWith(t, errorOf(names(t.Context(), t, j, c.input, ch, nil)), c.want)
	}

	next := join.NewRunner(j, discard)
	good := join.ToLeft(next, sameStamp)
	const isNil = "link 1 has a nil Runner, stamp function or Where"
	for _, c := range []struct {
		link join.Link[int, tick]
		want string
	}{
		{join.Link[int, tick]{}, isNil},
		{join.ToLeft((*tickRunner)(nil), sameStamp), isNil},
		{join.ToRight[int](next, nil), isNil},
		{good.Where(nil), isNil},
		{good.Earlier(-1), "the Earlier of Chain's link 1 is -1ns"},
	} {
		errorWith(t, join.Chain(j, good, c.link).Drain(t.Context()), c.want)
	}
	errorWith(t, join.Chain(j).Drain(t.Context()), "Chain needs a link")
	errorWith(t, join.Chain((*tickJoin)(nil), good).Drain(t.Context()), "needs a Join from New")
	noError(t, next.Advance(t.Context(), 5))
	sameAs(t, next.Stats().Watermark, 5) // a chain that was refused holds nothing back
}
