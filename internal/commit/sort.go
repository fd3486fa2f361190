package commit

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/streamjoin/streamjoin/state"
)

// A sortItem stands for a record while it is sorted. It carries a few bytes of the key, because fetching the key for
// each comparison would take most of the time.
type sortItem struct {
	digits uint64 // seven bytes of the key, padded with zeros, and then how many of them are real
	index  uint32
}

const digitBytes = 7

// Order returns the index of the last record of each key, in order of key.
func Order(records []state.Record) []uint32 {
	items := make([]sortItem, len(records))
	for i := range items {
		items[i].index = uint32(i)
	}
	s := sorter{records: records, order: make([]uint32, 0, len(records))}
	s.sort(items, 0)
	return s.order
}

type sorter struct {
	records []state.Record
	order   []uint32
}

// sort appends items to the order. Their keys agree in the first depth bytes.
func (s *sorter) sort(items []sortItem, depth int) {
	for i := range items {
		rest := s.records[items[i].index].Key[depth:]
		var digits [8]byte
		digits[digitBytes] = byte(copy(digits[:digitBytes], rest))
		items[i].digits = binary.BigEndian.Uint64(digits[:])
	}
	sortDigits(items)
	for len(items) > 0 {
		n, last := 1, items[0].index
		for ; n < len(items) && items[n].digits == items[0].digits; n++ {
			last = max(last, items[n].index)
		}
		if n > 1 && byte(items[0].digits) == digitBytes {
			s.sort(items[:n], depth+digitBytes)
		} else { // There is one record, or the keys have ended and so are equal.
			s.order = append(s.order, last)
		}
		items = items[n:]
	}
}

// sortDigits is a radix sort in place, on the highest eight bits in which the digits differ.
func sortDigits(items []sortItem) {
	if len(items) < 48 {
		slices.SortFunc(items, func(a, b sortItem) int { return cmp.Compare(a.digits, b.digits) })
		return
	}
	var differ uint64
	for _, item := range items {
		differ |= item.digits ^ items[0].digits
	}
	if differ == 0 {
		return
	}
	shift := 0
	for differ>>shift > 0xff {
		shift++
	}
	var next, end [256]int // for each bucket, its first place that is not settled, and its end
	for _, item := range items {
		end[byte(item.digits>>shift)]++
	}
	for b := 1; b < len(end); b++ {
		next[b] = end[b-1]
		end[b] += end[b-1]
	}
	for b := range end {
		for next[b] < end[b] {
			home := byte(items[next[b]].digits >> shift)
			items[next[b]], items[next[home]] = items[next[home]], items[next[b]]
			next[home]++
		}
	}
	start := 0
	for _, stop := range end {
		if stop-start > 1 {
			sortDigits(items[start:stop])
		}
		start = stop
	}
}
