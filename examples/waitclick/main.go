// Waitclick joins a log of hits with a log of their shows and clicks, and writes one JSON line for each hit
// that was shown within the wait. With no flags it joins a built-in sample.
//
//	waitclick -hits FILE -actions FILE [-wait 10s] [-delay 10s] [-out FILE] [-rejected FILE] [-state DIR]
//
// README.md is its manual. As an example, read package clickjoin for the join, job.go for the loop that
// drives it, and checkpoint.go for how each row is written exactly once across crashes.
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
)

// The exit statuses.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// stdio is the standard streams, which tests replace.
type stdio struct {
	in       io.Reader
	out, err io.Writer
}

func main() {
	os.Exit(run(context.Background(), os.Args[1:], stdio{os.Stdin, os.Stdout, os.Stderr}))
}

func run(ctx context.Context, args []string, std stdio) int {
	cfg, err := parseFlags(args, std.out)
	if errors.Is(err, flag.ErrHelp) {
		return exitOK
	} else if err != nil {
		fmt.Fprintf(std.err, "waitclick: %v\nRun waitclick -help for the flags.\n", err)
		return exitUsage
	}
	j := &job{config: cfg, std: std}
	err = j.open(ctx)
	if err == nil {
		// Signals are caught only from here on. Before, there is nothing to commit, so one may simply end the process.
		interrupt, release := onSignal(ctx)
		defer release()
		err = j.run(interrupt)
	}
	err = errors.Join(err, j.close())
	if err == nil {
		return exitOK
	}
	fmt.Fprintln(std.err, "waitclick:", err)
	if errors.Is(err, errInterrupted) {
		return exitInterrupted
	}
	return exitFailed
}

// onSignal returns a context that Ctrl-C or SIGTERM ends. A further signal ends the process, but only
// a second later: the timeout command sends its own twice, and that must not cut the commit short.
func onSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	return ctx, cancel
}
