package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamjoin/streamjoin/examples/waitclick/internal/columns"
	"github.com/streamjoin/streamjoin/examples/waitclick/internal/input"
	"github.com/streamjoin/streamjoin/examples/waitclick/internal/output"
	"github.com/streamjoin/streamjoin/examples/waitclick/sample"
)

// standard is the path that means standard input or output.
const standard = "-"

// A source is an input, and the batch of it that is being joined.
type source struct {
	flag, name string
	info       fs.FileInfo // nil if unknown
	size       int64       // -1 for a pipe or a device
	reader     *input.Reader
	batch      []input.Row // the rows that are not yet joined
}

func (j *job) openInputs() (err error) {
	if j.sources[hits], err = j.openInput("hits", j.hitsPath, sample.Hits, columns.Hits); err != nil {
		return fmt.Errorf("-hits: %w", err)
	}
	if j.sources[actions], err = j.openInput("actions", j.actionsPath, sample.Actions, columns.Actions); err != nil {
		return fmt.Errorf("-actions: %w", err)
	}
	if h, a := j.sources[hits], j.sources[actions]; h.size < 0 && sameFile(h.info, a.info) {
		return errors.New("-hits and -actions are the same pipe")
	}
	return j.checkDistinct()
}

func (j *job) openInput(flag, path, builtIn string, table []string) (s source, err error) {
	s = source{flag: "-" + flag, name: path, info: statPath(path), size: -1}
	var r io.ReadCloser
	switch {
	case path == "":
		s.name, s.size, r = "sample/"+flag+".jsonl", int64(len(builtIn)), io.NopCloser(strings.NewReader(builtIn))
	case path == standard:
		s.name, s.info, r = "stdin", statStream(j.std.in), io.NopCloser(j.std.in)
	case s.info != nil && s.info.Mode()&fs.ModeNamedPipe != 0:
		r = openPipe(path)
	default:
		r, err = os.Open(path)
	}
	if err != nil {
		return s, err
	}
	j.closers = append(j.closers, r.Close)
	switch {
	case s.info != nil && s.info.IsDir():
		return s, fmt.Errorf("%s is a directory", path)
	case s.info != nil && s.info.Mode().IsRegular():
		s.size = s.info.Size()
	case s.size < 0 && j.checkpointed():
		return s, fmt.Errorf("%s is not a regular file, so a checkpoint could not resume it", s.name)
	}
	s.reader, err = input.NewReader(s.name, input.ReadFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		j.bytesRead.Add(int64(n))
		return n, err
	}), table, j.format == "yson")
	return s, err
}

// openPipe does not wait for a writer, which may itself be waiting for the other input to be opened.
func openPipe(path string) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		f, err := os.Open(path)
		if err == nil {
			_, err = io.Copy(w, f)
			err = errors.Join(err, f.Close())
		}
		w.CloseWithError(err)
	}()
	return r
}

func (j *job) openOutputs() (err error) {
	if j.out, err = j.openOutput(j.outPath); err != nil {
		return fmt.Errorf("-out: %w", err)
	}
	if j.rejected, err = j.openOutput(j.rejectedPath); err != nil {
		return fmt.Errorf("-rejected: %w", err)
	}
	return j.checkDistinct() // That two names mean the same new file shows only once it exists.
}

func (j *job) openOutput(path string) (*output.Writer, error) {
	// A path such as /dev/stdout is written through the stream that is already open. Opening it again would cut
	// the file that the stream goes to, or write over other lines there.
	switch info := statPath(path); {
	case path == "":
		return output.Stream(io.Discard), nil
	case path == standard, sameFile(info, statStream(j.std.out)):
		return output.Stream(j.std.out), nil
	case sameFile(info, statStream(j.std.err)):
		return output.Stream(j.std.err), nil
	}
	w, err := output.Open(path)
	if err == nil {
		j.closers = append(j.closers, w.Close)
	}
	return w, err
}

// checkDistinct refuses to write to a file that has another use, under whatever name or link.
func (j *job) checkDistinct() error {
	type use struct {
		name string
		info fs.FileInfo
	}
	var reads, writes []use
	for _, s := range j.sources {
		reads = append(reads, use{"the input " + s.flag + " " + s.name, s.info})
	}
	if j.stateDir != "" {
		writes = append(writes, use{"the checkpoint " + j.statePath(j.backend), statPath(j.statePath(j.backend))})
	}
	if j.outPath == standard || j.rejectedPath == standard {
		writes = append(writes, use{"standard output", statStream(j.std.out)})
	}
	for _, out := range [][2]string{{"-out ", j.outPath}, {"-rejected ", j.rejectedPath}} {
		if flag, path := out[0], out[1]; path != standard {
			if j.backend == pebble && isInside(path, j.statePath(pebble)) {
				return fmt.Errorf("%s%s is inside the checkpoint %s", flag, path, j.statePath(pebble))
			}
			writes = append(writes, use{flag + path, statPath(path)})
		}
	}
	for i, w := range writes {
		others := reads
		if w.info != nil && w.info.Mode().IsRegular() { // two outputs can share a pipe
			others = slices.Concat(reads, writes[:i])
		}
		for _, other := range others {
			if sameFile(w.info, other.info) {
				return fmt.Errorf("%s is the same file as %s", w.name, other.name)
			}
		}
	}
	return nil
}

// isInside reports whether there is a file at path, and it lies directly in dir.
func isInside(path, dir string) bool {
	target, err := filepath.EvalSymlinks(path)
	return path != "" && err == nil && sameFile(statPath(filepath.Dir(target)), statPath(dir))
}

// sameFile reports whether a and b are one file, other than a terminal, a socket or /dev/null, which can be shared.
func sameFile(a, b fs.FileInfo) bool {
	return a != nil && b != nil && a.Mode()&(fs.ModeCharDevice|fs.ModeSocket) == 0 && os.SameFile(a, b)
}

// statPath returns nil on failure, whose cause shows when the path is opened.
func statPath(path string) fs.FileInfo {
	info, _ := os.Stat(path)
	return info
}

// statStream returns nil unless the stream is an open file.
func statStream(stream any) (info fs.FileInfo) {
	if f, ok := stream.(fs.File); ok {
		info, _ = f.Stat()
	}
	return info
}

func (j *job) close() (err error) {
	for _, closeOne := range slices.Backward(j.closers) {
		err = errors.Join(err, closeOne())
	}
	return err
}
