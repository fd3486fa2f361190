//go:build release

package main

// This file takes the place of current.go when release.sh builds the command against the first release.

import (
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state/boltstate"
)

func open(path string) closingBackend {
	if *backend == "none" {
		return discard{}
	}
	*backend = "bolt"
	return must(boltstate.Open(path))
}

func prepare(c *join.Checkpointer[int64], position int64) (write func() error) {
	check(c.Commit(ctx, position))
	return func() error { return nil }
}
