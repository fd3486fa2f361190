package join_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A Partition is a part of the topic "orders" or "payments" of a queue.
type Partition struct {
	Topic  string
	Number int
}

type Message struct {
	OrderID string
	Minute  int64
}

// A Position is all that the consumer needs, beside the join's state, to go on after a restart.
type Position struct {
	Offsets map[Partition]int
	Latest  map[Partition]window.Time
}

var partitions = []Partition{{"orders", 0}, {"orders", 1}, {"payments", 0}}

// reportUnpaid is one life of a consumer: it restores, reads what is new, and commits.
func reportUnpaid(ctx context.Context, backend state.Backend, queue map[Partition][]Message) error {
	j := join.Must(join.New(window.Interval{Upper: 15 * time.Minute},
		join.Anti[Message](func(_ join.At[string], order Message) string { return order.OrderID }), nil))
	r := join.NewRunner(j, func(_ context.Context, _ join.At[string], id string) error {
		_, err := fmt.Println(id, "is unpaid")
		return err
	})
	take := map[string]func(context.Context, string, window.Time, Message) (join.Verdict, error){
		"orders": r.Left, "payments": r.Right,
	}

	position := Position{Offsets: map[Partition]int{}}
	checkpointer, err := join.Restore(ctx, backend, &position, r)
	if err != nil {
		return err
	}
	tracker, err := watermark.NewTracker(time.Minute, partitions...)
	if err != nil {
		return err
	}
	tracker.Resume(position.Latest)

	// A live consumer repeats the rest for each poll.
	for _, p := range partitions {
		for _, m := range queue[p][position.Offsets[p]:] {
			t := window.Unix(60 * m.Minute)
			if _, err := tracker.Observe(p, t); err != nil {
				return err
			}
			verdict, err := take[p.Topic](ctx, m.OrderID, t, m)
			if err != nil {
				return err
			}
			if verdict != join.Accepted {
				fmt.Println("dead letter in", p.Topic+":", m.OrderID, "is", verdict)
			}
			position.Offsets[p]++
		}
		if err := tracker.Idle(p); err != nil { // this run will read no more of it; a live consumer calls CaughtUp
			return err
		}
	}
	if err := r.Advance(ctx, tracker.Watermark()); err != nil {
		return err
	}
	position.Latest = tracker.Latest()
	return checkpointer.Commit(ctx, position)
}

// Orders that are unpaid after 15 minutes, from a partitioned queue. The offsets are committed with
// the state, so the second run reads only what is new, and still knows the first run's orders.
func ExampleRestore() {
	dir, err := os.MkdirTemp("", "unpaid")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is a temporary directory.

	queue := map[Partition][]Message{}
	send := func(p Partition, messages ...Message) { queue[p] = append(queue[p], messages...) }
	run := func() {
		backend, err := boltstate.Open(filepath.Join(dir, "state.db"))
		if err != nil {
			log.Fatal(err)
		}
		defer backend.Close() //nolint:errcheck // Close writes nothing.
		if err := reportUnpaid(context.Background(), backend, queue); err != nil {
			log.Fatal(err)
		}
	}

	send(Partition{"orders", 0}, Message{"o1", 0}, Message{"o3", 20})
	send(Partition{"orders", 1}, Message{"o2", 18})
	run()

	fmt.Println("restart")
	send(Partition{"payments", 0}, Message{"o2", 25}, Message{"o1", 10})
	send(Partition{"orders", 1}, Message{"o4", 40})
	run()
	// Output:
	// o1 is unpaid
	// restart
	// dead letter in payments: o1 is late
	// o3 is unpaid
}
