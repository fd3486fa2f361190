package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// readJSON reads one line into r.cols.
func (r *Reader) readJSON() error {
	for {
		b, err := r.buffered()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		part := before(before(b, '\n'), '\r')
		if err := r.take(part); err != nil {
			return err
		}
		if len(part) < len(b) {
			break
		}
	}
	if err := checkJSON(r.raw); err != nil {
		return err
	}
	// Splitting the line here, and not with json.Unmarshal, is faster, and shows what that would
	// pass over: a column that comes twice, and text that is not Unicode.
	for rest := r.raw[1:]; ; {
		var name, token []byte
		name, rest = nextToken(rest)
		if name[0] == '}' {
			return nil
		}
		token, rest = nextToken(rest)
		name, _ = unquote(name) // nil if it is broken, which is no column of ours
		if col, exact := r.cols.find(name); col != none {
			v, err := jsonValue(token)
			if err != nil {
				return fmt.Errorf("%s %w", col, err)
			}
			r.cols.set(col, exact, v)
		}
	}
}

func checkJSON(line []byte) error {
	switch {
	case line[0] == '[':
		return errors.New("a list, where a row should be: for a JSON array, jq -c '.[]' gives JSON Lines")
	case line[0] != '{':
		return fmt.Errorf("%s is not a JSON object or a YSON map", excerpt(line))
	case json.Valid(line):
		return nil
	case string(bytes.TrimSpace(line)) == "{":
		return fmt.Errorf("%w, or spread over lines: jq -c . gives JSON Lines", errCut)
	}
	var v json.RawMessage
	if err := json.NewDecoder(bytes.NewReader(line)).Decode(&v); errors.Is(err, io.ErrUnexpectedEOF) {
		return errCut
	} else if err != nil {
		return fmt.Errorf("bad JSON: %w", err)
	}
	return fmt.Errorf("bad JSON: %s follows the row on its line", excerpt(line[len(v):]))
}

// nextToken cuts a name, a whole value or the closing brace from the inside of an object. The object is
// valid JSON, so every loop meets its end.
func nextToken(b []byte) (token, rest []byte) {
	for isSeparator(b[0]) {
		b = b[1:]
	}
	for i, depth := 0, 0; ; i++ {
		switch b[i] {
		case '"':
			for i++; b[i] != '"'; i++ {
				if b[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		default:
			if !isSeparator(b[i+1]) && b[i+1] != '}' {
				continue
			}
		}
		if depth <= 0 {
			return b[:i+1], b[i+1:]
		}
	}
}

func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

func jsonValue(token []byte) (value, error) {
	switch token[0] {
	case '"':
		s, err := unquote(token)
		return value{str, s}, err
	case 'n':
		return value{}, nil
	case '{', '[':
		return value{kind: nested}, nil
	}
	return value{literal, token}, nil
}

func unquote(token []byte) ([]byte, error) {
	if !utf8.Valid(token) {
		return nil, errors.New("is not UTF-8: save the file in that encoding")
	}
	if bytes.IndexByte(token, '\\') < 0 {
		return token[1 : len(token)-1], nil
	}
	var s string
	if err := json.Unmarshal(token, &s); err != nil {
		return nil, err
	}
	b := []byte(s)
	// Unmarshal puts U+FFFD for half a pair, so there must be no more of those than were written.
	if n := bytes.Count(b, replacement); n > 0 {
		escaped := bytes.ToLower(bytes.ReplaceAll(token, []byte(`\\`), nil))
		if n > bytes.Count(token, replacement)+bytes.Count(escaped, []byte(`\ufffd`)) {
			return nil, errSurrogate
		}
	}
	return b, nil
}

var (
	replacement  = []byte(string(utf8.RuneError))
	errSurrogate = errors.New(`has a \u escape that is no Unicode character`)
)
