package kafkajoin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamjoin/streamjoin/internal/stage"
)

// A Worker runs its share of a pipeline as one member of a consumer group. Get one from [New] or [NewPipeline].
type Worker struct {
	config Config
	sinks  []Outlet
	plan   pipeline // it is only read, and never run
	shape  stage.Shape
	inputs []*inputTopic

	logger          *slog.Logger
	patience        time.Duration // usualPatience, except in tests
	groupPartitions atomic.Int32  // the tasks of all Workers together, once Run knows
	ahead           atomic.Int64  // the bytes that its tasks have read ahead: see pace.go
	started         atomic.Bool
	board           board
}

// Run checks the topics, joins the group, and works until ctx is cancelled. It then commits, leaves the group and
// returns nil, within about 15 seconds even if the brokers do not answer. It can be called once.
//
// Once it has started, Run outlives failures of brokers and of other Workers, which it logs and counts. It returns
// an error for what would only fail again: a refused setup, a missing permission, a record that nothing takes, or an
// error or a panic in a rule, an Encoder or a handler. Nothing is lost then: the next run goes on from the last
// commit.
func (w *Worker) Run(ctx context.Context) error {
	if w == nil || w.shape == nil {
		return errors.New("kafkajoin: the Worker is not from New")
	}
	if w.started.Swap(true) {
		return errors.New("kafkajoin: Run was called twice on one Worker")
	}
	w.board.update(func(b *board) {
		b.stopped, b.outside, b.contact, b.silence = nil, errJoining, time.Now(), errNoAnswer
	})
	reporting, cancel := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() { w.report(reporting) })
	err := w.run(ctx)
	cancel()
	reporter.Wait()
	w.board.update(func(b *board) { b.stopped = cmp.Or(err, errNotRunning) })
	if err != nil {
		return fmt.Errorf("kafkajoin: %w", err)
	}
	return nil
}

func (w *Worker) run(ctx context.Context) error {
	c, err := connect(ctx, w)
	if err != nil {
		return err
	}
	defer c.close()
	if err := c.inspect(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	return runMember(ctx, c)
}
