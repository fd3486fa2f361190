package timeline

import (
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// The bytes of a Line or of a page begin with a tag. One up to fanout is the length of an array, whose marks
// and items follow. docs/format.md has the rest.
const (
	longTag  = fanout + 1 // arrays follow, up to an empty one
	pagedTag = fanout + 2 // a branch follows; for a Line, the number of all its items comes after that
)

// Encode writes l. Given an Opener, it writes only the root of a long Line, and the nodes that have changed go to the
// Store. A short Line is written whole, as most are written only once. If it is bulky and comes again, it gets pages.
func (l *Line) Encode(w *wire.Writer, typ *Type, open Opener) {
	if !l.tall && (open == nil || !l.bulky) {
		start := len(w.Buf)
		if l.encodePage(w, typ) <= 1 || open == nil {
			return
		}
		w.Buf, l.bulky = w.Buf[:start], false
	}
	if open == nil {
		l.encodeLong(w, typ)
		return
	}
	if !l.tall {
		l.reserve(typ, int(l.len)) // a leaf must not lie in a Room
		l.makeTree(typ)
	}
	t := l.tree()
	if t.store == nil {
		t.store = open()
	}
	if w.Err == nil {
		w.Fail(t.flushKids(&t.root, new(wire.Writer)))
	}
	t.root.encode(w)
	w.Uint(uint64(t.len))
}

func (l *Line) encodeLong(w *wire.Writer, typ *Type) {
	w.Uint(longTag)
	var array Line
	l.Walk(typ, window.Min, window.Max, func(item *Item, marked bool) Step {
		if array.len == fanout {
			array.encodeArray(w, typ)
			array.len, array.marks = 0, 0 // Add overwrites all that the items have
		}
		array.Add(typ, item.At, marked, item.Value())
		return Next
	})
	array.encodeArray(w, typ)
	w.Uint(0)
}

func (l *Line) encodeArray(w *wire.Writer, typ *Type) {
	w.Uint(uint64(l.len))
	if l.len == 0 {
		return
	}
	start := len(w.Buf)
	w.Uint(uint64(l.marks))
	var last window.Time
	for i := range int(l.len) {
		item := l.array(typ).At(i)
		w.Int(int64(item.At - last)) // if this wraps around, so does the sum that undoes it
		typ.Put(w, item.Value())
		last = item.At
	}
	l.bulky = len(w.Buf)-start >= bulkyBytes
}

func (b *branch) encode(w *wire.Writer) {
	w.Uint(pagedTag)
	w.Uint(uint64(len(b.kids)))
	for i := range b.kids {
		w.Uint(b.kids[i].id)
	}
	var last window.Time
	for _, bound := range b.bounds {
		w.Int(int64(bound - last))
		last = bound
	}
}

// Decode reads what Encode wrote into l, which must be empty.
func (l *Line) Decode(r *wire.Reader, typ *Type, open Opener) {
	switch tag := r.Uint(); {
	case tag == longTag:
		for n := r.Uint(); n > 0; n = r.Uint() {
			var array Line
			array.decodeArray(r, typ, n)
			array.Walk(typ, window.Min, window.Max, func(item *Item, marked bool) Step {
				l.Add(typ, item.At, marked, item.Value())
				return Next
			})
		}
	case tag == pagedTag && open != nil:
		l.decodeTree(r, typ, open())
	default:
		l.decodeArray(r, typ, tag)
	}
}

func (l *Line) decodeTree(r *wire.Reader, typ *Type, store Store) {
	t := &tree{typ: typ, paging: paging{store: store}}
	t.root.decode(r)
	t.len = int(r.Uint())
	if mode := store.Mode(); r.Err == nil && mode != OnDemand {
		items, err := t.loadAll(&t.root, mode == Import)
		r.Fail(err)
		r.Require(items == t.len)
		t.read = 0
		if mode == Import {
			t.store = nil
		}
	}
	if r.Err == nil {
		*l = Line{data: unsafe.Pointer(t), tall: true}
	}
}

func (l *Line) decodeArray(r *wire.Reader, typ *Type, n uint64) {
	if n == 0 {
		return
	}
	unread := len(r.Buf)
	marks := r.Uint()
	r.Require(n <= fanout && marks>>n == 0)
	if r.Err != nil {
		return
	}
	if int(n) > int(l.room) {
		l.reserve(typ, int(n))
	}
	l.len, l.marks = uint8(n), uint32(marks)
	var last window.Time
	for i := range int(n) {
		item := l.array(typ).At(i)
		item.At = last + window.Time(r.Int())
		r.Require(i == 0 || item.At >= last)
		typ.Get(r, item.Value())
		last = item.At
	}
	l.bulky = unread-len(r.Buf) >= bulkyBytes
}

func (b *branch) decode(r *wire.Reader) {
	n := r.Uint()
	r.Require(n > 0 && n <= uint64(len(r.Buf)))
	if r.Err != nil {
		return
	}
	b.kids, b.bounds = make([]node, n), make([]window.Time, n-1)
	for i := range b.kids {
		b.kids[i].page = page{id: r.Uint(), cold: true}
		r.Require(b.kids[i].id != 0)
	}
	var last window.Time
	for i := range b.bounds {
		b.bounds[i] = last + window.Time(r.Int())
		r.Require(i == 0 || b.bounds[i] >= last)
		last = b.bounds[i]
	}
}

// Heap estimates the memory that l holds, without the nodes that it has not read.
func (l *Line) Heap(typ *Type) int {
	if l.tall {
		return int(unsafe.Sizeof(tree{})) + l.tree().root.heap(typ)
	}
	size := int(l.room) * int(typ.size)
	for i := 0; typ.Heap != nil && i < int(l.len); i++ {
		size += typ.Heap(l.array(typ).At(i).Value())
	}
	return size
}

func (b *branch) heap(typ *Type) int {
	size := cap(b.kids)*int(unsafe.Sizeof(node{})) + 8*cap(b.bounds)
	for i := range b.kids {
		if kid := &b.kids[i]; kid.branch != nil {
			size += kid.branch.heap(typ)
		} else {
			size += kid.leaf.Heap(typ)
		}
	}
	return size
}
