package engine

import (
	"errors"
	"fmt"
	"hash/fnv"
	"reflect"
	"strings"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// This file describes a join to a checkpoint.

// storedTypes returns all of the user's types that a checkpoint holds.
func (d *Definition) storedTypes() []operator.Stored {
	return append([]operator.Stored{d.Keys.stored}, d.Config.Types...)
}

// describe returns the checkpoint's view of a part that has so many Runners of this join, whose types can be stored.
func (d *Definition) describe(members int, onDisk bool) *checkpoint.Part {
	types, keyType := d.storedTypes(), d.Keys.stored.Wire
	shardOf, _ := d.Keys.Sharder(members)
	var timers string
	if onDisk {
		timers = timerSettings(d.Config)
		if members > 1 { // each shard has timer records of its own, so they also depend on how keys are hashed
			timers += strings.Join(keyType.HashMethods(), ", ")
		}
	}
	return &checkpoint.Part{
		Join: checkpoint.Join{
			Shape: uint8(d.Config.Window.Shape()), Rule: d.Rule.Kind.String(), Window: describeWindow(d.Config),
			Types: DescribeTypes(types), Timers: timers,
		},
		Reads: func(stored map[string][]string, version int) (_ map[string][]string, err error) {
			keep := map[string][]string{}
			for i := 0; i < len(types) && err == nil; i++ {
				keep[types[i].Role], err = reads(types[i], stored[types[i].Role], version)
			}
			return keep, err
		},
		Layouts: func(stored map[string][]string) wire.Layouts {
			layouts := wire.Layouts{}
			for _, t := range types {
				layouts.Add(t.Wire.MatchLines(stored[t.Role], 1))
			}
			return layouts
		},
		Route: func(stored *checkpoint.StoredKey) (int, error) {
			if members == 1 {
				return 0, nil
			}
			key := d.Keys.New()
			if err := keyType.DecodeWith(stored.Key, stored.Version, stored.Layouts, key); err != nil {
				return 0, err
			}
			return shardOf(key), nil
		},
	}
}

// reads returns an error if a type would lose something of values that were stored under a description.
// Otherwise it returns the description to store from now on.
func reads(t operator.Stored, stored []string, version int) ([]string, error) {
	keep, err := t.Wire.Reads(stored, version)
	if err != nil {
		return nil, fmt.Errorf("the %s's type has changed: %w", t.Role, err)
	}
	return keep, nil
}

// pinHash makes a part refuse a checkpoint whose keys were hashed otherwise. It is for a Runner that may be one shard
// of a join and was not given as such: its keys stay where they are, so new events would look for them in another
// Runner.
func pinHash(p *checkpoint.Part, key *wire.Type) {
	reads := p.Reads
	p.Reads = func(stored map[string][]string, version int) (map[string][]string, error) {
		keep, err := reads(stored, version)
		if err == nil && !key.SameHash(stored["key"], version) {
			return nil, errors.New("the key's type has gained or lost a marshalling method, which changes where " +
				"Join.Sharder sends a key: give the join's Runners to join.Shards, which moves the stored keys")
		}
		return keep, err
	}
}

// describeWindow is for people who inspect a checkpoint. A user's window may hold anything, so only its type is given.
func describeWindow(cfg *operator.Config) string {
	text := fmt.Sprintf("%T", cfg.Window)
	if reflect.TypeOf(cfg.Window).PkgPath() == reflect.TypeFor[window.Span]().PkgPath() {
		text += fmt.Sprintf("%+v", cfg.Window)
	}
	if cfg.Grace != 0 {
		text += fmt.Sprintf(" with a grace of %v", cfg.Grace)
	}
	return text
}

// timerSettings returns a fingerprint of all that decides when a key is due. Timers that are stored under
// another are made again. A user's window is known by the spans that it gives a few events.
func timerSettings(cfg *operator.Config) string {
	h := fnv.New64a()
	fmt.Fprintln(h, describeWindow(cfg), cfg.Exact, cfg.History)
	for _, t := range []window.Time{0, window.Unix(1_000_000_007), window.Unix(1_700_000_003) + 123_456_789} {
		for _, side := range []window.Side{window.Left, window.Right} {
			fmt.Fprintln(h, cfg.Window.Assign(nil, window.Event{Side: side, Time: t, Anchor: t}))
		}
	}
	return fmt.Sprintf("%016x", h.Sum64())
}
