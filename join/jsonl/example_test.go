package jsonl_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/jsonl"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/window"
)

// A Step is an order or its payment.
type Step struct {
	Order string `json:"order"`
	Unix  int64  `json:"unix"`
}

func (s Step) stamp() (string, window.Time) { return s.Order, window.Unix(s.Unix) }

// findUnpaid may be killed at any moment, and called again.
func findUnpaid(ctx context.Context, dir string) error {
	backend, err := boltstate.Open(filepath.Join(dir, "state.db"))
	if err != nil {
		return err
	}
	defer backend.Close() //nolint:errcheck // Close writes nothing.

	j := join.Must(join.New(window.Interval{Upper: 15 * time.Minute},
		join.Anti[Step](func(_ join.At[string], order Step) Step { return order }), nil))
	orders := jsonl.From(filepath.Join(dir, "orders.jsonl"), Step.stamp).Disorder(time.Minute)
	payments := jsonl.From(filepath.Join(dir, "payments.jsonl"), Step.stamp).Disorder(time.Minute)
	unpaid := join.Results(j, orders, payments, func(_ join.At[string], s Step) (string, window.Time) { return s.stamp() })
	return join.Run(ctx, &join.RunOptions{Backend: backend}, jsonl.To(unpaid, filepath.Join(dir, "unpaid.jsonl")))
}

// The second run finds that the first has finished, and leaves its results as they are.
func Example() {
	dir, err := os.MkdirTemp("", "unpaid")
	check(err)
	defer os.RemoveAll(dir) //nolint:errcheck // It is a temporary directory.
	orders := `{"order": "a", "unix": 100}` + "\n" + `{"order": "b", "unix": 200}`
	check(os.WriteFile(filepath.Join(dir, "orders.jsonl"), []byte(orders), 0o600))
	check(os.WriteFile(filepath.Join(dir, "payments.jsonl"), []byte(`{"order": "a", "unix": 160}`), 0o600))

	check(findUnpaid(context.Background(), dir))
	check(findUnpaid(context.Background(), dir))

	results, err := os.ReadFile(filepath.Join(dir, "unpaid.jsonl"))
	check(err)
	fmt.Print(string(results))
	// Output:
	// {"order":"b","unix":200}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
