package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// This file guards against deletes that were never read. Compaction first drops a deleted key's values, and
// delete.retention.ms later its tombstone. Whoever has read a value and comes back after that keeps it for ever.

// outlives reports whether a tombstone written after since may be gone from a topic. It allows for clocks that differ.
func (s topicSettings) outlives(since time.Time) bool {
	return s.mayCompact() && time.Since(since) > s.tombstoneLife()/10*9
}

var errCompacted = errors.New("compaction has dropped records")

// mayLackDeletes reports whether a tombstone may be gone from between two offsets, all of which were written after
// since. That takes both time and a record that is missing.
func (t *task) mayLackDeletes(ctx context.Context, log *partitionLog, from, to int64, since time.Time) (bool, error) {
	if !t.settings[log.topic].outlives(since) {
		return false, nil
	}
	log.everything = true
	next := from
	err := log.read(ctx, from, to, func(records []*kgo.Record) error {
		for _, r := range records {
			if r.Offset != next {
				return errCompacted
			}
			next++
		}
		return nil
	})
	if errors.Is(err, errCompacted) {
		return true, nil
	}
	return next < to, err
}

// checkTable refuses to go on in a table's partition if the state may hold a row whose delete is gone.
func (t *task) checkTable(ctx context.Context, log *partitionLog, from, to int64, since time.Time) error {
	lacks, err := t.mayLackDeletes(ctx, log, from, to, since)
	if err != nil || !lacks {
		return err
	}
	return fmt.Errorf("the table %q was last read to its end at %s and has been compacted since, with "+
		"delete.retention.ms=%d, so deletes may be gone that the join has not seen: reprocess under a new group",
		log.topic, since.Format(time.RFC3339), t.settings[log.topic].tombstoneLife().Milliseconds())
}

// checkSlowRead fails if reading the changelog took so long, and compaction has dropped any of the n records that it
// gave. If none is gone, no value that was read has lost its tombstone. Nobody writes to the partition meanwhile, so
// compaction soon has no more to do, and a later attempt succeeds however long it takes.
func (t *task) checkSlowRead(ctx context.Context, from, to, n int64, began time.Time) error {
	if !t.settings[t.config.Changelog].outlives(began) {
		return nil
	}
	err := t.changelog().read(ctx, from, to, func(records []*kgo.Record) error {
		n -= int64(len(records))
		t.board.alive(t.partition)
		return nil
	})
	if err == nil && n != 0 {
		return passingError{fmt.Errorf("%w during a restore that outlasted delete.retention.ms", errCompacted)}
	}
	return err
}
