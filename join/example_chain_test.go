package join_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A Step is something that happened to an order: it was placed, paid for or shipped.
type Step struct {
	Order  string
	Minute int64
}

func (s Step) stamp() (string, window.Time) { return s.Order, window.Unix(60 * s.Minute) }

// Which orders were paid for within 15 minutes, but not shipped within an hour of the order? A pair has the time
// of its payment, so the stamp takes it back to that of the order, which is at most 15 minutes earlier.
// The desk was shipped within an hour of its payment, and that is not enough.
func ExampleResults() {
	orders := join.Slice([]Step{{"lamp", 0}, {"desk", 1}, {"sofa", 2}}, Step.stamp)
	payments := join.Slice([]Step{{"lamp", 5}, {"desk", 14}}, Step.stamp)
	shipments := join.Slice([]Step{{"lamp", 40}, {"desk", 70}}, Step.stamp)

	paid := join.Must(join.New(window.Interval{Upper: 15 * time.Minute},
		join.Inner(func(_ join.At[string], order, _ Step) Step { return order }), nil))
	unshipped := join.Must(join.New(window.Interval{Upper: time.Hour},
		join.Anti[Step](func(_ join.At[string], order Step) string { return order.Order }), nil))

	atOrder := func(_ join.At[string], order Step) (string, window.Time) { return order.stamp() }
	paidOrders := join.Results(paid, orders, payments, atOrder).Earlier(15 * time.Minute)
	for order, err := range unshipped.Run(context.Background(), paidOrders, shipments) {
		fmt.Println(order, "is overdue; error:", err)
	}
	// Output: desk is overdue; error: <nil>
}

// The same question as in the example of Results, with a Runner for each join. The last Runner is made first.
func ExampleChain() {
	paid := join.Must(join.New(window.Interval{Upper: 15 * time.Minute},
		join.Inner(func(_ join.At[string], order, _ Step) Step { return order }), nil))
	unshipped := join.Must(join.New(window.Interval{Upper: time.Hour},
		join.Anti[Step](func(_ join.At[string], order Step) string { return order.Order + " is overdue" }), nil))

	atOrder := func(_ join.At[string], order Step) (string, window.Time) { return order.stamp() }
	second := join.NewRunner(unshipped, printResult)
	first := join.Chain(paid, join.ToLeft(second, atOrder).Earlier(15*time.Minute))

	ctx := context.Background()
	send := func(side func(context.Context, string, window.Time, Step) (join.Verdict, error), steps ...Step) {
		for _, step := range steps {
			key, t := step.stamp()
			accepted(side(ctx, key, t, step))
		}
	}
	send(first.Left, Step{"lamp", 0}, Step{"desk", 1})
	send(first.Right, Step{"lamp", 5}, Step{"desk", 14})
	send(second.Right, Step{"lamp", 40}, Step{"desk", 70})

	now := window.Unix(2 * 60 * 60)
	check(first.Advance(ctx, now))
	check(second.Advance(ctx, now)) // this raises the shipments' side; the other follows first
	// Output: desk is overdue
}

// Which sales had a payment that was short? A link leads only those results to the right side of the next join, by
// another key, and a handler takes any that the next join turns away.
func ExampleToRight() {
	type Sale struct {
		Customer    string
		Price, Paid int
	}
	sales := join.Must(join.New(window.Interval{Upper: time.Minute},
		join.Inner(func(_ join.At[int], sale Sale, paid int) Sale { return Sale{sale.Customer, sale.Price, paid} }), nil))
	debts := join.Must(join.New(window.Interval{Lower: -time.Hour},
		join.Inner(func(at join.At[string], visit string, sale Sale) string {
			return fmt.Sprint(at.Key, " came to ", visit, " and owes ", sale.Price-sale.Paid)
		}), nil))

	second := join.NewRunner(debts, printResult)
	first := join.Chain(sales,
		join.ToRight(second, func(at join.At[int], sale Sale) (string, window.Time) { return sale.Customer, at.Time }).
			Where(func(sale Sale) bool { return sale.Paid < sale.Price }).
			OnRejected(func(sale Sale, v join.Verdict) error { log.Print(sale, " is ", v); return nil }))

	ctx := context.Background()
	accepted(first.Left(ctx, 1, window.Unix(0), Sale{Customer: "c1", Price: 30}))
	accepted(first.Left(ctx, 2, window.Unix(0), Sale{Customer: "c1", Price: 90}))
	accepted(first.Right(ctx, 1, window.Unix(5), 30))
	accepted(first.Right(ctx, 2, window.Unix(5), 70))
	accepted(second.Left(ctx, "c1", window.Unix(600), "the help desk"))
	// Output: c1 came to the help desk and owes 20
}

// Money that leaves an account within a minute of arriving. One channel of transfers feeds both sides: large transfers
// on the left, by the account that they go to, and all on the right, by the account that they come from.
func ExampleInput_Shared() {
	type Transfer struct {
		From, To     string
		Amount, Unix int64
	}
	ch := make(chan Transfer, 3)
	ch <- Transfer{"a", "b", 9000, 100}
	ch <- Transfer{"b", "c", 20, 130}
	ch <- Transfer{"c", "d", 15, 140}
	close(ch)

	transfers := join.Chan(ch, func(t Transfer) (string, window.Time) { return t.From, window.Unix(t.Unix) }).Shared()
	arrivals := transfers.Where(func(t Transfer) bool { return t.Amount >= 1000 }).KeyBy(func(t Transfer) string { return t.To })

	j := join.Must(join.New(window.Interval{Lower: time.Nanosecond, Upper: time.Minute},
		join.Inner(func(_ join.At[string], in, out Transfer) string { return in.From + " to " + in.To + " to " + out.To }), nil))
	for path, err := range j.Run(context.Background(), arrivals, transfers) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(path)
	}
	// Output: a to b to c
}
