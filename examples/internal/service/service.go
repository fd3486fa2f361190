// Package service has what the example commands that run on Kafka share: flags, signals, exit statuses and metrics.
package service

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/state/pebblestate"
)

// The exit statuses.
const (
	ExitOK     = 0
	ExitFailed = 1
	ExitUsage  = 2
)

// Main calls run with a context that SIGTERM or Ctrl-C cancels, and exits with its status.
func Main(run func(ctx context.Context, args []string, stdout, stderr io.Writer) int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A further signal ends the process, but only a second later: the timeout command sends its own twice,
	// and that must not cut the last commit short.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// A UsageError is a fault in the flags.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }
func (e UsageError) Unwrap() error { return e.Err }

// Status reports how a command has ended, and returns its exit status.
func Status(command string, err error, stderr io.Writer) int {
	switch {
	case err == nil || errors.Is(err, flag.ErrHelp):
		return ExitOK
	case errors.As(err, new(UsageError)):
		fmt.Fprintf(stderr, "%s: %v\nRun it with -help for the flags.\n", command, err)
		return ExitUsage
	}
	fmt.Fprintf(stderr, "%s: %v\n", command, err)
	return ExitFailed
}

// Flags are the settings of a worker.
type Flags struct {
	Brokers                      []string // nil if there are none
	Group, Dir, Metrics          string
	Session, Commit, Idle, Delay time.Duration
}

// Declare adds the flags to a set.
func (f *Flags) Declare(fs *flag.FlagSet, group string) {
	fs.Func("brokers", "`addresses` of some brokers, as host:port, with commas between them", func(list string) error {
		for addr := range strings.SplitSeq(list, ",") {
			addr = strings.TrimSpace(addr)
			if addr == "" || strings.Contains(addr, "/") {
				return errors.New("each address must be host:port")
			}
			f.Brokers = append(f.Brokers, addr)
		}
		return nil
	})
	fs.StringVar(&f.Group, "group", group, "`name` of the consumer group; workers with the same one share the work")
	fs.DurationVar(&f.Session, "session", 10*time.Second, "how long the group waits for a silent worker")
	fs.DurationVar(&f.Commit, "commit", time.Second, "time between commits")
	fs.StringVar(&f.Dir, "dir", "",
		"`directory` that keeps a worker's state on disk; without it, the state is in memory")
	fs.DurationVar(&f.Idle, "idle", 0,
		"how long a partition of one topic may be silent before the join stops waiting for it; 0 means for ever")
	fs.StringVar(&f.Metrics, "metrics", "",
		"`address`, such as 127.0.0.1:9100, at which to serve /metrics for Prometheus, and /health")
	fs.DurationVar(&f.Delay, "delay", 10*time.Second,
		"how far a record may be behind an earlier one of its partition or file")
}

// Parse reads the arguments, and calls check for each flag that they give. For -help it writes the usage to help.
func Parse(fs *flag.FlagSet, args []string, usage string, help io.Writer, check func(name, value string) error) error {
	fs.SetOutput(io.Discard)
	err := fs.Parse(args)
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
			err = cmp.Or(check(f.Name, f.Value.String()), checkValue(f.Name, f.Value.String()))
		}
	})
	if err != nil {
		return UsageError{err}
	}
	return nil
}

func checkValue(name, value string) error {
	switch name {
	case "group", "hits", "actions", "out", "files", "state":
		if value == "" {
			return fmt.Errorf("-%s is empty", name)
		}
	case "wait", "session", "commit":
		if value == "0s" || value[0] == '-' {
			return fmt.Errorf("-%s is %s, and must be positive", name, value)
		}
	case "delay", "idle":
		if value[0] == '-' {
			return fmt.Errorf("-%s is %s, and must not be negative", name, value)
		}
	}
	return nil
}

// Config returns the worker's settings.
func (f *Flags) Config(rejects string) kafkajoin.Config {
	return kafkajoin.Config{
		Brokers: f.Brokers, Group: f.Group, Rejects: rejects, SessionTimeout: f.Session, CommitInterval: f.Commit,
		Disorder: cmp.Or(f.Delay, kafkajoin.InOrder), IdleAfter: f.Idle,
		Dir: kafkajoin.OnDisk(f.Dir, pebblestate.Open, nil), // with no directory the state is in memory
	}
}
