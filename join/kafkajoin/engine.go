package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// An engine is the part of a task that knows the user's types: it decodes records, runs the join and encodes results.
type engine interface {
	part() join.Part
	// take decodes a record and queues its events. It gives them to the join only if it must.
	take(ctx context.Context, s *source, r *kgo.Record) error
	// flush gives the join the queued events, and then the watermark.
	flush(ctx context.Context) error
	stats() join.Stats
	// runnerOf returns the *join.Runner of a *join.Join that the Worker runs.
	runnerOf(j any) any
}

type typedEngine[L, R any, K comparable, Out any] struct {
	task   *task
	join   *join.Join[L, R, K, Out]
	runner *join.Runner[L, R, K, Out]
	left   Decoder[K, L]
	right  Decoder[K, R]

	isTable   bool
	hasLimits bool // MaxRows or MaxKeys

	events  []join.Event[L, R, K]
	origins []origin    // of each event
	given   window.Time // the Runner's watermark
	admits  window.Span // what the join's filter takes at that watermark
}

type origin struct {
	source *source
	record *kgo.Record
}

func newTypedEngine[L, R any, K comparable, Out any](t *task, j *join.Join[L, R, K, Out],
	left Decoder[K, L], right Decoder[K, R], output Output[K, Out],
) engine {
	return &typedEngine[L, R, K, Out]{
		task: t, join: j, runner: join.NewRunner(j, newSink(t, output).emit),
		// Every window uses the times of both sides.
		left: left.guarded().timed(), right: right.guarded().timed(),
		isTable:   t.info.Window.Shape() == window.Versions,
		hasLimits: t.info.Options.MaxRows > 0 || t.info.Options.MaxKeys > 0,
	}
}

func (e *typedEngine[L, R, K, Out]) runnerOf(any) any { return e.runner }

func (e *typedEngine[L, R, K, Out]) part() join.Part { return e.runner }

func (e *typedEngine[L, R, K, Out]) stats() join.Stats { return e.runner.Stats() }

var errNullIsNoDelete = errors.New("its value is null, which on a Table's topic is a delete, " +
	"but the rule's Deletes is not true of the decoded row")

func (e *typedEngine[L, R, K, Out]) take(ctx context.Context, s *source, r *kgo.Record) error {
	if s.feeds[window.Right] {
		event := join.Event[L, R, K]{Side: window.Right}
		var err error
		event.Key, event.Time, event.Right, err = e.right(r)
		if err == nil && r.Value == nil && e.isTable && !e.join.Deletes(event.Right) {
			err = errNullIsNoDelete
		}
		if err := e.queue(ctx, origin{s, r}, &event, err); err != nil {
			return err
		}
	}
	if s.feeds[window.Left] {
		event := join.Event[L, R, K]{Side: window.Left}
		var err error
		event.Key, event.Time, event.Left, err = e.left(r)
		return e.queue(ctx, origin{s, r}, &event, err)
	}
	return nil
}

func (e *typedEngine[L, R, K, Out]) queue(ctx context.Context, from origin, event *join.Event[L, R, K],
	decodeErr error,
) error {
	t, at := e.task, event.Time
	skip := decodeErr != nil && errors.Is(decodeErr, ErrSkip)
	if decodeErr != nil && !skip {
		t.tally.undecodable[event.Side]++
		return t.reject(ctx, from.record, Reject{Side: event.Side, Err: decodeErr})
	}
	// The Runner gets the watermark once for many events. That changes no verdict, except in these
	// cases, where it gets it first. So verdicts do not depend on how records fall into batches.
	w := t.merger.tracker.Watermark()
	if w > e.given && (at < w || at >= e.admits.End || e.given == window.Min || e.hasLimits) {
		if err := e.flush(ctx); err != nil {
			return err
		}
	}
	// A time that is refused as too far ahead must not move the watermark.
	if at <= t.ceiling && at < e.admits.End {
		t.merger.observe(from.source, at)
	}
	switch {
	case skip:
		t.tally.skipped[event.Side]++
	case at > t.ceiling && at != window.Max: // the join calls Max outside
		t.tally.verdicts[event.Side][join.Future]++
		return t.reject(ctx, from.record, Reject{Side: event.Side, Verdict: join.Future})
	default:
		e.events, e.origins = append(e.events, *event), append(e.origins, from)
	}
	return nil
}

func (e *typedEngine[L, R, K, Out]) flush(ctx context.Context) error {
	t := e.task
	if err := guard(func() error { return e.runner.Push(ctx, e.events) }); err != nil {
		for i, event := range e.events {
			if event.Verdict == 0 { // the first that was not taken
				return fmt.Errorf("join %s, with the key %v: %w", locate(e.origins[i].record), event.Key, err)
			}
		}
		return err
	}
	for i := range e.events {
		event, from := &e.events[i], e.origins[i]
		t.tally.verdicts[event.Side][event.Verdict]++
		if event.Verdict != join.Accepted {
			if err := t.reject(ctx, from.record, Reject{Side: event.Side, Verdict: event.Verdict}); err != nil {
				return err
			}
		} else if !t.config.SkipPlacementCheck {
			hash := maphash.Comparable(t.placement.seed, event.Key)
			t.placement.see(hash, from.source.index, from.record, t.partitions)
		}
	}
	clear(e.events)
	clear(e.origins)
	e.events, e.origins = e.events[:0], e.origins[:0]

	if err := e.runner.Advance(ctx, t.merger.tracker.Watermark()); err != nil {
		return err
	}
	e.given = e.runner.Stats().Watermark // after a restore it may be past the Tracker's
	e.admits = t.info.Options.Filter.Admits(e.given)
	return nil
}
