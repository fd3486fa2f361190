package pebblestate

import (
	"cmp"
	"fmt"
	"math"
)

// Options are the settings of [Open]. The zero value gives the defaults.
type Options struct {
	// Memory is about how many bytes the DB and the Runners on it keep in memory, together. The default is 256 MiB.
	// Go's collector lets the heap grow to twice what is in use, so allow the process twice this and 64 MB.
	// Any value works, but the DB's own buffers do not shrink below about 2 MiB.
	Memory int64
	// ReadOnly changes nothing in the directory, which must hold a state. What is staged stays in memory, and a
	// commit fails. Several readers may have a directory open at once, but not together with a writer.
	ReadOnly bool

	pool *pool // set by Shared
}

// Shared returns a copy of o, which may be nil, under which Memory is one budget for all the DBs that are opened with
// that copy. They have one cache and a small number of open files between them, and equal parts of the rest.
// kafkajoin.OnDisk calls it, as a Worker has a DB for each of its tasks.
func (o *Options) Shared() *Options {
	shared := *cmp.Or(o, new(Options))
	shared.pool = cmp.Or(shared.pool, newPool(sharedFiles))
	return &shared
}

const (
	defaultMemory = 256 << 20
	queuedBatches = 2 // Stage waits while the queue has so many
)

// A budget divides Options.Memory: a third for the Runners, three eighths for Pebble's cache and a fifth for the
// queue. The rest is left for what Runners are about to stage, and for sorting and compacting. Sizes are in bytes.
type budget struct {
	runners int   // decoded state in the Runners' caches
	batch   int   // staged records are written once there are this many
	blocks  int64 // Pebble's cache of filters, indexes and data
}

func (o *Options) divide() (budget, error) {
	if o.Memory < 0 {
		return budget{}, fmt.Errorf("Options.Memory is %d, but must not be negative", o.Memory)
	}
	memory := int(min(cmp.Or(o.Memory, defaultMemory), math.MaxInt))
	// Beyond this size a larger batch saves little, and makes a commit wait longer.
	batch := min(memory/5/queuedBatches, 64<<20)
	return budget{
		runners: max(memory/3, 1),
		batch:   max(batch, 256<<10),
		blocks:  int64(max(memory/8*3, 512<<10)),
	}, nil
}
