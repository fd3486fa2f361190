// Package codec tells a join how to store types that it cannot store by itself, and how types have changed since
// their values were stored. Most programs need none of it: docs/types.md lists what works with no set-up.
//
// Put a [Set] in the join's options. It applies to that join's keys, rows and accumulators, wherever a type occurs in
// them.
//
//	codecs := codec.NewSet(
//		protocodec.Messages(),                      // every protobuf message
//		codec.For("money", encodeMoney, readMoney), // a type that is not yours
//		codec.Dropped[Order]("Note"),               // Order had a field Note, whose stored values may be lost
//	)
//	j, err := join.New(w, rule, &join.Options{Codecs: codecs})
//
// A mistake in a Set is reported where types are checked: by join.Restore, Join.CheckTypes, Join.Sharder and
// flowjoin.New.
package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/streamjoin/streamjoin/internal/wire/custom"
)

// A Set says how to store particular types. It is immutable, so joins and goroutines may share it.
// A nil *Set is the defaults.
type Set custom.Set

// An Option is one setting of a [Set].
type Option custom.Option

// NewSet returns the Set of the given options.
func NewSet(options ...Option) *Set {
	all := make([]custom.Option, len(options))
	for i, o := range options {
		all[i] = custom.Option(o)
	}
	return (*Set)(custom.NewSet(all))
}

// For stores each value of T as the bytes that encode gives, whatever fields and methods T has.
//
// The name is stored with the data, and data that was stored under another name is refused. So keep the name for as
// long as decode reads all that encode has ever written. T itself may be renamed or replaced.
//
// Each value is decoded again as it is stored, and the commit fails unless the copy equals it: see [Equal].
// The zero value of T is stored without a call. Both functions must be safe for concurrent use, and decode may keep
// its argument. If T is in a key, encode must always give the same bytes for the same value.
func For[T any](name string, encode func(T) ([]byte, error), decode func([]byte) (T, error)) Option {
	return option[T]("For", func(s *custom.Settings, t reflect.Type) string {
		switch {
		case name == "":
			return "the name is empty"
		case encode == nil || decode == nil:
			return "a function is nil"
		case s.Codecs[t] != nil:
			return "the type has a codec already"
		}
		s.Codecs[t] = &custom.Codec{
			Name:   name,
			Encode: func(v any) ([]byte, error) { return encode(*v.(*T)) },
			Decode: func(v any, data []byte) (err error) {
				*v.(*T), err = decode(data)
				return err
			},
		}
		return ""
	})
}

// Equal says when a value of T that went through a codec, or through T's own methods, has come back whole. It is for a
// type with parts that need not come back, such as a cache. T may be a pointer to the type, and is then never nil.
//
// Without it, two values are equal if all their parts are, or if T's method Equal or Cmp says so.
// Keys are always compared with ==, because that is how a join finds them.
func Equal[T any](equal func(a, b T) bool) Option {
	return option[T]("Equal", func(s *custom.Settings, t reflect.Type) string {
		switch {
		case equal == nil:
			return "the function is nil"
		case s.Equals[t] != nil || s.Equals[target(t)] != nil:
			return "the type has such a function already"
		}
		s.Equals[t] = func(a, b any) bool { return equal(*a.(*T), *b.(*T)) }
		if t.Name() == "" && t.Kind() == reflect.Pointer {
			s.Equals[t.Elem()] = func(a, b any) bool { return equal(a.(T), b.(T)) }
		}
		return ""
	})
}

// Dropped says that the struct T once had these fields, and that their stored values may be lost. A field is named as
// it was stored: by its yson tag, or else by its name in Go. Keep the option for as long as you keep the state, because
// old records are not rewritten. A key cannot drop a field.
func Dropped[T any](fields ...string) Option {
	fields = slices.Clone(fields)
	return option[T]("Dropped", func(s *custom.Settings, t reflect.Type) string {
		t = target(t)
		switch {
		case t.Kind() != reflect.Struct:
			return "the type is not a struct"
		case len(fields) == 0 || slices.Contains(fields, ""):
			return "a field's name is missing"
		}
		s.Dropped[t] = append(s.Dropped[t], fields...)
		return ""
	})
}

// Renamed says that T is the type that was stored under an earlier name, such as "example.com/shop/money.Amount".
// Only a type that has marshalling methods can need this. Its name is stored, so that one type's bytes are never given
// to the methods of another; the error that refuses the data gives the name to put here. Keep the option for as long as
// you keep the state.
func Renamed[T any](was string) Option {
	return option[T]("Renamed", func(s *custom.Settings, t reflect.Type) string {
		if was == "" {
			return "the name is empty"
		}
		s.Renamed[target(t)] = append(s.Renamed[target(t)], was)
		return ""
	})
}

// Dynamic lets a field of an interface type hold a T. The name is stored with each such value, to say which type comes
// back, so it must not change. T and *T are different types here. The types of decoded JSON, and Go's other basic
// types, need no option.
func Dynamic[T any](name string) Option {
	return option[T]("Dynamic", func(s *custom.Settings, t reflect.Type) string {
		switch {
		case t.Kind() == reflect.Interface:
			return "the type is an interface: name each type that it may hold"
		case name == "" || strings.ContainsAny(name, `[]:"`):
			return fmt.Sprintf("the name %q is empty, or has a bracket, a colon or a quotation mark", name)
		case s.Dynamic[name] != nil:
			return fmt.Sprintf("the name %q is given to %v already", name, s.Dynamic[name])
		}
		for other, held := range s.Dynamic {
			if held == t {
				return fmt.Sprintf("the type has the name %q already", other)
			}
		}
		s.Dynamic[name] = t
		return ""
	})
}

// target returns the type that t points to, or t if it is not a pointer. Rows are often pointers, and an option that
// names one means its target.
func target(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// option returns an Option for T. Its function apply returns what is wrong with the option, or "".
func option[T any](function string, apply func(*custom.Settings, reflect.Type) (mistake string)) Option {
	return Option(custom.NewOption(func(s *custom.Settings) error {
		t := reflect.TypeFor[T]()
		if mistake := apply(s, t); mistake != "" {
			return fmt.Errorf("codec.%s[%v]: %s", function, t, mistake)
		}
		return nil
	}))
}
