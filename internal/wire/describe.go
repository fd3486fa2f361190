package wire

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// describe returns a description of T to store beside its values, or nil if Check refuses T.
// It has a line for each part of T, such as "value.Items[].Price: int64", and no type's name.
func describe[T any]() []string {
	p, err := planOf[T]()
	if err != nil {
		return nil
	}
	return p.describe(nil, "value", map[*plan]string{})
}

// describe appends the lines of p. The plans that contain it are in outer, with their paths.
func (p *plan) describe(lines []string, path string, outer map[*plan]string) []string {
	if first, ok := outer[p]; ok {
		return append(lines, path+": like "+first)
	}
	outer[p] = path
	defer delete(outer, p)

	kind := p.typ.Kind().String()
	switch {
	case p.form == asTime:
		kind = "time"
	case p.form == asSelf:
		kind = "Marshal" + p.methods.name
	case p.form == asPointer:
		return p.elem.describe(append(lines, path+": pointer"), path+"*", outer)
	case p.typ.Kind() == reflect.Array:
		kind = "array of " + strconv.Itoa(p.typ.Len())
	}
	lines = append(lines, path+": "+kind)
	if p.key != nil {
		lines = p.key.describe(lines, path+"[key]", outer)
	}
	if p.elem != nil {
		lines = p.elem.describe(lines, path+"[]", outer)
	}
	for _, f := range p.fields {
		lines = f.describe(lines, path+"."+quote(f.name), outer)
	}
	return lines
}

// quote keeps a name from a tag from reading as a path, or as the end of one. Its result is stored,
// so it does not depend on the version of Unicode.
func quote(name string) string {
	if strings.ContainsAny(name, `.[*:"`) {
		return strings.ReplaceAll(strconv.QuoteToASCII(name), ":", `\x3a`)
	}
	return name
}

// reads returns an error that names what T would lose of values whose type had the stored description.
// Types may have been renamed, and structs reordered or given more fields. What a type's own methods
// can read is for them to say, when a value is decoded.
func reads[T any](stored []string) error {
	if _, err := planOf[T](); err != nil {
		return err
	}
	kinds := map[string]string{}
	for _, line := range describe[T]() {
		path, kind, _ := strings.Cut(line, ": ")
		kinds[path] = kind
	}
	for _, line := range stored {
		path, was, _ := strings.Cut(line, ": ")
		part := reflect.TypeFor[T]().String() + strings.TrimPrefix(path, "value")
		if kind, ok := kinds[path]; !ok {
			return fmt.Errorf("%s was stored and is gone: put the field back, or keep its old name in a yson tag", part)
		} else if kind != was {
			return fmt.Errorf("%s was stored as %s and is now %s: keep its type, and add a field for the new one", part, was, kind)
		}
	}
	return nil
}
