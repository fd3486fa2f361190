package wire

import (
	"fmt"
	"slices"
	"strings"
)

// Reads returns an error that names what the type would lose of data with the stored description. Otherwise it returns
// the description to store from now on. Records of version 2 are not rewritten when their type changes, so that
// description keeps the stored lines beside its own. Data of version 1 must be rewritten whole before it is stored.
func (t *Type) Reads(stored []string, version int) (keep []string, err error) {
	if t.raw {
		return stored, nil
	}
	lines := parseLines(stored)
	m := t.Match(lines, version)
	for _, l := range lines {
		if !l.taken {
			return nil, t.Refusal(m, l.path, l.kind)
		}
	}
	if t.plan.place == inKey && len(m.gained) > 0 {
		return nil, fmt.Errorf("%s is new in the key, so stored rows would never meet their partners: "+
			"remove the field, or start with an empty state", t.partName(m.gained[0]))
	}
	if version > 1 {
		// The lines about a key's hash are not about stored bytes, so only the present ones count.
		keep = slices.DeleteFunc(slices.Clone(stored), func(line string) bool {
			return strings.Contains(line, hashStep+": ")
		})
	}
	for _, line := range t.Describe() {
		if !slices.Contains(keep, line) {
			keep = append(keep, line)
		}
	}
	return keep, nil
}

// MatchLines is [Type.Match] for a description that is kept whole.
func (t *Type) MatchLines(stored []string, version int) Match {
	return t.Match(parseLines(stored), version)
}

// SameHash reports whether a key has the same bytes for its hash as it had under a description that [Type.Reads]
// accepts. It has not if a part of it has gained or lost the methods that version 1 would have stored it through.
func (t *Type) SameHash(stored []string, version int) bool {
	return t.raw || slices.Equal(hashMethods(stored, version), t.HashMethods())
}

// HashMethods lists the parts of a key that are hashed through methods, each with the method.
func (t *Type) HashMethods() []string { return hashMethods(t.Describe(), 2) }

func hashMethods(description []string, version int) (parts []string) {
	for _, line := range description {
		path, kind := SplitLine(line)
		path, isHash := strings.CutSuffix(path, hashStep)
		if isHash || version == 1 && strings.HasPrefix(kind, "Marshal") {
			parts = append(parts, path+": "+kind)
		}
	}
	return parts
}

// Refusal returns the error for a stored line that Match has left. The stored kind is "" if it is not known.
func (t *Type) Refusal(m Match, path, was string) error {
	const keepType = "keep its type, and add a field for the new one"
	now, exists := m.Kinds[path]
	part := t.partName(path)
	owner := strings.TrimSuffix(part, typeStep)
	switch {
	case exists && strings.HasSuffix(path, typeStep) && was == "":
		return fmt.Errorf("%s was stored from another type than %s, whose methods may read it wrongly: keep its type, "+
			"or give the earlier name to codec.Renamed if it is the same type", owner, now)
	case exists && strings.HasSuffix(path, typeStep):
		return fmt.Errorf("%s was stored from the type %s and is now a %s, whose methods may read it wrongly: "+
			"keep its type, or say codec.Renamed(%[2]q) if it is the same type", owner, was, now)
	case exists && was == "":
		return fmt.Errorf("%s was stored with another type and is now %s: %s", part, now, keepType)
	case exists:
		return fmt.Errorf("%s was stored as %s and is now %s: %s", part, was, now, keepType)
	case t.plan.place == inKey:
		return fmt.Errorf("%s was stored and is gone: put the field back, or keep its old name in a yson tag", part)
	case strings.HasSuffix(path, "]"):
		return fmt.Errorf("%s was stored and is gone: put its codec.Dynamic back", part)
	}
	return fmt.Errorf("%s was stored and is gone: put the field back, keep its old name in a yson tag, "+
		"or give up its values with codec.Dropped", part)
}

func (t *Type) partName(path string) string {
	return t.plan.typ.String() + strings.TrimPrefix(path, rootPath)
}

// storedLines is the Stored of a description that is kept whole.
type storedLines []storedLine

type storedLine struct {
	path, kind string
	taken      bool
}

func parseLines(description []string) storedLines {
	lines := make(storedLines, len(description))
	for i, line := range description {
		lines[i].path, lines[i].kind = SplitLine(line)
	}
	return lines
}

func (s storedLines) Take(path, kind string) (found bool) {
	for i := range s {
		if s[i].path == path && s[i].kind == kind {
			s[i].taken, found = true, true
		}
	}
	return found
}

func (s storedLines) TakeAll(path string) {
	for i := range s {
		if s[i].path == path || Under(s[i].path, path) {
			s[i].taken = true
		}
	}
}
