package kafkajoin

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state"
)

// A rewrite is a commit that is spread over many transactions. A restore needs one when it migrates the state, as
// from memory to a disk, since that changes a record for each key.
//
// Half of such a commit could not be undone, because compaction drops the values that it replaces. So its records are
// first packed into chunks under keys of their own, which are no part of the state. One mark then decides the commit.
// After that each chunk is unpacked to the records' own keys and deleted, in one transaction. Whoever finds a rewrite
// in the last mark completes it if it was decided, and otherwise deletes its chunks.
type rewrite struct {
	From    int64  `json:"from"`  // an offset before this rewrite's chunks, and after those of any earlier one
	First   uint64 `json:"first"` // the chunks from First up to End exist
	End     uint64 `json:"end"`
	Decided bool   `json:"decided"`
}

const (
	chunkBytes       = 32 << 10  // a chunk ends with the record that takes it past this
	rewriteThreshold = 256 << 10 // less than this goes with the next ordinary commit
	rewriteStepBytes = 1 << 20   // in one transaction
)

func chunkKey(n uint64) []byte { return binary.BigEndian.AppendUint64([]byte(markKey), n) }

var errLittleChanged = errors.New("the restore has changed little")

// commitMigration commits what the restore has changed, if that is much. It comes before any work, because results
// could not wait for the last of several transactions.
func (t *task) commitMigration(ctx context.Context) error {
	if t.last.commits() == 0 {
		return nil
	}
	next := t.last.next(t, t.last.Inputs)
	err := t.writeCheckpoint(ctx, &next, func(records iter.Seq2[state.Record, error]) error {
		size := 0
		for r, err := range records {
			if err != nil {
				return err
			}
			if size += len(r.Key) + len(r.Value); size > rewriteThreshold {
				break
			}
		}
		if size <= rewriteThreshold {
			return errLittleChanged // a Snapshot that is not written leaves its changes to the next
		}
		t.logger.Info("rewriting the state in its new form", "partition", t.partition)
		return t.rewrite(ctx, records, next)
	})
	if errors.Is(err, errLittleChanged) {
		return nil
	}
	t.last = next
	return err
}

func (t *task) rewrite(ctx context.Context, records iter.Seq2[state.Record, error], next mark) error {
	_, end, err := t.changelog().bounds(ctx)
	if err != nil {
		return err
	}
	undecided, progress := t.last, &rewrite{From: end}
	undecided.Rewrite = progress
	var chunk wire.Writer
	sendChunk := func() error {
		err := t.sendState(ctx, chunkKey(progress.End), chunk.Buf)
		progress.End, chunk.Buf = progress.End+1, chunk.Buf[:0]
		return err
	}
	for r, err := range records {
		if err == nil && len(chunk.Buf) >= chunkBytes {
			if err = sendChunk(); err == nil {
				err = t.stepRewrite(ctx, &undecided)
			}
		}
		if err != nil {
			return err
		}
		if string(r.Key) != markKey { // the directory's own record
			chunk.Bytes(r.Key)
			chunk.Bytes(r.Value)
		}
	}
	if len(chunk.Buf) > 0 {
		if err := sendChunk(); err != nil {
			return err
		}
	}
	progress.Decided, next.Rewrite = true, progress
	if err := t.commitMark(ctx, &next, nil); err != nil {
		return err
	}
	return t.endRewrite(ctx, next)
}

// stepRewrite commits the open transaction if it holds enough.
func (t *task) stepRewrite(ctx context.Context, m *mark) error {
	if t.producer.bytes < rewriteStepBytes && !t.producer.due(time.Now()) {
		return nil
	}
	return t.commitMark(ctx, m, nil)
}

// endRewrite completes or undoes the rewrite in m, which is the changelog's last mark.
func (t *task) endRewrite(ctx context.Context, m mark) error {
	log, progress := t.changelog(), m.Rewrite
	start, end, err := log.bounds(ctx)
	if err != nil {
		return err
	}
	err = log.read(ctx, max(start, progress.From), end, func(records []*kgo.Record) error {
		for _, r := range records {
			if r.Value == nil || string(r.Key) != string(chunkKey(progress.First)) {
				continue
			}
			for chunk := (wire.Reader{Buf: r.Value}); progress.Decided && len(chunk.Buf) > 0; {
				key, value := chunk.Bytes(), chunk.Bytes()
				if chunk.Err != nil {
					return errNotChangelog
				}
				if err := t.sendState(ctx, key, value); err != nil {
					return err
				}
			}
			progress.First++
			if err := t.sendState(ctx, r.Key, nil); err != nil {
				return err
			}
			if err := t.stepRewrite(ctx, &m); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if progress.First != progress.End {
		return errors.New("it has lost a part of the state")
	}
	m.Rewrite = nil
	return t.commitMark(ctx, &m, nil)
}
