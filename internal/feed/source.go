package feed

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/internal/verdict"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// A Reader is the [stage.Source] of a slice, an iterator or a channel, or of an iterator and then a channel.
type Reader struct {
	Stamp func(row, key unsafe.Pointer) window.Time

	Slice unsafe.Pointer
	Len   int
	Rows  stage.Rows
	Chan  reflect.Value
	// Receive takes a row from Chan, if one is waiting.
	Receive func(row unsafe.Pointer) (ok, closed bool)

	// The rest is for a source that can be read from a position. Open then takes the place of Rows.
	Label        string
	PositionType reflect.Type
	Open         func(position unsafe.Pointer) stage.Rows
	// Pass moves the position past a row of Chan, and reports false if it was past that row already.
	Pass func(position, row unsafe.Pointer) bool
}

// Name implements stage.Source.
func (r *Reader) Name() string { return r.Label }

// A Source is a Reader in a run.
type Source struct {
	Reader
	Progress
	Edges []*stage.Edge

	// position is where the source goes on after the rows that have been read from it, if it has a PositionType.
	position unsafe.Pointer
	stored   *wire.Type // of the position
	storedAs []string
	before   []byte // the position before the iterator's last batch
	resumed  bool   // an earlier run has loaded its snapshots

	loop  *Loop
	batch *Batch
	next  int // in batch
	// plain says that there is one edge, with no guard or filter that could refuse a time.
	plain       bool
	ended       bool        // no more events come, or no join needs any
	paced       bool        // it is read when it is furthest behind, and is waited for then
	rank        int         // it is read before any source of a lower rank, as a table is before its stream
	raised      window.Time // the watermark that its edges have
	first, last window.Time // of its events

	// A slice with no stated disorder has its watermark from the rows to come. floors has the lowest time after each
	// later batch, and floor that after each event at hand.
	floors, floor []window.Time

	pull    func() (struct{}, bool) // fills batch; nil until the iterator is started
	stop    func()
	failure error // the iterator's, which comes after the rows at hand
}

func newSource(l *Loop, fan *stage.Fan, r *Reader) *Source {
	s := &Source{Reader: *r, Edges: fan.Edges, loop: l, raised: window.Min, first: window.Max, last: window.Min}
	s.Stated = true // if no edge needs the times, a slice is not searched for its lowest
	timed := false
	for _, e := range s.Edges {
		if !e.Timeless {
			if !timed {
				s.Timing, timed = e.Timing, true
			}
			s.Timing = s.And(e.Timing)
		}
	}
	s.Start(Times{Latest: window.Min})
	s.plain = len(s.Edges) == 1 && !fan.Guarded && !s.Edges[0].To.Filters && !s.Edges[0].Timeless
	if r.PositionType != nil {
		s.position = reflect.New(r.PositionType).UnsafePointer()
	}
	return s
}

// newBatch makes room for as many events as the source may read ahead.
func (s *Source) newBatch() {
	size := stage.MaxLookahead
	single := s.Rows != nil && slices.ContainsFunc(s.Edges, func(e *stage.Edge) bool { return !e.ReadAhead })
	strict := slices.ContainsFunc(s.loop.Stages, func(s *stage.Stage) bool { return s.Strict })
	if single || strict && s.loop.Commit != nil && s.committed() { // a commit joins the events at hand out of turn
		size = 1
	}
	s.batch = NewBatch(s.Edges[0].Input, size)
}

// committed reports whether the source cannot give the events at hand again after a commit.
func (s *Source) committed() bool { return s.stored != nil || s.Chan.IsValid() }

func (s *Source) atHand() bool { return s.next < len(s.batch.Times) }

// listens reports whether the source is a channel by now, and is still of use.
func (s *Source) listens() bool { return s.Chan.IsValid() && s.Rows == nil && !s.ended }

// fill makes sure that the source has an event at hand or has ended. It may wait for an iterator.
// It does not wait for a channel, and returns false if that is empty.
func (s *Source) fill() (bool, error) {
	if s.atHand() {
		return true, nil
	}
	s.next, s.batch.Times = 0, s.batch.Times[:0]
	var err error
	switch {
	case s.Rows != nil:
		err = s.fillFromIterator()
	case s.Chan.IsValid():
		err = s.fillFromChannel()
	default:
		err = s.fillFromSlice()
	}
	if err != nil || !s.atHand() {
		return s.ended, err
	}
	s.batch.Show(s.Edges)
	s.Wake()
	return true, s.loop.filled()
}

// stamp adds the row that has been put at the end of the batch.
func (s *Source) stamp() {
	b, i := s.batch, len(s.batch.Times)
	b.Times = append(b.Times, s.Stamp(b.Row(i), b.Key(i)))
}

func (s *Source) full() bool { return len(s.batch.Times) == cap(s.batch.Times) }

func (s *Source) fillFromSlice() error {
	if s.Len == 0 {
		return s.end()
	}
	if !s.Stated && s.floors == nil {
		s.findFloors()
	}
	b, n := s.batch, min(s.Len, cap(s.batch.Times))
	b.rows = s.Slice
	for range n {
		s.stamp()
	}
	if s.Len -= n; s.Len > 0 {
		s.Slice = b.Row(n)
	}
	if !s.Stated {
		lowest := s.floors[0]
		s.floors = s.floors[1:]
		for i, t := range slices.Backward(b.Times) {
			s.floor[i], lowest = lowest, lowerTime(lowest, t)
		}
	}
	return nil
}

// findFloors goes through a slice once beforehand, so that its rows may be in any order.
func (s *Source) findFloors() {
	b, size, lowest := s.batch, cap(s.batch.Times), window.Max
	b.rows, s.floor, s.floors = s.Slice, make([]window.Time, size), make([]window.Time, (s.Len+size-1)/size)
	for batch := len(s.floors) - 1; batch >= 0; batch-- {
		s.floors[batch] = lowest
		for i := batch * size; batch > 0 && i < min((batch+1)*size, s.Len); i++ {
			lowest = lowerTime(lowest, s.Stamp(b.Row(i), b.Key(0)))
		}
	}
}

// lowerTime is min for the times of events. One at Min is outside every window, and need not be waited for.
func lowerTime(lowest, t window.Time) window.Time {
	if t == window.Min {
		return lowest
	}
	return min(lowest, t)
}

func (s *Source) fillFromChannel() error {
	for !s.full() {
		ok, closed := s.Receive(s.batch.Row(len(s.batch.Times)))
		if closed && !s.atHand() {
			return s.end()
		}
		if !ok {
			break
		}
		s.received()
	}
	return nil
}

// received adds a channel's row, unless the source's position is past it.
func (s *Source) received() {
	if s.Pass == nil || s.Pass(s.position, s.batch.Row(len(s.batch.Times))) {
		s.stamp()
	}
}

// receive takes what came of a wait for the channel.
func (s *Source) receive(row reflect.Value, ok bool) error {
	if !ok {
		return s.end()
	}
	s.next, s.batch.Times = 0, s.batch.Times[:0]
	reflect.NewAt(row.Type(), s.batch.Row(0)).Elem().Set(row)
	s.received()
	s.batch.Show(s.Edges)
	s.Wake()
	return nil
}

func (s *Source) fillFromIterator() error {
	if s.failure == nil {
		if err := s.read(); err != nil {
			return err
		}
	}
	if !s.atHand() && s.failure != nil {
		return s.failed(s.failure)
	}
	if s.atHand() {
		return nil
	}
	if !s.Chan.IsValid() {
		return s.end()
	}
	s.Rows = nil
	s.newBatch()
	return s.fillFromChannel()
}

// read fills the batch from the iterator. One that is shutting down may give anything, so that is left for the next
// run, and the position is put back for the last commit.
func (s *Source) read() (err error) {
	if err := s.loop.Cancelled(); err != nil {
		return err
	}
	if s.pull == nil {
		s.pull, s.stop = iter.Pull(s.batches)
	}
	if s.stored != nil {
		if s.before, err = s.appendPosition(s.before[:0]); err != nil {
			return fmt.Errorf("join: %w", err)
		}
	}
	s.loop.publish() // the iterator may block
	s.pull()
	if err = s.loop.Cancelled(); err == nil {
		return nil
	}
	if s.failure != nil && !s.atHand() {
		err = s.failed(s.failure)
	}
	s.failure, s.batch.Times, s.loop.interrupted = nil, s.batch.Times[:0], true
	if s.stored != nil {
		s.failure = s.setPosition(s.before)
	}
	return err
}

// batches runs the iterator, and yields each time that it has filled the batch. To switch to an iterator and back
// costs about as much as a join does, so with ReadAhead many rows share one switch.
func (s *Source) batches(yield func(struct{}) bool) {
	spare := reflect.New(s.Edges[0].RowType).UnsafePointer()
	slot, wanted := s.batch.Row(0), true
	s.Rows(&slot, func(err error) bool {
		switch {
		case !wanted: // a careless iterator goes on after it was told to stop
		case err != nil:
			s.failure, wanted = err, false
		default:
			s.stamp()
			wanted = !s.full() || yield(struct{}{})
		}
		slot = spare
		if wanted {
			slot = s.batch.Row(len(s.batch.Times))
		}
		return wanted
	})
}

// failed returns the error for an iterator's. One that fails during a shutdown often has an error of
// its own, such as that of a closed connection, and the caller must still be able to tell that it was a shutdown.
func (s *Source) failed(err error) error {
	if shutdown := s.loop.shutdown(); shutdown != nil && !errors.Is(err, shutdown) {
		return fmt.Errorf("join: %w; read %s: %w", shutdown, s.Edges[0].Name, err)
	}
	return fmt.Errorf("join: read %s: %w", s.Edges[0].Name, err)
}

// end notes that all events have come, unless the source stopped because the run is shutting down.
// To take that for the end would close every span, and report rows as unmatched whose partners were never read.
func (s *Source) end() error {
	if err := s.loop.shutdown(); err != nil {
		return err
	}
	s.Wake()
	s.ended, s.Watermark = true, window.Max
	return nil
}

// take joins the next event at hand, if there is one. It leaves the edges' watermarks to raise.
func (s *Source) take() error {
	if !s.atHand() {
		return nil
	}
	ev := s.batch.Event(s.next)
	s.next++
	if s.plain {
		s.note(ev.Time, ev.Time != window.Min && ev.Time != window.Max)
		return s.Edges[0].Give(s.loop.ctx, ev)
	}
	wild := slices.ContainsFunc(s.Edges, func(e *stage.Edge) bool { return s.wild(e, ev.Time) })
	s.note(ev.Time, !wild && Counts(ev.Time, s.Edges) && !Timeless(ev, s.Edges))
	return s.give(s.Edges, ev)
}

// takeWaiting joins the next n events, and any others that are then at hand.
func (s *Source) takeWaiting(n int) error {
	for ; n > 0 || s.atHand(); n-- {
		if _, err := s.fill(); err != nil {
			return err
		}
		if err := s.take(); err != nil {
			return err
		}
	}
	return nil
}

// note moves the source's progress for the event that has just been taken from the batch.
func (s *Source) note(t window.Time, counts bool) {
	if counts {
		s.first, s.last, s.loop.heard = min(s.first, t), max(s.last, t), true
	}
	switch {
	case s.floor != nil:
		s.believe(min(s.last, s.floor[s.next-1]))
	case counts && s.Open != nil && s.Rows != nil && s.Edges[0].ReadAhead: // a file, whose next rows are sure to come
		s.ObserveInFile(t)
	case counts:
		s.Observe(t)
	}
}

func (s *Source) wild(e *stage.Edge, t window.Time) bool {
	return e.Guarded && !e.Timeless && s.Beyond(t, e.MaxAhead)
}

// give hands an event to some edges, or rejects it for those whose FutureGuard it fails.
func (s *Source) give(edges []*stage.Edge, ev *stage.Event) (err error) {
	for i := 0; i < len(edges) && err == nil; i++ {
		e := edges[i]
		if !s.wild(e, ev.Time) {
			err = e.Give(s.loop.ctx, ev)
		} else if selected := e.Select(ev); selected != nil {
			e.Unjoined[verdict.Future]++
			err = e.Reject(s.loop.ctx, selected, verdict.Future)
		}
	}
	return err
}

// raise acts on the source's watermark, if that has moved.
func (s *Source) raise() error {
	if s.Watermark == s.raised {
		return nil
	}
	s.raised = s.Watermark
	return Raise(s.loop.ctx, s.Edges, s.raised)
}

// loadSnapshots reads each Input.Snapshot of the source once, to its end. Its rows move no watermark.
func (s *Source) loadSnapshots() (err error) {
	for i, e := range s.Edges {
		sameAs := func(other *stage.Edge) bool { return other.Snapshot == e.Snapshot }
		if e.Snapshot == nil || s.resumed || slices.ContainsFunc(s.Edges[:i], sameAs) {
			continue
		}
		edges := slices.DeleteFunc(slices.Clone(s.Edges), func(other *stage.Edge) bool { return !sameAs(other) })
		b := NewBatch(e.Input, 1)
		(*e.Snapshot)(&b.rows, func(failure error) bool {
			switch {
			case err != nil:
			case failure != nil:
				err = s.failed(fmt.Errorf("its snapshot: %w", failure))
			default:
				b.Times = append(b.Times[:0], s.Stamp(b.rows, b.keys))
				if err = s.give(edges, b.Event(0)); err == nil {
					err = s.loop.Cancelled()
				}
			}
			return err == nil
		})
		if err != nil {
			return err
		}
	}
	return s.loop.shutdown()
}
