// Orders runs one pipeline of three joins on a sample, on files or on Kafka. It pays each order, names its customer and
// prices it at its currency's rate. README.md is its manual. As an example, read pipeline.go and hosts.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"

	"github.com/streamjoin/streamjoin/examples/internal/cli"
	"github.com/streamjoin/streamjoin/examples/internal/service"
)

const usage = `Usage: orders -brokers HOST:PORT [flags]
       orders -files DIR -out DIR [-state DIR] [flags]

Joins orders with their payments, customers and rates, and gives each order once, as paid or as unpaid.
Without flags, it joins a built-in sample.

`

type config struct {
	service.Flags
	prefix, files, out, state string
}

func main() { cli.Main(run) }

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	c, err := parseFlags(args, stdout)
	switch {
	case err != nil:
	case c.Brokers != nil:
		err = serve(ctx, c, stderr)
	case c.files != "":
		if err = onFiles(ctx, c); errors.Is(err, context.Canceled) {
			err = errors.New("it was stopped before the end of the files; with -state, the same command goes on from " +
				"there")
		}
	default:
		err = onSlices(ctx, sample(), stdout)
	}
	return cli.Status("orders", err, stderr)
}

func serve(ctx context.Context, c config, stderr io.Writer) error {
	worker, err := onKafka(c.Config(c.prefix+"rejected"), c.prefix)
	if err != nil {
		return cli.UsageError{Err: err}
	}
	stop, err := c.ServeMetrics(worker, stderr)
	if err != nil {
		return err
	}
	defer stop()
	return worker.Run(ctx)
}

func parseFlags(args []string, help io.Writer) (c config, err error) {
	fs := flag.NewFlagSet("orders", flag.ContinueOnError)
	c.Declare(fs, "")
	fs.Lookup("group").Usage += " (default: the prefix and orders)"
	fs.StringVar(&c.prefix, "prefix", "", "`text` before the names of the topics: "+
		"orders, payments, customers, rates, paid, unpaid and rejected")
	fs.StringVar(&c.files, "files", "",
		"`directory` with orders.jsonl, payments.jsonl, customers.jsonl and rates.jsonl")
	fs.StringVar(&c.out, "out", "", "`directory` for paid.jsonl and unpaid.jsonl")
	fs.StringVar(&c.state, "state", "", "`directory` for the checkpoints of a run on files")
	err = cli.Parse(fs, args, usage, help, func(name, _ string) error {
		// Someone who forgot a flag must not be shown the sample's results, and take them for their own.
		switch forFiles := slices.Contains([]string{"files", "out", "state"}, name); {
		case forFiles && c.Brokers != nil:
			return fmt.Errorf("-%s is for files, and does not go with -brokers", name)
		case forFiles && (c.files == "" || c.out == ""):
			return fmt.Errorf("a run on files needs both -files and -out")
		case forFiles || c.Brokers != nil:
		case name != "delay" && name != "commit":
			return fmt.Errorf("-%s needs -brokers", name)
		case c.files == "":
			return fmt.Errorf("-%s needs -brokers or -files", name)
		}
		return nil
	})
	if c.Group == "" {
		c.Group = c.prefix + "orders"
	}
	return c, err
}
