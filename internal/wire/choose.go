package wire

import (
	"errors"
	"iter"
)

// choose decides how p's values are written. It needs the parts of all plans, but no other plan's choice.
//
// A user's codec always wins. Next come the parts, because they are exact and fast, and because a type's methods are
// often written for logs or JSON and hide or round something.
func (p *plan) choose() {
	if !p.hasWay() {
		// If there is an obstacle, then newPlan reports it, or else some plan that contains p never looks at its parts.
		p.readsParts, p.writesParts = true, true
		return
	}
	p.readsParts = p.findObstacle("", map[*plan]bool{}) == nil
	switch {
	case p.codec != nil:
		p.writers = []*way{p.codec}
	case !p.readsParts && p.place == inKey:
		p.writers = p.methods[:1] // a key's bytes must not depend on which way happens to work
	case !p.readsParts:
		p.writers = p.methods
	case p.canFail(true, map[*plan]bool{}):
		p.writers, p.writesParts = p.methods, true
	default:
		p.writesParts = true
	}
}

func (p *plan) hasWay() bool { return p.codec != nil || len(p.methods) > 0 }

// findObstacle returns an error that names the first thing that keeps p from being stored by its parts.
func (p *plan) findObstacle(path string, visited map[*plan]bool) error {
	if p.obstacle != "" {
		return errors.New(path + p.obstacle)
	}
	visited[p] = true
	for step, part := range p.allParts() {
		if visited[part] || part.hasWay() {
			continue
		}
		if err := part.findObstacle(path+step, visited); err != nil {
			return err
		}
	}
	return nil
}

// canFail reports whether encoding can fail for some value: an interface may hold an unknown type, a value of a
// recursive type may be a cycle, and a way may fail. With byParts it leaves out the ways, and the parts that have a
// codec. It then says whether p's methods are needed, as they may well cope with the first two.
//
// The map has true for the plans that contain p, and false for those that have been cleared.
func (p *plan) canFail(byParts bool, inside map[*plan]bool) bool {
	if recurs, seen := inside[p]; seen {
		return recurs
	}
	if p.form == asInterface || !byParts && p.writers != nil {
		return true
	}
	inside[p] = true
	for _, part := range p.allParts() {
		if (!byParts || part.codec == nil) && part.canFail(byParts, inside) {
			return true
		}
	}
	inside[p] = false
	return false
}

// allParts yields the plans of p's parts, each with the text that it adds to a path in an error.
func (p *plan) allParts() iter.Seq2[string, *plan] {
	return func(yield func(string, *plan) bool) {
		step := "[]"
		if p.form == asPointer {
			step = ""
		}
		if p.key != nil && !yield("[key]", p.key) || p.elem != nil && !yield(step, p.elem) {
			return
		}
		for _, f := range p.fields {
			if !yield("."+f.goName, f.plan) {
				return
			}
		}
		if p.dynamic == nil {
			return
		}
		for _, held := range p.dynamic.users {
			if !yield(".("+held.typ.String()+")", held.plan) {
				return
			}
		}
	}
}
