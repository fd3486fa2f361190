// Package input reads hits and actions from JSON Lines or a YSON list fragment, as people save them.
// A [Reader] decodes one stream, and a [Feed] runs one ahead of the join.
package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const (
	maxRow     = 16 << 20
	bufferSize = 64 << 10
	bom        = "\uFEFF"
)

var (
	errCut     = errors.New("the row is cut short")
	errTooLong = errors.New("the row is over 16 MB, too long to read")
)

// A Position is a place between two rows. It counts the text, after any gzip or UTF-16 has been undone.
type Position struct {
	Offset int64  `yson:"offset"`
	Sum    uint32 `yson:"sum"`   // CRC-32 of all before Offset
	Lines  int64  `yson:"lines"` // line breaks before Offset
	Rows   int64  `yson:"rows"`
	YSON   bool   `yson:"yson"` // the format, once Rows > 0
	End    bool   `yson:"end"`  // nothing came after Offset
}

// A Reader decodes the rows of one stream, whose format it tells from the content.
type Reader struct {
	name string
	src  io.Reader
	in   *bufio.Reader // the text of src; nil until the first read, which may block
	at   Position
	line int64  // where the current row starts
	raw  []byte // the current row's bytes
	cols columns
}

// NewReader returns a reader of src, which errors call name.
func NewReader(name string, src io.Reader, table Table) *Reader {
	return &Reader{name: name, src: src, cols: columns{table: table}}
}

// Resume skips to a position from an earlier run, and fails unless the stream is the same up to there. It
// reads what it skips, since nothing less would show an edit. It must come before any Next.
func (r *Reader) Resume(at Position) error {
	err := r.start()
	sum := crc32.NewIEEE()
	if err == nil {
		_, err = io.CopyN(sum, r.in, at.Offset)
	}
	switch {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%s is not the input that was checkpointed: it is shorter than the %d bytes already read", r.name, at.Offset)
	case err != nil:
		return fmt.Errorf("%s: %w", r.name, err)
	case sum.Sum32() != at.Sum:
		return fmt.Errorf("%s is not the input that was checkpointed: it differs within the %d rows already read", r.name, at.Rows)
	}
	if _, err := r.in.Peek(1); at.End && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is not the input that was checkpointed: it has grown since it was read to its end", r.name)
	}
	r.at = at
	return nil
}

// Next returns the next row. At the end it returns io.EOF, and a row with only After set.
// Any other error reads "name:line: cause", and is final.
func (r *Reader) Next() (Row, error) {
	row, err := r.next()
	if err != nil && !r.at.End {
		return Row{}, fmt.Errorf("%s:%d: %w", r.name, r.line, err)
	}
	row.After = r.at
	return row, err
}

func (r *Reader) next() (Row, error) {
	r.cols.reset()
	for {
		err := r.skipSpace()
		r.line, r.raw = r.at.Lines+1, r.raw[:0]
		if err != nil {
			r.at.End = errors.Is(err, io.EOF)
			return Row{}, err
		}
		if r.at.Rows == 0 {
			r.at.YSON = r.looksLikeYSON()
		}
		if r.at.YSON {
			err = r.readYSON()
		} else {
			err = r.readJSON()
		}
		r.count(r.raw)
		if errors.Is(err, errControl) {
			continue
		} else if err != nil {
			return Row{}, err
		}
		r.at.Rows++
		return r.cols.row(r.line)
	}
}

func (r *Reader) start() (err error) {
	if r.in == nil {
		r.in, err = text(r.src)
	}
	return err
}

// skipSpace moves to the start of a row. A byte order mark may precede any, as files get concatenated.
func (r *Reader) skipSpace() error {
	if err := r.start(); err != nil {
		return err
	}
	for afterCR := false; ; {
		b, err := r.in.Peek(1)
		if err != nil {
			return err
		}
		switch c := b[0]; {
		case c == '\r', c == '\n' && !afterCR:
			r.at.Lines++
		case c == '\n', c == ' ', c == '\t', c == ';' && r.at.YSON:
		case c == bom[0]:
			b, _ = r.in.Peek(len(bom))
			if string(b) != bom {
				return nil
			}
		default:
			return nil
		}
		afterCR = b[0] == '\r'
		r.count(b)
		_, _ = r.in.Discard(len(b)) // cannot fail: b is buffered
	}
}

// looksLikeYSON finds what follows the first column's name: "=" in YSON, ":" in JSON.
func (r *Reader) looksLikeYSON() bool {
	quoted := false
	for i := 0; ; i++ {
		b, err := r.in.Peek(i + 1)
		if err != nil || b[0] != '{' && b[0] != '<' {
			return false
		}
		switch c := b[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case !quoted && (c == ':' || c == '=' || c == ysonString):
			return c != ':'
		}
	}
}

func (r *Reader) count(b []byte) {
	r.at.Offset += int64(len(b))
	r.at.Sum = crc32.Update(r.at.Sum, crc32.IEEETable, b)
}

// buffered returns the bytes that are at hand, and waits only if there are none.
func (r *Reader) buffered() ([]byte, error) {
	if _, err := r.in.Peek(1); err != nil {
		return nil, err
	}
	return r.in.Peek(r.in.Buffered())
}

// take moves b, which is the start of what is buffered, to the current row.
func (r *Reader) take(b []byte) error {
	if len(r.raw)+len(b) > maxRow {
		return errTooLong
	}
	r.raw = append(r.raw, b...)
	_, err := r.in.Discard(len(b))
	return err
}

// before returns b up to the first c, or all of it.
func before(b []byte, c byte) []byte {
	if i := bytes.IndexByte(b, c); i >= 0 {
		return b[:i]
	}
	return b
}
