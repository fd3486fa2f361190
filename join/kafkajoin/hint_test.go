package kafkajoin_test

import (
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/window"
)

func TestAHintNeedsNoCommitAndOvertakesNoForwardedRow(t *testing.T) {
	r := newPipelineRig(t, 2, 2)
	r.config.CommitInterval = time.Minute
	orders, payments, want := paidOrders(0, 50)
	r.place(r.left, murmur2, orders...)
	r.place(r.right, murmur2, payments...)
	r.tickAll(100, r.left, r.right)
	w := r.start()
	w.awaitOwning(2)
	s := w.await("the rows to close", func(s kafkajoin.Stats) bool {
		return min(s.Partitions[0].Join.Watermark, s.Partitions[1].Join.Watermark) == window.Unix(100)
	})
	if s.Commits != 0 {
		t.Errorf("it took %d commits", s.Commits)
	}

	// The payment stays in the open transaction of the task that reads it, whose watermark goes on.
	owner := murmur2("k", 2)
	r.send(r.left, owner, "k 101 l")
	r.send(r.right, 1-owner, "k 102 r")
	r.tickAll(200, r.left, r.right)
	s = w.await("the other task to go on", func(s kafkajoin.Stats) bool {
		return s.Partitions[1-owner].Join.Watermark == window.Unix(200)
	})
	if got := s.Partitions[owner].Join.Watermark; got > window.Unix(102) {
		t.Errorf("the owner's watermark is %v", got)
	}
	w.stop()
	r.config.CommitInterval = 50 * time.Millisecond
	r.finish(r.start(), 1)
	r.wantResults(append(want, "l r")...)
	r.wantRejects()
}
