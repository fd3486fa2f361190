// Package stage is a graph of joins, and says how events and watermarks pass along it. Run, Chain and kafkajoin all
// run on it. It knows no user's type: a key or a row is a pointer, which is valid until the call that takes it returns.
//
//   - stage.go: a stage, which is one join, and its watermark.
//   - edge.go: the way from a source or a stage to a stage or a sink.
//   - input.go: the description of a graph, which is what a join.Input holds.
//   - graph.go: checking a description, and building its graph.
package stage

import (
	"context"
	"errors"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/verdict"
	"github.com/streamjoin/streamjoin/window"
)

// A Join is a running join of any types. It gives its results to its stage's [Stage.Emit].
type Join interface {
	// Take joins one event.
	Take(ctx context.Context, side window.Side, key unsafe.Pointer, t window.Time, row unsafe.Pointer,
	) (verdict.Verdict, error)
	// NewLookahead returns a quicker way to take events whose keys are known beforehand. Several may be in use at once.
	NewLookahead() Lookahead
	// Advance raises the inputs' watermarks, and gives the results of what that closes. A lower watermark than before
	// is ignored. If enough is not nil, Advance asks it now and then, and on true it returns early with done false.
	// The state can then be committed, and the next call must be Advance again.
	Advance(ctx context.Context, left, right window.Time, enough func() bool) (done bool, err error)
	// ResultWatermark returns the latest time that no later result can be before.
	ResultWatermark() window.Time
	// Admits returns the times that the join's filter takes at the present watermark.
	Admits() window.Span
	// Key returns the key of the event or timer in progress, or of the last one, for an error's text.
	Key() any
}

// MaxLookahead is the most keys that a [Lookahead] is shown at a time.
const MaxLookahead = 256

// A Lookahead fetches the states of the next keys into the processor's cache while earlier events are joined.
type Lookahead interface {
	// Look shows it n keys that lie stride bytes apart. They must stay as they are until the next Look.
	Look(keys unsafe.Pointer, stride uintptr, n int)
	// Take is Join.Take for the event with key i. The index rises from call to call, and may skip.
	Take(ctx context.Context, i int, side window.Side, t window.Time, row unsafe.Pointer) (verdict.Verdict, error)
}

// A Stage is one join of a graph.
type Stage struct {
	*Spec // nil in a Chain
	// Name is what its state is stored under. Place follows the word "input" or "event" in an error.
	Name, Place string
	Join        Join
	Runner      any // the *join.Runner of Join

	In  [2][]*Edge // by side
	Out []*Edge
	// Limit is the highest watermark that the host allows for now, such as while a table loads.
	Limit window.Time
	// Enough, if not nil, says when the host wants to commit part-way through a close.
	Enough func() bool

	busy    bool  // a call of Join has not returned
	failure error // of Emit
	reached window.Time
	passed  window.Time // the watermark of the results, as the edges have it
}

// New returns a stage with no edges.
func New(join Join) *Stage {
	return &Stage{Join: join, Limit: window.Max, reached: window.Min, passed: window.Min}
}

// ErrPaused says that a stage has stopped part-way through a close, because its Enough said so. Until [Graph.Resume]
// has returned nil, the graph must be given no event.
var ErrPaused = errors.New("a close is paused")

// Watermark returns the watermark of a side: the lowest of its edges', or unfed if it has none.
func (s *Stage) Watermark(side window.Side, unfed window.Time) window.Time {
	if len(s.In[side]) == 0 {
		return unfed
	}
	w := s.Limit
	for _, e := range s.In[side] {
		w = min(w, e.Watermark, e.Others)
	}
	return w
}

// Raise acts on the watermarks of the edges that lead to the stage, if the join's own can have risen.
func (s *Stage) Raise(ctx context.Context) error {
	left, right := s.Watermark(window.Left, window.Min), s.Watermark(window.Right, window.Min)
	if s.Spec != nil && s.own(left, right) <= s.reached { // a Chain's Runner shows each side's watermark in its Stats
		return nil
	}
	return s.advance(ctx, left, right)
}

// own returns the join's watermark, given its inputs'.
func (s *Stage) own(left, right window.Time) window.Time {
	if s.Spec != nil && s.FollowsLeft {
		return left
	}
	return min(left, right)
}

// Reached returns the watermark that the join has acted on in full.
func (s *Stage) Reached() window.Time { return s.reached }

// Advance raises the sides that no edge feeds to the given watermarks, and the others to those of their edges.
func (s *Stage) Advance(ctx context.Context, left, right window.Time) error {
	return s.advance(ctx, s.Watermark(window.Left, left), s.Watermark(window.Right, right))
}

func (s *Stage) advance(ctx context.Context, left, right window.Time) error {
	s.busy = true
	done, err := s.Join.Advance(ctx, left, right, s.Enough)
	s.busy = false
	if err != nil {
		return err
	}
	if !done {
		return ErrPaused
	}
	s.reached = max(s.reached, s.own(left, right))
	if len(s.Out) == 0 || s.Out[0].To == nil && len(s.Out) == 1 {
		return nil
	}
	return s.passOn(ctx)
}

// passOn gives the next stages the watermark of the results. The results that are before it have all been emitted.
func (s *Stage) passOn(ctx context.Context) error {
	w := s.Join.ResultWatermark()
	if w == s.passed {
		return nil
	}
	s.passed = w
	for _, e := range s.Out {
		if e.Abandoned {
			continue
		}
		e.Watermark = w
		if w != window.Max { // Max says that no result will come, however early it would be stamped
			e.Watermark = w.Sub(e.Earlier)
		}
	}
	for _, e := range s.Out {
		if e.To != nil && !e.Abandoned {
			if err := e.To.Raise(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Emit gives a result, which has been stamped for the next joins, to each edge that leaves the stage.
func (s *Stage) Emit(ctx context.Context, result *Event) error {
	for _, e := range s.Out {
		if err := e.Give(ctx, result); err != nil {
			s.failure = err
			return err
		}
	}
	return nil
}
