package ytstate

import (
	"context"
	"crypto/rand"
	"errors"

	"go.ytsaurus.tech/yt/go/yson"
	"go.ytsaurus.tech/yt/go/yt"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/state"
)

// Commit implements [state.Backend]. It fails with [ErrFenced] once another writer has loaded the table.
//
// A commit of up to 50,000 records and 8 MiB is one transaction. After a burst of a thousand, Commit pauses
// to stay at eight transactions a second, because a cluster limits the versions that one row may have.
func (b *Backend) Commit(ctx context.Context, records []state.Record) error {
	if b.readOnly {
		return b.wrap("commit to", errors.New("the table was opened read-only"))
	}
	if err := commit.Check(records); err != nil {
		return b.wrap("commit to", err)
	}
	if !b.loaded {
		return b.wrap("commit to", errors.New("no Load has succeeded"))
	}
	if err := b.commit(ctx, records); err != nil {
		return b.wrap("commit to", err)
	}
	for _, r := range records {
		b.setParts(r.Key, b.countParts(r.Value))
	}
	return nil
}

// commit puts all batches but the last in the log, where no Load sees them. One transaction then writes the
// last batch and marks the log as published, and with that the commit has happened. What remains is to move
// the log's changes into the data, which the next writer would do if this one crashed.
func (b *Backend) commit(ctx context.Context, records []state.Record) error {
	if err := b.emptyLog(ctx); err != nil {
		return err
	}
	b.logIsEmpty = false
	log, staged := rand.Text(), int64(0)
	for batch, last := range b.split(records) {
		_, err := b.transact(ctx, asOwner, func(_ context.Context, _ yt.TabletTx, h *head) ([]row, error) {
			if last {
				h.Published = staged > 0
				return batch.decode()
			}
			h.Log, h.Batches = log, staged+1
			return []row{wholeRow(h.logRow(staged), batch)}, nil
		})
		if err != nil {
			return err
		}
		if !last {
			staged++
		}
	}
	b.logIsEmpty = staged == 0
	return b.emptyLog(ctx)
}

// claim makes this Backend the table's writer, and empties the log that the writer before it may have left.
func (b *Backend) claim(ctx context.Context) error {
	// The claim changes nothing but the head. That makes it quick, so it wins against a writer that is still busy.
	h, err := b.transact(ctx, asClaimant, func(context.Context, yt.TabletTx, *head) ([]row, error) { return nil, nil })
	if err != nil {
		return err
	}
	b.logIsEmpty = h.Batches == 0
	return b.emptyLog(ctx)
}

// emptyLog removes the log a batch at a time, and applies each to the data if the log is published.
// No row is in two batches, so their order does not matter.
func (b *Backend) emptyLog(ctx context.Context) error {
	for !b.logIsEmpty {
		h, err := b.transact(ctx, asOwner, b.takeLastBatch)
		if err != nil {
			return err
		}
		b.logIsEmpty = h.Batches == 0
	}
	return nil
}

// takeLastBatch is the plan that removes the last row of the log.
func (b *Backend) takeLastBatch(ctx context.Context, tx yt.TabletTx, h *head) (changes []row, err error) {
	if h.Batches == 0 {
		return nil, nil
	}
	h.Batches--
	if h.Published {
		r, err := b.lookup(ctx, tx, h.logRow(h.Batches), nil)
		if err != nil {
			return nil, err
		}
		changes, err = decodeLogRow(r, h.Batches)
		if err != nil {
			return nil, err
		}
	}
	h.Published = h.Published && h.Batches > 0
	return append(changes, row{id: h.logRow(h.Batches)}), nil
}

// A plan edits the head and returns the other changes of a transaction. It must be safe to carry out twice,
// because a transaction that seems to have failed may have been committed.
type plan func(context.Context, yt.TabletTx, *head) ([]row, error)

// A role says whether a transaction may take the table over from another writer.
type role int

const (
	asOwner role = iota
	asClaimant
)

// transact carries out a plan in a transaction, trying again if need be, and returns the head that it wrote.
func (b *Backend) transact(ctx context.Context, as role, p plan) (h head, err error) {
	err = b.retry(ctx, func(ctx context.Context) error {
		h, err = b.transactOnce(ctx, as, p)
		return err
	})
	return h, err
}

func (b *Backend) transactOnce(ctx context.Context, as role, p plan) (head, error) {
	if err := b.pacer.wait(ctx); err != nil {
		return head{}, err
	}
	tx, err := b.client.BeginTabletTx(ctx, nil)
	if err != nil {
		return head{}, err
	}
	b.answered = true
	h, err := b.readHead(ctx, tx, as)
	if err != nil {
		return h, err
	}
	changes, err := p(ctx, tx, &h)
	if err != nil {
		return h, err
	}
	h.Version, h.Writer, h.BusyUntil = version, b.writer, b.pacer.count(h.BusyUntil)
	value, err := yson.Marshal(h)
	if err != nil {
		return h, err
	}
	if err := b.write(ctx, tx, append(changes, wholeRow(headID, value))); err != nil {
		return h, err
	}
	return h, tx.Commit()
}

func (b *Backend) readHead(ctx context.Context, tx yt.TabletTx, as role) (head, error) {
	r, err := b.lookupHead(ctx, tx, nil)
	switch {
	case err != nil:
		return head{}, err
	case as == asOwner:
		return b.decodeOwnHead(r)
	case r == nil: // The table is new.
		return head{}, nil
	}
	return decodeHead(r)
}
