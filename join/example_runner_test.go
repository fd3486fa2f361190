package join_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

func printResult(_ context.Context, _ join.At[string], result string) error {
	_, err := fmt.Println(result)
	return err
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// accepted stops the program unless an event was accepted.
func accepted(v join.Verdict, err error) {
	if v != join.Accepted {
		log.Fatal(v, err)
	}
}

// Alarms, and who answered them within a minute. A pair comes at once. That nobody answered is
// certain only when the watermark has passed the minute.
func ExampleRunner() {
	type Alarm struct{ Text string }
	type Answer struct{ By string }
	rule := join.LeftOuter(func(_ join.At[string], alarm Alarm, answer *Answer) string {
		if answer == nil {
			return alarm.Text + ": nobody answered"
		}
		return alarm.Text + ": answered by " + answer.By
	})
	r := join.NewRunner(join.Must(join.New(window.Interval{Upper: time.Minute}, rule, nil)), printResult)

	ctx := context.Background()
	accepted(r.Left(ctx, "host1", window.Unix(100), Alarm{"disk full"}))
	accepted(r.Left(ctx, "host2", window.Unix(110), Alarm{"fan stopped"}))
	accepted(r.Right(ctx, "host1", window.Unix(130), Answer{"the day shift"}))
	fmt.Println("keys held:", r.Stats().Keys)

	check(r.Advance(ctx, window.Unix(200)))
	fmt.Println("keys held:", r.Stats().Keys)

	verdict, err := r.Right(ctx, "host2", window.Unix(150), Answer{"the night shift"})
	check(err)
	fmt.Println("the night shift is", verdict)
	// Output:
	// disk full: answered by the day shift
	// keys held: 2
	// fan stopped: nobody answered
	// keys held: 0
	// the night shift is late
}

// A batch from a queue goes in with one call, and each event comes back with its verdict.
func ExampleRunner_Push() {
	rule := join.Inner(func(at join.At[string], page, button string) string {
		return at.Key + " pressed " + button + " on " + page
	})
	r := join.NewRunner(join.Must(join.New(window.Interval{Upper: time.Minute}, rule, nil)), printResult)

	ctx := context.Background()
	check(r.Advance(ctx, window.Unix(100)))
	batch := []join.Event[string, string, string]{
		{Key: "u1", Time: window.Unix(110), Side: window.Left, Left: "/cart"},
		{Key: "u2", Time: window.Unix(90), Side: window.Left, Left: "/help"},
		{Key: "u1", Time: window.Unix(115), Side: window.Right, Right: "Buy"},
	}
	check(r.Push(ctx, batch))
	for _, e := range batch {
		if e.Verdict != join.Accepted {
			fmt.Println("dead letter:", e.Key, e.Verdict)
		}
	}
	// Output:
	// u1 pressed Buy on /cart
	// dead letter: u2 late
}

// One card used in two countries within ten minutes. Each event goes to both sides, and a Lower
// above 0 keeps it from meeting itself, and each pair from coming twice.
func ExampleRunner_selfJoin() {
	type Use struct {
		Card, Country string
		Unix          int64
	}
	rule := join.Inner(func(at join.At[string], first, then Use) string {
		return at.Key + ": " + first.Country + ", then " + then.Country
	}).Where(func(first, then Use) bool { return first.Country != then.Country })
	j := join.Must(join.New(window.Interval{Lower: time.Nanosecond, Upper: 10 * time.Minute}, rule, nil))
	r := join.NewRunner(j, printResult)

	ctx := context.Background()
	for _, use := range []Use{{"card1", "Norway", 0}, {"card2", "Spain", 60}, {"card1", "Peru", 300}, {"card2", "France", 9000}} {
		t := window.Unix(use.Unix)
		accepted(r.Left(ctx, use.Card, t, use))
		accepted(r.Right(ctx, use.Card, t, use))
		check(r.Advance(ctx, t))
	}
	check(r.Drain(ctx))
	// Output: card1: Norway, then Peru
}
