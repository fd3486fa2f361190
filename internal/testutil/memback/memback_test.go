package memback_test

import (
	"errors"
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/statetest"
)

func TestContract(t *testing.T) {
	statetest.Backend(t, func(*testing.T) statetest.Opener {
		b := new(memback.Backend)
		return func() (state.Backend, error) { return b, nil }
	})
}

func TestFaults(t *testing.T) {
	records := []state.Record{{Key: []byte("k"), Value: []byte("v")}}
	for fault, applied := range map[memback.Fault]int{memback.Before: 0, memback.After: 1} {
		b := &memback.Backend{Fail: fault}
		if err := b.Commit(t.Context(), records); !errors.Is(err, memback.ErrInjected) || len(b.Data) != applied {
			t.Errorf("fault %d: error %v and %d records, want ErrInjected and %d", fault, err, len(b.Data), applied)
		}
		if err := b.Commit(t.Context(), records); err != nil || b.Written != applied+1 {
			t.Errorf("after fault %d: error %v and %d written, want none and %d", fault, err, b.Written, applied+1)
		}
	}
}

func TestDiskContract(t *testing.T) {
	statetest.Disk(t, func(*testing.T) statetest.Opener {
		d := memback.NewDisk(1)
		return func() (state.Backend, error) { return d, nil }
	})
}
