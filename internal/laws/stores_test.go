package laws

import (
	"context"
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A liveStore is a user's store that keeps values as they are, and gives those of deleted keys to new ones.
type liveStore struct {
	values   map[oracle.Key]state.Value
	spare    []state.Value
	calls    int
	capacity int // if not 0, how many keys it has room for
}

func newLiveStore() *liveStore { return &liveStore{values: map[oracle.Key]state.Value{}} }

func (s *liveStore) Load(_ context.Context, key oracle.Key, create bool, fresh func() state.Value) (state.Value, error) {
	s.calls++
	v := s.values[key]
	switch n := len(s.spare); {
	case v != nil || !create:
	case s.capacity > 0 && len(s.values) >= s.capacity:
		return nil, state.ErrFull
	case n > 0:
		v, s.spare = s.spare[n-1], s.spare[:n-1]
	default:
		v = fresh()
	}
	return v, nil
}

func (s *liveStore) Save(_ context.Context, key oracle.Key, v state.Value) error {
	s.calls++
	s.values[key] = v
	return nil
}

func (s *liveStore) Delete(_ context.Context, key oracle.Key) error {
	s.calls++
	if v := s.values[key]; v != nil {
		v.Reset()
		s.spare = append(s.spare, v)
	}
	delete(s.values, key)
	return nil
}

// A byteStore is a user's store that keeps only bytes, and decodes them all into one value.
type byteStore struct {
	bytes map[oracle.Key][]byte
	value state.Value
	// fullAt names the call, "Load" or "Save", that answers state.ErrFull. It is cleared when that has happened.
	fullAt string
}

func newByteStore() *byteStore { return &byteStore{bytes: map[oracle.Key][]byte{}} }

func (s *byteStore) full(call string) error {
	if s.fullAt != call {
		return nil
	}
	s.fullAt = ""
	return fmt.Errorf("no room in %s: %w", call, state.ErrFull)
}

func (s *byteStore) Load(_ context.Context, key oracle.Key, create bool, fresh func() state.Value) (state.Value, error) {
	if err := s.full("Load"); err != nil {
		return nil, err
	}
	if s.value == nil {
		s.value = fresh()
	}
	if data, ok := s.bytes[key]; ok {
		return s.value, s.value.UnmarshalBinary(data)
	}
	if !create {
		return nil, nil
	}
	s.value.Reset()
	return s.value, nil
}

func (s *byteStore) Save(_ context.Context, key oracle.Key, v state.Value) (err error) {
	if err := s.full("Save"); err != nil {
		return err
	}
	s.bytes[key], err = v.AppendBinary(s.bytes[key][:0])
	return err
}

func (s *byteStore) Delete(_ context.Context, key oracle.Key) error {
	delete(s.bytes, key)
	return nil
}

// A listQueue is a user's timer queue, as plain as can be. It pops the timers of one time in reverse order of
// scheduling, which is the opposite of watermark.Queue.
type listQueue []watermark.Due[oracle.Key]

func (q *listQueue) Schedule(_ context.Context, key oracle.Key, t watermark.Timer) error {
	*q = append(*q, watermark.Due[oracle.Key]{Key: key, At: t.At})
	return nil
}

func (q *listQueue) Pop(dst []watermark.Due[oracle.Key], mark window.Time) []watermark.Due[oracle.Key] {
	for _, d := range *q {
		mark = min(mark, d.At)
	}
	for _, d := range slices.Backward(*q) {
		if d.At == mark {
			dst = append(dst, d)
		}
	}
	q.DeleteFunc(func(d watermark.Due[oracle.Key]) bool { return d.At == mark })
	return dst
}

func (q *listQueue) DeleteFunc(del func(watermark.Due[oracle.Key]) bool) {
	*q = slices.DeleteFunc(*q, del)
}

// A storeKind names a kind of store. Its open returns an empty one, or nil for the Runner's own memory.
type storeKind string

func drawStore(t *rapid.T, sc oracle.Scenario) storeKind {
	stores := []storeKind{"memory", "live", "bytes"}
	if crowded(sc) { // to decode hundreds of rows for each event takes too long
		stores = stores[:2]
	}
	return rapid.SampledFrom(stores).Draw(t, "store")
}

func (k storeKind) open() join.StateStore[oracle.Key] {
	switch k {
	case "live":
		return newLiveStore()
	case "bytes":
		return newByteStore()
	}
	return nil
}
