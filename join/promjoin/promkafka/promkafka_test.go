package promkafka_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/streamjoin/streamjoin/internal/testutil/scrape"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/join/promjoin"
	"github.com/streamjoin/streamjoin/join/promjoin/promkafka"
	"github.com/streamjoin/streamjoin/window"
)

// samples returns the page without the parts that every line has.
func samples(registry prometheus.Gatherer, prefix string) string {
	return strings.NewReplacer("streamjoin_kafka_", "", `{join="j"}`, "", `join="j",`, "").Replace(scrape.Samples(registry, "streamjoin_kafka_"+prefix))
}

func TestEveryFigureIsExported(t *testing.T) {
	stats := kafkajoin.Stats{
		Stages: []kafkajoin.StageCounts{{Name: "s", Results: 40,
			Left:  kafkajoin.Counts{Verdicts: join.Verdicts{Accepted: 1, Late: 2, Future: 3, Outside: 4, Overflow: 5}, Undecodable: 6, Skipped: 7},
			Right: kafkajoin.Counts{Verdicts: join.Verdicts{Accepted: 8, Late: 9, Future: 10, Outside: 11, Overflow: 12}, Undecodable: 13, Skipped: 14},
		}},
		Forwarded: 41, Results: 15, Commits: 16, FailedCommits: 17, CommitTime: 1500 * time.Millisecond, ChangelogBytes: 18,
		Restores: 19, RestoredRecords: 20, RestoreTime: 250 * time.Millisecond, Retries: 21,
		SkippedResults: 35, OversizedResults: 36, SkippedOffsets: 37,
		Partitions: []kafkajoin.PartitionStats{{
			Partition: 0, Restoring: true, RestoreLag: 38, Inputs: []kafkajoin.InputStats{{Topic: "a", Lag: 39}},
		}, {
			Partition: 3, LastCommit: time.Unix(22, 0),
			Stages: []kafkajoin.StageStats{{
				Name: "s", HeldBy: "a", HeldByPartition: 3,
				Join: join.Stats{Keys: 23, Rows: 24, Timers: 25, Watermark: window.Unix(26), OutputWatermark: window.Unix(27)},
			}},
			Inputs: []kafkajoin.InputStats{
				{Topic: "a", Partition: 3, Offset: 28, Committed: 29, Lag: 30, Watermark: window.Min},
				{Topic: "b", Partition: 3, Offset: 31, Committed: 32, Lag: 33, Watermark: window.Unix(34), Paused: true},
				{Topic: "c", Partition: 3, Idle: true},
			},
		}},
	}
	registry := prometheus.NewPedanticRegistry()
	// A Runner's collector of the same name must not clash with it.
	registry.MustRegister(promkafka.NewCollector("j", func() kafkajoin.Stats { return stats }), promjoin.NewCollector("j", new(promjoin.Latest).Stats))
	const want = `changelog_bytes_total 18
commit_seconds_total 1.5
commits_total 16
failed_commits_total 17
forwarded_total 41
held_by{partition="3",source_partition="3",stage="s",topic="a"} 1
input_committed_offset{partition="0",topic="a"} 0
input_committed_offset{partition="3",topic="a"} 29
input_committed_offset{partition="3",topic="b"} 32
input_committed_offset{partition="3",topic="c"} 0
input_holds_watermark{partition="3",topic="a"} 1
input_holds_watermark{partition="3",topic="b"} 0
input_holds_watermark{partition="3",topic="c"} 0
input_idle{partition="3",topic="a"} 0
input_idle{partition="3",topic="b"} 0
input_idle{partition="3",topic="c"} 1
input_lag{partition="0",topic="a"} 39
input_lag{partition="3",topic="a"} 30
input_lag{partition="3",topic="b"} 33
input_lag{partition="3",topic="c"} 0
input_offset{partition="0",topic="a"} 0
input_offset{partition="3",topic="a"} 28
input_offset{partition="3",topic="b"} 31
input_offset{partition="3",topic="c"} 0
input_paused{partition="3",topic="a"} 0
input_paused{partition="3",topic="b"} 1
input_paused{partition="3",topic="c"} 0
input_watermark_timestamp_seconds{partition="3",topic="a"} -Inf
input_watermark_timestamp_seconds{partition="3",topic="b"} 34
input_watermark_timestamp_seconds{partition="3",topic="c"} 0
keys{partition="3",stage="s"} 23
last_commit_timestamp_seconds{partition="3"} 22
output_watermark_timestamp_seconds{partition="3",stage="s"} 27
oversized_results_total 36
partitions 2
records_total{side="left",stage="s",verdict="accepted"} 1
records_total{side="left",stage="s",verdict="future"} 3
records_total{side="left",stage="s",verdict="late"} 2
records_total{side="left",stage="s",verdict="outside"} 4
records_total{side="left",stage="s",verdict="overflow"} 5
records_total{side="left",stage="s",verdict="skipped"} 7
records_total{side="left",stage="s",verdict="undecodable"} 6
records_total{side="right",stage="s",verdict="accepted"} 8
records_total{side="right",stage="s",verdict="future"} 10
records_total{side="right",stage="s",verdict="late"} 9
records_total{side="right",stage="s",verdict="outside"} 11
records_total{side="right",stage="s",verdict="overflow"} 12
records_total{side="right",stage="s",verdict="skipped"} 14
records_total{side="right",stage="s",verdict="undecodable"} 13
restore_lag{partition="0"} 38
restore_seconds_total 0.25
restored_records_total 20
restores_total 19
restoring{partition="0"} 1
restoring{partition="3"} 0
results_total 15
retries_total 21
rows{partition="3",stage="s"} 24
skipped_offsets_total 37
skipped_results_total 35
stage_results_total{stage="s"} 40
timers{partition="3",stage="s"} 25
watermark_timestamp_seconds{partition="3",stage="s"} 26
`
	if diff := cmp.Diff(want, samples(registry, "")); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
	for line := range strings.Lines(scrape.Samples(registry, "# TYPE")) {
		if strings.Contains(line, "_total ") != strings.HasSuffix(line, " counter\n") {
			t.Errorf("counters, and only they, end in _total: %s", line)
		}
	}

	// A lag that stayed after its partition had moved would keep an alert firing.
	stats.Partitions = []kafkajoin.PartitionStats{{Partition: 0, Stages: []kafkajoin.StageStats{{Name: "s"}}}}
	if got := samples(registry, "input_") + samples(registry, "last_commit") + samples(registry, "keys"); got != "keys{partition=\"0\",stage=\"s\"} 0\n" {
		t.Errorf("with partition 3 gone and 0 restored, got\n%s", got)
	}
}
