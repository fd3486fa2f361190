package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"go.ytsaurus.tech/yt/go/ypath"

	"github.com/streamjoin/streamjoin/examples/internal/ytclient"
	"github.com/streamjoin/streamjoin/examples/waitclick/internal/input"
	"github.com/streamjoin/streamjoin/examples/waitclick/internal/output"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/state/ytstate"
)

// A position is what the job commits along with the join's state: how far it has read and written.
//
// The Runner makes the same results in the same order after a restart. So a job that cuts its outputs back
// to their marks, and reads on from here, writes the very bytes that it would have without the crash.
type position struct {
	Wait     time.Duration    `yson:"wait"`
	Delay    time.Duration    `yson:"delay"`
	Inputs   [2]inputPosition `yson:"inputs"` // by side
	Out      output.Mark      `yson:"out"`
	Rejected output.Mark      `yson:"rejected"`
	Results  int64            `yson:"results"`
	Clicked  int64            `yson:"clicked"`
}

type inputPosition struct {
	At       input.Position           `yson:"at"`
	Verdicts [join.Overflow + 1]int64 `yson:"verdicts"`
	Partial  int64                    `yson:"partial"`
}

func (p *position) finished() bool { return p.Inputs[hits].At.End && p.Inputs[actions].At.End }

func (p *position) rows() int64 { return p.Inputs[hits].At.Rows + p.Inputs[actions].At.Rows }

// commit makes all that the job has done so far final.
func (j *job) commit(ctx context.Context) (err error) {
	if j.checkpointer == nil {
		return j.flush()
	}
	if j.pos.Inputs != j.committed.Inputs {
		// The outputs reach the disk first, so that no checkpoint names bytes that a power cut could take.
		if j.pos.Out, err = j.out.Sync(); err != nil {
			return err
		}
		if j.pos.Rejected, err = j.rejected.Sync(); err != nil {
			return err
		}
		if err := j.checkpointer.Commit(ctx, j.pos); err != nil {
			return err
		}
		j.committed = j.pos
	}
	j.commitDue = time.After(j.interval) // from now, so that slow commits leave time to join
	return nil
}

// restore loads the last commit, if there is one, into the Runner and j.pos.
func (j *job) restore(ctx context.Context) error {
	if !j.checkpointed() {
		return nil
	}
	backend, err := j.openBackend(ctx)
	if err == nil {
		j.pos = position{Wait: j.wait, Delay: j.delay}
		j.checkpointer, err = join.Restore(ctx, backend, &j.pos, j.runner)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", j.place(), err)
	}
	j.committed, j.commitDue = j.pos, time.After(j.interval)
	return nil
}

// resume moves the inputs to the restored position, if there is one.
func (j *job) resume() error {
	if j.pos.Inputs == [2]inputPosition{} {
		return nil
	}
	if err := j.checkAndSkip(); err != nil {
		return fmt.Errorf("%w (no output was changed; to start anew, remove %s or name another)", err, j.place())
	}
	if j.pos.finished() {
		fmt.Fprintln(j.std.err, "This job has already finished.")
	} else {
		fmt.Fprintf(j.std.err, "Resuming after %d rows.\n", j.pos.rows())
	}
	return nil
}

// checkAndSkip refuses whatever would make the outputs a mix of two jobs.
func (j *job) checkAndSkip() error {
	if j.wait != j.pos.Wait {
		return fmt.Errorf("-wait is %v, but the job was started with %v", j.wait, j.pos.Wait)
	}
	if j.delay != j.pos.Delay {
		return fmt.Errorf("-delay is %v, but the job was started with %v", j.delay, j.pos.Delay)
	}
	if err := j.out.Check(j.pos.Out, j.pos.finished()); err != nil {
		return fmt.Errorf("-out: %w", err)
	}
	if err := j.rejected.Check(j.pos.Rejected, j.pos.finished()); err != nil {
		return fmt.Errorf("-rejected: %w", err)
	}
	for side, s := range j.sources {
		if err := s.reader.Resume(j.pos.Inputs[side].At); err != nil {
			return fmt.Errorf("%s: %w", s.flag, err)
		}
	}
	return nil
}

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
	return fmt.Sprintf("-yt-table %s at -yt-proxy %s (-yt-discovery=%t)", c.ytTable, c.ytProxy, c.ytDiscovery)
}

func (j *job) openBackend(ctx context.Context) (state.Backend, error) {
	if j.stateDir == "" {
		client, err := ytclient.New(j.ytProxy, j.ytDiscovery)
		if err != nil {
			return nil, err
		}
		j.closers = append(j.closers, func() error { client.Stop(); return nil })
		return ytstate.Open(ctx, client, ypath.Path(j.ytTable))
	}
	// With the wrong backend the job would find no checkpoint, start anew, and write over its results so far.
	for _, other := range []string{bolt, pebble} {
		if other != j.backend && statPath(j.statePath(other)) != nil {
			return nil, fmt.Errorf("-backend is %s, but the job was started with -backend %s", j.backend, other)
		}
	}
	var backend state.Backend
	err := os.MkdirAll(j.stateDir, 0o777)
	if err == nil && j.backend == pebble {
		backend, err = pebblestate.Open(j.statePath(pebble), &pebblestate.Options{Memory: int64(j.memory)})
	} else if err == nil {
		backend, err = boltstate.Open(j.statePath(bolt))
	}
	if err == nil {
		j.closers = append(j.closers, backend.(io.Closer).Close)
	}
	return backend, err
}
