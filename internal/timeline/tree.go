package timeline

import (
	"slices"
	"unsafe"

	"github.com/streamjoin/streamjoin/window"
)

// A tree is a Line that has outgrown one array or page. Nodes split when they are full and go when they are
// empty, but never merge. That keeps the height logarithmic in the number of insertions.
type tree struct {
	root branch
	len  int
	typ  *Type
	paging
}

// A branch has no empty child. Every time in kids[i] <= bounds[i] <= every time in kids[i+1].
type branch struct {
	bounds []window.Time
	kids   []node
}

// A node is a branch or, if that is nil, a leaf. A cold node is neither until its page has been read.
type node struct {
	leaf   Line // never tall
	branch *branch
	page
}

func (n *node) full() bool {
	return n.leaf.len == fanout || n.branch != nil && len(n.branch.kids) >= fanout
}

// spares reports whether n is a bulky leaf whose page is up to date, and stays so if an item at a time goes beside it.
func (n *node) spares(typ *Type, at window.Time) bool {
	return n.leaf.bulky && !n.changed && (at < n.leaf.First().At || n.leaf.array(typ).At(int(n.leaf.len)-1).At <= at)
}

func (n *node) empty() bool {
	return n.leaf.len == 0 && (n.branch == nil || len(n.branch.kids) == 0)
}

// before returns the first child that may hold an item at or after t.
func (b *branch) before(t window.Time) int { return countBefore(b.bounds, t) }

// countBefore returns how many of some ascending times are before t. It looks at every fourth, and then at the three
// between two of those. That is more comparisons than bisection makes, but they need not wait for each other.
func countBefore(times []window.Time, t window.Time) (n int) {
	for i := 3; i < len(times); i += 4 {
		n += bit(times[i] < t)
	}
	n *= 4
	for _, at := range times[n:min(n+3, len(times))] {
		n += bit(at < t)
	}
	return n
}

// after returns the last child that may hold an item at or before t.
func (b *branch) after(t window.Time) int {
	if t == window.Max {
		return len(b.bounds)
	}
	return b.before(t + 1)
}

// makeTree makes a short Line the only leaf of a tree.
func (l *Line) makeTree(typ *Type) {
	t := &tree{root: branch{kids: []node{{leaf: *l, page: newPage}}}, len: int(l.len), typ: typ}
	*l = Line{data: unsafe.Pointer(t), tall: true}
}

// leafFor counts one more item, and returns the leaf, which is not full, into which the caller must put it.
// It makes l a tree if need be.
func (l *Line) leafFor(typ *Type, at window.Time) *Line {
	if !l.tall {
		l.makeTree(typ)
	}
	t := l.tree()
	t.unloadIfTight()
	if len(t.root.kids) >= fanout {
		old := t.root
		t.root = branch{kids: []node{{branch: &old, page: newPage}}}
	}
	t.len++
	var root page
	b, parent := &t.root, &root
	for {
		i := b.after(at)
		// Splitting on the way down means that a parent always has room.
		if kid := t.kid(b, i); kid.full() || kid.spares(typ, at) {
			t.split(b, i, at)
			parent.changed = true
			i += bit(b.bounds[i] <= at)
		}
		kid := &b.kids[i]
		kid.touched = true
		if kid.branch == nil {
			kid.changed = true
			return &kid.leaf
		}
		b, parent = kid.branch, &kid.page
	}
}

// split makes two children of the child i of b, into which an item at a time is about to go.
func (t *tree) split(b *branch, i int, at window.Time) {
	kid, upper, bound := &b.kids[i], node{page: newPage}, at
	switch {
	case kid.branch != nil:
		lower, half := kid.branch, len(kid.branch.kids)/2
		upper.branch = &branch{bounds: slices.Clone(lower.bounds[half:]), kids: slices.Clone(lower.kids[half:])}
		bound = lower.bounds[half-1]
		lower.bounds, lower.kids = lower.bounds[:half-1], slices.Delete(lower.kids, half, len(lower.kids))
		kid.changed, kid.touched = true, true
	case kid.spares(t.typ, at):
		if first := kid.leaf.First().At; at < first {
			*kid, upper, bound = upper, *kid, first
		}
	case i == len(b.bounds) && kid.leaf.array(t.typ).At(fanout-1).At <= at:
		// Items that come in time order start a new leaf, and so leave the old one full and its page as it is.
		upper.leaf = kid.leaf.splitOff(t.typ, fanout)
	default:
		upper.leaf = kid.leaf.splitOff(t.typ, fanout/2)
		bound = upper.leaf.First().At
		kid.changed, kid.touched = true, true
	}
	b.insertAfter(i, bound, upper)
}

func (b *branch) insertAfter(i int, bound window.Time, kid node) {
	b.bounds, b.kids = slices.Insert(b.bounds, i, bound), slices.Insert(b.kids, i+1, kid)
}

// within is Line.Within for a tree.
func (t *tree) within(span window.Span) (items Array, which uint32, ok bool) {
	t.unloadIfTight()
	for b := &t.root; ; {
		i := b.before(span.Start)
		if i < len(b.bounds) && b.bounds[i] < span.End {
			return Array{}, 0, false
		}
		kid := t.kid(b, i)
		if kid.branch == nil {
			items, n := kid.leaf.array(t.typ), int(kid.leaf.len)
			for i := items.before(n, span.Start); i < n && items.At(i).At < span.End; i++ {
				which |= 1 << (i % fanout)
			}
			return items, which, true
		}
		b = kid.branch
	}
}

func (t *tree) floor(b *branch, at window.Time) (item *Item) {
	// The child that the bounds point to may have lost the items that set its bound. The one before it then has the
	// answer.
	for i := b.after(at); item == nil && i >= 0; i-- {
		if kid := t.kid(b, i); kid.branch != nil {
			item = t.floor(kid.branch, at)
		} else {
			item = kid.leaf.Floor(t.typ, at)
		}
	}
	return item
}

func (t *tree) ceil(b *branch, at window.Time) (item *Item) {
	for i := b.before(at); item == nil && i < len(b.kids); i++ {
		if kid := t.kid(b, i); kid.branch != nil {
			item = t.ceil(kid.branch, at)
		} else {
			item = kid.leaf.Ceil(t.typ, at)
		}
	}
	return item
}

// walkTree calls f for the leaves that may hold items from one time through another. f returns what Line.walkArray
// does.
func (l *Line) walkTree(from, through window.Time, f func(leaf *Line) Step) {
	t := l.tree()
	t.unloadIfTight()
	t.walks++
	var root page
	changed := t.walk(&t.root, &root, from, through, f)&Changed != 0
	t.walks--
	// A root with one child gives way to it. That deletes a page, so it must wait until the Line is written again anyway.
	for changed && l.tall && len(t.root.kids) <= 1 {
		if len(t.root.kids) == 0 {
			*l = Line{}
			break
		}
		only := t.kid(&t.root, 0)
		if only.leaf.bulky && t.store != nil { // it keeps its page
			break
		}
		t.discard(only)
		if only.branch != nil {
			t.root = *only.branch
		} else {
			*l = only.leaf
		}
	}
}

// walk is walkTree for a branch, whose page is own.
func (t *tree) walk(b *branch, own *page, from, through window.Time, f func(leaf *Line) Step) (result Step) {
	for i := b.before(from); i < len(b.kids) && result&Stop == 0; {
		wasCold := b.kids[i].cold
		kid := t.kid(b, i)
		var step Step
		if kid.branch != nil {
			step = t.walk(kid.branch, &kid.page, from, through, f)
		} else {
			had := kid.leaf.len
			step = f(&kid.leaf)
			t.len -= int(had - kid.leaf.len)
			kid.changed = kid.changed || step&Changed != 0
		}
		kid.touched = kid.touched || step&Changed != 0
		result |= step
		if i < len(b.bounds) && b.bounds[i] > through {
			result |= Stop
		}
		if kid.empty() {
			t.discard(kid)
			b.removeKid(i)
			own.changed = true
			continue
		}
		// A long walk lets go of what it has read and passed. The node where it stops stays, for Changed.
		if wasCold && step&Stop == 0 && t.store.Tight() {
			t.unload(kid)
		}
		i++
	}
	return result
}

func (b *branch) removeKid(i int) {
	if j := min(i, len(b.bounds)-1); j >= 0 {
		b.bounds = slices.Delete(b.bounds, j, j+1)
	}
	b.kids = slices.Delete(b.kids, i, i+1)
}
