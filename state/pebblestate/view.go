package pebblestate

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A view is the file system that Pebble sees. Its tables are those of the directory, under other names, and its other
// files are in memory. So Pebble cannot change or delete a file of the last commit. And a full disk cannot fail a
// write of its manifest, to which its answer is to end the process.
//
// The real names of tables are chosen by the directory, so the view can link them without touching the disk.
type view struct {
	vfs.FS // in memory
	dir    *directory

	closing atomic.Bool // writes fail, so that Pebble need not finish a compaction before it closes
	backOff atomic.Bool // a compaction has failed, and Pebble would try again at once

	mu     sync.Mutex
	tables map[string]*table // by path; the view holds each
}

// The directories of a view.
const (
	liveDir       = "live"
	checkpointDir = "checkpoint"
)

// retryPause is how long a compaction waits after one has failed.
const retryPause = 100 * time.Millisecond

// newView returns a view whose live directory is the image's checkpoint.
func newView(dir *directory, im *image) (*view, error) {
	v := &view{FS: vfs.NewMem(), dir: dir, tables: map[string]*table{}}
	if err := v.MkdirAll(liveDir, 0o700); err != nil {
		return nil, err
	}
	for name, data := range im.metadata {
		f, err := v.FS.Create(path.Join(liveDir, name), vfs.WriteCategoryUnspecified)
		if err != nil {
			return nil, err
		}
		_, err = f.Write(bytes.Clone(data)) // Pebble's files may overwrite what they are given.
		if err := errors.Join(err, f.Close()); err != nil {
			return nil, err
		}
	}
	for name, t := range im.levels {
		v.add(path.Join(liveDir, name), t)
	}
	return v, nil
}

// capture returns the checkpoint that Pebble has made, as an image that the caller holds.
func (v *view) capture() (*image, error) {
	names, err := v.List(checkpointDir)
	if err != nil {
		return nil, err
	}
	im := &image{metadata: map[string][]byte{}, levels: map[string]*table{}}
	for _, name := range names {
		if t := v.find(path.Join(checkpointDir, name)); t != nil {
			im.levels[name] = t
			continue
		}
		f, err := v.FS.Open(path.Join(checkpointDir, name))
		if err != nil {
			return nil, err
		}
		im.metadata[name], err = io.ReadAll(f)
		if err := errors.Join(err, f.Close()); err != nil {
			return nil, err
		}
	}
	return im.hold(), nil
}

func (v *view) add(name string, t *table) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.tables[name] = t.hold()
}

func (v *view) find(name string) *table {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.tables[name]
}

func (v *view) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !strings.HasSuffix(name, ".sst") {
		return v.FS.Create(name, category)
	}
	if v.closing.Load() {
		return nil, errClosed
	}
	if v.backOff.Swap(false) {
		time.Sleep(retryPause)
	}
	t, f, err := v.dir.newTable()
	if err != nil {
		return nil, err
	}
	defer t.release()
	v.add(name, t)
	return newTableFile(f, t, &v.closing), nil
}

func (v *view) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	t := v.find(name)
	if t == nil {
		return v.FS.Open(name, opts...)
	}
	f, err := v.dir.disk.Open(t.path(), opts...)
	if err == nil && slices.Contains(opts, vfs.SequentialReadsOption) {
		f = &sequentialFile{File: f}
	}
	return f, err
}

func (v *view) Stat(name string) (vfs.FileInfo, error) {
	if t := v.find(name); t != nil {
		return v.dir.disk.Stat(t.path())
	}
	return v.FS.Stat(name)
}

func (v *view) Link(from, to string) error {
	t := v.find(from)
	if t == nil {
		return v.FS.Link(from, to)
	}
	if v.find(to) != nil {
		return fs.ErrExist
	}
	v.add(to, t)
	return nil
}

func (v *view) Remove(name string) error {
	v.mu.Lock()
	t := v.tables[name]
	delete(v.tables, name)
	v.mu.Unlock()
	if t == nil {
		return v.FS.Remove(name)
	}
	t.release()
	return nil
}

func (v *view) RemoveAll(dir string) error {
	for _, name := range v.tablesIn(dir) {
		if err := v.Remove(path.Join(dir, name)); err != nil {
			return err
		}
	}
	return v.FS.RemoveAll(dir)
}

func (v *view) List(dir string) ([]string, error) {
	names, err := v.FS.List(dir)
	return append(names, v.tablesIn(dir)...), err
}

func (v *view) tablesIn(dir string) (names []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	prefix := dir + "/"
	for name := range v.tables {
		if base, ok := strings.CutPrefix(name, prefix); ok {
			names = append(names, base)
		}
	}
	return names
}
