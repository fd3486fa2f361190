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

// post replaces a partition's figures. It does not keep s.Inputs.
func (b *board) post(s PartitionStats, waiting bool) {
	b.note(s.Partition, func(p *posting) {
		if len(p.Inputs) != len(s.Inputs) {
			p.Inputs, p.moved = make([]InputStats, len(s.Inputs)), make([]time.Time, len(s.Inputs))
		}
		for i, in := range s.Inputs {
			in.Lag = b.lag(s.Partition, in)
			if was := p.Inputs[i]; p.Restoring || was.Offset != in.Offset || was.Lag == 0 && in.Lag > 0 {
				p.moved[i] = p.alive
			}
			p.Inputs[i] = in
		}
		s.Inputs = p.Inputs
		p.PartitionStats, p.waiting = s, waiting
	})
}

func (b *board) lag(partition int32, in InputStats) int64 {
	return max(in.Lag, b.ends[topicPartition{in.Topic, partition}]-in.Offset)
}

// sorted returns the postings in order of partition.
func (b *board) sorted() []*posting {
	return slices.SortedFunc(maps.Values(b.partitions), func(a, b *posting) int {
		return cmp.Compare(a.Partition, b.Partition)
	})
}
