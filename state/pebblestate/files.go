package pebblestate

// Pebble reads and writes a block of 4 kB with each system call. These files make far fewer calls.

import (
	"bufio"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const fileBuffer = 64 << 10

// A tableFile is a table that is being written. It does not sync, which is left to the commit that needs the table.
type tableFile struct {
	vfs.File
	buffer  *bufio.Writer
	table   *table
	closing *atomic.Bool
}

func newTableFile(f vfs.File, t *table, closing *atomic.Bool) *tableFile {
	return &tableFile{File: f, buffer: bufio.NewWriterSize(f, fileBuffer), table: t, closing: closing}
}

func (f *tableFile) Write(p []byte) (int, error) {
	if f.closing.Load() {
		return 0, errClosed
	}
	n, err := f.buffer.Write(p)
	f.table.size.Add(int64(n))
	return n, err
}

func (f *tableFile) Close() error               { return errors.Join(f.buffer.Flush(), f.File.Close()) }
func (f *tableFile) Sync() error                { return f.buffer.Flush() }
func (f *tableFile) SyncData() error            { return f.buffer.Flush() }
func (f *tableFile) SyncTo(int64) (bool, error) { return false, nil }

// A sequentialFile is a table that is read from front to back, as by a compaction.
type sequentialFile struct {
	vfs.File
	mu     sync.Mutex
	start  int64
	buffer []byte // the bytes of the file from start on
}

func (f *sequentialFile) ReadAt(p []byte, offset int64) (int, error) {
	if len(p) > fileBuffer/2 {
		return f.File.ReadAt(p, offset)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if offset < f.start || offset+int64(len(p)) > f.start+int64(len(f.buffer)) {
		if f.buffer == nil {
			f.buffer = make([]byte, fileBuffer)
		}
		n, err := f.File.ReadAt(f.buffer[:fileBuffer], offset)
		f.start, f.buffer = offset, f.buffer[:n]
		if err != nil && (n < len(p) || !errors.Is(err, io.EOF)) {
			return 0, err
		}
	}
	return copy(p, f.buffer[offset-f.start:]), nil
}
