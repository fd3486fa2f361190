package timeline

import (
	"slices"
	"unsafe"

	"github.com/streamjoin/streamjoin/window"
)

// A tree is a Line that has outgrown one array. Nodes split when they are full and go when they are empty, but
// never merge. That keeps the height logarithmic in the number of insertions.
type tree struct {
	root branch
	len  int
	size uintptr // of an item
	paging
}

// A branch has no empty child. Every time in kids[i] <= bounds[i] <= every time in kids[i+1].
type branch struct {
	bounds []window.Time
	kids   []node
}

// A node is a branch or, if that is nil, a leaf. A cold node is neither until its page has been read.
type node struct {
	leaf   line // never tall
	branch *branch
	page
}

func (n *node) full() bool {
	return n.leaf.len == fanout || n.branch != nil && len(n.branch.kids) == fanout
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

// A mover is moveItems for the type of a tree's items.
type mover = func(leaf *line, from int) line

// leafFor counts one more item, and returns the leaf, which is not full, into which the caller must put it. It makes l a tree if need be.
func (l *line) leafFor(at window.Time, size uintptr, move mover) *line {
	if !l.tall {
		t := &tree{root: branch{kids: []node{{leaf: *l, page: newPage}}}, len: int(l.len), size: size}
		*l = line{data: unsafe.Pointer(t), tall: true}
	}
	t := (*tree)(l.data)
	t.relieve()
	if len(t.root.kids) == fanout {
		old := t.root
		t.root = branch{kids: []node{{branch: &old, page: newPage}}}
	}
	t.len++
	var root page
	b, parent := &t.root, &root
	for {
		i := b.after(at)
		if t.kid(b, i).full() { // splitting on the way down means that a parent always has room
			t.split(b, i, at, move)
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

// split makes two children of the full child i of b, into which an item at a time is about to go.
func (t *tree) split(b *branch, i int, at window.Time, move mover) {
	const half = fanout / 2
	kid, upper, bound := &b.kids[i], node{page: newPage}, at
	switch {
	case kid.branch != nil:
		lower := kid.branch
		upper.branch = &branch{bounds: slices.Clone(lower.bounds[half:]), kids: slices.Clone(lower.kids[half:])}
		bound = lower.bounds[half-1]
		lower.bounds, lower.kids = lower.bounds[:half-1], slices.Delete(lower.kids, half, fanout)
		kid.changed, kid.touched = true, true
	case i == len(b.bounds) && kid.leaf.times(t.size).at(fanout-1) <= at:
		// Items that come in time order start a new leaf, and so leave the old one full and its page as it is.
		upper.leaf = move(&kid.leaf, fanout)
	default:
		upper.leaf = move(&kid.leaf, half)
		bound = upper.leaf.times(t.size).at(0)
		kid.changed, kid.touched = true, true
	}
	b.bounds, b.kids = slices.Insert(b.bounds, i, bound), slices.Insert(b.kids, i+1, upper)
}

// within returns the only leaf that can hold items in a span, and a bit for each of those. It returns nil if several can.
func (t *tree) within(span window.Span) (leaf *line, which uint32) {
	t.relieve()
	for b := &t.root; ; {
		i := b.before(span.Start)
		if i < len(b.bounds) && b.bounds[i] < span.End {
			return nil, 0
		}
		kid := t.kid(b, i)
		if kid.branch == nil {
			ts := kid.leaf.times(t.size)
			for i := ts.before(span.Start); i < ts.len && ts.at(i) < span.End; i++ {
				which |= 1 << (i % fanout)
			}
			return &kid.leaf, which
		}
		b = kid.branch
	}
}

func (t *tree) floor(b *branch, at window.Time) (item unsafe.Pointer) {
	// The child that the bounds point to may have lost the items that set its bound. The one before it then has the answer.
	for i := b.after(at); item == nil && i >= 0; i-- {
		if kid := t.kid(b, i); kid.branch != nil {
			item = t.floor(kid.branch, at)
		} else {
			item = kid.leaf.floor(at, t.size)
		}
	}
	return item
}

func (t *tree) ceil(b *branch, at window.Time) (item unsafe.Pointer) {
	for i := b.before(at); item == nil && i < len(b.kids); i++ {
		if kid := t.kid(b, i); kid.branch != nil {
			item = t.ceil(kid.branch, at)
		} else {
			item = kid.leaf.ceil(at, t.size)
		}
	}
	return item
}

// walkTree calls f for the leaves that may hold items from one time through another. f returns what Line.walkArray does.
func (l *line) walkTree(from, through window.Time, f func(leaf *line) Step) {
	t := (*tree)(l.data)
	t.relieve()
	t.walks++
	var root page
	t.walk(&t.root, &root, from, through, f)
	t.walks--
	for l.tall && len(t.root.kids) <= 1 { // a root with one child gives way to it
		if len(t.root.kids) == 0 {
			*l = line{}
			break
		}
		only := t.kid(&t.root, 0)
		t.discard(only)
		if only.branch != nil {
			t.root = *only.branch
		} else {
			*l = only.leaf
		}
	}
}

// walk is walkTree for a branch, whose page is own.
func (t *tree) walk(b *branch, own *page, from, through window.Time, f func(leaf *line) Step) (result Step) {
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
