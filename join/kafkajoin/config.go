package kafkajoin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/stage"
)

// Config holds a Worker's settings. Brokers and Group are required, and the zero value of the rest is a default.
type Config struct {
	// Brokers are the addresses of some brokers, as host:port. Leave it empty if Client has kgo.SeedBrokers.
	Brokers []string
	// Client is passed to every franz-go client that the Worker makes: TLS, SASL, hooks, a logger, compression.
	// The Worker itself sets what is consumed, the isolation level, the balancer and the transactional ids.
	Client []kgo.Opt
	// Logger is told of partitions that come and go, of restores and retries, and of whatever holds results back.
	// The default is [slog.Default].
	Logger *slog.Logger

	// Group names the consumer group, and so the pipeline: Workers with the same Group share its work and its state.
	Group string
	// Changelog names the topic that holds the state. The default is Group + "-changelog". It is created if it
	// is missing, with as many replicas as the inputs have.
	Changelog string
	// Dir, if set, keeps the state on disk, so that it may outgrow memory, and a restart reads only the part of
	// the changelog that the directory lacks. Get one from [OnDisk].
	Dir Directory
	// CommitInterval is how long a task collects work for one transaction. A result takes about so long to become
	// visible, and as long again for each join on its way. The default is a second.
	CommitInterval time.Duration
	// SessionTimeout is how long the group waits for a silent Worker before others take its partitions.
	// The default is 10 seconds. Brokers refuse less than 6 unless they are set up otherwise.
	SessionTimeout time.Duration

	// Tasks is the number of parts into which the group's work and state are split, and so the most cores that it
	// can use. It is fixed when the group is made. The default is the inputs' largest number of partitions, or if that
	// is over 16, a divisor of it.
	Tasks int
	// Partitioned is your word that the producers send the events of one key to the same partition number of topics
	// that have equally many. A join of two topics then forwards nothing, and has a watermark for each partition
	// number. Without it, keys may lie anywhere. A group that was made with it keeps it.
	Partitioned bool

	// Disorder is how far an event may be behind an earlier one in the same partition of the same topic, or [InOrder].
	// That partition's watermark is its latest time minus Disorder. It is required, unless each stream has its own from
	// [join.Input.Disorder].
	Disorder time.Duration
	// MaxAhead is how far past this machine's clock an event may be. A later one gets the verdict Future.
	// The default is 10 minutes.
	MaxAhead time.Duration
	// MaxHeld is how many bytes of records the Worker reads ahead of a silent partition. The joins have to hold those,
	// so it then pauses the partitions that are ahead. The default is 256 MiB in memory, and no limit with a Dir.
	MaxHeld int64
	// IdleAfter, if not 0, stops the watermark from waiting for a topic's partition that has been read to its end and
	// has stayed silent for so long. What that partition later gives for times that have passed by then is late.
	IdleAfter time.Duration
	// FollowClock lets spans close by the wall clock, less IdleAfter and Disorder, while all partitions are
	// idle. It needs IdleAfter, and is only for events that are stamped by the clock as they happen.
	FollowClock bool

	// Rejects names the topic for records that do not decode or that the join does not accept, and for results that
	// are too large. Each keeps its key, value and headers, and gains headers that say where it is from and why.
	Rejects string
	// OnReject is called for each such record. If it returns an error the run stops. It is outside the transaction,
	// so it may see a record again after a failure. With neither it nor Rejects, the first such record stops the run.
	OnReject func(context.Context, *Reject) error
	// SkipPlacementCheck is Partitioned without the sampled test that the topics put a key in the same partition.
	// Set it if they differ on purpose, as when a table is copied to every partition.
	SkipPlacementCheck bool
}

// InOrder is the disorder of a topic whose partitions are each in order of time. That takes a single producer for each:
// two whose clocks agree still overtake each other.
const InOrder = stage.InOrder

// settle checks the settings and fills in the defaults.
func (c *Config) settle() error {
	for _, d := range []struct {
		name  string
		value time.Duration
	}{
		{"CommitInterval", c.CommitInterval}, {"SessionTimeout", c.SessionTimeout}, {"Disorder", c.Disorder},
		{"MaxAhead", c.MaxAhead}, {"IdleAfter", c.IdleAfter},
	} {
		if d.value < 0 && (d.name != "Disorder" || d.value != InOrder) {
			return fmt.Errorf("the setting Config.%s is %v, and must not be negative", d.name, d.value)
		}
	}
	switch {
	case c.Group == "":
		return errors.New("Config.Group is empty")
	case len(c.Brokers) == 0 && len(c.Client) == 0 || slices.Contains(c.Brokers, ""):
		return errors.New("Config.Brokers is empty, or holds an empty address")
	case slices.Contains(c.Client, nil):
		return errors.New("Config.Client holds a nil option")
	case c.Tasks < 0 || c.Tasks > 1000 || c.MaxHeld < 0:
		return errors.New("Config.Tasks or Config.MaxHeld is negative, or there are over 1,000 tasks")
	case c.FollowClock && c.IdleAfter == 0:
		return errors.New("Config.FollowClock needs IdleAfter")
	case c.CommitInterval > maxCommitInterval:
		return fmt.Errorf("Config.CommitInterval is %v, and must be at most %v, as brokers abort longer transactions",
			c.CommitInterval, maxCommitInterval)
	case c.Dir.path != "" && c.Dir.open == nil:
		return errors.New("Config.Dir has a nil function to open it")
	}
	c.Brokers, c.Client = slices.Clone(c.Brokers), slices.Clone(c.Client)
	c.Changelog = cmp.Or(c.Changelog, c.Group+"-changelog")
	c.CommitInterval = cmp.Or(c.CommitInterval, time.Second)
	c.SessionTimeout = cmp.Or(c.SessionTimeout, 10*time.Second)
	c.MaxAhead = cmp.Or(c.MaxAhead, 10*time.Minute)
	if c.Dir.path != "" {
		c.MaxHeld = cmp.Or(c.MaxHeld, math.MaxInt64)
	}
	c.MaxHeld = cmp.Or(c.MaxHeld, 256<<20)
	return nil
}

// maxCommitInterval leaves room below the 15 minutes that brokers allow a transaction by default.
const maxCommitInterval = 10 * time.Minute
