package flowjoin

import (
	"math"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

// Flow's times are Unix seconds from 1 to lastSecond, which is in 2099. Any other fails the job, or means "none".
const lastSecond = 4_102_434_000

func eventTime(seconds uint64) window.Time { return window.Unix(int64(min(seconds, math.MaxInt64))) }

// watermarkTime converts a watermark, or a timer's trigger, to event time. It takes lastSecond for the end of time,
// because timers for any later time are set at lastSecond. Such a timer must close everything, and so every event after
// it must be late.
func watermarkTime(seconds uint64) window.Time {
	switch {
	case seconds == 0:
		return window.Min
	case seconds >= lastSecond:
		return window.Max
	}
	return eventTime(seconds)
}

// roundDown converts a result's time, or a timer's hold, which is the time at which the timer holds back Flow's output
// watermark. Both are rounded the same way, so that a result that was not behind the hold is not behind it afterwards.
// It stops short of lastSecond, because some revisions of the worker crash on a message of that time.
func roundDown(t window.Time) uint64 { return wholeSeconds(t, lastSecond-1) }

// roundUp converts a timer's trigger. A timer may fire late, but never early.
func roundUp(t window.Time) uint64 { return wholeSeconds(t.Add(time.Second-1), lastSecond) }

func wholeSeconds(t window.Time, most int64) uint64 {
	return uint64(min(max(int64(t)/int64(time.Second), 1), most))
}
