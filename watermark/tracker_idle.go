package watermark

import (
	"errors"
	"fmt"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// SetIdleAfter makes a partition idle once [Tracker.CaughtUp] has found it caught up and silent for this long.
// The watermark does not wait for an idle partition. When all are idle, it is the latest time of any of them,
// minus the disorder. Until this is called, or after it is called with window.Forever, silence makes nothing idle.
//
// Choose a silence longer than a working producer ever pauses. Being caught up is not enough by itself,
// because a quick reader is caught up between any two events. The watermark moves on while a partition is idle,
// so if its producer runs behind the others by more than the disorder, its first events afterwards are late.
func (t *Tracker[P]) SetIdleAfter(silence time.Duration) error {
	if silence <= 0 {
		return fmt.Errorf("watermark: the silence of SetIdleAfter is %v, and must be positive", silence)
	}
	t.idleAfter = silence
	if silence == window.Forever {
		t.idleAfter = 0
	}
	return nil
}

// FollowClock lets the watermark follow the caller's clock while all partitions are idle. Without it, event
// time stands still when the events stop, and the last spans stay open until more come.
//
// The Tracker then acts as if it had observed the time passed to [Tracker.CaughtUp], minus delay. So use it only
// if events are stamped by the wall clock as they happen, and choose a delay longer than they ever take to
// reach their partition, even after an outage of the producer: slower ones will be late.
// It fails unless [Tracker.SetIdleAfter] was called first, because no partition would ever become idle.
func (t *Tracker[P]) FollowClock(delay time.Duration) error {
	if err := notNegative("the delay of FollowClock", delay); err != nil {
		return err
	}
	if t.idleAfter == 0 {
		return errors.New("watermark: FollowClock acts only while all partitions are idle, so call SetIdleAfter first")
	}
	t.followClock, t.clockDelay = true, delay
	return nil
}

// CaughtUp reports that every event which the partition held at the time now has been observed.
// Call it whenever the source confirms that, for example by an end offset equal to yours. A read that
// merely timed out confirms nothing, and neither does the silence of a partition that you have paused.
//
// The first call after an event starts the partition's silence, and a call at least the time of
// [Tracker.SetIdleAfter] later makes it idle. Only such a call does so, which is why a reader that stalls
// makes nothing idle. Silence counts only once some partition has given an event. Take now before you ask the source.
// It fails only for a partition that was not declared.
func (t *Tracker[P]) CaughtUp(partition P, now time.Time) error {
	i, err := t.find(partition)
	if err != nil {
		return err
	}
	watch := &t.partitions[i].silence
	if t.newest == window.Min && !watch.Idle() { // the producers may not have started, and may begin with a backlog
		watch.Break()
	}
	if watch.Empty(now, t.idleAfter) {
		t.makeIdle(i, window.At(now))
	}
	return nil
}

// Lagging reports that a partition holds events which have not been observed yet, or that it cannot be reached
// and so might. It undoes [Tracker.CaughtUp] and [Tracker.Idle]: the watermark waits for the partition again.
// It fails only for a partition that was not declared.
func (t *Tracker[P]) Lagging(partition P) error {
	i, err := t.find(partition)
	if err != nil {
		return err
	}
	t.wake(i)
	return nil
}

// Idle makes a partition idle at once, until its next event. Use it for one that you know to be finished,
// such as a complete file that is read to its end. For a partition that is still written to, use
// [Tracker.CaughtUp]: its producer may only be a moment behind the others, and Idle would make its events late.
// It fails only for a partition that was not declared.
func (t *Tracker[P]) Idle(partition P) error {
	i, err := t.find(partition)
	if err != nil {
		return err
	}
	t.makeIdle(i, window.Max)
	return nil
}

func (t *Tracker[P]) makeIdle(i int, checkedAt window.Time) {
	p := &t.partitions[i]
	p.silence.MakeIdle()
	p.checkedAt = checkedAt
	t.active.set(i, window.Max)
	t.checked.set(i, checkedAt)
	t.advance()
}
