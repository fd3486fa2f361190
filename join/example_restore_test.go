package join_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/window"
)

// Restore is the part beneath the function Run, for a loop that drives a Runner itself. This one reads a single log,
// which is in order of time. The offset is committed with the state, so the second run reads only what is new, and
// still knows the first run's requests.
func ExampleRestore() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "timeouts")
	check(err)
	defer os.RemoveAll(dir) //nolint:errcheck // It is a temporary directory.

	type entry struct {
		Line
		reply bool
	}
	run := func(entries []entry) {
		backend, err := boltstate.Open(filepath.Join(dir, "state.db"))
		check(err)
		defer backend.Close() //nolint:errcheck // Close writes nothing.
		r := join.NewRunner(timeouts, func(_ context.Context, _ join.At[string], request Line) error {
			_, err := fmt.Println(request.Request, "timed out")
			return err
		})

		var offset int
		checkpointer, err := join.Restore(ctx, backend, &offset, r)
		check(err)
		for _, e := range entries[offset:] {
			take, t := r.Left, window.Unix(e.Unix)
			if e.reply {
				take = r.Right
			}
			verdict, err := take(ctx, e.Request, t, e.Line)
			check(err)
			if verdict != join.Accepted {
				fmt.Println(e.Request, "is", verdict)
			}
			check(r.Advance(ctx, t)) // the log is in order, so each time is a watermark
		}
		check(checkpointer.Commit(ctx, len(entries)))
	}

	entries := []entry{{Line{"r1", 100}, false}, {Line{"r2", 104}, false}}
	run(entries)
	fmt.Println("restart")
	run(append(entries, entry{Line{"r1", 105}, true}, entry{Line{"r3", 130}, false}))
	// Output:
	// restart
	// r2 timed out
}
