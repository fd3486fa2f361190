package kafkajoin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamjoin/streamjoin/internal/testutil/kafkatest"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/pebblestate"
)

// numbered returns the format filled in with each number below n.
func numbered(format string, n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf(format, i))
	}
	return all
}

func TestARestartReadsOnlyWhatTheDirectoryLacks(t *testing.T) {
	r := newRig(t, 1)
	dir := onDisk(t.TempDir())
	r.config.Dir = dir
	r.send(r.left, 0, numbered("k%[1]d 1 l%[1]d", 300)...)
	r.catchUp()
	r.send(r.right, 0, "k0 2 r0")
	r.catchUp()

	r.config.Dir = onDisk(t.TempDir()) // another machine takes over for a while
	r.send(r.left, 0, "new 2 lnew")
	if n := r.catchUp().RestoredRecords; n < 300 {
		t.Errorf("with an empty directory it read only %d records", n)
	}

	r.config.Dir = dir
	r.send(r.right, 0, "k1 3 r1", "new 3 rnew")
	if n := r.catchUp().RestoredRecords; n == 0 || n > 30 {
		t.Errorf("it read %d records, and should need only the last two commits", n)
	}
	r.wantResults("l0 r0", "l1 r1", "lnew rnew")
}

func TestWorkersWithAndWithoutADirectoryShareAChangelog(t *testing.T) {
	r := newRig(t, 1)
	r.config.Disorder = 99 * time.Second
	dir := onDisk(t.TempDir())
	for i, d := range []kafkajoin.Directory{dir, {}, dir, {}, dir} {
		r.config.Dir = d
		r.send(r.left, 0, fmt.Sprintf("k%d %[1]d00 l%[1]d", i), fmt.Sprintf("m%d %[1]d00 m%[1]d", i))
		r.send(r.right, 0, fmt.Sprintf("k%d %d r%d", i-1, 100*i-95, i-1), fmt.Sprintf("- %d00 heartbeat", i))
		r.catchUp()
	}
	r.wantResults("l0 r0", "l1 r1", "l2 r2", "l3 r3", "m0 -", "m1 -", "m2 -")
}

func (r *rig) deleteTopic(topic string) {
	r.t.Helper()
	_, err := r.Admin.DeleteTopic(r.t.Context(), topic)
	r.must(err)
	r.AwaitPartitions(topic, 0)
}

func (r *rig) deleteGroup() {
	r.t.Helper()
	kafkatest.Await(r.t, "the group's deletion", func() bool {
		deleted, err := r.Admin.DeleteGroup(r.t.Context(), r.config.Group)
		return err == nil && deleted.Err == nil
	})
}

// moveGroup sets the group's offset in partition 0 of some topics, as kafka-consumer-groups.sh does.
func (r *rig) moveGroup(offset int64, topics ...string) {
	r.t.Helper()
	var offsets kadm.Offsets
	for _, topic := range topics {
		offsets.AddOffset(topic, 0, offset, -1)
	}
	kafkatest.Await(r.t, "the group to take the offsets", func() bool {
		return r.Admin.CommitAllOffsets(r.t.Context(), r.config.Group, offsets) == nil
	})
}

func TestADirectoryOfAnEarlierChangelogIsBuiltAgain(t *testing.T) {
	r := newRig(t, 1)
	dir := onDisk(t.TempDir())
	r.config.Dir = dir
	r.send(r.left, 0, "a 1 old")
	r.catchUp()

	// The join starts again after that record, on another machine, and writes a longer changelog than before.
	r.deleteTopic(r.config.Changelog)
	r.moveGroup(1, r.left)
	r.moveGroup(0, r.right)
	r.config.Dir = kafkajoin.Directory{}
	r.send(r.left, 0, append(numbered("k%[1]d 1 l%[1]d", 20), "a 1 new")...)
	r.catchUp()

	r.config.Dir = dir
	r.send(r.right, 0, "a 2 r1", "k0 2 r2")
	r.catchUp()
	r.wantResults("new r1", "l0 r2")
}

func TestADirectoryAheadOfTheChangelogIsBuiltAgain(t *testing.T) {
	r := newRig(t, 1)
	if r.Fake == nil {
		t.Skip("only kfake can be made to lose a commit that it has acknowledged")
	}
	dir := onDisk(t.TempDir())
	r.config.Dir = dir
	r.send(r.left, 0, "a 1 l1")
	r.catchUp()

	r.Fake.ControlKey(kmsg.EndTxn.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) { return req.ResponseKind(), nil, true })
	r.send(r.right, 0, "a 2 r1")
	w := r.start()
	w.await("the commit that is lost", func(s kafkajoin.Stats) bool { return s.Commits == 1 })
	w.stop()

	r.catchUp()
	r.wantResults("l1 r1")
}

func TestAnOldDirectoryIsKeptIfNothingWasCompacted(t *testing.T) {
	r := newRig(t, 1)
	r.Topic("changelog", 1, "cleanup.policy=compact", "delete.retention.ms=1")
	dir := onDisk(t.TempDir())
	r.config.Dir = dir
	r.send(r.left, 0, numbered("k%[1]d 1 l%[1]d", 100)...)
	r.catchUp()
	r.send(r.left, 0, "a 1 l")
	r.catchUp()
	if n := r.catchUp().RestoredRecords; n > 30 {
		t.Errorf("it read %d records, though it had missed no commit", n)
	}

	r.config.Dir = onDisk(t.TempDir())
	r.send(r.left, 0, "b 1 l")
	r.catchUp()
	r.config.Dir = dir
	if n := r.catchUp().RestoredRecords; n > 30 {
		t.Errorf("it read %d records, though the changelog has all that it had missed", n)
	}
}

func TestAStoreOfSomethingElseIsRefusedAndKept(t *testing.T) {
	r := newRig(t, 1)
	root := t.TempDir()
	r.config.Dir = onDisk(root)
	path := filepath.Join(root, r.config.Changelog, "0")
	r.must(os.MkdirAll(path, 0o777))
	db, err := pebblestate.Open(path, nil)
	r.must(err)
	r.must(db.Commit(t.Context(), []state.Record{{Key: []byte("mine"), Value: []byte("precious")}}))
	r.must(db.Close())

	r.start().fails(path, "no Worker wrote")
	db, err = pebblestate.Open(path, nil)
	r.must(err)
	if value, err := db.Get(t.Context(), nil, []byte("mine")); string(value) != "precious" {
		t.Errorf("the store now has %q, with the error %v", value, err)
	}
	r.must(db.Close())
}

func TestAStoreOfAnotherPartitionIsBuiltAgain(t *testing.T) {
	r := newRig(t, 2)
	root := t.TempDir()
	r.config.Dir = onDisk(root)
	r.send(r.left, 0, "a 1 l1")
	r.send(r.left, 1, "b 1 l2")
	r.catchUp()

	stores := filepath.Join(root, r.config.Changelog)
	r.must(os.RemoveAll(filepath.Join(stores, "0")))
	r.must(os.Rename(filepath.Join(stores, "1"), filepath.Join(stores, "0")))
	r.send(r.right, 0, "a 2 r1")
	r.send(r.right, 1, "b 2 r2")
	r.catchUp()
	r.wantResults("l1 r1", "l2 r2")
}
