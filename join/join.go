package join

import (
	"errors"
	"fmt"

	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// Window says which events of a key may meet.
type Window = window.Window

// WatermarkFilter says which events come too late or too early.
type WatermarkFilter = watermark.Filter

// TimerScheduler takes the timers that close a key's spans.
type TimerScheduler[K comparable] = watermark.Scheduler[K]

// StateStore holds each key's state.
type StateStore[K comparable] = state.Store[K]

// A Join joins left events L with right events R of the same key K, into results Out. It is
// immutable, and has no goroutine, clock or I/O: any number of hosts may use it at once.
//
// Its fields Options, Filter, MaxRows and so on are a copy, for reading. To assign to them changes nothing.
type Join[L, R any, K comparable, Out any] struct {
	optionsCopy

	opts    Options // with the defaults filled in
	cfg     *operator.Config
	rule    Rule[L, R, K, Out]
	op      operator.Operator // nil unless the Join is from New
	values  *values
	types   []storedType // of the rows, or of a fold's accumulator
	keys    keyKind[K]
	monitor *Monitor // set by Watch
}

// optionsCopy gives a Join the fields that programs can read. The join itself never does.
type optionsCopy struct{ Options }

// Options are a join's optional settings. The zero value, or nil, gives the defaults.
type Options struct {
	// Name is what the join's state is stored under in a pipeline, and what logs and metrics call it. By default it
	// is made of the names of its inputs, such as "orders+payments".
	Name string
	// Filter says which events are late. It is watermark.Strict(0) if nil.
	Filter WatermarkFilter
	// MaxRows, if not 0, limits the rows held for one key. A row counts once for each of its spans,
	// and an event that might pass the limit gets the verdict Overflow. A fold holds no rows, and takes no limit.
	MaxRows int
	// MaxKeys, if not 0, limits the keys in a Runner, or in a store from NewStore. An event for
	// one more gets the verdict Overflow.
	MaxKeys int
	// FollowStream, for [window.Table] only, makes the join's watermark that of the left input alone, so that a table
	// that rarely changes does not hold the stream back. The price is that a left row no longer waits for the table:
	// it meets the versions that have arrived so far, and a replay may give it another. If a Tracker makes your
	// watermark, leave the table's partitions out of it.
	FollowStream bool
	// Codecs says how to store types that cannot be stored by their fields, such as protobuf messages, and which
	// stored fields have been dropped on purpose. Most joins need none.
	Codecs *codec.Set
}

// New returns the join of a window and a rule, or an error that names the setting at fault.
//
// Not every rule goes with every window. Interval takes no CoGroup or fold. The windows that pick one right row
// (AsOf, Last, First, Nearest and Table) take only Inner, LeftOuter, Semi and Anti. Session's fold is
// MergingFold, and Deadline needs Rule.Anchor.
func New[L, R any, K comparable, Out any](w Window, rule Rule[L, R, K, Out], opts *Options) (*Join[L, R, K, Out], error) {
	j := &Join[L, R, K, Out]{rule: rule}
	if opts != nil {
		j.opts = *opts
	}
	if j.opts.Filter == nil {
		j.opts.Filter = watermark.Strict(0)
	}
	if isNil(w) || isNil(j.opts.Filter) {
		return nil, errors.New("join: the window or Options.Filter is nil")
	}
	cfg, err := operator.NewConfig(w, j.opts.Filter, j.opts.MaxRows, j.opts.MaxKeys)
	if err != nil {
		return nil, fmt.Errorf("join: %w", err)
	}
	if j.opts.FollowStream && !cfg.Versioned {
		return nil, fmt.Errorf("join: Options.FollowStream is for window.Table, and under %T it would make right events late", w)
	}
	if err := rule.rule.check(cfg); err != nil {
		return nil, err
	}
	j.Options, j.cfg, j.keys = j.opts, cfg, keyKindOf[K](j.opts.Codecs)
	j.op = operator.New(cfg, &rule.rule.Rule, j.opts.Codecs)
	for _, t := range cfg.Types {
		j.types = append(j.types, storedType{t.Role, t.Err, t.Wire})
	}
	j.values = newValues(j.op)
	return j, nil
}

// Must returns j, and panics if err is not nil. It is for joins whose settings are constants.
func Must[L, R any, K comparable, Out any](j *Join[L, R, K, Out], err error) *Join[L, R, K, Out] {
	if err != nil {
		panic(err)
	}
	return j
}

// built reports whether j is from New.
func (j *Join[L, R, K, Out]) built() bool { return j != nil && j.op != nil }

// Info describes a join, for hosts and test kits.
type Info struct {
	Window Window
	// Rule is "inner", "left outer", "right outer", "full outer", "semi", "anti", "cogroup" or "fold".
	// State is read only by a join with the same Rule and the same Shape of window.
	Rule string
	// Options has its defaults filled in.
	Options Options
	// Types describes the types in the state, by role: "left row" and "right row", or "accumulator".
	// A join reads the whole of a state if it has every line that the state's writer had.
	Types map[string][]string
}

// Info returns what j was built from.
func (j *Join[L, R, K, Out]) Info() Info {
	if !j.built() {
		return Info{}
	}
	return Info{Window: j.cfg.Window, Rule: j.rule.rule.Kind.String(), Options: j.opts, Types: describeTypes(j.types)}
}

// Deletes reports whether a right row ends its key, by the rule's [Rule.Deletes]. It is false if the rule has none.
// A host can check with it that what its source calls a deletion has become one.
func (j *Join[L, R, K, Out]) Deletes(row R) bool {
	return j.built() && j.rule.rule.Deletes != nil && j.rule.rule.Deletes(operator.Row(&row))
}

// CheckTypes returns an error that names any part of the rows, or of a fold's accumulator, that would
// not come back whole from bytes. [Restore] calls it; so should a host whose store keeps bytes.
func (j *Join[L, R, K, Out]) CheckTypes() error { return checkTypes(j.types) }

// NewStore returns an empty memory store for j's state, for a [Host] of your own. It has the methods of a [state.Memory].
func (j *Join[L, R, K, Out]) NewStore() StateStore[K] {
	if !j.built() { // any Host will report that
		return nil
	}
	return &memoryStore[K]{state.NewMemory[K, operator.BareValue](j.opts.MaxKeys), j.values}
}
