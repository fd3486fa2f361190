package statetest

import (
	"bytes"
	"context"
	"slices"
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/state"
)

// A brokenDisk is a sound one with a bug put in front of it.
type brokenDisk struct {
	*memback.Disk
	bug string
}

func (d brokenDisk) Get(ctx context.Context, dst, key []byte) ([]byte, error) {
	if d.bug == "overwrites dst" {
		dst = dst[:0]
	}
	return d.Disk.Get(ctx, dst, key)
}

func (d brokenDisk) Scan(ctx context.Context, from, to []byte, visit func(state.Record) error) error {
	if d.bug == "includes the upper bound" && to != nil {
		to = append(bytes.Clone(to), 0)
	}
	return d.Disk.Scan(ctx, from, to, visit)
}

func (d brokenDisk) Stage(ctx context.Context, records []state.Record) error {
	if d.bug == "lets the earlier record count" {
		slices.Reverse(records)
	}
	return d.Disk.Stage(ctx, records)
}

func (d brokenDisk) Revert(ctx context.Context) error {
	if d.bug == "does not revert" {
		return nil
	}
	return d.Disk.Revert(ctx)
}

func (d brokenDisk) Freeze(ctx context.Context) (state.Frozen, error) {
	f, err := d.Disk.Freeze(ctx)
	return brokenFrozen{f, d}, err
}

type brokenFrozen struct {
	state.Frozen
	disk brokenDisk
}

func (f brokenFrozen) Changes(ctx context.Context, visit func(state.Record) error) error {
	return f.Frozen.Changes(ctx, func(r state.Record) error {
		if f.disk.bug == "leaves deletes out of Changes" && len(r.Value) == 0 {
			return nil
		}
		return visit(r)
	})
}

func (f brokenFrozen) Commit(ctx context.Context) (err error) {
	if f.disk.bug == "commits what came later" {
		f.Frozen, err = f.disk.Disk.Freeze(ctx)
	}
	if err != nil {
		return err
	}
	return f.Frozen.Commit(ctx)
}

func TestBrokenDisksFail(t *testing.T) {
	for bug, prefix := range map[string]string{
		"overwrites dst":                "Get and Scan see",
		"includes the upper bound":      "Scan keeps",
		"lets the earlier record count": "of two staged",
		"does not revert":               "what is only staged",
		"leaves deletes out of Changes": "Changes has everything",
		"commits what came later":       "a Frozen commits",
	} {
		t.Run(bug, func(t *testing.T) {
			d := brokenDisk{memback.NewDisk(1), bug}
			wantBroken(t, diskRules(), prefix, func(r reporter, check func(*diskRun)) {
				runDisk(r, func() (state.Backend, error) { return d, nil }, check)
			})
		})
	}
}
