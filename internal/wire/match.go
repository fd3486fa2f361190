package wire

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Stored is a stored description, as [Type.Match] ticks off its lines. A checkpoint keeps the lines themselves, and
// Flow's state keeps only their fingerprints, so Match can ask for a line but cannot list them.
type Stored interface {
	// Take ticks off the line with this path and kind, and reports whether there is one.
	Take(path, kind string) bool
	// TakeAll ticks off every line at this path or under it.
	TakeAll(path string)
}

// A Match is what [Type.Match] has found.
type Match struct {
	// Kinds has the type's own kind at each path where Match looked for a line. It is for error messages.
	Kinds map[string]string

	plan   *plan
	layout *layout
	gained []string // the paths of fields that have no line
}

// Layouts says how version 1 wrote the values that some Types are to read. See [Type.DecodeWith].
type Layouts map[*plan]*layout

// Add adds the layout that a Match with a description of version 1 has found.
func (l Layouts) Add(m Match) { l[m.plan] = m.layout }

// A layout says how version 1 wrote the values that a plan is to read. It is nil for a part that version 1 did not
// write.
type layout struct {
	plan      *plan
	way       *way // nil if the value was written by its parts
	wasTarget bool // the plan is of a pointer, and the value was not one
	key, elem *layout
	fields    []*layout // in the order of the plan's
}

// Match ticks off each line of a stored description whose values T reads with nothing lost. T can read the data if no
// line is left. A description of version 2 may hold the lines of several types, which have all written some of the
// data.
//
// Besides its own lines, T takes those of a narrower number, of the target of a pointer, of a field that is declared
// as dropped, and of any manner of storing that the type has, whether or not it would choose that manner today.
// A key of version 2 takes only what has the same bytes as it would write.
func (t *Type) Match(stored Stored, version int) Match {
	m := matcher{stored: stored, version: version, Match: Match{Kinds: map[string]string{}}}
	m.plan, m.layout = t.plan, m.match(t.plan, rootPath)
	return m.Match
}

type matcher struct {
	Match
	stored  Stored
	version int
	outer   []visit // the parts that contain the current one
}

type visit struct {
	path   string
	layout *layout
}

// match takes the lines that p can read at path, and returns nil if there are none. It goes down only where it has
// taken a line, so it ends for a recursive type too.
func (m *matcher) match(p *plan, path string) *layout {
	if p.place == inKey {
		m.stored.TakeAll(path + hashStep) // these lines are for SameHash
	}
	m.Kinds[path] = p.kind()
	if len(p.writers) > 0 {
		m.Kinds[path] = p.writers[0].writer
	}
	var found *layout
	for _, o := range m.outer {
		if o.layout.plan == p && m.stored.Take(path, "like "+o.path) {
			found = o.layout
		}
	}
	if found != nil && m.version == 1 {
		return found
	}
	l := &layout{plan: p}
	m.outer = append(m.outer, visit{path, l})
	defer func() { m.outer = m.outer[:len(m.outer)-1] }()

	ways, parts := m.manners(p)
	for _, w := range ways {
		if !m.settled(found) && m.stored.Take(path, w.writer) {
			found, l.way = l, w
		}
	}
	if parts && !m.settled(found) && m.takeKind(p, path) {
		found = l
		m.matchParts(l, path)
	}
	// A value may have become a pointer. A pointer to a pointer is written otherwise, so it must have been one already.
	if parts && !m.settled(found) && p.form == asPointer && p.elem.form != asPointer && !strings.HasSuffix(path, "*") {
		if target := m.match(p.elem, path); target != nil {
			found, l.elem, l.wasTarget = l, target, true
		}
	}
	if found != nil && m.version > 1 && p.form != asPointer {
		m.takeTypeName(l, path)
	}
	return found
}

// settled reports whether there is nothing more to look for at a path. In version 1 a path has one line.
func (m *matcher) settled(found *layout) bool { return found != nil && m.version == 1 }

// manners returns the ways through which p can read stored values, and whether it can read them by their parts.
func (m *matcher) manners(p *plan) (ways []*way, parts bool) {
	switch {
	case m.version == 1:
		return p.methods, p.readsParts
	case p.place == inKey:
		return p.writers, p.writesParts
	case p.codec != nil:
		return append([]*way{p.codec}, p.methods...), p.readsParts
	}
	return p.methods, p.readsParts
}

// takeKind takes the line of p's own kind, and those of narrower numbers.
func (m *matcher) takeKind(p *plan, path string) (found bool) {
	kinds := []string{p.kind()}
	for kind, n := range numbers {
		wider := n.form == p.form && n.size <= p.size
		if p.place == inKey {
			// A key's bytes and its hash must not change, as they would with the sign, or from a string of bytes to a
			// list.
			wider = wider && (kind != reflect.Uint8 || !strings.HasSuffix(path, "[]"))
		} else if n.form == asUint && p.form == asInt {
			wider = n.size < p.size
		}
		if wider {
			kinds = append(kinds, kind.String())
		}
	}
	for _, kind := range kinds {
		if m.stored.Take(path, kind) {
			found = true
		}
	}
	return found
}

var numbers = map[reflect.Kind]struct {
	form form
	size uintptr
}{
	reflect.Int8: {asInt, 1}, reflect.Int16: {asInt, 2}, reflect.Int32: {asInt, 4}, reflect.Int64: {asInt, 8},
	reflect.Uint8: {asUint, 1}, reflect.Uint16: {asUint, 2}, reflect.Uint32: {asUint, 4}, reflect.Uint64: {asUint, 8},
	reflect.Int: {asInt, strconv.IntSize / 8}, reflect.Uint: {asUint, strconv.IntSize / 8},
	reflect.Float32: {asFloat, 4}, reflect.Float64: {asFloat, 8},
}

func (m *matcher) matchParts(l *layout, path string) {
	p := l.plan
	if p.form == asPointer {
		l.elem = m.match(p.elem, path+"*")
		return
	}
	if p.key != nil {
		l.key = m.match(p.key, path+"[key]")
	}
	if p.elem != nil {
		l.elem = m.match(p.elem, path+"[]")
	}
	for _, f := range p.fields {
		part := m.match(f.plan, fieldPath(path, f.name))
		if part == nil {
			m.gained = append(m.gained, fieldPath(path, f.name))
		}
		l.fields = append(l.fields, part)
	}
	if p.place == inValue { // keys that differed only in a dropped field would become one
		for _, name := range p.dropped {
			m.stored.TakeAll(fieldPath(path, name))
		}
	}
	if p.dynamic != nil {
		for _, h := range p.dynamic.users {
			m.match(h.plan, heldPath(path, h.name))
		}
	}
}

// takeTypeName takes the line that names the stored type. The name must be the type's own if its methods would be given
// the stored bytes. It must also if the type has MarshalBinary, which says that its parts mean something of their own.
func (m *matcher) takeTypeName(l *layout, path string) {
	p := l.plan
	if (l.way == nil || l.way == p.codec) && p.method(labelBinary) == nil {
		m.stored.TakeAll(path + typeStep)
		return
	}
	m.Kinds[path+typeStep] = typeName(p.typ)
	for _, name := range slices.Concat([]string{typeName(p.typ)}, p.aliases) {
		m.stored.Take(path+typeStep, name)
	}
}
