package main

import (
	"flag"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/streamjoin/streamjoin/examples/internal/cli"
	"github.com/streamjoin/streamjoin/examples/internal/service"
)

const usage = `Usage: kafka -brokers HOST:PORT [flags]

Joins a topic of hits with a topic of their shows and clicks, exactly once, until SIGTERM or Ctrl-C.
Records are JSON, with times in Unix seconds. The topics must exist.
Without flags, it joins a built-in sample on a broker in its own process.

`

type config struct {
	service.Flags
	hits, actions, out, rejected string // topics
	wait                         time.Duration
	logger                       *slog.Logger
	followClock                  bool // only for the sample
}

// parseFlags writes the usage to help, and returns flag.ErrHelp, if that is what args ask for.
func parseFlags(args []string, help io.Writer) (c config, err error) {
	fs := flag.NewFlagSet("kafka", flag.ContinueOnError)
	c.Declare(fs, "waitclick")
	fs.StringVar(&c.hits, "hits", "hits", "`topic` of hit_id, hit_time, hit_payload")
	fs.StringVar(&c.actions, "actions", "actions", "`topic` of hit_id, hit_time, action_time, is_click")
	fs.StringVar(&c.out, "out", "joined", "`topic` for the results")
	fs.StringVar(&c.rejected, "rejected", "",
		"`topic` for records that are malformed, late, outside the wait or in the future; "+
			"without it, the first stops the run")
	fs.DurationVar(&c.wait, "wait", 10*time.Second, "how long after a hit its actions count")
	err = cli.Parse(fs, args, usage, help, func(name, _ string) error {
		// Someone who forgot -brokers must not be shown the sample's results, and take them for their own.
		if c.Brokers == nil && name != "wait" && name != "delay" {
			return fmt.Errorf("-%s needs -brokers", name)
		}
		if c.hits == c.actions {
			return fmt.Errorf("-hits and -actions are both %q, and must be two topics", c.hits)
		}
		return nil
	})
	return c, err
}
