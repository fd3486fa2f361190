package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/examples/internal/cli"
	"github.com/streamjoin/streamjoin/internal/testutil/kafkatest"
)

func TestMain(m *testing.M) {
	if os.Getenv("ORDERS_TEST_COMMAND") != "" {
		main()
	}
	os.Exit(m.Run())
}

func Example() {
	run(context.Background(), nil, os.Stdout, os.Stdout)
	// Unordered output:
	// paid {"id":"o1","payment":"p1","name":"Corner Shop","rate":108}
	// paid {"id":"o2","payment":"p3","name":"Bakery","rate":127}
	// unpaid {"id":"o3"}
	// paid {"id":"o4","payment":"p4","name":"","rate":0}
	// unpaid {"id":"o5"}
}

// generate returns n orders a minute apart, and their other rows. None is more than 10 s behind an earlier one.
func generate(seed uint64, n int) (in rows) {
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range 30 {
		in.customers = append(in.customers, Customer{fmt.Sprint("c", random.IntN(15)), fmt.Sprint("n", i), random.IntN(5) == 0})
	}
	for i := range int64(n) {
		at := func(jitter int64) *int64 { return new(1_600_000_000_000 + 60_000*i - random.Int64N(jitter)) }
		in.orders = append(in.orders, Order{fmt.Sprint("o", i), fmt.Sprint("c", random.IntN(17)), fmt.Sprint("x", random.IntN(6)), at(2)})
		in.payments = append(in.payments, Payment{fmt.Sprint("p", i), fmt.Sprint("o", i+1-random.Int64N(19)), at(2)})
		if random.IntN(200) == 0 || i < 3 {
			in.rates = append(in.rates, Rate{fmt.Sprint("x", random.IntN(5)), i + 1, at(10_000)})
		}
	}
	return in
}

// batch is the job as nested loops.
func batch(in rows) (lines []string) {
	payments := map[string][]Payment{}
	for _, p := range in.payments {
		payments[p.Order] = append(payments[p.Order], p)
	}
	for _, o := range in.orders {
		i := slices.IndexFunc(payments[o.ID], func(p Payment) bool { return *o.At <= *p.At && *p.At <= *o.At+15*60_000 })
		if i < 0 {
			lines = append(lines, fmt.Sprintf(`unpaid {"id":%q}`, o.ID))
			continue
		}
		name, rate := "", int64(0)
		for _, c := range in.customers {
			if c.ID == o.Customer {
				name = map[bool]string{false: c.Name}[c.Deleted]
			}
		}
		for _, r := range in.rates {
			if r.Currency == o.Currency && *o.At-24*3_600_000 <= *r.At && *r.At <= *o.At {
				rate = r.Rate
			}
		}
		lines = append(lines, fmt.Sprintf(`paid {"id":%q,"payment":%q,"name":%q,"rate":%d}`, o.ID, payments[o.ID][i].ID, name, rate))
	}
	return lines
}

func sameLines(t interface{ Fatalf(string, ...any) }, got, want []string) {
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnSlicesItIsTheBatchJoin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := generate(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 300).Draw(t, "orders"))
		want := batch(in)
		slices.Reverse(in.orders)
		var out strings.Builder
		if err := onSlices(context.Background(), in, &out); err != nil {
			t.Fatal(err)
		}
		sameLines(t, strings.Split(strings.TrimSpace(out.String()), "\n"), want)
	})
}

func writeLines[T any](t *testing.T, path string, rows []T) {
	var text bytes.Buffer
	for _, row := range rows {
		must(t, json.NewEncoder(&text).Encode(row))
	}
	must(t, os.WriteFile(path, text.Bytes(), 0o600))
}

func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "ORDERS_TEST_COMMAND=1"), new(bytes.Buffer)
	must(t, cmd.Start())
	return cmd
}

func TestFromFilesEachResultComesOnceUnderKills(t *testing.T) {
	t.Parallel()
	dir, in := t.TempDir(), generate(1, 40_000)
	writeLines(t, filepath.Join(dir, "orders.jsonl"), in.orders)
	writeLines(t, filepath.Join(dir, "payments.jsonl"), in.payments)
	writeLines(t, filepath.Join(dir, "customers.jsonl"), in.customers)
	writeLines(t, filepath.Join(dir, "rates.jsonl"), in.rates)
	out, kills := filepath.Join(dir, "out"), 0
	size := func() int64 {
		info, err := os.Stat(filepath.Join(out, "paid.jsonl"))
		if err != nil {
			return 0
		}
		return info.Size()
	}
	for done := false; !done; {
		cmd, exited := command(t, "-files", dir, "-out", out, "-state", filepath.Join(dir, "state"), "-commit", "5ms"), make(chan error, 1)
		go func() { exited <- cmd.Wait() }()
		for until := size() + 100_000; len(exited) == 0 && size() < until; {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Duration(kills) * 700 * time.Microsecond) // so that the kills fall at different points of a commit
		_ = cmd.Process.Kill()
		if done = <-exited == nil; !done && cmd.ProcessState.Exited() {
			t.Fatal(cmd.Stderr)
		}
		kills++
	}
	var got []string
	for _, name := range []string{"paid", "unpaid"} {
		text, err := os.ReadFile(filepath.Join(out, name+".jsonl"))
		must(t, err)
		for line := range strings.Lines(string(text)) {
			got = append(got, name+" "+strings.TrimSpace(line))
		}
	}
	sameLines(t, got, batch(in))
	if kills < 2 {
		t.Error("no run was killed")
	}
}

func TestOnKafkaItIsTheBatchJoin(t *testing.T) {
	t.Parallel()
	b, in, random := kafkatest.New(t), generate(2, 2000), rand.New(rand.NewPCG(3, 4))
	counts := map[string]int{"orders": 6, "payments": 4, "customers": 2, "rates": 1, "paid": 2, "unpaid": 1, "rejected": 1}
	for name, n := range counts {
		b.Topic(name, n)
	}
	var records []*kgo.Record
	add := func(topic string, partition int, key string, row any) {
		value, err := json.Marshal(row)
		must(t, err)
		if c, ok := row.(Customer); ok && c.Deleted {
			value = nil
		}
		records = append(records, &kgo.Record{Topic: b.Name(topic), Partition: int32(partition), Key: []byte(key), Value: value})
	}
	send := func(from, to int) {
		for i := from; i < to; i++ {
			add("orders", random.IntN(6), "", in.orders[i])
			add("payments", random.IntN(4), in.payments[i].ID, in.payments[i])
		}
		b.Produce(records...)
		records = nil
	}
	for _, c := range in.customers {
		add("customers", int(c.ID[1]%2), c.ID, c)
	}
	for _, r := range in.rates {
		add("rates", 0, "", r)
	}
	send(0, 1000) // a backlog
	args := []string{"-brokers", strings.Join(b.Addrs, ","), "-prefix", b.Name(""), "-commit", "100ms", "-session", "1500ms"}
	first, second := command(t, args...), command(t, append(args, "-dir", t.TempDir())...)
	for from := 1000; from < 2000; from += 100 {
		if send(from, from+100); from == 1500 {
			kafkatest.Await(t, "a first result", func() bool { return b.Lag(b.Name("orders"), b.Name("payments")) == 0 })
			must(t, first.Process.Kill())
		}
	}
	end := new(*in.orders[1999].At + 3_600_000) // these close all the others, and stay open themselves
	for p := range 6 {
		add("orders", p, "", Order{"last", "", "", end})
		add("payments", p%4, "", Payment{"", "none", end})
	}
	add("rates", 0, "", Rate{"none", 0, end})
	add("orders", 0, "", Order{ID: "with no time"})
	send(0, 0)
	var got []string
	kafkatest.Await(t, "all results", func() bool {
		got = nil
		for _, name := range []string{"paid", "unpaid"} {
			for _, r := range b.Read(b.Name(name)) {
				if got = append(got, name+" "+string(r.Value)); !bytes.HasPrefix(r.Value, fmt.Appendf(nil, `{"id":%q`, r.Key)) {
					t.Fatalf("the result %s has the key %q", r.Value, r.Key)
				}
			}
		}
		return len(got) >= len(in.orders) && len(b.Read(b.Name("rejected"))) > 0
	})
	must(t, second.Process.Signal(os.Interrupt))
	if err := second.Wait(); err != nil {
		t.Fatal(err, second.Stderr)
	}
	_ = first.Wait()
	sameLines(t, got, batch(in))
	if rejected := b.Read(b.Name("rejected")); len(rejected) != 1 || !bytes.Contains(rejected[0].Value, []byte("with no time")) {
		t.Errorf("%d records were rejected, the first of them %s", len(rejected), rejected[0].Value)
	}
}

func TestFaultsAreNamed(t *testing.T) {
	dir := t.TempDir()
	for args, want := range map[string]string{
		"-files in":                      "2 orders: a run on files needs both -files and -out",
		"-state s":                       "2 orders: a run on files needs both",
		"-brokers b:1 -out o":            "2 orders: -out is for files",
		"-prefix p":                      "2 orders: -prefix needs -brokers",
		"-files in -out o -dir d":        "2 orders: -dir needs -brokers",
		"-delay 1s":                      "2 orders: -delay needs -brokers or -files",
		"-files in -out o -commit 0s":    "2 orders: -commit is 0s",
		"-brokers b:1 -prefix a/":        `2 orders: kafkajoin: the output is named "a/paid"`,
		"-files " + dir + " -out " + dir: "1 orders: join: read ",
	} {
		var stderr strings.Builder
		status := run(t.Context(), strings.Fields(args), io.Discard, &stderr)
		if got := fmt.Sprint(status, " ", &stderr); status == cli.ExitOK || !strings.HasPrefix(got, want) {
			t.Errorf("%s gave %q, want %q", args, got, want)
		}
	}
}
