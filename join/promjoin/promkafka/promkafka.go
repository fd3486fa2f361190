// Package promkafka exports the [kafkajoin.Stats] of a Worker to Prometheus.
//
//	prometheus.MustRegister(promkafka.NewCollector("paid", worker.Stats))
//	http.Handle("/metrics", promhttp.Handler())
//
// Every name starts with streamjoin_kafka_, and every metric has the label join. These count from the Worker's start,
// and count a record or a result once its transaction has committed:
//
//	records_total{stage,side,verdict}   a stage is one join; the verdict may also be undecodable or skipped
//	stage_results_total{stage}
//	results_total                 written to the outputs
//	forwarded_total               events that were sent to another task
//	skipped_results_total, oversized_results_total
//	skipped_offsets_total         those that somebody moved the group past
//	commits_total, failed_commits_total, commit_seconds_total, changelog_bytes_total
//	restores_total, restored_records_total, restore_seconds_total
//	retries_total                 failures that the Worker outlived
//
// The gauge partitions says how many tasks the Worker has. These have the label partition, which is a task's number:
//
//	restoring                     1 while the state is being loaded
//	restore_lag                   offsets of the changelog that it has yet to read
//	last_commit_timestamp_seconds missing until the first commit
//
// These have the label stage too, and exist once the state is loaded:
//
//	keys, rows, timers            the state that is held
//	watermark_timestamp_seconds, output_watermark_timestamp_seconds
//	held_by{topic,source_partition}   1 for the partition that the watermark waits for, whichever Worker reads it
//
// These have the labels topic and partition of an input. While its task is being loaded, it has the first three:
//
//	input_lag                     offsets that the join has not taken yet
//	input_offset, input_committed_offset
//	input_watermark_timestamp_seconds
//	input_holds_watermark         1 if a watermark of its task waits for it
//	input_idle, input_paused
//
// Times are Unix seconds. A watermark is -Inf until there is one.
package promkafka

import (
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/join/promjoin/internal/metric"
	"github.com/streamjoin/streamjoin/window"
)

// NewCollector returns a collector that calls stats, which is a Worker's Stats method, once for each scrape. name is
// the value of the label join, and must differ between the Workers in a registry. If it is empty or stats is nil,
// Register fails.
func NewCollector(name string, stats func() kafkajoin.Stats) prometheus.Collector {
	all := slices.Concat(workerMetrics(), partitionMetrics(), stageMetrics(), inputMetrics())
	return metric.NewCollector(name, stats, all)
}

const prefix = "streamjoin_kafka_"

type (
	stats     = kafkajoin.Stats
	partition = kafkajoin.PartitionStats
	input     = kafkajoin.InputStats
)

func workerMetrics() []metric.Metric[stats] {
	counter := func(name, help string, read func(*stats) float64) metric.Metric[stats] {
		return metric.Metric[stats]{
			Name: prefix + name, Type: prometheus.CounterValue, Help: help,
			Read: func(s *stats, put metric.Put) { put(read(s)) },
		}
	}
	return []metric.Metric[stats]{
		{
			Name: prefix + "records_total", Type: prometheus.CounterValue, Labels: []string{"stage", "side", "verdict"},
			Help: "Input records in committed transactions, by what became of them.",
			Read: func(s *stats, put metric.Put) {
				for _, stage := range s.Stages {
					put := func(value float64, labels ...string) {
						put(value, append([]string{stage.Name}, labels...)...)
					}
					putCounts(put, window.Left, stage.Left)
					putCounts(put, window.Right, stage.Right)
				}
			},
		},
		{
			Name: prefix + "stage_results_total", Type: prometheus.CounterValue, Labels: []string{"stage"},
			Help: "Results of one join in committed transactions.",
			Read: func(s *stats, put metric.Put) {
				for _, stage := range s.Stages {
					put(float64(stage.Results), stage.Name)
				}
			},
		},
		counter("forwarded_total", "Events that were sent to another task.",
			func(s *stats) float64 { return float64(s.Forwarded) }),
		counter("results_total", "Results in committed transactions.",
			func(s *stats) float64 { return float64(s.Results) }),
		counter("skipped_results_total", "Results that the encoder dropped.",
			func(s *stats) float64 { return float64(s.SkippedResults) }),
		counter("oversized_results_total", "Results that were rejected as too large for their topic.",
			func(s *stats) float64 { return float64(s.OversizedResults) }),
		counter("skipped_offsets_total", "Input offsets that somebody moved the group past.",
			func(s *stats) float64 { return float64(s.SkippedOffsets) }),
		counter("commits_total", "Transactions committed.", func(s *stats) float64 { return float64(s.Commits) }),
		counter("failed_commits_total", "Commits that failed, or whose outcome is not known.",
			func(s *stats) float64 { return float64(s.FailedCommits) }),
		counter("commit_seconds_total", "The time that the commits took.",
			func(s *stats) float64 { return s.CommitTime.Seconds() }),
		counter("changelog_bytes_total", "Bytes of keys and values written to the changelog.",
			func(s *stats) float64 { return float64(s.ChangelogBytes) }),
		counter("restores_total", "How often a partition's state was loaded.",
			func(s *stats) float64 { return float64(s.Restores) }),
		counter("restored_records_total", "Records read from the changelog.",
			func(s *stats) float64 { return float64(s.RestoredRecords) }),
		counter("restore_seconds_total", "The time that the restores took.",
			func(s *stats) float64 { return s.RestoreTime.Seconds() }),
		counter("retries_total", "Failures that the worker outlived.",
			func(s *stats) float64 { return float64(s.Retries) }),
		{
			Name: prefix + "partitions", Type: prometheus.GaugeValue, Help: "Partition numbers that the worker owns.",
			Read: func(s *stats, put metric.Put) { put(float64(len(s.Partitions))) },
		},
	}
}

func putCounts(put metric.Put, side window.Side, c kafkajoin.Counts) {
	metric.PutVerdicts(put, side, c.Verdicts)
	put(float64(c.Undecodable), side.String(), "undecodable")
	put(float64(c.Skipped), side.String(), "skipped")
}

func partitionMetrics() []metric.Metric[stats] {
	// optional makes a gauge that a partition has only if read returns true.
	optional := func(name, help string, read func(*partition) (float64, bool)) metric.Metric[stats] {
		return metric.Metric[stats]{
			Name: prefix + name, Type: prometheus.GaugeValue, Labels: []string{"partition"}, Help: help,
			Read: func(s *stats, put metric.Put) {
				for _, p := range s.Partitions {
					if value, ok := read(&p); ok {
						put(value, strconv.Itoa(int(p.Partition)))
					}
				}
			},
		}
	}
	return []metric.Metric[stats]{
		optional("restoring", "1 while the partition's state is being loaded.",
			func(p *partition) (float64, bool) { return oneIf(p.Restoring), true }),
		optional("restore_lag", "Offsets of the changelog that the restore has yet to read.",
			func(p *partition) (float64, bool) { return float64(p.RestoreLag), p.Restoring }),
		optional("last_commit_timestamp_seconds",
			"When the partition last committed, in Unix seconds. With no work there is no commit.",
			func(p *partition) (float64, bool) {
				return metric.Seconds(window.At(p.LastCommit)), !p.LastCommit.IsZero()
			}),
	}
}

// stageMetrics has none for a task that is being restored: its state is not known, and zeros would look like its loss.
func stageMetrics() []metric.Metric[stats] {
	each := func(name, help string, labels []string, read func(kafkajoin.StageStats, metric.Put)) metric.Metric[stats] {
		return metric.Metric[stats]{
			Name: prefix + name, Type: prometheus.GaugeValue, Labels: append(labels, "partition", "stage"), Help: help,
			Read: func(s *stats, put metric.Put) {
				for _, p := range s.Partitions {
					for _, stage := range p.Stages {
						read(stage, func(value float64, labels ...string) {
							put(value, append(labels, strconv.Itoa(int(p.Partition)), stage.Name)...)
						})
					}
				}
			},
		}
	}
	gauge := func(name, help string, read func(join.Stats) float64) metric.Metric[stats] {
		return each(name, help, nil, func(s kafkajoin.StageStats, put metric.Put) { put(read(s.Join)) })
	}
	return []metric.Metric[stats]{
		gauge("keys", "Keys in the state.", func(s join.Stats) float64 { return float64(s.Keys) }),
		gauge("rows", "Rows in the state.", func(s join.Stats) float64 { return float64(s.Rows) }),
		gauge("timers", "Timers that are pending.", func(s join.Stats) float64 { return float64(s.Timers) }),
		gauge("watermark_timestamp_seconds", "The join's watermark, in Unix seconds.",
			func(s join.Stats) float64 { return metric.Seconds(s.Watermark) }),
		gauge("output_watermark_timestamp_seconds", "The watermark of the results, in Unix seconds.",
			func(s join.Stats) float64 { return metric.Seconds(s.OutputWatermark) }),
		each("held_by", "1 for the input's partition that the watermark waits for.",
			[]string{"topic", "source_partition"},
			func(s kafkajoin.StageStats, put metric.Put) {
				if s.HeldBy != "" {
					put(1, s.HeldBy, strconv.Itoa(int(s.HeldByPartition)))
				}
			}),
	}
}

func inputMetrics() []metric.Metric[stats] {
	gauge := func(name, help string, read func(*partition, input) float64) metric.Metric[stats] {
		knownEarly := slices.Contains([]string{"lag", "offset", "committed_offset"}, name)
		return metric.Metric[stats]{
			Name: prefix + "input_" + name, Type: prometheus.GaugeValue, Labels: []string{"partition", "topic"},
			Help: help,
			Read: func(s *stats, put metric.Put) {
				for _, p := range s.Partitions {
					for _, in := range p.Inputs {
						if knownEarly || !p.Restoring {
							put(read(&p, in), strconv.Itoa(int(in.Partition)), in.Topic)
						}
					}
				}
			},
		}
	}
	return []metric.Metric[stats]{
		gauge("lag", "Offsets that the join has not taken yet.",
			func(_ *partition, in input) float64 { return float64(in.Lag) }),
		gauge("offset", "The offset of the next record that the join will take.",
			func(_ *partition, in input) float64 { return float64(in.Offset) }),
		gauge("committed_offset", "The offset at the last commit.",
			func(_ *partition, in input) float64 { return float64(in.Committed) }),
		gauge("watermark_timestamp_seconds", "The input's watermark, in Unix seconds.",
			func(_ *partition, in input) float64 { return metric.Seconds(in.Watermark) }),
		gauge("holds_watermark", "1 if a watermark of its task waits for the input.",
			func(p *partition, in input) float64 {
				return oneIf(slices.ContainsFunc(p.Stages, func(s kafkajoin.StageStats) bool {
					return s.HeldBy == in.Topic && s.HeldByPartition == in.Partition
				}))
			}),
		gauge("idle", "1 if the input is so quiet that the watermark does not wait for it.",
			func(_ *partition, in input) float64 { return oneIf(in.Idle) }),
		gauge("paused", "1 if the input has records, but is too far ahead or waits for a table.",
			func(_ *partition, in input) float64 { return oneIf(in.Paused) }),
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
