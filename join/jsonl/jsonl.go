// Package jsonl reads and writes files of JSON Lines for [join.Run], so that a pipeline of files gives each result
// exactly once, whenever it is killed.
package jsonl

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"unicode/utf8"

	"github.com/streamjoin/streamjoin/internal/feed"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// maxLine is the length of the longest line that is read.
const maxLine = 64 << 20

// From returns the input that reads a file with one JSON value on each line, in UTF-8 and of at most 64 MiB.
// Blank lines are skipped. A line that does not decode, or whose key is the empty string, ends the run with an error
// that reads "file:line: cause".
//
// Its position is stored under the file's base name, so the directory may move between runs. A run refuses to go on
// in a file that no longer has the last line that was read, at the place where it was.
func From[K comparable, T any](path string, stamp func(T) (K, window.Time)) join.Input[K, T] {
	var missing K
	textual := feed.IsText(reflect.TypeFor[K]())
	read := func(at *position) iter.Seq2[T, error] {
		return func(yield func(T, error) bool) {
			var row, none T
			err := eachLine(path, at, func(line []byte) (bool, error) {
				row = none
				if err := json.Unmarshal(line, &row); err != nil {
					return false, err
				}
				if key, _ := stamp(row); textual && key == missing {
					return false, errors.New("the row's key is empty")
				}
				return yield(row, nil), nil
			})
			if err != nil {
				yield(none, err)
			}
		}
	}
	return join.Resume(join.Source[T, position]{Name: filepath.Base(path), Read: read}, stamp).ReadAhead()
}

// A position is the last line that was read.
type position struct {
	Line   int64
	Offset int64  // of its start
	Sum    uint32 // its CRC-32
}

// eachLine calls take for each line after a position that is not blank, and moves the position first.
func eachLine(path string, at *position, take func([]byte) (more bool, err error)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	if at.Offset > 0 {
		if _, err := file.Seek(at.Offset, io.SeekStart); err != nil {
			return err
		}
	}
	lines, end := bufio.NewScanner(file), at.Offset
	lines.Buffer(make([]byte, 64<<10), maxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		end += int64(n)
		return n, line, err
	})
	if at.Line > 0 && (!lines.Scan() || crc32.ChecksumIEEE(lines.Bytes()) != at.Sum) {
		return fmt.Errorf("%s:%d: the file has changed since this line was read from it", path, at.Line)
	}
	for start := end; lines.Scan(); start = end {
		*at = position{at.Line + 1, start, crc32.ChecksumIEEE(lines.Bytes())}
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		more, err := true, error(nil)
		switch {
		case len(line) == 0:
		case !utf8.Valid(line): // encoding/json would replace such bytes, and so make different keys equal
			err = errors.New("the text is not UTF-8; save the file in that encoding")
		case string(line) == "null": // it would pass for a row of zeros
			err = errors.New("the value is null")
		default:
			more, err = take(line)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, at.Line, err)
		}
		if !more {
			return nil
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s:%d: %w", path, at.Line+1, err)
	}
	return nil
}

// To returns the output that writes results to a file, one on each line. Run creates the file and its directory, or
// cuts the file back to its length at the last commit. That length is stored under the file's base name.
func To[K comparable, T any](results join.Input[K, T], path string) join.Outlet {
	w := &writer{path: path}
	w.encoder = json.NewEncoder(&w.buffer)
	w.encoder.SetEscapeHTML(false)
	return join.To(results, join.Sink[T]{
		Name: filepath.Base(path), Write: func(result T) error { return w.write(result) }, Flush: w.flush,
		Rewind: w.rewind,
	})
}

// A writer has its file open only while it appends to it, and so needs no closing.
type writer struct {
	path           string
	buffer         bytes.Buffer
	encoder        *json.Encoder
	length, synced int64
}

func (w *writer) rewind(length int64) error {
	if err := os.MkdirAll(filepath.Dir(w.path), 0o777); err != nil {
		return err
	}
	w.buffer.Reset()
	w.length, w.synced = length, length
	err := with(w.path, os.O_WRONLY|os.O_CREATE, func(file *os.File) error {
		info, err := file.Stat()
		if err == nil && info.Size() < length {
			return fmt.Errorf("%s has %d bytes, and so has lost results: it had %d at the last commit", w.path,
				info.Size(), length)
		}
		return errors.Join(err, file.Truncate(length))
	})
	// The file's name must outlive a loss of power too. Not every system can sync a directory.
	_ = with(filepath.Dir(w.path), os.O_RDONLY, (*os.File).Sync)
	return err
}

func (w *writer) write(result any) error {
	if err := w.encoder.Encode(result); err != nil {
		return fmt.Errorf("write a result to %s: %w", w.path, err)
	}
	if w.buffer.Len() < 256<<10 {
		return nil
	}
	return with(w.path, os.O_WRONLY|os.O_APPEND, w.spill)
}

func (w *writer) spill(file *os.File) error {
	n, err := w.buffer.WriteTo(file)
	w.length += n
	return err
}

func (w *writer) flush() (int64, error) {
	if w.buffer.Len() == 0 && w.synced == w.length {
		return w.length, nil
	}
	err := with(w.path, os.O_WRONLY|os.O_APPEND, func(file *os.File) error {
		return errors.Join(w.spill(file), file.Sync())
	})
	w.synced = w.length
	return w.length, err
}

func with(path string, flag int, use func(*os.File) error) error {
	file, err := os.OpenFile(path, flag, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}
