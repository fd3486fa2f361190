package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// A Part is the inside of a join.Part.
type Part struct {
	Name    string
	Members []*Engine
	Drop    bool
	Sharded bool
	Err     error // for Restore to return
}

// Restore is join.Restore. position is the user's pointer, and the Type that is returned is that of its target.
func Restore(ctx context.Context, backend state.Backend, position any, parts []Part) (
	committer *checkpoint.Committer, positionType *wire.Type, err error,
) {
	members, err := listMembers(parts)
	if err != nil {
		return nil, nil, fmt.Errorf("join: restore: %w", err)
	}
	claimed := 0
	for ; claimed < len(members); claimed++ {
		if err = members[claimed].claim(ctx); err != nil {
			break
		}
	}
	target := reflect.ValueOf(position).Elem()
	stored := operator.Stored{Role: "position", Type: target.Type()}
	if err == nil {
		stored.Wire, stored.Err = wire.New(stored.Type, members[0].def.Settings.Codecs)
		err = CheckTypes(stored)
	}
	if err == nil {
		committer, err = restore(ctx, backend, target, stored, parts, members)
	}
	for _, e := range members[:claimed] {
		e.restored = true
		e.end(err)
	}
	return committer, stored.Wire, err
}

// listMembers checks the parts, and returns all their Engines.
func listMembers(parts []Part) (members []*Engine, err error) {
	names := map[string]bool{}
	for _, p := range parts {
		if p.Err != nil {
			return nil, p.Err
		}
		if p.Name != "" && names[p.Name] {
			return nil, fmt.Errorf("two parts have the name %q", p.Name)
		}
		names[p.Name] = true
		members = append(members, p.Members...)
	}
	if len(members) == 0 || len(members) > math.MaxUint16 {
		return nil, fmt.Errorf("%d Runners, where 1 to %d can share a checkpoint", len(members), math.MaxUint16)
	}
	return members, nil
}

// claim checks that the Engine can be restored, and begins the call that does so.
func (e *Engine) claim(ctx context.Context) error {
	used := e.counts != counts{} || e.def != nil && max(e.inputs[window.Left], e.inputs[window.Right]) != window.Min
	if e.restored || used || errors.Is(e.Err(), errBusy) {
		return errors.New("join: restore: a Runner is named twice, or is not new")
	}
	if e.ready {
		e.end(CheckTypes(e.def.storedTypes()...))
	}
	if !e.ready {
		return e.Err()
	}
	e.begin(ctx)
	return nil
}

func restore(
	ctx context.Context, backend state.Backend, position reflect.Value, t operator.Stored, parts []Part, all []*Engine,
) (*checkpoint.Committer, error) {
	_, onDisk := backend.(state.Disk)
	runnersOf := map[*Definition]int{}
	for _, e := range all {
		runnersOf[e.def]++
	}
	var described []*checkpoint.Part
	for _, p := range parts {
		d, err := p.describe(onDisk)
		if err != nil {
			return nil, fmt.Errorf("join: restore: %w", err)
		}
		if !p.Drop && !p.Sharded && runnersOf[p.Members[0].def] > 1 {
			pinHash(d, p.Members[0].def.Keys.stored.Wire)
		}
		described = append(described, d)
	}
	restored := position
	committer, err := checkpoint.Restore(ctx, backend, described, checkpoint.Position{
		Type: t.Wire.Describe(),
		Read: func(data []byte, storedType []string, version int) ([]string, error) {
			keep, err := reads(t, storedType, version)
			if err != nil {
				return nil, err
			}
			restored = reflect.New(t.Type).Elem()
			layouts := wire.Layouts{}
			layouts.Add(t.Wire.MatchLines(storedType, version))
			return keep, t.Wire.DecodeWith(data, version, layouts, restored.Addr().UnsafePointer())
		},
	})
	if err != nil {
		return nil, fmt.Errorf("join: restore: %w", err)
	}
	position.Set(restored)
	return committer, nil
}

// describe returns the checkpoint's view of a part whose Engines have been claimed.
func (p Part) describe(onDisk bool) (*checkpoint.Part, error) {
	d := new(checkpoint.Part)
	if !p.Drop {
		d = p.Members[0].def.describe(len(p.Members), onDisk)
	}
	d.Name, d.Drop, d.Sharded = p.Name, p.Drop, p.Sharded
	for i, e := range p.Members {
		d.Members = append(d.Members, member{e})
		if i == 0 {
			continue
		}
		other := e.def.describe(len(p.Members), onDisk)
		if other.Shape != d.Shape || other.Rule != d.Rule || other.Window != d.Window || other.Timers != d.Timers ||
			!maps.EqualFunc(other.Types, d.Types, slices.Equal) {
			return nil, fmt.Errorf("the shards of the join %q differ in their window, rule, options or types", p.Name)
		}
	}
	return d, nil
}
