package laws

import (
	"context"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A pauser plays a scenario on a stage's join, whose closes it pauses. It commits at each pause.
type pauser struct {
	trace
	t            failer
	spec         *stage.Spec
	place        place
	join         stage.Join
	checkpointer *join.Checkpointer[int]
	promised     window.Time // the highest watermark of the results so far
	mayBeEarlier func(window.Time) bool
	most         int // results from one call of Advance
}

func newPauser(t failer, sc oracle.Scenario, p place) *pauser {
	var none join.Input[oracle.Key, oracle.Row]
	results := join.Results(build(t, sc, limits{}), none, none, func(a at, _ oracle.Result) (oracle.Key, window.Time) {
		return a.Key, a.Time
	})
	return &pauser{
		t: t, spec: stage.Of(results).Spec, place: p, promised: window.Min,
		mayBeEarlier: func(at window.Time) bool { return beyondLag(sc, int64(at)) },
	}
}

func (p *pauser) restart() {
	s, sink := stage.New(nil), stage.NewEdge(new(stage.Input), "the output")
	sink.Connect(s, nil, 0)
	sink.Divert = func(_ context.Context, ev *stage.Event) (bool, error) {
		if ev.Time < p.promised && !p.mayBeEarlier(ev.Time) {
			p.t.Fatalf("law 4: a result at %d came after the watermark %d", ev.Time, p.promised)
		}
		r := *(*oracle.Result)(ev.Row)
		r.Step = len(p.verdicts)
		p.results = append(p.results, r)
		return true, nil
	}
	must(p.t, p.spec.Open(s))
	var err error
	p.checkpointer, err = join.Restore(ctx, p.place.open(), new(int), s.Runner.(join.Part))
	must(p.t, err)
	p.join = s.Join
}

// play pauses at every so many chances, and restarts at every so many pauses.
func (p *pauser) play(sc oracle.Scenario, pauseEvery, restartEvery int) trace {
	p.restart()
	asked, pauses := 0, 0
	enough := func() bool { asked++; return asked%pauseEvery == 0 }
	for i, s := range withDrain(sc) {
		e, row := eventOf(i, s), oracle.Row{ID: i, Tag: s.Tag}
		if !s.Watermark {
			v, err := p.join.Take(ctx, e.Side, unsafe.Pointer(&e.Key), e.Time, unsafe.Pointer(&row))
			must(p.t, err)
			p.verdicts = append(p.verdicts, v.String())
			continue
		}
		to := [2]window.Time{e.Time, e.Time}
		if s.Side != oracle.Both {
			to[1-e.Side] = window.Min
		}
		for {
			had := len(p.results)
			done, err := p.join.Advance(ctx, to[window.Left], to[window.Right], enough)
			must(p.t, err)
			p.most, p.promised = max(p.most, len(p.results)-had), max(p.promised, p.join.ResultWatermark())
			if done {
				break
			}
			must(p.t, p.checkpointer.Commit(ctx, i))
			pauses++
			if pauses%restartEvery == 0 {
				p.restart()
				p.promised = max(p.promised, p.join.ResultWatermark())
			}
		}
		p.verdicts = append(p.verdicts, "")
	}
	must(p.t, p.checkpointer.Commit(ctx, 0))
	checkOnlyTheManifest(p.t, p.place.open())
	return p.trace
}

func TestAPausedCloseGoesOnInTheSameOrder(t *testing.T) {
	fewerChecks(t, 2)
	eachJoin(t, oracle.Scenarios, func(t *rapid.T, sc oracle.Scenario) {
		where := memoryPlace(t)
		if rapid.Bool().Draw(t, "on disk") {
			where = diskPlace(t)
		}
		pauseEvery := rapid.IntRange(1, 3).Draw(t, "pause every") + len(sc.Steps)/100
		got := newPauser(t, sc, where).play(sc, pauseEvery, rapid.IntRange(1, 4).Draw(t, "restart every"))
		sameRun(t, "with pauses", newPlayer(t, sc, build(t, sc, limits{}), nil).finish(), got)
	})
}

func TestOneHotKeyClosesInSmallSteps(t *testing.T) {
	const rows, pauseEvery = 300, 7
	for _, kind := range []oracle.Kind{oracle.Tumbling, oracle.Hopping, oracle.Session, oracle.Interval, oracle.AsOf} {
		c := oracle.Combination{Kind: kind, Rule: oracle.LeftOuter}
		sc := oracle.Scenario{Settings: oracle.Settings{Combination: c, Size: 10, Hop: 5, Upper: 10}}
		for i := range rows {
			sc.Steps = append(sc.Steps, oracle.Step{Side: oracle.Left, Time: int64(i % 2)})
		}
		p := newPauser(t, sc, placeOn(memback.NewDisk(2000)))
		got := p.play(sc, pauseEvery, 3)
		sameRun(t, "with pauses", newPlayer(t, sc, build(t, sc, limits{}), nil).finish(), got)
		if p.most > pauseEvery || len(got.results) < rows {
			t.Errorf("%s: one call gave %d of %d results", kind, p.most, len(got.results))
		}
	}
}

// So many timers that give no results fire in the order of the table, and not of the queue.
func TestAPausedCleanUpOfManyKeysLeavesNone(t *testing.T) {
	c := oracle.Combination{Kind: oracle.Tumbling, Rule: oracle.Inner}
	sc := oracle.Scenario{Settings: oracle.Settings{Combination: c, Size: 10}}
	for i := range 1000 {
		sc.Steps = append(sc.Steps, oracle.Step{Side: oracle.Left, Time: 1, Key: oracle.Key{Anchor: int64(i)}})
	}
	sc.Steps = append(sc.Steps, oracle.Step{Watermark: true, Side: oracle.Both, Time: 10})
	newPauser(t, sc, memoryPlace(t)).play(sc, 90, 5) // it checks that no record is left
}
