package flowjoin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// A blob is a key's state as bytes. What one release writes, every later one reads. Versions 1 and 2 both are:
//
//	version, shape, rule   a byte each; the rule is its operator.Kind
//	types                  a uvarint count, and then that many fingerprints, which fingerprints.go describes
//	value                  what state.Value.AppendBinary gives, which is of the same version
//	checksum               the CRC-32C of all before it, in 4 bytes; every version ends so
//
// Numbers are little-endian. All before the value is the header. A blob is always written whole, so its header
// describes all of it, and a blob of version 1 becomes one of version 2 when its key next changes.
const blobVersion = 2

// fixedBytes is the length of the version, the shape and the rule.
const fixedBytes = 3

// maxAccepted bounds the headers that a join remembers. A real state has one for each past change of its types.
const maxAccepted = 64

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errCorrupt = errors.New("the stored state is corrupt or cut, or flowjoin did not write it")
)

// A header is what one join puts before each value. All partitions share it.
type header struct {
	shape window.Shape
	rule  operator.Kind
	bytes []byte

	mu sync.Mutex
	// accepted has the other headers whose values this join is known to read, because checking one takes longer than
	// decoding most values. Each has the layouts with which to read them.
	accepted map[string]wire.Layouts
}

func newHeader(info join.Info) (*header, error) {
	rule, ok := operator.KindNamed(info.Rule)
	if !ok {
		return nil, fmt.Errorf("the rule %q has no number to store", info.Rule)
	}
	h := &header{shape: info.Window.Shape(), rule: rule, accepted: map[string]wire.Layouts{}}
	h.bytes = appendFingerprints([]byte{blobVersion, byte(h.shape), byte(rule)}, info.Types)
	return h, nil
}

// encode writes a blob into the empty buf.
func (h *header) encode(buf []byte, v state.Value) ([]byte, error) {
	buf, err := v.AppendBinary(append(buf, h.bytes...))
	return binary.LittleEndian.AppendUint32(buf, crc32.Checksum(buf, castagnoli)), err
}

func (h *header) decode(blob []byte, v state.Value) error {
	end := len(blob) - crc32.Size
	if end <= fixedBytes || binary.LittleEndian.Uint32(blob[end:]) != crc32.Checksum(blob[:end], castagnoli) {
		return errCorrupt
	}
	if value, same := bytes.CutPrefix(blob[:end], h.bytes); same {
		return v.UnmarshalBinary(value)
	}
	return h.decodeOther(blob[:end], v.(operator.TypedValue)) // the join has made v
}

// decodeOther reads a blob, less its checksum, that an earlier version wrote or that has other types.
func (h *header) decodeOther(data []byte, v operator.TypedValue) error {
	version, shape, rule := int(data[0]), window.Shape(data[1]), operator.Kind(data[2])
	switch {
	case version > blobVersion:
		return fmt.Errorf("the stored state has format version %d, which is newer than this release's %d",
			version, blobVersion)
	case version == 0 || rule == 0:
		return errCorrupt
	case shape != h.shape || rule != h.rule:
		return fmt.Errorf("the stored state is of the rule %q over the shape %v, "+
			"and this join is %q over %v: give it a state of its own", rule, shape, h.rule, h.shape)
	}
	stored, value, err := cutFingerprints(data[fixedBytes:], version)
	if err != nil {
		return err
	}
	layouts, err := h.accept(data[:len(data)-len(value)], stored, v.StoredTypes())
	if err != nil {
		return err
	}
	return v.UnmarshalWith(value, layouts)
}

// accept checks that the join's types lose nothing of values that were stored with another header.
func (h *header) accept(other []byte, stored *fingerprints, types map[string]*wire.Type) (wire.Layouts, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if layouts, ok := h.accepted[string(other)]; ok {
		return layouts, nil
	}
	layouts, err := stored.check(types)
	if err == nil && len(h.accepted) < maxAccepted {
		h.accepted[string(other)] = layouts
	}
	return layouts, err
}
