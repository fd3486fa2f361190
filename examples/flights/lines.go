package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// maxRow is the most bytes that a row may have. Without a limit, a file that has no line breaks, or a quote
// that is never closed, would be read into memory whole, and several times over.
const maxRow = 1 << 20

var errTooLong = errors.New("the row is over 1 MB, too long to read: is a line break or a closing quote missing?")

// A rowLimiter fails with errTooLong once a row has more than maxRow bytes. Each Read gives at most one line,
// so that a buffered reader on top of it does not read into the next row.
type rowLimiter struct {
	in   *bufio.Reader
	used int // by the current row
}

func newRowLimiter(in io.Reader) *rowLimiter {
	lines := bufio.NewReader(in)
	head, _ := lines.Peek(lines.Size()) // An error comes again when the lines are read.
	if !bytes.Contains(head, []byte("\n")) {
		lines = bufio.NewReader(crLines{lines})
	}
	return &rowLimiter{in: lines}
}

// startRow says that the next bytes belong to a new row.
func (l *rowLimiter) startRow() { l.used = 0 }

func (l *rowLimiter) Read(p []byte) (int, error) {
	if _, err := l.in.Peek(1); err != nil {
		return 0, err
	}
	line, _ := l.in.Peek(min(len(p), l.in.Buffered())) // It cannot fail on what is buffered.
	if end := bytes.IndexByte(line, '\n'); end >= 0 {
		line = line[:end+1]
	}
	emptyLine := l.used == 0 && len(bytes.TrimRight(line, "\r\n")) == 0
	if !emptyLine { // Empty lines above a row are no part of it.
		l.used += len(line)
	}
	if l.used > maxRow {
		return 0, errTooLong
	}
	return l.in.Read(p[:len(line)])
}

// crLines reads a file whose lines end in CR alone, as some spreadsheets on a Mac save them.
type crLines struct{ io.Reader }

func (r crLines) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}
