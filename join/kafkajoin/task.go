package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// A task is one attempt to do a group's work under one number. It takes the transactional id, restores the state, and
// then joins and commits until it is told to finish or anything fails. It runs every join of the pipeline, for the keys
// that the number owns, and reads the inputs' partitions whose numbers leave that as their remainder.
// It runs in one goroutine, and has others only for requests.
type task struct {
	*member
	*ownership
	id     uint64
	layout layout
	counts map[string]int32 // of the inputs' partitions

	producer     *producer
	disk         disk                      // nil without a Directory
	rebuilt      bool                      // the task has built the store from nothing
	checkpointer *join.Checkpointer[int64] // its position is the number of the commit

	pipeline
	sources      []*source
	inputSources []*source // all but forwarded
	forwarded    *source   // nil if there is no other task to hear from
	fetcher
	pace
	gate

	statuses    []status      // by task; nil if forwarded is
	frames      []wire.Writer // by task, what is still to be sent to it
	forwardedIn int64         // as in status
	entry       wire.Writer   // scratch

	decoded  []decoded
	current  *kgo.Record // that of the event in progress, if it has one
	relayed  kgo.Record  // room for current
	selected bool        // an edge has taken current
	stride   int         // how many records it gathers next
	strict   bool        // a verdict can depend on each step of the watermark, so the stride stays at 1

	last                   mark  // of the last commit
	markOffset             int64 // in the changelog, at or before that mark
	committed              commitPoint
	lastCommit, nextCommit time.Time
	tally                  tally
	posting                PartitionStats // room for publish
}

func newTask(m *member, o *ownership) *task {
	counts, _ := m.partitionCounts(o.finishing, time.Time{}) // any answer will do, so it asks no broker
	return &task{member: m, ownership: o, id: rand.Uint64(), layout: m.newLayout(), counts: counts, stride: 1}
}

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
		return t.work(t.abandoned)
	})
	switch {
	case errors.Is(err, errFinished):
		return nil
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
	points, err := t.startingPoints(ctx, &t.last)
	if err != nil {
		return err
	}
	t.openSources(points)
	if err := t.commitMigration(ctx); err != nil {
		return fmt.Errorf("rewrite the changelog %q: %w", t.config.Changelog, err)
	}
	took := time.Since(began)
	t.board.update(func(b *board) {
		b.totals.Restores++
		b.totals.RestoreTime += took
	})
	t.logger.Info("restored", "partition", t.partition, "held", t.committed.held, "took", took.Round(time.Millisecond))
	return nil
}

// postLag shows how far behind the partition is while it restores.
func (t *task) postLag(ctx context.Context) error {
	group, err := t.groupOffsets(ctx)
	stats := restoring(t.partition)
	for _, p := range t.assigned() {
		at := group[p].offset
		stats.Inputs = append(stats.Inputs,
			InputStats{Topic: p.topic, Partition: p.partition, Offset: at, Committed: at, Watermark: window.Min})
	}
	t.board.post(stats, false)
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
	if t.last = last; last.commits() > 0 {
		t.layout.Origin = last.Origin
	}
	if err := t.connect(); err != nil {
		return err
	}
	var parts []join.Part
	for i, s := range t.graph.Stages {
		parts = append(parts, join.Named(s.Name, t.runners[i]))
	}
	var commit int64
	t.checkpointer, err = join.Restore(ctx, backend, &commit, parts...)
	if err != nil {
		return err
	}
	if commit != last.commits() {
		return fmt.Errorf("it ends with commit %d, but holds the state of commit %d", last.commits(), commit)
	}
	t.committed = t.point()
	return nil
}

// openSources readies the task to read from the starting points, with the statuses of the last commit.
func (t *task) openSources(points []inputMark) {
	t.longestWait = 500 * time.Millisecond
	for _, start := range points {
		s := newSource(t.topicNamed(start.Topic), start)
		s.maxBytes = int32(min(max(fetchBytes/len(points), leastFetch), fetchBytes/2))
		t.sources = append(t.sources, s)
		t.noteSkipped(s)
		if s.inputTopic == t.forwarding {
			t.forwarded, s.maxBytes = s, mostFetch
			continue
		}
		t.inputSources = append(t.inputSources, s)
		for _, i := range s.readers {
			t.readers[i].sources = append(t.readers[i].sources, s)
			s.slots = append(s.slots, newSlots(t.readers[i]))
		}
		if s.IdleAfter > 0 {
			t.longestWait = min(t.longestWait, max(s.IdleAfter/4, 10*time.Millisecond))
		}
	}
	t.gated = slices.ContainsFunc(t.inputs, func(in *inputTopic) bool { return in.gates })
	if t.forwarded != nil {
		t.frames, t.statuses = make([]wire.Writer, t.partitions), slices.Repeat([]status{noStatus()}, int(t.partitions))
		copy(t.statuses, t.last.Statuses)
		t.forwardedIn = t.statuses[t.partition].ForwardedIn
		t.promise(t.statuses[t.partition].Edges)
	}
}

// work joins and commits until the task is told to finish, and then commits once more.
func (t *task) work(ctx context.Context) error {
	defer t.startFetching(ctx)()
	defer func() { t.ahead.Add(-t.posted) }()
	mailbox := &t.mailboxes[t.partition]
	defer mailbox.hint.Store(nil)
	t.nextCommit = time.Now().Add(t.config.CommitInterval)
	timer := time.NewTimer(0)
	defer timer.Stop()
	queries := make(chan query)
	t.board.note(t.partition, func(p *posting) { p.queries = queries })
	always := make(chan struct{})
	close(always)
	for {
		took, err := t.step(ctx)
		t.fetch(took == 0)
		if now := time.Now(); err == nil && (!now.Before(t.nextCommit) || t.enough() || took == 0 && t.hurried()) {
			err = t.commit(ctx)
		}
		if err != nil {
			return err
		}
		t.publish(took == 0)
		t.giveHint()
		goOn := always
		if took == 0 {
			if goOn = nil; t.full {
				goOn = mailbox.wake
			}
			timer.Reset(min(time.Until(t.nextCommit), watchInterval))
		}
		select {
		case <-goOn:
		case <-timer.C:
		case reply := <-t.replies:
			err = reply()
		case q := <-queries:
			q(ctx, t)
		case <-t.finishing.Done():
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
