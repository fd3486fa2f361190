package pebblestate

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// How many tables stay open: for a DB by itself, and for all that have the same [Options.Shared].
const (
	ownFiles    = 1000
	sharedFiles = 128
)

// maxSeekers is the most seekers that a pool keeps.
const maxSeekers = 8

// A pool is what the DBs of one budget have in common. Most have a pool of their own.
type pool struct {
	maxFiles int
	// These are semaphores. Each compaction or seek holds several files open, and each write one.
	compacting, seeking, writing chan struct{}

	seekers atomic.Int32 // those that are kept for later reads; each holds a file of each layer open
	members atomic.Int32
	mu      sync.Mutex // held to join or leave; the fields below change only when there is no member
	budget  budget
	caches  interface{ free() } // of type caches, which is hidden for the reason that workOf gives
}

type caches struct {
	blocks *pebble.Cache
	files  *pebble.FileCache
}

func (c caches) free() {
	c.files.Unref()
	c.blocks.Unref()
}

func newPool(maxFiles int) *pool {
	return &pool{
		maxFiles:   maxFiles,
		compacting: make(chan struct{}, min(runtime.GOMAXPROCS(0), 4)),
		seeking:    make(chan struct{}, runtime.GOMAXPROCS(0)+4),
		writing:    make(chan struct{}, 16),
	}
}

// join adds a member. The first one sets the budget.
func (p *pool) join(b budget) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.members.Add(1) == 1 {
		p.budget, p.caches = b, caches{pebble.NewCache(b.blocks), pebble.NewFileCache(1, p.maxFiles)}
	}
}

// leave takes a member away, and frees the caches after the last.
func (p *pool) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.members.Add(-1) == 0 {
		p.caches.free()
	}
}

// share returns one member's part of a size.
func (p *pool) share(size int) int { return size / int(max(p.members.Load(), 1)) }

// batch returns how many staged bytes a member writes at a time. Smaller tables would cost more than they save.
func (p *pool) batch() int { return max(p.share(p.budget.batch), min(p.budget.batch, 64<<10)) }

// write runs a function that writes files, once few enough others do.
func (p *pool) write(f func() error) error {
	p.writing <- struct{}{}
	defer func() { <-p.writing }()
	return f()
}
