// Package output writes JSON Lines to a file that can be cut back to a checkpoint, or to a stream that cannot.
package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"
)

const bufferSize = 64 << 10

// A Mark says what an output held at a checkpoint. The zero Mark is an output with nothing in it.
type Mark struct {
	Path   string `yson:"path"` // absolute; empty for a stream
	Length int64  `yson:"length"`
	Sum    uint32 `yson:"sum"` // CRC-32
}

// A Writer buffers lines, and passes on only whole ones, so that two may share a stream.
type Writer struct {
	to      io.Writer
	file    *os.File // nil for a stream that the caller owns
	created bool     // by Open, and not yet used
	mark    Mark     // of what has been passed on
	buf     bytes.Buffer
	enc     *json.Encoder
	err     error
}

// Stream returns a writer to w, which it never closes.
func Stream(w io.Writer) *Writer {
	o := &Writer{to: w}
	o.enc = json.NewEncoder(&o.buf)
	o.enc.SetEscapeHTML(false)
	return o
}

// Open opens or creates path and leaves its content alone until Start, so that a job can still be refused.
// A pipe or a device is a stream.
func Open(path string) (*Writer, error) {
	_, missing := os.Stat(path)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	o := Stream(f)
	o.file, o.created = f, errors.Is(missing, fs.ErrNotExist)
	info, err := f.Stat()
	if err == nil && info.Mode().IsRegular() {
		o.mark.Path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, errors.Join(err, o.Close())
	}
	return o, nil
}

// Check fails unless this is the output that had the mark, perhaps with more lines if the job was not finished.
func (o *Writer) Check(m Mark, finished bool) error {
	switch {
	case m.Length > 0 && m.Path != "" && o.mark.Path == "":
		return fmt.Errorf("the rows so far went to %s, and the rest must follow them", m.Path)
	case o.mark.Path == "":
		return nil
	case m.Length > 0 && m.Path == "":
		return fmt.Errorf("%s would lack the rows so far, which went to no file", o.file.Name())
	}
	f, err := os.Open(o.mark.Path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // only read
	sum := crc32.NewIEEE()
	n, err := io.CopyN(sum, f, m.Length)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	more, _ := f.Read(make([]byte, 1))
	changed := o.file.Name() + " is not the output that was checkpointed"
	switch {
	case o.created && m.Length > 0:
		return fmt.Errorf("%s: it does not exist, and the rows so far went to %s", changed, m.Path)
	case n < m.Length:
		return fmt.Errorf("%s: it is shorter than the %d bytes committed", changed, m.Length)
	case sum.Sum32() != m.Sum:
		return fmt.Errorf("%s: it differs within the %d bytes committed", changed, m.Length)
	case more > 0 && finished:
		return fmt.Errorf("%s: it has grown since the job finished", changed)
	case more > 0 && m.Length == 0 && m.Path != o.mark.Path: // with no bytes to compare, only the name tells
		return fmt.Errorf("%s: it is not empty, and the job has not written to it", changed)
	}
	return nil
}

// Start cuts a file back to the mark, and writes on from there.
func (o *Writer) Start(m Mark) error {
	o.mark.Length, o.mark.Sum, o.created = m.Length, m.Sum, false
	if o.mark.Path == "" {
		return nil
	}
	size, err := o.file.Seek(0, io.SeekEnd)
	if err == nil && size != m.Length {
		err = o.file.Truncate(m.Length)
	}
	if err == nil {
		_, err = o.file.Seek(m.Length, io.SeekStart)
	}
	// Make a new file's name outlive a power cut, on systems that can sync a directory.
	if target, err := filepath.EvalSymlinks(o.mark.Path); err == nil {
		if dir, err := os.Open(filepath.Dir(target)); err == nil {
			_, _ = dir.Sync(), dir.Close()
		}
	}
	return err
}

// Write adds v as one line of JSON.
func (o *Writer) Write(v any) error {
	if err := o.enc.Encode(v); err != nil || o.buf.Len() < bufferSize {
		return err
	}
	return o.Flush()
}

// Flush passes on the buffered lines. After a failure it keeps failing, since some of them may be out.
func (o *Writer) Flush() error {
	if b := o.buf.Bytes(); len(b) > 0 && o.err == nil {
		_, o.err = o.to.Write(b)
		o.mark.Length += int64(len(b))
		o.mark.Sum = crc32.Update(o.mark.Sum, crc32.IEEETable, b)
	}
	o.buf.Reset()
	return o.err
}

// Sync puts all lines on the disk, and returns a mark that is then safe to commit.
func (o *Writer) Sync() (Mark, error) {
	if o.Flush() == nil && o.mark.Path != "" {
		o.err = o.file.Sync()
	}
	return o.mark, o.err
}

// Close closes the file of Open without flushing it. If Open created it and Start never came, it is removed.
func (o *Writer) Close() error {
	err := o.file.Close()
	if target, linkErr := filepath.EvalSymlinks(o.file.Name()); o.created && linkErr == nil {
		err = errors.Join(err, os.Remove(target))
	}
	return err
}

// Text returns a value that encodes s without loss. A YSON string may hold any bytes and a JSON string
// may not, so what is not UTF-8 becomes {"base64": "..."}.
func Text(s string) any {
	if utf8.ValidString(s) {
		return s
	}
	return map[string][]byte{"base64": []byte(s)}
}
