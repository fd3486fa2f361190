package engine

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// Settings are the join.Options that an engine heeds, with their defaults filled in.
type Settings struct {
	Filter           watermark.Filter
	MaxRows, MaxKeys int
	FollowStream     bool
	Codecs           *codec.Set
}

// A Definition is the inside of a join.Join. It is immutable.
type Definition struct {
	Settings Settings
	Config   *operator.Config
	Rule     *Rule
	Keys     Keys

	op      operator.Operator
	traits  operator.Traits
	bare    bool               // a state is nothing but an accumulator
	noState operator.State     // an empty one, which nothing changes
	fresh   func() state.Value // makes an empty value for a user's store
}

// Define checks a join's settings, and returns an error that names the one at fault.
func Define(w window.Window, rule *Rule, s Settings) (*Definition, error) {
	if IsNil(w) || IsNil(s.Filter) {
		return nil, errors.New("join: the window or Options.Filter is nil")
	}
	cfg, err := operator.NewConfig(w, s.Filter, s.MaxRows, s.MaxKeys)
	if err != nil {
		return nil, fmt.Errorf("join: %w", err)
	}
	if cfg.Lookup {
		s.FollowStream = true
	} else if s.FollowStream && !cfg.Versioned {
		return nil, fmt.Errorf("join: Options.FollowStream is for window.Table, "+
			"and under %T it would make right events late", w)
	}
	if err := rule.check(cfg); err != nil {
		return nil, err
	}
	d := &Definition{Settings: s, Config: cfg, Rule: rule, Keys: NewKeys(rule.Keys, s.Codecs)}
	d.op = operator.New(cfg, &rule.Rule, s.Codecs)
	d.traits = d.op.Traits()
	d.noState = reflect.New(d.traits.Type).UnsafePointer()
	d.bare = d.traits.Layout == operator.BareLayout
	d.fresh = func() state.Value { return d.Present(new(operator.BareValue)) }
	return d, nil
}

// Present ties v to the join's operator, and returns it as a store is to see it. Only a bare accumulator is a
// state.RowValue.
func (d *Definition) Present(v *operator.BareValue) state.Value {
	operator.Unwrap(d.op, v)
	if d.bare {
		return v
	}
	return &v.Value
}

// CheckTypes returns an error for the first of the types that cannot be stored.
func CheckTypes(types ...operator.Stored) error {
	for _, t := range types {
		if t.Err != nil {
			return fmt.Errorf("join: the %s's type cannot be stored: %w", t.Role, t.Err)
		}
	}
	return nil
}

// DescribeTypes returns the types' descriptions by role.
func DescribeTypes(types []operator.Stored) map[string][]string {
	described := map[string][]string{}
	for _, t := range types {
		described[t.Role] = nil
		if t.Err == nil {
			described[t.Role] = t.Wire.Describe()
		}
	}
	return described
}

// IsNil reports whether v is nil, or holds a nil pointer.
func IsNil(v any) bool {
	r := reflect.ValueOf(v)
	return !r.IsValid() || r.Kind() == reflect.Pointer && r.IsNil()
}
