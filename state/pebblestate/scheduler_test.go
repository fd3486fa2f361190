package pebblestate

import (
	"testing"

	"github.com/cockroachdb/pebble/v2"
)

// A user's build goes on without an option that Pebble has moved, but ours should notice.
func TestThePinnedPebbleHasTheTunedOptions(t *testing.T) {
	o, s := new(engine).options(budget{}), new(scheduler)
	tune(o, "CompactionScheduler", s)
	tune(o, "NoSuchOption", 1)
	tune(o, "FileCacheShards", "of another type")
	e := &o.Experimental
	if e.CompactionScheduler != pebble.CompactionScheduler(s) || e.ReadSamplingMultiplier != -1 || e.FileCacheShards != 1 {
		t.Errorf("the options are %+v", e)
	}
}
