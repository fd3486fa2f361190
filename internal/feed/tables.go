package feed

import (
	"cmp"
	"slices"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/window"
)

// A table is a stage whose right input is a table's changes.
type table struct {
	*stage.Stage
	sources [2][]*Source // by side, those from which its events come in the end
	// loading says that the table may still be giving a snapshot, and has a History that could call its rows late.
	loading bool
}

// planTables lists the tables, and sorts the sources into those that are waited for and those that are not.
func (l *Loop) planTables() {
	for _, s := range l.Stages {
		if s.Table {
			sources := [2][]*Source{l.sourcesOf(s.In[window.Left][0]), l.sourcesOf(s.In[window.Right][0])}
			l.tables = append(l.tables, &table{Stage: s, sources: sources, loading: s.Forgets})
		}
		if slices.ContainsFunc(s.Out, func(e *stage.Edge) bool { return e.To == nil }) {
			l.pace(s, false)
		}
	}
	for range l.tables { // one table's source may be the stream of another
		for _, t := range l.tables {
			t.rankSources()
		}
	}
	for _, s := range l.Sources {
		if s.paced {
			l.paced = append(l.paced, s)
		}
		if !s.paced || s.rank > 0 {
			l.eager = append(l.eager, s)
		}
	}
}

// rankSources puts the sources of a table that is not waited for before those of its stream. One that feeds both
// is read in its own order.
func (t *table) rankSources() {
	stream := t.sources[window.Left]
	above := slices.MaxFunc(stream, func(a, b *Source) int { return a.rank - b.rank }).rank + 1
	for _, s := range t.sources[window.Right] {
		if !slices.Contains(stream, s) && (t.Lookup || t.FollowsLeft && !s.paced && !s.inStep()) {
			s.rank = max(s.rank, above)
		}
	}
}

func (l *Loop) sourcesOf(e *stage.Edge) []*Source {
	if e.From != nil {
		return append(l.sourcesOf(e.From.In[window.Left][0]), l.sourcesOf(e.From.In[window.Right][0])...)
	}
	i := slices.IndexFunc(l.Sources, func(s *Source) bool { return slices.Contains(s.Edges, e) })
	return []*Source{l.Sources[i]}
}

// pace marks the sources that a stage waits for. onlyInStep says that the stage feeds a table under FollowStream.
func (l *Loop) pace(s *stage.Stage, onlyInStep bool) {
	for side, edges := range s.In {
		onlyInStep := onlyInStep || s.FollowsLeft && window.Side(side) == window.Right
		switch e := edges[0]; {
		case e.Timeless:
		case e.From != nil:
			l.pace(e.From, onlyInStep)
		default:
			source := l.sourcesOf(e)[0]
			source.paced = source.paced || !onlyInStep || source.inStep()
		}
	}
}

// inStep reports whether a table's versions must be read in step with the stream, even under FollowStream.
// An iterator's must, because it may have no end, and cannot be asked whether it has something.
func (s *Source) inStep() bool { return (s.Rows != nil || s.Open != nil) && !s.Chan.IsValid() }

// start loads the snapshots, and the versions that a table has at hand, while no watermark can make them late.
func (l *Loop) start() error {
	for _, s := range l.Sources {
		if err := s.loadSnapshots(); err != nil {
			return err
		}
	}
	for _, t := range l.tables {
		s := t.sources[window.Right][0]
		if t.Lookup || t.In[window.Right][0].From != nil || len(s.Edges) > 1 || s.Rows != nil {
			continue
		}
		waiting := s.Len
		if s.Chan.IsValid() {
			waiting = s.Chan.Len()
		}
		if err := s.takeWaiting(waiting); err != nil {
			return err
		}
	}
	if err := l.Resume(l.ctx); err != nil {
		return err
	}
	l.loading = true
	return l.raise(l.Sources...)
}

// readEager takes all that the eager sources have.
func (l *Loop) readEager() (err error) {
	for more := len(l.eager) > 0; more && err == nil; {
		more, err = l.takeEager()
	}
	return err
}

// takeEager takes one event, or the end, of an eager source, and reports whether any had one. Within a rank it goes by
// the watermarks, so that a join that feeds a table holds no more rows than it would elsewhere.
func (l *Loop) takeEager() (bool, error) {
	l.eager = slices.DeleteFunc(l.eager, func(s *Source) bool { return s.ended })
	slices.SortStableFunc(l.eager, func(a, b *Source) int {
		return cmp.Or(b.rank-a.rank, cmp.Compare(a.Watermark, b.Watermark))
	})
	for _, s := range l.eager {
		if ok, err := s.fill(); err != nil {
			return false, err
		} else if !ok {
			continue
		}
		if err := s.take(); err != nil {
			return false, err
		}
		return true, l.raise(s) // not the stream, which may have ended: the rest of its table must come first
	}
	return false, nil
}

// raise acts on the watermarks of some sources, as far as the tables allow.
func (l *Loop) raise(sources ...*Source) error {
	for _, t := range l.tables {
		t.Limit = t.limit()
	}
	for _, s := range sources {
		if err := s.raise(); err != nil {
			return err
		}
	}
	for _, t := range l.tables {
		t.Limit = t.limit()
		if err := t.Raise(l.ctx); err != nil {
			return err
		}
		if right := t.In[window.Right][0]; t.FollowsLeft && t.Reached() == window.Max && !right.Abandoned {
			right.Watermark = window.Max
			l.abandon(right)
		}
	}
	return nil
}

// limit returns the highest watermark that a table allows, beside those of its inputs.
func (t *table) limit() window.Time {
	if t.Lookup {
		return window.Max
	}
	first, last, idle := window.Max, window.Min, false
	for _, s := range t.sources[window.Left] {
		first, last, idle = min(first, s.first), max(last, s.last, s.Latest), idle || s.Idle()
	}
	limit, versions := window.Max, t.In[window.Right][0].Watermark
	if t.FollowsLeft {
		for _, s := range t.sources[window.Right] {
			if s.inStep() {
				limit = min(limit, s.Watermark)
			}
		}
		if t.In[window.Left][0].Watermark == window.Max && (limit > last || last == window.Min) {
			return window.Max // no later version can matter
		}
		versions = limit
	}
	// Until the table has passed the stream's first event no result is due, and a watermark could only make the
	// older rows of a snapshot late. An idle stream may have no first event for long, and old versions must go
	// meanwhile.
	t.loading = t.loading && versions <= first && versions != window.Max && !idle
	if t.loading {
		return window.Min
	}
	return limit
}

// abandon ends an edge that its join needs no more, and whatever feeds it if no other edge needs that.
func (l *Loop) abandon(e *stage.Edge) {
	e.Abandoned = true
	needed := func(e *stage.Edge) bool { return !e.Abandoned }
	if e.From == nil {
		s := l.sourcesOf(e)[0]
		s.ended = s.ended || !slices.ContainsFunc(s.Edges, needed)
	} else if !slices.ContainsFunc(e.From.Out, needed) {
		l.abandon(e.From.In[window.Left][0])
		l.abandon(e.From.In[window.Right][0])
	}
}
