package checkpoint

import (
	"fmt"
	"maps"
	"slices"

	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// A Part is one argument of join.Restore: a Runner, the shards of one join, or a name whose state is to be dropped.
type Part struct {
	// Join has the name and describes the present settings. Restore sets its Number, and updates its Types.
	Join
	Drop    bool
	Sharded bool // the number of its Runners may change
	Members []Runner
	// Reads returns an error if the present types cannot read data of the stored ones. Otherwise it returns what to
	// store for them.
	Reads func(stored map[string][]string, version int) (map[string][]string, error)
	// Layouts returns how version 1 wrote data of the stored types.
	Layouts func(stored map[string][]string) wire.Layouts
	// Route returns the member that holds a key.
	Route func(key *StoredKey) (int, error)

	place   int     // among the arguments
	sources []*Join // the stored joins whose keys it takes
}

func (p *Part) label() string {
	if p.Name == "" {
		return fmt.Sprintf("Runner %d", p.place)
	}
	return p.Label()
}

// An UnclaimedError says that no part has the name of a stored join.
type UnclaimedError struct{ Name string }

func (e *UnclaimedError) Error() string {
	return fmt.Sprintf("the checkpoint has the join %q, and no part has that name: "+
		"give it a Runner, or drop its state with join.Drop", e.Name)
}

// match finds the sources of each part. A stored join with a name goes to the part of that name.
// Those without one go to the parts without one, in order.
func match(stored []Join, parts []*Part) error {
	var unnamed []*Join
	for i := range stored {
		j := &stored[i]
		if j.Name == "" {
			unnamed = append(unnamed, j)
			continue
		}
		found := slices.IndexFunc(parts, func(p *Part) bool { return p.Name == j.Name })
		if found < 0 {
			return &UnclaimedError{j.Name}
		}
		parts[found].sources = []*Join{j}
	}
	takers := slices.DeleteFunc(slices.Clone(parts), func(p *Part) bool { return p.Name != "" })
	if len(takers) < len(unnamed) {
		// The Runners have been given names since the commit. Their order is all there is to go by, this once.
		takers = slices.DeleteFunc(slices.Clone(parts), func(p *Part) bool { return p.Drop || p.sources != nil })
	}
	return assignByOrder(unnamed, takers)
}

// assignByOrder gives each taker as many stored Runners as it has members. If only one taker is sharded, it gets
// whatever the others leave.
func assignByOrder(stored []*Join, takers []*Part) error {
	members := 0
	for _, p := range takers {
		members += len(p.Members)
	}
	if members != len(stored) && (len(stored) < len(takers) || !oneIsSharded(takers)) {
		return fmt.Errorf("the checkpoint has %d Runners, not %d, that are known by their order alone: "+
			"first commit them under names, with join.Named or join.Shards, and then add, drop or reshard joins",
			len(stored), members)
	}
	spare := len(stored) - members
	for _, p := range takers {
		n := len(p.Members)
		if p.Sharded {
			n += spare
		}
		p.sources, stored = stored[:n], stored[n:]
	}
	return nil
}

// oneIsSharded reports whether exactly one taker is sharded, and no other is like it. One that is like it might be
// new, and would be given a shard's keys without any error.
func oneIsSharded(takers []*Part) bool {
	i := slices.IndexFunc(takers, func(p *Part) bool { return p.Sharded })
	if i < 0 {
		return false
	}
	sharded := takers[i]
	return !slices.ContainsFunc(takers, func(p *Part) bool {
		alike := p.Shape == sharded.Shape && p.Rule == sharded.Rule &&
			maps.EqualFunc(p.Types, sharded.Types, slices.Equal)
		return p != sharded && (p.Sharded || alike)
	})
}

// check refuses a source that the part cannot read.
func (p *Part) check(version int) error {
	for _, j := range p.sources {
		if j.Shape != p.Shape || j.Rule != p.Rule {
			return fmt.Errorf("the checkpoint has the shape %v and the rule %s, not the shape %v and the rule %s",
				window.Shape(j.Shape), j.Rule, window.Shape(p.Shape), p.Rule)
		}
		types, err := p.Reads(j.Types, version)
		if err != nil {
			return err
		}
		p.Types = types
	}
	return nil
}

// progress returns where each of the part's members starts. Keys and Rows are left 0.
func (p *Part) progress() []Progress {
	var stored []Progress
	for _, j := range p.sources {
		stored = append(stored, j.Runners...)
	}
	all := Progress{Left: int64(window.Min), Right: int64(window.Min), Closed: int64(window.Min)}
	if len(stored) > 0 {
		all.Left, all.Right = stored[0].Left, stored[0].Right
	}
	// When keys change Runners, the lowest watermark closes nothing too soon, and the highest Closed opens nothing
	// again.
	for _, s := range stored {
		all.Left, all.Right, all.Closed = min(all.Left, s.Left), min(all.Right, s.Right), max(all.Closed, s.Closed)
		all.Birth, all.Page = max(all.Birth, s.Birth), max(all.Page, s.Page)
		if all.OpenFrom == nil || s.OpenFrom != nil && *s.OpenFrom > *all.OpenFrom {
			all.OpenFrom = s.OpenFrom
		}
	}
	if n := uint64(len(p.sources)); n > 1 {
		all.Birth = (all.Birth + 1) * n // see source.renumber
	}
	starts := slices.Repeat([]Progress{all}, len(p.Members))
	for i := 0; len(p.sources) == 1 && len(stored) == len(starts) && i < len(starts); i++ {
		starts[i].Left, starts[i].Right, starts[i].Closed = stored[i].Left, stored[i].Right, stored[i].Closed
		starts[i].OpenFrom = stored[i].OpenFrom
	}
	return starts
}
