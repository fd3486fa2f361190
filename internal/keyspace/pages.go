package keyspace

import (
	"context"
	"fmt"
	"slices"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
)

// A journal collects a Space's records until a commit or the disk takes them.
type journal struct {
	checkpoint.Assignment
	ctx   *context.Context // the Space's
	cache *cache           // nil without a disk
	batch checkpoint.Batch
	pages counter

	// unstagedPages says that the batch has a page that a Line has let go of, and may ask for again.
	unstagedPages bool
	// unstagedRows has the place in the batch of each loose row there, by the hash of its key.
	unstagedRows map[table.Hash]int
	scratch      []byte
	// err is that of a Stage. The disk may then have lost records that count as stored.
	err error
}

// budget returns the Runner's share of the disk's memory. It changes as other disks come to share that.
func (j *journal) budget() int { return j.Disk.CacheBytes() / j.Sharers }

// stage hands the batch to the disk.
func (j *journal) stage() error {
	j.unstagedPages = false
	clear(j.unstagedRows)
	if records := j.batch.Take(); j.err == nil && len(records) > 0 {
		if err := j.Disk.Stage(*j.ctx, records); err != nil {
			j.err = fmt.Errorf("write state to disk: %w", err)
		}
	}
	return j.err
}

// stageIfLarge keeps the batch, which is memory too, to a part of the cache's budget.
func (j *journal) stageIfLarge() error {
	if j.cache == nil || j.batch.Bytes() <= j.cache.budget/4 {
		return nil
	}
	return j.stage()
}

// expect gives an empty batch room for the records of so many keys, or for as many as it takes before it is staged.
// Growing it step by step would be over a third of a commit's pause.
func (j *journal) expect(keys int) {
	const recordsPerKey, smallRecord = 3, 96 // a head, and a timer's old and new records
	if j.batch.Bytes() == 0 {
		j.batch.Grow(min(recordsPerKey*keys, j.cache.budget/4/smallRecord))
	}
}

// Broken returns the error after which the Space and its disk no longer agree, or nil.
func (k *Space) Broken() error {
	if k.changes == nil {
		return nil
	}
	return k.changes.err
}

// keyPages is the timeline.Store of one key.
type keyPages struct {
	*journal
	name checkpoint.Name
	// restoring has the pages while a Space without a disk is restored. Such a Space reads no page later.
	restoring *checkpoint.StoredKey
}

func (j *journal) pagesOf(name checkpoint.Name) *keyPages {
	return &keyPages{journal: j, name: slices.Clone(name)}
}

func (p *keyPages) Mode() timeline.Mode {
	if p.cache == nil {
		return timeline.AtOnce
	}
	return timeline.OnDemand
}

func (p *keyPages) NewPage() uint64 { return p.pages.next() }

func (p *keyPages) Tight() bool { return p.cache != nil && p.cache.tight() }

func (p *keyPages) Read(page uint64) (data []byte, records int, err error) {
	if p.cache == nil {
		return p.restoring.TakePage(page)
	}
	if p.unstagedPages {
		if err := p.stage(); err != nil {
			return nil, 0, err
		}
	}
	p.scratch, records, err = checkpoint.ReadPage(*p.ctx, p.Disk, p.scratch[:0], p.name, page)
	if err == nil && records == 0 {
		err = fmt.Errorf("it is missing from record %x: %w", []byte(p.name), wire.ErrCorrupt)
	}
	p.cache.estimate += decodedPerByte * len(p.scratch)
	return p.scratch, records, err
}

func (p *keyPages) Write(page uint64, data []byte, had int) (int, error) {
	records := p.batch.Put(p.name, page, data, had)
	p.unstagedPages = true
	return records, p.stageIfLarge()
}

func (p *keyPages) Delete(page uint64, had int) {
	p.batch.Delete(p.name, page, had)
	_ = p.stageIfLarge() // the journal keeps the error, and the next Read or commit returns it
}
