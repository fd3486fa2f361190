package join

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state/codec"
)

// A storedType is one of the user's types whose values are written to bytes.
type storedType struct {
	role string
	err  error // why it cannot be stored; the rest is then unusable
	wire *wire.Type
}

func checkTypes(types []storedType) error {
	for _, t := range types {
		if t.err != nil {
			return fmt.Errorf("join: the %s's type cannot be stored: %w", t.role, t.err)
		}
	}
	return nil
}

// describeTypes returns the types' descriptions by role.
func describeTypes(types []storedType) map[string][]string {
	described := map[string][]string{}
	for _, t := range types {
		described[t.role] = nil
		if t.err == nil {
			described[t.role] = t.wire.Describe()
		}
	}
	return described
}

// reads returns an error if the type would lose something of values that were stored under a description.
// Otherwise it returns the description to store from now on.
func (t storedType) reads(stored []string, version int) ([]string, error) {
	keep, err := t.wire.Reads(stored, version)
	if err != nil {
		return nil, fmt.Errorf("the %s's type has changed: %w", t.role, err)
	}
	return keep, nil
}

// A hashedType is the *wire.Type of a key.
type hashedType interface {
	SameHash(stored []string, version int) bool
}

// pinHash makes a part refuse a checkpoint whose keys were hashed otherwise. It is for a Runner that may be one shard of
// a join and was not given as such: its keys stay where they are, so new events would look for them in another Runner.
func pinHash(p *checkpoint.Part, key hashedType) {
	reads := p.Reads
	p.Reads = func(stored map[string][]string, version int) (map[string][]string, error) {
		keep, err := reads(stored, version)
		if err == nil && !key.SameHash(stored["key"], version) {
			return nil, errors.New("the key's type has gained or lost a marshalling method, which changes where Join.Sharder " +
				"sends a key: give the join's Runners to join.Shards, which moves the stored keys")
		}
		return keep, err
	}
}

// A keyKind is what a join knows of the type of its keys.
type keyKind[K comparable] struct {
	// plain says that every key can be looked up as it is. Otherwise it must pass through prepare.
	plain     bool
	odd       bool      // some values equal nothing
	normalize func(K) K // nil unless a key can hold a time.Time
	wire      *wire.Typed[K]
	stored    storedType
}

func keyKindOf[K comparable](codecs *codec.Set) keyKind[K] {
	w, err := wire.NewKey(reflect.TypeFor[K](), codecs)
	t := &wire.Typed[K]{Type: w}
	k := keyKind[K]{odd: hasOddValues(reflect.TypeFor[K]()), normalize: wire.KeyNormalizer[K](), wire: t, stored: storedType{"key", err, w}}
	k.plain = !k.odd && k.normalize == nil
	return k
}

// prepare gives a key the form in which it is looked up, so that equal instants are equal keys.
// It reports false for a key that could not be found again.
func (k *keyKind[K]) prepare(key *K) bool {
	if k.odd && !reflect.ValueOf(key).Elem().Comparable() {
		return false
	}
	if k.normalize != nil {
		*key = k.normalize(*key)
	}
	same := *key
	return !k.odd || *key == same
}

// hasOddValues reports whether a comparable type has values that equal nothing or cannot be hashed.
func hasOddValues(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Interface, reflect.Float32, reflect.Float64, reflect.Complex64, reflect.Complex128:
		return true
	case reflect.Array:
		return hasOddValues(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if hasOddValues(t.Field(i).Type) {
				return true
			}
		}
	}
	return false
}

// isNil reports whether v is nil, or holds a nil pointer.
func isNil(v any) bool {
	r := reflect.ValueOf(v)
	return !r.IsValid() || r.Kind() == reflect.Pointer && r.IsNil()
}
