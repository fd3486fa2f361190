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
		t.board.note(t.partition, func(p *posting) { p.failure = nil })
		return nil
	}
	if err := t.placement.check(); err != nil {
		return err
	}
	inputs := slices.Clone(t.inputMarks)
	for i, s := range t.merger.sources {
		inputs[i].Offset, inputs[i].Latest = s.next, s.latest
		if s.caughtUp() {
			inputs[i].CaughtUp = s.heard
		}
	}
	began, next := time.Now(), t.last.next(t, inputs)
	err := t.writeCheckpoint(ctx, &next, func(records iter.Seq2[state.Record, error]) error {
		return t.writeChangelog(ctx, records, &next)
	})
	if err != nil {
		t.board.update(func(b *board) { b.totals.FailedCommits++ })
		return err
	}
	for _, s := range t.merger.sources {
		s.committed = s.next
	}
	t.last, t.inputMarks, t.lastCommit, t.keys, t.rows = next, inputs, time.Now(), now.Keys, now.Rows
	t.board.note(t.partition, func(p *posting) {
		totals := &t.board.totals
		t.tally.addTo(totals)
		totals.Commits++
		totals.CommitTime += t.lastCommit.Sub(began)
		p.failure = nil
	})
	t.tally = tally{}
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
