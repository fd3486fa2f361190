package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/window"
)

// A Condition is what a Worker is doing. Those that are listed later are worse.
type Condition int

// The conditions.
const (
	Working   Condition = iota // it is joining, has nothing to read, or stands by with no partition
	Held                       // results wait for an input's partition that gives no records
	Restoring                  // it is loading a partition's state
	Starting                   // it is not a member of the group yet, or has been dropped from it
	Stalled                    // a partition keeps failing, or is stuck in one step
	CutOff                     // the brokers do not answer
	Stopped                    // Run has not been called, or has returned
)

// String returns the condition's name in lower case.
func (c Condition) String() string {
	names := [...]string{"working", "held", "restoring", "starting", "stalled", "cut off", "stopped"}
	if c < 0 || int(c) >= len(names) {
		return fmt.Sprintf("Condition(%d)", int(c))
	}
	return names[c]
}

// Health is a Worker's condition, which is that of its worst partition, and the reason for it.
type Health struct {
	Condition Condition
	Reason    string // for people to read; it names the partition, the topic and the cure if there are any
}

// Ready reports whether a readiness probe should pass. A Worker that is Held is ready, as another would do no better.
func (h Health) Ready() bool { return h.Condition <= Held }

// String returns the condition and its reason.
func (h Health) String() string { return h.Condition.String() + ": " + h.Reason }

// Health says whether the Worker is working, and if not, why. Any goroutine may call it, and it never waits for Kafka.
func (w *Worker) Health() Health {
	w.board.mu.Lock()
	defer w.board.mu.Unlock()
	return slices.MaxFunc(w.findings(), func(a, b finding) int { return int(a.Condition - b.Condition) }).Health
}

// A finding is one thing that bears on a Worker's health.
type finding struct {
	Health
	topic string // the input that is at fault, if any
}

func found(c Condition, topic, format string, args ...any) finding {
	return finding{Health{c, fmt.Sprintf(format, args...)}, topic}
}

// usualPatience is how long something may stand still before it counts as held or stalled.
const usualPatience = 20 * time.Second

// findings returns at least one finding. The caller holds the board's lock.
func (w *Worker) findings() []finding {
	b := &w.board
	switch silence := time.Since(b.contact); {
	case b.stopped != nil:
		return []finding{found(Stopped, "", "%v", b.stopped)}
	case silence > min(max(w.config.SessionTimeout, 3*watchInterval), usualPatience):
		return []finding{found(CutOff, "", "no broker has answered for %v: %v", silence.Round(time.Second), b.silence)}
	case b.outside != nil:
		return []finding{found(Starting, "", "%v", b.outside)}
	}
	all := []finding{found(Working, "", "it owns %d partitions", len(b.partitions))}
	for _, p := range b.sorted() {
		switch still := time.Since(p.alive); {
		case p.failure != nil:
			all = append(all, found(Stalled, "", "%v", p.failure))
		case still > w.patience:
			all = append(all, found(Stalled, "", "partition %d has waited %v for a broker, its disk or one of your "+
				"functions", p.Partition, still.Round(time.Second)))
		case p.Restoring:
			all = append(all, found(Restoring, "", "partition %d has %d offsets of the changelog to go",
				p.Partition, p.RestoreLag))
		default:
			all = append(all, w.holdUps(p)...)
		}
	}
	return all
}

// holdUps returns the partitions that a task has waited for too long.
func (w *Worker) holdUps(p *posting) (all []finding) {
	for i, in := range p.Inputs {
		if still := time.Since(p.moved[i]); still >= w.patience && in.Lag > 0 && p.waiting && !in.Paused {
			all = append(all, found(Held, in.Topic, "partition %d of the topic %q has had records that cannot be read "+
				"for %v: look for a producer's open transaction, or a partition with no leader",
				in.Partition, in.Topic, still.Round(time.Second)))
		}
	}
	paused := slices.IndexFunc(p.Inputs, func(in InputStats) bool { return in.Paused })
	for i, s := range p.Stages {
		still, cure := time.Since(p.raised[i]), "send it heartbeats, or set Config.IdleAfter"
		own := slices.IndexFunc(p.Inputs, func(in InputStats) bool {
			return in.Topic == s.HeldBy && in.Partition == s.HeldByPartition
		})
		if own >= 0 {
			still = time.Since(p.moved[own])
		} else {
			cure += fmt.Sprintf(", or if it has a lag, see to task %d", s.HeldByPartition%w.groupPartitions.Load())
		}
		waits := paused >= 0 || s.Join.Timers > 0 && waitsForTime(w.plan.graph.Stages[i])
		if !waits || still < w.patience || s.HeldBy == "" || own >= 0 && p.Inputs[own].Lag > 0 {
			continue
		}
		what := "results wait"
		if paused >= 0 {
			what = fmt.Sprintf("the topic %q is paused, and results wait", p.Inputs[paused].Topic)
		}
		all = append(all, found(Held, s.HeldBy, "in the join %q, %s for partition %d of the topic %q, which has been "+
			"silent for %v: %s", s.Name, what, s.HeldByPartition, s.HeldBy, still.Round(time.Second), cure))
	}
	return all
}

// waitsForTime reports whether a key can give a result when the watermark moves, and not only when a partner comes.
func waitsForTime(s *stage.Stage) bool {
	rule, shape := infoOf(s).Rule, infoOf(s).Window.Shape()
	return !s.Lookup && (rule != "inner" && rule != "semi" || shape != window.Relative && shape != window.Buckets)
}

// repeatAfter is how long the log stays quiet about a cause that lasts.
const repeatAfter = 10 * time.Minute

// report logs what is wrong with the Worker until ctx ends. Partitions that share a cause share a line.
func (w *Worker) report(ctx context.Context) {
	type cause struct {
		condition Condition
		topic     string
	}
	logged, troubled := map[cause]time.Time{}, false
	for sleep(ctx, min(watchInterval, w.patience)) {
		var all []finding
		w.board.update(func(*board) { all = w.findings() })
		for _, f := range all {
			c := cause{f.Condition, f.topic}
			if slices.Contains([]Condition{Held, Stalled, CutOff}, c.condition) && time.Since(logged[c]) > repeatAfter {
				logged[c], troubled = time.Now(), true
				w.logger.Warn("the worker is "+f.Condition.String(), "reason", f.Reason)
			}
		}
		if troubled && len(all) == 1 && all[0].Condition == Working {
			w.logger.Info("the worker is working again")
			delete(logged, cause{condition: CutOff}) // the next outage is news, unlike a sparse topic's next silence
			troubled = false
		}
	}
}

// retried counts and logs a failure that the Worker outlives. Of a run of failures it logs ever fewer.
func (w *Worker) retried(err error) {
	var n int
	w.board.update(func(b *board) {
		if time.Since(b.lastRetry) > time.Minute {
			b.retriesInARow = 0
		}
		b.totals.Retries++
		b.retriesInARow++
		b.totals.LastError, b.lastRetry, n = err, time.Now(), b.retriesInARow
	})
	if n&(n-1) == 0 {
		w.logger.Warn("retrying after a failure", "error", err, "failures", n)
	}
}

var (
	errNotRunning = errors.New("Run is not running")
	errNoAnswer   = errors.New("a request is still waiting")
	errJoining    = errors.New("it is joining the group")
)
