package join

import (
	"errors"
	"fmt"
	"slices"

	"github.com/streamjoin/streamjoin/internal/engine"
)

// A Part is a part of a checkpoint: a *[Runner] of any types, or what [Named], [Shards] or [Drop] returns.
//
// A bare Runner is known by its place among the other bare Runners, so their number and order must never change.
// Give each a name if there are several.
type Part interface{ part() part }

// A part is the one implementation that all Parts come down to.
type part engine.Part

func (p part) part() part { return p }

func (r *Runner[L, R, K, Out]) part() part { return part{Members: []*engine.Engine{&r.core.engine}} }

// Named returns a Runner as a Part that [Restore] finds by its name, wherever it is among the arguments.
// A name that the checkpoint does not have starts empty.
//
// A checkpoint of bare Runners can be restored into named ones. That once, they are matched by their order.
func Named(name string, runner Part) Part { return namedPart(name, []Part{runner}, false) }

// Shards returns the Runners of one join as a Part that [Restore] finds by its name. Each event must go to the
// Runner that [Join.Sharder] names for its key.
//
// The number of Runners may differ from that of the last commit, also if that was given [Parts]. Each stored key then
// goes where Sharder now sends it. All Runners start at the lowest of the stored watermarks, and no span that had
// closed on any of them opens again.
func Shards[T Part](name string, runners []T) Part { return namedPart(name, Parts(runners), true) }

// Drop returns the Part that makes the next commit delete the state stored under a name. Without it, [Restore] refuses
// a checkpoint that has a name that no Part has. It does nothing if the checkpoint does not have the name.
func Drop(name string) Part {
	p := namedPart(name, nil, false)
	p.Drop = true
	return p
}

func namedPart(name string, runners []Part, sharded bool) part {
	p := part{Name: name, Sharded: sharded}
	switch {
	case name == "":
		p.Err = errors.New("a part's name is empty")
	case sharded && len(runners) == 0:
		p.Err = fmt.Errorf("the join %q has no shards", name)
	case slices.ContainsFunc(runners, isNil):
		p.Err = fmt.Errorf("a Runner of the join %q is nil", name)
	default:
		for _, r := range runners {
			inner := r.part()
			if inner.Name != "" || inner.Err != nil {
				p.Err = fmt.Errorf("the join %q must be made of Runners, not of other named parts", name)
			}
			p.Members = append(p.Members, inner.Members...)
		}
	}
	return p
}

// Parts returns Runners of one type as the arguments of [Restore]. Their number can then never change.
// For the shards of one join, [Shards] is better.
func Parts[T Part](runners []T) []Part {
	parts := make([]Part, len(runners))
	for i, r := range runners {
		parts[i] = r
	}
	return parts
}

func isNil(p Part) bool { return engine.IsNil(p) }
