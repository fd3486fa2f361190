package join

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/operator"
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
// and slices too, except a fold's *A. The join holds rows as they are, so nobody may change what a row points to.
type Rule[L, R any, K comparable, Out any] struct {
	rule *engineRule // nil in the zero Rule
	// bind returns the function that makes a result of the rows that an operator reports, and gives it to an output.
	bind func(*output[K, Out]) operator.Emit
}

type engineRule struct {
	operator.Rule
	Missing bool
	Anchor  func(unsafe.Pointer) window.Time
}

func newRule[L, R any, K comparable, Out any](
	kind operator.Kind, missing bool, bind func(*output[K, Out]) operator.Emit,
) Rule[L, R, K, Out] {
	rows := [2]operator.RowType{operator.RowsOf[L](), operator.RowsOf[R]()}
	return Rule[L, R, K, Out]{&engineRule{Rule: operator.Rule{Kind: kind, Rows: rows}, Missing: missing}, bind}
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
// Under Deadline the accumulator is a key's whole state, and a zero one is the same as none: result is not called for it.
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
	r := newRule[L, R](operator.Fold, left == nil || right == nil || result == nil, func(o *output[K, Out]) operator.Emit {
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
	r.rule = r.rule.Anchored(func(key unsafe.Pointer) window.Time { return anchor(*(*K)(key)) }, anchor == nil)
	return r
}

// Deletes returns r, with the pure function that says which of a table's versions end their key. It is for
// [window.Table] only. A left row that picks such a version has no partner, and once the table's History has
// passed, the key is forgotten.
func (r Rule[L, R, K, Out]) Deletes(isDelete func(R) bool) Rule[L, R, K, Out] {
	r.rule = r.rule.Deleting(func(row operator.Row) bool { return isDelete(*(*R)(row)) }, isDelete == nil)
	return r
}

// Filtered returns a copy of the rule, whose pairs must also pass a test. isNil says that the user gave none.
func (r *engineRule) Filtered(test func(left, right operator.Row) bool, isNil bool) *engineRule {
	changed := r.edit(isNil)
	earlier := changed.Where
	changed.Where = test
	if earlier != nil {
		changed.Where = func(left, right operator.Row) bool { return earlier(left, right) && test(left, right) }
	}
	return changed
}

// Anchored returns a copy of the rule with an Anchor, or without one if isNil is set.
func (r *engineRule) Anchored(anchor func(unsafe.Pointer) window.Time, isNil bool) *engineRule {
	changed := r.edit(false)
	changed.Anchor = anchor
	if isNil {
		changed.Anchor = nil
	}
	return changed
}

// Deleting returns a copy of the rule with a Deletes. isNil says that the user gave none.
func (r *engineRule) Deleting(isDelete func(operator.Row) bool, isNil bool) *engineRule {
	changed := r.edit(isNil)
	changed.Deletes = isDelete
	return changed
}

func (r *engineRule) edit(missing bool) *engineRule {
	var changed engineRule
	if r != nil {
		changed = *r
	}
	changed.Missing = changed.Missing || missing
	return &changed
}

func (r *engineRule) check(cfg *operator.Config) error {
	switch {
	case r == nil || r.Kind == 0:
		return errors.New("join: the rule is empty; get one from Inner or its siblings")
	case r.Missing:
		return fmt.Errorf("join: the rule %s, or its Deletes or its Where, was given a nil function", r.Kind)
	case !r.Kind.Fits(cfg.Family):
		return fmt.Errorf("join: the rule %s does not go with %T, a window of shape %v", r.Kind, cfg.Window, cfg.Window.Shape())
	case r.Kind.Whole() && r.Where != nil:
		return fmt.Errorf("join: the rule %s takes no Where", r.Kind)
	case r.Kind == operator.Fold && cfg.Merges && r.Fold.Merge == nil:
		return fmt.Errorf("join: under %T the rule fold needs a merge function: use MergingFold", cfg.Window)
	case r.Kind == operator.Fold && cfg.MaxRows != 0:
		return errors.New("join: the rule fold holds no rows, so Options.MaxRows would limit nothing")
	case cfg.Anchored && r.Anchor == nil:
		return fmt.Errorf("join: %T needs the rule's Anchor", cfg.Window)
	case !cfg.Anchored && r.Anchor != nil:
		return fmt.Errorf("join: %T makes no use of the rule's Anchor", cfg.Window)
	case !cfg.Versioned && r.Deletes != nil:
		return fmt.Errorf("join: the rule's Deletes is for window.Table, and %T makes no use of it", cfg.Window)
	}
	return nil
}
