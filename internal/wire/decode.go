package wire

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// value reads a value of version 2 into v, which is zero. The value may have been written from any type that
// Match accepts, and the bytes alone say how.
func (d *decoder) value(p *plan, v unsafe.Pointer, depth int) {
	if label := d.nextLabel(); label != 0 && d.labelled(p, v, label) {
		return
	}
	switch {
	case d.err != nil, (p.form == asPointer || p.codec != nil) && d.skip(tagEntity):
		return
	case depth >= maxDepth:
		d.failf("%w", errDeep)
		return
	case !p.readsParts:
		d.missing("what the methods or the codec of " + p.typ.String() + " wrote")
		return
	}
	switch p.form {
	case asTime:
		d.expectLabel(labelTime, "a time")
		*(*time.Time)(v) = d.time(p.zones)
	case asByteSlice, asByteArray:
		d.byteList(p, v)
	case asSlice, asArray:
		if d.next() == tagString {
			d.widenedBytes(p, v, func(one *decoder, at unsafe.Pointer) { one.value(p.elem, at, 0) })
		} else {
			d.list(p, v, func(at unsafe.Pointer) { d.value(p.elem, at, depth+1) })
		}
	case asMap:
		d.entries(p, v,
			func(key unsafe.Pointer) { d.value(p.key, key, depth+1) },
			func(elem unsafe.Pointer) { d.value(p.elem, elem, depth+1) })
	case asStruct:
		d.fields(p, v, depth+1)
	case asPointer:
		if p.elem.form == asPointer {
			d.listOfOne(func() { d.value(p.elem, p.allocate(v), depth+1) })
		} else {
			d.value(p.elem, p.allocate(v), depth)
		}
	case asInterface:
		d.dynamic(p, v, depth+1)
	default:
		d.scalar(p, v)
	}
}

// labelled reads the next value and returns true, if its label is meant for p and not for p's form or target.
func (d *decoder) labelled(p *plan, v unsafe.Pointer, label byte) bool {
	if label == labelZero && (p.form != asPointer || !p.readsParts) {
		d.expectAll(zeroValue, "a zero value")
		return true
	}
	w := p.method(label)
	if label == labelCodec {
		w = p.codec
	}
	if w != nil {
		d.expectLabel(label, "a label")
		d.byWay(p, w, v)
	}
	return w != nil
}

func (d *decoder) byWay(p *plan, w *way, v unsafe.Pointer) {
	data := d.bytes()
	if d.err != nil {
		return
	}
	if err := p.read(w, reflect.NewAt(p.typ, v), data); err != nil {
		d.failf("%w", err)
	}
}

// scalar reads a bool, a number or a string, which are the same in every version.
func (d *decoder) scalar(p *plan, v unsafe.Pointer) {
	switch p.form {
	case asString:
		*(*string)(v) = string(d.bytes())
	case asBool:
		*(*bool)(v) = d.bool()
	case asInt:
		n := d.intOrUint()
		p.setBits(v, uint64(n))
		if p.intAt(v) != n {
			d.failf("%d overflows %v", n, p.typ)
		}
	case asUint:
		n := d.uint()
		p.setBits(v, n)
		if p.bitsAt(v) != n {
			d.failf("%d overflows %v", n, p.typ)
		}
	case asFloat:
		x := d.float()
		if p.size == 8 {
			*(*float64)(v) = x
		} else if float64(float32(x)) == x || math.IsNaN(x) {
			*(*float32)(v) = float32(x)
		} else {
			d.failf("%v does not fit %v", x, p.typ)
		}
	}
}

// intOrUint reads an integer, which was unsigned if its type has been widened since.
func (d *decoder) intOrUint() int64 {
	if d.next() != tagUint {
		return d.int()
	}
	n := d.uint()
	if n > math.MaxInt64 {
		d.failf("%d overflows a signed integer", n)
	}
	return int64(n)
}

// byteList reads a string into a slice or an array of bytes.
func (d *decoder) byteList(p *plan, v unsafe.Pointer) {
	switch b := d.bytes(); {
	case p.form == asByteSlice:
		*(*[]byte)(v) = bytes.Clone(b)
	case len(b) == p.length:
		copy(unsafe.Slice((*byte)(v), p.length), b)
	default:
		d.failf("%d bytes do not fit %v", len(b), p.typ)
	}
}

// widenedBytes reads a string into a slice or an array whose elements were bytes, and have another type by now.
// It gives each byte to readElem as an unsigned integer.
func (d *decoder) widenedBytes(p *plan, v unsafe.Pointer, readElem func(*decoder, unsafe.Pointer)) {
	list := []byte{'['}
	for _, c := range d.bytes() {
		list = append(appendUint(list, uint64(c)), ';')
	}
	inner := decoder{rest: append(list, ']')}
	inner.list(p, v, func(at unsafe.Pointer) { readElem(&inner, at) })
	if inner.err != nil {
		d.failf("%w", inner.err)
	}
}

// list reads a list into a slice or an array.
func (d *decoder) list(p *plan, v unsafe.Pointer, readElem func(unsafe.Pointer)) {
	d.expect('[', "a list")
	if p.form == asArray || p.form == asByteArray {
		for i := range p.length {
			readElem(p.elem.at(v, i))
			d.endItem()
		}
		d.expect(']', "the end of an array")
		return
	}
	slice := p.reflectAt(v)
	for i := 0; d.more(']'); i++ {
		slice.Grow(1)
		slice.SetLen(i + 1)
		first, _ := sliceAt(v)
		readElem(p.elem.at(first, i))
		d.endItem()
	}
	if slice.IsNil() {
		slice.Set(reflect.MakeSlice(p.typ, 0, 0))
	}
}

func (d *decoder) listOfOne(read func()) {
	d.expect('[', "a list of one")
	read()
	d.expectAll(";]", "the end of a list of one")
}

// entries reads a map, or a list of pairs, into a map.
func (d *decoder) entries(p *plan, v unsafe.Pointer, readKey, readElem func(unsafe.Pointer)) {
	before, between, after, closing := "", "=", ";", byte('}')
	if !d.skip('{') {
		d.expect('[', "a map, or a list of pairs")
		before, between, after, closing = "[", ";", ";];", ']'
	}
	m, key, elem := p.reflectAt(v), reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	m.Set(reflect.MakeMap(p.typ))
	for n := 1; d.more(closing); n++ {
		key.SetZero()
		elem.SetZero()
		d.expectAll(before, "a pair")
		readKey(key.Addr().UnsafePointer())
		d.expectAll(between, "a key's value")
		readElem(elem.Addr().UnsafePointer())
		d.expectAll(after, "the end of a pair")
		if !key.Comparable() { // its method put a slice in an interface, say
			d.failf("a key of %v cannot be compared", p.typ)
			return
		}
		m.SetMapIndex(key, elem)
		if m.Len() != n {
			d.failf("a key of %v comes twice", p.typ)
		}
	}
}

func (d *decoder) fields(p *plan, v unsafe.Pointer, depth int) {
	d.expect('{', "a struct")
	for from := 0; d.more('}'); d.endItem() {
		if d.skip(marksName) {
			d.marks(p, v)
		} else if i := d.fieldName(p, from); i >= 0 {
			d.value(p.fields[i].plan, unsafe.Add(v, p.fields[i].offset), depth)
			from = i + 1
		}
	}
}

// fieldName reads a field's name and returns its index, which is at least from because fields are stored in order.
// It returns -1 on an error, and for a dropped field, whose value it passes over.
func (d *decoder) fieldName(p *plan, from int) int {
	name := d.bytes()
	d.expect('=', "a field's value")
	for i := from; i < len(p.fields); i++ {
		if p.fields[i].name == string(name) {
			return i
		}
	}
	if slices.Contains(p.dropped, string(name)) {
		d.generic(0)
	} else {
		d.failf("the stored field %.100q is not in %v, or is out of order", name, p.typ)
	}
	return -1
}

// marks reads which fields were left out as zero. Any of them that has become a pointer since points to a zero.
func (d *decoder) marks(p *plan, v unsafe.Pointer) {
	d.expect('=', "a field's value")
	marks := d.bytes()
	if len(marks)%3 != 0 {
		d.missing("marks of three bytes")
		return
	}
	for i := range p.fields {
		f := &p.fields[i]
		if f.form != asPointer || *(*unsafe.Pointer)(unsafe.Add(v, f.offset)) != nil {
			continue
		}
		for rest := marks; len(rest) > 0; rest = rest[3:] {
			if [3]byte(rest) == f.mark {
				f.allocate(unsafe.Add(v, f.offset))
			}
		}
	}
}
