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

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/state"
)

// replay reads the changelog between two offsets and gives apply the checkpoint's records, which it may keep.
// It returns the last mark, which is the zero mark if it reads none.
func (t *task) replay(ctx context.Context, from, to int64, apply func([]state.Record) error) (mark, error) {
	var last mark
	unmarked := false // there is state after the last mark
	err := t.log(t.config.Changelog).read(ctx, from, to, func(records []*kgo.Record) error {
		batch := make([]state.Record, 0, len(records))
		var marked *kgo.Record
		for _, r := range records {
			if len(r.Key) == 0 || len(r.Key) > 255 {
				return errNotChangelog
			}
			unmarked = string(r.Key) != markKey
			if unmarked {
				batch = append(batch, state.Record{Key: r.Key, Value: r.Value})
			} else {
				marked = r
			}
		}
		// Checking a mark of each fetch refuses another join's changelog without reading all of it.
		if marked != nil {
			m, err := parseMark(marked.Value)
			if err == nil {
				err = m.checkOwner(t)
			}
			if err != nil {
				return err
			}
			last, t.markOffset = m, marked.Offset
		}
		t.board.update(func(b *board) { b.totals.RestoredRecords += int64(len(records)) })
		return apply(batch)
	})
	if err == nil && unmarked {
		err = errNotChangelog
	}
	return last, err
}

// changelogBounds returns the offsets between which the partition's state lies. The task has taken the
// transactional id, so no earlier owner can add to them.
func (t *task) changelogBounds(ctx context.Context) (start, end int64, err error) {
	log := t.log(t.config.Changelog)
	start, err = log.offset(ctx, startOfLog)
	if err != nil {
		return 0, 0, err
	}
	end, err = log.offset(ctx, endOfLog)
	return start, end, err
}

// loadIntoMemory reads the whole changelog.
func (t *task) loadIntoMemory(ctx context.Context) (state.Backend, mark, error) {
	start, end, err := t.changelogBounds(ctx)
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

// writeChangelog adds a checkpoint's records and then the mark to the open transaction, and commits that.
func (t *task) writeChangelog(ctx context.Context, records iter.Seq2[state.Record, error], m *mark) (size int64, err error) {
	for r, err := range records {
		if err != nil {
			return 0, err
		}
		if string(r.Key) == markKey { // the directory's own record
			continue
		}
		if len(r.Value) == 0 {
			r.Value = nil // a tombstone, which compaction removes together with the key
		}
		size += int64(len(r.Key) + len(r.Value))
		record := t.producer.newRecord(t.config.Changelog, r.Key, r.Value)
		record.Partition = t.partition
		if err := t.producer.sendOwn(ctx, record); err != nil {
			return 0, err
		}
	}
	data, err := json.Marshal(m)
	if err != nil {
		return 0, fmt.Errorf("encode the mark: %w", err)
	}
	sent := &kgo.Record{Topic: t.config.Changelog, Partition: t.partition, Key: []byte(markKey), Value: data}
	size += int64(len(markKey) + len(data))
	if err := t.producer.send(ctx, sent); err != nil {
		return 0, err
	}
	if err := t.producer.commit(ctx, m.Inputs); err != nil {
		return 0, err
	}
	// The offset is unknown if the broker took the record for a repeat. An earlier one is always safe.
	t.markOffset = max(t.markOffset, sent.Offset)
	return size, nil
}
