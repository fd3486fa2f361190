package input

import (
	"bufio"
	"bytes"
	"errors"
	"strings"
)

// ParseJSON reads a row that came on its own, as in a message, by the rules for a row of a file.
// It may be spread over lines. The Row does not point into b.
func ParseJSON(b []byte, table Table) (Row, error) {
	b = bytes.Trim(bytes.TrimPrefix(b, []byte(bom)), " \t\r\n")
	switch {
	case len(b) == 0:
		return Row{}, errors.New("the row is empty")
	case b[0] != '{':
		return Row{}, errors.New(excerpt(b) + " is not a JSON object")
	}
	// This is a Reader that has taken the whole row and is at the end of its stream.
	r := Reader{in: bufio.NewReaderSize(strings.NewReader(""), 0), raw: b, cols: columns{table: table}}
	if err := r.readJSON(); err != nil {
		return Row{}, err
	}
	return r.cols.row(0)
}
