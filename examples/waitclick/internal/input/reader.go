// Package input reads a file of hits or actions, in JSON Lines or as a YSON list fragment, from its start or from
// the position of a checkpoint.
package input

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"strings"

	"go.ytsaurus.tech/yt/go/yson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/streamjoin/streamjoin/examples/waitclick/internal/columns"
)

const (
	bom    = "\uFEFF"
	maxRow = 16 << 20
)

// A Position is the end of a row. It counts the text, after any gzip or UTF-16 has been undone.
type Position struct {
	Offset int64  `yson:"offset"`
	Sum    uint32 `yson:"sum"`   // CRC-32 of all before Offset
	Lines  int64  `yson:"lines"` // line breaks before Offset
	Rows   int64  `yson:"rows"`
	YSON   bool   `yson:"yson"` // the format, once Rows > 0
	End    bool   `yson:"end"`  // nothing came after Offset
}

// A Row is a hit or an action, with its place in the file. In place of a row it may hold the error that ended the
// file, which is either io.EOF or reads "name:line: cause".
type Row struct {
	columns.Row
	Line  int64    // where the row starts; in binary YSON, its number
	After Position // from which the next row is read
	Err   error
}

// A Reader decodes a file on a goroutine of its own, a few batches ahead. That overlaps decoding with joining, and
// lets the caller wait for rows and for other things at once.
type Reader struct {
	Batches chan []Row

	name  string
	table []string
	text  io.Reader
	at    Position
	line  int64 // where the current row starts
	rows  []Row // not yet sent
}

// NewReader returns a reader of the table's columns. The file's name says whether it is gzipped, and whether it is
// JSON or YSON. If it names neither of those, isYSON decides.
func NewReader(name string, src io.Reader, table []string, isYSON bool) (_ *Reader, err error) {
	src = bufio.NewReaderSize(src, 64<<10)
	plainName, zipped := strings.CutSuffix(strings.ToLower(name), ".gz")
	if zipped {
		if src, err = gzip.NewReader(src); err != nil {
			return nil, fmt.Errorf("%s:1: the name ends in .gz, but this is not gzip: %w", name, err)
		}
	}
	r := &Reader{Batches: make(chan []Row, 16), name: name, table: table}
	r.text = transform.NewReader(src, unicode.BOMOverride(transform.Nop))
	ext := filepath.Ext(plainName)
	r.at.YSON = ext == ".yson" || isYSON && !strings.Contains(ext, "json")
	return r, nil
}

// Resume skips to a position from an earlier run, and fails unless the file is the same up to there. It reads what
// it skips, since nothing less would show an edit. It must come before Run.
func (r *Reader) Resume(at Position) error {
	// The releases up to c606216 counted a byte order mark as text, so their position may include one.
	sum, sumWithMark := crc32.NewIEEE(), crc32.NewIEEE()
	_, _ = io.WriteString(sumWithMark, bom) // A hash never fails.
	n, err := io.CopyN(io.MultiWriter(sum, sumWithMark), r.text, max(0, at.Offset-int64(len(bom))))
	if err == nil && sumWithMark.Sum32() == at.Sum {
		at.Offset, at.Sum = n, sum.Sum32()
	} else if err == nil {
		_, err = io.CopyN(sum, r.text, at.Offset-n)
	}
	changed := r.name + " is not the input that was checkpointed"
	switch {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%s: it is shorter than the %d bytes already read", changed, at.Offset)
	case err != nil:
		return fmt.Errorf("%s: %w", r.name, err)
	case sum.Sum32() != at.Sum:
		return fmt.Errorf("%s: it differs within the %d rows already read", changed, at.Rows)
	case at.End:
		if _, err := io.CopyN(io.Discard, r.text, 1); !errors.Is(err, io.EOF) {
			return fmt.Errorf("%s: it has grown since it was read to its end", changed)
		}
	}
	if at.Rows == 0 {
		at.YSON = r.at.YSON
	}
	r.at = at
	return nil
}

// Run sends batches until one ends in an error, or until ctx ends.
func (r *Reader) Run(ctx context.Context) {
	decode := r.decodeJSON
	if r.at.YSON {
		decode = r.decodeYSON
	}
	read := r.at.Offset
	err := decode(ReadFunc(func(p []byte) (int, error) {
		if read-r.at.Offset > maxRow {
			return 0, errors.New("the row is over 16 MB, too long to read")
		}
		// The rows at hand go first, since a pipe may keep us waiting. That also keeps batches small.
		if err := r.send(ctx); err != nil {
			return 0, err
		}
		n, err := r.text.Read(p)
		read += int64(n)
		return n, err
	}))
	r.at.End = errors.Is(err, io.EOF)
	if !r.at.End {
		err = fmt.Errorf("%s:%d: %w", r.name, r.line, err)
	}
	r.rows = append(r.rows, Row{After: r.at, Err: err})
	_ = r.send(ctx) // It fails only if nobody is waiting any more.
}

func (r *Reader) send(ctx context.Context) error {
	if len(r.rows) > 0 {
		select {
		case r.Batches <- r.rows:
			r.rows = make([]Row, 0, len(r.rows)+1)
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

const advice = "JSON needs an object on each line, as jq -c writes, with LF or CRLF, and UTF-8 or a byte order mark; " +
	"YSON needs the name .yson or -format yson, and gzip the name .gz"

func (r *Reader) decodeJSON(text io.Reader) error {
	for lines := bufio.NewReader(text); ; {
		r.line = r.at.Lines + 1
		b, err := lines.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) || len(b) == 0 {
			return err
		}
		r.pass(b)
		if b = bytes.Trim(b, " \t\r\n"+bom); len(b) == 0 { // Files that were concatenated have marks inside.
			continue
		}
		if err := r.add(columns.JSON(b, r.table)); err != nil && r.at.Rows == 0 && (b[0] != '{' || !json.Valid(b)) {
			return fmt.Errorf("%w (%s)", err, advice) // The whole file may be in another format.
		} else if err != nil {
			return err
		}
	}
}

func (r *Reader) decodeYSON(text io.Reader) error {
	var ahead bytes.Buffer // what package yson has read beyond r.at
	// The rest of a file starts with the semicolon after a row, so we put an empty row in front, and skip that.
	start := "{};"
	if r.at.Rows > 0 {
		start = "{}"
	}
	text = io.MultiReader(strings.NewReader(start), io.TeeReader(text, &ahead))
	items := yson.NewReaderKind(text, yson.StreamListFragment)
	_, _ = items.NextRawValue()
	for {
		var item []byte
		more, err := items.NextListItem()
		if more {
			item, err = items.NextRawValue()
		}
		rest := bytes.TrimLeft(ahead.Bytes(), " \t\r\n;")
		r.pass(ahead.Next(ahead.Len() - len(rest)))
		r.line = r.at.Lines + 1
		if bytes.HasPrefix(rest, []byte("{\x01")) {
			r.line = r.at.Rows + 1 // Binary YSON has no lines, so its rows are numbered.
		}
		if errors.Is(err, io.EOF) {
			return errors.New("bad YSON: the row is cut short")
		} else if errors.As(err, new(*yson.SyntaxError)) {
			return fmt.Errorf("bad YSON: %w", err)
		} else if err != nil || !more {
			return cmp.Or(err, io.EOF)
		}
		r.pass(ahead.Next(len(item)))
		// yt read-table may put items such as <row_index=0># between the rows.
		if isControl := item[0] == '<' && item[len(item)-1] == '#'; !isControl {
			if err := r.add(columns.YSON(item, r.table)); err != nil {
				return err
			}
		}
	}
}

// pass moves the position past b.
func (r *Reader) pass(b []byte) {
	r.at.Offset += int64(len(b))
	r.at.Sum = crc32.Update(r.at.Sum, crc32.IEEETable, b)
	r.at.Lines += int64(bytes.Count(b, []byte("\n")))
}

func (r *Reader) add(row columns.Row, err error) error {
	if err == nil {
		r.at.Rows++
		r.rows = append(r.rows, Row{Row: row, Line: r.line, After: r.at})
	}
	return err
}

// A ReadFunc is an io.Reader.
type ReadFunc func([]byte) (int, error)

func (f ReadFunc) Read(p []byte) (int, error) { return f(p) }
