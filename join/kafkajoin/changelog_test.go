package kafkajoin_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/internal/testutil/kafkatest"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/window"
)

// liveKeys returns how many keys of the changelog compaction would keep.
func (r *rig) liveKeys() int {
	live := map[string]bool{}
	for _, record := range r.Read(r.config.Changelog) {
		live[string(record.Key)] = true
		if record.Value == nil {
			delete(live, string(record.Key))
		}
	}
	return len(live)
}

func TestDeletedStateLeavesTombstones(t *testing.T) {
	inBothModes(t, 1, func(t *testing.T, r *rig) {
		r.send(r.left, 0, numbered("k%d 1 l", 50)...)
		r.catchUp()
		if n := r.liveKeys(); n < 50 {
			t.Errorf("the changelog has %d keys", n)
		}
		r.tick(0, 100)
		r.catchUp()
		if n := r.liveKeys(); n != 2 {
			t.Errorf("the changelog has %d keys, and should have only the manifest and the mark", n)
		}
	})
}

func TestAHotKeyOutgrowsTheLargestRecord(t *testing.T) {
	inBothModes(t, 1, func(_ *testing.T, r *rig) {
		r.join = join.Must(join.New(window.Interval{Upper: time.Minute}, join.Inner(func(_ join.At[string], l, r string) string {
			return fmt.Sprintf("%s %d %s", l[:2], len(l), r)
		}), nil))
		var want []string
		for i := range 5 { // 1.5 MB that does not compress well
			var row strings.Builder
			fmt.Fprint(&row, "l", i)
			for row.Len() < 300_000 {
				row.WriteString(rand.Text())
			}
			r.send(r.left, 0, "hot 1 "+row.String())
			want = append(want, fmt.Sprintf("l%d %d r", i, row.Len()))
		}
		r.catchUp()
		r.config.Dir = kafkajoin.Directory{}
		r.send(r.right, 0, "hot 2 r")
		r.catchUp()
		r.wantResults(want...)
	})
}

func TestACompactedChangelogRestores(t *testing.T) {
	r := newRig(t, 1)
	r.Topic("changelog", 1, r.eagerCompaction()...)
	dir := onDisk(t.TempDir())
	r.config.Dir = dir
	r.send(r.left, 0, append(numbered("k%d 1 l", 200), "a 1000 kept")...)
	r.catchUp()
	r.send(r.left, 0, "b 1000 kept")
	r.catchUp()

	// The directory misses the deletes, and then the broker forgets them.
	r.config.Dir = kafkajoin.Directory{}
	w := r.start()
	kafkatest.Await(t, "compaction", func() bool {
		r.tick(0, 1000)
		r.settle(w)
		r.compact()
		return len(r.Read(r.config.Changelog)) < 100
	})
	w.stop()

	r.config.Dir = dir
	r.send(r.right, 0, "a 1001 r1")
	r.catchUp()
	r.config.Dir = kafkajoin.Directory{}
	r.send(r.right, 0, "b 1002 r2")
	r.catchUp()
	r.wantResults(append(slices.Repeat([]string{"l -"}, 200), "kept r1", "kept r2")...)
}
