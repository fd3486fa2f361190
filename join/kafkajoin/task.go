package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// A task is one attempt to work on a partition number: it takes the transactional id, restores the state, and
// then joins and commits until it is told to finish or anything fails. It runs in one goroutine.
type task struct {
	*member
	*ownership
	id uint64

	producer     *producer
	disk         disk // nil without a Directory
	rebuilt      bool // the task has built the store from nothing
	engine       engine
	checkpointer *join.Checkpointer[int64] // its position is the number of the commit
	merger       *merger
	arrivals     chan arrival
	ceiling      window.Time // an event after it is in the future

	last       mark  // of the last commit
	markOffset int64 // in the changelog, at or before that mark
	lastCommit time.Time
	inputMarks []inputMark
	tally      tally
	hot        bool         // the records of the last batch were slow to join
	keys, rows int          // in the state at the last commit
	inputStats []InputStats // room for publish
}

const (
	// batchSize is how many records a task takes before it looks up from its work.
	batchSize = 512
	// strideSize is how many of them it gives the join at once, and so between two chances to commit.
	strideSize = 64
)

func newTask(m *member, o *ownership) *task { return &task{member: m, ownership: o, id: rand.Uint64()} }

func (t *task) run() (err error) {
	t.board.post(restoring(t.partition), false)
	t.producer, err = newProducer(t.finishing, t.member, t.partition)
	if err != nil {
		return unlessDone(t.finishing, err)
	}
	defer t.producer.close()
	defer func() { _ = t.closeDisk() }() // what it holds is in the changelog too

	err = guard(func() error {
		if err := t.restore(t.finishing); err != nil {
			return unlessDone(t.finishing, err)
		}
		return t.work(t.abandoned, t.finishing.Done())
	})
	switch {
	case err == nil || isPassing(err):
	case errors.Is(err, state.ErrCorrupt) && t.damage == nil && (!t.rebuilt || !t.lastCommit.IsZero()):
		t.damage = err
		return passingError{err}
	case t.producer.replaced(t.abandoned):
		// A task that was replaced without knowing sees things that look wrong, such as offsets ahead of its state.
		return passingError{fmt.Errorf("another Worker has taken over: %w", err)}
	}
	return err
}

// unlessDone drops an error that came of cancelling ctx.
func unlessDone(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (t *task) restore(ctx context.Context) error {
	began := time.Now()
	t.logger.Info("restoring", "partition", t.partition)
	if err := t.postLag(ctx); err != nil {
		return err
	}
	if err := t.restoreState(ctx); err != nil {
		return fmt.Errorf("restore from the changelog %q: %w", t.config.Changelog, err)
	}
	var err error
	t.inputMarks, err = t.startingPoints(ctx, &t.last)
	if err != nil {
		return err
	}
	if err := t.commitMigration(ctx); err != nil {
		return fmt.Errorf("rewrite the changelog %q: %w", t.config.Changelog, err)
	}
	sources := make([]*source, len(t.inputs))
	for i, in := range t.inputs {
		start := t.inputMarks[i]
		sources[i] = &source{
			inputTopic: in, index: i, holdsWatermark: t.holdsWatermark(in), log: t.log(in.name),
			want: make(chan struct{}, 1), next: start.Offset, committed: start.Offset,
			latest: start.Latest, watermark: start.Latest.Sub(in.disorder),
		}
		if t.last.commits() > 0 {
			t.noteSkipped(t.last.Inputs[i], start)
			sources[i].committed = t.last.Inputs[i].Offset
		}
	}
	if t.merger, err = newMerger(&t.config, sources); err != nil {
		return err
	}
	took := time.Since(began)
	t.board.update(func(b *board) {
		b.totals.Restores++
		b.totals.RestoreTime += took
	})
	t.logger.Info("restored", "partition", t.partition, "keys", t.keys, "took", took.Round(time.Millisecond))
	return nil
}

// postLag shows how far behind the partition is while it restores.
func (t *task) postLag(ctx context.Context) error {
	group, err := t.groupOffsets(ctx)
	stats := restoring(t.partition)
	for _, in := range t.inputs {
		at := group[in.name].offset
		stats.Inputs = append(stats.Inputs,
			InputStats{Topic: in.name, Offset: at, Committed: at, Watermark: window.Min})
	}
	t.board.post(stats, false)
	return brokerError(err, "read the offsets of the group %q", t.config.Group)
}

func (t *task) restoreState(ctx context.Context) error {
	load := t.loadIntoMemory
	if t.config.Dir.path != "" {
		load = t.loadOntoDisk
	}
	backend, last, err := load(ctx)
	if err != nil {
		return err
	}
	t.last, t.engine = last, t.newEngine(t)
	var commit int64
	t.checkpointer, err = join.Restore(ctx, backend, &commit, t.engine.part())
	if err != nil {
		return err
	}
	if commit != last.commits() {
		return fmt.Errorf("it ends with commit %d, but holds the state of commit %d", last.commits(), commit)
	}
	restored := t.engine.stats()
	t.keys, t.rows = restored.Keys, restored.Rows
	return nil
}

// work joins and commits until finish is closed, and then commits once more.
func (t *task) work(ctx context.Context, finish <-chan struct{}) error {
	stop, err := t.startSources(ctx)
	defer stop()
	if err != nil {
		return err
	}
	// This tells the engine the watermark, and closes what a shorter window than before has made due.
	if err := t.engine.flush(ctx); err != nil {
		return err
	}
	commits, checks := time.NewTimer(t.config.CommitInterval), time.NewTicker(t.merger.checkInterval())
	defer commits.Stop()
	defer checks.Stop()
	t.merger.checkEmpty(ctx, 0)
	commit := func() error {
		began := time.Now()
		err := t.commit(ctx)
		// Commits keep to the interval, but slow ones must still leave time for work.
		commits.Reset(max(t.config.CommitInterval-time.Since(began), t.config.CommitInterval/2))
		return err
	}
	queries := make(chan query)
	t.board.note(t.partition, func(p *posting) { p.queries = queries })
	always := make(chan struct{})
	close(always)
	for {
		took, err := t.step(ctx)
		if err == nil && t.producer.due(time.Now()) {
			err = commit()
		}
		if err != nil {
			return err
		}
		t.publish(took == 0)
		var goOn <-chan struct{}
		if took > 0 {
			goOn = always
		}
		select {
		case <-goOn:
		case a := <-t.arrivals:
			err = t.receive(ctx, a)
		case <-checks.C:
			t.merger.checkEmpty(ctx, t.merger.checkInterval())
		case <-commits.C:
			err = commit()
		case q := <-queries:
			q(ctx, t)
		case <-finish:
			if ctx.Err() != nil {
				return nil
			}
			return t.commit(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// startSources starts to fetch. stop must be called even after an error.
func (t *task) startSources(ctx context.Context) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	var polls sync.WaitGroup
	t.arrivals = make(chan arrival, len(t.merger.sources))
	stop = func() {
		cancel()
		polls.Wait()
	}
	for _, s := range t.merger.sources {
		if err := s.open(t); err != nil {
			return stop, err
		}
		polls.Add(1)
		go func() {
			defer polls.Done()
			defer s.consumer.close()
			s.poll(ctx, t.arrivals)
		}()
		s.ask()
	}
	return stop, nil
}

// receive takes in an arrival, and any others that are waiting.
func (t *task) receive(ctx context.Context, a arrival) error {
	for {
		s := a.source
		if err := s.check(a); err != nil {
			return err
		}
		s.records, s.asked = a.Records, false
		s.stable, s.end, s.heard = max(s.stable, a.LastStableOffset), max(s.end, a.HighWatermark), time.Now()
		t.merger.wake(s)
		if len(t.arrivals) == 0 {
			t.merger.recheckIdle(ctx)
			return nil
		}
		a = <-t.arrivals
	}
}

// step joins one batch of the fetched records, and returns how many it took. It ends early if the transaction is due.
func (t *task) step(ctx context.Context) (took int, err error) {
	t.ceiling = window.At(time.Now()).Add(t.config.MaxAhead)
	// One record of a hot key may give thousands of results. If a stride of them has made the last task's transaction
	// time out, this task gets past them, because it can make its first commit after any record.
	stride := strideSize
	if t.lastCommit.IsZero() || t.hot {
		stride = 1
	}
	began := time.Now()
	for took < batchSize {
		s := t.merger.pick()
		if s == nil {
			break
		}
		r := s.records[0]
		s.records = s.records[1:]
		s.next = max(s.next, r.Offset+1) // a probe may have passed a marker already
		if !r.Attrs.IsControl() {
			if err := t.engine.take(ctx, s, r); err != nil {
				return took, err
			}
		}
		s.ask()
		if took++; took%stride == 0 {
			if err := t.engine.flush(ctx); err != nil {
				return took, err
			}
			if now := time.Now(); t.producer.due(now) || now.Sub(began) > time.Second {
				break
			}
		}
	}
	err = t.engine.flush(ctx)
	if took > 0 {
		t.hot = time.Since(began) > time.Duration(took)*time.Millisecond
	}
	return took, err
}

// publish posts the task's figures. waiting says that it could take no record.
func (t *task) publish(waiting bool) {
	stats := PartitionStats{Partition: t.partition, Join: t.engine.stats(), LastCommit: t.lastCommit}
	if i, ok := t.merger.tracker.Slowest(); ok {
		stats.HeldBy = t.inputs[i].name
	}
	t.inputStats = t.inputStats[:0]
	for _, s := range t.merger.sources {
		t.inputStats = append(t.inputStats, InputStats{
			Topic: s.name, Offset: s.next, Committed: s.committed, Lag: max(s.end-s.next, 0),
			Watermark: s.watermark, Idle: s.idle, Paused: waiting && len(s.records) > 0,
		})
	}
	stats.Inputs = t.inputStats
	t.board.post(stats, waiting)
}
