package main

import (
	"context"
	"os"
	"path/filepath"

	"go.ytsaurus.tech/yt/go/ypath"

	"github.com/streamjoin/streamjoin/examples/internal/ytclient"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/state/ytstate"
)

func (c config) stateFile() string { return filepath.Join(c.stateDir, "checkpoint.db") }

// place is what messages call the backend.
func (c config) place() string {
	if c.stateDir != "" {
		return "-state " + c.stateDir
	}
	return "-yt-table " + c.ytTable + " at -yt-proxy " + c.ytProxy
}

func (j *job) openBackend(ctx context.Context) (state.Backend, error) {
	if j.stateDir != "" {
		if err := os.MkdirAll(j.stateDir, 0o777); err != nil {
			return nil, err
		}
		backend, err := boltstate.Open(j.stateFile())
		if err == nil {
			j.closers = append(j.closers, backend.Close)
		}
		return backend, err
	}
	client, err := ytclient.New(ctx, j.ytProxy)
	if err != nil {
		return nil, err
	}
	j.closers = append(j.closers, func() error { client.Stop(); return nil })
	return ytstate.Open(ctx, client, ypath.Path(j.ytTable))
}
