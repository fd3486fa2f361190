package kafkajoin

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// Stats is a Worker at one moment. Its counts start at 0 with the Worker, never fall, and include
// partitions that it has since given up. Records and results are counted when their transaction commits.
type Stats struct {
	Left, Right Counts
	Results     int64

	Commits        int64
	FailedCommits  int64         // those that failed, or whose outcome is not known
	CommitTime     time.Duration // of all Commits together
	ChangelogBytes int64         // of the keys and values that they wrote

	Restores        int64         // how often a partition's state was loaded
	RestoredRecords int64         // read from the changelog
	RestoreTime     time.Duration // of all Restores together

	Retries   int64 // failures that the Worker outlived, such as a broker's restart
	LastError error // the latest of them, or nil

	Partitions []PartitionStats // those that the Worker owns, in ascending order
}

// Counts says what became of one side's records.
type Counts struct {
	join.Verdicts
	Undecodable int64
	Skipped     int64 // by [ErrSkip]
}

// PartitionStats is the part of [Stats] for one partition number. It includes work that is not committed yet.
type PartitionStats struct {
	Partition  int32
	Restoring  bool       // its state is being loaded, and it has no Inputs yet
	Join       join.Stats // the state and the watermarks; its counts start again at each restore
	HeldBy     string     // the topic that the watermark waits for, or "" if all are idle
	LastCommit time.Time  // zero if there was none since the restore; with no work there is no commit
	Inputs     []InputStats
}

// InputStats is the part of [PartitionStats] for one topic.
type InputStats struct {
	Topic     string
	Offset    int64 // of the next record that the join will take
	Committed int64 // Offset at the last commit
	Lag       int64 // the partition's end offset, which is at most a few seconds old, minus Offset
	Watermark window.Time
	Idle      bool // see Config.IdleAfter
	Paused    bool // it has records, but is ahead of another topic
}

// Stats returns a copy of the Worker's figures. Any goroutine may call it, at any time.
func (w *Worker) Stats() Stats {
	b := &w.board
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.totals
	for _, p := range b.partitions {
		p.Inputs = slices.Clone(p.Inputs)
		for i := range p.Inputs {
			in := &p.Inputs[i]
			in.Lag = max(in.Lag, b.ends[topicPartition{in.Topic, p.Partition}]-in.Offset)
		}
		s.Partitions = append(s.Partitions, p)
	}
	slices.SortFunc(s.Partitions, func(a, b PartitionStats) int { return cmp.Compare(a.Partition, b.Partition) })
	return s
}

type topicPartition struct {
	topic     string
	partition int32
}

// A board is where a Worker's goroutines post their figures.
type board struct {
	mu         sync.Mutex
	totals     Stats
	partitions map[int32]PartitionStats
	ends       map[topicPartition]int64 // end offsets, for the lag of partitions that are not being fetched
}

func (b *board) update(change func(*board)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(b)
}

func (b *board) retried(err error) {
	b.update(func(b *board) {
		b.totals.Retries++
		b.totals.LastError = err
	})
}

// A tally counts the work of one transaction.
type tally struct {
	verdicts             [2][join.Overflow + 1]int64 // by side and verdict
	undecodable, skipped [2]int64
	results              int64
}

func (t *tally) addTo(s *Stats) {
	s.Results += t.results
	for side, c := range [2]*Counts{&s.Left, &s.Right} {
		n := &t.verdicts[side]
		c.Accepted += n[join.Accepted]
		c.Late += n[join.Late]
		c.Future += n[join.Future]
		c.Outside += n[join.Outside]
		c.Overflow += n[join.Overflow]
		c.Undecodable += t.undecodable[side]
		c.Skipped += t.skipped[side]
	}
}
