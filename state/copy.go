package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
)

// copyBatch is about how many bytes Copy stages at a time.
const copyBatch = 1 << 20

// Copy copies the last commit of src to dst, as one commit: whenever it fails or the process dies, dst has all the
// records or none. It refuses a dst that is not empty. No Checkpointer may be using either backend.
//
// If dst is a [Disk] the records pass through a small buffer. Any other dst takes a commit in one piece, so they must
// fit in memory.
func Copy(ctx context.Context, dst, src Backend) error {
	if dst == nil || src == nil {
		return errors.New("state: copy: a backend is nil")
	}
	if err := copyRecords(ctx, dst, src); err != nil {
		return fmt.Errorf("state: copy: %w", err)
	}
	return nil
}

func copyRecords(ctx context.Context, dst, src Backend) (err error) {
	notEmpty := errors.New("the destination is not empty")
	if err := dst.Load(ctx, func(Record) error { return notEmpty }); err != nil {
		return err
	}
	disk, isDisk := dst.(Disk)
	defer func() {
		if err != nil && isDisk { // What has been staged would take up space until dst is next used.
			err = errors.Join(err, disk.Revert(context.WithoutCancel(ctx)))
		}
	}()
	var records []Record
	size := 0
	err = src.Load(ctx, func(r Record) error {
		records = append(records, Record{bytes.Clone(r.Key), bytes.Clone(r.Value)})
		size += len(r.Key) + len(r.Value) + 48 // A Record's two slices count as well.
		if !isDisk || size < copyBatch {
			return nil
		}
		full := records
		records, size = nil, 0
		return disk.Stage(ctx, full)
	})
	if err != nil {
		return err
	}
	if !isDisk {
		return dst.Commit(ctx, records)
	}
	if err := disk.Stage(ctx, records); err != nil {
		return err
	}
	frozen, err := disk.Freeze(ctx)
	if err != nil {
		return err
	}
	return frozen.Commit(ctx)
}
