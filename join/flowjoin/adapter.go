package flowjoin

import "fmt"

// A worker is what a batch needs of Flow for the length of one call. It keeps the SDK's types out of the rest of the
// package.
type worker interface {
	watermark(stream string) (seconds uint64, reported bool)
	// parameter and dynamicParameter return YSON from the static and the dynamic spec, or nil.
	parameter(name string) []byte
	dynamicParameter(name string) []byte
	columns(stream string) (columnSet, error)
	// open returns the SDK's accessor for the state of an input's key.
	open(in *input) (any, error)
	// stage builds a message. It then waits until send passes it to the SDK, or drop discards it. The parent is the id
	// of the input that led to it.
	stage(parent, stream string, seconds uint64, row any) error
	send()
	drop()
	setTimer(parent, stream string, trigger, hold uint64)
}

// An adapter implements worker with the SDK's runtime and collector.
type adapter[
	Runtime runtime[Parameters, Builder], Collector collector[Collector, Output, Option, Request],
	Parameters ~map[string]Raw, Raw ~[]byte, Builder builder[Builder, Output, Schema], Schema columnSet,
	Output, Option, Request any,
] struct {
	rt      Runtime
	root    Collector
	opener  func(Runtime, any) (any, error)
	request requestFields[Request]

	staged  []Output
	parents []string // of the staged messages
	timer   Request
	// child is the collector of the parent that was used last, which often has more output to come.
	child    Collector
	parent   string
	hasChild bool
}

func (a *adapter[_, _, _, _, _, _, _, _, _]) watermark(stream string) (uint64, bool) {
	return a.rt.Watermark(stream)
}

func (a *adapter[_, _, _, _, _, _, _, _, _]) parameter(name string) []byte {
	return a.rt.Parameters()[name]
}

func (a *adapter[_, _, Parameters, _, _, _, _, _, _]) dynamicParameter(name string) []byte {
	// The method is not in the constraint, so that a user's own stand-in for the runtime needs it only for a dynamic
	// Maker.
	if rt, ok := any(a.rt).(interface{ DynamicParameters() Parameters }); ok {
		return rt.DynamicParameters()[name]
	}
	return nil
}

func (a *adapter[_, _, _, _, _, _, _, _, _]) columns(stream string) (columnSet, error) {
	b, err := a.rt.MessageBuilder(stream)
	if err != nil {
		return nil, err
	}
	return b.Schema(), nil
}

func (a *adapter[_, _, _, _, _, _, _, _, _]) open(in *input) (any, error) {
	return a.opener(a.rt, in.self)
}

func (a *adapter[_, _, _, _, _, _, _, _, _]) stage(parent, stream string, seconds uint64, row any) error {
	b, err := a.rt.MessageBuilder(stream)
	if err != nil {
		return err
	}
	m, err := b.SetStruct(row).SetEventTimestamp(seconds).Finish()
	if err != nil {
		return fmt.Errorf("stream %q: %w", stream, err)
	}
	a.staged, a.parents = append(a.staged, m), append(a.parents, parent)
	return nil
}

func (a *adapter[_, _, _, _, _, _, _, _, _]) send() {
	for i := range a.staged {
		a.collectorFor(a.parents[i]).AddMessage(a.staged[i])
	}
	a.drop()
}

func (a *adapter[_, _, _, _, _, _, _, _, _]) drop() {
	a.staged, a.parents = a.staged[:0], a.parents[:0]
}

func (a *adapter[_, _, _, _, _, _, _, _, _]) setTimer(parent, stream string, trigger, hold uint64) {
	f, t := &a.request, &a.timer
	*f.trigger.of(t), *f.hold.of(t), *f.stream.of(t) = trigger, hold, stream
	a.collectorFor(parent).AddTimer(a.timer)
}

// collectorFor returns the collector for one parent. The batch's own collector will not do: it has all the
// batch's inputs as its parents, and a timer takes its key from its parents, so they must have one key.
func (a *adapter[_, Collector, _, _, _, _, _, _, _]) collectorFor(parent string) Collector {
	if !a.hasChild || a.parent != parent {
		a.child, a.parent, a.hasChild = a.root.WithParentIDs(parent), parent, true
	}
	return a.child
}
