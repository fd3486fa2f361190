// Kafka runs the wait-click join on Kafka topics, exactly once: for each hit that was shown within the wait, it
// writes one JSON record that says whether it was clicked. Start it again elsewhere, and the two share the work.
//
//	kafka -brokers HOST:PORT [-group NAME] [-hits TOPIC] [-actions TOPIC] [-out TOPIC] [-rejected TOPIC] [-dir DIR]
//
// With no flags it starts a broker in its own process, joins a sample and prints the results.
// README.md is its manual. As an example, read worker.go, which is all that a service needs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/streamjoin/streamjoin/join/kafkajoin"
)

// The exit statuses.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A further signal ends the process, but only a second later: the timeout command sends its own twice,
	// and that must not cut the last commit short.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	c, err := parseFlags(args, stdout)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return exitOK
	case err != nil:
		err = usageError{err}
	case c.brokers == nil:
		err = joinSample(ctx, c, stdout, stderr)
	default:
		err = serve(ctx, c, stderr)
	}
	var reject *kafkajoin.Reject
	switch {
	case err == nil:
		return exitOK
	case errors.As(err, new(usageError)):
		fmt.Fprintf(stderr, "kafka: %v\nRun it with -help for the flags.\n", err)
		return exitUsage
	case errors.As(err, &reject):
		fmt.Fprintf(stderr,
			"kafka: %v\nNothing is lost. To go on, name a topic for such records with -rejected.\n", reject)
	default:
		fmt.Fprintln(stderr, "kafka:", err)
	}
	return exitFailed
}

// serve works in the group until ctx ends.
func serve(ctx context.Context, c config, stderr io.Writer) error {
	worker, err := newWorker(c)
	if err != nil {
		return usageError{err}
	}
	if c.metrics != "" {
		addr, stop, err := serveMetrics(c.metrics, c.group, worker)
		if err != nil {
			return fmt.Errorf("-metrics: %w", err)
		}
		defer stop()
		fmt.Fprintf(stderr, "metrics: http://%s/metrics\n", addr)
	}
	news := reporter{to: stderr}
	if err := runAndWatch(ctx, worker, time.Second/4, news.report); err != nil {
		return err
	}
	summarize(stderr, worker.Stats())
	return nil
}
