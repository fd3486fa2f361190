// Minimal is the shortest whole program that runs the wait-click join. It prints a line for each hit of the sample
// that was shown. The command waitclick adds files, checkpoints and a report.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
	"github.com/streamjoin/streamjoin/examples/waitclick/sample"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

func main() {
	hits, actions := input(sample.Hits, clickjoin.Hit.Stamp), input(sample.Actions, clickjoin.Action.Stamp)
	for result, err := range join.Must(clickjoin.New(10*time.Second)).Run(context.Background(), hits, actions) {
		if err == nil {
			err = json.NewEncoder(os.Stdout).Encode(result)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}

// input returns the rows of a log in JSON Lines, in which a row may be up to ten seconds behind an earlier one.
func input[T any](lines string, stamp func(T) (clickjoin.Key, window.Time)) join.Input[clickjoin.Key, T] {
	var rows []T
	if err := json.Unmarshal([]byte("["+strings.ReplaceAll(lines, "}\n{", "},{")+"]"), &rows); err != nil {
		log.Fatal(err)
	}
	return join.Slice(rows, stamp).Disorder(10 * time.Second).OnRejected(func(row T, verdict join.Verdict) error {
		_, err := fmt.Fprintf(os.Stderr, "%v: %+v\n", verdict, row)
		return err
	})
}
