// The race detector has nothing to find here, and Pebble and the YTsaurus client are slow to build with it.
//go:build !race

package laws

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.ytsaurus.tech/yt/go/ypath"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/internal/testutil/ytfake"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/state/ytstate"
)

// flaky fails a backend's commit, before or after it has happened.
type flaky struct {
	*boltstate.Backend
	fault memback.Fault
}

func (b *flaky) Commit(ctx context.Context, records []state.Record) error {
	return failing(b.fault, func() error { return b.Backend.Commit(ctx, records) })
}

func boltPlace(t *rapid.T, path string) place {
	var b flaky
	closeFile := func() {
		if b.Backend != nil {
			must(t, b.Close()) // it writes nothing, so this is a crash
		}
	}
	t.Cleanup(func() { closeFile(); must(t, os.Remove(path)) })
	return place{open: func() state.Backend {
		closeFile()
		var err error
		b.Backend, err = boltstate.Open(path)
		must(t, err)
		return &b
	}, fail: func(f memback.Fault) { b.fault = f }}
}

// A flakyDisk is a Pebble database with a cache of a few keys, whose commits fail on demand.
type flakyDisk struct {
	*pebblestate.DB
	cache int
	fault memback.Fault
}

func (d *flakyDisk) CacheBytes() int { return d.cache }

func (d *flakyDisk) Freeze(ctx context.Context) (state.Frozen, error) {
	frozen, err := d.DB.Freeze(ctx)
	return flakyFrozen{frozen, d.fault}, err
}

type flakyFrozen struct {
	state.Frozen
	fault memback.Fault
}

func (f flakyFrozen) Commit(ctx context.Context) error {
	return failing(f.fault, func() error { return f.Frozen.Commit(ctx) })
}

func pebblePlace(t *rapid.T, dir string) place {
	d := flakyDisk{cache: drawCache(t)}
	closeDB := func() {
		if d.DB != nil {
			must(t, d.Close()) // it commits nothing, so this is a crash
		}
	}
	t.Cleanup(func() { closeDB(); must(t, os.RemoveAll(dir)) })
	return place{open: func() state.Backend {
		closeDB()
		var err error
		d.DB, err = pebblestate.Open(dir, nil)
		must(t, err)
		return &d
	}, fail: func(f memback.Fault) { d.fault = f }}
}

func ytPlace(t *rapid.T, server *ytfake.Server, path ypath.Path) place {
	return place{open: func() state.Backend {
		server.Inject(nil)
		b, err := ytstate.Open(ctx, server.Client, path)
		must(t, err)
		return b
	}, fail: func(f memback.Fault) {
		fault := map[memback.Fault]ytfake.Fault{memback.Before: ytfake.Refuse, memback.After: ytfake.LoseReply}[f]
		server.FailNext("commit_transaction", fault)
	}}
}

func TestRestartsOnRealBackends(t *testing.T) {
	fewerChecks(t, 20)
	t.Run("boltstate", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "state")
		eachWindow(t, func(t *rapid.T, kind oracle.Kind) {
			checkRestarts(t, underEachRule(t, small, kind), boltPlace(t, path))
		})
	})
	t.Run("pebblestate", func(t *testing.T) {
		dir, databases := t.TempDir(), 0
		rapid.Check(t, func(t *rapid.T) {
			for _, scenarios := range []generator{small, oracle.HotKeys} {
				kind := rapid.SampledFrom(kinds).Draw(t, "window")
				checkRestarts(t, affordable(t, underEachRule(t, scenarios, kind)), pebblePlace(t, filepath.Join(dir, fmt.Sprint(databases))))
				databases++
			}
			kind := rapid.SampledFrom([]oracle.Kind{oracle.Interval, oracle.Tumbling}).Draw(t, "window with loose rows")
			checkRestarts(t, underEachRule(t, manyKeys, kind), pebblePlace(t, filepath.Join(dir, "loose")))
		})
	})
	t.Run("ytstate", func(t *testing.T) {
		server, tables := ytfake.Start(ytfake.Limits{}), 0
		defer server.Close()
		eachWindow(t, func(t *rapid.T, kind oracle.Kind) {
			tables++
			checkRestarts(t, underEachRule(t, small, kind), ytPlace(t, server, ypath.Path(fmt.Sprint("//tmp/state", tables))))
		})
	})
}
