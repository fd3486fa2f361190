package main

// The records of the single joins are binary, so that no JSON library is measured. Numbers have 8 bytes and are
// big-endian, and a record's timestamp is its event's time.
//
//	            key      left value         right value      result's value
//	waitclick   hit_id   hit_time payload   hit_time kind    hit_time show_time click_time payload
//	interval    key      value              value            left right

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
)

var be = binary.BigEndian

// An input is the start of a workload as records, with the results that it must give.
type input struct {
	name    string
	events  int
	batches []batch
	record  func(i int) record
	// closer makes the n-th of some records that are so late that they close every span, and meet nothing.
	closer func(topic uint8, n uint64) record
	want   workload.Sum
	add    func(sum *workload.Sum, key, value []byte) // adds a result
	// compare takes the place of the checksum in a pipeline, where Kafka Streams gives other results.
	compare *comparison
}

// A batch is events that arrive together.
type batch struct {
	due time.Duration // after the start
	end int           // the index of the event after its last
}

type record struct {
	topic      uint8 // an index of topics.inputs
	time       int64
	key, value []byte
}

// newInput returns the events of a workload that arrive within span, for one of each so many keys.
// Their times are moved to start an hour ago, since a broker deletes old records.
func newInput(name string, span time.Duration, oneIn uint64) (*input, error) {
	start := time.Now().Add(-time.Hour).UnixMilli()
	switch name {
	case "waitclick":
		return waitClickInput(workload.WaitClick(), span, oneIn, start), nil
	case "interval":
		return intervalInput(workload.Interval(), span, oneIn, start), nil
	case "orders":
		return ordersInput(span, oneIn), nil
	case "hold": // 58 MB
		return rowsInput(1, 232_000, 232_000, 250, 0, 0), nil
	case "grow": // the batches are more than a commit apart
		return rowsInput(40, 100, 100, 1000, 1200*time.Millisecond, time.Millisecond), nil
	case "restore": // 10,000 keys a second, of which the last 30,000 are live
		return rowsInput(int(span/(100*time.Millisecond)), 1000, math.MaxInt, 50, 100*time.Millisecond,
			time.Millisecond), nil
	}
	return nil, fmt.Errorf("there is no workload %q", name)
}

// cut returns the events within span that keep is true of, what to add to their times, and a time a minute after them
// all.
func cut[E any](w *workload.Workload[E], span time.Duration, start int64, keep func(E) bool,
) (in *input, events []E, shift, end int64) {
	in = &input{name: w.Name}
	for i, watermark := range w.Watermarks {
		due := time.Duration(watermark-w.Watermarks[0]) * time.Millisecond
		if due > span {
			break
		}
		for _, e := range w.Events[i*workload.Batch:][:workload.Batch] {
			if keep(e) {
				events = append(events, e)
			}
		}
		in.batches, end = append(in.batches, batch{due, len(events)}), start+(due+time.Minute).Milliseconds()
	}
	in.events = len(events)
	return in, events, start - w.Watermarks[0], end
}

func intervalInput(w *workload.Workload[workload.Row], span time.Duration, oneIn uint64, start int64) *input {
	in, events, shift, end := cut(w, span, start, func(e workload.Row) bool { return e.Key%oneIn == 0 })
	in.record = func(i int) record {
		e := events[i]
		return record{e.Side, e.Time + shift, be.AppendUint64(nil, e.Key), be.AppendUint64(nil, e.Value)}
	}
	in.closer = func(side uint8, n uint64) record {
		return record{side, end, be.AppendUint64(nil, 2*n+uint64(side)), make([]byte, 8)}
	}
	in.add = func(sum *workload.Sum, key, value []byte) {
		sum.Pair(be.Uint64(key), be.Uint64(value), be.Uint64(value[8:]))
	}
	rights := map[uint64][]workload.Row{}
	for _, e := range events {
		if e.Side == workload.Right {
			rights[e.Key] = append(rights[e.Key], e)
		}
	}
	for _, l := range events {
		if l.Side != workload.Left {
			continue
		}
		for _, r := range rights[l.Key] {
			if d := r.Time - l.Time; workload.IntervalLower <= d && d <= workload.IntervalUpper {
				in.want.Pair(l.Key, l.Value, r.Value)
			}
		}
	}
	return in
}

func waitClickInput(w *workload.Workload[workload.Ad], span time.Duration, oneIn uint64, start int64) *input {
	in, events, shift, end := cut(w, span, start, func(e workload.Ad) bool { return uint64(e.HitTime)%oneIn == 0 })
	asRecord := func(e workload.Ad, shift int64) record {
		value := be.AppendUint64(make([]byte, 0, 16), uint64(e.HitTime+shift))
		if e.Kind == workload.Hit {
			return record{workload.Left, e.Time + shift, []byte(e.HitID), append(value, e.Payload...)}
		}
		return record{workload.Right, e.Time + shift, []byte(e.HitID), append(value, e.Kind)}
	}
	in.record = func(i int) record { return asRecord(events[i], shift) }
	in.closer = func(side uint8, n uint64) record {
		kind := [...]uint8{workload.Left: workload.Hit, workload.Right: workload.Click}[side] // no show, so no result
		return asRecord(workload.Ad{HitID: fmt.Sprintf("closer%010d", n), HitTime: end, Time: end,
			Payload: "--------", Kind: kind}, 0)
	}
	in.add = func(sum *workload.Sum, key, value []byte) {
		at := func(i int) int64 { return int64(be.Uint64(value[8*i:])) }
		sum.Joined(string(key), at(0), at(1), at(2), string(value[24:]))
	}
	seen := map[string][3]int64{} // the times of each hit's events, by their kind
	for _, e := range events {
		if e.Kind != workload.Hit && e.Time < e.HitTime+workload.Wait {
			times := seen[e.HitID]
			times[e.Kind] = e.Time + shift
			seen[e.HitID] = times
		}
	}
	for _, e := range events {
		if times := seen[e.HitID]; e.Kind == workload.Hit && times[workload.Show] != 0 {
			in.want.Joined(e.HitID, e.HitTime+shift, times[workload.Show], times[workload.Click], e.Payload)
		}
	}
	return in
}
