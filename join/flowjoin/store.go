package flowjoin

import (
	"context"
	"errors"
	"reflect"

	"github.com/streamjoin/streamjoin/state"
)

// These errors say that an attempt has an event whose effects Flow cannot take.
var (
	errTooLarge = errors.New("too large for Flow")
	// A value can be of a type that is stored, and still not come back whole, as when an interface holds a type without
	// a codec.
	errUnstorable = errors.New("it cannot be stored")
)

// A keyStore is the state.Store that the join sees in Flow. It serves one key at a time. It decodes the key's state at
// the first Load and encodes it only at flush. Until then the SDK still has the earlier state, so changes can be
// undone.
type keyStore[K comparable] struct {
	worker worker
	keeper keeper
	full   bool // if set, Load reports that the store is full
	// If onlyOpen is set, Load returns errClosed for a key that has no state.
	onlyOpen bool

	input          *input // any one of the key's inputs
	accessor       any
	value          state.Value // is used again for each key of the call
	loaded, exists bool
	changed        bool
	size           int // of the state that the SDK has
}

// selectKey moves on to the key of in.
func (s *keyStore[K]) selectKey(in *input) {
	s.input, s.accessor, s.size = in, nil, 0
	s.forget()
}

// forget undoes all changes since the last flush.
func (s *keyStore[K]) forget() { s.loaded, s.changed = false, false }

func (s *keyStore[K]) Load(_ context.Context, _ K, create bool, fresh func() state.Value) (state.Value, error) {
	if s.full {
		return nil, state.ErrFull
	}
	if s.accessor == nil {
		accessor, err := s.worker.open(s.input)
		if err != nil {
			return nil, err
		}
		s.accessor = accessor
	}
	if !s.loaded {
		if s.value == nil {
			s.value = fresh()
		}
		s.value.Reset()
		size, err := s.keeper.load(s.accessor, s.value)
		if err != nil {
			return nil, err
		}
		s.size, s.loaded, s.exists = size, true, size > 0
	}
	if s.onlyOpen && (!s.exists || isZeroRow(s.value)) {
		return nil, errClosed
	}
	if !s.exists && !create {
		return nil, nil
	}
	return s.value, nil
}

// isZeroRow reports whether v is an accumulator that is zero, which is how a key without a row reads.
func isZeroRow(v state.Value) bool {
	row, ok := v.(state.RowValue)
	return ok && reflect.ValueOf(row.Row()).Elem().IsZero()
}

func (s *keyStore[K]) Save(context.Context, K, state.Value) error {
	s.exists, s.changed = true, true
	return nil
}

func (s *keyStore[K]) Delete(context.Context, K) error {
	s.value.Reset()
	s.exists, s.changed = false, s.size > 0
	return nil
}

// flush hands the changes to Flow. If the state is over the limit it returns errTooLarge, and hands over nothing.
func (s *keyStore[K]) flush(limit int) error {
	if !s.changed {
		return nil
	}
	s.changed = false
	if !s.exists {
		s.size = 0
		return s.keeper.clear(s.accessor)
	}
	size, err := s.keeper.save(s.accessor, s.value, limit)
	if err == nil {
		s.size = size
	}
	return err
}
