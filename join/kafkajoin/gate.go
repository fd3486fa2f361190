package kafkajoin

import (
	"context"
	"fmt"
	"math"
	"time"
)

// A table is loaded first: a stream's record is taken only once every change that the table had when the record was
// fetched has reached its key's owner. One rule so covers the first start, a restart, and a change on its way.
//
// The task notes how far the streams go, and then asks how far the tables go. When the status of each task shows that
// it has read so far, the streams may be read to the noted offsets. A status follows the rows that its task has
// forwarded. So those are in every task's partition by then, and before any row that this task goes on to forward.
type gate struct {
	gated bool // the pipeline has tables that the streams wait for
	// streams has how far each source may be read once the tables have reached ends. It is nil if nothing is noted.
	streams []int64
	ends    map[topicPartition]int64 // nil until the brokers have answered
	awaits  topicPartition           // a table's partition that has not reached its end
}

func (p topicPartition) String() string { return fmt.Sprintf("%s/%d", p.topic, p.partition) }

// openGate lets the streams go on as far as the tables allow, and asks about the tables if a stream waits for that.
func (t *task) openGate() {
	if t.ends != nil {
		for p, end := range t.ends {
			if t.tableOffset(p) < end {
				t.awaits = p
				return
			}
			delete(t.ends, p)
		}
		for i, s := range t.inputSources {
			s.allowed = t.streams[i]
		}
		t.streams, t.ends, t.awaits = nil, nil, topicPartition{}
	}
	for _, s := range t.inputSources {
		if t.gated && t.streams == nil && !s.first && len(s.records) > 0 && s.fetched > s.allowed {
			t.askTableEnds()
		}
	}
}

// passes returns the end up to which the gate need not wait for a table's partition. One that is read in step with
// the stream holds its join back by its watermark while it has a backlog, so that it is enough to know that it has one.
func (s *source) passes() int64 {
	if !s.first && !s.caughtUp() {
		return math.MaxInt64
	}
	return s.next
}

func (t *task) tableOffset(p topicPartition) int64 {
	for _, s := range t.inputSources {
		if s.name == p.topic && s.partition == p.partition {
			return s.passes()
		}
	}
	return t.statuses[p.partition%t.partitions].Tables[p.String()]
}

func (t *task) askTableEnds() {
	var tables []topicPartition
	for _, s := range t.inputSources {
		t.streams = append(t.streams, max(s.stable, s.fetched))
	}
	for _, in := range t.inputs {
		for p := range t.counts[in.name] {
			if in.gates && (in.forwarded || p%t.partitions == t.partition) {
				tables = append(tables, topicPartition{in.name, p})
			}
		}
	}
	t.background(func() func() error {
		for {
			ctx, cancel := context.WithTimeout(t.reading, requestTimeout)
			ends, err := listOffsets(ctx, t.producer.Client, tables, endOfLog, readCommitted)
			cancel()
			if err == nil || !isPassing(err) || !sleep(t.reading, 100*time.Millisecond) {
				return func() error {
					t.ends = ends
					return err
				}
			}
		}
	})
}
