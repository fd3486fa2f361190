package flowjoin

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"time"

	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/join"
)

// A Maker gives [New] its join. [Fixed], [Param] and [Params] make one.
type Maker[L, R any, K comparable, Out any] struct {
	names []string // of the parameters that the join depends on
	// build makes the join from the YSON of those parameters.
	build   func(values [][]byte) (*join.Join[L, R, K, Out], error)
	dynamic bool
	err     error
}

// Dynamic returns a Maker that looks for each parameter in the computation's dynamic spec first, and takes it from
// the static spec if it is not there. A new value holds from the next batch on, and needs no release.
//
// No change gives a span a second result. The batch fails with an error if the dynamic spec gives another grace or
// other buckets than the static spec does. A key that is open keeps its timers, so it may close at its old time.
// Under a Deadline the dynamic wait says which events a key takes. Its result never comes before the static wait is
// over, and from then on an event is late unless its key is still open.
func (m Maker[L, R, K, Out]) Dynamic() Maker[L, R, K, Out] {
	m.dynamic = true
	return m
}

// Fixed is the Maker of a join that takes no parameters.
func Fixed[L, R any, K comparable, Out any](j *join.Join[L, R, K, Out]) Maker[L, R, K, Out] {
	return Maker[L, R, K, Out]{build: func([][]byte) (*join.Join[L, R, K, Out], error) { return j, nil }}
}

// Param is the Maker of a join that depends on one of the parameters in the computation's spec. It calls build
// when a batch brings a new value, and keeps the join for later batches.
//
// In the spec, a time.Duration is written as a string such as "10s", and any other T as its YSON.
// The parameter must be there, unless T is a pointer.
func Param[T, L, R any, K comparable, Out any](
	name string, build func(T) (*join.Join[L, R, K, Out], error),
) Maker[L, R, K, Out] {
	if build == nil {
		return Maker[L, R, K, Out]{}
	}
	return Maker[L, R, K, Out]{names: []string{name}, build: func(values [][]byte) (*join.Join[L, R, K, Out], error) {
		var v T
		if err := readParameter(name, values[0], reflect.ValueOf(&v).Elem()); err != nil {
			return nil, err
		}
		return build(v)
	}}
}

// Params is [Param] for several parameters: each field of the struct T is one, named by its yson tag.
func Params[T, L, R any, K comparable, Out any](build func(T) (*join.Join[L, R, K, Out], error)) Maker[L, R, K, Out] {
	fields, err := tableOf(reflect.TypeFor[T]())
	err = cmp.Or(err, fields.checkNoEmbeddedPointer())
	if build == nil || err != nil {
		return Maker[L, R, K, Out]{err: err}
	}
	m := Maker[L, R, K, Out]{names: fields.names()}
	m.build = func(values [][]byte) (*join.Join[L, R, K, Out], error) {
		var v T
		for i, c := range fields.columns {
			if err := readParameter(c.name, values[i], reflect.ValueOf(&v).Elem().FieldByIndex(c.index)); err != nil {
				return nil, err
			}
		}
		return build(v)
	}
	return m
}

// isAbsent reports whether a parameter is missing from a spec, or is null there.
func isAbsent(data []byte) bool { return len(data) == 0 || string(bytes.TrimSpace(data)) == "#" }

func readParameter(name string, data []byte, v reflect.Value) error {
	if isAbsent(data) {
		if v.Kind() == reflect.Pointer {
			return nil
		}
		return fmt.Errorf("parameter %q is missing from the computation's spec", name)
	}
	if err := unmarshalParameter(data, allocate(v).Addr().Interface()); err != nil {
		return fmt.Errorf("parameter %q: %w", name, err)
	}
	return nil
}

func unmarshalParameter(data []byte, into any) error {
	d, isDuration := into.(*time.Duration)
	if !isDuration {
		return yson.Unmarshal(data, into)
	}
	var text string
	if err := yson.Unmarshal(data, &text); err != nil {
		// A number is refused, because YTsaurus would read it as milliseconds, and Go as nanoseconds.
		return errors.New(`a duration is a string such as "10s"`)
	}
	var err error
	*d, err = time.ParseDuration(text)
	return err
}
