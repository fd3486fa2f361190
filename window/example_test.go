package window_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// An Entry is an event of either side. Its time is a time of day, such as "09:30".
type Entry struct{ Key, Time, Text string }

func (e Entry) stamp() (string, window.Time) { return e.Key, parseClock(e.Time) }

func parseClock(s string) window.Time {
	t, err := time.Parse("2006-01-02 15:04", "2025-03-03 "+s)
	if err != nil {
		log.Fatal(err)
	}
	return window.At(t)
}

func formatSpan(s window.Span) string {
	return s.Start.UTC().Format("15:04") + "-" + s.End.UTC().Format("15:04")
}

// printJoin joins two lists of entries, and prints the results.
func printJoin(w window.Window, rule join.Rule[Entry, Entry, string, string], left, right []Entry) {
	j := join.Must(join.New(w, rule, nil))
	l, r := join.Seq(slices.Values(left), Entry.stamp), join.Seq(slices.Values(right), Entry.stamp)
	for line, err := range j.Run(context.Background(), l, r) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(line)
	}
}

// Each flight meets the weather report of its hour, even if another is nearer.
func ExampleTumbling() {
	flights := []Entry{{"JFK", "09:05", "flight 11"}, {"JFK", "10:00", "flight 27"}}
	weather := []Entry{{"JFK", "09:51", "fog"}, {"JFK", "10:51", "sun"}}

	printJoin(window.Tumbling{Size: time.Hour}, join.Inner(func(at join.At[string], flight, report Entry) string {
		return formatSpan(at.Span) + " " + flight.Text + " in " + report.Text
	}), flights, weather)
	// Output:
	// 09:00-10:00 flight 11 in fog
	// 10:00-11:00 flight 27 in sun
}

// The failure rate of the last ten minutes, every five minutes. Each event counts in two buckets.
func ExampleHopping() {
	calls := []Entry{{"api", "09:01", "GET"}, {"api", "09:06", "PUT"}, {"api", "09:08", "GET"}}
	failures := []Entry{{"api", "09:06", "timeout"}}

	w := window.Hopping{Size: 10 * time.Minute, Step: 5 * time.Minute}
	printJoin(w, join.CoGroup(func(at join.At[string], calls, failures []Entry) (string, bool) {
		return fmt.Sprintf("%s %d of %d failed", formatSpan(at.Span), len(failures), len(calls)), true
	}), calls, failures)
	// Output:
	// 08:55-09:05 0 of 1 failed
	// 09:00-09:10 1 of 3 failed
	// 09:05-09:15 1 of 2 failed
}

// A visit ends after 30 quiet minutes. The purchase keeps the first one going between its two pages.
func ExampleSession() {
	pages := []Entry{{"u1", "09:00", "/lamps"}, {"u1", "09:45", "/desks"}, {"u1", "14:00", "/help"}}
	purchases := []Entry{{"u1", "09:20", "lamp"}}

	printJoin(window.Session{Gap: 30 * time.Minute}, join.CoGroup(func(at join.At[string], pages, purchases []Entry) (string, bool) {
		return fmt.Sprintf("%s viewed %d, bought %d", formatSpan(at.Span), len(pages), len(purchases)), true
	}), pages, purchases)
	// Output:
	// 09:00-10:15 viewed 2, bought 1
	// 14:00-14:30 viewed 1, bought 0
}

// A hit waits ten minutes for its click. Here the key is the hit's time, which each click carries.
func ExampleDeadline() {
	hits := []Entry{{"09:00", "09:00", "the ad for lamps"}, {"09:02", "09:02", "the ad for desks"}}
	clicks := []Entry{{"09:00", "09:07", "click"}}

	rule := join.LeftOuter(func(at join.At[string], hit Entry, click *Entry) string {
		if click == nil {
			return hit.Text + " had no click by " + at.Span.End.UTC().Format("15:04")
		}
		return hit.Text + " was clicked at " + click.Time
	})
	printJoin(window.Deadline{Wait: 10 * time.Minute}, rule.Anchor(parseClock), hits, clicks)
	// Output:
	// the ad for lamps was clicked at 09:07
	// the ad for desks had no click by 09:12
}

// Each alert meets the changes of the 15 minutes before it, both ends included.
func ExampleInterval() {
	alerts := []Entry{{"api", "09:30", "errors"}}
	changes := []Entry{{"api", "09:00", "release 6"}, {"api", "09:15", "release 7"}, {"api", "09:28", "a new flag"}, {"api", "09:35", "a rollback"}}

	printJoin(window.Interval{Lower: -15 * time.Minute, Upper: 0}, join.Inner(func(_ join.At[string], alert, change Entry) string {
		return alert.Text + " after " + change.Text
	}), alerts, changes)
	// Output:
	// errors after release 7
	// errors after a new flag
}

// Each sale meets the latest exchange rate, if that is at most an hour old.
func ExampleAsOf() {
	sales := []Entry{{"EUR", "09:20", "lamp"}, {"EUR", "09:30", "desk"}, {"EUR", "11:00", "chair"}}
	rates := []Entry{{"EUR", "09:00", "1.08"}, {"EUR", "09:30", "1.09"}}

	printJoin(window.AsOf{Tolerance: time.Hour}, join.LeftOuter(func(_ join.At[string], sale Entry, rate *Entry) string {
		if rate == nil {
			return sale.Text + " has no fresh rate"
		}
		return sale.Text + " at " + rate.Text
	}), sales, rates)
	// Output:
	// lamp at 1.08
	// desk at 1.09
	// chair has no fresh rate
}

// Each trade meets the price that held five minutes after it.
func ExampleLast() {
	trades := []Entry{{"ACME", "09:00", "bought at 100"}}
	prices := []Entry{{"ACME", "08:58", "100"}, {"ACME", "09:03", "102"}, {"ACME", "09:06", "97"}}

	printJoin(window.Last{Lower: -window.Forever, Upper: 5 * time.Minute}, join.Inner(func(_ join.At[string], trade, price Entry) string {
		return trade.Text + ", soon worth " + price.Text
	}), trades, prices)
	// Output: bought at 100, soon worth 102
}

// Each question meets the first reply in the hour after it.
func ExampleFirst() {
	questions := []Entry{{"ticket 1", "09:00", "Where is my lamp?"}, {"ticket 2", "09:05", "Is the desk oak?"}}
	replies := []Entry{{"ticket 1", "09:10", "On its way."}, {"ticket 1", "09:40", "Delivered."}, {"ticket 2", "11:00", "Pine."}}

	printJoin(window.First{Lower: 0, Upper: time.Hour}, join.LeftOuter(func(_ join.At[string], question Entry, reply *Entry) string {
		if reply == nil {
			return question.Text + " No reply in time."
		}
		return question.Text + " " + reply.Text
	}), questions, replies)
	// Output:
	// Where is my lamp? On its way.
	// Is the desk oak? No reply in time.
}

// Each flight meets the weather report that is nearest to it, before or after. Of two as near, it meets the earlier.
func ExampleNearest() {
	flights := []Entry{{"JFK", "09:30", "flight 11"}, {"JFK", "09:31", "flight 27"}}
	weather := []Entry{{"JFK", "09:00", "fog"}, {"JFK", "10:00", "sun"}}

	printJoin(window.Nearest{Lower: -time.Hour, Upper: time.Hour}, join.Inner(func(_ join.At[string], flight, report Entry) string {
		return flight.Text + " in " + report.Text
	}), flights, weather)
	// Output:
	// flight 11 in fog
	// flight 27 in sun
}

// Each order meets its customer's row as it was at the time. A change with no text deletes the row.
func ExampleTable() {
	orders := []Entry{{"ann", "09:10", "lamp"}, {"ann", "09:40", "desk"}, {"ann", "10:30", "chair"}}
	customers := []Entry{{"ann", "09:00", "Oslo"}, {"ann", "09:30", "Bergen"}, {"ann", "10:00", ""}}

	rule := join.LeftOuter(func(_ join.At[string], order Entry, customer *Entry) string {
		if customer == nil {
			return order.Text + " has no address"
		}
		return order.Text + " to " + customer.Text
	}).Deletes(func(change Entry) bool { return change.Text == "" })
	printJoin(window.Table{History: 24 * time.Hour}, rule, orders, customers)
	// Output:
	// lamp to Oslo
	// desk to Bergen
	// chair has no address
}

func ExampleTable_Retention() {
	fmt.Println(window.Table{History: time.Hour}.Retention())
	fmt.Println(window.Table{}.Retention() == window.Forever)
	// Output:
	// 1h0m0s
	// true
}
