package kafkajoin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/state"
)

// replay gives apply the checkpoint's records between two offsets of the changelog, which it may keep. It returns the
// last mark, which is the zero mark if it reads none. The task has taken the transactional id, so no earlier owner can
// add to the changelog.
func (t *task) replay(ctx context.Context, from, to int64, apply func([]state.Record) error) (mark, error) {
	began, read := time.Now(), int64(0)
	last, err := t.readChangelog(ctx, from, to, func(batch []state.Record, records []*kgo.Record) error {
		read += int64(len(records))
		t.board.note(t.partition, func(p *posting) {
			t.board.totals.RestoredRecords += int64(len(records))
			p.RestoreLag = max(to-records[len(records)-1].Offset-2, 0) // the last offset ends a transaction
		})
		return apply(batch)
	})
	if err == nil {
		err = t.checkSlowRead(ctx, from, to, read, began)
	}
	if err != nil || last.Rewrite == nil {
		return last, err
	}
	if err := t.endRewrite(ctx, last); err != nil {
		return last, err
	}
	_, end, err := t.changelog().bounds(ctx)
	if err != nil {
		return last, err
	}
	return t.replay(ctx, to, end, apply)
}

// readChangelog calls visit with the checkpoint's records in each fetch, and all of its records.
// It returns the last mark.
func (t *task) readChangelog(ctx context.Context, from, to int64, visit func([]state.Record, []*kgo.Record) error,
) (last mark, err error) {
	unmarked := false // there is state after the last mark
	err = t.changelog().read(ctx, from, to, func(records []*kgo.Record) error {
		batch := make([]state.Record, 0, len(records))
		var marked *kgo.Record
		for _, r := range records {
			if len(r.Key) == 0 || len(r.Key) > 255 {
				return errNotChangelog
			}
			unmarked = string(r.Key) != markKey
			if !unmarked {
				marked = r
			} else if r.Key[0] != markKey[0] { // which would be a rewrite's chunk
				batch = append(batch, state.Record{Key: r.Key, Value: r.Value})
			}
		}
		// Checking a mark of each fetch refuses another join's changelog without reading all of it.
		if marked != nil {
			m, err := parseMark(marked)
			if err == nil {
				err = m.checkOwner(t)
			}
			if err != nil {
				return err
			}
			last, t.markOffset = m, marked.Offset
		}
		return visit(batch, records)
	})
	if err == nil && unmarked {
		err = errNotChangelog
	}
	return last, err
}

// loadIntoMemory reads the whole changelog.
func (t *task) loadIntoMemory(ctx context.Context) (state.Backend, mark, error) {
	start, end, err := t.changelog().bounds(ctx)
	if err != nil {
		return nil, mark{}, err
	}
	loaded := &replayed{records: map[string][]byte{}}
	last, err := t.replay(ctx, start, end, func(records []state.Record) error {
		for _, r := range records {
			if len(r.Value) == 0 {
				delete(loaded.records, string(r.Key))
			} else {
				loaded.records[string(r.Key)] = bytes.Clone(r.Value) // or it would keep its whole fetch alive
			}
		}
		return nil
	})
	return loaded, last, err
}

// replayed is the Backend that join.Restore loads a changelog's records from, once.
type replayed struct{ records map[string][]byte }

func (b *replayed) Load(_ context.Context, visit func(state.Record) error) error {
	records := b.records
	b.records = nil
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if err := visit(state.Record{Key: []byte(key), Value: records[key]}); err != nil {
			return err
		}
		delete(records, key)
	}
	return nil
}

func (*replayed) Commit(context.Context, []state.Record) error {
	return errors.New("a changelog is written only in a Kafka transaction")
}

// writeChangelog adds a checkpoint's records, the mark and the offsets to the open transaction, and commits that.
func (t *task) writeChangelog(ctx context.Context, records iter.Seq2[state.Record, error], m *mark) error {
	for r, err := range records {
		if err == nil && string(r.Key) != markKey { // the directory's own record
			err = t.sendState(ctx, r.Key, r.Value)
		}
		if err != nil {
			return err
		}
	}
	return t.commitMark(ctx, m, m.Inputs)
}

// sendState adds a record of the changelog to the open transaction.
func (t *task) sendState(ctx context.Context, key, value []byte) error {
	if len(value) == 0 {
		value = nil // a tombstone, which compaction removes together with the key
	}
	t.tally.changelogBytes += int64(len(key) + len(value))
	return t.producer.send(ctx, &kgo.Record{Topic: t.config.Changelog, Partition: t.partition, Key: key, Value: value})
}

// commitMark ends the open transaction with a mark and the group's offsets, if any are given, and commits it.
func (t *task) commitMark(ctx context.Context, m *mark, offsets []inputMark) error {
	m.Format = markFormat
	data, err := json.Marshal(m)
	if err != nil {
		return fmt.Errorf("encode the mark: %w", err)
	}
	if err := t.sendState(ctx, []byte(markKey), data); err != nil {
		return err
	}
	if err := t.producer.commit(ctx, offsets); err != nil {
		return err
	}
	// The offset is unknown if the broker took the record for a repeat. An earlier one is always safe.
	t.markOffset = max(t.markOffset, t.producer.markOffset.Load())
	t.board.alive(t.partition)
	return nil
}
