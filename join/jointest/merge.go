package jointest

import (
	stdcmp "cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/streamjoin/streamjoin/internal/engine"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// merge is tried on up to mostRuns runs of a key's rows, each runLength long.
const runLength, mostRuns = 7, 10

// merges tries the merge of an Aggregate directly, since a join calls it only when a span has dozens of rows.
func (r *recording[L, R, K, Out]) merges() error {
	// Package join exports no way to a rule's functions.
	def := (*engine.Definition)(reflect.ValueOf(r.join).Elem().FieldByName("def").UnsafePointer())
	check := mergeCheck{def.Rule.Sum, r.opts}
	if check.Aggregator == nil || check.Merge == nil {
		return nil
	}
	var keys []K
	rows := map[K][]operator.Row{}
	for _, s := range slices.SortedStableFunc(slices.Values(r.steps), func(a, b played[L, R, K, Out]) int {
		return stdcmp.Compare(a.Time, b.Time)
	}) {
		if s.Side != window.Right || s.verdict != join.Accepted {
			continue
		}
		if rows[s.Key] == nil {
			keys = append(keys, s.Key)
		}
		rows[s.Key] = append(rows[s.Key], operator.Row(&s.Right))
	}
	var runs [][]operator.Row
	for _, key := range keys {
		runs = slices.AppendSeq(runs, slices.Chunk(rows[key], runLength))
	}
	for _, run := range runs[:min(len(runs), mostRuns)] {
		if err := check.run(run); err != nil {
			return err
		}
	}
	return nil
}

type mergeCheck struct {
	*operator.Aggregator
	opts cmp.Options
}

// run cuts some rows into three parts in every way. It repeats rows if they are few.
func (m mergeCheck) run(few []operator.Row) error {
	rows := make([]operator.Row, runLength)
	for i := range rows {
		rows[i] = few[i*len(few)/len(rows)]
	}
	if !m.same(m.added(rows), m.added(rows)) {
		return nil // accumulators that hold functions cannot be compared
	}
	for i := 1; i < len(rows); i++ {
		for j := i + 1; j < len(rows); j++ {
			if err := m.parts(rows, i, j); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m mergeCheck) parts(rows []operator.Row, i, j int) error {
	first, second, third := rows[:i], rows[i:j], rows[j:]
	a, b := m.added(first), m.added(second)
	ab := m.merged(a, b)
	leftFirst := m.merged(m.merged(m.added(first), m.added(second)), m.added(third))
	rightFirst := m.merged(m.added(first), m.merged(m.added(second), m.added(third)))
	if err := stdcmp.Or(
		m.require("it changes its first argument", m.added(first), a),
		m.require("it changes its second argument", m.added(second), b),
		m.require("it is not associative", leftFirst, rightFirst),
		m.require("it does not give what adding the rows gives", m.added(rows[:j]), ab),
	); err != nil {
		return err
	}
	m.merged(a, m.added(third))
	return m.require("it changes its first argument's spare capacity, as append does; use slices.Concat",
		m.added(rows[:j]), ab)
}

// added returns a pointer to a new accumulator of some rows.
func (m mergeCheck) added(rows []operator.Row) reflect.Value {
	acc := reflect.New(m.Type)
	for _, row := range rows {
		m.AddRow(acc.UnsafePointer(), row)
	}
	return acc
}

func (m mergeCheck) merged(earlier, later reflect.Value) reflect.Value {
	acc := reflect.New(m.Type)
	acc.Elem().Set(earlier.Elem())
	m.Merge(acc.UnsafePointer(), later.UnsafePointer())
	return acc
}

// roughly allows for the rounding of floats, whose sums are never quite associative.
var roughly = options(cmp.Options{cmpopts.EquateApprox(1e-5, 1e-6), cmpopts.EquateNaNs(), cmpopts.EquateEmpty()})

func (m mergeCheck) same(a, b reflect.Value) bool {
	x, y := a.Elem().Interface(), b.Elem().Interface()
	return cmp.Equal(x, y, roughly) || cmp.Equal(x, y, m.opts)
}

func (m mergeCheck) require(fault string, want, got reflect.Value) error {
	if m.same(want, got) {
		return nil
	}
	return fmt.Errorf("%s (-want +got):\n%s", fault, cmp.Diff(want.Elem().Interface(), got.Elem().Interface(), m.opts))
}
