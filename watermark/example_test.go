package watermark_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// timeOfDay returns a time on one fixed day.
func timeOfDay(hour, minute int) window.Time {
	return window.At(time.Date(2025, time.March, 3, hour, minute, 0, 0, time.UTC))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// printVerdicts raises the watermark of a join by the hour to 10:30, and then gives it events at these times.
func printVerdicts(filter watermark.Filter, times ...window.Time) {
	rule := join.Inner(func(_ join.At[string], l, r int) int { return l + r })
	j := join.Must(join.New(window.Tumbling{Size: time.Hour}, rule, &join.Options{Filter: filter}))
	r := join.NewRunner(j, func(context.Context, join.At[string], int) error { return nil })

	ctx := context.Background()
	must(r.Advance(ctx, timeOfDay(10, 30)))
	for _, t := range times {
		verdict, err := r.Left(ctx, "key", t, 1)
		must(err)
		fmt.Println(t.UTC().Format("15:04"), verdict)
	}
}

// With the watermark at 10:30, five minutes of grace reach back to 10:25.
func ExampleStrict() {
	printVerdicts(watermark.Strict(5*time.Minute), timeOfDay(10, 25), timeOfDay(10, 24))
	// Output:
	// 10:25 accepted
	// 10:24 late
}

// With the watermark at 10:30, a join by the hour still takes all of the hour that is open.
func ExampleWhileOpen() {
	printVerdicts(watermark.WhileOpen(0), timeOfDay(10, 0), timeOfDay(9, 59))
	// Output:
	// 10:00 accepted
	// 09:59 late
}

// With the watermark at 10:30, the guard takes events up to 12:30.
func ExampleFutureGuard() {
	filter := watermark.FutureGuard(watermark.Strict(0), 2*time.Hour)
	printVerdicts(filter, timeOfDay(10, 29), timeOfDay(12, 30), timeOfDay(12, 31))
	// Output:
	// 10:29 late
	// 12:30 accepted
	// 12:31 future
}

// The watermark trails the slowest partition by the disorder, here a minute.
func ExampleTracker() {
	tracker, err := watermark.NewTracker(time.Minute, "east", "west")
	must(err)
	tracker.SetCeiling(timeOfDay(11, 0)) // in a live job, a little past the wall clock

	observe(tracker, "east", timeOfDay(10, 30))
	fmt.Println("west has not spoken:", tracker.Watermark())

	observe(tracker, "west", timeOfDay(10, 10))
	fmt.Println("west is behind:", tracker.Watermark())

	observe(tracker, "east", timeOfDay(23, 0))
	must(tracker.Idle("west"))
	fmt.Println("west is finished:", tracker.Watermark())
	// Output:
	// west has not spoken: Min
	// west is behind: 2025-03-03T10:09:00Z
	// past the ceiling: 2025-03-03T23:00:00Z
	// west is finished: 2025-03-03T10:29:00Z
}

// A partition becomes idle when it has been caught up and silent for the stated time, here five minutes.
func ExampleTracker_CaughtUp() {
	tracker, err := watermark.NewTracker(0, "hits", "clicks")
	must(err)
	must(tracker.SetIdleAfter(5 * time.Minute))
	observe(tracker, "clicks", timeOfDay(10, 0))

	for _, minute := range []int{1, 4, 6} {
		now := timeOfDay(10, minute).UTC() // in a live job, time.Now()
		observe(tracker, "hits", window.At(now))
		must(tracker.CaughtUp("clicks", now))
		slowest, _ := tracker.Slowest()
		fmt.Println(tracker.Watermark(), "is held by", slowest)
	}

	// The source of the clicks stops answering. It might hold events, so the watermark must wait for it.
	must(tracker.Lagging("clicks"))
	observe(tracker, "hits", timeOfDay(10, 9))
	slowest, _ := tracker.Slowest()
	fmt.Println(tracker.Watermark(), "is held by", slowest)
	// Output:
	// 2025-03-03T10:00:00Z is held by clicks
	// 2025-03-03T10:00:00Z is held by clicks
	// 2025-03-03T10:06:00Z is held by hits
	// 2025-03-03T10:06:00Z is held by clicks
}

// No event comes after 10:00. Once the only partition is idle, the watermark stays two minutes behind the clock.
func ExampleTracker_FollowClock() {
	tracker, err := watermark.NewTracker(0, "orders")
	must(err)
	must(tracker.SetIdleAfter(5 * time.Minute))
	must(tracker.FollowClock(2 * time.Minute))
	observe(tracker, "orders", timeOfDay(10, 0))

	for _, minute := range []int{1, 4, 6, 30} {
		now := timeOfDay(10, minute).UTC() // in a live job, time.Now()
		must(tracker.CaughtUp("orders", now))
		fmt.Println("at", now.Format("15:04"), "the watermark is", tracker.Watermark())
	}
	// Output:
	// at 10:01 the watermark is 2025-03-03T10:00:00Z
	// at 10:04 the watermark is 2025-03-03T10:00:00Z
	// at 10:06 the watermark is 2025-03-03T10:04:00Z
	// at 10:30 the watermark is 2025-03-03T10:28:00Z
}

// A partition is paused while it is more than an hour ahead of the slowest.
func ExampleTracker_Ahead() {
	tracker, err := watermark.NewTracker(0, "hits", "clicks")
	must(err)
	observe(tracker, "hits", timeOfDay(10, 0))
	observe(tracker, "clicks", timeOfDay(12, 0))
	fmt.Println("pause", tracker.Ahead(time.Hour))

	observe(tracker, "hits", timeOfDay(11, 0))
	fmt.Println("pause", tracker.Ahead(time.Hour))
	// Output:
	// pause [clicks]
	// pause []
}

// Partitions may change between two runs, and during one.
func ExampleTracker_Resume() {
	saved := map[string]window.Time{"east": timeOfDay(10, 0), "west": timeOfDay(10, 20), "closed": timeOfDay(9, 0)}
	tracker, err := watermark.NewTracker(0, "east", "west")
	must(err)
	tracker.Resume(saved)
	fmt.Println("resumed:", tracker.Watermark())

	must(tracker.Add("north"))
	must(tracker.Remove("east"))
	fmt.Println("north has not spoken:", tracker.Watermark())

	observe(tracker, "north", timeOfDay(10, 30))
	fmt.Println("west is the slowest:", tracker.Watermark())
	// Output:
	// resumed: 2025-03-03T10:00:00Z
	// north has not spoken: 2025-03-03T10:00:00Z
	// west is the slowest: 2025-03-03T10:20:00Z
}

// observe gives the tracker the time of an event.
func observe(tracker *watermark.Tracker[string], partition string, t window.Time) {
	ok, err := tracker.Observe(partition, t)
	must(err)
	if !ok {
		fmt.Println("past the ceiling:", t)
	}
}

// Each Pop gives the timers of one time, so it is called until it gives none.
func ExampleQueue() {
	ctx := context.Background()
	var q watermark.Queue[string]
	must(q.Schedule(ctx, "c", watermark.Timer{At: timeOfDay(11, 0)}))
	must(q.Schedule(ctx, "b", watermark.Timer{At: timeOfDay(10, 15)}))
	must(q.Schedule(ctx, "a", watermark.Timer{At: timeOfDay(10, 0)}))

	w := timeOfDay(10, 30)
	for due := q.Pop(nil, w); len(due) > 0; due = q.Pop(due[:0], w) {
		for _, timer := range due {
			fmt.Println(timer.Key, timer.At)
		}
	}
	fmt.Println(q.Len(), "pending")
	// Output:
	// a 2025-03-03T10:00:00Z
	// b 2025-03-03T10:15:00Z
	// 1 pending
}

// A TimerQueue of your own, for join.RunnerOptions, must behave as a Queue does.
func ExampleTimerQueue() {
	ctx := context.Background()
	var q watermark.TimerQueue[string] = new(watermark.Queue[string])
	must(q.Schedule(ctx, "gone", watermark.Timer{At: timeOfDay(10, 0)}))
	must(q.Schedule(ctx, "kept", watermark.Timer{At: timeOfDay(10, 15)}))
	q.DeleteFunc(func(timer watermark.Due[string]) bool { return timer.Key == "gone" })
	for _, timer := range q.Pop(nil, timeOfDay(11, 0)) {
		fmt.Println(timer.Key, timer.At)
	}
	// Output: kept 2025-03-03T10:15:00Z
}
