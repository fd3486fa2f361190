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
	Stages           []StageCounts // one for each join, after those that feed it
	Left, Right      Counts        // of all Stages together
	Results          int64         // written to the outputs
	Forwarded        int64         // events that were sent to another task
	SkippedResults   int64         // for which the Encoder returned [ErrSkip]
	OversizedResults int64         // rejected as too large for their topic
	SkippedOffsets   int64         // of the inputs, never read because somebody moved the group's offsets forward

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

// StageCounts is the part of [Stats] for one join.
type StageCounts struct {
	Name        string // see join.Options.Name
	Left, Right Counts
	Results     int64
}

// Counts says what became of one side's records.
type Counts struct {
	join.Verdicts
	Undecodable int64
	Skipped     int64 // by [ErrSkip]
}

// PartitionStats is the part of [Stats] for one task. It includes work that is not committed yet.
type PartitionStats struct {
	Partition  int32     // the task's number, which is its partition of the changelog
	Restoring  bool      // its state is being loaded, and it has no Stages, and of its Inputs only offsets and lags
	RestoreLag int64     // how many offsets of the changelog the restore has still to read
	LastCommit time.Time // zero if there was none since the restore; with no work there is no commit
	// Join and HeldBy are those of the last of Stages.
	Join   join.Stats
	HeldBy string
	Stages []StageStats
	Inputs []InputStats // the partitions that it reads, the last of which may be of the topic for forwarding
}

// StageStats is the part of [PartitionStats] for one join.
type StageStats struct {
	Name string
	Join join.Stats // the state and the watermarks; its counts start again at each restore
	// HeldBy and HeldByPartition are the input's partition that the watermark waits for, whichever Worker reads that.
	// HeldBy is "" if it is idle.
	HeldBy          string
	HeldByPartition int32
}

// InputStats is the part of [PartitionStats] for one partition of a topic.
type InputStats struct {
	Topic     string
	Partition int32
	Offset    int64 // of the next record that the join will take
	Committed int64 // Offset at the last commit
	Lag       int64 // the partition's end offset, which is at most a few seconds old, minus Offset
	Watermark window.Time
	Idle      bool // see Config.IdleAfter
	Paused    bool // it has records, but is too far ahead of another partition, or waits for a table
}

// Stats returns a copy of the Worker's figures. Any goroutine may call it, at any time.
func (w *Worker) Stats() Stats {
	b := &w.board
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.totals
	s.Stages = slices.Clone(s.Stages)
	for _, posted := range b.sorted() {
		p := posted.PartitionStats
		p.Inputs, p.Stages = slices.Clone(p.Inputs), slices.Clone(p.Stages)
		for i, in := range p.Inputs {
			p.Inputs[i].Lag = b.lag(in)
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
	results, skippedResults, oversizedResults int64
	forwarded, skippedOffsets, changelogBytes int64
}

func (t *tally) addTo(s *Stats) {
	s.Results += t.results
	s.SkippedResults += t.skippedResults
	s.OversizedResults += t.oversizedResults
	s.Forwarded += t.forwarded
	s.SkippedOffsets += t.skippedOffsets
	s.ChangelogBytes += t.changelogBytes
}

// stageCounts returns what each join has done since the task began.
func (t *task) stageCounts() (all []StageCounts) {
	for i, s := range t.graph.Stages {
		stats := t.runners[i].Stats()
		counts := func(side window.Side, joined join.Verdicts) Counts {
			e := t.edgeOf[s.In[side][0]]
			joined.Future += e.Unjoined[join.Future]
			return Counts{joined, e.undecodable, e.skipped}
		}
		left, right := counts(window.Left, stats.Left.Verdicts), counts(window.Right, stats.Right.Verdicts)
		all = append(all, StageCounts{s.Name, left, right, stats.Results})
	}
	return all
}

// addStages adds to the totals what a task's joins have done between two commits. was is nil for the first.
func (s *Stats) addStages(was, is []StageCounts) {
	for i, now := range is {
		var before StageCounts
		if was != nil {
			before = was[i]
		}
		total := &s.Stages[i]
		total.Results += now.Results - before.Results
		total.Left.add(before.Left, now.Left)
		total.Right.add(before.Right, now.Right)
		s.Left.add(before.Left, now.Left)
		s.Right.add(before.Right, now.Right)
	}
}

func (c *Counts) add(was, is Counts) {
	c.Accepted += is.Accepted - was.Accepted
	c.Late += is.Late - was.Late
	c.Future += is.Future - was.Future
	c.Outside += is.Outside - was.Outside
	c.Overflow += is.Overflow - was.Overflow
	c.Undecodable += is.Undecodable - was.Undecodable
	c.Skipped += is.Skipped - was.Skipped
}

// publish posts the task's figures. waiting says that it could take no record.
func (t *task) publish(waiting bool) {
	stats := &t.posting
	*stats = PartitionStats{
		Partition: t.partition, LastCommit: t.lastCommit, Stages: stats.Stages[:0], Inputs: stats.Inputs[:0],
	}
	for i, s := range t.graph.Stages {
		held := t.heldBy(s)
		if t.awaits.topic != "" {
			held = holder{Topic: t.awaits.topic, Partition: t.awaits.partition}
		}
		stats.Join, stats.HeldBy = t.runners[i].Stats(), held.Topic
		stats.Stages = append(stats.Stages, StageStats{s.Name, stats.Join, held.Topic, held.Partition})
	}
	for _, s := range t.sources {
		stats.Inputs = append(stats.Inputs, InputStats{
			Topic: s.name, Partition: s.partition, Offset: s.next, Committed: s.committed.Offset,
			Lag:       max(s.end-s.next, 0),
			Watermark: s.Watermark, Idle: s.Idle(), Paused: waiting && len(s.records) > 0,
		})
	}
	t.board.post(*stats, waiting)
}
