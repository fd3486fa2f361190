// Kafka measures the library against Kafka Streams on a real broker. run.sh builds the two workers, starts the broker
// and calls this command, which writes the input, runs each worker on it, and checks the results.
//
//	kafka -workload waitclick|interval|orders -mode replay|live|kill -span DURATION [-one-in N] [-runs N] WORKER...
//	kafka -workload hold|grow|restore [-span DURATION] [-partitions N] WORKER...
//
// In a replay the input is in the topics before the worker can read it. In a live run it arrives at its own pace.
// A kill is a live run with two workers, one of which gets SIGKILL once 15 seconds have passed. state.go describes the
// runs of the second line, which are for the library alone.
//
// A worker gets the arguments WORKLOAD BROKER GROUP LEFT RIGHT OUT DIR, where an empty DIR keeps the state in memory.
// The other topics of orders are GROUP-customers, GROUP-rates and GROUP-unpaid. It prints "partitions 0 2" when those
// that it works on change, and "taken N" after each 10,000 records. The library's also prints its "rows", its open
// "files" and its "restored" records.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const killAfter = 15 * time.Second

type worker struct {
	command []string
	onDisk  bool
	env     []string
}

func (w worker) isPeer() bool { return w.command[0] == "java" }

func main() {
	log.SetFlags(0)
	name := flag.String("workload", "waitclick", "waitclick, interval, orders, hold, grow or restore")
	mode := flag.String("mode", "replay", "replay, live or kill")
	span := flag.Duration("span", time.Minute,
		"how much of the workload to take, by the time at which its events arrive")
	oneIn := flag.Uint64("one-in", 1,
		"take only one of each so many keys, for a rate that every worker can keep up with")
	runs := flag.Int("runs", 1, "how many times to run the workers, in turn")
	flag.IntVar(&partitions, "partitions", 4, "of each topic")
	base := flag.String("base", "", "the `path` of another revision's worker")
	ours := flag.String("streamjoin", "", "the `path` of the library's worker")
	theirs := flag.String("streams", "", "the `command` that runs StreamsWorker, with a line break between its words")
	flag.Parse()
	broker := os.Getenv("KAFKA_BROKERS")
	switch {
	case broker == "" || *ours == "" || *theirs == "":
		log.Fatal("start this with run.sh")
	case *mode != "replay" && *mode != "live" && *mode != "kill":
		log.Fatalf("-mode is replay, live or kill, not %q", *mode)
	case *oneIn == 0 || partitions < 1:
		log.Fatal("-one-in and -partitions must be at least 1")
	case *span < 5*time.Second, *mode == "kill" && *span < 2*killAfter:
		log.Fatalf("-span must be at least 5s, and %v for a kill", 2*killAfter)
	}
	java, placed := strings.Split(*theirs, "\n"), []string{"BENCH_PARTITIONED=1"}
	workers := map[string]worker{
		"memory": {[]string{*ours}, false, nil}, "pebble": {[]string{*ours}, true, nil},
		"partitioned-memory": {[]string{*ours}, false, placed}, "partitioned-pebble": {[]string{*ours}, true, placed},
		"streams-memory": {java, false, nil}, "streams-rocksdb": {java, true, nil},
	}
	if *base != "" {
		workers["base"] = worker{command: []string{*base}}
	}
	for _, w := range flag.Args() {
		if workers[w].command == nil {
			log.Fatalf("a worker is one of %v, not %q", slices.Sorted(maps.Keys(workers)), w)
		}
	}
	in, err := newInput(*name, *span, *oneIn)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if in.name == "rows" {
		*mode = *name
	}
	for _, w := range slices.Repeat(flag.Args(), max(*runs, 0)) {
		figures, err := measure(ctx, broker, *mode, in, workers[w])
		if err != nil {
			log.Fatalf("%s %s %s: %v", *name, *mode, w, err)
		}
		fmt.Printf("%-9s %-6s %-15s events=%d results=%d %s\n", *name, *mode, w, in.events, in.want.Count, figures)
	}
}

// A trial is one run of one kind of worker, with topics and a group of its own.
type trial struct {
	in        *input
	topics    *topics
	results   reader
	worker    worker
	processes []*process
	fail      context.CancelCauseFunc
}

func measure(ctx context.Context, broker, mode string, in *input, w worker) (figures string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	t := &trial{in: in, worker: w, results: reader{arrivals: map[int][]time.Time{}}}
	t.topics, err = createTopics(ctx, broker, in)
	if err != nil {
		return "", err
	}
	defer t.topics.remove(ctx)
	ctx, t.fail = context.WithCancelCause(ctx)
	defer t.fail(nil)
	defer t.cleanUp(os.Kill)
	go func() { t.fail(t.results.read(ctx, t.topics, in)) }()

	figures, err = map[string]func(context.Context) (string, error){
		"replay": t.replay, "live": t.live, "kill": t.kill, "hold": t.hold, "grow": t.grow, "restore": t.restore,
	}[mode](ctx)
	if err != nil {
		return "", err
	}
	t.cleanUp(syscall.SIGTERM)
	time.Sleep(time.Second) // for any result too many to be read
	if in.compare != nil {
		differences := in.compare.differences()
		if len(differences) > 0 && !w.isPeer() {
			return "", fmt.Errorf("the results differ: %v", differences)
		}
		return figures + " differences=" + strings.TrimPrefix(fmt.Sprint(differences), "map"), nil
	}
	got := t.results.total()
	switch {
	case got == in.want:
		return figures, nil
	case w.isPeer(): // it drops records when one input gets ahead of the other
		return fmt.Sprintf("%s differences=[checksum count:%d]", figures, got.Count), nil
	}
	return "", fmt.Errorf("got the results %+v, want %+v", got, in.want)
}

func (t *trial) replay(ctx context.Context) (string, error) {
	if t.in.compare != nil {
		return t.replayInHalves(ctx)
	}
	err := errors.Join(t.topics.feed(ctx, t.in, t.in.batches, false), t.topics.closeSpans(ctx, t.in),
		t.startWorkers(ctx, 1))
	if err != nil {
		return "", err
	}
	return t.usage(ctx, nil)
}

// replayInHalves is for a pipeline, whose later stages may be far behind the records that were taken.
// The second half becomes readable when the worker is done with the first.
func (t *trial) replayInHalves(ctx context.Context) (string, error) {
	half := len(t.in.batches) / 2
	err := errors.Join(t.topics.feed(ctx, t.in, t.in.batches[:half], false), t.startWorkers(ctx, 1), t.settle(ctx))
	if err != nil {
		return "", err
	}
	from := sample{taken: t.in.batches[half-1].end}
	ready := func() { from.cpu, _ = t.processes[0].cpu() } // if the worker has gone, usage says so
	if err := t.topics.atOnce(ctx, t.in, t.in.batches[half:], ready); err != nil {
		return "", err
	}
	return t.usage(ctx, &from)
}

func (t *trial) live(ctx context.Context) (string, error) {
	if err := errors.Join(t.startWorkers(ctx, 1), t.feedLive(ctx)); err != nil {
		return "", err
	}
	return t.usage(ctx, nil)
}

func (t *trial) feedLive(ctx context.Context) error {
	if err := t.topics.feed(ctx, t.in, t.in.batches, true); err != nil {
		return err
	}
	// Kafka Streams closes spans by the faster input, so it must have seen all of the other first.
	return errors.Join(t.settle(ctx), t.topics.closeSpans(ctx, t.in))
}

func (t *trial) kill(ctx context.Context) (string, error) {
	if err := t.startWorkers(ctx, 2); err != nil {
		return "", err
	}
	fed := make(chan error, 1)
	go func() { fed <- t.feedLive(ctx) }()
	time.Sleep(killAfter)
	victim := t.processes[1]
	lost, killed := victim.partitions(), time.Now()
	victim.end(os.Kill)
	if err := <-fed; err != nil {
		return "", err
	}
	if _, err := t.awaitResults(ctx, time.Minute, false); err != nil {
		return "", err
	}
	if len(lost) != partitions/2 {
		return "", fmt.Errorf("the worker that was killed had the partitions %v, and not half of them", lost)
	}
	return fmt.Sprintf("seconds_to_results=%.1f", t.results.resumed(killed, lost).Sub(killed).Seconds()), nil
}

// startWorkers starts n workers, and waits until they have equal shares of the partitions.
func (t *trial) startWorkers(ctx context.Context, n int) error {
	for range n {
		home, err := os.MkdirTemp("", "worker")
		if err != nil {
			return err
		}
		p, err := start(ctx, t.fail, t.worker, t.in, t.topics, home)
		if err != nil {
			t.fail(err)
			return errors.Join(err, os.RemoveAll(home))
		}
		t.processes = append(t.processes, p)
	}
	return await(ctx, func() bool {
		for _, p := range t.processes {
			// With many partitions, there are fewer tasks.
			if has := len(p.partitions()); has == 0 || t.in.name != "rows" && has != partitions/n {
				return false
			}
		}
		return true
	})
}

// settle waits until the worker has committed all of the input, and all that it has sent to itself.
func (t *trial) settle(ctx context.Context) error {
	admin, slack := kadm.NewClient(t.topics.client), int64(0)
	if t.worker.isPeer() {
		slack = 16 // it does not commit for the markers of transactions alone
	}
	for settled := 0; settled < 3; time.Sleep(500 * time.Millisecond) {
		committed, err := admin.FetchOffsets(ctx, t.topics.group)
		ends, endsErr := admin.ListEndOffsets(ctx, slices.Concat(t.topics.inputs, committed.Partitions().Topics())...)
		if err := errors.Join(err, endsErr, context.Cause(ctx)); err != nil {
			return err
		}
		settled++
		ends.Each(func(end kadm.ListedOffset) {
			if at, _ := committed.Lookup(end.Topic, end.Partition); at.At < end.Offset-slack {
				settled = 0
			}
		})
	}
	return nil
}

// awaitResults waits until all results have come, or none has for some time, and returns the first worker's CPU time at
// the last. Kafka Streams gives the results of an outer join only when it has a record, so nudge sends more closers.
func (t *trial) awaitResults(ctx context.Context, patience time.Duration, nudge bool) (cpu time.Duration, err error) {
	count, since, nudged := ^uint64(0), time.Now(), time.Now()
	stopped := await(ctx, func() bool {
		if now := t.results.total().Count; now != count {
			count, since = now, time.Now()
			cpu, err = t.processes[0].cpu()
		}
		if nudge && err == nil && time.Since(nudged) > 2*time.Second {
			nudged, err = time.Now(), t.topics.closeSpans(ctx, t.in)
		}
		return err != nil || time.Since(since) > patience || !nudge && count >= t.in.want.Count
	})
	return cpu, errors.Join(stopped, err)
}

// usage waits for the last result, and returns what the worker has used by then. The warm rate is since from, if any.
func (t *trial) usage(ctx context.Context, from *sample) (string, error) {
	patience, nudge := 30*time.Second, t.worker.isPeer() && t.in.compare != nil
	if nudge { // its number of results is not known
		patience = 6 * time.Second
		if err := t.settle(ctx); err != nil {
			return "", err
		}
	}
	cpu, err := t.awaitResults(ctx, patience, nudge)
	p := t.processes[0]
	rss, rssErr := p.peakRSS()
	warm, warmErr := p.warmRate()
	if from != nil {
		warm = float64(t.in.events-from.taken) / (cpu - from.cpu).Seconds()
	}
	return fmt.Sprintf("events/cpu_s=%.0f with_start=%.0f peak_rss_MB=%.0f peak_rows=%d",
		warm, float64(t.in.events)/cpu.Seconds(), float64(rss)/1e6, p.peak("rows")), errors.Join(err, rssErr, warmErr)
}

func (t *trial) cleanUp(signal os.Signal) {
	for _, p := range t.processes {
		p.end(signal)
		_ = os.RemoveAll(p.cmd.Dir) // run.sh removes its parent too
	}
	t.processes = nil
}

func await(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}
