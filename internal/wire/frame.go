package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

// FormatVersion is the version of the values and states that this release writes.
// docs/format.md describes each version.
const FormatVersion = 2

// ErrCorrupt says that stored bytes are not what any release wrote.
var ErrCorrupt = errors.New("the data is corrupt or cut")

// A Writer appends numbers and values to Buf. It keeps its first error, so callers check once, at the end.
type Writer struct {
	Buf []byte
	Err error
}

// Fail records an error, unless there is one already. A nil error changes nothing.
func (w *Writer) Fail(err error) {
	if w.Err == nil {
		w.Err = err
	}
}

// Uint appends an unsigned varint.
func (w *Writer) Uint(n uint64) { w.Buf = binary.AppendUvarint(w.Buf, n) }

// Int appends a signed varint.
func (w *Writer) Int(n int64) { w.Buf = binary.AppendVarint(w.Buf, n) }

// Bool appends 1 or 0.
func (w *Writer) Bool(b bool) {
	if b {
		w.Uint(1)
	} else {
		w.Uint(0)
	}
}

// Bytes appends b after its length.
func (w *Writer) Bytes(b []byte) {
	w.Uint(uint64(len(b)))
	w.Buf = append(w.Buf, b...)
}

// Value appends a user's value after its length.
func (w *Writer) Value(t *Type, v unsafe.Pointer) {
	if w.Err != nil {
		return
	}
	start := len(w.Buf)
	buf, err := t.Append(append(w.Buf, 0), v) // most lengths take one byte
	if err != nil {
		w.Err = err
		return
	}
	var room [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(room[:0], uint64(len(buf)-start-1))
	if len(length) == 1 {
		buf[start] = length[0]
	} else {
		buf = slices.Replace(buf, start, start+1, length...)
	}
	w.Buf = buf
}

// A Reader reads from Buf what a [Writer] wrote. After its first error it reads only zeros.
type Reader struct {
	Buf     []byte
	Err     error
	Version int     // of the format that Buf is in
	Layouts Layouts // for version 1; may be nil
	// LeftOut says that Buf holds no value, because version 1 left it out as zero, as it did in the rows of a CoGroup.
	LeftOut bool
}

// Fail records an error, unless there is one already. A nil error changes nothing.
func (r *Reader) Fail(err error) {
	if r.Err == nil && err != nil {
		r.Buf, r.Err = nil, err
	}
}

// Require fails with [ErrCorrupt] unless ok is true.
func (r *Reader) Require(ok bool) {
	if !ok {
		r.Fail(ErrCorrupt)
	}
}

// Uint reads an unsigned varint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.Buf)
	r.pass(n)
	return v
}

// Int reads a signed varint.
func (r *Reader) Int() int64 {
	v, n := binary.Varint(r.Buf)
	r.pass(n)
	return v
}

func (r *Reader) pass(n int) {
	if n <= 0 {
		r.Fail(ErrCorrupt)
		return
	}
	r.Buf = r.Buf[n:]
}

// Bool reads 1 or 0.
func (r *Reader) Bool() bool {
	n := r.Uint()
	r.Require(n <= 1)
	return n == 1
}

// Bytes reads a length and then that many bytes, which it does not copy.
func (r *Reader) Bytes() []byte {
	n := r.Uint()
	r.Require(n <= uint64(len(r.Buf)))
	if r.Err != nil {
		return nil
	}
	b := r.Buf[:n]
	r.Buf = r.Buf[n:]
	return b
}

// ReadVersion reads the format's version into r.Version, and fails if it is past the newest that is known.
func (r *Reader) ReadVersion(newest int) {
	switch v := r.Uint(); {
	case v > uint64(newest):
		r.Fail(fmt.Errorf("format version %d is newer than this release's %d", v, newest))
	case v == 0:
		r.Fail(ErrCorrupt)
	default:
		r.Version = int(v)
	}
}

// End returns the first error, or one for bytes that are left over.
func (r *Reader) End() error {
	r.Require(len(r.Buf) == 0)
	return r.Err
}

// Value reads what [Writer.Value] wrote into the value at v, which must be zero.
func (r *Reader) Value(t *Type, v unsafe.Pointer) {
	if r.LeftOut {
		t.layoutIn(r.Layouts).zero(v, nil)
		return
	}
	data := r.Bytes()
	if r.Err == nil {
		r.Fail(t.DecodeWith(data, r.Version, r.Layouts, v))
	}
}
