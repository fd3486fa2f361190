package input

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"go.ytsaurus.tech/yt/go/yson"
)

// The bytes that start a value in binary YSON.
const (
	ysonString = 1 + iota
	ysonInt
	ysonFloat
	ysonFalse
	ysonTrue
	ysonUint
)

// errControl stands for an item such as <row_index=0>#, which yt read-table may put between rows.
var errControl = errors.New("not a row")

// surrogateEscape matches the escape of half a UTF-16 pair, which package yson would silently turn into U+FFFD.
var surrogateEscape = regexp.MustCompile(`[^\\](\\\\)*\\(u|U0000)[dD][89a-fA-F]`)

// readYSON reads one item of a list fragment into r.cols.
func (r *Reader) readYSON() error {
	var f frame
	for !f.done {
		b, err := r.buffered()
		if errors.Is(err, io.EOF) {
			err = errCut
		} else if err == nil {
			b, err = f.scan(b)
		}
		if err == nil {
			err = r.take(b)
		}
		if f.binary {
			r.line = r.at.Rows + 1 // binary has no lines, so its rows are numbered
		}
		if err != nil {
			return err
		}
	}
	r.at.Lines += f.lines

	y := yson.NewReaderFromBytes(r.raw)
	switch event, err := y.Next(true); {
	case err != nil:
		return badYSON(err)
	case r.raw[0] == '<' && event == yson.EventLiteral && y.Type() == yson.TypeEntity:
		return errControl
	case event != yson.EventBeginMap:
		return fmt.Errorf("%s is not a YSON map", excerpt(r.raw))
	}
	for {
		more, err := y.NextKey()
		if err != nil || !more {
			return badYSON(err)
		}
		col, exact := r.cols.find(y.Bytes())
		if col == none {
			if _, err := y.NextRawValue(); err != nil {
				return badYSON(err)
			}
			continue
		}
		v, err := ysonValue(y)
		if err != nil {
			return badYSON(err)
		}
		if !f.binary && bytes.Contains(v.text, replacement) && surrogateEscape.Match(r.raw) {
			return fmt.Errorf("%s %w", col, errSurrogate)
		}
		r.cols.set(col, exact, v)
	}
}

func badYSON(err error) error {
	var number *strconv.NumError
	if errors.As(err, &number) { // Its own message quotes the number whole, however long that is.
		return fmt.Errorf("bad YSON: the number %s: %w", excerpt([]byte(number.Num)), number.Err)
	}
	if err != nil {
		return fmt.Errorf("bad YSON: %w", err)
	}
	return nil
}

func ysonValue(y *yson.Reader) (value, error) {
	event, err := y.Next(true)
	if err != nil {
		return value{}, err
	}
	if event != yson.EventLiteral {
		y.Undo(event)
		_, err = y.NextRawValue()
		return value{kind: nested}, err
	}
	switch y.Type() {
	case yson.TypeString:
		return value{str, y.Bytes()}, nil
	case yson.TypeInt64:
		return value{literal, strconv.AppendInt(nil, y.Int64(), 10)}, nil
	case yson.TypeUint64:
		return value{literal, strconv.AppendUint(nil, y.Uint64(), 10)}, nil
	case yson.TypeFloat64:
		return value{literal, strconv.AppendFloat(nil, y.Float64(), 'f', -1, 64)}, nil
	case yson.TypeBool:
		return value{literal, strconv.AppendBool(nil, y.Bool())}, nil
	}
	return value{}, nil
}

// A frame finds where an item ends, which yson.Reader does not tell. It leaves checking the syntax to yson.Reader.
type frame struct {
	depth        int
	quoted       bool
	skip         int64  // bytes to pass unseen: of a binary value, or the one after a backslash
	marker       byte   // of the varint being read, or 0
	varint       uint64 // its value so far
	shift        int
	lines        int64
	binary, done bool
}

// scan returns the part of b that belongs to the item.
func (f *frame) scan(b []byte) ([]byte, error) {
	for i := 0; i < len(b); i++ {
		switch c := b[i]; {
		case f.skip > 0:
			n := min(f.skip, int64(len(b)-i))
			f.skip -= n
			i += int(n) - 1
		case f.marker != 0:
			if err := f.scanVarint(c); err != nil {
				return nil, err
			}
		case c == '\n':
			f.lines++
		case c == '"':
			f.quoted = !f.quoted
		case f.quoted:
			if c == '\\' {
				f.skip = 1
			}
		case c == ysonString, c == ysonInt, c == ysonUint:
			f.marker, f.varint, f.shift, f.binary = c, 0, 0, true
		case c == ysonFloat:
			f.skip = 8
		case c == '{', c == '[', c == '<':
			f.depth++
		case c == '>':
			f.depth--
		case c == '}', c == ']':
			f.depth--
			fallthrough
		case c == '#', c == ';':
			f.done = f.depth <= 0
			if f.done {
				return b[:i+1], nil
			}
		}
	}
	return b, nil
}

func (f *frame) scanVarint(c byte) error {
	if f.shift == 7*(binary.MaxVarintLen64-1) && c > 1 {
		return errors.New("bad YSON: a number has over 64 bits")
	}
	f.varint |= uint64(c&0x7f) << f.shift
	f.shift += 7
	if c >= 0x80 {
		return nil
	}
	if f.marker == ysonString {
		f.skip = int64(f.varint >> 1) // The lowest bit is the sign.
		if f.skip > maxRow {
			return errTooLong
		}
	}
	f.marker = 0
	return nil
}
