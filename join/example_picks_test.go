package join_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A Change is a row of a table of customers, or the deletion of one.
type Change struct {
	ID, Tier string
	Deleted  bool
}

// Each order gets its customer's present tier.
func Example_lookup() {
	orders := join.Slice([]string{"ann", "bob"}, func(id string) (string, window.Time) { return id, window.Unix(100) })
	changes := []Change{{ID: "ann", Tier: "bronze"}, {ID: "bob", Tier: "silver"}, {ID: "ann", Tier: "gold"}, {ID: "bob", Deleted: true}}

	customers := join.Slice(changes, func(c Change) (string, window.Time) { return c.ID, 0 }) // the time is ignored
	rule := join.LeftOuter(func(_ join.At[string], id string, c *Change) string {
		if c == nil {
			return id + " is unknown"
		}
		return id + " is " + c.Tier
	}).Deletes(func(c Change) bool { return c.Deleted })
	j := join.Must(join.New(window.Lookup{}, rule, nil))

	for line, err := range j.Run(context.Background(), orders, customers) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(line)
	}
	// Output:
	// ann is gold
	// bob is unknown
}

// Orders meet a table of customers as it was at their time. It comes as a snapshot and then as a log of changes.
func Example_changeDataCapture() {
	ctx := context.Background()
	must := func(v join.Verdict, err error) {
		if err != nil || v != join.Accepted {
			log.Fatal(v, err)
		}
	}
	advance := func(r *join.Runner[string, Change, string, string], unix int64) {
		if err := r.AdvanceSide(ctx, window.Left, window.Unix(unix)); err != nil {
			log.Fatal(err)
		}
	}

	rule := join.LeftOuter(func(at join.At[string], item string, c *Change) string {
		if c == nil {
			return item + " for an unknown customer"
		}
		return item + " for " + at.Key + ", " + c.Tier
	}).Deletes(func(c Change) bool { return c.Deleted })
	j := join.Must(join.New(window.Table{History: 24 * time.Hour}, rule, &join.Options{FollowStream: true}))
	r := join.NewRunner(j, func(_ context.Context, _ join.At[string], line string) error {
		fmt.Println(line)
		return nil
	})

	// Load the snapshot before the first order. Each row has the time at which the snapshot was taken.
	must(r.Right(ctx, "ann", window.Unix(100), Change{Tier: "bronze"}))
	must(r.Right(ctx, "bob", window.Unix(100), Change{Tier: "silver"}))

	// Only the orders move the watermark.
	must(r.Left(ctx, "ann", window.Unix(110), "lamp"))
	advance(r, 120)

	// These changes come behind the watermark. They count from here on, and the lamp's result stands.
	must(r.Right(ctx, "ann", window.Unix(105), Change{Tier: "gold"}))
	must(r.Right(ctx, "bob", window.Unix(115), Change{Deleted: true}))
	must(r.Left(ctx, "ann", window.Unix(125), "desk"))
	must(r.Left(ctx, "bob", window.Unix(126), "chair"))
	advance(r, 130)
	// Output:
	// lamp for ann, bronze
	// desk for ann, gold
	// chair for an unknown customer
}

// Each purchase is credited to the first ad that its buyer saw in the 28 days before it.
func Example_firstTouch() {
	type Event struct {
		User, What string
		Day        int64
	}
	const day = 24 * time.Hour
	stamp := func(e Event) (string, window.Time) { return e.User, window.Unix(e.Day * 86_400) }
	purchases := join.Slice([]Event{{"ann", "lamp", 30}, {"bob", "desk", 31}}, stamp)
	ads := join.Slice([]Event{{"ann", "poster", 1}, {"ann", "search", 5}, {"ann", "mail", 29}}, stamp)

	credit := join.LeftOuter(func(_ join.At[string], purchase Event, ad *Event) string {
		if ad == nil {
			return purchase.What + ": no ad"
		}
		return purchase.What + ": " + ad.What
	})
	j := join.Must(join.New(window.First{Lower: -28 * day, Upper: 0}, credit, nil))

	for line, err := range j.Run(context.Background(), purchases, ads) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(line)
	}
	// Output:
	// lamp: search
	// desk: no ad
}

// A stream is joined to itself to drop each event whose ID has come in the hour before.
func Example_dropRepeats() {
	type Delivery struct {
		ID     string
		Unix   int64
		Offset int64 // its place in the queue, which tells two copies of an event apart
	}
	ctx := context.Background()
	deliveries := []Delivery{{"a", 10, 0}, {"a", 10, 1}, {"b", 20, 2}, {"a", 30, 3}, {"a", 9000, 4}}

	// Each delivery picks the first one with its ID in the hour up to it, and is kept if that is itself.
	keep := join.Semi[int64](func(_ join.At[string], d Delivery) Delivery { return d }).
		Where(func(d Delivery, first int64) bool { return d.Offset == first })
	j := join.Must(join.New(window.First{Lower: -time.Hour, Upper: 0}, keep, nil))
	r := join.NewRunner(j, func(_ context.Context, _ join.At[string], d Delivery) error {
		fmt.Println(d.ID, "at offset", d.Offset)
		return nil
	})

	for _, d := range deliveries {
		t := window.Unix(d.Unix)
		both := []join.Event[Delivery, int64, string]{
			{Side: window.Right, Key: d.ID, Time: t, Right: d.Offset},
			{Side: window.Left, Key: d.ID, Time: t, Left: d},
		}
		if err := r.Push(ctx, both); err != nil || both[1].Verdict != join.Accepted {
			log.Fatal(both[1].Verdict, err)
		}
		if err := r.Advance(ctx, t); err != nil {
			log.Fatal(err)
		}
	}
	if err := r.Drain(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// a at offset 0
	// b at offset 2
	// a at offset 4
}
