package pebblestate_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/window"
)

// A purchase is joined with the advertisements that its buyer saw in the 28 days before, in an earlier run of the program.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is a temporary directory.

	const day = 24 * time.Hour
	j := join.Must(join.New(window.Interval{Lower: -28 * day},
		join.Inner(func(at join.At[string], purchase, ad string) string {
			return fmt.Sprintf("%s bought a %s after %s", at.Key, purchase, ad)
		}), nil))
	events := []join.Event[string, string, string]{
		{Side: window.Right, Key: "u1", Time: window.Unix(0), Right: "the spring sale"},
		{Side: window.Left, Key: "u1", Time: window.Unix(0).Add(20 * day), Left: "lamp"},
	}

	// Each run takes one event, the one at the position that the last run committed.
	run := func(ctx context.Context) error {
		runner := join.NewRunner(j, func(_ context.Context, _ join.At[string], line string) error {
			fmt.Println(line)
			return nil
		})
		db, err := pebblestate.Open(dir, &pebblestate.Options{Memory: 64 << 20})
		if err != nil {
			return err
		}
		defer db.Close() //nolint:errcheck // What was committed is durable already.
		var position int
		checkpointer, err := join.Restore(ctx, db, &position, runner)
		if err != nil {
			return err
		}
		if err := runner.Push(ctx, events[position:position+1]); err != nil {
			return err
		}
		return checkpointer.Commit(ctx, position+1)
	}
	for range events {
		if err := run(context.Background()); err != nil {
			log.Fatal(err)
		}
	}
	// Output: u1 bought a lamp after the spring sale
}

// A job that has outgrown its memory takes its checkpoint along.
func Example_fromAnotherBackend() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is a temporary directory.

	old, err := boltstate.Open(filepath.Join(dir, "state.db"))
	if err != nil {
		log.Fatal(err)
	}
	if err := old.Commit(ctx, []state.Record{{Key: []byte("offset"), Value: []byte("100")}}); err != nil {
		log.Fatal(err)
	}
	db, err := pebblestate.Open(filepath.Join(dir, "state"), nil)
	if err != nil {
		log.Fatal(err)
	}
	if err := state.Copy(ctx, db, old); err != nil {
		log.Fatal(err)
	}
	offset, err := db.Get(ctx, nil, []byte("offset"))
	fmt.Println(string(offset), err)
	fmt.Println(state.Copy(ctx, db, old))
	if err := errors.Join(old.Close(), db.Close()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 100 <nil>
	// state: copy: the destination is not empty
}

// The causes that an operator can act on have errors of their own.
func ExampleOpen_errors() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is a temporary directory.
	path := filepath.Join(dir, "state")
	db, err := pebblestate.Open(path, nil)
	if err != nil {
		log.Fatal(err)
	}

	_, err = pebblestate.Open(path, &pebblestate.Options{ReadOnly: true})
	fmt.Println("in use:", errors.Is(err, pebblestate.ErrLocked))
	_, err = pebblestate.Open(dir, nil)
	fmt.Println("the wrong directory:", errors.Is(err, pebblestate.ErrForeign))

	if err := errors.Join(db.Close(), os.Truncate(filepath.Join(path, "COMMIT"), 25)); err != nil {
		log.Fatal(err)
	}
	_, err = pebblestate.Open(path, nil)
	fmt.Println("damaged:", errors.Is(err, pebblestate.ErrCorrupt))
	// Output:
	// in use: true
	// the wrong directory: true
	// damaged: true
}

// A DB is a state.Disk. These are the calls that a Runner makes on it, so most programs never do.
func ExampleDB_Freeze() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir) //nolint:errcheck // It is a temporary directory.
	db, err := pebblestate.Open(dir, &pebblestate.Options{Memory: 3 << 20})
	check(err)
	var disk state.Disk = db
	fmt.Println("the Runners may cache", disk.CacheBytes(), "bytes")
	show := func(r state.Record) error {
		fmt.Printf("%s=%s\n", r.Key, r.Value)
		return nil
	}

	check(disk.Stage(ctx, []state.Record{{Key: []byte("a"), Value: []byte("frozen")}}))
	var frozen state.Frozen
	frozen, err = disk.Freeze(ctx)
	check(err)
	check(disk.Stage(ctx, []state.Record{{Key: []byte("a"), Value: []byte("later")}}))
	check(frozen.Changes(ctx, show))
	check(frozen.Commit(ctx))

	check(disk.Scan(ctx, nil, nil, show))
	check(disk.Revert(ctx)) // as after a crash
	check(disk.Scan(ctx, nil, nil, show))
	check(db.Close())
	// Output:
	// the Runners may cache 1048576 bytes
	// a=frozen
	// a=later
	// a=frozen
}
