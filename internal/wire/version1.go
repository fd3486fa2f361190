package wire

import (
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// methodOfVersion1 returns the methods through which version 1 stored p's values, or nil if it stored their parts.
func (p *plan) methodOfVersion1() *way {
	for _, w := range p.methods {
		if w.label != labelGob {
			return w
		}
	}
	return nil
}

// canBeEntity reports whether version 1 wrote the zero value as the entity.
func (l *layout) canBeEntity() bool {
	switch {
	case l == nil:
		return false
	case l.wasTarget:
		return l.elem.canBeEntity()
	}
	form := l.plan.form
	return l.way != nil || form == asSlice || form == asByteSlice || form == asMap || form == asPointer
}

// valueVersion1 reads a value of version 1 into v, which is zero.
func (d *decoder) valueVersion1(l *layout, v unsafe.Pointer, depth int) {
	switch {
	case d.err != nil:
		return
	case l == nil:
		d.failf("the data holds a value that this type could not have written in version 1")
		return
	case depth >= maxDepth:
		d.failf("%w", errDeep)
		return
	case l.wasTarget:
		d.valueVersion1(l.elem, l.plan.allocate(v), depth)
		return
	case l.canBeEntity() && d.skip(tagEntity):
		return
	case l.way != nil:
		d.byWay(l.plan, l.way, v)
		return
	}
	switch p := l.plan; p.form {
	case asTime:
		*(*time.Time)(v) = d.time(p.zones)
	case asByteSlice, asByteArray, asSlice, asArray:
		d.listVersion1(l, v, depth+1)
	case asMap:
		d.entries(p, v,
			func(key unsafe.Pointer) { d.valueVersion1(l.key, key, depth+1) },
			func(elem unsafe.Pointer) { d.valueVersion1(l.elem, elem, depth+1) })
	case asStruct:
		d.fieldsVersion1(l, v, depth+1)
	case asPointer:
		if l.elem.canBeEntity() {
			d.listOfOne(func() { d.valueVersion1(l.elem, p.allocate(v), depth+1) })
		} else {
			d.valueVersion1(l.elem, p.allocate(v), depth+1)
		}
	case asInterface:
		d.failf("version 1 stored no interfaces, and %v is one", p.typ)
	default:
		d.scalar(p, v)
	}
}

func (d *decoder) listVersion1(l *layout, v unsafe.Pointer, depth int) {
	switch p := l.plan; {
	case d.next() != tagString:
		d.list(p, v, func(at unsafe.Pointer) { d.valueVersion1(l.elem, at, depth) })
	case p.form == asByteSlice || p.form == asByteArray:
		d.byteList(p, v)
	default:
		d.widenedBytes(p, v, func(one *decoder, at unsafe.Pointer) { one.valueVersion1(l.elem, at, 0) })
	}
}

func (d *decoder) fieldsVersion1(l *layout, v unsafe.Pointer, depth int) {
	p := l.plan
	d.expect('{', "a struct")
	from := 0
	for ; d.more('}'); d.endItem() {
		if i := d.fieldName(p, from); i >= 0 {
			l.zeroFields(v, from, i)
			d.valueVersion1(l.fields[i], unsafe.Add(v, p.fields[i].offset), depth)
			from = i + 1
		}
	}
	l.zeroFields(v, from, len(p.fields))
}

// zeroFields completes the fields in the given range, which version 1 left out as zero.
func (l *layout) zeroFields(v unsafe.Pointer, from, to int) {
	for i := from; i < to; i++ {
		l.fields[i].zero(unsafe.Add(v, l.plan.fields[i].offset), nil)
	}
}

// zero completes a value that was zero when it was stored: each part that has become a pointer points to a zero.
// No real type contains itself other than through a pointer, but a damaged description can claim to. So outer lists the
// pointers that are being completed.
func (l *layout) zero(v unsafe.Pointer, outer []*layout) {
	if l == nil || l.way != nil || slices.Contains(outer, l) {
		return
	}
	switch p := l.plan; {
	case l.wasTarget:
		l.elem.zero(p.allocate(v), append(outer, l))
	case p.form == asStruct:
		for i, part := range l.fields {
			part.zero(unsafe.Add(v, p.fields[i].offset), outer)
		}
	case p.form == asArray:
		for i := range p.length {
			l.elem.zero(p.elem.at(v, i), outer)
		}
	}
}

// SplitTimed splits a row of a CoGroup, as version 1 stored it, into its time and its value.
// The value is nil if it was left out as zero. It is a part of data.
func SplitTimed(data []byte) (t int64, row []byte, err error) {
	d := decoder{rest: data}
	d.expect('{', "a row with its time")
	if d.skipName("t") {
		t = d.int()
		d.endItem()
	}
	if d.skipName("v") {
		row = d.take(int64(len(d.rest) - len(";}"))) // the value is the last field
		d.endItem()
	}
	d.expect('}', "the end of a row")
	if err := d.end(reflect.TypeFor[Raw]()); err != nil {
		return 0, nil, err
	}
	return t, row, nil
}

// skipName consumes the name of a field, if that is what comes next.
func (d *decoder) skipName(name string) bool {
	ahead := *d
	if ahead.next() != tagString || string(ahead.bytes()) != name || !ahead.skip('=') {
		return false
	}
	*d = ahead
	return true
}
