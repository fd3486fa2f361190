package ytstate

import (
	"context"
	"time"
)

// A pacer limits the rate of transactions, because each adds a version to the head row. A cluster keeps old
// versions for 30 minutes, and cannot flush a tablet in which a row has more than 65,535. With the defaults
// a row gets at most 1,000 + 8 × 1,800 = 15,400 in that time, which leaves room for a slow clean-up.
type pacer struct {
	interval time.Duration // between transactions, in the long run
	burst    int           // how many may go without a pause after a quiet time
	// busyUntil is when the transactions so far would have ended if each had taken the interval.
	// The head stores it, so that a job which keeps restarting does not get a new burst each time.
	busyUntil time.Time
}

func defaultPacer() pacer { return pacer{interval: time.Second / 8, burst: 1000} }

func (p *pacer) allowance() time.Duration { return time.Duration(p.burst) * p.interval }

// wait returns when another transaction may begin.
func (p *pacer) wait(ctx context.Context) error {
	return sleep(ctx, time.Until(p.busyUntil.Add(-p.allowance())))
}

// count notes one more transaction, given what the head has stored, and returns what it is to store next.
// Both are in Unix milliseconds.
func (p *pacer) count(stored int64) int64 {
	now := time.Now()
	// The stored time may be from a machine with a wrong clock, so it can cost us no more than the burst.
	inherited := min(time.UnixMilli(stored).Sub(now), p.allowance())
	p.busyUntil = now.Add(max(p.busyUntil.Sub(now), inherited, 0) + p.interval)
	return p.busyUntil.UnixMilli()
}
