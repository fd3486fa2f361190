package join

import (
	"github.com/streamjoin/streamjoin/internal/engine"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/window"
)

// At says where a result belongs.
type At[K comparable] struct {
	Key K
	// Time is the result's event time, as each window defines it.
	Time window.Time
	// Span is the bucket or session that the rows share. Under the other windows it is
	// the left row's span, or the right row's if that is alone.
	Span window.Span
}

// A Rule says what results come of the rows that meet. Get one from [Inner] or its siblings.
//
// A rule's functions must not call into the host that runs them. They may keep whatever they are given, pointers
// and slices too, except an accumulator's *A. The join holds rows as they are, so nobody may change what a row
// points to.
type Rule[L, R any, K comparable, Out any] struct {
	rule *engine.Rule // nil in the zero Rule
	// bind returns the function that makes a result of the rows that an operator reports, and gives it to an output.
	bind func(*output[K, Out]) operator.Emit
}

func newRule[L, R any, K comparable, Out any](
	kind operator.Kind, missing bool, bind func(*output[K, Out]) operator.Emit,
) Rule[L, R, K, Out] {
	rows := [2]operator.RowType{operator.RowsOf[L](), operator.RowsOf[R]()}
	rule := &engine.Rule{Rule: operator.Rule{Kind: kind, Rows: rows}, Keys: table.KeysOf[K](), Missing: missing}
	return Rule[L, R, K, Out]{rule, bind}
}

// Inner gives a result for each pair of rows that meet.
func Inner[L, R any, K comparable, Out any](f func(At[K], L, R) Out) Rule[L, R, K, Out] {
	return newRule[L, R](operator.Inner, f == nil, func(o *output[K, Out]) operator.Emit {
		return func(t window.Time, span window.Span, l, r operator.Row) {
			at := o.at(t, span)
			o.give(&at, f(at, *(*L)(l), *(*R)(r)))
		}
	})
}

// LeftOuter is [Inner], and also gives a result, with a nil right row, for each left row that met none.
func LeftOuter[L, R any, K comparable, Out any](f func(At[K], L, *R) Out) Rule[L, R, K, Out] {
	return newRule[L, R](operator.LeftOuter, f == nil, func(o *output[K, Out]) operator.Emit {
		var rights copies[R]
		return func(t window.Time, span window.Span, l, r operator.Row) {
			at := o.at(t, span)
			o.give(&at, f(at, *(*L)(l), rights.of(r)))
		}
	})
}

// RightOuter is [Inner], and also gives a result, with a nil left row, for each right row that met none.
func RightOuter[L, R any, K comparable, Out any](f func(At[K], *L, R) Out) Rule[L, R, K, Out] {
	return newRule[L, R](operator.RightOuter, f == nil, func(o *output[K, Out]) operator.Emit {
		var lefts copies[L]
		return func(t window.Time, span window.Span, l, r operator.Row) {
			at := o.at(t, span)
			o.give(&at, f(at, lefts.of(l), *(*R)(r)))
		}
	})
}

// FullOuter is [Inner], and also gives a result for each row of either side that met none.
func FullOuter[L, R any, K comparable, Out any](f func(At[K], *L, *R) Out) Rule[L, R, K, Out] {
	return newRule[L, R](operator.FullOuter, f == nil, func(o *output[K, Out]) operator.Emit {
		var lefts copies[L]
		var rights copies[R]
		return func(t window.Time, span window.Span, l, r operator.Row) {
			at := o.at(t, span)
			o.give(&at, f(at, lefts.of(l), rights.of(r)))
		}
	})
}

// Semi gives one result for each left row that meets any right row. Name the right rows' type,
// as in Semi[Payment](f); the others are inferred.
func Semi[R, L any, K comparable, Out any](f func(At[K], L) Out) Rule[L, R, K, Out] {
	return newRule[L, R](operator.Semi, f == nil, func(o *output[K, Out]) operator.Emit {
		return func(t window.Time, span window.Span, l, _ operator.Row) {
			at := o.at(t, span)
			o.give(&at, f(at, *(*L)(l)))
		}
	})
}

// Anti gives a result for each left row that met no right row. Name the right rows' type,
// as in Anti[Payment](f); the others are inferred.
func Anti[R, L any, K comparable, Out any](f func(At[K], L) Out) Rule[L, R, K, Out] {
	return newRule[L, R](operator.Anti, f == nil, func(o *output[K, Out]) operator.Emit {
		return func(t window.Time, span window.Span, l, _ operator.Row) {
			at := o.at(t, span)
			o.give(&at, f(at, *(*L)(l)))
		}
	})
}

// Aggregate is a rule for [window.Interval]. When a left row's span closes, it calls result with that row and the
// accumulator of its partners, and gives a result if that returns true. The accumulator is what add would make of a
// zero A, given the partners in order of time and then of arrival. With none it is the zero A.
//
// merge returns the accumulator of two runs of rows, neither of them empty, and must be associative. With it a left row
// costs O(log n) calls, however many partners it has. If it is nil, or the rule has a Where, they are scanned.
//
// Partial accumulators are cached and never stored, so A may be any type. But neither merge nor result may change what
// an A points to: use slices.Concat, and not append. jointest.CheckLaws tests a merge.
func Aggregate[L, R any, K comparable, Out, A any](
	add func(*A, R), merge func(earlier, later A) A, result func(At[K], L, A) (Out, bool),
) Rule[L, R, K, Out] {
	r := newRule[L, R](operator.Aggregate, add == nil || result == nil, func(o *output[K, Out]) operator.Emit {
		return func(t window.Time, span window.Span, l operator.Row, acc operator.Accumulator) {
			at := o.at(t, span)
			if out, ok := result(at, *(*L)(l), *(*A)(acc)); ok {
				o.give(&at, out)
			}
		}
	})
	r.rule.Sum = operator.AggregatorOf(add, merge)
	return r
}

// CoGroup calls f once for each span that has rows, when it closes, and gives a result if f returns true.
// Each side's rows are in order of time, then of arrival. One side may have none.
func CoGroup[L, R any, K comparable, Out any](f func(At[K], []L, []R) (Out, bool)) Rule[L, R, K, Out] {
	return newRule[L, R](operator.CoGroup, f == nil, func(o *output[K, Out]) operator.Emit {
		return func(t window.Time, span window.Span, l, r operator.Row) {
			at := o.at(t, span)
			if out, ok := f(at, gather[L](l), gather[R](r)); ok {
				o.give(&at, out)
			}
		}
	})
}

// Fold keeps no rows, but one accumulator A for each span. It starts at zero, and left and right add events
// to it in their order of arrival; they must not keep the pointer. When the span closes, result is called, and
// gives a result if it returns true.
//
// Under Deadline the accumulator is a key's whole state, and a zero one is the same as none: result is not called for
// it.
func Fold[L, R any, K comparable, Out, A any](
	left func(*A, L), right func(*A, R), result func(At[K], A) (Out, bool),
) Rule[L, R, K, Out] {
	return MergingFold(left, right, nil, result)
}

// MergingFold is [Fold] for Session, where an event can link two spans. merge makes one
// accumulator of theirs, and may reuse what they point to; the event is added afterwards.
func MergingFold[L, R any, K comparable, Out, A any](
	left func(*A, L), right func(*A, R), merge func(earlier, later A) A, result func(At[K], A) (Out, bool),
) Rule[L, R, K, Out] {
	folder := operator.FolderOf[A]()
	folder.Add[window.Left] = func(acc operator.Accumulator, row operator.Row) { left((*A)(acc), *(*L)(row)) }
	folder.Add[window.Right] = func(acc operator.Accumulator, row operator.Row) { right((*A)(acc), *(*R)(row)) }
	if merge != nil {
		folder.Merge = func(a, b operator.Accumulator) { *(*A)(a) = merge(*(*A)(a), *(*A)(b)) }
	}
	missing := left == nil || right == nil || result == nil
	r := newRule[L, R](operator.Fold, missing, func(o *output[K, Out]) operator.Emit {
		return func(t window.Time, span window.Span, acc, _ operator.Accumulator) {
			at := o.at(t, span)
			if out, ok := result(at, *(*A)(acc)); ok {
				o.give(&at, out)
			}
		}
	})
	r.rule.Fold = folder
	return r
}

// Where returns r, with rows meeting only if they also pass test, and any earlier Where. It is part of the match,
// as SQL's ON is: a row whose partners all fail it has met none. Where a window picks one right row, it tests the
// row that was picked. test must be pure, as it may be asked twice. CoGroup and the folds take no Where.
func (r Rule[L, R, K, Out]) Where(test func(L, R) bool) Rule[L, R, K, Out] {
	r.rule = r.rule.Filtered(func(l, r operator.Row) bool { return test(*(*L)(l), *(*R)(r)) }, test == nil)
	return r
}

// Anchor returns r, with the pure function that reads from a key the time that Deadline counts from.
func (r Rule[L, R, K, Out]) Anchor(anchor func(K) window.Time) Rule[L, R, K, Out] {
	r.rule = r.rule.Anchored(func(key engine.Key) window.Time { return anchor(*(*K)(key)) }, anchor == nil)
	return r
}

// Deletes returns r, with the pure function that says which of a table's changes end their key. Under [window.Lookup]
// such a row removes the key at once. Under [window.Table] a left row that picks it has no partner, and the key is
// forgotten once the History has passed. No other window takes it.
func (r Rule[L, R, K, Out]) Deletes(isDelete func(R) bool) Rule[L, R, K, Out] {
	r.rule = r.rule.Deleting(func(row operator.Row) bool { return isDelete(*(*R)(row)) }, isDelete == nil)
	return r
}
