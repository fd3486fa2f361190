package wire

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// dynamicTypes lists the types that an interface may hold.
type dynamicTypes struct {
	byType map[reflect.Type]*dynamicType
	byName map[string]*dynamicType
	users  []*dynamicType // those from codec.Dynamic, in the order of their names
}

// A dynamicType is a type that an interface may hold.
type dynamicType struct {
	*plan
	name string
	bare bool // the value's first byte tells the type, so the name is not written
}

// basicTypes may be in an empty interface with no set-up, and so may a slice of one, or a map from strings to one.
// The names are stored. The type any is here for the sake of []any and map[string]any.
var basicTypes = map[string]reflect.Type{
	"bool": reflect.TypeFor[bool](), "string": reflect.TypeFor[string](),
	"int": reflect.TypeFor[int](), "int8": reflect.TypeFor[int8](), "int16": reflect.TypeFor[int16](),
	"int32": reflect.TypeFor[int32](), "int64": reflect.TypeFor[int64](),
	"uint": reflect.TypeFor[uint](), "uint8": reflect.TypeFor[uint8](), "uint16": reflect.TypeFor[uint16](),
	"uint32": reflect.TypeFor[uint32](), "uint64": reflect.TypeFor[uint64](),
	"float32": reflect.TypeFor[float32](), "float64": reflect.TypeFor[float64](),
	"time.Time": reflect.TypeFor[time.Time](), "time.Duration": reflect.TypeFor[time.Duration](),
	"json.Number": reflect.TypeFor[json.Number](), "json.RawMessage": reflect.TypeFor[json.RawMessage](),
	"any": reflect.TypeFor[any](), "[]any": reflect.TypeFor[[]any](),
	"map[string]any": reflect.TypeFor[map[string]any](),
	"[]uint8":        reflect.TypeFor[[]byte](), "[]string": reflect.TypeFor[[]string](),
}

// unlabelledTypes gives the type of a value in an interface by its first byte, if it has no label.
var unlabelledTypes = map[byte]string{
	tagFalse: "bool", tagTrue: "bool", tagInt: "int64", tagUint: "uint64", tagFloat: "float64", tagString: "string",
	'[': "[]any", '{': "map[string]any",
}

// dynamic fills in the plan of an interface.
func (b *planner) dynamic(p *plan) {
	if p.place != inValue {
		p.obstacle = fmt.Sprintf(" is of type %v in a key, and might not equal its restored copy: "+
			"use a concrete type", p.typ)
		return
	}
	p.form = asInterface
	p.dynamic = &dynamicTypes{byType: map[reflect.Type]*dynamicType{}, byName: map[string]*dynamicType{}}
	if p.typ.NumMethod() == 0 {
		b.addBasicTypes(p.dynamic)
	}
	for _, name := range slices.Sorted(maps.Keys(b.Dynamic)) {
		t := b.Dynamic[name]
		if basicTypes[name] != nil {
			b.err = fmt.Errorf("codec.Dynamic[%v]: the name %q is that of a basic type", t, name)
		} else if t.Implements(p.typ) {
			h := &dynamicType{plan: b.plan(t, inValue), name: name}
			p.dynamic.add(h)
			p.dynamic.users = append(p.dynamic.users, h)
		}
	}
	if len(p.dynamic.byName) == 0 {
		p.obstacle = fmt.Sprintf(" is of type %v, an interface: name each type that it may hold with codec.Dynamic, "+
			"or give it a codec with codec.For", p.typ)
	}
}

// addBasicTypes plans the basic types with none of the user's settings. They are in no description, so nothing would
// notice if a setting changed how they are stored.
func (b *planner) addBasicTypes(to *dynamicTypes) {
	anyType := reflect.TypeFor[any]()
	plain := planner{seen: map[placedType]*plan{{anyType, inValue}: b.plan(anyType, inValue)}, zones: b.zones}
	bare := slices.Collect(maps.Values(unlabelledTypes))
	for name, t := range basicTypes {
		for name, t := range map[string]reflect.Type{
			name: t, "[]" + name: reflect.SliceOf(t), "map[string]" + name: reflect.MapOf(reflect.TypeFor[string](), t),
		} {
			if t != anyType {
				to.add(&dynamicType{plan: plain.plan(t, inValue), name: name, bare: slices.Contains(bare, name)})
			}
		}
	}
	for _, p := range plain.seen {
		if p.typ != anyType {
			p.readsParts, p.writesParts = true, true
		}
	}
}

func (d *dynamicTypes) add(h *dynamicType) { d.byType[h.typ], d.byName[h.name] = h, h }

// encodeDynamic appends the value that an interface holds.
func (p *plan) encodeDynamic(b []byte, v reflect.Value, depth int) (_ []byte, err error) {
	h := p.dynamic.byType[v.Type()]
	if h == nil {
		return nil, fmt.Errorf("an interface holds a %v, and could not tell which type to restore: "+
			"name it with codec.Dynamic", v.Type())
	}
	at := addressable(v).Addr().UnsafePointer()
	if isNil := (h.form == asSlice || h.form == asMap) && v.IsNil(); h.bare && !isNil {
		return h.encode(b, at, depth)
	}
	b = append(appendString(append(b, '<', labelDynamic, '='), h.name), '>')
	return h.encodeList(b, at, 1, depth)
}

// dynamic reads a value into the interface at v.
func (d *decoder) dynamic(p *plan, v unsafe.Pointer, depth int) {
	name, bare := unlabelledTypes[d.next()]
	if !bare {
		name = string(d.dynamicName())
	}
	h := p.dynamic.byName[name]
	if h == nil {
		d.failf("an interface holds the type %.100q, which no codec.Dynamic names", name)
		return
	}
	value := reflect.New(h.typ)
	if bare {
		d.value(h.plan, value.UnsafePointer(), depth)
	} else {
		d.listOfOne(func() { d.value(h.plan, value.UnsafePointer(), depth) })
	}
	p.reflectAt(v).Set(value.Elem())
}

func (d *decoder) dynamicName() []byte {
	d.expect('<', "the name of a type")
	d.expect(labelDynamic, "the name of a type")
	d.expect('=', "the name of a type")
	name := d.bytes()
	d.expect('>', "the end of a label")
	return name
}
