package join_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A Price is a version of a row in a table of prices.
type Price struct {
	Item        string
	Unix, Cents int64
}

func (p Price) stamp() (string, window.Time) { return p.Item, window.Unix(p.Unix) }

// The snapshot is in no order, and some of its rows are far older than the table's History. The channel of changes
// is never closed: with FollowStream, the run does not wait for it, and ends with the sales.
func ExampleInput_Snapshot() {
	snapshot := func(yield func(Price, error) bool) { // such as the rows of a query
		for _, p := range []Price{{"tea", 90_000, 300}, {"jam", 50, 450}} {
			if !yield(p, nil) {
				return
			}
		}
	}
	changes := make(chan Price, 1)
	changes <- Price{"tea", 100_005, 320}

	type Sale struct {
		Item string
		Unix int64
	}
	sales := join.Slice([]Sale{{"tea", 100_000}, {"jam", 100_001}, {"tea", 100_009}},
		func(s Sale) (string, window.Time) { return s.Item, window.Unix(s.Unix) })
	rule := join.Inner(func(_ join.At[string], s Sale, p Price) string { return fmt.Sprint(s.Item, " for ", p.Cents) })

	prices := join.Chan(changes, Price.stamp).Snapshot(snapshot)
	j := join.Must(join.New(window.Table{History: time.Hour}, rule, &join.Options{FollowStream: true}))
	for line, err := range j.Run(context.Background(), sales, prices) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(line)
	}
	// Output:
	// tea for 300
	// jam for 450
	// tea for 320
}
