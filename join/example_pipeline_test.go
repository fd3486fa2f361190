package join_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/window"
)

func byRequest(at join.At[string], l Line) (string, window.Time) { return l.Request, at.Time }

// Two joins read the same two inputs, and each has an output of its own.
func ExampleRun() {
	requests := join.Slice([]Line{{"r1", 100}, {"r2", 104}}, Line.stamp).Shared()
	replies := join.Slice([]Line{{"r1", 101}}, Line.stamp).Shared()
	answers := join.Must(join.New(window.Interval{Upper: 10 * time.Second},
		join.Semi[Line](func(_ join.At[string], request Line) Line { return request }), nil))
	printer := func(what string) join.Sink[Line] {
		return join.Sink[Line]{Write: func(l Line) error {
			_, err := fmt.Println(l.Request, what)
			return err
		}}
	}

	check(join.Run(context.Background(), nil,
		join.To(join.Results(answers, requests, replies, byRequest), printer("was answered")),
		join.To(join.Results(timeouts, requests, replies, byRequest), printer("timed out"))))
	// Output:
	// r1 was answered
	// r2 timed out
}

// backfill reads a table that is in order of time, and then the live rows. No two rows have the same time, so that can
// be the position.
func backfill(name string, table []Line, live <-chan Line) join.Input[string, Line] {
	return join.Resume(join.Source[Line, int64]{
		Name: name,
		Read: func(last *int64) iter.Seq2[Line, error] {
			return func(yield func(Line, error) bool) {
				for _, row := range table { // such as SELECT ... WHERE unix > last ORDER BY unix
					if row.Unix <= *last {
						continue
					}
					*last = row.Unix
					if !yield(row, nil) {
						return
					}
				}
			}
		},
		Live: live,
		Pass: func(last *int64, row Line) bool {
			isNew := row.Unix > *last
			*last = max(*last, row.Unix)
			return isNew
		},
	}, Line.stamp)
}

// The first run is stopped once r1 has timed out. The second goes on from its checkpoint, and leaves out the live row
// that it has already read from the table.
func ExampleResume() {
	dir, err := os.MkdirTemp("", "timeouts")
	check(err)
	defer os.RemoveAll(dir) //nolint:errcheck // It is a temporary directory.
	run := func(requests, replies join.Input[string, Line], stopAfter string) {
		backend, err := boltstate.Open(filepath.Join(dir, "state.db"))
		check(err)
		defer backend.Close() //nolint:errcheck // Close writes nothing.
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		report := join.Sink[Line]{Write: func(l Line) error {
			if l.Request == stopAfter {
				stop()
			}
			_, err := fmt.Println(l.Request, "timed out")
			return err
		}}
		err = join.Run(ctx, &join.RunOptions{Backend: backend},
			join.To(join.Results(timeouts, requests, replies, byRequest), report))
		if !errors.Is(err, context.Canceled) {
			check(err)
		}
	}

	requests, replies := []Line{{"r1", 100}, {"r2", 120}, {"r3", 121}}, []Line{{"r2", 122}}

	run(backfill("requests", requests, make(chan Line)), backfill("replies", replies, make(chan Line)), "r1")

	fmt.Println("restart")
	live := make(chan Line, 2)
	live <- Line{"r4", 140}
	live <- Line{"r5", 150}
	close(live)
	run(backfill("requests", append(requests, Line{"r4", 140}), live), backfill("replies", replies, nil), "")
	// Output:
	// r1 timed out
	// restart
	// r3 timed out
	// r4 timed out
	// r5 timed out
}
