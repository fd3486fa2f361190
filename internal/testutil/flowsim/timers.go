package flowsim

import (
	"container/heap"
	"math"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
)

// timers are a partition's pending timers. None can be deleted.
type timers struct {
	byTrigger timerHeap
	bySlot    map[slot]*pending // the timer that a new one for the same slot would merge with
	holds     map[uint64]int    // how many have each event time
	bytes     int
}

// A slot is what two timers must share to be merged.
type slot struct {
	stream, key string
	trigger     uint64
}

type pending struct {
	flow.Timer
	slot slot
}

func (ts *timers) add(t flow.Timer, merge bool) {
	p := &pending{t, slot{t.StreamID, flow.Identity(t.Key), t.TriggerTimestamp}}
	if old := ts.bySlot[p.slot]; old != nil && merge {
		ts.count(old, -1)
		old.EventTimestamp = min(old.EventTimestamp, t.EventTimestamp)
		ts.count(old, 1)
		return
	}
	ts.bySlot[p.slot] = p
	ts.count(p, 1)
	heap.Push(&ts.byTrigger, p)
}

// take removes the earliest timer. From then on nothing merges with it, so an equal one fires again.
func (ts *timers) take() flow.Timer {
	p := heap.Pop(&ts.byTrigger).(*pending)
	if ts.bySlot[p.slot] == p {
		delete(ts.bySlot, p.slot)
	}
	ts.count(p, -1)
	return p.Timer
}

func (ts *timers) count(p *pending, n int) {
	size, _ := flow.Size(p.Key)
	ts.bytes += n * (metaSize + size)
	ts.holds[p.EventTimestamp] += n
	if ts.holds[p.EventTimestamp] == 0 {
		delete(ts.holds, p.EventTimestamp)
	}
}

func (ts *timers) hold() uint64 {
	low := uint64(math.MaxUint64)
	for t := range ts.holds {
		low = min(low, t)
	}
	return low
}

type timerHeap []*pending

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].TriggerTimestamp < h[j].TriggerTimestamp }
func (h timerHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *timerHeap) Push(p any)        { *h = append(*h, p.(*pending)) }

func (h *timerHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
