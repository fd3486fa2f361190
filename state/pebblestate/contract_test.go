package pebblestate_test

import (
	"testing"

	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/state/statetest"
)

func TestContract(t *testing.T) {
	statetest.Disk(t, func(t *testing.T) statetest.Opener {
		dir := t.TempDir()
		return func() (state.Backend, error) { return pebblestate.Open(dir, &pebblestate.Options{Memory: 1}) }
	})
}
