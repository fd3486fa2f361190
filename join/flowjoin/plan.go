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

// currentPlan returns the plan for the parameters that a call has brought.
func (h *host[L, R, K, Out]) currentPlan(w worker) (*plan[L, R, K, Out], error) {
	static := make([][]byte, len(h.maker.names))
	for i, name := range h.maker.names {
		static[i] = w.parameter(name)
	}
	if !h.maker.dynamic {
		return h.plan(static)
	}
	values := slices.Clone(static)
	var overridden []string
	for i, name := range h.maker.names {
		if value := w.dynamicParameter(name); !isAbsent(value) {
			values[i], overridden = value, append(overridden, name)
		}
	}
	p, err := h.plan(values)
	if len(overridden) == 0 {
		return p, err
	}
	if err == nil {
		err = h.checkSameGrace(p, static)
	}
	if err != nil {
		return nil, fmt.Errorf("with %q from the dynamic spec: %w", overridden, err)
	}
	return p, nil
}

// checkSameGrace returns an error unless the dynamic spec has left the grace as the static spec has it.
//
// A longer grace would let an event into a span that has closed already, or that an earlier timer is about to close, and the
// span would give a second result. The join cannot notice that, because a closed span leaves no state behind. Nor can it tell
// whether a grace has grown, because it remembers nothing across restarts. So every value must give one grace, and the
// static spec, which comes with each batch, says which.
func (h *host[L, R, K, Out]) checkSameGrace(p *plan[L, R, K, Out], static [][]byte) error {
	base, err := h.plan(static)
	switch {
	case err != nil && p.grace == 0:
		return nil // no grace is shorter, and any other is refused below
	case err != nil:
		return fmt.Errorf("a join with a grace needs its parameters in the static spec too, which fixes the grace: %w", err)
	case p.grace != base.grace:
		return fmt.Errorf("the grace would be %v, and in the static spec it is %v: change the grace only in a release, "+
			"and set Function.NoGraceUntil if it grows", p.grace, base.grace)
	}
	return nil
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

func newPlan[L, R any, K comparable, Out any](j *join.Join[L, R, K, Out], kind storageKind) (*plan[L, R, K, Out], error) {
	var info join.Info
	if j != nil {
		info = j.Info()
	}
	switch {
	case info.Window == nil:
		return nil, errors.New("the join is nil, or was not made by join.New")
	case info.Options.MaxKeys != 0:
		return nil, errors.New("the join sets Options.MaxKeys, which limits only a store in memory: Flow does not say how many keys it holds")
	}
	// Flow stores the key itself, but the join still needs a key that == can compare, which a pointer is not.
	_, keyErr := wire.ForKey[K](info.Options.Codecs)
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
		tab, err := writtenTableOf(reflect.TypeOf(row.Row()).Elem())
		// If an embedded pointer were nil, the SDK would keep the old cells of the fields behind it.
		return tab, cmp.Or(err, tab.checkNoEmbeddedPointer())
	}
	info := j.Info()
	return table{}, cmp.Or(err, fmt.Errorf("only a Deadline with a Fold has a row for its state, not %T with %q: "+
		"use ExternalColumn or Internal in place of External", info.Window, info.Rule))
}
