package checkpoint

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/streamjoin/streamjoin/state"
)

// merge returns the last record of each key, in order of key.
func merge(layers []layer) []state.Record {
	total := 0
	for _, l := range layers {
		total += len(l.records)
	}
	places := make([]recordPlace, 0, total)
	for i, l := range layers {
		for j := range l.records {
			places = append(places, recordPlace{layer: int32(i), index: int32(j)})
		}
	}
	s := recordSorter{layers: layers, spare: make([]recordPlace, total)}
	s.sort(places, 0)
	merged := make([]state.Record, 0, total)
	for i, p := range places {
		// Equal keys have equal words, so most keys need not be fetched.
		if i+1 == total || p.word != places[i+1].word || !bytes.Equal(s.at(p).Key, s.at(places[i+1]).Key) {
			merged = append(merged, *s.at(p))
		}
	}
	return merged
}

// A recordPlace says where a record is. Its word is the eight bytes of its key by which it was last sorted.
type recordPlace struct {
	word         uint64
	layer, index int32
}

// A recordSorter sorts records by key, and keeps those with equal keys in order. It is a radix sort, which fetches each
// key once for every eight bytes. A sort that compares keys fetches each many times, and took longer than encoding
// them.
type recordSorter struct {
	layers []layer
	spare  []recordPlace
}

// fewRecords is the number up to which comparing keys is quicker.
const fewRecords = 16

func (s *recordSorter) at(p recordPlace) *state.Record { return &s.layers[p.layer].records[p.index] }

// sort sorts records whose keys agree before the offset from, if a short key is padded with zeros.
func (s *recordSorter) sort(places []recordPlace, from int) {
	if len(places) <= fewRecords || !s.loadWords(places, from) {
		slices.SortStableFunc(places, func(a, b recordPlace) int { return bytes.Compare(s.at(a).Key, s.at(b).Key) })
		return
	}
	s.sortByWord(places)
	for len(places) > 0 {
		same := 1
		for same < len(places) && places[same].word == places[0].word {
			same++
		}
		if same > 1 {
			s.sort(places[:same], from+8)
		}
		places = places[same:]
	}
}

// loadWords sets each word to the key's bytes at from, and reports whether any key is long enough to have one.
func (s *recordSorter) loadWords(places []recordPlace, from int) (found bool) {
	for i, p := range places {
		var word [8]byte
		if key := s.at(p).Key; from < len(key) {
			copy(word[:], key[from:])
			found = true
		}
		places[i].word = binary.BigEndian.Uint64(word[:])
	}
	return found
}

// sortByWord makes a counting pass for each byte in which the words differ, from the lowest.
func (s *recordSorter) sortByWord(places []recordPlace) {
	var differ uint64
	for _, p := range places {
		differ |= p.word ^ places[0].word
	}
	for shift := 0; shift < 64; shift += 8 {
		if byte(differ>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, p := range places {
			next[byte(p.word>>shift)]++
		}
		start := 0
		for b, count := range next {
			next[b], start = start, start+count
		}
		for _, p := range places {
			b := byte(p.word >> shift)
			s.spare[next[b]] = p
			next[b]++
		}
		copy(places, s.spare)
	}
}
