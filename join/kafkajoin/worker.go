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

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A Worker runs its share of a join as one member of a consumer group. Get one from [New].
type Worker struct {
	config Config
	inputs []inputTopic
	output string
	info   join.Info
	joins  []any // each *join.Join that it runs
	// waitsForTime says that a key can give a result when the watermark moves, and not only when a partner comes.
	waitsForTime bool

	newEngine func(*task) engine
	placement *placement

	logger          *slog.Logger
	patience        time.Duration // usualPatience, except in tests
	groupPartitions atomic.Int32  // of all Workers together, once Run knows
	started         atomic.Bool
	board           board
}

// New returns the Worker that runs j from the left and right inputs to the output, or an error that names the
// setting at fault. It does not talk to Kafka. The join's functions are called from several goroutines at once.
func New[L, R any, K comparable, Out any](j *join.Join[L, R, K, Out], left Input[K, L], right Input[K, R],
	output Output[K, Out], config Config,
) (*Worker, error) {
	switch {
	case j == nil || j.Info().Window == nil:
		return nil, errors.New("kafkajoin: the Join is not from join.New")
	case left.decode == nil || right.decode == nil || output.encode == nil:
		return nil, errors.New("kafkajoin: an input's Decoder or the output's Encoder is nil")
	}
	w := &Worker{config: config, output: output.topic, info: j.Info(), joins: []any{j}, patience: usualPatience}
	w.logger = cmp.Or(config.Logger, slog.Default()).With("group", config.Group)
	w.board = board{partitions: map[int32]*posting{}, ends: map[topicPartition]int64{}, stopped: errNotRunning}
	if err := w.settle(left.inputSettings, right.inputSettings); err != nil {
		return nil, fmt.Errorf("kafkajoin: %w", err)
	}
	if err := j.CheckTypes(); err != nil {
		return nil, fmt.Errorf("kafkajoin: %w", err)
	}
	shape := w.info.Window.Shape()
	w.waitsForTime = w.info.Rule != "inner" && w.info.Rule != "semi" ||
		shape != window.Relative && shape != window.Buckets
	for i, in := range w.inputs {
		w.inputs[i].table = shape == window.Versions && in.feeds[window.Right]
	}
	w.placement = newPlacement(w.inputs)
	w.newEngine = func(t *task) engine { return newTypedEngine(t, j, left.decode, right.decode, output) }
	return w, nil
}

func (w *Worker) settle(left, right inputSettings) (err error) {
	if err := w.config.settle(); err != nil {
		return err
	}
	w.inputs, err = inputTopics(left, right, w.config.Disorder)
	if err != nil {
		return err
	}
	return checkTopicNames(w.inputs, w.output, &w.config)
}

// Run checks the topics, joins the group, and works until ctx is cancelled. It then commits, leaves the group and
// returns nil, within about 15 seconds even if the brokers do not answer. It can be called once.
//
// Once it has started, Run outlives failures of brokers and of other Workers, which it logs and counts. It returns
// an error for what would only fail again: a refused setup, a missing permission, a record that nothing takes, or an
// error or a panic in a rule, an Encoder or a handler. Nothing is lost then: the next run goes on from the last
// commit.
func (w *Worker) Run(ctx context.Context) error {
	if w == nil || w.newEngine == nil {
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

func (w *Worker) inputNames() []string {
	names := make([]string, len(w.inputs))
	for i, in := range w.inputs {
		names[i] = in.name
	}
	return names
}

// holdsWatermark reports whether the join's watermark waits for a topic.
func (w *Worker) holdsWatermark(in inputTopic) bool {
	return in.feeds[window.Left] || !w.info.Options.FollowStream
}
