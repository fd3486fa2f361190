package join

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"time"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/feed"
	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// Run joins two inputs to their ends, and yields the results. It tracks each input's watermark, reads from the one that
// is behind, and closes every span at the end. Channels are read as their events come, so one goroutine may feed them
// all. An input may be another join's [Results], and an input that is [Input.Shared] may feed both sides. To see the
// run's [Stats], use [Join.Watch]. For several outputs, or to outlive a crash, use the function [Run].
//
// An error is the last thing yielded: from the context, from an input, or for a rejected event that has no handler.
// Once the context is done, no more results come. An input that ends then has been shut down, and is not taken to be
// complete, so give the code that feeds the inputs this same context. Run leaves nothing running, and starts
// no goroutine but those of [iter.Pull]. It cannot interrupt an iterator that blocks.
//
// Under [Options.FollowStream] the table's channel is read whenever it has a version, before the stream, and is
// never waited for. The run ends with the stream. A table that is an iterator cannot be asked whether it has
// a version, so Run waits for it as for any other input. Under [window.Lookup] the same holds, but an iterator is read
// to its end before the stream, as a slice is.
func (j *Join[L, R, K, Out]) Run(ctx context.Context, left Input[K, L], right Input[K, R]) iter.Seq2[Out, error] {
	results := Results(j, left, right, func(at At[K], _ Out) (K, window.Time) { return at.Key, at.Time })
	return func(yield func(Out, error) bool) {
		err := yieldAll(ctx, stage.Of(results), func(row unsafe.Pointer) bool { return yield(*(*Out)(row), nil) })
		if err != nil {
			var none Out
			yield(none, err)
		}
	}
}

// yieldAll runs a pipeline with one output until yield returns false.
func yieldAll(ctx context.Context, results *stage.Input, yield func(row unsafe.Pointer) bool) (err error) {
	var loop *feed.Loop
	write := func(_ context.Context, result *stage.Event) error {
		if err := loop.Cancelled(); err != nil {
			return err
		}
		if loop.Publish != nil {
			loop.Publish()
		}
		if !yield(result.Row) {
			return errBreak
		}
		return nil
	}
	if loop, err = feed.NewLoop(ctx, []stage.Sink{{Input: results, Write: write}}); err != nil {
		return err
	}
	watch(loop)
	if err := loop.Run(); !errors.Is(err, errBreak) {
		return err
	}
	return nil
}

var errBreak = errors.New("join: the loop over Run has ended")

// Results returns the results of joining left and right with j, as an input of the next join or of an output. So a
// pipeline is a function from Inputs to Inputs, and the same one runs under [Join.Run], under [Run] and on Kafka.
// To give the results to several joins or outputs, call [Input.Shared] on them.
//
// stamp gives each result its key and time in the next join. The time is usually at.Time, and may be later.
// For an earlier one, state how much earlier with [Input.Earlier]. The input's watermark follows from j's, as
// closely as j's rule allows, so no result is late and the input takes no Disorder.
func Results[L, R any, K comparable, Out any, Next comparable](
	j *Join[L, R, K, Out], left Input[K, L], right Input[K, R], stamp func(At[K], Out) (Next, window.Time),
) (results Input[Next, Out]) {
	if stamp == nil {
		return results
	}
	spec := newSpec(j, stage.Of(left), stage.Of(right))
	spec.Open = func(s *stage.Stage) error {
		r := NewRunner(j, stampFor(s.Emit, stamp))
		s.Join, s.Runner = &r.core.engine, r
		return r.core.engine.Err()
	}
	stage.Set(&results, &stage.Input{
		Kind: stage.Results, Spec: spec, KeyType: reflect.TypeFor[Next](), RowType: reflect.TypeFor[Out](),
	})
	return results
}

// stampFor returns the emit function that stamps each result, and gives it to next.
func stampFor[K, Next comparable, T any](
	next func(context.Context, *stage.Event) error, stamp func(At[K], T) (Next, window.Time),
) func(context.Context, At[K], T) error {
	key, row := new(Next), new(T) // a graph has no cycles, so these are free again before the next result
	result := &stage.Event{Key: unsafe.Pointer(key), Row: unsafe.Pointer(row)}
	return func(ctx context.Context, at At[K], out T) error {
		*key, result.Time = stamp(at, out)
		*row, result.Made, result.Span = out, at.Time, at.Span
		return next(ctx, result)
	}
}

// A definition is a *Join of any types.
type definition interface {
	Info() Info
	watcher() *Monitor
}

func (j *Join[L, R, K, Out]) watcher() *Monitor { return j.monitor }

func newSpec(j definition, left, right *stage.Input) *stage.Spec {
	info := j.Info()
	spec := &stage.Spec{
		Inputs: [2]*stage.Input{left, right}, Definition: j, Given: info.Options.Name,
		FollowsLeft: info.Options.FollowStream, Codecs: info.Options.Codecs,
		Stores: [2]bool{info.Types["left row"] != nil, info.Types["right row"] != nil},
	}
	if info.Window == nil { // Open reports that
		return spec
	}
	spec.Filters = reflect.TypeOf(info.Options.Filter) != reflect.TypeOf(watermark.Strict(0))
	spec.Strict = spec.Filters || info.Options.MaxRows > 0 || info.Options.MaxKeys > 0
	if table, ok := info.Window.(interface{ Retention() time.Duration }); ok && info.Window.Shape() == window.Versions {
		spec.Table, spec.Forgets = true, table.Retention() != window.Forever
	}
	if info.Window.Shape() == window.Current {
		spec.Table, spec.Lookup = true, true
	}
	return spec
}
