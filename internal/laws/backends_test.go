// The race detector has nothing to find here, and the YTsaurus client is slow to build with it.
//go:build !race

package laws

import (
	"context"
	"errors"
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
	"github.com/streamjoin/streamjoin/state/ytstate"
)

// flaky fails a backend's commit, before or after it has happened.
type flaky struct {
	*boltstate.Backend
	fault memback.Fault
}

func (b *flaky) Commit(ctx context.Context, records []state.Record) (err error) {
	if b.fault != memback.Before {
		err = b.Backend.Commit(ctx, records)
	}
	if b.fault != memback.None {
		err = errors.Join(err, memback.ErrInjected)
	}
	return err
}

func boltPlace(t *rapid.T, path string) place {
	var b flaky
	closeFile := func() {
		if b.Backend != nil {
			must(t, b.Close()) // it writes nothing, so this is a crash
		}
	}
	t.Cleanup(func() { closeFile(); must(t, os.Remove(path)) })
	return place{func() state.Backend {
		closeFile()
		var err error
		b.Backend, err = boltstate.Open(path)
		must(t, err)
		return &b
	}, func(f memback.Fault) { b.fault = f }}
}

func ytPlace(t *rapid.T, server *ytfake.Server, path ypath.Path) place {
	return place{func() state.Backend {
		server.Inject(nil)
		b, err := ytstate.Open(ctx, server.Client, path)
		must(t, err)
		return b
	}, func(f memback.Fault) {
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
	t.Run("ytstate", func(t *testing.T) {
		server, tables := ytfake.Start(ytfake.Limits{}), 0
		defer server.Close()
		eachWindow(t, func(t *rapid.T, kind oracle.Kind) {
			tables++
			checkRestarts(t, underEachRule(t, small, kind), ytPlace(t, server, ypath.Path(fmt.Sprint("//tmp/state", tables))))
		})
	})
}
