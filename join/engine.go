package join

import (
	"context"
	"slices"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/keyspace"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// An engine is the inside of a Runner: it drives an operator over a keyspace, and is that keyspace's Model.
type engine[L, R any, K comparable, Out any] struct {
	values  *values
	op      operator.Operator
	call    *call[L, R, K, Out]
	cfg     *operator.Config
	keyKind *keyKind[K]
	maxKeys int
	keys    keyspace.Keyed[K]
	space   *keyspace.Space // that of keys

	// direct says that keys are plain and that all states are in the keyspace's memory. Events then take the short way.
	direct bool
	store  StateStore[K] // the user's, or nil; enginestore.go has that way
	next   []K           // scratch, for the store's Prefetch

	// These say what an event adds to a cache. The functions are nil for rows without pointers.
	leftHeap  func(unsafe.Pointer) int
	rightHeap func(unsafe.Pointer) int
}

func newEngine[L, R any, K comparable, Out any](c *call[L, R, K, Out], opts RunnerOptions[K]) *engine[L, R, K, Out] {
	j, m := c.join, c.join.values
	e := &engine[L, R, K, Out]{values: m, op: j.op, call: c, cfg: j.cfg, keyKind: &j.keys, maxKeys: j.opts.MaxKeys, store: opts.Store}
	e.direct = j.keys.plain && e.store == nil
	e.space = &e.keys.Space
	e.keys.Init(e, keyspace.Options{State: m.traits.Type, Pointers: m.traits.Pointers, Rooms: m.traits.Rooms, Ordered: m.traits.Reports, Elsewhere: e.store != nil}, opts.Timers)
	return e
}

func (e *engine[L, R, K, Out]) begin(ctx context.Context) {
	e.call.ctx = ctx
	e.space.Begin(ctx)
}

// one takes the event whose key and row are in the call.
func (e *engine[L, R, K, Out]) one(ctx context.Context, side window.Side, t window.Time) (Verdict, error) {
	e.begin(ctx)
	c := e.call
	if e.direct {
		hash := e.keys.Hash(&c.ownKey)
		e.space.FetchOne(hash)
		return e.take(side, &c.ownKey, hash, t, &c.left, &c.right)
	}
	return e.takeAny(side, t, &c.left, &c.right)
}

// push takes events, sets their verdicts and counts them.
func (e *engine[L, R, K, Out]) push(ctx context.Context, events []Event[L, R, K], count *verdictCounts) (err error) {
	e.begin(ctx)
	if !e.direct {
		return e.pushAny(events, count)
	}
	var ahead lookahead
	for burst := range slices.Chunk(events, len(ahead.hashes)) {
		e.look(burst, &ahead)
		for ahead.next < len(burst) {
			if err := e.takeAhead(burst, &ahead, len(burst), count); err != nil {
				return err
			}
		}
	}
	return nil
}

// A lookahead knows which keys come next, so that their states can be on the way to the processor's cache.
type lookahead struct {
	hashes   [8 * table.Burst]table.Hash
	pipeline table.Pipeline
	next     int // the first event that has not been taken
}

// look starts ahead on some events, which must fit in it. All states must be in the keyspace's memory. If keys are not plain
// it changes them, and gives the verdict Outside to an event whose key equals nothing.
func (e *engine[L, R, K, Out]) look(events []Event[L, R, K], ahead *lookahead) {
	ahead.pipeline, ahead.next = table.Pipeline{}, 0
	for i := range events {
		if ev := &events[i]; e.keyKind.plain || e.keyKind.prepare(&ev.Key) {
			ahead.hashes[i] = e.keys.Hash(&ev.Key)
		} else {
			ev.Verdict = Outside
		}
	}
}

// takeAhead takes the next of the events that look has seen, up to the index end, sets their verdicts and counts them.
// It stops after the first that is not accepted.
func (e *engine[L, R, K, Out]) takeAhead(events []Event[L, R, K], ahead *lookahead, end int, count *verdictCounts) (err error) {
	for i := ahead.next; i < end; i++ {
		if i%table.Stride == 0 {
			e.space.FetchAhead(&ahead.pipeline, ahead.hashes[:len(events)], i)
		}
		ev := &events[i]
		if ev.Verdict == 0 {
			ev.Verdict, err = e.take(ev.Side, &ev.Key, ahead.hashes[i], ev.Time, &ev.Left, &ev.Right)
		}
		count.add(&e.call.Call, ev.Side, ev.Verdict, ev.Time)
		if ev.Verdict != Accepted {
			ahead.next = i + 1
			return err
		}
	}
	ahead.next = end
	return nil
}

// take is the way of an event whose key is ready to be looked up, when states are in the keyspace.
func (e *engine[L, R, K, Out]) take(side window.Side, key *K, hash table.Hash, t window.Time, left *L, right *R) (Verdict, error) {
	c := e.call
	c.turnTo(key)
	if verdict, err := e.cfg.Admit(&c.Call, side, t); Verdict(verdict) != Accepted {
		return Verdict(verdict), err
	}
	ref, entry, err := e.keys.Open(key, hash)
	if err != nil {
		return 0, err
	}
	outcome := operator.Full | operator.Empty
	if !entry.Vacant() || !e.space.Full(e.maxKeys) {
		outcome = c.apply(e.op, e.space.State(entry), side, left, right)
	}
	return e.settle(ref, entry, outcome)
}

// settle tells the keyspace what an event has done to a key.
func (e *engine[L, R, K, Out]) settle(ref keyspace.Ref, entry *keyspace.Entry, outcome operator.Outcome) (Verdict, error) {
	err := e.call.err
	switch {
	case err != nil:
	case outcome&operator.Empty != 0:
		e.space.Remove(ref, entry)
	case outcome&operator.Changed != 0:
		err = e.space.Update(ref, entry, e.call.Wake)
	}
	if err != nil {
		return 0, err
	}
	return verdictOf(outcome), nil
}

// pushAny is push for an engine that is not direct.
func (e *engine[L, R, K, Out]) pushAny(events []Event[L, R, K], count *verdictCounts) (err error) {
	chunkSize := table.Burst
	if e.store != nil {
		chunkSize = storeLookahead
	}
	for chunk := range slices.Chunk(events, chunkSize) {
		e.next = e.next[:0]
		for i := range chunk {
			e.next = append(e.next, chunk[i].Key)
			if !e.keyKind.plain && !e.keyKind.prepare(&e.next[len(e.next)-1]) {
				e.next = e.next[:len(e.next)-1]
			}
		}
		if e.store == nil {
			e.fetch(e.next)
		} else if err := e.tellStore(); err != nil {
			return err
		}
		for i := range chunk {
			ev := &chunk[i]
			e.call.ownKey = ev.Key
			ev.Verdict, err = e.takeAny(ev.Side, ev.Time, &ev.Left, &ev.Right)
			count.add(&e.call.Call, ev.Side, ev.Verdict, ev.Time)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// takeAny is the way of an event, whose key is in the call, on an engine that is not direct.
func (e *engine[L, R, K, Out]) takeAny(side window.Side, t window.Time, left *L, right *R) (verdict Verdict, err error) {
	key := &e.call.ownKey
	switch {
	case !e.keyKind.plain && !e.keyKind.prepare(key):
		return Outside, nil
	case e.store != nil:
		return e.takeStored(side, key, t, left, right)
	case !e.space.OnDisk():
		return e.take(side, key, e.keys.Hash(key), t, left, right)
	}
	defer timeline.Recover(&err)
	verdict, err = e.take(side, key, e.keys.Hash(key), t, left, right)
	if verdict == Accepted {
		e.charge(side, left, right)
	}
	if err == nil {
		err = e.space.Relieve()
	}
	if err != nil {
		return 0, err
	}
	return verdict, nil
}

// charge tells the cache what an accepted event may have added to memory. Arrays grow by doubling, hence twice the row.
func (e *engine[L, R, K, Out]) charge(side window.Side, left *L, right *R) {
	const perSpan = 32
	bytes := perSpan * len(e.call.Spans)
	if side == window.Left {
		bytes += sizeOfRow(left, e.leftHeap)
	} else {
		bytes += sizeOfRow(right, e.rightHeap)
	}
	e.space.Charge(bytes)
}

func sizeOfRow[T any](row *T, heap func(unsafe.Pointer) int) int {
	size := 2 * int(unsafe.Sizeof(*row))
	if heap != nil {
		size += heap(unsafe.Pointer(row))
	}
	return size
}

func (e *engine[L, R, K, Out]) fetch(keys []K) {
	var hashes [table.Burst]table.Hash
	for i := range keys {
		hashes[i] = e.keys.Hash(&keys[i])
	}
	e.space.Fetch(hashes[:len(keys)])
}

// advance fires the timers that are due at the call's watermark.
func (e *engine[L, R, K, Out]) advance(ctx context.Context) error {
	if e.space.Idle(e.call.Watermark()) {
		return nil
	}
	e.begin(ctx)
	return e.fireDue()
}

func (e *engine[L, R, K, Out]) fireDue() (err error) {
	if e.space.OnDisk() {
		defer timeline.Recover(&err)
	}
	return e.space.Advance(e.call.Watermark())
}

// Fire implements keyspace.Model.
func (e *engine[L, R, K, Out]) Fire(ref keyspace.Ref, entry *keyspace.Entry, now window.Time) (err error) {
	c := e.call
	c.turnTo(keyspace.Key[K](entry))
	var outcome operator.Outcome
	var due window.Time
	if e.store == nil {
		outcome, due = e.fireState(e.space.State(entry), now)
		err = c.err
	} else {
		outcome, due, err = e.fireStored(keyspace.Key[K](entry), now)
	}
	switch {
	case err != nil:
		return err
	case outcome&operator.Empty != 0 || now == window.Max:
		e.space.Remove(ref, entry)
		return nil
	}
	return e.space.Fired(ref, entry, outcome&operator.Changed != 0, due)
}

// fireState closes what is due by now, and returns when the rest is next due.
func (e *engine[L, R, K, Out]) fireState(s operator.State, now window.Time) (operator.Outcome, window.Time) {
	outcome := e.op.Fire(&e.call.Call, s, now)
	if outcome&operator.Empty != 0 {
		return outcome, window.Max
	}
	return outcome, max(e.op.Due(&e.call.Call, s), now.Add(1)) // even a window that is not pure must not stop time
}

// counts returns the numbers of keys and timers, and a time that no timer is before.
func (e *engine[L, R, K, Out]) counts() (keys, timers int, earliest window.Time) {
	return e.space.Len(), e.space.Timers(), e.space.Earliest()
}

// Heap implements keyspace.Model.
func (e *engine[L, R, K, Out]) Heap(entry *keyspace.Entry) int {
	return e.op.Heap(e.space.State(entry))
}

// Decode implements keyspace.Model.
func (e *engine[L, R, K, Out]) Decode(r *wire.Reader, entry *keyspace.Entry, open timeline.Opener) {
	e.op.Decode(r, e.space.State(entry), open)
}
