package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

const (
	// batchSize is how many records a task takes before it looks up from its work.
	batchSize = 1024
	// strideSize is the most of them that it gathers before it joins the first, and so between two chances to commit.
	strideSize = 128
	slowStride = 20 * time.Millisecond
)

// A decoded is a record as one input has read it.
type decoded struct {
	input  *input
	source *source
	record *kgo.Record
	index  int // in the input's batch, unless err is set
	err    error
}

// step joins one batch of the fetched records, and returns how many it took. It ends early if the transaction is due.
func (t *task) step(ctx context.Context) (took int, err error) {
	defer t.explain(&err)
	defer recoverInto(&err)
	t.noteStatuses()
	err = t.raise(ctx)
	for began := time.Now(); err == nil && took < batchSize; {
		n, failure := t.takeForwarded(ctx, t.stride)
		if n == 0 && failure == nil {
			n = t.gather(t.stride)
			failure = t.give(ctx)
		}
		if n == 0 || failure != nil {
			return took, failure
		}
		took, t.current = took+n, nil
		err = t.raise(ctx)

		// One record of a hot key may give thousands of results. If a stride of them has made the last task's
		// transaction time out, this task gets past them, because it can make its first commit after any record.
		now := time.Now()
		t.stride = min(2*t.stride, strideSize)
		if now.Sub(began) > slowStride || t.strict || t.retrying && t.lastCommit.IsZero() {
			t.stride = 1
		}
		if began = now; t.producer.due(now) {
			break
		}
	}
	return took, err
}

// explain says where in the work an error came from.
func (t *task) explain(err *error) {
	if *err == nil {
		return
	}
	*err = t.graph.Cause(*err)
	if s := t.graph.Panicked(); s != nil {
		*err = fmt.Errorf("in the join %q, with the key %v: %w", s.Name, s.Join.Key(), *err)
	}
	if _, isReject := errors.AsType[*Reject](*err); t.current != nil && !isReject {
		*err = fmt.Errorf("join %s: %w", locate(t.current), *err)
	}
}

// gather moves at most n records into the inputs' batches, and returns their number.
func (t *task) gather(n int) (took int) {
	for ; took < n; took++ {
		s := t.pick()
		if s == nil {
			break
		}
		t.decodeAhead(s)
		// The joins get their watermarks once for a stride. That changes no verdict but this one's, so it starts a
		// stride.
		if at := s.timeOf(0); took > 0 && at < s.Watermark && at != window.Min && s.ordered {
			break
		}
		s.observe(t.readers)
		for i, reader := range s.readers {
			in, slot := t.readers[reader], &s.slots[i]
			d := decoded{in, s, s.records[0], len(in.batch.Times), slot.errs[s.head]}
			if d.err == nil {
				from := slot.Event(s.head)
				in.batch.Times = append(in.batch.Times, from.Time)
				in.move(in.batch.Event(d.index), from)
			}
			t.decoded = append(t.decoded, d)
		}
		s.head, s.previewed = (s.head+1)%previewSize, s.previewed-1
		s.pop()
	}
	return took
}

// give joins or forwards the decoded records, and rejects those that it cannot.
func (t *task) give(ctx context.Context) error {
	for _, in := range t.readers {
		if len(in.batch.Times) > 0 {
			in.batch.Show(in.edges)
		}
	}
	for _, d := range t.decoded {
		t.current, t.selected = d.record, false
		if err := t.giveOne(ctx, d); err != nil {
			return err
		}
		if t.selected {
			t.count(d.source, len(d.record.Key)+len(d.record.Value))
		}
	}
	for _, in := range t.readers {
		in.batch.Times = in.batch.Times[:0]
	}
	clear(t.decoded)
	t.decoded = t.decoded[:0]
	return nil
}

func (t *task) giveOne(ctx context.Context, d decoded) (err error) {
	if d.err != nil {
		e := t.edgeOf[d.input.edges[0]]
		if errors.Is(d.err, ErrSkip) {
			e.skipped++
			return nil
		}
		return t.rejectUnfit(ctx, e, nil, d.err)
	}
	ev := d.input.batch.Event(d.index)
	for _, e := range d.input.edges {
		maxAhead := t.config.MaxAhead
		if e.Guarded {
			maxAhead = e.MaxAhead
		}
		if e.Timeless || !d.source.Beyond(ev.Time, maxAhead) {
			err = e.Give(ctx, ev)
		} else if selected := e.Select(ev); selected != nil {
			e.Unjoined[join.Future]++
			err = e.Reject(ctx, selected, join.Future)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const (
	// mostClosed is how many rows a transaction may close. Their tombstones are written only when it commits.
	mostClosed = 50_000
	// mostGained is by how many bytes the state of all tasks may grow in one transaction each. A commit holds a copy.
	mostGained = 24 << 20
)

// enough reports whether the task should commit before it does any more.
func (t *task) enough() bool {
	gained := t.held() - t.committed.held
	return t.producer.due(time.Now()) || gained < -mostClosed ||
		t.disk == nil && t.bytesOf(gained) > max(mostGained/int64(t.partitions), 1<<20)
}
