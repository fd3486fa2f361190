package join_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A Line is a line of a server's log.
type Line struct {
	Request string
	Unix    int64
}

func (l Line) stamp() (string, window.Time) { return l.Request, window.Unix(l.Unix) }

// timeouts finds the requests that have no reply within 10 seconds.
var timeouts = join.Must(join.New(window.Interval{Upper: 10 * time.Second},
	join.Anti[Line](func(_ join.At[string], request Line) Line { return request }), nil))

// The log of requests may be 5 seconds out of order. That allows for r3, but not for r5.
func ExampleJoin_Run() {
	requests := join.Slice([]Line{{"r1", 100}, {"r2", 104}, {"r3", 101}, {"r4", 130}, {"r5", 102}}, Line.stamp).
		Disorder(5 * time.Second).
		OnRejected(func(l Line, v join.Verdict) error {
			fmt.Println(l.Request, "is", v)
			return nil
		})
	replies := join.Slice([]Line{{"r1", 101}, {"r3", 103}, {"r4", 131}}, Line.stamp)

	for request, err := range timeouts.Run(context.Background(), requests, replies) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(request.Request, "timed out")
	}
	// Output:
	// r2 timed out
	// r5 is late
}

// The run ends when both channels are closed, or the context is done.
func ExampleJoin_Run_channels() {
	requests, replies := make(chan Line), make(chan Line)
	go func() {
		defer close(requests)
		defer close(replies)
		requests <- Line{"r1", 100}
		requests <- Line{"r2", 104}
		replies <- Line{"r1", 105}
		replies <- Line{"r2", 120}
	}()

	for request, err := range timeouts.Run(context.Background(), join.Chan(requests, Line.stamp), join.Chan(replies, Line.stamp)) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(request.Request, "timed out")
	}
	// Output: r2 timed out
}

// Both channels first replay yesterday's log, and then go on with the present. However long a reader stalls in the
// backlog, Run waits for it. Once a channel has caught up, half a minute of silence lets its watermark follow the
// clock. These channels are closed before that.
func ExampleInput_OnceCaughtUp() {
	now := time.Now().Unix()
	yesterday := now - 24*60*60
	requests, replies := make(chan Line), make(chan Line)
	go func() {
		defer close(requests)
		defer close(replies)
		requests <- Line{"r1", yesterday}
		requests <- Line{"r2", now - 20}
		replies <- Line{"r1", yesterday + 1}
	}()

	live := func(ch chan Line) join.Input[string, Line] {
		return join.Chan(ch, Line.stamp).Disorder(2 * time.Second).
			IdleAfter(30 * time.Second).OnceCaughtUp(5 * time.Minute).Live()
	}
	for request, err := range timeouts.Run(context.Background(), live(requests), live(replies)) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(request.Request, "timed out")
	}
	// Output: r2 timed out
}

// A file never keeps its reader waiting for long, so Run may read it a few hundred lines at a time.
func ExampleInput_ReadAhead() {
	parse := func(file string) join.Input[string, Line] {
		return join.Seq2(func(yield func(Line, error) bool) {
			for text := range strings.Lines(file) {
				var l Line
				_, err := fmt.Sscan(text, &l.Request, &l.Unix)
				if !yield(l, err) {
					return
				}
			}
		}, Line.stamp).ReadAhead()
	}
	for request, err := range timeouts.Run(context.Background(), parse("r1 100\nr2 104\n"), parse("r2 105\n")) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(request.Request, "timed out")
	}
	// Output: r1 timed out
}

// Any goroutine may read the Monitor, such as one that serves metrics.
func ExampleJoin_Watch() {
	requests := join.Slice([]Line{{"r1", 100}, {"r2", 104}, {"r3", 130}}, Line.stamp)
	replies := join.Slice([]Line{{"r1", 101}, {"r3", 131}}, Line.stamp)

	var monitor join.Monitor
	for request, err := range timeouts.Watch(&monitor).Run(context.Background(), requests, replies) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(request.Request, "timed out at the watermark", monitor.Stats().Watermark)
	}
	stats := monitor.Stats()
	fmt.Println("requests:", stats.Left.Accepted, "replies:", stats.Right.Accepted, "results:", stats.Results)
	fmt.Println("late requests:", monitor.Lateness(window.Left).Count)
	// Output:
	// r2 timed out at the watermark 1970-01-01T00:02:10Z
	// requests: 3 replies: 2 results: 1
	// late requests: 0
}
