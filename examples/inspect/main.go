// Command inspect shows and verifies a checkpoint, without the program that wrote it and without changing it.
//
//	inspect [-json] [-top n] [-key key] FILE|DIRECTORY
//	inspect [-json] [-top n] [-key key] -proxy ADDRESS //path/to/table
//
// It exits with 1 if the checkpoint is damaged or cannot be read, and with 2 if the arguments are wrong.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"

	"go.ytsaurus.tech/yt/go/ypath"

	"github.com/streamjoin/streamjoin/examples/internal/ytclient"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/state/ytstate"
)

type options struct {
	path, proxy string
	discovery   bool
	json        bool
	top         int
	key         *string // nil unless one key is asked for
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	opts, err := parse(args, stderr)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	}
	if err := inspect(ctx, opts, stdout, stderr); err != nil {
		fmt.Fprintln(stderr, "inspect:", printable(err.Error()))
		return 1
	}
	return 0
}

func parse(args []string, stderr io.Writer) (opts options, err error) {
	flags := flag.NewFlagSet("inspect", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Usage = func() {
		fmt.Fprintln(stderr, "usage: inspect [flags] PATH")
		fmt.Fprintln(stderr, "PATH is a bolt file, a Pebble directory or, with -proxy, a YTsaurus table.")
		flags.PrintDefaults()
	}
	flags.BoolVar(&opts.json, "json", false, "print JSON")
	flags.IntVar(&opts.top, "top", 10, "list the `n` largest keys of each join")
	flags.StringVar(&opts.proxy, "proxy", "", "the `address` of a YTsaurus cluster's HTTP proxy")
	flags.BoolVar(&opts.discovery, "discovery", true, "use proxy discovery: talk to the proxies that -proxy lists")
	const keyUsage = "print what this `key` holds; write it as the list of keys does, or a string without its quotes"
	flags.Func("key", keyUsage, func(key string) error {
		opts.key = &key
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	switch {
	case flags.NArg() != 1:
		err = fmt.Errorf("give one path, after the flags, not %d", flags.NArg())
	case opts.top < 0:
		err = fmt.Errorf("-top is %d, and must not be negative", opts.top)
	default:
		opts.path = flags.Arg(0)
		return opts, nil
	}
	fmt.Fprintln(stderr, "inspect:", err)
	flags.Usage()
	return opts, err
}

func inspect(ctx context.Context, opts options, stdout, stderr io.Writer) error {
	backend, done, err := open(ctx, opts)
	if err != nil {
		return err
	}
	defer done()

	v := newVerifier(opts, newProgress(stderr))
	report, err := v.read(ctx, backend)
	if err != nil {
		return err
	}
	if opts.json {
		err = report.writeJSON(stdout)
	} else {
		err = report.writeText(stdout, opts.key)
	}
	if err == nil && len(report.Damage) > 0 {
		return fmt.Errorf("the checkpoint is damaged: %s", report.Damage[0])
	}
	return err
}

// within returns the checkpoint in a state directory of examples/waitclick, or else the path itself.
func within(path string) string {
	for _, name := range []string{"pebble", "checkpoint.db"} {
		if _, err := os.Stat(filepath.Join(path, name)); err == nil {
			return filepath.Join(path, name)
		}
	}
	return path
}

// open opens a backend so that nothing can be written to it.
func open(ctx context.Context, opts options) (_ state.Backend, done func(), _ error) {
	if opts.proxy != "" {
		client, err := ytclient.New(opts.proxy, opts.discovery)
		if err != nil {
			return nil, nil, err
		}
		table, err := ytstate.OpenReadOnly(ctx, client, ypath.Path(opts.path))
		if err != nil {
			client.Stop()
			return nil, nil, err
		}
		return table, client.Stop, nil
	}
	path := within(opts.path)
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	var backend interface {
		state.Backend
		io.Closer
	}
	if info.IsDir() {
		backend, err = pebblestate.Open(path, &pebblestate.Options{ReadOnly: true})
	} else {
		backend, err = boltstate.OpenReadOnly(path)
	}
	return backend, func() { _ = backend.Close() }, err // nothing was written, so closing cannot lose anything
}
