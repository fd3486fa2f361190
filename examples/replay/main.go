// Replay plays scenarios through a join, and prints a line of JSON for each. A scenario is a window,
// a rule, and a list of events and watermarks; README.md has the format.
//
// Usage:
//
//	replay [FILE...]
//
// With no file, or the file -, it reads standard input.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
)

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: replay [FILE...]")
		fmt.Fprintln(os.Stderr, "Plays JSON scenarios from the files, or from standard input, through a join.")
	}
	flag.Parse()
	if err := run(context.Background(), flag.Args(), os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, files []string, stdin io.Reader, stdout io.Writer) error {
	if len(files) == 0 {
		files = []string{"-"}
	}
	enc := json.NewEncoder(stdout)
	enc.SetEscapeHTML(false)
	for _, name := range files {
		var data []byte
		var err error
		if name == "-" {
			name = "stdin"
			data, err = io.ReadAll(stdin)
		} else {
			data, err = os.ReadFile(name)
		}
		if err != nil {
			return err
		}
		for sc, err := range scenarios(name, data) {
			if err != nil {
				return err
			}
			out, err := play(ctx, sc)
			if err != nil {
				return fmt.Errorf("%s: scenario %q: %w", name, sc.name, err)
			}
			if err := enc.Encode(out); err != nil {
				return err
			}
		}
	}
	return nil
}
