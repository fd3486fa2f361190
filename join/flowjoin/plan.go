package flowjoin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// A plan is the join for one set of parameter values, checked for Flow.
type plan[L, R any, K comparable, Out any] struct {
	join       *join.Join[L, R, K, Out]
	parameters [][]byte // the YSON of each, in the order of the Maker's names
	timing
	followStream bool
	header       *header // if the state is a blob
	accumulator  table   // if the state is a row
}

// timing is what decides a join's timers.
type timing struct {
	window      window.Window
	shape       window.Shape
	grace       time.Duration
	limitedRows bool // Options.MaxRows is set
}

// maxPlans limits the plans that a host keeps, because the dynamic spec can bring new values without end.
const maxPlans = 16

// currentPlan returns the plan for the parameters that a call has brought, and how much longer its Deadline waits than
// that of the static spec.
func (h *host[L, R, K, Out]) currentPlan(w worker) (p *plan[L, R, K, Out], extraWait time.Duration, err error) {
	static := make([][]byte, len(h.maker.names))
	for i, name := range h.maker.names {
		static[i] = w.parameter(name)
	}
	values := slices.Clone(static)
	var overridden []string
	for i, name := range h.maker.names {
		if value := w.dynamicParameter(name); h.maker.dynamic && !isAbsent(value) {
			values[i], overridden = value, append(overridden, name)
		}
	}
	p, err = h.plan(values)
	if len(overridden) == 0 {
		return p, 0, err
	}
	if err == nil {
		extraWait, err = h.compareWithStatic(p.timing, static)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("with %q from the dynamic spec: %w", overridden, err)
	}
	return p, extraWait, nil
}

// compareWithStatic returns an error if the dynamic spec has changed something that could give a span a second result.
//
// A closed span leaves no state behind, and the join remembers nothing across restarts, so it cannot tell which values
// earlier batches had. It can only hold every value to the static spec, which comes with each batch. A longer grace
// would let events into spans that have closed, and other buckets would cover time whose results are out, so both
// are refused. Another wait is made safe by batch.guardReopening. Under the other shapes a row leaves the state with
// its last result, and a new event opens a span of its own.
func (h *host[L, R, K, Out]) compareWithStatic(t timing, static [][]byte) (extraWait time.Duration, err error) {
	fixedSpans := t.shape == window.Buckets || t.shape == window.PerKey
	base, err := h.plan(static)
	switch {
	case err != nil && t.grace == 0 && !fixedSpans:
		return 0, nil // no grace is shorter, and any other is refused below
	case err != nil:
		return 0, fmt.Errorf("a join with a grace, buckets or a deadline needs its parameters "+
			"in the static spec too: %w", err)
	case t.grace != base.grace:
		return 0, fmt.Errorf("the grace would be %v, and in the static spec it is %v: change the grace "+
			"only in a release, and set Function.NoGraceUntil if it grows", t.grace, base.grace)
	}
	now, isDeadline := t.window.(window.Deadline)
	if before, wasDeadline := base.window.(window.Deadline); isDeadline && wasDeadline {
		return now.Wait - before.Wait, nil
	}
	if t.shape != base.shape || fixedSpans && !reflect.DeepEqual(t.window, base.window) {
		return 0, fmt.Errorf("the window would be %[1]T%+[1]v, and in the static spec it is %[2]T%+[2]v: "+
			"change this window only in a release", t.window, base.window)
	}
	return 0, nil
}

// plan returns the plan for the given values of the Maker's parameters, and builds it if they are new.
func (h *host[L, R, K, Out]) plan(parameters [][]byte) (*plan[L, R, K, Out], error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, p := range slices.Backward(h.plans) {
		if slices.EqualFunc(p.parameters, parameters, bytes.Equal) {
			h.plans = append(slices.Delete(h.plans, i, i+1), p)
			return p, nil
		}
	}
	j, err := h.maker.build(parameters)
	if err != nil {
		return nil, err
	}
	p, err := newPlan(j, h.kind)
	if err != nil {
		return nil, err
	}
	for _, value := range parameters {
		p.parameters = append(p.parameters, bytes.Clone(value))
	}
	if len(h.plans) == maxPlans {
		h.plans = slices.Delete(h.plans, 0, 1)
	}
	h.plans = append(h.plans, p)
	return p, nil
}

func newPlan[L, R any, K comparable, Out any](
	j *join.Join[L, R, K, Out], kind storageKind,
) (*plan[L, R, K, Out], error) {
	var info join.Info
	if j != nil {
		info = j.Info()
	}
	switch {
	case info.Window == nil:
		return nil, errors.New("the join is nil, or was not made by join.New")
	case info.Options.MaxKeys != 0:
		return nil, errors.New("the join sets Options.MaxKeys, which limits only a store in memory: " +
			"Flow does not say how many keys it holds")
	}
	// Flow stores the key itself, but the join still needs a key that == can compare, which a pointer is not.
	_, keyErr := wire.NewKey(reflect.TypeFor[K](), info.Options.Codecs)
	if err := cmp.Or(keyErr, j.CheckTypes()); err != nil {
		return nil, err
	}
	p := &plan[L, R, K, Out]{join: j, followStream: info.Options.FollowStream}
	p.timing = timing{info.Window, info.Window.Shape(), info.Options.Filter.Grace(), info.Options.MaxRows != 0}
	var err error
	if kind != inRow {
		p.header, err = newHeader(info)
		return p, err
	}
	p.accumulator, err = accumulatorOf(j)
	return p, err
}

// accumulatorOf returns the columns of a join whose whole state is one accumulator.
func accumulatorOf[L, R any, K comparable, Out any](j *join.Join[L, R, K, Out]) (table, error) {
	var key K
	v, err := j.NewStore().Load(context.Background(), key, true, nil)
	if row, ok := v.(state.RowValue); ok {
		return rowTableOf(reflect.TypeOf(row.Row()).Elem())
	}
	info := j.Info()
	return table{}, cmp.Or(err, fmt.Errorf("only a Deadline with a Fold has a row for its state, not %T with %q: "+
		"use ExternalColumn or Internal in place of External", info.Window, info.Rule))
}

func rowTableOf(accumulator reflect.Type) (table, error) {
	tab, err := writtenTableOf(accumulator)
	// If an embedded pointer were nil, the SDK would keep the old cells of the fields behind it.
	return tab, cmp.Or(err, tab.checkNoEmbeddedPointer())
}
