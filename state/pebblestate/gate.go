package pebblestate

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// A gate holds compactions back until Pebble has opened. Pebble would otherwise start one while it opens, and wait for it.
type gate struct {
	pebble.CompactionScheduler
	opened atomic.Bool
}

// newGate wraps the only scheduler that Pebble exports. It is the default one without its timer, which is there to notice
// a change in the limit on compactions. Ours never changes.
func newGate() *gate {
	return &gate{CompactionScheduler: pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()}
}

func (g *gate) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	if !g.opened.Load() {
		return false, nil
	}
	return g.CompactionScheduler.TrySchedule()
}

func (g *gate) UpdateGetAllowedWithoutPermission() {
	if g.opened.Load() {
		g.CompactionScheduler.UpdateGetAllowedWithoutPermission()
	}
}

// open starts a compaction that was held back. To the scheduler it looks as if one that it had allowed has ended.
func (g *gate) open() {
	g.opened.Store(true)
	if allowed, grant := g.CompactionScheduler.TrySchedule(); allowed {
		grant.Done()
	}
}
