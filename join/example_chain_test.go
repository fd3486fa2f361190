package join_test

import (
	"context"
	"fmt"
	"log"
	"strings"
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
		join.Anti[Step](func(_ join.At[string], order Step) Step { return order }), nil))

	atOrder := func(_ join.At[string], order Step) (string, window.Time) { return order.stamp() }
	paidOrders := join.Results(paid, orders, payments, atOrder).Earlier(15 * time.Minute)
	for order, err := range unshipped.Run(context.Background(), paidOrders, shipments) {
		check(err)
		fmt.Println(order.Order, "is overdue")
	}
	// Output: desk is overdue
}

// The same question as in the example of Results, with a Runner for each join. The last Runner is made first.
func ExampleChain() {
	paid := join.Must(join.New(window.Interval{Upper: 15 * time.Minute},
		join.Inner(func(_ join.At[string], order, _ Step) Step { return order }), nil))
	unshipped := join.Must(join.New(window.Interval{Upper: time.Hour},
		join.Anti[Step](func(_ join.At[string], order Step) Step { return order }), nil))
	report := func(_ context.Context, _ join.At[string], order Step) error {
		_, err := fmt.Println(order.Order, "is overdue")
		return err
	}

	atOrder := func(_ join.At[string], order Step) (string, window.Time) { return order.stamp() }
	second := join.NewRunner(unshipped, report)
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

// Which help requests came from a customer whose payment had just been declined? The first join is by order. A link
// leads some of its results to the right side of the second, by customer, and a handler takes any that are turned away.
func ExampleToRight() {
	payments := join.Must(join.New(window.Interval{Upper: time.Minute},
		join.Inner(func(_ join.At[string], customer, outcome string) string { return customer + " " + outcome }), nil))
	requests := join.Must(join.New(window.Interval{Lower: -time.Hour},
		join.Inner(func(_ join.At[string], question, payment string) string { return payment + ": " + question }), nil))

	byCustomer := func(at join.At[string], payment string) (string, window.Time) {
		return strings.Fields(payment)[0], at.Time
	}
	second := join.NewRunner(requests, printResult)
	first := join.Chain(payments, join.ToRight(second, byCustomer).
		Where(func(payment string) bool { return strings.HasSuffix(payment, "declined") }).
		OnRejected(func(payment string, v join.Verdict) error { log.Print(payment, " is ", v); return nil }))

	ctx := context.Background()
	accepted(first.Left(ctx, "order1", window.Unix(0), "customer7"))
	accepted(first.Left(ctx, "order2", window.Unix(0), "customer7"))
	accepted(first.Right(ctx, "order1", window.Unix(5), "paid"))
	accepted(first.Right(ctx, "order2", window.Unix(5), "declined"))
	accepted(second.Left(ctx, "customer7", window.Unix(600), "where is my desk?"))
	// Output: customer7 declined: where is my desk?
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
