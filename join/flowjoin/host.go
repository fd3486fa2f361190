package flowjoin

import (
	"cmp"
	"errors"
	"math"
	"reflect"
	"sync"

	"github.com/streamjoin/streamjoin/window"
)

// A layout is a join's streams, its storage and the columns of its types.
type layout struct {
	Streams
	storage

	inputs [2][]string            // the ids of each side's streams
	sideOf map[string]window.Side // by the id of an input

	events            [2]eventType // by side
	key               table        // empty if the key is a single column
	output, rejection table
}

func newLayout(streams Streams, s storage, left, right, key, out reflect.Type) (*layout, error) {
	l := &layout{Streams: streams, storage: s, inputs: streams.inputs(), sideOf: map[string]window.Side{}}
	for side, ids := range l.inputs {
		for _, id := range ids {
			l.sideOf[id] = window.Side(side)
		}
	}
	var errs [5]error
	l.events[window.Left], errs[0] = eventTypeOf(left)
	l.events[window.Right], errs[1] = eventTypeOf(right)
	l.output, errs[2] = writtenTableOf(out)
	l.rejection, errs[3] = tableOf(reflect.TypeFor[Rejection]())
	l.key, errs[4] = keyTableOf(key)
	return l, cmp.Or(errs[:]...)
}

// A host is the half of a Function that knows the join's types and none of the SDK's. All partitions share it.
type host[L, R any, K comparable, Out any] struct {
	*layout
	maker Maker[L, R, K, Out]

	mu    sync.Mutex
	plans []*plan[L, R, K, Out] // the one used last is at the end
}

func newHost[L, R any, K comparable, Out any](
	streams Streams, s storage, maker Maker[L, R, K, Out],
) (*host[L, R, K, Out], error) {
	left, right, key, out := reflect.TypeFor[L](), reflect.TypeFor[R](), reflect.TypeFor[K](), reflect.TypeFor[Out]()
	l, err := newLayout(streams, s, left, right, key, out)
	if err := cmp.Or(err, maker.err); err != nil {
		return nil, err
	}
	h := &host[L, R, K, Out]{layout: l, maker: maker}
	if maker.build == nil {
		return nil, errors.New("the Maker is zero, or its function is nil")
	}
	if len(maker.names) > 0 {
		return h, nil // the join can be built only once a batch brings the parameters
	}
	_, err = h.plan(nil)
	return h, err
}

// watermark returns the lowest watermark of the inputs that the join waits for. The SDK's MinWatermark
// will not do, because it takes in the timer streams too, and they can hold it at 0.
func (l *layout) watermark(w worker, leftOnly bool) window.Time {
	lowest := uint64(math.MaxUint64)
	for id, side := range l.sideOf {
		if side == window.Left || !leftOnly {
			seconds, _ := w.watermark(id) // 0, which means "none yet", if Flow has not reported one
			lowest = min(lowest, seconds)
		}
	}
	return watermarkTime(lowest)
}

func (h *host[L, R, K, Out]) keeper(p *plan[L, R, K, Out]) keeper {
	if h.kind == inRow {
		return &rowKeeper{table: p.accumulator, name: h.name}
	}
	k := &blobKeeper{header: p.header, storage: h.storage}
	if h.kind == inColumn {
		k.row, k.cell = oneColumn[*[]byte](h.column)
	}
	return k
}
