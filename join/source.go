package join

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"github.com/streamjoin/streamjoin/window"
)

// A runSource is a source, whatever its types.
type runSource interface {
	// next gives one event to the source's readers, or tells them that it has ended. It may wait for an iterator.
	// It does not wait for a channel, and returns false if that is empty.
	next() (bool, error)
	// loadSnapshots reads each Input.Snapshot to its end.
	loadSnapshots() error
	// waiting returns the number of events in a slice, or in a channel's buffer.
	waiting() int
	isShared() bool
	// channel returns the channel to wait for, which is the zero Value if there is none or it is of no more use.
	// receive takes what came of that wait.
	channel() reflect.Value
	receive(row reflect.Value, ok bool) error
	// stop ends an iterator.
	stop()
}

// A source is a slice, an iterator, a channel or a join's results, as a run reads it. It has one reader, or
// several if the input is shared.
type source[K comparable, T any] struct {
	loop      *runLoop
	name      string // of its first reader
	stamp     func(T) (K, window.Time)
	readers   []*reader[K, T]
	snapshots []runSnapshot[K, T]
	upstream  *runStage

	rows []T // at hand: the rest of a slice, or of what an iterator gave last

	ch       <-chan T
	received T

	seq       iter.Seq2[T, error]
	readAhead bool
	pull      func() (struct{}, bool) // fills rows; nil until the iterator is started
	stopPull  func()
	failure   error // the iterator's, which comes after the rows at hand
}

// A runSnapshot is an Input.Snapshot, and the readers that have it.
type runSnapshot[K comparable, T any] struct {
	rows    *iter.Seq2[T, error]
	readers []*reader[K, T]
}

// source returns the source of a shared input if the run has it already, and otherwise adds one.
func (in *inputSpec[K, T]) source(loop *runLoop, name string) *source[K, T] {
	if s, ok := loop.shared[in.share].(*source[K, T]); ok {
		s.readAhead = s.readAhead && in.readAhead
		return s
	}
	s := &source[K, T]{loop: loop, name: name, stamp: in.stamp, rows: in.rows, ch: in.ch, seq: in.seq, readAhead: in.readAhead}
	if in.share != nil {
		loop.shared[in.share] = s
	}
	if in.kind == fromResults {
		s.upstream = in.upstream(loop, " of the join that feeds "+name, s)
		return s
	}
	if in.ch != nil && slices.ContainsFunc(loop.sources, func(other runSource) bool { return other.channel().Equal(reflect.ValueOf(in.ch)) }) {
		loop.refuse(errors.New("join: both inputs read one channel, and would each get a part of its events; see Input.Shared"))
	}
	loop.sources = append(loop.sources, s)
	return s
}

func (s *source[K, T]) next() (bool, error) {
	if s.ch != nil {
		var ok bool
		select {
		case s.received, ok = <-s.ch:
			return true, s.giveReceived(ok)
		default:
			return false, nil
		}
	}
	row, err := s.atHand()
	switch {
	case err != nil:
		return false, err
	case row == nil:
		return true, s.end()
	}
	return true, s.give(row)
}

// atHand takes the next row, which stays valid until the next call. It returns nil if the source has ended,
// or is an empty channel.
func (s *source[K, T]) atHand() (*T, error) {
	if len(s.rows) == 0 {
		return s.fetch()
	}
	row := &s.rows[0]
	s.rows = s.rows[1:]
	return row, nil
}

// fetch is atHand for a source with no rows at hand.
func (s *source[K, T]) fetch() (*T, error) {
	if s.seq != nil {
		err := s.fill()
		if err != nil || len(s.rows) == 0 {
			return nil, err
		}
		row := &s.rows[0]
		s.rows = s.rows[1:]
		return row, nil
	}
	var ok bool
	select {
	case s.received, ok = <-s.ch:
	default:
	}
	if !ok {
		return nil, nil
	}
	return &s.received, nil
}

// fill takes the next rows of an iterator. It takes none if the iterator has ended.
func (s *source[K, T]) fill() error {
	if err := s.loop.flush(); err != nil { // the iterator may block, and no result may wait for that
		return err
	}
	if s.pull == nil {
		s.pull, s.stopPull = iter.Pull(s.fills)
	}
	s.pull()
	if len(s.rows) == 0 && s.failure != nil {
		return s.failed(s.failure)
	}
	return s.loop.cancelled() // an iterator may give anything as it shuts down
}

// fills runs the iterator, and yields each time that it has put rows at hand. To switch to an iterator and back
// costs about as much as a join does, so with ReadAhead many rows share one switch.
func (s *source[K, T]) fills(yield func(struct{}) bool) {
	size := 1
	if s.readAhead {
		size = planSize
	}
	buffer, wanted := make([]T, 0, size), true
	// A range loop would panic if the iterator went on after it was told to stop, as a careless one does.
	s.seq(func(row T, err error) bool {
		switch {
		case !wanted:
		case err != nil:
			s.failure, wanted = err, false
		case len(buffer)+1 < size:
			buffer = append(buffer, row)
		default:
			s.rows, buffer = append(buffer, row), buffer[:0]
			wanted = yield(struct{}{})
		}
		return wanted
	})
	s.rows = buffer
}

// failed returns the error for an iterator's. One that fails during a shutdown often has an error of
// its own, such as that of a closed connection, and the caller must still be able to tell that it was a shutdown.
func (s *source[K, T]) failed(err error) error {
	if shutdown := s.loop.shutdown(); shutdown != nil && !errors.Is(err, shutdown) {
		return fmt.Errorf("join: %w; read %s: %w", shutdown, s.name, err)
	}
	return fmt.Errorf("join: read %s: %w", s.name, err)
}

// give hands an event to each reader that still wants events.
func (s *source[K, T]) give(row *T) error {
	key, t := s.stamp(*row)
	for _, r := range s.readers {
		if r.ended {
			continue
		}
		if err := r.take(key, t, row); err != nil {
			return err
		}
	}
	return s.loop.count()
}

// giveResult hands a result of the join upstream, whose own time was made, to each reader that still wants events.
func (s *source[K, T]) giveResult(key K, t, made window.Time, row T) error {
	for _, r := range s.readers {
		if r.ended {
			continue
		}
		if err := r.takeResult(key, t, made, row); err != nil {
			return err
		}
	}
	return nil
}

func (s *source[K, T]) giveReceived(ok bool) error {
	if !ok {
		return s.end()
	}
	return s.give(&s.received)
}

// end tells the readers that all events have come, unless the source stopped because the run is shutting down.
// To take that for the end would close every span, and report rows as unmatched whose partners were never read.
func (s *source[K, T]) end() error {
	if err := s.loop.shutdown(); err != nil {
		return err
	}
	for _, r := range s.readers {
		r.end()
	}
	return nil
}

func (s *source[K, T]) addSnapshot(rows *iter.Seq2[T, error], r *reader[K, T]) {
	i := slices.IndexFunc(s.snapshots, func(other runSnapshot[K, T]) bool { return other.rows == rows })
	if i < 0 {
		i, s.snapshots = len(s.snapshots), append(s.snapshots, runSnapshot[K, T]{rows: rows})
	}
	s.snapshots[i].readers = append(s.snapshots[i].readers, r)
}

func (s *source[K, T]) loadSnapshots() error {
	for _, snapshot := range s.snapshots {
		var err error
		for s.received, err = range *snapshot.rows {
			if err != nil {
				return s.failed(fmt.Errorf("its snapshot: %w", err))
			}
			if err := s.load(&s.received, snapshot.readers); err != nil {
				return err
			}
		}
		if err := s.loop.shutdown(); err != nil {
			return err
		}
	}
	return nil
}

// load hands a row of a snapshot to some readers, and leaves their clocks alone.
func (s *source[K, T]) load(row *T, readers []*reader[K, T]) error {
	key, t := s.stamp(*row)
	for _, r := range readers {
		if err := r.offer(key, t, row, r.isWild(t)); err != nil {
			return err
		}
	}
	return s.loop.count()
}

func (s *source[K, T]) waiting() int { return len(s.rows) + len(s.ch) }

func (s *source[K, T]) isShared() bool { return len(s.readers) > 1 }

func (s *source[K, T]) channel() reflect.Value {
	if s.ch == nil || !slices.ContainsFunc(s.readers, func(r *reader[K, T]) bool { return !r.ended }) {
		return reflect.Value{}
	}
	return reflect.ValueOf(s.ch)
}

func (s *source[K, T]) receive(row reflect.Value, ok bool) error {
	reflect.ValueOf(&s.received).Elem().Set(row)
	return s.giveReceived(ok)
}

func (s *source[K, T]) stop() {
	if s.stopPull != nil {
		s.stopPull()
	}
}
