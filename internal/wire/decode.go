package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
)

// A decoder keeps its first error. From then on it has no bytes left, and reads zeros.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) failf(format string, args ...any) {
	if d.err == nil {
		d.rest, d.err = nil, fmt.Errorf(format, args...)
	}
}

// skip consumes c if it comes next.
func (d *decoder) skip(c byte) bool {
	if len(d.rest) == 0 || d.rest[0] != c {
		return false
	}
	d.rest = d.rest[1:]
	return true
}

func (d *decoder) expect(c byte, what string) {
	if !d.skip(c) {
		d.failf("corrupt, cut or of another type: expected %s", what)
	}
}

// more reports whether an item comes before end, and consumes end if not.
func (d *decoder) more(end byte) bool { return d.err == nil && !d.skip(end) }

func (d *decoder) take(n int64) []byte {
	if n < 0 || n > int64(len(d.rest)) {
		d.failf("corrupt or cut: expected %d bytes, found %d", n, len(d.rest))
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func varint[N int64 | uint64](d *decoder, tag byte, what string, read func([]byte) (N, int)) N {
	d.expect(tag, what)
	n, size := read(d.rest)
	if size <= 0 {
		d.failf("corrupt or cut in %s", what)
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) int() int64 { return varint(d, tagInt, "an integer", binary.Varint) }

// bytes returns a string that is part of the input.
func (d *decoder) bytes() []byte { return d.take(varint(d, tagString, "a string", binary.Varint)) }

// value reads into v, which is addressable and zero.
func (d *decoder) value(p *plan, v reflect.Value, depth int) {
	if depth++; depth > maxDepth {
		d.failf("%w", errDeep)
	}
	if d.err != nil || p.nilable && d.skip(tagEntity) {
		return
	}
	switch p.form {
	case asBool:
		if v.SetBool(d.skip(tagTrue)); !v.Bool() {
			d.expect(tagFalse, "a bool")
		}
	case asInt:
		n := d.int()
		if v.SetInt(n); v.Int() != n {
			d.failf("%d overflows %v", n, p.typ)
		}
	case asUint:
		n := varint(d, tagUint, "an unsigned integer", binary.Uvarint)
		if v.SetUint(n); v.Uint() != n {
			d.failf("%d overflows %v", n, p.typ)
		}
	case asFloat:
		d.expect(tagFloat, "a float")
		if b := d.take(8); d.err == nil {
			x := math.Float64frombits(binary.LittleEndian.Uint64(b))
			if v.SetFloat(x); v.Float() != x && !math.IsNaN(x) {
				d.failf("%v does not fit %v", x, p.typ)
			}
		}
	case asString:
		v.SetString(string(d.bytes()))
	case asBytes:
		if b := d.bytes(); p.nilable {
			v.SetBytes(bytes.Clone(b))
		} else if copy(v.Bytes(), b); len(b) != v.Len() {
			d.failf("%d bytes do not fit %v", len(b), p.typ)
		}
	case asTime:
		*timeIn(v) = d.time(p)
	case asSelf:
		if b := d.bytes(); d.err == nil {
			if err := p.methods.read(v, b); err != nil {
				d.failf("%v.Unmarshal%s: %w", p.typ, p.methods.name, err)
			}
		}
	case asPointer:
		v.Set(reflect.New(p.elem.typ))
		if !p.elem.nilable {
			d.value(p.elem, v.Elem(), depth)
			break
		}
		d.expect('[', "a list of one")
		d.item(p.elem, v.Elem(), depth)
		d.expect(']', "a list of one")
	case asList:
		d.list(p, v, depth)
	case asMap:
		d.pairs(p, v, depth)
	case asStruct:
		d.fields(p, v, depth)
	}
}

func (d *decoder) item(p *plan, v reflect.Value, depth int) {
	d.value(p, v, depth)
	d.endItem()
}

func (d *decoder) endItem() { d.expect(';', "the end of an item") }

func (d *decoder) list(p *plan, v reflect.Value, depth int) {
	d.expect('[', "a list")
	if !p.nilable {
		for i := range v.Len() {
			d.item(p.elem, v.Index(i), depth)
		}
		d.expect(']', "the end of an array")
		return
	}
	for i := 0; d.more(']'); i++ {
		v.Grow(1)
		v.SetLen(i + 1)
		d.item(p.elem, v.Index(i), depth)
	}
	if v.IsNil() {
		v.Set(reflect.MakeSlice(p.typ, 0, 0))
	}
}

func (d *decoder) pairs(p *plan, v reflect.Value, depth int) {
	d.expect('[', "a list of pairs")
	v.Set(reflect.MakeMap(p.typ))
	for n := 1; d.more(']'); n++ {
		key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
		d.expect('[', "a pair")
		d.item(p.key, key, depth)
		d.item(p.elem, elem, depth)
		d.expect(']', "the end of a pair")
		d.endItem()
		if !key.Comparable() { // its method put a slice in an interface, say
			d.failf("a key of %v cannot be compared", p.typ)
		} else if v.SetMapIndex(key, elem); v.Len() != n {
			d.failf("a key of %v comes twice", p.typ)
		}
	}
}

func (d *decoder) fields(p *plan, v reflect.Value, depth int) {
	d.expect('{', "a struct")
	for rest := p.fields; d.more('}'); rest = rest[1:] {
		name := d.bytes()
		for len(rest) > 0 && rest[0].name != string(name) {
			rest = rest[1:]
		}
		if len(rest) == 0 {
			d.failf("the stored field %.100q is not in %v, or is out of order", name, p.typ)
			return
		}
		d.expect('=', "a field's value")
		d.item(rest[0].plan, rest[0].of(v), depth)
	}
}
