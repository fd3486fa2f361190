package flow

import (
	"errors"
	"fmt"
	"slices"
)

// An ExternalStateAccessor is one key's row of a table, for the length of a batch.
type ExternalStateAccessor struct{ accessor }

// A RawStateAccessor is one key's internal state, for the length of a batch.
type RawStateAccessor struct{ accessor }

type accessor struct {
	batch *Batch
	state *State
}

func open(b *Batch, kind string, states map[string]map[string]*State, name string, in Input) (accessor, error) {
	byKey, ok := states[name]
	if !ok {
		return accessor{}, fmt.Errorf("flow: the spec declares no %s state %q", kind, name)
	}
	s, ok := byKey[Identity(in.PartitionKey())]
	if !ok {
		return accessor{}, fmt.Errorf("flow: state %q: key %v is not in this batch", name, Cells(in.PartitionKey()))
	}
	return accessor{b, s}, nil
}

// OpenExternalState opens the row of an input's key. The name is a key of external_state_managers.
func OpenExternalState(rt Runtime, name string, in Input) (ExternalStateAccessor, error) {
	a, err := open(rt.running(), "external", rt.running().External, name, in)
	return ExternalStateAccessor{a}, err
}

// OpenRawState opens the bytes of an input's key. The name is listed in parameters.internal_states.
func OpenRawState(rt Runtime, name string, in Input) (RawStateAccessor, error) {
	a, err := open(rt.running(), "internal", rt.running().Internal, name, in)
	return RawStateAccessor{a}, err
}

func (a accessor) read() *State {
	a.batch.running()
	a.state.Reads++
	return a.state
}

func (a accessor) write() *State {
	a.batch.running()
	a.state.Writes++
	a.state.Cleared = false
	return a.state
}

// Clear deletes the key's state.
func (a accessor) Clear() error {
	s := a.write()
	s.Cleared, s.Data, s.Row = true, nil, NewPayloadBuilder(s.Row.schema).row
	return nil
}

// Schema returns the table's columns other than the key's.
func (a ExternalStateAccessor) Schema() Schema { return a.state.Row.schema }

// ConvertTo fills the struct at v. It reports false only after a Clear: a key with no row has one of nulls.
func (a ExternalStateAccessor) ConvertTo(v any) (bool, error) {
	s := a.read()
	return !s.Cleared, s.Row.ConvertTo(v)
}

// ConvertFrom sets the columns that v has, and keeps the others.
func (a ExternalStateAccessor) ConvertFrom(v any) error {
	b := PayloadBuilder{row: Payload{slices.Clone(a.state.Row.cells), a.Schema()}}
	row, err := b.SetStruct(v).Finish()
	if err == nil {
		a.write().Row = row
	}
	return err
}

// Get returns a copy of the key's bytes.
func (a RawStateAccessor) Get() ([]byte, bool) {
	s := a.read()
	return slices.Clone(s.Data), s.Data != nil
}

// Set stores a copy of data. Some revisions of the SDK take empty data for a Clear, and others, like this, refuse it.
func (a RawStateAccessor) Set(data []byte) error {
	if len(data) == 0 {
		return errors.New("flow: a state's value is empty")
	}
	a.write().Data = slices.Clone(data)
	return nil
}
