//go:build !release

package main

// What the first release does not have. release.go stands in for this file there.

import (
	"log"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/state/pebblestate"
)

func open(path string) closingBackend {
	switch *backend {
	case "pebble":
		return must(pebblestate.Open(path, &pebblestate.Options{Memory: *memory << 20}))
	case "none":
		return discard{}
	case "bolt":
		return must(boltstate.Open(path))
	}
	log.Fatalf("unknown backend %q", *backend)
	return nil
}

// prepare does the part of a commit that the join must wait for, and returns the rest.
func prepare(c *join.Checkpointer[int64], position int64) (write func() error) {
	snapshot := must(c.Prepare(ctx, position))
	return func() error { return snapshot.Write(ctx) }
}
