package watermark

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/internal/silence"
	"github.com/streamjoin/streamjoin/window"
)

// A Tracker makes one watermark from the event times of many partitions. A partition is any source whose
// events come roughly in order of time, such as a file or one partition of a topic, and a P is its name.
// Use one Tracker for the partitions of both inputs of a join.
//
// The watermark is the latest time of the slowest partition, minus the disorder. It never falls.
// A partition that has given no event yet holds it where it is, which at first is Min.
//
// A partition that stops giving events would therefore stop the watermark for good. To prevent that, call
// [Tracker.SetIdleAfter], and report with [Tracker.CaughtUp] whenever a partition has nothing more to read.
// The watermark does not wait for a partition that has become idle in this way.
//
// A Tracker reads no clock: the caller passes the time in. It is for one goroutine at a time.
type Tracker[P comparable] struct {
	disorder    time.Duration
	ceiling     window.Time
	idleAfter   time.Duration // zero means that silence never makes a partition idle
	followClock bool
	clockDelay  time.Duration

	partitions []partition[P] // in the order in which they were declared
	number     map[P]int      // the index of each name in partitions
	active     tournament     // the latest time of each partition, or Max for an idle one
	checked    tournament     // the checkedAt of each partition

	newest  window.Time // the latest time that any partition has given
	reached window.Time // the watermark before the disorder is subtracted
}

// A partition is what a Tracker knows of one source of events.
type partition[P comparable] struct {
	name      P
	latest    window.Time
	silence   silence.Watch
	checkedAt window.Time // while it is idle, the time of the last call of CaughtUp; Max if Idle declared it finished
}

// NewTracker returns a tracker for partitions in which no event is more than disorder behind an earlier one.
func NewTracker[P comparable](disorder time.Duration, partitions ...P) (*Tracker[P], error) {
	if err := notNegative("disorder", disorder); err != nil {
		return nil, err
	}
	if len(partitions) == 0 {
		return nil, errors.New("watermark: a Tracker needs at least one partition")
	}
	t := &Tracker[P]{disorder: disorder, number: map[P]int{}}
	t.ceiling, t.newest, t.reached = window.Max, window.Min, window.Min
	if err := t.Add(partitions...); err != nil {
		return nil, err
	}
	return t, nil
}

// Add declares more partitions. Each holds the watermark where it is until it gives an event or becomes idle.
// If one of them is already declared, Add fails and adds none.
func (t *Tracker[P]) Add(partitions ...P) error {
	if t.number == nil {
		return errors.New("watermark: the Tracker is not from NewTracker")
	}
	all := slices.Clone(t.partitions)
	for _, name := range partitions {
		all = append(all, partition[P]{name: name, latest: window.Min, checkedAt: window.Max})
	}
	return t.replace(all)
}

// Remove forgets partitions, so that the watermark no longer waits for them. To swap partitions, call Add
// first, or the watermark may rise in between. If none is left, the watermark stands still.
// If one of them was not declared, Remove fails and removes none.
func (t *Tracker[P]) Remove(partitions ...P) error {
	removed := make(map[P]bool, len(partitions))
	for _, name := range partitions {
		if _, err := t.find(name); err != nil {
			return err
		}
		removed[name] = true
	}
	if len(removed) == 0 {
		return nil
	}
	return t.replace(slices.DeleteFunc(t.partitions, func(p partition[P]) bool { return removed[p.name] }))
}

// SetCeiling makes Observe ignore times after the ceiling, so that one wild timestamp cannot make all
// later events late. Set it from the wall clock before each read:
//
//	t.SetCeiling(window.At(time.Now().Add(time.Minute)))
func (t *Tracker[P]) SetCeiling(ceiling window.Time) { t.ceiling = ceiling }

// Observe notes the time of an event, which shows that its partition is neither idle nor known to be caught up.
// For a time past the ceiling, and for Min and Max, it notes nothing and returns false: keep such an event
// out of the join. It fails only for a partition that was not declared.
func (t *Tracker[P]) Observe(partition P, at window.Time) (ok bool, err error) {
	i, err := t.find(partition)
	if err != nil || !t.believes(at) {
		return false, err
	}
	t.note(i, at)
	t.advance()
	return true, nil
}

// Watermark returns the watermark.
func (t *Tracker[P]) Watermark() window.Time {
	if t.number == nil { // t is not from NewTracker
		return window.Min
	}
	return t.reached.Sub(t.disorder)
}

// Latest returns the latest time of each partition that has given an event. Commit it with your offsets,
// and pass it to [Tracker.Resume] in the next run.
func (t *Tracker[P]) Latest() map[P]window.Time {
	latest := map[P]window.Time{}
	for _, p := range t.partitions {
		if p.latest != window.Min {
			latest[p.name] = p.latest
		}
	}
	return latest
}

// Resume observes the times that [Tracker.Latest] returned in an earlier run. The partitions may have changed
// since: a saved one that is no longer declared is skipped, and one that was not saved starts with no time.
// Idleness is not saved, so each partition's silence starts again.
func (t *Tracker[P]) Resume(latest map[P]window.Time) {
	for i, p := range t.partitions {
		if at, ok := latest[p.name]; ok && t.believes(at) {
			t.note(i, at)
		}
	}
	t.advance()
}

// Slowest returns the partition that holds the watermark back: of those that are not idle, the one whose
// latest time is lowest, and of several such the first that was declared. It returns false if all are idle.
func (t *Tracker[P]) Slowest() (partition P, ok bool) {
	if t.active.lowest() == window.Max {
		return partition, false
	}
	return t.partitions[t.active.winner()].name, true
}

// Ahead returns the partitions that should be paused, in the order in which they were declared: those whose
// latest time is more than lead past that of the slowest. A join must keep their events until the slowest
// gets there, so reading on would only fill memory. Read from all that Ahead does not return.
// The slowest partition and idle ones are never returned, and a negative lead counts as zero.
//
// Without [Tracker.SetIdleAfter], no partition is paused for the sake of one that is caught up,
// because that one might never give another event, and the pause would have no end.
func (t *Tracker[P]) Ahead(lead time.Duration) []P {
	if lead == window.Forever {
		return nil
	}
	slowest := window.Max
	for _, p := range t.partitions {
		mayNeverMove := p.silence.Silent() && t.idleAfter == 0
		if !p.silence.Idle() && !mayNeverMove {
			slowest = min(slowest, p.latest)
		}
	}
	// A partition that was just added, or that woke up in the past, holds the watermark only where it is.
	limit := max(slowest, t.reached).Add(max(lead, 0))
	var ahead []P
	for _, p := range t.partitions {
		if !p.silence.Idle() && p.latest > limit {
			ahead = append(ahead, p.name)
		}
	}
	return ahead
}

func (t *Tracker[P]) find(partition P) (int, error) {
	i, ok := t.number[partition]
	if !ok {
		return 0, fmt.Errorf("watermark: partition %v was not declared", partition)
	}
	return i, nil
}

// believes reports whether at can be the time of a real event.
func (t *Tracker[P]) believes(at window.Time) bool {
	return at != window.Min && at != window.Max && at <= t.ceiling
}

// note records an event of partition i. It leaves the watermark to advance.
func (t *Tracker[P]) note(i int, at window.Time) {
	p := &t.partitions[i]
	p.latest = max(p.latest, at)
	t.newest = max(t.newest, at)
	t.wake(i)
}

// wake makes the watermark wait for partition i, and forgets for how long that has been silent.
func (t *Tracker[P]) wake(i int) {
	p := &t.partitions[i]
	p.silence.Break()
	t.active.set(i, p.latest)
}

// replace makes these the Tracker's partitions, unless two of them have the same name.
func (t *Tracker[P]) replace(partitions []partition[P]) error {
	number := make(map[P]int, len(partitions))
	active, checked := newTournament(len(partitions)), newTournament(len(partitions))
	for i, p := range partitions {
		if _, twice := number[p.name]; twice {
			return fmt.Errorf("watermark: partition %v is declared twice", p.name)
		}
		number[p.name] = i
		if !p.silence.Idle() {
			active.set(i, p.latest)
		}
		checked.set(i, p.checkedAt)
	}
	t.partitions, t.number, t.active, t.checked = partitions, number, active, checked
	t.advance()
	return nil
}

// advance raises the watermark as far as the partitions allow.
func (t *Tracker[P]) advance() {
	if slowest := t.active.lowest(); slowest != window.Max {
		t.reached = max(t.reached, slowest)
		return
	}
	if len(t.partitions) == 0 {
		return
	}
	// All are idle, so there is none to wait for.
	t.reached = max(t.reached, t.newest)
	// The clock counts only up to the moment at which every partition was last seen to be caught up.
	if now := t.checked.lowest(); t.followClock && now != window.Max && t.newest != window.Min {
		t.reached = max(t.reached, now.Sub(t.clockDelay))
	}
}
