package input

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// text undoes gzip and UTF-16, which is what Windows PowerShell makes of "> file".
func text(src io.Reader) (*bufio.Reader, error) {
	in := buffer(src)
	if head, _ := in.Peek(2); string(head) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = buffer(unzipped)
	}
	switch head, _ := in.Peek(4); {
	case len(head) < 2:
	case bytes.Contains(head, []byte{0, 0}):
		return nil, errors.New("the file is UTF-32, or not text: save it as UTF-8")
	case string(head[:2]) == "\xff\xfe", head[1] == 0:
		in = buffer(&utf16Reader{in, binary.LittleEndian})
	case string(head[:2]) == "\xfe\xff", head[0] == 0:
		in = buffer(&utf16Reader{in, binary.BigEndian})
	}
	return in, nil
}

func buffer(src io.Reader) *bufio.Reader {
	return bufio.NewReaderSize(&stickyReader{src: src}, bufferSize)
}

// A stickyReader repeats its first error, so that a Peek which ignores one does not lose it.
type stickyReader struct {
	src io.Reader
	err error
}

func (s *stickyReader) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.src.Read(p)
	}
	return n, s.err
}

// A utf16Reader turns UTF-16 into UTF-8.
type utf16Reader struct {
	in    *bufio.Reader
	order binary.ByteOrder
}

func (u *utf16Reader) Read(p []byte) (n int, err error) {
	if len(p) < utf8.UTFMax {
		return 0, io.ErrShortBuffer
	}
	for n+utf8.UTFMax <= len(p) && (n == 0 || u.in.Buffered() > 0) {
		c, err := u.unit()
		if err != nil {
			return n, err
		}
		if utf16.IsSurrogate(c) {
			low, _ := u.unit() // 0 after an error, which pairs with nothing
			c = utf16.DecodeRune(c, low)
			if c == utf8.RuneError {
				return n, errors.New("the UTF-16 text has half of a surrogate pair")
			}
		}
		n += utf8.EncodeRune(p[n:], c)
	}
	return n, nil
}

func (u *utf16Reader) unit() (rune, error) {
	b, err := u.in.Peek(2)
	if len(b) == 1 && errors.Is(err, io.EOF) {
		return 0, errors.New("the UTF-16 text is cut short")
	} else if err != nil {
		return 0, err
	}
	c := rune(u.order.Uint16(b))
	_, err = u.in.Discard(2)
	return c, err
}
