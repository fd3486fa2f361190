package flowjoin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
)

// Drivable is a [Function] with any type arguments.
type Drivable interface {
	settings() (*layout, options)
	handle(context.Context, worker, []input, options) error
}

// A Driver plays Flow's part in a test. It gives a [Function] messages and watermarks, keeps its state and timers,
// and fires those that are due. It takes the place of both the worker and the SDK, so it does not check the names
// of the state and the streams against a spec. Out is the type of the join's results.
//
// Its fields may be changed between calls of [Driver.Run]. It is for one goroutine.
type Driver[Out any] struct {
	// Parameters and Dynamic are the computation's parameters in the spec and in the dynamic spec.
	// A duration is a string, such as "10s".
	Parameters, Dynamic map[string]any
	// TimerInputs are the inputs whose watermarks make a timer due, like "streams" in the spec of the timer stream.
	// If it is empty, all inputs count.
	TimerInputs []string
	// OwnSchemas says that the streams are declared by hand, with a fitting column for each field.
	// Otherwise each has the columns that flow.NewYSONStream would declare.
	OwnSchemas bool

	fn         Drivable
	keyColumns []string
	queue      []arrival
	watermarks map[string]uint64
	states     map[string]memoryRow // by the text of the key
	timers     []input              // in order of their triggers
	rejections []Rejection
	ids        int
}

// An arrival is a message with its row or, if it has no id, a watermark.
type arrival struct {
	id, stream string
	seconds    uint64
	row        any
}

// batchRows is Flow's default for max_rows_per_batch.
const batchRows = 1000

// NewDriver returns a driver with no state and no watermarks. The function is from [New] or [NewWithoutSDK], and the
// key's columns are those of the spec's group_by_schema, without the hash.
func NewDriver[Out any](fn Drivable, keyColumns ...string) *Driver[Out] {
	return &Driver[Out]{fn: fn, keyColumns: keyColumns, watermarks: map[string]uint64{}, states: map[string]memoryRow{}}
}

// Send queues a message, whose time is in Unix seconds. The row is a struct with the stream's columns.
func (d *Driver[Out]) Send(stream string, seconds uint64, row any) {
	d.queue = append(d.queue, arrival{d.newID(), stream, seconds, row})
}

// Advance queues a move of the watermark of the given inputs, or of all inputs. A watermark never falls.
func (d *Driver[Out]) Advance(seconds uint64, streams ...string) {
	if len(streams) == 0 {
		streams = []string{allInputs}
	}
	for _, id := range streams {
		d.queue = append(d.queue, arrival{stream: id, seconds: seconds})
	}
}

// allInputs is the stream of a watermark that is for every input.
const allInputs = unionSeparator

// Restart replaces the function, as a new release does. The state, the timers and the queue stay.
func (d *Driver[Out]) Restart(fn Drivable) { d.fn = fn }

// Rejections returns the events that were not accepted so far, whether or not there is a stream for them.
func (d *Driver[Out]) Rejections() []Rejection { return slices.Clone(d.rejections) }

// Pending returns the numbers of keys that have a state, and of timers that have not fired.
func (d *Driver[Out]) Pending() (keys, timers int) { return len(d.states), len(d.timers) }

// Run works through the queue, fires each timer once it is due, and returns the new results. Messages that follow
// each other make one batch. As in Flow, a batch that fails has no effect, and the next Run tries it again.
func (d *Driver[Out]) Run(ctx context.Context) (results []Out, err error) {
	var l *layout
	if d.fn != nil {
		l, _ = d.fn.settings()
	}
	if l == nil {
		return nil, errNotMade
	}
	if out := reflect.TypeFor[Out](); out != l.output.typ {
		return nil, fmt.Errorf("flowjoin: the Driver is for results of %v, and the join gives %v", out, l.output.typ)
	}
	for err == nil {
		switch due := d.dueTimers(l); {
		case len(due) > 0:
			if err = d.deliver(ctx, l, due, &results); err == nil {
				d.timers = d.timers[len(due):]
			}
		case len(d.queue) == 0:
			return results, nil
		case d.queue[0].id == "":
			err = d.moveWatermark(l)
		default:
			err = d.deliverMessages(ctx, l, &results)
		}
	}
	return results, err
}

func (d *Driver[Out]) newID() string {
	d.ids++
	return strconv.Itoa(d.ids)
}

func (d *Driver[Out]) dueTimers(l *layout) []input {
	lowest := uint64(math.MaxUint64)
	for id := range l.sideOf {
		if len(d.TimerInputs) == 0 || slices.Contains(d.TimerInputs, id) {
			lowest = min(lowest, d.watermarks[id])
		}
	}
	return d.timers[:d.timersBy(lowest)]
}

// timersBy counts the timers whose triggers are at most the given time.
func (d *Driver[Out]) timersBy(seconds uint64) int {
	n, _ := slices.BinarySearchFunc(d.timers, seconds, func(t input, seconds uint64) int {
		return cmp.Or(cmp.Compare(t.seconds, seconds), -1)
	})
	return n
}

func (d *Driver[Out]) moveWatermark(l *layout) error {
	a := d.queue[0]
	if _, known := l.sideOf[a.stream]; !known && a.stream != allInputs {
		return fmt.Errorf("flowjoin: a watermark is for %q, which is not an input", a.stream)
	}
	for id := range l.sideOf {
		if a.stream == id || a.stream == allInputs {
			d.watermarks[id] = max(d.watermarks[id], a.seconds)
		}
	}
	d.queue = d.queue[1:]
	return nil
}

func (d *Driver[Out]) deliverMessages(ctx context.Context, l *layout, results *[]Out) error {
	var inputs []input
	for _, a := range d.queue {
		if a.id == "" || len(inputs) == batchRows {
			break
		}
		in, err := a.message(d.keyColumns, inference(d.OwnSchemas))
		if err != nil {
			return fmt.Errorf("flowjoin: a message of stream %q: %w", a.stream, err)
		}
		inputs = append(inputs, in)
	}
	err := d.deliver(ctx, l, inputs, results)
	if err == nil {
		d.queue = d.queue[len(inputs):]
	}
	return err
}

// deliver makes one call of the function, and commits its effects if it succeeds.
func (d *Driver[Out]) deliver(ctx context.Context, l *layout, inputs []input, results *[]Out) error {
	w, err := newMemoryWorker(d, l, inputs)
	if err != nil {
		return err
	}
	_, opts := d.fn.settings()
	handler, rejections := opts.onRejected, d.rejections
	opts.onRejected = func(ctx context.Context, r Rejection) {
		rejections = append(rejections, r)
		if handler != nil {
			handler(ctx, r)
		}
	}
	if err := d.fn.handle(ctx, w, slices.Clone(inputs), opts); err != nil {
		return err
	}
	*results, d.rejections = append(*results, w.sent...), rejections
	for key, s := range w.opened {
		d.states[key] = s.memoryRow
		if len(s.cells) == 0 {
			delete(d.states, key)
		}
	}
	for _, t := range w.newTimers {
		d.timers = slices.Insert(d.timers, d.timersBy(t.seconds), t)
	}
	return nil
}
