package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"
)

const usage = `Usage: kafka -brokers HOST:PORT [flags]

Joins a topic of hits with a topic of their shows and clicks, exactly once, until SIGTERM or Ctrl-C.
Records are JSON, keyed by hit_id, with times in Unix seconds. The topics must exist.
Without flags, it joins a built-in sample on a broker in its own process.

`

type config struct {
	brokers                      []string // nil for the sample
	group                        string
	hits, actions, out, rejected string // topics
	logger                       *slog.Logger
	dir, metrics                 string
	session, commit, idle        time.Duration
	wait, delay                  time.Duration
	followClock                  bool // only for the sample
}

// A usageError is a fault in the flags.
type usageError struct{ error }

// parseFlags writes the usage to help, and returns flag.ErrHelp, if that is what args ask for.
func parseFlags(args []string, help io.Writer) (c config, err error) {
	fs := flag.NewFlagSet("kafka", flag.ContinueOnError)
	fs.Func("brokers", "`addresses` of some brokers, as host:port, with commas between them", func(list string) error {
		for addr := range strings.SplitSeq(list, ",") {
			addr = strings.TrimSpace(addr)
			if addr == "" || strings.Contains(addr, "/") {
				return errors.New("each address must be host:port")
			}
			c.brokers = append(c.brokers, addr)
		}
		return nil
	})
	fs.StringVar(&c.group, "group", "waitclick",
		"`name` of the consumer group; workers with the same one share the work")
	fs.StringVar(&c.hits, "hits", "hits", "`topic` of hit_id, hit_time, hit_payload")
	fs.StringVar(&c.actions, "actions", "actions", "`topic` of hit_id, hit_time, action_time, is_click")
	fs.StringVar(&c.out, "out", "joined", "`topic` for the results")
	fs.StringVar(&c.rejected, "rejected", "",
		"`topic` for records that are malformed, late, outside the wait or in the future; "+
			"without it, the first stops the run")
	fs.DurationVar(&c.session, "session", 10*time.Second, "how long the group waits for a silent worker")
	fs.DurationVar(&c.commit, "commit", time.Second, "time between commits")
	fs.StringVar(&c.dir, "dir", "", "`directory` that keeps the state on disk; without it, the state is in memory")
	fs.DurationVar(&c.idle, "idle", 0,
		"how long a partition of one topic may be silent before the join stops waiting for it; 0 means for ever")
	fs.StringVar(&c.metrics, "metrics", "",
		"`address`, such as 127.0.0.1:9100, at which to serve /metrics for Prometheus, and /health")
	fs.DurationVar(&c.wait, "wait", 10*time.Second, "how long after a hit its actions count")
	fs.DurationVar(&c.delay, "delay", 10*time.Second,
		"how far a record may be behind an earlier record of its partition")
	fs.SetOutput(io.Discard)
	err = fs.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(help, usage)
		fs.SetOutput(help)
		fs.PrintDefaults()
	}
	if err == nil && fs.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", fs.Arg(0))
	}
	fs.Visit(func(f *flag.Flag) {
		if err == nil {
			err = c.check(f)
		}
	})
	if err == nil && c.hits == c.actions {
		err = fmt.Errorf("-hits and -actions are both %q, and must be two topics", c.hits)
	}
	return c, err
}

// check looks at a flag that was given.
func (c config) check(f *flag.Flag) error {
	// Someone who forgot -brokers must not be shown the sample's results, and take them for their own.
	if c.brokers == nil && f.Name != "wait" && f.Name != "delay" {
		return fmt.Errorf("-%s needs -brokers", f.Name)
	}
	value := f.Value.String()
	switch f.Name {
	case "group", "hits", "actions", "out":
		if value == "" {
			return fmt.Errorf("-%s is empty", f.Name)
		}
	case "wait", "session", "commit":
		if value == "0s" || value[0] == '-' {
			return fmt.Errorf("-%s is %s, and must be positive", f.Name, value)
		}
	case "delay", "idle":
		if value[0] == '-' {
			return fmt.Errorf("-%s is %s, and must not be negative", f.Name, value)
		}
	}
	return nil
}
