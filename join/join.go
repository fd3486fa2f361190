package join

import (
	"github.com/streamjoin/streamjoin/internal/engine"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/table"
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
type Join[L, R any, K comparable, Out any] struct {
	def     *engine.Definition // nil unless the Join is from New
	bind    func(*output[K, Out]) operator.Emit
	opts    Options  // with the defaults filled in
	monitor *Monitor // set by Watch
}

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
	// FollowStream, for [window.Table], makes the join's watermark that of the left input alone, so that a table
	// that rarely changes does not hold the stream back. The price is that a left row no longer waits for the table:
	// it meets the versions that have arrived so far, and a replay may give it another. If a Tracker makes your
	// watermark, leave the table's partitions out of it. Under [window.Lookup] it is always set.
	FollowStream bool
	// Codecs says how to store types that cannot be stored by their fields, such as protobuf messages, and which
	// stored fields have been dropped on purpose. Most joins need none.
	Codecs *codec.Set
}

// New returns the join of a window and a rule, or an error that names the setting at fault.
//
// Not every rule goes with every window. Only Interval takes Aggregate, and it takes no CoGroup or fold. The windows
// that pick one right row (AsOf, Last, First, Nearest, Lookup and Table) take only Inner, LeftOuter, Semi and Anti.
// Session's fold is MergingFold, and Deadline needs Rule.Anchor. A Table needs a History if the rule has Deletes.
func New[L, R any, K comparable, Out any](
	w Window, rule Rule[L, R, K, Out], opts *Options,
) (*Join[L, R, K, Out], error) {
	def, filled, err := define(w, rule.rule, opts)
	if err != nil {
		return nil, err
	}
	return &Join[L, R, K, Out]{def: def, bind: rule.bind, opts: filled}, nil
}

func define(w Window, rule *engine.Rule, opts *Options) (def *engine.Definition, filled Options, err error) {
	if opts != nil {
		filled = *opts
	}
	if filled.Filter == nil {
		filled.Filter = watermark.Strict(0)
	}
	def, err = engine.Define(w, rule, engine.Settings{
		Filter: filled.Filter, MaxRows: filled.MaxRows, MaxKeys: filled.MaxKeys, FollowStream: filled.FollowStream,
		Codecs: filled.Codecs,
	})
	filled.FollowStream = err == nil && def.Settings.FollowStream
	return def, filled, err
}

// Must returns j, and panics if err is not nil. It is for joins whose settings are constants.
func Must[L, R any, K comparable, Out any](j *Join[L, R, K, Out], err error) *Join[L, R, K, Out] {
	if err != nil {
		panic(err)
	}
	return j
}

// built reports whether j is from New.
func (j *Join[L, R, K, Out]) built() bool { return j != nil && j.def != nil }

// Info describes a join, for hosts and test kits.
type Info struct {
	Window Window
	// Rule is "inner", "left outer", "right outer", "full outer", "semi", "anti", "cogroup", "fold" or
	// "aggregate". State is read only by a join with the same Rule and the same Shape of window.
	Rule string
	// Options has its defaults filled in.
	Options Options
	// Types describes the types in the state, by role: "left row" and "right row", or "accumulator". A Lookup
	// has no "left row". A join reads the whole of a state if it has every line that the state's writer had.
	Types map[string][]string
}

// Info returns what j was built from.
func (j *Join[L, R, K, Out]) Info() Info {
	if !j.built() {
		return Info{}
	}
	return Info{j.def.Config.Window, j.def.Rule.Kind.String(), j.opts, engine.DescribeTypes(j.def.Config.Types)}
}

// Deletes reports whether a right row ends its key, by the rule's [Rule.Deletes]. It is false if the rule has none.
// A host can check with it that what its source calls a deletion has become one.
func (j *Join[L, R, K, Out]) Deletes(row R) bool {
	return j.built() && j.def.Rule.Deletes != nil && j.def.Rule.Deletes(operator.Row(&row))
}

// CheckTypes returns an error that names any part of the rows, or of a fold's accumulator, that would
// not come back whole from bytes. [Restore] calls it; so should a host whose store keeps bytes.
func (j *Join[L, R, K, Out]) CheckTypes() error {
	if !j.built() {
		return nil
	}
	return engine.CheckTypes(j.def.Config.Types...)
}

// NewStore returns an empty memory store for j's state, for a [Host] of your own. It has the methods of a
// [state.Memory].
func (j *Join[L, R, K, Out]) NewStore() StateStore[K] {
	if !j.built() { // any Host will report that
		return nil
	}
	return &memoryStore[K]{state.NewMemory[K, operator.BareValue](j.opts.MaxKeys), j.def}
}

// Sharder returns the function that says which of n Runners a key belongs to, from 0 to n - 1. Its answers are the same
// in every process and every release, so [Shards] can send each stored key to its Runner. Any goroutine may call it.
// Sharder fails for a type of key that [Restore] would refuse.
func (j *Join[L, R, K, Out]) Sharder(n int) (func(K) int, error) {
	var keys engine.Keys
	if j.built() {
		keys = j.def.Keys
	} else {
		keys = engine.NewKeys(table.KeysOf[K](), nil)
	}
	shardOf, err := keys.Sharder(n)
	if err != nil {
		return nil, err
	}
	return func(key K) int { return shardOf(engine.Key(&key)) }, nil
}
