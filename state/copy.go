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
	notEmpty := errors.New("the destination is not empty")
	if err := dst.Load(ctx, func(Record) error { return notEmpty }); err != nil {
		return fmt.Errorf("state: copy: %w", err)
	}
	var err error
	if disk, ok := dst.(Disk); ok {
		err = copyToDisk(ctx, disk, src)
	} else {
		err = copyAtOnce(ctx, dst, src)
	}
	if err != nil {
		return fmt.Errorf("state: copy: %w", err)
	}
	return nil
}

func copyAtOnce(ctx context.Context, dst, src Backend) error {
	var records []Record
	err := src.Load(ctx, func(r Record) error {
		records = append(records, Record{bytes.Clone(r.Key), bytes.Clone(r.Value)})
		return nil
	})
	if err != nil {
		return err
	}
	return dst.Commit(ctx, records)
}

func copyToDisk(ctx context.Context, dst Disk, src Backend) (err error) {
	defer func() {
		if err != nil { // What has been staged would take up space until dst is next used.
			err = errors.Join(err, dst.Revert(context.WithoutCancel(ctx)))
		}
	}()
	var records []Record
	size := 0
	stage := func() error {
		full := records
		records, size = nil, 0
		return dst.Stage(ctx, full)
	}
	err = src.Load(ctx, func(r Record) error {
		records = append(records, Record{bytes.Clone(r.Key), bytes.Clone(r.Value)})
		size += len(r.Key) + len(r.Value) + 48 // A Record's two slices count as well.
		if size < copyBatch {
			return nil
		}
		return stage()
	})
	if err != nil {
		return err
	}
	if err := stage(); err != nil {
		return err
	}
	frozen, err := dst.Freeze(ctx)
	if err != nil {
		return err
	}
	return frozen.Commit(ctx)
}
