package kafkajoin_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/window"
)

func TestNewNamesTheSettingAtFault(t *testing.T) {
	type arguments struct {
		join        *testJoin
		left, right kafkajoin.Input[string, string]
		out         kafkajoin.Output[string, string]
		kafkajoin.Config
	}
	for want, spoil := range map[string]func(*arguments){
		"a Join from New":                               func(a *arguments) { a.join = nil },
		"needs a Join":                                  func(a *arguments) { a.join = new(testJoin) },
		"Decoder":                                       func(a *arguments) { a.left = kafkajoin.From(kafkajoin.DecodeJSON[string, string](nil), "l") },
		"Encoder is nil":                                func(a *arguments) { a.out = kafkajoin.Output[string, string]{} },
		"right input has no topic":                      func(a *arguments) { a.right = kafkajoin.From(decode) },
		`topic "l" twice`:                               func(a *arguments) { a.left = kafkajoin.From(decode, "l", "l") },
		"both the output and an input":                  func(a *arguments) { a.out = kafkajoin.To(encode, "r") },
		"both the changelog and the":                    func(a *arguments) { a.Rejects = "g-changelog" },
		`the output is named ""`:                        func(a *arguments) { a.out = kafkajoin.To(encode, "") },
		`changelog is named "a/../b`:                    func(a *arguments) { a.Group = "a/../b" },
		`changelog is named ".."`:                       func(a *arguments) { a.Changelog = ".." },
		"Group is empty":                                func(a *arguments) { a.Group = "" },
		"Brokers is empty":                              func(a *arguments) { a.Brokers = nil },
		"nil option":                                    func(a *arguments) { a.Client = []kgo.Opt{nil} },
		"left input's Disorder":                         func(a *arguments) { a.left = a.left.Disorder(-1) },
		`the left input, the topic "l", is not stated`:  func(a *arguments) { a.Disorder = 0 },
		`the right input, the topic "r", is not stated`: func(a *arguments) { a.Disorder, a.left = 0, a.left.Disorder(0) },
		"Config.Tasks":                                  func(a *arguments) { a.Tasks = -1 },
		"is not from a topic":                           func(a *arguments) { a.left = join.Slice(nil, func(string) (string, window.Time) { return "", 0 }) },
		"has a Snapshot":                                func(a *arguments) { a.right = a.right.Snapshot(func(func(string, error) bool) {}) },
		"no end that the stream could wait for":         func(a *arguments) { a.right, a.join = join.Results(a.join, a.left, a.right, byKey), lookUp() },
		"Disorder is -1s":                               func(a *arguments) { a.Disorder = -time.Second },
		"CommitInterval is 1h0m0s":                      func(a *arguments) { a.CommitInterval = time.Hour },
		"FollowClock needs IdleAfter":                   func(a *arguments) { a.FollowClock = true },
		"Dir has a nil function to open":                func(a *arguments) { a.Dir = kafkajoin.OnDisk[*pebblestate.DB]("d", nil, 0) },
	} {
		a := arguments{within(1, nil), kafkajoin.From(decode, "l"), kafkajoin.From(decode, "r"), kafkajoin.To(encode, "o"),
			kafkajoin.Config{Brokers: []string{"127.0.0.1:1"}, Group: "g", Disorder: kafkajoin.InOrder}}
		spoil(&a)
		_, err := kafkajoin.New(a.join, a.left, a.right, a.out, a.Config)
		wantError(t, err, want)
	}
	wantError(t, new(kafkajoin.Worker).Run(t.Context()), "not from New")
}

func (r *rig) grow(partitions int, topics ...string) {
	r.t.Helper()
	responses, err := r.Admin.UpdatePartitions(r.t.Context(), partitions, topics...)
	r.must(errors.Join(err, responses.Error()))
	for _, topic := range topics {
		r.AwaitPartitions(topic, partitions)
	}
}

// makeState commits a little state.
func (r *rig) makeState() {
	r.t.Helper()
	r.send(r.left, 0, "a 1 l1")
	r.catchUp()
}

func TestRunRefuses(t *testing.T) {
	t.Parallel()
	// Each case spoils the rig, and returns what the error must say.
	for name, spoil := range map[string]func(*rig) []string{
		"a missing input": func(r *rig) []string {
			r.right = r.Name("absent")
			return []string{r.right, "does not exist"}
		},
		"a missing topic for rejects": func(r *rig) []string {
			r.config.Rejects = r.Name("absent")
			return []string{r.config.Rejects, "does not exist"}
		},
		"unequal counts": func(r *rig) []string {
			r.config.Partitioned = true
			r.grow(3, r.right)
			return []string{r.left, "1 partitions", r.right, "has 3"}
		},
		"a count that has changed": func(r *rig) []string {
			r.config.Partitioned = true
			r.makeState()
			r.grow(2, r.left, r.right, r.config.Changelog)
			return []string{r.left, "has 2 partitions, but had 1"}
		},
		"a count that has changed, when the group does not show it": func(r *rig) []string {
			r.config.Partitioned = true
			r.makeState()
			r.moveGroup(1, r.left)
			r.moveGroup(0, r.right)
			r.grow(2, r.left, r.right, r.config.Changelog)
			return []string{r.left, "has 2 partitions, but had 1"}
		},
		"a changelog with another count": func(r *rig) []string {
			r.config.Partitioned = true
			return []string{r.Topic("changelog", 2, "cleanup.policy=compact"), "has 2 partitions"}
		},
		"a changelog that expires": func(r *rig) []string {
			return []string{r.Topic("changelog", 1, "cleanup.policy=compact,delete"), "cleanup.policy"}
		},
		"a changelog that is some other topic": func(r *rig) []string {
			r.send(r.Topic("changelog", 1, "cleanup.policy=compact"), 0, "user1 x")
			return []string{r.config.Changelog, "no Worker wrote"}
		},
		"a changelog of a later release": func(r *rig) []string {
			r.Produce(&kgo.Record{Topic: r.Topic("changelog", 1, "cleanup.policy=compact"), Key: []byte("z"), Value: []byte(`{"streamjoin":3}`)})
			return []string{r.config.Changelog, "later release"}
		},
		"a changelog of another group": func(r *rig) []string {
			r.makeState()
			r.config.Group = r.Name("second")
			return []string{r.config.Changelog, "another join", r.Name("group")}
		},
		"a changelog of other topics": func(r *rig) []string {
			r.makeState()
			r.deleteGroup()
			r.left, r.right = r.right, r.left
			return []string{r.config.Changelog, "the pipeline has changed"}
		},
		"a changelog of another shape of window": func(r *rig) []string {
			r.makeState()
			r.join = join.Must(join.New(window.Tumbling{Size: time.Minute}, leftOuter(), nil))
			return []string{r.config.Changelog, "relative"}
		},
		"a changelog that was deleted": func(r *rig) []string {
			r.makeState()
			r.deleteTopic(r.config.Changelog)
			return []string{r.config.Changelog, "does not hold the state"}
		},
		"an input that was created again": func(r *rig) []string {
			r.makeState()
			r.deleteTopic(r.left)
			r.Topic("left", 1)
			return []string{r.left, "created again"}
		},
		"offsets that were moved back": func(r *rig) []string {
			r.makeState()
			r.moveGroup(0, r.left)
			return []string{r.left, "moved back to offset 0"}
		},
		"a session that the broker does not allow": func(r *rig) []string {
			r.config.SessionTimeout = time.Hour
			return []string{"SessionTimeout 1h"}
		},
		"brokers that do not answer": func(r *rig) []string {
			r.config.Client = []kgo.Opt{kgo.RequestRetries(0), network(func(kmsg.Key) fate { return requestLost })}
			return []string{r.Addrs[0], errInjected.Error()}
		},
		"a directory that is a file": func(r *rig) []string {
			r.config.Dir = onDisk("doc.go")
			return []string{"doc.go"}
		},
		"a client that consumes": func(r *rig) []string {
			r.config.Client = []kgo.Opt{kgo.ConsumeTopics(r.out)}
			return []string{"kgo.ConsumeTopics"}
		},
		"a client with a transactional id": func(r *rig) []string {
			r.config.Client = []kgo.Opt{kgo.TransactionalID("mine")}
			return []string{"kgo.TransactionalID"}
		},
		"a result that is too large": func(r *rig) []string {
			r.encode = func(record *kgo.Record, _ join.At[string], _ string) error {
				record.Value = make([]byte, 2<<20)
				return nil
			}
			r.send(r.left, 0, "a 1 l1")
			r.send(r.right, 0, "a 1 r1")
			r.config.Rejects = ""
			return []string{r.out, "max.message.bytes"}
		},
		"a result that does not encode": func(r *rig) []string {
			r.encode = func(*kgo.Record, join.At[string], string) error { return errors.New("no ink") }
			r.send(r.left, 0, "a 1 l1")
			r.send(r.right, 0, "a 1 r1")
			return []string{r.out, "key a", "offset 0", "no ink"}
		},
		"a record that its handler fails on": func(r *rig) []string {
			r.config.OnReject = func(context.Context, *kafkajoin.Reject) error { return errors.New("no room") }
			r.send(r.left, 0, "junk")
			return []string{r.left, "offset 0", "no room"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			want := spoil(r)
			r.start().fails(want...)
		})
	}
}

func TestACountThatChangesStopsAPartitionedRun(t *testing.T) {
	r := newRig(t, 1)
	r.config.Partitioned = true
	w := r.start()
	w.awaitOwning(1)
	r.grow(2, r.right)
	w.fails(r.right, "has 2 partitions, but had 1")
}

func TestDeletingTheChangelogStopsTheRun(t *testing.T) {
	r := newRig(t, 1)
	w := r.start()
	w.awaitOwning(1)
	r.deleteTopic(r.config.Changelog)
	r.Topic("changelog", 1, "cleanup.policy=compact")
	w.fails(r.config.Changelog, "was deleted")
}

func TestAMemberWithOtherTopicsIsTurnedAway(t *testing.T) {
	r := newRig(t, 1)
	first := r.start()
	first.awaitOwning(1)
	r.right = r.Topic("other", 1)
	r.start().fails(r.config.Group, "not Workers of this join")
	first.stop()
}

func TestDeletedRecordsStopTheRunUntilTheGroupIsMovedPastThem(t *testing.T) {
	r := newRig(t, 1)
	r.makeState()
	r.send(r.left, 0, "a 2 deleted")
	r.send(r.left, 0, "a 3 l3")
	var before kadm.Offsets
	before.AddOffset(r.left, 0, 2, -1)
	deleted, err := r.Admin.DeleteRecords(t.Context(), before)
	r.must(errors.Join(err, deleted.Error()))
	r.start().fails(r.left, "does not have the offset 1")

	r.moveGroup(2, r.left)
	r.send(r.right, 0, "a 4 r1")
	r.catchUp()
	r.wantResults("l1 r1", "l3 r1")
}

func librdkafka(key string, n int) int { return int(crc32.ChecksumIEEE([]byte(key)) % uint32(n)) }

// spread sends one event for each of some keys, placed by a partitioner. It leaves out those for which that gives -1.
func (r *rig) spread(topic string, keys int, place func(key string) int) {
	var records []*kgo.Record
	for _, key := range numbered("key%d", keys) {
		if p := place(key); p >= 0 {
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(p), Key: []byte(key), Value: fmt.Appendf(nil, "%s 1 x", key)})
		}
	}
	r.Produce(records...)
}

func TestTopicsThatPlaceKeysDifferentlyAreRefused(t *testing.T) {
	t.Parallel()
	t.Run("by what one partition shows", func(t *testing.T) {
		r := newRig(t, 2)
		onlyZero := func(p int) int { return -p }
		r.spread(r.left, 100, func(key string) int { return onlyZero(int(murmur2(key, 2))) })
		r.spread(r.right, 100, func(key string) int { return onlyZero(librdkafka(key, 2)) })
		r.start().fails(r.left, "murmur2", r.right, "librdkafka")
	})
	t.Run("by a key in two partitions", func(t *testing.T) {
		r := newRig(t, 2)
		r.spread(r.left, 6, func(key string) int { return int(key[3]) % 2 })
		r.spread(r.right, 6, func(key string) int { return int(key[3]+1) % 2 })
		r.start().fails(r.left, r.right, "same key in different partitions")

		r.config.SkipPlacementCheck = true
		r.catchUp()
	})
	t.Run("but not if they agree, or for keys in every partition", func(t *testing.T) {
		r := newRig(t, 2)
		for _, topic := range []string{r.left, r.right} {
			r.spread(topic, 100, func(key string) int { return librdkafka(key, 2) })
			for p := range int32(2) {
				r.send(topic, p, numbered("everywhere%d 1 x", 5)...)
			}
		}
		r.catchUp()
		r.wantResults(slices.Repeat([]string{"x x"}, 110)...)
	})
}
