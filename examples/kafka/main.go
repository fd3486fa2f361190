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
	"fmt"
	"io"
	"time"

	"github.com/streamjoin/streamjoin/examples/internal/cli"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
)

func main() { cli.Main(run) }

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	c, err := parseFlags(args, stdout)
	switch {
	case err != nil:
	case c.Brokers == nil:
		err = joinSample(ctx, c, stdout, stderr)
	default:
		err = serve(ctx, c, stderr)
	}
	if reject, ok := errors.AsType[*kafkajoin.Reject](err); ok {
		err = fmt.Errorf("%w\nNothing is lost. To go on, name a topic for such records with -rejected", reject)
	}
	return cli.Status("kafka", err, stderr)
}

// serve works in the group until ctx ends.
func serve(ctx context.Context, c config, stderr io.Writer) error {
	worker, err := newWorker(c)
	if err != nil {
		return cli.UsageError{Err: err}
	}
	stop, err := c.ServeMetrics(worker, stderr)
	if err != nil {
		return err
	}
	defer stop()
	news := reporter{to: stderr}
	if err := runAndWatch(ctx, worker, time.Second/4, news.report); err != nil {
		return err
	}
	summarize(stderr, worker.Stats())
	return nil
}
