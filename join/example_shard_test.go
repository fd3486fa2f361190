package join_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/window"
)

type (
	View    struct{}
	Click   struct{}
	AdEvent = join.Event[View, Click, string]
)

// clickRate counts each ad's views and clicks by the minute.
var clickRate = join.Must(join.New(window.Tumbling{Size: time.Minute}, join.Fold(
	func(n *[2]int, _ View) { n[window.Left]++ },
	func(n *[2]int, _ Click) { n[window.Right]++ },
	func(at join.At[string], n [2]int) (string, bool) {
		return fmt.Sprintf("%s: %d of %d clicked", at.Key, n[window.Right], n[window.Left]), true
	}), nil))

// countClicks restores some shards, gives them what is new of a log in time order, and commits.
func countClicks(ctx context.Context, backend state.Backend, shards int, events []AdEvent) error {
	shardOf, err := clickRate.Sharder(shards)
	if err != nil {
		return err
	}
	runners := make([]*join.Runner[View, Click, string, string], shards)
	results := make([][]string, shards)
	for i := range runners {
		runners[i] = join.NewRunner(clickRate, func(_ context.Context, _ join.At[string], result string) error {
			results[i] = append(results[i], result)
			return nil
		})
	}
	var offset int
	checkpointer, err := join.Restore(ctx, backend, &offset, join.Shards("click rate", runners))
	if err != nil {
		return err
	}

	batches := make([][]AdEvent, shards)
	for _, e := range events[offset:] {
		i := shardOf(e.Key)
		batches[i] = append(batches[i], e)
	}
	// Every shard gets the watermark, even one with no events.
	watermark := events[len(events)-1].Time
	done := make(chan error)
	for i, r := range runners {
		go func() { done <- errors.Join(r.Push(ctx, batches[i]), r.Advance(ctx, watermark)) }()
	}
	for range runners {
		err = errors.Join(err, <-done)
	}
	if err != nil {
		return err
	}

	// All the shards are at rest. Deliver their results, and then commit them as one.
	for _, result := range slices.Sorted(slices.Values(slices.Concat(results...))) {
		fmt.Println(result)
	}
	return checkpointer.Commit(ctx, len(events))
}

// One join on several goroutines, with one checkpoint. It restarts with more shards, and each key finds its new one.
func ExampleJoin_Sharder() {
	dir, err := os.MkdirTemp("", "clicks")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is a temporary directory.

	run := func(shards int, events []AdEvent) {
		backend, err := boltstate.Open(filepath.Join(dir, "state.db"))
		if err != nil {
			log.Fatal(err)
		}
		defer backend.Close() //nolint:errcheck // Close writes nothing.
		if err := countClicks(context.Background(), backend, shards, events); err != nil {
			log.Fatal(err)
		}
	}
	events := []AdEvent{
		{Key: "lamps", Time: window.Unix(5), Side: window.Left},
		{Key: "desks", Time: window.Unix(10), Side: window.Left},
		{Key: "lamps", Time: window.Unix(20), Side: window.Left},
		{Key: "lamps", Time: window.Unix(25), Side: window.Right},
		{Key: "chairs", Time: window.Unix(70), Side: window.Left},
	}
	run(2, events[:2])
	run(5, events)
	// Output:
	// desks: 0 of 1 clicked
	// lamps: 1 of 2 clicked
}
