package ytstate

import (
	"context"
	"fmt"

	"go.ytsaurus.tech/yt/go/yson"
	"go.ytsaurus.tech/yt/go/yt"
)

// version is that of the table's layout.
const version = 1

var (
	headID    = id{Area: headArea}
	errNoHead = corrupt("its head row is missing")
)

// The head is the row that every transaction reads and writes. Of two transactions that overlap only one can
// commit, so they form a chain in which each has seen the one before. That fences off a replaced writer, and
// also a transaction of our own that we gave up on and that is still on its way.
type head struct {
	Version   int    `yson:"version"`
	Writer    string `yson:"writer"`
	Log       string `yson:"log"`        // the key of the log's rows; new for each commit, so no versions pile up
	Batches   int64  `yson:"batches"`    // how many rows the log has
	Published bool   `yson:"published"`  // the log is part of the checkpoint, and not the leftover of a failed commit
	BusyUntil int64  `yson:"busy_until"` // see pacer; it may be missing
}

func (h *head) logRow(part int64) id { return id{logArea, h.Log, part} }

// lookupHead returns the head row, or nil if the table is empty. Only an empty table may lack a head.
func (b *Backend) lookupHead(ctx context.Context, c yt.TabletClient, moment *yt.Timestamp) (*row, error) {
	r, err := b.lookup(ctx, c, headID, moment)
	if err != nil || r != nil {
		return r, err
	}
	first, err := b.page(ctx, c, id{}, 1, moment)
	if err == nil && len(first) > 0 {
		return nil, errNoHead
	}
	return nil, err
}

// decodeHead checks that the head is there, and of our version.
func decodeHead(r *row) (h head, err error) {
	if r == nil {
		return h, errNoHead
	}
	// The version is read alone first, because a newer head may differ in everything else.
	var v struct {
		Version int `yson:"version"`
	}
	err = yson.Unmarshal([]byte(r.Value), &v)
	if err == nil && v.Version > version {
		return h, fmt.Errorf("the table's layout has version %d, newer than this release's %d", v.Version, version)
	}
	err = yson.Unmarshal([]byte(r.Value), &h)
	if err != nil || h.Version != version || h.Batches < 0 {
		return h, corrupt("its head row is bad")
	}
	return h, nil
}

// decodeOwnHead also checks that no other writer has claimed the table.
func (b *Backend) decodeOwnHead(r *row) (head, error) {
	h, err := decodeHead(r)
	if err == nil && h.Writer != b.writer {
		return h, ErrFenced
	}
	return h, err
}
