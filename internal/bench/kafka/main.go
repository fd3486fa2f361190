// Kafka measures the library against Kafka Streams on a real broker. run.sh builds the two workers, starts the broker
// and calls this command, which writes the input, runs each worker on it, and checks the count and checksum of the results.
//
//	kafka -workload waitclick|interval -mode replay|live|kill -span DURATION [-one-in N] WORKER...
//
// In a replay the whole input is in the topics before the worker starts. In a live run it arrives at its own pace.
// A kill is a live run with two workers, one of which gets SIGKILL once 15 seconds have passed.
//
// A worker gets the arguments WORKLOAD BROKER GROUP LEFT RIGHT OUT DIR, where an empty DIR keeps the state in memory.
// It prints "partitions 0 2" when those that it works on change, and "taken N" after each 10,000 records.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

const killAfter = 15 * time.Second

type worker struct {
	command []string
	onDisk  bool
}

func main() {
	log.SetFlags(0)
	name := flag.String("workload", "waitclick", "waitclick or interval")
	mode := flag.String("mode", "replay", "replay, live or kill")
	span := flag.Duration("span", time.Minute, "how much of the workload to take, by the time at which its events arrive")
	oneIn := flag.Uint64("one-in", 1, "take only one of each so many keys, for a rate that every worker can keep up with")
	ours := flag.String("streamjoin", "", "the `path` of the library's worker")
	theirs := flag.String("streams", "", "the `command` that runs StreamsWorker, with a line break between its words")
	flag.Parse()
	broker := os.Getenv("KAFKA_BROKERS")
	switch {
	case broker == "" || *ours == "" || *theirs == "":
		log.Fatal("start this with run.sh")
	case *mode != "replay" && *mode != "live" && *mode != "kill":
		log.Fatalf("-mode is replay, live or kill, not %q", *mode)
	case *oneIn == 0:
		log.Fatal("-one-in must be at least 1")
	case *span < 5*time.Second, *mode == "kill" && *span < 2*killAfter:
		log.Fatalf("-span must be at least 5s, and %v for a kill", 2*killAfter)
	}
	java := strings.Split(*theirs, "\n")
	workers := map[string]worker{
		"memory": {[]string{*ours}, false}, "pebble": {[]string{*ours}, true},
		"streams-memory": {java, false}, "streams-rocksdb": {java, true},
	}
	for _, w := range flag.Args() {
		if workers[w].command == nil {
			log.Fatalf("a worker is memory, pebble, streams-memory or streams-rocksdb, not %q", w)
		}
	}
	in, err := newInput(*name, *span, *oneIn)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for _, w := range flag.Args() {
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
	t := &trial{in: in, worker: w}
	ctx, t.fail = context.WithCancelCause(ctx)
	defer t.cleanUp()
	t.topics, err = createTopics(ctx, broker)
	if err != nil {
		return "", err
	}
	defer t.topics.client.Close()
	go func() { t.fail(t.results.read(ctx, t.topics, in)) }()

	switch mode {
	case "replay":
		figures, err = t.replay(ctx)
	case "live":
		figures, err = t.live(ctx)
	default:
		figures, err = t.kill(ctx)
	}
	if err == nil {
		t.processes[0].end(syscall.SIGTERM)
		time.Sleep(time.Second) // for any result too many to be read
	}
	if got := t.results.total(); got != in.want {
		err = errors.Join(err, fmt.Errorf("got %d results with the checksum %016x, want %d with %016x", got.Count, got.Checksum, in.want.Count, in.want.Checksum))
	}
	return figures, err
}

func (t *trial) replay(ctx context.Context) (string, error) {
	if err := t.topics.feed(ctx, t.in, false); err != nil {
		return "", err
	}
	if err := t.startWorkers(ctx, 1); err != nil {
		return "", err
	}
	return t.usage(ctx)
}

func (t *trial) live(ctx context.Context) (string, error) {
	if err := t.startWorkers(ctx, 1); err != nil {
		return "", err
	}
	if err := t.topics.feed(ctx, t.in, true); err != nil {
		return "", err
	}
	return t.usage(ctx)
}

func (t *trial) kill(ctx context.Context) (string, error) {
	if err := t.startWorkers(ctx, 2); err != nil {
		return "", err
	}
	fed := make(chan error, 1)
	go func() { fed <- t.topics.feed(ctx, t.in, true) }()
	time.Sleep(killAfter)
	victim := t.processes[1]
	lost, killed := victim.partitions(), time.Now()
	victim.end(os.Kill)
	if err := errors.Join(<-fed, t.awaitResults(ctx)); err != nil {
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
			return errors.Join(err, os.RemoveAll(home))
		}
		t.processes = append(t.processes, p)
	}
	return await(ctx, func() bool {
		for _, p := range t.processes {
			if len(p.partitions()) != partitions/n {
				return false
			}
		}
		return true
	})
}

func (t *trial) awaitResults(ctx context.Context) error {
	const patience = time.Minute
	count, since := uint64(0), time.Now()
	return await(ctx, func() bool {
		if now := t.results.total().Count; now > count {
			count, since = now, time.Now()
		}
		if time.Since(since) > patience {
			t.fail(fmt.Errorf("no result has come for %v", patience))
		}
		return count >= t.in.want.Count
	})
}

// usage waits for the last result, and returns what the worker has used by then.
func (t *trial) usage(ctx context.Context) (string, error) {
	if err := t.awaitResults(ctx); err != nil {
		return "", err
	}
	p := t.processes[0]
	cpu, cpuErr := p.cpu()
	rss, rssErr := p.peakRSS()
	warm, warmErr := p.warmRate()
	return fmt.Sprintf("events/cpu_s=%.0f with_start=%.0f peak_rss_MB=%.0f", warm, float64(t.in.events)/cpu.Seconds(), float64(rss)/1e6),
		errors.Join(cpuErr, rssErr, warmErr)
}

func (t *trial) cleanUp() {
	t.fail(nil)
	for _, p := range t.processes {
		p.end(os.Kill)
		_ = os.RemoveAll(p.cmd.Dir) // run.sh removes its parent too
	}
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
