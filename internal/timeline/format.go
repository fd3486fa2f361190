package timeline

import (
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// A Codec writes and reads the values of a Line.
type Codec[T any] struct {
	Put func(*wire.Writer, *T)
	Get func(*wire.Reader, *T)
	// Heap estimates the memory that a value points to. It is nil if there is none.
	Heap func(*T) int
}

// An arrayCodec is a Codec of any type.
type arrayCodec interface {
	encodeArray(w *wire.Writer, array *line)
	decodeArray(r *wire.Reader, array *line, n uint64)
	heapOfArray(array *line) int
}

// The bytes of a Line or of a page begin with a tag. One up to fanout is the length of an array, whose marks
// and items follow. docs/format.md has the rest.
const (
	longTag  = fanout + 1 // arrays follow, up to an empty one
	pagedTag = fanout + 2 // a branch follows; for a Line, the number of all its items comes after that
)

// Encode writes l. Given an Opener, it writes only the root of a long Line, and the nodes that have changed go to the Store.
func (l *Line[T]) Encode(w *wire.Writer, c *Codec[T], open Opener) {
	switch {
	case !l.tall:
		c.encodeArray(w, (*line)(l))
	case open == nil:
		l.encodeLong(w, c)
	default:
		l.tree().encode(w, c, open)
	}
}

func (t *tree) encode(w *wire.Writer, c arrayCodec, open Opener) {
	if t.store == nil {
		t.store, t.codec = open(), c
	}
	var scratch wire.Writer
	for i := 0; i < len(t.root.kids) && w.Err == nil; i++ {
		w.Fail(t.flush(&t.root.kids[i], &scratch))
	}
	t.root.encode(w)
	w.Uint(uint64(t.len))
}

func (l *Line[T]) encodeLong(w *wire.Writer, c *Codec[T]) {
	w.Uint(longTag)
	var array Line[T]
	l.Walk(window.Min, window.Max, func(item *Item[T], marked bool) Step {
		if array.len == fanout {
			c.encodeArray(w, (*line)(&array))
			array.len, array.marks = 0, 0
		}
		*array.Insert(item.At, marked) = item.Value
		return Next
	})
	c.encodeArray(w, (*line)(&array))
	w.Uint(0)
}

func (c *Codec[T]) encodeArray(w *wire.Writer, array *line) {
	l := (*Line[T])(array)
	w.Uint(uint64(l.len))
	if l.len == 0 {
		return
	}
	w.Uint(uint64(l.marks))
	var last window.Time
	items := l.items()
	for i := range items {
		w.Int(int64(items[i].At - last)) // if this wraps around, so does the sum that undoes it
		c.Put(w, &items[i].Value)
		last = items[i].At
	}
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
func (l *Line[T]) Decode(r *wire.Reader, c *Codec[T], open Opener) {
	switch tag := r.Uint(); {
	case tag == longTag:
		for n := r.Uint(); n > 0; n = r.Uint() {
			var array Line[T]
			c.decodeArray(r, (*line)(&array), n)
			for i, item := range array.items() {
				*l.Insert(item.At, array.marks>>i&1 != 0) = item.Value
			}
		}
	case tag == pagedTag && open != nil:
		(*line)(l).decodeTree(r, c, unsafe.Sizeof(Item[T]{}), open())
	default:
		c.decodeArray(r, (*line)(l), tag)
	}
}

func (l *line) decodeTree(r *wire.Reader, c arrayCodec, size uintptr, store Store) {
	t := &tree{size: size, paging: paging{store: store, codec: c}}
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
		*l = line{data: unsafe.Pointer(t), tall: true}
	}
}

func (c *Codec[T]) decodeArray(r *wire.Reader, array *line, n uint64) {
	l := (*Line[T])(array)
	if n == 0 {
		return
	}
	marks := r.Uint()
	r.Require(n <= fanout && marks>>n == 0)
	if r.Err != nil {
		return
	}
	if int(n) > int(l.room) {
		l.reserve(max(int(n), firstRoom[T]()))
	}
	l.len, l.marks = uint8(n), uint32(marks)
	var last window.Time
	items := l.items()
	for i := range items {
		items[i].At = last + window.Time(r.Int())
		r.Require(i == 0 || items[i].At >= last)
		c.Get(r, &items[i].Value)
		last = items[i].At
	}
}

func (b *branch) decode(r *wire.Reader) {
	n := r.Uint()
	r.Require(n > 0 && n <= fanout)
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
func (l *Line[T]) Heap(c *Codec[T]) int {
	if l.tall {
		return int(unsafe.Sizeof(tree{})) + l.tree().root.heap(c)
	}
	return c.heapOfArray((*line)(l))
}

func (c *Codec[T]) heapOfArray(array *line) int {
	l := (*Line[T])(array)
	size := int(l.room) * int(unsafe.Sizeof(Item[T]{}))
	if c.Heap != nil {
		items := l.items()
		for i := range items {
			size += c.Heap(&items[i].Value)
		}
	}
	return size
}

func (b *branch) heap(c arrayCodec) int {
	size := cap(b.kids)*int(unsafe.Sizeof(node{})) + 8*cap(b.bounds)
	for i := range b.kids {
		if kid := &b.kids[i]; kid.branch != nil {
			size += kid.branch.heap(c)
		} else {
			size += c.heapOfArray(&kid.leaf)
		}
	}
	return size
}
