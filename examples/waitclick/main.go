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
	"io"
	"os"

	"github.com/streamjoin/streamjoin/examples/internal/cli"
)

// exitInterrupted is the exit status after Ctrl-C or SIGTERM.
const exitInterrupted = 130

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
	if err != nil {
		return cli.Status("waitclick", cli.UsageError{Err: err}, std.err)
	}
	j := &job{config: cfg, std: std}
	err = j.open(ctx)
	if err == nil {
		// Signals are caught only from here on. Before, there is nothing to commit, so one may simply end the process.
		interrupt, release := cli.OnSignal(ctx)
		defer release()
		err = j.run(interrupt)
	}
	status := cli.Status("waitclick", errors.Join(err, j.close()), std.err)
	if errors.Is(err, errInterrupted) {
		return exitInterrupted
	}
	return status
}
