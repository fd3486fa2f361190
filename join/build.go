package join

import "github.com/streamjoin/streamjoin/internal/operator"

// This file chooses the operator for a rule and the shape of a window.

func buildPairs[L, R any, K comparable, Out any](j *Join[L, R, K, Out]) (operator.Operator[L, R], []storedType) {
	if j.cfg.Family == operator.Grouping {
		return buildGroups(j)
	}
	rule, types := j.operatorRule()
	return operator.NewLines(j.cfg, rule), types
}

func buildGroups[L, R any, K comparable, Out any](j *Join[L, R, K, Out]) (operator.Operator[L, R], []storedType) {
	rule, types := j.operatorRule()
	return operator.NewGroups(j.cfg, rule), types
}

func (j *Join[L, R, K, Out]) operatorRule() (operator.Rule[L, R], []storedType) {
	left, leftType := storedAs[L]("left row", j.opts.Codecs)
	right, rightType := storedAs[R]("right row", j.opts.Codecs)
	return operator.Rule[L, R]{Kind: j.rule.kind, Where: j.rule.where, Deletes: j.rule.deletes, Left: left, Right: right}, []storedType{leftType, rightType}
}

func buildFold[L, R any, K comparable, Out, A any](j *Join[L, R, K, Out], f operator.Folder[L, R, A]) (operator.Operator[L, R], []storedType) {
	var accumulator storedType
	f.Stored, accumulator = storedAs[A]("accumulator", j.opts.Codecs)
	if j.cfg.Anchored {
		return operator.NewBare(j.cfg, f), []storedType{accumulator}
	}
	return operator.NewFolds(j.cfg, f), []storedType{accumulator}
}
