package laws

import (
	"math/rand/v2"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/window"
)

// An ownWindow is a user's window with the shape of the built-in one that it names. Each does something that no built-in one does.
type ownWindow oracle.Kind

// block is the longest that an ownWindow reaches.
const block = 8 * time.Second

func (w ownWindow) Shape() window.Shape {
	return oracle.Settings{Combination: oracle.Combination{Kind: oracle.Kind(w)}}.Window().Shape()
}

func (ownWindow) Lag() time.Duration { return block }
func (ownWindow) Validate() error    { return nil }

func (w ownWindow) Assign(dst []window.Span, e window.Event) []window.Span {
	const second, whole = window.Time(time.Second), window.Time(block)
	t := e.Time
	part := func(size window.Time) window.Span { return window.Span{Start: t - t%size, End: t - t%size + size} }
	switch oracle.Kind(w) {
	case oracle.Tumbling, oracle.Hopping: // nested, so that some share an End, in no order, and with gaps
		if t/whole%4 == 3 {
			return dst
		}
		return append(dst, part(whole/2), part(whole), part(whole/4))
	case oracle.Deadline: // with a lower bound, of a length that depends on the anchor, and not for every key
		if n := e.Anchor / second % 5; n > 0 {
			return append(dst, window.Span{Start: e.Anchor - second, End: e.Anchor + n*second})
		}
		return dst
	case oracle.Session: // a later event's span may end earlier, or cover several sessions
		return append(dst, window.Span{Start: t, End: t + second + t/second%3*3*second*window.Time(e.Side)})
	case oracle.Interval, oracle.Last, oracle.First, oracle.Nearest: // the right row is in the left row's half block, or in the next
		span := part(whole / 2)
		if e.Side == window.Left {
			return append(dst, window.Span{Start: span.Start, End: span.End + whole/2})
		}
		return append(dst, window.Span{Start: span.Start - whole/2, End: span.End})
	}
	if e.Side == window.Left { // the latest in the same block
		return append(dst, window.Span{Start: part(whole).Start, End: t + 1})
	}
	return append(dst, window.Span{Start: t, End: part(whole).End})
}

// withOwnWindow draws scenarios whose window is an ownWindow of the same shape.
func withOwnWindow(c oracle.Combination) *rapid.Generator[oracle.Scenario] {
	return rapid.Map(oracle.InSeconds(c).Filter(func(sc oracle.Scenario) bool { return !crowded(sc) }), func(sc oracle.Scenario) oracle.Scenario {
		sc.OwnWindow = ownWindow(sc.Kind)
		if sc.Kind == oracle.Table { // the shape fixes the spans, so only the type can differ
			sc.OwnWindow = struct{ window.Table }{sc.Window().(window.Table)}
		}
		if sc.Kind == oracle.Lookup {
			sc.OwnWindow = struct{ window.Lookup }{}
		}
		return sc
	})
}

func TestAUsersWindow(t *testing.T) {
	fewerChecks(t, 2)
	anyJoin(t, withOwnWindow, func(t *rapid.T, sc oracle.Scenario) {
		checkUnlimited(t, sc)
		checkHost(t, sc)
		checkRestarts(t, []oracle.Scenario{sc}, memoryPlace(t))
	})
}

// An ownFilter is a user's filter that, from one watermark to the next, is strict, admits all, or says anything at all.
type ownFilter struct {
	grace time.Duration
	seed  uint64
}

func (f ownFilter) Grace() time.Duration { return f.grace }
func (ownFilter) Validate() error        { return nil }

func (f ownFilter) Admits(mark window.Time) window.Span {
	rng := rand.New(rand.NewPCG(f.seed, uint64(mark)))
	span := window.Span{Start: window.Min, End: window.Max}
	if rng.IntN(3) == 0 {
		span.Start = mark.Add(time.Duration(rng.IntN(9) - 6))
	}
	if rng.IntN(4) == 0 && mark != window.Min {
		span.End = mark.Add(time.Duration(rng.IntN(9) - 2))
	}
	return span
}

func TestNoFilterCanMakeAResultWrong(t *testing.T) {
	anyJoin(t, small, func(t *rapid.T, sc oracle.Scenario) {
		sc.OwnFilter = ownFilter{time.Duration(sc.Grace), rapid.Uint64().Draw(t, "filter")}
		checkUnlimited(t, sc)
	})
}
