// Package service has what the example commands that run on Kafka share: a worker's flags and its metrics.
package service

import (
	"cmp"
	"errors"
	"flag"
	"strings"
	"time"

	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/state/pebblestate"
)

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

// Config returns the worker's settings.
func (f *Flags) Config(rejects string) kafkajoin.Config {
	return kafkajoin.Config{
		Brokers: f.Brokers, Group: f.Group, Rejects: rejects, SessionTimeout: f.Session, CommitInterval: f.Commit,
		Disorder: cmp.Or(f.Delay, kafkajoin.InOrder), IdleAfter: f.Idle,
		Dir: kafkajoin.OnDisk(f.Dir, pebblestate.Open, nil), // with no directory the state is in memory
	}
}
