package timeline

import (
	"unsafe"

	"github.com/streamjoin/streamjoin/window"
)

// A line is a Line of any type. The compiler makes generic code again for each type of row in a program, so all that
// can do without that type works on a line, and that includes the whole tree.
type line struct {
	data      unsafe.Pointer // to a tree if tall is set, and else to an array of Item[T]
	len, room uint8          // of the array
	tall      bool
	marks     uint32 // bit i belongs to item i of the array
}

// times returns the times of the array, whose items have a size.
func (l *line) times(size uintptr) times { return times{l.data, size, int(l.len)} }

// times reads the times of an array of items.
type times struct {
	items unsafe.Pointer
	size  uintptr
	len   int
}

func (ts times) item(i int) unsafe.Pointer { return unsafe.Add(ts.items, uintptr(i)*ts.size) }
func (ts times) at(i int) window.Time      { return *(*window.Time)(ts.item(i)) }

// before returns the number of items that are earlier than t. It searches as countBefore does.
func (ts times) before(t window.Time) (n int) {
	for offset, end := 3*ts.size, uintptr(ts.len)*ts.size; offset < end; offset += 4 * ts.size {
		n += bit(*(*window.Time)(unsafe.Add(ts.items, offset)) < t)
	}
	n *= 4
	for i, end := n, min(n+3, ts.len); i < end; i++ {
		n += bit(ts.at(i) < t)
	}
	return n
}

// timesWithin has a bit for each of n items of a size whose time is in a span. No branch depends on the times.
// Nor does any depend on n, as it looks at the whole room. The processor could predict neither.
func timesWithin(items unsafe.Pointer, size uintptr, n, room uint8, span window.Span) (which uint32) {
	length := uint64(max(span.End, span.Start) - span.Start)
	for i := uintptr(room); i > 0; i-- {
		at := *(*window.Time)(unsafe.Add(items, (i-1)*size))
		which = which<<1 | uint32(bit(uint64(at-span.Start) < length))
	}
	return which & uint32(uint64(1)<<(n%64)-1)
}

func (l *line) floor(t window.Time, size uintptr) unsafe.Pointer {
	if l.tall {
		tr := (*tree)(l.data)
		tr.relieve()
		return tr.floor(&tr.root, t)
	}
	ts := l.times(size)
	for i := ts.len - 1; i >= 0; i-- {
		if ts.at(i) <= t {
			return ts.item(i)
		}
	}
	return nil
}

func (l *line) ceil(t window.Time, size uintptr) unsafe.Pointer {
	if l.tall {
		tr := (*tree)(l.data)
		tr.relieve()
		return tr.ceil(&tr.root, t)
	}
	ts := l.times(size)
	for i := range ts.len {
		if ts.at(i) >= t {
			return ts.item(i)
		}
	}
	return nil
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
