package join

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// A runLoop drives one run, of a single join or of a chain. In each turn it reads an event from the input that
// is furthest behind, looks at the inputs that it does not wait for, and raises the joins' watermarks.
type runLoop struct {
	ctx  context.Context
	done <-chan struct{}
	// err is the faults in the settings or, during the run, the error that came first. A Runner wraps
	// an error from its emit function, and the user should get it as it was.
	err error

	stages  []*runStage   // each comes after those that feed it
	sources []runSource   // the slices, iterators and channels
	shared  map[*byte]any // the source of each shared input
	clocks  []*inputClock // of the readers of those sources
	// These are parts of clocks. The eager ones are those that are not paced, and the sleepy ones have IdleAfter.
	paced, eager, sleepy []*inputClock
	watched              []*runStage

	plan []runStep
	read int // the events since the last flush

	// These are used again by each wait.
	timer *time.Timer
	cases []reflect.SelectCase
}

func newRunLoop(ctx context.Context) *runLoop {
	if ctx == nil {
		return &runLoop{shared: map[*byte]any{}, err: errors.New("join: Run's context is nil")}
	}
	return &runLoop{ctx: ctx, done: ctx.Done(), shared: map[*byte]any{}}
}

// refuse notes a fault in the settings, unless err is nil.
func (l *runLoop) refuse(err error) { l.err = errors.Join(l.err, err) }

// fail keeps err if it is the first, and returns it.
func (l *runLoop) fail(err error) error {
	if err != nil && l.err == nil {
		l.err = err
	}
	return err
}

// cancelled returns the context's error. It is quicker than to ask for that, which may take a lock.
func (l *runLoop) cancelled() error {
	if l.done == nil {
		return nil
	}
	select {
	case <-l.done:
		return l.ctx.Err()
	default:
		return nil
	}
}

// shutdown is cancelled for the moment when an input stops. The input may have been given the context's
// deadline, as a connection can be, and have noticed it before the context's own timer fired.
func (l *runLoop) shutdown() error {
	if err := l.ctx.Err(); err != nil {
		return err
	}
	if deadline, ok := l.ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return nil
}

// run goes on until the last join of the chain has closed everything.
func (l *runLoop) run(last *runStage) error {
	if l.err != nil {
		return l.err
	}
	l.sort(last)
	for _, s := range l.sources {
		defer s.stop()
	}
	defer l.publish()
	err := l.start()
	merges := l.canMerge()
	for err == nil && last.watermark != window.Max {
		if merges {
			err = last.player.merge()
		}
		if err == nil {
			err = l.turn()
		}
	}
	if err == nil {
		err = l.flush()
	}
	return cmp.Or(l.err, err)
}

// sort fills the lists that the turns go through.
func (l *runLoop) sort(last *runStage) {
	last.pace()
	pacedSources := map[runSource]bool{}
	for _, c := range l.clocks {
		pacedSources[c.source] = pacedSources[c.source] || c.paced
	}
	for _, c := range l.clocks {
		if c.paced {
			l.paced = append(l.paced, c)
		} else if !pacedSources[c.source] { // a table that shares the stream's source gets its versions with the stream
			l.eager = append(l.eager, c)
		}
		if c.idleAfter > 0 {
			l.sleepy = append(l.sleepy, c)
		}
	}
	for _, s := range l.stages {
		if s.monitor != nil {
			l.watched = append(l.watched, s)
		}
	}
}

// start loads the snapshots, and the versions that a table has at hand, while no watermark can make them late.
func (l *runLoop) start() error {
	if err := l.flush(); err != nil {
		return err
	}
	for _, s := range l.sources {
		if err := s.loadSnapshots(); err != nil {
			return err
		}
	}
	for _, s := range l.stages {
		table := s.inputs[window.Right]
		if !s.table || table.upstream != nil || table.source.isShared() {
			continue
		}
		for range table.source.waiting() {
			_, err := table.source.next()
			if err != nil {
				return err
			}
		}
	}
	return l.poll()
}

func (l *runLoop) turn() error {
	if err := l.readOne(); err != nil {
		return err
	}
	if err := l.poll(); err != nil {
		return err
	}
	for _, s := range l.stages {
		if err := s.raise(); err != nil {
			return err
		}
	}
	return nil
}

// readOne takes one event, notes that an input has ended, or waits until a channel may be idle.
func (l *runLoop) readOne() error {
	var behind *inputClock
	for _, c := range l.paced {
		if !c.ended && (behind == nil || c.watermark < behind.watermark) {
			behind = c
		}
	}
	if behind == nil {
		return nil
	}
	took, err := behind.source.next()
	if took || err != nil {
		return err
	}
	// That is an empty channel. The goroutine that feeds it may be blocked on another channel, so those are read
	// however far ahead they are. A slice or an iterator is read only if it is level, as it is with an idle channel.
	for _, c := range l.paced {
		if c == behind || c.ended || c.kind != fromChannel && c.watermark > behind.watermark {
			continue
		}
		took, err := c.source.next()
		if took || err != nil {
			return err
		}
	}
	return l.wait()
}

// wait blocks until any channel has something, or one may be idle. Only this time counts towards idleness: at any
// other, the goroutine that feeds a silent channel may be blocked on another one that the run is not reading.
func (l *runLoop) wait() error {
	if err := l.flush(); err != nil {
		return err
	}
	l.cases = l.cases[:0]
	for _, s := range l.sources {
		l.cases = append(l.cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: s.channel()})
	}
	if l.done != nil {
		l.cases = append(l.cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(l.done)})
	}
	chosen, row, ok := l.choose()
	if chosen >= len(l.sources) {
		return l.cancelled()
	}
	return l.sources[chosen].receive(row, ok)
}

// choose selects among the cases and the idleness timer, and adds the time that it takes to the channels' silences.
func (l *runLoop) choose() (int, reflect.Value, bool) {
	limit := window.Forever
	for _, c := range l.sleepy {
		limit = min(limit, c.untilDue())
	}
	if limit == window.Forever {
		return reflect.Select(l.cases)
	}
	began := time.Now()
	if l.timer == nil {
		l.timer = time.NewTimer(limit)
	}
	l.timer.Reset(limit)
	l.cases = append(l.cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(l.timer.C)})
	chosen, row, ok := reflect.Select(l.cases)
	l.timer.Stop()
	waited := time.Since(began)
	for _, c := range l.sleepy {
		c.quiet += waited
	}
	return chosen, row, ok
}

// poll reads the inputs that the run does not wait for: the eager ones, and those that are idle or about to be.
// The watermarks will pass them, so the last look at each must come after the last event of any other input.
func (l *runLoop) poll() error {
	if len(l.eager)+len(l.sleepy) == 0 {
		return nil
	}
	for again := true; again; {
		took, err := l.look()
		if err != nil {
			return err
		}
		again = took
	}
	for _, c := range l.sleepy {
		if c.follows() {
			c.watermark = max(c.own, leadOf(l.paced))
		}
	}
	return nil
}

// look takes the first event that it finds in the inputs that poll reads, and reports whether there was one.
// A channel that has been silent for long enough, and is empty, becomes idle.
func (l *runLoop) look() (bool, error) {
	for _, c := range l.eager {
		if c.ended {
			continue
		}
		took, err := c.source.next()
		if took || err != nil {
			return took, err
		}
	}
	for _, c := range l.sleepy {
		var now time.Time
		due := c.untilDue() <= 0
		if due {
			now = time.Now() // before the look, so that nothing that was sent by then is missed
		} else if !c.idle {
			continue
		}
		took, err := c.source.next()
		if took || err != nil {
			return took, err
		}
		if due {
			c.sleep(now)
		}
	}
	return false, nil
}
