package main

import (
	"cmp"
	"context"
	"io"
	"log"
	"runtime"
	"time"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/state/pebblestate"
)

type closingBackend interface {
	state.Backend
	io.Closer
}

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

// discard keeps nothing, so that what a commit costs is the library's own part.
type discard struct{}

func (discard) Load(context.Context, func(state.Record) error) error { return nil }
func (discard) Close() error                                         { return nil }

func (discard) Commit(_ context.Context, records []state.Record) error {
	time.Sleep(time.Second) // long enough for watchHeap to see the records
	runtime.KeepAlive(records)
	return nil
}

type pair struct{ left, right string }

// A job is an inner join of strings, restored from a backend.
type job struct {
	*join.Runner[string, string, string, pair]
	backend     closingBackend
	checkpoints *join.Checkpointer[int64]
	results     workload.Sum
}

func restore(backend closingBackend, w join.Window) *job {
	j := &job{backend: backend}
	rule := join.Inner(func(_ join.At[string], left, right string) pair { return pair{left, right} })
	switch *ruleName {
	case "left":
		rule = join.LeftOuter(func(_ join.At[string], left string, right *string) pair { return pair{left, *cmp.Or(right, &left)} })
	case "right":
		rule = join.RightOuter(func(_ join.At[string], left *string, right string) pair { return pair{*cmp.Or(left, &right), right} })
	}
	j.Runner = join.NewRunner(join.Must(join.New(w, rule, nil)), func(_ context.Context, at join.At[string], p pair) error {
		j.results.Attributed(at.Key, p.left, p.right)
		return nil
	})
	j.checkpoints = must(join.Restore(ctx, backend, new(int64), j.Runner))
	return j
}

func (j *job) commit() { check(j.checkpoints.Commit(ctx, 0)) }
func (j *job) close()  { check(j.backend.Close()) }
