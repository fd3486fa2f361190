package kafkajoin

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/state"
)

// A commitPoint is what a task had at its last commit.
type commitPoint struct {
	sizes  [][2]int // the keys and rows of each join
	held   int64
	counts []StageCounts
}

func (t *task) point() commitPoint {
	p := commitPoint{held: t.held(), counts: t.stageCounts()}
	for _, r := range t.runners {
		stats := r.Stats()
		p.sizes = append(p.sizes, [2]int{stats.Keys, stats.Rows})
	}
	return p
}

// commit makes the work since the last commit count, if there was any. All that has been read is joined or forwarded.
func (t *task) commit(ctx context.Context) error {
	began, now := time.Now(), t.point()
	t.nextCommit = began.Add(t.config.CommitInterval)
	status, changed := t.status()
	if err := t.announce(ctx, status, changed); err != nil {
		return err
	}
	moved := slices.ContainsFunc(t.sources, (*source).moved)
	if !moved && !t.producer.open && slices.Equal(now.sizes, t.committed.sizes) {
		t.board.note(t.partition, func(p *posting) { p.failure = nil })
		return t.checkCounts(ctx, time.Time{})
	}
	if err := t.checkCounts(ctx, t.received); err != nil {
		return err
	}
	for _, sample := range t.placements {
		if err := sample.check(); err != nil {
			return err
		}
	}
	var inputs []inputMark
	for _, s := range t.sources {
		inputs = append(inputs, s.mark())
	}
	next := t.last.next(t, inputs)
	err := t.writeCheckpoint(ctx, &next, func(records iter.Seq2[state.Record, error]) error {
		return t.writeChangelog(ctx, records, &next)
	})
	if err != nil {
		t.board.update(func(b *board) { b.totals.FailedCommits++ })
		return err
	}
	for i, s := range t.sources {
		s.committed = inputs[i]
	}
	t.last, t.lastCommit = next, time.Now()
	// Commits keep to the interval, but slow ones must still leave time for work.
	if soonest := t.lastCommit.Add(t.config.CommitInterval / 2); t.nextCommit.Before(soonest) {
		t.nextCommit = soonest
	}
	t.board.note(t.partition, func(p *posting) {
		totals := &t.board.totals
		t.tally.addTo(totals)
		totals.addStages(t.committed.counts, now.counts)
		totals.Commits++
		totals.CommitTime += t.lastCommit.Sub(began)
		p.failure = nil
	})
	t.tally, t.committed = tally{}, now
	return nil
}

// writeCheckpoint commits the state to the changelog, and only then to the directory. So the directory
// may be one commit behind, which the next restore makes up, but it never holds work that Kafka aborted.
func (t *task) writeCheckpoint(ctx context.Context, next *mark, write func(iter.Seq2[state.Record, error]) error,
) error {
	if t.disk != nil {
		if err := t.stageBookmark(ctx, *next, time.Now()); err != nil {
			return err
		}
	}
	snapshot, err := t.checkpointer.Prepare(ctx, next.commits())
	if err != nil {
		return err
	}
	return snapshot.WriteWith(ctx, write)
}
