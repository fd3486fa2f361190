package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"unsafe"
)

// encodeByWay appends the value at v through the first of p's writers from which it comes back equal.
func (p *plan) encodeByWay(b []byte, v unsafe.Pointer, depth int) ([]byte, error) {
	if p.isZero(v) {
		if p.form == asPointer {
			return append(b, tagEntity), nil
		}
		return append(b, zeroValue...), nil
	}
	if !p.writesParts {
		return p.tryWriters(b, v, false)
	}
	// The parts would come back exactly, so at first accept no less from the methods.
	if out, err := p.tryWriters(b, v, true); err == nil {
		return out, nil
	}
	out, err := p.encodeParts(b, v, depth)
	if err != nil && !errors.Is(err, errDeep) { // a cycle must fail whole, and not be cut off at the greatest depth
		if out, err := p.tryWriters(b, v, false); err == nil {
			return out, nil
		}
	}
	return out, err
}

// tryWriters appends the value through the first writer that works, or returns the error of the first of all.
func (p *plan) tryWriters(b []byte, v unsafe.Pointer, exact bool) (_ []byte, first error) {
	for _, w := range p.writers {
		data, err := p.writeVerified(w, reflect.NewAt(p.typ, v), exact)
		if err == nil {
			return appendString(appendLabel(b, w.label), data), nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// writeVerified returns the bytes that w gives for *v, once it has seen them turn back into an equal value.
// Its errors do not print the value, which may be a secret.
func (p *plan) writeVerified(w *way, v reflect.Value, exact bool) (data []byte, err error) {
	if data, err = p.write(w, v); err != nil {
		return nil, err
	}
	back := reflect.New(p.typ)
	if err := p.read(w, back, data); err != nil {
		return nil, fmt.Errorf("the value would not come back: %w", err)
	}
	defer p.catch("the comparison", &err)
	if p.roundTripped(w, v, back, exact) {
		return data, nil
	}
	advice := "give the type a codec with codec.For, or say with codec.Equal which differences do not matter"
	if p.place != inValue {
		advice = "a key must come back equal by =="
	} else if w == p.codec {
		advice = "mend the codec, or say with codec.Equal which differences do not matter"
	}
	return nil, fmt.Errorf("a value of %v would come back changed from %s: %s", p.typ, w.writer, advice)
}

// roundTripped reports whether *back is as good as *v.
func (p *plan) roundTripped(w *way, v, back reflect.Value, exact bool) bool {
	switch {
	case p.place != inValue:
		return v.Elem().Equal(back.Elem())
	case p.equals[p.typ] != nil:
		return p.equals[p.typ](v.Interface(), back.Interface())
	case w.equal != nil:
		return w.equal(v.Interface(), back.Interface())
	}
	c := comparison{equals: p.equals, exact: exact}
	return c.equal(v.Elem(), back.Elem())
}

// write returns the bytes that w gives for *v.
func (p *plan) write(w *way, v reflect.Value) (data []byte, err error) {
	defer p.catch(w.writer, &err)
	if data, err = w.marshal(v.Interface()); err != nil {
		return nil, fmt.Errorf("%v, in %s: %w", p.typ, w.writer, err)
	}
	return data, nil
}

// read sets *v from a copy of data, because w may keep it.
func (p *plan) read(w *way, v reflect.Value, data []byte) (err error) {
	defer p.catch(w.reader, &err)
	if err := w.unmarshal(v.Interface(), bytes.Clone(data)); err != nil {
		return fmt.Errorf("%v, in %s: %w", p.typ, w.reader, err)
	}
	if p.normal != nil {
		p.normal.apply(v.UnsafePointer())
	}
	return nil
}

// catch turns a panic in the user's function into an error. Such a function may trust its input too far.
func (p *plan) catch(function string, err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("%v, in %s: panic: %v", p.typ, function, r)
	}
}
