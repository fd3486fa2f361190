package kafkajoin_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
)

// slowResults makes each result take at least a millisecond, so that a few hundred outlast many commit intervals.
func (r *rig) slowResults() {
	r.encode = func(record *kgo.Record, at join.At[string], out string) error {
		time.Sleep(time.Millisecond)
		return encode(record, at, out)
	}
}

// largestTransaction returns the most records that one transaction has in a topic's partition.
func (r *rig) largestTransaction(topic string) (records int) {
	next, n := int64(0), 0
	for _, record := range r.Read(topic) {
		if record.Offset != next { // a marker lies between
			n = 0
		}
		next, n = record.Offset+1, n+1
		records = max(records, n)
	}
	return records
}

func TestAHotKeysResultsAreSpreadOverTransactions(t *testing.T) {
	r := newRig(t, 1)
	r.slowResults()
	r.send(r.left, 0, numbered("hot 1 l%d", 60)...)
	r.catchUp()
	r.send(r.right, 0, numbered("hot 2 r%d", 20)...)
	r.catchUp()
	r.wantResults(r.nestedLoop(10)...)
	if n := r.largestTransaction(r.out); n > 2*60 {
		t.Errorf("one transaction has %d results", n)
	}
}

func TestOneWatermarksResultsAreSpreadOverTransactions(t *testing.T) {
	inBothModes(t, 1, func(t *testing.T, r *rig) {
		r.slowResults()
		r.send(r.left, 0, numbered("k%[1]d 1 l%[1]d", 3000)...)
		r.tick(0, 100)
		w := r.start()
		w.await("some results", func(s kafkajoin.Stats) bool { return s.Results > 0 })
		before := w.stop().Results
		w = r.start() // it must finish the close, though no record is left to read
		w.await("the rest", func(s kafkajoin.Stats) bool { return before+s.Results >= 3000 })
		w.stop()
		r.wantResults(r.nestedLoop(10)...)
		if n := r.largestTransaction(r.out); n > 1500 {
			t.Errorf("one transaction has %d results", n)
		}
	})
}

// Moving the state to a disk rewrites each key. Whichever transaction of that fails, the state must stay whole.
func TestAMigrationIsSpreadOverTransactionsAndSurvivesEachFailure(t *testing.T) {
	t.Parallel()
	const keys = 1500
	padding := strings.Repeat("x", 1000)
	for _, failAt := range []int64{0, 1, 2, 3, 4} {
		t.Run(fmt.Sprint("after ", failAt), func(t *testing.T) {
			r := newRig(t, 1)
			r.config.CommitInterval = time.Minute // so that a transaction ends by its size alone
			r.send(r.left, 0, numbered("k%[1]d 1 l%[1]d"+padding, keys)...)
			w := r.start()
			w.await("the rows", func(s kafkajoin.Stats) bool { return len(s.Partitions) == 1 && s.Partitions[0].Join.Rows == keys })
			w.stop()

			healthy := r.config.Client
			var commits atomic.Int64
			r.config.Dir = onDisk(t.TempDir())
			r.config.Client = append(healthy, kgo.RequestRetries(0), network(func(key kmsg.Key) fate {
				if key == kmsg.EndTxn && commits.Add(1) > failAt && failAt > 0 {
					return requestLost
				}
				return delivered
			}))
			w = r.start()
			w.await("the failure or the end", func(s kafkajoin.Stats) bool { return s.Retries > 0 || s.Restores > 0 })
			w.stop()
			if commits.Load() < max(failAt, 1) || failAt == 0 && commits.Load() < 4 {
				t.Errorf("the migration took %d transactions", commits.Load())
			}
			if r.Fake != nil { // unlike a broker, it would compact an open transaction, so that is aborted first
				_, _, err := r.Client(kgo.TransactionalID(r.config.Group + "-streamjoin-0")).ProducerID(t.Context())
				r.must(err)
				r.Fake.Compact()
			}

			r.config.Client, r.config.CommitInterval = healthy, 50*time.Millisecond
			if failAt%2 == 1 {
				r.config.Dir = kafkajoin.Directory{}
			}
			r.send(r.right, 0, "k7 2 r")
			r.tick(0, 100)
			w = r.start()
			w.await("the results", func(s kafkajoin.Stats) bool { return s.Results >= keys })
			w.stop()
			r.wantResults(r.nestedLoop(10)...)
			if n := r.liveKeys(); n != 2 {
				t.Errorf("the changelog has %d keys, and should have only the manifest and the mark", n)
			}
		})
	}
}
