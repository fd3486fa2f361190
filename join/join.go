package join

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/streamjoin/streamjoin/state"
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
	settings
	rule    Rule[L, R, K, Out]
	op      operator[L, R, K, Out]
	fresh   func() state.Value
	oddKeys bool // K has values that cannot be looked up
}

// Options are a join's optional settings. The zero value, or nil, gives the defaults.
type Options struct {
	// Filter is watermark.Strict(0) if nil.
	Filter WatermarkFilter
	// MaxRows, if not 0, limits the rows held for one key. A row counts once for each of its spans,
	// and an event that might pass the limit gets the verdict Overflow. A fold holds no rows, and takes no limit.
	MaxRows int
	// MaxKeys, if not 0, limits the keys in a Runner, or in a store from NewStore. An event for
	// one more gets the verdict Overflow.
	MaxKeys int
	// FollowStream, for [window.Table] only, makes the join's watermark that of the left input alone, so that a table
	// that rarely changes does not hold the stream back. The price is that a left row no longer waits for the table:
	// it meets the versions that have arrived so far, and a replay may give it another.
	FollowStream bool
}

// settings are what the mechanisms need of a join, whatever its types.
type settings struct {
	Options
	window     Window
	shape      window.Shape
	grace, lag time.Duration
}

// New returns the join of a window and a rule, or an error that names the setting at fault.
// Interval takes no CoGroup or fold; AsOf takes only Inner, LeftOuter, Semi and Anti; Session's
// fold is MergingFold; Deadline needs Rule.Anchor.
func New[L, R any, K comparable, Out any](w Window, rule Rule[L, R, K, Out], opts *Options) (*Join[L, R, K, Out], error) {
	j := &Join[L, R, K, Out]{rule: rule, oddKeys: hasOddValues(reflect.TypeFor[K]())}
	if err := j.settle(w, opts); err != nil {
		return nil, err
	}
	if err := rule.check(&j.settings); err != nil {
		return nil, err
	}
	j.op = rule.build(j)
	j.fresh = j.op.Fresh
	return j, nil
}

// Must returns j, and panics if err is not nil. It is for joins whose settings are constants.
func Must[L, R any, K comparable, Out any](j *Join[L, R, K, Out], err error) *Join[L, R, K, Out] {
	if err != nil {
		panic(err)
	}
	return j
}

func (s *settings) settle(w Window, opts *Options) error {
	if opts != nil {
		s.Options = *opts
	}
	if s.Filter == nil {
		s.Filter = watermark.Strict(0)
	}
	if isNil(w) || isNil(s.Filter) {
		return errors.New("join: the window or Options.Filter is nil")
	}
	if err := errors.Join(w.Validate(), s.Filter.Validate()); err != nil {
		return fmt.Errorf("join: %w", err)
	}
	s.window, s.shape, s.lag, s.grace = w, w.Shape(), w.Lag(), s.Filter.Grace()
	switch {
	case s.shape < window.Buckets || s.shape > window.Latest:
		return fmt.Errorf("join: the window's Shape is the unknown %v", s.shape)
	case s.lag < 0:
		return fmt.Errorf("join: the window's Lag is %v, and must not be negative", s.lag)
	case s.grace < 0:
		return fmt.Errorf("join: the filter's Grace is %v, and must not be negative", s.grace)
	case s.MaxRows < 0:
		return fmt.Errorf("join: Options.MaxRows is %d, and must not be negative", s.MaxRows)
	case s.MaxKeys < 0:
		return fmt.Errorf("join: Options.MaxKeys is %d, and must not be negative", s.MaxKeys)
	}
	return nil
}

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
	return Info{Window: j.window, Rule: j.rule.name, Options: j.Options, Types: describeTypes(j.rule.stores)}
}

// CheckTypes returns an error that names any part of the rows, or of a fold's accumulator, that would
// not come back whole from bytes. [Restore] calls it; so should a host whose store keeps bytes.
func (j *Join[L, R, K, Out]) CheckTypes() error { return checkTypes(j.rule.stores) }

// NewStore returns an empty memory store for j's state, for a [Host] of your own. It is a [state.Memory].
func (j *Join[L, R, K, Out]) NewStore() StateStore[K] {
	if j.op == nil { // j is not from New, which any Host will report
		return nil
	}
	store, _ := j.op.NewMemory(j.MaxKeys)
	return store
}
