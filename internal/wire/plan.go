package wire

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"

	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/internal/wire/custom"
	"github.com/streamjoin/streamjoin/state/codec"
)

// A form is how a value is stored by its parts.
type form uint8

const (
	asNothing form = iota // it has no parts that could be stored
	asBool
	asInt
	asUint
	asFloat
	asString
	asTime
	asByteSlice
	asByteArray
	asSlice
	asArray
	asMap
	asStruct
	asPointer
	asInterface
)

// A place is where a value lies. Keys have stricter rules than other values, because they are compared with ==.
type place uint8

const (
	inValue place = iota
	inMapKey
	inKey // the join's key
)

// A plan says how the values of one type are stored in one place. The plans of a recursive type form a cycle.
type plan struct {
	typ   reflect.Type
	place place

	// The parts.
	form      form
	size      uintptr
	length    int // of an array
	key, elem *plan
	fields    []field  // in the order of their names
	dropped   []string // the names of fields that the user has given up
	dynamic   *dynamicTypes
	zones     *zoneCache
	// obstacle is why the value cannot be stored by its parts, as the rest of a sentence that starts with its path.
	// It does not cover the obstacles of those parts.
	obstacle string

	// The ways.
	methods []*way // in order of preference
	codec   *way
	aliases []string // the type's earlier names
	equals  map[reflect.Type]func(a, b any) bool
	normal  *normalizer

	// The choice between them, which choose makes.
	writers     []*way // to try in order
	writesParts bool   // if there is no writer, or none works for the value
	readsParts  bool
}

type field struct {
	*plan
	offset uintptr
	head   string // the bytes before the field's value
	name   string // as it is stored
	goName string
	mark   [3]byte
}

// newPlan returns the plan of t, or an error that names the part of t that cannot be stored.
func newPlan(t reflect.Type, set *codec.Set, where place) (*plan, error) {
	settings, err := (*custom.Set)(set).Settings()
	if err != nil {
		return nil, err
	}
	b := planner{Settings: settings, seen: map[placedType]*plan{}, zones: new(zoneCache)}
	p := b.plan(t, where)
	if b.err != nil {
		return nil, b.err
	}
	for _, part := range b.seen {
		part.choose()
	}
	if !p.hasWay() {
		err = p.findObstacle(t.String(), map[*plan]bool{})
	}
	return p, err
}

type placedType struct {
	typ   reflect.Type
	place place
}

// A planner makes the plans of one Type.
type planner struct {
	custom.Settings
	seen  map[placedType]*plan
	zones *zoneCache
	err   error // a mistake in the settings
}

func (b *planner) plan(t reflect.Type, where place) *plan {
	if p := b.seen[placedType{t, where}]; p != nil {
		return p
	}
	p := &plan{typ: t, place: where, size: t.Size(), codec: b.codecOf(t), aliases: b.Renamed[t], equals: b.Equals}
	b.seen[placedType{t, where}] = p
	if where == inKey {
		p.normal = newNormalizer(t, true)
	}
	// A time's methods are never used: those of time.Time drop the location, and those of yson.Time the nanoseconds.
	var advice string
	if !isTime(t) {
		p.methods, advice = methodsOf(t)
	}
	b.parts(p, advice)
	return p
}

// parts fills in the form of p and the plans of its parts. The advice says how the type could be stored through a way.
func (b *planner) parts(p *plan, advice string) {
	switch t := p.typ; t.Kind() {
	case reflect.Bool:
		p.form = asBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		p.form = asInt
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		p.form = asUint
	case reflect.Float32, reflect.Float64:
		p.form = asFloat
		if p.place == inKey {
			p.obstacle = " is a float in a key, where -0 equals 0 and NaN equals nothing: use an integer"
		}
	case reflect.String:
		p.form = asString
	case reflect.Slice:
		p.form, p.elem = asSlice, b.plan(t.Elem(), p.place)
		if p.elem.isByte() {
			p.form = asByteSlice
		}
	case reflect.Array:
		p.form, p.length, p.elem = asArray, t.Len(), b.plan(t.Elem(), p.place)
		if p.elem.isByte() {
			p.form = asByteArray
		}
	case reflect.Map:
		p.form, p.key, p.elem = asMap, b.plan(t.Key(), inMapKey), b.plan(t.Elem(), inValue)
	case reflect.Pointer:
		b.pointer(p)
	case reflect.Interface:
		b.dynamic(p)
	case reflect.Struct:
		if !isTime(t) {
			b.fields(p, advice)
			break
		}
		p.form, p.zones = asTime, b.zones
		if p.place == inMapKey {
			p.obstacle = " is a time.Time in the key of a map, and might not equal its restored copy: use window.Time"
		}
	default:
		p.obstacle = fmt.Sprintf(" is of type %v, which cannot be stored: use a type made of bools, integers, floats "+
			"and strings, or give the type that holds it %s, or a codec with codec.For", t, bothMethods)
	}
}

func (p *plan) isByte() bool { return p.typ.Kind() == reflect.Uint8 && p.codec == nil }

func (b *planner) pointer(p *plan) {
	if p.place != inValue {
		// A codec could only help if it gave the very same pointer back, which a check at each commit then confirms.
		p.obstacle = " is a pointer in a key, and would not equal its restored copy: use the value"
		return
	}
	p.form, p.elem = asPointer, b.plan(p.typ.Elem(), inValue)
	if p.codec != nil && p.elem.codec != nil {
		// The bytes would not say which of the two codecs wrote them, so only the pointer's is ever used.
		p.obstacle = " has a codec, and so has what it points to"
	}
}

func (b *planner) fields(p *plan, advice string) {
	p.form, p.dropped = asStruct, b.Dropped[p.typ]
	var stored []reflect.StructField
	for f := range p.typ.Fields() {
		name, skipped := storedName(f)
		twin := slices.IndexFunc(p.fields, func(other field) bool { return other.name == name })
		switch {
		case f.Name == "_", f.Type.Size() == 0 && (skipped || !f.IsExported()):
			// It holds nothing.
		case b.isEnvelope(f):
			if p.place != inValue {
				p.obstacle = fmt.Sprintf(" embeds a %s in a key, and might not equal its restored copy: remove it",
					f.Name)
			}
		case skipped:
			p.obstacle = fmt.Sprintf(`.%s is tagged yson:"-" and would be lost: remove the tag, or %s`, f.Name, advice)
		case !f.IsExported() && !f.Anonymous:
			p.obstacle = fmt.Sprintf(".%s is unexported and would be lost: export it, or %s", f.Name, advice)
			if isMessage(p.typ) {
				p.obstacle = " is a protobuf message: set join.Options.Codecs to codec.NewSet(protocodec.Messages())"
			}
		case twin >= 0:
			p.obstacle = fmt.Sprintf(".%s and %s are both stored as %q: give one another name in its yson tag",
				f.Name, p.fields[twin].goName, name)
		case slices.Contains(p.dropped, name):
			b.err = fmt.Errorf("codec.Dropped[%v]: the type still has a field that is stored as %q: "+
				"remove the field, or give it another name in its yson tag", p.typ, name)
		default:
			stored = append(stored, f)
			p.fields = append(p.fields, newField(f, name))
		}
		if p.obstacle != "" {
			p.fields = nil
			return
		}
	}
	for i, f := range stored {
		p.fields[i].plan = b.plan(f.Type, p.place)
	}
	slices.SortFunc(p.fields, func(a, b field) int { return cmp.Compare(a.name, b.name) })
}

func newField(f reflect.StructField, name string) field {
	sum := crc32.ChecksumIEEE([]byte(name))
	return field{
		offset: f.Offset, head: string(appendString(nil, name)) + "=", name: name, goName: f.Name,
		mark: [3]byte{byte(sum), byte(sum >> 8), byte(sum >> 16)},
	}
}

// storedName returns the name under which f is stored, and whether its tag says to skip it.
func storedName(f reflect.StructField) (name string, skipped bool) {
	tag, skipped := yson.ParseTag(f.Name, f.Tag)
	if skipped {
		return "", true
	}
	return cmp.Or(tag.Name, f.Name), false
}

// isEnvelope reports whether f embeds a struct that says that none of it is data: all its fields are tagged yson:"-",
// and it has no way to store them. Frameworks have rows embed such a struct, to carry a message's id and times.
func (b *planner) isEnvelope(f reflect.StructField) bool {
	if !f.Anonymous || f.Type.Kind() != reflect.Struct || f.Type.Size() == 0 {
		return false
	}
	for i := range f.Type.NumField() {
		if f.Type.Field(i).Tag.Get("yson") != "-" {
			return false
		}
	}
	methods, _ := methodsOf(f.Type)
	return len(methods) == 0 && b.codecOf(f.Type) == nil
}

// isMessage reports whether t looks like a generated protobuf message. It serves only to give better advice.
func isMessage(t reflect.Type) bool {
	_, ok := reflect.PointerTo(t).MethodByName("ProtoReflect")
	return ok && t.Field(0).Name == "state"
}
