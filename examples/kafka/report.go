package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/join/kafkajoin"
)

// runAndWatch runs the worker, and shows its Stats to look at each interval.
func runAndWatch(ctx context.Context, worker *kafkajoin.Worker, interval time.Duration,
	look func(kafkajoin.Stats),
) error {
	done := make(chan error, 1)
	go func() { done <- worker.Run(ctx) }()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
			look(worker.Stats())
		}
	}
}

// A reporter tells the operator which partitions the worker owns. The worker's own log says the rest.
type reporter struct {
	to    io.Writer
	owned []int32
}

func (r *reporter) report(s kafkajoin.Stats) {
	var owned []int32
	for _, p := range s.Partitions {
		owned = append(owned, p.Partition)
	}
	if !slices.Equal(owned, r.owned) {
		fmt.Fprintf(r.to, "partitions: %v\n", owned)
	}
	r.owned = owned
}

// summarize writes what this process has committed.
func summarize(w io.Writer, s kafkajoin.Stats) {
	side := func(name string, c kafkajoin.Counts) {
		fmt.Fprintf(w, "%-8s %d records, %d accepted, %d late, %d outside, %d future, %d undecodable\n",
			name, records(c), c.Accepted, c.Late, c.Outside, c.Future, c.Undecodable)
	}
	side("hits:", s.Left)
	side("actions:", s.Right)
	fmt.Fprintf(w, "results: %d records\n", s.Results)
}

func records(c kafkajoin.Counts) int64 {
	return c.Accepted + c.Late + c.Future + c.Outside + c.Overflow + c.Undecodable + c.Skipped
}
