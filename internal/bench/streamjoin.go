package main

// The library on a Runner, through its public API and with default options. run.go has it under Join.Run.

import (
	"context"
	"time"

	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
	"github.com/streamjoin/streamjoin/internal/bench/workload"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A driver feeds a workload's events E to a Runner. Converting them is part of the time measured.
type driver[E, L, R any, K comparable, Out any] struct {
	runner  *join.Runner[L, R, K, Out]
	convert func(dst *join.Event[L, R, K], e *E)
	clock   func(int64) window.Time
	each    bool // one call for each event, not Push
	events  []join.Event[L, R, K]
}

func (d *driver[E, L, R, K, Out]) Push(events []E) {
	if len(d.events) < len(events) {
		d.events = make([]join.Event[L, R, K], len(events))
	}
	ctx, batch := context.Background(), d.events[:len(events)]
	for i := range events {
		d.convert(&batch[i], &events[i])
	}
	if !d.each {
		check(d.runner.Push(ctx, batch))
		return
	}
	for i := range batch {
		var err error
		if e := &batch[i]; e.Side == window.Left {
			_, err = d.runner.Left(ctx, e.Key, e.Time, e.Left)
		} else {
			_, err = d.runner.Right(ctx, e.Key, e.Time, e.Right)
		}
		check(err)
	}
}

func (d *driver[E, L, R, K, Out]) Advance(watermark int64) {
	check(d.runner.Advance(context.Background(), d.clock(watermark)))
}

type (
	pairRow    struct{ left, right uint64 }
	pairDriver = driver[workload.Row, uint64, uint64, uint64, pairRow]
)

func innerJoin(w join.Window) *join.Join[uint64, uint64, uint64, pairRow] {
	return join.Must(join.New(w, join.Inner(func(_ join.At[uint64], l, r uint64) pairRow { return pairRow{l, r} }), nil))
}

func newPairs(j *join.Join[uint64, uint64, uint64, pairRow], out *workload.Sum, each bool) *pairDriver {
	return &pairDriver{
		each: each, clock: window.UnixMilli,
		runner: join.NewRunner(j, func(_ context.Context, at join.At[uint64], p pairRow) error {
			out.Pair(at.Key, p.left, p.right)
			return nil
		}),
		convert: func(dst *join.Event[uint64, uint64, uint64], e *workload.Row) {
			dst.Side, dst.Key, dst.Time, dst.Left, dst.Right = window.Side(e.Side), e.Key, window.UnixMilli(e.Time), e.Value, e.Value
		},
	}
}

var (
	intervalWindow  = window.Interval{Lower: workload.IntervalLower * time.Millisecond, Upper: workload.IntervalUpper * time.Millisecond}
	tumblingWindow  = window.Tumbling{Size: workload.TumblingSize * time.Millisecond}
	hotKeyWindow    = window.Interval{Lower: workload.HotKeyLower * time.Millisecond, Upper: workload.HotKeyUpper * time.Millisecond}
	ordersWindow    = window.Interval{Upper: workload.OrdersUpper * time.Millisecond}
	waitClickWindow = window.Deadline{Wait: workload.Wait * time.Millisecond}
)

type (
	adKey struct {
		ID   string
		Time int64
	}
	adAction struct {
		Time  int64
		Click bool
	}
	adSeen struct {
		Payload     string
		Show, Click int64
	}
	adDriver = driver[workload.Ad, string, adAction, adKey, adSeen]
)

func (s *adSeen) act(a adAction) {
	if a.Click {
		s.Click = a.Time
	} else {
		s.Show = a.Time
	}
}

func (s *adSeen) shown() bool { return s.Show != 0 && s.Payload != "" }

func (k adKey) anchor() window.Time { return window.UnixMilli(k.Time) }

// newWaitClick runs wait-click with an accumulator that holds values.
func newWaitClick(out *workload.Sum, each bool) *adDriver {
	rule := join.Fold(
		func(s *adSeen, payload string) { s.Payload = payload },
		(*adSeen).act,
		func(_ join.At[adKey], s adSeen) (adSeen, bool) { return s, s.shown() },
	).Anchor(adKey.anchor)
	j := join.Must(join.New(waitClickWindow, rule, nil))
	return &adDriver{
		each: each, clock: window.UnixMilli,
		runner: join.NewRunner(j, func(_ context.Context, at join.At[adKey], s adSeen) error {
			out.Joined(at.Key.ID, at.Key.Time, s.Show, s.Click, s.Payload)
			return nil
		}),
		convert: func(dst *join.Event[string, adAction, adKey], e *workload.Ad) {
			dst.Side, dst.Key, dst.Time = adSide(e), adKey{e.HitID, e.HitTime}, window.UnixMilli(e.Time)
			dst.Left, dst.Right = e.Payload, adAction{e.Time, e.Kind == workload.Click}
		},
	}
}

func adSide(e *workload.Ad) window.Side {
	if e.Kind == workload.Hit {
		return window.Left
	}
	return window.Right
}

// newExampleWaitClick runs the join that examples/waitclick ships, whose accumulator has pointers for null columns.
// That counts in seconds, so each of the workload's milliseconds since origin is given to it as a second.
func newExampleWaitClick(out *workload.Sum, origin int64) adJoin {
	seconds := func(ms int64) uint64 { return uint64(ms - origin) }
	millis := func(sec uint64) int64 { return int64(sec) + origin }
	return &driver[workload.Ad, clickjoin.Hit, clickjoin.Action, clickjoin.Key, clickjoin.Joined]{
		clock: func(ms int64) window.Time { return window.Unix(ms - origin) },
		runner: join.NewRunner(join.Must(clickjoin.New(workload.Wait*time.Second)), func(_ context.Context, _ join.At[clickjoin.Key], j clickjoin.Joined) error {
			var click int64
			if j.IsClick {
				click = millis(j.ClickTime)
			}
			out.Joined(j.HitID, millis(j.HitTime), millis(j.ShowTime), click, j.Payload)
			return nil
		}),
		convert: func(dst *join.Event[clickjoin.Hit, clickjoin.Action, clickjoin.Key], e *workload.Ad) {
			key := clickjoin.Key{HitID: e.HitID, HitTime: seconds(e.HitTime)}
			dst.Side, dst.Key, dst.Time = adSide(e), key, clickjoin.Time(seconds(e.Time))
			if e.Kind == workload.Hit {
				dst.Left = clickjoin.Hit{HitID: key.HitID, HitTime: key.HitTime, Payload: e.Payload}
			} else {
				dst.Right = clickjoin.Action{HitID: key.HitID, HitTime: key.HitTime, ActionTime: seconds(e.Time), IsClick: e.Kind == workload.Click}
			}
		},
	}
}
