package wire

import (
	"reflect"
	"strconv"
	"strings"
)

// A description has a line "path: kind" for each part of a type, such as "value.Items[].Price: int64". A path starts
// with "value", and takes these steps:
//
//	.Name       a field
//	[]          an element, or a value of a map
//	[key]       a key of a map
//	*           what a pointer points to
//	[as Name]   what an interface holds, for each codec.Dynamic
//	[type]      not a part: the kind of this line is the type's name
//	[hash]      not a part: the kind of this line is the method through which that part of a key is hashed
//
// A part that may be stored in several manners has a line for each. The lines under a path follow those of the path.
const (
	rootPath = "value"
	typeStep = "[type]"
	hashStep = "[hash]"
)

// Describe returns a description of T to store beside its values.
func (t *Type) Describe() []string { return t.plan.description(2) }

// description returns the lines that the given version writes for p.
func (p *plan) description(version int) []string {
	d := describer{version: version, outer: map[*plan]string{}}
	d.describe(p, rootPath)
	return d.lines
}

type describer struct {
	version int
	outer   map[*plan]string // the plans that contain the current one, with their paths
	hashed  bool             // one of those is hashed whole, through a method
	lines   []string
}

func (d *describer) add(path, kind string) { d.lines = append(d.lines, path+": "+kind) }

func (d *describer) describe(p *plan, path string) {
	if first, ok := d.outer[p]; ok {
		d.add(path, "like "+first)
		return
	}
	d.outer[p] = path
	defer delete(d.outer, p)

	ways, parts := p.writers, p.writesParts
	if d.version == 1 {
		ways, parts = nil, p.readsParts
		if w := p.methodOfVersion1(); w != nil {
			ways, parts = []*way{w}, false
		}
	}
	for _, w := range ways {
		d.add(path, w.writer)
	}
	if parts {
		d.add(path, p.kind())
	}
	if d.version > 1 && p.codec == nil && (len(ways) > 0 || p.method(labelBinary) != nil) {
		d.add(path+typeStep, typeName(p.typ))
	}
	if w := p.methodOfVersion1(); w != nil && d.version > 1 && p.place == inKey && !d.hashed {
		d.add(path+hashStep, w.writer)
		d.hashed = true
		defer func() { d.hashed = false }()
	}
	if parts {
		d.describeParts(p, path)
	}
}

func (d *describer) describeParts(p *plan, path string) {
	if p.form == asPointer {
		d.describe(p.elem, path+"*")
		return
	}
	if p.key != nil {
		d.describe(p.key, path+"[key]")
	}
	if p.elem != nil {
		d.describe(p.elem, path+"[]")
	}
	for _, f := range p.fields {
		d.describe(f.plan, fieldPath(path, f.name))
	}
	if p.dynamic != nil {
		for _, h := range p.dynamic.users {
			d.describe(h.plan, heldPath(path, h.name))
		}
	}
}

// kind returns what a description says of a value that is stored by its parts.
func (p *plan) kind() string {
	switch p.form {
	case asTime:
		return "time"
	case asPointer:
		return "pointer"
	case asArray, asByteArray:
		return "array of " + strconv.Itoa(p.length)
	}
	return p.typ.Kind().String()
}

func typeName(t reflect.Type) string { return t.PkgPath() + "." + t.Name() }

func heldPath(path, name string) string { return path + "[as " + name + "]" }

// fieldPath quotes a name from a tag if it would read as a path, or as the end of one. The result is stored, so it
// does not depend on the version of Unicode.
func fieldPath(path, name string) string {
	if strings.ContainsAny(name, `.[*:"`) {
		name = strings.ReplaceAll(strconv.QuoteToASCII(name), ":", `\x3a`)
	}
	return path + "." + name
}

// SplitLine returns the path and the kind in a line of a description.
func SplitLine(line string) (path, kind string) {
	path, kind, _ = strings.Cut(line, ": ")
	return path, kind
}

// Under reports whether a path leads to a part of what outer leads to.
func Under(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && rest != "" && strings.Contains(".[*", rest[:1])
}
