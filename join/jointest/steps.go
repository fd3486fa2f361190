package jointest

import (
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/window"
)

// A Step is an event of one input or, if Watermark is set, that input's watermark.
type Step[L, R any, K comparable] struct {
	Side      window.Side
	Time      window.Time
	Watermark bool
	Key       K
	Left      L // the row of a left event
	Right     R // the row of a right event
}

// GoString describes s in a few words, which is how rapid reports it.
func (s Step[L, R, K]) GoString() string {
	switch {
	case s.Watermark:
		return fmt.Sprintf("%v watermark %v", s.Side, s.Time)
	case s.Side == window.Left:
		return fmt.Sprintf("left %+v of key %v at %v", s.Left, s.Key, s.Time)
	}
	return fmt.Sprintf("right %+v of key %v at %v", s.Right, s.Key, s.Time)
}

// Steps returns a generator of streams that are out of order. A stream has events of both sides, some of them late, and
// watermarks that move unevenly. The functions left and right draw the row of an event, given its key and its time.
//
// Every time is start plus a whole number of ticks, seldom more than 50, and one event is a few ticks from the next.
// Give it only a few keys, and a tick that goes into the window's size a few times. Then rows often meet, and often lie
// exactly on a bound of the window, which is where faults are.
func Steps[L, R any, K comparable](
	keys *rapid.Generator[K], left func(*rapid.T, K, window.Time) L,
	right func(*rapid.T, K, window.Time) R,
	start window.Time, tick time.Duration,
) *rapid.Generator[[]Step[L, R, K]] {
	return rapid.Custom(func(t *rapid.T) []Step[L, R, K] {
		if keys == nil || left == nil || right == nil || tick <= 0 || tick > window.Forever/maxTicks {
			t.Fatalf("jointest: Steps needs keys, left and right, and a tick from 1ns to %v; it has the tick %v",
				window.Forever/maxTicks, tick)
		}
		near := func(t *rapid.T, now, ahead int) window.Time {
			return start.Add(tick * time.Duration(max(0, now+rapid.IntRange(-4, ahead).Draw(t, "disorder"))))
		}
		now := 0
		move := rapid.Custom(func(t *rapid.T) []Step[L, R, K] {
			now += rapid.SampledFrom([]int{0, 1, 0, 1, 2, 0, 1, 1, 0, longestPause, 0, 1}).Draw(t, "pause")
			s := Step[L, R, K]{Side: rapid.SampledFrom(sides[:]).Draw(t, "side")}
			kinds := []string{"event", "event", "watermarks", "event", "event", "watermark"}
			kind := rapid.SampledFrom(kinds).Draw(t, "kind")
			if kind != "event" {
				s.Watermark, s.Time = true, near(t, now, 0)
				if kind == "watermark" {
					return []Step[L, R, K]{s}
				}
				other := s
				other.Side = window.Right - s.Side
				return []Step[L, R, K]{s, other}
			}
			s.Key, s.Time = keys.Draw(t, "key"), near(t, now, 3)
			if s.Side == window.Left {
				s.Left = left(t, s.Key, s.Time)
			} else {
				s.Right = right(t, s.Key, s.Time)
			}
			return []Step[L, R, K]{s}
		})
		// Slices of slices are longer than rapid's usual few elements, and still shrink to one.
		return slices.Concat(slices.Concat(rapid.SliceOfN(rapid.SliceOfN(move, 1, 10), 1, 10).Draw(t, "moves")...)...)
	})
}

const (
	longestPause = 12
	maxTicks     = 10_000 // far more than 100 pauses add up to
)
