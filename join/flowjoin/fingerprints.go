package flowjoin

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/streamjoin/streamjoin/internal/wire"
)

// A fingerprint stands for one line of join.Info.Types in a blob, where the lines themselves would often be longer than
// the value. A line is a path to a part of a type, and that part's kind. Below, the hash of a text is the low half of
// its CRC-32C, and a path starts with its role and a space.
//
// In version 1 a fingerprint is the hash of the whole line, and they are in ascending order.
//
// In version 2 it is a uvarint depth, the hash of the path and the hash of the kind. They are in the order of the
// roles' names and then of the lines, and the depth counts the paths that lead to this one. So the lines of a dropped
// field can be found from its name alone: they are the one with its path, and the deeper ones that follow.
type fingerprint struct {
	depth      uint64
	path, kind uint16 // version 1 has only path, which covers the kind too
	taken      bool
}

func hash(text string) uint16 { return uint16(crc32.Checksum([]byte(text), castagnoli)) }

// appendFingerprints appends the count and the fingerprints of version 2.
func appendFingerprints(b []byte, types map[string][]string) []byte {
	count := 0
	for _, lines := range types {
		count += len(lines)
	}
	b = binary.AppendUvarint(b, uint64(count))
	for _, role := range slices.Sorted(maps.Keys(types)) {
		var outer []string // the paths that lead to the current one
		for _, line := range types[role] {
			path, kind := wire.SplitLine(line)
			for len(outer) > 0 && !wire.Under(path, outer[len(outer)-1]) {
				outer = outer[:len(outer)-1]
			}
			b = binary.AppendUvarint(b, uint64(len(outer)))
			b = binary.LittleEndian.AppendUint16(b, hash(role+" "+path))
			b = binary.LittleEndian.AppendUint16(b, hash(kind))
			outer = append(outer, path)
		}
	}
	return b
}

// fingerprints are those of one stored blob. They are the wire.Stored of each role in turn.
type fingerprints struct {
	version int
	all     []fingerprint
	role    string
	// dropped says that a type has dropped a field, whose fingerprints cannot be told from others in version 1.
	dropped bool
}

// cutFingerprints reads the count and the fingerprints at the start of data, and returns the rest.
func cutFingerprints(data []byte, version int) (_ *fingerprints, rest []byte, _ error) {
	count, n := binary.Uvarint(data)
	if n <= 0 || count > uint64(len(data)-n)/2 {
		return nil, nil, errCorrupt
	}
	data = data[n:]
	f := &fingerprints{version: version, all: make([]fingerprint, count)}
	for i := range f.all {
		if version == 1 {
			f.all[i].path, data = binary.LittleEndian.Uint16(data), data[2:]
			continue
		}
		depth, n := binary.Uvarint(data)
		if n <= 0 || len(data) < n+4 {
			return nil, nil, errCorrupt
		}
		path, kind := binary.LittleEndian.Uint16(data[n:]), binary.LittleEndian.Uint16(data[n+2:])
		f.all[i] = fingerprint{depth: depth, path: path, kind: kind}
		data = data[n+4:]
	}
	return f, data, nil
}

// Take implements wire.Stored.
func (f *fingerprints) Take(path, kind string) (found bool) {
	pathHash, kindHash := hash(f.role+" "+path), hash(kind)
	if f.version == 1 {
		pathHash, kindHash = hash(f.role+" "+path+": "+kind), 0
	}
	for i := range f.all {
		if line := &f.all[i]; line.path == pathHash && line.kind == kindHash {
			line.taken, found = true, true
		}
	}
	return found
}

// TakeAll implements wire.Stored.
func (f *fingerprints) TakeAll(path string) {
	if f.version == 1 {
		f.dropped = true
		return
	}
	pathHash := hash(f.role + " " + path)
	for i, first := range f.all {
		if first.path != pathHash {
			continue
		}
		f.all[i].taken = true
		for j := i + 1; j < len(f.all) && f.all[j].depth > first.depth; j++ {
			f.all[j].taken = true
		}
	}
}

// check returns an error if the types would lose something of the stored values. Otherwise it returns how to read them.
func (f *fingerprints) check(types map[string]*wire.Type) (wire.Layouts, error) {
	matches, layouts := map[string]wire.Match{}, wire.Layouts{}
	for role, t := range types {
		f.role = role
		matches[role] = t.Match(f, f.version)
		layouts.Add(matches[role])
	}
	left := slices.IndexFunc(f.all, func(line fingerprint) bool { return !line.taken })
	// Where version 1 cannot say whether what is left was dropped, the decoder is the judge. It refuses the value of
	// any field that is gone and was not dropped, and of any whose type it cannot read.
	if left < 0 || f.dropped {
		return layouts, nil
	}
	return nil, fmt.Errorf("a field of the stored rows or accumulator has been removed, renamed "+
		"or given another type: %s, or give the join a state of its own", f.explain(left, types, matches))
}

// explain says what it can about fingerprint i. A hash has a name only if the present types have that path.
func (f *fingerprints) explain(i int, types map[string]*wire.Type, matches map[string]wire.Match) string {
	const advice = "put it back, or give up its values with codec.Dropped"
	if f.version == 1 {
		return advice
	}
	parent := i
	for parent > 0 && f.all[parent].depth >= f.all[i].depth {
		parent--
	}
	explanation := advice
	for _, role := range slices.Sorted(maps.Keys(matches)) {
		for _, path := range slices.Sorted(maps.Keys(matches[role].Kinds)) {
			switch hash(role + " " + path) {
			case f.all[i].path:
				return fmt.Sprintf("in the %s, %v", role, types[role].Refusal(matches[role], path, ""))
			case f.all[parent].path:
				explanation = fmt.Sprintf("it was in the %s's %s: %s", role, path, advice)
			}
		}
	}
	return explanation
}
