package timeline

import (
	"fmt"

	"github.com/streamjoin/streamjoin/internal/wire"
)

// A Store keeps the pages of one key's Lines. A page is the bytes of one node, under a number above 0.
// The Store may cut a page into several records, and is told how many it had when the page is next written or deleted.
type Store interface {
	Mode() Mode
	// NewPage returns a number that no page has had.
	NewPage() uint64
	// Read returns a page, which is valid until the next Read.
	Read(page uint64) (data []byte, records int, err error)
	Write(page uint64, data []byte, had int) (records int, err error)
	Delete(page uint64, had int)
	// Tight reports whether memory is short, so that a Line should let go of the nodes that it can read again.
	Tight() bool
}

// A Mode says when a decoded Line reads its pages.
type Mode uint8

// The modes.
const (
	OnDemand Mode = iota // each when it is needed
	AtOnce               // all while it is decoded
	Import               // all while it is decoded; it then forgets the Store, as if it had never been written
)

// An Opener returns the Store of the key that is being encoded or decoded. Most keys have no pages and
// never call it. A nil Opener means that there are no pages, and that a long Line is written in one piece.
type Opener func() Store

// A page is what a node knows of its stored copy.
type page struct {
	id      uint64 // 0 if the node was never written
	records int32
	cold    bool // the node has not been read
	changed bool // the node differs from its stored copy
	touched bool // it, or a node below it, has changed
}

var newPage = page{changed: true, touched: true}

// paging is a tree's link to its pages. It is zero until the tree is first written or read.
type paging struct {
	store Store
	read  int // the pages read since the tree last let go of them all
	walks int // those in progress, which hold pointers to nodes
}

// A failure carries an error of the Store from deep within an operator to Recover. An operator that went on
// without a page would give wrong results, and this way none has to check for that after every step.
type failure struct{ err error }

// Recover sets *err if a Line could not read or write a page. Whoever uses a Store of the mode [OnDemand]
// defers it, and must not use that Line again after an error.
func Recover(err *error) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = r.err
	default:
		panic(r)
	}
}

// kid returns a child of b, which it reads if need be.
func (t *tree) kid(b *branch, i int) *node {
	n := &b.kids[i]
	if n.cold {
		t.mustLoad(n)
	}
	return n
}

func (t *tree) mustLoad(n *node) {
	if err := t.load(n); err != nil {
		panic(failure{err})
	}
}

func (t *tree) load(n *node) error {
	data, records, err := t.store.Read(n.id)
	r := wire.Reader{Buf: data, Err: err, Version: wire.FormatVersion}
	if tag := r.Uint(); tag == pagedTag {
		n.branch = new(branch)
		n.branch.decode(&r)
	} else {
		r.Require(tag > 0)
		n.leaf.decodeArray(&r, t.typ, tag)
	}
	if err := r.End(); err != nil {
		return fmt.Errorf("page %d: %w", n.id, err)
	}
	n.cold, n.records = false, int32(records)
	t.read++
	return nil
}

// loadAll reads every node below b, and returns the number of items there.
func (t *tree) loadAll(b *branch, forget bool) (items int, err error) {
	for i := range b.kids {
		n := &b.kids[i]
		if err := t.load(n); err != nil {
			return 0, err
		}
		if forget {
			n.page = newPage
		}
		below := int(n.leaf.len)
		if n.branch != nil {
			below, err = t.loadAll(n.branch, forget)
		}
		if err != nil {
			return 0, err
		}
		items += below
	}
	return items, nil
}

// flush writes the nodes that have changed, from n down. After an error those not written are still marked.
func (t *tree) flush(n *node, scratch *wire.Writer) error {
	if !n.touched {
		return nil
	}
	for i := 0; n.branch != nil && i < len(n.branch.kids); i++ {
		if err := t.flush(&n.branch.kids[i], scratch); err != nil {
			return err
		}
	}
	if n.changed {
		scratch.Buf = scratch.Buf[:0]
		if n.branch != nil {
			n.branch.encode(scratch)
		} else {
			n.leaf.encodeArray(scratch, t.typ)
		}
		if scratch.Err != nil {
			return scratch.Err
		}
		if n.id == 0 {
			n.id = t.store.NewPage()
		}
		records, err := t.store.Write(n.id, scratch.Buf, int(n.records))
		if err != nil {
			return err
		}
		n.records = int32(records)
	}
	n.changed, n.touched = false, false
	return nil
}

// unload writes a node if need be, and lets go of it.
func (t *tree) unload(n *node) {
	if err := t.flush(n, new(wire.Writer)); err != nil {
		panic(failure{err})
	}
	*n = node{page: page{id: n.id, cold: true}}
}

// unloadIfTight lets go of all nodes if memory is short and many were read. A timer that closes a million rows
// seeks a million times in one call, and must not leave every page in memory.
func (t *tree) unloadIfTight() {
	if t.read > 2*fanout {
		t.unloadAll()
	}
}

func (t *tree) unloadAll() {
	if t.walks > 0 {
		return
	}
	t.read = 0
	for i := 0; i < len(t.root.kids) && t.store.Tight(); i++ {
		t.unload(&t.root.kids[i])
	}
}

// discard deletes the page of a node that is leaving the tree.
func (t *tree) discard(n *node) {
	if n.id != 0 {
		t.store.Delete(n.id, int(n.records))
	}
}
