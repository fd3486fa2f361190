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
	write := func(records iter.Seq2[state.Record, error]) (err error) {
		size, err = t.writeChangelog(ctx, records, next)
		return err
	}
	err = t.checkpointer.Commit(context.WithValue(ctx, shim{}, write), next.commits())
	return size, err
}

// shim lets Checkpointer.Commit write through the Kafka transaction.
type shim struct {
	state.Backend
	t *task
}

func (s shim) Load(ctx context.Context, visit func(state.Record) error) error {
	return s.Backend.Load(ctx, func(r state.Record) error {
		if string(r.Key) == markKey {
			return nil
		}
		return visit(r)
	})
}

func (s shim) Commit(ctx context.Context, records []state.Record) error {
	err := ctx.Value(shim{}).(func(iter.Seq2[state.Record, error]) error)(func(yield func(state.Record, error) bool) {
		for _, r := range records {
			if !yield(r, nil) {
				return
			}
		}
	})
	if err != nil || s.t.disk == nil {
		return err
	}
	if err := s.t.disk.Stage(ctx, slices.Clone(records)); err != nil {
		return err
	}
	frozen, err := s.t.disk.Freeze(ctx)
	if err != nil {
		return err
	}
	return frozen.Commit(ctx)
}
