package join_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// An Entry is a row of any of these examples: a trade, a quote, a login, an auction or a bid.
type Entry struct {
	Key, What   string
	Unix        int64
	Price, Size float64
}

func entries(rows ...Entry) join.Input[string, Entry] {
	return join.Slice(rows, func(e Entry) (string, window.Time) { return e.Key, window.Unix(e.Unix) })
}

func printAll(j *join.Join[Entry, Entry, string, string], left, right join.Input[string, Entry]) {
	for line, err := range j.Run(context.Background(), left, right) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(line)
	}
}

// Each trade gets the count, the low and the volume-weighted average price of the quotes in the five seconds up to it.
func ExampleAggregate_vwap() {
	trades := entries(Entry{Key: "ACME", Unix: 6}, Entry{Key: "ACME", Unix: 30})
	quotes := entries(
		Entry{Key: "ACME", Unix: 0, Price: 90, Size: 10},
		Entry{Key: "ACME", Unix: 1, Price: 100, Size: 30},
		Entry{Key: "ACME", Unix: 4, Price: 104, Size: 10},
	)

	type stats struct{ count, low, value, size float64 }
	merge := func(a, b stats) stats {
		return stats{a.count + b.count, min(a.low, b.low), a.value + b.value, a.size + b.size}
	}
	add := func(s *stats, quote Entry) {
		if s.count == 0 {
			s.low = quote.Price
		}
		*s = merge(*s, stats{1, quote.Price, quote.Price * quote.Size, quote.Size})
	}
	rule := join.Aggregate(add, merge, func(_ join.At[string], trade Entry, s stats) (string, bool) {
		return fmt.Sprintf("%s: %v quotes, low %v, VWAP %v", trade.Key, s.count, s.low, s.value/s.size), s.count > 0
	})
	j := join.Must(join.New(window.Interval{Lower: -5 * time.Second}, rule, nil))

	printAll(j, trades, quotes)
	// Output:
	// ACME: 2 quotes, low 100, VWAP 101
}

// A stream is joined to itself, to give each login the number of failed ones in the ten minutes before it.
func ExampleAggregate_failedLogins() {
	logins := entries(
		Entry{Key: "ann", What: "failed", Unix: 0},
		Entry{Key: "ann", What: "failed", Unix: 500},
		Entry{Key: "ann", What: "passed", Unix: 550},
		Entry{Key: "ann", What: "passed", Unix: 900},
	)

	all := logins.Shared()
	failed := all.Where(func(login Entry) bool { return login.What == "failed" })
	rule := join.Aggregate(func(n *int, _ Entry) { *n++ }, func(a, b int) int { return a + b },
		func(_ join.At[string], login Entry, n int) (string, bool) {
			return fmt.Sprintf("%s %s after %d failures", login.Key, login.What, n), true
		})
	j := join.Must(join.New(window.Interval{Lower: -10 * time.Minute, Upper: -1}, rule, nil))

	printAll(j, all, failed)
	// Output:
	// ann failed after 0 failures
	// ann failed after 1 failures
	// ann passed after 2 failures
	// ann passed after 1 failures
}

// Each auction goes to the highest bid within an hour that meets its reserve price. Of equal bids the first wins.
func ExampleAggregate_winningBid() {
	auctions := entries(Entry{Key: "lamp", Unix: 0, Price: 20}, Entry{Key: "desk", Unix: 5, Price: 90})
	bids := entries(
		Entry{Key: "lamp", What: "ann", Unix: 10, Price: 25},
		Entry{Key: "lamp", What: "bob", Unix: 20, Price: 25},
		Entry{Key: "desk", What: "bob", Unix: 30, Price: 60},
		Entry{Key: "lamp", What: "bob", Unix: 4000, Price: 99},
	)

	highest := func(best *Entry, bid Entry) {
		if bid.Price > best.Price {
			*best = bid
		}
	}
	rule := join.Aggregate(highest, nil, func(_ join.At[string], auction, best Entry) (string, bool) {
		return fmt.Sprintf("%s goes to %s for %v", auction.Key, best.What, best.Price), best.Price > 0
	}).Where(func(auction, bid Entry) bool { return bid.Price >= auction.Price })
	j := join.Must(join.New(window.Interval{Upper: time.Hour}, rule, nil))

	printAll(j, auctions, bids)
	// Output:
	// lamp goes to ann for 25
}
