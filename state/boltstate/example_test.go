package boltstate_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
)

// A program hands the backend to join.Restore, which makes these calls for it.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is a temporary directory.

	run := func(ctx context.Context, position string) error {
		backend, err := boltstate.Open(filepath.Join(dir, "state.db"))
		if err != nil {
			return err
		}
		err = backend.Load(ctx, func(r state.Record) error {
			fmt.Printf("resuming at %s %s\n", r.Key, r.Value)
			return nil
		})
		if err == nil {
			err = backend.Commit(ctx, []state.Record{{Key: []byte("offset"), Value: []byte(position)}})
		}
		return errors.Join(err, backend.Close())
	}
	for _, position := range []string{"100", "200", "300"} {
		if err := run(context.Background(), position); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// resuming at offset 100
	// resuming at offset 200
}

// A reader sees the last commit, and cannot change it.
func ExampleOpenReadOnly() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is a temporary directory.
	ctx, path := context.Background(), filepath.Join(dir, "state.db")
	show := func(r state.Record) error {
		fmt.Printf("%s %s\n", r.Key, r.Value)
		return nil
	}

	job, err := boltstate.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	records := []state.Record{{Key: []byte("offset"), Value: []byte("100")}}
	if err := errors.Join(job.Load(ctx, show), job.Commit(ctx, records), job.Close()); err != nil {
		log.Fatal(err)
	}

	reader, err := boltstate.OpenReadOnly(path)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(reader.Load(ctx, show), reader.Close()); err != nil {
		log.Fatal(err)
	}
	// Output: offset 100
}
