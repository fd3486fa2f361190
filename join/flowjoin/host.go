package flowjoin

import (
	"cmp"
	"errors"
	"math"
	"reflect"
	"sync"

	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// A host is the half of a Function that knows the join's types and none of the SDK's. All partitions share it.
type host[L, R any, K comparable, Out any] struct {
	Streams
	storage
	maker Maker[L, R, K, Out]

	inputs [2][]string            // the ids of each side's streams
	sideOf map[string]window.Side // by the id of an input

	events            [2]eventType // by side
	key               table        // empty if the key is a single column
	output, rejection table
	normalizeKey      func(K) K

	mu    sync.Mutex
	plans []*plan[L, R, K, Out] // the one used last is at the end
}

func newHost[L, R any, K comparable, Out any](streams Streams, s storage, maker Maker[L, R, K, Out]) (*host[L, R, K, Out], error) {
	h := &host[L, R, K, Out]{Streams: streams, storage: s, maker: maker, inputs: streams.inputs(), sideOf: map[string]window.Side{}}
	for side, ids := range h.inputs {
		for _, id := range ids {
			h.sideOf[id] = window.Side(side)
		}
	}
	var errs [5]error
	h.events[window.Left], errs[0] = eventTypeOf(reflect.TypeFor[L]())
	h.events[window.Right], errs[1] = eventTypeOf(reflect.TypeFor[R]())
	h.output, errs[2] = writtenTableOf(reflect.TypeFor[Out]())
	h.rejection, errs[3] = tableOf(reflect.TypeFor[Rejection]())
	h.key, errs[4] = keyTableOf(reflect.TypeFor[K]())
	if err := cmp.Or(cmp.Or(errs[:]...), maker.err); err != nil {
		return nil, err
	}
	h.normalizeKey = wire.KeyNormalizer[K]()
	if maker.build == nil {
		return nil, errors.New("the Maker is zero, or its function is nil")
	}
	if len(maker.names) > 0 {
		return h, nil // the join can be built only once a batch brings the parameters
	}
	_, err := h.plan(nil)
	return h, err
}

// watermark returns the lowest watermark of the inputs that the join waits for. The SDK's MinWatermark
// will not do, because it takes in the timer streams too, and they can hold it at 0.
func (h *host[L, R, K, Out]) watermark(w worker, leftOnly bool) window.Time {
	lowest := uint64(math.MaxUint64)
	for id, side := range h.sideOf {
		if side == window.Left || !leftOnly {
			seconds, _ := w.watermark(id) // 0, which means "none yet", if Flow has not reported one
			lowest = min(lowest, seconds)
		}
	}
	return progress(lowest)
}

func (h *host[L, R, K, Out]) keeper(p *plan[L, R, K, Out]) keeper {
	switch h.kind {
	case inRow:
		return &rowKeeper{table: p.accumulator, name: h.name}
	case inColumn:
		return &blobKeeper{header: p.header, place: newBlobColumn(h.storage)}
	}
	return &blobKeeper{header: p.header, place: internalState{}}
}
