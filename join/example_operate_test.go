package join_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"os"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// unanswered reports each question that gets no answer within a minute.
var unanswered = join.Must(join.New(window.Interval{Upper: time.Minute},
	join.Anti[string](func(at join.At[string], question string) string { return at.Key + " asked: " + question }), nil))

func printLine(_ context.Context, _ join.At[string], result string) error {
	_, err := fmt.Println(result)
	return err
}

func orExit[T any](v T, err error) T {
	exitOn(err)
	return v
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// temporaryBackend returns a backend in a new file, and the function that removes it.
func temporaryBackend() (state.Backend, func()) {
	dir := orExit(os.MkdirTemp("", "example"))
	backend := orExit(boltstate.Open(dir + "/state.db"))
	return backend, func() {
		exitOn(backend.Close())
		exitOn(os.RemoveAll(dir))
	}
}

// Why has a key given no result? Here the input of answers has fallen silent.
func ExampleRunner_Inspect() {
	ctx := context.Background()
	r := join.NewRunner(unanswered, printLine)
	orExit(r.Left(ctx, "ada", window.Unix(0), "is it shipped?"))
	exitOn(r.AdvanceSide(ctx, window.Left, window.Unix(600)))
	exitOn(r.AdvanceSide(ctx, window.Right, window.Unix(15)))

	key := orExit(r.Inspect(ctx, "ada"))
	fmt.Println("ada", key)
	for _, row := range key.Left {
		fmt.Printf("%q came at %v\n", row.Value, row.Time)
	}
	for _, wait := range key.Waits {
		fmt.Println("the", wait.Side, "watermark is", wait.Watermark)
	}
	// Output:
	// ada holds 1 left and 0 right rows, and waits for the watermark to reach 1970-01-01T00:01:00.000000001Z: the right input has 45.000000001s to go
	// "is it shipped?" came at 1970-01-01T00:00:00Z
	// the right watermark is 1970-01-01T00:00:15Z
}

// Which key takes the memory? Often it is the one that stands for "unknown".
func ExampleRunner_Usage() {
	ctx := context.Background()
	r := join.NewRunner(unanswered, printLine)
	for i := range 1000 {
		orExit(r.Left(ctx, "anonymous", window.Unix(int64(i)), "hello?"))
	}
	orExit(r.Left(ctx, "ada", window.Unix(0), "is it shipped?"))

	usage := orExit(r.Usage(ctx, 1))
	largest := usage.Largest[0]
	fmt.Println(largest.Key, "has most of the state:", largest.Bytes > usage.Bytes/2)
	// Output:
	// anonymous has most of the state: true
}

// How much more disorder would have saved the late events?
func ExampleRunner_Lateness() {
	ctx := context.Background()
	r := join.NewRunner(unanswered, printLine)
	exitOn(r.Advance(ctx, window.Unix(1000)))
	for _, second := range []int64{999, 998, 999, 400} {
		orExit(r.Right(ctx, "ada", window.Unix(second), "yes"))
	}

	late := r.Lateness(window.Right)
	fmt.Printf("%d were late; %v would save three of four, and %v all\n", late.Count, late.Quantile(0.75).Round(time.Second), late.Max)
	// Output:
	// 4 were late; 2s would save three of four, and 10m0s all
}

// Names let joins be reordered, added and dropped between runs.
func ExampleNamed() {
	ctx := context.Background()
	backend, remove := temporaryBackend()
	defer remove()

	chat, mail := join.NewRunner(unanswered, printLine), join.NewRunner(unanswered, printLine)
	checkpointer := orExit(join.Restore(ctx, backend, new(int), join.Named("chat", chat), join.Named("mail", mail)))
	orExit(chat.Left(ctx, "ada", window.Unix(0), "anyone there?"))
	orExit(mail.Left(ctx, "bob", window.Unix(0), "is it shipped?"))
	exitOn(checkpointer.Commit(ctx, 1))

	// The next version of the program has no chat.
	mail = join.NewRunner(unanswered, printLine)
	orExit(join.Restore(ctx, backend, new(int), join.Named("mail", mail), join.Drop("chat")))
	exitOn(mail.Drain(ctx))
	// Output:
	// bob asked: is it shipped?
}

// The join goes on while a commit is written.
func ExampleCheckpointer_Prepare() {
	ctx := context.Background()
	backend, remove := temporaryBackend()
	defer remove()
	r := join.NewRunner(unanswered, printLine)
	checkpointer := orExit(join.Restore(ctx, backend, new(int), r))

	orExit(r.Left(ctx, "ada", window.Unix(0), "is it shipped?"))
	snapshot := orExit(checkpointer.Prepare(ctx, 1))
	durable := make(chan error, 1)
	go func() { durable <- snapshot.Write(ctx) }()
	orExit(r.Left(ctx, "bob", window.Unix(1), "and mine?")) // this is not part of the commit
	exitOn(<-durable)

	var offset int
	restarted := join.NewRunner(unanswered, printLine)
	orExit(join.Restore(ctx, backend, &offset, restarted))
	fmt.Println("go on from offset", offset)
	exitOn(restarted.Drain(ctx))
	// Output:
	// go on from offset 1
	// ada asked: is it shipped?
}

// State and results go into one transaction of your own, so each result is stored exactly once. A map stands in for the database.
func ExampleSnapshot_WriteWith() {
	ctx := context.Background()
	backend, remove := temporaryBackend() // yours would Load from the database
	defer remove()
	var results []string
	r := join.NewRunner(unanswered, func(_ context.Context, _ join.At[string], result string) error {
		results = append(results, result)
		return nil
	})
	checkpointer := orExit(join.Restore(ctx, backend, new(int), r))
	orExit(r.Left(ctx, "ada", window.Unix(0), "is it shipped?"))
	exitOn(r.Advance(ctx, window.Unix(100)))

	stateTable, resultTable := map[string]string{}, []string{}
	exitOn(orExit(checkpointer.Prepare(ctx, 1)).WriteWith(ctx, func(records iter.Seq2[state.Record, error]) error {
		for record, err := range records {
			switch {
			case err != nil:
				return err
			case len(record.Value) == 0:
				delete(stateTable, string(record.Key))
			default:
				stateTable[string(record.Key)] = string(record.Value)
			}
		}
		resultTable = append(resultTable, results...)
		return nil
	}))
	fmt.Println(len(stateTable), "record and", resultTable)
	// Output:
	// 1 record and [ada asked: is it shipped?]
}

// A loggedQueue is a timer queue of one's own.
type loggedQueue struct{ watermark.Queue[string] }

func (q *loggedQueue) Schedule(ctx context.Context, key string, t watermark.Timer) error {
	fmt.Println("wake", key, "at", t.At)
	return q.Queue.Schedule(ctx, key, t)
}

func ExampleNewRunnerWith() {
	ctx := context.Background()
	r := join.NewRunnerWith(unanswered, join.RunnerOptions[string]{Timers: new(loggedQueue)}, printLine)
	orExit(r.Left(ctx, "ada", window.Unix(0), "is it shipped?"))
	exitOn(r.Advance(ctx, window.Unix(100)))
	// Output:
	// wake ada at 1970-01-01T00:01:00.000000001Z
	// ada asked: is it shipped?
}

// A host restarts with a longer grace. What had closed stays closed.
func ExampleHost_KeepClosed() {
	host := join.NewHost(unanswered.NewStore(), new(watermark.Queue[string]), printLine)
	host.Watermark = window.Unix(100)
	closed := unanswered.Closed(host) // store this with the state

	patient := join.Must(join.New(window.Interval{Upper: time.Minute},
		join.Anti[string](func(_ join.At[string], question string) string { return question }),
		&join.Options{Filter: watermark.Strict(time.Hour)}))
	host = join.NewHost(host.State, host.Timers, printLine)
	host.Watermark = window.Unix(100)
	host.KeepClosed(closed)
	fmt.Println(orExit(patient.OnRight(context.Background(), host, "ada", window.Unix(30), "yes")))
	// Output:
	// late
}
