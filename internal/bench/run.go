package main

// The library on joins whose rows are whole events, which is what Join.Run needs.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A whole is a join whose rows, on both sides, are a workload's events E.
type whole[E any, K comparable, Out any] struct {
	join    *join.Join[E, E, K, Out]
	stamp   func(E) (K, window.Time)
	convert func(dst *join.Event[E, E, K], e *E)
	add     func(*workload.Sum, Out)
}

// setRow puts e on its side of dst.
func setRow[E any, K comparable](dst *join.Event[E, E, K], side window.Side, e *E) {
	dst.Side = side
	if side == window.Left {
		dst.Left = *e
	} else {
		dst.Right = *e
	}
}

func wholeOrders() whole[workload.Order, string, workload.Paid] {
	rule := join.LeftOuter(func(_ join.At[string], order workload.Order, payment *workload.Order) workload.Paid {
		return workload.Settle(&order, payment)
	})
	return whole[workload.Order, string, workload.Paid]{
		join:  join.Must(join.New(ordersWindow, rule, nil)),
		stamp: func(e workload.Order) (string, window.Time) { return e.ID, window.UnixMilli(e.Time) },
		convert: func(dst *join.Event[workload.Order, workload.Order, string], e *workload.Order) {
			dst.Key, dst.Time = e.ID, window.UnixMilli(e.Time)
			setRow(dst, window.Side(e.Side), e)
		},
		add: (*workload.Sum).Paid,
	}
}

type keyedPair struct{ key, left, right uint64 }

func wholeRows(w join.Window) whole[workload.Row, uint64, keyedPair] {
	rule := join.Inner(func(at join.At[uint64], l, r workload.Row) keyedPair { return keyedPair{at.Key, l.Value, r.Value} })
	return whole[workload.Row, uint64, keyedPair]{
		join:  join.Must(join.New(w, rule, nil)),
		stamp: func(e workload.Row) (uint64, window.Time) { return e.Key, window.UnixMilli(e.Time) },
		convert: func(dst *join.Event[workload.Row, workload.Row, uint64], e *workload.Row) {
			dst.Key, dst.Time = e.Key, window.UnixMilli(e.Time)
			setRow(dst, window.Side(e.Side), e)
		},
		add: func(out *workload.Sum, p keyedPair) { out.Pair(p.key, p.left, p.right) },
	}
}

type keyedSeen struct {
	adKey
	adSeen
}

func wholeAds() whole[workload.Ad, adKey, keyedSeen] {
	rule := join.Fold(
		func(s *adSeen, e workload.Ad) { s.Payload = e.Payload },
		func(s *adSeen, e workload.Ad) { s.act(adAction{e.Time, e.Kind == workload.Click}) },
		func(at join.At[adKey], s adSeen) (keyedSeen, bool) { return keyedSeen{at.Key, s}, s.shown() },
	).Anchor(adKey.anchor)
	return whole[workload.Ad, adKey, keyedSeen]{
		join:  join.Must(join.New(waitClickWindow, rule, nil)),
		stamp: func(e workload.Ad) (adKey, window.Time) { return adKey{e.HitID, e.HitTime}, window.UnixMilli(e.Time) },
		convert: func(dst *join.Event[workload.Ad, workload.Ad, adKey], e *workload.Ad) {
			dst.Key, dst.Time = adKey{e.HitID, e.HitTime}, window.UnixMilli(e.Time)
			setRow(dst, adSide(e), e)
		},
		add: func(out *workload.Sum, s keyedSeen) { out.Joined(s.ID, s.Time, s.Show, s.Click, s.Payload) },
	}
}

// implementations returns, by name, the ways to run j that every workload has.
func (j whole[E, K, Out]) implementations(w *workload.Workload[E]) map[string]implementation {
	return map[string]implementation{
		"streamjoin-whole": fed(w, func(out *workload.Sum) workload.Join[E] { return j.driver(out, false) }),
		"run-iter":         j.run(w, func(rows []E) join.Input[K, E] { return join.Seq(slices.Values(rows), j.stamp) }),
		"run-ahead":        j.run(w, func(rows []E) join.Input[K, E] { return join.Seq(slices.Values(rows), j.stamp).ReadAhead() }),
		"run-slice":        j.run(w, func(rows []E) join.Input[K, E] { return join.Slice(rows, j.stamp) }),
		"run-chan":         j.run(w, func(rows []E) join.Input[K, E] { return join.Chan(filled(rows), j.stamp) }),
	}
}

func (j whole[E, K, Out]) driver(out *workload.Sum, each bool) *driver[E, E, E, K, Out] {
	return &driver[E, E, E, K, Out]{
		each: each, clock: window.UnixMilli, convert: j.convert,
		runner: join.NewRunner(j.join, func(_ context.Context, _ join.At[K], result Out) error {
			j.add(out, result)
			return nil
		}),
	}
}

// run returns the implementation that gives Join.Run the inputs that open makes of each side's events.
func (j whole[E, K, Out]) run(w *workload.Workload[E], open func([]E) join.Input[K, E]) implementation {
	return func(out *workload.Sum) workload.Pass {
		var inputs [2]join.Input[K, E]
		for side, rows := range j.split(w.Events) {
			inputs[side] = open(rows).Disorder(time.Duration(w.Disorder) * time.Millisecond).OnRejected(allowOutside)
		}
		every := w.Want.Count/workload.Samples + 1
		return func(sample func()) {
			for result, err := range j.join.Run(context.Background(), inputs[window.Left], inputs[window.Right]) {
				check(err)
				j.add(out, result)
				if sample != nil && out.Count%every == 0 {
					sample()
				}
			}
		}
	}
}

// split returns the events of each side, in order of arrival.
func (j whole[E, K, Out]) split(events []E) (sides [2][]E) {
	var e join.Event[E, E, K]
	for side := range sides {
		sides[side] = make([]E, 0, len(events))
	}
	for i := range events {
		j.convert(&e, &events[i])
		sides[e.Side] = append(sides[e.Side], events[i])
	}
	return sides
}

// allowOutside lets pass the actions of waitclick that come after their deadline. No workload has a late event.
func allowOutside[E any](_ E, v join.Verdict) error {
	if v != join.Outside {
		return fmt.Errorf("an event was rejected as %v", v)
	}
	return nil
}

// filled returns a closed channel that holds the rows.
func filled[E any](rows []E) <-chan E {
	ch := make(chan E, len(rows))
	for _, row := range rows {
		ch <- row
	}
	close(ch)
	return ch
}
