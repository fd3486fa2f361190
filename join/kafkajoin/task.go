package kafkajoin

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A task is one attempt to work on a partition number: it takes the transactional id, restores the state, and
// then joins and commits until it is told to finish or anything fails. It runs in one goroutine.
type task struct {
	*member
	partition int32
	id        uint64

	producer     *producer
	disk         disk // nil without a Directory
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
	keys, rows int // in the state at the last commit
}

// batchSize is how many records a task takes before it looks up from its work.
const batchSize = 512

func newTask(m *member, partition int32) *task {
	return &task{member: m, partition: partition, id: rand.Uint64()}
}

func (t *task) run(o *ownership) (err error) {
	t.board.update(func(b *board) {
		none := join.InputStats{Watermark: window.Min}
		empty := join.Stats{Left: none, Right: none, Watermark: window.Min, OutputWatermark: window.Min}
		b.partitions[t.partition] = PartitionStats{Partition: t.partition, Restoring: true, Join: empty}
	})
	began := time.Now()
	t.producer, err = newProducer(o.finishing, t.member, t.partition)
	if err != nil {
		return unlessDone(o.finishing, err)
	}
	defer t.producer.close()
	defer func() { _ = t.closeDisk() }() // what it holds is in the changelog too

	err = t.restore(o.finishing)
	if err != nil {
		err = unlessDone(o.finishing, err)
	} else {
		t.board.update(func(b *board) {
			b.totals.Restores++
			b.totals.RestoreTime += time.Since(began)
		})
		err = t.work(o.abandoned, o.finishing.Done())
	}
	// A task that was replaced without knowing sees things that look wrong, such as offsets ahead of its state.
	if err != nil && !isPassing(err) && t.producer.replaced(o.abandoned) {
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
	if err := t.restoreState(ctx); err != nil {
		return fmt.Errorf("restore from the changelog %q: %w", t.config.Changelog, err)
	}
	var err error
	t.inputMarks, err = t.startingPoints(ctx, &t.last)
	if err != nil {
		return err
	}
	sources := make([]*source, len(t.inputs))
	for i, in := range t.inputs {
		start := t.inputMarks[i]
		sources[i] = &source{
			inputTopic: in, index: i, holdsWatermark: t.holdsWatermark(in), log: t.log(in.name), want: make(chan struct{}, 1),
			next: start.Offset, committed: start.Offset, latest: start.Latest, watermark: start.Latest.Sub(in.disorder),
		}
	}
	t.merger, err = newMerger(&t.config, sources)
	return err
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
	always := make(chan struct{})
	close(always)
	for {
		took, err := t.step(ctx)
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
			began := time.Now()
			err = t.commit(ctx)
			// Commits keep to the interval, but slow ones must still leave time for work.
			commits.Reset(max(t.config.CommitInterval-time.Since(began), t.config.CommitInterval/2))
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
		if a.Err != nil {
			return s.explain(a.Err)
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

// step joins one batch of the fetched records, and returns how many it took.
func (t *task) step(ctx context.Context) (took int, err error) {
	t.ceiling = window.At(time.Now()).Add(t.config.MaxAhead)
	for ; took < batchSize; took++ {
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
	}
	return took, t.engine.flush(ctx)
}

// reject hands a record that does not count to whatever takes such records.
func (t *task) reject(ctx context.Context, record *kgo.Record, why Reject) error {
	own := *record // a handler may keep it, and should not keep the whole batch
	why.Record = &own
	if t.config.Rejects == "" && t.config.OnReject == nil {
		return fmt.Errorf("%w, and neither Config.Rejects nor OnReject is set", &why)
	}
	if t.config.Rejects != "" {
		if err := t.producer.send(ctx, why.asRecord(t.config.Rejects, int(t.batchBytes))); err != nil {
			return err
		}
	}
	if t.config.OnReject != nil {
		if err := t.config.OnReject(ctx, &why); err != nil {
			return fmt.Errorf("%s, and OnReject failed: %w", why.Error(), err)
		}
	}
	return nil
}

// publish posts the task's figures. waiting says that it could take no record.
func (t *task) publish(waiting bool) {
	stats := PartitionStats{Partition: t.partition, Join: t.engine.stats(), LastCommit: t.lastCommit}
	if i, ok := t.merger.tracker.Slowest(); ok {
		stats.HeldBy = t.inputs[i].name
	}
	t.board.update(func(b *board) {
		stats.Inputs = b.partitions[t.partition].Inputs[:0]
		for _, s := range t.merger.sources {
			stats.Inputs = append(stats.Inputs, InputStats{
				Topic: s.name, Offset: s.next, Committed: s.committed, Lag: max(s.end-s.next, 0),
				Watermark: s.watermark, Idle: s.idle, Paused: waiting && len(s.records) > 0,
			})
		}
		b.partitions[t.partition] = stats
	})
}
