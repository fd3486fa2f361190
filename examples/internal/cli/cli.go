// Package cli has what the example commands that run as jobs share: flags, signals and exit statuses.
package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// The exit statuses.
const (
	ExitOK     = 0
	ExitFailed = 1
	ExitUsage  = 2
)

// Main calls run with the context of [OnSignal], and exits with its status.
func Main(run func(ctx context.Context, args []string, stdout, stderr io.Writer) int) {
	ctx, _ := OnSignal(context.Background())
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// OnSignal returns a context that Ctrl-C or SIGTERM ends. A further signal ends the process, but only
// a second later: the timeout command sends its own twice, and that must not cut the last commit short.
func OnSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	return ctx, cancel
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
		err = fmt.Errorf("unexpected argument %q: put its flag in front of it", fs.Arg(0))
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
	case "wait", "session", "commit", "checkpoint":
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
