package kafkajoin_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/testutil/kafkatest"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/pebblestate"
)

// testdata/v1 is what the release c606216 left on Kafka 4.4.0 after four runs of within(10), once in memory and once
// on disk: all records of its topics, the group's offsets and the directory. The topics have three partitions, and the
// producer placed the keys by CRC-32. The last three records are unread. Never change these files.
type goldenLine struct {
	Kind       string // topic, record, commit or offset
	Topic      string // left, right, changelog or out
	Partition  int32
	Offset     int64
	Key, Value []byte
	Text       string // a topic's id, or an offset's metadata
}

// loadGolden puts a golden group on the broker, with each record of the inputs and the changelog at its old offset.
// It returns what replaces the old names and topic ids with this broker's.
func (r *rig) loadGolden(mode string) *strings.Replacer {
	data, err := os.ReadFile("testdata/v1/" + mode + ".jsonl")
	r.must(err)
	var lines []goldenLine
	for text := range bytes.Lines(data) {
		lines = append(lines, goldenLine{})
		r.must(json.Unmarshal(text, &lines[len(lines)-1]))
	}
	r.Topic("changelog", 3, "cleanup.policy=compact", "segment.bytes=67108864", "segment.ms=3600000")
	names := []string{"golden-" + mode + "-", r.Name("")}
	for _, l := range lines {
		if l.Kind == "topic" {
			m, err := r.Admin.Metadata(r.t.Context(), r.Name(l.Topic))
			r.must(err)
			names = append(names, l.Text, m.Topics[r.Name(l.Topic)].ID.String())
		}
	}
	renamer := strings.NewReplacer(names...)
	var plain, transaction []*kgo.Record
	var offsets kadm.Offsets
	for _, l := range lines {
		record := &kgo.Record{Topic: r.Name(l.Topic), Partition: l.Partition, Key: l.Key, Value: l.Value}
		switch {
		case l.Kind == "offset":
			offsets.Add(kadm.Offset{Topic: record.Topic, Partition: l.Partition, At: l.Offset, LeaderEpoch: -1, Metadata: l.Text})
		case l.Kind == "commit" && l.Topic == "changelog":
			r.begin(transaction...)(kgo.TryCommit)
			transaction = nil
			kafkatest.Await(r.t, "the marker", func() bool {
				ends, _ := r.Admin.ListEndOffsets(r.t.Context(), record.Topic)
				return ends[record.Topic][l.Partition].Offset == l.Offset+1
			})
		case l.Kind != "record":
		case l.Topic == "changelog":
			if string(l.Key) == "z" {
				record.Value = []byte(renamer.Replace(string(l.Value)))
			}
			transaction = append(transaction, record)
		case l.Topic == "out":
			record.Partition = 0
			fallthrough
		default:
			plain = append(plain, record)
		}
	}
	r.Produce(plain...)
	kafkatest.Await(r.t, "the group to take the offsets", func() bool {
		return r.Admin.CommitAllOffsets(r.t.Context(), r.config.Group, offsets) == nil
	})
	return renamer
}

// useGoldenDirectory gives the rig a copy of the golden directory, whose bookmarks have the new names.
func (r *rig) useGoldenDirectory(renamer *strings.Replacer) {
	ctx, root := r.t.Context(), r.t.TempDir()
	stores := filepath.Join(root, r.config.Changelog)
	r.must(os.CopyFS(stores, os.DirFS("testdata/v1/dir/golden-disk-changelog")))
	for p := range 3 {
		db, err := pebblestate.Open(filepath.Join(stores, fmt.Sprint(p)), nil)
		r.must(err)
		bookmark, err := db.Get(ctx, nil, []byte("z"))
		r.must(err)
		r.must(db.Commit(ctx, []state.Record{{Key: []byte("z"), Value: []byte(renamer.Replace(string(bookmark)))}}))
		r.must(db.Close())
	}
	r.config.Dir = onDisk(root)
}

func TestAGroupOfTheLastReleaseGoesOn(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ was, is string }{
		{"memory", "memory"}, {"memory", "disk"}, {"disk", "memory"}, {"disk", "disk"}, {"disk", "its directory"},
	} {
		t.Run(c.was+" to "+c.is, func(t *testing.T) {
			r := newRig(t, 3)
			renamer := r.loadGolden(c.was)
			switch c.is {
			case "disk":
				r.config.Dir = onDisk(t.TempDir())
			case "its directory":
				r.useGoldenDirectory(renamer)
			}
			for i := 0; i < 24; i += 2 {
				key := fmt.Sprint("k", i)
				r.send(r.right, int32(crc32.ChecksumIEEE([]byte(key))%3), fmt.Sprintf("%s 104 new%d", key, i))
			}
			s := r.catchUp()
			if c.is == "its directory" && s.RestoredRecords > 40 {
				t.Errorf("it read %d records of the changelog, and so did not use the directory", s.RestoredRecords)
			}
			for p := range int32(3) {
				r.tick(p, 1000)
			}
			r.catchUp()
			r.wantResults(r.nestedLoop(10)...)
			r.wantRejects()
			r.wantSettings(r.config.Changelog, "segment.ms=600000", "delete.retention.ms=1200000")
		})
	}
}

// nestedLoop returns the results of within(seconds) for all that the inputs hold.
func (r *rig) nestedLoop(seconds int64) (results []string) {
	rights := r.Read(r.right)
	for _, left := range r.Read(r.left) {
		key, at, name, skip := decode(left)
		before := len(results)
		for _, right := range rights {
			k, t, partner, _ := decode(right)
			if skip == nil && k == key && t >= at && int64(t-at) <= seconds*1e9 {
				results = append(results, name+" "+partner)
			}
		}
		if skip == nil && len(results) == before {
			results = append(results, name+" -")
		}
	}
	return results
}

func (r *rig) wantSettings(topic string, want ...string) {
	r.t.Helper()
	kafkatest.Await(r.t, fmt.Sprint("the settings ", want), func() bool {
		configs, err := r.Admin.DescribeTopicConfigs(r.t.Context(), topic)
		r.must(err)
		found := 0
		for _, c := range configs[0].Configs {
			for _, setting := range want {
				if setting == c.Key+"="+c.MaybeValue() {
					found++
				}
			}
		}
		return found == len(want)
	})
}
