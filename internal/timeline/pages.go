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

// Pages are kept small in bytes, so that a commit writes little besides what has changed, and a read fits in memory.
const (
	// A stored leaf of bulkyBytes takes no new item at either end. The item starts another leaf, and the page stays.
	bulkyBytes = 768
	// A leaf of more than pageBytes is divided before it is written, unless it has only one item. A bulky one that has
	// to be written again is divided more finely, as it is likely to change once more.
	pageBytes = 8 << 10
)

// encodePage writes an array, and returns into how many pages it had better be divided.
func (l *Line) encodePage(w *wire.Writer, typ *Type) (pages int) {
	start, limit := len(w.Buf), pageBytes
	if l.bulky {
		limit = 2 * bulkyBytes
	}
	l.encodeArray(w, typ)
	return min((len(w.Buf)-start+limit-1)/limit, int(l.len))
}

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
	read  int // the pages read since the tree last let go of them all; a large one counts as several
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
	t.read += 1 + len(data)/pageBytes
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

// flushKids writes the nodes below b that have changed. After an error those not written are still marked.
func (t *tree) flushKids(b *branch, scratch *wire.Writer) error {
	for i := 0; i < len(b.kids); {
		switch pages, err := t.flush(&b.kids[i], scratch, true); {
		case err != nil:
			return err
		case pages > 1:
			t.divide(b, i, pages)
		default:
			i++
		}
	}
	return nil
}

// flush writes what has changed, from n down. If n is a leaf that may be divided and is too large, it only returns
// the number of pages that the leaf needs.
func (t *tree) flush(n *node, scratch *wire.Writer, mayDivide bool) (pages int, err error) {
	if n.touched && n.branch != nil {
		kids := len(n.branch.kids)
		err := t.flushKids(n.branch, scratch)
		n.changed = n.changed || len(n.branch.kids) != kids
		if err != nil {
			return 0, err
		}
	}
	if n.changed {
		scratch.Buf = scratch.Buf[:0]
		if n.branch != nil {
			n.branch.encode(scratch)
		} else {
			pages = n.leaf.encodePage(scratch, t.typ)
		}
		if scratch.Err != nil || mayDivide && pages > 1 {
			return pages, scratch.Err
		}
		if n.id == 0 {
			n.id = t.store.NewPage()
		}
		records, err := t.store.Write(n.id, scratch.Buf, int(n.records))
		if err != nil {
			return 0, err
		}
		n.records = int32(records)
	}
	n.changed, n.touched = false, false
	return 1, nil
}

// divide makes so many leaves of the child i of b. It leaves the old array as it is, since a seek may have returned
// one of its items. If b gets too many children, the next insertions split it.
func (t *tree) divide(b *branch, i, leaves int) {
	whole := b.kids[i].leaf
	for part := range leaves {
		from, to := part*int(whole.len)/leaves, (part+1)*int(whole.len)/leaves
		var leaf Line
		leaf.reserve(t.typ, to-from)
		leaf.len, leaf.marks = uint8(to-from), whole.marks>>from&(1<<(to-from)-1)
		t.typ.copy(leaf.First(), whole.array(t.typ).At(from), to-from)
		if part > 0 {
			b.insertAfter(i+part-1, leaf.First().At, node{page: newPage})
		}
		b.kids[i+part].leaf = leaf
	}
}

// unload writes a node if need be, and lets go of it.
func (t *tree) unload(n *node) {
	if _, err := t.flush(n, new(wire.Writer), false); err != nil {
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
