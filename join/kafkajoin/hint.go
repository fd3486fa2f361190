package kafkajoin

import (
	"slices"
	"sync/atomic"
	"time"
)

// A hint tells the other tasks of a Worker how far a task's sources have come, without waiting for a commit. In a
// replay of topics that are keyed well, they can then close keys that would otherwise go through the changelog.
//
// A task gives one only while it has forwarded nothing since its last commit. The hint then says that up to some
// offsets the inputs hold nothing more for another task. That is a fact about the input logs, which stays true if the
// transaction aborts. A task uses it only once it has the status that follows the sender's last forwarded row.
// There are none where streams wait for a table, as a status must then agree with the table's watermark.
type hint struct {
	status
	received time.Time // when the last of the records came, for checkCounts
}

// A mailbox has one task's hint, and wakes that task for those of the others.
type mailbox struct {
	hint atomic.Pointer[hint]
	wake chan struct{}
}

// giveHint posts the task's hint, if it can give one. All that it has read has been joined or forwarded.
func (t *task) giveHint() {
	if t.statuses == nil || t.gated || t.forwardedIn > t.last.commits() {
		return
	}
	h := &hint{status{Partitions: t.total(), Edges: t.ownHolders(), ForwardedIn: t.forwardedIn}, t.received}
	t.promise(h.Edges)
	if old := t.mailboxes[t.partition].hint.Swap(h); old != nil && slices.Equal(old.Edges, h.Edges) {
		return
	}
	for n := range t.mailboxes {
		select {
		case t.mailboxes[n].wake <- struct{}{}:
		default:
		}
	}
}

// hintOf returns the hint of a task, or nil if it has none that this one may use.
func (t *task) hintOf(n int) *hint {
	h := t.mailboxes[n].hint.Load()
	if h == nil || h.ForwardedIn != t.statuses[n].ForwardedIn || h.Partitions != t.total() {
		return nil
	}
	if h.received.After(t.received) {
		t.received = h.received
	}
	return h
}

// hintsServe reports whether hints tell all the other tasks how far this one has come.
func (t *task) hintsServe() bool {
	for n := range t.statuses {
		if t.mailboxes[n].hint.Load() == nil {
			return false
		}
	}
	return t.forwardedIn <= t.last.commits()
}
