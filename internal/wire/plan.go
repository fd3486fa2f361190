package wire

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.ytsaurus.tech/yt/go/yson"
)

// A form is a way to store values.
type form uint8

const (
	asBool form = iota
	asInt
	asUint
	asFloat
	asString
	asBytes // a slice or an array of bytes
	asList  // any other slice or array
	asMap
	asStruct
	asPointer
	asTime
	asSelf // by the type's own methods
)

// A plan says how the values of one type are stored.
type plan struct {
	typ       reflect.Type
	form      form
	nilable   bool // the zero value is stored as the entity
	key, elem *plan
	fields    []field // by name
	envelope  bool    // asStruct: it embeds a YSONMessage, which is not among the fields
	methods   *methods
	zones     sync.Map // asTime: *time.Location by name
}

type field struct {
	*plan
	name   string
	index  int
	hidden bool // embedded, and of an unexported type
}

// of returns the field of the addressable struct v.
func (f *field) of(v reflect.Value) reflect.Value {
	v = v.Field(f.index)
	if f.hidden {
		// What it promotes is exported, but reflect would not let us set it or call its methods.
		return reflect.NewAt(f.typ, v.Addr().UnsafePointer()).Elem()
	}
	return v
}

var plans sync.Map // *plan by reflect.Type

func planOf[T any]() (*plan, error) {
	t := reflect.TypeFor[T]()
	if p, ok := plans.Load(t); ok {
		return p.(*plan), nil
	}
	b := planner{seen: map[reflect.Type]*plan{}}
	p, err := b.plan(t, t.String())
	if err != nil {
		return nil, err
	}
	for _, check := range b.last {
		if err := check(); err != nil {
			return nil, err
		}
	}
	plans.Store(t, p)
	return p, nil
}

type planner struct {
	seen map[reflect.Type]*plan
	last []func() error // checks that need the plans of recursive types to be complete
}

func (b *planner) plan(t reflect.Type, path string) (p *plan, err error) {
	if p := b.seen[t]; p != nil {
		return p, nil
	}
	p = &plan{typ: t}
	b.seen[t] = p

	// Before the methods: those of time.Time drop the location, and those of yson.Time the nanoseconds.
	if t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]()) {
		p.form = asTime
		return p, nil
	}
	var advice string
	if p.methods, advice = methodsOf(t); p.methods != nil {
		p.form, p.nilable = asSelf, true
		return p, nil
	}

	switch t.Kind() {
	case reflect.Bool:
		p.form = asBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		p.form = asInt
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		p.form = asUint
	case reflect.Float32, reflect.Float64:
		p.form = asFloat
	case reflect.String:
		p.form = asString
	case reflect.Slice, reflect.Array:
		p.form, p.nilable = asList, t.Kind() == reflect.Slice
		p.elem, err = b.plan(t.Elem(), path+"[]")
		if err == nil && p.elem.form == asUint && t.Elem().Kind() == reflect.Uint8 {
			p.form = asBytes
		}
	case reflect.Map:
		p.form, p.nilable = asMap, true
		if p.key, err = b.plan(t.Key(), path+"[key]"); err == nil {
			p.elem, err = b.plan(t.Elem(), path+"[]")
		}
		b.last = append(b.last, func() error { return p.key.checkKey(path+"[key]", false) })
	case reflect.Pointer:
		p.form, p.nilable = asPointer, true
		p.elem, err = b.plan(t.Elem(), path)
	case reflect.Struct:
		p.form = asStruct
		err = b.fields(p, path, advice)
	default:
		err = fmt.Errorf("%s is of type %v, which cannot be stored: use a concrete type made of "+
			"bools, integers, floats and strings, or wrap it in a type that has %s", path, t, bothMethods)
	}
	return p, err
}

func (b *planner) fields(p *plan, path, advice string) error {
	t := p.typ
	var fields []field
	for i := range t.NumField() {
		f := t.Field(i)
		at := path + "." + f.Name
		tag, skip := yson.ParseTag(f.Name, f.Tag)
		switch {
		case f.Name == "_", f.Type.Size() == 0 && (skip || !f.IsExported()):
			continue // it holds nothing
		case isEnvelope(f):
			p.envelope = true
			continue
		case skip:
			return fmt.Errorf(`%s is tagged yson:"-" and would be lost: remove the tag, or %s`, at, advice)
		case !f.IsExported() && !f.Anonymous:
			return fmt.Errorf("%s is unexported and would be lost: export it, or %s", at, advice)
		}
		name := cmp.Or(tag.Name, f.Name)
		if j := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); j >= 0 {
			return fmt.Errorf("%s and %s are both stored as %q: give one another name in its yson tag",
				at, t.Field(fields[j].index).Name, name)
		}
		part, err := b.plan(f.Type, at)
		if err != nil {
			return err
		}
		fields = append(fields, field{plan: part, name: name, index: i, hidden: !f.IsExported()})
	}
	slices.SortFunc(fields, func(a, b field) int { return cmp.Compare(a.name, b.name) })
	p.fields = fields
	return nil
}

// isEnvelope reports whether f is the Flow SDK's YSONMessage, which its users embed in every
// message. It holds a message's id and times, but none of its columns.
func isEnvelope(f reflect.StructField) bool {
	return f.Anonymous && f.Name == "YSONMessage" && f.Type.Kind() == reflect.Struct &&
		!slices.ContainsFunc(reflect.VisibleFields(f.Type), func(f reflect.StructField) bool { return f.Tag.Get("yson") != "-" })
}

// checkKey refuses what == would tell from its restored copy. If the key is found by its bytes, it
// also refuses floats. It ends, because a comparable type can recur only through a pointer.
func (p *plan) checkKey(path string, byBytes bool) error {
	switch {
	case p.form == asPointer:
		return fmt.Errorf("%s is a pointer in a key, and would not equal its restored copy: use the value", path)
	case p.form == asTime:
		return fmt.Errorf("%s is a time.Time in a key, and might not equal its restored copy: use window.Time", path)
	case p.form == asFloat && byBytes:
		return fmt.Errorf("%s is a float in a key, where -0 equals 0 and NaN equals nothing: use an integer", path)
	case p.envelope:
		return fmt.Errorf("%s embeds a YSONMessage in a key, and might not equal its restored copy: remove it", path)
	case p.form == asList:
		return p.elem.checkKey(path+"[]", byBytes)
	}
	for _, f := range p.fields {
		if err := f.checkKey(path+"."+p.typ.Field(f.index).Name, byBytes); err != nil {
			return err
		}
	}
	return nil
}
