package engine

import (
	"errors"
	"fmt"

	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/table"
	"github.com/streamjoin/streamjoin/window"
)

// A Rule is the inside of a join.Rule, but for the function that makes its results. It never changes once it is in one.
type Rule struct {
	operator.Rule
	Keys    *table.KeyType
	Anchor  func(Key) window.Time
	Missing bool // one of the user's functions was nil
}

// Filtered returns a copy of the rule, whose pairs must also pass a test. isNil says that the user gave none.
func (r *Rule) Filtered(test func(left, right operator.Row) bool, isNil bool) *Rule {
	changed := r.edit(isNil)
	earlier := changed.Where
	changed.Where = test
	if earlier != nil {
		changed.Where = func(left, right operator.Row) bool { return earlier(left, right) && test(left, right) }
	}
	return changed
}

// Anchored returns a copy of the rule with an Anchor, or without one if isNil is set.
func (r *Rule) Anchored(anchor func(Key) window.Time, isNil bool) *Rule {
	changed := r.edit(false)
	changed.Anchor = anchor
	if isNil {
		changed.Anchor = nil
	}
	return changed
}

// Deleting returns a copy of the rule with a Deletes. isNil says that the user gave none.
func (r *Rule) Deleting(isDelete func(operator.Row) bool, isNil bool) *Rule {
	changed := r.edit(isNil)
	changed.Deletes = isDelete
	return changed
}

func (r *Rule) edit(missing bool) *Rule {
	var changed Rule
	if r != nil {
		changed = *r
	}
	changed.Missing = changed.Missing || missing
	return &changed
}

func (r *Rule) check(cfg *operator.Config) error {
	table, isTable := cfg.Window.(window.Table)
	if pointer, ok := cfg.Window.(*window.Table); ok {
		table, isTable = *pointer, true
	}
	switch {
	case r == nil || r.Kind == 0:
		return errors.New("join: the rule is empty; get one from Inner or its siblings")
	case r.Missing:
		return fmt.Errorf("join: the rule %s, or its Deletes or its Where, was given a nil function", r.Kind)
	case !r.Kind.Fits(cfg.Family):
		return fmt.Errorf("join: the rule %s does not go with %T, a window of shape %v",
			r.Kind, cfg.Window, cfg.Window.Shape())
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
	case !cfg.Versioned && !cfg.Lookup && r.Deletes != nil:
		return fmt.Errorf("join: the rule's Deletes is for window.Table and Lookup, and %T makes no use of it",
			cfg.Window)
	case isTable && table.History == 0 && r.Deletes != nil:
		return errors.New("join: the rule has Deletes, so window.Table needs a History, which is how long a " +
			"deleted key is remembered: give the longest delay of a version, or window.Forever to keep every " +
			"deleted key")
	}
	return nil
}
