package main

// The plain baselines: built-in maps, container/heap for timers, slices scanned linearly.

import (
	"container/heap"
	"math"
	"slices"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
)

type timer[K any] struct {
	at  int64
	key K
}

type timers[K any] []timer[K]

func (h timers[K]) Len() int           { return len(h) }
func (h timers[K]) Less(i, j int) bool { return h[i].at < h[j].at }
func (h timers[K]) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *timers[K]) Push(x any)        { *h = append(*h, x.(timer[K])) }
func (h *timers[K]) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (h *timers[K]) fire(watermark int64, f func(K)) {
	for len(*h) > 0 && (*h)[0].at <= watermark {
		f(heap.Pop(h).(timer[K]).key)
	}
}

type hitKey struct {
	id   string
	time int64
}

type hitState struct {
	payload     string
	show, click int64
}

type plainWaitClick struct {
	out       *workload.Sum
	watermark int64
	state     map[hitKey]*hitState
	timers    timers[hitKey]
}

func newPlainWaitClick(out *workload.Sum) adJoin {
	return &plainWaitClick{out: out, watermark: math.MinInt64, state: map[hitKey]*hitState{}}
}

func (j *plainWaitClick) Push(events []workload.Ad) {
	for i := range events {
		e := &events[i]
		end := e.HitTime + workload.Wait
		if e.Time < j.watermark || e.Time >= end {
			continue
		}
		k := hitKey{e.HitID, e.HitTime}
		s := j.state[k]
		if s == nil {
			s = new(hitState)
			j.state[k] = s
			heap.Push(&j.timers, timer[hitKey]{end, k})
		}
		switch e.Kind {
		case workload.Hit:
			s.payload = e.Payload
		case workload.Show:
			s.show = e.Time
		case workload.Click:
			s.click = e.Time
		}
	}
}

func (j *plainWaitClick) Advance(watermark int64) {
	j.watermark = watermark
	j.timers.fire(watermark, func(k hitKey) {
		if s := j.state[k]; s.show != 0 && s.payload != "" {
			j.out.Joined(k.id, k.time, s.show, s.click, s.payload)
		}
		delete(j.state, k)
	})
}

type timedValue struct {
	time  int64
	value uint64
}

type intervalState struct {
	rows   [2][]timedValue
	pruned int64 // the watermark at the last pruning, so that a busy key is pruned once for each
}

// plainInterval serves both interval and hotkey.
type plainInterval struct {
	out                     *workload.Sum
	lower, upper, watermark int64
	state                   map[uint64]*intervalState
	timers                  timers[uint64]
}

func newPlainInterval(out *workload.Sum) rowJoin {
	return newPlainBetween(out, workload.IntervalLower, workload.IntervalUpper)
}

func newPlainHotKey(out *workload.Sum) rowJoin {
	return newPlainBetween(out, workload.HotKeyLower, workload.HotKeyUpper)
}

func newPlainBetween(out *workload.Sum, lower, upper int64) rowJoin {
	return &plainInterval{out, lower, upper, math.MinInt64, map[uint64]*intervalState{}, nil}
}

func (j *plainInterval) Push(events []workload.Row) {
	for i := range events {
		e := &events[i]
		if e.Time < j.watermark {
			continue
		}
		s := j.state[e.Key]
		if s == nil {
			s = new(intervalState)
			j.state[e.Key] = s
		}
		lo, hi := partners(e.Side, e.Time, j.lower, j.upper)
		for _, r := range s.rows[1-e.Side] {
			if lo <= r.time && r.time <= hi {
				pair(j.out, e, r.value)
			}
		}
		s.rows[e.Side] = append(s.rows[e.Side], timedValue{e.Time, e.Value})
		heap.Push(&j.timers, timer[uint64]{hi + 1, e.Key})
	}
}

func (j *plainInterval) Advance(watermark int64) {
	j.watermark = watermark
	j.timers.fire(watermark, func(k uint64) {
		s := j.state[k]
		if s == nil || s.pruned == watermark {
			return
		}
		s.pruned = watermark
		for side := range uint8(2) {
			s.rows[side] = slices.DeleteFunc(s.rows[side], func(r timedValue) bool {
				_, hi := partners(side, r.time, j.lower, j.upper)
				return hi < watermark
			})
		}
		if len(s.rows[0])+len(s.rows[1]) == 0 {
			delete(j.state, k)
		}
	})
}

// plainTumbling has one map and one timer for each window.
type plainTumbling struct {
	out       *workload.Sum
	watermark int64
	windows   map[int64]map[uint64]*[2][]uint64
	timers    timers[int64]
}

func newPlainTumbling(out *workload.Sum) rowJoin {
	return &plainTumbling{out, math.MinInt64, map[int64]map[uint64]*[2][]uint64{}, nil}
}

func (j *plainTumbling) Push(events []workload.Row) {
	for i := range events {
		e := &events[i]
		if e.Time < j.watermark {
			continue
		}
		n := e.Time / workload.TumblingSize
		window := j.windows[n]
		if window == nil {
			window = map[uint64]*[2][]uint64{}
			j.windows[n] = window
			heap.Push(&j.timers, timer[int64]{(n + 1) * workload.TumblingSize, n})
		}
		s := window[e.Key]
		if s == nil {
			s = new([2][]uint64)
			window[e.Key] = s
		}
		for _, value := range s[1-e.Side] {
			pair(j.out, e, value)
		}
		s[e.Side] = append(s[e.Side], e.Value)
	}
}

func (j *plainTumbling) Advance(watermark int64) {
	j.watermark = watermark
	j.timers.fire(watermark, func(n int64) { delete(j.windows, n) })
}

// plainOrders is plainInterval with string keys, whole rows, and a result for each order that nothing paid.
type plainOrders struct {
	out       *workload.Sum
	watermark int64
	state     map[string]*orderState
	timers    timers[string]
}

type orderState struct {
	orders   []openOrder
	payments []workload.Order
	pruned   int64 // as in intervalState
}

type openOrder struct {
	workload.Order
	paid bool
}

func newPlainOrders(out *workload.Sum) workload.Join[workload.Order] {
	return &plainOrders{out: out, watermark: math.MinInt64, state: map[string]*orderState{}}
}

func (j *plainOrders) Push(events []workload.Order) {
	for i := range events {
		e := &events[i]
		if e.Time < j.watermark {
			continue
		}
		s := j.state[e.ID]
		if s == nil {
			s = new(orderState)
			j.state[e.ID] = s
		}
		lo, hi := partners(e.Side, e.Time, 0, workload.OrdersUpper)
		if e.Side == workload.Left {
			paid := false
			for k := range s.payments {
				if p := &s.payments[k]; lo <= p.Time && p.Time <= hi {
					paid = true
					j.out.Paid(workload.Settle(e, p))
				}
			}
			s.orders = append(s.orders, openOrder{*e, paid})
		} else {
			for k := range s.orders {
				if o := &s.orders[k]; lo <= o.Time && o.Time <= hi {
					o.paid = true
					j.out.Paid(workload.Settle(&o.Order, e))
				}
			}
			s.payments = append(s.payments, *e)
		}
		heap.Push(&j.timers, timer[string]{hi + 1, e.ID})
	}
}

func (j *plainOrders) Advance(watermark int64) {
	j.watermark = watermark
	j.timers.fire(watermark, func(id string) {
		s := j.state[id]
		if s == nil || s.pruned == watermark {
			return
		}
		s.pruned = watermark
		s.orders = slices.DeleteFunc(s.orders, func(o openOrder) bool {
			closed := o.Time+workload.OrdersUpper < watermark
			if closed && !o.paid {
				j.out.Paid(workload.Settle(&o.Order, nil))
			}
			return closed
		})
		s.payments = slices.DeleteFunc(s.payments, func(p workload.Order) bool { return p.Time < watermark })
		if len(s.orders)+len(s.payments) == 0 {
			delete(j.state, id)
		}
	})
}

// partners returns the least and greatest time a partner of a row may have.
func partners(side uint8, t, lower, upper int64) (lo, hi int64) {
	if side == workload.Left {
		return t + lower, t + upper
	}
	return t - upper, t - lower
}

// pair emits e with a partner from the other side.
func pair(out *workload.Sum, e *workload.Row, partner uint64) {
	left, right := e.Value, partner
	if e.Side == workload.Right {
		left, right = right, left
	}
	out.Pair(e.Key, left, right)
}
