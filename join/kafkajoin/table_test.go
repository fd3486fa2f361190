package kafkajoin_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/window"
)

func text(b []byte) (string, error) {
	if len(b) == 0 {
		return "", errors.New("it is empty")
	}
	return string(b), nil
}

// version sends a change of the table. A nil value is a delete.
func (r *rig) version(key string, seconds int64, value []byte) {
	r.t.Helper()
	r.Produce(&kgo.Record{Topic: r.right, Key: []byte(key), Value: value, Timestamp: time.Unix(seconds, 0)})
}

func tableRule() join.Rule[string, *string, string, string] {
	return join.LeftOuter(func(_ join.At[string], l string, r **string) string {
		if r == nil {
			return l + " -"
		}
		return l + " " + **r
	})
}

func isNil(row *string) bool { return row == nil }

func newTableRig(t *testing.T) *rig {
	r := newRig(t, 1)
	r.right = r.Topic("table", 1, "cleanup.policy=compact")
	return r
}

func (r *rig) catchUpWithTable(rule join.Rule[string, *string, string, string], opts *join.Options, disorder time.Duration) {
	r.t.Helper()
	w := r.startWithTable(rule, opts, disorder)
	r.settle(w)
	w.stop()
}

func (r *rig) startWithTable(rule join.Rule[string, *string, string, string], opts *join.Options, disorder time.Duration) *running {
	r.t.Helper()
	j := join.Must(join.New(window.Table{History: window.Forever}, rule, opts))
	table := kafkajoin.FromTable(text, text, r.right).Disorder(disorder)
	worker, err := kafkajoin.New(j, kafkajoin.From(decode, r.left), table, kafkajoin.To(encode, r.out), r.config)
	if err == nil && r.patience > 0 {
		worker.SetPatience(r.patience)
	}
	return run(r.t, worker, err)
}

func TestANullValueDeletesATablesRow(t *testing.T) {
	r := newTableRig(t)
	r.version("a", 10, []byte("v1"))
	r.version("a", 20, nil)
	r.version("a", 21, []byte{})
	r.send(r.left, 0, "a 5 l1", "a 15 l2", "a 25 l3")
	r.catchUpWithTable(tableRule().Deletes(isNil), nil, 0)

	r.version("a", 30, []byte("v2"))
	r.version("b", 99, []byte("v"))
	r.send(r.left, 0, "a 35 l4", "- 99 heartbeat")
	r.catchUpWithTable(tableRule().Deletes(isNil), nil, 0)
	r.wantResults("l1 -", "l2 v1", "l3 -", "l4 v2")
	r.wantRejects("undecodable: ") // an empty value is not a null one
}

func TestANullValueThatTheRuleWouldNotDeleteIsRejected(t *testing.T) {
	r := newTableRig(t)
	r.version("a", 20, nil)
	r.catchUpWithTable(tableRule(), nil, 0)
	r.wantRejects("undecodable: ")
	wantError(t, errors.New(headers(r.Read(r.config.Rejects)[0])["streamjoin-error"]), "Deletes")
}

func TestFollowStreamWaitsForATablesBacklogButNotForItsSilence(t *testing.T) {
	r := newTableRig(t)
	r.config.Client = append(r.config.Client, kgo.WithHooks(slowTopic{r.right, 200 * time.Millisecond}))
	r.version("c", 900, []byte("v3")) // a snapshot, in no order of time
	r.version("a", 10, []byte("v1"))
	r.version("b", 5, []byte("v2"))
	r.send(r.left, 0, "a 100 l1", "b 200 l2", "c 300 l3", "c 1000 l4", "- 1001 heartbeat")
	r.catchUpWithTable(tableRule().Deletes(isNil), &join.Options{FollowStream: true}, window.Forever)
	r.wantResults("l1 v1", "l2 v2", "l3 -", "l4 v3")
	r.wantRejects()
}

func TestATableInNoOrderIsLoadedFirst(t *testing.T) {
	t.Parallel()
	for _, follow := range []bool{false, true} {
		for _, partitions := range []int{1, 3} {
			t.Run(fmt.Sprint("FollowStream ", follow, " on ", partitions), func(t *testing.T) {
				r := newPipelineRig(t, partitions, partitions)
				r.config.Disorder = time.Second
				r.join = join.Must(join.New(window.Table{History: time.Second}, leftOuter(), &join.Options{FollowStream: follow}))
				var want []string
				for round := range int64(2) { // the second backlog gathers while the worker is stopped
					var versions, rows []string
					for i := range int64(41) {
						versions = append(versions, fmt.Sprintf("k%d %d v%d.%[1]d", i, 1000*round+200+i*17%41*10, round))
						rows, want = append(rows, fmt.Sprintf("k%d %d l", i, 1000*round+201+i*17%41*10)), append(want, fmt.Sprintf("l v%d.%d", round, i))
					}
					slices.SortFunc(rows, func(a, b string) int { return cmp.Compare(secondsOf(a), secondsOf(b)) })
					r.scatter(r.right, versions...)
					r.scatter(r.left, rows...)
					r.tickAll(1000*round+900, r.left, r.right)
					r.finish(r.start(), 41)
				}
				r.wantResults(want...)
				r.wantRejects()
			})
		}
	}
}

// The tasks that read only the table have last said that they had read all of it.
func TestATableThatIsReadInStepCountsAfterAStop(t *testing.T) {
	r := newPipelineRig(t, 1, 3)
	j := join.Must(join.New(window.Table{}, leftOuter(), &join.Options{FollowStream: true}))
	var want []string
	for _, at := range []string{"100", "200"} {
		r.scatter(r.right, numbered("k%d "+at+" v"+at, 30)...)
		r.scatter(r.left, append(numbered("k%d "+at+" l", 30), "- "+at[:2]+"9 heartbeat")...)
		want = append(want, slices.Repeat([]string{"l v" + at}, 30)...)
		table := kafkajoin.From(decode, r.right).Disorder(time.Second)
		worker, err := kafkajoin.New(j, kafkajoin.From(decode, r.left), table, kafkajoin.To(encode, r.out), r.config)
		r.finish(run(t, worker, err), 30)
	}
	r.wantResults(want...)
}

func TestATableThatNothingCouldWaitForIsRefused(t *testing.T) {
	stream, config := kafkajoin.From(decode, "stream"), kafkajoin.Config{Brokers: []string{"b"}, Group: "g", Disorder: 1}
	versions := join.Results(within(1, nil), kafkajoin.From(decode, "a"), kafkajoin.From(decode, "b"), byKey)
	for _, j := range []*testJoin{lookUp(), join.Must(join.New(window.Table{}, leftOuter(), &join.Options{FollowStream: true}))} {
		_, err := kafkajoin.New(j, stream, versions, kafkajoin.To(encode, "out"), config)
		wantError(t, err, "the results of a join", "window.Table without FollowStream")
	}
}

func secondsOf(value string) window.Time {
	_, at, _, _ := decode(&kgo.Record{Value: []byte(value)})
	return at
}

func lookUp() *testJoin {
	return join.Must(join.New(window.Lookup{}, leftOuter().Deletes(func(row string) bool { return row == "" }), nil))
}

// change sends a change of a JSON table to any partition, with no timestamp. An empty value is a delete.
func (r *rig) change(partition int32, key, value string) {
	record := &kgo.Record{Topic: r.right, Partition: partition, Key: []byte(key), Timestamp: time.UnixMilli(-1)}
	if value != "" {
		record.Value = strconv.AppendQuote(nil, value)
	}
	r.Produce(record)
}

func (r *rig) startLookup() *running {
	table := kafkajoin.From(kafkajoin.DecodeJSONTable(""), r.right)
	worker, err := kafkajoin.New(lookUp(), kafkajoin.From(decode, r.left), table, kafkajoin.To(encode, r.out), r.config)
	return run(r.t, worker, err)
}

func TestALookupAnswersWithNothingSentAfterIt(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int{1, 4} {
		t.Run(fmt.Sprint(partitions), func(t *testing.T) {
			r := newPipelineRig(t, partitions, partitions)
			r.config.Client = append(r.config.Client, kgo.WithHooks(slowTopic{r.right, 20 * time.Millisecond}))
			var want []string
			send := func(name string) {
				for i := range 12 {
					r.change(int32(i%partitions), fmt.Sprint("k", i), name)
					want = append(want, "l "+cmp.Or(name, "-"))
				}
				r.scatter(r.left, numbered("k%d 5 l", 12)...)
			}
			send("first")
			w := r.startLookup()
			w.await("12 results", func(s kafkajoin.Stats) bool { return s.Results == 12 })
			send("live") // a change that is sent before a stream's row counts for it, whichever task reads it
			r.finish(w, 24)
			send("") // and so does one from while the worker was stopped
			r.finish(r.startLookup(), 12)
			r.wantResults(want...)
			r.wantRejects()
		})
	}
}

func TestATableThatIsAlsoAStreamIsLoadedFirst(t *testing.T) {
	r := newPipelineRig(t, 2, 2)
	r.scatter(r.right, numbered("k%[1]d %[1]d v", 30)...)
	r.scatter(r.left, numbered("k%d 1 l", 30)...)
	stream, table, second := kafkajoin.From(decode, r.left), kafkajoin.From(decode, r.right).Shared(), r.Topic("second", 1)
	looked := kafkajoin.Write(join.Results(lookUp(), stream, table, byKey), kafkajoin.To(encode, r.out))
	r.finish(r.startPipeline(looked, kafkajoin.Write(join.Results(r.join, table, table, byKey), kafkajoin.To(encode, second))), 60)
	r.wantResults(slices.Repeat([]string{"l v"}, 30)...)

	_, err := kafkajoin.NewPipeline(r.config, looked,
		kafkajoin.Write(join.Results(lookUp(), table, kafkajoin.From(decode, "third"), byKey), kafkajoin.To(encode, second)))
	wantError(t, err, r.right, "cannot be loaded both before and after")
}
