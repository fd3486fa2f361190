package operator

import (
	"fmt"
	"reflect"

	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// A Layout says which operator wrote a state. Its number is stored.
type Layout uint8

// The layouts. Version 1 has no FoldsLayout, and used the number of GroupsLayout for it.
const (
	LinesLayout Layout = iota + 1
	GroupsLayout
	BareLayout
	FoldsLayout
	LookupLayout
)

// A Value is a key's state as a [state.Store] holds it. Beside the state it has what a host needs
// that can set timers only when an event arrives.
type Value struct {
	op  Operator
	typ reflect.Type // of the state
	// lastTimer is the latest timer that the state has asked for, other than one at Max, if hasTimer is set.
	lastTimer window.Time
	hasTimer  bool
	// endless says that it has asked for one at Max too.
	endless bool
	// filled says that a store may have written to a bare accumulator.
	filled bool
	State  State // nil until Unwrap has seen the Value
}

// A BareValue is a Value whose state is a bare accumulator. It is a [state.RowValue].
type BareValue struct{ Value }

// Row returns a pointer to the accumulator.
func (v *BareValue) Row() any {
	v.filled = true
	return v.typed().Addr().Interface()
}

// Unwrap returns the Value in v, or nil if v is not a state of op. It ties the Value to op, as one
// that a store has made from nothing knows no operator, and one that outlives its join knows an old one.
func Unwrap(op Operator, v state.Value) *Value {
	var own *Value
	switch v := v.(type) {
	case *Value:
		own = v
	case *BareValue:
		own = &v.Value
	default:
		return nil
	}
	if own.op == op {
		return own
	}
	typ := op.Traits().Type
	if own.op == nil {
		own.typ, own.State = typ, reflect.New(typ).UnsafePointer()
	}
	if own.typ != typ {
		return nil
	}
	own.op = op
	return own
}

// Reset implements state.Value.
func (v *Value) Reset() {
	*v = Value{op: v.op, typ: v.typ, State: v.State}
	if v.State != nil {
		v.typed().SetZero()
	}
}

func (v *Value) typed() reflect.Value { return reflect.NewAt(v.typ, v.State).Elem() }

// NoteTimers records the timers that an event has asked for in c, and takes out those that are set already.
// For a bare accumulator, wasEmpty is what [Value.Unarmed] said before the event.
func (v *Value) NoteTimers(c *Call, bare, wasEmpty bool) {
	if bare { // it has one timer in all, and whoever stored it has set that
		if !wasEmpty {
			c.Timers = c.Timers[:0]
		}
		v.hasTimer = true
		return
	}
	kept := c.Timers[:0]
	for _, t := range c.Timers {
		// An earlier timer for the same time is still pending, because that time is past the watermark.
		isSet := t.At == window.Max && v.endless || v.hasTimer && t.At == v.lastTimer
		if !isSet || t.Hold != window.Max {
			kept = append(kept, t)
		}
		if t.At == window.Max {
			v.endless = true
		} else if !v.hasTimer || t.At > v.lastTimer {
			v.lastTimer, v.hasTimer = t.At, true
		}
	}
	c.Timers = kept
}

// Unarmed reports whether a bare accumulator still needs its timer.
func (v *Value) Unarmed() bool { return !v.hasTimer && (!v.filled || v.op.Empty(v.State)) }

// Closing returns the time by which a timer closes things. Under the settings that set the timers, everything is due by
// the last one. If a window or the grace has grown since, it may not be, and no more timers would come. So the last
// timer closes all that has an end.
func (v *Value) Closing(at window.Time) window.Time {
	switch {
	case at == window.Max || v.hasTimer && at < v.lastTimer:
		return at
	case v.endless:
		return window.Max - 1
	}
	return window.Max
}

// AppendBinary implements state.Value.
func (v *Value) AppendBinary(buf []byte) ([]byte, error) {
	w := wire.Writer{Buf: buf}
	layout := v.op.Traits().Layout
	w.Uint(wire.FormatVersion)
	w.Uint(uint64(layout))
	if layout != BareLayout {
		last := window.Min
		if v.hasTimer {
			last = v.lastTimer
		}
		w.Int(int64(last))
		w.Bool(v.endless)
	}
	v.op.Encode(&w, v.State, nil)
	if w.Err != nil {
		return buf, fmt.Errorf("join: encode state: %w", w.Err)
	}
	return w.Buf, nil
}

// UnmarshalBinary implements state.Value.
func (v *Value) UnmarshalBinary(data []byte) error { return v.UnmarshalWith(data, nil) }

// A TypedValue is a Value of any types, for a host that stores a description of them beside each state.
type TypedValue interface {
	// StoredTypes returns the user's types in the state, by role.
	StoredTypes() map[string]*wire.Type
	// UnmarshalWith is UnmarshalBinary with the layouts of the types that wrote the data, if that is of version 1.
	UnmarshalWith(data []byte, layouts wire.Layouts) error
}

// StoredTypes implements TypedValue.
func (v *Value) StoredTypes() map[string]*wire.Type { return v.op.StoredTypes() }

// UnmarshalWith implements TypedValue.
func (v *Value) UnmarshalWith(data []byte, layouts wire.Layouts) error {
	v.Reset()
	r := wire.Reader{Buf: data, Layouts: layouts}
	r.ReadVersion(wire.FormatVersion)
	layout := v.op.Traits().Layout
	if r.Version == 1 && layout == FoldsLayout {
		layout = GroupsLayout
	}
	if r.Uint() != uint64(layout) {
		r.Fail(fmt.Errorf("it was written under another shape or rule, or %w", wire.ErrCorrupt))
	}
	if layout != BareLayout {
		v.lastTimer = window.Time(r.Int())
		v.hasTimer = v.lastTimer != window.Min
	}
	if layout == LinesLayout || layout != BareLayout && r.Version > 1 {
		v.endless = r.Bool()
	}
	v.filled = true
	if r.Version == 1 {
		v.op.DecodeV1(&r, v.State)
	} else {
		v.op.Decode(&r, v.State, nil)
	}
	if err := r.End(); err != nil {
		v.Reset()
		return fmt.Errorf("join: decode state: %w", err)
	}
	return nil
}

// DecodeV1 reads a whole state of format version 1, as a checkpoint of that version holds it, into the empty s.
func DecodeV1(op Operator, data []byte, layouts wire.Layouts, s State) error {
	v := Value{op: op, typ: op.Traits().Type, State: s}
	return v.UnmarshalWith(data, layouts)
}
