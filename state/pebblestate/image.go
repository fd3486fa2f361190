package pebblestate

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
)

// An image is the records of one moment, as files. It never changes. The file COMMIT holds one.
type image struct {
	// A checkpoint of Pebble, by the names that Pebble knows. Both are empty in a new directory.
	metadata map[string][]byte // its manifest, options and markers
	levels   map[string]*table // its tables
	// Changes that Pebble has not been given yet, oldest first. See working.save.
	tail []*table
}

// tables yields each table.
func (im *image) tables(yield func(*table) bool) {
	for _, t := range im.levels {
		if !yield(t) {
			return
		}
	}
	slices.Values(im.tail)(yield)
}

func (im *image) hold() *image {
	for t := range im.tables {
		t.hold()
	}
	return im
}

func (im *image) release() {
	for t := range im.tables {
		t.release()
	}
}

// The file COMMIT has the magic, the version, the three lists of an image, and a CRC-32 of all that.
// A list starts with its length, as does a name or a file's content. Numbers are uvarints.
const (
	magic         = "streamjoin pebblestate\n"
	layoutVersion = 2 // Version 1 differs only in that its tables have no loose rows.
)

func (im *image) encode() []byte {
	b := []byte(magic)
	number := func(n int) { b = binary.AppendUvarint(b, uint64(n)) }
	text := func(s string) {
		number(len(s))
		b = append(b, s...)
	}
	file := func(t *table) { b = binary.AppendUvarint(binary.AppendUvarint(b, t.number), uint64(t.size.Load())) }

	number(layoutVersion)
	number(len(im.metadata))
	for _, name := range slices.Sorted(maps.Keys(im.metadata)) {
		text(name)
		text(string(im.metadata[name]))
	}
	number(len(im.levels))
	for _, name := range slices.Sorted(maps.Keys(im.levels)) {
		text(name)
		file(im.levels[name])
	}
	number(len(im.tail))
	for _, t := range im.tail {
		file(t)
	}
	return binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
}

// decodeImage returns an image that the caller holds.
func decodeImage(d *directory, data []byte) (*image, error) {
	if !bytes.HasPrefix(data, []byte(magic)) {
		return nil, fmt.Errorf("%w: its file %s is of another kind", ErrForeign, commitName)
	}
	end := len(data) - crc32.Size
	if end < len(magic) || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, corrupt("the file %s has a wrong checksum", commitName)
	}
	r := imageReader{rest: data[len(magic):end]}
	if version := r.number(); version == 0 || version > layoutVersion {
		return nil, fmt.Errorf("the directory has layout version %d, but this release reads only up to version %d",
			version, layoutVersion)
	}
	im := &image{metadata: map[string][]byte{}, levels: map[string]*table{}}
	for range r.length() {
		name := string(r.text())
		im.metadata[name] = r.text()
	}
	for range r.length() {
		name := string(r.text())
		im.levels[name] = r.table(d)
	}
	for range r.length() {
		im.tail = append(im.tail, r.table(d))
	}
	if r.failed || len(r.rest) > 0 {
		return nil, corrupt("the file %s is malformed", commitName)
	}
	return im.hold(), nil
}

// An imageReader reads zeros once it has failed.
type imageReader struct {
	rest   []byte
	failed bool
}

func (r *imageReader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		*r = imageReader{failed: true}
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// length reads the length of something whose parts take at least a byte each.
func (r *imageReader) length() int {
	n := r.number()
	if n > uint64(len(r.rest)) {
		*r = imageReader{failed: true}
		return 0
	}
	return int(n)
}

func (r *imageReader) text() []byte {
	n := r.length()
	text := r.rest[:n]
	r.rest = r.rest[n:]
	return text
}

func (r *imageReader) table(d *directory) *table {
	t := &table{dir: d, number: r.number(), synced: true}
	t.size.Store(int64(r.number()))
	return t
}
