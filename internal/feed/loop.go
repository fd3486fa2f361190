package feed

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/internal/verdict"
	"github.com/streamjoin/streamjoin/window"
)

// A Loop runs a graph on slices, iterators and channels. In each turn it joins an event of the source that is furthest
// behind, looks at the sources that it does not wait for, and raises the watermarks.
type Loop struct {
	*stage.Graph
	Sources []*Source
	// Publish, if not nil, is called before the user's code may look at the run: before a handler, a wait and the end.
	Publish func()
	// Commit, if not nil, is called once in each Interval of work, and at the end. Every row that has been read from
	// a source has then been joined.
	Commit   func(context.Context) error
	Interval time.Duration

	ctx  context.Context // for the joins, which must finish what they have begun if there is a Commit
	user context.Context
	done <-chan struct{}

	paced, eager []*Source // the first are waited for; the second are read whenever they have something
	channels     []*Source
	tables       []*table
	loading      bool // the eager sources have not run dry yet, so no other has been read
	heard        bool // some source has given an event

	// waited is a clock that runs only while the loop waits, and times the channels' silences. At any other
	// time, the goroutine that feeds a silent channel may be blocked on another one that the loop is not reading.
	waited time.Time
	timed  bool // some channel has a silence that matters
	timer  *time.Timer
	cases  []reflect.SelectCase

	committed      time.Time
	unhandled      bool // an event has been read, and neither joined nor handled
	interrupted    bool // the context ended while an iterator was being read
	dirty, overdue bool // there is something to commit; it is time to
}

// patience is how long a channel must be silent before an event that is past the clock counts, if it is the last.
const patience = time.Second

// NewLoop returns the loop that feeds some sinks, or an error that names each setting at fault.
func NewLoop(ctx context.Context, sinks []stage.Sink) (*Loop, error) {
	if ctx == nil {
		return nil, errors.New("join: Run's context is nil")
	}
	g, err := stage.Build(sinks)
	if err != nil {
		return nil, fmt.Errorf("join: %w", err)
	}
	l := &Loop{Graph: g, ctx: ctx, user: ctx, done: ctx.Done()}
	for _, fan := range g.Sources {
		r, ok := fan.Source.(*Reader)
		if !ok {
			return nil, fmt.Errorf("join: %s reads Kafka topics, which only a kafkajoin.Worker can", fan.Edges[0].Name)
		}
		s := newSource(l, fan, r)
		if r.Chan.IsValid() {
			if slices.ContainsFunc(l.channels, func(other *Source) bool { return other.Chan.Equal(r.Chan) }) {
				return nil, errors.New("join: both inputs read one channel, and would each get a part of its events; " +
					"see Input.Shared")
			}
			l.channels = append(l.channels, s)
		}
		l.Sources = append(l.Sources, s)
	}
	for _, e := range g.Edges {
		e.Reject = func(_ context.Context, ev *stage.Event, v verdict.Verdict) error {
			l.publish()
			err := e.Refuse(ev, v)
			l.unhandled = err != nil
			return err
		}
	}
	l.planTables()
	return l, nil
}

func (l *Loop) publish() {
	if l.Publish != nil {
		l.Publish()
	}
}

// Cancelled returns the context's error. It is quicker than to ask for that, which may take a lock.
func (l *Loop) Cancelled() error {
	select {
	case <-l.done:
		return l.user.Err()
	default:
		return nil
	}
}

// shutdown is Cancelled for the moment when an input stops. The input may have been given the context's
// deadline, as a connection can be, and have noticed it before the context's own timer fired.
func (l *Loop) shutdown() error {
	if deadline, ok := l.user.Deadline(); ok && l.user.Err() == nil && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return l.user.Err()
}

// Run goes on until the sources have ended and the joins have closed everything.
func (l *Loop) Run() error {
	defer l.publish()
	for _, s := range l.Sources {
		if s.Open != nil {
			s.Rows = s.Open(s.position)
		}
		s.newBatch()
		l.heard = l.heard || s.Heard()
		defer func() {
			if s.stop != nil {
				s.stop()
			}
		}()
	}
	if l.Commit != nil {
		l.ctx, l.committed = context.WithoutCancel(l.ctx), time.Now()
	}
	err := l.start()
	for err == nil {
		behind := l.behind()
		if behind == nil {
			return l.Cause(l.commit())
		}
		//nolint:errorlint // Only the loop's own check, between events, returns the context's error as it is.
		if err = l.turn(behind); err != nil && (err == l.shutdown() && !l.unhandled || l.interrupted) {
			if failure := l.commit(); failure != nil {
				return errors.Join(err, l.Cause(failure))
			}
		}
	}
	return l.Cause(err)
}

// behind returns the source to read, or nil if all that are waited for have ended.
func (l *Loop) behind() (behind *Source) {
	for _, s := range l.paced {
		if !s.ended && (behind == nil || s.Watermark < behind.Watermark) {
			behind = s
		}
	}
	return behind
}

func (l *Loop) turn(s *Source) (err error) {
	if l.overdue {
		return l.commit()
	}
	if l.loading { // in turns, so that a long load is committed as it goes
		l.loading, err = l.takeEager()
		return err
	}
	if !s.atHand() {
		if s, err = l.find(s); err != nil {
			return err
		}
	}
	if len(l.eager) > 0 { // a table's change that came before the stream's event must count for it
		if err := l.readEager(); err != nil {
			return err
		}
	}
	if s != nil {
		if err := s.take(); err != nil {
			return err
		}
	}
	if l.timed || len(l.tables) > 0 {
		return l.settle()
	}
	if s != nil {
		return s.raise()
	}
	return nil
}

// find returns a source that has an event at hand or has just ended. It returns nil after a wait that gave neither.
func (l *Loop) find(behind *Source) (*Source, error) {
	if ok, err := behind.fill(); ok || err != nil {
		return behind, err
	}
	// That is an empty channel. The goroutine that feeds it may be blocked on another channel, so those are read
	// however far ahead they are. A slice or an iterator is read only if it is level, as it is with an idle channel.
	for _, s := range l.paced {
		if s == behind || s.ended || !s.Chan.IsValid() && s.Watermark > behind.Watermark {
			continue
		}
		if ok, err := s.fill(); ok || err != nil {
			return s, err
		}
	}
	return l.wait()
}

// filled is called whenever a source has read new events.
func (l *Loop) filled() error {
	l.publish()
	l.dirty = true
	l.overdue = l.Commit != nil && time.Since(l.committed) >= l.Interval
	return l.Cancelled()
}

// wait blocks until any channel has something, a silence has lasted long enough to matter, or it is time to commit.
func (l *Loop) wait() (*Source, error) {
	if took, err := l.takeEager(); took || err != nil { // another source may be behind now
		return nil, err
	}
	l.publish()
	limit := window.Forever
	l.cases, l.timed = l.cases[:0], false
	for _, s := range l.channels {
		c := reflect.SelectCase{Dir: reflect.SelectRecv}
		if s.listens() {
			c.Chan, limit = s.Chan, min(limit, l.untilDue(s))
		}
		l.cases = append(l.cases, c)
	}
	if l.Commit != nil && l.dirty {
		limit = min(limit, l.Interval-time.Since(l.committed))
	}
	l.cases = append(l.cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(l.done)})
	if limit != window.Forever {
		if l.timer == nil {
			l.timer = time.NewTimer(limit)
		}
		l.timer.Reset(limit)
		l.cases = append(l.cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(l.timer.C)})
	}
	began := time.Now()
	chosen, row, ok := reflect.Select(l.cases)
	l.waited = l.waited.Add(time.Since(began))
	var s *Source
	if chosen < len(l.channels) {
		s = l.channels[chosen]
		if err := s.receive(row, ok); err != nil {
			return nil, err
		}
	}
	return s, l.filled()
}

// untilDue starts the silence of an empty channel, and returns how much longer the loop may wait before it must act on
// it.
func (l *Loop) untilDue(s *Source) time.Duration {
	mayIdle := s.IdleAfter > 0 && s.caughtUp
	if !l.heard || !mayIdle && len(s.Pending) == 0 {
		return window.Forever
	}
	l.timed = true
	s.silence.Empty(l.waited, 0)
	due, silent := window.Forever, s.SilentFor(l.waited)
	if mayIdle && !s.Idle() {
		due = s.IdleAfter - silent
	} else if mayIdle && s.Live {
		due = s.IdleAfter
	}
	if len(s.Pending) > 0 {
		due = min(due, patience-silent)
	}
	return due
}

// settle looks at the silent channels, and then acts on all watermarks.
func (l *Loop) settle() error {
	for again := l.timed; again; {
		var err error
		if again, err = l.look(); err != nil {
			return err
		}
	}
	if l.timed {
		lead := NoLead()
		for _, s := range l.paced {
			lead.Add(&s.Progress, !s.ended && (!s.Idle() || s.Live))
		}
		for _, s := range l.channels {
			if s.Idle() && !s.Live {
				s.Follow(lead.Watermark())
			}
		}
	}
	return l.raise(l.Sources...)
}

// look takes the first event that it finds in a silent channel, and reports whether there was one. The watermarks
// may pass such a channel, so the last look at each must come after the last event of any other source.
func (l *Loop) look() (bool, error) {
	for _, s := range l.channels {
		if !s.listens() || !s.silence.Silent() {
			continue
		}
		var now time.Time
		if s.Live {
			now = time.Now() // before the look, so that nothing that was sent by then is missed
		}
		if ok, err := s.fill(); err != nil {
			return false, err
		} else if ok {
			if err := l.readEager(); err != nil {
				return false, err
			}
			return true, s.take()
		}
		if s.SilentFor(l.waited) >= patience { // to wait for more votes would hold the last results back for ever
			s.settle(0)
		}
		if s.Empty(l.waited) && s.Live {
			s.FollowClock(now)
		}
	}
	return false, nil
}

// commit joins the events at hand, since the sources' positions are past them, and commits.
func (l *Loop) commit() error {
	l.overdue = false
	failed := func(s *Source) bool { return s.failure != nil } // its position may be past a row that it did not give
	if l.Commit == nil || slices.ContainsFunc(l.Sources, failed) {
		return nil
	}
	done := l.done
	l.done = nil // the events at hand are joined even during a shutdown
	defer func() { l.done, l.overdue = done, false }()
	for _, s := range slices.Concat(l.eager, l.paced) {
		waiting := 0
		if s.rank > 0 && s.listens() { // a table's changes that came before a stream's events must count for them
			waiting = len(s.batch.Times) - s.next + s.Chan.Len()
		}
		if s.committed() {
			if err := s.takeWaiting(waiting); err != nil {
				return err
			}
		}
	}
	if err := l.raise(l.Sources...); err != nil {
		return err
	}
	err := l.Commit(l.ctx)
	l.committed, l.dirty = time.Now(), false
	return err
}
