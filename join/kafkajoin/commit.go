package kafkajoin

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/state"
)

// commit makes the work since the last commit count, if there was any. The engine has no events queued.
func (t *task) commit(ctx context.Context) error {
	now := t.engine.stats()
	moved := slices.ContainsFunc(t.merger.sources, func(s *source) bool { return s.next != s.committed })
	if !moved && !t.producer.open && now.Keys == t.keys && now.Rows == t.rows {
		return nil
	}
	if err := t.placement.check(); err != nil {
		return err
	}
	inputs := slices.Clone(t.inputMarks)
	for i, s := range t.merger.sources {
		inputs[i].Offset, inputs[i].Latest = s.next, s.latest
	}
	began, next := time.Now(), t.last.next(t, inputs)
	size, err := t.writeCheckpoint(ctx, &next, began)
	if err != nil {
		t.board.update(func(b *board) { b.totals.FailedCommits++ })
		return err
	}
	for _, s := range t.merger.sources {
		s.committed = s.next
	}
	t.last, t.lastCommit, t.keys, t.rows = next, time.Now(), now.Keys, now.Rows
	t.board.update(func(b *board) {
		t.tally.addTo(&b.totals)
		b.totals.Commits++
		b.totals.CommitTime += t.lastCommit.Sub(began)
		b.totals.ChangelogBytes += size
	})
	t.tally = tally{}
	return nil
}

// writeCheckpoint commits the state to the changelog, and only then to the directory. So the directory
// may be one commit behind, which the next restore makes up, but it never holds work that Kafka aborted.
func (t *task) writeCheckpoint(ctx context.Context, next *mark, now time.Time) (size int64, err error) {
	if t.disk != nil {
		if err := t.stageBookmark(ctx, *next, now); err != nil {
			return 0, err
		}
	}
	snapshot, err := t.checkpointer.Prepare(ctx, next.commits())
	if err != nil {
		return 0, err
	}
	err = snapshot.WriteWith(ctx, func(records iter.Seq2[state.Record, error]) (err error) {
		size, err = t.writeChangelog(ctx, records, next)
		return err
	})
	return size, err
}
