package kafkajoin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// ErrElsewhere is what [Inspect] wraps if the Worker holds nothing of the key, but other Workers of its group may.
var ErrElsewhere = errors.New("another Worker may hold the key")

// Inspect returns what a key of j holds and what it waits for, as [join.Runner.Inspect] does. j is a join that w runs.
//
// Like [Usage] and [Lateness], it may be called from any goroutine but the Worker's own, which call your functions.
// It waits for each partition of this Worker to pause between two records, and so also for one that is restoring.
// The answer includes work that is not committed yet.
func Inspect[L, R any, K comparable, Out any](ctx context.Context, w *Worker, j *join.Join[L, R, K, Out], key K,
) (join.KeyState[L, R], error) {
	inspect := func(ctx context.Context, r *join.Runner[L, R, K, Out]) (join.KeyState[L, R], error) {
		return r.Inspect(ctx, key)
	}
	states, err := ask(ctx, w, j, inspect)
	if err != nil {
		return join.KeyState[L, R]{}, err
	}
	for _, s := range states {
		if s.LeftRows+s.RightRows+len(s.Folds) > 0 {
			return s, nil
		}
	}
	if all := int(w.groupPartitions.Load()); len(states) == 0 || len(states) < all {
		err = fmt.Errorf("kafkajoin: %w: this one has %d of %d partitions", ErrElsewhere, len(states), all)
		return join.KeyState[L, R]{}, err
	}
	return states[0], nil
}

// Usage measures the state of j in this Worker's partitions, and lists its n largest keys, as [join.Runner.Usage]
// does. Each partition stands still while its keys are visited.
func Usage[L, R any, K comparable, Out any](ctx context.Context, w *Worker, j *join.Join[L, R, K, Out], n int,
) (join.Usage[K], error) {
	parts, err := ask(ctx, w, j, func(ctx context.Context, r *join.Runner[L, R, K, Out]) (join.Usage[K], error) {
		return r.Usage(ctx, n)
	})
	var all join.Usage[K]
	for _, u := range parts {
		all.Bytes, all.Largest = all.Bytes+u.Bytes, append(all.Largest, u.Largest...)
		slices.SortStableFunc(all.Largest, func(a, b join.KeySize[K]) int { return cmp.Compare(b.Bytes, a.Bytes) })
		all.Largest = all.Largest[:min(n, len(all.Largest))]
	}
	return all, err
}

// Lateness says how late the late events of one side of j have been in this Worker's partitions, each since it was
// last restored. It tells how much more disorder would have saved them.
func Lateness[L, R any, K comparable, Out any](ctx context.Context, w *Worker, j *join.Join[L, R, K, Out],
	side window.Side,
) (join.Lateness, error) {
	parts, err := ask(ctx, w, j, func(_ context.Context, r *join.Runner[L, R, K, Out]) (join.Lateness, error) {
		return r.Lateness(side), nil
	})
	var all join.Lateness
	for _, l := range parts {
		all.Merge(l)
	}
	return all, err
}

// A query is run by a task between two steps. It gets the task's context, since the end of the caller's would
// fail the Runner.
type query func(context.Context, *task)

// ask puts a question to the Runner of j in each of the Worker's partitions.
func ask[L, R any, K comparable, Out, A any](ctx context.Context, w *Worker, j *join.Join[L, R, K, Out],
	question func(context.Context, *join.Runner[L, R, K, Out]) (A, error),
) (answers []A, err error) {
	index, err := w.stageOf(j)
	if err != nil {
		return nil, err
	}
	var owned []*posting
	w.board.update(func(b *board) { owned, err = b.sorted(), b.stopped })
	if err != nil {
		return nil, fmt.Errorf("kafkajoin: the Worker is stopped: %w", err)
	}
	for _, p := range owned {
		var answer A
		var failure error
		answered, err := w.board.submit(ctx, p, func(ctx context.Context, t *task) {
			answer, failure = question(ctx, t.runners[index].(*join.Runner[L, R, K, Out]))
		})
		if answered {
			answers, err = append(answers, answer), failure
		}
		if err != nil {
			return nil, fmt.Errorf("kafkajoin: %w", err)
		}
	}
	return answers, nil
}

// stageOf returns the place in the pipeline of a *join.Join.
func (w *Worker) stageOf(j any) (int, error) {
	runs := func(s *stage.Stage) bool { return s.Definition == j }
	if w == nil || w.shape == nil || !slices.ContainsFunc(w.plan.graph.Stages, runs) {
		return 0, errors.New("kafkajoin: the Worker does not run this Join")
	}
	i := slices.IndexFunc(w.plan.graph.Stages, runs)
	if slices.ContainsFunc(w.plan.graph.Stages[i+1:], runs) {
		return 0, errors.New("kafkajoin: the Worker runs this Join twice: make one with join.New for each use")
	}
	return i, nil
}

// submit has a partition's task run q, and waits for that. It returns false if the Worker loses the partition first.
func (b *board) submit(ctx context.Context, p *posting, q query) (answered bool, err error) {
	done := make(chan struct{})
	signalling := func(ctx context.Context, t *task) {
		defer close(done)
		q(ctx, t)
	}
	for pending := signalling; ; {
		var queries chan query
		owned := true
		if pending != nil {
			b.update(func(b *board) { queries, owned = p.queries, b.partitions[p.Partition] == p })
		}
		if !owned {
			return false, nil
		}
		select {
		case queries <- pending:
			pending = nil
		case <-done:
			return true, nil
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(50 * time.Millisecond): // another task may have taken its place
		}
	}
}
