package kafkajoin

import (
	"errors"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// Stats is a Worker at one moment. Its counts start at 0 with the Worker, never fall, and include
// partitions that it has since given up. Records and results are counted when their transaction commits.
type Stats struct {
	Left, Right      Counts
	Results          int64
	SkippedResults   int64 // for which the Encoder returned [ErrSkip]
	OversizedResults int64 // rejected as too large for their topic
	SkippedOffsets   int64 // of the inputs, never read because somebody moved the group's offsets forward

	Commits        int64
	FailedCommits  int64         // those that failed, or whose outcome is not known
	CommitTime     time.Duration // of all Commits together
	ChangelogBytes int64         // of the keys and values that they wrote

	Restores        int64         // how often a partition's state was loaded
	RestoredRecords int64         // read from the changelog
	RestoreTime     time.Duration // of all Restores together

	Retries   int64 // failures that the Worker outlived, such as a broker's restart
	LastError error // why it is stalled or cut off if it is, or else the latest of those failures, or nil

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
	Restoring  bool       // its state is being loaded, and its Inputs have only their offsets and lags
	RestoreLag int64      // how many offsets of the changelog the restore has still to read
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
	for _, posted := range b.sorted() {
		p := posted.PartitionStats
		p.Inputs = slices.Clone(p.Inputs)
		for i, in := range p.Inputs {
			p.Inputs[i].Lag = b.lag(p.Partition, in)
		}
		s.Partitions = append(s.Partitions, p)
	}
	for _, f := range w.findings() {
		if f.Condition == CutOff || f.Condition == Stalled && s.LastError == nil {
			s.LastError = errors.New(f.String())
		}
	}
	return s
}

// restoring returns the figures of a partition whose state is not loaded yet.
func restoring(partition int32) PartitionStats {
	none := join.InputStats{Watermark: window.Min}
	empty := join.Stats{Left: none, Right: none, Watermark: window.Min, OutputWatermark: window.Min}
	return PartitionStats{Partition: partition, Restoring: true, Join: empty}
}

// A tally counts the work of one transaction.
type tally struct {
	verdicts             [2][join.Overflow + 1]int64 // by side and verdict
	undecodable, skipped [2]int64

	results, skippedResults, oversizedResults int64
	skippedOffsets, changelogBytes            int64
}

func (t *tally) addTo(s *Stats) {
	s.Results += t.results
	s.SkippedResults += t.skippedResults
	s.OversizedResults += t.oversizedResults
	s.SkippedOffsets += t.skippedOffsets
	s.ChangelogBytes += t.changelogBytes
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
