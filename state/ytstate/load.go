package ytstate

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"

	"go.ytsaurus.tech/yt/go/yt"

	"github.com/streamjoin/streamjoin/state"
)

// Load implements [state.Backend]. It first claims the table, which fences off every earlier writer,
// and finishes or clears away the commit that one of them may have left half done.
// A backend from [OpenReadOnly] does neither.
func (b *Backend) Load(ctx context.Context, visit func(state.Record) error) error {
	load := b.claimAndLoad
	if b.readOnly {
		load = b.loadSnapshot
	}
	var visitErr error // is returned as it is
	err := load(ctx, func(r state.Record) error {
		visitErr = visit(r)
		return visitErr
	})
	if visitErr != nil {
		return visitErr
	}
	return b.wrap("load", err)
}

func (b *Backend) claimAndLoad(ctx context.Context, visit func(state.Record) error) error {
	b.writer, b.loaded, b.parts = rand.Text(), false, map[string]int{}
	if err := b.claim(ctx); err != nil {
		return err
	}
	end, err := b.assemble(b.scan(ctx, nil), visit)
	if err == nil && end.Area != headArea {
		err = corrupt("row %d of the log %q is left over", end.Part, end.Key)
	}
	if errors.Is(err, ErrCorrupt) {
		return b.explainDamage(ctx, err)
	}
	if err != nil {
		return err
	}
	// Whoever changed a row between two pages of the scan has claimed the table first, which the head shows.
	_, err = b.decodeOwnHead(&end)
	b.loaded = err == nil
	return err
}

// explainDamage returns ErrFenced if a rival's writes can explain the damage that a scan has seen, and else the damage.
func (b *Backend) explainDamage(ctx context.Context, damage error) error {
	r, err := b.read(ctx, headID, nil)
	if err != nil {
		return err
	}
	if _, err := b.decodeOwnHead(r); err != nil {
		return err
	}
	return damage
}

// loadSnapshot reads the table as it was at one moment, so that a writer's later transactions do not show.
func (b *Backend) loadSnapshot(ctx context.Context, visit func(state.Record) error) error {
	b.parts = map[string]int{}
	var moment yt.Timestamp
	var first *row // the head
	err := b.retry(ctx, func(ctx context.Context) (err error) {
		moment, err = b.client.GenerateTimestamp(ctx, nil)
		if err == nil {
			first, err = b.lookupHead(ctx, b.client, &moment)
		}
		return err
	})
	if err != nil || first == nil {
		return err
	}
	h, err := decodeHead(first)
	if err != nil {
		return err
	}
	rows := b.scan(ctx, &moment)
	if h.Published { // The commit has happened, but some of it is still in the log.
		rows = overlay(rows, b.scanLog(ctx, h, &moment))
	}
	_, loadErr := b.assemble(rows, visit)
	if loadErr != nil && !errors.Is(loadErr, ErrCorrupt) {
		return loadErr
	}
	// A cluster drops old versions without telling their readers. Every change to a row also replaces
	// the head, so a head that is no longer there at that moment shows that the load has taken too long.
	last, err := b.read(ctx, headID, &moment)
	if err != nil {
		return err
	}
	if last == nil || *last != *first {
		return errors.New("the cluster has dropped the versions that were being read: " +
			"stop the writer, or raise the table's min_data_ttl")
	}
	return loadErr
}

// scanLog yields the changes that the log holds. They are in order of key, as the records of a commit are.
func (b *Backend) scanLog(ctx context.Context, h head, moment *yt.Timestamp) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for part := range h.Batches {
			var changes []row
			r, err := b.read(ctx, h.logRow(part), moment)
			if err == nil {
				changes, err = decodeLogRow(r, part)
			}
			if err != nil {
				yield(row{}, err)
				return
			}
			for _, change := range changes {
				if !yield(change, nil) {
					return
				}
			}
		}
	}
}

// overlay yields the rows with the changes applied. Both are in order, and the last row comes after all changes.
func overlay(rows, changes iter.Seq2[row, error]) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		next, stop := iter.Pull2(changes)
		defer stop()
		change, changeErr, more := next()
		for r, err := range rows {
			replaced := false
			for err == nil && changeErr == nil && more && change.compare(r.id) <= 0 {
				replaced = change.id == r.id
				if !change.deletes() && !yield(change, nil) {
					return
				}
				change, changeErr, more = next()
			}
			if err != nil || changeErr != nil {
				yield(row{}, errors.Join(err, changeErr))
				return
			}
			if !replaced && !yield(r, nil) {
				return
			}
		}
	}
}

// assemble puts the rows of data together into records, and visits those. It returns the first row after the data.
func (b *Backend) assemble(rows iter.Seq2[row, error], visit func(state.Record) error) (end row, err error) {
	var value []byte // the parts so far of the current record
	var want row     // the id and size that its next part must have
	for r, err := range rows {
		if err != nil {
			return end, err
		}
		if len(value) == 0 {
			if r.Area != dataArea {
				return r, nil
			}
			want = row{id: id{dataArea, r.Key, 0}, Size: r.Size}
		}
		value = append(value, r.Value...)
		if r.id != want.id || r.Size != want.Size || r.Value == "" || int64(len(value)) > r.Size {
			return end, corrupt("row %d of key %q is missing or wrong", want.Part, want.Key)
		}
		want.Part++
		if int64(len(value)) < r.Size {
			continue
		}
		b.setParts([]byte(r.Key), int(want.Part))
		if err := visit(state.Record{Key: []byte(r.Key), Value: value}); err != nil {
			return end, err
		}
		value = value[:0]
	}
	return end, errNoHead
}
