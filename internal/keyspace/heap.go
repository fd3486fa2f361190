package keyspace

import "slices"

// A timerHeap is a binary heap with the earliest turn first. Package container/heap would allocate for each timer.
type timerHeap []dueTimer

func (h *timerHeap) push(t dueTimer) {
	*h = append(*h, t)
	heap := *h
	for i := len(heap) - 1; i > 0 && heap[i].Before(heap[(i-1)/2].Turn); i = (i - 1) / 2 {
		heap[i], heap[(i-1)/2] = heap[(i-1)/2], heap[i]
	}
}

func (h *timerHeap) pop() dueTimer {
	heap := *h
	first, last := heap[0], len(heap)-1
	heap[0], *h = heap[last], heap[:last]
	h.sink(0)
	return first
}

func (h *timerHeap) deleteFunc(del func(dueTimer) bool) {
	*h = slices.DeleteFunc(*h, del)
	for i := len(*h)/2 - 1; i >= 0; i-- {
		h.sink(i)
	}
}

func (h *timerHeap) sink(i int) {
	heap := *h
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].Before(heap[child].Turn) {
			child++
		}
		if !heap[child].Before(heap[i].Turn) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}
