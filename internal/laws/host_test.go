package laws

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// habits are the liberties that a host takes with timers.
type habits struct {
	Grain    time.Duration // they are rounded up to a multiple of this
	Merge    bool          // one call serves all of a key's timers that are due
	Repeat   bool          // old ones come again
	Late     bool          // they wait for some steps, and come in any order
	Overshot bool          // OnTimer is given the watermark, not the timer's time
	Seed     uint64
}

var anyHabits = rapid.Custom(func(t *rapid.T) habits {
	flag := func(label string) bool { return rapid.Bool().Draw(t, label) }
	return habits{
		Grain: rapid.SampledFrom([]time.Duration{1, 1, 3, 8, time.Second}).Draw(t, "grain"),
		Merge: flag("merge"), Repeat: flag("repeat"), Late: flag("late"), Overshot: flag("overshot"), Seed: rapid.Uint64().Draw(t, "seed"),
	}
})

type timer struct {
	watermark.Timer
	key oracle.Key
	due window.Time // At, rounded up
}

// An ownHost is a host written outside package join. It is its own TimerScheduler.
type ownHost struct {
	trace
	habits
	t      failer
	rng    *rand.Rand
	join   *oracle.Join
	host   *join.Host[oracle.Key, oracle.Result]
	inputs [2]window.Time
	// resized is the keys whose timers were set under other settings, so that their Holds may be wrong.
	resized map[oracle.Key]bool

	pending, delivered []timer
	firing             bool
	hold               window.Time // while firing: the lowest Hold of the timers that the call may close
}

func newOwnHost(t failer, j *oracle.Join, store join.StateStore[oracle.Key], hs habits) *ownHost {
	if store == nil {
		store = j.NewStore()
	}
	h := &ownHost{t: t, habits: hs, rng: rand.New(rand.NewPCG(hs.Seed, 0)), join: j, inputs: [2]window.Time{window.Min, window.Min}}
	h.host = join.NewHost(store, h, func(_ context.Context, a at, r oracle.Result) error {
		r.Step = len(h.verdicts)
		if h.firing && a.Time < h.hold && !h.resized[a.Key] {
			t.Fatalf("law 4: %+v is behind the Hold %d", r, h.hold)
		}
		h.results = append(h.results, r)
		return nil
	})
	return h
}

func (h *ownHost) Schedule(_ context.Context, key oracle.Key, t watermark.Timer) error {
	info := h.join.Info()
	switch {
	case h.firing:
		h.t.Fatalf("law 6: OnTimer scheduled %+v", t)
	case t.At <= h.host.Watermark:
		h.t.Fatalf("law 3: %+v is already due", t)
	case info.Window.Lag() != window.Forever && t.Hold < t.At.Sub(1).Sub(info.Options.Filter.Grace()).Sub(info.Window.Lag()):
		h.t.Fatalf("law 4: %+v holds the output back by more than the grace and the lag", t)
	}
	h.pending = append(h.pending, timer{t, key, t.At.Add((h.Grain - time.Duration(t.At)%h.Grain) % h.Grain)})
	return nil
}

func (h *ownHost) play(s oracle.Step) {
	var verdict join.Verdict
	var err error
	name := ""
	switch e := eventOf(len(h.verdicts), s); {
	case s.Watermark:
		for side := range h.inputs {
			if s.Side == oracle.Both || int(s.Side) == side {
				h.inputs[side] = max(h.inputs[side], e.Time)
			}
		}
		h.host.Watermark = min(h.inputs[0], h.inputs[1])
		if h.join.Info().Options.FollowStream {
			h.host.Watermark = h.inputs[window.Left]
		}
	case s.Side == oracle.Left:
		verdict, err = h.join.OnLeft(ctx, h.host, e.Key, e.Time, e.Left)
		name = verdict.String()
	default:
		verdict, err = h.join.OnRight(ctx, h.host, e.Key, e.Time, e.Right)
		name = verdict.String()
	}
	must(h.t, err)
	h.deliver(h.Late && h.host.Watermark != window.Max)
	h.verdicts = append(h.verdicts, name)
}

// deliver fires the timers that are due or, if it dawdles, some of them.
func (h *ownHost) deliver(dawdle bool) {
	mark := h.host.Watermark
	slices.SortStableFunc(h.pending, func(a, b timer) int { return cmp.Compare(a.due, b.due) })
	for {
		due := sort.Search(len(h.pending), func(i int) bool { return h.pending[i].due > mark })
		if due == 0 || dawdle && h.rng.IntN(2) == 0 {
			break
		}
		next := h.pending[0]
		if h.Late {
			next = h.pending[h.rng.IntN(due)]
		}
		for _, t := range h.pending[:due] {
			if h.Merge && t.key == next.key {
				next = t
			}
		}
		if h.Overshot {
			next.due = mark
		}
		h.fire(next.key, next.due)
		i := slices.IndexFunc(h.pending, func(t timer) bool { return t.key == next.key && t.Timer == next.Timer })
		h.pending, h.delivered = slices.Delete(h.pending, i, i+1), append(h.delivered, next)
		if h.Merge {
			h.pending = slices.DeleteFunc(h.pending, func(t timer) bool { return t.key == next.key && t.due <= mark })
		}
	}
	if h.Repeat && len(h.delivered) > 0 {
		again := h.delivered[h.rng.IntN(len(h.delivered))]
		h.fire(again.key, again.due)
	}
}

func (h *ownHost) fire(key oracle.Key, now window.Time) {
	h.firing, h.hold = true, window.Max
	for _, t := range h.pending {
		if t.key == key && t.At <= now {
			h.hold = min(h.hold, t.Hold)
		}
	}
	must(h.t, h.join.OnTimer(ctx, h.host, key, now))
	h.firing = false
}

func keysIn(store join.StateStore[oracle.Key]) int {
	switch s := store.(type) {
	case *liveStore:
		return len(s.values)
	case *byteStore:
		return len(s.bytes)
	}
	return store.(interface{ Len() int }).Len()
}

// checkHost checks laws 1, 2, 4, 5 and 6 on a host of one's own.
func checkHost(t *rapid.T, sc oracle.Scenario) {
	h := newOwnHost(t, build(t, sc, limits{}), drawStore(t, sc).open(), anyHabits.Draw(t, "habits"))
	want := oracle.Solve(sc)
	for i, s := range withDrain(sc) {
		h.play(s)
		if sc.Kind == oracle.Lookup && len(h.pending) > 0 {
			t.Fatalf("after step %d a Lookup has the timers %v", i, h.pending)
		}
		if sc.Kind != oracle.Lookup && len(h.pending) == 0 && keysIn(h.host.State) > 0 {
			t.Fatalf("law 5: after step %d there is state, and no timer to remove it", i)
		}
	}
	sameVerdicts(t, want.Verdicts, h.verdicts[:len(sc.Steps)])
	for i, r := range match(t, want.Results, h.results) {
		punctual := r.Closes == oracle.Min || !h.Late && h.Grain == 1
		if step := h.results[i].Step; step < r.Step || punctual && step != r.Step {
			t.Fatalf("law 6: %+v came at step %d", r, step)
		}
	}
}

func TestAnyTimerIsSafe(t *testing.T) { eachJoin(t, oracle.Scenarios, checkHost) }
