package timeline

import (
	"unsafe"

	"github.com/streamjoin/streamjoin/window"
)

// An Array is the items of a short Line, or of one leaf of a long one.
type Array struct {
	first unsafe.Pointer
	size  uintptr // of an item
}

// At returns item i, which must lie within the array's room.
func (a Array) At(i int) *Item { return (*Item)(unsafe.Add(a.first, uintptr(i)*a.size)) }

// before returns how many of the first length items are earlier than t. It searches as countBefore does.
func (a Array) before(length int, t window.Time) (n int) {
	for i := 3; i < length; i += 4 {
		n += bit(a.At(i).At < t)
	}
	n *= 4
	for i, end := n, min(n+3, length); i < end; i++ {
		n += bit(a.At(i).At < t)
	}
	return n
}

// within has a bit for each of n items whose time is in a span. No branch depends on the times.
// Nor does any depend on n, as it looks at the whole room. The processor could predict neither.
func (a Array) within(n, room uint8, span window.Span) (which uint32) {
	length := uint64(max(span.End, span.Start) - span.Start)
	for i := int(room); i > 0; i-- {
		which = which<<1 | uint32(bit(uint64(a.At(i-1).At-span.Start) < length))
	}
	return which & uint32(uint64(1)<<(n%64)-1)
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
