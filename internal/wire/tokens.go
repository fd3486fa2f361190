package wire

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
)

// The first bytes of binary YSON's scalars.
const (
	tagString = 1
	tagInt    = 2
	tagFloat  = 3
	tagFalse  = 4
	tagTrue   = 5
	tagUint   = 6
	tagEntity = '#'
)

// The labels of version 2. The package's doc says what they are in front of.
const (
	labelYSON    = 'Y'
	labelBinary  = 'B'
	labelGob     = 'G'
	labelText    = 'T'
	labelCodec   = 'C'
	labelTime    = 'D'
	labelDynamic = 't'
	labelZero    = '>' // the attributes are empty
)

const (
	zeroValue = "<>#"
	marksName = '_'
)

// maxDepth bounds the stack. Writing and reading count alike, so what was written can be read.
const maxDepth = 10_000

var errDeep = fmt.Errorf("the value is cyclic, or nested more than %d deep", maxDepth)

func appendLabel(b []byte, label byte) []byte { return append(b, '<', label, '=', tagEntity, '>') }

func appendInt(b []byte, n int64) []byte { return binary.AppendVarint(append(b, tagInt), n) }

func appendUint(b []byte, n uint64) []byte { return binary.AppendUvarint(append(b, tagUint), n) }

func appendFloat(b []byte, x float64) []byte {
	return binary.LittleEndian.AppendUint64(append(b, tagFloat), math.Float64bits(x))
}

func appendString[S string | []byte](b []byte, s S) []byte {
	return append(binary.AppendUvarint(append(b, tagString), uint64(len(s))<<1), s...) // the length is a signed varint
}

// A decoder reads tokens. It keeps its first error. From then on it has no bytes left, and reads zeros.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) failf(format string, args ...any) {
	if d.err == nil {
		d.rest, d.err = nil, fmt.Errorf(format, args...)
	}
}

// end returns the first error in a value of type t, or one for bytes that are left over.
func (d *decoder) end(t reflect.Type) error {
	if len(d.rest) > 0 {
		d.failf("%d bytes follow the value", len(d.rest))
	}
	if d.err != nil {
		return fmt.Errorf("decode %v: %w", t, d.err)
	}
	return nil
}

// next returns the next byte without consuming it, or 0 if there is none.
func (d *decoder) next() byte {
	if len(d.rest) == 0 {
		return 0
	}
	return d.rest[0]
}

// nextLabel returns the label of the next value without consuming it, or 0 if it has none.
func (d *decoder) nextLabel() byte {
	if len(d.rest) < 2 || d.rest[0] != '<' {
		return 0
	}
	return d.rest[1]
}

// skip consumes c if it comes next.
func (d *decoder) skip(c byte) bool {
	if len(d.rest) == 0 || d.rest[0] != c {
		return false
	}
	d.rest = d.rest[1:]
	return true
}

func (d *decoder) expect(c byte, what string) {
	if !d.skip(c) {
		d.missing(what)
	}
}

func (d *decoder) missing(what string) { d.failf("corrupt, cut or of another type: expected %s", what) }

func (d *decoder) expectAll(text, what string) {
	for i := range len(text) {
		d.expect(text[i], what)
	}
}

func (d *decoder) expectLabel(label byte, what string) {
	d.expect('<', what)
	d.expect(label, what)
	d.expectAll("=#>", what)
}

// more reports whether an item comes before end, and consumes end if not.
func (d *decoder) more(end byte) bool { return d.err == nil && !d.skip(end) }

func (d *decoder) endItem() { d.expect(';', "the end of an item") }

func (d *decoder) take(n int64) []byte {
	if n < 0 || n > int64(len(d.rest)) {
		d.failf("corrupt or cut: expected %d bytes, found %d", n, len(d.rest))
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

// varint reads a tag and the unsigned varint after it.
func (d *decoder) varint(tag byte, what string) uint64 {
	if len(d.rest) < 2 || d.rest[0] != tag {
		d.missing(what)
		return 0
	}
	n, size := binary.Uvarint(d.rest[1:])
	if size <= 0 {
		d.failf("corrupt or cut in %s", what)
		return 0
	}
	d.rest = d.rest[1+size:]
	return n
}

// signed undoes the zigzag coding of a signed varint.
func signed(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

func (d *decoder) int() int64 { return signed(d.varint(tagInt, "an integer")) }

func (d *decoder) uint() uint64 { return d.varint(tagUint, "an unsigned integer") }

// bytes returns a string that is part of the input.
func (d *decoder) bytes() []byte { return d.take(signed(d.varint(tagString, "a string"))) }

func (d *decoder) bool() bool {
	if d.skip(tagTrue) {
		return true
	}
	d.expect(tagFalse, "a bool")
	return false
}

func (d *decoder) float() float64 {
	d.expect(tagFloat, "a float")
	b := d.take(8)
	if d.err != nil {
		return 0
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(b))
}
