package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"go.ytsaurus.tech/yt/go/ypath"

	"github.com/streamjoin/streamjoin/examples/internal/ytclient"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/state/ytstate"
)

// The values of -backend.
const (
	bolt   = "bolt"
	pebble = "pebble"
)

// statePath returns where in the directory of -state a backend keeps its checkpoint.
func (c config) statePath(backend string) string {
	if backend == pebble {
		return filepath.Join(c.stateDir, "pebble")
	}
	return filepath.Join(c.stateDir, "checkpoint.db")
}

// place is what messages call the backend.
func (c config) place() string {
	if c.stateDir != "" {
		return "-state " + c.stateDir
	}
	return "-yt-table " + c.ytTable + " at -yt-proxy " + c.ytProxy
}

func (j *job) openBackend(ctx context.Context) (state.Backend, error) {
	if j.stateDir == "" {
		return j.openTable(ctx)
	}
	// With the wrong backend the job would find no checkpoint, start anew, and write over its results so far.
	for _, other := range []string{bolt, pebble} {
		if other != j.backend && statPath(j.statePath(other)) != nil {
			return nil, fmt.Errorf("-backend is %s, but the job was started with -backend %s", j.backend, other)
		}
	}
	if err := os.MkdirAll(j.stateDir, 0o777); err != nil {
		return nil, err
	}
	if j.backend == pebble {
		return j.openPebble()
	}
	return j.openBolt()
}

func (j *job) openPebble() (state.Backend, error) {
	db, err := pebblestate.Open(j.statePath(pebble), &pebblestate.Options{Memory: int64(j.memory)})
	if err != nil {
		return nil, err
	}
	j.closers = append(j.closers, db.Close)
	return db, nil
}

func (j *job) openBolt() (state.Backend, error) {
	file, err := boltstate.Open(j.statePath(bolt))
	if err != nil {
		return nil, err
	}
	j.closers = append(j.closers, file.Close)
	return file, nil
}

func (j *job) openTable(ctx context.Context) (state.Backend, error) {
	client, err := ytclient.New(ctx, j.ytProxy)
	if err != nil {
		return nil, err
	}
	j.closers = append(j.closers, func() error { client.Stop(); return nil })
	return ytstate.Open(ctx, client, ypath.Path(j.ytTable))
}
