package flowsim

import (
	"fmt"
	"slices"
	"strings"

	"go.ytsaurus.tech/yt/go/schema"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
)

// The worker's limits.
const (
	LastSecond = 4_102_434_000 // the latest time of an input; an output must be earlier
	MaxCell    = 16 << 20      // the bytes of a cell, of a key's internal state, and of a whole output message
	Attempts   = 30            // at a batch, before the job fails

	defaultRows   = 1000    // the messages of a batch, and its timers
	maxNewTimers  = 100_000 // in one batch, whose transaction has a row for each
	maxBatchBytes = 10 << 20
	maxTimers     = 250_000 // pending in a partition
	maxTimerBytes = 100 << 20
	metaSize      = 200 // what a message or a timer takes beyond its row
)

// A Spec is a computation's entry in a pipeline's spec, as far as the simulation reads it.
type Spec struct {
	GroupBy        []schema.Column        `yson:"group_by_schema"`
	Inputs         []string               `yson:"input_stream_ids"`
	Outputs        []string               `yson:"output_stream_ids"`
	TimerStreams   map[string]TimerStream `yson:"timer_streams"`
	Parameters     flow.Parameters        `yson:"parameters"`
	Managers       map[string]Manager     `yson:"external_state_managers"`
	Dependencies   map[string][]string    `yson:"streams_dependency"`
	SelfDependency bool                   `yson:"allow_timer_self_dependency"`
}

// A TimerStream says which inputs' watermarks make its timers due. If it names none, all do.
type TimerStream struct {
	Streams []string `yson:"streams"`
}

// A DynamicSpec is a computation's entry in a pipeline's dynamic spec, as far as the simulation reads it.
type DynamicSpec struct {
	Parameters flow.Parameters `yson:"parameters"`
	MaxRows    int             `yson:"max_rows_per_batch"` // 1000 if not set
}

// A Manager says which table holds an external state.
type Manager struct {
	Parameters struct {
		Path string `yson:"path"`
	} `yson:"parameters"`
}

// A Config describes a job.
type Config struct {
	Spec       Spec
	Dynamic    DynamicSpec
	Streams    []flow.Stream
	Tables     map[string][]schema.Column // by path
	Partitions int                        // 1 if not set
	Faults     Faults
}

// Faults say which of a real worker's liberties the simulation takes. The zero value takes none: batches are
// as long as they can be but end where a watermark moves, and timers come as soon as they are due.
type Faults struct {
	Seed     uint64
	Borders  bool // batches end anywhere
	Lag      bool // a batch may run on past a move of the watermark, and see the old one
	Discards bool // a batch's answer is thrown away, and its input comes again within other borders
	Delays   bool // due timers wait for later batches
	Repeats  bool // a timer fires again, and equal ones are not always merged
}

// stateSchemas returns the schema of each external state: its table's columns after those of the key.
func (c Config) stateSchemas() (map[string]flow.Schema, error) {
	schemas := map[string]flow.Schema{}
	for name, m := range c.Spec.Managers {
		columns, n := c.Tables[m.Parameters.Path], len(c.Spec.GroupBy)
		switch {
		case !strings.HasPrefix(name, "/"):
			return nil, fmt.Errorf("flowsim: the name of external state %q does not start with /", name)
		case len(columns) <= n:
			return nil, fmt.Errorf("flowsim: table %q is missing, or has no column beyond the key", m.Parameters.Path)
		case !slices.EqualFunc(columns[:n], c.Spec.GroupBy, func(a, b schema.Column) bool {
			return a.Name == b.Name && a.Type == b.Type && a.Expression == b.Expression
		}):
			return nil, fmt.Errorf("flowsim: table %q does not start with the columns of group_by_schema",
				m.Parameters.Path)
		}
		schemas[name] = flow.NewSchema(schema.Schema{Columns: columns[n:]})
	}
	return schemas, nil
}

// depends reports whether something of a stream may have a parent of another.
func (s Spec) depends(stream, parent string) bool {
	if parents, ok := s.Dependencies[stream]; ok {
		return slices.Contains(parents, parent) && (stream != parent || s.SelfDependency)
	}
	_, isTimer := s.TimerStreams[stream]
	return !isTimer || slices.Contains(s.Inputs, parent)
}
