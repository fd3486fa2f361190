package input

import (
	"context"
	"io"
	"sync/atomic"
)

// A Batch is some rows, and then maybe the error that ended the stream. At io.EOF, End is the last position.
type Batch struct {
	Rows []Row
	Err  error
	End  Position
}

// A Feed decodes a stream on a goroutine of its own, a few batches ahead. That overlaps decoding with
// joining, and lets the caller wait for rows and for other things at once.
type Feed struct {
	reader  *Reader
	src     io.Reader
	read    atomic.Int64
	batches chan Batch
	spare   chan []Row
	done    <-chan struct{}
	rows    []Row // not yet sent
}

const batchesAhead = 4

// NewFeed returns a feed of src, which errors call name.
func NewFeed(name string, src io.Reader, table Table) *Feed {
	f := &Feed{src: src, batches: make(chan Batch, batchesAhead), spare: make(chan []Row, batchesAhead)}
	f.reader = NewReader(name, readFunc(f.readSource), table)
	return f
}

// Resume is [Reader.Resume], and must come before Start.
func (f *Feed) Resume(at Position) error { return f.reader.Resume(at) }

// Start decodes until a batch has an error or ctx ends.
func (f *Feed) Start(ctx context.Context) {
	f.done = ctx.Done()
	go func() {
		for from := int64(0); ctx.Err() == nil; {
			row, err := f.reader.Next()
			if err != nil {
				f.send(Batch{Rows: f.rows, Err: err, End: row.After})
				return
			}
			f.rows = append(f.rows, row)
			if len(f.rows) == 1 {
				from = row.After.Offset
			} else if row.After.Offset-from > bufferSize { // one read of gzip can hold a great deal
				f.send(Batch{Rows: f.rows})
			}
		}
	}()
}

// Batches returns the channel on which the rows come.
func (f *Feed) Batches() <-chan Batch { return f.batches }

// Recycle gives back a batch's rows, which the caller no longer uses.
func (f *Feed) Recycle(rows []Row) {
	clear(rows)
	select {
	case f.spare <- rows[:0]:
	default:
	}
}

// BytesRead returns how much of the source has been read. Any goroutine may call it.
func (f *Feed) BytesRead() int64 { return f.read.Load() }

// readSource first sends the rows at hand, since a pipe may keep it waiting.
func (f *Feed) readSource(p []byte) (int, error) {
	if len(f.rows) > 0 {
		f.send(Batch{Rows: f.rows})
	}
	n, err := f.src.Read(p)
	f.read.Add(int64(n))
	return n, err
}

func (f *Feed) send(b Batch) {
	select {
	case f.batches <- b:
	case <-f.done:
	}
	select {
	case f.rows = <-f.spare:
	default:
		f.rows = nil
	}
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }
