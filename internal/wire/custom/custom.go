// Package custom holds what users say about how their types are stored.
//
// Packages codec and protocodec build these settings and package wire reads them. The public types are defined as the
// ones here, so each side converts, and none of the inside becomes part of the public API.
package custom

import (
	"errors"
	"reflect"
)

// A Codec turns the values of one type into bytes and back. Its functions take pointers to the values.
type Codec struct {
	Name   string
	Encode func(v any) ([]byte, error)
	Decode func(v any, data []byte) error
	Equal  func(a, b any) bool // may be nil
	// TakesZero says that Encode is called for the zero value too, so that nobody else reads the value's memory.
	TakesZero bool
}

// Settings is all that has been said about types.
type Settings struct {
	Codecs   map[reflect.Type]*Codec
	Families []func(reflect.Type) *Codec // each returns nil for a type that is not its own
	Equals   map[reflect.Type]func(a, b any) bool
	Dropped  map[reflect.Type][]string // the stored names of fields that a struct has lost
	Renamed  map[reflect.Type][]string // the earlier names of a type
	Dynamic  map[string]reflect.Type   // the types that interfaces may hold, by their stored names
}

// An Option changes Settings, or says why it cannot.
type Option struct{ apply func(*Settings) error }

// NewOption returns the Option that calls apply.
func NewOption(apply func(*Settings) error) Option { return Option{apply} }

// A Set is Settings that no longer change, with the errors of the Options that made them.
type Set struct {
	settings Settings
	err      error
}

// NewSet applies the options in order.
func NewSet(options []Option) *Set {
	s := &Set{settings: Settings{
		Codecs:  map[reflect.Type]*Codec{},
		Equals:  map[reflect.Type]func(a, b any) bool{},
		Dropped: map[reflect.Type][]string{},
		Renamed: map[reflect.Type][]string{},
		Dynamic: map[string]reflect.Type{},
	}}
	for _, o := range options {
		if o.apply == nil {
			s.err = errors.Join(s.err, errors.New("codec.NewSet: an Option is zero"))
		} else {
			s.err = errors.Join(s.err, o.apply(&s.settings))
		}
	}
	return s
}

// Settings returns the settings, which the caller must not change. A nil Set has none.
func (s *Set) Settings() (Settings, error) {
	if s == nil {
		return Settings{}, nil
	}
	return s.settings, s.err
}
