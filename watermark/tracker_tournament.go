package watermark

import (
	"slices"

	"github.com/streamjoin/streamjoin/window"
)

// A tournament holds a row of times, and keeps the lowest of them at a cost of log n steps for each change.
// It is a binary tree in a slice: the second half holds the times, and element i of the first half is the
// lower of elements 2i and 2i+1. So element 1 is the lowest of all.
type tournament []window.Time

// newTournament returns a tournament of at least n times, which are all Max.
func newTournament(n int) tournament {
	width := 1
	for width < n {
		width *= 2
	}
	return slices.Repeat(tournament{window.Max}, 2*width)
}

func (t tournament) set(index int, at window.Time) {
	i := len(t)/2 + index
	t[i] = at
	for ; i > 1; i /= 2 {
		t[i/2] = min(t[i], t[i^1])
	}
}

// lowest returns the lowest time, or Max if there are none.
func (t tournament) lowest() window.Time {
	if len(t) == 0 {
		return window.Max
	}
	return t[1]
}

// winner returns the first index that holds the lowest time.
func (t tournament) winner() int {
	i := 1
	for i < len(t)/2 {
		i *= 2
		if t[i] != t[1] {
			i++
		}
	}
	return i - len(t)/2
}
