package kafkajoin

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// A board is where a Worker's goroutines post their figures.
type board struct {
	mu         sync.Mutex
	totals     Stats
	partitions map[int32]*posting
	ends       map[topicPartition]int64 // end offsets, for the lag of partitions that are not being fetched

	stopped       error     // why Run is not running, or nil
	outside       error     // why the Worker is not a member of its group, or nil
	contact       time.Time // when a broker last answered
	silence       error     // why none has since
	lastRetry     time.Time
	retriesInARow int
}

type topicPartition struct {
	topic     string
	partition int32
}

// A posting is what the board has on one partition that the Worker owns.
type posting struct {
	PartitionStats
	alive   time.Time   // when its task last ended a step
	moved   []time.Time // when each input last gave a record, or began to have some
	raised  []time.Time // when the watermark of each join last moved
	waiting bool        // its task could take no record
	failure error       // what ended its last task, until another has got as far as a commit
	queries chan query  // nil unless its task is at work
}

func (b *board) update(change func(*board)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(b)
}

// note changes the posting of a partition, whose task thereby shows that it is alive.
func (b *board) note(partition int32, change func(*posting)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.partitions[partition]
	if p == nil {
		p = new(posting)
		b.partitions[partition] = p
	}
	p.alive = time.Now()
	change(p)
}

func (b *board) alive(partition int32) { b.note(partition, func(*posting) {}) }

// post replaces a partition's figures. It keeps none of their slices.
func (b *board) post(s PartitionStats, waiting bool) {
	b.note(s.Partition, func(p *posting) {
		if len(p.Inputs) != len(s.Inputs) {
			p.Inputs, p.moved = make([]InputStats, len(s.Inputs)), make([]time.Time, len(s.Inputs))
		}
		for i, in := range s.Inputs {
			in.Lag = b.lag(in)
			if was := p.Inputs[i]; p.Restoring || was.Offset != in.Offset || was.Lag == 0 && in.Lag > 0 {
				p.moved[i] = p.alive
			}
			p.Inputs[i] = in
		}
		if len(p.Stages) != len(s.Stages) {
			p.Stages, p.raised = slices.Clone(s.Stages), slices.Repeat([]time.Time{p.alive}, len(s.Stages))
		}
		for i, stage := range s.Stages {
			if p.Stages[i].Join.Watermark != stage.Join.Watermark {
				p.raised[i] = p.alive
			}
			p.Stages[i] = stage
		}
		s.Inputs, s.Stages = p.Inputs, p.Stages
		p.PartitionStats, p.waiting = s, waiting
	})
}

func (b *board) lag(in InputStats) int64 {
	return max(in.Lag, b.ends[topicPartition{in.Topic, in.Partition}]-in.Offset)
}

// sorted returns the postings in order of partition.
func (b *board) sorted() []*posting {
	return slices.SortedFunc(maps.Values(b.partitions), func(a, b *posting) int {
		return cmp.Compare(a.Partition, b.Partition)
	})
}
