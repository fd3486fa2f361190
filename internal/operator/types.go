package operator

import (
	"reflect"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state/codec"
)

// This file has all that the operators know of the user's types.

// A RowType describes the rows of one side.
type RowType struct {
	Type         reflect.Type
	plain, owned timeline.Type
}

// RowsOf describes rows of the type T.
func RowsOf[T any]() RowType {
	return RowType{reflect.TypeFor[T](), timeline.TypeOf[T](), timeline.TypeOf[ownedRow[T]]()}
}

// A Folder is what the operators need of a fold.
type Folder struct {
	Add [2]func(Accumulator, Row) // by side
	// Merge makes the earlier accumulator that of both. It is nil unless spans merge.
	Merge func(earlier, later Accumulator)

	typ    reflect.Type
	panes  timeline.Type
	isZero func(Accumulator) bool
	clear  func(Accumulator)
}

// FolderOf returns a Folder whose accumulators are of the type A. The caller sets Add and Merge.
func FolderOf[A any]() *Folder {
	return &Folder{
		typ: reflect.TypeFor[A](), panes: timeline.TypeOf[paneValue[A]](),
		isZero: func(acc Accumulator) bool { return isZero((*A)(acc)) },
		clear: func(acc Accumulator) {
			var zero A
			*(*A)(acc) = zero
		},
	}
}

// An Aggregator is what the operators need of the rule Aggregate.
type Aggregator struct {
	Type   reflect.Type // of an accumulator
	AddRow func(Accumulator, Row)
	Set    func(to, from Accumulator)
	// Merge makes the earlier accumulator that of both, and changes nothing that either points to. It may be nil.
	Merge func(earlier, later Accumulator)
}

// AggregatorOf returns the Aggregator of a user's functions. merge may be nil.
func AggregatorOf[A, R any](add func(*A, R), merge func(earlier, later A) A) *Aggregator {
	a := &Aggregator{
		Type:   reflect.TypeFor[A](),
		AddRow: func(acc Accumulator, row Row) { add((*A)(acc), *(*R)(row)) },
		Set:    func(to, from Accumulator) { *(*A)(to) = *(*A)(from) },
	}
	if merge != nil {
		a.Merge = func(earlier, later Accumulator) { *(*A)(earlier) = merge(*(*A)(earlier), *(*A)(later)) }
	}
	return a
}

func (a *Aggregator) new() Accumulator { return reflect.New(a.Type).UnsafePointer() }

func isZero(pointer any) bool { return reflect.ValueOf(pointer).Elem().IsZero() }

// Stored says how one of the user's types is stored. A join that never stores anything may have any types, so the
// error of a type that cannot be stored waits until one does.
type Stored struct {
	Role string // such as "left row"
	Type reflect.Type
	Wire *wire.Type // nil if Err is not
	Err  error
}

// store adds a type to cfg.Types, and returns its codec.
func (cfg *Config) store(role string, t reflect.Type, codecs *codec.Set) timeline.Codec {
	typ, err := wire.New(t, codecs)
	cfg.Types = append(cfg.Types, Stored{role, t, typ, err})
	c := timeline.Codec{
		Put:  func(w *wire.Writer, v timeline.Value) { w.Value(typ, v) },
		Get:  func(r *wire.Reader, v timeline.Value) { r.Value(typ, v) },
		Heap: wire.HeapSize(t),
	}
	if err != nil {
		c.Put = func(w *wire.Writer, _ timeline.Value) { w.Fail(err) }
		c.Get = func(r *wire.Reader, _ timeline.Value) { r.Fail(err) }
	}
	return c
}

// StoredTypes implements Operator, for each operator embeds its Config.
func (cfg *Config) StoredTypes() map[string]*wire.Type {
	byRole := map[string]*wire.Type{}
	for _, t := range cfg.Types {
		if t.Err == nil {
			byRole[t.Role] = t.Wire
		}
	}
	return byRole
}
