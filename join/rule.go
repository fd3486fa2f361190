package join

import (
	"errors"
	"fmt"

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
	kind    operator.Kind
	missing bool // a function was nil
	merges  bool // it is a MergingFold
	// build returns the operator for a join whose settings have been checked, and the types that it stores.
	build func(*Join[L, R, K, Out]) (operator.Operator[L, R], []storedType)

	// rows gives the result for a pair or, if one is nil, for the other row alone. It keeps neither pointer.
	rows func(*call[L, R, K, Out], At[K], *L, *R) Out
	// whole gives the result for a span: see operator.Call.EmitWhole.
	whole   func(At[K], any) (Out, bool)
	where   func(L, R) bool
	deletes func(R) bool
	anchor  func(K) window.Time
}

// Inner gives a result for each pair of rows that meet.
func Inner[L, R any, K comparable, Out any](f func(At[K], L, R) Out) Rule[L, R, K, Out] {
	return pairRule(operator.Inner, f == nil, func(_ *call[L, R, K, Out], at At[K], l *L, r *R) Out { return f(at, *l, *r) })
}

// LeftOuter is [Inner], and also gives a result, with a nil right row, for each left row that met none.
func LeftOuter[L, R any, K comparable, Out any](f func(At[K], L, *R) Out) Rule[L, R, K, Out] {
	return pairRule(operator.LeftOuter, f == nil, func(c *call[L, R, K, Out], at At[K], l *L, r *R) Out { return f(at, *l, c.rightCopies.of(r)) })
}

// RightOuter is [Inner], and also gives a result, with a nil left row, for each right row that met none.
func RightOuter[L, R any, K comparable, Out any](f func(At[K], *L, R) Out) Rule[L, R, K, Out] {
	return pairRule(operator.RightOuter, f == nil, func(c *call[L, R, K, Out], at At[K], l *L, r *R) Out { return f(at, c.leftCopies.of(l), *r) })
}

// FullOuter is [Inner], and also gives a result for each row of either side that met none.
func FullOuter[L, R any, K comparable, Out any](f func(At[K], *L, *R) Out) Rule[L, R, K, Out] {
	return pairRule(operator.FullOuter, f == nil, func(c *call[L, R, K, Out], at At[K], l *L, r *R) Out {
		return f(at, c.leftCopies.of(l), c.rightCopies.of(r))
	})
}

// Semi gives one result for each left row that meets any right row. Name the right rows' type,
// as in Semi[Payment](f); the others are inferred.
func Semi[R, L any, K comparable, Out any](f func(At[K], L) Out) Rule[L, R, K, Out] {
	return pairRule(operator.Semi, f == nil, func(_ *call[L, R, K, Out], at At[K], l *L, _ *R) Out { return f(at, *l) })
}

// Anti gives a result for each left row that met no right row. Name the right rows' type,
// as in Anti[Payment](f); the others are inferred.
func Anti[R, L any, K comparable, Out any](f func(At[K], L) Out) Rule[L, R, K, Out] {
	return pairRule(operator.Anti, f == nil, func(_ *call[L, R, K, Out], at At[K], l *L, _ *R) Out { return f(at, *l) })
}

func pairRule[L, R any, K comparable, Out any](kind operator.Kind, missing bool, rows func(*call[L, R, K, Out], At[K], *L, *R) Out) Rule[L, R, K, Out] {
	return Rule[L, R, K, Out]{kind: kind, missing: missing, rows: rows, build: buildPairs[L, R, K, Out]}
}

// CoGroup calls f once for each span that has rows, when it closes, and gives a result if f returns true.
// Each side's rows are in order of time, then of arrival. One side may have none.
func CoGroup[L, R any, K comparable, Out any](f func(At[K], []L, []R) (Out, bool)) Rule[L, R, K, Out] {
	return Rule[L, R, K, Out]{
		kind: operator.CoGroup, missing: f == nil, build: buildGroups[L, R, K, Out],
		whole: func(at At[K], content any) (Out, bool) {
			group := content.(*operator.Group[L, R])
			return f(at, group.Left, group.Right)
		},
	}
}

// Fold keeps no rows, but one accumulator A for each span. It starts at zero, and left and right add events
// to it in their order of arrival; they must not keep the pointer. When the span closes, result is called, and
// gives a result if it returns true.
//
// Under Deadline the accumulator is a key's whole state, and a zero one is the same as none: result is not called for it.
func Fold[L, R any, K comparable, Out, A any](left func(*A, L), right func(*A, R), result func(At[K], A) (Out, bool)) Rule[L, R, K, Out] {
	return MergingFold(left, right, nil, result)
}

// MergingFold is [Fold] for Session, where an event can link two spans. merge makes one
// accumulator of theirs, and may reuse what they point to; the event is added afterwards.
func MergingFold[L, R any, K comparable, Out, A any](left func(*A, L), right func(*A, R), merge func(earlier, later A) A, result func(At[K], A) (Out, bool)) Rule[L, R, K, Out] {
	return Rule[L, R, K, Out]{
		kind: operator.Fold, missing: left == nil || right == nil || result == nil, merges: merge != nil,
		whole: func(at At[K], acc any) (Out, bool) { return result(at, *acc.(*A)) },
		build: func(j *Join[L, R, K, Out]) (operator.Operator[L, R], []storedType) {
			return buildFold(j, operator.Folder[L, R, A]{Left: left, Right: right, Merge: merge})
		},
	}
}

// Where returns r, with rows meeting only if they also pass test, and any earlier Where. It is part of the match,
// as SQL's ON is: a row whose partners all fail it has met none. Where a window picks one right row, it tests the
// row that was picked. test must be pure, as it may be asked twice. CoGroup and the folds take no Where.
func (r Rule[L, R, K, Out]) Where(test func(L, R) bool) Rule[L, R, K, Out] {
	earlier := r.where
	r.where, r.missing = test, r.missing || test == nil
	if earlier != nil {
		r.where = func(left L, right R) bool { return earlier(left, right) && test(left, right) }
	}
	return r
}

// Anchor returns r, with the pure function that reads from a key the time that Deadline counts from.
func (r Rule[L, R, K, Out]) Anchor(anchor func(K) window.Time) Rule[L, R, K, Out] {
	r.anchor = anchor
	return r
}

// Deletes returns r, with the pure function that says which of a table's versions end their key. It is for
// [window.Table] only. A left row that picks such a version has no partner, and once the table's History has
// passed, the key is forgotten.
func (r Rule[L, R, K, Out]) Deletes(isDelete func(R) bool) Rule[L, R, K, Out] {
	r.deletes, r.missing = isDelete, r.missing || isDelete == nil
	return r
}

func (r *Rule[L, R, K, Out]) check(cfg *operator.Config) error {
	switch {
	case r.build == nil:
		return errors.New("join: the rule is empty; get one from Inner or its siblings")
	case r.missing:
		return fmt.Errorf("join: the rule %s, or its Deletes or its Where, was given a nil function", r.kind)
	case !r.kind.Fits(cfg.Family):
		return fmt.Errorf("join: the rule %s does not go with %T, a window of shape %v", r.kind, cfg.Window, cfg.Window.Shape())
	case r.kind.Whole() && r.where != nil:
		return fmt.Errorf("join: the rule %s takes no Where", r.kind)
	case r.kind == operator.Fold && cfg.Merges && !r.merges:
		return fmt.Errorf("join: under %T the rule fold needs a merge function: use MergingFold", cfg.Window)
	case r.kind == operator.Fold && cfg.MaxRows != 0:
		return errors.New("join: the rule fold holds no rows, so Options.MaxRows would limit nothing")
	case cfg.Anchored && r.anchor == nil:
		return fmt.Errorf("join: %T needs the rule's Anchor", cfg.Window)
	case !cfg.Anchored && r.anchor != nil:
		return fmt.Errorf("join: %T makes no use of the rule's Anchor", cfg.Window)
	case !cfg.Versioned && r.deletes != nil:
		return fmt.Errorf("join: the rule's Deletes is for window.Table, and %T makes no use of it", cfg.Window)
	}
	return nil
}
