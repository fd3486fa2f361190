package kafkajoin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// An event whose key another task owns goes to that task's partition of the topic for forwarding, in the same
// transaction. A record there is a frame of many entries: see docs/format.md.

const (
	frameFormat = 1
	frameBytes  = 32 << 10 // a frame ends with the entry that takes it past this
	rowVersion  = 2        // of wire's encoding
)

// The kinds of entry.
const (
	statusEntry = iota
	rowEntry    // a key and a row as the join stores them, which is quicker to read than the user's format
	recordEntry // the input's record as it was, so that the owner can reject it as it was
)

// frame returns the frame for a task, to which an entry is to be added.
func (t *task) frame(owner int32) *wire.Writer {
	w := &t.frames[owner]
	if len(w.Buf) == 0 {
		w.Uint(frameFormat)
		w.Uint(uint64(t.layout.Origin))
		w.Uint(uint64(t.partition))
	}
	return w
}

func (t *task) sendFrame(ctx context.Context, owner int32) error {
	w := &t.frames[owner]
	if len(w.Buf) == 0 {
		return nil
	}
	err := t.producer.send(ctx, &kgo.Record{Topic: t.forwarded.name, Partition: owner, Value: w.Buf})
	if w.Buf = w.Buf[:0]; cap(w.Buf) > 4*frameBytes {
		w.Buf = nil
	}
	return err
}

// forward sends an event to the owner of its key. from is its record, or nil for a result.
func (t *task) forward(ctx context.Context, e *edge, owner int32, ev *stage.Event, from *kgo.Record) error {
	// The owner can find an event late only if it is before a watermark that this task has sent. Hints are not stored,
	// so after a restart the present watermark stands for them.
	mayBeRefused := e.strict || !e.Timeless && (ev.Time <= max(e.promised, e.Watermark) || ev.Time == window.Max)
	whole := from != nil && (mayBeRefused || e.row == nil)
	err := t.putEntry(e, ev, from, whole)
	if err != nil && from != nil && !whole { // a row that no join stores may hold anything
		err = t.putEntry(e, ev, from, true)
	}
	if err != nil {
		return t.rejectUnfit(ctx, e, ev, err)
	}
	frame := t.frame(owner)
	frame.Buf = append(frame.Buf, t.entry.Buf...)
	t.tally.forwarded++
	t.forwardedIn = t.last.commits() + 1
	if len(frame.Buf) < frameBytes {
		return nil
	}
	return t.sendFrame(ctx, owner)
}

// putEntry writes an event into t.entry, as its whole record or as a row.
func (t *task) putEntry(e *edge, ev *stage.Event, from *kgo.Record, whole bool) error {
	w := &t.entry
	w.Buf, w.Err = w.Buf[:0], nil
	if whole {
		w.Uint(recordEntry)
	} else {
		w.Uint(rowEntry)
	}
	w.Uint(uint64(e.number))
	if from != nil {
		w.Uint(uint64(slices.Index(e.input.topics, from.Topic)))
		w.Uint(uint64(from.Partition))
		w.Uint(uint64(from.Offset))
	}
	if whole {
		putRecord(w, from)
	} else {
		w.Int(int64(ev.Time))
		w.Value(e.key, ev.Key)
		w.Value(e.row, ev.Row)
	}
	if room := t.frameLimit.bytes - frameBytes - 1<<10; w.Err == nil && len(w.Buf) > room {
		return fmt.Errorf("it takes %d bytes in the topic %q, and the limit is %d; raise %s",
			len(w.Buf), t.forwarded.name, room, t.frameLimit.setting)
	}
	return w.Err
}

func putRecord(w *wire.Writer, r *kgo.Record) {
	put := func(b []byte) {
		w.Bool(b != nil)
		w.Bytes(b)
	}
	w.Int(r.Timestamp.UnixMilli())
	put(r.Key)
	put(r.Value)
	w.Uint(uint64(len(r.Headers)))
	for _, h := range r.Headers {
		w.Bytes([]byte(h.Key))
		put(h.Value)
	}
}

func getRecord(r *wire.Reader, into *kgo.Record) {
	get := func() []byte {
		present, b := r.Bool(), r.Bytes()
		if !present {
			return nil
		}
		return append([]byte{}, b...) // a row may point into it, and would keep the whole frame alive
	}
	into.Timestamp, into.Key, into.Value = time.UnixMilli(r.Int()), get(), get()
	for n := r.Uint(); n > 0 && r.Err == nil; n-- {
		into.Headers = append(into.Headers, kgo.RecordHeader{Key: string(r.Bytes()), Value: get()})
	}
}

// takeForwarded joins at most n entries that other tasks have sent, and returns their number.
func (t *task) takeForwarded(ctx context.Context, n int) (took int, err error) {
	for s := t.forwarded; s != nil && len(s.records) > 0 && took < n; {
		frame := s.records[0]
		r := wire.Reader{Buf: frame.Value, Version: rowVersion}
		format, origin, sender := r.Uint(), r.Uint(), r.Uint()
		r.Require(format == frameFormat && sender < uint64(t.partitions) && s.within < len(frame.Value))
		if r.Err == nil && origin != uint64(t.layout.Origin) {
			return took, fmt.Errorf("the topic %q holds rows of an earlier group: to reuse a group's name, delete it "+
				"together with the changelog", s.name)
		}
		if r.Err == nil && s.within > 0 {
			r.Buf = frame.Value[s.within:]
		}
		for ; len(r.Buf) > 0 && took < n; took++ {
			if err := t.takeEntry(ctx, &r, int(sender)); err != nil {
				return took, err
			}
		}
		if r.Err != nil {
			return took, fmt.Errorf("%s is not what this Worker forwards, and may be from one with other row types: %w",
				locate(frame), r.Err)
		}
		if s.next, s.within = frame.Offset, len(frame.Value)-len(r.Buf); len(r.Buf) == 0 {
			s.pop()
		}
	}
	return took, nil
}

// takeEntry joins the next entry of a frame. It leaves in r what is wrong with the entry itself.
func (t *task) takeEntry(ctx context.Context, r *wire.Reader, sender int) error {
	kind := r.Uint()
	if kind == statusEntry {
		var s status
		r.Fail(json.Unmarshal(r.Bytes(), &s))
		if r.Require(len(s.Edges) == len(t.edges)); r.Err == nil {
			t.statuses[sender] = s
			t.noteStatuses()
		}
		return nil
	}
	number := r.Uint()
	if r.Require(kind <= recordEntry && number < uint64(len(t.edges))); r.Err != nil {
		return nil
	}
	e := t.edges[number]
	if t.current = nil; e.input != nil {
		topic := r.Uint()
		if r.Require(topic < uint64(len(e.input.topics))); r.Err != nil {
			return nil
		}
		t.relayed = kgo.Record{Topic: e.input.topics[topic], Partition: int32(r.Uint()), Offset: int64(r.Uint())}
		t.current = &t.relayed
	}
	if r.Require(kind == rowEntry && e.row != nil || kind == recordEntry && e.input != nil); r.Err != nil {
		return nil
	}
	ev := &e.arrived
	if kind == recordEntry {
		if getRecord(r, t.current); r.Err != nil {
			return nil
		}
		return t.takeRelayed(ctx, e, ev)
	}
	zero(e.KeyType, ev.Key)
	zero(e.RowType, ev.Row)
	ev.Time = window.Time(r.Int())
	r.Value(e.key, ev.Key)
	if r.Value(e.row, ev.Row); r.Err != nil {
		return nil
	}
	return e.Deliver(ctx, ev)
}

// takeRelayed decodes and joins the input's record that another task has sent whole.
func (t *task) takeRelayed(ctx context.Context, e *edge, ev *stage.Event) (err error) {
	ev.Time, err = e.input.read(t.current, ev.Key, ev.Row)
	if errors.Is(err, ErrSkip) { // the decoder differs from the sender's
		return nil
	}
	if err != nil {
		return t.rejectUnfit(ctx, e, nil, err)
	}
	if ev = e.Select(ev); ev == nil {
		return nil
	}
	return e.Deliver(ctx, ev)
}

func zero(t reflect.Type, p unsafe.Pointer) { reflect.NewAt(t, p).Elem().SetZero() }
