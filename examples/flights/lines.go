package main

import (
	"bufio"
	"errors"
)

// maxRow is the most bytes that a row may have. Without a limit, a file that has no line breaks, or a quote
// that is never closed, would be read into memory whole, and several times over.
const maxRow = 1 << 20

var errTooLong = errors.New("the row is over 1 MB, too long to read: is a line break or a closing quote missing?")

// A rowLimiter fails with errTooLong once a row has more than maxRow bytes. Each Read gives at most one line, so that
// a buffered reader on top of it does not read into the next row. Every line break comes out as a line feed.
type rowLimiter struct {
	in      *bufio.Reader
	used    int // by the current row
	afterCR bool
}

// startRow says that the next bytes belong to a new row.
func (l *rowLimiter) startRow() { l.used = 0 }

func (l *rowLimiter) Read(p []byte) (n int, _ error) {
	for n < len(p) && (n == 0 || p[n-1] != '\n') {
		c, err := l.in.ReadByte()
		if err != nil {
			return n, err
		}
		endsCRLF := l.afterCR && c == '\n'
		l.afterCR = c == '\r'
		if endsCRLF {
			continue
		} else if l.afterCR {
			c = '\n'
		}
		if l.used > 0 || c != '\n' { // Empty lines above a row are no part of it.
			l.used++
		}
		if l.used > maxRow {
			return n, errTooLong
		}
		p[n] = c
		n++
	}
	return n, nil
}
