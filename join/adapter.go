package join

import (
	"context"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/window"
)

// adapter makes a Runner a stage.Join.
type adapter[L, R any, K comparable, Out any] struct {
	r *Runner[L, R, K, Out]
}

// asStage returns the Runner's stage, which it gets when it first needs one.
func (r *Runner[L, R, K, Out]) asStage() *stage.Stage {
	if r.stage == nil {
		r.stage = stage.New(r.asJoin())
	}
	return r.stage
}

func (r *Runner[L, R, K, Out]) asJoin() stage.Join { return &adapter[L, R, K, Out]{r: r} }

func (a *adapter[L, R, K, Out]) Take(ctx context.Context, side window.Side, key unsafe.Pointer, t window.Time, row unsafe.Pointer) (Verdict, error) {
	if side == window.Left {
		return a.r.Left(ctx, *(*K)(key), t, *(*L)(row))
	}
	return a.r.Right(ctx, *(*K)(key), t, *(*R)(row))
}

type adapterAhead struct {
	join   stage.Join
	keys   unsafe.Pointer
	stride uintptr
}

func (a *adapterAhead) Look(keys unsafe.Pointer, stride uintptr, _ int) {
	a.keys, a.stride = keys, stride
}

func (a *adapterAhead) Take(ctx context.Context, i int, side window.Side, t window.Time, row unsafe.Pointer) (Verdict, error) {
	return a.join.Take(ctx, side, unsafe.Add(a.keys, uintptr(i)*a.stride), t, row)
}

func (a *adapter[L, R, K, Out]) NewLookahead() stage.Lookahead { return &adapterAhead{join: a} }

func (a *adapter[L, R, K, Out]) Advance(ctx context.Context, left, right window.Time, _ func() bool) (bool, error) {
	return true, a.r.advanceAlone(ctx, [2]window.Time{left, right})
}

func (a *adapter[L, R, K, Out]) ResultWatermark() window.Time { return a.r.resultWatermark() }

func (a *adapter[L, R, K, Out]) Admits() window.Span {
	return a.r.join.opts.Filter.Admits(a.r.call.Watermark())
}

func (a *adapter[L, R, K, Out]) Key() any { return *a.r.call.key }

func (a *adapter[L, R, K, Out]) observe() (Stats, *[2]Lateness) {
	return a.r.Stats(), a.r.verdicts.lateness
}
