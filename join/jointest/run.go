package jointest

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/google/go-cmp/cmp"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
)

// A result is what a join emitted. Its fields are exported for go-cmp to print.
type result[K comparable, Out any] struct {
	At  join.At[K]
	Out Out
}

// A run is a Runner, and all that it has given.
type run[L, R any, K comparable, Out any] struct {
	join         *join.Join[L, R, K, Out]
	runner       *join.Runner[L, R, K, Out]
	backend      memback.Backend
	checkpointer *join.Checkpointer[int]
	results      []result[K, Out]
}

func newRun[L, R any, K comparable, Out any](j *join.Join[L, R, K, Out]) *run[L, R, K, Out] {
	r := &run[L, R, K, Out]{join: j}
	r.runner = join.NewRunner(j, r.emit)
	return r
}

func (r *run[L, R, K, Out]) emit(_ context.Context, at join.At[K], out Out) error {
	r.results = append(r.results, result[K, Out]{at, out})
	return nil
}

// play takes one step, and returns its verdict, which is zero for a watermark.
func (r *run[L, R, K, Out]) play(s Step[L, R, K]) (join.Verdict, error) {
	if s.Watermark {
		return 0, r.runner.AdvanceSide(context.Background(), s.Side, s.Time)
	}
	events := []join.Event[L, R, K]{{Key: s.Key, Time: s.Time, Left: s.Left, Right: s.Right, Side: s.Side}}
	err := r.runner.Push(context.Background(), events)
	return events[0].Verdict, err
}

// restore goes on with a new Runner, from the last commit if there is one.
func (r *run[L, R, K, Out]) restore() error {
	runner := join.NewRunner(r.join, r.emit)
	c, err := join.Restore(context.Background(), &r.backend, new(int), runner)
	if err == nil {
		r.runner, r.checkpointer = runner, c
	}
	return err
}

// restart commits and restores. The run must have begun with restore.
func (r *run[L, R, K, Out]) restart() error {
	if err := r.checkpointer.Commit(context.Background(), 0); err != nil {
		return err
	}
	return r.restore()
}

func options(opts []cmp.Option) cmp.Options {
	return append(slices.Clone(opts), cmp.Exporter(func(reflect.Type) bool { return true }))
}

// unmatched returns what is left of two lists when each element has cancelled one equal to it in the other.
func unmatched[T any](want, got []T, opts cmp.Options) (missing, extra []T) {
	extra = slices.Clone(got)
	for _, w := range want {
		if i := slices.IndexFunc(extra, func(g T) bool { return cmp.Equal(w, g, opts) }); i >= 0 {
			extra = slices.Delete(extra, i, i+1)
		} else {
			missing = append(missing, w)
		}
	}
	return missing, extra
}

// sameInAnyOrder returns an error that shows how two runs' results differ as multisets.
func sameInAnyOrder[K comparable, Out any](want, got []result[K, Out], opts cmp.Options) error {
	places := map[join.At[K]][2][]Out{}
	for i, results := range [2][]result[K, Out]{want, got} {
		for _, r := range results {
			outs := places[r.At]
			outs[i] = append(outs[i], r.Out)
			places[r.At] = outs
		}
	}
	for _, r := range slices.Concat(want, got) {
		outs := places[r.At]
		delete(places, r.At)
		if missing, extra := unmatched(outs[0], outs[1], opts); len(missing)+len(extra) > 0 {
			return fmt.Errorf("the results of key %v at %v differ (-before +now):\n%s",
				r.At.Key, r.At.Time, cmp.Diff(missing, extra, opts))
		}
	}
	return nil
}
