package pebblestate

import (
	"testing"

	"github.com/cockroachdb/pebble/v2"
)

// A user's build goes on without an option that Pebble has moved, but ours should notice.
func TestThePinnedPebbleHasTheTunedOptions(t *testing.T) {
	s := new(scheduler)
	o := (&engine{pool: &pool{caches: caches{}}, compactions: s}).options()
	tune(o, "NoSuchOption", 1)
	tune(o, "ReadSamplingMultiplier", "of another type")
	e := &o.Experimental
	if e.CompactionScheduler != pebble.CompactionScheduler(s) || e.ReadSamplingMultiplier != -1 ||
		e.TombstoneDenseCompactionThreshold != 2 {
		t.Errorf("the options are %+v", e)
	}
	if policy, _, _ := e.SpanPolicyFunc(nil); !policy.DisableValueSeparationBySuffix {
		t.Errorf("the policy is %+v", policy)
	}
}
