package ytstate_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/streamjoin/streamjoin/internal/testutil/ytfake"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/ytstate"
)

// A second run takes the table over from the first. A program hands the backend to join.Restore, which
// calls Load and Commit for it.
func Example() {
	ctx := context.Background()
	cluster := ytfake.Start(ytfake.Limits{}) // A program gets its client from ythttp.NewClient.
	defer cluster.Close()

	start := func() *ytstate.Backend {
		backend, err := ytstate.Open(ctx, cluster.Client, "//home/project/join_state")
		if err != nil {
			log.Fatal(err)
		}
		err = backend.Load(ctx, func(r state.Record) error {
			fmt.Printf("resuming at %s %s\n", r.Key, r.Value)
			return nil
		})
		if err != nil {
			log.Fatal(err)
		}
		return backend
	}
	records := []state.Record{{Key: []byte("offset"), Value: []byte("100")}}
	first := start()
	fmt.Println("first run:", first.Commit(ctx, records))
	start()
	fmt.Println("first run is fenced:", errors.Is(first.Commit(ctx, records), ytstate.ErrFenced))
	// Output:
	// first run: <nil>
	// resuming at offset 100
	// first run is fenced: true
}

// A reader looks into the checkpoint of a running job, which goes on undisturbed.
func ExampleOpenReadOnly() {
	ctx := context.Background()
	cluster := ytfake.Start(ytfake.Limits{}) // A program gets its client from ythttp.NewClient.
	defer cluster.Close()
	const table = "//home/project/join_state"
	show := func(r state.Record) error {
		fmt.Printf("%s %s\n", r.Key, r.Value)
		return nil
	}

	job, err := ytstate.Open(ctx, cluster.Client, table)
	if err != nil {
		log.Fatal(err)
	}
	if err := job.Load(ctx, show); err != nil {
		log.Fatal(err)
	}
	reader, err := ytstate.OpenReadOnly(ctx, cluster.Client, table)
	if err != nil {
		log.Fatal(err)
	}
	for _, offset := range []string{"100", "200"} {
		if err := job.Commit(ctx, []state.Record{{Key: []byte("offset"), Value: []byte(offset)}}); err != nil {
			log.Fatal(err)
		}
		if err := reader.Load(ctx, show); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// offset 100
	// offset 200
}
